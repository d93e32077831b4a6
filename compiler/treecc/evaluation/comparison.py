"""Which rows of a table get another answer from a new model, and by which rules."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treecc.errors import TreeccError
from treecc.explain.routes import leaf_rules
from treecc.ir import ModelIR
from treecc.options.reading import SourceOptions
from treecc.runtime.predictor import Predictor
from treecc.tables.inputs import InputReader
from treecc.tables.readers.raw import RawTable
from treecc.tables.readers.sources import open_table

_SAME_NUMBER = 1e-9  # relative
_NO_LEAF = -1


def compare(old: ModelIR, new: ModelIR, data: object, source: SourceOptions) -> pd.DataFrame:
    """A row for each pair of rules whose answers differ, largest first.

    `attrs["rows"]` is the size of the table. An ensemble has no one rule for a row, so its side
    is grouped by the label alone, and its numbers are averaged.
    """
    if old.output.task is not new.output.task:
        raise TreeccError(f"one model is a {old.output.task} and the other a {new.output.task}")
    features = old.features + new.features
    with open_table(data, source, {feature.name for feature in features}, features) as opened:
        batches = list(opened.batches)
    rows = pd.DataFrame(
        {
            f"{side}_{name}": column
            for side, model in (("old", old), ("new", new))
            for name, column in _answers(model, opened.with_batches(batches), source)
        }
    )
    keys = ["old_leaf", "new_leaf"]
    if old.output.is_classifier:
        keys += ["old_prediction", "new_prediction"]
        is_same = _label_texts(old)[:, None] == _label_texts(new)
        changed = rows[~is_same[rows["old_prediction"], rows["new_prediction"]]]
    else:
        changed = rows[~np.isclose(rows["old_prediction"], rows["new_prediction"], _SAME_NUMBER, 0)]
    groups = changed.assign(position=changed.index).groupby(keys, as_index=False)
    means = {
        name: (name, "mean") for name in ("old_prediction", "new_prediction") if name not in keys
    }
    table: pd.DataFrame = groups.agg(
        rows=("position", "size"), positions=("position", list), **means
    )
    for side, model in (("old", old), ("new", new)):
        rules = leaf_rules(model) if len(model.trees) == 1 else {}
        if labels := model.output.labels:
            table[f"{side}_prediction"] = [labels[index] for index in table[f"{side}_prediction"]]
        leaves = table[f"{side}_leaf"]
        table[f"{side}_rule"] = [rules.get(leaf, f"{len(model.trees):,} trees") for leaf in leaves]
        table[f"{side}_leaf"] = leaves.astype("Int64").mask(leaves == _NO_LEAF)
    sides = (f"{side}_{name}" for side in ("old", "new") for name in ("prediction", "leaf", "rule"))
    table = table[["rows", *sides, "positions"]]
    table = table.sort_values("rows", ascending=False, kind="stable", ignore_index=True)
    table.attrs["rows"] = len(rows)
    return table


def _answers(model: ModelIR, table: RawTable, source: SourceOptions) -> Iterator[tuple[str, Any]]:
    """Each row's prediction, which for a classifier is its label's index, and its leaf."""
    reader = InputReader(table, source, model.features, model.tested_features, model.output.name)
    _, columns, n_rows = reader.whole()
    predictor = Predictor(model)
    predict = predictor.label_indices if model.output.is_classifier else predictor.predictions
    yield "prediction", predict(columns, n_rows)
    is_one = len(model.trees) == 1
    yield "leaf", predictor.leaves(columns, n_rows)[:, 0] if is_one else np.full(n_rows, _NO_LEAF)


def _label_texts(model: ModelIR) -> NDArray[Any]:
    """One model may know as 1 what the other, trained from a file, knows as 1.0 or "1"."""
    return np.array([str(label).removesuffix(".0") for label in model.output.labels], object)
