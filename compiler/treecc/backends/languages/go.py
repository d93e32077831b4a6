"""One Go file, laid out as gofmt would, that needs only the standard library."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence

from treecc.backends.languages.printer import camel_case, format_list, pascal_case
from treecc.backends.languages.typed import FieldType, Holds, Spellings, TypedLanguage, TypedSource
from treecc.errors import TreeccError, option_name
from treecc.ir import ModelIR, Value, ValueType
from treecc.lowering.program import Leaf, lower

_INDENT = "\t"
_KEYWORDS = """
    break case chan const continue default defer else fallthrough for func go goto if import
    interface map package range return select struct switch type var
"""
_RESERVED = """
    bool cells error false float64 init int int64 leaf len main nil string tree true values x
    findLeaves leafAt
"""
_ZEROS = {"string": '""', "int64": "0", "float64": "0", "bool": "false"}


def emit(model: ModelIR, *, strict: bool = False, package: str = "model") -> str:
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", package) or package in _KEYWORDS.split():
        raise TreeccError(
            f"{option_name('package')}: {package!r} is no name for a Go package; "
            "use letters, digits and underscores"
        )
    return TypedSource(GO, lower(model, strict=strict)).text(package=package, zeros=_ZEROS)


def _literal(value: Value) -> str:
    if isinstance(value, str):
        return '"' + "".join(map(_escaped, value)) + '"'
    if math.isfinite(value):
        return repr(value).lower()
    return "math.NaN()" if math.isnan(value) else f"math.Inf({1 if value > 0 else -1})"


def _escaped(character: str) -> str:
    if character.isprintable():
        return "\\" + character if character in '"\\' else character
    return "".join(f"\\x{byte:02x}" for byte in character.encode("utf-8", "surrogatepass"))


def _array(type_name: str, values: Iterable[Value]) -> str:
    return f"[]{type_name}{format_list(map(_literal, values), '{}', _INDENT)}"


def _integers(name: str, values: Sequence[int]) -> str:
    return f"var {name} = {_array('int' if max(values) < 2**31 else 'int64', values)}"


def _spellings(name: str, trims: bool, exact: Spellings, any_case: Spellings) -> str:
    def table(texts: Spellings) -> str:
        entries = [f"{{{_literal(text)}, {code}}}" for text, code in texts]
        lines = format_list(entries, "{}", _INDENT, one_a_line=len(entries) < 20)
        return f"[]spelling{lines}" if entries else "nil"

    return f"var {name} = newSpellings({_literal(trims)}, {table(exact)}, {table(any_case)})"


def _enumeration(names: list[str]) -> str:
    return "\n\t".join(["const (", f"{names[0]} = iota", *names[1:]]) + "\n)"


def _return(leaf: Leaf, label: str | None) -> str:
    values = "values{" + ", ".join(map(_literal, leaf.values)) + "}"
    return f"return leaf{{{leaf.id}, {f'{label}, ' if label else ''}{values}}}"


GO = TypedLanguage(
    template="go/model.go.jinja",
    helpers="go/helpers.go",
    definition=r"^(?:func|type) (\w+)",
    imports=r'^\t"(\w+)"$',
    literal=_literal,
    constant_case=camel_case,
    indent=_INDENT,
    opening="if {} {{",
    is_missing="math.IsNaN({})",
    reserved=frozenset((_KEYWORDS + _RESERVED).split()),
    answer_types={
        ValueType.TEXT: "string",
        ValueType.INTEGER: "int64",
        ValueType.FLOAT: "float64",
        ValueType.BOOLEAN: "bool",
    },
    label_at="Labels[{}]",
    scores="addUp(leaves[:])",
    only_leaf="leaves[0]",
    leaf_values="{}.values[:]",
    label_list=lambda labels: format_list(labels, "{}", _INDENT),
    tree_call="tree{}(&x)",
    field_types={
        Holds.NUMBER: FieldType("*float64", "fromFloat({})"),
        Holds.INTEGER: FieldType("*int64", "fromInt({})"),
        Holds.BOOLEAN: FieldType("*bool", "fromBool({})"),
        Holds.TEXT: FieldType("string"),
        Holds.DATE: FieldType("*time.Time", "fromDate({})", "its date, in its own zone"),
        Holds.WALL_CLOCK: FieldType("*time.Time", "fromClock({})", "its clock, in its own zone"),
        Holds.INSTANT: FieldType("*time.Time", "fromInstant({})"),
    },
    field_case=pascal_case,
    field="row.{}",
    enum_case=camel_case,
    column_prefix="col ",
    number_code="numberCode({}, {})",
    refusal="return refuse({})",
    scalar=lambda name, value: f"const {name} = {value!r}",
    integers=_integers,
    doubles=lambda name, values: f"var {name} = {_array('float64', values)}",
    texts=lambda name, texts: f"var {name} = {_array('string', texts)}",
    spellings=_spellings,
    enumeration=_enumeration,
    returning=_return,
)
