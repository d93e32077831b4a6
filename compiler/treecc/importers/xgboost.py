"""Reads XGBoost's model document, which is also how a fitted XGBoost object is read."""

from __future__ import annotations

import json
import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from itertools import pairwise
from typing import Any

import numpy as np

from treecc.errors import TreeccError, option, option_name
from treecc.importers import ubjson
from treecc.importers.floats import Floats, float32_neighbours, rounding_boundary
from treecc.importers.foreign import (
    BOOLEANS,
    NAN,
    ONE_OUTPUT,
    DerivedColumn,
    ForeignModel,
    ForeignTree,
    Oracle,
    RawColumns,
    cannot_import,
    make_output,
    unknown_fields,
)
from treecc.importers.options import ImportOptions
from treecc.ir import Combine, Interval, Link, Origin, Output
from treecc.ir.arrays import NO_NODE

_log = logging.getLogger("treecc")

_IDENTITY_OBJECTIVES = (
    *("reg:squarederror", "reg:linear", "reg:squaredlogerror", "reg:pseudohubererror"),
    *("reg:absoluteerror", "reg:quantileerror", "reg:expectileerror", "binary:logitraw"),
    *("rank:pairwise", "rank:ndcg", "rank:map"),
)
_EXP_OBJECTIVES = ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft")
_LINKS = {
    **dict.fromkeys(_IDENTITY_OBJECTIVES, Link.IDENTITY),
    **dict.fromkeys(_EXP_OBJECTIVES, Link.EXP),
    **dict.fromkeys(("binary:logistic", "reg:logistic"), Link.SIGMOID),
    **dict.fromkeys(("multi:softprob", "multi:softmax"), Link.SOFTMAX),
}
_EXACTLY_ZERO = (math.nextafter(0, -1), 0.0)
# To separate missing values from the rest, XGBoost cuts at twice the largest value plus this.
_OUTER_CUT_MARGIN = 1e-5
# By the `type` of a column's categories. UBJSON holds the unsigned ones in signed integers.
_INTEGER_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"), 9))

_NEWEST_TESTED = (3, 5)
_LEARNER_FIELDS = """attributes feature_names feature_types gradient_booster learner_model_param
    objective"""
_SETTINGS_FIELDS = "base_score boost_from_average num_class num_feature num_target"
_MODEL_FIELDS = "cats gbtree_model_param iteration_indptr tree_info trees weight_drop"
_TREE_FIELDS = """base_weights categories categories_nodes categories_segments categories_sizes
    default_left id leaf_child_counts leaf_weights left_children loss_changes parents right_children
    split_conditions split_indices split_type sum_hessian tree_param"""
_SIZE_FIELDS = "num_deleted num_feature num_nodes num_parallel_tree num_trees size_leaf_vector"


