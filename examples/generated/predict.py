"""Predicts churned (no or yes). Compiled by treecc 0.3.0 from model 117c6912.

One tree with 6 leaves, trained on 2,000 rows.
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

MODEL_ID = "117c6912"
LABELS = ("no", "yes")


def tree(row):
    """Return the answer and the id of its leaf. A missing number fails every test."""
    if category(row, "contract") in {"one year", "two years"}:
        return "no", 2  # 914 of 1,000 rows
    if number(row, "satisfaction") <= 3.5:
        return "yes", 3  # 194 of 236 rows
    if number(row, "tenure_months") <= 6.5:
        return "yes", 5  # 138 of 194 rows
    if number(row, "support_calls") > 3.5:
        return "yes", 8  # 57 of 73 rows
    if number(row, "monthly_fee") > 70.065:
        return "no", 10  # 87 of 148 rows
    return "no", 9  # 342 of 349 rows


def predict(row):
    """Return the predicted label."""
    answer, _ = tree(row)
    return answer


def predict_proba(row):
    """Return the probability of each label."""
    _, leaf = tree(row)
    return dict(zip(LABELS, PROBABILITIES[leaf]))


def explain(row):
    """Return the prediction, its leaf, the nodes on the way and the tests passed."""
    prediction, leaf = tree(row)
    path, tests = retrace(leaf, NODES)
    return {"prediction": prediction, "leaf": leaf, "path": path, "tests": tests}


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
NODES = {
    1: (0, "contract = monthly or missing or unseen"),
    2: (0, "contract in {one year, two years}"),
    3: (1, "satisfaction <= 3.5"),
    4: (1, "satisfaction > 3.5 or missing"),
    5: (4, "tenure_months <= 6.5"),
    6: (4, "tenure_months > 6.5 or missing"),
    7: (6, "support_calls <= 3.5 or missing"),
    8: (6, "support_calls > 3.5"),
    9: (7, "monthly_fee <= 70.065 or missing"),
    10: (7, "monthly_fee > 70.065"),
}

# For each leaf: its training rows of each label, in the order of LABELS.
COUNTS = {
    2: (914, 86), 3: (42, 194), 5: (56, 138), 8: (16, 57), 9: (342, 7), 10: (87, 61),
}

# For each leaf: those counts as shares of its rows.
PROBABILITIES = {
    leaf: [n / sum(rows) for n in rows] for leaf, rows in COUNTS.items()
}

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
