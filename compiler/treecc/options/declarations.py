"""Declares an option as a dataclass field, from which its checks and its flag follow."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import field, fields
from functools import cache
from typing import Any, NamedTuple

from treecc.errors import TreeccError, option_name, unknown_name


class Declaration(NamedTuple):
    # `list` is a repeatable text, `dict` repeatable KEY=VALUE pairs, and `object` anything.
    type: type
    help: str
    metavar: str | None = None
    choices: Sequence[str] = ()
    minimum: int = 0

    def checked(self, name: str, value: Any) -> Any:
        if self.type is list:
            is_one = isinstance(value, str) or not isinstance(value, Iterable)
            return () if value is None else tuple(map(str, [value] if is_one else value))
        if value is None:
            return None
        wanted = None
        if self.choices:
            if value not in self.choices and not (self.type is object and callable(value)):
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
    """Without a `default`, None leaves the setting to the data or to the algorithm."""
    default = more.pop("default", () if kind is list else None)
    return field(default=default, metadata={Declaration: Declaration(kind, help, metavar, **more)})


@cache
def declarations(options: type) -> Mapping[str, Declaration]:
    return {f.name: f.metadata[Declaration] for f in fields(options) if f.metadata}


def check_declared(options: Any) -> None:
    group: type = type(options)
    for name, declaration in declarations(group).items():
        object.__setattr__(options, name, declaration.checked(name, getattr(options, name)))


def checked_by_column(
    name: str, asked: Any, wanted: str, fits: Callable[[Any], bool]
) -> dict[str, Any]:
    """An option that says one thing about each of some columns."""
    if not isinstance(asked, Mapping | None):
        raise TreeccError(f"{option_name(name)} must map each column to {wanted}, not {asked!r}")
    for column, value in (asked or {}).items():
        if not fits(value):
            raise TreeccError(f"{option_name(name)} of {column!r} must be {wanted}, not {value!r}")
    return {str(column): value for column, value in (asked or {}).items()}


def check_names(keywords: Mapping[str, Any], *options: type) -> None:
    known = [name for group in options for name in declarations(group)]
    for name in keywords:
        if name not in known:
            raise unknown_name("option", name, known)


def fields_of(options: type, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """None stands for the default."""
    names = (f.name for f in fields(options))
    return {name: keywords[name] for name in names if keywords.get(name) is not None}
