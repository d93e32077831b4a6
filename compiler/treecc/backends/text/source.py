"""Writes a tree as source for a person to edit, which `ir.tree_source` reads back."""

from __future__ import annotations

import ast
import keyword
import math
import operator
import textwrap
import unicodedata
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import NamedTuple

from treecc._support.templating import render
from treecc._support.text import amount, counted, percent, visible
from treecc.errors import TreeccError, option
from treecc.explain.conditions import strict_bound
from treecc.explain.training_rows import TrainingRates
from treecc.ir import Branches, Feature, Interval, ModelIR, Node, Output, Value, ValueSet
from treecc.ir.parsing import datetime_at
from treecc.ir.tree_source import COLUMN, GROW, LEAF, MISSING, PRAGMA, PRAGMA_OPTIONS
from treecc.lowering.passes import optimise
from treecc.options.algorithms import DEFAULT_ALGORITHM, algorithm_of
from treecc.options.training import decision_of, orders_of

_INDENT = "    "
_LIST_WIDTH = 72
_MAX_VALUES_IN_COMMENT = 6
_NEAR_TIE = 1e-9  # sums of weights may differ by this share when they are added up again


def emit(model: ModelIR) -> str:
    """Return the source of a single tree."""
    if not model.is_single_tree:
        raise TreeccError(
            f"only a single tree has a source; {option('teacher')} shrinks this model to one"
        )
    pragmas = _pragmas(model)
    text = render(
        "source/tree.jinja",
        target=visible(model.output.name),
        pragmas=[f"{PRAGMA} {name} = {_literal(value)}" for name, value in pragmas.items()],
        lines=_lines(optimise(model, preserve="leaves"), _pinned_leaves(model)),
    )
    try:
        ast.parse(text)
    except (SyntaxError, RecursionError, MemoryError):
        raise TreeccError(
            "this tree is too deep, or a split too wide, for Python's parser to read its source"
        ) from None
    return text


def _pragmas(model: ModelIR) -> dict[str, object]:
    """Return the options that training from the source needs to give the same answers."""
    asked = dict(model.origin.options)
    algorithm = asked.get("algorithm", "cart")  # an imported tree's values are not smoothed
    pragmas = {name: asked.get(name) for name in PRAGMA_OPTIONS} | decision_of(model.output)
    pragmas["ordered"] = orders_of(model)
    pragmas["algorithm"] = None if algorithm == DEFAULT_ALGORITHM else algorithm
    return {name: value for name, value in pragmas.items() if value is not None}


def _pinned_leaves(model: ModelIR) -> set[int]:
    """Return the ids of the leaves whose label has to be written out to survive a recount.

    C4.5 counted parts of the rows that have missing values, and a student has its teacher's
    estimates, so counting whole rows may give another label. And under weights, rounding decides
    a tie.
    """
    output, options, tree = model.output, model.origin.options, model.trees[0]
    if not output.is_classifier:
        return set()
    is_weighted = "weight" in options or "class_weight" in options
    # Smoothing and pooling are done again after a recount, and can move a label as they did before.
    algorithm = algorithm_of(model.origin)
    is_smoothed = algorithm and algorithm.smooths_leaves and (output.cutoffs or output.costs)
    follows_shares = not (is_smoothed or "monotone" in options)
    shares = _recounted_shares(model) if follows_shares else {}
    pinned = set()
    for leaf in (node for node in tree.nodes.values() if node.is_leaf):
        estimates = [leaf.value, shares[leaf.id]] if leaf.id in shares else [leaf.value]
        if is_weighted:
            estimates += [near for estimate in estimates for near in _nudged(estimate, output)]
        if len({output.label_index(estimate) for estimate in estimates}) > 1:
            pinned.add(leaf.id)
    return pinned


def _recounted_shares(model: ModelIR) -> dict[int, Sequence[float]]:
    """Return the weighted class shares of each node's training rows, where the model records them.

    A node without rows has its parent's.
    """
    tree, rates = model.trees[0], TrainingRates(model, 0)
    factors = _class_factors(model, rates.label_weights(tree.root) or ())
    shares: dict[int, Sequence[float]] = {}
    for node, branches in tree.adjacency():
        weights = list(map(operator.mul, rates.label_weights(node) or (), factors))
        if any(weights):
            total = sum(weights)
            shares[node.id] = [weight / total for weight in weights]
        if node.id in shares:
            shares |= {child: shares[node.id] for child in branches if tree.nodes[child].rows == 0}
    return shares


def _class_factors(model: ModelIR, totals: Sequence[float]) -> list[float]:
    """Return the class weights, up to a common factor, given each label's total weight."""
    asked = model.origin.options.get("class_weight") or {}
    if asked == "balanced":
        return [1 / total if total else 0.0 for total in totals]
    by_position = {model.output.label_position(label): factor for label, factor in asked.items()}
    return [by_position.get(position, 1.0) for position in range(len(totals))]


def _nudged(probabilities: Sequence[float], output: Output) -> Iterator[Sequence[float]]:
    """Yield the probabilities moved very slightly toward their label, and away from it."""
    label = output.label_index(probabilities)
    for step in (_NEAR_TIE, -_NEAR_TIE):
        yield [p * (1 + step if k == label else 1 - step) for k, p in enumerate(probabilities)]


class _Block(NamedTuple):
    """A subtree that is still to be written."""

    node: Node
    indent: str
    keyword: str = "if"  # "elif" where its test continues its parent's chain


