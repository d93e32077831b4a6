"""Java and Go as their own tools judge them, and the JVM's limits."""

import random
import re
import shutil
import subprocess
from dataclasses import replace
from importlib.resources import files

import pytest

from support import require
from support.handmade import at_threshold, entry
from support.program_checks import assert_agrees, balanced, cells
from support.random_models import random_model, random_rows
from treecc.backends import compile_model
from treecc.errors import TreeccError
from treecc.ir import Feature, Kind, Tree

SOME_SHAPES = ("tree", "regression", "softmax, cutoffs", "sum, expm1")


def _helpers(name):
    return files("treecc_templates").joinpath(name).read_bytes()


def _run(folder, *command):
    require(shutil.which(command[0]), command[0])
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert (done.returncode, (done.stdout + done.stderr)[:2000]) == (0, "")


def test_gofmt_and_go_vet_have_nothing_to_say(tmp_path, form):
    sources = {"helpers": _helpers("go/helpers.go")}
    for number, shape in enumerate(SOME_SHAPES):
        options = {"package": f"p{number}", "strict": number % 2 == 1}
        sources[f"p{number}"] = compile_model(random_model(1, shape), "go", **options).encode()
    (tmp_path / "go.mod").write_text("module check\n\ngo 1.17\n")
    for name, source in sources.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "model.go").write_bytes(source)
    _run(tmp_path, "gofmt", "-d", ".")
    _run(tmp_path, "go", "vet", "./...")


def test_javac_has_nothing_to_say_for_java_11(tmp_path, form):
    sources = {"Helpers.java": _helpers("java/Helpers.java")}
    for number, shape in enumerate(SOME_SHAPES):
        options = {"package": "a.b", "class_name": f"M{number}", "strict": number % 2 == 1}
        text = compile_model(random_model(1, shape), "java", **options)
        sources[f"M{number}.java"] = text.encode("ascii")
    for name, source in sources.items():
        (tmp_path / name).write_bytes(source)
    _run(tmp_path, "javac", "--release", "11", "-Xlint:all,-options", "-d", "out", *sources)


def test_the_c_helpers_are_valid_as_they_stand(tmp_path):
    (tmp_path / "helpers.c").write_bytes(_helpers("c/helpers.c"))
    flags = "-std=c99", "-Wall", "-Wextra", "-pedantic", "-Wno-unused-function"
    _run(tmp_path, "cc", *flags, "-c", "helpers.c")


@pytest.mark.parametrize("n_trees", [150, 500])
def test_full_trees_of_depth_6_fit_in_a_java_class(n_trees):
    rng, features = random.Random(0), [Feature(f"x{n}", Kind.NUMBER) for n in range(10)]

    def node(n):
        if n >= 63:
            return entry(n, (rng.random(),))
        branches = at_threshold(rng.uniform(-2, 2), 2 * n + 1, 2 * n + 2)
        return entry(n, (0.0,), rng.choice(features).name, branches)

    trees = tuple(Tree(map(node, range(127)), features) for _ in range(n_trees))
    model = replace(random_model(0, "boosted regression", 0, features), trees=trees)
    assert_agrees(model, random_rows(model, 0, 3), "java")


@pytest.mark.parametrize("strict", [False, True])
def test_a_large_tree_becomes_methods_that_the_jvm_will_compile(tmp_path, strict):
    model = balanced(1000) if strict else random_model(1, "regression", splits=600)
    rows = cells([None, *range(1000)]) if strict else random_rows(model, 1, 500)
    assert_agrees(model, rows, "java", strict)
    (tmp_path / "Model.java").write_text(compile_model(model, "java", strict=strict))
    _run(tmp_path, "javac", "Model.java")
    listing = subprocess.check_output(["javap", "-c", "-p", "Model.class"], cwd=tmp_path, text=True)
    assert "treeNode" in listing
    assert max(map(int, re.findall(r"(\d+): areturn", listing))) < 8000


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("java", {"package": "com.class"}),
        ("java", {"class_name": "Row"}),
        ("java", {"class_name": "my-model"}),
        ("go", {"package": "a/b"}),
        ("go", {"package": "func"}),
    ],
)
def test_names_that_would_not_compile_are_refused(target, options):
    with pytest.raises(TreeccError, match=next(iter(options))):
        compile_model(random_model(0), target, **options)
