"""Reads CatBoost's JSON format, which is also how a fitted CatBoost object is read."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from treecc.importers.floats import float32_neighbours, rounding_boundary
from treecc.importers.foreign import (
    NAN,
    ONE_OUTPUT,
    DerivedColumn,
    ForeignModel,
    ForeignTree,
    Oracle,
    RawColumns,
    cannot_import,
    make_output,
    python_value,
    unknown_fields,
)
from treecc.importers.options import ImportOptions
from treecc.ir import Combine, Link, Origin, Tie
from treecc.ir.arrays import NO_NODE

_LOSS_OF_MIXED_SUM = "mixed"  # stands for the loss of a sum of regressions that have different ones
_IDENTITY_LOSSES = (
    *("RMSE", "MAE", "MAPE", "Quantile", "Expectile", "Huber", "Lq", "LogCosh"),
    *("YetiRank", "YetiRankPairwise", "PairLogit", "PairLogitPairwise", "LambdaMart"),
    *("QueryRMSE", "QuerySoftMax", _LOSS_OF_MIXED_SUM),
)
_LINKS = {
    **dict.fromkeys(_IDENTITY_LOSSES, Link.IDENTITY),
    **dict.fromkeys(("Poisson", "Tweedie"), Link.EXP),
    **dict.fromkeys(("Logloss", "CrossEntropy"), Link.SIGMOID),
    "MultiClass": Link.SOFTMAX,
}
_PREDICTION_TYPES = {Link.IDENTITY: "RawFormulaVal", Link.EXP: "Exponent"}
_NAN_GOES_LEFT = {"AsIs": True, "AsFalse": True, "AsTrue": False}
_UNSEEN_CODE = -1.0
# CatBoost gives -inf to a class that training never saw. This finite score leaves it 1e-87.
_UNSEEN_CLASS_SCORE = -200.0

_NEWEST_TESTED = (1, 2)
_TOP_FIELDS = "ctr_data features_info model_info oblivious_trees scale_and_bias trees"
_KINDS_OF_FEATURE = "cat_features_hash categorical_features ctrs float_features"
_FEATURE_FIELDS = """borders feature_id feature_index feature_name flat_feature_index has_nans
    nan_value_treatment values"""
_NODE_FIELDS = "leaf_values leaf_weights left right split splits value weight"
_SPLIT_FIELDS = "border cat_feature_index float_feature_index split_index split_type value"


class CatBoostModel:
    """A CatBoost model, parsed from its JSON document."""

    library = "CatBoost"

    def __init__(self, document: Any) -> None:
        self._document, self._info = document, document["model_info"]
        self._features = features = document["features_info"]
        if features.get("ctrs"):
            raise cannot_import(
                "a CatBoost model that splits on target statistics (CTRs)",
                "train it with one_hot_max_size=255, or whatever covers your largest category "
                "column, or encode the larger ones yourself",
            )
        self._numeric = features.get("float_features", [])
        self._categorical = features.get("categorical_features", [])
        listed = self._numeric + self._categorical
        by_column = {held["flat_feature_index"]: held.get("feature_id", "") for held in listed}
        self.n_inputs = len(listed)
        names = [by_column[column] for column in range(self.n_inputs)]
        made_up = not all(names) or names == list(map(str, range(self.n_inputs)))
        self.names = None if made_up else names
        self._loss = _loss_of(document)
        # A sum of models keeps each summand's fields under a prefix, such as "model0:".
        written_by = [text for key, text in self._info.items() if key.endswith("version_info")]
        release = re.search(r"tags/v(\d+)\.(\d+)", " ".join(written_by))
        self.version = tuple(map(int, release.groups())) if release else ()
        self.is_untested = self.version > _NEWEST_TESTED

    @classmethod
    def of(cls, fitted: Any) -> CatBoostModel:
        """Parse a fitted CatBoost object."""
        if fitted.get_text_feature_indices() or fitted.get_embedding_feature_indices():
            raise cannot_import("CatBoost's text or embedding features", "train it without them")
        return cls(_as_document(fitted))

    def apply_options(self, options: ImportOptions) -> None:
        """Refuse the options that have no effect on a CatBoost model."""
        options.refuse_all_but()

    def unknown_fields(self) -> list[str]:
        """Return the document's fields that treecc does not know."""
        nodes = [*self._document.get("oblivious_trees", ())]
        nodes += [node for tree in self._document.get("trees", ()) for node in _level_order(tree)]
        splits = [node["split"] for node in nodes if "split" in node]
        splits += [split for node in nodes for split in node.get("splits") or ()]
        return [
            *unknown_fields(_TOP_FIELDS, self._document),
            *unknown_fields(_KINDS_OF_FEATURE, self._features),
            *unknown_fields(_FEATURE_FIELDS, *self._numeric, *self._categorical),
            *unknown_fields(_NODE_FIELDS, *nodes),
            *unknown_fields(_SPLIT_FIELDS, *splits),
        ]

    def oracle(self, booster: Any = None) -> Oracle:
        """Return the answers of `booster`, or else of the installed library on this document."""
        if booster is None:
            with TemporaryDirectory() as folder:
                path = Path(folder, "model.json")
                path.write_text(json.dumps(self._document, ensure_ascii=False), "utf-8")
                booster = import_module("catboost").CatBoost().load_model(path, "json")
        kind = _PREDICTION_TYPES.get(_LINKS[self._loss], "Probability")

        def predict(table: Any) -> Any:
            numbers = booster.predict(table, prediction_type=kind)
            return numbers[..., np.argsort(booster.classes_)] if len(booster.classes_) else numbers

        return Oracle("CatBoost model", predict)

    def read(self, inputs: Sequence[DerivedColumn], columns: RawColumns) -> ForeignModel:
        """Convert the model to binary trees over `inputs`."""
        if self._loss not in _LINKS:
            raise cannot_import(
                f"the CatBoost loss {self._loss!r}",
                "treecc has no link for it; fit with Logloss, MultiClass or a loss for one number",
            )
        if float(self._info.get("binclass_probability_threshold", 0.5)) != 0.5:
            raise cannot_import(
                "a CatBoost model with a probability threshold",
                "call set_probability_threshold(None), and apply it to the probabilities",
            )
        link, (scale, bias) = _LINKS[self._loss], self._document["scale_and_bias"]
        base = np.atleast_1d(np.array(bias, np.float64))
        trees = [self._symmetric_tree(tree) for tree in self._document.get("oblivious_trees", ())]
        trees += map(self._nested_tree, self._document.get("trees", ()))
        labels, tie = None, Tie.FIRST
        if link is Link.SIGMOID:
            classes, _ = self._classes()
            labels = sorted(classes)
            if labels != classes:  # the IR's score is that of the last label in sorted order
                scale, base, tie = -scale, -base, Tie.LAST
        elif link is Link.SOFTMAX:
            classes, scored = self._classes()
            labels = sorted(classes)
            positions = [labels.index(label) for label in scored]
            trees = [
                replace(tree, value=_by_label(tree.value, positions, len(labels), 0.0))
                for tree in trees
            ]
            base = _by_label(base, positions, len(labels), _UNSEEN_CLASS_SCORE)
        elif len(base) > 1:
            raise cannot_import("a CatBoost model with several outputs", ONE_OUTPUT)
        trees = [replace(tree, weight=float(scale)) for tree in trees]
        output = make_output(labels, Combine.SUM, link, base.tolist(), tie)
        origin = Origin(self.library, objective=self._loss)
        return ForeignModel(self._with_categories(inputs, columns), trees, output, origin)

    def _classes(self) -> tuple[list[Any], list[Any]]:
        """Return all classes, and those that have a score, both in CatBoost's order.

        They differ if `class_names` or `classes_count` declared a class that training never saw.
        """
        stored = self._info.get("class_params", {})
        scored = stored.get("class_to_label", [0, 1])
        declared = stored.get("class_names") or list(range(stored.get("classes_count", 0)))
        if declared:
            scored = [declared[int(position)] for position in scored]
        classes = declared or scored
        if stored.get("class_label_type") == "Float":
            return list(map(float, classes)), list(map(float, scored))
        return classes, scored

    def _symmetric_tree(self, tree: Any) -> ForeignTree:
        """Read a tree whose nodes share one split on each level. The root's is listed last."""
        splits = (tree["splits"] or [])[::-1]
        n_leaves = len(tree["leaf_weights"])
        if n_leaves != 2 ** len(splits):
            raise ValueError("a tree's lists differ in length")
        by_level = self._tests([*splits, None])
        level = np.arange(len(splits) + 1).repeat(2 ** np.arange(len(splits) + 1))
        leaves = np.array(tree["leaf_values"], np.float64).reshape(n_leaves, -1)
        return _tree([by_level[at] for at in level.tolist()], leaves, tree["leaf_weights"])

    def _nested_tree(self, root: Any) -> ForeignTree:
        """Read a tree that is stored as nested nodes."""
        nodes = _level_order(root)
        leaves = [node for node in nodes if "split" not in node]
        values = np.array([leaf["value"] for leaf in leaves], np.float64).reshape(len(leaves), -1)
        tests = self._tests([node.get("split") for node in nodes])
        return _tree(tests, values, [leaf["weight"] for leaf in leaves])

    def _tests(self, splits: Sequence[Any]) -> list[_NodeTest]:
        """Return the test of each split. None stands for a leaf."""
        tests = []
        for split in splits:
            if split is None:
                tests.append(_NodeTest(NO_NODE))
            elif split["split_type"] == "FloatFeature":
                feature = self._numeric[split["float_feature_index"]]
                nan_left = _NAN_GOES_LEFT[feature["nan_value_treatment"]]
                tests.append(_NodeTest(feature["flat_feature_index"], split["border"], nan_left))
            elif split["split_type"] == "OneHotFeature":
                feature = self._categorical[split["cat_feature_index"]]
                code = feature["values"].index(split["value"])
                tests.append(_NodeTest(feature["flat_feature_index"], code=code))
            else:
                raise cannot_import(f"the CatBoost split_type {split['split_type']!r}")
        return tests

    def _with_categories(
        self, inputs: Sequence[DerivedColumn], columns: RawColumns
    ) -> list[DerivedColumn]:
        """Return the inputs with each one-hot column mapped to the codes that its splits test.

        A model holds only the hash of each category's text, unless it was saved with a pool.
        """
        read = list(inputs)
        saved = {
            held["hash"]: held["value"] for held in self._features.get("cat_features_hash") or ()
        }
        values = {
            index: _values_of(inputs[index], columns)
            for index in (feature["flat_feature_index"] for feature in self._categorical)
        }
        texts = {_text(value) for held in values.values() for value in held}
        hashes = {text: hashed for hashed, text in saved.items()}
        if texts and not saved:
            hashes = _hashes_of(texts)
        for feature in self._categorical:
            index = feature["flat_feature_index"]
            tested = [hashed % 2**32 for hashed in feature.get("values", ())]
            if values[index]:
                value_of = {hashes.get(_text(value)): value for value in values[index]}
            else:
                value_of = {hashed: saved[hashed] for hashed in tested if hashed in saved}
            code_of = {
                value_of[hashed]: code for code, hashed in enumerate(tested) if hashed in value_of
            }
            categories = values[index] or list(code_of)
            if categories in (["0"], ["1"]):  # with both, the column also reads booleans
                categories = ["0", "1"]
            codes = [code_of.get(value, _UNSEEN_CODE) for value in categories]
            read[index] = inputs[index].encoded(categories, codes, _UNSEEN_CODE)
            if len(code_of) < len(tested):
                read[index] = read[index].refused(
                    "CatBoost holds only hashes of its categories; pass the training frame with "
                    "all its rows, as in treecc.import_model(model, like=frame), or write the file "
                    "with save_model(path, format='json', pool=training_pool)"
                )
        return read


