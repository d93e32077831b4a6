"""The right answers for a sample, and comparing an artifact's answers with them.

The interpreter reads every cell and adds up the scores. Rows descend each tree's arrays together,
by code that shares nothing with the artifacts or with `model.predict`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treecc.ir import Feature, ModelIR, Output, Value
from treecc.ir.arrays import NO_NODE, TreeArrays, concatenate
from treecc.ir.interpreter import Answer, combined_scores
from treecc.lowering.passes import optimise
from treecc.tables.grammar import other_date_format
from treecc.verification.report import MAX_SHOWN, Check, Mismatch, Refused, Unknown
from treecc.verification.samples import UNREADABLE, Sample, parsed

_PATHS_AT_ONCE = 100_000  # rows times trees
_RELATIVE = 1e-9
_ABSOLUTE = 1e-300  # an engine may give 0 for a probability too small for its EXP

_Fault = tuple[str, NDArray[np.bool_], NDArray[Any], Sequence[object]]
"""A part of the answers: its name, the rows where it is wrong, what is right, what was found."""


@dataclass(frozen=True)
class Refusal:
    """In place of a prediction: the artifact raised an error on this row, or returned NULL."""

    reason: str

    def __repr__(self) -> str:
        return f"a refusal ({self.reason})"


class Answers(NamedTuple):
    """The interpreter's `Answer` for many rows: a list or array for each part, None if not given.

    A refused row has a `Refusal` in the first part that is given. Its other parts are not read.
    """

    predictions: Any = None
    probabilities: Any = None  # for each row, in the order of the labels
    leaves: Any = None  # for each row, in the order of the trees

    @staticmethod
    def of(output: Output, rows: Iterable[Answer | Refusal]) -> Answers:
        listed = [(row, (), ()) if isinstance(row, Refusal) else row for row in rows]
        predictions, probabilities, leaves = ([row[part] for row in listed] for part in range(3))
        return Answers(predictions, probabilities if output.is_classifier else None, leaves)

    def take(self, rows: slice | NDArray[np.intp]) -> Answers:
        return Answers._make(None if part is None else part[rows] for part in self)


class Reference(NamedTuple):
    sample: Sample
    answers: Answers  # as arrays
    refused: NDArray[np.bool_]  # by a strict artifact
    unreadable: NDArray[np.bool_]  # the rows with a cell that the model cannot read
    columns: Mapping[str, _ParsedColumn]


class Trial(NamedTuple):
    """An artifact's answers for the rows of a sample at `positions`."""

    positions: NDArray[np.intp]
    answers: Answers
    storage: str = ""


class _ParsedColumn(NamedTuple):
    feature: Feature
    codes: NDArray[Any]
    values: list[Value | None]  # by code, as the interpreter reads them
    numbers: NDArray[np.float64]  # by row: the number or the category's code, and NaN if missing
    unknown: NDArray[np.bool_]  # by row: missing, unreadable, or unseen in training
    unreadable: NDArray[np.bool_]  # by row; these are routed as missing


def reference_for(model: ModelIR, sample: Sample) -> Reference:
    columns = {feature.name: _read(feature, sample) for feature in model.tested_features}
    unknown = {name: column.unknown for name, column in columns.items()}
    entries, refused = _descend(model, columns, np.arange(sample.count), unknown)
    unreadable = np.zeros(sample.count, np.bool_)
    for column in columns.values():
        unreadable |= column.unreadable
    return Reference(sample, _answers_at(model, entries), refused, unreadable, columns)