class XGBoostModel:
    """An XGBoost model, parsed from its document.

    `wrapper` holds the attributes of a scikit-learn style estimator, whose `predict` stops at the
    best iteration. It is empty for a Booster, whose `predict` uses every tree.
    """

    library = "XGBoost"

    def __init__(self, document: Any, wrapper: Mapping[str, Any], *, is_file: bool = False) -> None:
        self._document, self._learner = document, document["learner"]
        self._settings = self._learner["learner_model_param"]
        self._booster = self._learner["gradient_booster"]
        if self._booster["name"] not in ("gbtree", "dart"):
            raise cannot_import(
                f"the XGBoost booster {self._booster['name']!r}", "it has no trees; fit with gbtree"
            )
        self._model = self._booster.get("gbtree", self._booster)["model"]
        self._objective = self._learner["objective"]["name"]
        self._wrapper = wrapper
        self._is_file = is_file
        self._is_estimator = bool(wrapper) and not is_file
        self._knows_missing = "missing" in wrapper
        self._missing = NAN if wrapper.get("missing") is None else float(wrapper["missing"])
        best_round = self._learner.get("attributes", {}).get("best_iteration")
        self._best_round = None if best_round is None else int(best_round)  # counted from 0
        self._stops_at_best_round = bool(wrapper)
        self.names = list(self._learner.get("feature_names", ())) or None
        self.n_inputs = int(self._settings["num_feature"])
        self.version = tuple(map(int, document["version"]))
        self.is_untested = self.version[:2] > _NEWEST_TESTED

    @classmethod
    def of(cls, fitted: Any) -> XGBoostModel:
        """Parse a fitted Booster or estimator."""
        name = type(fitted).__name__
        if name == "Booster":
            return cls(ubjson.loads(bytes(fitted.save_raw("ubj"))), {})
        document = ubjson.loads(bytes(fitted.get_booster().save_raw("ubj")))
        return cls(document, {"type": name, "missing": fitted.missing})

    @classmethod
    def from_file(cls, document: Any) -> XGBoostModel:
        """Parse the document of a saved model."""
        wrapper = document["learner"].get("attributes", {}).get("scikit_learn")
        return cls(document, json.loads(wrapper or "{}"), is_file=True)

    def apply_options(self, options: ImportOptions) -> None:
        """Take from the user what a file or Booster has lost, and log what is assumed instead."""
        if self._is_estimator:
            options.refuse_all_but()
            return
        options.refuse_all_but("missing", "rounds")
        if options.missing is not None:
            self._missing = float(options.missing)
        elif not (self._knows_missing or options.sparse):
            _log.info(
                "XGBoost does not save its `missing` parameter, so only empty cells are taken for "
                "missing. If it was fitted with missing=-999, say, give %s.",
                option("missing", -999),
            )
        if options.rounds is not None:
            if self._best_round is None:
                raise TreeccError(f"{option_name('rounds')} needs a model with early stopping")
            self._stops_at_best_round = options.rounds == "best"
        elif self._best_round is not None and self._stops_at_best_round:
            _log.info(
                "Kept the trees up to the best round of early stopping, round %d, as the "
                "estimator's predict does. To keep all, as a Booster does, give %s.",
                self._best_round + 1,
                option("rounds", "all"),
            )
        elif self._best_round is not None:
            _log.warning(
                "Kept all trees, as a Booster's predict does, though early stopping found round "
                "%d best. To stop there, as an estimator does, give %s.",
                self._best_round + 1,
                option("rounds", "best"),
            )

    def unknown_fields(self) -> list[str]:
        """Return the document's fields that treecc does not know."""
        model, trees, categories = self._model, self._model["trees"], self._model.get("cats", {})
        sizes = [model["gbtree_model_param"], *(tree["tree_param"] for tree in trees)]
        boosters = self._booster, self._booster.get("gbtree", ())
        return [
            *unknown_fields("learner version", self._document),
            *unknown_fields(_LEARNER_FIELDS, self._learner),
            *unknown_fields(_SETTINGS_FIELDS, self._settings),
            *unknown_fields("gbtree model name weight_drop", *boosters),
            *unknown_fields(_MODEL_FIELDS, model),
            *unknown_fields("enc feature_segments sorted_idx", categories),
            *unknown_fields("offsets type utf8_bytes values", *categories.get("enc", ())),
            *unknown_fields(_TREE_FIELDS, *trees),
            *unknown_fields(_SIZE_FIELDS, *sizes),
        ]

    def oracle(self, booster: Any = None) -> Oracle:
        """Return the answers of `booster`, or else of the installed library on this document."""
        xgboost = import_module("xgboost")
        if booster is None:
            # With lists for arrays, a document that came as UBJSON needs no writer of its own.
            text = json.dumps(self._document, default=np.ndarray.tolist, ensure_ascii=False)
            booster = xgboost.Booster(model_file=bytearray(text.encode()))
        rounds = 0 if self._last_round is None else self._last_round + 1

        def predict(table: Any) -> Any:
            rows = xgboost.DMatrix(
                table, missing=self._missing, feature_names=self.names, enable_categorical=True
            )
            if self._objective != "multi:softmax":
                return booster.predict(rows, iteration_range=(0, rounds))
            scores = booster.predict(rows, iteration_range=(0, rounds), output_margin=True)
            return import_module("scipy.special").softmax(scores, axis=1)

        return Oracle("XGBoost Booster", predict)

    def read(self, inputs: Sequence[DerivedColumn], columns: RawColumns) -> ForeignModel:
        """Convert the model to binary trees over `inputs`."""
        model, objective = self._model, self._objective
        if int(self._settings.get("num_target", 1)) > 1:
            raise cannot_import("an XGBoost model with several outputs", ONE_OUTPUT)
        if objective not in _LINKS:
            raise cannot_import(
                f"the XGBoost objective {objective!r}",
                "treecc has no link for it; fit with a logistic, multi or regression objective",
            )
        n_scores = max(1, int(self._settings["num_class"]))
        # Since XGBoost 3.3 dart is a gbtree with weights, and since 3.4 they are in its model.
        dropped = self._booster.get("weight_drop", model.get("weight_drop", ()))
        weights = _floats(dropped if len(dropped) else np.ones(len(model["trees"]))).tolist()
        trees = []
        for number in range(self._n_trees_used(n_scores)):
            tree = self._tree(model["trees"][number])
            is_partial = tree.value.shape[1] < n_scores
            score_index = int(model["tree_info"][number]) if is_partial else None
            trees.append(replace(tree, weight=weights[number], score_index=score_index))
        if n_scores > sum(tree.value.shape[1] for tree in trees):
            raise ValueError("it has too few trees")
        if columns.sparse is None and math.isnan(self._missing):
            # A frame gives XGBoost the columns' names and types. Names alone were attached by hand.
            is_named_array = inputs is columns.inputs and not self._learner.get("feature_types")
            if columns.stored is None or is_named_array:
                self._refuse_if_possibly_sparse(inputs, trees)
        lists: dict[int, Any] = {}
        if inputs is columns.inputs:
            lists |= columns.categories_in_frame()
        for index, stored in enumerate(model.get("cats", {}).get("enc", ())):
            if (categories := _categories(stored, self.version)) is None:
                lists.setdefault(index, None)
            elif len(categories):
                lists[index] = categories
        return ForeignModel(
            self._as_read(inputs, trees, lists),
            trees,
            self._output(n_scores),
            Origin(self.library, objective=objective),
            float32=True,
            categoricals=lists,
            # XGBoost's users cast to the training dtype, which makes a new category missing.
            takes_new_categories=False,
        )

    def _refuse_if_possibly_sparse(
        self, inputs: Sequence[DerivedColumn], trees: Sequence[ForeignTree]
    ) -> None:
        """Ask whether the training table was sparse, if that would change any answer.

        XGBoost takes the zeros of a sparse matrix for missing, and does not record having had one.
        A file, or a model with column names, gets only a warning if no split shows that training
        had missing values: every model of a complete dense table looks like that.
        """
        tested = np.concatenate([tree.input for tree in trees])
        is_split = tested != NO_NODE
        tested = tested[is_split]
        thresholds = np.concatenate([tree.threshold for tree in trees])[is_split]
        missing_left = np.concatenate([tree.missing_left for tree in trees])[is_split]
        separates_zero_from_missing = (thresholds >= 0) != missing_left
        affected = np.unique(tested[separates_zero_from_missing]).tolist()
        if not any(_keeps_zero(inputs[index]) for index in affected):
            return
        has_outer_cut = (abs(thresholds % 2 - _OUTER_CUT_MARGIN) < _OUTER_CUT_MARGIN / 5).any()
        # Without missing values in training, all splits have the same default direction.
        has_both_defaults = missing_left.any() and not missing_left.all()
        if not (has_outer_cut or has_both_defaults) and (self._is_file or self.names):
            _log.warning(
                "XGBoost does not save whether it was fitted on a sparse matrix. No split shows a "
                "sign of one, so zeros are read as numbers. If it was, give %s.",
                option("sparse", True),
            )
            return
        raise cannot_import(
            "this XGBoost model as it stands",
            "was it fitted on a sparse matrix? XGBoost takes the zeros of one for missing values, "
            "and does not record it. Pass the training table as like=, or give sparse=True or "
            "sparse=False (in a command, --sparse or --dense)",
        )

    @property
    def _last_round(self) -> int | None:
        """The last round to import, counted from 0, or None for all of them."""
        return self._best_round if self._stops_at_best_round else None

    def _n_trees_used(self, n_scores: int) -> int:
        """Return how many of the first trees belong to the rounds that are imported."""
        model, best = self._model, self._last_round
        if best is None:
            return len(model["trees"])
        if "iteration_indptr" in model:
            return int(model["iteration_indptr"][best + 1])
        if parallel := model["gbtree_model_param"].get("num_parallel_tree"):
            return (best + 1) * int(parallel) * n_scores
        # Before XGBoost 1.6, only this limit shows that a round has several trees.
        attributes = {**self._wrapper, **self._learner["attributes"]}
        return int(attributes.get("best_ntree_limit", 0)) * n_scores or len(model["trees"])

    def _output(self, n_scores: int) -> Output:
        """Return the labels, the link and the base scores."""
        objective, link = self._objective, _LINKS[self._objective]
        role = str(self._wrapper.get("_estimator_type") or self._wrapper.get("type")).lower()
        classifies = link is Link.SOFTMAX or role.endswith("classifier")
        classifies |= objective == "binary:logistic" and not role.endswith("regressor")
        if classifies and link not in (Link.SIGMOID, Link.SOFTMAX):
            raise cannot_import(
                f"a classifier with the XGBoost objective {objective!r}",
                "it gives no probabilities; import its get_booster() to get the number",
            )
        # The base score is stored as a prediction, except for softmax.
        base = _floats(self._settings["base_score"].strip("[]").split(","))
        with np.errstate(all="ignore"):
            if link is Link.SIGMOID or (objective == "binary:logitraw" and self.version < (1, 3)):
                one = np.float32(1)  # near 1, the rounding of this quotient shows in the result
                base = -np.log(one / base.astype(np.float32) - one, dtype=np.float64)
            elif link is Link.EXP:
                base = np.log(base)
        # XGBoost 1 encoded the labels itself, and saved them.
        classes = self._wrapper.get("classes_", range(max(2, n_scores))) if classifies else None
        return make_output(classes, Combine.SUM, link, np.broadcast_to(base, n_scores).tolist())

    def _as_read(
        self,
        inputs: Sequence[DerivedColumn],
        trees: Sequence[ForeignTree],
        category_lists: Mapping[int, Sequence[Any] | None],
    ) -> list[DerivedColumn]:
        """Return the inputs as XGBoost reads them: categories as codes, some numbers as missing."""
        codes: dict[int, set[int]] = {}
        for tree in trees:
            for node, left_codes in tree.left_codes.items():
                codes.setdefault(int(tree.input[node]), set()).update(left_codes.tolist())
        marked = [] if math.isnan(self._missing) else [_rounding_to(self._missing)]
        types = dict(enumerate(self._learner.get("feature_types", ())))
        read = []
        for index, source in enumerate(inputs):
            if (categories := category_lists.get(index)) is not None:
                source = source.coded(categories, unseen=NAN)
            elif index in category_lists:
                source = source.refused(
                    "XGBoost before 3.4 does not store categories outside ASCII whole; pass the "
                    "training frame, as in treecc.import_model(model, like=frame)"
                )
            elif index in codes:
                source = source.as_codes(sorted(codes[index]))
            elif types.get(index) == "i" and not (source.is_tabulated or source.curves):
                source = replace(source, known=BOOLEANS)
            # What a sparse matrix leaves out is missing, not 0.
            left_out = [_EXACTLY_ZERO] if source.sparse else []
            read.append(replace(source, as_missing=(*marked, *left_out)))
        return read

    def _tree(self, tree: Any) -> ForeignTree:
        """Convert one tree of the document."""
        left, right = (np.array(tree[f"{side}_children"], np.int64) for side in ("left", "right"))
        is_leaf, conditions = left == NO_NODE, _floats(tree["split_conditions"])
        feature = np.where(is_leaf, NO_NODE, np.array(tree["split_indices"], np.int64))
        if (((feature < 0) | (feature >= self.n_inputs)) & ~is_leaf).any():
            raise ValueError("a split names no feature")
        if np.max(tree.get("split_type", 0)) > 1:
            raise cannot_import("this XGBoost model", "a split has an unknown split_type")
        members = np.array(tree.get("categories", ()), np.int64)
        spans = (tree.get(f"categories_{field}", ()) for field in ("nodes", "segments", "sizes"))
        codes = {
            int(node): members[start : start + size]
            for node, start, size in zip(*spans, strict=True)
            if not is_leaf[node]
        }
        # The members of a set go right, so the sides of those splits change places.
        swapped = np.isin(np.arange(len(left)), list(codes))
        # Cells are rounded to float32, then compared with `<` to a value seen in training.
        neighbours = float32_neighbours(conditions, strict=True)
        hessians = _floats(tree["sum_hessian"])
        foreign = ForeignTree(
            input=feature,
            threshold=rounding_boundary(neighbours),
            left=np.where(swapped, right, left),
            right=np.where(swapped, left, right),
            missing_left=np.array(tree["default_left"], bool) != swapped,
            value=np.where(is_leaf[:, None], _leaf_values(tree, right, is_leaf), 0.0),
            left_codes=codes,
            gain=np.where(is_leaf, np.nan, _floats(tree["loss_changes"]) / hessians.clip(1e-30)),
            cover=hessians,
            gap=_gaps(neighbours),
        ).renumbered_from_root()
        return foreign.with_split_means()


