import pytest

from support.handmade import at_threshold, changed
from support.sample_models import model_of, node, only_root
from treecc.explain.importance import feature_importances
from treecc.ir import Feature, Kind

FEATURES = [Feature(name, Kind.NUMBER) for name in "abc"]
NODES = [
    node(0, (6, 4), "a", at_threshold(0.0, 1, 2), gain=0.1),
    node(1, (4, 0)),
    node(2, (2, 4), "b", at_threshold(0.0, 3, 4), gain=0.5),
    node(3, (2, 0)),
    node(4, (0, 4)),
]


@pytest.mark.parametrize(
    ("absent", "shares", "basis"),
    [
        ({}, {"b": 0.75, "a": 0.25, "c": 0}, "gain"),
        ({"gain": None}, {"a": 0.625, "b": 0.375, "c": 0}, "rows"),
        ({"gain": None, "rows": None}, {"a": 0.5, "b": 0.5, "c": 0}, "number of splits"),
    ],
)
def test_importance_uses_the_best_statistics_there_are(absent, shares, basis):
    found = feature_importances(model_of(FEATURES, [changed(n, **absent) for n in NODES]))
    assert found.shares == pytest.approx(shares)
    assert list(found.shares) == list(shares)
    assert basis in found.basis


def test_a_tree_without_splits_has_none():
    assert feature_importances(only_root()).shares == {"x": 0}
