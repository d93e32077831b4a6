"""Compares an imported model with the library's own predictions.

Generated rows are aimed at a sample of the nodes, and sit on the thresholds on the way there. They
are worked out on the flat arrays, since building the graphs of a large forest takes many seconds.

Those rows come from the imported model, so they cannot show that it misread what a column holds.
The user's frame can. Its dtypes, not the importer's, decide which columns the library gets as
categories, and some of its rows are compared just as they stand.
"""

from __future__ import annotations

import math
import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treecc.errors import TreeccError
from treecc.importers.floats import Floats
from treecc.importers.foreign import (
    NAN,
    DerivedColumn,
    ForeignModel,
    Indexes,
    Oracle,
    RawColumns,
    cannot_import,
    python_value,
)
from treecc.importers.library_warnings import ignoring_warnings
from treecc.ir import Feature, Interval, Kind, Link, ModelIR, Output
from treecc.ir.arrays import NO_NODE, TreeArrays
from treecc.ir.probes import around_threshold, unseen_categories
from treecc.runtime.predictor import Predictor
from treecc.tables.conversion import columns_of, encode

_MAX_AIMED_ROWS, _MIN_AIMED_ROWS = 1500, 50
_MAX_CELLS = 1_000_000  # a wide table gets fewer rows
_MAX_TREES_AIMED_AT = 50  # every row passes through all trees, whichever it is aimed at
_MAX_CALLS_PER_KIND = 24
_MAX_COLUMNS_SHOWN = 20
_MAX_GIVEN_ROWS = 1000
# Nearer to zero a scaler may round a number to 0, and further out a library may overflow.
_TINY, _HUGE = 1e-30, 1e30


class _RowKind(IntEnum):
    """What is unusual about a generated row. A library may reject any but an ordinary one."""

    ORDINARY = 0
    MISSING = 1
    ZERO = 2
    UNSEEN = 3


def check_import(
    model: ModelIR, foreign: ForeignModel, columns: RawColumns, oracle: Oracle
) -> tuple[int, int]:
    """Refuse a model whose answers differ from the library's.

    Returns how many generated rows and how many of the user's own rows were compared.
    """
    comparison = _Comparison(model, foreign, oracle)
    rows = _GeneratedRows(model, foreign, columns)
    n_generated = 0
    with ignoring_warnings(), np.errstate(all="ignore"):
        for chosen, numbers, labels in _library_answers(rows, oracle):
            frame = rows.frame(chosen, model.tested_features)
            comparison.check(frame, _encoded(model, frame), numbers, labels)
            n_generated += len(chosen)
        return n_generated, comparison.check_given_rows(columns)


