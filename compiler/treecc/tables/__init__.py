"""Tables from files, databases and memory, as typed columns.

`readers.sources.open_table` gives the cells as a `RawTable`. For training, `loading.load_dataset`
drops the rows that are not data (`filler`), infers the types (`inference`), and chooses the target
and the features (`target`, `roles`). For prediction, `inputs` reads the cells by a model's types.
Both turn them into numbers and category codes with `conversion.encode`.
"""
