"""The Go target: one file, laid out as gofmt would, that needs only the standard library."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from itertools import groupby

from treecc.backends.languages.printer import (
    camel_case,
    format_entries,
    format_list,
    is_plain_name,
    pascal_case,
)
from treecc.backends.languages.typed import (
    Field,
    FieldType,
    Spellings,
    TypedLanguage,
    TypedSource,
    typed_program,
)
from treecc.backends.languages.typed_row import ColumnType
from treecc.errors import TreeccError, option_name
from treecc.ir import ModelIR, Value, ValueType

_INDENT = "\t"
_KEYWORDS = """
    break case chan const continue default defer else fallthrough for func go goto if import
    interface map package range return select struct switch type var
"""
_PREDECLARED = "bool error false float64 init int int64 len main nil string true"
_METHODS = "Predict"  # a field cannot have the name of one of `Row`'s methods
_TAG_PUNCTUATION = "!#$%&()*+-./:;<=>?@[]^_{|}~ "  # all that encoding/json allows in a tag's name
_ONE_COMPARISON = re.compile(r"^(\t+)if number\((row\.\w+)\) (\S+ \S+) {$", re.MULTILINE)


def emit(
    model: ModelIR, *, strict: bool = False, minimal: bool = False, package: str = "model"
) -> str:
    """Return the model as a Go package."""
    if not is_plain_name(package) or package in _KEYWORDS.split():
        raise TreeccError(
            f"{option_name('package')}: {package!r} is not a valid Go package name; "
            "use letters, digits and underscores, and no keyword"
        )
    program = typed_program(model, strict=strict, minimal=minimal)
    source = TypedSource(GO, program, minimal=minimal)
    return source.text(package=package, struct_lines=_struct_lines, braced=_braced)


def _with_nil_checks(statements: str) -> str:
    """Return a tree's code with each single comparison written out, which is faster than a call."""
    return _ONE_COMPARISON.sub(r"\1if \2 != nil && *\2 \3 {", statements)


def _struct_lines(fields: Sequence[Field]) -> list[str]:
    """Return the declarations of a struct's fields, in columns as gofmt aligns them."""
    name_width = max(len(field.name) for field in fields)
    type_width = max(len(field.type) for field in fields)
    lines = []
    # Comments line up only with those on the lines next to them.
    for has_notes, group in groupby(fields, key=lambda field: bool(field.note)):
        neighbours = list(group)
        tag_width = max(len(_json_tag(field)) for field in neighbours)
        for field in neighbours:
            tag = _json_tag(field)
            ending = f"{tag:{tag_width}} // {field.note}" if has_notes else tag
            lines.append(f"{field.name:{name_width}} {field.type:{type_width}} {ending}")
    return lines


def _json_tag(field: Field) -> str:
    """Return a field's tag. `UnmarshalJSON` also finds a column whose name no tag can hold."""
    name = field.column[1:-1]
    fits = name and all(c.isalpha() or c.isdecimal() or c in _TAG_PUNCTUATION for c in name)
    return f'`json:"{name if fits else "-"}"`'


def _literal(value: Value) -> str:
    if isinstance(value, str):
        return '"' + "".join(map(_escaped, value)) + '"'
    if math.isnan(value):
        return "nan"
    if math.isinf(value):
        return "math.Inf(1)" if value > 0 else "math.Inf(-1)"
    return repr(value).lower()


def _escaped(character: str) -> str:
    """Return a character as it is written in a string literal."""
    if character.isprintable():
        return "\\" + character if character in '"\\' else character
    return "".join(f"\\x{byte:02x}" for byte in character.encode("utf-8", "surrogatepass"))


def _braced(items: Iterable[str]) -> str:
    return format_list(items, "{}", _INDENT)


def _slice(item_type: str, name: str, values: Iterable[Value]) -> str:
    """Return the definition of a slice."""
    return f"var {name} = []{item_type}{_braced(map(_literal, values))}"


def _spellings(name: str, trims: bool, exact: Spellings, any_case: Spellings) -> str:
    """Return the definition of a text column's look-up table."""

    def table(texts: Spellings) -> str:
        entries = [f"{{{_literal(text)}, {code}}}" for text, code in texts]
        lines = format_entries(entries, "{}", _INDENT)
        return f"[]spelling{lines}" if entries else "nil"

    return f"var {name} = newSpellings({_literal(trims)}, {table(exact)}, {table(any_case)})"


GO = TypedLanguage(
    template="go/model.go.jinja",
    helpers="go/helpers.go",
    definition=r"^(?:func|type|var) (\w+)",
    imports=r'^\t"(?:\w+/)?(\w+)"$',
    literal=_literal,
    constant_case=camel_case,
    indent=_INDENT,
    opening="if {} {{",
    is_missing="math.IsNaN({})",
    keywords=frozenset(f"{_KEYWORDS} {_PREDECLARED} {_METHODS}".split()),
    answer_types={
        ValueType.TEXT: "string",
        ValueType.INTEGER: "int64",
        ValueType.FLOAT: "float64",
        ValueType.BOOLEAN: "bool",
    },
    field_types={
        ColumnType.NUMBER: FieldType("*float64", "number({})", "decode"),
        ColumnType.INTEGER: FieldType("*int64", "fromInt({})", "decodeInt"),
        ColumnType.BOOLEAN: FieldType("*bool", "fromBool({})", "decode"),
        ColumnType.TEXT: FieldType("string", decoder="decode"),
        ColumnType.DATE: FieldType(
            "*time.Time", "fromDate({})", "decodeTime", "its date, in its own zone"
        ),
        ColumnType.WALL_CLOCK: FieldType(
            "*time.Time", "fromClock({})", "decodeTime", "its clock, in its own zone"
        ),
        ColumnType.INSTANT: FieldType("*time.Time", "fromInstant({})", "decodeTime"),
    },
    field_case=pascal_case,
    names_columns=True,
    variable="{} := {}",
    enum_case=camel_case,
    text_code="textCode({}, {})",
    number_code="numberCode({}, {})",
    label_at="Labels[{}]",
    leaf="leaf{{{}}}",
    leaf_values="values{{{}}}",
    returning="return {}",
    returning_if_strict="return {}, nil",
    refusal="return noLeaf, refusal({})",
    rewrite=_with_nil_checks,
    scalar=lambda name, value: f"const {name} = {value!r}",
    integers=lambda name, values: _slice("int" if max(values) < 2**31 else "int64", name, values),
    doubles=lambda name, values: _slice("float64", name, values),
    texts=lambda name, texts: _slice("string", name, texts),
    spellings=_spellings,
)
