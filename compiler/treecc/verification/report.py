"""The result of a verification: what was checked, and what differed from the model."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

MAX_SHOWN = 10  # differing rows per artifact
_NEARLY_ALL = 0.9
_FEW_VALUES = 10  # in a nearly empty column, fewer unknown values than this are no misfit


class Mismatch(NamedTuple):
    """A row on which an artifact differs from the model."""

    number: int | None  # among the given rows, from 1; None for a generated row
    row: dict[str, object]
    what: str  # prediction, probabilities or leaves
    expected: object
    found: object
    storage: str = ""  # how the engine held the row, where there is more than one way

    def __str__(self) -> str:
        where = "a generated row" if self.number is None else f"row {self.number:,}"
        where += f", {self.storage}" if self.storage else ""
        return f"{where}: {self.what} {self.found!r}, expected {self.expected!r}\n    {self.row!r}"


@dataclass
class Check:
    """The result of running one artifact on its engine."""

    name: str
    rows: int = 0  # that it ran on
    differing: int = 0
    mismatches: list[Mismatch] = field(default_factory=list)  # the first few
    error: str | None = None  # why the engine rejected it
    unanswered: int = 0  # of the differing rows, those that it refused and the model answers
    both_refuse: int = 0  # rows with a cell that the model cannot read either; these agree
    unit: str = "distinct rows"
    label: object = None  # whose probability it gives, if it gives only one

    @property
    def ok(self) -> bool:
        return not self.differing and self.error is None

    @property
    def verdict(self) -> str:
        """The result in words, to follow the artifact's name."""
        if self.error is not None:
            return f"does not run: {self.error}"
        rows = f"{self.rows:,} {self.unit}"
        if self.label is not None:
            rows += f", as the probability of {self.label!r}"
        if not self.differing:
            both = f"; like the model, it refuses {self.both_refuse:,}" if self.both_refuse else ""
            return f"agrees on {rows}{both}"
        if self.unanswered == self.differing:
            return f"gives no answer on {self.unanswered:,} of {rows}, where the model does"
        verdict = f"differs on {self.differing:,} of {rows}"
        if self.unanswered:
            verdict += f", and gives no answer on {self.unanswered:,} of those"
        return verdict


@dataclass
class Unknown:
    """How many of a column's values in the user's rows are unseen or unreadable."""

    values: int = 0  # that are not missing
    unknown: int = 0
    example: object = None


@dataclass
class Report:
    """The results of all the artifacts. It is true if they all agree with the model."""

    checks: list[Check] = field(default_factory=list)
    not_run: dict[str, str] = field(default_factory=dict)  # with the reason
    given_rows: int = 0
    all_given_rows: bool = True
    generated_rows: int = 0
    share_of_splits: float = 1.0  # that the generated rows probe
    sql_one_in: int = 1  # the SQL ran on every so many of those rows, as it is slow
    columns: dict[str, Unknown] = field(default_factory=dict)

    @property
    def misfits(self) -> dict[str, str]:
        """A message for each column whose values are nearly all unseen or unreadable.

        On such rows, agreeing with the model proves nothing.
        """
        enough = min(_FEW_VALUES, self.given_rows / 2)
        return {
            name: f"column {name!r}: {column.unknown:,} of its {column.values:,} values are unseen "
            f"or unreadable, such as {column.example!r}"
            for name, column in self.columns.items()
            if column.unknown and column.unknown >= max(enough, _NEARLY_ALL * column.values)
        }

    @property
    def ok(self) -> bool:
        return bool(self.checks) and all(check.ok for check in self.checks) and not self.misfits

    def __bool__(self) -> bool:
        return self.ok

    def summary(self) -> str:
        """Return the result as one line."""
        failed = [f"{check.name} {check.verdict}" for check in self.checks if not check.ok]
        failed += self.misfits.values()
        names = ", ".join(check.name for check in self.checks)
        agree = "agrees" if len(self.checks) == 1 else "agree"
        passed = (
            f"{names} {agree} with the model on {self._rows_checked()}" if names else "nothing ran"
        )
        not_run = [f"{name} was not run: {reason}" for name, reason in self.not_run.items()]
        return "; ".join([*(failed or [passed]), *not_run])

    def __str__(self) -> str:
        width = max(map(len, [*(check.name for check in self.checks), *self.not_run]), default=0)
        lines = [f"Checked against the model on {self._rows_checked()}."]
        for check in self.checks:
            lines.append(f"{'ok' if check.ok else 'FAILED':8}{check.name:{width}}  {check.verdict}")
            lines += [f"  {mismatch}" for mismatch in check.mismatches]
        lines += [f"FAILED  {misfit}" for misfit in self.misfits.values()]
        lines += [f"not run {name:{width}}  {reason}" for name, reason in self.not_run.items()]
        return "\n".join(lines)

    def _rows_checked(self) -> str:
        """Return in words how many given and generated rows were checked."""
        generated = f"{self.generated_rows:,} generated rows"
        if self.share_of_splits < 1:
            generated += f" (for {100 * self.share_of_splits:.2g}% of the splits)"
        rows = []
        if self.given_rows:
            rows.append(f"{'all' if self.all_given_rows else 'the first'} {self.given_rows:,} rows")
        if self.generated_rows or not rows:
            rows.append(generated)
        text = " and ".join(rows)
        if self.sql_one_in > 1:
            text += f"; the SQL ran on one in {self.sql_one_in:,} of those"
        return text
