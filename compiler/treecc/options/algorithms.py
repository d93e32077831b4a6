"""The training algorithms. Each has a record of everything that other modules need to know.

To add an algorithm, write its module in `treecc.training` and list it in `ALGORITHMS`. This module
loads no trainer and no numpy, since `--help` reads it.
"""

from __future__ import annotations

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from treecc._support.text import series
from treecc.errors import TreeccError, option_name
from treecc.ir import Origin


class WeightScale(Enum):
    """How an algorithm wants the row weights scaled. Only their ratios come from the user."""

    # Left alone if none is below 1, so that whole weights act exactly as repeated rows.
    AS_GIVEN = auto()
    # Scaled to average 1, for an algorithm that takes a weight of 1 as one row of evidence.
    MEAN_ONE = auto()
    # Scaled to add up to Kish's effective sample size: uneven weights carry less evidence.
    EFFECTIVE_ROWS = auto()


@dataclass(frozen=True)
class Algorithm:
    """What one value of `--algorithm` does, and which options it works with."""

    name: str
    # "module:name" of a `TreeRecipe` if `is_single_tree`, or else of a function that takes a
    # `TrainingJob` and returns the model.
    implementation: str
    is_single_tree: bool = False
    # An option that any algorithm lists here is refused by all those that do not list it.
    takes: tuple[str, ...] = ()
    # Further options that it refuses, each with the reason.
    refuses: Mapping[str, str] = field(default_factory=dict)
    weight_scale: WeightScale = WeightScale.MEAN_ONE
    is_greedy: bool = True  # whether each split is simply the best by the criterion at its node
    chooses_size: bool = False  # whether it picks a size itself, which `max_leaves` can also raise
    smooths_leaves: bool = False  # whether a leaf's value is not just its rows' shares or mean
    resists_outliers: bool = False  # whether it keeps outlying targets from choosing splits
    has_branch_per_value: bool = False  # rather than two groups of categories
    small_integers_are_categories: bool = False
    enforces_monotone: bool = False  # whether its model already obeys `monotone`, with no pooling

    def load(self) -> Any:
        """Import and return the object that `implementation` names."""
        return pkgutil.resolve_name(self.implementation)

    def check_option(self, name: str) -> None:
        """Raise an error if the user may not give this option with this algorithm."""
        if name in self.refuses:
            raise TreeccError(f"{self.name} {self.refuses[name]}; drop {option_name(name)}")
        takers = [other.name for other in ALGORITHMS.values() if name in other.takes]
        if takers and self.name not in takers:
            noun = "algorithm" if len(takers) == 1 else "algorithms"
            listed = series([repr(taker) for taker in takers], "and")
            raise TreeccError(
                f"{option_name(name)} applies to the {noun} {listed} only, not to {self.name!r}"
            )


_TREE_OPTIONS = ("prune", "start_from", "teacher")
_NEEDS_ROWS = {"in_database": "cannot train in the database, since it keeps a state for each row"}

ALGORITHMS: Mapping[str, Algorithm] = {
    algorithm.name: algorithm
    for algorithm in (
        Algorithm(
            "auto",
            "treecc.training.auto.search:AUTO",
            is_single_tree=True,
            takes=(*_TREE_OPTIONS, "monotone"),
            weight_scale=WeightScale.EFFECTIVE_ROWS,
            is_greedy=False,
            chooses_size=True,
            smooths_leaves=True,
            resists_outliers=True,
        ),
        Algorithm(
            "id3",
            "treecc.training.textbook:ID3",
            is_single_tree=True,
            takes=_TREE_OPTIONS,
            weight_scale=WeightScale.AS_GIVEN,
            has_branch_per_value=True,
            small_integers_are_categories=True,
        ),
        Algorithm(
            "c45",
            "treecc.training.textbook:C45",
            is_single_tree=True,
            takes=_TREE_OPTIONS,
            has_branch_per_value=True,
        ),
        Algorithm(
            "cart",
            "treecc.training.textbook:CART",
            is_single_tree=True,
            takes=(*_TREE_OPTIONS, "monotone"),
            weight_scale=WeightScale.AS_GIVEN,
        ),
        Algorithm(
            "forest",
            "treecc.training.ensembles.forest:train_forest",
            takes=("trees", "monotone"),
            refuses=_NEEDS_ROWS,
        ),
        Algorithm(
            "boosting",
            "treecc.training.ensembles.boosting:train_boosting",
            takes=("trees", "learning_rate", "monotone"),
            refuses={"criterion": "splits on the gradients of its loss", **_NEEDS_ROWS},
        ),
        Algorithm(
            "scorecard",
            "treecc.training.scorecard.trainer:train_scorecard",
            takes=("max_splits", "points", "monotone", "teacher"),
            refuses={
                "criterion": "splits on the gradients of its loss",
                "max_leaves": "limits its total number of splits, not the leaves of a tree",
                **dict.fromkeys(
                    ("min_gain", "ccp_alpha", "validation"),
                    "decides its own size from its training rows",
                ),
                **_NEEDS_ROWS,
            },
            enforces_monotone=True,
            resists_outliers=True,
        ),
    )
}
DEFAULT_ALGORITHM = "auto"


def algorithm_of(origin: Origin) -> Algorithm | None:
    """Return the record of the algorithm that trained a model, or None if it was imported."""
    return ALGORITHMS.get(origin.algorithm or "")
