"""Chooses which of a tree's branches a reader is shown, and writes their rules.

Every split has a route for missing values and, on a category, one for unseen values. By default
those that no training row took are left out, and one sentence gives the general rule.
"""

from __future__ import annotations

import heapq
from collections.abc import Collection, Container, Iterable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

from msgspec.structs import replace

from treecc.explain.conditions import (
    NEARLY_ZERO,
    Condition,
    Path,
    branch_condition,
    extended,
    rule_term,
    short_threshold,
    strict_bound,
    without_unseen,
)
from treecc.ir import ModelIR, Node, Tree, ValueSet
from treecc.ir.valueset import thresholds

_LONG_THRESHOLD = 14  # an imported threshold with more characters is rounded
_RELATIVE_ROUNDING = 5e-7
_MAX_ROUNDED = 1e6  # a larger threshold could move by a whole unit
_WIDE_GAP = 1e-9  # relative; a gap as wide as this holds a number that is short enough
_MAX_SEGMENTS = 500

_LARGEST = "follows the largest branch"
_STOPS = "gets the answer of the split where it stops"
_OTHER = "follows a default route"


class ShownBranch(NamedTuple):
    """A branch, with thresholds as short as the training rows allow."""

    child: Node
    own: Condition  # what this branch requires of its column
    path: Path  # what all the branches from the root to `child` require


