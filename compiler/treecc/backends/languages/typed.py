"""What C, Java and Go share: a row is a record with a typed field for each column.

Reading turns it into `x`, an array of doubles in which a category is its position among the
column's categories and a missing value is NaN. A tree takes `x` and gives a leaf.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property, partial
from typing import NamedTuple

from treecc.backends.header import comment_text, header_lines
from treecc.backends.languages.constants import Constant, ConstantType, program_constants
from treecc.backends.languages.linker import library_names, link
from treecc.backends.languages.printer import (
    Column,
    Language,
    format_list,
    identifiers,
    int_if_whole,
    nest_calls,
    tree_body,
)
from treecc.ir import Feature, Kind, ModelIR, Node, Tree, Value, ValueType
from treecc.ir.features import EXACT_INTEGERS
from treecc.ir.parsing import datetime_at, missing_values
from treecc.lowering.inputs import MISSING, category_texts
from treecc.lowering.ladder import Step
from treecc.lowering.outlining import outlined
from treecc.lowering.program import Leaf, Program


class Holds(Enum):
    NUMBER = auto()
    INTEGER = auto()
    BOOLEAN = auto()
    TEXT = auto()
    DATE = auto()
    WALL_CLOCK = auto()
    INSTANT = auto()

    @staticmethod
    def of(feature: Feature) -> Holds:
        if feature.kind is Kind.DATE:
            return Holds.DATE
        if feature.kind is Kind.TIMESTAMP:
            return Holds.INSTANT if feature.time_zone else Holds.WALL_CLOCK
        if feature.value_type is ValueType.INTEGER:
            is_long = any(abs(int(code)) >= EXACT_INTEGERS for code in feature.categories)
            return Holds.TEXT if is_long else Holds.INTEGER  # a double would round it
        by_type = {ValueType.TEXT: Holds.TEXT, ValueType.BOOLEAN: Holds.BOOLEAN}
        return by_type.get(feature.value_type, Holds.NUMBER)


class FieldType(NamedTuple):
    name: str
    to_number: str = "{}"  # around the field
    note: str = ""


class Field(NamedTuple):
    name: str
    type: str
    note: str


Spellings = list[tuple[str, str]]
"""Texts, each with its code as a number or a constant."""

Writers = Mapping[str, Callable[[str], str]]
"""By name, what writes a constant's definition, given that name."""


@dataclass(frozen=True, eq=False, kw_only=True)
class TypedLanguage(Language):
    reserved: frozenset[str]
    answer_types: Mapping[ValueType, str]
    label_at: str = "{}"  # the answer, from a position in the labels
    scores: str  # an ensemble's, in the function that answers
    only_leaf: str  # a single tree's, likewise
    leaf_values: str = "{}.values"  # as a list of scores
    tree_call: str  # from its number
    # The most leaves and calls of subtrees in one function, if a longer one would run slowly.
    max_exits: Callable[[Program], int | None] = lambda _: None
    label_list: Callable[[Sequence[str]], str]
    field_types: Mapping[Holds, FieldType]
    field_case: Callable[[str], str]
    field: str  # a row's, from its name
    enum_case: Callable[[str], str]
    column_prefix: str = ""  # of the constant for a column's place in `x`
    number_code: str  # the call that finds a field among the known numbers
    refusal: str  # what a strict tree does, from the column's constant
    # Each of these writes a definition, given its name first.
    scalar: Callable[[str, float], str]
    integers: Callable[[str, Sequence[int]], str]
    doubles: Callable[[str, Sequence[float]], str]
    spellings: Callable[[str, bool, Spellings, Spellings], str]  # trims, exact, in any case
    texts: Callable[[str, Sequence[str]], str]
    enumeration: Callable[[list[str]], str]
    returning: Callable[[Leaf, str | None], str]  # given the label as `labels` spells it


def field_names(language: TypedLanguage, model: ModelIR) -> list[str]:
    """A row has a field for each tested column, even one whose tests the passes drop."""
    names = [feature.name for feature in model.tested_features]
    return identifiers(names, language.reserved, language.field_case)


