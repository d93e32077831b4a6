"""The one exception that bad input raises, and warnings."""

from __future__ import annotations

import difflib
import logging
from collections.abc import Iterable
from functools import lru_cache

_MOST_NAMES_LISTED = 12


class TreeccError(ValueError):
    """Bad input or usage. The message names the cause and, where there is one, the way out."""


@lru_cache(maxsize=1024)
def warn_once(message: str) -> None:
    """Log a warning that a loop or a grid search would otherwise repeat."""
    logging.getLogger("treecc").warning("%s", message)


def unknown_name(what: str, name: object, known: Iterable[str]) -> TreeccError:
    """The error for a name that is not among `known`, suggesting the nearest one."""
    names = list(known)
    by_folded = {candidate.casefold(): candidate for candidate in names}
    close = difflib.get_close_matches(str(name).casefold(), by_folded, n=1)
    if close:
        return TreeccError(f"unknown {what} {name!r}; did you mean {by_folded[close[0]]!r}?")
    listed = ", ".join(map(repr, names[:_MOST_NAMES_LISTED]))
    more = ", ..." if len(names) > _MOST_NAMES_LISTED else ""
    return TreeccError(f"unknown {what} {name!r}; choose from {listed}{more}")
