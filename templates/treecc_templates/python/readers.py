"""The functions that read a cell in predict.py. A program gets those that it uses."""

# This is the text of generated code, which runs on Python 3.8. Its imports are taken by the line.
# ruff: noqa: I001
# mypy: ignore-errors

import json  # noqa: F401
import math
import re
from contextlib import suppress
from datetime import datetime
from datetime import timedelta
from datetime import timezone
from functools import partial  # noqa: F401
from numbers import Integral
from numbers import Number

# Each program defines these for itself.
AMBIGUOUS_YEARS = CATEGORIES = COLUMNS = ISO_8601 = None
MISSING_CATEGORIES = MISSING_WORDS = YES_NO_WORDS = None

# --------------------------------------------------------------------------------------


def read(row, name):
    """Return a cell's value, using the reader that COLUMNS gives for its column."""
    return COLUMNS[name](row, name)


def read__strict(row, name):
    """Return a cell's value. Refuse a missing value or an unseen category."""
    value = COLUMNS[name](row, name)
    if is_missing(value):
        raise ValueError(f"column {name!r}: the value is missing")
    if is_unseen(name, value):
        raise ValueError(f"column {name!r}: {row[name]!r} was not seen in training")
    return value


def number(row, name):
    """Return a cell as a float, or NaN if it is missing."""
    try:
        return float(row[name])
    except (TypeError, ValueError, OverflowError):
        if cell_text(row, name).strip(" \t").lower() in MISSING_WORDS:
            return math.nan
    raise ValueError(f"column {name!r}: {row[name]!r} is not a number")


def formatted_number(row, name, pattern, thousands=""):
    """Return a cell as a float. Text must be written as in the training table."""
    text = cell_text(row, name).strip(" \t").lower()
    if text in MISSING_WORDS or not isinstance(row[name], str):
        return number(row, name)
    if not re.fullmatch(pattern, text):
        raise ValueError(f"column {name!r}: {row[name]!r} is not a number")
    return float(text.replace(thousands, "").replace(",", "."))


def quantity(row, name, pattern, thousands="", unit=None, accounting=False, special=()):
    """Return a cell such as $1,200.50 or 8.9% as a float. The unit is optional."""
    text = cell_text(row, name).strip(" \t")
    if text.lower() in MISSING_WORDS or not isinstance(row[name], str):
        return number(row, name)
    if text in special:
        return special[text]
    exponent = ""
    with_unit = unit and re.fullmatch(unit, text)
    if with_unit:
        before, symbol, after = with_unit.groups()
        text = before.rstrip(" ") + after.lstrip(" ")
        exponent = "e-2" if symbol == "%" else ""  # dividing by 100 would round twice
    if accounting:  # (5) and 5- are negative
        text = re.sub(r"^\((.*)\)\Z|^(.*)-\Z", r"-\1\2", text)
    with suppress(ValueError):
        if re.fullmatch(pattern, text.lower()):
            return float(text.replace(thousands, "").replace(",", ".") + exponent)
    raise ValueError(f"column {name!r}: {row[name]!r} is not a number")


def flag(row, name, reader):
    """Return a cell as a float, with 1 for words such as true and 0 for false."""
    word = YES_NO_WORDS.get(cell_text(row, name).strip(" \t").lower())
    return float(word == "yes") if word else reader(row, name)


def unless_missing(row, name, reader, texts=(), values=(), missing=math.nan):
    """Return a cell's value, or `missing` if it is one of the column's own codes."""
    if isinstance(row[name], str) and row[name].strip(" \t") in texts:
        return missing
    value = reader(row, name)
    return missing if value in values else value


def category(row, name):
    """Return a cell as trimmed lower-case text, or None if it is missing."""
    return cell_text(row, name).strip(" ").lower() or None


def category__missing_categories(row, name):
    """Return a cell as trimmed lower-case text, or None if it is missing."""
    text = cell_text(row, name).strip(" ")
    return None if text in MISSING_CATEGORIES else text.lower()


def yes_or_no(row, name):
    """Return a cell as `category` does, with "yes" for true and "no" for false."""
    value = category(row, name)
    return YES_NO_WORDS.get(value, value)


