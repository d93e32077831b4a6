"""C for microcontrollers, on this machine's compiler and on a simulated AVR."""

import math
import re
import shutil
import struct
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import treecc
from support import EXAMPLES, avr, require, run_cli
from support.handmade import branch, cut, entry, leaf, model_of, split
from support.program_checks import required_runner
from support.random_models import HEADERS, SHAPES, random_model, random_rows
from treecc.backends import compile_model
from treecc.errors import TreeccError
from treecc.ir import Feature, Kind, ParseOptions, Tie
from treecc.verification.samples import Rows
from treecc.verification.verifier import verify_model


def assert_verifies(model, rows=(), strict=False):
    required_runner("embedded")
    frames = [pd.DataFrame(rows, dtype=object)] if len(rows) else []
    report = verify_model(model, frames, targets=["embedded"], strict=strict)
    assert report.ok, str(report)


@pytest.fixture
def board(slow):
    require(avr.is_installed(), "avr-gcc and simavr")


@pytest.mark.parametrize("header", [*SHAPES, *HEADERS])
def test_random_models(header):
    model = random_model(len(header), header)
    assert_verifies(model, random_rows(model, 0, 200))


@pytest.mark.parametrize("shape", SHAPES)
def test_strict(shape):
    model = random_model(3, shape, splits=4)
    assert_verifies(model, random_rows(model, 0, 200), strict=True)


@pytest.mark.parametrize("missing_side", [1, 2])
def test_every_float_takes_the_models_branch(missing_side):
    cuts = [-1e300, -3.4e38, -0.1, -1e-45, -1e-300, -0.0, 0.0, 1e-300, 0.1, 0.5, 3.5e38, 1e300]
    features = [Feature("x", Kind.NUMBER, parsing=ParseOptions(missing=("-999",)))]
    floats = [math.inf, 3.4028234e38, 999, 0.5, 0.1, 1e-45, 0.0, math.nan]
    rows = [{"x": sign * x} for x in floats for sign in (1, -1)]
    stumps = [
        model_of(features, [cut(0, "x", at, 1, 2, missing_side, 1), *numbered_leaves(n)], ())
        for n, at in enumerate(cuts)
    ]
    assert_verifies(replace(stumps[0], trees=tuple(stump.trees[0] for stump in stumps)), rows)


def numbered_leaves(number):
    """Two leaves whose values tell in a sum which one was reached."""
    low, high = leaf(1, 0, 1)[0], leaf(2, 0, 1)[0]
    return [(type(low)(1, (0.0,)), {}), (type(high)(2, (2.0**number,)), {})]


@pytest.mark.parametrize(
    "options",
    [
        {"algorithm": "scorecard"},
        {"algorithm": "scorecard", "cutoff": {"yes": 0.2}},
        {"algorithm": "scorecard", "target": "plan"},
        {"algorithm": "scorecard", "target": "monthly_fee"},
        {"algorithm": "forest", "trees": 10, "max_leaves": 20},
        {"algorithm": "boosting", "trees": 10, "target": "plan"},
    ],
    ids=str,
)
def test_trained_models(options, customers):
    assert_verifies(treecc.train(customers, **{"target": "churned"} | options).ir, customers)


@pytest.mark.parametrize("n_labels", [2, 3])
@pytest.mark.parametrize("rule", [{}, {"tie": Tie.LAST}, {"cutoffs": (None, 0.3)}], ids=str)
def test_tied_votes_go_as_in_the_model(n_labels, rule):
    from sklearn.ensemble import RandomForestClassifier

    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(400, 3)), columns=list("abc"))
    fitted = RandomForestClassifier(10, random_state=0).fit(rows[:40], np.arange(40) % n_labels)
    model = treecc.import_model(fitted).ir
    if "cutoffs" in rule:
        rule = {"cutoffs": (None, 0.3, None)[:n_labels]}
    assert_verifies(replace(model, output=replace(model.output, **rule)), rows)


def scaled_stumps(n_trees, size):
    """A regression whose trees each give `size`, or a third of it."""
    leaves = [entry(1, (size,)), entry(2, (size / 3,))]
    stump = model_of([Feature("x", Kind.NUMBER)], [cut(0, "x", 0.5, 1, 2, 1, 1), *leaves], ())
    return replace(stump, trees=stump.trees * n_trees)


@pytest.mark.parametrize("n_trees", [1, 3])
def test_numbers_beyond_a_floats_range_are_refused(n_trees):
    for size in (-1e45, 1e-45):
        with pytest.raises(TreeccError, match="32-bit floats cannot compute; rescale"):
            compile_model(scaled_stumps(n_trees, size), "embedded")
    for size in (-1e37, 1e-28, 0.0):
        assert_verifies(scaled_stumps(n_trees, size))


def category_stump(name, categories):
    """A tree that answers yes for the last category alone."""
    others = branch(2, categories[:-1], missing=True, unseen=True)
    nodes = [split(0, name, branch(1, categories[-1:]), others), leaf(1), leaf(2)]
    return model_of([Feature(name, Kind.CATEGORY, categories)], nodes)


