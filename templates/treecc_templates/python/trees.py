"""The functions that walk, add up and explain trees in predict.py."""

# This is the text of generated code, which runs on Python 3.8. Its imports are taken by the line.
# ruff: noqa: B905
# mypy: ignore-errors

import math
from bisect import bisect_left
from contextlib import suppress
from functools import reduce
from itertools import cycle
from operator import add

# Each program defines these for itself, or takes them from readers.py.
BASE_SCORES = COSTS = CUTOFFS = DIVISOR = SLOTS = None
CHILDREN = CODES = CUTS = MISSING_CHILDREN = SPLIT_IDS = SPLIT_INPUTS = STARTS = None
COLUMN_NAMES = LEAF_IDS = LEAF_OUTCOMES = OUTCOMES = THRESHOLD_TEXTS = None
COLUMNS = NODES = is_missing = read = trees = None

# --------------------------------------------------------------------------------------


def leaves_despite_bad_cells(row):
    """Return what `trees` does, unless a row's path tests a bad or an absent cell."""
    readable = dict.fromkeys(COLUMNS)  # any other cell is left missing
    for name in COLUMNS:
        with suppress(KeyError, ValueError):
            read(row, name)
            readable[name] = row[name]
    leaves = trees(readable)
    for (_, leaf), nodes in zip(leaves, NODES):
        path, _ = retrace(leaf, nodes)
        for node in path[1:]:
            _, _, name = nodes[node]
            read(row, name)  # which raises the error, if this is such a cell
    return leaves


def walk(node, row, values, splits=None):
    """Follow the tables from a root, and return the outcome and the id of the leaf.

    `values` keeps the cells that have been read, and `splits` collects those passed.
    """
    while node >= 0:  # a negative node is the leaf at position ~node
        if splits is not None:
            splits.append(node)
        name = COLUMN_NAMES[SPLIT_INPUTS[node]]
        if name not in values:
            values[name] = read(row, name)
        value, start = values[name], STARTS[node]
        if name in CODES:
            value = CODES[name].get(value, -1)
        if value <= CUTS[start]:
            node = CHILDREN[start]
        elif value > CUTS[start]:
            node = CHILDREN[bisect_left(CUTS, value, start, STARTS[node + 1] - 1)]
        else:  # a missing value fails every test
            node = MISSING_CHILDREN[node]
    return OUTCOMES[LEAF_OUTCOMES[~node]], LEAF_IDS[~node]


def numbered(categories):
    """Return each category's position, and NaN for a missing value."""
    codes = {value: code for code, value in enumerate(categories)}
    return {**codes, None: math.nan}


def add_up(leaves):
    """Return the scores. Each tree adds its leaf's value to one of them."""
    scores = list(BASE_SCORES)
    for slot, (value, _) in zip(cycle(SLOTS), leaves):
        scores[slot] += value
    return [score / DIVISOR for score in scores]


def add_up__one_score(leaves):
    """Return the scores, with every leaf's value added to the last of them."""
    scores = list(BASE_SCORES)
    total = scores[-1]
    for value, _ in leaves:  # sum() rounds differently from one Python to the next
        total += value
    scores[-1] = total / DIVISOR
    return scores


def add_up__every_score(leaves):
    """Return the scores. Each leaf has a value to add to every one of them."""
    by_score = zip(BASE_SCORES, *[values for values, _ in leaves])
    # sum() rounds differently from one Python to the next.
    return [reduce(add, values) / DIVISOR for values in by_score]


def softmax(scores):
    """Return probabilities. For the scores 0 and s, this is the logistic function."""
    highest = max(scores)
    powers = [math.exp(score - highest) for score in scores]
    total = sum(powers)
    return [power / total for power in powers]


def apply_costs(probabilities):
    """Return the expected cost of missing each label."""
    return [share * cost for share, cost in zip(probabilities, COSTS)]


def apply_cutoffs(probabilities):
    """Rank the labels. The first to reach its cut-off wins; one that is short loses."""
    ranks = list(probabilities)
    for label, cutoff in enumerate(CUTOFFS):
        if cutoff is not None:
            if ranks[label] >= cutoff:
                ranks[label] = math.inf
                break
            ranks[label] = -1
    return ranks


def first_highest(scores):
    """Return the position of the highest score. A tie goes to the first."""
    return scores.index(max(scores))


def last_highest(scores):
    """Return the position of the highest score. A tie goes to the last."""
    return len(scores) - 1 - scores[::-1].index(max(scores))


def last_score(scores):
    """Return the score that is the prediction."""
    return scores[-1]


def exp_score(scores):
    """Return the prediction of a model whose score is log(prediction)."""
    return math.exp(scores[0])


def expm1_score(scores):
    """Return the prediction of a model whose score is log(1 + prediction)."""
    return math.expm1(scores[0])


def retrace(leaf, nodes):
    """Return the ids of the nodes from the root to a leaf, and the tests between."""
    path, tests = [leaf], []
    while path[-1] in nodes:
        parent, condition = nodes[path[-1]][:2]
        path.append(parent)
        tests.append(condition)
    return path[::-1], tests[::-1]


def retrace_walk(root, row, values):
    """Return the ids of the nodes from a root to the row's leaf, and the tests."""
    splits, tests = [], []
    _, leaf = walk(root, row, values, splits)
    for split in splits:
        name = COLUMN_NAMES[SPLIT_INPUTS[split]]
        thresholds = CUTS[STARTS[split] : STARTS[split + 1] - 1]
        tests.append(describe(name, values[name], thresholds))
    return [*(SPLIT_IDS[split] for split in splits), leaf], tests


def describe(name, value, thresholds):
    """Return, as text, the test that a value passes at a split."""
    if is_missing(value):
        return f"{name} is missing"
    if name in CODES:
        return f"{name} = {value}" if value in CODES[name] else f"{name} is unseen"
    texts = THRESHOLD_TEXTS.get(name, {})
    low = [texts.get(cut, cut) for cut in thresholds if value > cut]
    high = [texts.get(cut, cut) for cut in thresholds if value <= cut]
    if low and high:
        return f"{low[-1]} < {name} <= {high[0]}"
    if low:
        return f"{name} > {low[-1]}"
    return f"{name} <= {high[0]}" if high else f"{name} is not missing"
