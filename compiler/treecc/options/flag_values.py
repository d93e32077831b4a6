"""Turns the text of a command-line flag into the value that the same option takes in Python."""

from __future__ import annotations

import csv
from collections.abc import Sequence

from treecc.errors import TreeccError, option_name


def rows_or_share(text: str) -> float | str:
    """Return "20" as 20, and "5%" or "0.05" as 0.05. Other text is left for the check to refuse."""
    try:
        if text.endswith("%"):
            return float(text.removesuffix("%")) / 100
        return float(text) if "." in text else int(text)
    except ValueError:
        return text


def comma_separated(text: str) -> Sequence[str]:
    """Return the items of a list such as A,B,C."""
    return text.split(",") if text else ()


def texts_by_column(keyword: str, form: str, pairs: Sequence[str]) -> dict[str, str]:
    """Return the text that each COLUMN=TEXT pair gives its column. Errors show `form`."""
    texts: dict[str, str] = {}
    for pair in pairs:
        # A category may hold an equals sign, but a direction cannot.
        column, sign, text = pair.rpartition("=") if keyword == "monotone" else pair.partition("=")
        if not sign:
            raise TreeccError(f"{option_name(keyword)} takes {form}, not {pair!r}")
        if texts.setdefault(column, text) != text:
            raise TreeccError(
                f"{option_name(keyword)} is given twice for {column!r}, "
                f"as {texts[column]!r} and as {text!r}; keep one"
            )
    return texts


def category_orders(pairs: Sequence[str]) -> dict[str, list[str]]:
    """Return each column's categories. As in CSV, one with a comma goes in double quotes."""
    orders = {}
    for column, text in texts_by_column("ordered", "COL=A,B,...", pairs).items():
        line = " ".join(text.splitlines())
        orders[column] = next(csv.reader([line], skipinitialspace=True))
    return orders


def numbers_by_label(keyword: str, pairs: Sequence[str]) -> dict[str, float]:
    """Return the number that each LABEL=NUMBER pair gives its label."""
    numbers = {}
    for pair in pairs:
        try:
            label, number = pair.rsplit("=", 1)
            numbers[label] = float(number)
        except ValueError:
            raise TreeccError(f"{option_name(keyword)} takes LABEL=NUMBER, not {pair!r}") from None
    return numbers


def class_weights(pairs: Sequence[str]) -> str | dict[str, float]:
    """Return "balanced" if that word stands alone, or else the weight of each label."""
    return "balanced" if list(pairs) == ["balanced"] else numbers_by_label("class_weight", pairs)
