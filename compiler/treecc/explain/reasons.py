"""Why each row got its prediction, in plain words."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treecc.explain.conditions import Condition, Path, leaf_paths
from treecc.explain.contributions import Contributions
from treecc.explain.text import value_text, visible
from treecc.explain.thresholds import short_threshold
from treecc.explain.wording import MISSING, UNSEEN, condition_words, values_named
from treecc.ir import Feature, ModelIR

Array = NDArray[Any]

_MOST_VALUES_NAMED = 6

# How a cell is worded. From _CATEGORY up, the case is that category's code plus _CATEGORY.
_USUAL, _MISSING, _UNSEEN, _NEAR_THRESHOLD, _CATEGORY = range(5)


class Explainer:
    """Rows that share a leaf and the same cases share one sentence, which is worded once."""

    def __init__(self, model: ModelIR) -> None:
        self._model = model

    def explain(self, columns: Mapping[str, Array], leaves: Array) -> dict[str, Array]:
        """Each row's "leaf" and "reasons", given its encoded cells and its leaf in every tree.

        An ensemble's "leaf" lists the leaves of all trees, with spaces between.
        """
        leaves = leaves.reshape(len(leaves), len(self._model.trees))
        if len(self._model.trees) > 1:
            listed = [" ".join(map(str, row.tolist())) for row in leaves]
            reasons = np.array(self._contributions.reasons(columns, leaves), object)
            return {"leaf": np.array(listed, object), "reasons": reasons}
        leaf = leaves[:, 0]
        return {"leaf": leaf, "reasons": self._reasons(columns, leaf)}

    def _reasons(self, columns: Mapping[str, Array], leaf: Array) -> Array:
        position = np.searchsorted(self._leaf_ids, leaf)
        cases = {
            feature.name: self._cases(feature, columns[feature.name], position)
            for feature in self._model.tested_features
        }
        group, n_groups = position, len(self._leaf_ids)
        for case in cases.values():
            if case.any():
                group, n_groups = _subdivided(group, n_groups, case)
        examples = np.full(n_groups, -1)
        examples[group] = np.arange(len(group))
        sentences = np.empty(n_groups, object)
        for found in np.flatnonzero(examples >= 0).tolist():
            row = examples[found]
            path = self._paths[int(leaf[row])]
            sentences[found] = self._sentence(int(leaf[row]), [int(cases[n][row]) for n in path])
        reasons: Array = sentences[group]
        return reasons

    def _cases(self, feature: Feature, cells: Array, position: Array) -> Array:
        tested, long_list = self._uses[feature.name]
        if feature.is_ordered:
            cases = np.isnan(cells) * np.int32(_MISSING)
            starts, ends = self._disputed[feature.name]
            if len(starts):
                inside = np.searchsorted(starts, cells) > np.searchsorted(ends, cells)
                cases[inside] = _NEAR_THRESHOLD
        else:
            cases = (cells.astype(np.int32) + _CATEGORY) * long_list[position]
            cases[cells < 0] = _MISSING
            cases[cells == len(feature.categories)] = _UNSEEN
        result: Array = cases * tested[position]
        return result

    def _sentence(self, leaf: int, cases: list[int]) -> str:
        # The fixed first word keeps a spreadsheet from reading a column's name as a formula.
        if not cases:
            return "because the tree gives every row the same answer"
        paths = self._exact_paths if _NEAR_THRESHOLD in cases else self._paths
        return "because " + " and ".join(map(_clause, paths[leaf].values(), cases))

    @cached_property
    def _contributions(self) -> Contributions:
        return Contributions(self._model)

    @cached_property
    def _paths(self) -> dict[int, Path]:
        return self._paths_by_leaf(short=True)

    @cached_property
    def _exact_paths(self) -> dict[int, Path]:
        return self._paths_by_leaf(short=False)

    def _paths_by_leaf(self, *, short: bool) -> dict[int, Path]:
        paths = leaf_paths(self._model, self._model.trees[0], short=short)
        return {leaf.id: path for leaf, path in paths}

    @cached_property
    def _leaf_ids(self) -> Array:
        return np.array(sorted(self._paths))

    @cached_property
    def _uses(self) -> dict[str, Array]:
        """By column and leaf: whether the path tests it, and against too long a list to give."""
        shape = 2, len(self._leaf_ids)
        uses = {feature.name: np.zeros(shape, bool) for feature in self._model.tested_features}
        for position, leaf in enumerate(self._leaf_ids.tolist()):
            for name, condition in self._paths[leaf].items():
                uses[name][:, position] = True, values_named(condition) > _MOST_VALUES_NAMED
        return uses

    @cached_property
    def _disputed(self) -> dict[str, Array]:
        """By column, the sorted starts and ends of the spans between a threshold and its rounding.

        No training value lies there, but a new one may, and then the short wording is untrue.
        """
        spans: dict[str, list[list[float]]] = defaultdict(list)
        for node in self._model.trees[0].nodes.values():
            if node.feature is not None and node.gap is not None:
                feature = self._model.feature_named[node.feature]
                for branch in node.branches:
                    for _, exact in branch.intervals:
                        short = short_threshold(feature, node, exact)
                        if short != exact:
                            spans[node.feature].append(sorted((short, exact)))
        return {
            feature.name: np.sort(np.reshape(spans[feature.name], (-1, 2)).T)
            for feature in self._model.tested_features
        }


def _subdivided(group: Array, n_groups: int, case: Array) -> tuple[Array, int]:
    """Moves the rows with an unusual case into new groups."""
    rows = np.flatnonzero(case)
    keys = group[rows].astype(np.int64) * (int(case.max()) + 1) + case[rows]
    distinct, inverse = np.unique(keys, return_inverse=True)
    group = group.copy()
    group[rows] = n_groups + inverse
    return group, n_groups + len(distinct)


def _clause(condition: Condition, case: int) -> str:
    feature = condition.feature
    if case == _MISSING:
        words = MISSING
    elif case == _UNSEEN:
        words = UNSEEN
    elif case >= _CATEGORY:
        own = value_text(feature.categories[case - _CATEGORY])
        words = f"{own} (one of {condition.n_passing:,} values treated alike)"
    else:
        words = condition_words(condition)
    return f"{visible(feature.name)} is {words}"
