"""Finds out which columns a pipeline was fitted on as float32, which scikit-learn forgets.

A scaler computes in the type that it is given. Some libraries cut exactly at a training value, and
the other type's rounding would move that value to the other side.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treecc.importers.floats import Floats
from treecc.importers.foreign import DerivedColumn, ForeignModel, RawColumns

_MAX_CUTS = 200  # of a column; enough to tell
_NEIGHBOURS = np.array([0, -11, -7, -5, -2, -1, 1, 2, 5, 7, 11], np.int32)  # in float32 steps
_DECISIVE_MISSES = 10  # chance falls far short of so many only once in thousands of models


class _Evidence(NamedTuple):
    """How well float32 arithmetic explains the cuts."""

    misses: float  # cuts that no float32 cell gives
    by_chance: float  # as many as would miss among numbers near them
    conflicts: float  # cuts whose cell is on the other side in float64


class Reading(NamedTuple):
    """A model with the types that its steps and its cuts show."""

    model: ForeignModel
    columns: RawColumns
    # If too few cuts tell: the model in which a training value keeps its side in either type.
    for_either_type: ForeignModel | None = None


def read_as_fitted(read: Callable[[RawColumns], ForeignModel], columns: RawColumns) -> Reading:
    model, is_known = read(columns), columns.float32 is not None
    # A step that was fitted in float32 shows that the steps before it were too.
    float32 = {source.column for source in model.inputs if source.float32}
    if not float32.issubset(columns.float32 or ()):
        columns = replace(columns, float32=float32.union(columns.float32 or ()))
        model = read(columns)
    if is_known or not (cuts := _cuts_at_training_values(model)):
        return Reading(model, columns)
    unknown = {source.column for source in model.inputs if _has_unknown_type(source)}
    narrow_columns = replace(columns, float32=float32 | unknown)
    narrow = read(narrow_columns)
    found = np.zeros(len(_Evidence._fields))
    for n in sorted(cuts, key=lambda n: -len(cuts[n])):
        found += _evidence(model.inputs[n], narrow.inputs[n], cuts[n], model.float32)
        misses, by_chance, conflicts = found
        # A few cuts are no training value: XGBoost's outermost ones only set missing values apart.
        is_ruled_out = model.float32 and misses > by_chance / 4
        if by_chance >= _DECISIVE_MISSES and (conflicts or is_ruled_out):
            break
    if is_ruled_out or not conflicts:
        return Reading(model, columns)
    if model.float32 and by_chance < _DECISIVE_MISSES:
        inputs = list(map(_higher, model.inputs, narrow.inputs))
        return Reading(model, columns, replace(model, inputs=inputs))
    return Reading(narrow, narrow_columns)


def _has_unknown_type(source: DerivedColumn) -> bool:
    return bool(source.curves) and not (source.float32 or source.shows_type)


def _higher(wide: DerivedColumn, narrow: DerivedColumn) -> DerivedColumn:
    """XGBoost cuts just below a training value, so the higher result is on the right side."""
    if not _has_unknown_type(wide):
        return wide
    return replace(wide, curves=(lambda x: np.maximum(wide.curved(x), narrow.curved(x)),))


def _cuts_at_training_values(model: ForeignModel) -> dict[int, NDArray[np.float32]]:
    """For each input that is computed in an unknown type, the cuts that may be float32 results."""
    unknown = [n for n, source in enumerate(model.inputs) if _has_unknown_type(source)]
    if not unknown:
        return {}
    inputs = np.concatenate([tree.input for tree in model.trees])
    limits = np.concatenate([tree.threshold for tree in model.trees])
    with np.errstate(over="ignore"):
        cuts = np.nextafter(limits, np.inf).astype(np.float32)
    # XGBoost cuts below a training value. In float64, a cut that just fills a float32 is no
    # accident, unlike 2.5 or LightGBM's tiny stand-in for zero.
    fills_float32 = (cuts == limits) & (cuts.view(np.int32) % 256 > 0) & (abs(cuts) > 1e-30)
    fits = np.isfinite(cuts) & (model.float32 | fills_float32)
    inputs, cuts = inputs[fits], cuts[fits]
    return {n: np.unique(cuts[inputs == n][:_MAX_CUTS]) for n in np.intersect1d(unknown, inputs)}


def _evidence(
    wide: DerivedColumn, narrow: DerivedColumn, cuts: NDArray[np.float32], is_strict: bool
) -> _Evidence:
    results = (cuts.view(np.int32)[:, None] + _NEIGHBOURS).view(np.float32).astype(np.float64)
    with np.errstate(all="ignore"):
        cells = _cells_giving(narrow, results, is_strict)
        missed = narrow.curved(cells.ravel()).reshape(cells.shape) != results
        in_float64 = wide.curved(cells[:, 0])
        moved = in_float64.astype(np.float32) < cuts if is_strict else in_float64 > cuts
    return _Evidence(missed[:, 0].sum(), missed[:, 1:].mean(1).sum(), (moved & ~missed[:, 0]).sum())


def _cells_giving(source: DerivedColumn, results: Floats, is_strict: bool) -> Floats:
    """Of the float32 cells that give each result, if any does, the nearest to the other side."""
    limits = source.raw_limits(np.nextafter(results, -np.inf) if is_strict else results)
    cells = np.nextafter(limits, np.inf) if is_strict != source.falling else limits
    return np.nan_to_num(cells.astype(np.float32)).astype(np.float64)
