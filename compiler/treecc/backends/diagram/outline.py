"""Lists a tree as boxes, each with all the text and colours that a diagram shows for a node."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Callable, Container
from functools import cached_property
from itertools import accumulate, count
from typing import NamedTuple

from treecc._support.text import counted, percent, value_text, visible
from treecc.backends.diagram import palette
from treecc.backends.diagram.wrapping import truncated
from treecc.errors import TreeccError, option_name
from treecc.explain.conditions import Path, interval_symbols
from treecc.explain.outcomes import Outcomes, is_whole_number
from treecc.explain.routes import Routes, ShownBranch
from treecc.explain.user_settings import settings_notes
from treecc.ir import ModelIR, Node

_LABELS_NAMED = 3
_MIN_SHARE_NAMED = 0.01
_SCORES_LISTED = 6
_LABELS_IN_BAR = 20
_LABELS_IN_LEGEND = 30
_OTHER_VALUES_NAMED = 12
_THINNEST_BRANCH, _WIDEST_BRANCH = 1.0, 16.0
_ROUTE_MEANINGS = {"missing": "an empty cell", "unseen": "any value that no branch lists"}


Bar = tuple[tuple[str, float], ...]


class Edge(NamedTuple):
    """The label of a branch."""

    items: tuple[str, ...] = ()  # categories or intervals; any one of them takes the edge
    routes: tuple[str, ...] = ()  # "missing" and "unseen", where they take it too
    is_ordered: bool = False

    @property
    def note(self) -> str:
        """The text that goes under the items, such as `or missing`."""
        routes = " or ".join(self.routes)
        return f"or {routes}" if routes and self.items else routes

    @property
    def text(self) -> str:
        items = ", ".join(self.items)
        if not self.routes:
            return items
        return f"{items} {self.note}" if items else self.note


class Box(NamedTuple):
    """One node as every diagram shows it."""

    node: Node
    depth: int
    parent: Node | None
    edge: Edge  # from the parent
    path: Path
    title: str  # the column that a split tests, or a leaf's outcome
    detail: str  # id and rows
    mix: tuple[str, ...]  # the likeliest labels, or the mean and spread
    tally: str  # the rows behind a leaf's answer, where its probability is not their share
    bar: Bar  # colours and probabilities
    mark: str  # on a leaf that is overridden or pooled
    cut: str  # what is left out below this box
    colour: str  # of the outcome
    fill: str
    branch_width: float


class _Look(NamedTuple):
    """The parts of a box that depend only on its node's statistics."""

    answer: str
    rows: str
    mix: tuple[str, ...]
    tally: str
    bar: Bar
    mark: str
    colour: str
    fill: str
    branch_width: float


