"""Predicts churned (no or yes). Compiled by treecc 0.3.0 from model fd61a7ee.

A scorecard of 5 items, 6 splits, trained on 2,000 rows.
A row is a mapping from column names to values, which may be text.
To add predictions to a CSV file, run: python predict.py rows.csv
"""

import argparse
import csv
import gzip
import io
import math
import re
import signal
import sys
import zlib
from collections import Counter
from itertools import chain, islice, product
from numbers import Integral, Number

MODEL_ID = "fd61a7ee"
LABELS = ("no", "yes")


def find_leaves(row):
    """Return the points and id of a leaf in each item. A missing number fails tests."""
    # Every row needs these columns, so they are read once.
    contract = category(row, "contract")
    tenure_months = number(row, "tenure_months")
    support_calls = number(row, "support_calls")
    satisfaction = number(row, "satisfaction")

    # Item 1
    if contract == "monthly":
        if number(row, "monthly_fee") > 70.0:
            item_1 = 0, 4
        else:
            item_1 = 54, 3
    else:
        item_1 = 119, 1

    # Item 2
    if satisfaction <= 3.0:
        item_2 = 0, 1
    else:
        item_2 = 77, 2

    # Item 3
    if support_calls > 3.0:
        item_3 = 0, 2
    else:
        item_3 = 86, 1

    # Item 4
    if tenure_months <= 6.0:
        item_4 = 0, 1
    else:
        item_4 = 67, 2

    # Item 5
    if contract == "two years":
        item_5 = 51, 2
    else:
        item_5 = 0, 1

    return [item_1, item_2, item_3, item_4, item_5]


def points(row):
    """Return the total: the base, plus the points of one line from each item."""
    return BASE_POINTS + sum(value for value, _ in find_leaves(row))


def predict(row):
    """Return the predicted label."""
    return LABELS[0] if points(row) >= 488 else LABELS[1]


def predict_proba(row):
    """Return the probability of each label."""
    scores = [0.0, SCORE_AT_ZERO + SCORE_PER_POINT * points(row)]
    return dict(zip(LABELS, softmax(scores)))


def reasons(row):
    """Return in words what cost the row points, the largest amount first."""
    leaves = [leaf for _, leaf in find_leaves(row)]
    return [text for item, leaf, text in REASONS if leaves[item] == leaf]


def explain(row):
    """Return the prediction and, for each tree, the leaf, path and tests passed."""
    walks = [retrace(leaf, nodes) for (_, leaf), nodes in zip(find_leaves(row), NODES)]
    return {
        "prediction": predict(row),
        "leaf": [path[-1] for path, _ in walks],
        "path": [path for path, _ in walks],
        "tests": [tests for _, tests in walks],
        "points": points(row),
        "reasons": reasons(row),
    }


def softmax(scores):
    """Return probabilities. For the scores 0 and s, this is the logistic function."""
    highest = max(scores)
    powers = [math.exp(score - highest) for score in scores]
    total = sum(powers)
    return [power / total for power in powers]


def retrace(leaf, nodes):
    """Return the ids of the nodes from the root to a leaf, and the tests between."""
    path, tests = [leaf], []
    while path[-1] in nodes:
        parent, condition = nodes[path[-1]][:2]
        path.append(parent)
        tests.append(condition)
    return path[::-1], tests[::-1]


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


def is_unseen(name, value):
    """Return whether a reader gave a category that training never saw."""
    return name in CATEGORIES and value is not None and value not in CATEGORIES[name]


# fmt: off
# For each node but the root: its parent, and the condition that leads to it.
NODES = [
    {
        1: (0, "contract != monthly or missing"),
        2: (0, "contract = monthly"),
        3: (2, "monthly_fee <= 70 or missing"),
        4: (2, "monthly_fee > 70"),
    },
    {
        1: (0, "satisfaction <= 3"),
        2: (0, "satisfaction > 3 or missing"),
    },
    {
        1: (0, "support_calls <= 3 or missing"),
        2: (0, "support_calls > 3"),
    },
    {
        1: (0, "tenure_months <= 6"),
        2: (0, "tenure_months > 6 or missing"),
    },
    {
        1: (0, "contract != two years or missing"),
        2: (0, "contract = two years"),
    },
]

# The points that every row starts with.
BASE_POINTS = 271

# The log-odds of the last label at a total of 0.
SCORE_AT_ZERO = 16.882392411382227

# What each point adds to the log-odds.
SCORE_PER_POINT = -0.034657359028017254

# For each line that is a reason, the strongest first: its item, counted from 0,
# its leaf and its text.
REASONS = [
    (0, 4, "lost 119 points because contract is monthly and monthly_fee is above 70"),
    (2, 2, "lost 86 points because support_calls is above 3"),
    (1, 1, "lost 77 points because satisfaction is at most 3"),
    (3, 1, "lost 67 points because tenure_months is at most 6"),
    (0, 3, "lost 65 points because contract is monthly and monthly_fee is at most 70 (or missing)"),
    (4, 1, "lost 51 points because contract is not two years"),
]

# The function that reads each column.
COLUMNS = {
    "contract": category,
    "tenure_months": number,
    "monthly_fee": number,
    "support_calls": number,
    "satisfaction": number,
}

# The categories that training saw, as the readers give them.
CATEGORIES = {
    "contract": {"monthly", "one year", "two years"},
}

