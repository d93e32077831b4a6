"""Reads scikit-learn's trees, forests and both kinds of gradient boosting."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from treecc.importers.floats import (
    Floats,
    float32_neighbours,
    gaps_around_midpoints,
    rounding_boundary,
)
from treecc.importers.foreign import (
    ONE_OUTPUT,
    DerivedColumn,
    ForeignModel,
    ForeignTree,
    Indexes,
    cannot_import,
    codes_in_bitset,
    make_output,
)
from treecc.importers.pipelines import ordinal_encoded
from treecc.ir import Combine, Link, Origin, Tie
from treecc.ir.arrays import NO_NODE

# Each link of scikit-learn's losses as the IR's, with the factor that the scores need for it.
_LINKS = {
    "IdentityLink": (Link.IDENTITY, 1.0),
    "LogLink": (Link.EXP, 1.0),
    "LogitLink": (Link.SIGMOID, 1.0),
    "HalfLogitLink": (Link.SIGMOID, 2.0),
    "MultinomialLogit": (Link.SOFTMAX, 1.0),
}
_BITSET, _HASHED = 1, 2  # the categorical values of a tree's `split_kind`


def _read_tree_or_forest(estimator: Any, inputs: Sequence[DerivedColumn]) -> ForeignModel:
    """Read a single tree, or a forest that averages its trees."""
    if estimator.n_outputs_ > 1:
        raise cannot_import(f"a {type(estimator).__name__} with several outputs", ONE_OUTPUT)
    classes = getattr(estimator, "classes_", None)
    members = getattr(estimator, "estimators_", [estimator])
    if getattr(estimator, "is_categorical_", None) is not None:
        flagged = list(zip(inputs, estimator.is_categorical_, strict=True))
        encoder = estimator._categorical_encoder
        coded = iter(ordinal_encoded(encoder, [source for source, flag in flagged if flag]))
        inputs = [next(coded) if flag else source for source, flag in flagged]
    trees = [_tree(member.tree_) for member in members]
    origin = replace(origin_of(estimator), criterion=str(estimator.criterion))
    if classes is not None:
        class_weight = estimator.class_weight
        trees = [replace(tree, counts=_class_counts(tree, class_weight)) for tree in trees]
        if isinstance(class_weight, dict):
            weights = {str(label): float(weight) for label, weight in class_weight.items()}
            origin = replace(origin, options={"class_weight": weights})
        elif class_weight is not None:
            origin = replace(origin, options={"class_weight": "balanced"})
    is_random = members[0].splitter == "random"
    return ForeignModel(inputs, trees, make_output(classes, Combine.MEAN), origin, is_random)


def _class_counts(tree: ForeignTree, class_weight: Any) -> Floats | None:
    """Return each node's real rows by class, or None if they cannot be recovered.

    scikit-learn keeps only weighted shares. With one weight for each class, a node's weighted
    totals, each divided by that weight, add up to its rows. Least squares over the nodes gives
    the weights. Sample weights and bootstraps give no whole numbers, and so no counts.
    """
    rows = np.asarray(tree.rows)
    if tree.cover is None:
        counts = tree.value * rows[:, None]
    elif class_weight is None:
        return None
    else:
        totals = tree.value * tree.cover[:, None]
        inverse_weights, _, rank, _ = np.linalg.lstsq(totals, rows.astype(np.float64))
        if rank < totals.shape[1]:
            return None
        counts = totals * inverse_weights
    whole: Floats = np.rint(counts).clip(0) + 0.0
    are_whole = np.allclose(counts, whole, rtol=1e-9, atol=1e-6)
    return whole if are_whole and (whole.sum(axis=1) == rows).all() else None


def _tree(tree: Any) -> ForeignTree:
    """Convert an estimator's `tree_`."""
    left, right = tree.children_left, tree.children_right
    is_leaf = left < 0
    value = tree.value[:, 0].copy()
    rows, weights = tree.n_node_samples.astype(np.int64), tree.weighted_n_node_samples
    impurity = tree.impurity.copy()
    total = impurity * weights
    # Cells are rounded to float32, then compared with a float64 threshold.
    neighbours = float32_neighbours(tree.threshold, strict=False)
    return ForeignTree(
        input=np.where(is_leaf, NO_NODE, tree.feature),
        threshold=rounding_boundary(neighbours),
        left=left,
        right=right,
        missing_left=tree.missing_go_to_left.astype(bool),
        value=value,
        left_codes=_left_codes(tree) if hasattr(tree, "split_kind") else {},
        rows=rows,
        cover=None if (rows == weights).all() else weights.copy(),
        gain=np.where(is_leaf, np.nan, (total - total[left] - total[right]) / weights),
        impurity=impurity,
        gap=neighbours.astype(np.float64),
    )


