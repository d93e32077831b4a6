"""The options of an import, which supply what a library does not store with its model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from treecc.errors import TreeccError, option_name

_XGBOOST_WITHOUT_ESTIMATOR = "an XGBoost file or Booster"
# The options that only one kind of model takes, with that kind.
_APPLIES_TO = {
    "missing": _XGBOOST_WITHOUT_ESTIMATOR,
    "rounds": _XGBOOST_WITHOUT_ESTIMATOR,
    "category_columns": "a LightGBM file, Booster or estimator",
}


@dataclass(frozen=True)
class ImportOptions:
    """What the user says about how the model was fitted. None means that they did not say."""

    like: Any = None  # the training table, or a list of its column names
    sparse: bool | None = None  # whether that table was a sparse matrix
    missing: float | None = None  # the number that XGBoost was told to treat as missing
    rounds: str | None = None  # "best" or "all": the rounds to keep after early stopping
    category_columns: Sequence[str] | None = None  # those with the pandas dtype `category`

    def __post_init__(self) -> None:
        if self.sparse not in (None, True, False):
            raise self._invalid("sparse", "True or False")
        if not isinstance(self.missing, Real | None):
            raise self._invalid("missing", "a number")
        if self.rounds not in (None, "best", "all"):
            raise self._invalid("rounds", "'best' or 'all'")
        if not isinstance(self.category_columns, list | tuple | None):
            raise self._invalid("category_columns", "a list of column names")

    def refuse_all_but(self, *usable: str) -> None:
        """Raise an error if a library's own option was given that is not among `usable`."""
        for name, kind_of_model in _APPLIES_TO.items():
            if getattr(self, name) is not None and name not in usable:
                raise TreeccError(f"{option_name(name)} applies only to {kind_of_model}")

    def _invalid(self, name: str, expected: str) -> TreeccError:
        return TreeccError(f"{option_name(name)} must be {expected}, not {getattr(self, name)!r}")
