"""Converting numbers as they are read gives the same table as inferring types from all the text."""

import io
import random

import pytest

from treecc.errors import TreeccError
from treecc.tables import loading
from treecc.tables.readers import delimited

USUAL = [
    ["1", "25", "-3", "0"],
    ["1.5", "2", "-0.25"],
    ["1.234", "12"],
    ["u", "v"],
    ["4", ""],
    [""],
]
RARE = ["", " ", "NA", "?", "nan", "007", "1.234", "2.5", "1,5", "1e3", "inf", " 7 ", "$5", "-999"]
RARE += ["x", "0x1F", "+1", "1_0", "(5)", "2024-01-01", "Total", "\t8", "-0", "00.5"]
RARE += ['"007"', '"3"', '""', " 08 ", "1.000", "-nan", "9007199254740993", "1" + "0" * 20]
OPTIONS = [
    {"missing": "-999"},
    {"missing": "a=25"},
    {"decimal": ","},
    {"target": "a"},
    {"target": 1},
]
OPTIONS += [{"numeric": "b"}, {"categorical": "b"}, {"ignore": "b"}, {"group": "a"}, {"threads": 1}]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(loading, "MIN_BATCH_ROWS", 1)
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 90)


def random_file(chance):
    pools = [chance.choice(USUAL) for _ in range(3)] + [chance.choice(USUAL[:4])]
    rows = [[chance.choice(pool) for pool in pools] for _ in range(24)]
    for _ in range(chance.randrange(4)):
        chance.choice(rows)[chance.randrange(4)] = chance.choice(RARE)
    header = ["a", "b", chance.choice(["c", "2024"]), "y"]
    if chance.random() < 0.3:
        filler = chance.choice([header, [""] * 4, ["", "", "Total", ""]])
        rows.insert(chance.choice([20, 24]), filler)
    end = ";\n" if chance.random() < 0.2 else "\n"
    return "".join(";".join(row) + end for row in [header, *rows])


def outcome(load, data, options):
    try:
        loaded = load(data, delimiter=";", header=1, **options)
    except TreeccError as error:
        return str(error)
    return loaded.values, loaded.features, loaded.output, loaded.roles, loaded.notes


@pytest.mark.parametrize("seed", range(6))
def test_a_file_is_read_as_the_same_text_in_a_stream_is(load, save, seed):
    chance = random.Random(seed)
    for _ in range(15):
        text = random_file(chance)
        options = chance.choice(OPTIONS) if chance.random() < 0.5 else {}
        from_stream = outcome(load, io.StringIO(text), options)
        assert outcome(load, save(text), options) == from_stream, (text, options)


@pytest.mark.parametrize(("last", "n_rereads"), [("2.5", 0), ("NA", 0), ("007", 1), ("1.234", 1)])
def test_the_file_is_read_again_only_if_a_column_needs_its_text(load, monkeypatch, last, n_rereads):
    calls, read_batches = [], loading.read_batches
    monkeypatch.setattr(loading, "read_batches", lambda *a: calls.append(a) or read_batches(*a))
    assert load("a,b,y\n" + "1,2.5,p\n" * 40 + f"{last},3,q\n").values["b"][-2:] == [2.5, 3]
    assert len(calls) == n_rereads


def test_later_batches_are_parsed_as_numbers_unless_their_text_matters(load, monkeypatch):
    seen, frames_of_arrow = [], delimited.frames_of_arrow

    def recording(tables, schema):
        return frames_of_arrow((seen.append(table.schema) or table for table in tables), schema)

    monkeypatch.setattr(delimited, "frames_of_arrow", recording)
    load("whole,fraction,gaps,day,y\n" + "1,2.5,NA,2024-01-02 03:04,p\n7,,3,,q\n" * 20, threads=1)
    assert list(map(str, seen[-1].types)) == ["int64", "double", "string", "string", "string"]


@pytest.mark.parametrize("code", ["007", " 007", '"007"', "0x1F"])
@pytest.mark.parametrize("n_rows", range(40, 52))  # so that it starts a block in some file
def test_a_late_code_keeps_its_spelling(load, code, n_rows):
    loaded = load("a,b,y\n" + "1,2.5,p\n" * n_rows + f"{code},3,q\n", threads=1)
    assert loaded.values["a"][-1] == code.strip('" ')


def test_a_repeated_header_of_numbers_is_not_taken_for_data(load):
    rows = "1.5,2.5,p\n3.5,4.5,q\n" * 20
    loaded = load(f"2023,2024,y\n{rows}2023,2024,y\n{rows}", header=1, threads=1)
    assert loaded.values["2023"] == [1.5, 3.5] * 40
