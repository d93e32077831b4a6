"""Rewrites that make a model smaller without changing the answers that were asked for."""

from treecc.passes.driver import optimise
from treecc.passes.goal import Preserve

__all__ = ["Preserve", "optimise"]
