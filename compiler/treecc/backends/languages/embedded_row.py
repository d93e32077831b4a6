"""The row of C for microcontrollers: its fields, and the conditions that test them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from treecc.backends.header import comment_text
from treecc.backends.languages.c_names import RESERVED
from treecc.backends.languages.printer import identifiers, upper_case
from treecc.backends.languages.typed_row import row_features, unit_note
from treecc.ir import Feature, Interval, Kind, ModelIR, Value
from treecc.ir.parsing import missing_values
from treecc.lowering.ladder import Operator, Predicate

MISSING_CODE, UNSEEN_CODE, FIRST_CATEGORY_CODE = 0, 1, 2
# What follows the prefix in the file's other public constants.
_OWN_CONSTANTS = (
    *("INCLUDED", "MODEL_ID", "IN_FLASH", "READ"),
    *("N_LABELS", "MISSING", "UNSEEN", "REFUSED"),
)


class RowField(NamedTuple):
    """One field of the generated row struct."""

    feature: Feature
    name: str
    constants: dict[Value, str]  # the name of each category's code

    @property
    def type(self) -> str:
        """The field's type in C."""
        if self.feature.time_unit:
            return "int32_t" if self.feature.kind is Kind.DATE else "int64_t"
        if self.feature.is_ordered:
            return "float"
        n_codes = FIRST_CATEGORY_CODE + len(self.constants)
        return next(f"uint{bits}_t" for bits in (8, 16, 32) if n_codes <= 2**bits)

    @property
    def note(self) -> str:
        """What a reader must know to fill the field, beyond its name and type."""
        feature = self.feature
        notes = [] if self.name == feature.name else [comment_text(feature.name)]
        if feature.kind is Kind.DATE:
            notes.append("days since 1970-01-01")
        elif feature.kind is Kind.TIMESTAMP:
            notes.append(f"microseconds since 1970-01-01 00:00 {feature.time_zone or ''}".strip())
        elif feature.parsing.unit:
            notes.append(unit_note(feature))
        return "; ".join(notes)


class EmbeddedRow:
    """Names the fields, categories and labels of one model. `prefix` starts every public name."""

    def __init__(self, model: ModelIR, prefix: str) -> None:
        self._prefix, self._constant_prefix = prefix, f"{prefix.upper()}_"
        features = row_features(model)
        names = identifiers((feature.name for feature in features), RESERVED)
        # All constants are named together, so that no two are alike.
        titles = [f"label {text}" for text in model.output.label_texts]
        for feature, name in zip(features, names, strict=True):
            titles += [f"{name} {category}" for category in feature.categories]
        constants = (
            self._constant_prefix + name for name in identifiers(titles, _OWN_CONSTANTS, upper_case)
        )
        self.labels = [next(constants) for _ in model.output.labels]
        self.fields = {
            feature.name: RowField(feature, name, {c: next(constants) for c in feature.categories})
            for feature, name in zip(features, names, strict=True)
        }

    def condition(self, predicate: Predicate) -> str:
        """Return the C expression for one test of a ladder."""
        field = self.fields[predicate.feature.name]
        if field.feature.is_ordered:
            terms = list(self._interval_terms(field, predicate))
            if predicate.missing:
                terms += self._missing_terms(field)
            if len(terms) > 1:
                terms = [f"({term})" if "&&" in term else term for term in terms]
            return " || ".join(terms) or "0"
        return self._category_condition(field, predicate)

    def _category_condition(self, field: RowField, predicate: Predicate) -> str:
        """Return the comparisons of a field with its categories' constants."""
        cell, blanks = f"row->{field.name}", missing_values(field.feature)
        missing = [self._constant_prefix + "MISSING"]
        missing += [name for category, name in field.constants.items() if category in blanks]
        listed = [field.constants[c] for c in predicate.categories if c not in blanks]
        if predicate.operator in (Operator.IN, Operator.MISSING):
            passing = listed + missing if predicate.missing else listed
            return " || ".join(f"{cell} == {name}" for name in passing) or "0"
        failing = listed + missing if predicate.missing is False else listed
        return " && ".join(f"{cell} != {name}" for name in failing) or "1"

    def _missing_terms(self, field: RowField) -> list[str]:
        """Return the tests of which one holds if a number or a time is missing."""
        cell = f"row->{field.name}"
        if field.feature.time_unit:
            terms = [f"{cell} == {self._no_time(field)}"]
        else:
            terms = [f"{self._prefix}_is_nan(&{cell})"]
        return terms + [self._equals(field, float(code)) for code in missing_values(field.feature)]

    def _interval_terms(self, field: RowField, predicate: Predicate) -> Iterator[str]:
        """Yield a test for each of the predicate's intervals."""
        intervals = predicate.intervals
        if predicate.operator is Operator.PRESENT:
            intervals = ((-math.inf, math.inf),)
        for interval in intervals:
            bounds = self._bounds(field, interval)
            if predicate.missing is False:
                low, high = interval
                codes = [c for c in map(float, missing_values(field.feature)) if low < c <= high]
                bounds += [f"!({self._equals(field, code)})" for code in codes]
                if field.feature.time_unit and low == -math.inf:
                    bounds.append(f"row->{field.name} != {self._no_time(field)}")
                elif interval == (-math.inf, math.inf):
                    bounds.append(f"!{self._prefix}_is_nan(&row->{field.name})")
            yield " && ".join(bounds) or "1"

    def _bounds(self, field: RowField, interval: Interval) -> list[str]:
        """Return the comparisons with an interval's finite ends. NAN fails both."""
        cell, (low, high) = f"row->{field.name}", interval
        bounds = []
        for end, operator, function in ((low, ">", "above"), (high, "<=", "at_most")):
            if math.isinf(end):
                continue
            if field.feature.time_unit:
                bounds.append(f"{cell} {operator} {math.floor(end)}")
            else:
                limit = float_literal(largest_float_up_to(end))
                bounds.append(f"{self._prefix}_{function}(&{cell}, {limit})")
        return bounds

    def _equals(self, field: RowField, value: float) -> str:
        """Return the C test that a number or a time is exactly `value`."""
        if field.feature.time_unit:
            return f"row->{field.name} == {int(value)}"
        return f"{self._prefix}_equals(&row->{field.name}, {float_literal(value)})"

    def _no_time(self, field: RowField) -> str:
        """Return the C constant that stands for a missing date or timestamp."""
        return "INT32_MIN" if field.feature.kind is Kind.DATE else "INT64_MIN"


def nearest_float(value: float) -> float:
    """Return the nearest 32-bit float, which is infinite if `value` is out of range."""
    with np.errstate(over="ignore"):
        return float(np.float32(value))


def largest_float_up_to(value: float) -> float:
    """Return the largest 32-bit float that is `<= value`, so that no float changes sides."""
    nearest = nearest_float(value)
    if nearest > value:
        return float(np.nextafter(np.float32(nearest), np.float32(-np.inf)))
    return nearest + 0.0  # which makes -0 into 0


def float_literal(value: float) -> str:
    """Return the shortest C constant for the nearest 32-bit float."""
    nearest = nearest_float(value)
    if math.isinf(nearest):
        return "INFINITY" if nearest > 0 else "-INFINITY"
    return f"{np.float32(nearest)!s}f"
