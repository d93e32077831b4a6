"""The header is found, and what is not part of the table is skipped."""

import pytest

from support import run_cli
from treecc.errors import TreeccError

HEADER, BODY = "a,b,y\n", "1,u,p\n2,v,q\n3,u,p\n4,v,q\n"
VALUES = {"a": [1, 2, 3, 4], "b": list("uvuv"), "y": list("pqpq")}


@pytest.mark.parametrize("title", ["Sales, north\n", "Sales, north, 2024\n\n", "Inputs,,Result\n"])
def test_a_title_may_hold_delimiters(load, title):
    assert load(title + HEADER + BODY).values == VALUES


def test_two_rows_of_names_are_ambiguous(load):
    text = "Sales,north,first\n" + HEADER + BODY
    with pytest.raises(TreeccError, match="both look like column names"):
        load(text)
    assert load(text, header=2).values == VALUES


@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_joined_files_lose_their_second_header(load, mark):
    loaded = load((mark + HEADER + BODY) * 2)
    assert loaded.values == {name: values * 2 for name, values in VALUES.items()}
    assert "repeat the header: 1" in loaded.notes


def test_data_that_equals_the_header_stays(load):
    assert load("a,b\n" + "a,a\nb,b\nb,a\n" * 3 + "a,b\n", target="b").report.rows_read == 10
    assert load("0,1,2\n" + "5,6,7\n6,7,8\n" * 3 + "0,1,2\n").report.rows_read == 7


def test_known_names_settle_a_header_that_looks_like_data(save, tmp_path):
    path = save("A,B,C,y\nA,A,A,p\nB,A,A,q\nA,B,B,p\nB,B,C,q\n")
    assert run_cli("build", path, "--target", "y", "-o", tmp_path).exit_code == 0
    printed = run_cli("predict", tmp_path / "model.json", path).stdout
    assert [line[-1] for line in printed.splitlines()[1:]] == list("pqpq")
    assert run_cli("verify", tmp_path / "model.json", path).exit_code == 0
