"""The Rust target: one module with no dependencies."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence

from treecc.backends.languages.printer import (
    WIDTH,
    format_entries,
    format_list,
    snake_case,
    upper_case,
)
from treecc.backends.languages.typed import (
    FieldType,
    Spellings,
    TypedLanguage,
    TypedSource,
    typed_program,
)
from treecc.backends.languages.typed_row import ColumnType
from treecc.errors import TreeccError
from treecc.ir import ModelIR, Value, ValueType

_INDENT = "    "
_KEYWORDS = """
    abstract as async await become box break const continue crate do dyn else enum extern false
    final fn for gen if impl in let loop macro match mod move mut override priv pub ref return self
    static struct super trait true try type typeof unsafe unsized use virtual where while yield
"""
_SKIP_FORMATTING = "#[rustfmt::skip]\n"
# An item with that attribute: one line, or all up to the closing bracket at its own indentation.
_SKIPPED_ITEM = re.compile(r"^ *#\[rustfmt::skip]\n(( *)\S.*;\n|( *)(?:.*\n)+?\3[}\]];?\n)", re.M)
# rustfmt puts each item on a line of its own where a pair of brackets holds over 60 characters.
_LONG_BRACKETS = re.compile(r"[(\[].{59,}[)\]]")
_LAST_RETURN = re.compile(r"^    return (.*);\n}$", re.M)


def emit(model: ModelIR, *, strict: bool = False, minimal: bool = False) -> str:
    """Return the model as a Rust module."""
    program = typed_program(model, strict=strict, minimal=minimal)
    source = TypedSource(RUST, program, minimal=minimal)
    text = source.text(bracketed=_bracketed)
    text = _LAST_RETURN.sub(r"    \1\n}", text)  # a Rust function ends in an expression
    return _SKIPPED_ITEM.sub(_without_needless_skip, text)


def _without_needless_skip(item: re.Match[str]) -> str:
    """Return an item without `rustfmt::skip`, unless rustfmt might break up its lines."""
    return item[0] if any(map(_rustfmt_may_change, item[1].splitlines())) else item[1]


def _rustfmt_may_change(line: str) -> bool:
    """Return False only for a line that rustfmt is sure to leave as it is."""
    is_wrapped = line.endswith(("[", "||", "&&"))
    if is_wrapped or len(line) >= WIDTH or "/*" in line or not line.isascii():
        return True
    is_signature = line.endswith("{") and "fn " in line and not line.lstrip().startswith("if ")
    return not is_signature and bool(_LONG_BRACKETS.search(line))


def _literal(value: Value) -> str:
    if isinstance(value, str):
        return '"' + "".join(map(_escaped, value)) + '"'
    if math.isnan(value):
        return "f64::NAN"
    if math.isinf(value):
        return "f64::INFINITY" if value > 0 else "f64::NEG_INFINITY"
    return repr(value).lower()


def _escaped(character: str) -> str:
    """Return a character as it is written in a string literal."""
    if character.isprintable():
        return "\\" + character if character in '"\\' else character
    if "\ud800" <= character <= "\udfff":
        raise TreeccError(
            f"Rust cannot hold text with {character!r}, which is not valid Unicode; "
            "remove it from the training data"
        )
    return f"\\u{{{ord(character):x}}}"


def _bracketed(items: Iterable[str]) -> str:
    return format_list(items, "[]", _INDENT)


def _scalar(name: str, value: float) -> str:
    return f"const {name}: {'usize' if isinstance(value, int) else 'f64'} = {value!r};"


def _array(item_type: str, name: str, values: Sequence[Value]) -> str:
    """Return the definition of an array."""
    items = _bracketed(map(_literal, values))
    return f"{_SKIP_FORMATTING}static {name}: [{item_type}; {len(values)}] = {items};"


def _spellings(name: str, trims: bool, exact: Spellings, any_case: Spellings) -> str:
    """Return the definition of a text column's look-up table, sorted for binary search."""

    def table(texts: Spellings) -> str:
        entries = [f"({_literal(text)}, {code})" for text, code in sorted(texts)]
        lines = format_entries(entries, "[]", _INDENT)
        return lines.replace("\n", "\n" + _INDENT)

    return (
        f"{_SKIP_FORMATTING}static {name}: Spellings = Spellings {{\n"
        f"    trims: {_literal(trims)},\n"
        f"    exact: &{table(exact)},\n"
        f"    any_case: &{table(any_case)},\n"
        "};"
    )


def _whole_number(note: str = "") -> FieldType:
    return FieldType("Option<i64>", "from_integer({})", "integer_in", note)


RUST = TypedLanguage(
    template="rust/model.rs.jinja",
    helpers="rust/helpers.rs",
    definition=r"^(?:fn|struct|type) (\w+)",
    literal=_literal,
    function_case=snake_case,
    opening="if {} {{",
    is_missing="{}.is_nan()",
    keywords=frozenset(_KEYWORDS.split()),
    answer_types={
        ValueType.TEXT: "&'static str",
        ValueType.INTEGER: "i64",
        ValueType.FLOAT: "f64",
        ValueType.BOOLEAN: "bool",
    },
    field_types={
        ColumnType.NUMBER: FieldType("Option<f64>", "number({})", "number_in"),
        ColumnType.INTEGER: _whole_number(),
        ColumnType.BOOLEAN: FieldType("Option<bool>", "from_bool({})", "bool_in"),
        ColumnType.TEXT: FieldType("Option<&'a str>", decoder="text_in"),
        ColumnType.DATE: _whole_number("days since 1970-01-01"),
        ColumnType.WALL_CLOCK: _whole_number("microseconds since 1970-01-01 00:00"),
        ColumnType.INSTANT: _whole_number("microseconds since 1970-01-01 00:00 UTC"),
    },
    field_case=snake_case,
    variable_case=snake_case,
    variable="let {} = {};",
    enum_case=upper_case,
    short_double=repr,
    text_code="text_code({}, &{})",
    number_code="number_code({}, &{})",
    label_at="LABELS[{}]",
    leaf="leaf({})",
    leaf_values="[{}]",
    returning_if_strict="return Ok({});",
    refusal="return Err(refusal({}));",
    scalar=_scalar,
    integers=lambda name, values: _array("i32" if max(values) < 2**31 else "i64", name, values),
    doubles=lambda name, values: _array("f64", name, values),
    texts=lambda name, texts: _array("&str", name, texts),
    spellings=_spellings,
)
