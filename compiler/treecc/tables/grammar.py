"""In which style a text column writes its numbers, dates or words. `ir.parsing` defines each."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from treecc.errors import TreeccError, option
from treecc.ir import Feature, Kind, ParseOptions
from treecc.ir.features import BOOLEAN_WORDS
from treecc.ir.parsing import AMBIGUOUS_YEARS, ISO_8601, number_pattern, parse_cell
from treecc.tables.conversion import (
    FIRST_CELLS,
    cast_text,
    holds_text,
    is_na_token,
    parse_datetimes,
    text_bytes,
    whole_cell,
)


class NumberStyle(NamedTuple):
    decimal: str
    thousands: str = ""

    @property
    def example(self) -> str:
        return f"1{self.thousands}234{self.decimal}5"

    @property
    def pattern(self) -> str:
        """What every number in this style matches, in a syntax that `re` and Arrow share."""
        parsing = ParseOptions(decimal_comma=self.decimal == ",", thousands=self.thousands)
        return whole_cell(number_pattern(parsing))


PLAIN, _COMMA = NumberStyle("."), NumberStyle(",")
_NUMBER_STYLES = (
    PLAIN,
    _COMMA,
    NumberStyle(".", ","),
    NumberStyle(",", "."),
    *(NumberStyle(mark, gap) for mark in ".," for gap in " \xa0\u202f'’"),
)
LEADING_ZERO = "^0[0-9]+$"  # 007 is a code
ANY_NUMBER = re.compile(r"[-+]?(?:[.,]?\d[\d.,'’ \xa0\u202f]*(?:[eE][-+]?\d+)?|(?i:inf|infinity))")
# As accountants and typesetters have it.
_ODD_NEGATIVE = re.compile(r"\([$€£¥₹]?\d[\d.,]*\)|[−–]\d[\d.,]*|\d[\d.,]*-")
_WITH_UNIT = re.compile(
    r"-?[$€£¥₹] ?-?\d[\d.,]*|-?\d[\d.,]*(?:\s?[%$€£¥₹]|\s[^\W\d]{1,4}|[kcm]?[gm])"
    f"|{_ODD_NEGATIVE.pattern}"
)

_ISO_TIME, _ISO_OFFSET = "(?i)[T ]", "(?i)[T ].*[-+Z]"  # in text that is ISO 8601
_DAYS = (
    *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%d/%m/%y", "%m/%d/%y"),
    *("%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d", "%Y年%m月%d日"),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y"),
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
DATE_FORMATS = tuple(day + time for day in _DAYS for time in _TIMES)
LIKE_A_DATE = re.compile(r"\d{1,4}[-/. 年]\w{1,9}[-/. 月]\d{1,4}|[A-Za-z]{3,9} \d{1,2}, \d{4}")
_TIME_FIELDS = ("%H", "%I", "%M", "%S", "%X", "%c")

_LETTERS, _LONG_WORD = re.compile(r"[^\W\d_]+"), re.compile(r"[^\W\d_]{3}")
_DOUBLED_LETTERS = re.compile(r"(?:(.)\1+)+")  # genotypes and ratings: Aa, AaBb, Aaa
_SERIAL = re.compile(r"[^\W\d_]\d|\d[^\W\d_]")  # letters that touch digits: aB3

FEW_VALUES = 10  # so few different numbers may well be codes, like 2, 3, 4 and "5more"
_MAX_OTHER_SHARE = 0.05
_MIN_DATE_SHARE = 0.9


def split_na_tokens(text: Any) -> tuple[list[str], Any]:
    """The NA tokens that Arrow text holds, and the rest of its cells."""
    is_na = is_na_token(text)
    if not pc.any(is_na).as_py():
        return [], text
    return pc.unique(text.filter(is_na)).to_pylist(), text.filter(pc.invert(is_na))


def plain_numbers(text: Any) -> NDArray[np.float64] | None:
    """Arrow text as numbers, with NaN for null, if all of it is in the plain style."""
    if (parsed := cast_text(text, pa.float64())) is None:
        return None
    numbers = parsed.to_numpy(zero_copy_only=False)
    return numbers if np.count_nonzero(np.isnan(numbers)) == text.null_count else None


def has_leading_zeros(text: Any) -> bool:
    """Whether Arrow text with no null or empty cell holds a code like 007."""
    return any(map(_chunk_has_leading_zeros, getattr(text, "chunks", [text])))


def _chunk_has_leading_zeros(text: Any) -> bool:
    # Matching a pattern is slow, so only the few cells that start with 0 and a digit are tried.
    ends, content = text_bytes(text)
    starts = ends[:-1]
    first, second = content.take(starts), content.take(starts + 1, mode="clip")
    suspects = (first == ord("0")) & (second >= ord("0")) & (np.diff(ends) > 1)
    return bool(suspects.any()) and _any_match(text.filter(suspects), LEADING_ZERO)


def fitting_styles(text: Any, is_plain: bool) -> list[NumberStyle]:
    """The simplest style for each decimal mark that reads every cell.

    `is_plain` comes from `plain_numbers`, since Arrow parses several times faster than it matches.
    """
    has_point = holds_text(text, ".")
    if is_plain and not has_point:
        return [PLAIN, _COMMA]
    styles = {".": PLAIN} if is_plain else {}
    # The grammar lets a stray point stand for a decimal comma, but that is no sign of the style.
    unlikely = (PLAIN, _COMMA) if has_point else (PLAIN,)
    for style in _NUMBER_STYLES:
        if (
            style not in unlikely
            and style.decimal not in styles
            and _all_match(text, style.pattern)
        ):
            styles[style.decimal] = style
    return list(styles.values())


def file_decimal_mark(columns: Mapping[str, Sequence[NumberStyle]]) -> str | None:
    """The mark shown by the columns that can be read in one way only, if they agree."""
    marks = {styles[0].decimal for styles in columns.values() if len(styles) == 1}
    return marks.pop() if len(marks) == 1 else None


def choose_style(
    name: str, text: Any, styles: Sequence[NumberStyle], mark: str | None, delimiter: str | None
) -> NumberStyle:
    """Settle a column whose cells, like 1,234, may be readable with either decimal mark."""
    by_mark = {style.decimal: style for style in styles}
    if len(styles) == 1 or mark is not None:
        return by_mark.get(mark or "", styles[0])
    if delimiter in (",", None) or styles[0].thousands == styles[1].thousands:
        return by_mark["."]
    simple = next(style for style in styles if not style.thousands)
    if (simple == PLAIN) != (delimiter == ";") or _all_match(text, "[.]"):
        return simple
    example = text.filter(pc.match_substring_regex(text, "[.,]"))[0].as_py()
    raise TreeccError(
        f"column {name!r}: {example!r} could have a decimal mark or a thousands separator; "
        f"give {option('decimal', '.')} or {option('decimal', ',')}"
    )


def check_not_numbers(name: str, counts: Mapping[str, int], notes: list[str]) -> None:
    """Refuse to take what is plainly a quantity for categories; point out doubtful cases."""
    n_cells = sum(counts.values())
    numbers = [text for text in counts if ANY_NUMBER.fullmatch(text)]
    amounts = [text for text in counts if _WITH_UNIT.fullmatch(text)]
    n_other = n_cells - sum(counts[text] for text in numbers + amounts)
    if n_other * 2 > n_cells or not (numbers or amounts):
        return
    other = next((text for text in counts if not ANY_NUMBER.fullmatch(text)), None)
    is_quantity = len(numbers + amounts) > FEW_VALUES or any(
        "." in text or "," in text for text in numbers + amounts
    )
    if other is None:
        notes.append(f"Column {name!r} is read as categories: its numbers are not in one style.")
    elif not is_quantity or n_other > max(1, n_cells * _MAX_OTHER_SHARE):
        notes.append(f"Column {name!r} is read as categories: {other!r} is not a number.")
    else:
        way_out = f"Give {option('missing', other)}"
        if _ODD_NEGATIVE.fullmatch(other):
            way_out = "Write negative numbers with a plain - in front"
        elif other in amounts:
            way_out = "Remove the unit or symbol"
        raise TreeccError(
            f"column {name!r} holds numbers, but {other!r} is not one. {way_out} to read it as "
            f"numbers, or give {option('categorical', name)} or {option('ignore', name)}"
        )


def date_feature(name: str, text: Any, given_format: str | None) -> Feature | None:
    """The feature for Arrow text without missing cells, if all of them are dates."""
    first = text[0].as_py()
    if given_format and _parses(first, given_format):
        return _with_format(name, given_format)
    if not LIKE_A_DATE.match(first):
        return None
    # Arrow reads the usual forms of ISO 8601 several times faster than it matches them.
    is_local = cast_text(text, pa.timestamp("us")) is not None
    is_usual = is_local or cast_text(text, pa.timestamp("us", "UTC")) is not None
    if is_usual or _all_match(text, whole_cell(ISO_8601)):
        if not _any_match(text, _ISO_TIME):
            return Feature(name, Kind.DATE)
        zone = "UTC" if not is_local and _any_match(text, _ISO_OFFSET) else None
        return Feature(name, Kind.TIMESTAMP, time_zone=zone)
    formats = [form for form in DATE_FORMATS if _parses(first, form)]
    unique = pc.unique(text) if formats else text
    formats = [form for form in formats if _all_parse(unique, form)]
    for other in formats[1:]:
        for cell in unique.to_pylist():
            if datetime.strptime(cell, formats[0]) != datetime.strptime(cell, other):
                raise TreeccError(
                    f"column {name!r}: the date {cell!r} could have its day or its month first; "
                    f"give {option('date_format', formats[0])} or {option('date_format', other)}"
                )
    return _with_format(name, formats[0]) if formats else None


def other_date_format(feature: Feature, cells: Sequence[str]) -> str | None:
    """The format of dates that are not in the feature's own, if they cannot be misread in it."""
    try:
        found = date_feature(feature.name, pa.array(cells), None)
    except TreeccError:  # the day or the month could come first
        return None
    form, own = found and found.parsing.date_format, feature.parsing.date_format or ""
    if not form or re.search("%m.*%y", form):  # 25/12/24 could start with its year
        return None
    orders = {match[0] for each in (form, own) if (match := re.match("%[dm](?=.%[dm])", each))}
    return form if len(orders) < 2 else None


