"""One class for Java 11 or later, with no dependency."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

from treecc.backends.languages.printer import camel_case, format_list, upper_case
from treecc.backends.languages.typed import FieldType, Holds, Spellings, TypedLanguage, TypedSource
from treecc.errors import TreeccError, option_name
from treecc.ir import ModelIR, Value, ValueType
from treecc.lowering.program import Leaf, Program, lower

_INDENT = "    "
_KEYWORDS = """
    abstract assert boolean break byte case catch char class const continue default do double else
    enum extends false final finally float for goto if implements import instanceof int interface
    long native new null package private protected public return short static strictfp super switch
    synchronized this throw throws transient true try void volatile while
"""
# A class with one of these names would hide a type that it uses.
_TYPES = """
    Arrays Boolean Double HashMap IllegalArgumentException Instant Integer Leaf List LocalDate
    LocalDateTime Locale Long Map Math Number Object Row Spellings String ZoneOffset permits record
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
_BYTES_PER_LEAF, _BYTES_PER_VALUE = 48, 8  # the first with a test of up to three comparisons
_LINE, _LINES_A_STRING = 88, 100  # a character takes up to 6 bytes there


def emit(
    model: ModelIR, *, strict: bool = False, package: str | None = None, class_name: str = "Model"
) -> str:
    if package is not None and not all(map(_is_name, package.split("."))):
        raise TreeccError(f"{option_name('package')}: {package!r} is no name for a Java package")
    if not _is_name(class_name) or class_name in _TYPES.split():
        raise TreeccError(
            f"{class_name!r} cannot be the name of the Java class; "
            f"choose another with {option_name('class_name')}"
        )
    if len(model.tested_features) > _MAX_COLUMNS or len(model.output.labels) > _MAX_LABELS:
        raise TreeccError(
            f"one Java class holds at most {_MAX_COLUMNS:,} columns and {_MAX_LABELS:,} labels"
        )
    program = lower(model, strict=strict)
    source = TypedSource(JAVA, program)
    if program.as_table or not _fits(program, source.bodies.values()):
        source = TypedSource(_PACKED, replace(program, as_table=True))
    text = source.text(package=package, class_name=class_name, boxed=_BOXED)
    # Before Java 18, javac reads a file in the platform's own encoding.
    return re.sub(r"[^\0-\x7f]+", lambda match: json.dumps(match[0])[1:-1], text)


def _is_name(name: str) -> bool:
    return bool(re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name)) and name not in _KEYWORDS.split()


def _fits(program: Program, bodies: Collection[str]) -> bool:
    """Whether a class can hold the trees as code."""
    tokens = [body.count("x[") + body.count("Leaf(") + body.count(", ") for body in bodies]
    numbers = {number for body in bodies for number in re.findall(r"-?\d[\d.e+-]*", body)}
    spellings = sum(len(texts) for feature in program.inputs for texts in feature.spellings)
    return (
        max(tokens) * _MAX_BYTES_PER_TOKEN <= _MAX_BYTES
        and len(numbers) <= _MAX_NUMBERS_AS_CODE
        and len(bodies) <= _MAX_TREES_AS_CODE
        and spellings + sum(len(f.categories) for f in program.inputs) <= _MAX_SPELLINGS_AS_CODE
    )


def _max_exits(program: Program) -> int:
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


def _arguments(items: Sequence[str]) -> str:
    """Java allows no comma after the last."""
    return re.sub(r",\n\)\Z", ")", format_list(items, "()", _INDENT))


def _strings(text: str) -> str:
    """As arguments to be joined. Unlike an array, a string costs the class only one constant."""
    lines = [_literal(text[start : start + _LINE]) for start in range(0, len(text), _LINE)]
    starts = range(0, len(lines), _LINES_A_STRING)
    return _arguments([" +\n".join(lines[at : at + _LINES_A_STRING]) for at in starts])


