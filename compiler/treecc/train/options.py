"""What a user can ask of the trainer."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from treecc.errors import TreeccError, unknown_name
from treecc.ir import Value

ALGORITHMS = ("auto", "id3", "c45", "cart", "forest", "boosting")
CRITERIA = ("entropy", "gain-ratio", "gini")

Impurity = Callable[[Any], float]
"""A user's criterion: the impurity of a numpy vector of class counts."""

Progress = Callable[[float], None]
"""Told the share of the work that is done, from 0 to 1, possibly from a worker thread."""

_LEAST_WHOLE = {"max_depth": 0, "max_leaves": 1, "min_leaf": 1, "trees": 1, "seed": 0, "threads": 1}


@dataclass(frozen=True)
class TrainOptions:
    """None leaves a setting to the algorithm."""

    algorithm: str = "auto"
    criterion: str | Impurity | None = None
    max_depth: int | None = None
    max_leaves: int | None = None
    min_leaf: int | None = None
    min_gain: float = 0.0
    ccp_alpha: float | None = None  # cost-complexity pruning: the price of a leaf
    class_weight: Literal["balanced"] | Mapping[Value, float] | None = None
    trees: int | None = None
    learning_rate: float | None = None
    seed: int = 0
    threads: int | None = None

    def __post_init__(self) -> None:
        if self.algorithm not in ALGORITHMS:
            raise unknown_name("algorithm", self.algorithm, ALGORITHMS)
        if not (self.criterion is None or callable(self.criterion) or self.criterion in CRITERIA):
            raise unknown_name("criterion", self.criterion, CRITERIA)
        for name, least in _LEAST_WHOLE.items():
            value: Any = getattr(self, name)
            if value is not None and (
                not isinstance(value, numbers.Integral) or int(value) < least
            ):
                raise TreeccError(f"{name} must be a whole number from {least} up, not {value!r}")
        for name in ("min_gain", "ccp_alpha", "learning_rate"):
            value = getattr(self, name)
            if value is not None and not (
                isinstance(value, numbers.Real) and 0 <= float(value) < math.inf
            ):
                raise TreeccError(f"{name} must be a number from 0 up, not {value!r}")
        if self.algorithm not in ("forest", "boosting") and self.trees not in (None, 1):
            raise TreeccError("trees applies to the algorithms 'forest' and 'boosting' only")
        if self.algorithm != "boosting" and self.learning_rate is not None:
            raise TreeccError("learning_rate applies to the algorithm 'boosting' only")
