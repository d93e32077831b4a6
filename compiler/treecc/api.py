"""The Python interface. Heavy libraries load in the functions that need them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

from treecc._support.text import counted
from treecc.errors import TreeccError
from treecc.explain.sizes import leaves_text
from treecc.ir import ModelIR, Tree, Value
from treecc.options.declarations import declarations
from treecc.options.reading import SourceKeywords, source_from_keywords
from treecc.options.training import DecisionOptions, TrainKeywords

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd
    from numpy.typing import NDArray

    from treecc.evaluation.cross_validation import Estimate
    from treecc.evaluation.metrics import Scores
    from treecc.evaluation.weights import WeightOption
    from treecc.explain.reasons import Explainer
    from treecc.runtime.predictor import Predictor
    from treecc.runtime.shap import ShapValues
    from treecc.tables.inputs import RowsToPredict
    from treecc.tables.records import RecordReader
    from treecc.verification.report import Report


class _Graphs(Sequence["nx.DiGraph[int]"]):
    """The graphs of some trees. Each is built when it is asked for, since that is slow."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        self._trees = trees

    def __len__(self) -> int:
        return len(self._trees)

    def __getitem__(self, index: Any) -> Any:
        picked = self._trees[index]
        return [tree.graph for tree in picked] if isinstance(index, slice) else picked.graph


