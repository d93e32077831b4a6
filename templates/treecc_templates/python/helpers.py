"""The helpers of predict.py. A program gets those below the line that it uses."""

# This is the text of generated code, which runs on Python 3.8. Its imports are taken by the line.
# ruff: noqa: B905, I001, PTH123
# mypy: ignore-errors

import argparse
import csv
import gzip
import io
import json  # noqa: F401
import math
import re
import signal
import sys
import zlib
from bisect import bisect_left
from collections import Counter
from datetime import datetime
from datetime import timedelta
from datetime import timezone
from functools import partial
from functools import reduce
from itertools import chain
from itertools import cycle
from itertools import islice
from numbers import Integral
from numbers import Number
from operator import add

# Each program defines these for itself.
AMBIGUOUS_YEARS = BOOLEAN_WORDS = ISO_8601 = NO_VALUE = TOTALS_WORD = None
CATEGORIES = COLUMNS = EXACT_NAMES = NAMES = None
BASE_SCORES = COSTS = CUTOFFS = DIVISOR = SLOTS = TREES = UNSEEN = None
CHILDREN = CODES = CUTS = MISSING_CHILDREN = SPLIT_IDS = SPLIT_INPUTS = STARTS = None
LEAF_IDS = LEAF_OUTCOMES = OUTCOMES = None

# --------------------------------------------------------------------------------------


def find_leaves(row):
    try:
        cells = {name: parse(row[name]) for name, parse in COLUMNS.items()}
    except (KeyError, ValueError):  # which matters only if a test asks for that cell
        cells = Cells(row)
    return [tree(cells) for tree in TREES]


def walk(node, cells, splits=None):
    """Follows the tables to a leaf. As `if`s, this model would be slow to load."""
    while node >= 0:
        if splits is not None:
            splits.append(node)
        name = NAMES[SPLIT_INPUTS[node]]
        value, start = cells[name], STARTS[node]
        if name in CODES:
            value = CODES[name].get(value, -1)
        if value <= CUTS[start]:
            node = CHILDREN[start]
        elif value > CUTS[start]:
            node = CHILDREN[bisect_left(CUTS, value, start, STARTS[node + 1] - 1)]
        else:  # a missing value fails every test
            node = MISSING_CHILDREN[node]
    return OUTCOMES[LEAF_OUTCOMES[~node]], LEAF_IDS[~node]


def numbered(categories):
    codes = {category: code for code, category in enumerate(categories)}
    return {**codes, None: math.nan}


def add_up(leaves):
    # In order: sum() rounds differently from one Python to the next.
    scores = list(BASE_SCORES)
    for slot, (value, _) in zip(cycle(SLOTS), leaves):
        scores[slot] += value
    return [score / DIVISOR for score in scores]


def add_rows(leaves):
    # In order: sum() rounds differently from one Python to the next.
    by_score = zip(BASE_SCORES, *[values for values, _ in leaves])
    return [reduce(add, values) / DIVISOR for values in by_score]


def softmax(scores):
    """Of the scores 0 and s, the second share is the logistic function of s."""
    highest = max(scores)
    powers = [math.exp(score - highest) for score in scores]
    total = sum(powers)
    return [power / total for power in powers]


def apply_costs(probabilities):
    return [share * cost for share, cost in zip(probabilities, COSTS)]


def apply_cutoffs(probabilities):
    """The first label to reach its cut-off wins. One that falls short cannot."""
    ranks = list(probabilities)
    for label, cutoff in enumerate(CUTOFFS):
        if cutoff is not None:
            if ranks[label] >= cutoff:
                ranks[label] = math.inf
                break
            ranks[label] = -1
    return ranks


def first_highest(scores):
    return scores.index(max(scores))


def last_highest(scores):
    return len(scores) - 1 - scores[::-1].index(max(scores))


def last_score(scores):
    return scores[-1]


def exp_score(scores):
    return math.exp(scores[0])


def expm1_score(scores):
    return math.expm1(scores[0])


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


def retrace_walk(root, cells):
    splits, tests = [], []
    _, leaf = walk(root, cells, splits)
    for split in splits:
        name = NAMES[SPLIT_INPUTS[split]]
        thresholds = CUTS[STARTS[split] : STARTS[split + 1] - 1]
        tests.append(describe(name, cells[name], thresholds))
    return leaf, [*(SPLIT_IDS[split] for split in splits), leaf], tests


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


def strictly(parsers):
    return {name: partial(as_known, parse) for name, parse in parsers.items()}


def as_known(parse, cell):
    value = parse(cell)
    if is_missing(value):
        raise ValueError("the value is missing")
    if value is UNSEEN:
        raise ValueError(f"{cell!r} was not seen in training")
    return value


