"""Lays a tree out from the top down, by the method of Reingold and Tilford.

Sibling subtrees are pushed together until they touch at some level.
"""

from __future__ import annotations

from collections.abc import Sequence

_GAP = 14.0


class _Contour:
    """One side of a subtree: its outermost x at each level, from the deepest up to its root.

    Moving it only changes `shift`, and joining two costs the shallower one's depth, so the whole
    layout takes linear time.
    """

    def __init__(self) -> None:
        self.xs: list[float] = []
        self.shift = 0.0

    def at(self, level: int) -> float:
        """Return the outermost x at `level`, counted down from the subtree's root."""
        return self.xs[-1 - level] + self.shift

    def push(self, x: float) -> None:
        """Add a level above the subtree's root."""
        self.xs.append(x - self.shift)

    def over(self, hidden: _Contour) -> _Contour:
        """Return this contour, continued by `hidden` where that reaches deeper."""
        if len(self.xs) >= len(hidden.xs):
            return self
        hidden.xs[-len(self.xs) :] = [x + self.shift - hidden.shift for x in self.xs]
        return hidden


def centres(parents: Sequence[int], widths: Sequence[float]) -> list[float]:
    """Return the x of each box's centre, with the leftmost edge at 0. Boxes come in preorder."""
    children: list[list[int]] = [[] for _ in parents]
    for index in range(1, len(parents)):
        children[parents[index]].append(index)
    xs = [0.0] * len(parents)  # at first, relative to the parent
    sides: dict[int, tuple[_Contour, _Contour]] = {}
    for index in reversed(range(len(parents))):
        left, right = _Contour(), _Contour()
        if children[index]:
            left, right, offsets = _side_by_side([sides.pop(child) for child in children[index]])
            for child, offset in zip(children[index], offsets, strict=True):
                xs[child] = offset
        left.push(-widths[index] / 2)
        right.push(widths[index] / 2)
        sides[index] = left, right
    left = sides[0][0]
    xs[0] = -min(left.xs) - left.shift
    for index in range(1, len(parents)):
        xs[index] += xs[parents[index]]
    return xs


def _side_by_side(
    subtrees: list[tuple[_Contour, _Contour]],
) -> tuple[_Contour, _Contour, list[float]]:
    """Place subtrees in a row. Return the row's two contours and each subtree's x.

    All are measured from the middle of the row.
    """
    (left, right), offsets = subtrees[0], [0.0]
    for next_left, next_right in subtrees[1:]:
        shared = range(min(len(right.xs), len(next_left.xs)))
        offset = _GAP + max(right.at(level) - next_left.at(level) for level in shared)
        next_left.shift += offset
        next_right.shift += offset
        left, right = left.over(next_left), next_right.over(right)
        offsets.append(offset)
    middle = offsets[-1] / 2
    left.shift -= middle
    right.shift -= middle
    return left, right, [offset - middle for offset in offsets]
