"""`min_leaf` as a share of the rows."""

import pytest
from click.testing import CliRunner

import treecc
from support.random_tables import random_table
from treecc.cli.main import cli


@pytest.mark.parametrize("algorithm", ["auto", "c45", "cart", "forest", "boosting", "scorecard"])
def test_a_share_is_that_many_rows_rounded_up(algorithm):
    table = random_table(0, rows=310, classes=2)
    share, rows, fewer = (
        treecc.train(table, algorithm=algorithm, min_leaf=limit).predict_proba(table)
        for limit in (0.15, 47, 1)
    )
    assert share.equals(rows)
    assert not share.equals(fewer)


def test_a_share_holds_in_a_database(tmp_path):
    path = tmp_path / "rows.parquet"
    random_table(0, rows=700, classes=2).to_parquet(path)
    model = treecc.train(path, in_database=True, algorithm="cart", min_leaf=0.07)
    assert 49 <= model.ir.trees[0].arrays.rows.min() < 60


@pytest.mark.parametrize(("text", "stored"), [("5%", 0.05), ("0.05", 0.05), ("20", 20)])
def test_the_command_line_takes_a_percentage(tmp_path, text, stored):
    random_table(0, rows=400, classes=2).to_csv(tmp_path / "rows.csv", index=False)
    arguments = ["train", str(tmp_path / "rows.csv"), "-o", str(tmp_path / "model.json")]
    assert CliRunner().invoke(cli, [*arguments, "--min-leaf", text]).exit_code == 0
    model = treecc.load(tmp_path / "model.json")
    assert model.ir.origin.options["min_leaf"] == stored
    assert model.ir.trees[0].arrays.rows.min() >= 20


@pytest.mark.parametrize("limit", [0, -1, 1.0, 2.5, float("nan"), "5%"])
def test_other_values_are_refused(limit):
    with pytest.raises(treecc.TreeccError, match="whole number from 1 up, or a share of the rows"):
        treecc.train(random_table(0, rows=50), min_leaf=limit)
