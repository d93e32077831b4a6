"""`model.json`: flat, strict JSON with one record a line. Loading executes nothing.

A model that is too large for anyone to read has its trees as columns instead.
"""

from __future__ import annotations

import hashlib
import json
import logging
import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, Literal, get_type_hints

import msgspec
import numpy as np
from msgspec import field
from msgspec.structs import asdict as record_fields

from treecc._support.files import replacing
from treecc.errors import TreeccError, option
from treecc.ir.arrays import flatten
from treecc.ir.columnar_json import ColumnsRecord, arrays_of, columns_of, fits_columns
from treecc.ir.features import EXACT_INTEGERS, Feature, Kind, ParseOptions, Unit, Value, ValueType
from treecc.ir.flat_tree import FlatTree
from treecc.ir.held_out import HeldOut
from treecc.ir.layout import Layout
from treecc.ir.model import Combine, Link, ModelIR, Output, Task, Tie
from treecc.ir.nodes import Count, Node
from treecc.ir.origin import Origin
from treecc.ir.profile import Profile
from treecc.ir.scorecard import Scorecard
from treecc.ir.tree import Tree
from treecc.ir.validation import check_flattenable, check_header, check_scores, check_tree, in_tree
from treecc.ir.valueset import Branches, ValueSet

FORMAT = 3
# Some ten million nodes, which take several times this much memory while they are loaded.
MAX_FILE_BYTES = 2**30
# A larger model is stored as columns, which take a third of the space and a tenth of the time.
MAX_NODES_AS_RECORDS = 10_000

TOO_LARGE = "larger than the limit of 1 GiB for a model file"
# An imported model's text may hold a lone surrogate, which JSON allows as an escape. msgspec does
# not, so such a model goes through the `json` module.
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


