"""What the tests of forests and of boosting share."""

import numpy as np
import pandas as pd
import pytest

every_target = pytest.mark.parametrize("classes", [2, 4, 0])


def score(model, table):
    predicted, truth = np.asarray(model.predict(table)), table["y"].to_numpy()
    if model.ir.output.is_classifier:
        return np.mean(predicted == truth)
    return 1 - np.mean((predicted - truth) ** 2) / truth.var()


def leaves(model):
    return [node for tree in model.ir.trees for node in tree.nodes.values() if node.is_leaf]


def noise(rows):
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.normal(size=(rows, 4)), columns=[*"abc", "y"])
