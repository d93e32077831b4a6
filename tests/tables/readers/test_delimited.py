"""Rows of CSV are read as the csv module writes them, or refused with the row's number."""

import csv
import io
import random

import pytest

import treecc
from support import run_cli
from treecc._support import threads
from treecc.errors import TreeccError
from treecc.options.reading import SourceOptions
from treecc.tables import conversion as encoding
from treecc.tables.readers import delimited
from treecc.tables.readers.sources import read_batches, read_frame

HEADER, BODY = "a,b,y\n", "1,u,p\n2,v,q\n3,u,p\n4,v,q\n"


@pytest.mark.parametrize("seed", range(20))
def test_blocks_may_end_anywhere(save, monkeypatch, seed):
    chance = random.Random(seed)
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", chance.randrange(8, 60))
    cells = ["", "a", "b,c", 'd"e', "f\ng", "h\r\n\ni", " j ", "é"]
    rows = [[chance.choice(cells) for _ in range(3)] for _ in range(40)]
    text = io.StringIO()
    csv.writer(text).writerows([["p", "q", "r"], *rows])
    frame = read_frame(save(text.getvalue()), SourceOptions(delimiter=",", header=1))
    assert frame.to_numpy().tolist() == rows


@pytest.mark.parametrize("rows", ['1,"u,p\n2,v,q\n3,"w,p\n', '1,u,"p\n2,v,q\n3,w,"p\n'])
def test_stray_quotes_do_not_swallow_rows(load, rows):
    with pytest.raises(TreeccError, match="opens in row 2 and closes inside a cell 2 lines on"):
        load(HEADER + rows + BODY)


def test_one_thread_means_one(save, monkeypatch, tmp_path):
    path = save(HEADER + BODY * 50)
    monkeypatch.setattr(delimited, "_MIN_BYTES_PER_THREAD", 64)
    monkeypatch.setattr(delimited, "usable_cores", lambda: 4)
    read_csv, used_threads = delimited.arrow_csv.read_csv, []

    def watched(block, options, *others):
        used_threads.append(options.use_threads)
        return read_csv(block, options, *others)

    monkeypatch.setattr(delimited.arrow_csv, "read_csv", watched)
    monkeypatch.setattr(encoding, "_MIN_ROWS_FOR_THREADS", 1)
    monkeypatch.setattr(threads, "usable_cores", lambda: 4)
    monkeypatch.delattr(threads, "ThreadPoolExecutor")
    assert run_cli("train", path, "--threads", "1", "--algorithm", "cart").exit_code == 0
    assert used_threads == [False]


@pytest.fixture(params=[(4 << 20, 1), (50, 1), (400, 3)], ids=["whole", "blocks", "threads"])
def options(request, monkeypatch):
    block_bytes, n_threads = request.param
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", block_bytes)
    monkeypatch.setattr(delimited, "_MIN_BYTES_PER_THREAD", 16)
    return SourceOptions(delimiter=",", header=1, threads=n_threads)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_quoted_cells_may_hold_anything(save, options, newline, quoting):
    chance = random.Random(0)
    cells = ["", "a", "b,c", 'd"e', '"', f"f{newline}g,h,i{newline}", "é" * 90]
    rows = [[chance.choice(cells) for _ in range(3)] for _ in range(200)]
    text = io.StringIO()
    csv.writer(text, lineterminator=newline, quoting=quoting).writerows([["p", "q", "r"], *rows])
    assert read_frame(save(text.getvalue().encode()), options).to_numpy().tolist() == rows


@pytest.mark.parametrize("n_rows", range(8, 28))
def test_threads_keep_a_quoted_crlf_whole(save, monkeypatch, n_rows):
    monkeypatch.setattr(delimited, "_MIN_BYTES_PER_THREAD", 16)
    path = save(b"p,q\r\n" + b'a,"\r\n\r\n\r\n"\r\n' * n_rows)
    frame = read_frame(path, SourceOptions(header=1, threads=5))
    assert frame.to_numpy().tolist() == [["a", "\r\n" * 3]] * n_rows


def test_quotes_inside_a_line_are_text(save, options):
    frame = read_frame(save(HEADER + '5" pipe,"Big" Joe,"p\nq"\n' * 40), options)
    assert frame.to_numpy().tolist() == [['5" pipe', "Big Joe", "p\nq"]] * 40