def _loss_of(document: Any) -> str:
    """Return the name of the model's loss. A sum of models keeps it only if all share it."""
    info = document["model_info"]
    if "params" in info:
        return str(info["params"]["loss_function"]["type"])
    if "loss_function" in info:
        return str(json.loads(info["loss_function"])["type"])
    if "class_params" not in info:
        return _LOSS_OF_MIXED_SUM
    _, bias = document["scale_and_bias"]
    return "MultiClass" if np.size(bias) > 1 else "Logloss"


def _by_label(scores: Any, positions: Sequence[int], n_labels: int, fill: float) -> Any:
    """Move the scores on the last axis to their labels' `positions`, and fill in the rest."""
    moved = np.full((*scores.shape[:-1], n_labels), fill)
    moved[..., positions] = scores
    return moved


class _NodeTest(NamedTuple):
    """What one node tests: a border on a number, or equality with a category."""

    input: int  # NO_NODE at a leaf
    border: float = NAN
    missing_left: bool = False
    code: int = -1  # the category of a one-hot split, as its place among those tested


def _tree(tests: Sequence[_NodeTest], leaves: Any, weights: Sequence[float]) -> ForeignTree:
    """Build a tree from its tests in level order, and its leaves' values and weights.

    A row that passes a test, `x > border` or `x == category`, goes to the second child.
    """
    inputs, borders, missing_left, codes = zip(*tests, strict=True)
    is_leaf, is_one_hot = np.array(inputs) == NO_NODE, np.array(codes) >= 0
    failing = 2 * np.cumsum(~is_leaf) - 1  # each split's first child; its second comes next
    value, sizes = np.zeros((len(tests), leaves.shape[1])), np.zeros(len(tests))
    value[is_leaf], sizes[is_leaf] = leaves, weights
    totals = sizes.tolist()
    for node, child in zip(np.flatnonzero(~is_leaf)[::-1], failing[~is_leaf][::-1], strict=True):
        totals[node] = totals[child] + totals[child + 1]
    # Cells are rounded to float32, as the borders are.
    neighbours = float32_neighbours(np.array(borders, np.float32).astype(np.float64), strict=False)
    return ForeignTree(
        input=np.array(inputs),
        threshold=rounding_boundary(neighbours),
        left=np.where(is_one_hot, failing + 1, failing),  # a ForeignTree sends listed codes left
        right=np.where(is_one_hot, failing, failing + 1),
        missing_left=np.array(missing_left),
        value=value,
        left_codes={node: np.array([codes[node]]) for node in np.flatnonzero(is_one_hot).tolist()},
        cover=np.array(totals),
        gap=neighbours.astype(np.float64),
    ).with_split_means()