def unless_missing(cell, parse, texts=(), values=()):
    """For a column that has its own spellings of missing."""
    value = parse(None if isinstance(cell, str) and cell.strip(" ") in texts else cell)
    return parse(None) if value in values else value


def as_number(cell):
    try:
        return float(cell)
    except (TypeError, ValueError, OverflowError):
        if str(cell).strip(" ").lower() in NO_VALUE:
            return math.nan
    raise ValueError(f"{cell!r} is not a number")


def numeric(row, name):
    try:
        return float(row[name])
    except (TypeError, ValueError, OverflowError):
        if str(row[name]).strip(" ").lower() in NO_VALUE:
            return math.nan
    raise ValueError(f"column {name!r}: {row[name]!r} is not a number")


def as_styled_number(cell, pattern, thousands=""):
    if isinstance(cell, str) and (text := cell.strip(" ").lower()) not in NO_VALUE:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"{cell!r} is not a number")
        cell = text.replace(thousands, "").replace(",", ".")
    return as_number(cell)


def as_flag(cell, parse):
    return parse(BOOLEAN_WORDS.get(str(cell).strip(" ").lower(), cell))


def as_code(cell, parse, known=(), words=()):
    """A category that is a number."""
    text = str(cell).strip(" ").lower()
    try:
        # A float would round a long code.
        value = int(text) if re.fullmatch("[-+]?[0-9]{1,400}", text) else parse(cell)
    except ValueError:
        return dict(words).get(text, UNSEEN)
    if value in known:
        return int(value) if value % 1 == 0 else value
    return None if is_missing(value) else UNSEEN


def category(row, name):
    return as_text(row[name]).strip(" ").lower() or None


def as_text(cell):
    if isinstance(cell, str):
        return cell
    if isinstance(cell, Number) and not isinstance(cell, Integral):  # 3.0 is "3"
        cell = int(float(cell)) if float(cell).is_integer() else float(cell)
    return "" if str(cell) in ("None", "nan", "<NA>", "NaT") else str(cell)


def in_any_case(categories):
    known = {"": None, **{text.lower(): text for text in categories}}
    return lambda cell: known.get(as_text(cell).strip(" ").lower(), UNSEEN)


def as_category(cell, any_case=(), exact=(), keep_spaces=False):
    text = as_text(cell) if keep_spaces else as_text(cell).strip(" ")
    if text in exact:
        return exact[text]
    if text.lower() in any_case:
        return any_case[text.lower()]
    return UNSEEN if text else None


def words_for(false, true):
    return {word: true if truth else false for word, truth in BOOLEAN_WORDS.items()}


def as_date(cell, layout=None):
    """As ISO 8601 text, which sorts as dates do."""
    moment = as_datetime(cell, layout)
    return moment.date().isoformat() if moment else NoDate("nan")


def as_timestamp(cell, layout=None, in_utc=False):
    """As ISO 8601 text, which sorts as timestamps do."""
    if not (moment := as_datetime(cell, layout)):
        return NoDate("nan")
    try:
        if in_utc and moment.tzinfo:
            moment -= moment.utcoffset()
    except OverflowError:
        raise ValueError(f"{cell!r} is not a date") from None
    return datetime.isoformat(moment.replace(tzinfo=None), " ")


class NoDate(float):
    """A missing date fails every test, as NaN does among numbers."""

    def __le__(self, threshold):
        return False

    __gt__ = __le__


def as_datetime(cell, layout):
    text = str(cell).strip(" ")
    if text.lower() in NO_VALUE:
        return None
    if isinstance(cell, datetime):
        return cell
    if layout and isinstance(cell, str):
        try:
            moment = datetime.strptime(text, layout)
        except ValueError:
            pass
        else:
            first, last = AMBIGUOUS_YEARS  # these could as well be a century earlier
            if "%y" not in layout or not first <= moment.year <= last:
                return moment
    try:
        if not isinstance(cell, Number):
            return from_iso_8601(text)
    except ValueError:
        pass
    raise ValueError(f"{cell!r} is not a date")


def from_iso_8601(text):
    """Before Python 3.11, `datetime.fromisoformat` reads few of these forms."""
    if not (match := re.fullmatch(ISO_8601, text, re.IGNORECASE)):
        raise ValueError(text)
    *fields, fraction, sign, hours, minutes, seconds = match.groups("0")
    offset = timedelta(hours=int(hours), minutes=int(minutes), seconds=int(seconds))
    zone = timezone(-offset if sign == "-" else offset)
    return datetime(*map(int, fields), int(fraction[:6].ljust(6, "0")), zone)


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
