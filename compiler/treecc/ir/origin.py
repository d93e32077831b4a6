"""Where a model came from, and how `model.json` stores that. No prediction depends on it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import msgspec

from treecc.errors import TreeccError
from treecc.ir.features import Value

# The file holds one flat object, in which this prefix marks a training option.
_OPTION_PREFIX = "options."
# These options map labels or columns to values. The file holds each as JSON text.
_MAPPING_OPTIONS = {"class_weight": dict[str, float], "monotone": dict[str, str]}


@dataclass(frozen=True)
class Origin:
    """How a model was trained or imported. None means that a fact does not apply or is unknown."""

    algorithm: str | None = None  # one of treecc's, or the library that the model came from
    criterion: str | None = None
    rows: int | None = None  # the number of training rows
    engine: str | None = None  # the database, if training ran in one
    # The training options that differ from their defaults, by keyword.
    options: Mapping[str, Any] = field(default_factory=dict)
    distilled: bool | None = None  # whether `auto` grew the tree on a boosted model's answers
    out_of_bag_score: float | None = None
    pooled_leaves: int | None = None  # how many leaves share a value to keep the tree monotone
    teacher: str | None = None  # the size, in words, of the model that this tree imitates
    teacher_agreement: float | None = None  # the share of held-out rows with the teacher's label
    teacher_r2: float | None = None
    teacher_rows_held_out: int | None = None
    objective: str | None = None  # an imported model's loss, as its library names it
    calibration: str | None = None  # the method of an imported calibrated classifier
    checked: str | None = None  # the result, in words, of comparing an import with its source
    edited: bool | None = None  # whether the file changed after treecc wrote it
    # What a file holds under any other key, so that saving it again loses nothing.
    other: Mapping[str, Value] = field(default_factory=dict)

    def to_record(self) -> dict[str, Value]:
        """Return the flat object that `model.json` holds, sorted by key."""
        record = dict(self.other)
        for name in _SCALAR_FIELDS:
            if getattr(self, name) is not None:
                record[name] = getattr(self, name)
        for name, value in self.options.items():
            if isinstance(value, Mapping):
                value = json.dumps(value, ensure_ascii=False, sort_keys=True)
            record[_OPTION_PREFIX + name] = value
        return dict(sorted(record.items()))

    @staticmethod
    def from_record(record: Mapping[str, Value]) -> Origin:
        """Read the flat object that `model.json` holds. Raises a ValueError if it is damaged."""
        scalars, options, other = {}, {}, {}
        for key, value in record.items():
            if key in _SCALAR_FIELDS:
                scalars[key] = value
            elif key.startswith(_OPTION_PREFIX):
                name = key.removeprefix(_OPTION_PREFIX)
                options[name] = _read_option(name, value)
            else:
                other[key] = value
        return msgspec.convert({**scalars, "options": options, "other": other}, Origin)


_SCALAR_FIELDS = tuple(f.name for f in fields(Origin) if f.name not in ("options", "other"))


def _read_option(name: str, stored: Any) -> Any:
    """Return the value of a training option from its stored form."""
    try:
        if name in _MAPPING_OPTIONS and stored != "balanced":
            return msgspec.json.decode(stored, type=_MAPPING_OPTIONS[name])
        if name == "seed":
            return int(stored)  # a very large seed is stored as text
    except (TypeError, ValueError, msgspec.MsgspecError):
        raise TreeccError(f"the training option {name!r} in its origin is unreadable") from None
    return stored
