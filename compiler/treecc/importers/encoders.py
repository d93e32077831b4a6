"""Tabulates scikit-learn's category encoders by running them on every category."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from treecc.importers.inputs import NAN, Input

_NO_COLUMN = -1


def ordinal(encoder: Any, inputs: Sequence[Input]) -> list[Input]:
    codes = _on_every_category(encoder).astype(np.float64)
    # Where the library would raise an error for an unseen value, it is routed as a missing one.
    unseen = float(encoder.unknown_value) if encoder.handle_unknown != "error" else NAN
    return [
        source.encoded(categories, codes[: len(categories), index].tolist(), unseen)
        for index, (source, categories) in enumerate(zip(inputs, encoder.categories_, strict=True))
    ]


def target_means(encoder: Any, inputs: Sequence[Input]) -> list[Input]:
    means = np.atleast_1d(encoder.target_mean_).tolist()  # one per class if there are several
    encodings = iter(encoder.encodings_)
    return [
        source.encoded(categories, next(encodings).tolist(), mean)
        for source, categories in zip(inputs, encoder.categories_, strict=True)
        for mean in means
    ]


def one_hot(encoder: Any, inputs: Sequence[Input]) -> list[Input]:
    hot = _on_every_category(encoder, sparse_output=True).tocsc()
    rare_by_input = getattr(encoder, "infrequent_categories_", [None] * len(inputs))
    dropped = [None] * len(inputs) if encoder.drop_idx_ is None else encoder.drop_idx_
    outputs: list[Input] = []
    for source, categories, rare, drop in zip(
        inputs, encoder.categories_, rare_by_input, dropped, strict=True
    ):
        width = len(categories) - (0 if rare is None else len(rare) - 1) - (drop is not None)
        rows, columns = hot[: len(categories), len(outputs) : len(outputs) + width].nonzero()
        lit = np.full(len(categories), _NO_COLUMN)
        lit[rows] = columns
        unseen = _NO_COLUMN
        if rare is not None and encoder.handle_unknown in ("infrequent_if_exist", "warn"):
            unseen = int(lit[categories.tolist().index(rare.tolist()[0])])
        positions = source.encoded(categories, lit.tolist(), unseen)
        outputs += _indicators(replace(positions, sparse=encoder.sparse_output), width)
    return outputs


def _indicators(positions: Input, width: int) -> Iterator[Input]:
    """For each position, the input that is 1 there. Each lists only what differs from `other`."""
    raw_at = defaultdict(list)
    for raw, position in positions.listed.items():
        raw_at[position].append(raw)
    for column in range(width):
        if positions.other == column:
            listed = {raw: 0.0 for raw, at in positions.listed.items() if at != column}
        else:
            listed = dict.fromkeys(raw_at[column], 1.0)
        missing, other = float(positions.missing == column), float(positions.other == column)
        yield replace(positions, missing=missing, listed=listed, other=other, float32=False)


def _on_every_category(encoder: Any, **settings: object) -> Any:
    """The encoding of a table whose row k holds each column's category k, if it has one."""
    import pandas as pd

    probe = copy.deepcopy(encoder).set_output(transform="default").set_params(**settings)
    n_rows = max(map(len, encoder.categories_))
    frame = pd.DataFrame(
        {
            index: pd.Series(
                np.resize(held, n_rows), dtype=object if held.dtype.kind in "OU" else None
            )
            for index, held in enumerate(encoder.categories_)
        }
    )
    frame.columns = getattr(encoder, "feature_names_in_", frame.columns)
    return probe.transform(frame)