def way_out(feature: Feature, cell: str) -> str:
    """What a user can do about text that is not of its column's type."""
    text, form = cell.strip(" "), feature.parsing.date_format or ""
    if "%y" in form and _parses(text, form):
        year = datetime.strptime(text, form).year
        if year in AMBIGUOUS_YEARS:
            return (
                f"its year is ambiguous: {year - 100} or {year}. Write the years with four digits, "
                f"or train with {option('ignore', feature.name)}"
            )
    if feature.time_unit and any(map(str.isdigit, text)):
        return f"if the dates are in another format, give {option('date_format')}"
    if ANY_NUMBER.fullmatch(text):
        return (
            "if this table writes numbers in another way, "
            f"give {option('decimal', ',')} or {option('decimal', '.')}"
        )
    return f"if it stands for a missing value, give {option('missing', cell)}"


def is_like_a_quantity(text: str) -> bool:
    """Whether a trimmed cell looks like a number, an amount or a date."""
    return bool(ANY_NUMBER.fullmatch(text) or LIKE_A_DATE.match(text) or _WITH_UNIT.fullmatch(text))


def case_variants(counts: Mapping[str, int]) -> dict[str, str]:
    """The usual spelling of each word that a column also has in another case. Codes stay apart."""
    groups: dict[str, list[str]] = {}
    for text in counts:
        groups.setdefault(text.lower(), []).append(text)
    if len(groups) == len(counts):
        return {}
    has_words = any(map(_LONG_WORD.search, groups))  # or else Co and CO may be two codes
    usual: dict[str, str] = {}
    for lowered, texts in groups.items():
        if len(texts) > 1 and (has_words or lowered in BOOLEAN_WORDS) and _is_one_word(texts):
            kept = min(texts, key=lambda text: (-counts[text], text))
            feature = Feature("", Kind.CATEGORY, (kept,), ParseOptions(ignore_case=True))
            # Only what the model will read as that category may be trained as it.
            usual |= {t: kept for t in texts if t != kept and parse_cell(feature, t) == kept}
    return usual


