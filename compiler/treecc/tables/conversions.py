"""Noticing that another library changed a file's text on its way into a frame."""

from __future__ import annotations

import numbers
from contextlib import suppress

import numpy as np

from treecc.errors import TreeccError, warn_once
from treecc.ir import Feature
from treecc.tables.dataset import MISSING_CODE, Column
from treecc.tables.distinct import Cells, distinct
from treecc.tables.encoding import text_of

_MISSING_TO_PANDAS = ("None", "NA", "N/A", "n/a", "null", "NULL", "NaN", "nan", "#N/A")
_WAY_OUT = "pass the file itself, or read it with dtype=str and keep_default_na=False"


def check_not_converted(feature: Feature, cells: Cells, codes: Column) -> None:
    """Refuse a 7 that was once the category 007, rather than route it as an unseen value."""
    if text_of(cells) is None and (is_unseen := codes == len(feature.categories)).any():
        unseen = distinct(cells[is_unseen]).cells
        converted: dict[object, object] = {c: c for c in unseen if isinstance(c, numbers.Real)}
        if converted:
            for text in map(str, feature.categories):
                if (cell := converted.get(_as_converted(text))) is not None:
                    raise TreeccError(
                        f"column {feature.name!r} holds {cell!r} where the model knows the text "
                        f"{text!r}. Keep that column as text: {_WAY_OUT}"
                    )
    lost = next((text for text in _MISSING_TO_PANDAS if text in feature.codes), None)
    # These may be real gaps too, so they cannot be refused.
    if lost and np.any(codes == MISSING_CODE) and not np.any(codes == feature.codes[lost]):
        warn_once(
            f"Column {feature.name!r} has missing values and no {lost!r}, which the model knows "
            f"as a category. If pandas.read_csv took it for missing, {_WAY_OUT}."
        )


def _as_converted(text: str) -> object:
    for number_type in (int, float):
        with suppress(ValueError):
            return number_type(text)
    return {"true": True, "false": False}.get(text.lower())
