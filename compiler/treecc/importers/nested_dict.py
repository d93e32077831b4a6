"""Reads the textbook nested dict, `{feature: {value: subtree or label}}`.

It holds no row counts, so leaves are counted instead: an unseen value gets the label of most leaves
below its split, and a missing one follows the branch with the most leaves.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise
from typing import Any, NamedTuple

from msgspec.structs import replace

from treecc.importers.foreign import BOOLEANS, cannot_import, make_output, python_value, type_names
from treecc.ir import (
    Branches,
    Combine,
    Feature,
    Interval,
    Kind,
    ModelIR,
    Node,
    Origin,
    Output,
    ParseOptions,
    Tree,
    ValueSet,
)
from treecc.ir.parsing import parse_cell

_WHAT = "this nested dict"
_MAX_NODES = 1_000_000  # also what stops a dict that holds itself
_MAX_PROBABILITIES = 50_000_000  # a node holds one for each label
_INTERVAL = re.compile(r"<= ?(?P<top>.+)|> ?(?P<low>.+?)(?: and <= ?(?P<high>.+))?")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_JSON_NONE = "null"


@dataclass
class _Entry:
    """One node of the nested dict."""

    content: Any  # a label, or a dict for a split
    keys: tuple[Any, ...] = ()  # the values that lead here
    feature: str | None = None
    children: list[int] = field(default_factory=list)


def import_nested_dict(tree: Any, *, keys_are_text: bool = False) -> ModelIR:
    """Convert a nested dict to a model of one tree.

    `keys_are_text` is for JSON, which spells the keys 1, True and None as text.
    """
    entries = _flatten(tree)
    splits: dict[str, list[list[Any]]] = {}
    for entry in entries:
        if entry.feature is not None:
            keys = [key for child in entry.children for key in entries[child].keys]
            splits.setdefault(entry.feature, []).append(keys)
    columns = {name: _read_keys(name, keys, keys_are_text) for name, keys in splits.items()}
    output = _output([entry.content for entry in entries if entry.feature is None])
    if len(entries) * len(output.labels) > _MAX_PROBABILITIES:
        raise cannot_import(_WHAT, f"{len(output.labels):,} labels are too many for its size")
    features = tuple(column.feature for column in columns.values())
    nodes = sorted(_nodes(entries, columns, output), key=lambda entry: entry[0].id)
    return ModelIR(features, output, (Tree(nodes, features),), Origin("nested dict"))


def _flatten(tree: Any) -> list[_Entry]:
    """Return the dict's nodes in breadth-first order, checking its shape on the way."""
    entries = [_Entry(python_value(tree))]
    for entry in entries:
        if not isinstance(entry.content, Mapping):
            continue
        if len(entry.content) != 1:
            found = list(entry.content)[:3]
            raise cannot_import(_WHAT, f"a split must have one key, its column, not {found}")
        [(name, branches)] = entry.content.items()
        if not isinstance(branches, Mapping) or not branches:
            raise cannot_import(_WHAT, f"{name!r} must hold a dict from values to subtrees")
        entry.feature = str(name)
        entry.children = list(range(len(entries), len(entries) + len(branches)))
        for key, content in branches.items():
            keys = tuple(map(python_value, key if isinstance(key, tuple) else (key,)))
            entries.append(_Entry(python_value(content), keys))
        if len(entries) > _MAX_NODES:
            raise cannot_import(_WHAT, f"it has more than {_MAX_NODES:,} nodes")
    return entries


def _output(leaves: Sequence[Any]) -> Output:
    """Return a regression's output if any leaf is a float, and otherwise a classifier's."""
    types = set(map(type, leaves))
    if float in types and types <= {int, float}:
        return make_output(None, Combine.MEAN)
    if len(types) > 1 or not types <= {str, int, bool}:
        raise cannot_import(
            _WHAT, f"its leaves must be labels of one type, not {type_names(types)}"
        )
    return make_output(sorted(set(leaves)), Combine.MEAN)


def _nodes(
    entries: Sequence[_Entry], columns: Mapping[str, _KeyedColumn], output: Output
) -> Iterator[tuple[Node, Branches]]:
    """Yield each node with its branches, children first. Leaves for unseen values get new ids."""
    position = {label: index for index, label in enumerate(output.labels)}
    sums: dict[int, tuple[float, ...]] = {}
    n_leaves: dict[int, int] = {}
    next_id = len(entries)
    for node_id, entry in reversed(list(enumerate(entries))):
        if entry.feature is None:
            if output.is_classifier:
                value = _one_hot_probabilities(position[entry.content], output)
            else:
                value = (float(entry.content),)
            sums[node_id], n_leaves[node_id] = value, 1
            yield Node(node_id, value), {}
            continue
        sums[node_id] = tuple(map(sum, zip(*map(sums.pop, entry.children), strict=True)))
        n_leaves[node_id] = sum(n_leaves[child] for child in entry.children)
        value = tuple(total / n_leaves[node_id] for total in sums[node_id])
        column = columns[entry.feature]
        branches = {child: column.values(entries[child].keys) for child in entry.children}
        in_order = sorted(branches, key=lambda c: (branches[c].categories, branches[c].intervals))
        largest = max(in_order, key=n_leaves.__getitem__)
        if not any(values.missing for values in branches.values()):
            branches[largest] = replace(branches[largest], missing=True)
        if any(len(values.categories) > 1 for values in branches.values()):
            branches[largest] = replace(branches[largest], unseen=True)
        elif not column.feature.is_ordered:
            branches[next_id] = ValueSet(unseen=True)
            yield Node(next_id, value), {}
            next_id += 1
        yield Node(node_id, value, entry.feature), branches


