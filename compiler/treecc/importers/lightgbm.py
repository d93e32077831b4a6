"""Reads LightGBM's text format, which is also how a fitted LightGBM object is read."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treecc.importers.floats import Floats, gaps_around_midpoints
from treecc.importers.foreign import (
    NAN,
    DerivedColumn,
    ForeignModel,
    ForeignTree,
    Indexes,
    Oracle,
    RawColumns,
    cannot_import,
    codes_in_bitset,
    make_output,
    unknown_fields,
)
from treecc.importers.lightgbm_categories import assign_to_given_columns, codes_seen, deduce_columns
from treecc.importers.options import ImportOptions
from treecc.ir import Combine, Link, Origin, Output
from treecc.ir.arrays import NO_NODE

# LightGBM reads any number up to this size as 0, except from a sparse matrix.
_ZERO = float(np.float32(1e-35))
_BELOW_ZERO = float(np.nextafter(-_ZERO, -1))

# The bits of a split's `decision_type`.
_CATEGORICAL, _DEFAULT_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8

_LINKS = {
    **dict.fromkeys(("regression", "regression_l1", "huber", "fair", "quantile"), Link.IDENTITY),
    **dict.fromkeys(("mape", "lambdarank", "rank_xendcg", "custom"), Link.IDENTITY),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), Link.EXP),
    **dict.fromkeys(("binary", "cross_entropy", "xentropy"), Link.SIGMOID),
    "multiclass": Link.SOFTMAX,
}

_NEWEST_TESTED = 4  # of the format, which LightGBM numbers like its major releases
_HEAD_FIELDS = """tree version num_class num_tree_per_iteration label_index max_feature_idx
    objective average_output feature_names monotone_constraints feature_infos tree_sizes"""
_TREE_FIELDS = """num_leaves num_cat split_feature split_gain threshold decision_type left_child
    right_child leaf_value leaf_weight leaf_count internal_value internal_weight internal_count
    cat_boundaries cat_threshold is_linear shrinkage"""
_LISTS_BY_SPLIT = """split_feature split_gain threshold decision_type left_child right_child
    internal_value internal_weight internal_count"""


class LightGBMModel:
    """A LightGBM model, parsed from its text.

    `wrapper` is the scikit-learn style estimator that the text came from, if any.
    """

    library = "LightGBM"

    def __init__(self, text: str, wrapper: Any = None) -> None:
        self._text = text.replace("\r\n", "\n")
        body, end, self._tail = self._text.partition("\nend of trees\n")
        if not end and "\nversion=v2\n" in body:  # LightGBM 2.1 wrote no such line
            body, end, self._tail = body.partition("\nfeature importances:\n")
        if not end:
            raise ValueError("it stops before 'end of trees'")
        head, *trees = re.split(r"\nTree=\d+", body)
        self._head, self._trees = _fields(head), list(map(_TreeBlock, trees))
        if len(self._head.get("tree_sizes", "").split()) not in (0, len(trees)):
            raise ValueError("it has another number of trees than it announces")
        self._tree_sizes = [len(f"Tree={number}{tree}\n") for number, tree in enumerate(trees)]
        self._wrapper = wrapper
        stored = self._head["feature_names"].split(" ")
        self.n_inputs = len(stored)
        made_up = stored == [f"Column_{column}" for column in range(len(stored))]
        self.names = None if made_up else stored
        self._objective, *settings = self._head.get("objective", "custom").split(" ")
        self._settings = dict(setting.partition(":")[::2] for setting in settings)
        self.version = (int(self._head.get("version", "v2").removeprefix("v")),)
        self.is_untested = self.version > (_NEWEST_TESTED,)

    @classmethod
    def of(cls, fitted: Any) -> LightGBMModel:
        """Parse a fitted object. Its text stops at the best iteration, as its `predict` does."""
        if type(fitted).__name__ == "Booster":
            return cls(fitted.model_to_string())
        return cls(fitted.booster_.model_to_string(), fitted)

    def unknown_fields(self) -> list[str]:
        """Return the text's fields that treecc does not know."""
        return [
            *unknown_fields(_HEAD_FIELDS, self._head),
            *unknown_fields("sigmoid num_class sqrt", self._settings),
            *unknown_fields(_TREE_FIELDS, *(tree.fields for tree in self._trees)),
        ]

    def apply_options(self, options: ImportOptions) -> None:
        """Refuse the options that have no effect on a LightGBM model."""
        options.refuse_all_but("category_columns")

    def oracle(self, booster: Any = None) -> Oracle:
        """Return the answers of `booster`, or of the installed library after it loads the text."""
        booster = booster or import_module("lightgbm").Booster(model_str=self._text_safe_to_load())
        return Oracle("LightGBM Booster", booster.predict)

    def _text_safe_to_load(self) -> str:
        """Return the text for LightGBM's parser, which trusts every length that a file states."""
        stated_sizes = list(map(int, self._head.get("tree_sizes", "").split()))
        if stated_sizes and stated_sizes != self._tree_sizes:
            raise ValueError("its trees do not have the sizes that it announces")
        if int(self._head["max_feature_idx"]) != self.n_inputs - 1:
            raise ValueError("it has another number of columns than it announces")
        if self._head["num_class"] != self._head["num_tree_per_iteration"]:
            raise ValueError("it has another number of classes than it announces")
        for tree in self._trees:
            tree.check_lengths()
        # With the sizes LightGBM parses the trees in parallel, and an error aborts the process.
        return re.sub(r"^tree_sizes=.*\n", "", self._text, flags=re.MULTILINE)

    def read(self, inputs: Sequence[DerivedColumn], columns: RawColumns) -> ForeignModel:
        """Convert the model to binary trees over `inputs`."""
        self._check_supported()
        n_scores = int(self._head["num_tree_per_iteration"])
        if not 0 < n_scores <= len(self._trees):
            raise ValueError("it has too few trees")
        weight = float(self._settings.get("sigmoid", 1))
        if "average_output" in self._head:
            weight /= len(self._trees) // n_scores
        sparse = any(source.sparse for source in inputs)
        trees = [
            replace(
                block.read(self.n_inputs, sparse),
                weight=weight,
                score_index=n % n_scores if n_scores > 1 else None,
            )
            for n, block in enumerate(self._trees)
        ]
        inputs, categoricals = self._with_categories(inputs, trees, columns.category_columns)
        # Each input gets a twin, `n_inputs` further on, for the splits that take zero for missing.
        inputs += [replace(source, as_missing=((_BELOW_ZERO, _ZERO),)) for source in inputs]
        origin = Origin(self.library, objective=self._objective)
        return ForeignModel(
            inputs,
            trees,
            self._output(n_scores),
            origin,
            midpoint_thresholds=True,
            categoricals=categoricals,
        )

    def _check_supported(self) -> None:
        """Refuse the objectives and settings that the IR cannot express."""
        objective = self._objective
        if "sqrt" in self._settings:
            raise cannot_import("a LightGBM model with reg_sqrt", "fit it without that parameter")
        if objective not in _LINKS:
            raise cannot_import(
                f"the LightGBM objective {objective!r}",
                "treecc has no link for it; fit with binary, multiclass or a regression objective",
            )
        is_forest = "average_output" in self._head
        if is_forest and self.version < (3,) and _LINKS[objective] != Link.IDENTITY:
            raise cannot_import(
                f"a {objective} random forest of LightGBM 2",
                "its releases average in different ways, and the file does not say which wrote it; "
                "train it again with a newer LightGBM",
            )
        settings = {} if self._wrapper is None else self._wrapper.get_params()
        stops_early = str(settings.get("pred_early_stop")).lower() in ("true", "+")
        if stops_early and objective in ("binary", "multiclass", "lambdarank", "rank_xendcg"):
            raise cannot_import(
                "a LightGBM model with pred_early_stop",
                "it skips the late trees for some rows; call set_params(pred_early_stop=False)",
            )

    def _output(self, n_scores: int) -> Output:
        """Return the labels and the link that the objective implies."""
        objective, link = self._objective, _LINKS[self._objective]
        classes = getattr(self._wrapper, "classes_", None)
        if objective == "custom":  # the library knows no link either, and gives the raw scores
            labels = range(n_scores) if classes is None else classes
            return make_output(labels if n_scores > 1 else None, Combine.SUM)
        if self._wrapper is None:
            classes = {"binary": range(2), "multiclass": range(n_scores)}.get(objective)
        if classes is not None and link not in (Link.SIGMOID, Link.SOFTMAX):
            raise cannot_import(
                f"a classifier with the LightGBM objective {objective!r}",
                "it gives no probabilities; import its booster_ to get the number",
            )
        return make_output(classes, Combine.SUM, link)

    def _with_categories(
        self,
        inputs: Sequence[DerivedColumn],
        trees: Sequence[ForeignTree],
        category_columns: Collection[int] | None,
    ) -> tuple[list[DerivedColumn], Mapping[int, list[Any]]]:
        """Return the inputs with categories mapped to codes, and each input's pandas categories."""
        infos = self._head["feature_infos"].split(" ")
        stored = re.search(r"^pandas_categorical:(.*)$", self._tail, re.MULTILINE)
        lists = (json.loads(stored[1]) if stored else None) or []
        tested = {
            index % self.n_inputs for tree in trees for index in tree.input.tolist() if index >= 0
        }
        if lists and category_columns is not None:
            # In a pipeline, a column keeps its dtype only if it is passed through.
            given = [
                index
                for index, source in enumerate(inputs)
                if source.column in category_columns and source.is_unchanged
            ]
            placed = assign_to_given_columns(lists, infos, given)
            certain = set(placed)
        else:
            placed, certain = deduce_columns(lists, infos, tested) if lists else ({}, set())
        codes = {index: set(codes_seen(info)) for index, info in enumerate(infos)}
        for tree in trees:
            for node, left_codes in tree.left_codes.items():
                codes[int(tree.input[node])].update(left_codes.tolist())
        read = list(inputs)
        for index, source in enumerate(inputs):
            if index in certain:
                read[index] = source.coded(placed[index], NAN)
            elif codes[index]:
                read[index] = source.as_codes(sorted(codes[index]))
        return read, placed


