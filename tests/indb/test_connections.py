import sys
from unittest.mock import MagicMock

import pytest

from support import run_cli
from treecc.errors import TreeccError
from treecc.indb.connections import _open_spark


def test_spark_connect_needs_no_py4j(monkeypatch):
    errors = pytest.importorskip("pyspark.errors")
    monkeypatch.setitem(sys.modules, "py4j.protocol", None)  # so that importing it fails
    frame = MagicMock()
    frame.sparkSession.sql.side_effect = errors.PySparkException("no such column")
    with (
        pytest.raises(TreeccError, match="error from Spark: no such column"),
        _open_spark(frame) as engine,
    ):
        engine.fetch("SELECT 1")


@pytest.mark.parametrize("flag", [["--header-row", "2"], ["--no-header"]])
def test_a_refused_reading_option_is_named_as_it_was_typed(flag):
    outcome = run_cli("train", "table.parquet", "--in-database", *flag)
    assert f"{flag[0]} does not apply" in outcome.stderr