class Routes:
    """The branches of one tree that are shown, and the rules that lead to its leaves."""

    def __init__(
        self, model: ModelIR, tree: Tree, *, all_routes: bool = False, in_ascii: bool = True
    ) -> None:
        self._model, self._tree, self._all_routes = model, tree, all_routes
        self._in_ascii = in_ascii
        # Without a profile, nobody knows which routes training took.
        self._columns = {} if all_routes or not model.profile else model.profile.columns
        self._is_imported = model.origin.checked is not None
        self.names_unseen = not self._columns
        self.term = cache(self._term)

    def steps(self, node: Node, path: Path) -> list[ShownBranch]:
        """Return the branches of `node` that are shown, given the `path` that leads to it."""
        if node.feature is None:
            return []
        feature = self._model.feature_named[node.feature]
        rounded = self.with_rounding(node)
        steps = []
        for child_id, values in self._tree.branches(node).items():
            child = self._tree.nodes[child_id]
            if values.missing and not self.names_missing(node):
                values = replace(values, missing=False) or values
            own = branch_condition(feature, rounded, values, short=True)
            step = ShownBranch(child, own, extended(path, own))
            if not self._is_unused(node, child, values) or step.path[feature.name].n_passing:
                steps.append(step)
        return steps

    def leaves(self, within: Container[int] | None = None) -> Iterator[tuple[Node, Path]]:
        """Yield each shown leaf with its path, from left to right.

        If `within` is given, only the splits with those ids are opened.
        """
        stack: list[tuple[Node, Path]] = [(self._tree.root, {})]
        while stack:
            node, path = stack.pop()
            if node.feature is None:
                yield node, path
            elif within is None or node.id in within:
                stack += [(child, below) for child, _, below in reversed(self.steps(node, path))]

    @cached_property
    def unused_leaves(self) -> frozenset[int]:
        """The ids of the leaves that are not shown."""
        if not self._has_empty_leaf:
            return frozenset()
        leaves = [node for node in self._tree.nodes.values() if node.is_leaf]
        return frozenset(leaf.id for leaf in leaves) - {leaf.id for leaf, _ in self.leaves()}

    def rule(self, path: Path) -> str:
        """Write a path as a rule with a term for each column: `30 < age <= 45 AND town = Oslo`."""
        return " AND ".join(map(self.term, path.values())) or "TRUE"

    def with_rounding(self, split: Node) -> Node:
        """Return the split, with the `gap` within which its threshold may be rounded.

        An imported model may not record the training values around a threshold. A reader is then
        shown about seven digits of it. With `all_routes`, it stays exact.
        """
        if self._all_routes or not self._is_imported:
            return split
        if split.gap and split.gap[1] - split.gap[0] > _WIDE_GAP * abs(split.gap[0]):
            return split
        feature = self._model.feature_named[str(split.feature)]
        # A split that sends zero its own way has further thresholds around that.
        cuts = [cut for cut in thresholds(self._tree.branches(split)) if abs(cut) > NEARLY_ZERO]
        if feature.time_unit or len(cuts) != 1 or abs(cuts[0]) >= _MAX_ROUNDED:
            return split
        shown = short_threshold(feature, split, cuts[0])
        if len(repr(strict_bound(feature, shown) or shown)) <= _LONG_THRESHOLD:
            return split
        margin = _RELATIVE_ROUNDING * abs(shown)
        return replace(split, gap=(shown - margin, shown + margin))

    def notes(self, splits: Collection[Node]) -> list[str]:
        """Return sentences on what the shown branches of these splits leave out."""
        notes = [self.general_rule(splits)]
        if any(self.with_rounding(split) is not split for split in splits):
            notes.append("Long thresholds are rounded to about seven digits.")
        return [note for note in notes if note]

    def general_rule(self, splits: Iterable[Node]) -> str:
        """Return a sentence on where these splits send the values that no shown branch names.

        Return "" if every route is shown.
        """
        if not self._columns and not self._has_empty_leaf:
            return ""
        missing, unseen = set(), set()
        for node in splits:
            children = self._tree.children(node)
            most = max([child.rows or 0 for child in children])
            for child, values in zip(children, self._tree.branches(node).values(), strict=True):
                if not (values.missing or values.unseen):
                    continue
                stops = self._is_unused(node, child, values)
                if stops:
                    destination = _STOPS
                elif child.rows == most:
                    destination = _LARGEST
                else:
                    destination = _OTHER
                if values.missing and not self.names_missing(node):
                    missing.add(destination)
                if values.unseen and (stops or not self.names_unseen):
                    unseen.add(destination)
        if missing == unseen and missing:
            return f"Where no branch names it, a missing or new value {_destination_text(missing)}."
        clauses = [
            f"a {kind} value {_destination_text(destinations)}"
            for kind, destinations in (("missing", missing), ("new", unseen))
            if destinations
        ]
        return f"Where no branch names it, {', and '.join(clauses)}." if clauses else ""

    @cached_property
    def _has_empty_leaf(self) -> bool:
        rows = self._tree.arrays.rows
        return rows is not None and bool((rows == 0).any())

    def _term(self, condition: Condition) -> str:
        shown = condition if self.names_unseen else without_unseen(condition)
        return rule_term(shown, in_ascii=self._in_ascii)

    def names_missing(self, split: Node) -> bool:
        """Return whether to show the split's route for missing values.

        It is shown if training rows took it, or if the model does not record whether they did.
        """
        column = self._columns.get(str(split.feature))
        if column is None:
            return True
        return column.missing > 0 if column.missing_at is None else split.id in column.missing_at

    def _is_unused(self, split: Node, child: Node, values: ValueSet) -> bool:
        """Return whether `child` is an empty leaf that exists only for missing or unseen values.

        Such a leaf repeats its split's answer, so it is not shown.
        """
        if self._all_routes or child.rows != 0 or not child.is_leaf or child.override is not None:
            return False
        is_named = values.missing and self.names_missing(split)
        is_named = is_named or bool(values.categories or values.intervals)
        return not is_named and self._model.prediction_at(child) == self._model.prediction_at(split)


def largest_leaves(model: ModelIR, tree: int) -> list[Node]:
    """Return the shown leaves that a report lists as segments, those with the most rows first."""
    unused = Routes(model, model.trees[tree]).unused_leaves
    nodes = (node for node, _ in model.trees[tree].preorder())
    leaves = [node for node in nodes if node.is_leaf and node.id not in unused]
    return heapq.nlargest(_MAX_SEGMENTS, leaves, key=lambda leaf: leaf.rows or 0)


def _destination_text(destinations: set[str]) -> str:
    """Return one phrase for all the places to which different splits send a value."""
    if _OTHER in destinations:
        return f"usually {_LARGEST}" if _LARGEST in destinations else _OTHER
    return " or ".join(sorted(destinations))
