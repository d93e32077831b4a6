"""Small models written out by hand, and the extreme shapes that every format must take."""

from dataclasses import replace
from functools import partial

from support import handmade
from support.handmade import at_threshold, branch, entry
from treecc.ir import Feature, Kind, Tree

ODD_NAMES = (
    *('a<b & "c"', "R&D\\", "</script>", "纹理", "<!--<script>", "\\N \\G \\n", "&lt; #62;"),
    *("{{x}} ]]> |`", "*a* _b_ $$c$$", "=1+1", "- 1. x", "fa:fa-car %%{", "O'Brien"),
)


model_of = partial(handmade.model_of, target="answer")


def node(node_id, counts, feature=None, branches=(), **statistics):
    rows = sum(counts)
    value = tuple(count / rows for count in counts)
    return entry(node_id, value, feature, tuple(branches), rows, tuple(counts), **statistics)


def ages():
    """Yes from above 30 up to 45."""
    return model_of(
        [Feature("age", Kind.NUMBER)],
        [
            node(0, (13, 7), "age", at_threshold(30.0, 1, 2)),
            node(1, (8, 0)),
            node(2, (5, 7), "age", at_threshold(45.0, 3, 4)),
            node(3, (2, 6)),
            node(4, (3, 1)),
        ],
    )


def stump(threshold, gap, kind=Kind.NUMBER):
    root = node(0, (1, 1), "x", at_threshold(threshold, 1, 2), gap=gap)
    return model_of([Feature("x", kind)], [root, node(1, (1, 0)), node(2, (0, 1))])


def named(text):
    """`text` is the target, the column, a category and a label."""
    values = tuple(sorted((text, "~")))
    branches = [branch(1, values[:1], missing=True), branch(2, values[1:], unseen=True)]
    return model_of(
        [Feature(text, Kind.CATEGORY, values)],
        [node(0, (1, 1), text, branches), node(1, (1, 0)), node(2, (0, 1))],
        values,
        target=text,
    )


def grouped(values):
    """All of `values` but the last go one way."""
    values = tuple(sorted(values))
    branches = [branch(1, values[:-1]), branch(2, values[-1:], missing=True, unseen=True)]
    return model_of(
        [Feature("city", Kind.CATEGORY, values)],
        [node(0, (1, 1), "city", branches), node(1, (1, 0)), node(2, (0, 1))],
    )


def only_root():
    return model_of([Feature("x", Kind.NUMBER)], [node(0, (1, 3))])


def deep(depth):
    nodes = []
    for level in range(depth):
        here = 2 * level
        nodes.append(node(here, (1, 1), "x", at_threshold(level + 0.5, here + 1, here + 2)))
        nodes.append(node(here + 1, (1 - level % 2, level % 2)))
    return model_of([Feature("x", Kind.NUMBER)], [*nodes, node(2 * depth, (1, 0))])


def wide(width):
    values = tuple(f"v{number:05}" for number in range(width))
    branches = [
        branch(child, (value,), missing=child == 1) for child, value in enumerate(values, 1)
    ]
    branches.append(branch(width + 1, unseen=True))
    leaves = [node(child, (child % 2, 1 - child % 2)) for child in range(1, width + 2)]
    features = [Feature("code", Kind.CATEGORY, values)]
    return model_of(features, [node(0, (1, 1), "code", branches), *leaves])


def balanced(depth):
    """Every path has `depth` tests. Node n has the children 2n + 1 and 2n + 2."""
    nodes = []
    for here in range(2 ** (depth + 1) - 1):
        level = (here + 1).bit_length() - 1
        rows = 2 ** (depth - level)
        if level == depth:
            nodes.append(node(here, (here % 2, 1 - here % 2)))
        else:
            threshold = (here + 1 - 2**level + 0.5) * rows
            branches = at_threshold(threshold, 2 * here + 1, 2 * here + 2)
            nodes.append(node(here, (rows // 2, rows // 2), "x", branches))
    return model_of([Feature("x", Kind.NUMBER)], nodes)


def many_classes():
    """19 labels with long names, of which the last in the alphabet is the largest."""
    labels = [f"{letter}-spotted-stem-and-leaf-blight" for letter in "abcdefghijklmnopqrs"]
    half = tuple(range(1, 20))
    root = node(0, [2 * count for count in half], "x", at_threshold(0.0, 1, 2))
    return model_of([Feature("x", Kind.NUMBER)], [root, node(1, half), node(2, half)], labels)


def smoothed():
    """Leaf 2 has two rows, both yes, and a probability that is drawn towards its parent's."""
    root = node(0, (8, 2), "x", at_threshold(0.0, 1, 2))
    small = handmade.changed(node(2, (0, 2)), value=(0.37, 0.63))
    return model_of([Feature("x", Kind.NUMBER)], [root, node(1, (8, 0)), small])


def with_cutoff(model, cutoff):
    return replace(model, output=replace(model.output, cutoffs=(None, cutoff)))


def overridden(model, leaf, label):
    answer = model.output.labels.index(label)
    entries = [
        handmade.changed(listed, override=answer) if listed[0].id == leaf else listed
        for listed in model.trees[0].adjacency()
    ]
    return replace(model, trees=(Tree(entries, model.features),))