def _keeps_zero(source: DerivedColumn) -> bool:
    """Return whether a raw 0 reaches the trees as 0, and is not yet known to be missing there."""
    if source.is_tabulated or source.sparse:
        return False
    with np.errstate(all="ignore"):
        return bool(source.curved(np.zeros(1)) == 0)


def _gaps(neighbours: Any) -> Floats:
    """Return each split's gap, from the float32 numbers on either side of its cut."""
    gaps: Floats = neighbours.astype(np.float64)
    cuts = neighbours[:, 1]
    gaps[:, 1] = cuts.astype(str).astype(np.float64)  # the training value as the user wrote it
    # An outer cut such as 2.00001 lies beyond all training values, so 2 would split them alike.
    with np.errstate(all="ignore"):
        rounded = gaps[:, 1].round(2)
        is_outer = (rounded + _OUTER_CUT_MARGIN).astype(np.float32) == cuts
    is_outer &= (rounded > 0) & (rounded < gaps[:, 0])
    gaps[is_outer] = np.stack((rounded, cuts), axis=1)[is_outer]
    return gaps


def _leaf_values(tree: Any, right: Any, is_leaf: Any) -> Floats:
    """Return (nodes, values), in which only the rows of the leaves have a meaning."""
    width = int(tree["tree_param"].get("size_leaf_vector", 1))
    if width <= 1:
        return _floats(tree["split_conditions"])[:, None]
    if "leaf_weights" in tree:  # a leaf's right child is then its row
        return _floats(tree["leaf_weights"]).reshape(-1, width)[np.where(is_leaf, right, 0)]
    return _floats(tree["base_weights"]).reshape(-1, width)


def _categories(stored: Any, version: tuple[int, ...]) -> Any:
    """Return a column's pandas categories, or None if they cannot be recovered."""
    values = np.array(stored["utf8_bytes" if "utf8_bytes" in stored else "values"], np.int64)
    if "offsets" not in stored:
        if stored["type"] not in _INTEGER_TYPES:
            raise cannot_import("this XGBoost model", "its categories have an unknown type")
        return values.astype(_INTEGER_TYPES[stored["type"]])
    data = values.astype(np.uint8).tobytes()
    # Before 3.4 XGBoost counts characters where it should count bytes, and cuts the text short.
    if version < (3, 4) and not data.isascii():
        return None
    return [data[start:end].decode() for start, end in pairwise(stored["offsets"])]


def _floats(numbers: Any) -> Floats:
    """Return the float32 numbers that the file's short decimals stand for, as float64."""
    return np.array(numbers, np.float64).astype(np.float32).astype(np.float64)


def _rounding_to(number: float) -> Interval:
    """Return the interval of float64 values that round to the same float32 as `number`."""
    limit = _floats([number])
    low, high = (rounding_boundary(float32_neighbours(limit, strict=s)) for s in (True, False))
    return low.item(), high.item()
