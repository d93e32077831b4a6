"""An ensemble's reasons: the columns whose splits moved a row's score the most.

Each step from a node to its child changes the tree's value, and the change is credited to the
node's column (Saabas's attribution).
Over all trees, the credits add up to the row's score less the score at the roots.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treecc._support.text import series, signed, visible
from treecc.explain.conditions import cell_words
from treecc.ir import Feature, Link, ModelIR, Tree

Array = NDArray[Any]

_COLUMNS_NAMED = 3
_CREDITS_AT_ONCE = 2_000_000  # rows times columns, which bounds memory


class Contributions:
    def __init__(self, model: ModelIR) -> None:
        self._model = model
        names = {feature.name for feature in model.tested_features}
        tested = [index for index, feature in enumerate(model.features) if feature.name in names]
        self._trees = [_SaabasTree(model, tested, tree) for tree in model.trees]

    def reasons(self, columns: Mapping[str, Array], leaves: Array) -> list[str]:
        features = self._model.tested_features
        step = _CREDITS_AT_ONCE // max(len(features), self._model.output.n_scores)
        sentences: list[str] = []
        for start in range(0, len(leaves), step):
            rows = slice(start, start + step)
            labels, credits = self.credits(leaves[rows])
            cells = [_cell_clauses(feature, columns[feature.name][rows]) for feature in features]
            largest = np.argsort(-abs(credits), axis=1, kind="stable")[:, :_COLUMNS_NAMED]
            effects = np.take_along_axis(credits, largest, axis=1).tolist()
            for row, (label, named) in enumerate(zip(labels, largest.tolist(), strict=True)):
                clauses = [
                    f"{cells[column][row]} ({signed(effect)})"
                    for column, effect in zip(named, effects[row], strict=True)
                    if effect
                ]
                sentences.append(self._sentence(clauses, label))
        return sentences

    def credits(self, leaves: Array) -> tuple[list[int], Array]:
        """Each row's predicted label, and each tested column's credit towards it."""
        model, output = self._model, self._model.output
        reached = [
            (tree, tree.indexes(ids)) for tree, ids in zip(self._trees, leaves.T, strict=True)
        ]
        labels = [0] * len(leaves)
        if output.is_classifier:
            scores = np.zeros((len(leaves), output.n_scores)) + (output.base_scores or 0)
            for tree, nodes in reached:
                scores += tree.scores[nodes]
            labels = list(map(output.label_index, (scores / model.divisor).tolist()))
        credited = np.minimum(labels, output.n_scores - 1)
        credits = np.zeros((len(leaves), len(model.tested_features)))
        for tree, nodes in reached:
            credits += tree.credits(nodes, credited, credits.shape[1])
        if output.is_classifier and output.link is Link.SIGMOID:
            credits[np.equal(labels, 0)] *= -1  # the one score speaks for the second label
        return labels, credits / model.divisor

    def _sentence(self, clauses: list[str], label: int) -> str:
        if not clauses:
            return "because the trees' leaves add up to it; no column stands out"
        output = self._model.output
        plain = output.link is Link.IDENTITY
        if output.is_classifier:
            quantity = "probability" if plain else "score"
            moved = f"{quantity} of {visible(output.label_texts[label])}"
        else:
            moved = "prediction" if plain else "score"
        return f"because {series(clauses, 'and')}, which moved the {moved} most"


class _SaabasTree:
    """A tree's weighted values, with the way from each node up to the root."""

    def __init__(self, model: ModelIR, tested: list[int], tree: Tree) -> None:
        arrays = tree.arrays
        self._column = np.searchsorted(tested, arrays.feature)
        self._parent = arrays.parents()
        self._ids = arrays.node_ids()
        self._by_id = self._ids.argsort()
        self.scores = np.zeros((len(arrays.value), model.output.n_scores))
        first = tree.score_index or 0
        self.scores[:, first : first + arrays.value.shape[1]] = tree.weight * arrays.value

    def indexes(self, ids: Array) -> Array:
        indexes: Array = self._by_id[self._ids.searchsorted(ids, sorter=self._by_id)]
        return indexes

    def credits(self, leaves: Array, scores: Array, n_columns: int) -> Array:
        """(rows, columns). Each distinct pair of a leaf and a score is worked out once."""
        n_scores = self.scores.shape[1]
        pairs, inverse = np.unique(leaves * n_scores + scores, return_inverse=True)
        table = np.zeros((len(pairs), n_columns))
        pair, (node, score) = np.arange(len(pairs)), np.divmod(pairs, n_scores)
        while len(pair):
            pair, node, score = (held[node > 0] for held in (pair, node, score))
            parent = self._parent[node]
            change = self.scores[node, score] - self.scores[parent, score]
            table[pair, self._column[parent]] += change
            node = parent
        credits: Array = table[inverse]
        return credits


def _cell_clauses(feature: Feature, cells: Array) -> list[str]:
    distinct, inverse = np.unique(cells, return_inverse=True)
    name = visible(feature.name)
    clauses = [f"{name} is {cell_words(feature, cell)}" for cell in distinct.tolist()]
    return [clauses[index] for index in inverse.tolist()]