def _is_one_word(spellings: Sequence[str]) -> bool:
    longest = max(_LETTERS.findall(spellings[0].lower()), key=len, default="")
    if len(longest) < 2 or _DOUBLED_LETTERS.fullmatch(longest) or _SERIAL.search(spellings[0]):
        return False
    runs = (run for text in spellings for run in _LETTERS.findall(text))
    # PayPal is a word, but so short a jumble as aBc is a code.
    return len(longest) > 4 or all(run.isupper() or run[1:] == run[1:].lower() for run in runs)


def check_not_dates(name: str, cells: list[str]) -> None:
    """Refuse to take for categories a column of dates with a few other cells or mixed formats."""
    dated = [cell for cell in cells if LIKE_A_DATE.match(cell)]
    if len(dated) < max(3, min(len(cells) - 1, len(cells) * _MIN_DATE_SHARE)):
        return
    for form in DATE_FORMATS:
        if _parses(dated[0], form) and _parses(dated[-1], form):
            other = next((cell for cell in cells if not _parses(cell, form)), None)
            raise TreeccError(
                f"column {name!r} holds dates like {dated[0]!r}, but {other!r} is not one. "
                f"Give {option('missing', other)}, {option('date_format')}, "
                f"or {option('categorical', name)}"
            )


def _all_parse(text: Any, date_format: str) -> bool:
    def each_parses(cells: Any) -> bool:
        return all(_parses(cell, date_format) for cell in cells.to_pylist())

    return each_parses(text[:FIRST_CELLS]) and (
        len(text) <= FIRST_CELLS
        or parse_datetimes(text, date_format) is not None
        or each_parses(text)
    )


