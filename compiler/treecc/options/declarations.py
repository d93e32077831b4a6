"""Declares an option as a dataclass field, from which its checks and its flag follow."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any

from treecc.errors import TreeccError, option_name, unknown_name


@dataclass(frozen=True)
class Declaration:
    """What one option takes, and how the command line presents it."""

    # A flag of the type `list` or `dict` may be repeated, and a `dict` takes KEY=VALUE pairs.
    # The type `object` accepts any value.
    type: type
    help: str
    metavar: str | None = None
    choices: Sequence[str] = ()
    minimum: int = 0
    flag: str | None = None  # by default the keyword with hyphens, such as --max-depth
    # Turns the flag's text, or all its texts if it is repeatable, into the option's value.
    parse: Callable[[Any], Any] | None = None

    def checked(self, name: str, value: Any) -> Any:
        """Return `value`, as a tuple of texts if the type is `list`. Refuse one that is invalid."""
        if self.type is list:
            if value is None:
                return ()
            is_single = isinstance(value, str) or not isinstance(value, Iterable)
            return tuple(map(str, [value] if is_single else value))
        if value is None:
            return None
        wanted = None
        if self.choices:
            is_custom_function = self.type is object and callable(value)
            if value not in self.choices and not is_custom_function:
                raise unknown_name(name, value, self.choices)
        elif self.type is int:
            if not (isinstance(value, numbers.Integral) and int(value) >= self.minimum):
                wanted = f"a whole number from {self.minimum} up, not {value!r}"
        elif self.type is float:
            if not (isinstance(value, numbers.Real) and self.minimum <= float(value) < math.inf):
                wanted = f"a number from {self.minimum} up, not {value!r}"
        elif self.type is str and not isinstance(value, str):
            wanted = f"text, not {type(value).__name__}"
        if wanted:
            raise TreeccError(f"{option_name(name)} must be {wanted}")
        return value


def declare(kind: type, help: str, metavar: str | None = None, **more: Any) -> Any:
    """Return the dataclass field of an option. `more` is its `default`, and `Declaration`'s fields.

    Without a default, None leaves the setting to the data or to the algorithm.
    """
    default = more.pop("default", () if kind is list else None)
    return field(default=default, metadata={Declaration: Declaration(kind, help, metavar, **more)})


@cache
def declarations(options: type) -> Mapping[str, Declaration]:
    """Return the declaration of each option of a dataclass, by keyword."""
    return {f.name: f.metadata[Declaration] for f in fields(options) if f.metadata}


def check_declared(options: Any) -> None:
    """Check each declared field of a dataclass, and replace it with its checked value."""
    group: type = type(options)
    for name, declaration in declarations(group).items():
        object.__setattr__(options, name, declaration.checked(name, getattr(options, name)))


def checked_by_column(
    name: str, given: Any, wanted: str, is_valid: Callable[[Any], bool]
) -> dict[str, Any]:
    """Return an option that maps columns to values. `wanted` describes a valid value in words."""
    if not isinstance(given, Mapping | None):
        raise TreeccError(f"{option_name(name)} must map each column to {wanted}, not {given!r}")
    for column, value in (given or {}).items():
        if not is_valid(value):
            raise TreeccError(f"{option_name(name)} of {column!r} must be {wanted}, not {value!r}")
    return {str(column): value for column, value in (given or {}).items()}


def check_names(keywords: Mapping[str, Any], *options: type) -> None:
    """Refuse a keyword that none of these dataclasses declares."""
    known = [name for group in options for name in declarations(group)]
    for name in keywords:
        if name not in known:
            raise unknown_name("option", name, known)


def fields_of(options: type, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keywords that are fields of a dataclass and are not None."""
    names = (f.name for f in fields(options))
    return {name: keywords[name] for name in names if keywords.get(name) is not None}
