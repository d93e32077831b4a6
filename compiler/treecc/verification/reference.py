"""Works out the right answers for a sample of rows, and compares an artifact's answers with them.

The interpreter reads every cell and adds up the scores. Rows descend each tree's arrays together,
by code that shares nothing with the artifacts or with `model.predict`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treecc.ir import Feature, ModelIR, Output, Value
from treecc.ir.arrays import NO_NODE, TreeArrays, concatenate
from treecc.ir.interpreter import Answer, combined_scores
from treecc.lowering.passes import optimise
from treecc.tables.date_formats import other_date_format
from treecc.verification.report import MAX_SHOWN, Check, Mismatch, Unknown
from treecc.verification.samples import UNREADABLE, Sample, parsed

_PATHS_AT_ONCE = 100_000  # rows times trees
_RELATIVE_TOLERANCE = 1e-9
_SINGLE_TOLERANCE = 1e-5  # for 32-bit floats, as a share of the largest answer
# An engine may give 0 for a probability that is too small for its EXP.
_ABSOLUTE_TOLERANCE = 1e-300


class _ComparedPart(NamedTuple):
    """The predictions, probabilities or leaves of some rows, beside the right ones."""

    name: str
    expected: NDArray[Any]
    found: Sequence[object]
    is_wrong: NDArray[np.bool_]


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
        """Return the answers of single rows, gathered by part."""
        listed = [(row, (), ()) if isinstance(row, Refusal) else row for row in rows]
        predictions, probabilities, leaves = ([row[part] for row in listed] for part in range(3))
        return Answers(predictions, probabilities if output.is_classifier else None, leaves)

    def take(self, rows: slice | NDArray[np.intp]) -> Answers:
        """Return the answers of some of the rows."""
        return Answers._make(None if part is None else part[rows] for part in self)


class Reference(NamedTuple):
    """A sample of rows with the model's own answers."""

    sample: Sample
    answers: Answers  # as arrays
    refused: NDArray[np.bool_]  # the rows that a strict artifact must refuse
    unreadable: NDArray[np.bool_]  # the rows with a cell that the model cannot read
    columns: Mapping[str, _ParsedColumn]


class Trial(NamedTuple):
    """An artifact's answers for the rows of a sample at `positions`."""

    positions: NDArray[np.intp]
    answers: Answers
    storage: str = ""  # how the engine held the rows, where there is more than one way
    is_single_precision: bool = False  # whether its numbers are 32-bit floats


class _ParsedColumn(NamedTuple):
    """A sample's column as the interpreter reads it."""

    feature: Feature
    codes: NDArray[Any]  # by row: a position in `values`
    values: list[Value | None]  # by code, as the interpreter reads them
    numbers: NDArray[np.float64]  # by row: the number or the category's code, and NaN if missing
    unknown: NDArray[np.bool_]  # by row: missing, unreadable, or unseen in training
    unreadable: NDArray[np.bool_]  # by row; these are routed as missing


def reference_for(model: ModelIR, sample: Sample) -> Reference:
    """Return the model's answers for a sample."""
    columns = {feature.name: _parse_column(feature, sample) for feature in model.tested_features}
    unknown = {name: column.unknown for name, column in columns.items()}
    entries, refused = _descend(model, columns, np.arange(sample.count), unknown)
    unreadable = np.zeros(sample.count, np.bool_)
    for column in columns.values():
        unreadable |= column.unreadable
    return Reference(sample, _answers_at(model, entries), refused, unreadable, columns)


def _needs_unreadable_cell(
    model: ModelIR, reference: Reference, rows: NDArray[np.intp]
) -> NDArray[np.bool_]:
    """Return a mask of the sample: those of `rows` whose answer depends on an unreadable cell."""
    unreadable = {name: column.unreadable for name, column in reference.columns.items()}

    def rows_testing_one(tested: ModelIR) -> NDArray[np.intp]:
        return rows[_descend(tested, reference.columns, rows, unreadable)[1]]

    depends = np.zeros(reference.sample.count, np.bool_)
    if len(rows) and len(rows_testing_one(model)):
        # An artifact need not read a cell for a test that changes no answer.
        depends[rows_testing_one(optimise(model, preserve="labels"))] = True
    return depends


def _answers_at(model: ModelIR, entries: NDArray[np.intp]) -> Answers:
    """Return the answers of rows, given the leaves that they reach as an array (trees, rows)."""
    trees, output = model.trees, model.output
    leaves = np.array([t.arrays.node_ids()[at] for t, at in zip(trees, entries, strict=True)])
    groups = np.arange(entries.shape[1])
    if len(trees) == 1:  # many rows share each leaf, so each answer is worked out once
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


def _parse_column(feature: Feature, sample: Sample) -> _ParsedColumn:
    """Return a feature's column of the sample, with each distinct cell parsed once."""
    codes, cells, _ = sample.columns[feature.name]
    values = [*(parsed(feature, cell) for cell in cells), None]
    texts = [str(c).strip(" ") for c, v in zip(cells, values, strict=False) if v is UNREADABLE]
    is_given = not sample.is_generated
    # Like `predict`, accept the user's dates in another format if that format is unambiguous.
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
    """Send rows down every tree.

    Returns the leaves reached as an array (trees, rows), and for each row whether a split on its
    way tested a cell that is `flagged`.
    """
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
        roots, step = np.array(arrays.roots, np.intp), _child_finder(arrays)
        reached = roots.repeat(len(rows))
        going = np.arange(len(reached))
        while True:
            going = going[arrays.feature[reached[going]] != NO_NODE]
            if not len(going):
                break
            at, row = reached[going], going % len(rows)
            cells = inputs[arrays.feature[at]], row
            met[row[flags[cells]]] = True
            reached[going] = step(at, numbers[cells])
        entries[first : first + n_trees] = reached.reshape(len(roots), -1) - roots[:, None]
    return entries, met


