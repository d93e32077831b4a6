"""Writes a program in a statically typed language: C, Go, Java, C# or Rust.

Such a program takes a `Row` with a typed field for each column. Its trees compare doubles: a
missing value is NaN, and a category is its code, which is its position among the column's
categories. A single tree reads the fields as it tests them. An ensemble or a node table would
read each field many times, so it first converts the row to the array `x`.
"""

from __future__ import annotations

import math
import re
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from importlib.resources import files
from itertools import compress
from typing import NamedTuple, TypeVar

from treecc.backends.header import comment_text, header_lines
from treecc.backends.languages.constants import Constant, ConstantType, program_constants
from treecc.backends.languages.linker import link
from treecc.backends.languages.printer import (
    WIDTH,
    Column,
    Language,
    camel_case,
    identifiers,
    int_if_whole,
    nest_calls,
    tree_body,
)
from treecc.backends.languages.typed_row import (
    MAX_FIELDS,
    ColumnType,
    column_type,
    is_too_wide,
    row_features,
    unit_note,
)
from treecc.ir import Feature, ModelIR, Node, Tree, Value, ValueType
from treecc.ir.model_json import content_id
from treecc.ir.parsing import datetime_at, missing_values
from treecc.lowering.category_codes import category_texts
from treecc.lowering.ladder import Action, Step
from treecc.lowering.outlining import outlined
from treecc.lowering.passes import optimise
from treecc.lowering.program import Program, lower

_COMMENT = re.compile(r"//.*|/\*(?s:.*?)\*/")
_Key = TypeVar("_Key")

Spellings = list[tuple[str, str]]
"""Pairs of a text and the expression for its category's code, which is NaN if it means missing."""

ConstantWriters = Mapping[str, Callable[[str], str]]
"""For each constant's name, the function that takes that name and returns its definition."""


class FieldType(NamedTuple):
    """How one language holds one type of column."""

    name: str
    to_number: str = "{}"  # converts the field to a double
    decoder: str = ""  # the helper that takes such a value from a record
    note: str = ""  # a comment for the field


class Field(NamedTuple):
    """One field of `Row`, as the templates see it."""

    name: str
    type: str
    note: str
    column: str  # the column's name, as a string literal
    decoder: str
    is_tested: bool


class LeafParts(NamedTuple):
    """Which parts a tree's function returns."""

    has_id: bool
    has_label: bool
    has_value: bool  # one number
    has_values: bool  # an array of numbers

    @property
    def is_bare(self) -> bool:
        """Whether a leaf is just a label or a number, and so needs no type of its own."""
        return not (self.has_id or self.has_values)


class TreeFunction(NamedTuple):
    """The function for a tree, or for a subtree that was moved out of it."""

    name: str
    body: str
    reads_input: bool  # false for a tree that is only a leaf


@dataclass(frozen=True, eq=False, kw_only=True)
class TypedLanguage(Language):
    """The syntax of a statically typed language. Strings with braces are format strings."""

    keywords: frozenset[str]  # and other names that nothing of the user's may take
    answer_types: Mapping[ValueType, str]
    field_types: Mapping[ColumnType, FieldType]
    field_case: Callable[[str], str]
    field: str = "row.{}"
    names_columns: bool = False  # a field's declaration gives its column's name
    variable_case: Callable[[str], str] = camel_case
    variable: str  # declares a double, from its name and its value
    enum_case: Callable[[str], str]
    # Writes a finite double, as 3 rather than 3.0 if the language allows.
    short_double: Callable[[float], str] = lambda number: repr(int_if_whole(number))
    # The calls that give a category's code, from the field, the known values and their number.
    text_code: str
    number_code: str
    label_at: str  # the label at a position
    leaf: str  # makes a leaf, from its parts
    leaf_id: Callable[[int], str] = str
    leaf_values: str  # an array, from its items
    returning: str = "return {};"
    returning_if_strict: str = "return {};"
    refusal: str  # what a strict tree does, from the column's name as a literal
    # Rewrites a single tree's statements, where the language has a better way to test a field.
    rewrite: Callable[[str], str] = lambda statements: statements
    # The most returns in one function, if the language's compiler would not optimise a longer one.
    max_exits: Callable[[Program], int | None] = lambda _: None
    # Each of these returns a definition, and takes its name first.
    scalar: Callable[[str, float], str]
    integers: Callable[[str, Sequence[int]], str]
    doubles: Callable[[str, Sequence[float]], str]
    texts: Callable[[str, Sequence[str]], str]
    # Also takes whether to trim spaces, the exact texts, and those that match in any case.
    spellings: Callable[[str, bool, Spellings, Spellings], str]


