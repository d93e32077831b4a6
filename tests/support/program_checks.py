"""Runs emitted programs on their real engines, and holds them against the interpreter."""

import math
import os
import pickle
import shutil
import subprocess

import pytest

from support import require
from support.handmade import branch, cut, leaf, model_of, split
from treecc.backends import compile_model
from treecc.errors import TreeccError
from treecc.ir import Feature, Kind
from treecc.ir.interpreter import interpret, trace
from treecc.ir.parsing import parse_cell
from treecc.verification.programs import runner_for
from treecc.verification.reference import Refusal
from treecc.verification.samples import Rows

SCRIPTS, TYPED = ("python", "javascript"), ("c", "java", "go", "rust", "csharp")
TARGETS = (*SCRIPTS, *TYPED)
REFUSED = "refused"

_OTHER_PYTHON = """
import pickle, sys
text, rows = pickle.load(sys.stdin.buffer)
module = {"__name__": "predict"}
exec(compile(text, "predict.py", "exec"), module)
def answer(row):
    try:
        shares = module["predict_proba"](row).values() if "LABELS" in module else ()
        leaf = module["explain"](row)["leaf"]
        return module["predict"](row), tuple(shares), tuple(leaf if type(leaf) is list else [leaf])
    except ValueError:
        return "refused"
pickle.dump(list(map(answer, rows)), sys.stdout.buffer, 4)
"""


def other_pythons():
    """The oldest and the newest interpreter that predict.py is for."""
    named = os.environ.get("TREECC_TEST_PYTHONS") or _working("python3.8")
    pythons = [path for path in named.split(os.pathsep) if path]
    require(pythons, "another Python (set TREECC_TEST_PYTHONS)")
    return pythons


def _working(name):
    """pyenv keeps shims on the PATH for versions that it will not run."""
    path = shutil.which(name)
    return path if path and not subprocess.run([path, "-V"], capture_output=True).returncode else ""


def expected(model, row, strict=False):
    try:
        steps = [step for tree in model.trees for step in trace(model, tree, row)[1]]
    except TreeccError:
        return REFUSED
    for step in steps if strict else ():
        feature = model.feature_named[step.node.feature]
        if step.value is None or not (feature.is_ordered or step.value in feature.codes):
            return REFUSED
    return interpret(model, row)


def required_runner(target):
    runner = runner_for(target)
    require(not runner.unavailable(), f"the engine for {target}")
    return runner


def assert_agrees(model, rows, target, strict=False):
    runner = required_runner(target)
    if target in TYPED and target != "c":  # whose booleans cannot be anything else
        rows = [row for row in rows if _has_plain_booleans(model, row)]
    columns = {f.name: [row[f.name] for row in rows] for f in model.tested_features}
    text = compile_model(model, target, strict=strict)
    answers = runner.run(text, model, Rows(columns, len(rows)))
    parts = answers.predictions, answers.probabilities or [()] * len(rows), answers.leaves
    got = [REFUSED if isinstance(a[0], Refusal) else a for a in zip(*parts, strict=True)]
    _assert_same(model, rows, got, strict)


def assert_minimal_agrees(model, rows, target, strict=False):
    """A minimal program gives only the prediction."""
    columns = {f.name: [row[f.name] for row in rows] for f in model.tested_features}
    text = compile_model(model, target, strict=strict, minimal=True)
    answers = required_runner(target).run(text, model, Rows(columns, len(rows)))
    assert (answers.probabilities, answers.leaves) == (None, None)
    for row, got in zip(rows, answers.predictions, strict=True):
        want = expected(model, row, strict)
        if want == REFUSED:
            assert isinstance(got, Refusal), row
        elif model.output.is_classifier:
            assert got == want.prediction, row
        else:
            assert got == pytest.approx(want.prediction, rel=1e-12), row


def _has_plain_booleans(model, row):
    booleans = [feature for feature in model.tested_features if feature.kind is Kind.BOOLEAN]
    return all(parse_cell(f, row[f.name]) in (False, True, None) for f in booleans)


def assert_agrees_on(python, model, rows, strict=False):
    request = pickle.dumps((compile_model(model, "python", strict=strict), rows), 4)
    command = [python, "-I", "-S", "-W", "error", "-c", _OTHER_PYTHON]
    reply = subprocess.run(command, input=request, stdout=subprocess.PIPE, check=True).stdout
    _assert_same(model, rows, pickle.loads(reply), strict)


def _assert_same(model, rows, answers, strict):
    for row, got in zip(rows, answers, strict=True):
        want = expected(model, row, strict)
        if REFUSED in (got, want):
            assert got == want, row
            continue
        prediction, probabilities, leaves = got
        assert tuple(leaves) == want.leaves, row
        assert type(prediction) is type(want.prediction), row
        if model.output.is_classifier:
            assert prediction == want.prediction, row
            assert list(probabilities) == pytest.approx(want.probabilities, rel=1e-12), row
        else:
            assert math.isclose(prediction, want.prediction, rel_tol=1e-12), row


def load(model, **options):
    """predict.py's functions, by name."""
    module = {"__name__": "predict"}
    exec(compile_model(model, "python", **options), module)
    return module


def one_split(feature, thresholds=(), labels=("no", "yes")):
    """A leaf for every interval or category, one for missing values and one for unseen ones."""
    if feature.is_ordered:
        pieces = zip([-math.inf, *thresholds], [*thresholds, math.inf], strict=True)
        tests = [{"intervals": (piece,)} for piece in pieces]
    else:
        tests = [*({"categories": (value,)} for value in feature.categories), {"unseen": True}]
    branches = [branch(child, **test) for child, test in enumerate([*tests, {"missing": True}], 1)]
    root = split(0, feature.name, *branches, n_labels=len(labels))
    leaves = [leaf(child, None, len(labels)) for child, _ in branches]
    return model_of([feature], [root, *leaves], labels)


def chain(length):
    """The tree for y = x mod 2, as deep as it is long."""
    nodes = []
    for step in range(length - 1):
        nodes.append(cut(2 * step, "x", step + 0.5, 2 * step + 1, 2 * step + 2))
        nodes.append(leaf(2 * step + 1, step % 2))
    return model_of([Feature("x", Kind.NUMBER)], [*nodes, leaf(2 * length - 2, (length - 1) % 2)])


def balanced(n_leaves):
    """Leaf by leaf along x, with one whole number in each."""
    nodes, spans = [], [(0, n_leaves)]
    for node_id, (low, high) in enumerate(spans):
        middle, child = (low + high) // 2, len(spans)
        if high - low == 1:
            nodes.append(leaf(node_id, low % 2))
        else:
            nodes.append(cut(node_id, "x", middle - 0.5, child, child + 1))
            spans += [(low, middle), (middle, high)]
    return model_of([Feature("x", Kind.NUMBER)], nodes)


def cells(values, name="x"):
    return [{name: value} for value in values]
