import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import treecc
from support.random_tables import random_table


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"max_leaves": 17}, {"max_leaf_nodes": 17}),
        ({"min_leaf": 30}, {"min_samples_leaf": 30}),
        ({"ccp_alpha": 0.01}, {"ccp_alpha": 0.01}),
    ],
)
@pytest.mark.parametrize("classes", [0, 3])
def test_cart_on_numbers_equals_scikit_learn(classes, ours, theirs):
    table = random_table(5, rows=800, classes=classes, digits=3)[["x0", "x1", "x2", "y"]]
    if "ccp_alpha" in ours and not classes:
        ours = theirs = {"ccp_alpha": 0.03}
    model = treecc.train(table, algorithm="cart", **ours)
    peer = (DecisionTreeClassifier if classes else DecisionTreeRegressor)(random_state=0, **theirs)
    expected = peer.fit(table.iloc[:, :-1], table.y).predict(table.iloc[:, :-1])
    assert model.n_leaves == peer.get_n_leaves() > 2
    assert list(model.predict(table)) == (list(expected) if classes else pytest.approx(expected))


@pytest.mark.parametrize("classes", [0, 2])
def test_pruning_gives_a_smaller_and_better_tree(classes):
    table = random_table(9, rows=6000, classes=classes, missing=0.3)
    train, validation, test = table[:2000], table[2000:4000], table[4000:]

    def error(model):
        predicted = model.predict(test)
        return np.mean(predicted != test.y if classes else (predicted - test.y) ** 2)

    full = treecc.train(train, algorithm="id3")
    for pruned in (
        treecc.train(train, algorithm="id3", validation=validation),
        treecc.train(train, algorithm="c45"),
    ):
        assert pruned.n_leaves < full.n_leaves / 2
        assert error(pruned) < error(full)
