"""Spells a program's trees and lists, in a language that is described as data."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from treecc.ir import Node, Tree, Value
from treecc.lowering.ladder import Action, Operator, Predicate, Step

WIDTH = 100
_SHORT_LIST = 60
_LONGEST_NAME = 40
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")


def snake_case(words: str) -> str:
    return words


def upper_case(words: str) -> str:
    return words.upper()


def pascal_case(words: str) -> str:
    return "".join(word.capitalize() for word in words.split("_"))


def camel_case(words: str) -> str:
    first, _, rest = words.partition("_")
    return first + pascal_case(rest)


@dataclass(frozen=True, eq=False, kw_only=True)
class Language:
    """The defaults are those of C's family."""

    template: str  # frames the file
    helpers: str  # a plain source file; see `linker`
    # Matches the start of a definition there. Its last group that matches is the name.
    definition: str
    imports: str | None = None  # matches a line that imports the name in its group
    literal: Callable[[Value], str]
    function_case: Callable[[str], str] = camel_case
    constant_case: Callable[[str], str] = upper_case
    indent: str = "    "
    margin: str = ""  # of a definition
    comment: str = "// {}"
    opening: str = "if ({}) {{"
    closing: str | None = "}"
    either: str = " || "
    both: str = " && "
    negation: str = "!{}"
    between: str = "{low} < {x} && {x} <= {high}"
    is_missing: str
    # A test of `x` against literals, or its negation. By default, a comparison with each.
    membership: Callable[[str, list[str], bool], str] | None = None
    missing_category: str | None = None  # its literal, if it can be listed among others
    # Sets a variable, for a split that needs its cell more than once.
    assignment: str | None = None


class Column(NamedTuple):
    """An input, inside a tree's function. A missing value fails every comparison but `!=`."""

    cell: str  # the expression that gives its value
    threshold: Callable[[float], str]
    category: Callable[[Value], str]
    variable: str = ""  # for `Language.assignment`
    refusal: str | None = None  # a statement for when it is missing, if the tree must check


def tree_body(
    language: Language,
    tree: Tree,
    steps: list[Step],
    columns: dict[str, Column],
    returning: Callable[[Tree, Node], str],
) -> str:
    """One line for a test and one for a leaf. An `assignment` needs a READ at every split."""
    lines = []
    indent, closing = language.indent, language.closing
    assigned: dict[int, bool] = {}  # by depth, for the split whose tests are being written there
    for position, (action, depth, node, predicate) in enumerate(steps):
        margin = language.margin + indent * (depth + 1)
        if predicate is None:
            lines.append(margin + returning(tree, node))
            if depth and closing:
                lines.append(margin.removesuffix(indent) + closing)
            continue
        column = columns[predicate.feature.name]
        if action is Action.READ:
            if column.refusal:
                check = language.opening.format(language.is_missing.format(column.cell))
                lines += [margin + check, margin + indent + column.refusal, f"{margin}{closing}"]
            if language.assignment:
                first = steps[position + 1].predicate
                assigned[depth] = len(tree.branches(node)) > 2 or not _is_one_comparison(first)
                if assigned[depth]:
                    lines.append(margin + language.assignment.format(column.variable, column.cell))
            continue
        x = column.variable if assigned.get(depth) else column.cell
        test = language.opening.format(_condition(language, predicate, column, x))
        lines.append(margin + test.replace("\n", "\n" + margin))
        if action is Action.RETURN_IF:
            lines.append(margin + indent + returning(tree, node))
            if closing:
                lines.append(margin + closing)
    return "\n".join(lines)


def _is_one_comparison(predicate: Predicate | None) -> bool:
    if predicate is None or predicate.operator is not Operator.INTERVALS:
        return True
    return len(predicate.intervals) == 1 and not predicate.missing


