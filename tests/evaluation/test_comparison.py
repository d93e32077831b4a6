import json

import numpy as np
import pytest

import treecc
from support import EXAMPLES, run_cli
from treecc import TreeccError

CHURN = EXAMPLES / "churn.csv"


@pytest.mark.parametrize("target", ["churned", "monthly_fee"])
@pytest.mark.parametrize("algorithm", ["cart", "forest"])
def test_the_groups_hold_exactly_the_rows_that_change(target, algorithm, customers):
    old = treecc.train(customers, target, algorithm="cart", max_leaves=3)
    new = treecc.train(customers, target, algorithm=algorithm, max_leaves=6)
    changes = treecc.compare(old, new, customers)
    changed = np.flatnonzero(old.predict(customers) != new.predict(customers))
    assert sorted(changes["positions"].explode()) == changed.tolist() != []
    assert changes["rows"].is_monotonic_decreasing
    leaves, rules = (
        old.explain(customers)["leaf"],
        old.segments(customers).set_index("leaf")["rule"],
    )
    for group in changes.itertuples():
        assert set(leaves[group.positions]) == {group.old_leaf}
        assert (group.rows, group.old_rule) == (len(group.positions), rules[group.old_leaf])


def test_the_command_reads_a_pipe(churn_model, customers, folder):
    churn_model.save("old.json")
    churn_model.decide(cutoff={"yes": 0.1}).save("new.json")
    n_changed = churn_model.predict_proba(customers)["yes"].between(0.1, 0.5).sum()
    printed = run_cli("compare", "old.json", "new.json", "-", stdin=CHURN.read_bytes()).stdout
    assert printed.startswith(f"The answer changes for {n_changed} of 2,000 rows")
    assert "from no to yes" in printed
    as_json = json.loads(run_cli("compare", "old.json", "new.json", CHURN, "--json").stdout)
    assert as_json["changed"] == n_changed
    assert "changes for 0 of" in run_cli("compare", "old.json", "old.json", CHURN).stdout


def test_a_label_and_a_number_are_not_compared(churn_model, customers):
    with pytest.raises(TreeccError, match="classification and the other a regression"):
        treecc.compare(churn_model, treecc.train(customers, "monthly_fee"), customers)


def test_weights_that_are_all_zero_are_refused(churn_model, customers, folder):
    churn_model.save("model.json")
    customers.assign(w=0).to_csv("zero.csv", index=False)
    with pytest.raises(TreeccError, match=r"'w' is zero in every row.*weight=False"):
        treecc.compare(churn_model, churn_model, "zero.csv", weight="w")
    outcome = run_cli("compare", "model.json", "model.json", "zero.csv", "--weight", "w")
    assert "--no-weight" in outcome.stderr
