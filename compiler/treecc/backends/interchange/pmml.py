"""A PMML 4.4 document: a TreeModel, or for an ensemble a MiningModel of them.

A classifier that is an ensemble ends in a small tree which picks the label, so that the target
field follows the model's own rule for ties, cut-offs and costs.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from xml.etree.ElementTree import Element

from treecc.backends.header import header_lines
from treecc.backends.interchange.columns import input_features
from treecc.backends.interchange.pmml_columns import PmmlColumn
from treecc.backends.interchange.pmml_xml import (
    apply,
    constant,
    document_text,
    element,
    field_ref,
    text_of,
)
from treecc.errors import TreeccError, option
from treecc.ir import ModelIR, Node, Tree, ValueSet, ValueType
from treecc.ir.model_json import content_id
from treecc.lowering import scoring

# XML parsers such as libxml2 refuse a document that nests more than 256 elements.
_MAX_DEPTH = 240
_MAX_INTEGER = 2**31 - 1  # evaluators hold PMML's integers in 32 bits
_LABEL_TYPES = {
    ValueType.TEXT: "string",
    ValueType.INTEGER: "integer",
    ValueType.FLOAT: "double",
    ValueType.BOOLEAN: "boolean",
}


def emit(model: ModelIR, *, strict: bool = False) -> str:
    """Return the document. If `strict`, a row with a missing or unseen value gets no result."""
    depth = max(tree.depth for tree in model.trees)
    if depth > _MAX_DEPTH:
        raise TreeccError(
            f"a tree of depth {depth:,} nests too deeply for XML parsers; "
            f"train with {option('max_depth', _MAX_DEPTH)}"
        )
    return document_text(_Document(model, strict).root())


def target_field(model: ModelIR) -> str:
    """Return the name of the predicted field: the target's, unless a feature has that name."""
    return _unused_name(model, model.output.name or "prediction")


def probability_fields(model: ModelIR) -> list[str]:
    """Return the name of the output field that has each label's probability."""
    return [_unused_name(model, f"probability({text_of(label)})") for label in model.output.labels]


def _unused_name(model: ModelIR, name: str) -> str:
    """Return `name`, followed by as many underscores as make it differ from every feature's."""
    while name in model.feature_named:
        name += "_"
    return name


