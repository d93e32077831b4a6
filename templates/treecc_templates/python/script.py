"""The functions that make predict.py a command, which adds predictions to a CSV file."""

# This is the text of generated code, which runs on Python 3.8. Its imports are taken by the line.
# ruff: noqa: B905, I001, PTH123
# mypy: ignore-errors

import argparse
import csv
import gzip
import io
import re
import signal
import sys
import zlib
from collections import Counter
from itertools import chain
from itertools import islice
from itertools import product

# Each program defines these for itself, or takes them from readers.py.
CATEGORIES = COLUMNS = DELIMITERS = ENCODING = LABEL_TEXTS = None
NAMES_BY_WIDTH = TITLE_ROWS = TOTALS_WORD = TRAINING_HEADER = TRAINING_NAMES = None
is_unseen = predict = None

# --------------------------------------------------------------------------------------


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
    unseen = {name: Counter() for name in CATEGORIES}  # only: categories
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
                prediction = LABEL_TEXTS[prediction]  # only: label_texts
                count_unseen(row, unseen)  # only: categories
        except ValueError as error:
            if not re.fullmatch(TOTALS_WORD, cells[0].strip().lower()):
                raise ValueError(f"line {line}: {error}") from None
            cells += [""] * (len(names) - len(cells))
        print_record([*cells, prediction])
    print_unseen(unseen)  # only: categories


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


def read_lines__encoding(file):
    """Yield the lines of a file in UTF-8, or else in the training file's encoding."""
    data = file.read()
    try:
        text = data.decode("utf-8")
    except UnicodeDecodeError:
        text = data.decode(ENCODING)
    for line in io.StringIO(text, newline=""):
        yield line.lstrip("\ufeff")


def read_records(lines):
    """Yield the line number and the cells of the header, and of each later record."""
    head = list(islice(lines, 100))
    # The header is the first of these lines to name the most of the model's columns.
    guesses = product(range(len(head) or 1), DELIMITERS)
    start, delimiter = max(guesses, key=lambda guess: count_names(head, *guess))
    if not count_names(head, start, delimiter):  # only: no_header
        start, delimiter, names = training_layout(head)  # only: no_header
        yield 0, names  # only: no_header
    lines = chain(head[start:], lines)
    lines = single_spaced(lines) if delimiter == " " else lines  # only: aligned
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
    lines = single_spaced(lines) if delimiter == " " else lines  # only: aligned
    cells = next(csv.reader(lines, delimiter=delimiter), [])
    return len(COLUMNS.keys() & column_names(cells))


def training_layout(lines):
    """Return the first record's position, delimiter and names, for lack of a header."""
    lines = list(single_spaced(lines))  # only: aligned
    for start, delimiter in product(range(TITLE_ROWS + 1), DELIMITERS):
        width = len(next(csv.reader(lines[start:], delimiter=delimiter), []))
        if width in NAMES_BY_WIDTH:
            return start, delimiter, list(NAMES_BY_WIDTH[width])
    raise ValueError(f"it must have a header, or else {max(NAMES_BY_WIDTH)} columns")


def single_spaced(lines):
    """Yield the lines with one space for each run of white space outside quotes."""
    for line in lines:
        yield " ".join(re.findall(r'(?:"[^"]*")+|[^ \t\r\n]+', line))


def column_names(header):
    """Return the model's names for a header's cells, ignoring case and outer spaces."""
    if header == TRAINING_HEADER:  # only: renamed
        return TRAINING_NAMES  # only: renamed
    names = [cell if cell in COLUMNS else cell.strip(" ") for cell in header]
    absent = {name.casefold(): name for name in COLUMNS if name not in names}
    return [absent.get(name.casefold(), name) for name in names]


def column_names__exact_case(header):
    """Return the model's names for a header's cells, ignoring outer spaces."""
    if header == TRAINING_HEADER:  # only: renamed
        return TRAINING_NAMES  # only: renamed
    return [cell if cell in COLUMNS else cell.strip(" ") for cell in header]
