"""The C target: one C99 file that allocates nothing and needs only the standard library."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from functools import partial

from treecc.backends.languages import embedded as embedded_c
from treecc.backends.languages.c_names import RESERVED, check_prefix
from treecc.backends.languages.printer import (
    format_entries,
    format_list,
    identifiers,
    pascal_case,
    snake_case,
)
from treecc.backends.languages.typed import (
    ConstantWriters,
    FieldType,
    Spellings,
    TypedLanguage,
    TypedSource,
    typed_program,
)
from treecc.backends.languages.typed_row import ColumnType
from treecc.errors import TreeccError
from treecc.ir import ModelIR, Value, ValueType
from treecc.lowering.blocks import GROUP_ROWS, BlockTables, block_tables

_INDENT = "    "
_MAX_STRING = 4095  # the most bytes that C99 promises for a literal
_ESCAPED_BYTE = re.compile(rb'[^ -~]|["\\?]')  # "?" could start a trigraph
_DEFAULT_PREFIX = "treecc"
_DEFINITIONS_START = "\n#include <float.h>\n"
# These find the names at file scope: of functions, tables and types, and of enumerations' members.
_STATIC_NAME = re.compile(r"^static [^=(\n]*?(\w+)(?:\[| =|\()|^(?:}|typedef \w+) (\w+);", re.M)
_ENUM_MEMBERS = re.compile(r"^enum {([^}]*)}", re.M)
# Captures an identifier. It also matches strings, comments and members, so as to skip them.
_IDENTIFIER = re.compile(r'"(?:\\.|[^"\\])*"|/\*.*?\*/|(?:\.|->)\w+|\b([A-Za-z]\w*)', re.S)


def emit(
    model: ModelIR,
    *,
    strict: bool = False,
    minimal: bool = False,
    prefix: str = _DEFAULT_PREFIX,
    embedded: bool = False,
) -> str:
    """Return the model as a C file whose public names start with `prefix`."""
    if embedded:
        return embedded_c.emit(model, strict=strict, minimal=minimal, prefix=prefix)
    check_prefix(prefix)
    program = typed_program(model, strict=strict, minimal=minimal)
    label_texts = model.output.label_texts
    label_names = identifiers((f"label {text}" for text in label_texts), (), _enum_case)
    blocks = None if minimal else block_tables(program)
    text = TypedSource(C, program, minimal=minimal, label_names=label_names).text(
        _block_constants(blocks) if blocks else {},
        prefix=prefix,
        label_texts=_array(label_texts),
        blocks=blocks,
        enumeration=_enumeration,
        braced=_braced,
    )
    return text if prefix == _DEFAULT_PREFIX else _with_private_prefix(text, prefix)


def _with_private_prefix(text: str, prefix: str) -> str:
    """Return the file with its private names prefixed too, so that two files can be included."""
    declarations, start, definitions = text.partition(_DEFINITIONS_START)
    private = {match[1] or match[2] for match in _STATIC_NAME.finditer(definitions)}
    for members in _ENUM_MEMBERS.findall(definitions):
        private.update(re.findall(r"[A-Za-z]\w*", members))

    def renamed(match: re.Match[str]) -> str:
        return f"{prefix}_{match[0]}" if match[1] in private else match[0]

    return declarations + start + _IDENTIFIER.sub(renamed, definitions)


def _block_constants(blocks: BlockTables) -> ConstantWriters:
    """Return the writers of the tables that the batch functions use."""

    def records(item_type: str, entries: Iterable[Iterable[int]], name: str) -> str:
        items = ("{" + ", ".join(map(str, entry)) + "}" for entry in entries)
        return f"static const {item_type} {name}[] = {_braced(items)};"

    return {
        "BLOCK_ROWS": partial(_scalar, value=blocks.block_rows),
        "GROUP_ROWS": partial(_scalar, value=GROUP_ROWS),
        "N_NUMBER_COLUMNS": partial(_scalar, value=blocks.n_number_columns),
        "N_BYTE_COLUMNS": partial(_scalar, value=len(blocks.columns)),
        "BYTE_COLUMNS": partial(records, "ByteColumn", blocks.columns),
        "BYTE_CUTS": partial(_table, "double", values=blocks.cuts),
        "CATEGORY_BYTES": partial(_table, "unsigned char", values=blocks.category_bytes),
        "MOVES": partial(records, "Move", blocks.moves),
        "FIRST_STATES": partial(_table, "long", values=blocks.first_states),
        "STATE_VALUES": partial(_table, "double", values=blocks.state_values),
    }


def _literal(value: Value) -> str:
    if isinstance(value, str):
        return _string(value)
    if math.isnan(value):
        return "NAN"
    if math.isinf(value):
        return "INFINITY" if value > 0 else "-INFINITY"
    return repr(value)


def _encoded(text: str) -> bytes:
    """Return text as UTF-8, or refuse it if a C string cannot hold it."""
    if "\0" in text:
        raise TreeccError(
            f"C cannot hold the text {text!r}: a NUL character ends a string there; "
            "remove it from the training data"
        )
    return text.encode("utf-8", "surrogatepass")


def _string(text: str) -> str:
    """Return a string literal, or an array of characters if the text is too long for one."""
    raw = _encoded(text)
    if len(raw) > _MAX_STRING:
        return "(const char[])" + _braced(f"'\\{byte:o}'" for byte in raw + b"\0")
    return '"' + _ESCAPED_BYTE.sub(lambda match: b"\\%03o" % match[0][0], raw).decode() + '"'


def _braced(items: Iterable[str]) -> str:
    return format_list(items, "{}", _INDENT)


def _array(values: Iterable[Value]) -> str:
    return _braced(map(_literal, values))


def _table(item_type: str, name: str, values: Sequence[Value]) -> str:
    """Return the definition of a constant array."""
    return f"static const {item_type} {name}[] = {_array(values)};"


def _enum_case(words: str) -> str:
    """Return a name such as kOneYear. One in upper case could be a macro of the user's."""
    return f"k{pascal_case(words)}"


