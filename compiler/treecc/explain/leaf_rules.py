"""Writes the rule of every leaf in one pass, which stays quick for a tree of any size."""

from __future__ import annotations

import math
from collections.abc import Iterator

from treecc._support.text import visible
from treecc.explain.conditions import (
    NEARLY_ZERO,
    Bound,
    Path,
    bound_at,
    leaf_paths,
    range_symbols,
    short_threshold,
)
from treecc.explain.routes import Routes
from treecc.ir import ModelIR, Node, Tree

# The lower and upper bound of a column, where it has them, and whether it may be missing.
Range = tuple[Bound | None, Bound | None, bool]

_ANY_NUMBER: Range = None, None, True


def shown_rules(model: ModelIR, tree: Tree, routes: Routes) -> Iterator[tuple[Node, str]]:
    """Yield each shown leaf from left to right, with the text that `routes.rule` gives its path.

    Most splits cut a number in two. On a column that has only such splits, a path is just a pair
    of bounds, each of which is written once. Other columns take the general way, by value sets.
    """
    nodes, plain = tree.nodes, _plainly_cut_columns(tree)
    # Each node comes with the conditions on the way to it, and their terms, both by column.
    stack: list[tuple[Node, Path, dict[str, Range], dict[str, str]]] = [(tree.root, {}, {}, {})]
    while stack:
        node, path, ranges, terms = stack.pop()
        name = node.feature
        if name is None:
            yield node, " AND ".join(terms.values()) or "TRUE"
        elif name not in plain:
            for child, _, below in reversed(routes.steps(node, path)):
                stack.append((child, below, ranges, {**terms, name: routes.term(below[name])}))
        else:
            feature, branches = model.feature_named[name], tree.branches(node)
            low, high, may_be_missing = ranges.get(name, _ANY_NUMBER)
            may_be_missing = may_be_missing and routes.names_missing(node)
            cut: Bound | None = None
            own: Range
            for child_id, values in reversed(list(branches.items())):
                ((start, end),) = values.intervals
                is_low_side = end < math.inf
                if cut is None:
                    exact = end if is_low_side else start
                    shown = short_threshold(feature, routes.with_rounding(node), exact)
                    cut = bound_at(feature, shown)
                is_missing = may_be_missing and values.missing
                if is_low_side:
                    tighter = high if high and high.value < cut.value else cut
                    own = low, tighter, is_missing
                else:
                    tighter = low if low and low.value > cut.value else cut
                    own = tighter, high, is_missing
                term = _range_term(plain[name], *own)
                stack.append((nodes[child_id], path, {**ranges, name: own}, {**terms, name: term}))


def leaf_rules(model: ModelIR, tree: int = 0) -> dict[int, str]:
    """Return the rule of every leaf by its id, from left to right, including leaves not shown."""
    routes = Routes(model, model.trees[tree])
    shown = {leaf.id: rule for leaf, rule in shown_rules(model, model.trees[tree], routes)}
    if len(shown) == model.trees[tree].n_leaves:
        return shown
    return {
        leaf.id: shown.get(leaf.id) or routes.rule(path)
        for leaf, path in leaf_paths(model, model.trees[tree], short=True)
    }


def _range_term(name: str, low: Bound | None, high: Bound | None, is_missing: bool) -> str:
    """Write a range as one term of a rule."""
    if low and high and low.value >= high.value:
        return f"{name} is missing" if is_missing else f"{name} has no possible value"
    text = range_symbols(name, low, high)
    return f"({text} or missing)" if is_missing else text


def _plainly_cut_columns(tree: Tree) -> dict[str, str]:
    """Return the shown name of each column whose splits all have one threshold and two branches."""
    arrays = tree.arrays
    # A threshold next to zero may be one edge of a branch for zero alone.
    is_plain = (abs(arrays.threshold) > NEARLY_ZERO) | (arrays.threshold == 0)
    is_plain &= (abs(arrays.threshold) < math.inf) & arrays.starts_node()
    is_plain &= (arrays.missing == arrays.low) | (arrays.missing == arrays.high)
    others = set(arrays.feature[~is_plain].tolist())
    return {f.name: visible(f.name) for i, f in enumerate(tree.features) if i not in others}