def _one_hot_probabilities(position: int, output: Output) -> tuple[float, ...]:
    """Return probabilities that are 1 for the label at `position`, and 0 for the others."""
    return (0.0,) * position + (1.0,) + (0.0,) * (len(output.labels) - position - 1)


class _KeyedColumn(NamedTuple):
    """A column's feature, and the values that each of its dict keys stands for."""

    feature: Feature
    meaning: Mapping[Any, Any]  # each key's category or interval; keys for missing are absent

    def values(self, keys: Sequence[Any]) -> ValueSet:
        """Return the set of values that a branch with these keys takes."""
        meant = tuple(sorted(self.meaning[key] for key in keys if key in self.meaning))
        missing = len(meant) < len(keys)
        if self.feature.is_ordered:
            return ValueSet((), meant, missing)
        return ValueSet(meant, (), missing)


def _read_keys(name: str, splits: Sequence[Sequence[Any]], keys_are_text: bool) -> _KeyedColumn:
    """Work out a column's type from its keys. `splits` holds the keys of each split on it."""
    every = {key for keys in splits for key in keys if key == key}
    blanks = {None, "", _JSON_NONE} if keys_are_text else {None, ""}
    keys = every - blanks
    if ordered := _as_intervals(name, keys, splits):
        return ordered
    decoded = _from_json(keys) if keys_are_text else None
    meaning = decoded or {key: key for key in keys}
    types = set(map(type, meaning.values()))
    parsing = ParseOptions(missing=(_JSON_NONE,) if _JSON_NONE in every & blanks else ())
    if types == {bool}:
        return _KeyedColumn(Feature(name, Kind.BOOLEAN, BOOLEANS, parsing), meaning)
    if types == {int, float}:
        meaning = {key: float(value) for key, value in meaning.items()}
    elif len(types) > 1 or not types <= {str, int, float}:
        raise cannot_import(
            f"column {name!r}", f"its values must be of one type, not {type_names(types)}"
        )
    categories = tuple(sorted(set(meaning.values())))
    return _KeyedColumn(Feature(name, Kind.CATEGORY, categories, parsing), meaning)


def _from_json(keys: set[str]) -> dict[str, Any] | None:
    """Return the number or boolean behind each key, or None unless JSON spells all so."""
    try:
        values = {key: json.loads(key) for key in keys}
        faithful = all(json.dumps(value, allow_nan=False) == key for key, value in values.items())
    except ValueError:
        return None
    types = set(map(type, values.values()))
    return values if faithful and (types == {bool} or types <= {int, float}) else None


def _as_intervals(
    name: str, keys: set[Any], splits: Sequence[Sequence[Any]]
) -> _KeyedColumn | None:
    """Return the column as an ordered one, if each split's keys are intervals without a gap.

    Otherwise returns None. Keys such as '<=30', '31...40' and '>40' are categories, as in the
    textbooks.
    """
    matches = {key: m for key in keys if isinstance(key, str) and (m := _INTERVAL.fullmatch(key))}
    if not keys or len(matches) < len(keys):
        return None
    ends = {end for match in matches.values() for end in match.groups() if end not in (None, "inf")}
    try:
        feature = _ordered_feature(name, ends)
        value_of = {end: float(parse_cell(feature, end)) for end in ends}  # type: ignore[arg-type]
    except (ValueError, TypeError):
        return None
    meaning: dict[Any, Interval] = {
        key: (value_of.get(m["low"], -math.inf), value_of.get(m["top"] or m["high"], math.inf))
        for key, m in matches.items()
    }
    for split in splits:
        pieces = sorted(meaning[key] for key in split if key in meaning)
        outer = [(-math.inf, -math.inf), *pieces, (math.inf, math.inf)]
        if any(before[1] != after[0] for before, after in pairwise(outer)):
            return None
    return _KeyedColumn(feature, meaning)


def _ordered_feature(name: str, ends: set[str]) -> Feature:
    """Return a number, date or timestamp feature, going by how the intervals' ends look."""
    if not any(map(_DATE.match, ends)):
        return Feature(name, Kind.NUMBER)
    if all(map(_DATE.fullmatch, ends)):
        return Feature(name, Kind.DATE)
    zoned = any(datetime.fromisoformat(end).tzinfo for end in ends)
    return Feature(name, Kind.TIMESTAMP, time_zone="UTC" if zoned else None)
