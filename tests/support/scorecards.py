"""A scorecard written out by hand, and rows whose totals are worked out by hand."""

import math

import pandas as pd

from support.handmade import at_threshold, branch, entry
from treecc.ir import Combine, Feature, Kind, Link, ModelIR, Output, Task, Tree
from treecc.ir.profile import ColumnProfile, Profile
from treecc.ir.scorecard import Scorecard

ROWS = pd.DataFrame(
    {
        "age": [22, 40, 70, None, 30],
        "home": ["rent", "own", "parents", "boat", None],
        "debt": [900.0, 900.0, None, 100.0, 500.0],
    }
)
TOTALS = [440, 513, 530, 500, 488]
REASONS = [
    "lost 48 points because home is rent and debt is above 500; "
    "lost 42 points because age is at most 30",
    "lost 17 points because age is above 30 but at most 60",
    "no item counts against this row",
    "lost 30 points because age is missing",
    "lost 42 points because age is at most 30",
]


def hand_card(labels=("bad", "good"), home="home", rent="rent", **decision):
    """Two items: bands of age, and a small tree of home and debt. The base is 440.

    With no labels the points are halved and in the target's unit. With three labels they go to
    the second, while the first always has 480.
    """
    homes = tuple(sorted(("own", "parents", rent)))
    features = (
        Feature("age", Kind.NUMBER),
        Feature(home, Kind.CATEGORY, homes),
        Feature("debt", Kind.NUMBER),
    )

    def node(node_id, points, rows, feature=None, branches=()):
        value = {0: (points / 2,), 2: (float(points),), 3: (0.0, float(points), 0.0)}[len(labels)]
        return entry(node_id, value, feature, branches, rows=rows)

    bands = [
        branch(1, intervals=((-math.inf, 30.0),)),
        branch(2, intervals=((30.0, 60.0),)),
        branch(3, intervals=((60.0, math.inf),)),
        branch(4, missing=True),
    ]
    age = [node(0, 21, 1000, "age", bands), node(1, 0, 250), node(2, 25, 500)]
    age += [node(3, 42, 200), node(4, 12, 50)]
    owners = branch(1, ("own", "parents"), missing=True, unseen=True)
    housing = [node(0, 43, 1000, home, [owners, branch(2, (rent,))]), node(1, 48, 700)]
    housing += [node(2, 32, 300, "debt", at_threshold(500.0, 3, 4)), node(3, 48, 200)]
    housing += [node(4, 0, 100)]

    scale, link, bases = {
        0: (Scorecard(), Link.IDENTITY, [220]),
        2: (Scorecard(600, 50.0, 20.0, against=0), Link.SIGMOID, [440]),
        3: (Scorecard(doubling=20.0), Link.SOFTMAX, [480, 440, 0]),
    }[len(labels)]
    task = Task.CLASSIFICATION if labels else Task.REGRESSION
    base_scores = tuple(map(scale.score_of, bases))
    output = Output(
        "loan", task, labels, base_scores, Combine.SUM, link, scorecard=scale, **decision
    )
    trees = tuple(Tree(nodes, features, scale.score_per_point) for nodes in (age, housing))
    columns = {"age": ColumnProfile(missing=50), home: ColumnProfile(), "debt": ColumnProfile()}
    return ModelIR(features, output, trees, profile=Profile(columns))
