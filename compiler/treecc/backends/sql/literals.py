"""Names, text and numbers, written so that the engine reads back exactly the same."""

from __future__ import annotations

import csv
import math
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache

from treecc.backends.sql.dialects import SQLITE
from treecc.backends.sql.syntax import Dialect, EscapeStyle
from treecc.errors import TreeccError, option
from treecc.ir import Value

_UNWRITABLE = re.compile(r"[\x00\ud800-\udfff]")
TINY = 1e-280  # SQLite 3.40 loses digits below 1e-291
_TINY_SCALE = 2.0**-600


def identifier(dialect: Dialect, name: str) -> str:
    """Return a name in the engine's quotes, or raise an error if it cannot be one."""
    names = dialect.names
    if not name or _UNWRITABLE.search(name):
        where = "SQL"
    elif names.rule and re.search(names.rule.broken_by, name):
        where = f"{dialect.title}, where {names.rule.wording}"
    else:
        return names.quoted.format(_escaped(name, names.escapes))
    raise TreeccError(
        f"{name!r} cannot be a name in {where}; give it another with {option('columns')}"
    )


def qualified(dialect: Dialect, name: str) -> str:
    """Return the name of a table or view, such as `sales.orders`, with each part quoted."""
    return ".".join(identifier(dialect, part) for part in name_parts(name))


def name_parts(name: str) -> list[str]:
    """Split a name at its dots. A part that holds a dot is in double quotes."""
    return next(csv.reader([name], delimiter="."), None) or [name]


def folded(dialect: Dialect, name: str) -> str:
    """Return the name as the engine compares it with others."""
    if limit := dialect.names.significant_bytes:
        name = name.encode(errors="replace")[:limit].decode(errors="ignore")
    return name.lower() if dialect.names.ignore_case else name


def require_distinct(dialect: Dialect, names: Iterable[str], remedy: str) -> None:
    """Refuse column names that the engine would confuse. `remedy` is the option that helps."""
    seen: dict[str, str] = {}
    for name in names:
        first = seen.setdefault(folded(dialect, name), name)
        if first != name:
            limit = dialect.names.significant_bytes
            why = f"cuts names to {limit} bytes" if limit else "ignores case in names"
            raise TreeccError(
                f"{dialect.title} {why}, so it cannot tell column {first!r} from {name!r}; "
                f"use {option(remedy)}"
            )


def text(dialect: Dialect, content: str) -> str:
    """Return a text literal."""
    texts, special = dialect.texts, dialect.texts.special
    if _UNWRITABLE.search(content):
        raise TreeccError(
            f"SQL text cannot hold the NUL or lone surrogate in {content!r}; "
            "remove it from the training data"
        )
    if not re.search(special.pattern, content):
        form = texts.wide_literal if texts.wide_literal and not content.isascii() else texts.literal
        return form.format(_escaped(content, texts.escapes))
    if special.style is EscapeStyle.HEX:
        return special.literal.format(content.encode().hex())
    in_pieces = special.style is EscapeStyle.PIECES
    pieces = []
    # The split puts plain runs at the even positions, and special characters between them.
    for position, run in enumerate(re.split(f"({special.pattern})", content)):
        if not run:
            continue
        if position % 2:
            pieces.append(special.character.format(ord(run)))
        elif in_pieces:
            pieces.append(text(dialect, run))
        else:
            pieces.append(_escaped(run, texts.escapes))
    return f"({joined(dialect, pieces)})" if in_pieces else special.literal.format("".join(pieces))


def joined(dialect: Dialect, texts: Sequence[str], space: str = " ") -> str:
    """Return SQL that concatenates the texts. `space` goes before each but the first."""
    if len(texts) == 1:
        return texts[0]
    if operator := dialect.texts.concatenation:
        return f" {operator}{space}".join(texts)
    return f"CONCAT({f',{space}'.join(texts)})"


def number(dialect: Dialect, value: float) -> str:
    """Return a literal that the engine reads as exactly this double."""
    numbers = dialect.numbers
    if math.isinf(value):
        return ("-" if value < 0 else "") + (numbers.infinity or repr(sys.float_info.max))
    if not numbers.subnormals and abs(value) < sys.float_info.min:
        value = 0.0
    if dialect.name == SQLITE.name and 0 < abs(value) < TINY:
        return f"({digits(dialect, value / _TINY_SCALE)} * {digits(dialect, _TINY_SCALE)})"
    decimal = digits(dialect, value)
    if not numbers.suffix or "e" in decimal:
        return decimal
    return decimal.removesuffix(".0") + numbers.suffix


def threshold(dialect: Dialect, value: float) -> str:
    """Return a number to compare a double with.

    Every engine converts up to 15 digits exactly, so a short one need not be marked as a double.
    """
    decimal = digits(dialect, value + 0.0).removesuffix(".0") if math.isfinite(value) else ""
    is_short = re.fullmatch(r"-?[\d.]{1,15}", decimal)
    return decimal if is_short else number(dialect, value)


def digits(dialect: Dialect, value: float) -> str:
    """Return the shortest decimal that the engine is sure to read as `value`."""
    return _digits_for_sqlite(value) if dialect.name == SQLITE.name and value else repr(value)


@lru_cache(maxsize=1 << 14, typed=True)  # a forest repeats its thresholds and its shares
def _digits_for_sqlite(value: float) -> str:
    """Return `repr(value)`, or eighteen digits if SQLite might misread that.

    It rounds to 64 bits and then to 53, so a decimal that lies nearly half-way between two
    doubles can end up on the wrong one.
    """
    shortest = repr(value)
    spacing = math.ulp(math.nextafter(value, 0))
    error = abs(float(Decimal(shortest) - Decimal(value)))
    margin = 0.495 if 1e-9 < abs(value) < 1e22 else 0.4  # larger powers of ten are inexact too
    if error < margin * spacing:
        return shortest
    return f"{value:.18g}" if 1e-4 < abs(value) < 1e15 else f"{value:.17e}"


def value(dialect: Dialect, given: Value) -> str:
    """Return the literal for a label or a category of any type."""
    if isinstance(given, str):
        return text(dialect, given)
    if isinstance(given, bool):
        return dialect.boolean.format(word=str(given).upper(), digit=int(given))
    if isinstance(given, float):
        return number(dialect, given)
    bits = dialect.numbers.integer_bits
    if bits and not -(2 ** (bits - 1)) <= given < 2 ** (bits - 1):
        raise TreeccError(
            f"{dialect.title} integers have {bits} bits, too few for {given}; "
            "train with its column as text"
        )
    return str(given)


def array(dialect: Dialect, items: Iterable[str]) -> str:
    """Return SQL for an array of the expressions."""
    arrays = dialect.arrays
    return arrays.frame.format(arrays.separator.join(map(arrays.item.format, items)))


def constant_array(dialect: Dialect, numbers: Iterable[float]) -> str:
    """Return the literal for an array of doubles."""
    if frame := dialect.arrays.constant_frame:
        return frame.format(",".join(digits(dialect, item) for item in numbers))
    return array(dialect, (number(dialect, item) for item in numbers))


def element(dialect: Dialect, of: str, position: int) -> str:
    """Return SQL for an array's element, counted from zero."""
    return dialect.arrays.element.format(of, position, position + 1)


def _escaped(content: str, escapes: Mapping[str, str]) -> str:
    return content.translate(str.maketrans(dict(escapes)))