class Model:
    """A trained or imported model. It never changes, so threads may share it.

    Wherever a method takes `data`, that is anything `treecc.train` takes, with the same
    reading options.
    """

    def __init__(self, ir: ModelIR) -> None:
        self.ir = ir

    @property
    def features(self) -> list[str]:
        """The names of the columns that it was trained on."""
        return [feature.name for feature in self.ir.features]

    @property
    def target(self) -> str:
        """The name of the column that it predicts."""
        return self.ir.output.name

    @property
    def task(self) -> str:
        """Either "classification" or "regression"."""
        return str(self.ir.output.task)

    @property
    def labels(self) -> list[Value]:
        """The classes, sorted; empty for regression."""
        return list(self.ir.output.labels)

    @property
    def n_leaves(self) -> int:
        """The number of leaves in all its trees."""
        return self.ir.n_leaves

    @property
    def depth(self) -> int:
        """The most tests on any path."""
        return max(tree.depth for tree in self.ir.trees)

    @property
    def trees(self) -> Sequence[nx.DiGraph[int]]:
        """Frozen graphs. A node holds its record under "node", an edge under "branch"."""
        return _Graphs(self.ir.trees)

    @property
    def feature_importances(self) -> pd.Series[float]:
        """Each feature's share of the gain of all splits, largest first."""
        import pandas as pd

        from treecc.explain.importance import feature_importances

        return pd.Series(feature_importances(self.ir).shares, name="importance", dtype=float)

    @property
    def pruning_trace(self) -> pd.DataFrame:
        """Each decision made while pruning on a validation table, in order. It is not saved."""
        import pandas as pd

        from treecc.explain.training_summary import TraceRow, trace_rows

        if (trace := self.ir.pruning) is None:
            raise TreeccError("only a tree just trained with validation= has a pruning trace")
        rows = trace_rows(self.ir, trace, trace.decisions)
        frame = pd.DataFrame(rows, columns=list(TraceRow._fields))
        frame.attrs = {name: getattr(trace, name) for name in ("measure", "unpruned", "pruned")}
        return frame

    def gains(self, tree: int = 0) -> pd.DataFrame:
        """Return a row for each column considered at each split: the figures of `show --gains`."""
        import pandas as pd

        from treecc.backends.diagram.gains import GainRow, gain_rows

        frame = pd.DataFrame(gain_rows(self.ir, tree), columns=list(GainRow._fields))
        figures = ["impurity", "threshold", "gain", "gain_ratio", "gini_index"]
        return frame.astype(dict.fromkeys(figures, float))

    def predict(self, data: object, **reading: Unpack[SourceKeywords]) -> NDArray[Any]:
        """Return a label in its original type, or a number, for each row in order.

        A file's repeated header, or a row of totals that cannot be read, gets None or NaN.
        """
        if not reading and (rows := self._records.rows(data)) is not None:
            return self._predictor.predictions_of_rows(rows)
        table = self._read(data, reading)
        return table.as_array(self._predictor.predictions(table.columns, table.n_rows))

    def predict_proba(self, data: object, **reading: Unpack[SourceKeywords]) -> pd.DataFrame:
        """Return each row's probabilities, with a column for each label."""
        import pandas as pd

        if not self.ir.output.is_classifier:
            raise TreeccError("a regression model has no probabilities; use predict")
        labels = self._label_index.copy()
        if not reading and (rows := self._records.rows(data)) is not None:
            probabilities = self._predictor.probabilities_of_rows(rows)
            index = data.index if isinstance(data, pd.DataFrame) else None
            return pd.DataFrame(probabilities, index, labels, copy=False)
        table = self._read(data, reading)
        return table.as_frame(self._predictor.probabilities(table.columns, table.n_rows), labels)

    def explain(self, data: object, **reading: Unpack[SourceKeywords]) -> pd.DataFrame:
        """Return each row's `prediction`, its `leaf`, and the `reasons` in plain words."""
        import pandas as pd

        from treecc.tables.inputs import read_inputs

        table = read_inputs(data, source_from_keywords(reading), self.ir)
        predictions = self._predictor.predictions(table.columns, table.n_rows)
        leaves = self._predictor.leaves(table.columns, table.n_rows)
        by_group, group = self._explainer.explain(table.columns, leaves)
        # pandas converts each text that it is given, so it gets one for each group.
        explained = pd.DataFrame(by_group).take(group)
        added = {name: column.array for name, column in explained.items()}
        return table.as_frame({"prediction": predictions, **added})

    def points(self, data: object, **reading: Unpack[SourceKeywords]) -> NDArray[Any]:
        """Return a scorecard's total for each row: whole points, or the predicted number.

        With more than two labels, a row has a total for each of them.
        """
        table = self._read(data, reading)
        return table.as_array(self._predictor.points(table.columns, table.n_rows))

    def contributions(
        self, data: object, *, label: Value | None = None, **reading: Unpack[SourceKeywords]
    ) -> pd.DataFrame:
        """Return each row's exact SHAP values: a column for each feature, and then `base`.

        A row adds up to the model's score: the number, the probability of `label`, or for a
        boosted classifier its log-odds. With two labels the default is the second.
        """
        position = self._shap_values.label_position(label)
        table = self._read(data, reading)
        values = self._shap_values.of_label(table.columns, table.n_rows, position)
        return table.as_frame(values, self._shap_values.column_names())

    def evaluate(
        self, data: object, *, weight: WeightOption = None, **reading: Unpack[SourceKeywords]
    ) -> Scores:
        """Score the model on a table that has the target.

        `weight` names a column of row weights. By default it is the one used in training, if the
        table has it; False counts every row once.
        """
        from treecc.evaluation.metrics import score_table

        return score_table(self.ir, data, source_from_keywords(reading), weight)

    def segments(
        self,
        data: object,
        *,
        lowest_first: bool = False,
        tree: int | None = None,
        weight: WeightOption = None,
        **reading: Unpack[SourceKeywords],
    ) -> pd.DataFrame:
        """Return a row for each leaf: its rule, its rows, rate and lift in `data` and in training.

        The frame's `attrs` hold the `total` rate against the expected one, `ks`, `psi`, the
        splits' `shifts` and the changed `columns`. `weight` is as in `evaluate`.
        A scorecard has a row for each line, and the drift of its `items`.
        """
        from treecc.evaluation.segments import segment

        found = segment(self.ir, data, source_from_keywords(reading), tree, lowest_first, weight)
        found.leaves.attrs = {key: value for key, value in vars(found).items() if key != "leaves"}
        return found.leaves

    def decide(
        self,
        *,
        cutoff: Mapping[Any, float] | None = None,
        cost: Mapping[Any, float] | None = None,
        positive: Value | None = None,
    ) -> Model:
        """Return the same model with other cut-offs or costs. An empty mapping removes them."""
        from treecc.options.decisions import decided

        return Model(decided(self.ir, DecisionOptions(cutoff=cutoff, cost=cost, positive=positive)))

    def compile(self, target: str, **options: object) -> Any:
        """Return the model in a target, such as `compile("sql", dialect="duckdb")`.

        The result is text, except that "onnx" gives bytes.
        """
        from treecc.backends import compile_model

        decision = {name: options.pop(name, None) for name in declarations(DecisionOptions)}
        model = self.decide(**decision)  # type: ignore[arg-type]
        if target == "sql" and options.keys() & {"url", "like"}:
            from treecc.indb.sql_schema import fitted_options

            options = fitted_options(options)
        return compile_model(model.ir, target, **options)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `model.json`, replacing the file atomically."""
        from treecc.ir.model_json import save

        save(self.ir, path)

    def __repr__(self) -> str:
        size = leaves_text(self.ir.trees)
        trees = counted(len(self.ir.trees), "tree")
        return f"<treecc.Model: {self.task} of {self.target!r}, {trees}, {size}>"

    def __str__(self) -> str:
        """Return the tree as `treecc show` prints it; of an ensemble, the first tree."""
        from click import unstyle

        from treecc.backends.diagram.terminal import model_lines

        return unstyle("\n".join(model_lines(self.ir)))

    def _repr_svg_(self) -> str:
        return str(self.compile("svg"))

    def _repr_html_(self) -> str:
        # Notebooks shrink an SVG output to the cell's width; this one scrolls instead.
        return f'<div style="overflow-x: auto">{self._repr_svg_()}</div>'

    def __reduce__(self) -> tuple[type[Model], tuple[ModelIR]]:
        return type(self), (self.ir,)

    @cached_property
    def _predictor(self) -> Predictor:
        from treecc.runtime.predictor import Predictor

        return Predictor(self.ir, is_kept=True)

    @cached_property
    def _explainer(self) -> Explainer:
        from treecc.explain.reasons import Explainer

        return Explainer(self.ir, self._shap_values.of_answers)

    @cached_property
    def _shap_values(self) -> ShapValues:
        from treecc.runtime.shap import ShapValues

        return ShapValues(self.ir)

    @cached_property
    def _records(self) -> RecordReader:
        """The reader that encodes rows which are given as Python records."""
        from treecc.tables.records import RecordReader

        return RecordReader(self.ir, self._predictor.features)

    @cached_property
    def _label_index(self) -> pd.Index[Any]:
        """The labels as a pandas index."""
        import pandas as pd

        return pd.Index(self.labels)

    def _read(self, data: Any, reading: SourceKeywords) -> RowsToPredict:
        """Return the table's tested columns, in the predictor's form."""
        from treecc.tables.inputs import read_inputs

        if not reading and (table := self._records.table(data)) is not None:
            return table
        return read_inputs(data, source_from_keywords(reading), self.ir)


def train(data: object, target: str | int | None = None, **options: Unpack[TrainKeywords]) -> Model:
    """Train on a frame, an array, a list of rows, a file or a database URL.

    `target` defaults to the last column. The options are those of `treecc train`, such as
    `algorithm="id3"`, `max_leaves=12` or `categorical=["zip"]`.
    """
    from treecc.workflows.train import configure, fit, log_report

    model, table = fit(data, configure(target, options))
    log_report(table.report)
    return Model(model)


def load(path: str | os.PathLike[str]) -> Model:
    """Open and validate a `model.json`. Nothing in it is executed."""
    from treecc.ir.model_json import load

    return Model(load(path))


def import_model(
    fitted: object,
    *,
    like: object = None,
    target: str | None = None,
    sparse: bool | None = None,
    missing: float | None = None,
    rounds: str | None = None,
    category_columns: Sequence[str] | None = None,
    cutoff: Mapping[Any, float] | None = None,
    cost: Mapping[Any, float] | None = None,
    positive: Value | None = None,
) -> Model:
    """Convert a model of scikit-learn, LightGBM, XGBoost or CatBoost, its file, or a nested dict.

    `like` is the training frame or its column names, for a model that does not store them.
    `target` names the predicted column, for diagrams and `evaluate`; the default is "target".
    `sparse` says that it was fitted on a sparse matrix, whose zeros XGBoost takes for missing.
    `missing` and `rounds` ("best" or "all") supply what an XGBoost file or Booster has lost.
    `category_columns` names the columns that had the dtype `category`, for LightGBM without `like`.
    A fitted object is compared with its own predictions, and refused if they differ.
    `cutoff`, `cost` and `positive` are those of `Model.decide`.
    """
    from treecc.importers import import_model

    imported = import_model(
        fitted,
        like=like,
        target=target,
        sparse=sparse,
        missing=missing,
        rounds=rounds,
        category_columns=category_columns,
    )
    return Model(imported).decide(cutoff=cutoff, cost=cost, positive=positive)


def verify(
    model: Model,
    data: object = None,
    *,
    targets: Sequence[str] | None = None,
    artifacts: Sequence[str | os.PathLike[str]] = (),
    url: str | None = None,
    strict: bool = False,
    spark: object = None,
    **reading: Unpack[SourceKeywords],
) -> Report:
    """Run the generated code on `data` and on generated rows, and compare with the model.

    With `url` and `table`, and no `data`, the SQL runs on that table itself.
    """
    from treecc.verification import verifier

    return verifier.verify(
        _ir_of(model, "verify"),
        data,
        source_from_keywords(reading),
        targets=targets,
        artifacts=artifacts,
        url=url,
        strict=strict,
        spark=spark,
    )


def compare(
    old: Model,
    new: Model,
    data: object,
    *,
    weight: WeightOption = None,
    **reading: Unpack[SourceKeywords],
) -> pd.DataFrame:
    """Return the count and `positions` of the rows whose answer changes, for each pair of rules.

    If the table has labels, each group also gets the `rate` or `mean` of its true outcomes.
    `weight` is as in `Model.evaluate`.
    """
    from treecc.evaluation.comparison import compare

    old_ir, new_ir = _ir_of(old, "compare"), _ir_of(new, "compare")
    return compare(old_ir, new_ir, data, source_from_keywords(reading), weight)


def _ir_of(model: object, function: str) -> ModelIR:
    """Return the IR of a model that was passed to `function`. Refuse anything else."""
    if not isinstance(model, Model):
        raise TreeccError(
            f"{function} takes a treecc.Model, not {type(model).__name__}; "
            "get one from treecc.train, treecc.load or treecc.import_model"
        )
    return model.ir


def cross_validate(
    data: object,
    target: str | int | None = None,
    *,
    folds: int = 5,
    **options: Unpack[TrainKeywords],
) -> Estimate:
    """Score `train` with these options on rows that it did not see.

    With a `teacher`, the scores are against its answers, and `agreement` sums them up.
    """
    from treecc.evaluation.cross_validation import cross_validate
    from treecc.workflows.teacher_table import Agreement
    from treecc.workflows.train import configure, read_table

    config = configure(target, options)
    table = read_table(data, config)
    estimate = cross_validate(table.trainer, table.dataset, config.training, folds)
    estimate = estimate.weighted_by(config.columns.weight)
    return Agreement.of(estimate) if table.teacher else estimate


def entropy(labels: Iterable[object]) -> float:
    """Return the entropy of a column of labels, in bits. Missing labels do not count."""
    from treecc.evaluation.information import label_entropy

    return label_entropy(labels)


def information_gain(
    data: object,
    column: str | int,
    target: str | int | None = None,
    **reading: Unpack[SourceKeywords],
) -> float:
    """Return the bits that ID3 gains by splitting on `column`, by value or at the best threshold.

    With missing values it is C4.5's: the gain on the known rows, times their share of all rows.
    """
    from treecc.evaluation.information import information_gain

    return information_gain(data, source_from_keywords(reading), column, target)
