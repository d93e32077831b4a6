"""The option that a message suggests gets that file read. One without effect is an error."""

import re
import shlex

import pandas as pd
import pytest

import treecc
from support import run_cli
from treecc.errors import TreeccError
from treecc.ir import Layout

_FLAG = r"--no-header|--[a-z-]+ (?:'[^']*'|[^\s']*[^\s'.,;]|[.,](?=\s|$))"


def table(cells, header="x,y\n", delimiter=","):
    labels = ["low"] * (len(cells) // 2) + ["high"] * len(cells)
    return header + "".join(f"{x}{delimiter}{y}\n" for x, y in zip(cells, labels, strict=False))


NUMBERS = [f"{n}.5" for n in range(20)]
SURVEY = "id,Which do you own?,,Renewed\n,Bike,Car,Response\n" + "".join(
    f"{1000 + n},{'Bike' * (n % 2)},{'Car' * (n % 3 == 0)},{['No', 'Yes'][n % 2]}\n"
    for n in range(20)
)
# Each file with the number of flags that make up the first advice, and its rows of data.
REFUSED = {
    "a stray word": (table([*NUMBERS, "n/k"]), 1, 21),
    "a stray word with an equals sign": (table([*NUMBERS, "x=?"]), 1, 21),
    "a padded stray word": (table([*NUMBERS, '"\tn/k"']), 1, 21),
    "a stray word among amounts": (table([*(f"${n}" for n in NUMBERS), "free"]), 1, 21),
    "a stray word among dates": (table([*(f"2024-01-{n}" for n in range(10, 30)), "soon"]), 1, 21),
    "mixed date formats": (table([*(f"2024-01-{n}" for n in range(10, 30)), "3/25/24"]), 1, 21),
    "mixed units": (table([*(f"${n}" for n in NUMBERS), "€5"]), 1, 21),
    "day or month first": (table(["01/02/2024", "03/04/2024"] * 3), 1, 6),
    "years of birth": (table([f"12-Mar-{n}" for n in range(40, 80, 2)]), 1, 20),
    "a comma in a number": (table(["1,234", "15"] * 3, "x\ty\n", "\t"), 1, 6),
    "no header": (table([f"{n},{n}" for n in NUMBERS], ""), 1, 20),
    "two delimiters": (table([f"{n},low." for n in range(20)], "x,a|y\n", "|"), 1, 20),
    "a title like a header": (table(NUMBERS, "Sales,north\nx,y\n"), 1, 20),
    "two header rows": (SURVEY, 2, 20),
    "repeated cells in the first row": (table(["low", "b"] * 3, ""), 1, 6),
}


def suggested(message, n_flags):
    """Return the first flags that a message gives with their values, as arguments."""
    flags = re.findall(_FLAG, message[re.search("[Gg]ive ", message).end() :])
    return shlex.split(" ".join(flags[:n_flags]))


@pytest.mark.parametrize("case", REFUSED)
def test_the_suggested_option_reads_the_file(save, tmp_path, case):
    text, n_flags, n_rows = REFUSED[case]
    command = "train", save(text), "--algorithm", "cart", "-o", tmp_path / "model.json"
    refusal = run_cli(*command)
    assert refusal.exit_code == 2
    result = run_cli(*command, *suggested(refusal.stderr, n_flags))
    assert result.exit_code == 0, result.stderr
    assert treecc.load(tmp_path / "model.json").ir.origin.rows == n_rows


def test_two_header_rows_keep_the_targets_name(save):
    with pytest.raises(TreeccError, match=r"header=2 names=\['id', .* Car', 'Renewed'\]"):
        treecc.train(save(SURVEY), target="Renewed")


def test_the_advice_on_padded_numbers_works(save, tmp_path):
    path, new = save(table(["000", "300", "600", "700"] * 1)), save("x\n650\n", "new.csv")
    model = tmp_path / "model.json"
    flags = suggested(run_cli("train", path, "--algorithm", "cart", "-o", model).stderr, 1)
    assert "--numeric x" in run_cli("predict", model, new).stderr
    run_cli("train", path, "--algorithm", "cart", "-o", model, *flags)
    assert treecc.load(model).predict(new).tolist() == ["high"]


def test_the_advice_on_a_sentinel_works(save, tmp_path):
    rows = "".join("-200,-200\n" if n % 10 == 0 else f"{500 + n},{n / 7}\n" for n in range(99))
    command = "train", save("sensor,level\n" + rows), "-o", tmp_path / "model.json"
    notes = run_cli(*command).stderr
    assert "--missing sensor=-200" in notes
    assert (flags := suggested(notes, 1)) == ["--missing", "level=-200"]
    assert "-200" not in run_cli(*command, *flags).stderr
    assert treecc.load(tmp_path / "model.json").ir.origin.rows == 89


def test_the_advice_on_stored_text_works(load, tmp_path):
    frame = pd.DataFrame({"x": [f"${n},000" for n in range(1, 13)] * 2, "y": ["a", "b"] * 12})
    frame.to_parquet(path := tmp_path / "table.parquet")
    assert "numeric='x'" in load(path).notes
    assert load(path, numeric="x").values["x"][:2] == [1000, 2000]


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("csv", {"missing": "incme=999"}, "unknown column in missing 'incme'; did you mean"),
        ("frame", {"missing": {"pay": [1]}}, "unknown column in missing 'pay'"),
        ("csv", {"first_year": 1930}, "first_year has no effect"),
        ("csv", {"date_format": "%d/%m/%Y"}, "date_format has no effect"),
        ("csv", {"sheet": "Loans"}, "sheet has no effect"),
        ("parquet", {"delimiter": ";"}, "delimiter has no effect"),
        ("parquet", {"encoding": "cp1252"}, "encoding has no effect"),
        ("frame", {"header": 2}, "header has no effect"),
        ("frame", {"format": "csv"}, "format has no effect"),
    ],
)
def test_an_option_without_effect_is_an_error(tmp_path, kind, options, message):
    data = frame = pd.DataFrame({"income": [1, 2], "y": ["a", "b"]})
    if kind != "frame":
        getattr(frame, f"to_{kind}")(data := tmp_path / f"table.{kind}", index=False)
    with pytest.raises(TreeccError, match=message):
        treecc.train(data, **options)
    with pytest.raises(TreeccError, match=message):
        treecc.train(frame, algorithm="cart").predict(data, **options)


