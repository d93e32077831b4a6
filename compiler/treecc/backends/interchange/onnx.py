"""An ONNX graph with an input for each tested column, which compares and adds in double.

Each column becomes one number: its value, or its category's code, with NaN for missing. A
`TreeEnsemble` takes those numbers, and a few more operators turn its sums into the answer.
"""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial, reduce
from importlib.metadata import version
from typing import Any

import numpy as np

from treecc.backends.header import header_lines
from treecc.backends.interchange.columns import input_features, is_text, spellings_of
from treecc.backends.interchange.onnx_trees import TreeTable
from treecc.errors import TreeccError, option, unknown_name
from treecc.ir import Feature, Kind, ModelIR, Tie, Value, ValueType
from treecc.ir.model_json import content_id
from treecc.ir.parsing import missing_values
from treecc.lowering import scoring

try:
    from onnx import TensorProto, helper, numpy_helper
except ImportError:
    raise TreeccError("ONNX needs the package onnx: pip install 'treecc[onnx]'") from None

_ML = "ai.onnx.ml"
# The first versions that have RegexFullMatch, and a TreeEnsemble whose sums are doubles.
_OPSETS = {"": 21, _ML: 5}
_IR_VERSION = 10
_MAX_BYTES = 2**31 - 1  # of a protocol buffer
# From about 16,000 instructions, RE2 logs an error for every row and takes a far slower way.
# A byte of a pattern makes at most one instruction.
_MAX_PATTERN_BYTES = 10_000
_MATCHES_NOTHING = r"[^\s\S]"

_MEANINGS = {
    Kind.NUMBER: "A number",
    Kind.CATEGORY: "A code",
    Kind.BOOLEAN: "1 for true and 0 for false",
    Kind.DATE: "Days since 1970-01-01",
    Kind.TIMESTAMP: "Microseconds since 1970-01-01 00:00",
}
_LABEL_DTYPES = {
    ValueType.TEXT: object,
    ValueType.INTEGER: np.int64,
    ValueType.FLOAT: np.float64,
    ValueType.BOOLEAN: np.bool_,
}


def emit(
    model: ModelIR, *, strict: bool = False, columns: Mapping[str, str] | None = None
) -> bytes:
    """Return the bytes of an .onnx file. `columns` gives some inputs other names."""
    features = input_features(model, "ONNX")
    output_names = ["label", "probabilities"] if model.output.is_classifier else ["value"]
    input_names = _input_names(model, features, columns or {}, output_names)
    graph = _OperatorGraph()
    try:
        numbers = [
            _read_column(graph, feature, name, strict)
            for feature, name in zip(features, input_names, strict=True)
        ]
        results = _Scorer(graph, model, features, numbers, strict).results()
        for result, name in zip(results, output_names, strict=True):
            graph.nodes.append(helper.make_node("Identity", [result], [name]))
        inputs = list(map(_input, features, input_names))
    except UnicodeEncodeError as error:
        raise TreeccError(
            f"ONNX cannot hold the text {error.object!r:.100}, which is not valid Unicode; "
            "remove it from the training data"
        ) from None
    proto = helper.make_model(
        helper.make_graph(graph.nodes, "treecc", inputs, _outputs(model), graph.constants),
        opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="treecc",
        producer_version=version("treecc"),
        doc_string="\n".join(header_lines(model)),
    )
    helper.set_model_props(proto, {"model_id": content_id(model)})
    if proto.ByteSize() > _MAX_BYTES:
        raise TreeccError(
            "this model is larger than the 2 GiB that an ONNX file can hold; "
            "train fewer or smaller trees"
        )
    content: bytes = proto.SerializeToString()
    return content


def _input_names(
    model: ModelIR, features: Sequence[Feature], renamed: Mapping[str, str], outputs: Sequence[str]
) -> list[str]:
    """Return the name of each feature's input. Inputs and outputs share one set of names."""
    for name in renamed:
        if name not in model.feature_named:
            raise unknown_name("feature", name, model.feature_named)
    names: list[str] = []
    for feature in features:
        name = renamed.get(feature.name, feature.name)
        if not name or name in (*outputs, *names) or name.startswith(_OperatorGraph.PREFIX):
            raise TreeccError(
                f"an ONNX input cannot be called {name!r} here; give the column "
                f"{feature.name!r} another name with {option('columns')}"
            )
        names.append(name)
    return names


