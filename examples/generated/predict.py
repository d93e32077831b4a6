"""Predicts churned (no or yes). Compiled by treecc 0.2.0 from model 117c6912.

One tree with 6 leaves, trained on 2,000 rows.
Call predict, predict_proba or explain with a mapping of column name to value.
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
from functools import partial
from itertools import chain, islice
from numbers import Integral, Number


def tree(row, number=float):
    """The answer and the id of its leaf. A missing number fails every test."""
    if read(row, "contract") in {"one year", "two years"}:
        return "no", 2  # 914 of 1,000 rows
    if number(row["satisfaction"]) <= 3.5:
        return "yes", 3  # 194 of 236 rows
    if number(row["tenure_months"]) <= 6.5:
        return "yes", 5  # 138 of 194 rows
    if number(row["support_calls"]) > 3.5:
        return "yes", 8  # 57 of 73 rows
    if number(row["monthly_fee"]) > 70.065:
        return "no", 10  # 87 of 148 rows
    return "no", 9  # 342 of 349 rows


def predict(row):
    try:
        return tree(row)[0]
    except (TypeError, ValueError, OverflowError):  # a cell that float cannot read
        return tree(Cells(row))[0]


def predict_proba(row):
    try:
        _, leaf = tree(row)
    except (TypeError, ValueError, OverflowError):
        _, leaf = tree(Cells(row))
    return dict(zip(LABELS, PROBABILITIES[leaf]))


def explain(row):
    leaf, path, tests = retrace(partial(tree, number=lambda x: x), row, PARENTS)
    return {"prediction": predict(row), "leaf": leaf, "path": path, "tests": tests}


def read(row, name):
    if isinstance(row, Cells):
        return row[name]
    try:
        return COLUMNS[name](row[name])
    except ValueError as error:
        raise ValueError(f"column {name!r}: {error}") from None


class Cells(dict):
    """A view of a row, which reads a cell when a test first asks for it."""

    def __init__(self, row):
        self.row = row

    def __missing__(self, name):
        return self.setdefault(name, read(self.row, name))


class Trace(Cells):
    """Stands in for a row and its numbers, so that no table must repeat the tests."""

    def __init__(self, row):
        self.row, self.splits = row, []  # of each: its column, value and thresholds

    def __missing__(self, name):
        self.splits.append((name, value := read(self.row, name), []))
        return value if name in CATEGORIES or is_missing(value) else self

    def __le__(self, threshold):
        _, value, thresholds = self.splits[-1]
        thresholds.append(threshold)
        return value <= threshold

    def __gt__(self, threshold):
        return not self <= threshold


def retrace(tree, row, parents):
    path = [tree(trace := Trace(row))[1]]
    while path[-1] in parents:
        path.append(parents[path[-1]])
    return path[0], path[::-1], [describe(*split) for split in trace.splits]


def describe(name, value, thresholds):
    if is_missing(value) or value is UNSEEN:
        return f"{name} is {'unseen' if value is UNSEEN else 'missing'}"
    if name in CATEGORIES:
        return f"{name} = {value}"
    low = [f"{name} > {cut}" for cut in sorted(thresholds) if value > cut]
    high = [f"{name} <= {cut}" for cut in sorted(thresholds) if value <= cut]
    return " and ".join(low[-1:] + high[:1]) or f"{name} is not missing"


def is_missing(value):
    return value is None or (isinstance(value, float) and math.isnan(value))


def as_number(cell):
    try:
        return float(cell)
    except (TypeError, ValueError, OverflowError):
        if str(cell).strip(" ").lower() in NO_VALUE:
            return math.nan
    raise ValueError(f"{cell!r} is not a number")


def as_text(cell):
    if isinstance(cell, str):
        return cell
    if isinstance(cell, Number) and not isinstance(cell, Integral):  # 3.0 is "3"
        cell = int(float(cell)) if float(cell).is_integer() else float(cell)
    return "" if str(cell) in ("None", "nan", "<NA>", "NaT") else str(cell)


def in_any_case(categories):
    known = {"": None, **{text.lower(): text for text in categories}}
    return lambda cell: known.get(as_text(cell).strip(" ").lower(), UNSEEN)


def read_csv(stream):
    """Yields line numbers and cells, from the row that names the most columns."""
    if stream.peek(2).startswith(b"\x1f\x8b"):
        stream = gzip.GzipFile(fileobj=stream)
    lines = io.TextIOWrapper(stream, "utf-8-sig", newline="")
    head = list(islice(lines, 100))
    guesses = {
        (delimiter, at): (len(COLUMNS.keys() & column_names(cells)), -at, len(cells))
        for delimiter in ",;\t|"
        for at, cells in enumerate(csv.reader(head, delimiter=delimiter))
        if cells
    }
    delimiter, at = max(guesses, key=guesses.get, default=(",", 0))
    end = "\uffff"  # a last row of its own, unless an open quote takes it in
    reader = csv.reader(chain(head, lines, [end]), delimiter=delimiter)
    for cells in islice(reader, at, None):
        if not "".join(cells).endswith(end):
            yield reader.line_num, cells
        elif cells != [end]:
            raise ValueError("a quote opens and never closes")


def column_names(header):
    """Spaces around a name do not count, nor does case if no column has it exactly."""
    names = [name if name in COLUMNS else name.strip(" ") for name in header]
    absent = {name.casefold(): name for name in COLUMNS.keys() - names}
    return [n if n in EXACT_NAMES else absent.get(n.casefold(), n) for n in names]


def without_totals(rows):
    """Leaves out the last row if it starts with "Total", as no other row does."""
    held, seen, totals = [], Counter(), re.compile(TOTALS_WORD, re.IGNORECASE)
    for number, (line, cells) in enumerate(rows):
        if held and "".join(cells).strip():
            yield from held
            held = []
        if word := cells and totals.fullmatch(cells[0].strip()):
            seen[word[0]] += 1
        if held or (word and number and seen[word[0]] == 1):
            held.append((line, cells))
        else:
            yield line, cells
    if held:
        print("Left out the last row, which holds totals.", file=sys.stderr)


def print_predictions(rows, column, answer):
    _, header = next(rows, (0, []))
    names, unseen, examples = column_names(header), Counter(), {}
    if column in names:
        raise ValueError(f"it has a column {column!r}; name the new one with --column")
    if wrong := [name for name in COLUMNS if names.count(name) != 1]:
        raise ValueError(f"it must be CSV with exactly one column named {wrong[0]!r}")
    # The csv module quotes only the line breaks that it is told to write.
    output = argparse.Namespace(write=lambda line: sys.stdout.write(line[:-2] + "\n"))
    writer = csv.writer(output)
    writer.writerow([*header, column])
    for line, cells in without_totals(rows):
        try:
            if len(cells) == len(names):
                writer.writerow([*cells, answer(row := dict(zip(names, cells)))])
                for name, parse in CATEGORIES.items():
                    if parse(row[name]) is UNSEEN:
                        unseen[name, examples.setdefault(name, row[name])] += 1
            elif "".join(cells).strip():
                raise ValueError(f"{len(cells)} cells, but the header has {len(names)}")
        except ValueError as error:
            raise ValueError(f"line {line}: {error}") from None
    sys.stdout.flush()
    for (name, cell), count in unseen.items():
        note = f"Column {name!r} has a value that training never saw, such as {cell!r},"
        print(note, f"in {count:,} row{'s' * (count > 1)}.", file=sys.stderr)


def main(answer):
    parser = argparse.ArgumentParser(description="Print a CSV file with predictions.")
    parser.add_argument("file", help="UTF-8 CSV, plain or gzipped; - for stdin")
    parser.add_argument("--column", default="prediction", help="the new column's name")
    args = parser.parse_args()
    if hasattr(signal, "SIGPIPE"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # end quietly under `| head`
    csv.field_size_limit(2**31 - 1)
    sys.stdout.reconfigure(encoding="utf-8", newline="")
    try:
        with sys.stdin.buffer if args.file == "-" else open(args.file, "rb") as stream:
            print_predictions(read_csv(stream), args.column, answer)
    except (UnicodeDecodeError, csv.Error) as error:
        parser.exit(2, f"error: {args.file}: it is not valid UTF-8 CSV: {error}\n")
    except (OSError, EOFError, ValueError, zlib.error) as error:
        parser.exit(2, f"error: {args.file}: {error}\n")


# fmt: off
LABELS = ("no", "yes")
# Where a number or a date belongs, these mean missing.
NO_VALUE = {
    "", "\t", "#div/0!", "#n/a", "#na", "#name?", "#null!", "#num!", "#ref!", "#value!",
    "(null)", "-", "--", "---", "-nan", ".", "..", "<na>", "?", "??", "\\n", "missing",
    "n.a", "n.a.", "n/a", "na", "nan", "nat", "nil", "none", "null", "unknown", "\xa0", "–",
    "—",
}
CATEGORIES = {
    "contract": in_any_case(["monthly", "one year", "two years"]),
}
COLUMNS = {
    **CATEGORIES,
    "tenure_months": as_number,
    "monthly_fee": as_number,
    "support_calls": as_number,
    "satisfaction": as_number,
}
# The training rows in each leaf, in the order of LABELS.
COUNTS = {2: (914, 86), 3: (42, 194), 5: (56, 138), 8: (16, 57), 9: (342, 7), 10: (87, 61)}
PROBABILITIES = {leaf: [n / sum(rows) for n in rows] for leaf, rows in COUNTS.items()}
UNSEEN = object()
# The node above each node.
PARENTS = {1: 0, 2: 0, 3: 1, 4: 1, 5: 4, 6: 4, 7: 6, 8: 6, 9: 7, 10: 7}
TOTALS_WORD = "(grand )?totals?:?|sum|summe|gesamt|合计|总计"
# In a header, these never stand for a column in another case.
EXACT_NAMES = COLUMNS
# fmt: on

if __name__ == "__main__":
    main(predict)