def test_a_validation_table_takes_only_the_options_that_apply(save):
    path, other = save("x;z;y\n1;0;a\n2;9;b\n"), pd.DataFrame({"x": [1, 2], "y": ["a", "b"]})
    options = {"delimiter": ";", "missing": "z=9", "ignore": "z", "algorithm": "cart"}
    assert treecc.train(path, validation=other, **options).n_leaves == 2


@pytest.mark.parametrize(
    ("content", "options", "layout"),
    [
        (table(NUMBERS), {}, None),
        ("Sales\n\n" + table(NUMBERS, "x;y\n", ";"), {}, Layout(";", title_rows=2)),
        (table(NUMBERS, "x  y\n", "   "), {}, Layout(" ", aligned=True)),
        (table(NUMBERS, "größe,y\n").encode("cp1252"), {}, Layout(encoding="cp1252")),
        (table(NUMBERS), {"names": ["a", "b"]}, Layout(names=("a", "b"), header=("x", "y"))),
        (table(NUMBERS, ""), {"header": 0}, Layout(has_header=False, names=("column1", "column2"))),
    ],
    ids=["plain", "titles", "aligned", "encoding", "names", "no header"],
)
def test_the_model_records_the_files_layout(save, content, options, layout):
    assert treecc.train(save(content), algorithm="cart", **options).ir.layout == layout