class _Document:
    """Builds the elements of one model's document."""

    def __init__(self, model: ModelIR, strict: bool) -> None:
        self._model, self._strict = model, strict
        self._target = target_field(model)
        self._columns = {
            feature.name: PmmlColumn(feature, partial(_unused_name, model))
            for feature in input_features(model, "PMML")
        }

    def root(self) -> Element:
        """Return the PMML element, which holds the whole document."""
        model, columns = self._model, self._columns.values()
        header = element(
            "Header",
            element("Application", name="treecc", version=version("treecc")),
            description=" ".join(header_lines(model)),
            modelVersion=content_id(model),
        )
        fields = [column.data_field() for column in columns]
        derived = [field for column in columns for field in column.derived_fields()]
        return element(
            "PMML",
            header,
            element("DataDictionary", *fields, self._target_data_field()),
            element("TransformationDictionary", *derived),
            self._single_tree() if model.is_single_tree else self._ensemble(),
            xmlns="http://www.dmg.org/PMML-4_4",
            version="4.4",
        )

    def _target_data_field(self) -> Element:
        """Return the predicted field's entry in the data dictionary."""
        output = self._model.output
        data_type = _LABEL_TYPES[output.label_type]
        if data_type == "integer" and any(abs(int(n)) > _MAX_INTEGER for n in output.labels):
            data_type = "string"
        return element(
            "DataField",
            *(element("Value", value=label) for label in output.labels),
            name=self._target,
            optype="categorical" if output.is_classifier else "continuous",
            dataType=data_type,
        )

    def _single_tree(self) -> Element:
        """Return the TreeModel of a single tree, whose leaves hold the answers."""
        model = self._model

        def describe(leaf_element: Element, leaf: Node) -> None:
            leaf_element.set("score", text_of(model.prediction_at(leaf)))
            leaf_element.extend(self._distribution(leaf))

        outputs = self._probability_outputs(probability_fields(model), is_final=True)
        task = str(model.output.task)
        return self._tree_model(model.trees[0], describe, task, outputs, has_target=True)

    def _ensemble(self) -> Element:
        """Return a chain: the models that add up the trees, and then the one that answers."""
        model, output = self._model, self._model.output
        scores = scoring.scores_of(model)
        names = [_unused_name(model, f"score({n})") for n in range(output.n_scores)]
        if scoring.averages_probabilities(model):
            steps = [self._forest(names)]
            scores = replace(scores, divisor=1.0)
        else:
            steps = [self._sum_of_trees(scores, score, name) for score, name in enumerate(names)]
        expressions = _Expressions(model, names, scores.divisor)
        if output.is_classifier:
            steps.append(self._label_model(expressions, names))
        else:
            steps.append(self._number_model(expressions, names))
        chain = _segmentation("modelChain", [(step, 1.0) for step in steps])
        schema = _schema(self._columns, self._target)
        return element("MiningModel", schema, chain, functionName=str(output.task))

    def _forest(self, names: Sequence[str]) -> Element:
        """Return the model that averages the trees' probabilities into the fields `names`."""

        def describe(leaf_element: Element, leaf: Node) -> None:
            likeliest = self._model.output.labels[leaf.value.index(max(leaf.value))]
            leaf_element.set("score", text_of(likeliest))
            leaf_element.extend(self._distribution(leaf))

        trees = self._model.trees
        members = [(self._tree_model(t, describe, "classification"), t.weight) for t in trees]
        is_weighted = any(tree.weight != 1 for tree in trees)
        return element(
            "MiningModel",
            _schema(self._columns),
            element("Output", *self._probability_outputs(names, is_final=False)),
            _segmentation("weightedAverage" if is_weighted else "average", members),
            functionName="classification",
        )

    def _sum_of_trees(self, scores: scoring.Scores, score: int, name: str) -> Element:
        """Return the model that adds the base and the trees of one score into the field `name`."""
        base = Tree([(Node(0, (scores.bases[score],)), {})], self._model.features, 1.0, score)
        members = []
        for tree in (base, *scores.trees):
            if tree.score_index in (None, score):
                position = score if tree.score_index is None else 0
                # JPMML refuses a negative weight, so the leaves take its sign.
                describe = partial(_set_score, position, -1.0 if tree.weight < 0 else 1.0)
                members.append((self._tree_model(tree, describe, "regression"), abs(tree.weight)))
        is_weighted = any(weight != 1 for _, weight in members)
        return element(
            "MiningModel",
            _schema(self._columns),
            element("Output", _output_field(name, feature="predictedValue", isFinalResult=False)),
            _segmentation("weightedSum" if is_weighted else "sum", members),
            functionName="regression",
        )

    def _number_model(self, expressions: _Expressions, names: Sequence[str]) -> Element:
        """Return the last model of a regression's chain, which applies the link function."""
        number = expressions.number(scoring.prediction_of(self._model))
        result = expressions.derive("prediction", number)
        predictor = element("NumericPredictor", name=result, coefficient=1)
        return element(
            "RegressionModel",
            _schema(names, self._target),
            element("LocalTransformations", *expressions.fields),
            element("RegressionTable", predictor, intercept=0),
            functionName="regression",
        )

    def _label_model(self, expressions: _Expressions, names: Sequence[str]) -> Element:
        """Return the last model of a classifier's chain: a node for each label, tried in turn."""
        model = self._model
        decision = scoring.prediction_of(model)
        assert isinstance(decision, scoring.Highest | scoring.Cutoffs)
        root = element("Node", element("True"))
        for label, predicate in expressions.label_tests(decision):
            root.append(element("Node", predicate, score=model.output.labels[label]))
        probabilities = expressions.vector(scoring.probabilities_of(model))
        outputs = [
            _output_field(name, field_ref(field), feature="transformedValue")
            for name, field in zip(probability_fields(model), probabilities, strict=True)
        ]
        return element(
            "TreeModel",
            _schema(names, self._target),
            element("Output", *outputs),
            element("LocalTransformations", *expressions.fields),
            root,
            functionName="classification",
        )

    def _tree_model(
        self,
        tree: Tree,
        describe_leaf: Callable[[Element, Node], None],
        task: str,
        outputs: Sequence[Element] = (),
        has_target: bool = False,
    ) -> Element:
        """Return one tree. An evaluator takes the first child whose predicate is true."""
        root = element("Node", element("True"))
        unfilled: dict[int, Element] = {}
        for node, branches in tree.adjacency():
            parent = unfilled.pop(node.id, root)
            parent.set("id", str(node.id))
            if node.rows is not None:
                parent.set("recordCount", str(node.rows))
            if node.feature is None:
                describe_leaf(parent, node)
                continue
            for child, predicate in self._predicates(node.feature, branches):
                unfilled[child] = element("Node", predicate)
                parent.append(unfilled[child])
        tested = [name for name in self._columns if has_target or name in tree.tested_features]
        tested = tested or list(self._columns)[:1]  # a schema cannot be empty
        parts = [_schema(tested, self._target if has_target else None)]
        if outputs:
            parts.append(element("Output", *outputs))
        return element("TreeModel", *parts, root, functionName=task, missingValueStrategy="none")

    def _predicates(self, name: str, branches: Mapping[int, ValueSet]) -> list[tuple[int, Element]]:
        """Return each child of a split with its predicate, in the order to try them."""
        column, feature = self._columns[name], self._model.feature_named[name]
        if self._strict:  # an unknown value passes no predicate, which gives no result
            known = ValueSet.known(feature)
            return [(child, column.predicate(values & known)) for child, values in branches.items()]
        last = next(
            child
            for child, values in branches.items()
            if (values.missing if feature.is_ordered else values.unseen)
        )
        tested = [(c, column.predicate(values)) for c, values in branches.items() if c != last]
        return [*tested, (last, element("True"))]

    def _distribution(self, leaf: Node) -> list[Element]:
        """Return an element for a leaf's probability of each label. A regression has none."""
        labels = self._model.output.labels
        counts = leaf.counts or (0,) * len(labels)
        return [
            element("ScoreDistribution", value=label, recordCount=count, probability=probability)
            for label, count, probability in zip(labels, counts, leaf.value, strict=False)
        ]

    def _probability_outputs(self, names: Sequence[str], is_final: bool) -> list[Element]:
        """Return an output field for each label's probability, with these names."""
        return [
            _output_field(name, feature="probability", value=label, isFinalResult=is_final)
            for name, label in zip(names, self._model.output.labels, strict=True)
        ]


