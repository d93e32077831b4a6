"""Runs artifacts on real engines and compares them with the interpreter."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import accumulate, pairwise

import numpy as np
import pandas as pd

from treecc.backends import RUNNABLE
from treecc.backends.sql.dialects import DIALECTS, dialect_named
from treecc.errors import TreeccError, option, option_name, unknown_name
from treecc.ir import ModelIR
from treecc.options.reading import SourceOptions
from treecc.verification import databases
from treecc.verification.artifacts import (
    Artifact,
    ArtifactError,
    check_sql_size,
    compiled,
    from_file,
    is_file_name,
    select_in,
)
from treecc.verification.databases import Database, StoredTable
from treecc.verification.in_place import OwnTable
from treecc.verification.programs import Runner, runner_for
from treecc.verification.reference import Reference, Trial, compare, count_unknown, reference_for
from treecc.verification.report import Check, Report
from treecc.verification.samples import Rows, Sample, frames_for, generate, given_samples

TARGETS = (*RUNNABLE, *DIALECTS)

# Rows at a time, for a single tree of up to 20 columns. Larger models get fewer.
_GIVEN_ROWS, _QUICK_GIVEN_ROWS = 200_000, 50_000
_GENERATED_ROWS, _QUICK_GENERATED_ROWS = 1_000_000, 20_000
_MIN_ROWS, _MIN_QUICK_ROWS = 1000, 200
_STEPS_OF_ONE_TREE = 15  # a step is a test, or adding a leaf's value
_SQL_STEPS = 2_000_000  # about a second

_Outcome = list[tuple[Reference, list[Trial]]] | TreeccError
"""For each sample, the right answers and an artifact's. Or the error that stopped it."""


def verify(
    model: ModelIR,
    data: object,
    source: SourceOptions,
    *,
    targets: Sequence[str] | None = None,
    artifacts: Sequence[str | os.PathLike[str]] = (),
    dialect: str | None = None,
    returns: str = "label",
    label: object = None,
    column: str | None = None,
    url: str | None = None,
    strict: bool = False,
    spark: object = None,
) -> Report:
    """Run what `treecc verify` was asked to. `artifacts` names files or, on a table, views."""
    targets = [targets] if isinstance(targets, str) else targets
    artifacts = [artifacts] if isinstance(artifacts, str | os.PathLike) else artifacts
    if artifacts and targets:
        raise TreeccError(f"give {option_name('artifacts')} or {option_name('targets')}, not both")
    if label is not None:
        label = model.output.labels[model.output.label_position(label)]
    if data is None and (source.table is not None or source.query is not None):
        if url is None or source.table is None:
            raise TreeccError(
                f"to run the SQL on your own table, give {option('url')} and {option('table')}"
            )
        table = OwnTable(model, url, source, strict)
        given = [
            from_file(name, dialect or table.dialect, strict, returns)
            if is_file_name(name)
            else table.view(str(name), returns)
            for name in artifacts
        ]
        given = [artifact._replace(label=label) for artifact in given]
        others = {*(targets or ()), *(each.dialect or each.target for each in given)}
        others.discard(table.dialect)
        if others:
            raise TreeccError(
                f"only {table.dialect} SQL runs on {option_name('table')} itself; "
                f"to check {min(others)} on its rows, give the URL as the data"
            )
        return table.verify_artifacts(given, column) if given else table.verify_fitted()
    frames = frames_for(model, data, source)
    if not artifacts:
        targets = [*(targets or ()), *([dialect] if dialect else [])]
        return verify_model(model, frames, targets=targets, url=url, strict=strict, spark=spark)
    given = [from_file(name, dialect, strict, returns)._replace(label=label) for name in artifacts]
    for artifact in given:
        if artifact.target == "sql" and select_in(artifact.text):
            raise TreeccError(
                f"{artifact.name!r} is a statement, which runs on your own table: "
                f"give {option('url')} and {option('table')}, and no data"
            )
    report = verify_artifacts(model, given, frames, url=url, spark=spark)
    if report.not_run:
        name, reason = next(iter(report.not_run.items()))
        raise TreeccError(f"cannot verify {name!r}: {reason}")
    return report


def verify_model(
    model: ModelIR,
    frames: Iterable[pd.DataFrame] = (),
    *,
    targets: Sequence[str] | None = None,
    url: str | None = None,
    strict: bool = False,
    spark: object = None,
) -> Report:
    """Compile and check `targets`: by default the database given, or all that can run here."""
    for name in targets or ():
        if name not in TARGETS:
            raise unknown_name("target to verify", name, TARGETS)
    report, artifacts = Report(), []
    with _given_databases(url, spark) as connected:
        required = dict.fromkeys([*(targets or ()), *connected])
        for name in required or TARGETS:
            try:
                _require_engine(name, connected)
                if name in DIALECTS and not required:
                    check_sql_size(model, f"{option('targets', name)} checks it")
                artifacts += compiled(model, name, strict)
            except TreeccError as error:
                if required:
                    raise TreeccError(f"cannot verify {name}: {error}") from None
                report.not_run[name] = str(error)
        return _check_artifacts(model, artifacts, frames, connected, report, quick=False)


