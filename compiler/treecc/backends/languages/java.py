"""The Java target: one class for Java 11 or later, with no dependencies."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from treecc.backends.languages.printer import camel_case, format_list, is_plain_name, upper_case
from treecc.backends.languages.typed import (
    FieldType,
    Spellings,
    TreeFunction,
    TypedLanguage,
    TypedSource,
    typed_program,
)
from treecc.backends.languages.typed_row import ColumnType
from treecc.errors import TreeccError, option_name
from treecc.ir import ModelIR, Value, ValueType
from treecc.lowering.program import Program

_INDENT = "    "
_KEYWORDS = """
    abstract assert boolean break byte case catch char class const continue default do double else
    enum extends false final finally float for goto if implements import instanceof int interface
    long native new null package private protected public return short static strictfp super switch
    synchronized this throw throws transient true try void volatile while
"""
# A class with one of these names would hide a type that it uses.
_TYPES = """
    Arrays Boolean Class DateTimeFormatter DateTimeParseException Double HashMap
    IllegalArgumentException Instant Integer Leaf List LocalDate LocalDateTime Locale Long Map Math
    Number Object OffsetDateTime Row Spellings String TemporalAccessor ZoneOffset permits record
    sealed var yield
"""
_BOXED = {"String": "String", "long": "Long", "double": "Double", "boolean": "Boolean"}

# The JVM allows a method 65,535 bytes, a class as many constants (a double counts as two), and a
# string as many bytes. The class's tables are all filled by one method.
_MAX_BYTES = 65_535
_MAX_NUMBERS_AS_CODE = 20_000
_MAX_TREES_AS_CODE = 2_000
_MAX_SPELLINGS_AS_CODE = 1_000
_MAX_ITEMS_LISTED = 200
_MAX_COLUMNS = _MAX_LABELS = 1_000
_MAX_BYTES_PER_TOKEN = 16  # a comparison, a leaf or one of its values
# HotSpot only interprets a longer method, which is several times slower.
_MAX_COMPILED_BYTES = 8_000
_BYTES_PER_LEAF = 56  # with a test of up to three comparisons
_BYTES_PER_VALUE = 8
# A long table is written as text. A character takes up to 6 of a string's bytes.
_CHARACTERS_PER_LINE = 88
_LINES_PER_STRING = 100
_TOKEN = re.compile(r"[<>!=]=|>|isNaN|return|, ")
_NUMBER = re.compile(r"-?\d[\d.e+-]*")


def emit(
    model: ModelIR,
    *,
    strict: bool = False,
    minimal: bool = False,
    package: str | None = None,
    class_name: str = "Model",
) -> str:
    """Return the model as a Java class."""
    if package is not None and not all(map(_is_name, package.split("."))):
        raise TreeccError(
            f"{option_name('package')}: {package!r} is not a valid Java package name; "
            "write one like com.example.churn, with no keyword in it"
        )
    if not _is_name(class_name) or class_name in _TYPES.split():
        raise TreeccError(
            f"{class_name!r} cannot be the name of the Java class; "
            f"choose another with {option_name('class_name')}"
        )
    if len(model.tested_features) > _MAX_COLUMNS or len(model.output.labels) > _MAX_LABELS:
        raise TreeccError(
            f"one Java class holds at most {_MAX_COLUMNS:,} columns and {_MAX_LABELS:,} labels, "
            f"and this model has {len(model.tested_features):,} and {len(model.output.labels):,}; "
            "use the target 'pmml', which Java can run"
        )
    program = typed_program(model, strict=strict, minimal=minimal)
    source = TypedSource(JAVA, program, minimal=minimal)
    if program.as_table or not _fits_as_code(program, source.functions):
        source = TypedSource(_PACKED, replace(program, as_table=True), minimal=minimal)
    text = source.text(
        package=package, class_name=class_name, boxed=_BOXED, arguments=_arguments, braced=_braced
    )
    # Before Java 18, javac reads a file in the platform's own encoding.
    return re.sub(r"[^\0-\x7f]+", lambda match: json.dumps(match[0])[1:-1], text)


def _is_name(name: str) -> bool:
    """Return whether Java allows this name for a class, or for part of a package's name."""
    return is_plain_name(name) and name not in _KEYWORDS.split()


def _fits_as_code(program: Program, functions: Sequence[TreeFunction]) -> bool:
    """Return whether the trees' methods stay within the JVM's limits for one class."""
    most_tokens = max(len(_TOKEN.findall(function.body)) for function in functions)
    numbers = {number for function in functions for number in _NUMBER.findall(function.body)}
    n_spellings = sum(len(texts) for feature in program.inputs for texts in feature.spellings)
    n_categories = sum(len(feature.categories) for feature in program.inputs)
    return (
        most_tokens * _MAX_BYTES_PER_TOKEN <= _MAX_BYTES
        and len(numbers) <= _MAX_NUMBERS_AS_CODE
        and len(functions) <= _MAX_TREES_AS_CODE
        and n_spellings + n_categories <= _MAX_SPELLINGS_AS_CODE
    )


