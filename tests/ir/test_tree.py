import gc

import networkx as nx
import pytest

import treecc
from support.random_models import SHAPES, random_model
from support.sample_models import ages
from treecc.backends import TARGETS, compile_model
from treecc.ir import ValueSet
from treecc.ir.flat_tree import FlatTree
from treecc.ir.interpreter import interpret
from treecc.ir.model_json import dumps, loads


def listed(tree):
    return [(node, list(branches.items())) for node, branches in tree.adjacency()]


@pytest.mark.parametrize("shape", SHAPES)
def test_the_arrays_and_the_graph_hold_the_same(shape):
    for seed in range(10):
        for tree in random_model(seed, shape).trees:
            flat = FlatTree(tree.arrays, tree.features)
            assert listed(flat) == listed(tree)
            assert nx.utils.graphs_equal(flat.graph, tree.graph)
            assert nx.is_arborescence(tree.graph)
            assert (flat.n_leaves, flat.tested_features) == (tree.n_leaves, tree.tested_features)


@pytest.mark.parametrize("target", TARGETS)
def test_every_target_reads_its_conditions_from_the_edges(target):
    model = ages()
    edges = model.trees[0].graph.edges
    edges[0, 1]["branch"] = ValueSet(intervals=((-float("inf"), 17.0),), missing=True)
    edges[0, 2]["branch"] = ValueSet(intervals=((17.0, float("inf")),))
    assert interpret(model, {"age": 20}).prediction == "yes"
    options = {"dialect": "duckdb"} if target == "sql" else {}
    assert compile_model(model, target, **options) != compile_model(ages(), target, **options)


def test_loading_and_predicting_build_no_graph(customers, churn_model):
    model = treecc.Model(loads(dumps(churn_model.ir)))
    assert (model.predict(customers) == churn_model.predict(customers)).all()
    assert "graph" not in vars(model.ir.trees[0])


def test_the_garbage_collector_is_left_alone(churn_model, monkeypatch):
    monkeypatch.setattr(gc, "disable", lambda: pytest.fail("the collector was switched off"))
    assert treecc.verify(treecc.Model(loads(dumps(churn_model.ir))), targets=["python"]).ok