@pytest.mark.parametrize(("name", "category"), [("in", "flash"), ("model", "id"), ("read", "+")])
def test_a_category_is_not_named_like_one_of_the_files_macros(name, category):
    assert_verifies(category_stump(name, ("!other", category)))


def test_a_field_holds_the_code_of_every_category():
    categories = tuple(range(2**16))
    model = category_stump("code", categories)
    rows = Rows({"code": [categories[-1], 0, None]}, 3)
    answers = required_runner("embedded").run(compile_model(model, "embedded"), model, rows)
    assert answers.predictions == ["yes", "no", "no"]


def test_verify_knows_the_file_and_catches_a_slip(churn_model, folder):
    required_runner("embedded")
    churn_model.save("model.json")
    assert run_cli("compile", "model.json", "--embedded", "-o", "model.c").exit_code == 0
    check = ["verify", "model.json", EXAMPLES / "churn.csv", "--artifact", "model.c"]
    assert run_cli(*check).exit_code == 0
    Path("model.c").write_text(re.sub(r"(?s)/\*.*?\*/", "", Path("model.c").read_text()))
    assert run_cli(*check).exit_code == 0
    Path("model.c").write_text(Path("model.c").read_text().replace("bits <= limit", "bits < limit"))
    assert run_cli(*check).exit_code == 1


def test_two_models_compile_together_as_cpp(churn_model, tmp_path):
    require(shutil.which("c++"), "a C++ compiler")
    forest = random_model(1, "forest")
    source = churn_model.compile("c", embedded=True, prefix="churn")
    source += compile_model(forest, "c", embedded=True, prefix="other", strict=True)
    (tmp_path / "both.cpp").write_text(source)
    subprocess.run(["c++", "-Wall", "-Werror", "-c", "both.cpp"], cwd=tmp_path, check=True)


def test_a_board_gives_the_source_librarys_answers_with_nothing_in_ram(board, customers, tmp_path):
    from lightgbm import LGBMClassifier

    rows = customers[["contract", "tenure_months", "monthly_fee", "satisfaction"]]
    rows = rows.astype({"contract": "category", "monthly_fee": np.float32})
    fitted = LGBMClassifier(n_estimators=12, num_leaves=8, verbose=-1).fit(rows, customers.churned)
    new = rows[:150].astype({"contract": object})
    new.loc[::9, "contract"], new.loc[::13, "contract"] = "weekly", None
    codes = {name: f"TREECC_CONTRACT_{name.upper().replace(' ', '_')}" for name in rows.contract}
    codes |= {"weekly": "TREECC_UNSEEN", None: "TREECC_MISSING"}
    records = ",".join(
        f"{{{codes[contract if contract == contract else None]}, {months}, {fee}, {happy}}}"
        for contract, months, fee, happy in new.itertuples(index=False)
    )
    main = f"""
        static const treecc_row rows[] PROGMEM = {{{records.replace("nan", "NAN")}}};
        int main(void) {{
            for (int n = 0; n < {len(new)}; n++) {{
                treecc_row row;
                memcpy_P(&row, &rows[n], sizeof row);
                report(treecc_predict(&row));
            }}
            stop();
        }}"""
    code = treecc.import_model(fitted, like=rows).compile("c", embedded=True)
    program = avr.build(code + avr.BOARD + main, tmp_path, "-Wall", "-Wextra", "-Werror")
    expected = fitted.predict(new.astype({"contract": "category"}))
    assert [["no", "yes"][label] for label in avr.reported(program)] == list(expected)
    assert program.ram == 0
    assert "sf" not in "".join(name for name in program.symbols.split() if name.startswith("__"))


def test_341_leaves_fit_a_board_and_its_floats_are_on_xgboosts_side(board, tmp_path):
    import xgboost
    from sklearn.datasets import load_iris

    rows, labels = load_iris(return_X_y=True)
    fitted = xgboost.XGBClassifier(n_estimators=30).fit(rows, labels)
    records = ",".join("{" + ",".join(map(str, row)) + "}" for row in rows)
    main = f"""
        static const treecc_row rows[] PROGMEM = {{{records}}};
        int main(void) {{
            for (int n = 0; n < {len(rows)}; n++) {{
                treecc_row row;
                float probabilities[TREECC_N_LABELS];
                uint32_t bits;
                memcpy_P(&row, &rows[n], sizeof row);
                report(treecc_predict(&row));
                treecc_predict_proba(&row, probabilities);
                memcpy(&bits, &probabilities[1], sizeof bits);
                report(bits);
            }}
            stop();
        }}"""
    code = treecc.import_model(fitted, like=rows).compile("c", embedded=True)
    program = avr.build(code + avr.BOARD + main, tmp_path)
    found = avr.reported(program)
    assert (found[::2], program.ram) == (list(fitted.predict(rows)), 0)
    probabilities = struct.unpack(f"{len(rows)}f", struct.pack(f"{len(rows)}I", *found[1::2]))
    np.testing.assert_allclose(probabilities, fitted.predict_proba(rows)[:, 1], atol=1e-5)
