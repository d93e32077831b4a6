"""`model.json`: flat, strict JSON with one record a line. Loading executes nothing."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from treecc.collector import collector_paused
from treecc.errors import TreeccError
from treecc.files import replacing
from treecc.ir import records
from treecc.ir.document import FORMAT, ModelRecord, TreeRecord
from treecc.ir.model import ModelIR
from treecc.ir.validation import validate

# About five million nodes, which take several times this much memory once loaded.
LARGEST_FILE = 2**30

_TOO_LARGE = "larger than the limit of 1 GiB for a model file"
# JSON allows a lone surrogate as an escape. msgspec does not, so those go through `json`.
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


def dumps(model: ModelIR) -> str:
    with collector_paused():
        return "".join(_pieces(model))


def save(model: ModelIR, path: str | os.PathLike[str]) -> None:
    with replacing(path) as stream, collector_paused():
        stream.writelines(piece.encode() for piece in _pieces(model))


def loads(text: str | bytes, name: str = "the text") -> ModelIR:
    """`name` is what an error calls the source."""
    try:
        if isinstance(text, bytes):
            text = text.decode(json.detect_encoding(text))
        with collector_paused():
            model = records.model_from_record(_decode(text))
            validate(model)
    except (ValueError, msgspec.MsgspecError, RecursionError) as error:
        raise TreeccError(f"{name} {_diagnosis(text, error)}") from None
    return model


def load(path: str | os.PathLike[str]) -> ModelIR:
    name = repr(os.fspath(path))
    try:
        with Path(path).open("rb") as stream:
            # A pipe has no size to ask for, so the read is bounded as well.
            size = os.fstat(stream.fileno()).st_size
            data = b"" if size > LARGEST_FILE else stream.read(size or LARGEST_FILE + 1)
    except OSError as error:
        raise TreeccError(f"cannot read {name}: {error.strerror}") from None
    if max(size, len(data)) > LARGEST_FILE:
        raise TreeccError(f"{name} is {_TOO_LARGE}")
    return loads(data, name)


def _pieces(model: ModelIR) -> Iterator[str]:
    from treecc.templating import template

    origin = {key: records.stored_value(value) for key, value in sorted(model.origin.items())}
    size = 0
    for piece in template("json/model.json.jinja").generate(
        format=FORMAT,
        origin=_lines([origin]),
        output=_lines([records.output_record(model.output)]),
        features=_lines([records.feature_record(feature) for feature in model.features]),
        trees=(_tree_fields(records.tree_record(tree)) for tree in model.trees),
    ):
        size += len(piece) if piece.isascii() else len(piece.encode())
        if size > LARGEST_FILE:
            raise TreeccError(f"the model is {_TOO_LARGE}; train fewer or smaller trees")
        yield piece


def _tree_fields(tree: TreeRecord) -> tuple[str, ...]:
    return _lines([tree.weight]), _lines([tree.slot]), _lines(tree.nodes), _lines(tree.edges)


def _lines(items: Sequence[object]) -> str:
    """The inside of a JSON array, an item a line."""
    try:
        lines = msgspec.json.Encoder().encode_lines(items).decode()
    except UnicodeEncodeError:
        lines = "".join(_escaped(item) + "\n" for item in items)
    return lines[:-1].replace("\n", ",\n")


def _escaped(item: object) -> str:
    text = json.dumps(msgspec.to_builtins(item))
    return json.dumps(json.loads(text, parse_constant=lambda _: None), separators=(",", ":"))


def _decode(text: str) -> ModelRecord:
    if _SURROGATE_ESCAPE.search(text):
        return msgspec.convert(json.loads(text), ModelRecord)
    return msgspec.json.decode(text, type=ModelRecord)


class _Heading(msgspec.Struct):
    format: int | None = None


def _diagnosis(text: str | bytes, error: Exception) -> str:
    if isinstance(text, bytes) or not text[:4096].lstrip().startswith("{"):
        return "is not a treecc model; `treecc train` and `treecc import` write one"
    with suppress(ValueError, msgspec.MsgspecError, RecursionError):
        version = msgspec.json.decode(text, type=_Heading).format
        if version is None:
            return "is not a treecc model; `treecc import` converts other libraries' models"
        if version > FORMAT:
            return f"has format {version}, and this treecc reads format {FORMAT}; upgrade treecc"
    return f"is a damaged model: {error!s:.300}"
