"""Names, numbers and shapes that break other exporters."""

import math
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from support import require
from support.handmade import changed, leaf, model_of
from support.program_checks import (
    SCRIPTS,
    TARGETS,
    assert_agrees,
    assert_agrees_on,
    balanced,
    cells,
    chain,
    one_split,
    other_pythons,
)
from support.random_models import AWKWARD_TEXT, SHAPES, random_model, random_rows
from treecc.backends import compile_model
from treecc.errors import TreeccError
from treecc.ir import Feature, Kind

X = Feature("x", Kind.NUMBER)
TEXTS = (
    *AWKWARD_TEXT,
    *('"""', "'''", "\\", "a\rb", "*/", "/*", "??/", "</script>", "<!--", "`${x}`", "{% x %}"),
    *("\u2028", "\u202e", "😀", "\ud83d", "coding=latin-1", "1", "x" * 5000, " or ", " && "),
)
NAMES = (
    *TEXTS,
    *("select", "a b", "a_b", "A B", "ﬁ", "fi", "class", "int", "float", "row", "read", "cells"),
    *("math", "NAN", "isnan", "__proto__", "constructor", "None", "2x", "", "tree", "eval", "x²"),
)


def _held_by(target, texts):
    """Rust's text must be valid Unicode, and the target refuses any other."""
    return [text for text in texts if not (target == "rust" and text == "\ud83d")]


@pytest.mark.parametrize("target", TARGETS)
def test_awkward_categories_and_labels(target, form):
    texts = _held_by(target, TEXTS)
    feature = Feature("x", Kind.CATEGORY, tuple(sorted(texts)))
    model = one_split(feature, labels=sorted((*texts, "__proto__")))
    assert_agrees(model, cells([*texts, "unseen", None, "", " a"]), target)


@pytest.mark.parametrize("target", TARGETS)
def test_awkward_column_names(target, form):
    names = _held_by(target, NAMES)
    features = [Feature(name, Kind.NUMBER) for name in names]
    nodes = []
    for node, branches in chain(len(names) + 1).trees[0].adjacency():
        nodes.append(changed((node, branches), feature=node.feature and names[node.id // 2]))
    rows = [{name: 0 if name == low else 99 for name in names} for low in (*names, None)]
    assert_agrees(model_of(features, nodes), rows, target)


def test_awkward_text_on_other_pythons(form):
    features = [Feature(name, Kind.CATEGORY, tuple(sorted(TEXTS))) for name in NAMES]
    model = random_model(0, splits=60, features=features)
    for python in other_pythons():
        assert_agrees_on(python, model, random_rows(model, 0, 100))


def test_javascript_cannot_end_a_script_element(form):
    feature = Feature("</script>", Kind.CATEGORY, ("</SCRIPT>", "<!--<script>"))
    text = compile_model(one_split(feature, labels=("</a", "<!b")), "javascript")
    assert "</" not in text
    assert "<!" not in text


def test_nul_is_text_in_scripts_and_refused_by_c():
    model = one_split(Feature("x\0", Kind.CATEGORY, ("a", "a\0b")))
    for target in SCRIPTS:
        assert_agrees(model, cells(["a", "a\0b", "a\0"], "x\0"), target)
    with pytest.raises(TreeccError, match="NUL"):
        compile_model(model, "c")


@pytest.mark.parametrize("labels", [(10, 30), ("01", "1"), (False, True), (1.0, 2.5), (1, 2**60)])
@pytest.mark.parametrize("target", TARGETS)
def test_labels_keep_their_type(target, labels):
    assert_agrees(one_split(X, [0.0], labels), cells([0, 1]), target)


@pytest.mark.parametrize("target", TARGETS)
def test_numbers_on_and_beside_thresholds(target, form):
    cuts = [-1e308, 0.0, 5e-324, 2e-7, 0.1, 1.0, math.nextafter(1, 2), 1.0000002]
    cuts += [1700000000000043.5, 2.0**53, 1e308]
    near = [math.nextafter(cut, side) for cut in cuts for side in (-math.inf, cut, math.inf)]
    whole = [1700000000000043, 1700000000000044, 2**53 + 1, 2**53 + 2]
    values = [*near, *whole, math.inf, -math.inf, math.nan, -0.0]
    assert_agrees(one_split(X, cuts), cells([*values, *map(str, values)]), target)


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("target", TARGETS)
def test_a_tree_that_is_only_a_root(target, strict, form):
    assert_agrees(model_of([X], [leaf(0, 0, 1)], ["only"]), cells([1, None]), target, strict)


@pytest.mark.parametrize("target", TARGETS)
def test_an_ensemble_of_roots(target):
    model = random_model(0, SHAPES[-1], splits=0)
    assert_agrees(model, random_rows(model, 0, 1), target)


@pytest.mark.parametrize("target", TARGETS)
def test_a_tree_3000_deep(target):
    assert_agrees(chain(3000), cells([0, 1, 1500, 2998, 2999, None]), target)


@pytest.mark.parametrize("target", TARGETS)
def test_a_10000_way_split(target):
    feature = Feature("x", Kind.CATEGORY, tuple(f"{code:05}" for code in range(10_000)))
    assert_agrees(one_split(feature), cells(["00000", "04567", "09999", "4567", None]), target)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_100000_leaves_import_in_under_200_mb(slow, tmp_path):
    (tmp_path / "predict.py").write_text(compile_model(balanced(100_000), "python"))
    script = (
        "import predict; print(predict.predict({'x': 77777}), predict.predict({'x': '4'}),"
        "open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    command = [sys.executable, "-S", "-B", "-c", script]
    *labels, kilobytes = subprocess.check_output(command, cwd=tmp_path, text=True).split()
    assert labels == ["yes", "no"]
    assert int(kilobytes) < 200_000


def test_two_c_models_link_into_one_program(tmp_path):
    model = one_split(X, [0.0])
    other = replace(model, output=replace(model.output, labels=("a", "b")))
    (tmp_path / "one.c").write_text(compile_model(model, "c", prefix="one"))
    (tmp_path / "two.c").write_text(compile_model(other, "c", prefix="two"))
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#define TWO_DECLARATIONS_ONLY\n#include "one.c"\n#include "two.c"\n'
        "int main(void) { one_row a = {.x = -1}; two_row b = {.x = 1};\n"
        'printf("%s %s", one_labels[one_predict(&a)], two_labels[two_predict(&b)]); }\n'
    )
    require(shutil.which("cc"), "a C compiler")
    flags = ["-std=c99", "-O2", "-Wall", "-Wextra", "-Werror"]
    subprocess.run(["cc", *flags, "main.c", "two.c", "-lm"], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "a.out"]) == b"yes a"
    with pytest.raises(TreeccError, match="no C name"):
        compile_model(model, "c", prefix="a b")
