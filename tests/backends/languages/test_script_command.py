"""`python predict.py rows.csv`."""

import bz2
import gzip
import subprocess
import sys
from dataclasses import replace

import pytest

import treecc
from support.handmade import cut, leaf, model_of
from support.program_checks import one_split, other_pythons
from treecc.backends import compile_model
from treecc.ir import Feature, Kind, ParseOptions

CLEAN = "note,x,纹理\na,-1,0\nb,1,-1\nc,1,?\nd,1,1\n"
PREDICTED = "note,x,纹理,prediction\na,-1,0,TRUE\nb,1,-1,TRUE\nc,1,?,TRUE\nd,1,1,FALSE\n"


@pytest.fixture
def run(tmp_path):
    features = [
        Feature(name, Kind.NUMBER, (), ParseOptions(True, ("?",))) for name in ("x", "纹理")
    ]
    splits = cut(0, "x", 0.0, 1, 2), cut(2, "纹理", 0.0, 3, 4)
    model = model_of(features, [*splits, *map(leaf, (1, 3, 4))], (False, True))
    model = replace(model, output=replace(model.output, spellings=("FALSE", "TRUE")))
    (tmp_path / "predict.py").write_bytes(compile_model(model, "python").encode())

    def run(data, *options, python=sys.executable, path="rows.csv"):
        data = data.encode() if isinstance(data, str) else data
        (tmp_path / "rows.csv").write_bytes(data)
        command = [python, "-I", "-S", "predict.py", path, *options]
        done = subprocess.run(command, cwd=tmp_path, input=data, capture_output=True, check=False)
        return done.returncode, done.stdout.decode(), done.stderr.decode()

    return run


@pytest.mark.parametrize(
    "data",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        gzip.compress(CLEAN.encode()),
        "Export of 3 May, by region\n\n" + CLEAN + " \n",
        '"Q3" export\n' + CLEAN,
        CLEAN.rstrip(),
        "\n" + CLEAN.replace("\n", "\n\n"),
        *(CLEAN.replace("\n", ending) for ending in ("\r\n", "\r")),
        *(CLEAN.replace(",", delimiter) for delimiter in ";\t|"),
    ],
)
def test_files_as_people_save_them(run, data):
    assert run(data) == (0, PREDICTED, "")


def test_cells_that_repeat_the_names_are_no_header(run):
    rows = "a,b,c,x,纹理\nx,x,x,1,1\n"
    assert run(rows) == (0, "a,b,c,x,纹理,prediction\nx,x,x,1,1,FALSE\n", "")


@pytest.mark.parametrize(
    ("record", "printed"),
    [
        ("Total,2,1", "Total,2,1,FALSE"),
        (",,", ",,,TRUE"),
        ("Total,4 rows,1", "Total,4 rows,1,"),
        (" SUM ,2", " SUM ,2,,"),
        ("note,x,纹理", "note,x,纹理,"),
        ("\ufeffnote,x,纹理", "note,x,纹理,"),
    ],
)
def test_every_record_gives_a_row(run, record, printed):
    assert run(f"{CLEAN}{record}\n") == (0, f"{PREDICTED}{printed}\n", "")


def test_in_a_file_of_one_column_a_blank_line_is_a_record(run, tmp_path):
    model = one_split(Feature("x", Kind.NUMBER), [0.0])
    (tmp_path / "predict.py").write_text(compile_model(model, "python"))
    status, printed, _ = run("x\r\n1\r\n\r\n2\r\n")
    assert (status, [line.split(",")[0] for line in printed.splitlines()]) == (
        0,
        ["x", "1", "", "2"],
    )


def test_a_stray_quote_is_an_error_that_names_its_line(run):
    status, printed, message = run('note,x,纹理\na,1,1\n"see photo,1,1\nb,1,1\n"fine",1,1\n')
    assert (status, printed.count("\n")) == (2, 2)
    assert "line 3:" in message


def test_standard_input(run):
    assert run(gzip.compress(CLEAN.encode()), path="-") == (0, PREDICTED, "")


def test_cells_and_names_are_printed_as_they_came(run):
    lines = [' x ,纹理,"a\nb"', ' 1 ,1,"c\rd"', '1,1,"6"", or so"', "1,1," + "e" * 200_000]
    printed = f"{lines[0]},prediction\n" + "".join(f"{line},FALSE\n" for line in lines[1:])
    for python in (sys.executable, *other_pythons()):
        assert run("\n".join(lines), python=python) == (0, printed, "")