@pytest.mark.parametrize(
    ("damaged", "message"),
    [
        ("1,u\n" + BODY, "row 202 has 2 cells"),
        ("1,u,p,q\n" + BODY, "row 202 has 4 cells"),
        ('1,"u,p\n' + BODY, "row 202 .* never closes"),
        ('1,u,"p\n' + BODY, "row 202 .* never closes"),
        ('1,u,"p\n', "row 202 .* never closes"),
        ('1,u,"p', "row 202 .* never closes"),
        ('5",u,"p\n' + BODY * 30 + '1,u,"p\n', "row 202 and closes inside a cell 121 lines on"),
    ],
)
def test_damage_far_down_names_its_row(save, options, damaged, message):
    with pytest.raises(TreeccError, match=message):
        read_frame(save(HEADER + BODY * 50 + damaged), options)


def test_only_a_block_is_read_ahead(monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 1 << 16)
    stream = io.BytesIO((HEADER + BODY * 200_000).encode())
    batches = read_batches(stream)
    n_rows = len(next(batches))
    assert stream.tell() < 1 << 20
    assert n_rows + sum(map(len, batches)) == 800_000


@pytest.mark.parametrize(
    ("start", "line", "message"),
    [("1,u,", "p", "over the limit of 2 MB"), ('1,u,"', "p\n", "never closes")],
)
def test_an_endless_row_is_refused_early(start, line, message):
    stream = io.BytesIO((HEADER + BODY + start + line * (16 << 20)).encode())
    with pytest.raises(TreeccError, match=message):
        read_frame(stream)
    assert stream.tell() < 10 << 20


@pytest.mark.parametrize(
    "text",
    [
        "a b y\n9 2 1\n10 1 2\n",
        "a  b  y\n9  2  1\n10 1  2\n",
        "  a  b  y \r\n  9  2  1 \r\n 10  1  2 \r\n",
        '"a" "b" "y"\n9   2 1\n10  1 2',
    ],
)
@pytest.mark.parametrize("delimiter", [None, " "])
def test_spaces_separate_columns(load, text, delimiter):
    assert load(text, delimiter=delimiter).values == {"a": [9, 10], "b": [2, 1], "y": [1, 2]}


def test_two_spaces_may_hold_an_empty_cell(load):
    loaded = load('a b y\n1  p\n2 "New  York" q\n3 Rome p\n')
    assert loaded.values["b"] == [None, "New  York", "Rome"]


def test_spaces_in_a_lone_column_separate_nothing(save):
    model = treecc.train({"home town": ["New York", "San Jose"], "y": ["p", "q"]}, algorithm="id3")
    assert model.predict(save("home town\nSan Jose\nNew York\n")).tolist() == ["q", "p"]
    with pytest.raises(TreeccError, match="names="):
        model.predict(path := save("San Jose\nNew York\n"), header=False)
    assert model.predict(path, header=False, names=["home town"]).tolist() == ["q", "p"]


def test_aligned_columns_may_end_in_a_tab(load):
    text = "".join(f'{n}.5   4   10{n}.0\t"make {n % 2} van"\n' for n in range(9))
    assert [cells[1] for cells in load(text, header=0).values.values()] == [
        1.5,
        4,
        101,
        "make 1 van",
    ]


@pytest.mark.parametrize(
    ("row", "cells"),
    [
        ("1,5;2,5;3,5", ["1,5", "2,5", "3,5"]),
        ("Lee, Ann;42", ["Lee, Ann", "42"]),
        ("1,2,3|907", ["1", "2", "3|907"]),
        ("New York\t5", ["New York", "5"]),
    ],
)
def test_the_delimiter_gives_the_most_columns_but_is_not_punctuation(save, row, cells):
    assert read_frame(save(f"{row}\n" * 5), SourceOptions(header=0)).iloc[0].tolist() == cells


def test_two_equally_good_delimiters_are_ambiguous(load):
    with pytest.raises(TreeccError, match=r"delimiter=',' or delimiter='\|'"):
        load("".join(f"{n},low.|90{n}\n" for n in range(9)), header=0)