class Record(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """A JSON object that leaves out its defaults and refuses unknown fields."""


# As a record, it leaves out defaults and refuses unknown fields, which a dataclass would not.
ParseRecord: Any = msgspec.defstruct(
    "ParseRecord",
    [
        (name, kind, getattr(ParseOptions, name))
        for name, kind in get_type_hints(ParseOptions).items()
    ],
    bases=(Record,),
    namespace={"__doc__": "How a column's text cells are read."},
)


class FeatureRecord(Record):
    """A column. `value_type` tells a large integer or an infinity, stored as text, from text."""

    name: str
    kind: Kind
    value_type: ValueType = ValueType.TEXT
    categories: tuple[Value, ...] = ()
    reading: ParseRecord | None = None
    time_zone: str | None = None
    order: tuple[Value, ...] = ()


class OutputRecord(Record):
    """How leaf values become a label, probabilities or a number."""

    name: str
    task: Task
    combine: Combine
    link: Link
    tie: Tie
    label_type: ValueType
    labels: tuple[Value, ...] = ()
    spellings: tuple[str, ...] = ()
    base_scores: tuple[float, ...] = ()
    cutoffs: tuple[float | None, ...] = ()
    costs: tuple[float, ...] = ()
    positive: Count | None = None
    unit: Unit | None = None
    missing: tuple[str, ...] | None = None
    scorecard: Scorecard | None = None


class EdgeRecord(Record):
    """A branch and the values that take it. An interval is (low, high]; null is an open end."""

    parent: Count = field(name="from")
    child: Count = field(name="to")
    categories: tuple[Value, ...] = ()
    intervals: tuple[tuple[float | None, float | None], ...] = ()
    missing: bool = False
    unseen: bool = False


class TreeRecord(Record):
    """The root comes first, and every parent before its children. Either records or columns."""

    weight: float
    slot: Count | None
    nodes: list[Node] = field(default_factory=list)
    edges: list[EdgeRecord] = field(default_factory=list)
    columns: ColumnsRecord | None = None


class ModelRecord(Record):
    """A treecc model. Each format only adds fields to the one before it."""

    format: Literal[1, 2, 3]
    origin: dict[str, Value]
    output: OutputRecord
    features: list[FeatureRecord]
    trees: list[TreeRecord]
    id: str | None = None
    held_out: HeldOut | None = None
    profile: Profile | None = None
    layout: Layout | None = None


def json_schema() -> dict[str, Any]:
    """Return the JSON Schema of `model.json`, of which the manual publishes a copy."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | msgspec.json.schema(ModelRecord)


def content_id(model: ModelIR) -> str:
    """Return a short digest of the columns, the output and the trees, without their statistics."""
    features = map(_as_in_format_2, model.features)
    header = [_output_record(model.output), *map(_feature_record, features)]
    digest = hashlib.sha256(_lines(header).encode())
    for tree in model.trees:
        arrays = tree.arrays
        splits = np.flatnonzero(arrays.feature >= 0)
        routing = arrays.threshold, arrays.low, arrays.high, arrays.missing
        for numbers in (
            (tree.weight, -1 if tree.score_index is None else tree.score_index),
            arrays.node_ids(),
            *(column[splits] for column in routing),
            arrays.feature,
            arrays.route_start,
            arrays.route_code,
            arrays.route_child,
            arrays.value,
            () if arrays.override is None else arrays.override,
        ):
            doubles = np.asarray(numbers, "<f8")
            # NaN has many bit patterns, so it is hashed as -inf.
            digest.update(np.where(np.isnan(doubles), -np.inf, doubles).tobytes())
    return digest.hexdigest()[:8]


def dumps(model: ModelIR) -> str:
    """Return the text of the model's file."""
    return "".join(_text_pieces(model))


def save(model: ModelIR, path: str | os.PathLike[str]) -> None:
    """Write the model's file, replacing any earlier one atomically."""
    with replacing(path) as stream:
        stream.writelines(piece.encode() for piece in _text_pieces(model))


def loads(text: str | bytes, name: str = "the text") -> ModelIR:
    """Read and validate the text of a model's file. `name` is what an error calls that text."""
    try:
        if isinstance(text, bytes):
            text = text.decode(json.detect_encoding(text))
        record = _decode(text)
        model = _model_from(record)
    except (ValueError, msgspec.MsgspecError, RecursionError) as error:
        raise TreeccError(f"{name} {_why_unreadable(text, error)}") from None
    if record.id in (None, content_id(model)):
        return model
    logging.getLogger("treecc").warning(
        "%s was edited after treecc wrote it. Its counts of rows describe the tree as it was, and "
        "its accuracy is not known. To edit a tree, compile it to 'source' and train with %s.",
        name,
        option("start_from"),
    )
    return replace(model.with_origin(edited=True), held_out=None, profile=None)


def load(path: str | os.PathLike[str]) -> ModelIR:
    """Read and validate a model's file."""
    name = repr(os.fspath(path))
    try:
        with Path(path).open("rb") as stream:
            data = read_within_limit(stream)
    except OSError as error:
        raise TreeccError(f"cannot read {name}: {error.strerror}") from None
    if data is None:
        raise TreeccError(f"{name} is {TOO_LARGE}")
    return loads(data, name)


def read_within_limit(stream: BinaryIO) -> bytes | None:
    """Return the rest of an open file, or None if it is larger than `MAX_FILE_BYTES`."""
    size = os.fstat(stream.fileno()).st_size
    if size > MAX_FILE_BYTES:
        return None
    # A pipe reports a size of 0, so the read is bounded as well.
    data = stream.read(size or MAX_FILE_BYTES + 1)
    return data if len(data) <= MAX_FILE_BYTES else None


def _text_pieces(model: ModelIR) -> Iterator[str]:
    """Yield the file's text a tree at a time. Refuse a model too large to be loaded again."""
    size = 0
    for piece in chain([_header_text(model)], _tree_texts(model), ["\n]\n}\n"]):
        size += len(piece) if piece.isascii() else len(piece.encode())
        if size > MAX_FILE_BYTES:
            raise TreeccError(f"the model is {TOO_LARGE}; train fewer or smaller trees")
        yield piece


def _header_text(model: ModelIR) -> str:
    """Return the file's text up to the first tree."""
    fields = {
        "format": FORMAT,
        "id": content_id(model),
        "origin": {key: stored_value(value) for key, value in model.origin.to_record().items()},
        "profile": model.profile,
        "layout": model.layout,
        "output": _output_record(model.output),
    }
    features = _lines([_feature_record(feature) for feature in model.features])
    members = _members(fields)
    if model.held_out:
        members += f',\n"held_out":{{\n{_members(msgspec.to_builtins(model.held_out))}\n}}'
    return f'{{\n{members},\n"features":[\n{features}\n],\n"trees":[\n'


def _tree_texts(model: ModelIR) -> Iterator[str]:
    """Yield each tree's JSON: as records, or in a large model as columns where they fit."""
    is_large = sum(len(tree.arrays.feature) for tree in model.trees) > MAX_NODES_AS_RECORDS
    for number, tree in enumerate(model.trees):
        if is_large and fits_columns(tree.arrays):
            body = f'"columns":{{\n{_members(columns_of(tree.arrays))}\n}}'
        else:
            nodes, edges = map(_lines, _node_and_edge_records(tree))
            body = f'"nodes":[\n{nodes}\n],"edges":[\n{edges}\n]'
        weight, slot = _lines([float(tree.weight)]), _lines([tree.score_index])
        separator = ",\n" if number else ""
        yield f'{separator}{{"weight":{weight},"slot":{slot},{body}}}'


def _members(fields: Mapping[str, object]) -> str:
    """Return the inside of a JSON object, with one member on each line."""
    return ",\n".join(
        f'"{k}":{_lines([value])}' for k, value in fields.items() if value is not None
    )


def _lines(items: Sequence[object]) -> str:
    """Return the inside of a JSON array, with one item on each line."""
    try:
        lines = msgspec.json.Encoder().encode_lines(items).decode()
    except UnicodeEncodeError:
        lines = "".join(_escaped(item) + "\n" for item in items)
    return lines[:-1].replace("\n", ",\n")


def _escaped(item: object) -> str:
    """Return an item as ASCII-only JSON, with null for any number that is not finite."""
    text = json.dumps(msgspec.to_builtins(item))
    return json.dumps(json.loads(text, parse_constant=lambda _: None), separators=(",", ":"))


def _decode(text: str) -> ModelRecord:
    if _SURROGATE_ESCAPE.search(text):
        return msgspec.convert(json.loads(text), ModelRecord)
    return msgspec.json.decode(text, type=ModelRecord)


class _FormatOnly(msgspec.Struct):
    """Reads just the format's number, from a file that is otherwise unreadable."""

    format: int | None = None


def _why_unreadable(text: str | bytes, error: Exception) -> str:
    """Return the end of a sentence that says why this text could not be loaded."""
    if isinstance(text, bytes) or not text[:4096].lstrip().startswith("{"):
        return "is not a treecc model; `treecc train` and `treecc import` write one"
    with suppress(ValueError, msgspec.MsgspecError, RecursionError):
        version = msgspec.json.decode(text, type=_FormatOnly).format
        if version is None:
            return "is not a treecc model; `treecc import` converts other libraries' models"
        if version > FORMAT:
            return f"has format {version}, and this treecc reads up to {FORMAT}; upgrade treecc"
    return f"is a damaged model: {error!s:.300}"


def stored_value(value: Value) -> Value:
    """Return `value` itself, or its text if a JSON number cannot hold it for every reader."""
    if isinstance(value, str):
        return value
    exact = math.isfinite(value) if isinstance(value, float) else abs(value) <= EXACT_INTEGERS
    return value if exact else str(value)


def _feature_record(feature: Feature) -> FeatureRecord:
    return FeatureRecord(
        feature.name,
        feature.kind,
        ValueType.of(feature.categories),
        tuple(map(stored_value, feature.categories)),
        None if feature.parsing == ParseOptions() else ParseRecord(**asdict(feature.parsing)),
        feature.time_zone,
        tuple(map(stored_value, feature.order)),
    )


def _output_record(output: Output) -> OutputRecord:
    fields = asdict(output)
    fields["labels"] = tuple(map(stored_value, output.labels))
    return OutputRecord(**fields, label_type=output.label_type)


def _node_and_edge_records(tree: Tree) -> tuple[Sequence[object], Sequence[object]]:
    nodes, edges = [], []
    for node, branches in tree.adjacency():
        nodes.append(node)
        for child, taken in branches.items():
            stored = taken.categories and tuple(map(stored_value, taken.categories))
            # The encoder writes an infinite end as null.
            fields = stored, taken.intervals, taken.missing, taken.unseen
            edges.append(EdgeRecord(node.id, child, *fields))
    return nodes, edges


def _model_from(record: ModelRecord) -> ModelIR:
    """Return the validated model. Empties `record.trees`, so that a forest is not held twice."""
    features = tuple(map(_feature_from, record.features))
    if record.format < 3:
        features = tuple(map(_upgraded_from_format_2, features))
    output = _output_from(record.output)
    origin = Origin.from_record(record.origin)
    header = ModelIR(
        features, output, (), origin, record.held_out, record.profile, layout=record.layout
    )
    check_header(header)
    types = {feature.name: feature.value_type for feature in record.features}
    trees: list[Tree] = []
    record.trees.reverse()
    while record.trees:
        tree = record.trees.pop()
        with in_tree(len(trees)):
            if tree.columns is None:
                adjacency = _adjacency(tree, types)
                check_flattenable(adjacency, header)
                arrays = flatten(adjacency, features)
            elif tree.nodes or tree.edges:
                raise TreeccError("a tree has nodes and edges, or columns, but not both")
            else:
                arrays = arrays_of(tree.columns, header)
            check_tree(arrays, header)
        trees.append(FlatTree(arrays, features, tree.weight, tree.slot))
    model = replace(header, trees=tuple(trees))
    check_scores(model)
    return model


def _feature_from(record: FeatureRecord) -> Feature:
    categories = _typed(record.categories, record.value_type)
    reading = ParseOptions(**record_fields(record.reading)) if record.reading else ParseOptions()
    order = _typed(record.order, record.value_type)
    return Feature(record.name, record.kind, categories, reading, record.time_zone, order)


def _upgraded_from_format_2(feature: Feature) -> Feature:
    """Return the feature as earlier formats meant it: true is Yes even among other categories."""
    with_booleans = replace(feature, parsing=replace(feature.parsing, booleans=True))
    return with_booleans if with_booleans.boolean_pair != feature.boolean_pair else feature


def _as_in_format_2(feature: Feature) -> Feature:
    """Return the feature without that upgrade, so that a stored model keeps its id."""
    if feature.is_ordered or not feature.parsing.booleans:
        return feature
    return replace(feature, parsing=replace(feature.parsing, booleans=False))


def _output_from(record: OutputRecord) -> Output:
    fields = record_fields(record)
    fields["labels"] = _typed(record.labels, fields.pop("label_type"))
    return Output(**fields)


def _adjacency(tree: TreeRecord, types: Mapping[str, ValueType]) -> list[tuple[Node, Branches]]:
    """Return each node with its branches. `types` has the type of each feature's categories."""
    splits = {node.id: node.feature for node in tree.nodes if node.feature is not None}
    branches: dict[int, dict[int, ValueSet]] = {split: {} for split in splits}
    for edge in tree.edges:
        if edge.parent not in splits:
            raise TreeccError(f"an edge starts at node {edge.parent}, which is no split")
        if edge.child in branches[edge.parent]:
            raise TreeccError(f"two edges lead to node {edge.child}")
        intervals = [
            (-math.inf if low is None else low, math.inf if high is None else high)
            for low, high in edge.intervals
        ]
        categories = edge.categories
        if categories:
            categories = _typed(categories, types.get(splits[edge.parent], ValueType.TEXT))
        values = ValueSet(categories, tuple(intervals), edge.missing, edge.unseen)
        branches[edge.parent][edge.child] = values
    return [(node, branches.get(node.id, {})) for node in tree.nodes]


def _typed(stored: tuple[Value, ...], value_type: ValueType) -> tuple[Value, ...]:
    """Return stored categories or labels as values of their declared type."""
    if value_type is ValueType.TEXT and set(map(type, stored)) <= {str}:
        return stored
    return tuple(_typed_value(value, value_type) for value in stored)


def _typed_value(stored: Value, value_type: ValueType) -> Value:
    """Return one stored category or label as `value_type`, or raise an error."""
    if ValueType.of((stored,)) is value_type:
        return stored
    with suppress(ValueError, OverflowError):
        if value_type is ValueType.INTEGER and isinstance(stored, str):
            return int(stored)
        # A tool that rewrites the file may have turned 2.0 into 2.
        if value_type is ValueType.FLOAT and not isinstance(stored, bool):
            return float(stored)
    raise TreeccError(f"{stored!r:.60} is not of type {value_type}")
