"""Exact SHAP values of a model's scores: path-dependent TreeSHAP (Lundberg and others, 2018).

A column that is left out of a coalition sends a row down every branch, in proportion to the
training rows that took it. Take one leaf, and a column j that its path tests. Let `share[j]` be
the product of those proportions along the path, and `follows[j]` 1 if the row passes all the
path's tests of j, or else 0. With

    factor[j](t) = (1 - t) * share[j] + t * follows[j]

the leaf adds this to the SHAP value of column i:

    value * (follows[i] - share[i]) * integral from 0 to 1 of the product of factor[j](t), j != i

The integrand is a polynomial, so Gauss-Legendre quadrature is exact with half as many points as
the path has columns. The products at those points are shared by all the leaves below a node.
A tree therefore costs one depth-first pass, whose inner loops run over a block of rows.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treecc._support.jit import Kernel, expect_work, jitable
from treecc._support.quadrature import gauss_legendre
from treecc._support.threads import thread_map
from treecc.errors import TreeccError, option, option_name
from treecc.ir import Link, ModelIR, Tree, Value
from treecc.ir.arrays import NO_NODE, TreeArrays, concatenate
from treecc.runtime.predictor import Predictor
from treecc.tables.dataset import Column

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

_BLOCK_ROWS = 256
_MAX_STACK_NUMBERS = 4_000_000  # a very deep tree gets smaller blocks instead
_MAX_BLOCKS_PER_TASK = 8
_STEPS_PER_TASK = 50_000_000  # Ctrl-C has to wait for a task, so a large forest gets fewer blocks


class ShapValues:
    """Works out a model's SHAP values, for any number of calls. Threads can share it."""

    def __init__(self, model: ModelIR) -> None:
        self._model = model
        self._forests: dict[int, _Forest] = {}  # by score

    def label_position(self, label: Value | None) -> int:
        """Return the position of the label to explain, or refuse if the model cannot be."""
        model, output = self._model, self._model.output
        if any(tree.n_leaves > 1 and _cover(tree.arrays) is None for tree in model.trees):
            raise TreeccError(
                "SHAP values need the training rows at each node, which this model does not "
                "record; if it was imported by an earlier version, import it again"
            )
        if not output.is_classifier:
            if label is not None:
                raise TreeccError(f"{option_name('label')} needs a classifier")
            return 0
        if label is not None:
            return output.label_position(label)
        if len(output.labels) > 2:
            raise TreeccError(f"with more than two labels, say which to explain: {option('label')}")
        return len(output.labels) - 1 if output.positive is None else output.positive

    def column_names(self) -> list[str]:
        """Return the names of the features, and then "base"."""
        base = "base"
        while base in self._model.feature_named:
            base += "_"
        return [*self._model.feature_named, base]

    def of_label(self, columns: Mapping[str, Column], n_rows: int, label: int) -> Floats:
        """Return an array (rows, features + 1), whose last column is the expected score.

        Each row adds up to the label's score, before the link function.
        """
        model = self._model
        tested, base = self._of_tested(columns, n_rows, label)
        positions = {name: position for position, name in enumerate(model.feature_named)}
        values = np.zeros((len(positions) + 1, n_rows))
        values[[positions[feature.name] for feature in model.tested_features]] = tested
        values[-1] = base
        return values.T

    def of_answers(
        self, columns: Mapping[str, Column], n_rows: int
    ) -> tuple[NDArray[np.intp], Floats]:
        """Return each row's predicted label, and its values as an array (rows, tested features)."""
        labels = np.zeros(n_rows, np.intp)
        if self._model.output.is_classifier:
            labels = self._predictor.label_indices(columns, n_rows)
        values = np.empty((n_rows, len(self._model.tested_features)))
        for label in np.unique(labels).tolist():
            rows = np.flatnonzero(labels == label)
            cells = {name: column[rows] for name, column in columns.items()}
            values[rows] = self._of_tested(cells, len(rows), label)[0].T
        return labels, values

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self._model)

    def _of_tested(
        self, columns: Mapping[str, Column], n_rows: int, label: int
    ) -> tuple[Floats, float]:
        """Return the values as an array (tested features, rows), and the expected score."""
        model, output = self._model, self._model.output
        score, sign = label, 1.0
        if output.is_classifier and output.link is Link.SIGMOID:
            # The only score is the log-odds of the second label.
            score, sign = 0, 1.0 if label else -1.0
        if score not in self._forests:
            self._forests[score] = _lay_out(model, score)
        forest = self._forests[score]
        values = np.zeros((len(model.tested_features), n_rows))
        depth, n_points = forest.max_depth, forest.max_points
        block = max(1, min(_BLOCK_ROWS, n_rows, _MAX_STACK_NUMBERS // ((depth + 1) * n_points)))
        steps_per_row = len(forest.column) * n_points
        n_blocks = max(1, min(_MAX_BLOCKS_PER_TASK, _STEPS_PER_TASK // (block * steps_per_row)))
        rows_per_task = block * n_blocks

        def explain(start: int) -> None:
            rows = slice(start, start + rows_per_task)
            cells = np.array([columns[f.name][rows] for f in model.tested_features], np.float64)
            found = np.zeros_like(cells)
            _add_shap_values(forest, cells, block, found)
            values[:, rows] = sign * found + 0.0  # which leaves no negative zero

        if depth:
            expect_work(n_rows * steps_per_row)
            thread_map(explain, range(0, n_rows, rows_per_task), None)
        return values, sign * forest.expected_score


class _Forest(NamedTuple):
    """The trees that add to one score, end to end. Arrays are by entry, as in `TreeArrays`."""

    column: Ints  # a position among the tested features; NO_NODE at a leaf
    threshold: Floats  # NaN at a categorical split
    low: Ints
    high: Ints
    missing: Ints
    route_start: Ints
    route_code: Ints
    route_child: Ints
    continues: NDArray[np.bool_]  # whether the next entry is another threshold of the same split
    child_start: Ints  # the children of entry i are children[child_start[i] : child_start[i + 1]]
    children: Ints
    share: Floats  # of its parent's training rows
    value: Floats  # what a leaf adds to the score; 0 at a split
    roots: Ints
    point_start: Ints  # by tree, where its quadrature rule starts in `points` and `weights`
    points: Floats
    weights: Floats
    max_depth: int
    max_points: int
    max_categories: int
    expected_score: float


def _lay_out(model: ModelIR, score: int) -> _Forest:
    """Return the trees that add to a score, in the form that the kernel takes."""
    trees = [tree for tree in model.trees if tree.score_index in (None, score)] or model.trees[:1]
    joined = concatenate([tree.arrays for tree in trees])
    is_node = np.concatenate([tree.arrays.starts_node() for tree in trees])
    entries, roots = np.arange(len(is_node)), np.array(joined.roots)
    first_entry = np.maximum.accumulate(np.where(is_node, entries, 0))
    parents = first_entry[joined.parents()]
    children = np.flatnonzero(is_node & (parents != entries))
    children = children[parents[children].argsort(kind="stable")]

    # Where a split records no rows, its branches count alike.
    cover = np.concatenate([_cover_or_zeros(tree.arrays) for tree in trees])[children]
    totals = np.bincount(parents[children], cover)[parents[children]]
    n_siblings = np.bincount(parents[children])[parents[children]]
    share = np.ones(len(entries))
    share[children] = np.divide(cover, totals, out=1 / n_siblings, where=totals > 0)

    value = np.concatenate([_leaf_values(model, tree, score) for tree in trees])
    base = model.output.base_scores[score] if model.output.base_scores else 0.0
    expected = base / model.divisor + float(
        (value * _along_paths(np.multiply, share, parents)).sum()
    )

    n_columns = np.maximum.reduceat(_columns_above(joined.feature, parents), roots).tolist()
    points, weights = zip(*map(gauss_legendre, n_columns), strict=True)
    tested = {feature.name for feature in model.tested_features}
    positions = np.cumsum([feature.name in tested for feature in model.features]) - 1
    routing = joined.low, joined.high, joined.missing
    routes = joined.route_start, joined.route_code, joined.route_child
    low, high, missing = (array.astype(np.int64) for array in routing)
    route_start, route_code, route_child = (array.astype(np.int64) for array in routes)
    return _Forest(
        column=np.append(positions, NO_NODE).astype(np.int64)[joined.feature],
        threshold=joined.threshold.copy(),
        low=low,
        high=high,
        missing=missing,
        route_start=route_start,
        route_code=route_code,
        route_child=route_child,
        continues=np.append(~is_node[1:], False),
        child_start=parents[children].searchsorted(np.arange(len(entries) + 1)),
        children=children,
        share=share,
        value=value,
        roots=roots,
        point_start=np.cumsum([0, *map(len, points)]),
        points=np.concatenate(points),
        weights=np.concatenate(weights),
        max_depth=max(tree.depth for tree in trees),
        max_points=max(map(len, points)),
        max_categories=max((len(f.categories) for f in model.tested_features), default=0),
        expected_score=expected,
    )


def _cover(arrays: TreeArrays) -> NDArray[Any] | None:
    """Return the weight of the training rows at each entry, or None if the tree has no record."""
    return arrays.rows if arrays.weight is None else arrays.weight


def _cover_or_zeros(arrays: TreeArrays) -> Floats:
    cover = _cover(arrays)
    return np.zeros(len(arrays.feature)) if cover is None else np.where(cover > 0, cover, 0.0)


def _leaf_values(model: ModelIR, tree: Tree, score: int) -> Floats:
    """Return what each entry of a tree adds to a score."""
    arrays = tree.arrays
    if tree.score_index not in (None, score):
        return np.zeros(len(arrays.feature))
    values = arrays.value[:, score if tree.score_index is None else 0]
    if arrays.override is not None and not model.output.is_classifier:
        values = np.where(np.isnan(arrays.override), values, arrays.override)
    return np.where(arrays.feature == NO_NODE, values * tree.weight / model.divisor, 0.0)


def _columns_above(feature: NDArray[np.int32], parents: Ints) -> NDArray[Any]:
    """Return for each node how many different columns the path to it tests."""
    is_new = parents != np.arange(len(parents))  # whether its parent is the first to test one
    nodes = np.flatnonzero(is_new)
    ancestors = parents[nodes]
    while len(nodes):
        has_parent = parents[ancestors] != ancestors
        nodes, ancestors = nodes[has_parent], parents[ancestors[has_parent]]
        is_repeat = feature[ancestors] == feature[parents[nodes]]
        is_new[nodes[is_repeat]] = False
        nodes, ancestors = nodes[~is_repeat], ancestors[~is_repeat]
    return _along_paths(np.add, is_new.astype(np.int64), parents)


def _along_paths(combine: np.ufunc, by_node: NDArray[Any], parents: Ints) -> NDArray[Any]:
    """Return the sums or products of the nodes' numbers from the root down, by pointer jumping.

    A root is its own parent, so its number must be one that changes nothing: 0, or 1.
    """
    above = parents
    while (above != above[above]).any():
        by_node, above = combine(by_node, by_node[above]), above[above]
    return by_node


@Kernel
def _add_shap_values(forest: _Forest, cells: Floats, block: int, found: Floats) -> None:
    """Add the SHAP values of `cells` to `found`. Both are (tested features, rows).

    The stack has a level for each node on the current path, the root being level 0.
    """
    n_levels = forest.max_depth + 1
    nodes, next_child = np.zeros(n_levels, np.int64), np.zeros(n_levels, np.int64)
    # By column, the deepest level whose branch tests it. Level 0 stands for no test.
    last_test, previous_test = np.zeros(len(cells), np.int64), np.zeros(n_levels, np.int64)
    # For the column that leads to a level, over all its tests down to there.
    share, follows = np.ones(n_levels), np.ones((n_levels, block))
    taken = np.empty((n_levels, block), np.int64)  # the child that each row goes to
    # At each point, the product of the factors, and its sum over the leaves times their values.
    products = np.empty((n_levels, forest.max_points, block))
    sums = np.zeros((n_levels, forest.max_points, block))
    child_of_code = np.full(forest.max_categories + 2, NO_NODE, np.int64)
    values, totals = np.empty((len(cells), block)), np.empty((len(cells), block))

    for start in range(0, cells.shape[1], block):
        size = min(block, cells.shape[1] - start)
        for column in range(len(cells)):
            for row in range(size):
                values[column, row], totals[column, row] = cells[column, start + row], 0.0
        for tree in range(len(forest.roots)):
            first_point = forest.point_start[tree]
            n_points = forest.point_start[tree + 1] - first_point
            for point in range(n_points):
                for row in range(size):
                    products[0, point, row] = forest.weights[first_point + point]
            level = 0
            nodes[0] = forest.roots[tree]
            next_child[0] = forest.child_start[nodes[0]]
            while True:
                node, position = nodes[level], next_child[level]
                has_child_left = position < forest.child_start[node + 1]
                if has_child_left:  # go down to that child
                    if position == forest.child_start[node]:
                        _route(forest, node, values, size, child_of_code, taken, level)
                    next_child[level] += 1
                    child, column = forest.children[position], forest.column[node]
                    level += 1
                    nodes[level], next_child[level] = child, forest.child_start[child]
                    previous = previous_test[level] = last_test[column]
                    last_test[column] = level
                    share[level] = share[previous] * forest.share[child]
                    for row in range(size):
                        is_taken = taken[level - 1, row] == child
                        follows[level, row] = follows[previous, row] if is_taken else 0.0
                    value = forest.value[child]
                    for point in range(n_points):
                        # The column's new factor over its previous one, in each of three cases.
                        t = forest.points[first_point + point]
                        previous_factor = (1 - t) * share[previous] + t
                        if_left_before = forest.share[child]
                        if_leaves_here = (1 - t) * share[level] / previous_factor
                        if_follows = ((1 - t) * share[level] + t) / previous_factor
                        for row in range(size):
                            ratio = if_leaves_here if follows[previous, row] else if_left_before
                            ratio = if_follows if follows[level, row] else ratio
                            product = products[level - 1, point, row] * ratio
                            products[level, point, row] = product
                            sums[level, point, row] = product * value
                elif level > 0:  # credit the node's leaves to its column, and go up
                    column, previous = forest.column[nodes[level - 1]], previous_test[level]
                    for point in range(n_points):
                        # (follows - share) / factor, less that of the column's previous test,
                        # which is credited with these leaves too.
                        t = forest.points[first_point + point]
                        before = (1 - share[previous]) / ((1 - t) * share[previous] + t)
                        if_leaves_here = -1 / (1 - t) - before
                        if_follows = (1 - share[level]) / ((1 - t) * share[level] + t) - before
                        for row in range(size):
                            credit = if_leaves_here if follows[previous, row] else 0.0
                            credit = if_follows if follows[level, row] else credit
                            totals[column, row] += sums[level, point, row] * credit
                            sums[level - 1, point, row] += sums[level, point, row]
                    last_test[column] = previous
                    level -= 1
                else:
                    break
        for column in range(len(cells)):
            for row in range(size):
                found[column, start + row] += totals[column, row]


@jitable
def _route(
    forest: _Forest,
    split: int,
    values: Floats,
    size: int,
    child_of_code: Ints,
    taken: Ints,
    level: int,
) -> None:
    """Set `taken[level]` to the child of `split` that each row of the block goes to.

    `child_of_code` is scratch space that holds NO_NODE between calls. It is indexed by a
    category's code plus 1, since the code of a missing value is -1.
    """
    column = forest.column[split]
    if np.isnan(forest.threshold[split]):
        routes = range(forest.route_start[split], forest.route_start[split + 1])
        child_of_code[0], unlisted = forest.missing[split], forest.high[split]
        for route in routes:
            child_of_code[forest.route_code[route] + 1] = forest.route_child[route]
        for row in range(size):
            child = child_of_code[int(values[column, row]) + 1]
            taken[level, row] = unlisted if child == NO_NODE else child
        for route in routes:
            child_of_code[forest.route_code[route] + 1] = NO_NODE
        return
    entry = split
    while entry == split or forest.continues[entry - 1]:
        threshold, missing = forest.threshold[entry], forest.missing[entry]
        low, high = forest.low[entry], forest.high[entry]
        for row in range(size):
            value = values[column, row]
            side = low if value <= threshold else high
            child = missing if np.isnan(value) else side
            if entry == split or taken[level, row] == entry:
                taken[level, row] = child
        entry += 1