def _left_codes(tree: Any) -> dict[int, Indexes]:
    """Return the category codes that go left at each categorical split."""
    kinds, bitsets = np.where(tree.children_left < 0, 0, tree.split_kind), tree._left_cat_bitset
    codes = {node: codes_in_bitset(bitsets[node]) for node in np.flatnonzero(kinds == _BITSET)}
    for node in np.flatnonzero(kinds == _HASHED):
        # A random split holds a seed, and sends left the codes whose lowbias32 hash is odd.
        n_categories, seed = tree._n_categories[tree.feature[node]], bitsets[node, 0]
        mixed = np.arange(n_categories, dtype=np.uint32) ^ seed
        for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B), (16, 1)):
            mixed = (mixed ^ mixed >> shift) * np.uint32(factor)
        codes[node] = np.flatnonzero(mixed & 1)
    return {int(node): held for node, held in codes.items()}


def _read_gradient_boosting(estimator: Any, inputs: Sequence[DerivedColumn]) -> ForeignModel:
    """Read a GradientBoostingClassifier or GradientBoostingRegressor."""
    start = estimator.init_
    constant = type(start).__name__ == "DummyRegressor" or (
        type(start).__name__ == "DummyClassifier" and start.strategy != "stratified"
    )
    if not (constant or isinstance(start, str)):
        raise cannot_import(
            f"boosting that starts from the estimator {type(start).__name__}",
            "only a constant start can be expressed; fit it without init",
        )
    link, factor = _link(estimator)
    trees = [
        replace(
            _tree(member.tree_).with_split_means(),
            weight=factor * float(estimator.learning_rate),
            score_index=score_index if link is Link.SOFTMAX else None,
        )
        for stage in estimator.estimators_
        for score_index, member in enumerate(stage)
    ]
    base = factor * estimator._raw_predict_init(np.zeros((1, len(inputs))))[0]
    tie = Tie.LAST if link is Link.SIGMOID else Tie.FIRST  # its test is `score >= 0`
    output = make_output(getattr(estimator, "classes_", None), Combine.SUM, link, base, tie)
    return ForeignModel(inputs, trees, output, origin_of(estimator), score_per_decision=factor)


def _read_histogram_boosting(estimator: Any, inputs: Sequence[DerivedColumn]) -> ForeignModel:
    """Read a HistGradientBoostingClassifier or HistGradientBoostingRegressor."""
    if estimator._preprocessor is not None:
        # Categorical columns are encoded and moved to the front.
        flagged = list(zip(inputs, estimator.is_categorical_, strict=True))
        encoder = estimator._preprocessor.named_transformers_["encoder"]
        inputs = ordinal_encoded(encoder, [source for source, flag in flagged if flag])
        inputs += [source for source, flag in flagged if not flag]
    link, factor = _link(estimator)
    trees = [
        replace(
            _histogram_tree(member),
            weight=factor,
            score_index=score_index if link is Link.SOFTMAX else None,
        )
        for stage in estimator._predictors
        for score_index, member in enumerate(stage)
    ]
    base = factor * estimator._baseline_prediction.ravel()
    output = make_output(getattr(estimator, "classes_", None), Combine.SUM, link, base)
    return ForeignModel(
        inputs,
        trees,
        output,
        origin_of(estimator),
        midpoint_thresholds=True,
        score_per_decision=factor,
    )


