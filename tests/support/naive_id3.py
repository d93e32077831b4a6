"""ID3 as the textbooks give it, on lists of dicts: the reference for the real grower."""

from collections import Counter
from itertools import pairwise
from math import log2


def entropy(labels):
    return -sum(n / len(labels) * log2(n / len(labels)) for n in Counter(labels).values())


def gini(labels):
    return 1 - sum((n / len(labels)) ** 2 for n in Counter(labels).values())


def variance(numbers):
    mean = sum(numbers) / len(numbers)
    return sum((number - mean) ** 2 for number in numbers) / len(numbers)


def gain(parts, target, impurity=entropy):
    labels = [[row[target] for row in part] for part in parts]
    whole = [label for part in labels for label in part]
    return impurity(whole) - sum(len(part) / len(whole) * impurity(part) for part in labels)


def splits(rows, column):
    """Each way to split on `column`, as a dict of branch to rows. Floats split at midpoints."""
    values = sorted({row[column] for row in rows})
    if isinstance(values[0], float):
        for low, high in pairwise(values):
            cut = round((low + high) / 2, 12)
            yield {
                f"<= {cut}": [row for row in rows if row[column] <= cut],
                f"> {cut}": [row for row in rows if row[column] > cut],
            }
    elif len(values) > 1:
        yield {value: [row for row in rows if row[column] == value] for value in values}


def id3(rows, target, min_gain=0.0, table=None):
    table = table or rows
    counts = Counter(row[target] for row in rows)
    majority = max(sorted(counts), key=counts.get)
    best_gain, best = -1, None
    for column in rows[0]:
        for parts in splits(rows, column) if column != target else ():
            if (found := gain(parts.values(), target)) > best_gain + 1e-12:
                best_gain, best = found, (column, parts)
    if len(counts) == 1 or best is None or best_gain < min_gain - 1e-12:
        return majority
    column, parts = best
    is_number = isinstance(rows[0][column], float)
    unreached = {} if is_number else {row[column]: majority for row in table}
    return {
        column: unreached | {key: id3(part, target, min_gain, table) for key, part in parts.items()}
    }
