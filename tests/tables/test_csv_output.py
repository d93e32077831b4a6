"""The bytes are those that the csv module writes."""

import csv
import io
import math
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pyarrow as pa
import pytest

from treecc.tables.conversion import columns_of
from treecc.tables.csv_output import cell_texts, csv_header, csv_lines
from treecc.tables.readers.sources import read_frame

TIMES = [datetime(year, 2, 3, 4, 5, 0, part) for year in (812, 2024) for part in (0, 1, 500_000)]


def test_same_bytes_as_the_csv_module():
    columns = {
        "text, quoted": ["a", 'b"c', "d,e", "f\ng", " é ", "", None],
        "whole": [1, -2, 3, 4, 5, 2**60, None],
        "fraction": [0.1, 1e22, 1e-7, 2.0, -3.5, math.inf, None],
        "flag": [True, False] * 3 + [None],
        "local": [*TIMES, None],
        "utc": [*(time.replace(tzinfo=UTC) for time in TIMES), None],
        "east": [*(time.replace(tzinfo=timezone(timedelta(hours=2))) for time in TIMES), None],
    }
    expected = io.StringIO()
    csv.writer(expected, lineterminator="\n").writerows(
        [columns, *zip(*columns.values(), strict=True)]
    )
    texts = [cell_texts(cells) for cells in columns_of(read_frame(pa.table(columns))).values()]
    assert (
        bytes(csv_header(list(columns))) + bytes(csv_lines(texts)) == expected.getvalue().encode()
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_floats_of_every_size_are_written_as_str_has_them(dtype):
    chance = np.random.default_rng(0)
    spread = chance.normal(size=3000) * 10.0 ** chance.integers(-9, 20, 3000)
    edges = [0.0, -0.0, 1e-4, 1e-5, 1e6, 1e16, 5e-324, np.inf, -np.inf, np.nan]
    numbers = np.concatenate([spread, spread.round(), spread.round(2), edges]).astype(dtype)
    expected = ["" if np.isnan(number) else str(number) for number in numbers]
    assert cell_texts(numbers).to_pylist() == expected
    assert cell_texts(np.full(2, np.nan, dtype)).to_pylist() == ["", ""]
