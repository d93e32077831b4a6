"""Writes a tree as source for a person to edit, which `ir.tree_source` reads back."""

from __future__ import annotations

import ast
import keyword
import math
import textwrap
import unicodedata
from collections.abc import Iterator, Mapping

from treecc._support.templating import render
from treecc._support.text import amount, counted, percent, visible
from treecc.errors import TreeccError, option
from treecc.explain.conditions import strict_bound
from treecc.ir import Branches, Feature, Interval, ModelIR, Node, Value, ValueSet
from treecc.ir.parsing import datetime_at
from treecc.ir.tree_source import COLUMN, GROW, LEAF, MISSING, PRAGMA, PRAGMA_OPTIONS
from treecc.lowering.passes import optimise
from treecc.options.algorithms import DEFAULT_ALGORITHM
from treecc.options.training import decision_of, orders_of

_INDENT = "    "
_LIST_WIDTH = 72
_MAX_VALUES_IN_COMMENT = 6


def emit(model: ModelIR) -> str:
    if not model.is_single_tree:
        raise TreeccError(
            f"only a single tree has a source; {option('teacher')} shrinks this model to one"
        )
    pragmas = _pragmas(model)
    text = render(
        "source/tree.jinja",
        target=visible(model.output.name),
        pragmas=[f"{PRAGMA} {name} = {_literal(value)}" for name, value in pragmas.items()],
        lines=_lines(optimise(model, preserve="leaves"), is_plain=_counts_decide(pragmas)),
    )
    try:
        ast.parse(text)
    except (SyntaxError, RecursionError, MemoryError):
        raise TreeccError(
            "this tree is too deep, or a split too wide, for Python's parser to read its source"
        ) from None
    return text


def _pragmas(model: ModelIR) -> dict[str, object]:
    asked = dict(model.origin.options)
    algorithm = asked.get("algorithm", "cart")  # an imported tree's values are not smoothed
    pragmas = {name: asked.get(name) for name in PRAGMA_OPTIONS} | decision_of(model.output)
    pragmas["ordered"] = orders_of(model)
    pragmas["algorithm"] = None if algorithm == DEFAULT_ALGORITHM else algorithm
    return {name: value for name, value in pragmas.items() if value is not None}


def _counts_decide(pragmas: Mapping[str, object]) -> bool:
    """Whether a leaf that is counted again answers by its rows' plain shares."""
    is_smoothed = "algorithm" not in pragmas and pragmas.keys() & {"cutoff", "cost"}
    return not (is_smoothed or pragmas.keys() & {"weight", "class_weight", "monotone"})


def _lines(model: ModelIR, *, is_plain: bool) -> Iterator[str]:
    tree = model.trees[0]
    stack: list[tuple[str, Node | str, str]] = [("", tree.root, "if")]
    while stack:
        indent, node, word = stack.pop()
        if isinstance(node, str):
            yield textwrap.indent(node, indent, lambda line: True)
        elif node.feature is None:
            yield f"{indent}{_answer(model, node, is_plain)}  # {_leaf_comment(model, node)}"
        else:
            feature, branches = model.feature_named[node.feature], tree.branches(node)
            last = max(
                branches, key=lambda child: (branches[child].unseen, branches[child].missing)
            )
            steps: list[tuple[str, Node | str, str]] = []
            for child, test in _tests(feature, branches, last):
                steps += (
                    (indent, f"{word} {test}:", ""),
                    (indent + _INDENT, tree.nodes[child], "if"),
                )
                word = "elif"
            rest = tree.nodes[last]
            if rest.feature in (None, node.feature):
                steps.append((indent, "else:" + _else_comment(feature, branches[last]), ""))
                steps.append((indent + _INDENT, rest, "if"))
            else:
                steps.append((indent, rest, "elif"))
            stack += reversed(steps)


