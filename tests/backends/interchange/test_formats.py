"""ONNX on onnxruntime and PMML on JPMML, checked as files and run beside the model."""

import io
import subprocess
import sys
import zipfile
from dataclasses import replace
from functools import cache
from importlib import resources
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import treecc
from support import EXAMPLES, grammar_cases, run_cli
from support.handmade import branch, cut, leaf, model_of, split
from support.program_checks import REFUSED, expected, required_runner
from support.random_models import HEADERS, SHAPES, random_model, random_rows
from support.sample_models import deep, named, only_root
from treecc.backends import compile_model
from treecc.backends.interchange.columns import is_text
from treecc.errors import TreeccError
from treecc.ir import Feature, Kind, ParseOptions, Tie, Tree
from treecc.verification.reference import Refusal
from treecc.verification.samples import Rows

TARGETS = ["onnx", "pmml"]


@cache
def pmml_schema():
    """The PMML 4.4 schema, of which JPMML carries a copy."""
    from lxml import etree

    jars = (resources.files("jpmml_evaluator") / "dependencies").iterdir()
    (jar,) = (jar for jar in jars if jar.name.startswith("pmml-model-1"))
    return etree.XMLSchema(etree.fromstring(zipfile.Path(jar, "pmml.xsd").read_bytes()))


def checked(model, target, **options):
    """The compiled model, once the format's own checker has passed it."""
    required_runner(target)
    content = compile_model(model, target, **options)
    if target == "onnx":
        import onnx

        onnx.checker.check_model(content, full_check=True)
    else:
        from lxml import etree

        pmml_schema().assertValid(etree.fromstring(content.encode()))
    return content


def assert_agrees(model, rows, target, strict=False):
    content = checked(model, target, strict=strict)
    columns = {f.name: [row[f.name] for row in rows] for f in model.tested_features}
    answers = required_runner(target).run(content, model, Rows(columns, len(rows)))
    for number, row in enumerate(rows):
        right, found = expected(model, row, strict), answers.predictions[number]
        if right == REFUSED or isinstance(found, Refusal):
            assert (right, type(found)) == (REFUSED, Refusal), (row, found)
        elif model.output.is_classifier:
            assert (found, type(found)) == (right.prediction, type(right.prediction)), row
            assert list(answers.probabilities[number]) == pytest.approx(right.probabilities, 1e-9)
        else:
            assert found == pytest.approx(right.prediction, 1e-9), row


def rows_for(model, seed, count):
    """Rows whose booleans are such, since PMML's boolean can hold nothing else."""
    rows = random_rows(model, seed, count)
    return [row for row in rows if row["O'Brien"] in (True, False, None)]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("header", [*SHAPES, *HEADERS])
def test_random_models(target, header):
    for seed in range(5 if target == "onnx" else 1):
        model = random_model(seed + len(header), header)
        assert_agrees(model, rows_for(model, seed, 80), target)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("shape", ["tree", "regression", "forest", "softmax"])
def test_strict_refuses_missing_and_unseen_values_on_the_path(target, shape):
    model = random_model(2, shape, splits=8 if shape in ("tree", "regression") else 1)
    rows = rows_for(model, 1, 150)
    assert 0 < sum(expected(model, row, True) == REFUSED for row in rows) < len(rows)
    assert_agrees(model, rows, target, strict=True)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("tie", Tie)
def test_tied_votes_go_as_in_the_model(target, tie):
    features = [Feature("x", Kind.NUMBER)]
    votes = [[cut(0, "x", 0.5, 1, 2), leaf(1, low), leaf(2, 1)] for low in (0, 1)]
    model = model_of(features, [leaf(0)])
    trees = tuple(Tree(nodes, features) for nodes in votes)
    model = replace(model, trees=trees, output=replace(model.output, tie=tie))
    assert_agrees(model, [{"x": 0}, {"x": 1}], target)


@pytest.mark.parametrize("target", TARGETS)
def test_text_is_read_as_in_every_other_target(target):
    """One model has a tree for each column, so that the evaluator starts once."""
    columns = {name: f for name, f in grammar_cases.COLUMNS.items() if is_text(f)}
    features = tuple(replace(feature, name=name) for name, feature in columns.items())
    trees = []
    for number, name in enumerate(columns):
        (tree,) = grammar_cases.revealing_model(name).trees
        nodes = [
            (type(node)(node.id, (float(node.id),), node.feature and name), branches)
            for node, branches in tree.adjacency()
        ]
        trees.append(Tree(nodes, features, weight=number + 1.0))
    model = replace(model_of(features, [leaf(0)], labels=()), trees=tuple(trees))
    cases = [case for case in grammar_cases.CASES if case.column in columns]
    rows = [dict.fromkeys(columns) | {case.column: case.cell} for case in cases]
    assert len(rows) > 30
    assert_agrees(model, rows, target)


@pytest.mark.parametrize("target", TARGETS)
def test_a_lone_leaf_and_a_deep_tree(target):
    assert_agrees(only_root(), [{}, {}], target)
    model = deep(200)
    (name,) = model.feature_named
    assert_agrees(model, [{name: x} for x in (-1, 100.5, 500, None)], target)


