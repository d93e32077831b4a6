"""Thresholds that are short, yet keep every training value on its own side."""

from __future__ import annotations

import math
from collections.abc import Iterator
from datetime import datetime

from treecc.ir import Feature, Kind, Node
from treecc.ir.cells import moment_at

_SHORT_DIGITS = 6  # a threshold as short as this is shown as it is
_FEWEST_DIGITS = 4
_FLOAT32_STEP = 2**-23
_NEARLY_ZERO = 1e-30  # LightGBM parts zero from its neighbours at 1e-35
_DAY_MINUTE_SECOND = (86_400_000_000, 60_000_000, 1_000_000)


def short_threshold(feature: Feature, node: Node, threshold: float) -> float:
    """A rounder number that parts the node's training rows as `threshold` does."""
    if node.gap is None or feature.kind is Kind.DATE:
        return threshold
    below, above = node.gap
    if not below <= threshold < above:
        return threshold
    roundings = _roundings(feature, threshold, above)
    return next((r for r in roundings if below <= r < above), threshold)


def strict_bound(feature: Feature, threshold: float) -> float | None:
    """The next float, where `< that` is shorter than `<= threshold`, which says the same."""
    bound = math.nextafter(threshold, math.inf)
    is_shorter = _is_short(bound) and len(repr(bound)) < len(repr(threshold))
    return bound if is_shorter and feature.unit is None else None


def tidied(threshold: float) -> float:
    """Drops the noise in the last bit of a midpoint: 0.38149999999999995 is 0.3815."""
    tidy = float(f"{threshold:.12g}")
    return tidy if abs(tidy - threshold) <= 2 * math.ulp(threshold) else threshold


def threshold_text(feature: Feature, threshold: float) -> str:
    """Spells `threshold` without rounding it."""
    if feature.unit is None:
        return repr(threshold + 0.0).removesuffix(".0")
    moment = moment_at(feature, threshold)
    if not isinstance(moment, datetime):
        return moment.isoformat()
    precision = "auto" if moment.second or moment.microsecond else "minutes"
    text = moment.replace(tzinfo=None).isoformat(" ", precision)
    return f"{text} {feature.time_zone}" if feature.time_zone else text


def _is_short(number: float) -> bool:
    return number == float(f"{number:.{_SHORT_DIGITS}g}")


def _roundings(feature: Feature, threshold: float, above: float) -> Iterator[float]:
    if feature.kind is Kind.TIMESTAMP:
        for unit in _DAY_MINUTE_SECOND:
            yield float(math.floor(threshold) // unit * unit)
        return
    if abs(threshold) < _NEARLY_ZERO:
        yield from (0.0, math.nextafter(0, -math.inf))
    if _is_short(tidy := tidied(threshold)):
        yield tidy
    if _is_short(above) and math.isclose(threshold, above, rel_tol=_FLOAT32_STEP):
        yield math.nextafter(above, -math.inf)  # XGBoost tests `< 3`, not `<= 2.9999999`
    for digits in range(_FEWEST_DIGITS, 17):
        yield float(f"{threshold:.{digits}g}")
