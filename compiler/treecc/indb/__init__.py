"""Tables that stay in their engine, known only through aggregate queries."""


def is_spark_frame(data: object) -> bool:
    """Return whether `data` is a Spark DataFrame, without importing pyspark."""
    return any(kind.__module__ == "pyspark.sql.dataframe" for kind in type(data).__mro__)