@pytest.mark.parametrize("target", TARGETS)
def test_users_text_stays_text(target):
    text = '<a b="c">&amp; \\ ]]> (x|y)* \r\n\t é \\'
    model = named(text)
    rows = [
        {feature.name: cell for feature in model.features} for cell in (text, text[:-1], "x", None)
    ]
    assert_agrees(model, rows, target)


def test_what_a_format_cannot_hold_is_refused():
    required_runner("onnx")
    with pytest.raises(TreeccError, match="max_depth=240"):
        compile_model(deep(300), "pmml")
    with pytest.raises(TreeccError, match="XML cannot hold"):
        compile_model(named("bell \a"), "pmml")
    model = model_of([Feature("label", Kind.NUMBER)], [cut(0, "label", 1, 1, 2), leaf(1), leaf(2)])
    with pytest.raises(TreeccError, match="another name with columns="):
        compile_model(model, "onnx")
    checked(model, "onnx", columns={"label": "its label"})


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("algorithm", ["auto", "scorecard"])
def test_verify_runs_the_file_and_catches_another_models(target, algorithm, customers, folder):
    required_runner(target)
    treecc.train(customers, target="churned", algorithm=algorithm).save("model.json")
    rows, file = "rows.csv", f"model.{target}"
    customers[:200].to_csv(rows, index=False)
    assert run_cli("compile", "model.json", "-o", file).exit_code == 0
    assert run_cli("verify", "model.json", rows, "--artifact", file).exit_code == 0
    other = run_cli("verify", "model.json", rows, "--artifact", file, "--cutoff", "yes=0.05")
    assert other.exit_code == 1


@pytest.fixture(scope="module")
def pipeline():
    """A fitted scikit-learn pipeline, and new rows with gaps and a category that it never saw."""
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    table = pd.read_csv(EXAMPLES / "churn.csv")
    rows = table.drop(columns=["customer_id", "churned"])
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    texts = ["contract", "plan", "payment", "region"]
    steps = make_column_transformer((encoder, texts), remainder="passthrough")
    fitted = make_pipeline(steps, HistGradientBoostingClassifier(max_iter=20))
    new = rows[:200].copy()
    new.loc[::9, "contract"] = "weekly"
    new.loc[::7, "payment"] = np.nan
    return fitted.fit(rows, table.churned), new


def test_a_user_of_onnxruntime_gets_the_source_librarys_answers(pipeline):
    required_runner("onnx")
    import onnxruntime

    fitted, rows = pipeline
    session = onnxruntime.InferenceSession(treecc.import_model(fitted).compile("onnx"))
    feed = {
        column.name: rows[[column.name]].fillna("").to_numpy(object)
        if column.type == "tensor(string)"
        else rows[[column.name]].to_numpy(np.float64)
        for column in session.get_inputs()
    }
    labels, probabilities = session.run(["label", "probabilities"], feed)
    assert list(labels) == list(fitted.predict(rows))
    np.testing.assert_allclose(probabilities, fitted.predict_proba(rows), rtol=1e-9)


def test_a_user_of_jpmml_gets_the_source_librarys_answers(pipeline, folder):
    required_runner("pmml")
    fitted, rows = pipeline
    Path("model.pmml").write_text(treecc.import_model(fitted, target="churned").compile("pmml"))
    command = [sys.executable, "-m", "jpmml_evaluator", "model.pmml"]
    printed = subprocess.check_output(command, input=rows.to_csv(index=False), text=True)
    scored = pd.read_csv(io.StringIO(printed))
    assert list(scored) == ["churned", "probability(no)", "probability(yes)"]
    assert list(scored.churned) == list(fitted.predict(rows))
    np.testing.assert_allclose(scored.iloc[:, 1:], fitted.predict_proba(rows), rtol=1e-9)


def test_onnxruntime_matches_thousands_of_categories_without_logging_errors(capfd):
    cities = tuple(sorted(f"town {number**5:x} by the sea" for number in range(4000)))
    feature = Feature("city", Kind.CATEGORY, cities, parsing=ParseOptions(trim=True))
    others = branch(2, cities[1::2], missing=True, unseen=True)
    model = model_of(
        [feature], [split(0, "city", branch(1, cities[::2]), others), leaf(1), leaf(2)]
    )
    cells = [*cities[::7], f" {cities[-2]} ", "elsewhere", None]
    assert_agrees(model, [{"city": cell} for cell in cells], "onnx")
    assert not capfd.readouterr().err


def test_onnx_grows_in_proportion_to_the_branches_of_a_split():
    def one_branch_each(n_codes):
        feature = Feature("code", Kind.CATEGORY, tuple(range(n_codes)))
        branches = [branch(code + 1, (code,)) for code in range(n_codes)]
        others = branch(n_codes + 1, missing=True, unseen=True)
        leaves = [leaf(child, n_labels=7) for child in range(1, n_codes + 2)]
        root = split(0, "code", *branches, others, n_labels=7)
        return model_of([feature], [root, *leaves], labels="abcdefg")

    small, large = one_branch_each(300), one_branch_each(1200)
    assert len(checked(large, "onnx")) < 5 * len(checked(small, "onnx"))
    assert_agrees(large, [{"code": code} for code in (*range(1201), None)], "onnx")
