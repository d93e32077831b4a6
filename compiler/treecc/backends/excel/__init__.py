"""Excel: one formula of nested IFs, for the first row of a table and to be filled down.

It is written with commas and decimal points. The user's own separators replace them at the end.
"""

from __future__ import annotations

import heapq
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from msgspec import structs

from treecc.backends.excel import syntax
from treecc.backends.excel.formula import CellReference, Formula
from treecc.backends.excel.syntax import TooLarge
from treecc.errors import TreeccError, option, option_name, unknown_name
from treecc.explain.scorecard import scale_of
from treecc.ir import ModelIR, Node, Tree, Value


def emit(
    model: ModelIR,
    *,
    references: str = "cells",
    cells: Mapping[str, str] | None = None,
    columns: Mapping[str, str] | None = None,
    label: Value | None = None,
    returns: str | None = None,
    separator: str = ",",
    decimal: str | None = None,
    indent: bool = False,
    strict: bool = False,
) -> str:
    """Return the formula. `cells` says where features are, and `columns` what they are called."""
    decimal = decimal or {",": ".", ";": ","}.get(separator)
    if (separator, decimal) not in ((",", "."), (";", ","), (";", ".")):
        raise TreeccError(
            f"Excel takes {option('separator', ',')} with a decimal point, "
            f"or {option('separator', ';')} with a point or a comma"
        )
    places = _cell_references(model, references, cells or {}, columns or {})
    if label is not None and not model.output.is_classifier:
        raise TreeccError(f"{option_name('label')} needs a classifier; this model gives a number")
    wanted = None if label is None else model.output.label_position(label)
    returns_points = _returns_points(model, returns, label)

    def write(part: ModelIR, merges: bool = True) -> str:
        formula = Formula(part, places, wanted, strict, merges, returns_points)
        return syntax.within_limits(formula.text())

    try:
        formula = write(model)
    except TooLarge as limit:
        advice = _advice_on_size(model, write)
        raise TreeccError(
            f"this model needs more than the {limit} that Excel allows; {advice}"
        ) from None
    if indent:
        formula = syntax.indented(formula)
    return syntax.localised(f"={formula}\n", separator, decimal or ".")


def _returns_points(model: ModelIR, returns: object, label: Value | None) -> bool:
    """Return whether a scorecard's total was asked for, and refuse what Excel cannot return."""
    if returns is None or returns == "label":
        return False
    if returns != "points":
        raise TreeccError(f"in Excel, {option_name('returns')} is label or points, not {returns!r}")
    scale_of(model, option("returns", "points"))
    if model.output.n_scores > 1 and label is None:
        raise TreeccError(f"each label has its own total; choose one with {option('label')}")
    if model.output.n_scores == 1 and label is not None:
        raise TreeccError(f"this scorecard has one total; drop {option_name('label')}")
    return True


def default_positions(model: ModelIR) -> dict[str, int]:
    """Return each feature's column: as in the training table if that is known, else in order."""
    profiles = model.profile.columns if model.profile else {}
    trained = {name: p.position for name, p in profiles.items() if p.position is not None}
    if all(feature.name in trained for feature in model.tested_features):
        return trained
    return {name: position for position, name in enumerate(model.feature_named)}


