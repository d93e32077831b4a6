"""One C99 file that allocates nothing and needs only libm."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from functools import partial

from treecc.backends.languages.printer import format_list, identifiers, pascal_case, snake_case
from treecc.backends.languages.typed import (
    FieldType,
    Holds,
    Spellings,
    TypedLanguage,
    TypedSource,
    Writers,
)
from treecc.errors import TreeccError
from treecc.ir import ModelIR, Value, ValueType
from treecc.lowering.blocks import GROUP_ROWS, BlockTables, block_tables
from treecc.lowering.program import Leaf, lower

_INDENT = "    "
# C's keywords up to C23, C++'s, and the lower-case macros of compilers and headers.
_RESERVED = """
    auto break case char const continue default do double else enum extern float for goto if inline
    int long register restrict return short signed sizeof static struct switch typedef union
    unsigned void volatile while alignas alignof bool constexpr false nullptr static_assert
    thread_local true typeof typeof_unqual and and_eq asm bitand bitor catch class compl concept
    decltype delete explicit export friend mutable namespace new noexcept not not_eq operator or
    or_eq private protected public requires template this throw try typeid typename using virtual
    xor xor_eq complex errno i386 imaginary isnan linux math_errhandling mips noreturn sparc stderr
    stdin stdout sun unix cells
"""
_MAX_STRING = 4095  # the most bytes that C99 promises for a literal
_ESCAPED_BYTE = re.compile(rb'[^ -~]|["\\?]')  # "?" could start a trigraph


def emit(model: ModelIR, *, strict: bool = False, prefix: str = "treecc") -> str:
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", prefix):
        raise TreeccError(f"prefix {prefix!r} is no C name; use letters, digits and underscores")
    program, texts = lower(model, strict=strict), model.output.label_texts
    labels = identifiers((f"label {text}" for text in texts), (), _enum_case)
    source = TypedSource(C, program, labels)
    blocks = block_tables(program)
    return source.text(
        _block_constants(blocks) if blocks else {},
        prefix=prefix,
        label_texts=_array(texts),
        blocks=blocks,
    )


def _block_constants(blocks: BlockTables) -> Writers:
    def records(kind: str, entries: Iterable[Iterable[int]], name: str) -> str:
        braced = ("{" + ", ".join(map(str, entry)) + "}" for entry in entries)
        return f"static const {kind} {name}[] = {format_list(braced, '{}', _INDENT)};"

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
    if math.isfinite(value):
        return repr(value)
    return "NAN" if math.isnan(value) else "INFINITY" if value > 0 else "-INFINITY"


def _encoded(text: str) -> bytes:
    if "\0" in text:
        raise TreeccError(f"C cannot hold the text {text!r}: a NUL character ends a string there")
    return text.encode("utf-8", "surrogatepass")


def _string(text: str) -> str:
    raw = _encoded(text)
    if len(raw) > _MAX_STRING:
        return "(const char[])" + format_list(
            (f"'\\{byte:o}'" for byte in raw + b"\0"), "{}", _INDENT
        )
    return '"' + _ESCAPED_BYTE.sub(lambda match: b"\\%03o" % match[0][0], raw).decode() + '"'


def _array(values: Iterable[Value]) -> str:
    return format_list(map(_literal, values), "{}", _INDENT)


def _table(kind: str, name: str, values: Sequence[Value]) -> str:
    return f"static const {kind} {name}[] = {_array(values)};"


def _enum_case(words: str) -> str:
    """Upper case could be a macro of the program that includes this file."""
    return f"k{pascal_case(words)}"


def _enumeration(names: Sequence[str]) -> str:
    return f"enum {format_list(names, ('{ ', ' }'), _INDENT)};"


def _scalar(name: str, value: float) -> str:
    if isinstance(value, int):
        return f"enum {{ {name} = {value} }};"
    return f"static const double {name} = {value!r};"


def _spellings(name: str, trims: bool, exact: Spellings, any_case: Spellings) -> str:
    entries = [
        f"{{{_string(text)}, {code}}}"
        for texts in (exact, any_case)
        for text, code in sorted(texts, key=lambda pair: _encoded(pair[0]))
    ]
    texts = format_list(entries or ['{"", 0}'], "{}", _INDENT, one_a_line=len(entries) < 20)
    sizes = f".n_exact = {len(exact)}, .n_any_case = {len(any_case)}"
    return (
        f"static const Text {name}_texts[] = {texts};\n"
        f"static const Spellings {name} = {{\n"
        f"{_INDENT}.texts = {name}_texts, {sizes}, .trims = {trims:d},\n}};"
    )


def _return(leaf: Leaf, label: str | None) -> str:
    values = "{" + ", ".join(map(_literal, leaf.values)) + "}"
    return f"return (Leaf){{{leaf.id}, {f'{label}, ' if label else ''}{values}}};"


C = TypedLanguage(
    template="c/model.c.jinja",
    helpers="c/helpers.c",
    definition=r"^static .*?(\w+)\(|^} (\w+);",
    literal=_literal,
    function_case=snake_case,
    is_missing="isnan({})",
    reserved=frozenset(_RESERVED.split()),
    answer_types=dict.fromkeys(ValueType, "int"),  # of a label: its position
    scores="scores",
    only_leaf="find_leaf(0, read_row(row, x))",
    label_list=_enumeration,
    tree_call="tree_{}",
    field_types={
        Holds.NUMBER: FieldType("double "),
        Holds.INTEGER: FieldType("double "),
        Holds.BOOLEAN: FieldType("double ", note="0 or 1"),
        Holds.TEXT: FieldType("const char *"),
        Holds.DATE: FieldType("double ", note="whole days since 1970-01-01"),
        Holds.WALL_CLOCK: FieldType("double ", note="whole microseconds since 1970-01-01 00:00"),
        Holds.INSTANT: FieldType("double ", note="whole microseconds since 1970-01-01 00:00 UTC"),
    },
    field_case=snake_case,
    field="row->{}",
    enum_case=_enum_case,
    number_code="number_code({}, {}, {})",
    refusal="return REFUSED;",
    scalar=_scalar,
    integers=partial(_table, "long"),
    doubles=partial(_table, "double"),
    texts=partial(_table, "char *const"),
    spellings=_spellings,
    enumeration=_enumeration,
    returning=_return,
)
