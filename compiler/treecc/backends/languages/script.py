"""What Python and JavaScript share: they take rows of raw cells, and can explain a prediction."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import msgspec

from treecc._support.text import counted
from treecc.backends.header import comment_text, header_lines
from treecc.backends.languages.constants import program_constants
from treecc.backends.languages.linker import library_names, link
from treecc.backends.languages.printer import (
    WIDTH,
    Column,
    Language,
    format_list,
    identifiers,
    int_if_whole,
    nest_calls,
    tree_body,
)
from treecc.backends.languages.readers import (
    DateFormat,
    Reader,
    reader_for,
    usual_missing_categories,
)
from treecc.explain.conditions import Condition, condition_symbols, threshold_text
from treecc.explain.scorecard import ScorecardView, has_ranked_reasons
from treecc.ir import Feature, Node, ParseOptions, Tree, Value
from treecc.ir.features import BOOLEAN_WORDS
from treecc.ir.model_json import content_id
from treecc.ir.parsing import AMBIGUOUS_YEARS, ISO_8601, NA_TOKENS, number_pattern
from treecc.lowering.program import Leaf, Program

# Longer tables of numbers are JSON, which loads many times faster than literals compile.
_MAX_ENTRIES_AS_LITERALS = 400
_JSON_ENTRIES_A_LINE = 16
_CURRENCY_SIGNS = frozenset("$€£¥₹")  # safe in these languages' comments


@dataclass(frozen=True, eq=False, kw_only=True)
class ScriptLanguage(Language):
    """The further syntax of a language with literals for sets, mappings and tuples."""

    reserved: frozenset[str]  # names that a variable cannot have, besides those of the helpers
    constant: Callable[[str, str], str]  # writes a definition, from its name and its value
    statement: str  # ends a statement
    leaf: str  # what a tree returns, from the leaf's outcome and its id
    tuple_brackets: tuple[str, str]
    null: str
    # Converts a category that is a number to the type that the language's reader gives.
    category: Callable[[Value], Value] = lambda value: value
    # These take the literals of their parts.
    set_of: Callable[[list[str]], str]
    mapping_of: Callable[..., str]  # takes the options of `format_list` too
    entry: str
    partial_call: Callable[[str, dict[str, str]], str]
    pattern: Callable[[re.Pattern[str]], str]
    date_format: Callable[[DateFormat], str]
    from_json: str


class Code(NamedTuple):
    """An expression that is already written in the target language."""

    text: str


class Definition(NamedTuple):
    """A constant of the generated file. Its value is computed only if the file uses it."""

    comment: str
    value: Callable[[], object]


class Script:
    """Writes the parts of one program."""

    def __init__(self, language: ScriptLanguage, program: Program, *, minimal: bool) -> None:
        self.language, self.program, self.minimal = language, program, minimal
        self._labels = [language.literal(label) for label in program.labels]
        self.constants = program_constants(program)
        self._missing_categories = usual_missing_categories(program.inputs)
        self.readers = {f.name: reader_for(f, self._missing_categories) for f in program.inputs}
        names = list(self.readers)
        taken = language.reserved | library_names(language)
        variables = identifiers(names, taken, language.function_case, ascii_only=False)
        self.variables = dict(zip(names, variables, strict=True))

    def text(
        self,
        code: Mapping[str, object],
        definitions: Mapping[str, Definition],
        variants: Iterable[str] = (),
        calls: Iterable[str] = (),
        **context: object,
    ) -> str:
        """Return the whole file.

        `code` has the template's variables that hold trees or the user's text. `definitions` adds
        constants or replaces shared ones. `variants` and `calls` are as in `link`.
        """
        language, program = self.language, self.program
        answer = nest_calls(language, program.scoring.to_answer, "scores")
        constants = {
            name: partial(self._define, name, definition)
            for name, definition in (self._definitions() | dict(definitions)).items()
        }
        helpers = {*map(self._helper_called, self.readers), language.is_missing.partition("(")[0]}
        written = " ".join(map(str, code.values()))
        calls = [*calls, *(helper for helper in helpers if f"{helper}(" in written)]
        return link(
            language,
            constants,
            {
                "program": program,
                "minimal": self.minimal,
                "reads_ahead": self._reads_ahead,
                "answer": f"LABELS[{answer}]" if program.labels else answer,
                "probabilities": nest_calls(language, program.scoring.to_probabilities, "scores"),
                "is_scorecard": program.model.output.scorecard is not None,
                "cut": program.model.output.points_cut,
                "has_reasons": has_ranked_reasons(program.model),
                **context,
            },
            {
                "header": header_lines(program.model),
                "model_id": content_id(program.model),
                "labels": self.literal(program.labels) if program.labels else "",
                **code,
            },
            calls,
            [*self._variants(), *variants],
        )

    @property
    def tree_titles(self) -> list[str]:
        """What a comment calls each tree. Items are counted from 1, as on a scorecard."""
        numbers = range(len(self.program.trees))
        if self.program.model.output.scorecard:
            return [f"Item {number + 1}" for number in numbers]
        return [f"Tree {number}" for number in numbers]

    def reading(self, name: str) -> str:
        """Return the expression that reads a column of `row`."""
        return f"{self._helper_called(name)}(row, {self.language.literal(name)})"

    def columns(self, cells: Mapping[str, str]) -> dict[str, Column]:
        """Return how the trees refer to each column: as in `cells`, or else by reading the row."""
        columns = {}
        for feature in self.program.inputs:
            name = feature.name
            columns[name] = Column(
                cell=cells.get(name) or self.reading(name),
                threshold=lambda threshold: self.language.literal(int_if_whole(threshold)),
                category=partial(self._category, name),
                variable="" if name in cells else self.variables[name],
                threshold_note=_threshold_note(feature),
            )
        return columns

    def function_body(self, tree: Tree, columns: dict[str, Column], *, with_ids: bool) -> str:
        """Return the statements of a function that returns a tree's outcome, and maybe its id."""
        steps = self.program.steps(tree, reread=True)
        return tree_body(self.language, tree, steps, columns, partial(self._return, with_ids))

    def leaf_literal(self, leaf: Leaf, *, with_id: bool = True) -> str:
        """Return the literal of a leaf's label, number or values, by default paired with its id."""
        language = self.language
        if leaf.label is not None:
            outcome = self._labels[leaf.label]
        elif len(leaf.values) > 1:
            opening, closing = language.tuple_brackets
            outcome = opening + ", ".join(map(repr, leaf.values)) + closing
        else:
            outcome = language.literal(leaf.values[0])
        return language.leaf.format(outcome, leaf.id) if with_id else outcome

    def rows_note(self, node: Node, leaf: Leaf) -> str:
        """Return a leaf's training rows, as in "914 of 1,000 rows". An ensemble's get no note."""
        if node.rows is None or not self.program.is_single_tree:
            return ""
        rows, label = counted(node.rows, "row"), leaf.label
        if node.rows and node.counts and label is not None and sum(node.counts) == node.rows:
            rows = f"{node.counts[label]:,.0f} of {rows}"
        return rows if node.override is None else f"{rows}, overridden"

    @property
    def read_first(self) -> list[str]:
        """The columns that an ensemble reads once, before its trees. Tests read the others."""
        return list(self.readers) if self._reads_ahead else self._always_tested

    @property
    def _reads_ahead(self) -> bool:
        """Whether an ensemble reads first even those columns that a row may not need.

        That is faster than reading at each test. A bad cell must then be refused only if the
        row's paths test it, which the program finds out from NODES.
        """
        program = self.program
        if program.as_table or program.is_single_tree or program.model.output.scorecard:
            return False
        if self.minimal or program.strict:
            return False
        return len(self._always_tested) < len(self.readers)

    @cached_property
    def _always_tested(self) -> list[str]:
        """The columns that every row needs, whichever paths it takes."""
        needed: set[str] = set()
        for tree in self.program.trees:
            below: dict[int, set[str]] = {}
            for node, branches in reversed(self.program.adjacency[tree]):
                below[node.id] = set()
                if node.feature is not None:
                    children = [below.pop(child) for child in branches]
                    below[node.id] = {node.feature, *set.intersection(*children)}
            needed |= below[tree.root.id]
        return [name for name in self.readers if name in needed]

    def literal(self, value: object) -> str:
        """Return the expression for a value, which may be a collection, a pattern or a reader."""
        language = self.language
        match value:
            case None:
                return language.null
            case str() | int() | float():
                return language.literal(value)
            case Code(text):
                return text
            case DateFormat():
                return language.date_format(value)
            case Reader(helper, options):
                case = language.function_case
                given = {case(name): self.literal(option) for name, option in options.items()}
                return language.partial_call(case(helper), given) if given else case(helper)
            case re.Pattern():
                return language.pattern(value)
            case frozenset():
                in_order = sorted(value, key=lambda item: (isinstance(item, str), item))
                return language.set_of([self.literal(language.category(item)) for item in in_order])
            case dict():
                return language.mapping_of(self._entries(value))
            case list():
                return format_list(map(self.literal, value), "[]", language.indent)
            case tuple():
                items = [self.literal(item) for item in value]
                if language.tuple_brackets == ("(", ")") and len(items) == 1:
                    return f"({items[0]},)"
                return format_list(items, language.tuple_brackets, language.indent)
        raise TypeError(value)

    def table(self, mapping: Mapping[Any, object]) -> Code:
        """Return a mapping with one entry on each line."""
        return Code(self.language.mapping_of(self._entries(mapping), one_a_line=True))

    def _nodes(self) -> Code:
        """Return the table that `explain` reads, or for an ensemble a list of such tables."""
        tables = [self._node_table(tree) for tree in self.program.trees]
        if self.program.is_single_tree:
            return Code(tables[0])
        return Code(format_list(tables, "[]", self.language.indent, one_a_line=True))

    def numbers_by_id(self, entries: Mapping[int, object]) -> Code:
        """Return a mapping from node ids to numbers, with many entries on each line."""
        if len(entries) <= _MAX_ENTRIES_AS_LITERALS:
            return Code(self.language.mapping_of(self._entries(entries), width=WIDTH, short=70))
        return Code(self.language.mapping_of(self.json_list(list(entries.items())).text))

    def _helper_called(self, name: str) -> str:
        """Return the name of the function that reads a column: its reader's, or else `read`."""
        reader = self.readers[name]
        if reader.options or self.program.strict or self.program.as_table:
            return "read"
        return self.language.function_case(reader.helper)

    def _category(self, name: str, category: Value) -> str:
        """Return the literal for a category of the column `name`, as its reader gives it."""
        return self.language.literal(self.language.category(self.readers[name].result(category)))

    def _return(self, with_id: bool, tree: Tree, node: Node) -> str:
        """Return a leaf's statement. In a single tree, a comment counts its training rows."""
        language, leaf = self.language, self.program.leaf(tree, node)
        statement = language.statement.format(f"return {self.leaf_literal(leaf, with_id=with_id)}")
        rows = self.rows_note(node, leaf)
        return statement + language.trailing_comment.format(rows) if rows else statement

    def _variants(self) -> list[str]:
        """Return the variants of the helpers that this program needs."""
        scoring = self.program.scoring
        last_slot = len(scoring.base_scores) - 1
        needed = {
            "strict": self.program.strict,
            "missing_categories": bool(self._missing_categories),
            "every_score": scoring.width > 1,
            "one_score": scoring.width == 1 and set(scoring.slots) == {last_slot},
        }
        return [variant for variant, is_needed in needed.items() if is_needed]

    def _define(self, name: str, definition: Definition) -> str:
        """Return the code that defines a constant, below its comment."""
        lines = [self.language.comment.format(line) for line in definition.comment.splitlines()]
        return "\n".join([*lines, self.language.constant(name, self.literal(definition.value()))])

    def _definitions(self) -> dict[str, Definition]:
        """Return every constant that the shared helpers use, in the order of the file."""
        program, shared = self.program, self.constants
        yes_no_words = {word: "yes" if truth else "no" for word, truth in BOOLEAN_WORDS.items()}
        about_nodes = "For each node but the root: its parent, and the condition that leads to it."
        if self._reads_ahead:
            about_nodes += "\nThe third entry is the column that the condition tests."
        definitions = {
            "NODES": Definition(about_nodes, self._nodes),
            "COUNTS": Definition(
                "For each leaf: its training rows of each label, in the order of LABELS.",
                lambda: self.numbers_by_id(program.leaf_counts),
            ),
            "PROBABILITIES": Definition(
                "For each leaf: the probability of each label, in the order of LABELS.",
                self._probabilities,
            ),
            **{
                name.upper(): Definition(comment, shared[name].value)
                for name, comment in _SCORING_COMMENTS.items()
            },
            **self._scorecard_definitions(),
            "COLUMNS": Definition("The function that reads each column.", self._column_readers),
            "CATEGORIES": Definition(
                "The categories that training saw, as the readers give them.",
                lambda: self.table({k: frozenset(v) for k, v in self._categories().items()}),
            ),
            "MISSING_WORDS": Definition(
                "Where a number or a date belongs, these mean missing.",
                lambda: frozenset(("", *NA_TOKENS)) - {"\t"},
            ),
            "MISSING_CATEGORIES": Definition(
                "Where a category belongs, these mean missing.",
                lambda: frozenset(("", *self._missing_categories)),
            ),
            "YES_NO_WORDS": Definition("The ways to write yes and no.", lambda: yes_no_words),
            "PLAIN_NUMBER": Definition(
                "A number such as -12.5 or 1e3.",
                lambda: re.compile(number_pattern(ParseOptions())),
            ),
            "ISO_8601": Definition(
                "A date such as 2024-12-25, with an optional time and offset from UTC.",
                lambda: re.compile(ISO_8601, re.IGNORECASE),
            ),
            "AMBIGUOUS_YEARS": Definition(
                "Written with two digits, these years could as well be a century earlier.",
                lambda: (AMBIGUOUS_YEARS[0], AMBIGUOUS_YEARS[-1]),
            ),
            "COLUMN_NAMES": Definition(
                "The columns that are tested.", shared["column_names"].value
            ),
            "CODES": Definition("The code of each category.", self._codes),
            "THRESHOLD_TEXTS": Definition(
                "The dates that thresholds stand for.", self._threshold_texts
            ),
        }
        if program.as_table:
            del definitions["CATEGORIES"]  # so that it comes after CODES
            definitions["CATEGORIES"] = Definition("", lambda: Code("CODES"))
            definitions |= self._table_definitions(lambda name: shared[name].value())
        return definitions

    def _scorecard_definitions(self) -> dict[str, Definition]:
        """Return the constants of a scorecard, or none for another model."""
        model, scale = self.program.model, self.program.model.output.scorecard
        if scale is None:
            return {}
        base = model.base_points
        return {
            "BASE_POINTS": Definition(
                "The points that every row starts with.", lambda: base if base[1:] else base[0]
            ),
            "SCORE_AT_ZERO": Definition(
                "The log-odds of the last label at a total of 0.", lambda: scale.score_of(0)
            ),
            "SCORE_PER_POINT": Definition(
                "What each point adds to the log-odds.", lambda: scale.score_per_point
            ),
            "REASONS": Definition(
                "For each line that is a reason, the strongest first: its item, counted from 0,\n"
                "its leaf and its text.",
                self._reasons,
            ),
        }

    def _reasons(self) -> Code:
        """Return a scorecard's reasons as a list of (item, leaf, text), costliest first."""
        language = self.language
        opening, closing = language.tuple_brackets
        entries = [
            f"{opening}{reason.item}, {reason.leaf}, {language.literal(reason.text)}{closing}"
            for reason in ScorecardView(self.program.model).reasons
        ]
        return Code(format_list(entries, "[]", language.indent, one_a_line=True))

    def _table_definitions(self, numbers: Callable[[str], list[Any]]) -> dict[str, Definition]:
        """Return the arrays of `lowering.table.NodeTable`, given a function that lists each."""
        has_labels = self.program.is_single_tree and bool(self.program.labels)

        def array(name: str) -> Code:
            return self.json_list(numbers(name))

        def cuts() -> Code:
            return self.json_list([int_if_whole(cut) for cut in numbers("cuts")])

        def outcomes() -> Code:
            if has_labels:
                return Code("LABELS")
            values, width = numbers("leaf_values"), self.program.scoring.width
            if width == 1:
                return self.json_list(values)
            rows = [values[start : start + width] for start in range(0, len(values), width)]
            return self.json_list(rows, max(1, _JSON_ENTRIES_A_LINE // width))

        return {
            **{
                name.upper(): Definition(comment, partial(array, name))
                for name, comment in _TABLE_COMMENTS.items()
            },
            "CUTS": Definition("The highest value or code that goes to each child.", cuts),
            "LEAF_OUTCOMES": Definition(
                "For each leaf: its position in OUTCOMES.",
                partial(array, "leaf_labels" if has_labels else "leaf_rows"),
            ),
            "OUTCOMES": Definition("What the leaves give.", outcomes),
        }

    def _node_table(self, tree: Tree) -> str:
        """Return each node's parent and condition, and maybe the condition's column, by its id."""
        language, features = self.language, self.program.model.feature_named
        opening, closing = language.tuple_brackets
        entries = {}
        for node, branches in self.program.adjacency[tree]:
            if node.feature is None:
                continue
            column = f", {language.literal(node.feature)}" if self._reads_ahead else ""
            for child, values in branches.items():
                text = language.literal(
                    condition_symbols(Condition(features[node.feature], values))
                )
                entry = f"{opening}{node.id}, {text}{column}{closing}"
                entries[child] = language.entry.format(child, entry)
        return language.mapping_of([entries[child] for child in sorted(entries)], one_a_line=True)

    def _probabilities(self) -> Code:
        """Return the mapping from each leaf of a single tree to its probabilities."""
        nodes = (node for node, _ in self.program.adjacency[self.program.trees[0]])
        return self.numbers_by_id(dict(sorted((n.id, n.value) for n in nodes if n.is_leaf)))

    def _column_readers(self) -> Code:
        """Return the table of readers, with a comment above each column that has a unit."""
        language, entries = self.language, []
        for feature in self.program.inputs:
            if self.minimal and self._helper_called(feature.name) != "read":
                continue
            reader = self.literal(self.readers[feature.name])
            entry = language.entry.format(language.literal(feature.name), reader)
            note = unit_sentence(feature)
            entries.append(f"{language.comment.format(note)}\n{entry}" if note else entry)
        return Code(language.mapping_of(entries, one_a_line=True))

    def _categories(self) -> dict[str, list[Value]]:
        """Return each categorical column's categories, as its reader gives them."""
        found = {}
        for feature in self.program.inputs:
            if not feature.is_ordered:
                results = map(self.readers[feature.name].result, feature.categories)
                found[feature.name] = [self.language.category(value) for value in results]
        return found

    def _codes(self) -> Code:
        """Return the mapping from each categorical column to the codes of its categories."""
        lists = {name: self.literal(values) for name, values in self._categories().items()}
        return self.table({name: Code(f"numbered({text})") for name, text in lists.items()})

    def _threshold_texts(self) -> Code:
        """Return, by date or timestamp column, the mapping from each threshold to its text."""
        texts = {}
        for feature in self.program.inputs:
            if feature.time_unit:
                cuts = sorted(self.program.model.thresholds[feature.name])
                texts[feature.name] = {cut: threshold_text(feature, cut) for cut in cuts}
        return self.table(texts)

    def _entries(self, mapping: Mapping[Any, object]) -> list[str]:
        """Return the code for each key and value of a mapping."""
        entry = self.language.entry
        return [entry.format(self.literal(k), self.literal(v)) for k, v in mapping.items()]

    def json_list(self, entries: Sequence[object], a_line: int = _JSON_ENTRIES_A_LINE) -> Code:
        """Return a list of numbers as JSON to be parsed, on lines short enough for an editor."""
        lines = (entries[start : start + a_line] for start in range(0, len(entries), a_line))
        # Each line is encoded as a list, and the brackets are then removed.
        encoded = msgspec.json.Encoder().encode_lines(lines).decode()
        text = encoded.removeprefix("[").removesuffix("]\n").replace("]\n[", ",\n")
        return Code(self.language.from_json.format(f"[\n{text}\n]"))


_SCORING_COMMENTS = {
    "base_scores": "The scores before any leaf's value is added.",
    "slots": "The score that each tree adds to. The list repeats.",
    "divisor": "What the sums are divided by.",
    "costs": "The cost of missing each label.",
    "cutoffs": "The probability at which each label wins.",
}
_TABLE_COMMENTS = {
    "roots": "Each tree's first node. As `if`s, this model would be slow to load.",
    "split_ids": "For each split: its node's id.",
    "split_inputs": "For each split: its column's position in COLUMN_NAMES.",
    "missing_children": "For each split: the node that a missing value goes to.",
    "starts": "For each split: where its entries in CHILDREN and CUTS begin.",
    "children": "The nodes that the splits lead to.",
    "leaf_ids": "For each leaf: its node's id.",
}


def unit_sentence(feature: Feature) -> str:
    """Return a sentence about the column's unit, for a comment. It is empty without a unit."""
    unit = feature.parsing.unit
    if unit is None:
        return ""
    if unit.is_percent:
        return "A percentage: the text 8.9% is the number 0.089."
    symbol = unit.symbol if unit.symbol in _CURRENCY_SIGNS else comment_text(unit.symbol)
    return f"A number, which text may write with the unit {symbol}."


def _threshold_note(feature: Feature) -> Callable[[float], str] | None:
    """Return a function that writes a threshold as a date or a percentage, or else None."""
    unit = feature.parsing.unit
    if feature.time_unit:
        return lambda threshold: comment_text(threshold_text(feature, threshold))
    if unit and unit.is_percent:
        return lambda threshold: f"{threshold * 100:.12g}%"
    return None


def pattern_lines(source: str, width: int) -> list[str]:
    """Cut a regular expression into pieces of at most `width`, before a group where possible."""
    return re.findall(rf"(?s).{{1,{width}}}(?:\Z|(?=\())|.{{1,{width}}}", source)