def _answer(model: ModelIR, leaf: Node, is_plain: bool) -> str:
    """An answer that counting the rows again would not give, as under C4.5, is written out."""
    answer, output = model.prediction_at(leaf), model.output
    tree, counted_at = model.trees[0], leaf
    while counted_at.rows == 0 and counted_at is not tree.root:  # it answers as its parent does
        counted_at = tree.nodes[next(tree.graph.predecessors(counted_at.id))]
    counts = (counted_at.counts or ()) if is_plain else ()
    shares = [count / sum(counts) for count in counts] if any(counts) else None
    is_pinned = leaf.override is not None or (shares and output.prediction(shares) != answer)
    return _literal(answer) if is_pinned else LEAF


def _leaf_comment(model: ModelIR, leaf: Node) -> str:
    output = model.output
    facts = [] if leaf.rows is None else [counted(leaf.rows, "row")]
    if not output.is_classifier:
        facts.append(f"mean {amount(leaf.value[0])}")
    elif leaf.rows != 0:
        weights = leaf.counts or leaf.value
        shown = model.positive_index if len(weights) == 2 else weights.index(max(weights))
        facts.append(f"{percent(weights[shown] / (sum(weights) or 1))} {output.label_texts[shown]}")
    if leaf.override is not None:
        facts.append("override")
    elif output.is_classifier:
        facts.append(f"answers {output.label_texts[output.label_index(leaf.value)]}")
    return visible(", ".join(facts))


def _else_comment(feature: Feature, values: ValueSet) -> str:
    listed = feature.in_order(values.categories)
    more = ", ..." if len(listed) > _MAX_VALUES_IN_COMMENT else ""
    named = ", ".join(map(str, listed[:_MAX_VALUES_IN_COMMENT]))
    return visible(f"  # {named}{more}") if listed else ""


def _tests(feature: Feature, branches: Branches, last: int) -> Iterator[tuple[int, str]]:
    name, floor = _name(feature.name), -math.inf  # the numbers up to `floor` have left
    for child, values in branches.items():
        if child == last:
            continue
        terms = []
        for low, high in values.intervals:
            terms.append(_within(feature, name, (-math.inf if low == floor else low, high), floor))
            floor = high if low == floor else floor
        if len(values.categories) == 1:
            terms.append(f"{name} == {_literal(values.categories[0])}")
        elif values.categories:
            terms.append(f"{name} in {_tuple(feature.in_order(values.categories))}")
        yield child, " or ".join(terms + [f"{name} is {MISSING}"] * values.missing)


def _within(feature: Feature, name: str, interval: Interval, floor: float) -> str:
    low, high = interval
    if high == math.inf:
        if low == -math.inf == floor:  # every number
            return (
                f"{_within(feature, name, (low, 0), 0)} or {_within(feature, name, (0, high), 0)}"
            )
        is_strict, bound = _bound(feature, max(low, floor))
        return f"{name} {'>=' if is_strict else '>'} {bound}"
    is_strict, bound = _bound(feature, high)
    test = f"{name} {'<' if is_strict else '<='} {bound}"
    if low == -math.inf:
        return test
    is_strict, bound = _bound(feature, low)
    return f"{bound} {'<=' if is_strict else '<'} {test}"


def _bound(feature: Feature, threshold: float) -> tuple[bool, str]:
    """Whether the bound is the first number above the threshold, and how it is written."""
    if feature.time_unit:
        return False, _literal(str(datetime_at(feature, threshold)))
    above = strict_bound(feature, threshold)
    return above is not None, repr(float(threshold if above is None else above)).removesuffix(".0")


def _name(column: str) -> str:
    # Python's parser would change an identifier that is not in this normal form.
    is_plain = column.isidentifier() and unicodedata.is_normalized("NFKC", column)
    if is_plain and not keyword.iskeyword(column) and column not in (LEAF, GROW, MISSING, COLUMN):
        return column
    return f"{COLUMN}({_literal(column)})"


def _literal(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_literal(k)}: {_literal(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_literal, value)) + "]"
    text = repr(value)
    if isinstance(value, str):
        return text if '"' in value else f'"{text[1:-1]}"'
    return text.replace("inf", "1e999")


def _tuple(values: tuple[Value, ...]) -> str:
    items = list(map(_literal, values))
    if len(line := ", ".join(items)) <= _LIST_WIDTH:
        return f"({line})"
    return "(\n" + "".join(f"{_INDENT}{item},\n" for item in items) + ")"
