"""Function outlining: cuts a large tree into functions, for compilers that optimise short ones."""

from __future__ import annotations

from itertools import chain

from treecc.lowering.ladder import Action, Step

_Run = list[Step]
"""One step, or an ENTER_IF with its block."""


def outlined(steps: list[Step], max_exits: int) -> tuple[list[Step], dict[int, list[Step]]]:
    """Return the steps that stay, and by node id those of each subtree that becomes a function.

    A RETURN_IF of a split stands for a call. Only nested blocks move, so a long run of tests in
    one block may still have more than `max_exits` ways out.
    """
    functions: dict[int, list[Step]] = {}
    open_blocks: list[list[_Run]] = [[], []]  # the first only receives the whole ladder
    for step in steps:
        if step.action is Action.ENTER_IF:
            open_blocks.append([])
        open_blocks[-1].append([step])
        if step.action is not Action.RETURN:
            continue
        runs = open_blocks.pop()
        excess = sum(map(_n_exits, runs)) - max_exits
        for run in sorted(runs, key=_n_exits, reverse=True):
            if excess <= 0 or len(run) == 1:
                break
            entry, *block = run
            functions[entry.node.id] = [s._replace(depth=s.depth - entry.depth - 1) for s in block]
            excess -= _n_exits(block) - 1
            run[:] = [entry._replace(action=Action.RETURN_IF)]
        open_blocks[-1].append(list(chain.from_iterable(runs)))
    return open_blocks[0][0], functions


def _n_exits(steps: list[Step]) -> int:
    """Count the steps that return from the function."""
    return sum(step.action in (Action.RETURN, Action.RETURN_IF) for step in steps)