class _TreeBlock:
    """The section of the text that holds one tree. Its leaves are numbered after its splits."""

    def __init__(self, block: str) -> None:
        self.fields = _fields(block)
        if self.fields.get("is_linear", "0") != "0":
            raise cannot_import("a LightGBM model with linear leaves", "fit it without linear_tree")
        self._leaves = self._numbers("leaf_value", np.float64)
        self._n_splits = len(self._leaves) - 1

    def read(self, n_inputs: int, sparse: bool) -> ForeignTree:
        """Convert the section to a tree. `sparse` says whether the input is a sparse matrix."""
        feature, kind = self._numbers("split_feature"), self._numbers("decision_type")
        if ((feature < 0) | (feature >= n_inputs)).any():
            raise ValueError("a split names no feature")
        if ((kind < 0) | (kind >= _ZERO_IS_MISSING + _NAN_IS_MISSING)).any():
            raise cannot_import("this LightGBM model", "a split has an unknown decision_type")
        stated = self._numbers("threshold", np.float64)
        near_zero = (abs(stated) <= _ZERO) & (not sparse)
        threshold = np.where(near_zero, np.where(stated < 0, _BELOW_ZERO, _ZERO), stated)
        threshold = self._by_node(threshold, NAN)
        ordered = (kind & _CATEGORICAL) == 0
        zero_is_missing = ordered & ((kind & _ZERO_IS_MISSING) > 0)
        # Without a missing type NaN is read as 0. At a categorical split it goes right.
        has_default = (kind & (_ZERO_IS_MISSING | _NAN_IS_MISSING)) > 0
        missing_left = ordered & np.where(has_default, (kind & _DEFAULT_LEFT) > 0, stated >= 0)
        at_splits = self._numbers("internal_value", np.float64)[: self._n_splits]
        tree = ForeignTree(
            input=self._by_node(np.where(zero_is_missing, feature + n_inputs, feature), NO_NODE),
            threshold=threshold,
            left=self._children("left_child"),
            right=self._children("right_child"),
            missing_left=self._by_node(missing_left, False),
            value=np.concatenate((at_splits, self._leaves))[:, None],
            left_codes=self._left_codes(np.flatnonzero(~ordered), stated),
            gap=_gaps(threshold),
        )
        return self._with_statistics(tree).renumbered_from_root()

    def check_lengths(self) -> None:
        """Raise a ValueError unless the lists have the lengths that the tree states."""
        lengths = {"leaf_value": int(self.fields["num_leaves"])}
        if self._n_splits:
            lengths |= dict.fromkeys(_LISTS_BY_SPLIT.split(), self._n_splits)
            lengths |= dict.fromkeys(("leaf_weight", "leaf_count"), self._n_splits + 1)
        if n_bitsets := int(self.fields["num_cat"]):
            lengths["cat_boundaries"] = n_bitsets + 1
            lengths["cat_threshold"] = self._numbers("cat_boundaries").max()
        elif (self._numbers("decision_type") & _CATEGORICAL).any():
            raise ValueError("a split has no categories")
        for name, length in lengths.items():
            if name in self.fields and len(self.fields[name].split()) != length:
                raise ValueError("a tree's lists differ in length")

    def _left_codes(self, splits: Indexes, thresholds: Floats) -> dict[int, Indexes]:
        """Return the left codes of each categorical split, whose threshold names a bitset."""
        words, bounds = self._numbers("cat_threshold"), self._numbers("cat_boundaries")
        return {
            node: codes_in_bitset(words[bounds[int(at)] : bounds[int(at) + 1]])
            for node, at in zip(splits.tolist(), thresholds[splits].tolist(), strict=True)
        }

    def _with_statistics(self, tree: ForeignTree) -> ForeignTree:
        """Return the tree with its row counts and its gains per row, if the text has them."""
        at_splits = self._numbers("internal_count")[: self._n_splits]
        rows = np.concatenate((at_splits, self._numbers("leaf_count")))
        if len(rows) != len(tree.input):  # a lone leaf may have no count
            return tree
        gain = self._numbers("split_gain", np.float64) / at_splits.clip(1)
        gain[np.isinf(gain)] = NAN
        return replace(tree, rows=rows, gain=self._by_node(gain, NAN))

    def _children(self, name: str) -> Indexes:
        """Return each node's child on one side, from the field `name`."""
        child = self._numbers(name)  # leaf k is written ~k
        return self._by_node(np.where(child < 0, self._n_splits + ~child, child), NO_NODE)

    def _by_node(self, at_splits: NDArray[Any], at_leaves: float) -> NDArray[Any]:
        """Extend an array with an entry per split to one with an entry per node."""
        return np.concatenate((at_splits, np.full(len(self._leaves), at_leaves, at_splits.dtype)))

    def _numbers(self, name: str, dtype: type = np.int64) -> NDArray[Any]:
        """Parse a field's space-separated numbers."""
        return np.array(self.fields.get(name, "").split(), dtype)


def _fields(block: str) -> dict[str, str]:
    """Parse lines of the form `key=value`."""
    return dict(line.partition("=")[::2] for line in block.split("\n") if line)


def _gaps(thresholds: Floats) -> Floats:
    """Return each threshold's gap. LightGBM cuts at a midpoint, or just beside zero."""
    gaps: Floats = gaps_around_midpoints(thresholds)
    gaps[thresholds == _ZERO, 0] = 0
    gaps[(thresholds >= _BELOW_ZERO) & (thresholds < 0), 1] = 0
    return gaps
