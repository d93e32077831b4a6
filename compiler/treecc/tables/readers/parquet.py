"""Parquet files, taken as typed."""

from __future__ import annotations

import pyarrow.parquet as pq

from treecc.tables.options import SourceOptions
from treecc.tables.raw import BATCH_ROWS, RawTable, frames_of_arrow
from treecc.tables.readers.streams import File


def read(file: File, options: SourceOptions) -> RawTable:
    parquet = pq.ParquetFile(file.seekable(), pre_buffer=False)
    schema = parquet.schema_arrow
    # pandas stores an unnamed index as a column, which is not part of the table.
    names = [name for name in schema.names if not name.startswith("__index_level_")]
    wanted = None if names == schema.names else names
    batches = parquet.iter_batches(BATCH_ROWS * 4, columns=wanted, use_threads=False)
    return RawTable(
        names,
        frames_of_arrow(batches, schema.empty_table().select(wanted).schema if wanted else schema),
    )