def _child_finder(
    arrays: TreeArrays,
) -> Callable[[NDArray[np.intp], NDArray[np.float64]], NDArray[Any]]:
    """Return a function that takes splits, and a number or code for each, to their children."""
    # A route is looked up by one key, which holds both its split and its category's code.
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

    A row with an unreadable cell may be refused, and must be if its answer depends on that cell.
    """
    sample = reference.sample
    ran, differing, both_refuse = np.zeros((3, sample.count), np.bool_)
    for trial in trials:
        positions, answers = trial.positions, trial.answers
        first_part = next(part for part in answers if part is not None)
        refused = np.array([type(answer) is Refusal for answer in first_part], np.bool_)
        unreadable = reference.unreadable[positions]
        answered_anyway = positions[unreadable & ~refused]
        needs_unreadable = _needs_unreadable_cell(model, reference, answered_anyway)[positions]
        should_refuse = needs_unreadable | (unreadable & refused)
        if strict:
            should_refuse |= reference.refused[positions]
        ran[positions] = True
        both_refuse[positions[unreadable & refused]] = True
        check.unanswered += int((refused & ~should_refuse & ~differing[positions]).sum())
        right = reference.answers.take(positions)
        if _has_one_probability(model.output, answers):
            right = _with_one_probability(check, model.output, right, answers.probabilities)
        for part in _compare_parts(model.output, right, should_refuse, trial, refused):
            newly_wrong = np.flatnonzero(part.is_wrong & ~differing[positions])
            differing[positions[newly_wrong]] = True
            for at in newly_wrong[: MAX_SHOWN - len(check.mismatches)].tolist():
                expected = part.expected[at : at + 1].tolist()[0]
                if should_refuse[at]:
                    expected = Refusal("a cell is unreadable" if needs_unreadable[at] else "strict")
                number = None if sample.numbers is None else int(sample.numbers[positions[at]])
                row = sample.row(positions[at])
                check.mismatches.append(
                    Mismatch(number, row, part.name, expected, part.found[at], trial.storage)
                )
    check.rows += int(ran.sum())
    check.differing += int(differing.sum())
    check.both_refuse += int(both_refuse.sum())


def _has_one_probability(output: Output, answers: Answers) -> bool:
    """Return whether the artifact gives a row one number in place of all the probabilities."""
    if not output.is_classifier or answers.probabilities is None:
        return False
    return any(isinstance(found, float | Decimal) for found in answers.probabilities)


def _with_one_probability(
    check: Check, output: Output, right: Answers, found: Sequence[object]
) -> Answers:
    """Return the right answers with only the probability of `check.label`.

    If the user named no label, the first rows settle it: it is the one that they match best.
    """
    if check.label is None:
        numbers = [np.nan if isinstance(number, Refusal) else number for number in found]
        n_wrong = [_numbers_differ(column, numbers).sum() for column in right.probabilities.T]
        check.label = output.labels[int(np.argmin(n_wrong))]
    position = output.label_position(check.label)
    return right._replace(probabilities=right.probabilities[:, position])


def _compare_parts(
    output: Output,
    right: Answers,
    should_refuse: NDArray[np.bool_],
    trial: Trial,
    refused: NDArray[np.bool_],
) -> list[_ComparedPart]:
    """Compare which rows were refused, and then each part of the answers that the artifact gave."""
    answers = trial.answers
    parts = [
        ("prediction", right.predictions, answers.predictions),
        ("probabilities", right.probabilities, answers.probabilities if output.labels else None),
        ("leaves", right.leaves, answers.leaves),
    ]
    given = [(name, expected, found) for name, expected, found in parts if found is not None]
    compared = [_ComparedPart(*given[0], is_wrong=refused != should_refuse)]
    answered = np.flatnonzero(~refused)
    for name, expected, found in given:
        kept = [found[at] for at in answered.tolist()] if refused.any() else found
        is_wrong = np.zeros(len(refused), np.bool_)
        if name == "prediction" and output.is_classifier:
            is_wrong[answered] = list(map(_labels_differ, expected[answered].tolist(), kept))
        else:
            is_wrong[answered] = _numbers_differ(
                expected[answered].astype(np.float64), kept, trial.is_single_precision
            )
        compared.append(_ComparedPart(name, expected, found, is_wrong))
    return compared


def _labels_differ(right: object, found: object) -> bool:
    """Return whether two labels differ. True and 1 do, although Python calls them equal."""
    return right != found or isinstance(right, bool) != isinstance(found, bool)


def _numbers_differ(
    right: NDArray[np.float64], found: Sequence[object], is_single_precision: bool = False
) -> NDArray[np.bool_]:
    """Return for each row whether any of its numbers is outside the tolerance."""
    try:
        numbers = np.array(found, np.float64).reshape(right.shape)
    except (TypeError, ValueError):
        return np.ones(len(right), np.bool_)
    if is_single_precision:
        close = abs(numbers - right) <= _SINGLE_TOLERANCE * abs(right).max(initial=0)
    else:
        close = np.isclose(numbers, right, rtol=_RELATIVE_TOLERANCE, atol=_ABSOLUTE_TOLERANCE)
    return np.asarray(~(close.all(axis=1) if close.ndim > 1 else close))