def _integers(name: str, values: Sequence[int]) -> str:
    kind = "int" if max(values) < 2**31 else "long"
    if len(values) > _MAX_ITEMS_LISTED:
        return _constant(f"{kind}[]", name, f"{kind}s{_strings(' '.join(map(str, values)))}")
    return _constant(f"{kind}[]", name, format_list(map(_whole, values), "{}", _INDENT))


def _array(kind: str, name: str, values: Sequence[Value]) -> str:
    return _constant(f"{kind}[]", name, format_list(map(_literal, values), "{}", _INDENT))


def _packed_doubles(name: str, values: Sequence[float]) -> str:
    return _constant("double[]", name, f"doubles{_strings(json.dumps(values)[1:-1])}")


def _whole(number: int) -> str:
    return f"{number}L" if number >= 2**31 else str(number)


def _spellings(name: str, trims: bool, exact: Spellings, any_case: Spellings) -> str:
    calls = [f".exact({_literal(text)}, {code})" for text, code in exact]
    calls += [f".anyCase({_literal(text)}, {code})" for text, code in any_case]
    lines = [f"new Spellings({_literal(trims)})", *calls]
    return _constant("Spellings", name, f"\n{_INDENT}".join(lines))


def _packed_spellings(name: str, trims: bool, exact: Spellings, any_case: Spellings) -> str:
    packed = "".join(
        f"{kind},{code},{len(text.encode('utf-16-le', 'surrogatepass')) // 2},{text};"
        for kind, texts in (("exact", exact), ("any", any_case))
        for text, code in texts
    )
    return _constant("Spellings", name, f"unpack({_literal(trims)}, join{_strings(packed)})")


def _enumeration(names: list[str]) -> str:
    return "\n".join(_constant("int", name, str(code)) for code, name in enumerate(names))


def _return(leaf: Leaf, label: str | None) -> str:
    parts = [_whole(leaf.id), *([label] if label else []), *map(_literal, leaf.values)]
    return f"return new Leaf({', '.join(parts)});"


JAVA = TypedLanguage(
    template="java/Model.java.jinja",
    helpers="java/Helpers.java",
    definition=r"^    private static (?:final class (\w+)|.*?(\w+)\()",
    imports=r"^import [\w.]+\.(\w+);$",
    literal=_literal,
    margin=_INDENT,
    is_missing="Double.isNaN({})",
    reserved=frozenset((*_KEYWORDS.split(), "LABELS")),
    answer_types={
        ValueType.TEXT: "String",
        ValueType.INTEGER: "long",
        ValueType.FLOAT: "double",
        ValueType.BOOLEAN: "boolean",
    },
    label_at="LABELS.get({})",
    scores="addUp(findLeaves(row))",
    only_leaf="findLeaves(row)[0]",
    label_list=_arguments,
    tree_call="tree{}(x)",
    max_exits=_max_exits,
    field_types={
        Holds.NUMBER: FieldType("Double", "fromNumber({})"),
        Holds.INTEGER: FieldType("Long", "fromNumber({})"),
        Holds.BOOLEAN: FieldType("Boolean", "fromBoolean({})"),
        Holds.TEXT: FieldType("String"),
        Holds.DATE: FieldType("LocalDate", "fromDate({})"),
        Holds.WALL_CLOCK: FieldType("LocalDateTime", "fromClock({})"),
        Holds.INSTANT: FieldType("Instant", "fromInstant({})"),
    },
    field_case=camel_case,
    field="row.{}",
    enum_case=upper_case,
    number_code="numberCode({}, {})",
    refusal="throw refusal({});",
    scalar=lambda name, value: _constant(
        "int" if isinstance(value, int) else "double", name, repr(value)
    ),
    integers=_integers,
    doubles=partial(_array, "double"),
    texts=partial(_array, "String"),
    spellings=_spellings,
    enumeration=_enumeration,
    returning=_return,
)
_PACKED = replace(JAVA, doubles=_packed_doubles, spellings=_packed_spellings)