def _cell_references(
    model: ModelIR, references: str, cells: Mapping[str, str], columns: Mapping[str, str]
) -> dict[str, CellReference]:
    """Return how the formula refers to the cell of each tested feature."""
    for name in (*cells, *columns):
        if name not in model.feature_named:
            raise unknown_name("feature", name, model.feature_named)
    if references not in ("cells", "names"):
        raise unknown_name("kind of references", references, ("cells", "names"))
    positions = default_positions(model)
    places: dict[str, CellReference] = {}
    for name in (feature.name for feature in model.tested_features):
        title = columns.get(name, name)
        if name in cells:
            if not re.fullmatch(r"\$?[A-Za-z]{1,3}\$?[1-9][0-9]{0,6}", cells[name]):
                raise TreeccError(f"{cells[name]!r}, given for {name!r}, is not a cell such as C2")
            places[name] = CellReference(cells[name].upper())
        elif references == "names":
            if syntax.UNTYPABLE.search(title):
                raise TreeccError(f"the name {title!r} cannot be typed; use {option('cells')}")
            places[name] = CellReference("[@[" + re.sub(r"[\[\]#'@]", r"'\g<0>", title) + "]]")
        elif positions[name] >= syntax.MAX_COLUMNS:
            raise TreeccError(f"{name!r} is past a sheet's last column; use {option('cells')}")
        else:
            letters = syntax.column_letters(positions[name])
            header = syntax.string(syntax.trimmed(title))
            places[name] = CellReference(f"${letters}2", f"TRIM(${letters}$1)={header}")
    rows = {re.sub(r"\D", "", cell) for cell in cells.values()}
    guessed = [name for name, place in places.items() if place.header_test]
    if guessed and rows - {"2"}:
        raise TreeccError(f"outside row 2, {option_name('cells')} must give {guessed[0]!r} too")
    return places


def _advice_on_size(model: ModelIR, write: Callable[[ModelIR, bool], str]) -> str:
    """Return in words how large a model would fit, found by writing ever more of this one."""

    def largest_size(limit: int, part: Callable[[int], Iterable[Tree]], merges: bool) -> int:
        """Return the largest size, up to `limit`, at which the trees `part(size)` fit."""

        def overflows(size: int) -> bool:
            try:
                write(replace(model, trees=tuple(part(size))), merges)
            except TooLarge:
                return True
            return False

        return bisect_left(range(1, limit + 1), True, key=overflows)

    trees = model.trees
    if model.output.scorecard:
        return f"train a smaller scorecard with {option('max_splits')}"
    if len(trees) > 1:
        per_round = len({tree.score_index for tree in trees})
        if rounds := largest_size(
            len(trees) // per_round, lambda rounds: trees[: rounds * per_round], True
        ):
            return f"{rounds * per_round:,} of its {len(trees):,} trees would fit"
    if len(model.output.labels) >= syntax.MAX_ARGUMENTS and not model.is_single_tree:
        return "only a single tree can choose among so many labels"
    widest = max(trees, key=lambda tree: tree.n_leaves)
    splits = _largest_splits(widest, syntax.MAX_CHARACTERS // 8)
    # A new tree has other tests, and leaves that may not merge, so this leaves room.
    fitting = largest_size(len(splits), lambda count: [_cut_below(widest, splits[:count])], False)
    if not fitting:
        return f"even its first split, on {widest.root.feature!r}, does not fit"
    leaves = max(2, _cut_below(widest, splits[:fitting]).n_leaves * 3 // 4)
    return (
        f"one tree of about {leaves:,} leaves would fit: train with {option('max_leaves', leaves)}"
    )


def _largest_splits(tree: Tree, limit: int) -> list[Node]:
    """Return up to `limit` splits, those with the most rows first, each after its parent."""
    splits, frontier = list[Node](), [(0, tree.root.id)]
    while frontier and len(splits) < limit:
        node = tree.nodes[heapq.heappop(frontier)[1]]
        if not node.is_leaf:
            splits.append(node)
        for child in tree.children(node):
            heapq.heappush(frontier, (-(child.rows or tree.leaves_below[child.id]), child.id))
    return splits


def _cut_below(tree: Tree, splits: Sequence[Node]) -> Tree:
    """Return the tree with only these splits, so that their other children become leaves."""
    kept = {node.id for node in splits}
    nodes = [tree.root, *(child for node in splits for child in tree.children(node))]
    adjacency = (
        (node, tree.branches(node))
        if node.id in kept
        else (structs.replace(node, feature=None), {})
        for node in nodes
    )
    return Tree(adjacency, tree.features, tree.weight, tree.score_index)
