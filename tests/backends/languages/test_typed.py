"""What the typed languages share, how their own tools judge them, and the JVM's limits."""

import random
import re
import shutil
import subprocess
from dataclasses import replace
from importlib.resources import files

import pytest

import treecc
from support import EXAMPLES, require
from support.handmade import at_threshold, cut, entry, leaf, model_of
from support.program_checks import (
    TYPED,
    assert_agrees,
    assert_minimal_agrees,
    balanced,
    cells,
    one_split,
    required_runner,
)
from support.random_models import random_model, random_rows
from support.scorecards import ROWS, hand_card
from treecc.backends import compile_model
from treecc.backends.languages.typed_row import MAX_FIELDS
from treecc.errors import TreeccError
from treecc.ir import Feature, Kind, ParseOptions, Tree
from treecc.ir.features import Unit
from treecc.verification import dotnet

SOME_SHAPES = ("tree", "regression", "softmax, cutoffs", "forest, costs", "sum, expm1")
# The text of `Row`, from the comment above it to its last field.
ROW = re.compile(
    r"the model's columns.*?(?:\n\}|\n\n {8}/\*\*|\n {4}\})", re.IGNORECASE | re.DOTALL
)


def _variants():
    """Yield models with options, which between them reach every part of a template."""
    models = [random_model(1, shape) for shape in SOME_SHAPES]
    models += [hand_card(), random_model(0, splits=0), random_model(0, "sigmoid", splits=0)]
    models.append(treecc.load(EXAMPLES / "generated" / "model.json").ir)
    for model in models:
        for strict in (False, True):
            for minimal in (False, True):
                yield model, {"strict": strict, "minimal": minimal}


def _helpers(name):
    return files("treecc_templates").joinpath(name).read_bytes()


def _run(folder, *command):
    require(shutil.which(command[0]), command[0])
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert (done.returncode, (done.stdout + done.stderr)[:2000]) == (0, "")


def _write(folder, sources):
    for name, source in sources.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(source)


def test_gofmt_and_go_vet_have_nothing_to_say(tmp_path, form):
    sources = {"helpers/model.go": _helpers("go/helpers.go"), "go.mod": b"module check\ngo 1.17\n"}
    for n, (model, options) in enumerate(_variants()):
        sources[f"p{n}/model.go"] = compile_model(model, "go", package=f"p{n}", **options).encode()
    _write(tmp_path, sources)
    _run(tmp_path, "gofmt", "-d", ".")
    _run(tmp_path, "go", "vet", "./...")


def test_javac_has_nothing_to_say_for_java_11(tmp_path, form):
    sources = {"Helpers.java": _helpers("java/Helpers.java")}
    for n, (model, options) in enumerate(_variants()):
        text = compile_model(model, "java", package="a.b", class_name=f"M{n}", **options)
        sources[f"M{n}.java"] = text.encode("ascii")
    _write(tmp_path, sources)
    _run(tmp_path, "javac", "--release", "11", "-Xlint:all,-options", "-d", "out", *sources)


def test_rustfmt_and_clippy_have_nothing_to_say(tmp_path, form):
    sources = {"helpers.rs": _helpers("rust/helpers.rs")}
    for n, (model, options) in enumerate(_variants()):
        sources[f"m{n:02}.rs"] = compile_model(model, "rust", **options).encode()
    modules = "".join(f"pub mod {name.removesuffix('.rs')};\n" for name in sources)
    _write(tmp_path, sources | {"lib.rs": modules.encode()})
    _run(tmp_path, "rustfmt", "--check", "--edition=2021", "lib.rs")
    flags = "--edition=2021", "--crate-type=lib", "--emit=metadata", "-Dwarnings"
    _run(tmp_path, "clippy-driver", *flags, "lib.rs")


def test_the_csharp_compiler_has_nothing_to_say(tmp_path, form):
    required_runner("csharp")
    sources = {"Helpers.cs": _helpers("csharp/Helpers.cs"), "Program.cs": b"return;"}
    for n, (model, options) in enumerate(_variants()):
        text = compile_model(model, "csharp", package="A.B", class_name=f"M{n}", **options)
        sources[f"M{n}.cs"] = text.encode()
    _write(tmp_path, sources)
    _run(tmp_path, *dotnet.build(str(tmp_path), sources))


