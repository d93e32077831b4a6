"""How the training file was laid out, so that a generated program can read that file again."""

from __future__ import annotations

from msgspec import Struct

from treecc.ir.nodes import Count


class Layout(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The layout of a delimited text file. The defaults describe an ordinary CSV file."""

    delimiter: str = ","
    aligned: bool = False  # any run of spaces and tabs outside quotes is one delimiter
    encoding: str = "utf-8"  # as Python's codecs name it; a byte-order mark may come first
    title_rows: Count = 0  # the rows, empty ones too, above the header or the first row of data
    has_header: bool = True
    # The model's name for each column in order, if the file has no header or a different one.
    names: tuple[str, ...] = ()
    header: tuple[str, ...] = ()  # the file's own header, if `names` differs from it
