"""The one exception that bad input raises, and how messages name an option."""

from __future__ import annotations

import difflib
import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

_MAX_NAMES_LISTED = 12

# Each keyword's flag, while a command runs.
_flags: ContextVar[Mapping[str, str] | None] = ContextVar("flags", default=None)


class TreeccError(ValueError):
    """Bad input or usage. The message names the cause and, where there is one, the way out."""


class UnknownNameError(TreeccError):
    """A column, label or option was named that does not exist."""

    name: object


@contextmanager
def options_as_flags(flags: Mapping[str, str]) -> Iterator[None]:
    """Make messages name options as the command line spells them."""
    token = _flags.set(flags)
    try:
        yield
    finally:
        _flags.reset(token)


def option_name(keyword: str) -> str:
    """Return an option's name for a message: `max_depth`, or `--max-depth` in a command."""
    flags = _flags.get()
    return keyword if flags is None else flags.get(keyword, "--" + keyword.replace("_", "-"))


def option(keyword: str, value: object = None) -> str:
    """Return an option as a user types it: `missing='n/k'`, or `--missing n/k` in a command."""
    name = option_name(keyword)
    if _flags.get() is None:
        return f"{name}=" if value is None else f"{name}={value!r}"
    return name if value is None or value is True else f"{name} {shlex.quote(str(value))}"


def unknown_name(what: str, name: object, known: Iterable[str]) -> UnknownNameError:
    """Return the error for a name that is not among `known`, suggesting the nearest one."""
    names = list(known)
    by_folded = {candidate.casefold(): candidate for candidate in names}
    if close := difflib.get_close_matches(str(name).casefold(), by_folded, n=1):
        hint = f"did you mean {by_folded[close[0]]!r}?"
    else:
        more = ", ..." if len(names) > _MAX_NAMES_LISTED else ""
        hint = f"choose from {', '.join(map(repr, names[:_MAX_NAMES_LISTED]))}{more}"
    error = UnknownNameError(f"unknown {what} {name!r}; {hint}")
    error.name = name
    return error
