"""Predicts churned (no or yes). Compiled by treecc 0.3.0 from model 117c6912.

One tree with 6 leaves, trained on 2,000 rows.
A table is a pandas or polars frame, an Arrow table, or a dict of arrays by column name.
"""

import math
from numbers import Integral, Number

import numpy as np

MODEL_ID = "117c6912"
LABELS = ("no", "yes")


# fmt: off
def tree(x):
    """Return the id of each row's leaf. A missing number fails every test."""
    return case(
        (among(x, "contract", ["one year", "two years"]), 2),  # no: 914 of 1,000 rows
        (x["satisfaction"] <= 3.5, 3),  # yes: 194 of 236 rows
        (x["tenure_months"] <= 6.5, 5),  # yes: 138 of 194 rows
        (x["support_calls"] > 3.5, 8),  # yes: 57 of 73 rows
        (x["monthly_fee"] > 70.065, 10),  # no: 87 of 148 rows
        otherwise=9,  # no: 342 of 349 rows
    )
# fmt: on


def predict(table):
    """Return an array with each row's predicted label."""
    return ANSWERS.take(find_leaves(table))


def predict_proba(table):
    """Return an array with each row's probabilities, in the order of LABELS."""
    return LEAF_PROBABILITIES.take(find_leaves(table), axis=0)


def case(*branches, otherwise):
    """Return for each row the result of the first test that it passes, as in SQL."""
    result = np.asarray(otherwise, LEAF_TYPE)
    for passes, outcome in reversed(branches):
        # These lines do what np.where(passes, outcome, result) does, but faster.
        change = result ^ np.asarray(outcome, LEAF_TYPE)
        result = result ^ (passes.astype(LEAF_TYPE) * change)
    return result


def among(x, name, categories):
    """Return whether each row's category is one of these. None stands for missing."""
    codes = CODES[name]
    is_listed = np.zeros(len(codes) + 1, bool)  # negative codes count from the end
    is_listed[[codes[value] for value in categories]] = True
    return is_listed.take(x[name])


def find_leaves(table):
    """Return the leaf that each row of a table reaches."""
    leaves = []
    for x, rows in read_blocks(table):
        leaves.append(np.broadcast_to(tree(x), len(rows)))
    return np.concatenate(leaves)


def by_leaf(entries, dtype=float):
    """Return an array that holds each of a dict's values at the position of its key."""
    values = np.array(list(entries.values()), dtype)
    array = np.zeros((max(entries) + 1, *values.shape[1:]), dtype)
    array[list(entries)] = values
    return array


def numbered(categories):
    """Return the code of each category, and of a missing value."""
    codes = {value: code for code, value in enumerate(categories)}
    return {**codes, None: MISSING}


def read_blocks(table):
    """Yield the tested columns by name, a block at a time, with the rows' numbers."""
    columns = {name: read_column(table[name], name) for name in COLUMNS}
    if hasattr(table, "shape"):
        n_rows = table.shape[0]
    else:
        n_rows = len(next(iter((columns or table).values()), ()))
    for name, values in columns.items():
        if values.shape != (n_rows,):
            raise ValueError(f"column {name!r} must hold {n_rows} values, one a row")
    for start in range(0, max(n_rows, 1), BLOCK_ROWS):
        end = min(start + BLOCK_ROWS, n_rows)
        x = {name: values[start:end] for name, values in columns.items()}
        yield x, range(start, end)


def read_column(column, name):
    """Return a column as floats with NaN for missing, or as its categories' codes."""
    is_sequence = hasattr(column, "__len__") and not isinstance(column, str)
    if not is_sequence or getattr(column, "ndim", 1) != 1:
        raise ValueError(f"{name!r} must be one column; for one row, pass lists of one")
    if isinstance(column, np.ma.MaskedArray):
        column = column.tolist()  # with None for the masked values
    values = None if name in CODES else typed_values(column, name)
    if values is not None:
        return values
    cells, positions = distinct_cells(column)
    values = [COLUMNS[name]({name: cell}, name) for cell in cells]
    if name in CODES:
        codes = [CODES[name].get(value, UNSEEN) for value in values]
        return np.array(codes, np.intp).take(positions)
    return np.array(values, float).take(positions)


def typed_values(column, name):
    """Return a column of numbers as floats, or None if its cells must be read."""
    if hasattr(getattr(column, "type", None), "index_type"):
        return None  # numpy would lose the nulls of an Arrow dictionary
    values = np.asarray(column)
    return values.astype(float, copy=False) if values.dtype.kind in "biuf" else None


def distinct_cells(column):
    """Return a column's distinct cells, and each row's position among them."""
    if len(column) == 0:
        return [], np.zeros(0, np.intp)
    if hasattr(column, "factorize"):  # pandas, which gives -1 for a missing value
        positions, cells = column.factorize()
        return [*cells.tolist(), None], positions
    if hasattr(column, "replace_strict"):  # polars
        cells = column.drop_nulls().unique()
        positions = column.replace_strict(cells, range(len(cells)), default=-1)
        return [*cells.to_list(), None], positions.to_numpy().astype(np.intp)
    if hasattr(column, "dictionary_encode"):  # Arrow
        encoded = column.dictionary_encode()
        if hasattr(encoded, "chunks"):
            encoded = encoded.combine_chunks()
        positions = encoded.indices.cast("int64").fill_null(-1)
        return [*encoded.dictionary.to_pylist(), None], positions.to_numpy()
    if isinstance(column, np.ndarray) and column.dtype.kind not in "mM":
        column = column.tolist()
    seen = {}  # by type too, because True equals 1 but is other text
    positions = [seen.setdefault((type(cell), cell), len(seen)) for cell in column]
    return [cell for _, cell in seen], np.array(positions, np.intp)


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
# The codes of a category that training never saw, and of a missing one.
UNSEEN, MISSING = -1, -2

# The function that reads each column.
COLUMNS = {
    "contract": category,
    "tenure_months": number,
    "monthly_fee": number,
    "support_calls": number,
    "satisfaction": number,
}

# Where a number or a date belongs, these mean missing.
MISSING_WORDS = {
    "", "#div/0!", "#n/a", "#na", "#name?", "#null!", "#num!", "#ref!", "#value!", "(null)",
    "-", "--", "---", "-nan", ".", "..", "<na>", "?", "??", "\\n", "missing", "n.a", "n.a.",
    "n/a", "na", "nan", "nat", "nil", "none", "null", "unknown", "\xa0", "–", "—",
}

# The code of each category.
CODES = {
    "contract": numbered(["monthly", "one year", "two years"]),
}

# For each leaf: its answer.
ANSWERS = by_leaf({2: "no", 3: "yes", 5: "yes", 8: "yes", 9: "no", 10: "no"}, object)

# For each leaf: the probability of each label, in the order of LABELS.
LEAF_PROBABILITIES = by_leaf({
    2: (0.914, 0.086), 3: (0.17796610169491525, 0.8220338983050848),
    5: (0.28865979381443296, 0.711340206185567),
    8: (0.2191780821917808, 0.7808219178082192),
    9: (0.9799426934097422, 0.02005730659025788),
    10: (0.5878378378378378, 0.41216216216216217),
})

# The smallest type that holds the leaves' ids.
LEAF_TYPE = np.uint8

# How many rows are predicted together: few enough to stay in the cache.
BLOCK_ROWS = 65536
# fmt: on
