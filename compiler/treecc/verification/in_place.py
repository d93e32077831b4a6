"""Runs SQL on the user's own table, a batch of rows at a time. It only reads.

One query brings each row's cells together with the artifact's answer, so no key or order is needed.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from treecc.backends.sql import literals
from treecc.backends.sql.columns import VALUE_PREFIX
from treecc.backends.sql.dialects import dialect_named
from treecc.errors import TreeccError, option, option_name, unknown_name
from treecc.indb.sql_schema import reflect
from treecc.ir import ModelIR
from treecc.options.reading import SourceOptions
from treecc.tables.readers.raw import RawTable
from treecc.tables.readers.sources import open_table
from treecc.verification.artifacts import Artifact, ArtifactError, compiled, select_in
from treecc.verification.databases import as_answers
from treecc.verification.reference import Reference, Trial, compare, count_unknown, reference_for
from treecc.verification.report import Check, Report
from treecc.verification.samples import reader_for, sample_of


class _Result(NamedTuple):
    """Something that a query returns, and the check that it counts for."""

    check: Check
    returns: str
    positions: Sequence[int]  # one column, or a probability for each label


class OwnTable:
    """The user's table, on which SQL is run and compared with the model."""

    def __init__(self, model: ModelIR, url: str, source: SourceOptions, strict: bool) -> None:
        for field in fields(source):
            is_given = getattr(source, field.name) != field.default
            if is_given and field.name not in ("table", "rename", "threads"):
                raise TreeccError(
                    f"{option_name(field.name)} does not apply to SQL that runs on "
                    f"{option('table')} itself; to check other rows, give the URL as the data"
                )
        self._model, self._url, self._rename, self._strict = model, url, source.rename, strict
        self._found = found = reflect(url, str(source.table))
        self.dialect = found.dialect
        self._table = literals.qualified(dialect_named(found.dialect), found.table)
        self._header = [column.name for column in found.columns]
        # Columns are matched as `predict` matches them, not as the SQL under test does.
        empty = RawTable(self._header, iter(()))
        empty.rename(source.rename or {})
        self._reader = reader_for(model, empty, source)
        real = dict(zip(empty.names, self._header, strict=True))
        self._inputs = [real[feature.name] for feature in model.tested_features]

    def view(self, name: str, returns: str) -> Artifact:
        """Return an artifact that selects from one of the database's views."""
        view = literals.qualified(dialect_named(self.dialect), reflect(self._url, name).table)
        return Artifact(name, "sql", f"SELECT * FROM {view}", self.dialect, self._strict, returns)

    def verify_fitted(self) -> Report:
        """Compile SQL that is fitted to the table, and check it."""
        fitting = {"schema": self._found.columns, "columns": self._rename}
        artifacts = compiled(self._model, self.dialect, self._strict, **fitting)
        report = Report([Check(artifact.name, unit="rows") for artifact in artifacts])
        results = [
            _Result(check, artifact.returns, [len(self._inputs) + n])
            for n, (check, artifact) in enumerate(zip(report.checks, artifacts, strict=True))
        ]
        with self._open(self._select([artifact.text for artifact in artifacts])) as rows:
            self._scan(rows, range(len(self._inputs)), results, report)
        return report

    def verify_artifacts(self, artifacts: Sequence[Artifact], column: str | None) -> Report:
        """Check the user's own SQL. `column` holds the answer, if its name does not tell."""
        report = Report()
        with self._open(self._select(["1"])) as rows:
            digest = self._scan(rows, range(len(self._inputs)), [], report)
        for artifact in artifacts:
            checks = [Check(artifact.name, unit="rows", label=artifact.label)]
            try:
                if self._run(artifact, column, checks) != digest:
                    raise ArtifactError("its rows are not the table's, each once and unchanged")
            except _UsageError:
                raise
            except TreeccError as error:  # the table itself has just been read
                checks = [Check(artifact.name, error=str(error))]
            report.checks += checks
        return report

    def _run(self, artifact: Artifact, column: str | None, checks: list[Check]) -> tuple[int, int]:
        """Run one artifact, add a check for each further result, and return its rows' digest.

        A query that does not return the tested columns is joined to the table by a key.
        """
        count, select = len(self._inputs), select_in(artifact.text)
        if select is None:
            with self._open(self._select([artifact.text])) as rows:
                return self._scan(
                    rows, range(count), [_Result(checks[0], artifact.returns, [count])]
                )
        with self._open(select) as rows:
            header = list(rows.header)
            parts = self._result_columns(artifact, header, column)
            checks += [Check(f"{artifact.name}, {part}", unit="rows") for part in list(parts)[1:]]
            for check, part in zip(checks, parts, strict=True):
                check.label = artifact.label if part == "probabilities" else None
            if set(self._inputs) <= set(header):
                inputs = list(map(header.index, self._inputs))
                return self._scan(rows, inputs, _results(checks, parts, header, 0))
        outputs = [name for names in parts.values() for name in names]
        key = next((name for name in header if name in self._header and name not in outputs), None)
        if key is None:
            raise _UsageError(
                f"{artifact.name!r} must return the columns that the model tests, or first a key "
                "of the table, so that its answers can be paired with the rows"
            )
        key, selected = self._quoted(key), [f"a.{self._quoted(name)}" for name in outputs]
        joined = f"{self._select(selected, 't')} JOIN ({select}\n) a ON a.{key} = t.{key}"
        with self._open(joined) as rows:
            return self._scan(rows, range(count), _results(checks, parts, outputs, count))

    def _result_columns(
        self, artifact: Artifact, header: Sequence[str], column: str | None
    ) -> dict[str, list[str]]:
        """Return the columns of each result of a SELECT, found by the names that compile gives."""
        added = [name for name in header if name not in self._header]

        def named(pattern: str) -> list[str]:
            return [name for name in added if re.fullmatch(f"(?is)(.*_)?({pattern})", name)]

        parts = {}
        known = f"leaf|reasons?|probability(_.*)?|{VALUE_PREFIX}.*"
        if self._model.output.scorecard:
            known += "|points"
        others = [n for n in added if n not in named(known)]
        if column is not None and column not in header:
            raise _UsageError(str(unknown_name("column", column, header)))
        main = [column] if column else named("prediction") or others
        if main:
            is_label = not column and bool(named("prediction"))
            parts["label" if is_label else artifact.returns] = main
        texts = self._model.output.label_texts
        by_label = [named(f"probability_{re.escape(text)}")[:1] for text in texts]
        if by_label and all(by_label):
            parts.setdefault("probabilities", [name for (name,) in by_label])
        elif named("probability"):  # of one label, or all of them as an array
            parts.setdefault("probabilities", named("probability")[:1])
        if len(self._model.trees) == 1 and named("leaf"):
            parts.setdefault("leaf", named("leaf")[:1])
        if len(main) > 1 or not parts:
            raise _UsageError(
                f"say which column of {artifact.name!r} is the answer, with {option('column')}"
            )
        return parts

    def _scan(
        self,
        rows: RawTable,
        inputs: Sequence[int],
        results: Sequence[_Result],
        report: Report | None = None,
    ) -> tuple[int, int]:
        """Compare the results. Return the number of rows, and a digest of their tested cells."""
        model, count, digest = self._model, 0, 0
        names = [feature.name for feature in model.tested_features]
        for frame in (batch for batch in rows.batches if len(batch)):
            cells = frame.iloc[:, list(inputs)].set_axis(names, axis=1)
            self._reader.refuse_unscaled_percentages(cells)
            reference = reference_for(model, sample_of(cells, count))
            for check, returns, positions in results:
                answers = as_answers(model.output, returns, _values(frame, positions))
                trial = Trial(np.arange(len(frame)), answers)
                compare(check, model, reference, [trial], self._strict)
            if report is not None:
                count_unknown(report.columns, reference)
                report.given_rows += len(frame)
            count, digest = count + len(frame), digest + _digest(reference)
        if report is not None and not count:
            raise TreeccError(f"the table {self._found.table!r} has no rows to check")
        return count, digest % 2**64

    def _select(self, expressions: Sequence[str], alias: str = "") -> str:
        """Return the query for the table's tested columns, followed by the expressions."""
        qualifier = f"{alias}." if alias else ""
        inputs = [qualifier + self._quoted(name) for name in self._inputs]
        selected = (f"{text}\nAS treecc_{n}" for n, text in enumerate([*inputs, *expressions]))
        return f"SELECT {', '.join(selected)} FROM {self._table} {alias}"

    def _quoted(self, name: str) -> str:
        return literals.identifier(dialect_named(self.dialect), name)

    def _open(self, query: str) -> AbstractContextManager[RawTable]:
        return open_table(self._url, SourceOptions(query=query))


