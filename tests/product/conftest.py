import pandas as pd
import pytest

import treecc
from support import EXAMPLES


@pytest.fixture(scope="session")
def customers():
    return pd.read_csv(EXAMPLES / "churn.csv")


@pytest.fixture(scope="session")
def churn_model(customers):
    return treecc.train(customers, target="churned", algorithm="cart", max_leaves=12)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path
