"""The C# target: one class for .NET 8 or later, with no dependencies."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Sequence

from treecc.backends.languages.printer import (
    format_entries,
    format_list,
    is_plain_name,
    pascal_case,
)
from treecc.backends.languages.typed import (
    FieldType,
    Spellings,
    TypedLanguage,
    TypedSource,
    own_names,
    typed_program,
)
from treecc.backends.languages.typed_row import ColumnType
from treecc.errors import TreeccError, option_name
from treecc.ir import ModelIR, Value, ValueType

_INDENT = "    "
_KEYWORDS = """
    abstract as base bool break byte case catch char checked class const continue decimal default
    delegate do double else enum event explicit extern false finally fixed float for foreach goto
    if implicit in int interface internal is lock long namespace new null object operator out
    override params private protected public readonly ref return sbyte sealed short sizeof
    stackalloc static string struct switch this throw true try typeof uint ulong unchecked unsafe
    ushort using virtual void volatile while
"""
# A property of `Row` cannot share its name with the class, or with a member of every object.
_MEMBERS = "Row Equals Finalize GetHashCode GetType MemberwiseClone ReferenceEquals ToString"
# The JIT compiler does not optimise a method of over 2,000 basic blocks or 2,000 variables.
_MAX_EXITS = 200


def emit(
    model: ModelIR,
    *,
    strict: bool = False,
    minimal: bool = False,
    package: str | None = None,
    class_name: str = "Model",
) -> str:
    """Return the model as a static C# class, in the namespace `package`."""
    if package is not None and not all(map(_is_name, package.split("."))):
        raise TreeccError(
            f"{option_name('package')}: {package!r} is not a valid C# namespace; "
            "write one like Sales.Churn, with no keyword in it"
        )
    program = typed_program(model, strict=strict, minimal=minimal)
    # The compiler warns of a type whose name is all in lower case, which could become a keyword.
    if not _is_name(class_name) or class_name.islower() or class_name in own_names(CSHARP):
        raise TreeccError(
            f"{class_name!r} cannot be the name of the C# class; "
            f"choose another with {option_name('class_name')}"
        )
    source = TypedSource(CSHARP, program, minimal=minimal, taken_names=[class_name])
    return source.text(package=package, class_name=class_name, bracketed=_bracketed)


def _is_name(name: str) -> bool:
    """Return whether C# allows this name for a class, or for part of a namespace's name."""
    return is_plain_name(name) and name not in _KEYWORDS.split()


def _literal(value: Value) -> str:
    if isinstance(value, str | bool):
        return json.dumps(value)
    if math.isnan(value):
        return "double.NaN"
    if math.isinf(value):
        return "double.PositiveInfinity" if value > 0 else "double.NegativeInfinity"
    return repr(value)


def _bracketed(items: Iterable[str]) -> str:
    return format_list(items, "[]", _INDENT)


def _scalar(name: str, value: float) -> str:
    return f"private const {'int' if isinstance(value, int) else 'double'} {name} = {value!r};"


def _array(item_type: str, name: str, values: Sequence[Value]) -> str:
    """Return the definition of an array."""
    return f"private static readonly {item_type}[] {name} = {_bracketed(map(_literal, values))};"


def _spellings(name: str, trims: bool, exact: Spellings, any_case: Spellings) -> str:
    """Return the definition of a text column's look-up table."""

    def table(texts: Spellings) -> str:
        entries = [f"[{_literal(text)}] = {code}" for text, code in texts]
        lines = format_entries(entries, "{}", _INDENT)
        return f"new()\n{lines}".replace("\n", "\n" + _INDENT) if entries else "[]"

    return (
        f"private static readonly Spellings {name} = new(\n"
        f"    Trims: {_literal(trims)},\n"
        f"    Exact: {table(exact)},\n"
        f"    AnyCase: {table(any_case)});"
    )


CSHARP = TypedLanguage(
    template="csharp/Model.cs.jinja",
    helpers="csharp/Helpers.cs",
    definition=r"^    (?:private|internal) (?:sealed (?:class|record) (\w+)|static .*?(\w+)\()",
    literal=_literal,
    function_case=pascal_case,
    constant_case=pascal_case,
    margin=_INDENT,
    opening="if ({})\n{{",
    is_missing="double.IsNaN({})",
    keywords=frozenset(f"{_KEYWORDS} {_MEMBERS}".split()),
    answer_types={
        ValueType.TEXT: "string",
        ValueType.INTEGER: "long",
        ValueType.FLOAT: "double",
        ValueType.BOOLEAN: "bool",
    },
    field_types={
        ColumnType.NUMBER: FieldType("double?", "Number({})"),
        ColumnType.INTEGER: FieldType("long?", "Number({})", "WholeConverter"),
        ColumnType.BOOLEAN: FieldType("bool?", "FromBool({})"),
        ColumnType.TEXT: FieldType("string?"),
        ColumnType.DATE: FieldType("DateOnly?", "FromDate({})", "DateConverter"),
        ColumnType.WALL_CLOCK: FieldType(
            "DateTime?", "FromClock({})", "ClockConverter", "its Kind is ignored"
        ),
        ColumnType.INSTANT: FieldType("DateTimeOffset?", "FromInstant({})", "InstantConverter"),
    },
    field_case=pascal_case,
    names_columns=True,
    variable="double {} = {};",
    enum_case=pascal_case,
    text_code="TextCode({}, {})",
    number_code="NumberCode({}, {})",
    label_at="Labels[{}]",
    leaf="new Leaf({})",
    leaf_values="[{}]",
    refusal="throw Refusal({});",
    max_exits=lambda _: _MAX_EXITS,
    scalar=_scalar,
    integers=lambda name, values: _array("int" if max(values) < 2**31 else "long", name, values),
    doubles=lambda name, values: _array("double", name, values),
    texts=lambda name, texts: _array("string", name, texts),
    spellings=_spellings,
)
