"""Files are unpacked, decompressed and decoded, from a path or a pipe."""

import bz2
import gzip
import io
import lzma
import os
import zipfile

import pyarrow as pa
import pytest

from support import run_cli
from treecc.errors import TreeccError
from treecc.tables.readers import streams


def test_zip_archive(load, tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.csv", "city,y\nKöln,a\n")
    assert load(tmp_path / "t.zip").values == {"city": ["Köln"], "y": ["a"]}


def test_gbk(load):
    loaded = load("色泽,纹理,好瓜\n青绿,清晰,是\n乌黑,模糊,否\n浅白,稍糊,否\n".encode("gbk"))
    assert loaded.values["色泽"] == ["青绿", "乌黑", "浅白"]
    assert "encoding=" in loaded.notes


def test_first_accent_far_down_the_file(load):
    content = "city,y\n" + "Bern,a\n" * 30_000 + "Zürich,b\n"
    assert load(content.encode("cp1252")).features["city"].categories == ("Bern", "Zürich")


def test_encoding_option(load):
    assert (
        load("a,y\nМосква,1\nОмск,0\n".encode("cp1251"), encoding="cp1251").values["a"][1] == "Омск"
    )


def test_missing_file_and_folder(load, tmp_path):
    with pytest.raises(TreeccError, match=r"nope\.csv': no such file"):
        load(tmp_path / "nope.csv")
    with pytest.raises(TreeccError, match="cannot read"):
        load(tmp_path)


CITIES = [
    ("cp1251", ["Москва", "Омск"]),
    ("cp1250", ["Łódź", "Kraków", "Gdańsk"]),
    ("cp1250", ["Łódź", "Warszawa"]),
    ("cp949", ["서울", "부산", "대구"]),
    ("gbk", ["北京", "上海"]),
    ("big5", ["臺北", "高雄", "臺中"]),
    ("shift_jis", ["東京", "大阪", "さいたま"]),
    ("cp1252", ["Zürich", "Köln", "Genève", "São Paulo", "Málaga"]),
    ("cp1252", ["St John’s", "Leeds"]),
    ("utf-16", ["Łódź", "東京"]),
    ("utf-32", ["Łódź", "東京"]),
]
COMPRESSORS = {
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstd": lambda content: pa.compress(content, "zstd", asbytes=True),
}


def table_of(cities):
    return "city,amount,y\n" + "".join(f"{city},{n}.5,k{n}\n" for n, city in enumerate(cities))


def pipe_of(content):
    reader, writer = os.pipe()
    with os.fdopen(writer, "wb") as stream:
        stream.write(content)
    return os.fdopen(reader, "rb")


@pytest.mark.parametrize("repeats", [1, 40])
@pytest.mark.parametrize(("encoding", "cities"), CITIES)
def test_the_encoding_is_detected_and_named(load, encoding, cities, repeats):
    content = table_of(cities * repeats).encode(encoding)
    loaded = load(content, categorical="city")
    assert loaded.values["city"] == cities * repeats
    named = loaded.notes.partition("Read as ")[2].partition(". ")[0]
    assert content.decode(named) == content.decode(encoding)


@pytest.mark.parametrize(
    ("encoding", "cell"),
    [("cp1252", "Tromsø"), ("cp1252", "£"), ("cp1252", "España"), ("cp1250", "Győr")],
)
def test_an_encoding_in_doubt_is_refused_with_the_readings(load, encoding, cell):
    content = table_of([cell]).encode(encoding)
    with pytest.raises(TreeccError, match=f"encoding of .* is ambiguous.*'{cell}' with encoding="):
        load(content)
    assert load(content, encoding=encoding).values["city"] == [cell]


def test_letters_that_code_pages_share_leave_the_rest_to_windows_1252(load):
    content = "city,y\n" + "Málaga,a\n" * 100_000 + "Tromsø,b\n"
    assert load(content.encode("cp1252")).features["city"].categories == ("Málaga", "Tromsø")


def test_the_summary_names_any_encoding_but_utf_8(save):
    text = table_of(["Москва", "Омск"])
    for options, note in [([], "Windows-1251"), (["--encoding", "cp1251"], "cp1251")]:
        outcome = run_cli("train", save(text.encode("cp1251")), *options)
        assert f"Read as {note}." in outcome.stdout + outcome.stderr
    for encoding in ("utf-8", "utf-8-sig"):
        outcome = run_cli("train", save(text.encode(encoding)))
        assert (outcome.exit_code, "Read as" in outcome.stdout + outcome.stderr) == (0, False)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1251"])
@pytest.mark.parametrize("chunk_bytes", range(60, 66))
def test_a_pipe_may_start_with_ascii(load, monkeypatch, encoding, chunk_bytes):
    monkeypatch.setattr(streams, "_CHUNK_BYTES", chunk_bytes)
    cities = ["Paris"] * 20 + ["Москва", "Омск"] * 20
    with pipe_of(table_of(cities).encode(encoding)) as pipe:
        assert load(pipe).values["city"] == cities


def test_bytes_of_another_encoding_far_down_are_refused(load):
    content = ("city,y\n" + "Köln,a\n" * 100_000).encode() + "Zürich,b\n".encode("cp1252")
    with pytest.raises(TreeccError, match="not utf-8 text throughout"):
        load(content)


@pytest.mark.parametrize("kind", COMPRESSORS)
def test_compressed_input(load, kind):
    content = COMPRESSORS[kind](table_of(["Köln", "Bern"]).encode())
    with pipe_of(content) as pipe:
        assert load(pipe).values["city"] == ["Köln", "Bern"]
    assert (
        "Köln"
        in run_cli("train", "-", "--algorithm", "id3", "--ignore", "amount", stdin=content).stdout
    )
    for damaged in (content[:-6], content[:6] + b"\xff" * 40):
        with pytest.raises(TreeccError, match="cannot read"):
            load(damaged)


def test_compression_is_told_from_the_content(load, save):
    assert load(save("x,y\n1,a\n", "unpacked.csv.gz")).values == {"x": [1], "y": ["a"]}


def test_a_file_object_is_read_from_where_it_stands(load):
    stream = io.BytesIO(b"skipped" + gzip.compress(b"x,y\n1,a\n"))
    stream.seek(len("skipped"))
    assert load(stream).values == {"x": [1], "y": ["a"]}


def test_words_beside_a_lone_pound_sign_tell_windows_1252(load):
    text = "unit,outlook,temperature,humidity,wind,play\n£,sunny,hot,high,weak,no\n"
    loaded = load((text + "USD,rain,mild,normal,strong,yes\n").encode("cp1252"))
    assert loaded.values["unit"] == ["£", "USD"]
