"""Writes why each row got its prediction, in plain words."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treecc._support.text import value_text, visible
from treecc.explain.conditions import (
    MISSING,
    UNSEEN,
    Condition,
    Path,
    condition_words,
    leaf_paths,
    n_values_listed,
)
from treecc.explain.contributions import ShapOfAnswers, ensemble_reasons
from treecc.explain.scorecard import ScorecardView, has_ranked_reasons
from treecc.explain.user_settings import OVERRIDDEN, settings_clause
from treecc.ir import Feature, ModelIR
from treecc.ir.valueset import EVERY_NUMBER

Array = NDArray[Any]

_MAX_VALUES_NAMED = 6
_SENTENCES_KEPT = 100_000

# A cell's "case" says how its clause is worded. Where a condition lists too many categories, the
# clause names the row's own category instead, and the case is _CATEGORY plus that category's code.
_ORDINARY, _MISSING, _UNSEEN, _NEAR_THRESHOLD, _CATEGORY = range(5)


class Explanations(NamedTuple):
    """The explanations of a table's rows. Like rows form a group, whose text is held once."""

    by_group: dict[str, Array]  # the "leaf" and the "reasons" of each group
    group: Array  # of each row


class Explainer:
    """Writes the reasons for a model's predictions.

    Rows that reach one leaf with the same cases share a sentence, which is written once.
    """

    def __init__(self, model: ModelIR, shap_of_answers: ShapOfAnswers) -> None:
        self._model, self._shap_of_answers = model, shap_of_answers
        self._settings_clause = settings_clause(model)
        self._cached_sentence = lru_cache(_SENTENCES_KEPT)(self._sentence)  # across batches
        self._clause = lru_cache(_SENTENCES_KEPT)(_clause)

    def explain(self, columns: Mapping[str, Array], leaves: Array) -> Explanations:
        """Return the rows' "leaf" and "reasons", from their encoded cells and leaf in each tree.

        An ensemble's "leaf" lists the leaves of all trees, with spaces between.
        """
        leaves = leaves.reshape(len(leaves), len(self._model.trees))
        if len(self._model.trees) == 1 and not self._model.output.scorecard:
            return self._explain_tree(columns, leaves[:, 0])
        if has_ranked_reasons(self._model):
            leaves, group = _distinct_rows(leaves)
            sentences = self._scorecard.reasons_of(leaves)
        else:
            group = np.arange(len(leaves))
            sentences = ensemble_reasons(self._model, columns, len(leaves), self._shap_of_answers)
            sentences = [sentence + self._settings_clause for sentence in sentences]
        listed = [" ".join(map(str, row.tolist())) for row in leaves]
        by_group = {"leaf": np.array(listed, object), "reasons": np.array(sentences, object)}
        return Explanations(by_group, group)

    def _explain_tree(self, columns: Mapping[str, Array], leaf: Array) -> Explanations:
        """Explain a single tree's rows, writing one sentence for each group of like rows."""
        position = np.searchsorted(self._leaf_ids, leaf)
        cases = {
            feature.name: self._cases(feature, columns[feature.name], position)
            for feature in self._model.tested_features
        }
        group, n_groups = position, len(self._leaf_ids)
        for case in cases.values():
            if case.any():
                group, n_groups = _split_groups(group, n_groups, case)
        examples = np.full(n_groups, -1)
        examples[group] = np.arange(len(group))
        sentences = []
        found = np.flatnonzero(examples >= 0)
        rows = examples[found]
        one_per_group = zip(found.tolist(), rows.tolist(), leaf[rows].tolist(), strict=True)
        for number, row, leaf_id in one_per_group:
            path = self._paths[leaf_id]
            if number < len(self._leaf_ids):  # the groups with unusual cases are numbered later
                path_cases = [_ORDINARY] * len(path)
            else:
                path_cases = [cases[name].item(row) for name in path]
            sentences.append(self._cached_sentence(leaf_id, tuple(path_cases)))
        by_group = {"leaf": leaf[rows], "reasons": np.array(sentences, object)}
        renumbered = np.cumsum(examples >= 0) - 1  # without the empty groups
        return Explanations(by_group, renumbered[group])

    def _cases(self, feature: Feature, cells: Array, position: Array) -> Array:
        """Return how each cell's clause is worded, as a case such as `_MISSING`.

        `position` is the index of each row's leaf in `_leaf_ids`.
        """
        facts = self._facts[feature.name]
        if feature.is_ordered:
            # A new value can fall between a threshold and its rounding. It gets the exact one.
            outside = np.ones(len(cells), np.bool_)
            for low, high in facts.intervals:
                outside &= (cells <= low[position]) | (cells > high[position])
            cases = outside * np.int8(_NEAR_THRESHOLD) + np.isnan(cells) * np.int8(_MISSING)
        else:
            cases = (cells.astype(np.int32) + _CATEGORY) * facts.has_long_list[position]
            cases[cells < 0] = _MISSING
            cases[cells == len(feature.categories)] = _UNSEEN
        if cases.any():
            cases *= facts.is_tested[position]
        return np.asarray(cases)

    def _sentence(self, leaf: int, cases: tuple[int, ...]) -> str:
        """Return the reason for a row at this leaf, given its case for each column on the path."""
        # The fixed first word keeps a spreadsheet from reading a column's name as a formula.
        paths = self._exact_paths if _NEAR_THRESHOLD in cases else self._paths
        clauses = ", and ".join(map(self._clause, paths[leaf].values(), cases))
        is_overridden = self._model.trees[0].nodes[leaf].override is not None
        ending = (
            f"; this leaf's answer was {OVERRIDDEN}" if is_overridden else self._settings_clause
        )
        return f"because {clauses or 'the tree gives every row the same answer'}{ending}"

    @cached_property
    def _scorecard(self) -> ScorecardView:
        return ScorecardView(self._model)

    @cached_property
    def _paths(self) -> dict[int, Path]:
        """The conditions that lead to each leaf, by its id, with rounded thresholds."""
        return self._paths_by_leaf(short=True)

    @cached_property
    def _exact_paths(self) -> dict[int, Path]:
        """The conditions that lead to each leaf, by its id, with thresholds unrounded."""
        return self._paths_by_leaf(short=False)

    def _paths_by_leaf(self, *, short: bool) -> dict[int, Path]:
        paths = leaf_paths(self._model, self._model.trees[0], short=short)
        return {leaf.id: path for leaf, path in paths}

    @cached_property
    def _leaf_ids(self) -> Array:
        return np.array(sorted(self._paths))

    @cached_property
    def _facts(self) -> dict[str, _ColumnFacts]:
        """What the paths require of each tested column, by its name."""
        paths = [self._paths[leaf] for leaf in self._leaf_ids.tolist()]
        return {
            feature.name: _ColumnFacts([path.get(feature.name) for path in paths])
            for feature in self._model.tested_features
        }