def _input(feature: Feature, name: str) -> Any:
    """Return the declaration of a column's input, which says what the column must hold."""
    if is_text(feature):
        meaning = "Text, which is empty if it is missing."
        return helper.make_tensor_value_info(name, TensorProto.STRING, ["rows", 1], meaning)
    meaning = _MEANINGS[feature.kind] + (" UTC" if feature.time_zone else "")
    if feature.parsing.unit and feature.parsing.unit.is_percent:
        meaning += ", in which 8.9% is 0.089"
    meaning += ", or NaN if it is missing."
    return helper.make_tensor_value_info(name, TensorProto.DOUBLE, ["rows", 1], meaning)


def _outputs(model: ModelIR) -> list[Any]:
    """Return the declarations of the outputs: `label` and `probabilities`, or `value`."""
    output = model.output
    if not output.is_classifier:
        return [helper.make_tensor_value_info("value", TensorProto.DOUBLE, ["rows", 1])]
    label_type = helper.np_dtype_to_tensor_dtype(np.dtype(_LABEL_DTYPES[output.label_type]))
    order = f"In the order of the labels: {list(output.labels)!r}."
    shape: list[str | int] = ["rows", len(output.labels)]
    return [
        helper.make_tensor_value_info("label", label_type, ["rows"]),
        helper.make_tensor_value_info("probabilities", TensorProto.DOUBLE, shape, order),
    ]


class _OperatorGraph:
    """The operators and constants so far. Each method adds some, and returns a tensor's name."""

    PREFIX = "treecc/"

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        """Add an operator that reads the tensors named `inputs`."""
        result = f"{self.PREFIX}{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [result], **attributes))
        return result

    def constant(self, values: Any, dtype: Any = np.float64) -> str:
        name = f"{self.PREFIX}constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.array(values, dtype), name))
        return name

    def cast(self, tensor: str, to: int) -> str:
        return self.add("Cast", tensor, to=to)

    def look_up(self, table: Any, positions: str, dtype: Any = np.float64, **more: Any) -> str:
        """Add the rows of a constant table at the given positions."""
        return self.add("Gather", self.constant(table, dtype), positions, **more)

    def columns(self, matrix: str, positions: int | Sequence[int]) -> str:
        """Add some columns of a matrix. One position, not in a list, gives a vector."""
        return self.add("Gather", matrix, self.constant(positions, np.int64), axis=1)


def _read_column(graph: _OperatorGraph, feature: Feature, name: str, strict: bool) -> str:
    """Add a column's numbers, or its codes: 0 if unseen, and from 1 up for the categories.

    A missing value is NaN. So is an unseen one if `strict`, since both are then refused.
    """
    nan = graph.constant(math.nan)
    if is_text(feature):
        numbers = _text_codes(graph, feature, name)
        numbers = graph.add("Where", _is_one_of(graph, feature, name, {None}), nan, numbers)
    else:
        numbers = name
        if not feature.is_ordered:
            numbers = graph.add(
                "Where", graph.add("IsNaN", name), nan, _codes(graph, feature, name)
            )
        for code in missing_values(feature):
            is_code = graph.add("Equal", name, graph.constant(code))
            numbers = graph.add("Where", is_code, nan, numbers)
    if strict and not feature.is_ordered:
        numbers = graph.add("Where", graph.add("Equal", numbers, graph.constant(0)), nan, numbers)
    return numbers


def _codes(graph: _OperatorGraph, feature: Feature, name: str) -> str:
    """Add the codes of a column whose categories are numbers or booleans."""
    n_categories = len(feature.categories)
    return graph.add(
        "LabelEncoder",
        name,
        domain=_ML,
        keys_tensor=numpy_helper.from_array(np.array(feature.categories, np.float64)),
        values_tensor=numpy_helper.from_array(np.arange(1.0, n_categories + 1)),
        default_tensor=numpy_helper.from_array(np.zeros(1)),
    )


def _text_codes(graph: _OperatorGraph, feature: Feature, name: str) -> str:
    """Add the codes of a text column.

    ONNX can neither trim text nor, without a locale, lower its case. A regular expression can
    ignore both, but only says yes or no, so one expression gives each binary digit of the code.
    """
    digits = []
    for place in range(max(len(feature.categories).bit_length(), 1)):
        chosen = {c for code, c in enumerate(feature.categories, 1) if code >> place & 1}
        is_set = _is_one_of(graph, feature, name, chosen)
        digits.append(graph.add("Where", is_set, graph.constant(2**place), graph.constant(0)))
    return graph.add("Sum", *digits)


