import errno
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import treecc
from support import EXAMPLES, run_cli
from treecc.backends.languages import constants
from treecc.cli import bundle, outputs
from treecc.ir import flat_tree
from treecc.ir import model_json as serialization
from treecc.lowering import program
from treecc.verification import artifacts, verifier

CHURN = EXAMPLES / "churn.csv"
TENNIS = EXAMPLES / "tennis.csv"
FILES = ["model.json", "predict.py", "predict.sqlite.sql", "tree.dot", "tree.html"]

pytestmark = pytest.mark.usefixtures("folder")


def succeed(*args, **options):
    outcome = run_cli(*args, **options)
    assert outcome.exit_code == 0, outcome.stderr + outcome.stdout
    return outcome


def contents(folder="out"):
    return {path.name: path.read_bytes() for path in sorted(Path(folder).iterdir())}


def accuracy(summary):
    return float(re.search(r"^Accuracy +([\d.]+) on", summary, re.MULTILINE)[1])


def test_the_summary_and_the_files():
    summary = succeed("build", CHURN, "-o", "a/b").stdout
    assert list(contents("a/b")) == FILES
    for expected in (
        r"churn.csv: 2,000 rows",
        r"churned \(the last column.*classification",
        r"customer_id +category +0 +identifier, left out",
        r"satisfaction +number +\d{3} +feature",
        r"\d+ leaves, depth \d+, trained on 2,000 rows",
        r"held-out rows \(5-fold cross-validation\)",
        r"predict.py, predict.sqlite.sql agree with the model on all 2,000 rows",
        r"tree.html",
    ):
        assert re.search(expected, summary), expected
    assert accuracy(summary) > 0.83


@pytest.mark.parametrize(("n_rows", "method"), [(400, "5-fold"), (5005, "1,001 held-out rows")])
def test_a_tree_that_memorises_noise_is_not_called_accurate(n_rows, method):
    rng = np.random.default_rng(0)
    noise = pd.DataFrame({"x": rng.random(n_rows), "y": np.sort(rng.choice(["a", "b"], n_rows))})
    noise.to_csv("noise.csv", index=False)
    summary = succeed("build", "noise.csv", "--algorithm", "cart").stdout
    assert method in summary
    assert 0.4 < accuracy(summary) < 0.6
    assert treecc.load("out/model.json").evaluate(noise).accuracy == 1


def test_a_textbook_table_is_too_small_to_estimate():
    summary = succeed("build", TENNIS, "--algorithm", "id3").stdout
    assert "not estimated: with 14 rows" in summary
    assert "5 leaves and 3 for unseen values" in summary


def test_regression_and_rows_without_a_label():
    summary = succeed("build", CHURN, "--target", "satisfaction", "--task", "regression").stdout
    assert re.search(r"\d{3} left out for having no label", summary)
    assert re.search(r"R² 0\.\d+, RMSE [\d.]+ on held-out rows", summary)


def test_a_wide_table_is_counted_unless_all_columns_are_asked_for():
    pd.DataFrame(np.eye(4, 71)).add_prefix("c").to_csv("wide.csv", index=False)
    short = succeed("train", "wide.csv", "--target", "c0", "-o", "model.json").stdout
    assert "10 more features (10 number)" in short
    assert "c70" in succeed("train", "wide.csv", "--target", "c0", "--all-columns").stderr


def test_a_leak_is_pointed_out(customers):
    customers.assign(refund=customers["churned"] == "yes").to_csv("leak.csv", index=False)
    assert "'refund' alone predicts" in succeed("train", "leak.csv", "--target", "churned").stderr


def test_standard_input_train_and_the_api_give_the_same_model():
    summary = succeed("build", "-", "--algorithm", "id3", stdin=TENNIS.read_bytes()).stdout
    assert "all 14 rows" in summary
    succeed("train", TENNIS, "--algorithm", "id3", "-o", "model.json")
    model = treecc.train(TENNIS, algorithm="id3").compile("json")
    assert succeed("train", TENNIS, "--algorithm", "id3").stdout == model
    assert contents()["model.json"] == Path("model.json").read_bytes() == model.encode()


def test_sql_from_an_earlier_build_follows_the_new_model():
    summary = succeed("build", TENNIS, "--dialect", "snowflake", "--dialect", "sqlite").stdout
    assert "predict.snowflake.sql was not run" in summary
    succeed("build", EXAMPLES / "fish.csv")
    assert b"flippers" in contents()["predict.snowflake.sql"]