# Where a number or a date belongs, these mean missing.
MISSING_WORDS = {
    "", "#div/0!", "#n/a", "#na", "#name?", "#null!", "#num!", "#ref!", "#value!", "(null)",
    "-", "--", "---", "-nan", ".", "..", "<na>", "?", "??", "\\n", "missing", "n.a", "n.a.",
    "n/a", "na", "nan", "nat", "nil", "none", "null", "unknown", "\xa0", "–", "—",
}

# What may separate the cells of a file.
DELIMITERS = (",", ";", "\t", "|")

# An unreadable record that starts like this gets an empty prediction.
TOTALS_WORD = "(grand )?totals?:?|sum|summe|gesamt|合计|总计"
# fmt: on


def main():
    """Print a CSV file with a column of predictions added."""
    parser = argparse.ArgumentParser(description=main.__doc__)
    parser.add_argument("file", help="CSV, plain or gzipped; - for standard input")
    parser.add_argument("--column", default="prediction", help="the new column's name")
    args = parser.parse_args()
    if hasattr(signal, "SIGPIPE"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # end quietly under `| head`
    csv.field_size_limit(2**31 - 1)  # allow long cells
    sys.stdout.reconfigure(encoding="utf-8", newline="")
    try:
        with sys.stdin.buffer if args.file == "-" else open(args.file, "rb") as file:
            is_gzipped = file.peek(2).startswith(b"\x1f\x8b")
            lines = read_lines(gzip.GzipFile(fileobj=file) if is_gzipped else file)
            print_predictions(read_records(lines), args.column)
    except (UnicodeDecodeError, csv.Error) as error:
        parser.exit(2, f"error: {args.file}: it is not valid UTF-8 CSV: {error}\n")
    except (OSError, EOFError, ValueError, zlib.error) as error:
        parser.exit(2, f"error: {args.file}: {error}\n")


def print_predictions(records, column):
    """Print the header and every record, each with one more cell."""
    _, header = next(records, (1, []))
    names = column_names(header)
    if column in names:
        raise ValueError(f"it has a column {column!r}; name the new one with --column")
    for name in COLUMNS:
        if names.count(name) != 1:
            raise ValueError(f"it must be CSV with exactly one column named {name!r}")
    print_record([*header, column])
    unseen = {name: Counter() for name in CATEGORIES}
    for line, cells in records:
        if len(header) == 1:
            cells = cells or [""]  # with one column, a blank line is a missing value
        elif len(cells) <= 1 and not "".join(cells).strip():
            continue  # with more, it is no record
        prediction = ""  # for a repeated header, or for totals that cannot be read
        try:
            if len(cells) != len(names):
                raise ValueError(f"{len(cells)} cells, but the header has {len(names)}")
            if cells != header:
                row = dict(zip(names, cells))
                prediction = predict(row)
                count_unseen(row, unseen)
        except ValueError as error:
            if not re.fullmatch(TOTALS_WORD, cells[0].strip().lower()):
                raise ValueError(f"line {line}: {error}") from None
            cells += [""] * (len(names) - len(cells))
        print_record([*cells, prediction])
    print_unseen(unseen)


def count_unseen(row, unseen):
    """Count the row's categories that training never saw."""
    for name in CATEGORIES:
        if is_unseen(name, COLUMNS[name](row, name)):
            unseen[name][row[name]] += 1


def print_unseen(unseen):
    """Warn of each column that held categories which training never saw."""
    for name, counts in unseen.items():
        if counts:
            example, total = next(iter(counts)), sum(counts.values())
            note = f"has a value that training never saw, such as {example!r},"
            rows = "1 row" if total == 1 else f"{total:,} rows"
            print(f"Column {name!r} {note} in {rows}.", file=sys.stderr)


def print_record(cells):
    """Print cells as one record of CSV."""
    record = io.StringIO()
    csv.writer(record).writerow(cells)  # only its default line end quotes every break
    sys.stdout.write(record.getvalue()[:-2] + "\n")


def read_lines(file):
    """Yield the lines of a binary file as text, without byte-order marks."""
    for line in io.TextIOWrapper(file, "utf-8", newline=""):
        yield line.lstrip("\ufeff")


def read_records(lines):
    """Yield the line number and the cells of the header, and of each later record."""
    head = list(islice(lines, 100))
    # The header is the first of these lines to name the most of the model's columns.
    guesses = product(range(len(head) or 1), DELIMITERS)
    start, delimiter = max(guesses, key=lambda guess: count_names(head, *guess))
    lines = chain(head[start:], lines)
    reader = csv.reader(lines, delimiter=delimiter, strict=True)
    line = start + 1
    try:
        for cells in reader:
            yield line, cells
            line = start + reader.line_num + 1
    except csv.Error as error:
        cause = f"it is not valid CSV; perhaps a quote never closes ({error})"
        raise ValueError(f"line {line}: {cause}") from None


def count_names(lines, start, delimiter):
    """Return how many of the model's columns are named by the record at `start`."""
    lines = lines[start:]
    cells = next(csv.reader(lines, delimiter=delimiter), [])
    return len(COLUMNS.keys() & column_names(cells))


def column_names(header):
    """Return the model's names for a header's cells, ignoring case and outer spaces."""
    names = [cell if cell in COLUMNS else cell.strip(" ") for cell in header]
    absent = {name.casefold(): name for name in COLUMNS if name not in names}
    return [absent.get(name.casefold(), name) for name in names]


if __name__ == "__main__":
    main()