class Outline(Outcomes):
    """The boxes, caption, legend and notes of one tree, which all the diagram formats share."""

    def __init__(
        self,
        model: ModelIR,
        tree: int,
        max_depth: int | None,
        *,
        all_routes: bool = False,
        in_ascii: bool = False,
    ) -> None:
        super().__init__(model, tree)
        if max_depth is not None and not (is_whole_number(max_depth) and max_depth >= 0):
            raise TreeccError(
                f"{option_name('max_depth')} must be a whole number from 0 up, not {max_depth!r}"
            )
        self.max_depth = max_depth
        self.routes = Routes(model, self.tree, all_routes=all_routes, in_ascii=in_ascii)
        self._in_ascii = in_ascii
        self._short_labels = [truncated(text) for text in self.label_texts]
        self._children: dict[int, list[Box]] = {}
        self._look = self.for_alike_nodes(self._look_of)

    @cached_property
    def boxes(self) -> list[Box]:
        """The boxes that are shown, in preorder. `crop` replaces them."""
        return self._boxes_of(self.tree.nodes)

    def crop(self, kept: Container[int]) -> None:
        """Show only the nodes with these ids."""
        self.boxes = self._boxes_of(kept)

    def crop_to_largest(self, choose: Callable[[set[int], list[Box]], list[Box]]) -> None:
        """Show only the top of the tree, opening the splits with the most rows first.

        `choose` gets the ids kept so far and a split's children, largest first, and returns the
        children to add.
        """
        kept, arrival = {self._root.node.id}, count(1)
        frontier = [(0, 0, self._root)]
        while frontier:
            *_, box = heapq.heappop(frontier)
            children = sorted(self._children_of(box), key=lambda child: -(child.node.rows or 0))
            for child in choose(kept, children) if children else ():
                kept.add(child.node.id)
                heapq.heappush(frontier, (-(child.node.rows or 0), next(arrival), child))
        self.crop(kept)

    def deepest_within(self, n_boxes: int) -> int:
        """Return the largest `max_depth` that shows at most `n_boxes` boxes."""
        widths = Counter(box.depth for box in self.boxes)
        return sum(total <= n_boxes for total in accumulate(widths.values())) - 1

    @property
    def is_cut(self) -> bool:
        """Whether part of the tree is hidden."""
        return any(box.cut for box in self.boxes)

    @property
    def caption(self) -> str:
        """The tree's size in words, and how much of it is hidden."""
        n_shown = sum(box.node.is_leaf for box in self.boxes)
        if not self.is_cut:
            return self.size(n_shown)
        size = self.size(self._leaves_below[self.tree.root.id])
        if self.max_depth is not None and self.max_depth == max(box.depth for box in self.boxes):
            n_nodes = len(self.tree.nodes) - len(self.routes.unused_leaves)
            hidden = counted(n_nodes - len(self.boxes), "node")
            return f"{size}; cut at depth {self.max_depth}, which hides {hidden}"
        hidden = counted(self._leaves_below[self.tree.root.id] - n_shown, "leaf", "leaves")
        return f"{size}; only the largest branches are drawn, and dashed boxes hide {hidden}"

    @property
    def legend(self) -> list[tuple[str, str]]:
        """Each colour with the text that it stands for."""
        legend = []
        if self.has_labels:
            labels = self.ranked(self.label_sizes)[:_LABELS_IN_LEGEND]
            legend = [(self.label_colours[label], self._short_labels[label]) for label in labels]
            if unnamed := len(self.label_texts) - len(labels):
                legend.append((palette.WHITE, f"and {unnamed:,} more"))
        if len(legend) > 2:
            return legend
        return legend + [
            (self._scale.fill(level), text) for text, level in self._legend_levels().items()
        ]

    @property
    def notes(self) -> list[str]:
        """The sentences under the diagram, which explain its marks and the routes not shown."""
        routes = {route for box in self.boxes for route in box.edge.routes}
        meanings = [f"{word}: {text}" for word, text in _ROUTE_MEANINGS.items() if word in routes]
        if self.spread(self.tree.root):
            meanings.append("±: the standard deviation of the training rows")
        splits = {box.parent.id: box.parent for box in self.boxes if box.parent}
        notes = ["; ".join(meanings), *self.routes.notes(splits.values())]
        return [*settings_notes(self.model), *filter(None, notes)]

    @cached_property
    def label_colours(self) -> dict[int, str]:
        """The colour of each label, by its position."""
        return palette.label_colours(self.ranked(self.label_sizes), self.model.positive_index)

    def _legend_levels(self) -> dict[str, float]:
        """Return the levels of the colour scale that the legend shows, by their text."""
        low, centre, high = self._scale
        if self.is_additive:
            return {f"adds {self.figure(level * self._sign)}": level for level in (low, high)}
        if not self.has_labels:
            levels = {"lowest": low, "mean": centre, "highest": high}
            return {f"{word} {self.figure(level)}": level for word, level in levels.items()}
        positive = self._short_labels[self.model.positive_index]
        # Class weights, for one, make the root's probability differ from the overall rate.
        overall = self.rates.label_share(self.tree.root, self.model.positive_index)
        is_overall = overall is not None and percent(overall) == percent(centre)
        levels = {
            "lowest": low,
            "overall" if is_overall else "at the root": centre,
            "highest": high,
        }
        return {f"{word}: {percent(level)} {positive}": level for word, level in levels.items()}

    def _boxes_of(self, kept: Container[int]) -> list[Box]:
        """Return the boxes of the nodes in `kept`, in preorder, noting what each one hides."""
        boxes, stack = [], [self._root]
        while stack:
            box = stack.pop()
            if box.node.feature is None:
                boxes.append(box)
                continue
            children = self._children_of(box) if self._has_kept_child(box, kept) else []
            shown = [child for child in children if child.node.id in kept]
            if left_out := len(children) - len(shown):
                box = box._replace(cut=f"+ {counted(left_out, 'branch', 'branches')} not shown")
            elif not shown:
                leaves = counted(self._leaves_below[box.node.id], "leaf", "leaves")
                box = box._replace(cut=f"+ {leaves} not shown", fill=self.colours(box.node)[1])
            boxes.append(box)
            stack += reversed(shown)
        return boxes

    def _has_kept_child(self, box: Box, kept: Container[int]) -> bool:
        return any(map(kept.__contains__, self.tree.branches(box.node)))

    @cached_property
    def _root(self) -> Box:
        return self._box(self.tree.root, 0, None, Edge(), {})

    def _children_of(self, box: Box) -> list[Box]:
        """Return the boxes of the node's shown children. There are none at `max_depth`."""
        node = box.node
        if node.is_leaf or box.depth == self.max_depth:
            return []
        if node.id not in self._children:
            self._children[node.id] = [
                self._box(step.child, box.depth + 1, node, self._edge(step), step.path)
                for step in self.routes.steps(node, box.path)
            ]
        return self._children[node.id]

    @cached_property
    def _leaves_below(self) -> dict[int, int]:
        """The number of leaves under each node, not counting those that are never shown."""
        unused, below = self.routes.unused_leaves, dict(self.tree.leaves_below)
        for node in self.tree.bottom_up() if unused else ():
            children = sum(below[child.id] for child in self.tree.children(node))
            below[node.id] = children or int(node.id not in unused)
        return below

    def _box(self, node: Node, depth: int, parent: Node | None, edge: Edge, path: Path) -> Box:
        """Return the box of a node. A leaf's title is its answer, and a split's is its column."""
        answer, rows, mix, tally, bar, mark, colour, fill, width = self._look(node)
        if node.feature is None:
            title, detail = answer, f"leaf {node.id}{rows}"
        else:
            title, detail, fill = visible(node.feature), f"node {node.id}{rows}", palette.WHITE
        return Box(
            node,
            depth,
            parent,
            edge,
            path,
            title,
            detail,
            mix,
            tally,
            bar,
            mark,
            "",
            colour,
            fill,
            width,
        )

    def _look_of(self, node: Node) -> _Look:
        """Return the texts, colours and branch width that follow from a node's statistics."""
        mix, bar = self._mix(node)
        colour, fill = self._colours_of(node)
        share = min(self.rates.share(node) or 0.0, 1.0)
        return _Look(
            answer=self.text(node) if node.is_leaf else "",
            rows="" if node.rows is None else " · " + counted(node.rows, "row"),
            mix=tuple(mix),
            tally=self.tally(node) if node.is_leaf and (node.pooled or self.is_smoothed) else "",
            bar=tuple(bar),
            mark=self.mark(node),
            colour=colour,
            fill=fill,
            branch_width=round(_THINNEST_BRANCH + share * (_WIDEST_BRANCH - _THINNEST_BRANCH), 1),
        )

    def _mix(self, node: Node) -> tuple[list[str], list[tuple[str, float]]]:
        """Return a node's statistics as text, and the colours and shares of its bar.

        The text has the likeliest labels' probabilities, or the mean and the spread.
        """
        if not self.has_labels:
            mean = "" if node.is_leaf or self.is_additive else f"mean {self.text(node)}"
            text = " ".join(filter(None, (mean, self.spread(node))))
            return [text] if text else [], []
        shares = self.probabilities(node)
        labels = [label for label in self.ranked(shares) if shares[label] > 0]
        n_named = len(labels)
        if n_named > _LABELS_NAMED:
            n_named = sum(shares[label] >= _MIN_SHARE_NAMED for label in labels[:_LABELS_NAMED])
        mix = [f"{self._short_labels[i]}: {percent(shares[i])}" for i in labels[:n_named]]
        if others := labels[n_named:]:
            rest = sum(shares[label] for label in others)
            mix.append(f"others: {percent(rest)}")
        bar = [(self.label_colours[label], shares[label]) for label in labels[:_LABELS_IN_BAR]]
        if others := labels[_LABELS_IN_BAR:]:
            bar.append((palette.OTHERS_COLOUR, sum(shares[label] for label in others)))
        return mix, bar

    def _edge(self, step: ShownBranch) -> Edge:
        """Return the label of a branch: its intervals or categories, and its other routes."""
        own, feature = step.own.values, step.own.feature
        so_far = step.path[feature.name]
        # An earlier test of the same column may have sent its missing values elsewhere.
        lists_values = bool(own.categories or own.intervals)
        takes_missing = so_far.values.missing if lists_values else own.missing
        missing = ("missing",) if takes_missing else ()
        if own.intervals:
            tests = interval_symbols(feature, own.intervals, in_ascii=self._in_ascii)
            return Edge(tuple([test or "not missing" for test in tests]), missing, True)
        is_only_for_unseen = not (lists_values or own.missing or so_far.n_passing)
        names_unseen = own.unseen and (is_only_for_unseen or self.routes.names_unseen)
        routes = (*missing, "unseen") if names_unseen else missing
        if own.categories or not own.unseen:
            return Edge(tuple(map(value_text, feature.in_order(own.categories))), routes)
        # The route for unseen values also takes the training values that no other branch lists.
        if so_far.n_passing > _OTHER_VALUES_NAMED:
            return Edge(("any other value",), missing)
        return Edge(tuple(map(value_text, so_far.passing())), routes)

    def text(self, node: Node) -> str:
        """Return the node's prediction as text. Of many boosted scores, name only the highest."""
        if not self.is_additive or len(node.value) <= _SCORES_LISTED:
            return super().text(node)
        scores = self.numbers(node)
        highest = heapq.nlargest(_LABELS_NAMED, range(len(scores)), key=scores.__getitem__)
        named = ", ".join(f"{self._short_labels[i]} {self.figure(scores[i])}" for i in highest)
        return f"{named}, {len(scores) - len(highest):,} lower"

    def colours(self, node: Node) -> tuple[str, str]:
        """Return the colour of the node's answer, and the colour that fills its box."""
        look = self._look(node)
        return look.colour, look.fill

    def _colours_of(self, node: Node) -> tuple[str, str]:
        """Do the work of `colours`: by the label if there are over two, or else by the scale."""
        label = self.label_index(node)
        if label is not None and len(self.label_texts) > 2:
            colour = self.label_colours[label]
            return colour, palette.shade(colour, 0.7 * node.value[label])
        level = self._level(node)
        colour = self._scale.colour(level) if label is None else self.label_colours[label]
        return colour, self._scale.fill(level)

    def _level(self, node: Node) -> float:
        """Return the number that the fill shows: the positive label's probability, or the value."""
        if self.has_labels:
            return node.value[self.model.positive_index]
        return self._sign * self.numbers(node)[0]

    @cached_property
    def _sign(self) -> int:
        """-1 if a higher score makes the positive label less likely, and 1 otherwise."""
        is_binary = self.is_additive and len(self.label_texts) == 2
        return -1 if is_binary and self.scored_label != self.model.positive_index else 1

    @cached_property
    def _scale(self) -> palette.Scale:
        """The colour scale, from the lowest leaf through the root to the highest leaf."""
        levels = [self._level(node) for node in self.tree.nodes.values() if node.is_leaf]
        centre = 0.0 if self.is_additive else self._level(self.tree.root)
        return palette.Scale(min(levels), centre, max(levels))
