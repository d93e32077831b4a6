"""Finds the columns that a LightGBM model's lists of pandas categories belong to.

The model keeps one list for each column of the dtype `category`, in order, but not which columns
those were. An ordered category is split as a number, so it looks like any column of small integers.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from treecc.errors import TreeccError
from treecc.importers.foreign import cannot_import

_UNUSABLE = "none"  # the `feature_infos` entry of a column that could not be split


def codes_seen(info: str) -> list[int]:
    """The categories in an entry of `feature_infos`; none for a number, written `[least:most]`."""
    if info == _UNUSABLE or info.startswith("["):
        return []
    return [code for code in map(int, info.split(":")) if code >= 0]


def place_category_lists(
    lists: Sequence[list[Any]],
    infos: Sequence[str],
    tested: Collection[int],
    given: Collection[int] | None,
) -> Mapping[int, list[Any]]:
    """Each list by its column. `given` are the category columns of the user's frame, if known."""
    if not lists:
        return {}
    if given is not None:
        if len(given) != len(lists):
            raise TreeccError(
                f"the model was trained on {len(lists)} column(s) of the dtype category, "
                f"but the frame has {len(given)}"
            )
        return dict(zip(sorted(given), lists, strict=True))
    if len(lists) > len(infos):
        raise ValueError("it has more lists of categories than columns")
    fits = np.stack([_fits(info, np.array([len(held) for held in lists])) for info in infos], 1)
    earliest = _best_places(fits)
    latest = [len(infos) - 1 - place for place in _best_places(fits[::-1, ::-1])][::-1]
    placed = {}
    for number, (first, last) in enumerate(zip(earliest, latest, strict=True)):
        if first == last:
            placed[first] = lists[number]
        elif any(
            fits[number, column] >= 0 and column in tested for column in range(first, last + 1)
        ):
            raise cannot_import(
                "this LightGBM model as it stands",
                f"it does not record which column has the categories {lists[number][:3]}; "
                "pass the training frame, as in treecc.import_model(model, like=frame)",
            )
    return placed


def _fits(info: str, lengths: Any) -> Any:
    """For lists of these lengths: 1 if the column is categorical, 0 if it may be, else -inf."""
    if info == _UNUSABLE:
        return np.zeros(len(lengths))
    if codes := codes_seen(info):
        return np.where(max(codes) < lengths, 1.0, -np.inf)
    least, most = map(float, info.strip("[]").split(":")[:2]) if ":" in info else (0.0, 0.0)
    are_codes = least >= 0 and least.is_integer() and most.is_integer()
    return np.where(are_codes & (most < lengths), 0.0, -np.inf)


def _best_places(fits: Any) -> list[int]:
    """The ascending columns, one per list, with the best total fit; the earliest among equals."""
    totals, before = [], np.zeros(fits.shape[1])
    for row in fits:
        totals.append(before + row)
        before = np.concatenate(([-np.inf], np.maximum.accumulate(totals[-1])[:-1]))
    if totals[-1].max() < 0:
        raise ValueError("its lists of categories fit none of its columns")
    places = [fits.shape[1]]
    for total in reversed(totals):
        places.append(int(total[: places[-1]].argmax()))
    return places[:0:-1]