def _level_order(root: Any) -> list[Any]:
    """Return the nodes of a nested tree in breadth-first order."""
    nodes = [root]
    for node in nodes:
        if "split" in node:
            nodes += node["left"], node["right"]
    return nodes


def _values_of(source: DerivedColumn, columns: RawColumns) -> list[Any]:
    """Return the values that a categorical input can hold, if an encoder or the frame says."""
    if source.is_tabulated:
        held: list[Any] = [source.missing, source.other, *source.listed.values()]
        held += [value for _, value in source.intervals]
        return list({int(value) for value in held if value % 1 == 0})
    if columns.frame is None:
        return []
    cells = [*columns.frame.iloc[:, source.column].dropna().unique(), source.missing]
    return list({python_value(cell) for cell in (*cells, *source.listed.values()) if cell == cell})


def _text(category: Any) -> str:
    """Return the text that CatBoost hashes for a category."""
    return str(int(category) if isinstance(category, bool) else category)


def _hashes_of(texts: Collection[str]) -> dict[str, int]:
    """Return CatBoost's hash of each text, or nothing if it is not installed.

    It has no function for this, but writes the hashes when it saves any model with a pool.
    """
    try:
        catboost = import_module("catboost")
    except ImportError:
        return {}
    rows = [[float(number), text] for number, text in enumerate([*texts, *texts])]
    pool = catboost.Pool(rows, list(range(len(rows))), cat_features=[1])
    stump = catboost.CatBoostRegressor(
        iterations=1, depth=1, ignored_features=[1], allow_writing_files=False, verbose=False
    )
    saved = _as_document(stump.fit(pool), pool)["features_info"]["cat_features_hash"]
    return {held["value"]: held["hash"] for held in saved}


def _as_document(fitted: Any, pool: Any = None) -> Any:
    """Return a fitted model's JSON document."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        fitted.save_model(str(path), format="json", pool=pool)
        return json.loads(path.read_bytes())
