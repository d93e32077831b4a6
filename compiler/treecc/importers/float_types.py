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
# The evidence is decisive once float64 cuts would be expected to miss this often.
_DECISIVE_MISSES = 10


class _Evidence(NamedTuple):
    """How well float32 arithmetic explains the cuts."""

    misses: float  # cuts that no float32 cell gives
    by_chance: float  # the misses to expect, going by the numbers next to the cuts
    conflicts: float  # cuts whose cell is on the other side in float64


class Reading(NamedTuple):
    """A model, read with the float type that its steps and thresholds show for each column."""

    model: ForeignModel
    columns: RawColumns
    # If too few cuts tell: the model in which a training value keeps its side in either type.
    for_either_type: ForeignModel | None = None


def read_as_fitted(read: Callable[[RawColumns], ForeignModel], columns: RawColumns) -> Reading:
    """Read a model with each column in the float type that it was most likely fitted in.

    If neither the user nor a step says, float32 is chosen when the cuts are results of float32
    arithmetic and float64 would move a training value across one.
    """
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
        inputs = list(map(_higher_of_both_types, model.inputs, narrow.inputs))
        return Reading(model, columns, replace(model, inputs=inputs))
    return Reading(narrow, narrow_columns)


def _has_unknown_type(source: DerivedColumn) -> bool:
    """Return whether a column is computed in a float type that nothing recorded."""
    return bool(source.curves) and not (source.float32 or source.shows_type)


def _higher_of_both_types(wide: DerivedColumn, narrow: DerivedColumn) -> DerivedColumn:
    """Return a column that gives the higher of the float64 and the float32 result.

    XGBoost cuts just below a training value, so that keeps the value on its own side.
    """
    if not _has_unknown_type(wide):
        return wide
    return replace(wide, curves=(lambda x: np.maximum(wide.curved(x), narrow.curved(x)),))


def _cuts_at_training_values(model: ForeignModel) -> dict[int, NDArray[np.float32]]:
    """Return the cuts that may be float32 results, for each input of an unknown type."""
    unknown = [n for n, source in enumerate(model.inputs) if _has_unknown_type(source)]
    if not unknown:
        return {}
    inputs = np.concatenate([tree.input for tree in model.trees])
    limits = np.concatenate([tree.threshold for tree in model.trees])
    with np.errstate(over="ignore"):
        cuts = np.nextafter(limits, np.inf).astype(np.float32)
    # Every cut of XGBoost lies just below a training value. In a float64 library, only a cut that
    # needs all the bits of a float32 is evidence: 2.5 is not, nor is LightGBM's stand-in for zero.
    fills_float32 = (cuts == limits) & (cuts.view(np.int32) % 256 > 0) & (abs(cuts) > 1e-30)
    fits = np.isfinite(cuts) & (model.float32 | fills_float32)
    inputs, cuts = inputs[fits], cuts[fits]
    return {n: np.unique(cuts[inputs == n][:_MAX_CUTS]) for n in np.intersect1d(unknown, inputs)}


def _evidence(
    wide: DerivedColumn, narrow: DerivedColumn, cuts: NDArray[np.float32], is_strict: bool
) -> _Evidence:
    """Measure how well float32 arithmetic (`narrow`) explains one column's cuts."""
    results = (cuts.view(np.int32)[:, None] + _NEIGHBOURS).view(np.float32).astype(np.float64)
    with np.errstate(all="ignore"):
        cells = _cells_giving(narrow, results, is_strict)
        missed = narrow.curved(cells.ravel()).reshape(cells.shape) != results
        in_float64 = wide.curved(cells[:, 0])
        moved = in_float64.astype(np.float32) < cuts if is_strict else in_float64 > cuts
    return _Evidence(missed[:, 0].sum(), missed[:, 1:].mean(1).sum(), (moved & ~missed[:, 0]).sum())


def _cells_giving(source: DerivedColumn, results: Floats, is_strict: bool) -> Floats:
    """Return for each result the float32 cell that gives it and lies nearest to the cut.

    If no cell gives the result, a cell near it is returned.
    """
    limits = source.raw_limits(np.nextafter(results, -np.inf) if is_strict else results)
    cells = np.nextafter(limits, np.inf) if is_strict != source.falling else limits
    return np.nan_to_num(cells.astype(np.float32)).astype(np.float64)