class TypedSource:
    """The parts of one program's text."""

    def __init__(
        self, language: TypedLanguage, program: Program, labels: Sequence[str] = ()
    ) -> None:
        """`labels` spells them for the leaves, if not as literals."""
        labels = labels or list(map(language.literal, _typed_labels(program.labels)))
        self._language, self._program, self._labels = language, program, labels
        self._fields = field_names(language, program.model)
        inputs = program.inputs
        grouped = [feature for feature in inputs if not feature.is_ordered]
        named = [] if program.as_table else [(f, c) for f in grouped for c in f.categories]
        constants = map(language.constant_case, self._constants())
        taken = {*language.reserved, *library_names(language), *constants, *labels}

        def unique(texts: Iterable[str], case: Callable[[str], str]) -> list[str]:
            taken.update(names := identifiers(texts, taken, case))
            return names

        self._places = unique((language.column_prefix + f.name for f in inputs), language.enum_case)
        tables = unique((f"known {feature.name}" for feature in grouped), language.constant_case)
        self._tables = dict(zip((feature.name for feature in grouped), tables, strict=True))
        codes = unique((f"{f.name} {_in_words(c)}" for f, c in named), language.enum_case)
        self._codes: dict[str, dict[Value, str]] = {feature.name: {} for feature in grouped}
        for (feature, category), name in zip(named, codes, strict=True):
            self._codes[feature.name][category] = name

    @cached_property
    def bodies(self) -> dict[str, str]:
        """By what follows "tree" in the function's name."""
        language, program = self._language, self._program
        places = zip(program.inputs, self._places, strict=True)
        columns = {feature.name: self._column(feature, place) for feature, place in places}
        max_exits = language.max_exits(program)
        bodies = {}
        for number, tree in enumerate(() if program.as_table else program.trees):
            steps, subtrees = program.steps(tree), dict[int, list[Step]]()
            if max_exits and tree.n_leaves > max_exits:
                steps, subtrees = outlined(steps, max_exits)
            named = {_subtree(number, node): part for node, part in sorted(subtrees.items())}
            for name, part in {str(number): steps, **named}.items():
                returning = partial(self._return, number)
                bodies[name] = tree_body(language, tree, part, columns, returning)
        return bodies

    def text(self, extra: Writers | None = None, **context: object) -> str:
        """`extra` has more constants, whose names no user's text can take."""
        language, program = self._language, self._program
        writers = {language.constant_case(k): v for k, v in self._constants().items()}
        writers.update(extra or {})
        for feature in program.inputs:
            if not feature.is_ordered:
                writers[self._tables[feature.name]] = partial(self._known, feature)
        groups = [self._places, *(list(names.values()) for names in self._codes.values())]
        calls = map(language.tree_call.format, range(len(program.trees)))
        return link(
            language,
            {name: partial(write, name) for name, write in writers.items()},
            {
                "program": program,
                "reads": dict(
                    zip(self._places, map(self._read, program.inputs, self._fields), strict=True)
                ),
                "leaf_values": _leaf_values(program),
                "tree_calls": format_list(calls, "{}", language.indent),
                "label_list": language.label_list(self._labels),
                **self._answers(),
                **context,
            },
            {
                "header": header_lines(program.model),
                "bodies": self.bodies,
                "fields": list(map(self._field, program.inputs, self._fields)),
                "enumerations": [language.enumeration(names) for names in groups if names],
            },
            {code for code in self._calls() if any(code in body for body in self.bodies.values())},
        )

    def _answers(self) -> dict[str, object]:
        """What the public functions return."""
        language, program = self._language, self._program
        has_label = program.is_single_tree and bool(program.labels)
        if program.is_single_tree:
            answer = language.only_leaf + (".label" if has_label else ".values[0]")
            probabilities = language.leaf_values.format(language.only_leaf)
        else:
            answer = nest_calls(language, program.scoring.to_answer, language.scores)
            answer = language.label_at.format(answer) if program.labels else answer
            probabilities = nest_calls(language, program.scoring.to_probabilities, language.scores)
        return {
            "answer": answer,
            "answer_type": language.answer_types[_answer_type(program.labels)],
            "answer_noun": "label" if program.labels else "number",
            "probabilities": probabilities,
            "has_label": has_label,
            "walk": language.function_case("walk_strictly" if program.strict else "walk"),
        }

    def _calls(self) -> list[str]:
        """All that a tree might call, up to the argument."""
        return [
            form.partition("{")[0] for form in (self._language.is_missing, self._language.refusal)
        ]

    def _field(self, feature: Feature, name: str) -> Field:
        held = self._language.field_types[Holds.of(feature)]
        notes = [comment_text(feature.name)] * (name != feature.name) + [held.note] * bool(
            held.note
        )
        return Field(name, held.name, ": ".join(notes).strip())

    def _read(self, feature: Feature, name: str) -> str:
        language, held = self._language, Holds.of(feature)
        cell = language.field_types[held].to_number.format(language.field.format(name))
        if held is Holds.TEXT:
            cell = nest_calls(language, ["text_code"], f"{cell}, {self._tables[feature.name]}")
        else:
            for value in missing_values(feature):
                cell = nest_calls(language, ["unless"], f"{cell}, {language.literal(float(value))}")
            if feature.is_ordered:
                return cell
            known = self._tables[feature.name]
            cell = language.number_code.format(cell, known, len(feature.categories))
        return nest_calls(language, ["if_seen"] * self._program.strict, cell)

    def _known(self, feature: Feature, name: str) -> str:
        if Holds.of(feature) is not Holds.TEXT:
            return self._language.doubles(name, list(map(float, feature.categories)))
        exact, any_case = category_texts(feature)
        if feature.value_type is ValueType.INTEGER:
            exact = {str(code): code for code in feature.categories} | exact
        names = self._codes[feature.name]
        missing = (
            str(MISSING) if self._program.as_table else self._language.constant_case("missing")
        )

        def coded(texts: Mapping[str, Value | None]) -> Spellings:
            return [
                (text, missing if value is None else names.get(value) or str(feature.codes[value]))
                for text, value in texts.items()
            ]

        return self._language.spellings(name, feature.parsing.trim, coded(exact), coded(any_case))

    def _column(self, feature: Feature, place: str) -> Column:
        def threshold(value: float) -> str:
            number = repr(int_if_whole(value))
            if feature.time_unit is None:
                return number
            return f"{number} /* {str(datetime_at(feature, value)).removesuffix('+00:00')} */"

        refusal = self._language.refusal.format(place) if self._program.strict else None
        names = self._codes.get(feature.name, {})
        return Column(f"x[{place}]", threshold, names.__getitem__, refusal=refusal)

    def _return(self, number: int, tree: Tree, node: Node) -> str:
        if not node.is_leaf:
            return f"return {self._language.tree_call.format(_subtree(number, node.id))};"
        leaf = self._program.leaf(tree, node)
        label = None if leaf.label is None else self._labels[leaf.label]
        return self._language.returning(leaf, label)

    def _constants(self) -> Writers:
        constants = program_constants(self._program)
        return {name: partial(self._definition, value) for name, value in constants.items()}

    def _definition(self, constant: Constant, name: str) -> str:
        """Return the definition of a constant. An empty array gets a filler, which C needs."""
        language, value = self._language, constant.value()
        match constant.type:
            case ConstantType.NUMBER:
                return language.scalar(name, value)
            case ConstantType.INTEGERS:
                return language.integers(name, value or [0])
            case ConstantType.DOUBLES:
                numbers = [math.nan if number is None else float(number) for number in value]
                return language.doubles(name, numbers or [0.0])
            case ConstantType.TEXTS:
                return language.texts(name, value)


def _subtree(tree_number: int, node_id: int) -> str:
    return f"{tree_number}Node{node_id}"


def _answer_type(labels: Sequence[Value]) -> ValueType:
    """Whole numbers too long for 64 bits are given as text."""
    if any(type(label) is int and not -(2**63) <= label < 2**63 for label in labels):
        return ValueType.TEXT
    return ValueType.of(tuple(labels)) if labels else ValueType.FLOAT


def _typed_labels(labels: Sequence[Value]) -> Sequence[Value]:
    return list(map(str, labels)) if _answer_type(labels) is ValueType.TEXT else labels


def _leaf_values(program: Program) -> str:
    if not program.is_single_tree:
        return "what a leaf adds to the scores"
    return "the probability of each label" if program.labels else "the predicted number"


def _in_words(category: Value) -> str:
    return category if isinstance(category, str) else str(category).replace("-", "minus ")