def typed_program(model: ModelIR, *, strict: bool, minimal: bool) -> Program:
    """Return the model as a program. A minimal tree merges the leaves that give one answer."""
    program = lower(model, strict=strict, in_points=True)
    if minimal and program.is_single_tree and not program.as_table:
        return replace(program, trees=optimise(model, preserve="labels", strict=strict).trees)
    return program


def field_names(language: TypedLanguage, model: ModelIR) -> dict[str, str]:
    """Return the name of each column's field in `Row`."""
    columns = [feature.name for feature in row_features(model)]
    names = identifiers(columns, language.keywords, language.field_case)
    return dict(zip(columns, names, strict=True))


@cache
def own_names(language: TypedLanguage) -> frozenset[str]:
    """Return the keywords, and every name in the language's template and helpers."""
    assert isinstance(language.helpers, str)
    names = set(language.keywords)
    for path in (language.template, language.helpers):
        source = files("treecc_templates").joinpath(path).read_text("utf-8")
        names.update(re.findall(r"\w+", _COMMENT.sub("", source)))
    return frozenset(names)


class TypedSource:
    """Writes one program."""

    def __init__(
        self,
        language: TypedLanguage,
        program: Program,
        *,
        minimal: bool,
        label_names: Sequence[str] = (),
        taken_names: Iterable[str] = (),
    ) -> None:
        """Choose the program's identifiers. Leaves give `label_names`, or else literals."""
        self._language = language
        self._program = program
        self._minimal = minimal
        self._model_id = content_id(program.model)
        self._parts = _leaf_parts(program, minimal)
        self._reads_row = program.is_single_tree and not program.as_table
        self._labels = label_names or [language.literal(v) for v in _typed_labels(program.labels)]
        self._fields = field_names(language, program.model)
        self._used_by_trees: set[str] = set()  # code whose helpers the linker must include

        self._taken = {*own_names(language), *self._labels, *taken_names}
        self._taken.update(map(language.constant_case, self._constants()))
        self._taken.update(map(self._tree_name, range(len(program.trees))))
        columns = [feature.name for feature in program.inputs]
        categorical = [feature for feature in program.inputs if not feature.is_ordered]
        # By column: its local variable, its index in `x`, and the table of its categories.
        self._variables = self._new_names({c: c for c in columns}, language.variable_case)
        self._indexes = self._new_names({c: f"col {c}" for c in columns}, language.enum_case)
        self._tables = self._new_names(
            {feature.name: f"known {feature.name}" for feature in categorical},
            language.constant_case,
        )
        self._codes = {feature.name: self._code_names(feature) for feature in categorical}

    def _new_names(self, texts: Mapping[_Key, str], case: Callable[[str], str]) -> dict[_Key, str]:
        """Return an unused identifier for each of the texts, under the same key."""
        names = {}
        for key, wanted in zip(texts, identifiers(texts.values(), (), case), strict=True):
            name, attempt = wanted, 1
            while name in self._taken:
                attempt += 1
                name = f"{wanted}_{attempt}"
            self._taken.add(name)
            names[key] = name
        return names

    def _code_names(self, feature: Feature) -> dict[Value, str]:
        """Return the name of each category's constant. A node table needs none."""
        if self._program.as_table:
            return {}
        texts = {value: f"{feature.name} {_in_words(value)}" for value in feature.categories}
        return self._new_names(texts, self._language.enum_case)

    def text(self, more_constants: ConstantWriters | None = None, **context: object) -> str:
        """Return the whole file. `context` holds further variables for the template."""
        language, program = self._language, self._program
        writers = {language.constant_case(name): write for name, write in self._constants().items()}
        writers.update(more_constants or {})
        for feature in program.inputs:
            if not feature.is_ordered:
                writers[self._tables[feature.name]] = partial(self._category_table, feature)
        tested = {feature.name for feature in program.inputs}
        fields = [self._field(f, f.name in tested) for f in row_features(program.model)]
        users_text = {
            "header": self._header(),
            "fields": fields,
            "functions": self.functions,
            "indexes": [] if self._reads_row else list(self._indexes.values()),
            "codes": [list(names.values()) for names in self._codes.values() if names],
        }
        calls = self._used_by_trees | {field.type for field in fields}
        # Without its decoders, a row that names its columns would be filled wrongly in silence.
        if language.names_columns or not self._minimal:
            calls.update(field.decoder for field in fields)
        definitions = {name: partial(write, name) for name, write in writers.items()}
        return link(language, definitions, self._context() | context, users_text, calls)

    def _context(self) -> dict[str, object]:
        """Return the template variables that every language has."""
        language, program = self._language, self._program
        answer_type = language.answer_types[_answer_type(program.labels)]
        inputs = () if self._reads_row else program.inputs
        tree_names = [self._tree_name(number) for number in range(len(program.trees))]
        return {
            "program": program,
            "minimal": self._minimal,
            "model_id": self._model_id,
            "labels": self._labels,
            "reads_row": self._reads_row,
            "reads": {self._indexes[feature.name]: self._read(feature) for feature in inputs},
            "tree_names": tree_names,
            "tree_calls": lambda form: map(form.format, tree_names),
            "leaf": self._parts,
            "leaf_meaning": self._leaf_meaning(),
            "answer_type": answer_type,
            "answer_noun": "label" if program.labels else "number",
            "make_leaf": self._make_leaf,
            "answer_from": self._answer_from,
            "probabilities_from": self._probabilities_from,
        }

    def _header(self) -> list[str]:
        """Return the lines of the opening comment."""
        model = self._program.model
        sentences = header_lines(model, self._model_id)
        if is_too_wide(model):
            sentences.append(
                f"The table has over {MAX_FIELDS:,} columns, so a row has fields only for those "
                "that are tested. Training again may change them."
            )
        return [line for sentence in sentences for line in textwrap.wrap(sentence, WIDTH - 3)]

    def _leaf_meaning(self) -> str:
        """Return what a leaf's numbers are, for a comment."""
        if self._program.in_points:
            return "the item's points"
        if not self._program.is_single_tree:
            return "what the leaf adds to the scores"
        return "the probability of each label" if self._program.labels else "the predicted number"

    def _answer_from(self, result: str) -> str:
        """Return the expression for the answer, from a single tree's leaf or from the scores."""
        language, program = self._language, self._program
        if not program.is_single_tree:
            answer = nest_calls(language, program.scoring.to_answer, result)
            return language.label_at.format(answer) if program.labels else answer
        if self._parts.is_bare:
            return result
        return f"{result}.{language.function_case('label' if program.labels else 'value')}"

    def _probabilities_from(self, result: str) -> str:
        """Return the expression for the probabilities, from the same as `_answer_from`."""
        if self._program.is_single_tree:
            return f"{result}.{self._language.function_case('values')}"
        return nest_calls(self._language, self._program.scoring.to_probabilities, result)

    def _field(self, feature: Feature, is_tested: bool) -> Field:
        """Return a feature's field in the row type, with its comment."""
        language = self._language
        name = self._fields[feature.name]
        field_type = language.field_types[column_type(feature)]
        notes = [field_type.note, unit_note(feature)]
        if name != feature.name and not language.names_columns:
            notes.insert(0, comment_text(feature.name).strip())
        note = ": ".join(filter(None, notes))
        column = language.literal(feature.name)
        return Field(name, field_type.name, note, column, field_type.decoder, is_tested)

    def _read(self, feature: Feature) -> str:
        """Return the expression that converts a row's field to the double that trees test."""
        language = self._language
        its_type = column_type(feature)
        field = language.field.format(self._fields[feature.name])
        if its_type is ColumnType.TEXT:
            code = language.text_code.format(field, self._tables[feature.name])
        else:
            number = language.field_types[its_type].to_number.format(field)
            for value in missing_values(feature):
                arguments = f"{number}, {language.literal(float(value))}"
                number = nest_calls(language, ["nan_if_equal"], arguments)
            if feature.is_ordered:
                return number
            table = self._tables[feature.name]
            code = language.number_code.format(number, table, len(feature.categories))
        return nest_calls(language, ["nan_if_unseen"], code) if self._program.strict else code

    @cached_property
    def functions(self) -> list[TreeFunction]:
        """The functions for the trees. A node table has none."""
        program = self._program
        if program.as_table:
            return []
        max_exits = self._language.max_exits(program)
        functions = []
        for number, tree in enumerate(program.trees):
            name = self._tree_name(number)
            steps = list(program.steps(tree))
            subtrees: dict[int, list[Step]] = {}
            if max_exits and tree.n_leaves > max_exits:
                steps, subtrees = outlined(steps, max_exits)
            functions.append(self._function(name, name, tree, steps))
            for node_id, its_steps in sorted(subtrees.items()):
                functions.append(self._function(_subtree(name, node_id), name, tree, its_steps))
        return functions

    def _tree_name(self, number: int) -> str:
        words = "tree" if self._program.is_single_tree else f"tree_{number}"
        return self._language.function_case(words)

    def _function(self, name: str, tree_name: str, tree: Tree, steps: list[Step]) -> TreeFunction:
        """Return the function that runs `steps`, which are all or part of a tree's."""
        language = self._language
        returning = partial(self._return, tree_name)
        statements = tree_body(language, tree, steps, self._columns, returning)
        if self._reads_row:
            statements = "\n".join([*self._declare_variables(steps), language.rewrite(statements)])
        read_number = language.field_types[ColumnType.NUMBER].to_number
        for form in (read_number, language.is_missing, language.refusal):
            call = form.partition("{")[0]
            if call in statements:
                self._used_by_trees.add(call)
        return TreeFunction(name, statements, reads_input=len(steps) > 1)

    def _declare_variables(self, steps: list[Step]) -> list[str]:
        """Return the lines that read, once, each tested column that is not a plain number."""
        language = self._language
        tested = {
            step.predicate.feature.name: step.predicate.feature
            for step in steps
            if step.predicate and (step.action is not Action.READ or self._program.strict)
        }
        lines = []
        for column, feature in tested.items():
            if not _is_plain_number(feature):
                read = self._read(feature)
                self._used_by_trees.add(read)
                declaration = language.variable.format(self._variables[column], read)
                lines.append(language.margin + language.indent + declaration)
        return lines

    @cached_property
    def _columns(self) -> dict[str, Column]:
        """How the trees' code refers to each tested column."""
        return {feature.name: self._column(feature) for feature in self._program.inputs}

    def _column(self, feature: Feature) -> Column:
        """Return how a tree's function reads a feature, and writes its thresholds and codes."""
        language = self._language
        if not self._reads_row:
            cell = f"x[{self._indexes[feature.name]}]"
        elif _is_plain_number(feature):
            cell = self._read(feature)
        else:
            cell = self._variables[feature.name]

        def threshold(value: float) -> str:
            if feature.time_unit is None:
                return language.short_double(value)
            moment = str(datetime_at(feature, value)).removesuffix("+00:00")
            return f"{language.short_double(value)} /* {moment} */"

        refusal = None
        if self._program.strict:
            refusal = language.refusal.format(language.literal(feature.name))
        code_names = self._codes.get(feature.name, {})
        return Column(cell, threshold, code_names.__getitem__, refusal=refusal)

    def _return(self, tree_name: str, tree: Tree, node: Node) -> str:
        """Return the statement that gives a leaf, or that calls a subtree's function."""
        language = self._language
        if not node.is_leaf:
            return f"return {_subtree(tree_name, node.id)}({'row' if self._reads_row else 'x'});"
        leaf = self._program.leaf(tree, node)
        write_number = language.short_double if self._program.in_points else language.literal
        numbers = [write_number(float(value)) for value in leaf.values]
        expression = self._make_leaf(
            language.leaf_id(leaf.id),
            "" if leaf.label is None else self._labels[leaf.label],
            numbers[0],
            language.leaf_values.format(", ".join(numbers)),
        )
        statement = language.returning_if_strict if self._program.strict else language.returning
        return statement.format(expression)

    def _make_leaf(self, leaf_id: str, label: str, value: str, values: str) -> str:
        """Return the expression for a leaf, from those of the given parts that leaves have."""
        parts = ", ".join(compress((leaf_id, label, value, values), self._parts))
        return parts if self._parts.is_bare else self._language.leaf.format(parts)

    def _category_table(self, feature: Feature, name: str) -> str:
        """Return the definition of the table in which a column's categories are looked up."""
        language = self._language
        if column_type(feature) is not ColumnType.TEXT:
            return language.doubles(name, [float(category) for category in feature.categories])
        exact, any_case = category_texts(feature)
        if feature.value_type is ValueType.INTEGER:
            exact = {str(category): category for category in feature.categories} | exact
        code_names = self._codes[feature.name]

        def code(category: Value | None) -> str:
            if category is None:
                return language.literal(math.nan)
            return code_names.get(category) or language.short_double(float(feature.codes[category]))

        return language.spellings(
            name,
            feature.parsing.trim,
            [(text, code(category)) for text, category in exact.items()],
            [(text, code(category)) for text, category in any_case.items()],
        )

    def _constants(self) -> ConstantWriters:
        """Return the writers of all constants that the template and the helpers may use."""
        constants = program_constants(self._program)
        weight = float(self._program.trees[0].weight)
        constants["score_per_point"] = Constant(ConstantType.NUMBER, lambda: weight)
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


