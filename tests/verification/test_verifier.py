"""verify passes what is right, and can fail."""

import math
import random
import re
from dataclasses import replace

import pandas as pd
import pytest

import treecc
from support import EXAMPLES, run_cli
from support.sql_models import NUMBERS, STUMP, balanced_nodes, model_of
from treecc.backends import compile_model
from treecc.verification import verifier
from treecc.verification.artifacts import Artifact
from treecc.verification.samples import generate
from treecc.verification.verifier import verify_artifacts

TREE = model_of(NUMBERS, balanced_nodes(NUMBERS, 5, random.Random(3), 3))


def _next_double(match):
    return repr(math.nextafter(float(match[0]), math.inf))


def _previous_double(match):
    return repr(math.nextafter(float(match[0]), -math.inf))


THRESHOLD = r"-?0\.\d{6,}"
CELL = r'CAST\("x\d" AS DOUBLE\)'
CORRUPTIONS = {
    "<= to <": ("duckdb", "<=", "<"),
    "> to >=": ("duckdb", " > ", " >= "),
    "threshold up": ("duckdb", THRESHOLD, _next_double),
    "threshold down": ("duckdb", THRESHOLD, _previous_double),
    "NaN rerouted": ("duckdb", rf"({CELL}) <= (\S+)", r"\1 <= \2 OR \1 = 'NaN'"),
    "NULL route added": ("duckdb", rf"({CELL}) <= \S+", r"(\g<0> OR \1 IS NULL)"),
    "NaN unguarded": ("duckdb", rf"NULLIF\(({CELL}), 'NaN'\)", r"\1"),
    "unreadable text unchecked": ("sqlite", r"WHEN .* THEN NULL", ""),
    "empty text unguarded": ("sqlite", r"NULLIF\((`x\d`) COLLATE RTRIM, ''\)", r"\1"),
    "Python <= to <": ("python", rf"<=(?= {THRESHOLD})", "<"),
}


@pytest.mark.parametrize("name", CORRUPTIONS)
def test_each_single_corruption_is_caught(name):
    engine, pattern, replacement = CORRUPTIONS[name]
    target, dialect = ("python", None) if engine == "python" else ("sql", engine)
    text = compile_model(TREE, target, **({"dialect": dialect} if dialect else {}))
    artifacts = [Artifact("intact", target, text, dialect)]
    for match in list(re.finditer(pattern, text))[: 2 if target == "python" else None]:
        changed = replacement(match) if callable(replacement) else match.expand(replacement)
        corrupt = text[: match.start()] + changed + text[match.end() :]
        artifacts.append(Artifact(f"at {match.start()}", target, corrupt, dialect))
    intact, *corrupted = verify_artifacts(TREE, artifacts).checks
    assert intact.ok
    assert corrupted
    assert [check.name for check in corrupted if not check.differing] == []


def test_by_default_every_target_is_run_or_named(model_file):
    outcome = run_cli("verify", model_file)
    assert outcome.exit_code == 0
    for target in verifier.TARGETS:
        assert re.search(rf"^(ok|not run) +{target} ", outcome.stdout, re.MULTILINE)
    assert re.search(r"not run postgres +needs --url", outcome.stdout)


def test_a_changed_file_exits_1_and_shows_the_rows(model_file, tmp_path):
    data, file = tmp_path / "rows.csv", tmp_path / "predict.sqlite.sql"
    data.write_text("x0\n0.1\n0.1\n0.6\n")
    text = compile_model(STUMP, "sql", dialect="sqlite")
    file.write_text(text)
    assert run_cli("verify", model_file, data, "--artifact", file).exit_code == 0
    file.write_text(text.replace("0.5", "0.7"))
    outcome = run_cli("verify", model_file, data, "--artifact", file)
    assert outcome.exit_code == 1
    assert "row 3: prediction 'low', expected 'high'\n    {'x0': '0.6'}" in outcome.stdout