def _lines(model: ModelIR, pinned: Container[int]) -> Iterator[str]:
    """Yield the tree's lines. The `pinned` leaves get their answer in place of the word `leaf`."""
    tree = model.trees[0]
    stack: list[_Block | str] = [_Block(tree.root, "")]
    while stack:
        item = stack.pop()
        if isinstance(item, str):
            yield item
        elif item.node.is_leaf:
            leaf = item.node
            is_written = leaf.override is not None or leaf.id in pinned
            answer = _literal(model.prediction_at(leaf)) if is_written else LEAF
            yield f"{item.indent}{answer}  # {_leaf_comment(model, leaf)}"
        else:
            stack += reversed(_clauses(model, item))


def _clauses(model: ModelIR, block: _Block) -> list[_Block | str]:
    """Return a split's lines, each followed by the block under it."""
    (node, indent, word), tree = block, model.trees[0]
    feature, branches = model.feature_named[str(node.feature)], tree.branches(node)
    # `else` takes the unseen values, which no test can list, or otherwise the missing ones.
    last = max(branches, key=lambda child: (branches[child].unseen, branches[child].missing))
    items: list[_Block | str] = []
    for child, test in _tests(feature, branches, last):
        items.append(textwrap.indent(f"{word} {test}:", indent, lambda line: True))
        items.append(_Block(tree.nodes[child], indent + _INDENT))
        word = "elif"
    rest = tree.nodes[last]
    # An `elif` on the same column would be read back as a further branch of this split.
    if rest.feature in (None, node.feature):
        comment = _else_comment(feature, branches[last])
        return [*items, f"{indent}else:{comment}", _Block(rest, indent + _INDENT)]
    return [*items, _Block(rest, indent, "elif")]


def _leaf_comment(model: ModelIR, leaf: Node) -> str:
    """Return a leaf's rows, rate and answer, in words."""
    output = model.output
    facts = [] if leaf.rows is None else [counted(leaf.rows, "row")]
    if not output.is_classifier:
        facts.append(f"mean {amount(leaf.value[0])}")
    elif leaf.rows != 0:
        weights = leaf.counts or leaf.value
        shown = model.positive_index if len(weights) == 2 else weights.index(max(weights))
        facts.append(f"{percent(weights[shown] / (sum(weights) or 1))} {output.label_texts[shown]}")
    if leaf.pooled:
        facts.append("pooled")
    if leaf.override is not None:
        facts.append("override")
    elif output.is_classifier:
        facts.append(f"answers {output.label_texts[output.label_index(leaf.value)]}")
    return visible(", ".join(facts))


def _else_comment(feature: Feature, values: ValueSet) -> str:
    """Return a comment that lists the known categories which take `else`, if there are any."""
    listed = feature.in_order(values.categories)
    more = ", ..." if len(listed) > _MAX_VALUES_IN_COMMENT else ""
    named = ", ".join(map(str, listed[:_MAX_VALUES_IN_COMMENT]))
    return visible(f"  # {named}{more}") if listed else ""


def _tests(feature: Feature, branches: Branches, last: int) -> Iterator[tuple[int, str]]:
    """Yield each child but `last` with the text of its test."""
    name, floor = _name(feature.name), -math.inf  # earlier tests took every number up to `floor`
    for child, values in branches.items():
        if child == last:
            continue
        terms = []
        for low, high in values.intervals:
            if low == floor:  # no lower bound is needed
                terms.append(_within(feature, name, (-math.inf, high), floor))
                floor = high
            else:
                terms.append(_within(feature, name, (low, high), floor))
        if len(values.categories) == 1:
            terms.append(f"{name} == {_literal(values.categories[0])}")
        elif values.categories:
            terms.append(f"{name} in {_tuple(feature.in_order(values.categories))}")
        if values.missing:
            terms.append(f"{name} is {MISSING}")
        yield child, " or ".join(terms)


def _within(feature: Feature, name: str, interval: Interval, floor: float) -> str:
    """Return the test that a number lies in `interval`, given that it is above `floor`."""
    low, high = interval
    if high == math.inf:
        if low == -math.inf == floor:
            return f"{name} is not {MISSING}"
        is_strict, bound = _bound(feature, max(low, floor))
        return f"{name} {'>=' if is_strict else '>'} {bound}"
    is_strict, bound = _bound(feature, high)
    test = f"{name} {'<' if is_strict else '<='} {bound}"
    if low == -math.inf:
        return test
    is_strict, bound = _bound(feature, low)
    return f"{bound} {'<=' if is_strict else '<'} {test}"


def _bound(feature: Feature, threshold: float) -> tuple[bool, str]:
    """Return whether to write the first number above the threshold, and the text of the bound."""
    if feature.time_unit:
        return False, _literal(str(datetime_at(feature, threshold)))
    above = strict_bound(feature, threshold)
    return above is not None, repr(float(threshold if above is None else above)).removesuffix(".0")


def _name(column: str) -> str:
    """Return a column's name as an identifier if it can be one, or else as `column("...")`."""
    # Python's parser would change an identifier that is not in this normal form.
    is_plain = column.isidentifier() and unicodedata.is_normalized("NFKC", column)
    if is_plain and not keyword.iskeyword(column) and column not in (LEAF, GROW, MISSING, COLUMN):
        return column
    return f"{COLUMN}({_literal(column)})"


def _literal(value: object) -> str:
    """Return a value as a Python literal, with double quotes where possible."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_literal(k)}: {_literal(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_literal, value)) + "]"
    text = repr(value)
    if isinstance(value, str):
        return text if '"' in value else f'"{text[1:-1]}"'
    return text.replace("inf", "1e999")


def _tuple(values: tuple[Value, ...]) -> str:
    """Return several values as a tuple, one to a line if they are long."""
    items = list(map(_literal, values))
    if len(line := ", ".join(items)) <= _LIST_WIDTH:
        return f"({line})"
    return "(\n" + "".join(f"{_INDENT}{item},\n" for item in items) + ")"
