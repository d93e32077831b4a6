"""Lays a model's trees out as the attributes of ONNX's `TreeEnsemble`, whose splits are binary."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treecc.ir import Feature, ModelIR, Tree
from treecc.ir.arrays import NO_NODE

_BRANCH_LEQ, _SUM = 0, 1


class _Pointer(NamedTuple):
    """Where a branch leads: a position among the leaves, or among the tests."""

    is_leaf: bool
    position: int


class _BinaryTest(NamedTuple):
    """`input <= threshold`. The input is a column, or the branch looked up for its code."""

    column: int
    threshold: float
    if_true: _Pointer
    if_false: _Pointer
    missing_passes: bool = False
    lookup: int | None = None  # its position among the column's lookups


class TreeTable:
    """The tests and leaves of all trees. `features` are the columns, in the order of the inputs.

    An ONNX leaf adds one number to one target. If each of the model's leaves holds one value, the
    targets are the scores. Otherwise, and for a single tree, `gives_leaves` is true: each tree has
    a target, which receives the leaf's position in the tree's arrays. If `strict`, one more target
    counts the tests that met a missing value.
    """

    def __init__(self, model: ModelIR, features: Sequence[Feature], strict: bool) -> None:
        self._features, self._strict = features, strict
        self._column_of = {feature.name: column for column, feature in enumerate(features)}
        has_vectors = any(tree.arrays.value.shape[1] > 1 for tree in model.trees)
        self.gives_leaves = model.is_single_tree or has_vectors
        self.refusals_target = len(model.trees) if self.gives_leaves else model.output.n_scores
        self._tests: list[_BinaryTest] = []
        self._leaves: list[tuple[int, float]] = []  # the target, and what is added to it
        # By column, the distinct lookups from its code to a branch, each with its position.
        self._lookups: dict[int, dict[bytes, int]] = defaultdict(dict)
        # By ordered column, the thresholds of its splits that have several. A number's code is how
        # many of them lie below it. Such a split may send two intervals to one child, and ONNX
        # lets no two tests lead to the same subtree.
        self.multiway_thresholds = _thresholds_of_multiway_splits(model, self._column_of)
        self._roots = [self._add_tree(tree, number) for number, tree in enumerate(model.trees)]
        for root in self._roots:
            self._distinguish_sides(root)

    @property
    def branch_tables(self) -> dict[int, NDArray[Any]]:
        """By column, the branch that each code takes in each lookup, of shape (codes, lookups).

        The rows that the codes pick follow the columns as further inputs. A category's code counts
        from 1, since 0 is for unseen ones. The last row is for missing values.
        """
        tables = {}
        for column, lookups in self._lookups.items():
            table = np.array([np.frombuffer(lookup, np.uint32) for lookup in lookups]).T
            tables[column] = table.astype(np.min_scalar_type(table.max()))
        return tables

    def attributes(self) -> dict[str, Any]:
        """Return the operator's attributes. An array stands for a tensor."""
        first_input, n_inputs = {}, len(self._features)
        for column, lookups in self._lookups.items():
            first_input[column] = n_inputs
            n_inputs += len(lookups)
        tests_in_order = self._tests[::-1]

        def input_of(test: _BinaryTest) -> int:
            if test.lookup is None:
                return test.column
            return first_input[test.column] + test.lookup

        return {
            "n_targets": self.refusals_target + int(self._strict),
            "aggregate_function": _SUM,
            "tree_roots": list(map(self._written, self._roots)),
            "nodes_modes": np.full(len(tests_in_order), _BRANCH_LEQ, np.uint8),
            "nodes_featureids": list(map(input_of, tests_in_order)),
            "nodes_splits": np.array([test.threshold for test in tests_in_order], np.float64),
            "nodes_missing_value_tracks_true": [int(t.missing_passes) for t in tests_in_order],
            "nodes_truenodeids": [self._written(test.if_true) for test in tests_in_order],
            "nodes_trueleafs": [int(test.if_true.is_leaf) for test in tests_in_order],
            "nodes_falsenodeids": [self._written(test.if_false) for test in tests_in_order],
            "nodes_falseleafs": [int(test.if_false.is_leaf) for test in tests_in_order],
            "leaf_targetids": [target for target, _ in self._leaves],
            "leaf_weights": np.array([weight for _, weight in self._leaves], np.float64),
        }

    def _add_tree(self, tree: Tree, number: int) -> _Pointer:
        """Add a tree from its leaves up, and return its root."""
        arrays = tree.arrays
        starts = np.flatnonzero(arrays.starts_node()).tolist()
        added: dict[int, _Pointer] = {}  # by entry
        for entry, end in reversed(list(pairwise([*starts, len(arrays.feature)]))):
            if arrays.feature[entry] != NO_NODE:
                added[entry] = self._add_split(tree, range(entry, end), added)
            elif self.gives_leaves:
                added[entry] = self._add_leaf(number, entry)
            else:
                value = tree.weight * arrays.value[entry, 0]
                added[entry] = self._add_leaf(tree.score_index or 0, value)
        root = added[0]
        if root.is_leaf:  # a root must be a test, so this one has the leaf on both sides
            return self._add_test(_BinaryTest(0, 0.0, root, root))
        return root

    def _distinguish_sides(self, root: _Pointer) -> None:
        """Copy a root's leaf if the root's two sides would be written as the same number.

        Before version 1.24, onnxruntime takes such a root for a leaf, and answers wrongly.
        """
        test = self._tests[root.position]
        while self._written(test.if_true) == self._written(test.if_false):
            if test.if_true.is_leaf:
                test = test._replace(if_true=self._add_leaf(*self._leaves[test.if_true.position]))
            else:
                test = test._replace(if_false=self._add_leaf(*self._leaves[test.if_false.position]))
        self._tests[root.position] = test

    def _written(self, pointer: _Pointer) -> int:
        """Return a position as the file has it. There, unlike here, parents come first."""
        return pointer.position if pointer.is_leaf else len(self._tests) - 1 - pointer.position

    def _add_split(self, tree: Tree, entries: range, added: dict[int, _Pointer]) -> _Pointer:
        """Add the split that has these entries, given its children."""
        arrays, entry = tree.arrays, entries.start
        column = self._column_of[tree.features[arrays.feature[entry]].name]
        feature, missing = self._features[column], arrays.missing[entry]
        if not feature.is_ordered:
            routes = slice(arrays.route_start[entry], arrays.route_start[entry + 1])
            children = np.full(len(feature.categories) + 1, arrays.high[entry])
            children[arrays.route_code[routes] + 1] = arrays.route_child[routes]
            split = self._add_code_split(column, np.append(children, missing), added)
        elif len(entries) > 1:
            children = np.append(arrays.low[entries], arrays.high[entries[-1]])
            tops = np.append(self.multiway_thresholds[column], math.inf)
            children = children[arrays.threshold[entries].searchsorted(tops)]
            split = self._add_code_split(column, np.append(children, missing), added)
        else:
            low, high = arrays.low[entry], arrays.high[entry]
            threshold = arrays.threshold[entry]
            split = self._add_test(
                _BinaryTest(column, threshold, added[low], added[high], missing == low)
            )
            if missing not in (low, high):
                split = self._add_missing_test(column, split, added[missing])
        if self._strict:
            refusal = self._add_leaf(self.refusals_target, 1.0)
            split = self._add_missing_test(column, split, refusal)
        return split

    def _add_code_split(
        self, column: int, child_by_code: NDArray[Any], added: dict[int, _Pointer]
    ) -> _Pointer:
        """Add a split on a column's code: a lookup of the branch, and a binary search for that."""
        children, branch_by_code = np.unique(child_by_code, return_inverse=True)
        lookups = self._lookups[column]
        lookup = lookups.setdefault(branch_by_code.astype(np.uint32).tobytes(), len(lookups))
        groups = list(enumerate(added[child] for child in children.tolist()))
        while len(groups) > 1:
            # Each group is its lowest branch and its test. Neighbours are joined in pairs.
            joined = []
            for (lowest, lower), (boundary, upper) in zip(groups[::2], groups[1::2], strict=False):
                test = _BinaryTest(column, boundary - 0.5, lower, upper, lookup=lookup)
                joined.append((lowest, self._add_test(test)))
            groups = joined + groups[2 * len(joined) :]
        return groups[0][1]

    def _add_leaf(self, target: int, weight: float) -> _Pointer:
        self._leaves.append((target, weight))
        return _Pointer(True, len(self._leaves) - 1)

    def _add_missing_test(
        self, column: int, if_present: _Pointer, if_missing: _Pointer
    ) -> _Pointer:
        """Add `column <= infinity`, which only a missing value fails."""
        return self._add_test(_BinaryTest(column, math.inf, if_present, if_missing))

    def _add_test(self, test: _BinaryTest) -> _Pointer:
        self._tests.append(test)
        return _Pointer(False, len(self._tests) - 1)


def _thresholds_of_multiway_splits(
    model: ModelIR, column_of: Mapping[str, int]
) -> dict[int, list[float]]:
    """Return by column, in ascending order, the thresholds of the splits that have several."""
    found = defaultdict(set)
    for tree in model.trees:
        arrays = tree.arrays
        further = np.flatnonzero(~arrays.starts_node())
        for entry in (*further, *(further - 1)):
            found[column_of[tree.features[arrays.feature[entry]].name]].add(arrays.threshold[entry])
    return {column: sorted(thresholds) for column, thresholds in found.items()}