def verify_artifacts(
    model: ModelIR,
    artifacts: Sequence[Artifact],
    frames: Iterable[pd.DataFrame] = (),
    *,
    url: str | None = None,
    spark: object = None,
    quick: bool = False,
) -> Report:
    """Check code that is already compiled. `quick` limits the rows to about a second's worth."""
    report, runnable = Report(), []
    with _given_databases(url, spark) as connected:
        for artifact in artifacts:
            name = artifact.target
            name = dialect_named(artifact.dialect).name if name == "sql" else name
            try:
                _require_engine(name, connected)
                runnable.append(artifact)
            except TreeccError as error:
                report.not_run[artifact.name] = str(error)
        return _check_artifacts(model, runnable, frames, connected, report, quick)


@contextmanager
def _given_databases(url: str | None, spark: object) -> Iterator[dict[str, Database]]:
    """Connect to the databases that the user named, and give them by dialect."""
    given: list[Database] = [] if spark is None else [databases.Spark(spark)]
    with ExitStack() as stack:
        if url is not None:
            given.append(stack.enter_context(databases.connected(url)))
        yield {database.dialect.name: database for database in given}


def _require_engine(name: str, connected: Mapping[str, Database]) -> None:
    """Raise an error that says what is missing, if a target or dialect cannot run here."""
    if name not in connected:
        reason = runner_for(name).unavailable() if name in RUNNABLE else databases.unavailable(name)
        if reason:
            raise TreeccError(reason)


def _check_artifacts(
    model: ModelIR,
    artifacts: Sequence[Artifact],
    frames: Iterable[pd.DataFrame],
    connected: Mapping[str, Database],
    report: Report,
    quick: bool,
) -> Report:
    """Run the artifacts on the given rows and on generated ones, and fill in `report`."""
    checks = {artifact: Check(artifact.name, label=artifact.label) for artifact in artifacts}
    n_given, n_generated = _quick_row_limits(model) if quick else _row_limits(model)
    generated, report.share_of_splits = generate(model, n_generated)
    report.generated_rows = generated.count
    given = given_samples(model, frames, n_given, only_first=quick)
    with ExitStack() as stack:
        by_dialect = dict(connected)
        for dialect in {a.dialect for a in artifacts if a.dialect} - by_dialect.keys():
            by_dialect[dialect] = stack.enter_context(databases.embedded(dialect))
        for samples in _sample_batches(generated, given, report):
            references = [reference_for(model, sample) for sample in samples]
            if not samples[0].is_generated:
                count_unknown(report.columns, references[0])
            running = [artifact for artifact, check in checks.items() if check.error is None]
            if quick and by_dialect:
                report.sql_one_in = _sql_one_in(model, sum(sample.count for sample in samples))
            outcomes = _run_all(model, running, references, by_dialect, report.sql_one_in)
            for artifact, outcome in outcomes:
                if isinstance(outcome, ArtifactError):
                    checks[artifact].error = str(outcome)
                elif isinstance(outcome, TreeccError):  # the runner's limit, not the artifact's
                    report.not_run[checks.pop(artifact).name] = str(outcome)
                else:
                    for reference, trials in outcome:
                        compare(checks[artifact], model, reference, trials, artifact.strict)
    for name, misfit in report.misfits.items():
        if model.feature_named[name].is_ordered:  # so the values are unreadable: bad input
            raise TreeccError(misfit)
    report.checks = list(checks.values())
    return report


def _row_limits(model: ModelIR) -> tuple[int, int]:
    """Return how many given rows to hold at a time, and how many rows to generate."""
    cost = max(1, len(model.trees) / 4, len(model.tested_features) / 20)
    generated = _GENERATED_ROWS / cost / (1 if len(model.trees) == 1 else 4)
    return max(int(_GIVEN_ROWS / cost), _MIN_ROWS), max(int(generated), _MIN_ROWS)


def _quick_row_limits(model: ModelIR) -> tuple[int, int]:
    """Return how many given and generated rows a program answers in about a second."""
    summed = () if model.is_single_tree else model.trees
    steps = sum(math.log2(tree.n_leaves) + tree.arrays.value.shape[1] for tree in summed)
    cost = max(1, steps / _STEPS_OF_ONE_TREE, len(model.tested_features) / 20)
    given = max(int(_QUICK_GIVEN_ROWS / cost), _MIN_QUICK_ROWS)
    return given, max(int(_QUICK_GENERATED_ROWS / cost), _MIN_QUICK_ROWS)