def _enumeration(names: Sequence[str]) -> str:
    return f"enum {format_list(names, ('{ ', ' }'), _INDENT)};"


def _scalar(name: str, value: float) -> str:
    """Return the definition of a number. Only as an enumeration can it be an array's size."""
    if isinstance(value, int):
        return f"enum {{ {name} = {value} }};"
    return f"static const double {name} = {value!r};"


def _spellings(name: str, trims: bool, exact: Spellings, any_case: Spellings) -> str:
    """Return the definition of a text column's look-up table, sorted for binary search."""
    entries = [
        f"{{{_string(text)}, {code}}}"
        for texts in (exact, any_case)
        for text, code in sorted(texts, key=lambda pair: _encoded(pair[0]))
    ]
    texts = format_entries(entries or ['{"", 0}'], "{}", _INDENT)
    sizes = f".n_exact = {len(exact)}, .n_any_case = {len(any_case)}"
    return (
        f"static const Text {name}_texts[] = {texts};\n"
        f"static const Spellings {name} = {{\n"
        f"{_INDENT}.texts = {name}_texts, {sizes}, .trims = {trims:d},\n}};"
    )


def _double(note: str = "") -> FieldType:
    return FieldType("double ", decoder="number_in", note=note)


C = TypedLanguage(
    template="c/model.c.jinja",
    helpers="c/helpers.c",
    definition=r"^static .*?(\w+)\(|^} (\w+);",
    literal=_literal,
    function_case=snake_case,
    is_missing="isnan({})",
    keywords=RESERVED,
    answer_types=dict.fromkeys(ValueType, "int"),  # a label is given as its position
    field_types={
        ColumnType.NUMBER: _double(),
        ColumnType.INTEGER: _double(),
        ColumnType.BOOLEAN: _double("0 or 1"),
        ColumnType.TEXT: FieldType("const char *", decoder="text_in"),
        ColumnType.DATE: _double("whole days since 1970-01-01"),
        ColumnType.WALL_CLOCK: _double("whole microseconds since 1970-01-01 00:00"),
        ColumnType.INSTANT: _double("whole microseconds since 1970-01-01 00:00 UTC"),
    },
    field_case=snake_case,
    field="row->{}",
    variable_case=snake_case,
    variable="const double {} = {};",
    enum_case=_enum_case,
    text_code="text_code({}, {})",
    number_code="number_code({}, {}, {})",
    label_at="{}",
    leaf="(Leaf){{{}}}",
    leaf_values="{{{}}}",
    refusal="return REFUSED;",
    scalar=_scalar,
    integers=partial(_table, "long"),
    doubles=partial(_table, "double"),
    texts=partial(_table, "char *const"),
    spellings=_spellings,
)
