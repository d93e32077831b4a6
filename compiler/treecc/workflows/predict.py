"""Writing a table's rows with their predictions as CSV, a batch at a time."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, BinaryIO

from treecc._support.threads import thread_imap
from treecc.errors import TreeccError, option, option_name
from treecc.explain.reasons import Explainer
from treecc.ir import ModelIR
from treecc.options.reading import SourceOptions
from treecc.runtime.predictor import Predictor
from treecc.runtime.shap import ShapValues
from treecc.tables.conversion import columns_of
from treecc.tables.csv_output import cell_texts, csv_header, csv_lines, pick, with_empty_cells
from treecc.tables.inputs import Batch, InputReader, Inputs
from treecc.tables.readers.sources import open_table

_log = logging.getLogger("treecc")

_MAX_BATCHES_AHEAD = 4  # reading takes about half of the time, so more would only hold memory


@dataclass
class PredictionColumns:
    """The columns that prediction adds to each row."""

    model: ModelIR
    column: str
    proba: bool
    explain: bool
    contributions: bool = False
    label: str | None = None  # whose score the contributions explain

    def __post_init__(self) -> None:
        if self.proba and not self.model.output.is_classifier:
            raise TreeccError(
                f"{option_name('proba')} needs a classifier, and this model predicts a number"
            )
        if self.contributions:
            self._explained_label = self._shap_values.label_position(self.label)
        elif self.label is not None:
            raise TreeccError(f"{option_name('label')} needs {option('contributions', True)}")

    @property
    def names(self) -> list[str]:
        """The names of the added columns, in order."""
        # Each starts with a word, since a spreadsheet could take a label such as =1 for a formula.
        extra = [f"probability_{text}" for text in self.model.output.label_texts if self.proba]
        extra += ["leaf", "reasons"] if self.explain else []
        if self.contributions:
            extra += [f"contribution_{name}" for name in self._shap_values.column_names()]
        prefix = "" if self.column == "prediction" else f"{self.column}_"
        return [self.column, *(prefix + name for name in extra)]

    def lines(self, batch: Batch, inputs: Inputs) -> bytes | memoryview:
        """Return a batch as CSV, with these columns after its own. `inputs` has its data rows."""
        if not len(batch.frame):
            return b""
        given = map(cell_texts, columns_of(batch.frame).values())
        added = self._texts(inputs)
        if batch.is_filler is not None:
            added = (with_empty_cells(text, batch.is_filler) for text in added)
        return csv_lines([*given, *added])

    def _texts(self, inputs: Inputs) -> Iterator[Any]:
        """Yield the added columns as Arrow text, in the order of `names`."""
        output, predictor = self.model.output, self._predictor
        rows = inputs.columns, inputs.n_rows
        if self.proba:
            label_indices, probabilities = predictor.label_indices_and_probabilities(*rows)
            yield pick(output.label_texts, label_indices)
            yield from map(cell_texts, probabilities.T)
        elif output.is_classifier:
            yield pick(output.label_texts, predictor.label_indices(*rows))
        else:
            yield cell_texts(predictor.predictions(*rows))
        if self.explain:
            by_group, group = self._explainer.explain(inputs.columns, predictor.leaves(*rows))
            yield from (cell_texts(column).take(group) for column in by_group.values())
        if self.contributions:
            values = self._shap_values.of_label(*rows, self._explained_label)
            yield from map(cell_texts, values.T)

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.model)

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self.model, self._shap_values.of_answers)

    @cached_property
    def _shap_values(self) -> ShapValues:
        return ShapValues(self.model)


def write_predictions(
    data: object, source: SourceOptions, added: PredictionColumns, stream: BinaryIO
) -> None:
    """Write every row of DATA to `stream`, followed by the `added` columns."""
    model = added.model
    with open_table(data, source, model.feature_named, model.features) as table:
        reader = InputReader(
            table, source, model.features, model.tested_features, model.output.name
        )
        if taken := [name for name in added.names if name in table.names]:
            raise TreeccError(
                f"the table already has a column {taken[0]!r}; "
                f"name the new one with {option('column')}"
            )

        def encode(batch: Batch) -> tuple[Batch, Inputs]:
            return batch, reader.read(batch.data_rows, batch.stored_fractions)

        # Parsing, encoding and predicting overlap. Encoding counts rows, so it has one thread.
        encoded = thread_imap(encode, reader.batches(), backlog=1)
        written = thread_imap(lambda pair: added.lines(*pair), encoded, _MAX_BATCHES_AHEAD)
        for number, lines in enumerate(written):
            if number == 0:  # only now, so that a table that cannot be read prints nothing
                stream.write(csv_header([*table.header, *added.names]))
            stream.write(lines)
    for note in reader.notes():
        _log.info("%s", note)
