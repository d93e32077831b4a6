"""The functions of the numpy target. A module gets those that it uses."""

# This is the text of generated code, which runs on Python 3.8. Its imports are taken by the line.
# mypy: ignore-errors

from itertools import cycle

import numpy as np

# Each module defines these for itself.
BASE_SCORES = COSTS = CUTOFFS = DIVISOR = SLOTS = TREES = VALUES = None
BLOCK_ROWS = CODES = COLUMNS = LEAF_TYPE = MISSING_CODES = REFUSED = TIME_UNITS = None
CHILDREN = COLUMN_NAMES = CUTS = MISSING_CHILDREN = SPLIT_INPUTS = STARTS = None
LEAF_ROWS = LEAF_VALUES = MISSING = ROOTS = UNSEEN = tree = None

# --------------------------------------------------------------------------------------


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


def is_unknown(x, name):
    """Return whether each row's value is missing, or a category never seen."""
    return x[name] < 0 if name in CODES else np.isnan(x[name])


def find_leaves(table):
    """Return the leaf that each row of a table reaches."""
    leaves = []
    for x, rows in read_blocks(table):
        leaves.append(np.broadcast_to(tree(x), len(rows)))
        check_refusals(leaves[-1], x, rows)  # only: strict
    return np.concatenate(leaves)


def add_up(table):
    """Return each row's scores: the sums of the values of the leaves it reaches."""
    blocks = []
    for x, rows in read_blocks(table):
        scores = np.outer(BASE_SCORES, np.ones(len(rows)))
        for one_tree, values, slot in zip(TREES, VALUES, cycle(SLOTS)):
            leaves = np.broadcast_to(one_tree(x), len(rows))
            check_refusals(leaves, x, rows)  # only: strict
            added = values.take(leaves, axis=0).T
            scores[slot : slot + len(added)] += added
        blocks.append(scores.T / DIVISOR)
    return np.concatenate(blocks)


def add_up__table(table):
    """Return each row's scores: the sums of the values of the leaves it reaches."""
    blocks = []
    for x, rows in read_blocks(table):
        scores = np.outer(BASE_SCORES, np.ones(len(rows)))
        cells = as_matrix(x)
        for root, slot in zip(ROOTS, cycle(SLOTS)):
            leaves = np.broadcast_to(walk(root, cells), len(rows))
            check_refusals(leaves, x, rows)  # only: strict
            added = LEAF_VALUES[LEAF_ROWS[leaves]].T
            scores[slot : slot + len(added)] += added
        blocks.append(scores.T / DIVISOR)
    return np.concatenate(blocks)


def check_refusals(leaves, x, rows):
    """Raise ValueError if a row's path tested a missing value or an unseen category."""
    refused = np.flatnonzero(leaves == REFUSED)
    if len(refused):
        first = refused[0]
        names = ", ".join(repr(name) for name in x if is_unknown(x, name)[first])
        raise ValueError(f"row {rows[first]}: column {names} is missing or unseen")


def walk(root, cells):
    """Follow the tables from a root, and return the position of each row's leaf."""
    if root < 0:  # a negative node is the leaf at position ~node
        return ~root
    nodes = np.full(cells.shape[1], root)
    leaves = np.empty_like(nodes)
    rows = np.arange(len(nodes))
    while len(rows):
        values = cells[SPLIT_INPUTS[nodes], rows]
        first, last = STARTS[nodes], STARTS[nodes + 1] - 1
        while np.any(first < last):  # search for the first cut that is not exceeded
            middle = (first + last) // 2
            is_above = (values > CUTS[middle]) & (first < last)
            first = np.where(is_above, middle + 1, first)
            last = np.where(is_above, last, middle)
        nodes = np.where(np.isnan(values), MISSING_CHILDREN[nodes], CHILDREN[first])
        nodes[np.isnan(values)] = ~REFUSED  # only: strict
        at_leaf = nodes < 0
        leaves[rows[at_leaf]] = ~nodes[at_leaf]
        rows, nodes = rows[~at_leaf], nodes[~at_leaf]
    return leaves


def as_matrix(x):
    """Return the columns as the rows of one array of floats, with NaN for missing."""
    cells = np.array([x[name] for name in COLUMN_NAMES], float)
    for position, name in enumerate(COLUMN_NAMES):
        if name in CODES:
            cells[position, x[name] == MISSING] = np.nan
            cells[position, x[name] == UNSEEN] = np.nan  # only: strict
    return cells


def softmax(scores):
    """Return probabilities. For the scores 0 and s, this is the logistic function."""
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def apply_costs(probabilities):
    """Return the expected cost of missing each label."""
    return probabilities * COSTS


def apply_cutoffs(probabilities):
    """Rank the labels. The first to reach its cut-off wins; one that is short loses."""
    ranks = probabilities.copy()
    is_undecided = np.ones(len(ranks), bool)
    for label, cutoff in enumerate(CUTOFFS):
        if cutoff is not None:
            wins = is_undecided & (probabilities[:, label] >= cutoff)
            ranks[:, label] = np.where(wins, np.inf, -1)
            is_undecided &= ~wins
    return ranks


def first_highest(scores):
    """Return the position of each row's highest score. A tie goes to the first."""
    return scores.argmax(axis=1)


def last_highest(scores):
    """Return the position of each row's highest score. A tie goes to the last."""
    return scores.shape[1] - 1 - scores[:, ::-1].argmax(axis=1)


def last_score(scores):
    """Return the score that is the prediction."""
    return scores[:, -1]


def exp_score(scores):
    """Return the prediction of a model whose score is log(prediction)."""
    return np.exp(scores[:, 0])


def expm1_score(scores):
    """Return the prediction of a model whose score is log(1 + prediction)."""
    return np.expm1(scores[:, 0])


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
    if values is not None and name in MISSING_CODES:  # only: missing_codes
        is_code = np.isin(values, MISSING_CODES[name])  # only: missing_codes
        values = np.where(is_code, np.nan, values)  # only: missing_codes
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
    if name in TIME_UNITS:  # only: dates
        return typed_dates(column, values, TIME_UNITS[name])  # only: dates
    return values.astype(float, copy=False) if values.dtype.kind in "biuf" else None


def typed_dates(column, values, unit):
    """Return days or microseconds since 1970, or None if the cells must be read."""
    # numpy drops the time zone of a polars or an Arrow column.
    polars_zone = getattr(getattr(column, "dtype", None), "time_zone", None)
    arrow_zone = getattr(getattr(column, "type", None), "tz", None)
    if values.dtype.kind != "M" or polars_zone or arrow_zone:
        return None
    counts = values.astype(f"datetime64[{unit}]").astype(np.int64)
    return np.where(np.isnat(values), np.nan, counts)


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
