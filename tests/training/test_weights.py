"""Row weights and class weights."""

import numpy as np
import pandas as pd
import pytest

import treecc
from support.random_tables import as_dict, nodes_of, random_table, rows_by_node

SINGLE_TREES = ["id3", "c45", "cart"]


@pytest.mark.parametrize("algorithm", ["id3", "cart"])
def test_whole_weights_act_as_repeated_rows(algorithm):
    table = random_table(6, missing=0.1)
    weights = np.random.default_rng(0).integers(1, 5, len(table))
    weighted = treecc.train(table.assign(w=weights), "y", algorithm=algorithm, weight="w")
    repeated = treecc.train(table.loc[table.index.repeat(weights)], algorithm=algorithm)
    assert as_dict(weighted) == as_dict(repeated)
    assert nodes_of(weighted)[0].rows == len(table)


@pytest.mark.parametrize("algorithm", SINGLE_TREES)
def test_the_unit_of_the_weights_does_not_matter(algorithm):
    table = random_table(7, rows=300, missing=0.1)
    tiny = treecc.train(table.assign(w=2.0**-40), "y", algorithm=algorithm, weight="w")
    assert as_dict(tiny) == as_dict(treecc.train(table, algorithm=algorithm))


def test_class_weights_move_the_label_but_not_the_counts():
    table = pd.DataFrame({"c": ["k"] * 4, "y": [1, 1, 1, 2]})
    for asked, shares in [
        ("balanced", (0.5, 0.5)),
        ({2: 9}, (0.25, 0.75)),
        ({"2": 9}, (0.25, 0.75)),
    ]:
        (root,) = nodes_of(treecc.train(table, algorithm="cart", class_weight=asked))
        assert (root.value, root.counts) == (pytest.approx(shares), (3, 1))
    with pytest.raises(treecc.TreeccError, match="unknown label in class_weight 3"):
        treecc.train(table, class_weight={3: 1})


@pytest.mark.parametrize("algorithm", ["auto", "id3", "c45", "cart", "boosting", "scorecard"])
def test_each_node_records_the_weight_of_its_rows(algorithm):
    table = random_table(3, rows=300, classes=2, missing=0.1)
    table["w"] = np.arange(300) % 7 / 10 + 0.1
    model = treecc.train(table, "y", algorithm=algorithm, weight="w", class_weight={"k1": 3})
    reached = rows_by_node(model, table)
    assert len(reached) > 2
    for node in nodes_of(model):
        weights = [row["w"] * (3 if row["y"] == "k1" else 1) for row in reached.get(node.id, ())]
        assert node.weight == pytest.approx(sum(weights), rel=1e-11)
    assert nodes_of(treecc.train(table, "y", algorithm=algorithm))[0].weight is None


def test_a_forests_nodes_record_the_weight_of_their_sample():
    table = random_table(3, rows=300).assign(w=0.25)
    model = treecc.train(table, "y", algorithm="forest", trees=2, weight="w")
    assert [node.weight for node in nodes_of(model)] == [node.rows / 4 for node in nodes_of(model)]
