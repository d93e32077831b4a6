"""Every picture, rule and reason says what a person has put in force."""

from dataclasses import replace

import pandas as pd
import pytest
from click import unstyle

from support.sample_models import ages, overridden, with_cutoff
from treecc import Model
from treecc.backends.diagram.terminal import tree_lines


def wordings(ir):
    model = Model(ir)
    return {
        **{target: model.compile(target) for target in ("svg", "dot", "mermaid", "html")},
        **{name: model.compile("rules", format=name) for name in ("text", "markdown", "csv")},
        "show": unstyle("\n".join(tree_lines(ir))),
        "reason": model.explain(pd.DataFrame({"age": [40]}))["reasons"][0],
    }


def with_costs(model):
    return replace(model, output=replace(model.output, costs=(1.0, 10.0)))


def with_class_weights(model):
    return model.with_origin(options={"class_weight": {"yes": 5.0}})


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (with_cutoff(ages(), 0.2), "a cut-off of 20% for yes"),
        (with_costs(ages()), "a cost of 10 for"),
        (with_class_weights(ages()), "class weights (yes ×5)"),
        (overridden(ages(), 3, "no"), "set by hand"),
    ],
)
def test_it_is_said_everywhere_and_only_when_true(model, words):
    assert [name for name, text in wordings(model).items() if words not in text] == []
    assert [name for name, text in wordings(ages()).items() if words in text] == []


def test_a_rule_explains_an_answer_that_few_of_its_rows_have():
    assert (
        "THEN answer = yes  [leaf 4, support 4 rows (20%), confidence 25%, by the cut-off]"
        in wordings(with_cutoff(ages(), 0.2))["text"]
    )
    assert (
        "THEN answer = no  [leaf 3, support 8 rows (40%), confidence 25%, set by hand]"
        in wordings(overridden(ages(), 3, "no"))["text"]
    )
