"""Predicts churned (no or yes). Compiled by treecc 0.3.0 from model 117c6912.

One tree with 6 leaves, trained on 2,000 rows.
"""

import math
from numbers import Integral, Number

MODEL_ID = "117c6912"


def predict(row):
    """Return the label for a dict by column name. A missing number fails every test."""
    if category(row, "contract") in {"one year", "two years"}:
        return "no"  # 914 of 1,000 rows
    if number(row, "satisfaction") <= 3.5:
        return "yes"  # 194 of 236 rows
    if number(row, "tenure_months") <= 6.5:
        return "yes"  # 138 of 194 rows
    if number(row, "support_calls") > 3.5:
        return "yes"  # 57 of 73 rows
    if number(row, "monthly_fee") > 70.065:
        return "no"  # 87 of 148 rows
    return "no"  # 342 of 349 rows


def number(row, name):
    """Return a cell as a float, or NaN if it is missing."""
    try:
        return float(row[name])
    except (TypeError, ValueError, OverflowError):
        if cell_text(row, name).strip(" \t").lower() in MISSING_WORDS:
            return math.nan
    raise ValueError(f"column {name!r}: {row[name]!r} is not a number")


def category(row, name):
    """Return a cell as trimmed lower-case text, or None if it is missing."""
    return cell_text(row, name).strip(" ").lower() or None


def cell_text(row, name):
    """Return a cell as text. A missing value gives "", and the number 3.0 gives "3"."""
    cell = row[name]
    if isinstance(cell, str):
        return cell
    if hasattr(cell, "__len__"):
        raise ValueError("predict takes one row; for tables, treecc compile --to numpy")
    if isinstance(cell, Number) and not isinstance(cell, Integral):
        cell = int(float(cell)) if float(cell).is_integer() else float(cell)
    return "" if str(cell) in ("None", "nan", "<NA>", "NaT") else str(cell)


# fmt: off
# Where a number or a date belongs, these mean missing.
MISSING_WORDS = {
    "", "#div/0!", "#n/a", "#na", "#name?", "#null!", "#num!", "#ref!", "#value!", "(null)",
    "-", "--", "---", "-nan", ".", "..", "<na>", "?", "??", "\\n", "missing", "n.a", "n.a.",
    "n/a", "na", "nan", "nat", "nil", "none", "null", "unknown", "\xa0", "–", "—",
}
# fmt: on
