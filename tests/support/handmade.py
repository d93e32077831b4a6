"""Writing a tree out by hand, as a list of nodes, each with its branches."""

import math

from msgspec.structs import replace

from treecc.ir import ModelIR, Node, Output, Task, Tree, ValueSet


def model_of(features, entries, labels=("no", "yes"), target="y"):
    """With no labels, a regression."""
    task = Task.CLASSIFICATION if labels else Task.REGRESSION
    return ModelIR(tuple(features), Output(target, task, tuple(labels)), (Tree(entries, features),))


def entry(node_id, value, feature=None, branches=(), *statistics, **named):
    return Node(node_id, value, feature, *statistics, **named), dict(branches)


def branch(child, *fields, **named):
    return child, ValueSet(*fields, **named)


def changed(listed, **fields):
    node, branches = listed
    return replace(node, **fields), branches


def at_threshold(threshold, low, high, missing=None):
    """Missing values go to `low` unless told otherwise."""
    missing = low if missing is None else missing
    return [
        branch(low, intervals=((-math.inf, threshold),), missing=missing == low),
        branch(high, intervals=((threshold, math.inf),), missing=missing == high),
        *([] if missing in (low, high) else [branch(missing, missing=True)]),
    ]


def leaf(node_id, label=None, n_labels=2):
    label = node_id % n_labels if label is None else label
    return entry(node_id, tuple(float(label == index) for index in range(n_labels)))


def split(node_id, name, *branches, n_labels=2):
    return entry(node_id, (1 / n_labels,) * n_labels, name, branches)


def cut(node_id, name, threshold, low, high, missing=None, n_labels=2):
    return split(node_id, name, *at_threshold(threshold, low, high, missing), n_labels=n_labels)


def root_branches(model):
    """The value sets of the first tree's first split."""
    tree = model.trees[0]
    return list(tree.branches(tree.root).values())
