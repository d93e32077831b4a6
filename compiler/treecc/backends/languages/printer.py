"""Prints trees, lists and identifiers in any language that a `Language` record describes."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple

from treecc.ir import Node, Tree, Value
from treecc.lowering.ladder import Action, Operator, Predicate, Step

WIDTH = 100
_MAX_ONE_LINE_LIST = 60
_MANY_ENTRIES = 20
_MAX_CONDITION_WIDTH = 80
_MAX_NAME_LENGTH = 40
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")


# Each of these four takes lower-case words joined by underscores.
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
    """The syntax of one language, mostly as format strings. The defaults suit the C family."""

    template: str  # the jinja template of the whole file
    helpers: str | tuple[str, ...]  # the source files of helper functions; see `linker`
    # Rewrites the helpers' source before use, so that two languages can share one file.
    preprocess: Callable[[str], str] = lambda source: source
    # A pattern for the start of a helper's definition. Its last group that matches is the name.
    definition: str
    imports: str | None = None  # a pattern for an import line, whose group is the imported name
    literal: Callable[[Value], str]
    function_case: Callable[[str], str] = camel_case
    constant_case: Callable[[str], str] = upper_case
    indent: str = "    "
    margin: str = ""  # the indentation of top-level definitions, as inside a Java class
    comment: str = "// {}"
    trailing_comment: str = " // {}"
    opening: str = "if ({}) {{"
    closing: str | None = "}"
    either: str = " || "
    both: str = " && "
    negation: str = "!{}"
    between: str = "{low} < {x} && {x} <= {high}"
    is_missing: str
    # Writes "x is one of these literals", or its negation. None compares x with each in turn.
    membership: Callable[[str, list[str], bool], str] | None = None
    missing_category: str | None = None  # the literal for missing, if `membership` can list it
    # Sets a variable, for a split that needs its cell more than once.
    assignment: str | None = None


class Column(NamedTuple):
    """How a tree's function refers to one input. A missing value fails every test but `!=`."""

    cell: str  # the expression that gives its value
    threshold: Callable[[float], str]  # writes a threshold as a literal
    category: Callable[[Value], str]  # writes a category as a literal
    variable: str = ""  # the name that `Language.assignment` gives it
    refusal: str | None = None  # the statement that rejects a missing value, if the tree checks
    # Writes a threshold as people would, for a comment beside the test: a date, or a percentage.
    threshold_note: Callable[[float], str] | None = None


def tree_body(
    language: Language,
    tree: Tree,
    steps: Iterable[Step],
    columns: dict[str, Column],
    returning: Callable[[Tree, Node], str],
) -> str:
    """Return the statements of a tree's function, with a line for each test and each leaf.

    `returning` writes a leaf's statement. If the language has an `assignment`, `steps` must have
    a READ at every split.
    """
    lines = []
    indent, closing = language.indent, language.closing
    variables: dict[str, int] = {}  # the columns that are in a variable, and that block's depth
    end = Step(Action.RETURN, 0, tree.root)  # never printed; it gives the last step a pair
    for step, following in pairwise(chain(steps, [end])):
        action, depth, node, predicate = step
        margin = language.margin + indent * (depth + 1)
        if predicate is None:
            lines.append(margin + returning(tree, node))
            if depth and closing:
                lines.append(margin.removesuffix(indent) + closing)
            if variables:
                variables = {name: level for name, level in variables.items() if level < depth}
            continue
        name = predicate.feature.name
        column = columns[name]
        if action is Action.READ:
            if column.refusal:
                check = language.opening.format(language.is_missing.format(column.cell))
                check = check.replace("\n", "\n" + margin)
                lines += [margin + check, margin + indent + column.refusal, f"{margin}{closing}"]
            if language.assignment and column.variable and name not in variables:
                first_test = following.predicate
                if len(tree.branches(node)) > 2 or not _is_one_comparison(first_test):
                    variables[name] = depth
                    lines.append(margin + language.assignment.format(column.variable, column.cell))
            continue
        x = column.variable if name in variables else column.cell
        test = if_statement(language, predicate, column, x)
        lines.append(margin + test.replace("\n", "\n" + margin))
        if action is Action.RETURN_IF:
            lines.append(margin + indent + returning(tree, node))
            if closing:
                lines.append(margin + closing)
    return "\n".join(lines)


def _is_one_comparison(predicate: Predicate | None) -> bool:
    """Return False for a test of several intervals, or of an interval and missing values."""
    if predicate is None or predicate.operator is not Operator.INTERVALS:
        return True
    return len(predicate.intervals) == 1 and not predicate.missing


def if_statement(language: Language, predicate: Predicate, column: Column, x: str) -> str:
    """Return the opening of the `if` that tests `predicate` on the value `x`."""
    opening = language.opening.format(condition(language, predicate, column, x))
    notes = threshold_notes(predicate, column)
    return opening + language.trailing_comment.format(notes) if notes else opening


def threshold_notes(predicate: Predicate, column: Column) -> str:
    """Return a test's thresholds as people write them, or nothing if the code does so already."""
    if column.threshold_note is None:
        return ""
    ends = [end for interval in predicate.intervals for end in interval if math.isfinite(end)]
    return ", ".join(map(column.threshold_note, ends))


