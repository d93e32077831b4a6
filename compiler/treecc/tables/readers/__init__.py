"""One reader per kind of source. Each gives a `RawTable`."""
