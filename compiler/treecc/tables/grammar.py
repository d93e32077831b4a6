"""The date formats, until their last importers have moved to `date_formats`."""

from treecc.tables.date_formats import DATE_FORMATS, other_date_format

__all__ = ["DATE_FORMATS", "other_date_format"]
