"""Predicts churned (no or yes). Compiled by treecc 0.2.0 from model 117c6912.

One tree with 6 leaves, trained on 2,000 rows.
"""

import math
from numbers import Integral, Number


def predict(row):
    """Takes a mapping of column name to value. A missing number fails every test."""
    if category(row, "contract") in {"one year", "two years"}:
        return "no"  # 914 of 1,000 rows
    if numeric(row, "satisfaction") <= 3.5:
        return "yes"  # 194 of 236 rows
    if numeric(row, "tenure_months") <= 6.5:
        return "yes"  # 138 of 194 rows
    if numeric(row, "support_calls") > 3.5:
        return "yes"  # 57 of 73 rows
    if numeric(row, "monthly_fee") > 70.065:
        return "no"  # 87 of 148 rows
    return "no"  # 342 of 349 rows


def numeric(row, name):
    try:
        return float(row[name])
    except (TypeError, ValueError, OverflowError):
        if str(row[name]).strip(" ").lower() in NO_VALUE:
            return math.nan
    raise ValueError(f"column {name!r}: {row[name]!r} is not a number")


def category(row, name):
    return as_text(row[name]).strip(" ").lower() or None


def as_text(cell):
    if isinstance(cell, str):
        return cell
    if isinstance(cell, Number) and not isinstance(cell, Integral):  # 3.0 is "3"
        cell = int(float(cell)) if float(cell).is_integer() else float(cell)
    return "" if str(cell) in ("None", "nan", "<NA>", "NaT") else str(cell)


# fmt: off
# Where a number or a date belongs, these mean missing.
NO_VALUE = {
    "", "\t", "#div/0!", "#n/a", "#na", "#name?", "#null!", "#num!", "#ref!", "#value!",
    "(null)", "-", "--", "---", "-nan", ".", "..", "<na>", "?", "??", "\\n", "missing",
    "n.a", "n.a.", "n/a", "na", "nan", "nat", "nil", "none", "null", "unknown", "\xa0", "–",
    "—",
}
# fmt: on
