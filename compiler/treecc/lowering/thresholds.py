"""Where a model cuts each ordered feature."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping

from treecc.ir import ModelIR


def thresholds_of(model: ModelIR) -> Mapping[str, set[float]]:
    """By feature name; empty for a feature that has none."""
    found: dict[str, set[float]] = defaultdict(set)
    for tree in model.trees:
        for node in tree.nodes.values():
            if node.feature is not None:
                for branch in node.branches:
                    for _, high in branch.intervals:
                        if high < math.inf:
                            found[node.feature].add(high)
    return found
