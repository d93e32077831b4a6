"""The intermediate representation: features, an output header and networkx trees."""

from treecc.ir.features import Feature, Kind, ParseOptions, Unit, Value, ValueType
from treecc.ir.held_out import HeldOut
from treecc.ir.layout import Layout
from treecc.ir.model import Combine, Link, ModelIR, Output, Task, Tie
from treecc.ir.nodes import Candidate, Node
from treecc.ir.origin import Origin
from treecc.ir.tree import Tree
from treecc.ir.valueset import Branches, Interval, ValueSet

__all__ = [
    "Branches",
    "Candidate",
    "Combine",
    "Feature",
    "HeldOut",
    "Interval",
    "Kind",
    "Layout",
    "Link",
    "ModelIR",
    "Node",
    "Origin",
    "Output",
    "ParseOptions",
    "Task",
    "Tie",
    "Tree",
    "Unit",
    "Value",
    "ValueSet",
    "ValueType",
]
