"""Words the report's introduction and its section on the columns."""

from __future__ import annotations

from treecc._support.text import counted, percent, visible
from treecc.backends.diagram.outline import Outline
from treecc.backends.header import possible_answers
from treecc.explain.importance import feature_importances
from treecc.explain.user_settings import settings_notes


class Findings:
    """What the model is, and which columns matter. Users' text in it is not yet escaped."""

    def __init__(self, outline: Outline) -> None:
        self._outline, self._model = outline, outline.model
        self.target = visible(self._model.output.name)
        self.is_classifier = self._model.output.is_classifier
        self.steering = settings_notes(self._model)
        self._importances = feature_importances(self._model)
        self.importance_basis = self._importances.basis

    @property
    def introduction(self) -> str:
        """Sentences on what kind of model this is, what it answers, and where it came from."""
        model, labels = self._model, self._outline.label_texts
        if model.output.scorecard:
            kind = f"A scorecard of {counted(len(model.trees), 'item')}"
        elif len(model.trees) == 1:
            kind = "One decision tree"
        elif self._outline.is_additive:
            kind = f"A sum of {len(model.trees):,} boosted trees"
        else:
            kind = f"A forest of {len(model.trees):,} trees"
        answers = possible_answers(labels)
        text = f"{kind} answers {answers}, from {counted(len(model.tested_features), 'column')}."
        if rows := model.origin.rows or self._outline.tree.root.rows:
            text += f" It was trained on {counted(rows, 'row')}."
        if model.origin.checked is not None:
            source = visible(model.origin.algorithm or "another library")
            text += f" It was imported from {source}: {visible(model.origin.checked)}."
        return text

    @property
    def ensemble_verb(self) -> str:
        """What the trees of an ensemble do, to follow `100 trees`."""
        return "each add to a score" if self._outline.is_additive else "vote"

    @property
    def importances(self) -> list[tuple[str, float, str]]:
        """The name, the length of the bar and the share of each tested column, largest first."""
        shares = self._importances.shares
        tested = {feature.name for feature in self._model.tested_features}
        largest = max(shares.values(), default=0.0) or 1.0
        return [
            (visible(name), share / largest, percent(share))
            for name, share in shares.items()
            if name in tested
        ]

    @property
    def unused_columns(self) -> list[str]:
        tested = {feature.name for feature in self._model.tested_features}
        return [visible(name) for name in self._model.feature_named if name not in tested]