def _leaf_parts(program: Program, minimal: bool) -> LeafParts:
    """Return the parts of a leaf that the program's public functions need."""
    has_label = program.is_single_tree and bool(program.labels)
    has_values = not minimal if has_label else program.scoring.width > 1
    has_value = not (has_label or has_values)
    return LeafParts(not minimal, has_label, has_value, has_values)


def _is_plain_number(feature: Feature) -> bool:
    """Return whether a column is so cheap to read that each test can read it again."""
    return feature.is_ordered and feature.time_unit is None and not missing_values(feature)


def _subtree(tree_name: str, node_id: int) -> str:
    """Return the name of the function for a subtree."""
    return f"{tree_name}Node{node_id}"


def _answer_type(labels: Sequence[Value]) -> ValueType:
    """Return the type of a prediction. Whole numbers too long for 64 bits are given as text."""
    if any(type(label) is int and not -(2**63) <= label < 2**63 for label in labels):
        return ValueType.TEXT
    return ValueType.of(tuple(labels)) if labels else ValueType.FLOAT


def _typed_labels(labels: Sequence[Value]) -> Sequence[Value]:
    """Return the labels as values of the answer's type."""
    return list(map(str, labels)) if _answer_type(labels) is ValueType.TEXT else labels


def _in_words(category: Value) -> str:
    """Return a category as text for an identifier, which could not show a minus sign."""
    return category if isinstance(category, str) else str(category).replace("-", "minus ")