class _UsageError(TreeccError):
    """The artifact may be right, but cannot be checked as it was given."""


def _results(
    checks: Sequence[Check], parts: Mapping[str, list[str]], header: Sequence[str], start: int
) -> list[_Result]:
    """Pair each check with its columns in `header`, which begins at position `start`."""
    return [
        _Result(check, returns, [start + header.index(name) for name in names])
        for check, (returns, names) in zip(checks, parts.items(), strict=True)
    ]


def _values(frame: pd.DataFrame, positions: Sequence[int]) -> list[Any]:
    """Return each row's value, or its tuple of values. A tuple that holds a NULL is None."""
    columns = [
        [None if cell is pd.NA else cell for cell in frame.iloc[:, at].tolist()] for at in positions
    ]
    if len(columns) == 1:
        return columns[0]
    return [None if None in row else row for row in zip(*columns, strict=True)]


def _digest(reference: Reference) -> int:
    """Return a hash of the rows as the model reads them, which ignores their order."""
    by_row = np.zeros(reference.sample.count, np.uint64)
    for column in reference.columns.values():
        by_code = pd.util.hash_array(np.array(list(map(repr, column.values)), object))
        by_row = pd.util.hash_array(by_row + by_code[column.codes] + column.unreadable)
    return int(by_row.sum())
