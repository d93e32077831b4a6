"""The intermediate representation: features, an output header and networkx trees."""

from treecc.ir.features import Feature, Kind, Reading, Value, ValueType
from treecc.ir.model import ModelIR
from treecc.ir.nodes import Branch, Candidate, Interval, Node
from treecc.ir.output import Combine, Link, Output, Task, Tie
from treecc.ir.tree import Tree

__all__ = [
    "Branch",
    "Candidate",
    "Combine",
    "Feature",
    "Interval",
    "Kind",
    "Link",
    "ModelIR",
    "Node",
    "Output",
    "Reading",
    "Task",
    "Tie",
    "Tree",
    "Value",
    "ValueType",
]
