"""Works out which column each of a LightGBM model's lists of categories belongs to.

LightGBM stores one list for each column of the pandas dtype `category`, in column order, but not
which columns those were. How a column is split does not say: an ordered category is split as a
number, and an integer column in `categorical_feature` is split as a category. The only evidence
is `feature_infos`, which gives the codes or the range of numbers that training saw in each column.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from treecc.errors import TreeccError, option
from treecc.importers.floats import Floats
from treecc.importers.foreign import cannot_import
from treecc.ir.features import BOOLEAN_WORDS

_UNUSABLE = "none"  # the `feature_infos` entry of a column that could not be split
# How well a list fits a column.
_POSSIBLE, _LAST_RESORT, _IMPOSSIBLE = 0.0, -1.0, -np.inf


def codes_seen(info: str) -> list[int]:
    """Return the category codes in an entry of `feature_infos`; none for a numeric column."""
    if info == _UNUSABLE or info.startswith("["):
        return []
    return [code for code in map(int, info.split(":")) if code >= 0]


def assign_to_given_columns(
    lists: Sequence[list[Any]], infos: Sequence[str], columns: Collection[int]
) -> dict[int, list[Any]]:
    """Return the lists by column, where the user said which `columns` had categories."""
    if len(columns) != len(lists):
        raise TreeccError(
            f"the model was trained on {len(lists)} column(s) of the dtype category, "
            f"but {len(columns)} were given"
        )
    assigned = dict(zip(sorted(columns), lists, strict=True))
    for column, categories in assigned.items():
        if _highest_code(infos[column]) >= len(categories):
            raise TreeccError(
                f"the model's categories {categories[:3]} do not fit its column number "
                f"{column + 1}; give the columns that had the dtype category in training"
            )
    return assigned


def deduce_columns(
    lists: Sequence[list[Any]], infos: Sequence[str], tested: Collection[int]
) -> tuple[dict[int, list[Any]], set[int]]:
    """Return the lists by column, and the columns whose list is certain.

    A list may stay uncertain only if no split reads a column that it could belong to. Otherwise
    the model is refused.
    """
    if len(lists) > len(infos):
        raise ValueError("it has more lists of categories than columns")
    highest = np.array([_highest_code(info) for info in infos])
    is_categorical = np.array([bool(codes_seen(info)) for info in infos])
    is_tested = np.isin(np.arange(len(infos)), list(tested))
    fits = np.stack([_fit(categories, highest, is_categorical, is_tested) for categories in lists])
    earliest = _earliest_best_columns(fits)
    from_the_end = _earliest_best_columns(fits[::-1, ::-1])
    latest = [len(infos) - 1 - column for column in reversed(from_the_end)]
    certain = set()
    for categories, fit, first, last in zip(lists, fits, earliest, latest, strict=True):
        candidates = slice(first, last + 1)
        if first == last:
            certain.add(first)
        elif (is_tested[candidates] & (fit[candidates] != _IMPOSSIBLE)).any():
            raise cannot_import(
                "this LightGBM model as it stands",
                f"it does not record which column has the categories {categories[:3]}; "
                "pass the training frame, as in treecc.import_model(model, like=frame), or name "
                f"the columns of the dtype category with {option('category_columns')}",
            )
    return dict(zip(earliest, lists, strict=True)), certain


def _highest_code(info: str) -> float:
    """Return the highest code that a column held: inf if it held no codes, -1 if unknown."""
    if codes := codes_seen(info):
        return max(codes)
    if ":" not in info:
        return -1
    least, most = map(float, info.strip("[]").split(":")[:2])
    are_codes = least >= 0 and least.is_integer() and most.is_integer()
    return most if are_codes else np.inf


def _fit(categories: list[Any], highest: Floats, is_categorical: Any, is_tested: Any) -> Floats:
    """Return a score for each column: how well one list of categories matches its highest code."""
    last_code = len(categories) - 1
    fit = np.where(highest <= last_code, _POSSIBLE, _IMPOSSIBLE)
    # Almost every table has a 0/1 column, which could be the first two levels of any list. It is
    # passed over if a categorical column has just this list's codes, provided that a mistake
    # cannot go unnoticed: the imported model would refuse these words in a column of numbers.
    if all(map(_is_word, categories)) and (is_categorical & (highest == last_code)).any():
        fit[~is_categorical & is_tested & (highest < last_code)] = _LAST_RESORT
    return fit


def _is_word(category: Any) -> bool:
    """Return whether a category is text that cannot be read as a number or a boolean."""
    if not isinstance(category, str) or category.strip().lower() in BOOLEAN_WORDS:
        return False
    try:
        float(category)
    except ValueError:
        return True
    return False


def _earliest_best_columns(fits: Floats) -> list[int]:
    """Return a column for each list, in ascending order, with the best total fit.

    `fits` has a row for each list and a column for each column. This is dynamic programming over
    the lists; among equally good assignments it returns the earliest.
    """
    totals = []
    best_before = np.zeros(fits.shape[1])
    for fit in fits:
        totals.append(best_before + fit)
        best_before = np.concatenate(([_IMPOSSIBLE], np.maximum.accumulate(totals[-1])[:-1]))
    if totals[-1].max() == _IMPOSSIBLE:
        raise ValueError("its lists of categories fit none of its columns")
    columns = []
    end = fits.shape[1]
    for total in reversed(totals):
        end = int(total[:end].argmax())
        columns.append(end)
    return columns[::-1]
