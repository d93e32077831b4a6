"""Seeded random models and rows, for property tests of everything that reads the IR."""

import math
import random
from dataclasses import replace
from datetime import date, datetime, timedelta

from support.handmade import branch, entry
from treecc.ir import (
    Combine,
    Feature,
    Kind,
    Link,
    ModelIR,
    Origin,
    Output,
    Task,
    Tree,
)

AWKWARD_TEXT = ("O'Brien", '6"', "a\\b", "{{x}}", "50%", "Zürich", "纹理", "a", "A", "a ", "x\ny")

FEATURES = (
    Feature("age", Kind.NUMBER),
    Feature("a b", Kind.NUMBER),
    Feature("a_b", Kind.CATEGORY, ("blue", "green", "red", "white")),
    Feature("select", Kind.CATEGORY, tuple(sorted(AWKWARD_TEXT))),
    Feature("纹理", Kind.CATEGORY, (-1, 0, 1, 20)),
    Feature("O'Brien", Kind.BOOLEAN, (False, True)),
    Feature("day", Kind.DATE),
    Feature("seen at", Kind.TIMESTAMP),
)
LABEL_SETS = (("no", "yes"), (10, 20, 30), ("01", "1"), (False, True), tuple(sorted(AWKWARD_TEXT)))
SHAPES = ("tree", "regression", "forest", "sigmoid", "softmax", "boosted regression")
# Other output headers, for `random_model` too: a shape, and what changes in its output.
HEADERS = {
    "sum, expm1": ("boosted regression", {"link": Link.EXPM1}),
    "mean, exp": ("boosted regression", {"combine": Combine.MEAN, "link": Link.EXP}),
    "mean, expm1": ("boosted regression", {"combine": Combine.MEAN, "link": Link.EXPM1}),
    "mean, sigmoid": ("sigmoid", {"combine": Combine.MEAN}),
    "tree, expm1": ("regression", {"link": Link.EXPM1}),
    "summed classifier": ("forest", {"combine": Combine.SUM}),
    **{
        f"{shape}, {decision}": (shape, {decision: None})
        for shape in ("tree", "forest", "sigmoid", "softmax")
        for decision in ("cutoffs", "costs")
    },
}

_FIRST_DAY = 19_000
_MICROSECONDS_A_DAY = 86_400_000_000


def random_model(seed, shape="tree", splits=12, features=FEATURES):
    if shape in HEADERS:
        plain, changes = HEADERS[shape]
        return _with_header(random_model(seed, plain, splits, features), changes)
    rng = random.Random(seed)
    labels = (False, True) if shape == "sigmoid" else rng.choice(LABEL_SETS)
    summed = shape in ("sigmoid", "softmax", "boosted regression")
    if "regression" in shape:
        labels = ()
    link = Link(shape) if shape in ("sigmoid", "softmax") else Link.IDENTITY
    n_scores = len(labels) if labels and shape != "sigmoid" else 1
    output = Output(
        "target",
        Task.CLASSIFICATION if labels else Task.REGRESSION,
        labels,
        tuple(rng.gauss(0, 1) for _ in range(n_scores)) if summed else (),
        Combine.SUM if summed else Combine.MEAN,
        link,
    )
    n_trees = 1 if shape in ("tree", "regression") else 2 * n_scores if summed else 4
    trees = tuple(
        Tree(
            _random_nodes(rng, features, splits, 0 if summed else len(labels)),
            features,
            score_index=number % n_scores if shape == "softmax" else None,
        )
        for number in range(n_trees)
    )
    return ModelIR(tuple(features), output, trees, Origin("random"))


def random_rows(model, seed, count=200):
    """Typed rows with missing and unseen values; numbers often sit on a threshold."""
    rng = random.Random(seed)
    return [
        {feature.name: _random_cell(rng, feature) for feature in model.features}
        for _ in range(count)
    ]


def _with_header(model, changes):
    n_labels, trees = len(model.output.labels), model.trees
    if "cutoffs" in changes:  # on every label but the first, and low enough to change answers
        changes = {"cutoffs": (None, *((0.7 + i / 20) / n_labels for i in range(1, n_labels)))}
    elif "costs" in changes:
        changes = {"costs": tuple(1 + 0.83 * (i % 3) for i in range(n_labels))}
    elif changes.get("combine") is Combine.SUM:  # probabilities must still add up to 1
        trees = tuple(Tree(tree.adjacency(), tree.features, 1 / len(trees)) for tree in trees)
    return replace(model, trees=trees, output=replace(model.output, **changes))


def _random_nodes(rng, features, splits, n_labels):
    shapes = {0: (None, ())}
    for _ in range(splits):
        parent = rng.choice([node for node, (name, _) in shapes.items() if name is None])
        feature = rng.choice(features)
        branches = _random_branches(rng, feature, len(shapes))
        shapes[parent] = feature.name, branches
        shapes.update((child, (None, ())) for child, _ in branches)
    nodes = {}
    for node_id, (name, branches) in reversed(shapes.items()):
        below = [nodes[child][0].counts or (nodes[child][0].rows,) for child, _ in branches]
        drawn = [rng.randint(1, 6) for _ in range(n_labels or 1)]
        counts = tuple(map(sum, zip(*below, strict=True))) if below else tuple(drawn)
        rows = sum(counts)
        value = tuple(count / rows for count in counts) if n_labels else (rng.gauss(0, 2),)
        nodes[node_id] = entry(node_id, value, name, branches, rows, counts if n_labels else None)
    return reversed(nodes.values())


def _random_branches(rng, feature, first_child):
    if feature.is_ordered:
        cuts = sorted({_random_number(rng, feature) for _ in range(rng.choice([0, 1, 1, 1, 1, 3]))})
        pieces = list(zip([-math.inf, *cuts], [*cuts, math.inf], strict=True))
        width = min(len(pieces), rng.choice([2, 3]))
        tests = [{"intervals": tuple(pieces[start::width])} for start in range(width)]
    else:
        values = rng.sample(feature.categories, rng.randint(2, len(feature.categories)))
        width = rng.choice([2, len(values)])
        tests = [{"categories": tuple(sorted(values[start::width]))} for start in range(width)]
        _add_flag(rng, tests, "unseen")
    _add_flag(rng, tests, "missing")
    return tuple(branch(first_child + offset, **test) for offset, test in enumerate(tests))


def _add_flag(rng, tests, flag):
    if len(tests) == 1 or rng.random() < 0.25:
        tests.append({flag: True})
    else:
        rng.choice(tests)[flag] = True


def _random_number(rng, feature):
    step = rng.randint(-20, 20)
    if feature.kind is Kind.DATE:
        return float(_FIRST_DAY + step)
    if feature.kind is Kind.TIMESTAMP:
        return float(_FIRST_DAY * _MICROSECONDS_A_DAY + step * 1_500_000)
    return step / 10


def _random_cell(rng, feature):
    if rng.random() < 0.1:
        return None
    if feature.kind is Kind.BOOLEAN:
        return rng.random() < 0.5
    if feature.kind is Kind.CATEGORY:
        unseen = "never seen" if isinstance(feature.categories[0], str) else 777
        return rng.choice([*feature.categories, unseen])
    number = _random_number(rng, feature)
    if feature.kind is Kind.DATE:
        return date(1970, 1, 1) + timedelta(days=number)
    if feature.kind is Kind.TIMESTAMP:
        return datetime(1970, 1, 1) + timedelta(microseconds=number)
    return number