def test_prefixed_c_models_compile_in_one_file_without_warnings(tmp_path, form):
    sources = {"default.c": compile_model(random_model(1), "c").encode()}
    for n, (model, options) in enumerate(_variants()):
        sources[f"m{n}.c"] = compile_model(model, "c", prefix=f"m{n}", **options).encode()
    includes = "".join(f'#include "{name}"\n' for name in sources)
    _write(tmp_path, sources | {"all.c": includes.encode(), "helpers.c": _helpers("c/helpers.c")})
    flags = "-std=c99", "-Wall", "-Wextra", "-pedantic", "-c"
    _run(tmp_path, "cc", *flags, "all.c")
    _run(tmp_path, "cc", *flags, "-Wno-unused-function", "helpers.c")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["cc", "-fsingle-precision-constant"], "needs_double_constants"),
        (["avr-gcc", "-std=c99", "-mmcu=atmega328p"], "--embedded"),
    ],
)
def test_c_does_not_compile_where_its_thresholds_would_be_rounded(tmp_path, command, message):
    require(shutil.which(command[0]), command[0])
    (tmp_path / "model.c").write_text(compile_model(balanced(2), "c"))
    done = subprocess.run([*command, "-c", "model.c"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode != 0
    assert message in done.stderr


@pytest.mark.parametrize("target", TYPED)
def test_training_again_leaves_the_row_as_it_is(target):
    models = [treecc.train(EXAMPLES / "churn.csv", algorithm="cart", max_depth=n) for n in (1, 5)]
    assert models[0].ir.tested_features != models[1].ir.tested_features
    shallow, deep = (ROW.search(m.compile(target))[0].replace(", JsonRequired", "") for m in models)
    assert shallow == deep
    assert "region" in shallow


@pytest.mark.parametrize("target", TYPED)
def test_the_row_of_a_very_wide_table_has_only_the_tested_columns(target):
    def model(width):
        features = [Feature(f"x{n}", Kind.NUMBER) for n in range(width)]
        return model_of(features, [cut(0, "x7", 0.0, 1, 2), leaf(1, 0), leaf(2, 1)])

    widest, too_wide = (compile_model(model(MAX_FIELDS + more), target) for more in (0, 1))
    assert "x8" in ROW.search(widest)[0]
    assert "x8" not in too_wide
    assert "over 1,000 columns" in too_wide
    assert "over 1,000 columns" not in widest
    assert_agrees(model(MAX_FIELDS), cells([-1, 1], "x7"), target)


@pytest.mark.parametrize("target", TYPED)
def test_a_field_says_its_unit(target):
    units = {"fee": Unit("$"), "rate": Unit(suffix="%"), "term": Unit(suffix=" */ months\\")}
    features = [Feature(name, Kind.NUMBER, (), ParseOptions(unit=u)) for name, u in units.items()]
    model = model_of(features, [cut(0, "rate", 0.089, 1, 2), leaf(1, 0), leaf(2, 1)])
    row = ROW.search(compile_model(model, target))[0]
    assert all(note in row for note in ("in $", "8.9% is 0.089", "months"))
    assert_agrees(model, cells(["8.9%", "9%"], "rate"), target)


@pytest.mark.parametrize(
    ("shape", "strict"),
    [("tree", True), ("regression", False), ("forest", False), ("softmax", True)],
)
@pytest.mark.parametrize("target", TYPED)
def test_a_minimal_program_only_predicts(target, shape, strict, form):
    model = random_model(2, shape, splits=4)
    assert_minimal_agrees(model, random_rows(model, 0, 60), target, strict)
    assert not re.search("(?i)predict_?proba|batch", compile_model(model, target, minimal=True))


@pytest.mark.parametrize("labels", [(), ("bad", "good"), ("a", "b", "c")])
@pytest.mark.parametrize("target", TYPED)
def test_a_scorecard(target, labels, form):
    rows = ROWS.astype(object).where(ROWS.notna(), None).to_dict("records")
    assert_agrees(hand_card(labels), rows, target)


@pytest.mark.parametrize("target", TYPED)
def test_a_scorecards_leaves_show_its_points(target):
    assert re.search(r"(?i)leaf\)?[({]3, 42(\.0)?[)}]", compile_model(hand_card(), target))


@pytest.mark.parametrize("shape", ["tree", "sigmoid"])
@pytest.mark.parametrize("target", TYPED)
def test_users_names_cannot_hide_the_programs_own(target, shape):
    names = ("x", "tree", "find", "model", "date", "text", "row", "math", "to string", "type", "n")
    values = ("0", "code", "id", "inputs", "leaves", "time", "москва", "纹理")
    features = [Feature(name, Kind.CATEGORY, values) for name in names]
    model = random_model(0, shape, splits=40, features=features)
    assert_agrees(model, random_rows(model, 0, 100), target)


def test_rust_refuses_text_that_is_not_unicode():
    with pytest.raises(TreeccError, match="not valid Unicode"):
        compile_model(one_split(Feature("x", Kind.CATEGORY, ("a", "\ud83d"))), "rust")


def test_a_large_tree_becomes_several_csharp_methods():
    model = balanced(500)
    assert "TreeNode" in compile_model(model, "csharp")
    assert_agrees(model, cells([None, *range(500)]), "csharp")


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
        ("csharp", {"package": "My.class"}),
        ("csharp", {"class_name": "Predict"}),
        ("csharp", {"class_name": "model"}),
    ],
)
def test_names_that_would_not_compile_are_refused(target, options):
    with pytest.raises(TreeccError, match=next(iter(options))):
        compile_model(random_model(0), target, **options)