def test_sql_that_cannot_be_written_leaves_no_stale_file():
    succeed("build", TENNIS)
    Path("cases.csv").write_text("a,A,y\np,p,no\np,q,no\nq,p,no\nq,q,yes\n")
    assert run_cli("build", "cases.csv", "--dialect", "sqlite").exit_code == 2
    assert list(contents()) == FILES
    assert "predict.sqlite.sql is left out" in succeed("build", "cases.csv").stderr
    assert "predict.sqlite.sql" not in contents()


FOREST = ["build", EXAMPLES / "churn.csv", "--target", "churned", "--algorithm", "forest"]
FOREST += ["--trees", "4", "--no-estimate"]


@pytest.fixture
def all_are_large(monkeypatch):
    monkeypatch.setattr(artifacts, "_MAX_LEAVES_IN_SQL", 0)
    monkeypatch.setattr(program, "MAX_LEAVES_AS_CODE", 0)
    monkeypatch.setattr(serialization, "MAX_NODES_AS_RECORDS", 0)


def test_a_large_ensemble_gets_sql_only_on_request(slow, all_are_large):
    assert "predict.py, predict.sqlite.sql agree" in succeed(*FOREST, "--dialect", "sqlite").stdout
    summary = succeed(*FOREST).stdout
    assert re.search(r"Left out +predict.sqlite.sql: with [\d,]+ leaves.*--dialect sqlite", summary)
    assert "predict.py agrees" in summary
    assert "predict.sqlite.sql" not in contents()
    assert "predict.sqlite.sql agree" in succeed("build", TENNIS).stdout


def test_a_large_forest_is_built_without_a_graph_for_each_tree(slow, all_are_large, monkeypatch):
    built, graph_of = [], flat_tree.graph_of
    monkeypatch.setattr(flat_tree, "graph_of", lambda nodes: built.append(1) or graph_of(nodes))
    monkeypatch.setattr(verifier, "_QUICK_GENERATED_ROWS", 0)
    succeed(*FOREST, "--trees", "60")
    assert 0 < len(built) < 30


def test_a_wrong_table_is_caught(all_are_large, monkeypatch):
    node_table = constants.node_table

    def with_a_tree_repeated(lowered):
        table = node_table(lowered)
        return table._replace(roots=table.roots[[0, 1, 2, 2]])

    monkeypatch.setattr(constants, "node_table", with_a_tree_repeated)
    outcome = run_cli(*FOREST)
    assert (outcome.exit_code, Path("out").exists()) == (1, False)


@pytest.mark.parametrize("broken", ["python", "sql"])
def test_wrong_code_is_caught_and_nothing_is_written(broken, monkeypatch):
    succeed("build", EXAMPLES / "fish.csv")
    before, compile_model = contents(), bundle.compile_model

    def miscompile(model, target, **options):
        text = compile_model(model, target, **options)
        return text.replace("sunny", "snowy") if target == broken else text

    monkeypatch.setattr(bundle, "compile_model", miscompile)
    outcome = run_cli("build", TENNIS, "--algorithm", "id3")
    assert outcome.exit_code == 1
    assert "FAILED" in outcome.stdout
    assert contents() == before


@pytest.mark.parametrize(
    ("failure", "status", "message"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), 2, "No space left"),
        (KeyboardInterrupt(), 130, "interrupted"),
        (MemoryError(), 2, "out of memory"),
    ],
)
def test_a_failure_at_the_last_file_leaves_the_earlier_build(failure, status, message, monkeypatch):
    succeed("build", EXAMPLES / "fish.csv")
    before, replacing = contents(), outputs.replacing

    def failing(path):
        if path.name == FILES[-1]:
            raise failure
        return replacing(path)

    monkeypatch.setattr(outputs, "replacing", failing)
    outcome = run_cli("build", TENNIS)
    assert (outcome.exit_code, outcome.stdout) == (status, "")
    assert message in outcome.stderr
    assert contents() == before