def _is_one_of(
    graph: _OperatorGraph, feature: Feature, name: str, meanings: Collection[Value | None]
) -> str:
    """Add whether each cell of a text column stands for one of these categories."""
    exact, any_case = spellings_of(feature, meanings)
    form = "{}"
    if feature.parsing.trim:  # then no cell stands for a text that has spaces around it
        exact = [text for text in exact if text == text.strip(" ")]
        any_case = [text for text in any_case if text == text.strip(" ")]
        form = " *({}) *"
    choices = [_pattern(text, in_any_case=False) for text in exact]
    choices += [_pattern(text, in_any_case=True) for text in any_case]
    matches = [
        graph.add("RegexFullMatch", name, pattern=form.format(pattern))
        for pattern in _alternations(choices or [_MATCHES_NOTHING])
    ]
    return reduce(partial(graph.add, "Or"), matches)


def _alternations(choices: Sequence[str]) -> Iterator[str]:
    """Yield the expressions joined by `|`, in as many groups as keep each short enough for RE2."""
    group: list[str] = []
    n_bytes = 0
    for choice in choices:
        size = len(choice.encode()) + 1
        if group and n_bytes + size > _MAX_PATTERN_BYTES:
            yield "|".join(group)
            group, n_bytes = [], 0
        group.append(choice)
        n_bytes += size
    yield "|".join(group)


def _pattern(text: str, *, in_any_case: bool) -> str:
    """Return the RE2 expression for exactly this text, or for all whose lower case it is."""
    pieces = []
    for character in text:
        if in_any_case and character == "k":
            pieces.append("[kK\N{KELVIN SIGN}]")
        elif in_any_case and "a" <= character <= "z":
            pieces.append(f"[{character}{character.upper()}]")
        elif re.fullmatch(r"[\w ]", character):
            pieces.append(character)
        else:
            pieces.append(f"\\x{{{ord(character):x}}}")
    return "".join(pieces)


