"""Checks which results the user wants, and writes the column that a SELECT adds for each."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from treecc.backends.sql import literals
from treecc.backends.sql.columns import SqlInputs
from treecc.backends.sql.expression import expression
from treecc.backends.sql.reasons import reasons_by_leaf
from treecc.backends.sql.statements import Level
from treecc.errors import TreeccError, option, option_name, unknown_name
from treecc.explain.scorecard import has_ranked_reasons, scale_of
from treecc.ir import ModelIR, Node, Value, ValueType

COLUMN_NAMES = {
    "label": "prediction",
    "probabilities": "probability",
    "leaf": "leaf",
    "reason": "reason",
    "points": "points",
}
_MAX_LEAVES_LOOKED_UP = 200  # past this, walking the tree again is faster than a list of leaves


@dataclass(frozen=True)
class Results:
    """The results that the user asked for, checked against what the model can give."""

    model: ModelIR
    inputs: SqlInputs
    returns: Sequence[str]
    label: Value | None  # whose probability; None for all
    tree: int | None  # whose leaf
    strict: bool

    def __post_init__(self) -> None:
        for wanted in self.returns:
            if wanted not in COLUMN_NAMES:
                raise unknown_name(f"{option_name('returns')} value", wanted, COLUMN_NAMES)
        if not self.returns:
            raise TreeccError(
                f"{option_name('returns')} names nothing; choose from {', '.join(COLUMN_NAMES)}"
            )
        if "probabilities" in self.returns and not self.model.output.is_classifier:
            raise TreeccError(
                "a regression model has no probabilities; "
                f"{option('returns', 'label')} gives its number"
            )
        is_sum = len(self.model.trees) > 1 or self.model.output.scorecard is not None
        if "reason" in self.returns and is_sum and not has_ranked_reasons(self.model):
            raise TreeccError(
                "SQL gives the reason only for a single tree, or for a scorecard of two classes "
                "or a number; use treecc predict"
            )
        if "points" in self.returns:
            scale_of(self.model, option("returns", "points"))
        if self._picks_a_total and self.label is None:
            raise TreeccError(f"each label has its own total; choose one with {option('label')}")
        uses_label = "probabilities" in self.returns or self._picks_a_total
        if self.label is not None and not uses_label:
            raise TreeccError(
                f"{option_name('label')} picks one probability, "
                f"so it needs {option('returns', 'probabilities')}"
            )
        if self.tree is not None and "leaf" not in self.returns:
            raise TreeccError(
                f"{option_name('tree')} picks whose leaf is returned, "
                f"so it needs {option('returns', 'leaf')}"
            )

    def expression(self, wanted: str) -> str:
        """Return SQL for one of the results."""
        if wanted == "reason" and not self.model.output.scorecard:
            return self._by_leaf(self.expression("leaf"), self._reasons)
        model = self._chosen_tree if wanted == "leaf" else self.model
        position = None if wanted == "points" and not self._picks_a_total else self._label_position
        return expression(model, self.inputs, wanted, strict=self.strict, position=position)

    def levels(self, names: Mapping[str, str], recased: Callable[[str], str]) -> list[Level]:
        """Return the SELECTs that add the results under `names`.

        An array of probabilities is also spread over a column for each label.
        """
        dialect, tree = self.inputs.dialect, self.model.trees[0]
        is_small = self.model.is_single_tree and tree.n_leaves <= _MAX_LEAVES_LOOKED_UP
        levels = []
        if "leaf" in names and len(names) > 1 and is_small:  # then the tree is written once
            levels.append(Level({names["leaf"]: self.expression("leaf")}))
            leaf = literals.identifier(dialect, names["leaf"])
            columns = {name: self._looked_up(leaf, w) for w, name in names.items() if w != "leaf"}
        else:
            columns = {name: self.expression(wanted) for wanted, name in names.items()}
        if "probabilities" not in names or self.label is not None:
            return [*levels, Level(columns)]
        array = names["probabilities"]
        each = [recased(f"{array}_{text}") for text in self.model.output.label_texts]
        literals.require_distinct(dialect, each, "label")
        if len(set(each)) < len(each):
            raise TreeccError(f"two labels differ only by case; use {option('label')}")
        quoted = literals.identifier(dialect, array)
        elements = {name: literals.element(dialect, quoted, k) for k, name in enumerate(each)}
        return [*levels, Level(columns, is_fenced=True), Level(elements)]

    def _looked_up(self, leaf: str, wanted: str) -> str:
        """Return SQL for a single tree's result, from the column that holds its leaf."""
        if wanted == "reason":
            return self._by_leaf(leaf, self._reasons)
        dialect, position = self.inputs.dialect, self._label_position
        double = dialect.numbers.result.format

        def result(node: Node) -> str:
            if wanted == "label":
                answer = literals.value(dialect, self.model.prediction_at(node))
                return double(answer) if self.model.output.label_type is ValueType.FLOAT else answer
            if position is None:
                return literals.constant_array(dialect, node.value)
            return double(literals.number(dialect, node.value[position]))

        leaves = (node for node in self.model.trees[0].nodes.values() if node.is_leaf)
        return self._by_leaf(leaf, {node.id: result(node) for node in leaves})

    def _by_leaf(self, leaf: str, results: Mapping[int, str]) -> str:
        """Return a CASE that maps the leaf's id to its result."""
        arms = (f"  WHEN {leaf_id} THEN {results[leaf_id]}" for leaf_id in sorted(results))
        return "\n".join([f"CASE {leaf}", *arms, "END"])

    @property
    def _picks_a_total(self) -> bool:
        """Whether points are wanted of a scorecard that has a total for each label."""
        return "points" in self.returns and self.model.output.n_scores > 1

    @cached_property
    def _reasons(self) -> dict[int, str]:
        return reasons_by_leaf(self.model, self.inputs, strict=self.strict)

    @cached_property
    def _label_position(self) -> int | None:
        return None if self.label is None else self.model.output.label_position(self.label)

    @cached_property
    def _chosen_tree(self) -> ModelIR:
        """The model with only the tree whose leaf was asked for."""
        count, number = len(self.model.trees), self.tree
        if number is None and count > 1:
            raise TreeccError(
                f"the model has {count} trees; choose whose leaf to return with {option('tree')}"
            )
        if not 0 <= (number or 0) < count:
            raise TreeccError(f"there is no tree {number}; the trees are numbered 0 to {count - 1}")
        return replace(self.model, trees=(self.model.trees[number or 0],))