def _sql_one_in(model: ModelIR, n_rows: int) -> int:
    """Return N such that SQLite scores every Nth row in about a second."""
    # It parses a leaf's whole array again for each of its values. Five values cost one step.
    steps = sum(tree.arrays.value.shape[1] ** 2 // 5 for tree in model.trees)
    return 1 if model.is_single_tree else max(1, n_rows * steps // _SQL_STEPS)


def _sample_batches(
    generated: Sample, given: Iterable[Sample | None], report: Report
) -> Iterator[list[Sample]]:
    """Yield the samples to run together, and count the given rows in `report`.

    The generated rows go with the first given ones, so that each engine usually starts only once.
    """
    pending = [generated]
    for sample in given:
        if sample is None:
            report.all_given_rows = False
        else:
            assert sample.repeats is not None
            report.given_rows += int(sample.repeats.sum())
            yield [sample, *pending]
            pending = []
    if pending:
        yield pending


def _run_all(
    model: ModelIR,
    artifacts: Sequence[Artifact],
    references: Sequence[Reference],
    by_dialect: Mapping[str, Database],
    sql_one_in: int,
) -> Iterator[tuple[Artifact, _Outcome]]:
    """Yield each artifact with its answers: the programs first, and then the SQL."""
    for artifact in artifacts:
        if artifact.target != "sql":
            yield artifact, _run_program(model, artifact, references)
    if sql_one_in > 1:
        thinned = (each.sample.take(slice(None, None, sql_one_in)) for each in references)
        references = [reference_for(model, sample) for sample in thinned]
    for dialect, database in by_dialect.items():
        if chosen := [artifact for artifact in artifacts if artifact.dialect == dialect]:
            yield from _run_sql(model, database, chosen, references).items()


def _run_program(model: ModelIR, artifact: Artifact, references: Sequence[Reference]) -> _Outcome:
    """Run a program once on all the samples, since starting or compiling it can cost the most."""
    runner = runner_for(artifact.target)
    references = [_rounded_for(runner, model, reference) for reference in references]
    # Typed inputs have no room for unreadable text.
    usable = [np.flatnonzero(~each.unreadable | runner.reads_text) for each in references]
    parts = [each.sample.rows(at) for each, at in zip(references, usable, strict=True)]
    columns = {name: [c for part in parts for c in part.columns[name]] for name in parts[0].columns}
    try:
        found = runner.run(artifact.text, model, Rows(columns, sum(map(len, usable))))
    except TreeccError as error:
        return error
    outcome, start = [], 0
    for reference, positions in zip(references, usable, strict=True):
        answers = found.take(slice(start, start + len(positions)))
        trial = Trial(positions, answers, is_single_precision=runner.is_single_precision)
        outcome.append((reference, [trial]))
        start += len(positions)
    return outcome


def _rounded_for(runner: Runner, model: ModelIR, reference: Reference) -> Reference:
    """Return the rows as the runner's target holds them, with the model's answers for those."""
    sample = runner.round_sample(model, reference.sample)
    return reference if sample is reference.sample else reference_for(model, sample)


def _run_sql(
    model: ModelIR,
    database: Database,
    artifacts: Sequence[Artifact],
    references: Sequence[Reference],
) -> Mapping[Artifact, _Outcome]:
    """Run SQL on the samples. Tables of the same column types are loaded and queried as one."""
    outcomes = {a: [(reference, list[Trial]()) for reference in references] for a in artifacts}
    errors: dict[Artifact, _Outcome] = {}
    by_types: dict[tuple[object, ...], list[tuple[int, StoredTable]]] = {}
    for number, reference in enumerate(references):
        for table in databases.stored_tables(model, reference.sample, database.dialect):
            types = tuple(column.type for column in table.columns.values())
            by_types.setdefault(types, []).append((number, table))
    for tables in by_types.values():
        columns = databases.stacked([table.columns for _, table in tables])
        starts = [0, *accumulate(len(table.positions) for _, table in tables)]
        with databases.loaded(database, columns, starts[-1]) as evaluate:
            for artifact in artifacts:
                try:
                    (values,) = evaluate([artifact.text])
                except ArtifactError as error:
                    errors[artifact] = error
                    continue
                answers = databases.as_answers(model.output, artifact.returns, values)
                for (number, table), rows in zip(tables, pairwise(starts), strict=True):
                    trial = Trial(table.positions, answers.take(slice(*rows)), table.title)
                    outcomes[artifact][number][1].append(trial)
    return {**outcomes, **errors}
