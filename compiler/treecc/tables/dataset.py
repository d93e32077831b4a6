"""A typed table, ready for training."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treecc.ir import Feature, Output

MISSING_CODE = -1
MOST_CATEGORIES = 60_000  # with a bin for missing values, they fit the trainer's 16-bit codes

Column = NDArray[Any]
"""One feature's cells, contiguous and possibly a read-only view of the user's frame.

Ordered features are float64 with NaN for missing. The others are signed integers of any width:
positions in `Feature.categories`, MISSING_CODE, or `len(categories)` for an unseen value.
"""


@dataclass(frozen=True)
class Dataset:
    features: tuple[Feature, ...]
    columns: tuple[Column, ...]
    output: Output  # the header of a single tree for this target
    target: NDArray[Any]  # positions in `output.labels`, or float64 for regression; none missing
    weights: NDArray[np.float64] | None = None  # finite and above zero

    @property
    def n_rows(self) -> int:
        return len(self.target)

    def take(self, rows: NDArray[Any]) -> Dataset:
        """The rows at these positions, with the same features and labels."""
        return replace(
            self,
            columns=tuple(column[rows] for column in self.columns),
            target=self.target[rows],
            weights=None if self.weights is None else self.weights[rows],
        )