class _Scorer:
    """Adds the trees, and the operators that turn their leaves into the model's outputs."""

    def __init__(
        self,
        graph: _OperatorGraph,
        model: ModelIR,
        features: Sequence[Feature],
        numbers: Sequence[str],
        strict: bool,
    ) -> None:
        self._graph, self._model = graph, model
        table = TreeTable(model, features, strict)
        inputs = list(numbers)
        for column, branches in table.branch_tables.items():
            codes = self._integer_codes(numbers[column], table.multiway_thresholds.get(column))
            taken = graph.look_up(branches, codes, branches.dtype.type)
            inputs.append(graph.cast(taken, TensorProto.DOUBLE))
        attributes = {
            name: numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
            for name, value in table.attributes().items()
        }
        matrix = graph.add("Concat", *inputs, axis=1)
        self._sums = graph.add("TreeEnsemble", matrix, domain=_ML, **attributes)
        if strict:
            self._refuse_rows(table.refusals_target)
        self._gives_leaves = table.gives_leaves
        self._lowered: dict[object, str] = {}

    def results(self) -> list[str]:
        """Add the label and the probabilities, or the predicted number."""
        graph, model, output = self._graph, self._model, self._model.output
        if model.is_single_tree:
            arrays = model.trees[0].arrays
            answers = [model.prediction_at(model.trees[0].nodes[i]) for i in arrays.node_ids()]
            if not output.is_classifier:
                return [graph.look_up(np.transpose([answers]), self._leaves(0))]
            positions = [output.labels.index(answer) for answer in answers]
            label = graph.look_up(positions, self._leaves(0), np.int64)
            return [self._labels(label), graph.look_up(arrays.value, self._leaves(0))]
        prediction = self._prediction(scoring.prediction_of(model))
        if not output.is_classifier:
            return [prediction]
        return [self._labels(prediction), self._vector(scoring.probabilities_of(model))]

    def _integer_codes(self, column: str, thresholds: Sequence[float] | None) -> str:
        """Add a column's codes as a vector of integers, with -1 for a missing value.

        A number's code is how many of the `thresholds` lie below it. Categories are codes already.
        """
        graph, codes = self._graph, column
        if thresholds is not None:
            is_above = graph.add("Greater", column, graph.constant(thresholds))
            ones = graph.cast(is_above, TensorProto.DOUBLE)
            codes = graph.add("ReduceSum", ones, graph.constant([1], np.int64))
        codes = graph.add("Where", graph.add("IsNaN", column), graph.constant(-1), codes)
        return graph.columns(graph.cast(codes, TensorProto.INT64), 0)

    def _refuse_rows(self, target: int) -> None:
        """Make the run fail if any row has reached a refusing leaf, by an index out of range."""
        graph = self._graph
        n_refusals = graph.cast(graph.columns(self._sums, [target]), TensorProto.INT64)
        zeros = graph.look_up([0.0], n_refusals, name="strict: a value is missing or unseen")
        self._sums = graph.add("Add", self._sums, zeros)

    def _leaves(self, tree: int) -> str:
        """Add each row's leaf in a tree, as its position in the tree's arrays."""
        return self._graph.cast(self._graph.columns(self._sums, tree), TensorProto.INT64)

    def _labels(self, positions: str) -> str:
        """Add each row's label, given a tensor of positions among the labels."""
        output = self._model.output
        try:
            return self._graph.look_up(output.labels, positions, _LABEL_DTYPES[output.label_type])
        except OverflowError:
            raise TreeccError(
                f"ONNX cannot hold a label of more than 64 bits, which {output.name!r} has; "
                "train with that column as text"
            ) from None

    def _prediction(self, expression: scoring.Prediction) -> str:
        """Add the number as a matrix of one column, or the label's position as a vector."""
        graph = self._graph
        match expression:
            case scoring.Element(vector, position):
                return graph.columns(self._vector(vector), [position])
            case scoring.Exp(scores):
                return graph.add("Exp", self._vector(scores))
            case scoring.Expm1(scores):
                return self._expm1(self._vector(scores))
            case scoring.Highest(vector, labels, tie):
                among = graph.columns(self._vector(vector), labels)
                is_last = int(tie is Tie.LAST)
                best = graph.add("ArgMax", among, axis=1, keepdims=0, select_last_index=is_last)
                return graph.look_up(labels, best, np.int64)
            case scoring.Cutoffs(probabilities, cutoffs, otherwise):
                chosen = self._prediction(otherwise)
                for label, cutoff in reversed(cutoffs):
                    probability = graph.columns(self._vector(probabilities), label)
                    reached = graph.add("GreaterOrEqual", probability, graph.constant(cutoff))
                    chosen = graph.add("Where", reached, graph.constant(label, np.int64), chosen)
                return chosen

    def _expm1(self, x: str) -> str:
        """Add exp(x) - 1. Near zero, where the subtraction loses digits, it is x + x² / 2."""
        graph = self._graph
        exact = graph.add("Sub", graph.add("Exp", x), graph.constant(1))
        series = graph.add("Add", x, graph.add("Mul", graph.add("Mul", x, x), graph.constant(0.5)))
        limit = graph.constant(scoring.EXPM1_SERIES_LIMIT)
        return graph.add("Where", graph.add("Less", graph.add("Abs", x), limit), series, exact)

    def _vector(self, expression: scoring.Vector) -> str:
        """Add a matrix with a column for each label or score, unless it has been added before."""
        kind = type(expression)  # one model has at most one expression of each kind
        if kind not in self._lowered:
            self._lowered[kind] = self._new_vector(expression)
        return self._lowered[kind]

    def _new_vector(self, expression: scoring.Vector) -> str:
        """Add the operators for `_vector`."""
        graph = self._graph
        match expression:
            case scoring.Scores():
                return self._scores(expression)
            case scoring.LogOdds(scores):
                return graph.add("Mul", self._vector(scores), graph.constant([0, 1]))
            case scoring.Sigmoid(scores):
                return graph.add("Softmax", self._vector(scoring.LogOdds(scores)), axis=1)
            case scoring.Softmax(scores):
                return graph.add("Softmax", self._vector(scores), axis=1)
            case scoring.Weighted(probabilities, costs):
                return graph.add("Mul", self._vector(probabilities), graph.constant(costs))

    def _scores(self, scores: scoring.Scores) -> str:
        """Add the matrix of raw scores: the bases plus the trees' values, over the divisor."""
        graph, n_scores = self._graph, len(scores.bases)
        total = graph.constant(scores.bases)
        if self._gives_leaves:
            for number, tree in enumerate(scores.trees):
                values, first = tree.weight * tree.arrays.value, tree.score_index or 0
                added = np.zeros((len(values), n_scores))
                added[:, first : first + values.shape[1]] = values
                total = graph.add("Add", total, graph.look_up(added, self._leaves(number)))
        else:
            total = graph.add("Add", total, graph.columns(self._sums, range(n_scores)))
        if scores.divisor != 1:
            total = graph.add("Div", total, graph.constant(scores.divisor))
        return total
