"""What each row adds to a cell, as SQL.

As in memory, every amount is rounded to a step at which all sums are exact. Subtracting a child
from its parent is then safe, and the order in which the engine adds cannot change the tree.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from treecc.tables.remote.columns import numbers
from treecc.tables.remote.engine import Engine
from treecc.tables.remote.table import RemoteTable
from treecc.train.driver import class_weights
from treecc.train.kernels.layout import Floats
from treecc.train.options import TrainOptions
from treecc.train.statistics import check_numbers, quantum

_STEADY_BITS = 24


class Amount(NamedTuple):
    steps: str  # SQL for a whole number
    step: float


@dataclass(frozen=True)
class Amounts:
    weight: Amount | None  # None if every row weighs 1; otherwise weights average at most 1
    label_factors: Floats | None = None  # the class weights
    centre: float = 0.0
    # For regression: the weight times the target's distance from the centre, and its square.
    moments: tuple[Amount, ...] = ()


def row_amounts(table: RemoteTable, options: TrainOptions) -> Amounts:
    engine, target = table.engine, table.target
    (weight, label_factors), amount = _weight(table, options), None
    if weight is not None:
        if options.algorithm == "auto":
            # As in memory: uneven weights add up to the effective number of rows.
            (unevenness,) = numbers(engine, [f"AVG({weight} * {weight})"])
            weight = f"({weight} / {engine.double(_steady(unevenness))})"
        steps, step = _in_steps(engine, weight, table.n_rows)
        amount = Amount(f"GREATEST({steps}, 1)", step)
    if target.output.is_classifier:
        return Amounts(amount, label_factors)

    least = target.profile.least
    check_numbers(np.array([least, target.profile.greatest]))
    (above_least,) = numbers(engine, [f"AVG({target.value} - {engine.double(least)})"])
    centre = least + _steady(above_least)
    offset = f"({target.value} - {engine.double(centre)})"
    first = offset if weight is None else f"{weight} * {offset}"
    moments = first, f"{first} * {offset}"
    totals = numbers(engine, [f"SUM(ABS({moment}))" for moment in moments])
    in_steps = (_in_steps(engine, *pair) for pair in zip(moments, totals, strict=True))
    return Amounts(amount, None, centre, tuple(in_steps))


def _weight(table: RemoteTable, options: TrainOptions) -> tuple[str | None, Floats | None]:
    """SQL for a row's weight, and the class weights that are part of it."""
    if table.weight is None and options.class_weight is None:
        return None, None
    engine, output, own = table.engine, table.target.output, table.weight or "1"
    label = table.target.value if output.is_classifier else "0"
    found = engine.fetch(
        f"SELECT code, {engine.spelling.as_double('SUM(own)')} AS total "
        f"FROM (SELECT {label} AS code, {own} AS own FROM {engine.table}) AS cells GROUP BY code"
    )
    totals = found.sort_values("code")["total"].to_numpy(float)
    totals = np.array(list(map(_steady, totals))) if table.weight else totals
    factors = np.ones(len(totals))
    if options.class_weight is not None:
        factors = class_weights(options, output, totals)
    # A short factor keeps whole weights in exact proportion, and so keeps their ties.
    factors *= _steady(table.n_rows / (factors @ totals))
    if options.class_weight is None:
        return f"({own} * {engine.double(factors[0])})", None
    cases = (f"WHEN {code} THEN {engine.double(factor)}" for code, factor in enumerate(factors))
    return f"({own} * CASE {label} {' '.join(cases)} END)", factors


def _in_steps(engine: Engine, amount: str, total: float) -> Amount:
    step = quantum(_steady(total))
    return Amount(engine.functions.rounded.format(f"{amount} / {engine.double(step)}"), step)


def _steady(total: float) -> float:
    """A sum without its last bits, which depend on the order of the rows."""
    fraction, exponent = math.frexp(total)
    return math.ldexp(round(fraction * 2**_STEADY_BITS), exponent - _STEADY_BITS)