class _ColumnFacts:
    """What the path to each leaf requires of one column, as arrays with an entry per leaf."""

    def __init__(self, conditions: list[Condition | None]) -> None:
        distinct = {condition: index for index, condition in enumerate(set(conditions))}
        by_leaf = np.array([distinct[condition] for condition in conditions])
        long_lists = [c is not None and n_values_listed(c) > _MAX_VALUES_NAMED for c in distinct]
        pieces = [
            c.values.intervals if c and c.values.intervals else EVERY_NUMBER for c in distinct
        ]
        self.is_tested = np.array([c is not None for c in distinct])[by_leaf]
        self.has_long_list = np.array(long_lists)[by_leaf]
        # (intervals, low and high, leaves). A leaf with fewer intervals repeats its first.
        most = max(map(len, pieces))
        padded = np.array([piece + piece[:1] * (most - len(piece)) for piece in pieces])
        self.intervals = padded.transpose(1, 2, 0).take(by_leaf, axis=2)


def _distinct_rows(leaves: Array) -> tuple[Array, Array]:
    """Return the distinct rows of a matrix, and each row's position among them."""
    # Hashing is many times faster than `np.unique`, which sorts the rows.
    found: dict[tuple[int, ...], int] = {}
    positions = [found.setdefault(row, len(found)) for row in zip(*leaves.T.tolist(), strict=True)]
    distinct = np.array(list(found), leaves.dtype).reshape(-1, leaves.shape[1])
    return distinct, np.array(positions, np.intp)


def _split_groups(group: Array, n_groups: int, case: Array) -> tuple[Array, int]:
    """Move rows with an unusual case into new groups. Return the groups and their number."""
    rows = np.flatnonzero(case)
    keys = group[rows].astype(np.int64) * (int(case.max()) + 1) + case[rows]
    distinct, inverse = np.unique(keys, return_inverse=True)
    group = group.copy()
    group[rows] = n_groups + inverse
    return group, n_groups + len(distinct)


def _clause(condition: Condition, case: int) -> str:
    """Return `<column> is ...` for a cell of this case that meets `condition`."""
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
