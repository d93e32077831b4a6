"""What only the JavaScript module has: its own types and errors."""

import json
import shutil
import subprocess
from dataclasses import replace

import pytest

from support import require
from support.handmade import cut, leaf, model_of
from support.program_checks import load, one_split
from support.random_models import random_model, random_rows
from treecc.backends import compile_model
from treecc.ir import Feature, Kind


@pytest.fixture
def evaluate(tmp_path):
    """The value of an expression over the module's exports, or the error that it throws."""
    require(shutil.which("node"), "node")

    def evaluate(model, expression):
        (tmp_path / "model.mjs").write_bytes(compile_model(model, "javascript").encode())
        (tmp_path / "main.mjs").write_text(
            'import { predict, explain } from "./model.mjs";\n'
            "const attempt = (job) => { try { return job(); } catch (e) { return String(e); } };\n"
            f"console.log(JSON.stringify({expression}));"
        )
        return json.loads(subprocess.check_output(["node", "main.mjs"], cwd=tmp_path))

    return evaluate


@pytest.mark.parametrize("shape", ["tree", "forest"])
def test_explain_is_that_of_predict_py(evaluate, shape, form):
    model = random_model(3, shape)
    rows = json.dumps(random_rows(model, 3, 20), default=str)
    explain = load(model)["explain"]
    assert evaluate(model, f"{rows}.map(explain)") == list(map(explain, json.loads(rows)))


def test_errors_name_the_column(evaluate):
    model = one_split(Feature("constructor", Kind.NUMBER), [0.0])
    rows = '[{}, { constructor: "junk" }, { constructor: [] }]'
    assert evaluate(model, f"{rows}.map((row) => attempt(() => predict(row)))") == [
        'ReferenceError: the row has no column "constructor"',
        'TypeError: column "constructor": "junk" is not a number',
        'TypeError: column "constructor" is not a single value',
    ]


@pytest.mark.parametrize("name", ["other", "__proto__", "a b", "walk"])
def test_a_bad_or_absent_cell_is_an_error_only_where_it_is_tested(evaluate, name):
    nodes = [cut(0, "x", 0.0, 1, 2), leaf(1, 0), cut(2, name, 0.0, 3, 4), leaf(3, 0), leaf(4, 1)]
    model = model_of([Feature("x", Kind.NUMBER), Feature(name, Kind.NUMBER)], nodes)
    rows = [{"x": -1}, {"x": -1, name: "junk"}, {"x": 1, name: 1}, {"x": "1", name: "1"}, {"x": 1}]
    parsed = f"JSON.parse({json.dumps(json.dumps(rows))})"
    assert evaluate(model, f"{parsed}.map((row) => attempt(() => explain(row).leaf))") == [
        *(1, 1, 4, 4),
        f'ReferenceError: the row has no column "{name}"',
    ]


def test_a_date_object_counts_in_utc(evaluate):
    model = one_split(Feature("x", Kind.DATE), [0.0])
    values = "[new Date(86399999), new Date(86400000), new Date(NaN), undefined]"
    assert evaluate(model, f"{values}.map((x) => explain({{ x }}).leaf)") == [1, 2, 3, 3]


@pytest.mark.parametrize("name", ["z", "__proto__"])
def test_an_ensemble_needs_only_the_cells_on_its_paths(evaluate, name):
    nodes = [cut(0, "x", 0.0, 1, 2), leaf(1, 0), cut(2, name, 0.0, 3, 4), leaf(3, 0), leaf(4, 1)]
    model = model_of([Feature("x", Kind.NUMBER), Feature(name, Kind.NUMBER)], nodes)
    model = replace(model, trees=model.trees * 2)
    rows = [{"x": -1}, {"x": -1, name: "junk"}, {"x": 1, name: 1}, {"x": 1, name: "junk"}]
    parsed = f"JSON.parse({json.dumps(json.dumps(rows))})"
    assert evaluate(model, f"{parsed}.map((row) => attempt(() => predict(row)))") == [
        *("no", "no", "yes"),
        f'TypeError: column "{name}": "junk" is not a number',
    ]
