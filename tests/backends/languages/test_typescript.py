"""The types of the TypeScript module. Its code is that of the JavaScript one."""

import subprocess
from dataclasses import replace

import pytest

from support import grammar_cases
from support.handmade import leaf, model_of
from support.program_checks import assert_agrees, one_split, required_runner
from support.random_models import HEADERS, SHAPES, random_model, random_rows
from support.scorecards import hand_card
from treecc.backends import compile_model
from treecc.ir import Feature, Kind

X = Feature("x", Kind.NUMBER)


@pytest.fixture
def tsc(tmp_path):
    """Returns the complaints of `tsc --strict` about some files. It is slow to start."""
    required_runner("typescript")

    def tsc(files):
        for name, text in files.items():
            (tmp_path / name).write_bytes(text.encode())
        command = ["tsc", "--strict", "--noEmit", "--noUnusedLocals", "--target", "es2022"]
        command += ["--module", "es2022", "--moduleResolution", "bundler", "--skipLibCheck"]
        done = subprocess.run([*command, *files], cwd=tmp_path, capture_output=True, check=False)
        assert bool(done.returncode) == bool(done.stdout), done.stderr
        return done.stdout.decode().splitlines()

    return tsc


def test_every_kind_of_model_is_clean_under_strict_checks(tsc, form):
    models = [random_model(1, shape, splits=6) for shape in (*SHAPES, *HEADERS)]
    models += map(grammar_cases.revealing_model, grammar_cases.COLUMNS)
    models += [hand_card(), hand_card(()), hand_card(("a", "b", "c"))]
    models += [model_of([X], [leaf(0, 0, 1)], ["only"]), one_split(X, [0.0], (1, 2**60))]
    options = [{}, {"minimal": True}, {"strict": True}]
    files = {
        f"model_{number}_{'_'.join(chosen)}.ts": compile_model(model, "typescript", **chosen)
        for number, model in enumerate(models)
        for chosen in options
    }
    assert tsc(files)[:20] == []


@pytest.mark.parametrize("shape", ["tree", "softmax"])
def test_it_agrees_with_the_interpreter(shape):
    model = random_model(2, shape, splits=25)
    assert_agrees(model, random_rows(model, 2, 60), "typescript")


def test_a_row_has_every_training_feature_and_a_label_is_one_of_a_union(tsc):
    model = one_split(X, [0.0])
    model = replace(model, features=(X, Feature("not tested", Kind.CATEGORY, ("a",))))
    caller = [
        'import { predict, predictProba } from "./model";',
        'export const right: "no" | "yes" = predict({ x: null, "not tested": "a" });',
        'export const share: number = predictProba({ x: 1, "not tested": null }).yes;',
        "predict({ x: 1 });",
        'predict({ x: "one", "not tested": "a" });',
        'export const typo = predict({ x: 1, "not tested": "a" }) === "Yes";',
    ]
    files = {"model.ts": compile_model(model, "typescript"), "main.ts": "\n".join(caller)}
    places = [line.partition(",")[0] for line in tsc(files) if not line.startswith(" ")]
    assert places == ["main.ts(4", "main.ts(5", "main.ts(6"]