class _Comparison:
    """Compares the imported model's answers with the library's, one batch of rows at a time."""

    def __init__(self, model: ModelIR, foreign: ForeignModel, oracle: Oracle) -> None:
        self._model, self._foreign, self._oracle = model, foreign, oracle
        self._predictor = Predictor(model)

    def check(self, frame: pd.DataFrame, encoded: Any, numbers: Any, labels: Any) -> None:
        """Raise an error that shows the first row of `frame` on which the answers differ."""
        model, predictor, n_rows = self._model, self._predictor, len(frame)
        predictions = ours = predictor.predictions(encoded, n_rows)
        if model.output.is_classifier:
            ours = predictor.probabilities(encoded, n_rows)
        allowed = _rounding_tolerance(model, self._foreign, predictor.scores(encoded, n_rows), ours)
        for row, theirs, mine in chain(
            _differing_numbers(numbers, ours, allowed),
            _differing_labels(labels, predictions, model.output, ours, allowed),
        ):
            raise cannot_import(
                f"this {self._oracle.name}",
                f"for the row {_row_text(frame, row)} it predicts {theirs!r}, but the "
                f"imported model would predict {mine!r}. It holds something that treecc does "
                "not know; if the library is newer than treecc, try an older release of it",
            )

    def check_given_rows(self, columns: RawColumns) -> int:
        """Compare evenly spaced rows of the user's frame, and return how many there were.

        A frame may be given only for its names and types. If the library or the imported model
        refuses its rows, there are no two answers to compare.
        """
        if columns.frame is None or columns.frame.empty:
            return 0
        wanted = max(_MIN_AIMED_ROWS, min(_MAX_GIVEN_ROWS, _MAX_CELLS // len(columns.names)))
        sample = columns.frame.iloc[:: math.ceil(len(columns.frame) / wanted)]
        try:
            numbers, labels = _ask(self._oracle, _with_stored_names(sample, columns))
        except Exception:  # each library raises its own type
            return 0
        tested = [feature.name for feature in self._model.tested_features]
        frame = sample.set_axis(list(columns.names), axis=1)[tested]
        try:
            encoded = _encoded(self._model, frame)
        except TreeccError:
            return 0
        self.check(frame, encoded, numbers, labels)
        return len(frame)


def _encoded(model: ModelIR, frame: pd.DataFrame) -> dict[str, Any]:
    """Return the tested columns of `frame` in the form that the predictor takes."""
    cells = columns_of(frame)
    return {feature.name: encode(cells[feature.name], feature) for feature in model.tested_features}


def _ask(oracle: Oracle, table: Any) -> tuple[Any, Any]:
    """Return the library's numbers for a table, and its labels if it gives any."""
    # A pipeline step may write into the table that it is given.
    numbers = oracle.numbers(table.copy())
    return numbers, oracle.labels(table.copy()) if oracle.labels else None


def _with_stored_names(frame: pd.DataFrame, columns: RawColumns) -> pd.DataFrame:
    """Return the frame with the column names that the library expects."""
    names = range(frame.shape[1]) if columns.stored is None else list(columns.stored)
    return frame.set_axis(names, axis=1)


def _row_text(frame: pd.DataFrame, row: int) -> str:
    """Return one row as the text of a dict, for a message."""
    cells = [f"{name!r}: {python_value(column.iloc[row])!r}" for name, column in frame.items()]
    if len(cells) > _MAX_COLUMNS_SHOWN:
        cells[_MAX_COLUMNS_SHOWN:] = ["..."]
    return "{" + ", ".join(cells) + "}"


def _library_answers(rows: _GeneratedRows, oracle: Oracle) -> list[tuple[Indexes, Any, Any]]:
    """Return batches of rows, each with the library's numbers and labels.

    If the library rejects a kind of row, one column may be the cause. The columns are then
    bisected, so that the rest is still compared.
    """

    def answers(chosen: Indexes) -> tuple[Indexes, Any, Any]:
        return chosen, *_ask(oracle, rows.for_library(chosen))

    with suppress(Exception):  # each library raises its own type
        return [answers(np.arange(len(rows.kinds)))]
    batches = []
    for kind in _RowKind:
        of_kind = rows.kinds == kind
        pending = [np.unique(rows.odd_columns[of_kind])] if of_kind.any() else []
        for _ in range(_MAX_CALLS_PER_KIND):
            if not pending:
                break
            suspects = pending.pop()
            chosen = np.flatnonzero(of_kind & np.isin(rows.odd_columns, suspects))
            try:
                batches.append(answers(chosen))
            except Exception as error:
                if kind is _RowKind.ORDINARY:
                    raise cannot_import(
                        f"this {oracle.name}",
                        "the import cannot be checked, because it rejects rows such as "
                        f"{_row_text(rows.frame(chosen[:1]), 0)}: {_first_line(error)} Pass "
                        "the training frame, as in treecc.import_model(model, like=frame)",
                    ) from error
                pending += np.array_split(suspects, 2) if len(suspects) > 1 else []
    return batches


def _first_line(error: Exception) -> str:
    """Return an error's type and the first line of its message, as a sentence."""
    return f"({type(error).__name__}) {error}".partition("\n")[0].rstrip(".") + "."


def _rounding_tolerance(model: ModelIR, foreign: ForeignModel, scores: Floats, ours: Floats) -> Any:
    """Return how far the library's rounding can move an answer. It grows with the trees."""
    output = model.output
    n_sums = sum(tree.score_index in (None, 0) for tree in model.trees)
    precision = float(np.finfo(np.float32).eps) * (n_sums + 8) if foreign.float32 else 1e-9
    in_scores = precision * max([abs(scores).max(), *map(abs, output.base_scores)])
    if output.link is Link.IDENTITY:
        return in_scores
    return (in_scores + precision) * (1 if output.is_classifier else abs(ours) + 1)


def _differing_numbers(numbers: Any, ours: Floats, allowed: Any) -> Iterator[tuple[int, Any, Any]]:
    """Yield each row whose numbers differ by more than `allowed`, with both answers."""
    theirs = np.asarray(numbers, np.float64).reshape(len(ours), -1)
    ours, allowed = ours.reshape(len(ours), -1), np.reshape(allowed, (-1, 1))
    if theirs.shape[1] == 1 and ours.shape[1] == 2:  # a Booster gives only the second probability
        ours = ours[:, 1:]
    agrees = abs(theirs - ours) <= allowed if theirs.shape == ours.shape else np.zeros((1, 1), bool)
    for row in np.flatnonzero(~agrees.all(axis=1)).tolist():
        yield row, theirs[row].squeeze().tolist(), ours[row].squeeze().tolist()


def _differing_labels(
    labels: Any, ours: NDArray[Any], output: Output, probabilities: Floats, allowed: Any
) -> Iterator[tuple[int, Any, Any]]:
    """Yield each row whose label differs, unless it is within rounding of a tie or cut-off."""
    theirs = [] if labels is None else map(python_value, np.ravel(labels))
    for row, (label, mine) in enumerate(zip(theirs, ours.tolist(), strict=False)):
        if label == mine:
            continue
        if label in output.labels:
            shares = probabilities[row]
            to_tie = abs(shares[output.labels.index(label)] - shares[output.labels.index(mine)])
            cutoffs = zip(shares, output.cutoffs, strict=False)
            to_cutoffs = [abs(share - cutoff) for share, cutoff in cutoffs if cutoff is not None]
            if min(to_cutoffs, default=to_tie) <= 2 * allowed:
                continue
        yield row, label, mine


class _ColumnCells:
    """The values to try in one raw column. A category is held as its code, and missing as NaN."""

    def __init__(
        self, feature: Feature, readers: Sequence[DerivedColumn], thresholds: Floats
    ) -> None:
        self.feature, self._thresholds = feature, thresholds
        groups = {id(source.known): source.known for source in readers}.values()
        as_fitted = {value: value for group in groups for value in group}  # 7.0, where the IR has 7
        self._known = list(as_fitted)
        self._undefined = {span for source in readers for span in source.undefined}
        self._float32 = any(source.float32 for source in readers)
        self._blank = next((s.blank for s in readers if s.blank is not NAN), NAN)
        is_encoded = any(source.is_tabulated and source.known for source in readers)
        self._as_number = feature.is_ordered or (feature.kind is Kind.BOOLEAN and not is_encoded)
        self.categories = [as_fitted.get(value, value) for value in feature.categories]
        if feature.is_ordered:
            self.unseen = float(2 * thresholds.min(initial=0) - 2.5)  # below all, and negative
        else:
            self.categories = self.categories or self._known
            self.unseen = NAN if feature.kind is Kind.BOOLEAN else len(self.categories)

    def ordinary(self) -> Floats:
        """Return values for a row that is aimed at no test of this column."""
        if not self.feature.is_ordered:
            return np.arange(len(self.categories), dtype=np.float64)
        limits = self._thresholds[:_MAX_AIMED_ROWS].tolist()
        near = [value for limit in limits for value in _beside(self.feature, limit)]
        candidates = (np.array(held, np.float64) for held in (self._known, near, [1], [1e6]))
        usable = (held[~self.is_unseen(held)] for held in candidates)
        return next((held for held in usable if len(held)), np.ones(1))

    def is_unseen(self, values: Floats) -> NDArray[np.bool_]:
        """Return which values are unknown categories, or numbers on which a step is undefined."""
        if not self.feature.is_ordered:
            return values >= len(self.categories)
        unseen = ~np.isin(values, self._known) if self._known else np.zeros(len(values), bool)
        for low, high in self._undefined:
            unseen |= (low < values) & (values <= high)
        return unseen

    def cells(self, values: Floats) -> Any:
        """Return the values as the cells of a table, with each code replaced by its category."""
        if self._as_number:
            return values.astype(np.float32 if self._float32 else np.float64)
        unseen = next(iter(unseen_categories(self.feature)), self._blank)
        spelt = np.empty(len(self.categories) + 2, object)
        spelt[:] = [*self.categories, unseen, self._blank]
        cells = pd.Series(spelt[np.nan_to_num(values, nan=-1).astype(np.intp)], dtype=object)
        return cells if isinstance(self.categories[0], str) else cells.infer_objects()


class _GeneratedRows:
    """The rows that are generated for one model.

    `kinds` holds each row's `_RowKind`, and `odd_columns` the column that makes it unusual.
    """

    def __init__(self, model: ModelIR, foreign: ForeignModel, columns: RawColumns) -> None:
        self._model, self._columns, self._rng = model, columns, random.Random(0)
        self._categoricals = {foreign.inputs[n].column: c for n, c in foreign.categoricals.items()}
        if self._categoricals and columns.frame is not None:
            # LightGBM applies its lists to whichever columns have the dtype. If the importer chose
            # those, the library would repeat its mistake.
            self._categoricals = {
                column: self._categoricals.get(column, categories)
                for column, categories in columns.categories_in_frame().items()
            }
        self._takes_new_categories = foreign.takes_new_categories
        self._cells = _cells_by_column(model, foreign, columns)
        self._place = {column: place for place, column in enumerate(self._cells)}
        n_rows = _MAX_CELLS // max(1, len(self._cells))
        aimed = list(self._aimed_rows(min(max(n_rows, _MIN_AIMED_ROWS), _MAX_AIMED_ROWS)))

        values = np.empty((len(aimed) + _MIN_AIMED_ROWS, len(self._cells)))
        draws = np.random.default_rng(0)
        for place, cells in enumerate(self._cells.values()):
            values[:, place] = draws.choice(cells.ordinary(), len(values))
        for row, (_, fixed) in enumerate(aimed):
            values[row, [self._place[column] for column in fixed]] = list(fixed.values())
        kinds, odd = np.zeros((2, len(values)), np.intp)
        for place, cells in enumerate(self._cells.values()):
            unseen, missing = cells.is_unseen(values[:, place]), np.isnan(values[:, place])
            kinds[unseen], kinds[missing] = _RowKind.UNSEEN, _RowKind.MISSING
            odd[unseen | missing] = place

        # Repeat some rows with a missing, zero or unseen value in the column of their last split.
        copied = np.flatnonzero(kinds[: len(aimed)] == _RowKind.ORDINARY)[: _MAX_AIMED_ROWS // 3]
        tested = [aimed[row][0] for row in copied.tolist()]
        places = np.array([self._place[column] for column in tested], np.intp)
        unseen_values = [self._cells[column].unseen for column in tested]
        changes = {_RowKind.MISSING: NAN, _RowKind.ZERO: 0.0, _RowKind.UNSEEN: unseen_values}
        variants = np.tile(values[copied], (len(changes), 1, 1))
        for variant, change in zip(variants, changes.values(), strict=True):
            variant[np.arange(len(copied)), places] = change
        self._values = np.concatenate((values, *variants))
        self.kinds = np.concatenate((kinds, np.repeat(list(changes), len(copied))))
        self.odd_columns = np.concatenate((odd, np.tile(places, len(changes))))

    def frame(self, rows: Indexes, features: Sequence[Feature] | None = None) -> pd.DataFrame:
        """Return some of the rows as a frame, with all columns or only those of `features`."""
        wanted = None if features is None else {feature.name for feature in features}
        return pd.DataFrame(
            {
                cells.feature.name: cells.cells(self._values[rows, place])
                for place, cells in enumerate(self._cells.values())
                if wanted is None or cells.feature.name in wanted
            },
            pd.RangeIndex(len(rows)),
        )

    def for_library(self, rows: Indexes) -> Any:
        """Return some of the rows in the form that the model was fitted on."""
        frame, columns = self.frame(rows), self._columns
        if columns.sparse:
            from scipy.sparse import csr_matrix

            held = csr_matrix(frame.to_numpy(np.float64))
            indices = np.array(list(self._cells), np.int32)[held.indices]
            return csr_matrix((held.data, indices, held.indptr), (len(rows), len(columns.names)))
        # Where the categories of one column are lost, the library gets the codes of all.
        as_codes = any(known is None for known in self._categoricals.values())
        for column, known in self._categoricals.items():
            if known is not None:
                typed = self._as_categorical(frame.iloc[:, column], pd.Index(known))
                frame.isetitem(
                    column, np.where(typed.isna(), NAN, typed.codes) if as_codes else typed
                )
        if as_codes:
            return frame.to_numpy(np.float64)
        return _with_stored_names(frame, columns)

    def _as_categorical(self, cells: pd.Series[Any], categories: pd.Index[Any]) -> Any:
        """Return the cells with the dtype `category`, as the library's users would cast them."""
        is_new = cells.notna() & ~cells.isin(categories)
        if not self._takes_new_categories:
            cells = cells.mask(is_new)
        elif is_new.any():
            categories = categories.append(pd.Index(cells[is_new].unique().tolist()))
        return pd.Categorical(cells, categories)

    def _aimed_rows(self, n_rows: int) -> Iterator[tuple[int, dict[int, float]]]:
        """For random nodes, yield the column that the parent tests and cells that lead there."""
        trees = [tree.arrays for tree in self._model.trees if len(tree.arrays.feature) > 1]
        trees = self._rng.sample(trees, min(len(trees), _MAX_TREES_AIMED_AT))
        parents = [arrays.parents() for arrays in trees]
        starts = np.cumsum([0, *(len(arrays.feature) - 1 for arrays in trees)])
        for drawn in self._rng.sample(range(starts[-1]), min(starts[-1], n_rows)):
            number = int(starts.searchsorted(drawn, "right")) - 1
            node, arrays = drawn - int(starts[number]) + 1, trees[number]
            if fixed := self._cells_reaching(arrays, parents[number], node):
                yield int(arrays.feature[parents[number][node]]), fixed

    def _cells_reaching(self, arrays: TreeArrays, parents: Indexes, node: int) -> dict[int, float]:
        """Return cells, by column, that lead a row to `node`; none if no row can reach it."""
        constraints: dict[int, _PathConstraints] = {}
        while node:
            child, node = node, parents.item(node)
            column = arrays.feature.item(node)
            if column not in constraints:
                constraints[column] = _PathConstraints(self._model.features[column])
            constraints[column].add(arrays, node, child)
        fixed = {}
        for column, constraint in constraints.items():
            cells = self._cells[column]
            if cells.feature.is_ordered:
                value = constraint.number()
            else:
                value = constraint.code(cells, self._rng)
            if value is None and not constraint.missing:
                return {}
            fixed[column] = NAN if value is None else value
        return fixed


@dataclass
class _PathConstraints:
    """What the splits above a node require of one column. They are added from the bottom up."""

    feature: Feature
    low: float = -math.inf
    high: float = math.inf
    nearest: float | None = None  # beside the threshold of the lowest split
    listed: set[int] | None = None
    excluded: set[int] = field(default_factory=set)
    missing: bool = True

    def add(self, arrays: TreeArrays, split: int, child: int) -> None:
        """Require that the value goes from `split` to `child`."""
        self.missing &= arrays.missing.item(split) == child
        if arrays.low.item(split) == NO_NODE:
            routes = slice(arrays.route_start.item(split), arrays.route_start.item(split + 1))
            codes, leads_here = arrays.route_code[routes], arrays.route_child[routes] == child
            if arrays.high.item(split) == child:
                self.excluded.update(codes[~leads_here].tolist())
            else:
                taken = set(codes[leads_here].tolist())
                self.listed = taken if self.listed is None else self.listed & taken
            return
        threshold, is_above = arrays.threshold.item(split), arrays.low.item(split) != child
        below, above = _beside(self.feature, min(max(threshold, -_HUGE), _HUGE))
        if is_above:
            self.low = max(self.low, above)
        else:
            self.high = min(self.high, below)
        if self.nearest is None and abs(threshold) < _HUGE:
            self.nearest = above if is_above else below

    def number(self) -> float | None:
        """Return a number that meets the requirements, beside the lowest threshold, or None."""
        number = min(max(1.0 if self.nearest is None else self.nearest, self.low), self.high)
        return number if self.low <= self.high and abs(number) < _HUGE else None

    def code(self, cells: _ColumnCells, rng: random.Random) -> float | None:
        """Return a random category code that meets the requirements, or None."""
        n_known = len(cells.categories)
        if self.listed is not None:
            return rng.choice(sorted(self.listed - self.excluded) or [None])
        first = rng.randrange(n_known)
        known = ((first + step) % n_known for step in range(n_known))
        unseen = None if cells.feature.kind is Kind.BOOLEAN else n_known
        return next((code for code in known if code not in self.excluded), unseen)


def _beside(feature: Feature, threshold: float) -> Interval:
    """Return the nearest usable number that is `<= threshold`, and the nearest above it."""
    if abs(threshold) < _TINY:
        return (-_TINY, 0.0) if threshold < 0 else (0.0, _TINY)
    _, at, above = around_threshold(feature, threshold)
    return at, above


def _cells_by_column(
    model: ModelIR, foreign: ForeignModel, columns: RawColumns
) -> dict[int, _ColumnCells]:
    """Return the values to try in each column.

    A sparse matrix may have a million columns, so those that no split reads are left at 0.
    """
    tested = {feature.name for feature in model.tested_features}
    readers = {
        column: [columns.inputs[column]]
        for column, feature in enumerate(model.features)
        if feature.name in tested or not (columns.sparse and feature.is_ordered)
    }
    for source in foreign.inputs:
        readers.get(source.column, []).append(source)
    trees = random.Random(0).sample(model.trees, min(len(model.trees), _MAX_TREES_AIMED_AT))
    features = np.concatenate([tree.arrays.feature for tree in trees])
    limits = np.concatenate([tree.arrays.threshold for tree in trees])
    splits = np.flatnonzero((features != NO_NODE) & (abs(limits) < _HUGE))
    by_column = pd.Series(splits).groupby(features[splits]).indices
    return {
        column: _ColumnCells(
            model.features[column], held, limits[splits[by_column.get(column, slice(0))]]
        )
        for column, held in readers.items()
    }
