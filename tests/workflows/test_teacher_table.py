import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier

import treecc
from support import run_cli
from treecc import TreeccError
from treecc.estimators import TreeClassifier, TreeRegressor
from treecc.ir.validation import validate


def applicants(seed, rows=300):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"debt": rng.normal(size=rows), "age": rng.normal(size=rows)})
    table["home"] = rng.choice(["own", "rent", "other"], rows)
    risk = table.debt - table.age / 2 + (table.home == "rent") + rng.normal(size=rows)
    return table.assign(outcome=np.where(risk > 1, "bad", "good"))


@pytest.fixture(scope="module")
def teacher():
    return treecc.train(applicants(0, 1500), algorithm="boosting")


def agreement(student, teacher):
    rows = applicants(9, 3000)
    return (student.predict(rows) == teacher.predict(rows)).mean()


def test_the_table_needs_no_target_and_its_own_is_not_read(teacher):
    table = applicants(1)
    student = treecc.train(table.drop(columns="outcome"), teacher=teacher, max_leaves=12)
    validate(student.ir)
    labelled = treecc.train(table, teacher=teacher, max_leaves=12)
    assert labelled.compile("json") == student.compile("json")
    assert (student.target, student.features) == ("outcome", ["debt", "age", "home"])
    assert student.n_leaves <= 12
    assert student.ir.trees[0].root.rows == len(table)
    assert student.ir.held_out is None
    assert agreement(student, teacher) > 0.9
    assert student.ir.origin.teacher_agreement == pytest.approx(
        agreement(student, teacher), abs=0.04
    )
    # Its probabilities are the teacher's, not the shares of the teacher's labels.
    assert student.predict_proba(table).bad.mean() == pytest.approx(
        teacher.predict_proba(table).bad.mean()
    )

    relabelled = treecc.train(table.assign(outcome=teacher.predict(table)), max_leaves=12)
    assert agreement(student, teacher) > agreement(relabelled, teacher)


def test_a_cut_off_is_the_teachers(teacher):
    rule = {"cutoff": {"bad": 0.15}}
    student = treecc.train(applicants(1), teacher=teacher, max_leaves=12, **rule)
    assert agreement(student, teacher.decide(**rule)) > 0.9
    assert student.ir.output.cutoffs == (0.15, None)


def test_the_summary_gives_the_agreement_and_no_accuracy(teacher, folder):
    teacher.save("teacher.json")
    applicants(1).drop(columns="outcome").to_csv("new.csv", index=False)
    shown = run_cli("build", "new.csv", "--teacher", "teacher.json", "--max-leaves", "6").stdout
    share = treecc.load("out/model.json").ir.origin.teacher_agreement
    assert f"agrees with the teacher on {share:.1%} of 300 held-out rows" in shown
    assert "Accuracy" not in shown
    assert treecc.cross_validate("new.csv", teacher=teacher, max_leaves=6).agreement == share
    assert "a teacher" in run_cli("evaluate", "out/model.json", "new.csv", "--folds", "3").stderr


def test_a_number_is_imitated_under_every_other_option(tmp_path):
    table = applicants(0).drop(columns="outcome")
    teacher = treecc.train(table.assign(y=table.debt * 3 + table.age), algorithm="forest", trees=10)
    (source := tmp_path / "a.tree").write_text('if home == "own":\n    grow\nelse:\n    grow\n')
    student = treecc.train(
        table.assign(w=1 + table.index % 2, home=table.home.replace("other", "boat")),
        teacher=teacher,
        algorithm="cart",
        start_from=source,
        validation=applicants(2),
        ignore=["age"],
        weight="w",
        min_leaf=20,
        monotone={"debt": "up"},
        ordered={"home": ["own", "rent", "boat"]},
    )
    validate(student.ir)
    assert student.features == ["debt", "home"]
    assert min(node.rows for node in student.ir.trees[0].nodes.values()) >= 20
    assert 0.7 < student.ir.origin.teacher_r2 < 0.95  # it cannot see the age


def test_a_value_that_is_new_to_the_teacher_ends_its_order():
    table = applicants(0)
    teacher = treecc.train(table, algorithm="cart", ordered={"home": ["own", "other", "rent"]})
    student = treecc.train(table.replace("other", "boat")[:20], teacher=teacher, max_leaves=4)
    validate(student.ir)
    assert student.ir.feature_named["home"].categories == ("boat", "other", "own", "rent")


def test_an_estimator_imitates_an_imported_model():
    table = applicants(0)
    X = table[["debt", "age"]]
    fitted = GradientBoostingClassifier(n_estimators=20).fit(X, table.outcome)
    teacher = treecc.import_model(fitted)
    student = TreeClassifier("cart", teacher=teacher, max_leaves=10).fit(X)
    assert (student.predict(X) == fitted.predict(X)).mean() > 0.95
    with pytest.raises(TreeccError, match="cannot imitate a classification model"):
        TreeRegressor(teacher=teacher).fit(X)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"teacher": GradientBoostingClassifier()}, "import_model converts"),
        ({"algorithm": "forest"}, "teacher applies to the algorithms 'auto', 'id3'"),
        ({"in_database": True}, "teacher needs the rows"),
        ({"target": "debt"}, "the teacher reads 'debt'"),
        ({"categorical": ["age"]}, "read as the teacher reads it"),
        ({"ignore": ["debt", "age", "home"]}, "none remains"),
        ({"class_weight": "balanced"}, "away from its teacher"),
    ],
)
def test_refusals(teacher, options, message):
    with pytest.raises(TreeccError, match=message):
        treecc.train(applicants(1), **{"teacher": teacher} | options)