def _max_exits(program: Program) -> int:
    """Return how many leaves fit in a method that HotSpot will still compile."""
    leaf_bytes = _BYTES_PER_LEAF + _BYTES_PER_VALUE * program.scoring.width
    return max(_MAX_COMPILED_BYTES // leaf_bytes, 2)


def _literal(value: Value) -> str:
    if isinstance(value, str | bool):
        return json.dumps(value)
    if isinstance(value, int):
        return f"{value}L"
    if math.isfinite(value):
        return repr(value)
    sign = "POSITIVE" if value > 0 else "NEGATIVE"
    return "Double.NaN" if math.isnan(value) else f"Double.{sign}_INFINITY"


def _constant(type_name: str, name: str, value: str) -> str:
    return f"private static final {type_name} {name} = {value};"


def _braced(items: Iterable[str]) -> str:
    return format_list(items, "{}", _INDENT)


def _arguments(items: Iterable[str]) -> str:
    """Return a call's arguments in brackets. Java allows no comma after the last."""
    return re.sub(r",\n\)\Z", ")", format_list(items, "()", _INDENT))


def _string_arguments(text: str) -> str:
    """Return arguments that join up to `text`. Each costs the class only one constant."""
    starts = range(0, len(text), _CHARACTERS_PER_LINE)
    lines = [_literal(text[start : start + _CHARACTERS_PER_LINE]) for start in starts]
    first_lines = range(0, len(lines), _LINES_PER_STRING)
    return _arguments(" +\n".join(lines[at : at + _LINES_PER_STRING]) for at in first_lines)


def _integer(number: int) -> str:
    """Return an `int` literal, or a `long` one if the number needs it."""
    return f"{number}L" if number >= 2**31 else str(number)


def _scalar(name: str, value: float) -> str:
    return _constant("int" if isinstance(value, int) else "double", name, repr(value))


def _array(item_type: str, name: str, values: Sequence[Value]) -> str:
    return _constant(f"{item_type}[]", name, _braced(map(_literal, values)))


def _integers(name: str, values: Sequence[int]) -> str:
    """Return the definition of an array of integers, parsed from text if it is long."""
    item_type = "int" if max(values) < 2**31 else "long"
    if len(values) > _MAX_ITEMS_LISTED:
        value = f"{item_type}s{_string_arguments(' '.join(map(str, values)))}"
    else:
        value = _braced(map(_integer, values))
    return _constant(f"{item_type}[]", name, value)


def _packed_doubles(name: str, values: Sequence[float]) -> str:
    """Return the definition of an array of doubles that is parsed from text."""
    return _constant("double[]", name, f"doubles{_string_arguments(json.dumps(values)[1:-1])}")


def _spellings(name: str, trims: bool, exact: Spellings, any_case: Spellings) -> str:
    """Return the definition of a text column's look-up table."""
    lines = [f"new Spellings({_literal(trims)})"]
    lines += [f".exact({_literal(text)}, {code})" for text, code in exact]
    lines += [f".anyCase({_literal(text)}, {code})" for text, code in any_case]
    return _constant("Spellings", name, f"\n{_INDENT}".join(lines))


def _packed_spellings(name: str, trims: bool, exact: Spellings, any_case: Spellings) -> str:
    """Return the definition of the same table as `_spellings`, parsed from text."""
    entries = []
    for kind, texts in (("exact", exact), ("any", any_case)):
        for text, code in texts:
            length = len(text.encode("utf-16-le", "surrogatepass")) // 2
            entries.append(f"{kind},{code.removeprefix('Double.')},{length},{text};")
    packed = _string_arguments("".join(entries))
    return _constant("Spellings", name, f"unpack({_literal(trims)}, join{packed})")


JAVA = TypedLanguage(
    template="java/Model.java.jinja",
    helpers="java/Helpers.java",
    definition=r"^    private static (?:final class (\w+)|.*?(\w+)\()",
    imports=r"^import [\w.]+\.(\w+);$",
    literal=_literal,
    margin=_INDENT,
    is_missing="Double.isNaN({})",
    keywords=frozenset(_KEYWORDS.split()),
    answer_types={
        ValueType.TEXT: "String",
        ValueType.INTEGER: "long",
        ValueType.FLOAT: "double",
        ValueType.BOOLEAN: "boolean",
    },
    field_types={
        ColumnType.NUMBER: FieldType("Double", "number({})", "numberIn"),
        ColumnType.INTEGER: FieldType("Long", "fromLong({})", "longIn"),
        ColumnType.BOOLEAN: FieldType("Boolean", "fromBoolean({})", "booleanIn"),
        ColumnType.TEXT: FieldType("String", decoder="textIn"),
        ColumnType.DATE: FieldType("LocalDate", "fromDate({})", "dateIn"),
        ColumnType.WALL_CLOCK: FieldType("LocalDateTime", "fromClock({})", "clockIn"),
        ColumnType.INSTANT: FieldType("Instant", "fromInstant({})", "instantIn"),
    },
    field_case=camel_case,
    variable="double {} = {};",
    enum_case=upper_case,
    text_code="textCode({}, {})",
    number_code="numberCode({}, {})",
    label_at="LABELS.get({})",
    leaf="new Leaf({})",
    leaf_id=_integer,
    leaf_values="{}",
    refusal="throw refusal({});",
    max_exits=_max_exits,
    scalar=_scalar,
    integers=_integers,
    doubles=partial(_array, "double"),
    texts=partial(_array, "String"),
    spellings=_spellings,
)
# For a model so large that its tables, too, would not fit in a class as code.
_PACKED = replace(JAVA, doubles=_packed_doubles, spellings=_packed_spellings)