@pytest.mark.parametrize("text", ["CASE WHEN", "'low', 'high'", "MAX(x0)", "NULL"])
def test_broken_sql_fails_the_check(text):
    report = verify_artifacts(STUMP, [Artifact("broken", "sql", text, "sqlite")])
    assert not report.ok
    assert [check.ok for check in report.checks] == [False]


def test_an_artifact_that_is_not_strict_fails_a_strict_check():
    text = compile_model(STUMP, "sql", dialect="sqlite")
    report = verify_artifacts(STUMP, [Artifact("lax", "sql", text, "sqlite", strict=True)])
    assert not report.ok
    assert report.checks[0].differing


def test_nothing_run_is_not_a_pass():
    report = verify_artifacts(STUMP, [Artifact("far", "sql", "'low'", "snowflake")])
    assert not report.ok
    assert report.summary() == "nothing ran; far was not run: needs url="


def test_slow_sql_runs_on_fewer_rows_and_can_still_fail(monkeypatch):
    monkeypatch.setattr(verifier, "_SQL_STEPS", 200)
    forest = treecc.train(EXAMPLES / "churn.csv", target="contract", algorithm="forest", trees=3).ir
    sql = compile_model(forest, "sql", dialect="sqlite")
    report = verify_artifacts(forest, [Artifact("a", "sql", sql, "sqlite")], quick=True)
    assert report.ok
    assert f"the SQL ran on one in {report.sql_one_in} of those" in report.summary()
    assert 0 < report.checks[0].rows <= math.ceil(report.generated_rows / report.sql_one_in)
    assert not verify_artifacts(forest, [Artifact("a", "sql", "NULL", "sqlite")], quick=True).ok


def test_a_large_ensembles_sql_is_checked_only_on_request(monkeypatch):
    monkeypatch.setattr("treecc.verification.artifacts._MAX_LEAVES_IN_SQL", 0)
    monkeypatch.setattr(verifier, "TARGETS", ("python", "sqlite"))
    forest = replace(STUMP, trees=STUMP.trees * 2)
    assert "targets='sqlite' checks it" in verifier.verify_model(forest).not_run["sqlite"]
    assert verifier.verify_model(forest, targets=["sqlite"]).ok


def test_a_quick_check_says_what_it_left_out(monkeypatch):
    monkeypatch.setattr(verifier, "_QUICK_GIVEN_ROWS", 1000)
    frames = [pd.DataFrame({"x0": range(start, start + 700)}) for start in (0, 700)]
    artifacts = [Artifact("a", "sql", compile_model(STUMP, "sql", dialect="sqlite"), "sqlite")]
    assert (
        "on the first 1,000 rows"
        in verify_artifacts(STUMP, artifacts, frames, quick=True).summary()
    )
    assert "on all 1,400 rows" in verify_artifacts(STUMP, artifacts, frames).summary()
    assert 0 < generate(replace(TREE, trees=TREE.trees * 10), 100).share < 0.1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--to", "pyton"], "did you mean 'python'"),
        (["--to", "postgres"], "cannot verify postgres: needs --url"),
        (["--artifact", "absent.py"], "cannot read 'absent.py'"),
        (["--artifact", "tree.dot"], "its suffix"),
        (["--url", "nonsense"], "URL"),
    ],
)
def test_bad_usage_exits_2(model_file, arguments, message):
    outcome = run_cli("verify", model_file, *arguments)
    assert outcome.exit_code == 2
    assert message in outcome.stderr


@pytest.mark.parametrize(("content", "message"), [("a\n1\n", "'x0'"), ("x0\nabc\n", "'abc'")])
def test_rows_that_the_model_cannot_read_exit_2(model_file, tmp_path, content, message):
    (tmp_path / "rows.csv").write_text(content)
    outcome = run_cli("verify", model_file, tmp_path / "rows.csv", "--to", "sqlite")
    assert outcome.exit_code == 2
    assert message in outcome.stderr