def test_no_command_writes_over_its_input():
    Path("out").mkdir()
    Path("out/tree.dot").write_bytes(TENNIS.read_bytes())
    Path("link").symlink_to("out/tree.dot")
    succeed("train", TENNIS, "-o", "out/model.json")
    with closing(sqlite3.connect("out/shop.db")) as database:
        pd.read_csv(TENNIS).to_sql("days", database)
    succeed("compile", "out/model.json", "-o", "out/t.tree")
    shutil.copy(TENNIS, "out/days.csv")
    in_shop = ["--url", "sqlite:///out/shop.db", "--like", "days"]
    predict_query = ["predict", "out/model.json", "duckdb://", "--query"]
    before = contents()
    for command in (
        ["build", "out/tree.dot"],
        ["train", "out/tree.dot", "-o", "link"],
        ["train", TENNIS, "--validation", "link", "-o", "out/../out/tree.dot"],
        ["train", "sqlite:///out/shop.db", "--table", "days", "-o", "out/shop.db"],
        ["compile", "out/model.json", "--to", "python", "-o", "out/model.json"],
        ["train", TENNIS, "--start-from", "out/t.tree", "-o", "out/t.tree"],
        ["compile", "out/model.json", "--to", "sql", *in_shop, "-o", "out/shop.db"],
        [*predict_query, "FROM 'out/days.csv' LIMIT 3", "-o", "out/days.csv"],
        [*predict_query, "SELECT * FROM read_csv('out/*.csv')", "-o", "out/days.csv"],
    ):
        outcome = run_cli(*command)
        assert outcome.exit_code == 2
        assert "is an input" in outcome.stderr
    assert contents() == before


def test_users_text_cannot_steer_the_terminal():
    Path("odd.csv").write_text('"a\x1b[2J\nb","y\x07"\np,\x1b]0;x\nq,n\u202eo\n', encoding="utf-8")
    shown = [succeed("build", "odd.csv"), succeed("evaluate", "out/model.json", "odd.csv")]
    for outcome in shown:
        assert r"a\x1b[2J\nb" in outcome.stdout
        assert (outcome.stdout + outcome.stderr).replace("\n", "").isprintable()


@pytest.mark.parametrize("has_build", [False, True])
@pytest.mark.parametrize("name", FILES)
def test_a_file_that_a_person_wrote_is_not_replaced(name, has_build):
    Path("out").mkdir()
    if has_build:
        succeed("build", TENNIS)
    own = (
        "-- Mine\nCASE WHEN `wind` = 'weak' THEN 'yes' END\n"
        if "sql" in name
        else "# uses treecc\n"
    )
    Path("out", name).write_text(own)
    before, refused = contents(), run_cli("build", EXAMPLES / "fish.csv")
    assert refused.exit_code == 2
    assert f"{name}' is not as treecc wrote it" in refused.stderr
    assert contents() == before


def test_the_files_of_the_first_release_are_replaced():
    shutil.copytree(Path(__file__).parent / "fixtures" / "build-0.1.0", "out")
    Path("out/predict.duckdb.sql").write_text("SELECT `outlook` FROM mine\n")
    succeed("build", EXAMPLES / "fish.csv")
    files = contents()
    assert files.pop("predict.duckdb.sql") == b"SELECT `outlook` FROM mine\n"
    assert sorted(files) == sorted([*FILES, "predict.postgres.sql"])
    assert all(b"flippers" in content for content in files.values())


def test_sql_that_another_version_wrote_differently_is_replaced():
    succeed("build", TENNIS, "--dialect", "postgres")
    for dialect in ("sqlite", "postgres"):
        Path(f"out/predict.{dialect}.sql").write_text("CASE WHEN wind = 'x' THEN 'no' END\n")
    succeed("build", EXAMPLES / "fish.csv")
    assert b"flippers" in contents()["predict.sqlite.sql"]
    assert b"flippers" in contents()["predict.postgres.sql"]


def test_a_view_under_the_usual_name_is_not_replaced_by_an_expression():
    succeed("build", TENNIS)
    view = ["--dialect", "sqlite", "--from", "days", "--view", "scored"]
    succeed("compile", "out/model.json", *view, "-o", "out/predict.sqlite.sql")
    assert "would be lost" in run_cli("build", TENNIS).stderr


def test_the_drafts_of_a_killed_build_are_cleared_but_not_one_in_use():
    Path("out").mkdir()
    Path("out/.treecc-0123456789ab.tmp").write_text("half a file")
    with outputs.replacing("out/scored.csv") as stream:
        succeed("build", TENNIS)
        stream.write(b"whole")
    assert sorted(contents()) == sorted([*FILES, "scored.csv"])


def test_a_test_table_may_hold_a_label_that_training_never_saw():
    rows = [f"{x},{'low' if x < 30 else 'high'}" for x in range(60)]
    Path("train.csv").write_text("\n".join(["x,y", *rows]))
    Path("test.csv").write_text("x,y\n1,low\n50,high\n40,odd\n2,low\n")
    outcome = succeed("build", "train.csv", "--test", "test.csv")
    assert sorted(contents()) == sorted(FILES)
    assert "'odd'" in outcome.stderr
    assert "0.750" in outcome.stdout


def test_a_model_can_be_refreshed_in_place():
    succeed("build", TENNIS)
    succeed("build", TENNIS, "--start-from", "out/model.json")
