import pytest

import treecc
from support import run_cli
from support.ensemble_checks import every_target, leaves, noise, score
from support.random_tables import random_table


def test_a_validation_table_prunes_a_forest():
    table = noise(600)
    grown, pruned = (
        len(leaves(treecc.train(table[:300], algorithm="forest", trees=10, validation=validation)))
        for validation in (None, table[300:])
    )
    assert pruned < grown / 8


def test_a_forest_is_only_as_large_as_helps():
    table = noise(3_000)
    assert len(leaves(treecc.train(table, algorithm="forest", trees=10))) < 10 * 500
    asked = treecc.train(table, algorithm="forest", trees=10, max_leaves=1_500)
    assert len(leaves(asked)) == 10 * 1_500


@every_target
def test_the_out_of_bag_score_foretells_the_held_out_one(classes):
    table = random_table(6, 6_000, classes)
    model = treecc.train(table[:1_500], algorithm="forest")
    held_out = score(model, table[1_500:])
    assert model.ir.origin.out_of_bag_score == pytest.approx(held_out, abs=0.035)
    assert score(model, table[:1_500]) > held_out + 0.07


def test_build_reports_the_out_of_bag_score(tmp_path):
    random_table(13).to_csv(tmp_path / "rows.csv", index=False)
    options = "--algorithm", "forest", "--trees", "5", "--criterion", "entropy"
    done = run_cli("build", tmp_path / "rows.csv", *options, "-o", tmp_path / "out")
    assert done.exit_code == 0, done.stderr
    assert "5 trees" in done.stdout
    assert "out-of-bag score" in done.stdout