def _condition(language: Language, predicate: Predicate, column: Column, x: str) -> str:
    _, operator, missing, intervals, categories = predicate
    if operator is Operator.INTERVALS:
        terms = [_within(language, column, x, *interval) for interval in intervals]
        if len(terms) == 1 and not missing:
            return terms[0]
        terms = [f"({term})" if language.both in term else term for term in terms]
        guard = [language.is_missing.format(x)] if missing else []
        return _joined(language, guard + terms, language.either)
    is_missing = language.is_missing.format(x)
    if not categories:
        return is_missing if operator is Operator.MISSING else language.negation.format(is_missing)
    literals, negated = list(map(column.category, categories)), operator is Operator.NOT_IN
    names_missing = missing is (not negated)
    if language.membership and language.missing_category:
        literals += [language.missing_category] * names_missing
        return language.membership(x, literals, negated)
    terms = [f"{x} {'!=' if negated else '=='} {literal}" for literal in literals]
    terms += [language.negation.format(is_missing) if negated else is_missing] * names_missing
    return _joined(language, terms, language.both if negated else language.either)


def _within(language: Language, column: Column, x: str, low: float, high: float) -> str:
    if low == -math.inf:
        return f"{x} <= {column.threshold(high)}"
    if high == math.inf:
        return f"{x} > {column.threshold(low)}"
    return language.between.format(low=column.threshold(low), x=x, high=column.threshold(high))


def _joined(language: Language, terms: list[str], operator: str) -> str:
    if not language.closing:  # a line break would end the statement
        return operator.join(terms)
    return f"\n{language.indent}".join(_filled(terms, operator, _SHORT_LIST + 20))


def _filled(items: Iterable[str], separator: str, width: int) -> list[str]:
    lines = [""]
    for item in items:
        if lines[-1] and len(lines[-1]) + len(item) + len(separator) > width:
            lines.append("")
        lines[-1] += item + separator
    lines[-1] = lines[-1].removesuffix(separator)
    return [line.rstrip() for line in lines]


def listed(
    items: Iterable[str],
    brackets: Sequence[str],
    indent: str,
    *,
    one_a_line: bool = False,
    width: int = WIDTH - 8,
    short: int = _SHORT_LIST,
) -> str:
    """`items` in brackets: on one line if they are short, otherwise on indented lines."""
    lines = list(items) if one_a_line else _filled(items, ", ", width - len(indent) + 1)
    if not lines or (len(lines) == 1 and len(lines[0]) <= short and not one_a_line):
        return brackets[0] + "".join(lines) + brackets[1]
    text = ",\n".join(lines) if one_a_line else "\n".join(lines)
    opening, closing = brackets[0].strip(), brackets[1].strip()
    return f"{opening}\n{text},".replace("\n", "\n" + indent) + f"\n{closing}"


def called(language: Language, helpers: Iterable[str], argument: str) -> str:
    """`argument` passed through each helper in turn."""
    for helper in helpers:
        argument = f"{language.function_case(helper)}({argument})"
    return argument


def shortest(number: float) -> float:
    """3 for 3.0, as long as every language's plain integer can hold it."""
    return int(number) if abs(number) < 2**31 and number == int(number) else number


def identifiers(
    texts: Iterable[str],
    reserved: Iterable[str],
    case: Callable[[str], str] = snake_case,
    *,
    ascii_only: bool = True,
) -> list[str]:
    """A distinct identifier for each of the user's texts."""
    keywords = frozenset(reserved)
    names: dict[str, None] = {}
    for position, text in enumerate(texts, 1):
        words = _words(text, ascii_only) or str(position)
        name = case(f"column_{words}" if words[0].isdigit() else words)
        if name in keywords:
            name += "_"
        while name in names:
            name += f"_{position}"
        names[name] = None
    return list(names)


def _words(name: str, ascii_only: bool) -> str:
    text = _WORD_START.sub("_", name).lower()
    if ascii_only:
        decomposed = unicodedata.normalize("NFKD", text).lower()
        text = "".join(c for c in decomposed if not unicodedata.combining(c))
    else:
        # Python compares identifiers in this form.
        text = unicodedata.normalize("NFKC", text).lower()
    spaced = "".join(c if _is_usable(c, ascii_only) else " " for c in text[:_LONGEST_NAME])
    return unicodedata.normalize("NFKC", "_".join(spaced.split()))


def _is_usable(character: str, ascii_only: bool) -> bool:
    if character.isascii() or ascii_only:
        return character.isascii() and character.isalnum()
    # A letter of Unicode 3.2 is one to every interpreter that may run the program.
    return unicodedata.ucd_3_2_0.category(character) in ("Ll", "Lo") and character.isidentifier()