def condition(language: Language, predicate: Predicate, column: Column, x: str) -> str:
    """Return the expression that tests `predicate` on the value `x`."""
    is_missing = language.is_missing.format(x)
    is_present = language.negation.format(is_missing)
    if predicate.operator is Operator.INTERVALS:
        terms = [_interval_test(language, column, x, *ends) for ends in predicate.intervals]
        if len(terms) == 1 and not predicate.missing:
            return terms[0]
        terms = [f"({term})" if language.both in term else term for term in terms]
        if predicate.missing:
            terms.insert(0, is_missing)
        return _join_terms(language, terms, language.either)
    if not predicate.categories:
        return is_missing if predicate.operator is Operator.MISSING else is_present

    literals = [column.category(category) for category in predicate.categories]
    negated = predicate.operator is Operator.NOT_IN
    # Left alone, a missing value fails "in" and passes "not in". To do otherwise it is listed.
    lists_missing = predicate.missing is (not negated)
    if language.membership and language.missing_category:
        if lists_missing:
            literals.append(language.missing_category)
        return language.membership(x, literals, negated)
    terms = [f"{x} {'!=' if negated else '=='} {literal}" for literal in literals]
    if lists_missing:
        terms.append(is_present if negated else is_missing)
    return _join_terms(language, terms, language.both if negated else language.either)


def _interval_test(language: Language, column: Column, x: str, low: float, high: float) -> str:
    """Return the test `low < x <= high`, leaving out an infinite end."""
    if low == -math.inf:
        return f"{x} <= {column.threshold(high)}"
    if high == math.inf:
        return f"{x} > {column.threshold(low)}"
    return language.between.format(low=column.threshold(low), x=x, high=column.threshold(high))


def _join_terms(language: Language, terms: list[str], operator: str) -> str:
    """Join the terms of a condition, on several lines if it is long and the language allows."""
    if not language.closing:  # a line break would end the statement
        return operator.join(terms)
    return f"\n{language.indent}".join(_fill_lines(terms, operator, _MAX_CONDITION_WIDTH))


def _fill_lines(items: Iterable[str], separator: str, width: int) -> list[str]:
    """Return lines that hold as many of the separated items as fit in `width`."""
    lines = [""]
    for item in items:
        if lines[-1] and len(lines[-1]) + len(item) + len(separator) > width:
            lines.append("")
        lines[-1] += item + separator
    lines[-1] = lines[-1].removesuffix(separator)
    return [line.rstrip() for line in lines]


def format_list(
    items: Iterable[str],
    brackets: Sequence[str],
    indent: str,
    *,
    one_a_line: bool = False,
    width: int = WIDTH - 8,
    short: int = _MAX_ONE_LINE_LIST,
) -> str:
    """Return `items` in brackets: on one line up to the length `short`, else on indented lines."""
    lines = list(items) if one_a_line else _fill_lines(items, ", ", width - len(indent) + 1)
    if not lines or (len(lines) == 1 and len(lines[0]) <= short and not one_a_line):
        return brackets[0] + "".join(lines) + brackets[1]
    text = ",\n".join(lines) if one_a_line else "\n".join(lines)
    opening, closing = brackets[0].strip(), brackets[1].strip()
    return f"{opening}\n{text},".replace("\n", "\n" + indent) + f"\n{closing}"


def format_entries(entries: Sequence[str], brackets: str, indent: str) -> str:
    """Return a look-up table's entries in brackets, each on its own line unless there are many."""
    return format_list(entries, brackets, indent, one_a_line=len(entries) < _MANY_ENTRIES)


def nest_calls(language: Language, helpers: Iterable[str], argument: str) -> str:
    """Return code that passes `argument` through each helper in turn, such as `g(f(x))`."""
    for helper in helpers:
        argument = f"{language.function_case(helper)}({argument})"
    return argument


def int_if_whole(number: float) -> float:
    """Return 3 for 3.0, as long as every language's plain integer can hold the number."""
    return int(number) if abs(number) < 2**31 and number == int(number) else number


def is_plain_name(name: str) -> bool:
    """Return whether a name is an ASCII letter followed by letters, digits and underscores."""
    return re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name) is not None


def identifiers(
    texts: Iterable[str],
    reserved: Iterable[str],
    case: Callable[[str], str] = snake_case,
    *,
    ascii_only: bool = True,
) -> list[str]:
    """Return a distinct identifier for each of the user's texts, avoiding the reserved names."""
    keywords = frozenset(reserved)
    names: dict[str, None] = {}  # an ordered set
    for position, text in enumerate(texts, 1):
        words = _lower_case_words(text, ascii_only) or str(position)
        name = case(f"column_{words}" if words[0].isdigit() else words)
        if name in keywords:
            name += "_"
        while name in names or name in keywords:
            name += f"_{position}"
        names[name] = None
    return list(names)


def _lower_case_words(name: str, ascii_only: bool) -> str:
    """Return the words of a name joined by underscores: total_charges for "TotalCharges ($)"."""
    text = _CAMEL_CASE_BOUNDARY.sub("_", name).lower()
    if ascii_only:
        decomposed = unicodedata.normalize("NFKD", text).lower()
        text = "".join(c for c in decomposed if not unicodedata.combining(c))
    else:
        # Python compares identifiers in this form.
        text = unicodedata.normalize("NFKC", text).lower()
    spaced = "".join(c if _fits_identifier(c, ascii_only) else " " for c in text[:_MAX_NAME_LENGTH])
    return unicodedata.normalize("NFKC", "_".join(spaced.split()))


def _fits_identifier(character: str, ascii_only: bool) -> bool:
    """Return whether a lower-case character may stand in a generated identifier."""
    if character.isascii() or ascii_only:
        return character.isascii() and character.isalnum()
    # Letters as old as Unicode 3.2 are known to every interpreter that may run the program.
    return unicodedata.ucd_3_2_0.category(character) in ("Ll", "Lo") and character.isidentifier()