def _parses(cell: str, date_format: str) -> bool:
    try:
        datetime.strptime(cell, date_format)
    except Exception:  # a malformed format raises re.error
        return False
    return True


def _with_format(name: str, date_format: str) -> Feature:
    feature = Feature(name, Kind.DATE, parsing=ParseOptions(date_format=date_format))
    if not any(field in date_format for field in _TIME_FIELDS):
        return feature
    return replace(feature, kind=Kind.TIMESTAMP, time_zone="UTC" if "%z" in date_format else None)


def _all_match(text: Any, pattern: str) -> bool:
    """Whether every cell of Arrow text that is not null matches."""
    # Python keeps its compiled patterns, so it finds an early misfit sooner than Arrow starts.
    if any(cell and not re.search(pattern, cell) for cell in text[:FEW_VALUES].to_pylist()):
        return False
    return all(pc.all(matches, min_count=0).as_py() for matches in _matches(text, pattern))


def _any_match(text: Any, pattern: str) -> bool:
    return any(pc.any(matches).as_py() for matches in _matches(text, pattern))


def _matches(text: Any, pattern: str) -> Iterator[Any]:
    """The first cells apart from the rest, which they may make needless."""
    parts = text[:FIRST_CELLS], text[FIRST_CELLS:]
    return (pc.match_substring_regex(part, pattern) for part in parts if len(part))