def test_the_new_column_can_have_another_name(run):
    assert "--column" in run(PREDICTED)[2]
    assert run(PREDICTED, "--column", "again")[1].startswith("note,x,纹理,prediction,again\n")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("", "must be CSV"),
        ("x\n1\n", "exactly one column named '纹理'"),
        ("x,x,纹理\n1,1,1\n", "exactly one column named 'x'"),
        (CLEAN + "e,1\n", "line 6: 2 cells, but the header has 3"),
        (CLEAN + "e,junk,1\n", "line 6: column 'x': 'junk' is not a number"),
        ('x,纹理,note\n1,1,"open\n1,1,b\n', "never closes"),
        (CLEAN.encode("gbk"), "not valid UTF-8 CSV"),
        (CLEAN.encode("utf-16"), "not valid UTF-8 CSV"),
        (bz2.compress(CLEAN.encode()), "not valid UTF-8 CSV"),
        (gzip.compress(CLEAN.encode())[:-12], "ended before"),
        (b"PAR1\x15\x04\x15\x90", "not valid UTF-8 CSV"),
        (b"PK\x03\x04\x14\x00", "CSV"),
        ('{"x": 1, "纹理": 2}\n', "must be CSV"),
        ("@relation rows\n", "must be CSV"),
    ],
)
def test_bad_files_get_one_message(run, data, cause):
    status, _, message = run(data)
    assert status == 2
    assert cause in message
    assert message.count("\n") == 1


def test_a_file_that_is_not_there(run):
    status, printed, message = run("", path="nowhere.csv")
    assert (status, printed, message.count("\n")) == (2, "", 1)
    assert "No such file or directory" in message


def test_a_header_in_another_case_matches_if_only_one_column_fits(run):
    assert run("X,纹理\n1,1\n") == (0, "X,纹理,prediction\n1,1,FALSE\n", "")
    assert run("X,x,纹理\n1,-1,1\n")[1].endswith("1,-1,1,TRUE\n")
    assert "exactly one column named 'x'" in run("X, X,纹理\n1,1,1\n")[2]


def test_unseen_values_are_counted(run, tmp_path):
    feature = Feature("x", Kind.CATEGORY, ("a", "bc"), ParseOptions(True, ignore_case=True))
    (tmp_path / "predict.py").write_text(compile_model(one_split(feature), "python"))
    status, _, note = run("x,y\nBC,1\nd,1\n,1\ne,1\n")
    assert status == 0
    assert note == "Column 'x' has a value that training never saw, such as 'd', in 2 rows.\n"


def _training_file(header="x,other,y\n", record="{},7,{}\n"):
    sizes = sorted([*range(0, 40, 2)] * 2)
    return header + "".join(record.format(x, "low" if x < 20 else "high") for x in sizes)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (_training_file(""), {"header": 0}),
        (_training_file("Export\n\n", "{};7;{}\n"), {"header": 0}),
        (_training_file("", '{}   "a b"\t{}\n'), {"header": 0}),
        (_training_file("x  other  y\n", " {}   7  {}\n"), {}),
        (_training_file("x:other:y\n", "{}:7:{}\n"), {"delimiter": ":"}),
        (_training_file(), {"names": ["a", "b", "c"]}),
        (_training_file(), {"rename": {"size": "x"}}),
        (_training_file("größe,other,y\n").encode("cp1252"), {}),
        (_training_file().encode("utf-16"), {}),
        (_training_file(record='"${},000.50",7,{}\n').replace("$0,000", "$0"), {}),
        (_training_file(record="{}.5%,7,{}\n"), {}),
    ],
)
def test_it_scores_the_training_file_and_an_ordinary_one(run, tmp_path, text, options):
    path = tmp_path / "training.txt"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    model = treecc.train(path, algorithm="cart", **options)
    (tmp_path / "predict.py").write_bytes(model.compile("python").encode())
    status, printed, _ = run(path.read_bytes())
    predictions = [line.rpartition(",")[2] for line in printed.splitlines()]
    assert (status, predictions) == (0, ["prediction"] + ["low"] * 20 + ["high"] * 20)
    (tested,) = model.ir.tested_features
    assert run(f"id,{tested.name}\n1,1e6\n")[1].endswith("1,1e6,high\n")


def test_a_file_without_a_header_may_lack_the_target(run, tmp_path):
    path = tmp_path / "training.data"
    path.write_text(_training_file(""))
    (tmp_path / "predict.py").write_text(treecc.train(path, header=0).compile("python"), "utf-8")
    assert run("3,7\n30,7\n") == (0, "column1,column2,prediction\n3,7,low\n30,7,high\n", "")
    assert "must have a header, or else 3 columns" in run("3,7,1,1\n")[2]
