"""A whole model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from treecc.ir.features import Feature, Value
from treecc.ir.output import Combine, Link, Output
from treecc.ir.tree import Tree


@dataclass(frozen=True)
class ModelIR:
    features: tuple[Feature, ...]
    output: Output
    trees: tuple[Tree, ...]
    # Where the model came from (algorithm, criterion, rows, ...). No prediction depends on it.
    origin: Mapping[str, Value] = field(default_factory=dict)

    @cached_property
    def feature_named(self) -> Mapping[str, Feature]:
        return {feature.name: feature for feature in self.features}

    @cached_property
    def tested_features(self) -> tuple[Feature, ...]:
        """The features that some split reads, in column order. Predicting needs no others."""
        names = frozenset().union(*(tree.tested_features for tree in self.trees))
        return tuple(feature for feature in self.features if feature.name in names)

    @property
    def is_single_tree(self) -> bool:
        """Whether a leaf's value is the model's scores as it stands."""
        tree, output = self.trees[0], self.output
        plain = tree.weight == 1 and tree.slot is None and not any(output.base_scores)
        return len(self.trees) == 1 and plain and output.link is Link.IDENTITY

    @cached_property
    def divisor(self) -> float:
        """What the summed scores are divided by."""
        mean = self.output.combine is Combine.MEAN
        return float(sum(tree.weight for tree in self.trees)) if mean else 1.0
