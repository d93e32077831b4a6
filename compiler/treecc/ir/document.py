"""The records of `model.json`. They check its types on loading, and give its JSON Schema."""

from __future__ import annotations

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, field

from treecc.ir.features import EXACT_INTEGERS, Kind, Value, ValueType
from treecc.ir.output import Combine, Link, Task, Tie

FORMAT = 1
# Readers that hold every number in a double round the integers past this.

Whole = Annotated[int, Meta(ge=0, le=EXACT_INTEGERS)]


class Record(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    pass


class ReadingRecord(Record):
    """How a column's text cells are read."""

    trim: bool = False
    missing: tuple[str, ...] = ()
    decimal_comma: bool = False
    thousands: str = ""
    date_format: str | None = None
    infinite: bool = False
    booleans: bool = False


class FeatureRecord(Record):
    """A column. `value_type` tells a large integer or an infinity, stored as text, from text."""

    name: str
    kind: Kind
    value_type: ValueType = ValueType.TEXT
    categories: tuple[Value, ...] = ()
    reading: ReadingRecord | None = None
    time_zone: str | None = None


class OutputRecord(Record):
    """How leaf values become a label, probabilities or a number."""

    name: str
    task: Task
    combine: Combine
    link: Link
    tie: Tie
    label_type: ValueType
    labels: tuple[Value, ...] = ()
    spellings: tuple[str, ...] = ()
    base_scores: tuple[float, ...] = ()


class NodeRecord(Record):
    """A split on `feature`, or a leaf. The fields after `feature` are statistics."""

    id: Whole
    value: tuple[float, ...]
    feature: str | None = None
    rows: Whole | None = None
    counts: tuple[float, ...] | None = None
    gain: float | None = None
    impurity: float | None = None
    gap: tuple[float, float] | None = None
    candidates: tuple[tuple[str, float, float | None], ...] = ()


class EdgeRecord(Record):
    """A branch and the values that take it. An interval is (low, high]; null is an open end."""

    parent: Whole = field(name="from")
    child: Whole = field(name="to")
    categories: tuple[Value, ...] = ()
    intervals: tuple[tuple[float | None, float | None], ...] = ()
    missing: bool = False
    unseen: bool = False


class TreeRecord(Record):
    """The root comes first, and every parent before its children."""

    weight: float
    slot: Whole | None
    nodes: list[NodeRecord]
    edges: list[EdgeRecord]


class ModelRecord(Record):
    """A treecc model."""

    format: Literal[1]
    origin: dict[str, Value]
    output: OutputRecord
    features: list[FeatureRecord]
    trees: list[TreeRecord]


def json_schema() -> dict[str, Any]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | msgspec.json.schema(ModelRecord)
