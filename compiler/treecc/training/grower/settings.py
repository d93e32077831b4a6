"""What one run of the grower is asked to do. Each algorithm has a preset of these settings."""

from __future__ import annotations

import math
import operator
from typing import Any, NamedTuple

from treecc.errors import TreeccError, option, option_name
from treecc.ir import Origin, Output
from treecc.options.training import Impurity, TrainOptions

UNLIMITED = 1 << 62
SQUARES, ENTROPY, CUSTOM = range(3)  # SQUARES is Gini for classes and variance for numbers


class Settings(NamedTuple):
    """The grower's parameters. It is a named tuple, so that the kernels can read it as it is."""

    criterion: int = SQUARES
    gain_ratio: bool = False  # divide the gain by the split information
    impurity: Impurity | None = None  # the user's function, for a CUSTOM criterion
    multiway: bool = False  # a branch per category, rather than two groups
    share_missing: bool = False  # C4.5: a row with a missing value goes down every branch, in part
    grain: float = 0.0  # those parts are whole multiples of this weight; 0 leaves them exact
    max_depth: int = UNLIMITED
    max_leaves: int = UNLIMITED
    min_leaf: float = 0.0  # in rows if the statistics count them, else in weight
    min_branch: float = 0.0  # C4.5: the weight that at least two branches must have
    # In a column of many categories, the size that one needs for a split to name it. The smaller
    # ones go with the larger branch, as values that training never saw do.
    min_category: float = 0.0
    min_gain: float = 0.0
    l2: float = 0.0  # added to a side's weight when scoring it, as in gradient boosting
    # The best of many possible splits gains something by chance alone. These two charge a feature
    # this many times the log2 of its number of thresholds or groupings, in bits.
    threshold_penalty: float = 0.0
    group_penalty: float = 0.0
    mdl_stopping: bool = False  # split only if some gain is left after that penalty
    noise: float = 0.0  # the variance by which bits convert to squared error; 0 takes the node's
    features_per_node: int = UNLIMITED  # drawn at random
    root_feature: int = -1  # the only feature that the root may test, or -1 for any
    place_rows: bool = False  # partition the rows at every split, even if no child splits again
    record_candidates: bool = False  # keep every feature's gain at the larger nodes

    # The grower fills in the rest, from the table and its statistics.
    callback: int = 0  # the address at which kernels call `impurity`
    n_sums: int = 0  # a bin's width without its row count
    is_numeric: bool = False  # sum 0 is the weight, rather than each sum being a class's
    count_index: int = -1  # the row count's place in a bin, or -1 to measure nodes by weight
    quantum: float = 0.0  # every weight is a multiple of this
    whole_sums: bool = False  # every sum in a bin is a whole number
    full_histogram_rows: int = 0  # smaller nodes count one feature at a time, from their rows
    min_recorded_weight: float = math.inf  # of the nodes whose candidates are recorded

    @property
    def needs_row_counts(self) -> bool:
        """Whether a limit is in rows, so that weighted statistics have to count those too."""
        return self.min_leaf > 0 or self.min_category > 0

    def for_kernel(self) -> Settings:
        """Return the settings with each field in its default's type.

        numba would compile the kernels anew for any other types, such as an int for a float.
        """
        return Settings._make(map(operator.call, _KERNEL_TYPES, self))


# Kernels cannot take a Python function, so `impurity` is blanked.
_KERNEL_TYPES: list[Any] = [
    (lambda own: None) if default is None else type(default) for default in Settings()
]


def settings_for(options: TrainOptions, output: Output, preset: Settings) -> Settings:
    """Return an algorithm's `preset` with the user's criterion and limits applied to it."""
    asked = options.criterion
    if not output.is_classifier:
        if asked is not None:
            raise TreeccError(
                f"a criterion scores classes, but {output.name!r} is a regression target, which "
                f"splits by variance; drop {option_name('criterion')}, or give "
                f"{option('task', 'classification')}"
            )
        preset = preset._replace(criterion=SQUARES, gain_ratio=False, share_missing=False)
    elif callable(asked):
        preset = preset._replace(criterion=CUSTOM, gain_ratio=False, impurity=asked)
    elif asked is not None:
        criterion = SQUARES if asked == "gini" else ENTROPY
        preset = preset._replace(criterion=criterion, gain_ratio=asked == "gain-ratio")
    min_leaf = preset.min_leaf if options.min_leaf is None else options.min_leaf
    max_depth = preset.max_depth if options.max_depth is None else options.max_depth
    return preset._replace(
        max_depth=min(max_depth, UNLIMITED),
        max_leaves=min(options.max_leaves or preset.max_leaves, UNLIMITED),
        # Every branch has a row anyway, so a limit of 1 needs no counting.
        min_leaf=0 if options.min_leaf == 1 else min_leaf,
        min_gain=options.min_gain,
    )


def describe_origin(
    options: TrainOptions, settings: Settings, output: Output, n_rows: int
) -> Origin:
    """Return the origin of a model that was grown under these settings."""
    criterion = {
        SQUARES: "gini" if output.is_classifier else "variance",
        ENTROPY: "gain-ratio" if settings.gain_ratio else "entropy",
        CUSTOM: "custom",
    }[settings.criterion]
    return Origin(options.algorithm, criterion, n_rows)