def exact_category(row, name):
    """Return a cell as text, in which case and spaces count, or None if missing."""
    return cell_text(row, name) or None


def true_or_false(row, name):
    """Return "yes" for a true cell, "no" for a false one, or None if it is missing."""
    text = cell_text(row, name).lower()
    return YES_NO_WORDS.get(text, text or None)


def spelled_category(row, name, exact=(), any_case=(), keep_spaces=False):
    """Return the category that a cell stands for, or None if it is missing."""
    text = cell_text(row, name) if keep_spaces else cell_text(row, name).strip(" ")
    if text in exact:
        return exact[text]
    if text.lower() in any_case:
        return any_case[text.lower()]
    return text or None


def numeric_category(row, name, reader, words=()):
    """Return a category that is a number, or None if it is missing."""
    text = cell_text(row, name).strip(" ").lower()
    if re.fullmatch("[-+]?[0-9]{1,400}", text):
        return int(text)  # a float would round a long code
    if text in words:
        return words[text]
    if "\t" in text:  # which is trimmed from a number, but not from a category
        return None if text == "\t" else text
    try:
        value = reader(row, name)
    except ValueError:
        return text  # which equals no category
    return None if math.isnan(value) else value


def days_since_1970(row, name, date_format=None, first_year=None):
    """Return a date as a number of days, or NaN if it is missing."""
    moment = date_and_time(row, name, date_format, first_year)
    if moment is None:
        return math.nan
    return float(moment.toordinal() - datetime(1970, 1, 1).toordinal())


def microseconds_since_1970(row, name, date_format=None, first_year=None, in_utc=False):
    """Return a timestamp as a number of microseconds, or NaN if it is missing."""
    moment = date_and_time(row, name, date_format, first_year)
    if moment is None:
        return math.nan
    elapsed = moment.replace(tzinfo=None) - datetime(1970, 1, 1)
    if in_utc and moment.tzinfo:
        elapsed -= moment.utcoffset()
    return float(elapsed // timedelta(microseconds=1))


def date_and_time(row, name, date_format, first_year):
    """Return a cell as a datetime, or None if it is missing."""
    cell, text = row[name], cell_text(row, name).strip(" \t")
    if text.lower() in MISSING_WORDS:
        return None
    if isinstance(cell, datetime):
        return cell
    moment = None
    if date_format and isinstance(cell, str):
        moment = from_format(text, date_format, first_year)
    if moment is None and not isinstance(cell, Number):
        moment = from_iso_8601(text)
    if moment is None:
        raise ValueError(f"column {name!r}: {cell!r} is not a date")
    return moment


def from_format(text, date_format, first_year):
    """Return the datetime that text in a strptime format stands for, or None."""
    try:
        moment = datetime.strptime(text, date_format)
        if "%y" in date_format and first_year:
            return moment.replace(year=first_year + (moment.year - first_year) % 100)
    except ValueError:
        return None
    first, last = AMBIGUOUS_YEARS
    return None if "%y" in date_format and first <= moment.year <= last else moment


def from_iso_8601(text):
    """Return the datetime that ISO 8601 text stands for, or None."""
    # Before Python 3.11, datetime.fromisoformat reads few of these forms.
    match = re.fullmatch(ISO_8601, text, re.IGNORECASE)
    if not match:
        return None
    *fields, fraction, sign, hours, minutes, seconds = match.groups("0")
    offset = timedelta(hours=int(hours), minutes=int(minutes), seconds=int(seconds))
    try:
        zone = timezone(-offset if sign == "-" else offset)
        return datetime(*map(int, fields), int(fraction[:6].ljust(6, "0")), zone)
    except ValueError:  # such as 30 February
        return None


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


def is_missing(value):
    """Return whether a reader gave None or NaN."""
    return value is None or (isinstance(value, float) and math.isnan(value))


def is_unseen(name, value):
    """Return whether a reader gave a category that training never saw."""
    return name in CATEGORIES and value is not None and value not in CATEGORIES[name]
