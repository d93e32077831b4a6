"""The JavaScript module with types: a `Row` of all the training features, and a union of labels."""

from __future__ import annotations

from dataclasses import replace

from treecc.backends.languages.javascript import JAVASCRIPT, TYPE_COMMENT, module_text
from treecc.backends.languages.printer import is_plain_name
from treecc.backends.languages.script import unit_sentence
from treecc.ir import Feature, Kind, ModelIR, Value, ValueType
from treecc.ir.features import EXACT_INTEGERS

# The types of the constants for which the compiler would infer another, or none.
_CONSTANT_TYPES = {
    "NODES": "Map<number, [number, ...string[]]>",
    "COUNTS": "Map<number, number[]>",
    "PROBABILITIES": "Map<number, number[]>",
    "REASONS": "[number, number, string][]",
    "CUTOFFS": "(number | null)[]",
    "COLUMNS": "Map<string, Reader>",
    "ROOTS": "number[]",
    "COLUMN_NAMES": "string[]",
    "CATEGORIES": "Map<string, { has(value: Value): boolean }>",
    "CODES": "Map<string, Map<Value, number>>",
    "THRESHOLD_TEXTS": "Map<string, Map<number, string>>",
}


def emit(model: ModelIR, *, strict: bool = False, minimal: bool = False) -> str:
    """Return the module. A minimal one has `predict` alone."""
    types = {
        "fields": [line for feature in model.features for line in _field(feature)],
        "label_type": " | ".join(map(_label_type, model.output.labels)),
    }
    return module_text(TYPESCRIPT, model, strict=strict, minimal=minimal, types=types)


def _field(feature: Feature) -> list[str]:
    """Return the lines of a feature's field in `Row`."""
    key = feature.name if is_plain_name(feature.name) else JAVASCRIPT.literal(feature.name)
    note = unit_sentence(feature)
    field = f"{key}: {_cell_type(feature)} | null;"
    return [f"/** {note} */", field] if note else [field]


def _cell_type(feature: Feature) -> str:
    """Return the type of a column's cells. Numbers that training read as $1,200 may be text."""
    parsing = feature.parsing
    if feature.time_unit:
        return "Date | string"
    if feature.kind is Kind.BOOLEAN:
        return "boolean"
    if feature.value_type is ValueType.TEXT:
        return "string | boolean" if feature.boolean_pair else "string"
    types = ["number"]
    if any(abs(float(category)) >= EXACT_INTEGERS for category in feature.categories):
        types.append("bigint")
    if parsing.booleans or feature.boolean_pair:
        types.append("boolean")
    if parsing.unit or parsing.accounting or parsing.thousands or parsing.decimal_comma:
        types.append("string")
    return " | ".join(types)


def _label_type(label: Value) -> str:
    literal = JAVASCRIPT.literal(label)
    return "number" if literal.endswith("Infinity") else literal  # Infinity has no literal type


def _constant(name: str, value: str) -> str:
    """Return a constant's definition, with its type if it needs one."""
    declared = _CONSTANT_TYPES.get(name)
    if declared is None:
        return f"const {name} = {value};"
    if name == "NODES" and value.startswith("["):  # an ensemble has a table for each tree
        declared += "[]"
    if value.startswith("new Map("):  # whose entries may differ in type
        return f"const {name} = new {declared}{value.removeprefix('new Map')};"
    return f"const {name}: {declared} = {value};"


TYPESCRIPT = replace(
    JAVASCRIPT,
    helpers=("javascript/types.ts", *JAVASCRIPT.helpers),
    preprocess=lambda source: TYPE_COMMENT.sub(r"\g<text>", source),
    constant=_constant,
)
