"""The codes and texts by which every program recognises a column's categories."""

from __future__ import annotations

from typing import NamedTuple

from treecc.ir import Feature, Value
from treecc.ir.parsing import missing_values

# Where a category is read as its position among the column's categories, these are the other codes.
UNSEEN, MISSING = -1, -2


class Texts(NamedTuple):
    """What each text means: a category, or None for missing. Any other text is unseen."""

    exact: dict[str, Value | None]
    any_case: dict[str, Value | None]  # in lower case


def category_texts(feature: Feature) -> Texts:
    """Return the texts that stand for a column's categories, or for a missing value in it."""
    blanks = missing_values(feature)
    exact, any_case = (
        {text: None if value in blanks else value for text, value in spellings.items()}
        for spellings in feature.spellings
    )
    return Texts(exact | dict.fromkeys(feature.parsing.missing), any_case)
