"""Between the IR and the records of `model.json`."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict

from msgspec.structs import asdict as record_fields

from treecc.errors import TreeccError
from treecc.ir.document import (
    EdgeRecord,
    FeatureRecord,
    ModelRecord,
    NodeRecord,
    OutputRecord,
    ReadingRecord,
    TreeRecord,
)
from treecc.ir.features import EXACT_INTEGERS, Feature, Reading, Value, ValueType
from treecc.ir.model import ModelIR
from treecc.ir.nodes import Branch, Candidate, Node
from treecc.ir.output import Output
from treecc.ir.tree import Tree

_INF = math.inf


def stored_value(value: Value) -> Value:
    """`value` itself, or its text if a JSON number cannot hold it for every reader."""
    if isinstance(value, str):
        return value
    exact = math.isfinite(value) if isinstance(value, float) else abs(value) <= EXACT_INTEGERS
    return value if exact else str(value)


def feature_record(feature: Feature) -> FeatureRecord:
    return FeatureRecord(
        feature.name,
        feature.kind,
        ValueType.of(feature.categories),
        tuple(map(stored_value, feature.categories)),
        None if feature.reading == Reading() else ReadingRecord(**asdict(feature.reading)),
        feature.time_zone,
    )


def output_record(output: Output) -> OutputRecord:
    fields = asdict(output)
    fields["labels"] = tuple(map(stored_value, output.labels))
    return OutputRecord(**fields, label_type=output.label_type)


def tree_record(tree: Tree) -> TreeRecord:
    nodes, edges = [], []
    for node in tree.records():
        node_id, value, feature, branches, rows, counts, gain, impurity, gap, candidates = node
        nodes.append(
            NodeRecord(node_id, value, feature, rows, counts, gain, impurity, gap, candidates)
        )
        for child, categories, intervals, missing, unseen in branches:
            # The encoder writes an infinite end as null.
            stored = categories and tuple(map(stored_value, categories))
            edges.append(EdgeRecord(node_id, child, stored, intervals, missing, unseen))
    return TreeRecord(float(tree.weight), tree.slot, nodes, edges)


def model_from_record(record: ModelRecord) -> ModelIR:
    """Empties `record.trees` as it goes, so that a large forest is not held twice."""
    features = tuple(map(_feature, record.features))
    types = {feature.name: feature.value_type for feature in record.features}
    trees = []
    while record.trees:
        tree = record.trees.pop()
        trees.append(Tree(_nodes(tree, types), features, tree.weight, tree.slot))
    return ModelIR(features, _output(record.output), tuple(reversed(trees)), record.origin)


def _feature(record: FeatureRecord) -> Feature:
    categories = _typed(record.categories, record.value_type)
    reading = Reading(**record_fields(record.reading)) if record.reading else Reading()
    return Feature(record.name, record.kind, categories, reading, record.time_zone)


def _output(record: OutputRecord) -> Output:
    fields = record_fields(record)
    fields["labels"] = _typed(record.labels, fields.pop("label_type"))
    return Output(**fields)


def _nodes(tree: TreeRecord, types: Mapping[str, ValueType]) -> list[Node]:
    edges_from = defaultdict(list)
    for edge in tree.edges:
        edges_from[edge.parent].append(edge)
    nodes = []
    for record in tree.nodes:
        feature = record.feature
        branches: tuple[Branch, ...] = ()
        if feature is not None:
            value_type = types.get(feature, ValueType.TEXT)
            branches = tuple([_branch(edge, value_type) for edge in edges_from.pop(record.id, ())])
        candidates = tuple(map(Candidate._make, record.candidates)) if record.candidates else ()
        nodes.append(
            Node(
                record.id,
                record.value,
                feature,
                branches,
                record.rows,
                record.counts,
                record.gain,
                record.impurity,
                record.gap,
                candidates,
            )
        )
    if edges_from:
        raise TreeccError(f"an edge starts at node {min(edges_from)}, which is no split")
    return nodes


def _branch(edge: EdgeRecord, value_type: ValueType) -> Branch:
    intervals = [
        (-_INF if low is None else low, _INF if high is None else high)
        for low, high in edge.intervals
    ]
    categories = edge.categories and _typed(edge.categories, value_type)
    return Branch(edge.child, categories, tuple(intervals), edge.missing, edge.unseen)


def _typed(stored: tuple[Value, ...], value_type: ValueType) -> tuple[Value, ...]:
    if value_type is ValueType.TEXT and set(map(type, stored)) <= {str}:
        return stored
    return tuple(_typed_value(value, value_type) for value in stored)


def _typed_value(stored: Value, value_type: ValueType) -> Value:
    if ValueType.of((stored,)) is value_type:
        return stored
    with suppress(ValueError, OverflowError):
        if value_type is ValueType.INTEGER and isinstance(stored, str):
            return int(stored)
        # A tool that rewrites the file may have turned 2.0 into 2.
        if value_type is ValueType.FLOAT and not isinstance(stored, bool):
            return float(stored)
    raise TreeccError(f"{stored!r:.60} is not of type {value_type}")
