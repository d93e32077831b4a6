"""Declares a model's columns in PMML, and writes the predicates that test them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from xml.etree.ElementTree import Element

from treecc.backends.interchange.columns import is_text, spellings_of
from treecc.backends.interchange.pmml_xml import apply, constant, element, field_ref, text_of
from treecc.ir import Feature, Kind, Value, ValueSet
from treecc.ir.parsing import datetime_at, missing_values

_DATA_TYPES = {
    Kind.NUMBER: "double",
    Kind.CATEGORY: "double",
    Kind.BOOLEAN: "boolean",
    Kind.DATE: "date",
    Kind.TIMESTAMP: "dateTime",
}


class PmmlColumn:
    """One input field. A text column also has derived fields, for its trimmed and lower case."""

    def __init__(self, feature: Feature, unused_name: Callable[[str], str]) -> None:
        self._feature = feature
        self._trimmed_field = unused_name(f"trimmed({feature.name})")
        self._lower_case_field = unused_name(f"lowercase({feature.name})")
        # The field that is missing exactly when the model takes the value for missing.
        self._field = unused_name(f"cleaned({feature.name})") if is_text(feature) else feature.name

    def data_field(self) -> Element:
        """Return the column's entry in the data dictionary."""
        feature = self._feature
        field = element(
            "DataField",
            name=feature.name,
            optype="continuous" if feature.is_ordered else "categorical",
            dataType="string" if is_text(feature) else _DATA_TYPES[feature.kind],
        )
        if feature.parsing.unit and feature.parsing.unit.is_percent:
            field.set("displayName", f"{feature.name}, in which 8.9% is 0.089")
        elif feature.time_zone:
            field.set("displayName", f"{feature.name}, in UTC")
        if not is_text(feature):
            codes = [field_value(feature, code) for code in missing_values(feature)]
            if field.get("dataType") == "double":
                codes.append("NaN")
            field.extend(element("Value", value=code, property="missing") for code in codes)
        return field

    def derived_fields(self) -> Iterator[Element]:
        """Yield the fields that a text column's predicates read."""
        if not is_text(self._feature):
            return
        text = self._feature.name
        if self._feature.parsing.trim:  # trimBlanks would also remove tabs
            trimmed = apply("replace", field_ref(text), constant(r"\A +| +\z"), constant(""))
            yield _text_field(self._trimmed_field, text, trimmed)
            text = self._trimmed_field
        exact, any_case = spellings_of(self._feature, [None])
        is_present = apply("isNotIn", field_ref(text), *map(constant, exact))
        if any_case:
            lower_case = apply("lowercase", field_ref(text))
            is_no_word = apply("isNotIn", lower_case, *map(constant, any_case))
            is_present = apply("and", is_present, is_no_word)
        yield _text_field(self._field, text, apply("if", is_present, field_ref(text)))
        if self._feature.spellings.folded:
            lower_case = apply("lowercase", field_ref(self._field))
            yield _text_field(self._lower_case_field, self._field, lower_case)

    def predicate(self, values: ValueSet) -> Element:
        """Return the test for a set's intervals, its listed categories and its missing value."""
        feature, terms = self._feature, []
        for low, high in values.intervals:
            bounds = []
            if low > -math.inf:
                bounds.append(_comparison(self._field, "greaterThan", field_value(feature, low)))
            if high < math.inf:
                bounds.append(_comparison(self._field, "lessOrEqual", field_value(feature, high)))
            is_present = element("SimplePredicate", field=self._field, operator="isNotMissing")
            terms.append(_joined("and", bounds or [is_present]))
        if is_text(feature):
            exact, any_case = spellings_of(self._feature, values.categories)
            terms += _membership(self._field, exact, "string")
            terms += _membership(self._lower_case_field, any_case, "string")
        elif feature.kind is Kind.BOOLEAN:
            terms += [_comparison(self._field, "equal", text_of(c)) for c in values.categories]
        else:
            terms += _membership(self._field, list(map(text_of, values.categories)), "real")
        if values.missing:
            terms.append(element("SimplePredicate", field=self._field, operator="isMissing"))
        return _joined("or", terms) if terms else element("False")


def field_value(feature: Feature, value: Value) -> str:
    """Return a threshold or a parsed cell as the text of a value of the feature's field."""
    if not feature.time_unit:
        return text_of(value)
    moment = datetime_at(feature, float(value))
    return (moment.replace(tzinfo=None) if isinstance(moment, datetime) else moment).isoformat()


def _text_field(name: str, source: str, expression: Element) -> Element:
    """Return a derived field that is missing if `source` is, and otherwise has `expression`."""
    # An "if" with no else gives a missing value. A text function would fail on one.
    guarded = apply("if", apply("isNotMissing", field_ref(source)), expression)
    return element("DerivedField", guarded, name=name, optype="categorical", dataType="string")


def _comparison(field: str, operator: str, value: str) -> Element:
    return element("SimplePredicate", field=field, operator=operator, value=value)


def _membership(field: str, texts: Sequence[str], array_type: str) -> list[Element]:
    """Return predicates of which one holds if the field has one of these values."""
    # An array's only escape is \", and its text is split at white space outside quotes.
    listed = [text for text in texts if text and text.isprintable() and not {*text} & {'"', "\\"}]
    if len(listed) < 2:
        listed = []
    others = dict.fromkeys(texts).keys() - listed
    predicates = [_comparison(field, "equal", text) for text in texts if text in others]
    if listed:
        array = element("Array", type=array_type)
        array.text = " ".join(f'"{text}"' if array_type == "string" else text for text in listed)
        predicates.append(element("SimpleSetPredicate", array, field=field, booleanOperator="isIn"))
    return predicates


def _joined(operator: str, predicates: Sequence[Element]) -> Element:
    """Return the predicates joined by "and" or "or", or a lone one as it is."""
    if len(predicates) == 1:
        return predicates[0]
    return element("CompoundPredicate", *predicates, booleanOperator=operator)