class _Expressions:
    """Prints the scoring expression as derived fields, over the fields that hold the sums."""

    def __init__(self, model: ModelIR, sums: Sequence[str], divisor: float) -> None:
        self._model, self._sums, self._divisor = model, sums, divisor
        self.fields: list[Element] = []
        self._vectors: dict[type, list[str]] = {}  # one model has at most one of each kind

    def derive(self, title: str, expression: Element) -> str:
        """Add a derived number, and return its field's name."""
        name = _unused_name(self._model, f"derived({title})")
        self.fields.append(
            element("DerivedField", expression, name=name, optype="continuous", dataType="double")
        )
        return name

    def number(self, expression: scoring.Prediction) -> Element:
        """Return a regression's prediction."""
        if isinstance(expression, scoring.Element):
            return field_ref(self.vector(expression.vector)[expression.position])
        assert isinstance(expression, scoring.Exp | scoring.Expm1)
        (score,) = self.vector(expression.scores)
        return apply("exp" if isinstance(expression, scoring.Exp) else "expm1", field_ref(score))

    def label_tests(self, decision: scoring.Highest | scoring.Cutoffs) -> list[tuple[int, Element]]:
        """Return labels with predicates. The first label whose predicate holds is the answer."""
        tests = []
        if isinstance(decision, scoring.Cutoffs):
            probabilities = self.vector(decision.probabilities)
            tests = [(label, _at_least(probabilities[label], p)) for label, p in decision.cutoffs]
            decision = decision.otherwise
        *others, last = decision.by_preference
        if others:
            fields = self.vector(decision.vector)
            candidates = [field_ref(fields[label]) for label in decision.labels]
            highest = self.derive("highest", apply("max", *candidates))
            for label in others:
                lead = apply("-", field_ref(fields[label]), field_ref(highest))
                tests.append((label, _at_least(self.derive(f"lead {label}", lead), 0.0)))
        return [*tests, (last, element("True"))]

    def vector(self, expression: scoring.Vector) -> list[str]:
        """Return the names of the fields that hold a number for each label, or for each score."""
        kind = type(expression)
        if isinstance(expression, scoring.Scores) and self._divisor == 1:
            return list(self._sums)
        if kind not in self._vectors:
            self._vectors[kind] = [
                self.derive(f"{kind.__name__.lower()} {position}", item)
                for position, item in enumerate(self._items(expression))
            ]
        return self._vectors[kind]

    def _items(self, expression: scoring.Vector) -> list[Element]:
        """Return a PMML expression for each number of a vector."""
        match expression:
            case scoring.Scores():
                return [apply("/", field_ref(name), constant(self._divisor)) for name in self._sums]
            case scoring.LogOdds(scores):
                return [constant(0.0), field_ref(self.vector(scores)[0])]
            case scoring.Sigmoid(scores):
                return self._softmax(self.vector(scoring.LogOdds(scores)))
            case scoring.Softmax(scores):
                return self._softmax(self.vector(scores))
            case scoring.Weighted(probabilities, costs):
                pairs = zip(self.vector(probabilities), costs, strict=True)
                return [apply("*", field_ref(name), constant(cost)) for name, cost in pairs]

    def _softmax(self, scores: Sequence[str]) -> list[Element]:
        """Return an expression for each probability, given the names of the scores' fields."""
        top = self.derive("top score", apply("max", *map(field_ref, scores)))
        powers = [
            self.derive(f"power {position}", apply("exp", apply("-", *map(field_ref, (name, top)))))
            for position, name in enumerate(scores)
        ]
        total = self.derive("sum of powers", apply("sum", *map(field_ref, powers)))
        return [apply("/", field_ref(power), field_ref(total)) for power in powers]