def _histogram_tree(predictor: Any) -> ForeignTree:
    """Convert one tree of histogram boosting."""
    nodes = predictor.nodes
    is_leaf, rows = nodes["is_leaf"].astype(bool), nodes["count"].astype(np.int64)
    tree = ForeignTree(
        input=np.where(is_leaf, NO_NODE, nodes["feature_idx"]),
        threshold=nodes["num_threshold"],
        left=nodes["left"].astype(np.int64),
        right=nodes["right"].astype(np.int64),
        missing_left=nodes["missing_go_to_left"].astype(bool),
        value=nodes["value"][:, None],
        left_codes={
            node: codes_in_bitset(predictor.raw_left_cat_bitsets[nodes["bitset_idx"][node]])
            for node in np.flatnonzero(nodes["is_categorical"] & ~is_leaf).tolist()
        },
        rows=rows,
        gain=np.where(is_leaf, np.nan, nodes["gain"] / rows),
        gap=gaps_around_midpoints(nodes["num_threshold"]),
    )
    return tree.with_split_means()


def _read_isolation_forest(forest: Any, inputs: Sequence[DerivedColumn]) -> ForeignModel:
    """Read an IsolationForest as its anomaly score, `2 ** -(mean path length / expected length)`.

    That is `exp` of a weighted sum of the trees' path lengths, and equals `-score_samples`.
    """
    expected_length = _average_path_length(np.array([forest.max_samples_])).item()
    if expected_length == 0:
        raise cannot_import("an IsolationForest with one row per tree", "raise its max_samples")
    weight = -math.log(2) / (len(forest.estimators_) * expected_length)
    trees = []
    for member, chosen in zip(forest.estimators_, forest.estimators_features_, strict=True):
        tree = _tree(member.tree_)
        if len(chosen) < len(inputs):  # the tree numbers only the columns that it was given
            tree = replace(tree, input=np.where(tree.input == NO_NODE, NO_NODE, chosen[tree.input]))
        depths = member.tree_.compute_node_depths() - 1  # scikit-learn counts the root as 1
        lengths = depths + _average_path_length(member.tree_.n_node_samples)
        # The gains and impurities are those of a random target.
        tree = replace(tree, value=lengths[:, None], weight=weight, gain=None, impurity=None)
        trees.append(tree.with_split_means())
    output = make_output(None, Combine.SUM, Link.EXP)
    return ForeignModel(inputs, trees, output, origin_of(forest), random_thresholds=True)


def _average_path_length(rows: Indexes) -> Floats:
    """Return how many more random splits it takes on average to isolate one of so many rows."""
    others = np.maximum(rows - 1, 1)
    harmonic_number = np.log(others) + np.euler_gamma
    lengths = 2 * harmonic_number - 2 * others / (others + 1)
    return np.asarray(np.select([rows > 2, rows == 2], [lengths, 1.0], default=0.0))


def _link(estimator: Any) -> tuple[Link, float]:
    """Return the link of the estimator's loss, and the factor that its scores need for it."""
    name = type(estimator._loss.link).__name__
    if name not in _LINKS:
        loss = type(estimator._loss).__name__
        raise cannot_import(f"the loss {loss}", f"treecc does not have its link function, {name}")
    return _LINKS[name]


def origin_of(estimator: Any) -> Origin:
    """Return an origin that names the estimator's library and class."""
    is_own = type(estimator).__module__.startswith("sklearn.")
    library = "scikit-learn" if is_own else "imbalanced-learn"
    return Origin(f"{library} {type(estimator).__name__}")


READERS: dict[str | None, Callable[[Any, Sequence[DerivedColumn]], ForeignModel]] = {
    family + task: reader
    for family, reader in {
        "DecisionTree": _read_tree_or_forest,
        "ExtraTree": _read_tree_or_forest,
        "RandomForest": _read_tree_or_forest,
        "ExtraTrees": _read_tree_or_forest,
        "BalancedRandomForest": _read_tree_or_forest,
        "GradientBoosting": _read_gradient_boosting,
        "HistGradientBoosting": _read_histogram_boosting,
    }.items()
    for task in ("Classifier", "Regressor")
}
READERS["IsolationForest"] = _read_isolation_forest
