"""Names, text and numbers, written so that the engine reads back exactly the same."""

from __future__ import annotations

import csv
import math
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache

from treecc.backends.sql.dialects import Dialect
from treecc.errors import TreeccError, option
from treecc.ir import Value

_UNWRITABLE = re.compile(r"[\x00\ud800-\udfff]")
TINY = 1e-280  # SQLite 3.40 loses digits below 1e-291
_TINY_SCALE = 2.0**-600


def identifier(dialect: Dialect, name: str) -> str:
    names = dialect.names
    if not name or _UNWRITABLE.search(name):
        where = "SQL"
    elif names.refused and re.search(names.refused[0], name):
        where = f"{dialect.title}, where {names.refused[1]}"
    else:
        return names.quotes[0] + _escaped(name, names.escapes) + names.quotes[1]
    raise TreeccError(
        f"{name!r} cannot be a name in {where}; give it another with {option('columns')}"
    )


def qualified(dialect: Dialect, name: str) -> str:
    return ".".join(identifier(dialect, part) for part in name_parts(name))


def name_parts(name: str) -> list[str]:
    """Of a table or view such as `sales.orders`. A part with a dot is in double quotes."""
    return next(csv.reader([name], delimiter="."), None) or [name]


def folded(dialect: Dialect, name: str) -> str:
    """The name as the engine compares it with others."""
    if limit := dialect.names.significant_bytes:
        name = name.encode(errors="replace")[:limit].decode(errors="ignore")
    return name.lower() if dialect.names.ignore_case else name


def require_distinct(dialect: Dialect, names: Iterable[str], remedy: str) -> None:
    """Refuse column names that the engine would confuse. `remedy` is the option that helps."""
    seen: dict[str, str] = {}
    for name in names:
        if (first := seen.setdefault(folded(dialect, name), name)) != name:
            limit = dialect.names.significant_bytes
            why = f"cuts names to {limit} bytes" if limit else "ignores case in names"
            raise TreeccError(
                f"{dialect.title} {why}, so it cannot tell column {first!r} from {name!r}; "
                f"use {option(remedy)}"
            )


def text(dialect: Dialect, content: str) -> str:
    texts = dialect.texts
    if _UNWRITABLE.search(content):
        raise TreeccError(f"SQL text cannot hold the NUL or lone surrogate in {content!r}")
    # Plain runs are at the even positions, and special characters between them.
    runs = re.split(f"({texts.special})", content)
    if len(runs) == 1:
        form = texts.literal if content.isascii() else texts.wide_literal or texts.literal
        return form.format(_escaped(content, texts.escapes))
    if texts.special_form == "hex":
        return texts.special_literal.format(content.encode().hex())
    plain = texts.literal if texts.special_form == "pieces" else "{0}"
    pieces = [
        texts.character.format(ord(run)) if odd % 2 else plain.format(_escaped(run, texts.escapes))
        for odd, run in enumerate(runs)
        if run
    ]
    if texts.special_form == "pieces":
        return f"({texts.join.join(pieces)})"
    return texts.special_literal.format("".join(pieces))


def joined(dialect: Dialect, texts: Sequence[str], space: str = " ") -> str:
    syntax = dialect.texts
    between = syntax.join.rstrip() + space
    return texts[0] if len(texts) == 1 else syntax.joined.format(between.join(texts))


def number(dialect: Dialect, value: float) -> str:
    numbers = dialect.numbers
    if math.isinf(value):
        return ("-" if value < 0 else "") + (numbers.infinity or repr(sys.float_info.max))
    if not numbers.subnormals and abs(value) < sys.float_info.min:
        value = 0.0
    if numbers.rounds_twice and 0 < abs(value) < TINY:
        return f"({digits(dialect, value / _TINY_SCALE)} * {digits(dialect, _TINY_SCALE)})"
    decimal = digits(dialect, value)
    if not numbers.suffix or "e" in decimal:
        return decimal
    return decimal.removesuffix(".0") + numbers.suffix


def threshold(dialect: Dialect, value: float) -> str:
    """A number to compare a double with. Every engine converts so few digits exactly."""
    decimal = digits(dialect, value + 0.0).removesuffix(".0") if math.isfinite(value) else ""
    is_short = re.fullmatch(r"-?[\d.]{1,15}", decimal)
    return decimal if is_short else number(dialect, value)


def digits(dialect: Dialect, value: float) -> str:
    """The shortest decimal that the engine is sure to read as `value`.

    SQLite rounds to 64 bits and then to 53, so a decimal that lies nearly half-way between two
    doubles can end up on the wrong one. Eighteen digits are never that far out.
    """
    return _digits_rounded_twice(value) if dialect.numbers.rounds_twice and value else repr(value)


@lru_cache(maxsize=1 << 14, typed=True)  # a forest repeats its thresholds and its shares
def _digits_rounded_twice(value: float) -> str:
    shortest = repr(value)
    spacing = math.ulp(math.nextafter(value, 0))
    error = abs(float(Decimal(shortest) - Decimal(value)))
    margin = 0.495 if 1e-9 < abs(value) < 1e22 else 0.4  # larger powers of ten are inexact too
    if error < margin * spacing:
        return shortest
    return f"{value:.18g}" if 1e-4 < abs(value) < 1e15 else f"{value:.17e}"


def value(dialect: Dialect, given: Value) -> str:
    if isinstance(given, str):
        return text(dialect, given)
    if isinstance(given, bool):
        return dialect.booleans[given]
    if isinstance(given, float):
        return number(dialect, given)
    bits = dialect.numbers.integer_bits
    if bits and not -(2 ** (bits - 1)) <= given < 2 ** (bits - 1):
        raise TreeccError(f"{dialect.title} integers have {bits} bits, too few for {given}")
    return str(given)


def array(dialect: Dialect, items: Iterable[str]) -> str:
    arrays = dialect.arrays
    return arrays.frame.format(arrays.separator.join(map(arrays.item.format, items)))


def constant_array(dialect: Dialect, numbers: Iterable[float]) -> str:
    if frame := dialect.arrays.constant_frame:
        return frame.format(",".join(digits(dialect, item) for item in numbers))
    return array(dialect, (number(dialect, item) for item in numbers))


def element(dialect: Dialect, of: str, position: int) -> str:
    return dialect.arrays.element.format(of, position, position + 1)


def _escaped(content: str, escapes: Mapping[str, str]) -> str:
    return content.translate(str.maketrans(dict(escapes)))
