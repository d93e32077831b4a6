import numpy as np
import pandas as pd
import pytest

import treecc
from treecc import TreeccError
from treecc.estimators import TreeRegressor
from treecc.ir.model_json import dumps, loads
from treecc.ir.validation import validate

SIZES = ["tiny", "small", "medium", "large", "huge", "vast"]


def shirts(gaps=False):
    """Neighbouring sizes are the least alike, and no row is tiny, large or vast."""
    rng = np.random.default_rng(0)
    size = pd.Series(rng.choice(["small", "medium", "huge"], 300))
    y = size.map({"small": 5.0, "medium": 0.0, "huge": 9.0}) + rng.normal(size=300) / 10
    size = size.mask(rng.random(300) < 0.1 * gaps)
    return pd.DataFrame({"size": size, "colour": rng.choice(list("rgb"), 300), "y": y})


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("algorithm", ["auto", "cart", "forest", "boosting", "id3", "c45"])
def test_splits_part_neighbours_and_absent_values_go_with_theirs(algorithm, gaps):
    model = treecc.train(shirts(gaps), algorithm=algorithm, ordered={"size": SIZES})
    validate(model.ir)
    assert "size" in model.ir.trees[0].tested_features
    for tree in model.ir.trees:
        for node, branches in tree.adjacency():
            for values in branches.values() if node.feature == "size" else ():
                places = sorted(map(SIZES.index, values.categories))
                assert np.all(np.diff(places) == 1)
    answers = dict(
        zip(SIZES, model.predict(pd.DataFrame({"size": SIZES, "colour": "r"})), strict=True)
    )
    assert (answers["tiny"], answers["vast"]) == (answers["small"], answers["huge"])
    assert answers["large"] in (answers["medium"], answers["huge"])
    assert answers["medium"] < answers["small"] < answers["huge"]


def test_an_ordered_dtype_says_the_same_as_the_option():
    table = shirts(True)
    typed = table.assign(size=pd.Categorical(table["size"], SIZES, ordered=True))
    expected = dumps(treecc.train(table, ordered={"size": SIZES}).ir)
    assert dumps(treecc.train(typed).ir) == expected
    assert loads(expected).features[0].order == tuple(SIZES)
    estimator = TreeRegressor().fit(typed.drop(columns="y"), typed.y)
    assert estimator.model_.ir.features[0].order == tuple(SIZES)
    assert not treecc.train(typed, algorithm="id3").ir.features[0].order


def test_bands_and_numeric_codes_keep_their_order():
    x = np.arange(120.0)
    model = treecc.train(pd.DataFrame({"band": pd.cut(x, [-1, 5, 20, 120]), "y": x}))
    assert model.ir.features[0].order == ("(-1, 5]", "(5, 20]", "(20, 120]")
    model = treecc.train(
        pd.DataFrame({"code": x.astype(int) % 3, "y": x}), ordered={"code": ["2", 0, 1]}
    )
    assert model.ir.features[0].order == (2, 0, 1)


def test_readers_see_the_values_in_order():
    model = treecc.train(shirts(), ordered={"size": SIZES[::-1]}, max_leaves=2)
    for target in ("rules", "source", "dot"):
        assert "vast, huge" in model.compile(target).replace('"', "")


def test_a_steered_model_compiles_to_the_same_answers():
    model = treecc.train(shirts(True), ordered={"size": SIZES}, monotone={"size": "up"})
    assert treecc.verify(model, shirts(True), targets=["python", "sqlite"]).ok


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ordered": {"size": ["small", "medium"]}}, "holds 'huge', which ordered does not list"),
        ({"ordered": {"size": [*SIZES, "small"]}}, "lists 'small' twice"),
        ({"ordered": {"size": [*SIZES, ""]}}, "lists '', which 'size' cannot hold"),
        ({"ordered": {"size": "small,medium"}}, "must be a list"),
        ({"ordered": {"sise": SIZES}}, "did you mean 'size'"),
        ({"ordered": {"size": SIZES}, "in_database": True}, "ordered needs the rows"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(TreeccError, match=message):
        treecc.train(shirts(), **options)


def test_a_damaged_order_is_refused():
    text = dumps(treecc.train(shirts(), ordered={"size": SIZES}).ir)
    for damage in ('"order":["small"', '"order":[7'):
        with pytest.raises(TreeccError, match="damaged"):
            loads(text.replace('"order":["tiny"', damage))
