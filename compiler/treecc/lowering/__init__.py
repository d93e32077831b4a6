"""Turns a tree into a flat form that a backend only has to spell out."""

from treecc.lowering.conditions import Condition, Test
from treecc.lowering.ladder import Action, Step, ladder, nesting

__all__ = ["Action", "Condition", "Step", "Test", "ladder", "nesting"]
