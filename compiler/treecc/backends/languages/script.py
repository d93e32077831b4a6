"""What Python and JavaScript share: rows of raw cells, which the program parses, and `explain`."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial
from typing import Any

import msgspec
import numpy as np

from treecc._support.text import counted
from treecc.backends.header import header_lines
from treecc.backends.languages.constants import program_constants
from treecc.backends.languages.linker import Constants, link
from treecc.backends.languages.printer import (
    WIDTH,
    Column,
    Language,
    format_list,
    int_if_whole,
    nest_calls,
    tree_body,
)
from treecc.ir import Feature, Node, ParseOptions, Tree, Value
from treecc.ir.features import BOOLEAN_WORDS
from treecc.ir.parsing import AMBIGUOUS_YEARS, ISO_8601, NA_TOKENS, datetime_at, number_pattern
from treecc.lowering.inputs import Parser, parser
from treecc.lowering.program import Program
from treecc.lowering.table import NodeTable, node_table

# Longer tables are JSON, which loads many times faster than literals compile.
_MAX_ENTRIES_LAID_OUT = 400
_ENTRIES_A_LINE = 16


@dataclass(frozen=True, eq=False, kw_only=True)
class ScriptLanguage(Language):
    constant: str  # a definition, from a name and a value
    returning: str  # from a leaf's outcome and its id
    trailing_comment: str
    tuple_brackets: str
    null: str
    category: Callable[[Value], Value] = lambda value: value  # as its parser gives it
    # Each of these takes the literals of its parts.
    set_of: Callable[[list[str]], str]
    mapping_of: Callable[..., str]  # takes the options of `format_list` too
    entry: str
    unpacking: str
    partial_call: Callable[[str, dict[str, str]], str]
    pattern: Callable[[str], str]
    date_format: Callable[[Feature], str]
    shares: str  # the probabilities by leaf, from COUNTS
    from_json: str


class Script:
    """The parts of one program's text."""

    def __init__(self, language: ScriptLanguage, program: Program) -> None:
        self._language, self._program = language, program
        self._shared = program_constants(program)
        self._labels = list(map(language.literal, program.labels))

    def text(
        self, columns: dict[str, Column], extra: Constants, calls: Iterable[str], **context: object
    ) -> str:
        """`extra` has the values of more constants; `calls` are the functions that trees use."""
        language, program = self._language, self._program
        add = "add_rows" if program.scoring.width > 1 else "add_up"
        answer = nest_calls(language, program.scoring.to_answer, "scores")
        reread = language.assignment is not None
        bodies = [
            tree_body(language, tree, program.steps(tree, reread=reread), columns, self._return)
            for tree in (() if program.as_table else program.trees)
        ]
        is_missing = language.is_missing.partition("(")[0]
        calls = [*calls, *([is_missing] if any(is_missing in body for body in bodies) else [])]
        return link(
            language,
            {
                name: partial(self._definition, name, value)
                for name, value in {**self._constants(), **extra}.items()
            },
            {
                "program": program,
                "answer": f"LABELS[{answer}]" if program.labels else answer,
                "probabilities": nest_calls(language, program.scoring.to_probabilities, "scores"),
                "scores": nest_calls(language, ["find_leaves", add], "row"),
                **context,
            },
            {"header": header_lines(program.model), "bodies": bodies},
            calls,
        )

    def column(self, feature: Feature, cell: str, variable: str = "") -> Column:
        literal, category = self._language.literal, self._language.category
        return Column(
            cell,
            lambda threshold: literal(comparable(feature, threshold)),
            lambda value: literal(category(value)),
            variable,
        )

    def value(self, value: object) -> str:
        language = self._language
        match value:
            case None:
                return language.null
            case str() | int() | float():
                return language.literal(value)
            case Parser(helper, _, categories) if categories:
                return nest_calls(language, [helper], self.value(list(categories)))
            case Parser(helper, options):
                name = language.function_case(helper)
                given = {language.function_case(k): self.value(v) for k, v in options.items()}
                return language.partial_call(name, given) if given else name
            case re.Pattern():
                return language.pattern(value.pattern)
            case _Code():
                return value.text
            case frozenset():
                return language.set_of(list(map(self.value, sorted(value))))
            case dict():
                return language.mapping_of(self._entries(value))
            case list():
                return format_list(map(self.value, value), "[]", language.indent)
            case tuple():
                items = list(map(self.value, value))
                if language.tuple_brackets == "()" and len(items) == 1:
                    return f"({items[0]},)"
                return format_list(items, language.tuple_brackets, language.indent)
        raise TypeError(value)

    def lookup(self, entries: Mapping[int, object]) -> str:
        """A table by node id."""
        if len(entries) <= _MAX_ENTRIES_LAID_OUT:
            return self._language.mapping_of(self._pairs(entries), width=WIDTH, short=80)
        return self._language.mapping_of(self._json(list(entries.items())))

    def columns(self, features: Iterable[Feature], *others: str) -> str:
        """The table from which `read` takes a column's parser."""
        parsers = self._parsers(features, *others)
        return f"strictly({parsers})" if self._program.strict else parsers

    def _definition(self, name: str, value: Callable[[], str]) -> str:
        note = _NOTES.get(name)
        text = value()
        is_derived = text == self._language.shares
        comment = f"{self._language.comment.format(note)}\n" if note and not is_derived else ""
        return comment + self._language.constant.format(name, text)

    def _constants(self) -> Constants:
        program, shared = self._program, self._shared
        grouped = [feature for feature in program.inputs if not feature.is_ordered]
        plain: dict[str, object] = {
            "LABELS": program.labels,
            "BASE_SCORES": shared["base_scores"].value(),
            "SLOTS": shared["slots"].value(),
            "DIVISOR": int_if_whole(shared["divisor"].value()),
            "COSTS": shared["costs"].value(),
            "CUTOFFS": shared["cutoffs"].value(),
            "NO_VALUE": frozenset(("", *NA_TOKENS)),
            "BOOLEAN_WORDS": _Code(self._language.mapping_of(self._pairs(BOOLEAN_WORDS))),
            "ISO_8601": re.compile(ISO_8601),
            "AMBIGUOUS_YEARS": (AMBIGUOUS_YEARS[0], AMBIGUOUS_YEARS[-1]),
            "PLAIN_NUMBER": re.compile(number_pattern(ParseOptions())),
            "NAMES": shared["column_names"].value(),
            "KNOWN": {f.name: list(map(self._language.category, f.categories)) for f in grouped},
        }
        lists = ("roots", "split_ids", "split_inputs", "missing_children", "starts", "children")
        return {
            **{name: partial(self.value, value) for name, value in plain.items()},
            "CATEGORIES": partial(self._parsers, grouped),
            "COLUMNS": self._columns,
            "COUNTS": lambda: self.lookup(program.leaf_counts),
            "PROBABILITIES": self._probabilities,
            **{name.upper(): partial(self._table_list, name) for name in (*lists, "leaf_ids")},
            "CUTS": self._cuts,
            "LEAF_OUTCOMES": lambda: self._table_list(
                "leaf_labels" if self._has_labels else "leaf_rows"
            ),
            "OUTCOMES": self._outcomes,
        }

    def _return(self, tree: Tree, node: Node) -> str:
        language, leaf = self._language, self._program.leaf(tree, node)
        if leaf.label is not None:
            outcome = self._labels[leaf.label]
        elif len(leaf.values) > 1:
            outcome = ", ".join(map(repr, leaf.values)).join(language.tuple_brackets)
        else:
            outcome = language.literal(leaf.values[0])
        statement = language.returning.format(outcome, leaf.id)
        if node.rows is None or not self._program.is_single_tree:
            return statement
        rows = counted(node.rows, "row")
        if node.rows and node.counts and leaf.label is not None and sum(node.counts) == node.rows:
            rows = f"{node.counts[leaf.label]:,.0f} of {rows}"
        if node.override is not None:
            rows += ", overridden"
        return f"{statement} {language.trailing_comment.format(rows)}"

    def _columns(self) -> str:
        inputs = self._program.inputs
        ordered = [feature for feature in inputs if feature.is_ordered]
        others = [self._language.unpacking.format("CATEGORIES")] * (len(ordered) < len(inputs))
        return self.columns(ordered, *others)

    def _parsers(self, features: Iterable[Feature], *others: str) -> str:
        parsers = {feature.name: self._adapted(feature, parser(feature)) for feature in features}
        return self._language.mapping_of([*others, *self._pairs(parsers)], one_a_line=True)

    def _adapted(self, feature: Feature, parse: Parser) -> Parser:
        """With values as this program holds them, and a date format in the language's terms."""
        options = dict(parse.options)
        if isinstance(inner := options.get("parse"), Parser):
            options["parse"] = self._adapted(feature, inner)
        if "layout" in options:
            options["layout"] = _Code(self._language.date_format(feature))
        held = partial(comparable, feature) if feature.is_ordered else self._language.category
        for name in ("known", "values"):
            if isinstance(values := options.get(name), frozenset):
                options[name] = frozenset(map(held, values))
        return parse._replace(options=options)

    def _entries(self, mapping: Mapping[Any, object]) -> list[str]:
        """The dozen words for false and true are given in short."""
        if not BOOLEAN_WORDS.keys() <= mapping.keys():
            return self._pairs(mapping)
        texts = dict(mapping)
        pair = texts["false"], texts["true"]
        for word, truth in BOOLEAN_WORDS.items():
            if texts[word] == pair[truth]:
                del texts[word]
        words = nest_calls(self._language, ["words_for"], ", ".join(map(self.value, pair)))
        return [self._language.unpacking.format(words), *self._pairs(texts)]

    def _pairs(self, mapping: Mapping[Any, object]) -> list[str]:
        entry = self._language.entry
        return [entry.format(self.value(key), self.value(value)) for key, value in mapping.items()]

    def _probabilities(self) -> str:
        if self._program.leaf_counts:
            return self._language.shares
        nodes = (node for node, _ in self._program.adjacency[self._program.trees[0]])
        return self.lookup(dict(sorted((n.id, n.value) for n in nodes if n.feature is None)))

    @cached_property
    def _table(self) -> NodeTable:
        return node_table(self._program)

    @property
    def _has_labels(self) -> bool:
        return len(self._table.leaf_labels) > 0

    def _table_list(self, name: str) -> str:
        return self._json(self._shared[name].value())

    def _cuts(self) -> str:
        table = self._table
        inputs = table.split_inputs.repeat(np.diff(table.starts))
        cuts = np.empty(len(inputs), object)
        for position, feature in enumerate(self._program.inputs):
            own = np.flatnonzero(inputs == position)
            distinct, which = np.unique(table.cuts[own], return_inverse=True)
            spelt = [comparable(feature, cut) for cut in distinct.tolist()]
            cuts[own] = np.array(spelt, object)[which]
        return self._json(cuts.tolist())

    def _outcomes(self) -> str:
        if self._has_labels:
            return "LABELS"
        values = self._table.values
        if (width := values.shape[1]) == 1:
            return self._json(values.ravel().tolist())
        return self._json(values.tolist(), max(1, _ENTRIES_A_LINE // width))

    def _json(self, entries: Sequence[object], a_line: int = _ENTRIES_A_LINE) -> str:
        """On lines that an editor can open. It holds numbers and dates, but no user's text."""
        lines = (entries[start : start + a_line] for start in range(0, len(entries), a_line))
        text = msgspec.json.Encoder().encode_lines(lines)[1:-2].replace(b"]\n[", b",\n").decode()
        return self._language.from_json.format(f"[\n{text}\n]")


@dataclass(frozen=True)
class _Code:
    """An expression that is already written."""

    text: str


_NOTES = {
    "BASE_SCORES": "The leaves' values are added to these, and the sums divided by DIVISOR.",
    "SLOTS": "The score that each tree adds to, repeating.",
    "NO_VALUE": "Where a number or a date belongs, these mean missing.",
    "COUNTS": "The training rows in each leaf, in the order of LABELS.",
    "PARENTS": "The node above each node.",
    "EXACT_NAMES": "In a header, these never stand for a column in another case.",
    "PROBABILITIES": "By leaf, in the order of LABELS.",
    "STEPS": "By tree and node: its parent and, for a split, its column and its thresholds.",
}


def pattern_lines(source: str, width: int) -> list[str]:
    """A regular expression in pieces, which end before a group where they can."""
    return re.findall(rf"(?s).{{1,{width}}}(?:\Z|(?=\())|.{{1,{width}}}", source)


def comparable(feature: Feature, threshold: float) -> Value:
    """The threshold as a script compares it: the number, or the last moment that passes."""
    if feature.time_unit is None:
        return int_if_whole(threshold)
    moment = datetime_at(feature, threshold)
    if not isinstance(moment, datetime):
        return moment.isoformat()
    # The model rounds microseconds to a float, which after the year 2255 skips some.
    slack = int(math.ulp(threshold))
    while slack and float(int(threshold) + slack) > threshold:
        slack -= 1
    return (moment + slack * datetime.resolution).replace(tzinfo=None).isoformat(" ")
