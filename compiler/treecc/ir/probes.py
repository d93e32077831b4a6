"""The values at which two implementations of one model are most likely to disagree.

Verification tries them on generated code, and the importers try them on the source library.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from itertools import count, islice

from treecc.ir.features import Feature, ValueType
from treecc.ir.parsing import parse_cell

_ACCENTED = str.maketrans("aeiouAEIOU", "áéíóúÁÉÍÓÚ")


def around_threshold(feature: Feature, threshold: float) -> tuple[float, float, float]:
    """Return the highest two values that are `<= threshold`, and the lowest that is above it."""
    if feature.time_unit:
        whole = float(math.floor(threshold))
        return whole - 1, whole, whole + 1
    return math.nextafter(threshold, -math.inf), threshold, math.nextafter(threshold, math.inf)


def unseen_categories(feature: Feature) -> list[object]:
    """Return values that the feature reads as neither a known category nor missing.

    The first is plainly new. For text, the others differ from a known category only in case or in
    accents, which a lax collation would ignore. A boolean has none.
    """
    known = {None, *feature.categories}

    def first_unseen(cells: Iterable[object]) -> list[object]:
        return list(islice((cell for cell in cells if parse_cell(feature, cell) not in known), 1))

    if feature.value_type is ValueType.BOOLEAN:
        return []
    if feature.value_type is not ValueType.TEXT:
        number_type = type(feature.categories[0])
        return first_unseen(map(number_type, count()))
    texts = list(map(str, feature.categories))
    return [
        *first_unseen("unseen" + "!" * n for n in count(1)),
        *first_unseen(text.swapcase() for text in texts),
        *first_unseen(text.translate(_ACCENTED) for text in texts),
    ]