def _set_score(position: int, sign: float, leaf_element: Element, leaf: Node) -> None:
    """Give a leaf's element the value at `position`, times `sign`, as its score."""
    score = sign * leaf.value[position] + 0.0  # adding 0 turns -0.0 into 0.0
    leaf_element.set("score", text_of(score))


def _schema(inputs: Iterable[str], target: str | None = None) -> Element:
    """Return a model's list of the fields that it reads, and of the one that it predicts."""
    schema = element("MiningSchema", *(element("MiningField", name=name) for name in inputs))
    if target is not None:
        schema.append(element("MiningField", name=target, usageType="target"))
    return schema


def _segmentation(method: str, members: Sequence[tuple[Element, float]]) -> Element:
    """Return models with their weights, combined by `method`. If one has no result, none has."""
    segmentation = element(
        "Segmentation", multipleModelMethod=method, missingPredictionTreatment="returnMissing"
    )
    for number, (member, weight) in enumerate(members, 1):
        segment = element("Segment", element("True"), member, id=number)
        if weight != 1:
            segment.set("weight", text_of(float(weight)))
        segmentation.append(segment)
    return segmentation


def _output_field(name: str, *expression: Element, **attributes: str | float) -> Element:
    return element(
        "OutputField", *expression, name=name, optype="continuous", dataType="double", **attributes
    )


def _at_least(field: str, value: float) -> Element:
    return element("SimplePredicate", field=field, operator="greaterOrEqual", value=value)