def _hinging(model: ModelIR, reference: Reference, rows: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Marks those of `rows` whose answer depends on a cell that the model cannot read."""
    unreadable = {name: column.unreadable for name, column in reference.columns.items()}

    def meeting(tested: ModelIR) -> NDArray[np.intp]:
        return rows[_descend(tested, reference.columns, rows, unreadable)[1]]

    hinges = np.zeros(reference.sample.count, np.bool_)
    if len(rows) and len(meeting(model)):
        # An artifact need not read a cell for a test that changes no answer.
        hinges[meeting(optimise(model, preserve="labels"))] = True
    return hinges


def _answers_at(model: ModelIR, entries: NDArray[np.intp]) -> Answers:
    """`entries` is (trees, rows)."""
    trees, output = model.trees, model.output
    leaves = np.array([t.arrays.node_ids()[at] for t, at in zip(trees, entries, strict=True)])
    groups = np.arange(entries.shape[1])
    if len(trees) == 1:  # its rows share few leaves
        distinct, groups = np.unique(entries[0], return_inverse=True)
        entries = distinct[None]
    values = (tree.arrays.value[at].T for tree, at in zip(trees, entries, strict=True))
    scores = np.transpose(np.broadcast_arrays(*combined_scores(model, values))).tolist()
    if model.is_single_tree:
        ids = trees[0].arrays.node_ids()[entries[0]].tolist()
        predictions = [model.prediction_at(trees[0].nodes[leaf]) for leaf in ids]
    else:
        predictions = list(map(output.prediction, scores))
    probabilities = [output.probabilities(row) if output.is_classifier else () for row in scores]
    return Answers(np.array(predictions, object)[groups], np.array(probabilities)[groups], leaves.T)


def count_unknown(totals: dict[str, Unknown], reference: Reference) -> None:
    """Add the unseen and unreadable values of the user's rows to each column's `totals`."""
    sample = reference.sample
    assert sample.repeats is not None
    for name, column in reference.columns.items():
        present = np.array([value is not None for value in column.values])[column.codes]
        present |= column.unreadable
        unknown = np.flatnonzero(present & column.unknown)
        total = totals.setdefault(name, Unknown())
        if len(unknown) and not total.unknown:
            total.example = sample.row(unknown[0])[name]
        total.values += int(sample.repeats[present].sum())
        total.unknown += int(sample.repeats[unknown].sum())


def _read(feature: Feature, sample: Sample) -> _ParsedColumn:
    codes, cells, _ = sample.columns[feature.name]
    values = [*(parsed(feature, cell) for cell in cells), None]
    texts = [str(c).strip(" ") for c, v in zip(cells, values, strict=False) if v is UNREADABLE]
    is_given = sample.numbers is not None
    # As `predict` does, which reads dates in a format of the table's own if it is unambiguous.
    if is_given and texts and feature.time_unit and (form := other_date_format(feature, texts)):
        refitted = replace(feature, parsing=replace(feature.parsing, date_format=form))
        values = [
            parsed(refitted, cells[n]) if v is UNREADABLE else v for n, v in enumerate(values)
        ]
    unreadable = np.array([value is UNREADABLE for value in values])[codes]
    values = [None if value is UNREADABLE else value for value in values]
    if feature.is_ordered:
        numbers = np.array(values, np.float64)[codes]
        return _ParsedColumn(feature, codes, values, numbers, np.isnan(numbers), unreadable)
    n_known = len(feature.categories)
    by_cell = [None if value is None else feature.codes.get(value, n_known) for value in values]
    numbers = np.array(by_cell, np.float64)[codes]
    return _ParsedColumn(feature, codes, values, numbers, ~(numbers < n_known), unreadable)


def _descend(
    model: ModelIR,
    columns: Mapping[str, _ParsedColumn],
    rows: NDArray[np.intp],
    flagged: Mapping[str, NDArray[np.bool_]],
) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """By tree and row, the leaf's entry. By row, whether some split meets a `flagged` cell."""
    entries, met = np.zeros((len(model.trees), len(rows)), np.intp), np.zeros(len(rows), np.bool_)
    if not (columns and len(rows)):
        return entries, met
    position = {name: at for at, name in enumerate(columns)}
    inputs = np.array([position.get(feature.name, 0) for feature in model.features])
    numbers = np.array([column.numbers[rows] for column in columns.values()])
    flags = np.array([flagged[name][rows] for name in columns])
    n_trees = max(1, _PATHS_AT_ONCE // len(rows))
    for first in range(0, len(model.trees), n_trees):
        arrays = concatenate([tree.arrays for tree in model.trees[first : first + n_trees]])
        roots, step = np.array(arrays.roots, np.intp), _stepper(arrays)
        reached = roots.repeat(len(rows))
        going = np.arange(len(reached))
        while len(going := going[arrays.feature[reached[going]] != NO_NODE]):
            at, row = reached[going], going % len(rows)
            cells = inputs[arrays.feature[at]], row
            met[row[flags[cells]]] = True
            reached[going] = step(at, numbers[cells])
        entries[first : first + n_trees] = reached.reshape(len(roots), -1) - roots[:, None]
    return entries, met


def _stepper(arrays: TreeArrays) -> Callable[[NDArray[np.intp], NDArray[np.float64]], NDArray[Any]]:
    """From splits, and a number or a code for each, to children."""
    routes = pd.Index(arrays.route_entries() << 32 | arrays.route_code)

    def step(at: NDArray[np.intp], x: NDArray[np.float64]) -> NDArray[Any]:
        threshold, is_missing = arrays.threshold[at], np.isnan(x)
        children = np.where(x <= threshold, arrays.low[at], arrays.high[at])
        children[is_missing] = arrays.missing[at[is_missing]]
        if len(routes):
            coded = np.flatnonzero(np.isnan(threshold) & ~is_missing)
            found = routes.get_indexer(pd.Index(at[coded] << 32 | x[coded].astype(np.intp)))
            children[coded[found >= 0]] = arrays.route_child[found[found >= 0]]
        return children

    return step


def compare(
    check: Check, model: ModelIR, reference: Reference, trials: Sequence[Trial], strict: bool
) -> None:
    """Add to `check` how many rows the trials ran on, and those that they got wrong.

    A row with an unreadable cell may be refused, and must be if its answer hinges on that cell.
    """
    sample, output = reference.sample, model.output
    ran, differing, both_refuse = np.zeros((3, sample.count), np.bool_)
    for positions, answers, storage in trials:
        ran[positions] = True
        first = next(part for part in answers if part is not None)
        refused = np.array([type(answer) is Refusal for answer in first], np.bool_)
        unreadable = reference.unreadable[positions]
        hinges = _hinging(model, reference, positions[unreadable & ~refused])[positions]
        to_refuse = reference.refused[positions] & strict | hinges | unreadable & refused
        both_refuse[positions[unreadable & refused]] = True
        unanswered = refused & ~to_refuse
        _blame(check, reference, positions[unanswered & ~differing[positions]], positions[~refused])
        wanted = reference.answers.take(positions)
        for what, wrong, right, found in _faults(output, wanted, to_refuse, answers, refused):
            new = np.flatnonzero(wrong & ~differing[positions])
            differing[positions[new]] = True
            for at in new[: MAX_SHOWN - len(check.mismatches)].tolist():
                number = None if sample.numbers is None else int(sample.numbers[positions[at]])
                refusal = Refusal("a cell is unreadable" if hinges[at] else "strict")
                due = refusal if to_refuse[at] else right[at : at + 1].tolist()[0]
                row = sample.row(positions[at])
                check.mismatches.append(Mismatch(number, row, what, due, found[at], storage))
    check.rows += int(ran.sum())
    check.differing += int(differing.sum())
    check.both_refuse += int(both_refuse.sum())


def _blame(
    check: Check, reference: Reference, refused: NDArray[np.intp], answered: NDArray[np.intp]
) -> None:
    """A NULL names no cause, so each goes to the row's cell whose like is most surely refused."""
    if not len(refused) or not reference.columns:
        return
    suspicion = []
    for name, column in reference.columns.items():
        cells = [*reference.sample.columns[name].cells, None]
        shapes = pd.factorize(np.array([_shape(column.feature, cell) for cell in cells]))[0]
        failed, passed = (
            np.bincount(shapes[column.codes[rows]], minlength=len(cells))
            for rows in (refused, answered)
        )
        # Text where a number or a date belongs is the usual cause, so it wins a tie.
        is_odd = np.array([column.feature.is_ordered and type(cell) is str for cell in cells])
        rates = failed[shapes] / (failed[shapes] + passed[shapes] + np.where(is_odd, 0.5, 1))
        suspicion.append(rates[column.codes[refused]])
    blamed = np.argmax(suspicion, axis=0)
    for position, name in enumerate(reference.columns):
        if len(rows := refused[blamed == position]):
            example = reference.sample.row(rows[0])[name]
            check.refused.setdefault(name, Refused(0, example)).rows += len(rows)


def _shape(feature: Feature, cell: object) -> str:
    """What cells that an artifact is likely to treat alike have in common."""
    if not feature.is_ordered:
        return repr(cell)
    return re.sub("[0-9]+", "0", repr(cell)) if isinstance(cell, str) else type(cell).__name__


def _faults(
    output: Output,
    wanted: Answers,
    to_refuse: NDArray[np.bool_],
    answers: Answers,
    refused: NDArray[np.bool_],
) -> list[_Fault]:
    parts = [
        ("prediction", wanted.predictions, answers.predictions),
        ("probabilities", wanted.probabilities, answers.probabilities if output.labels else None),
        ("leaves", wanted.leaves, answers.leaves),
    ]
    given = [(what, right, found) for what, right, found in parts if found is not None]
    answered = np.flatnonzero(~refused)
    faults: list[_Fault] = [(given[0][0], refused != to_refuse, *given[0][1:])]
    for what, right, found in given:
        kept = [found[at] for at in answered.tolist()] if refused.any() else found
        wrong = np.zeros(len(refused), np.bool_)
        if what == "prediction" and output.is_classifier:
            wrong[answered] = list(map(_labels_differ, right[answered].tolist(), kept))
        else:
            wrong[answered] = _numbers_differ(right[answered].astype(np.float64), kept)
        faults.append((what, wrong, right, found))
    return faults


def _labels_differ(right: object, found: object) -> bool:
    return right != found or isinstance(right, bool) != isinstance(found, bool)


def _numbers_differ(right: NDArray[np.float64], found: Sequence[object]) -> NDArray[np.bool_]:
    try:
        numbers = np.array(found, np.float64).reshape(right.shape)
    except (TypeError, ValueError):
        return np.ones(len(right), np.bool_)
    close = np.isclose(numbers, right, rtol=_RELATIVE, atol=_ABSOLUTE)
    return np.asarray(~(close.all(axis=1) if close.ndim > 1 else close))
