"""What a foreign model's trees read, described as a function of one raw column."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from treecc.importers.floats import Curve, Floats, last_within
from treecc.ir import Interval

NAN = math.nan  # the one NaN used as a key, since a dict finds NaN by identity alone


@dataclass(frozen=True)
class Input:
    """A missing cell gives `missing` and a cell in `listed` its entry. Any other cell gives
    `other` if the input is tabulated, or else goes through `curves` in order."""

    column: int
    missing: Any = NAN
    listed: Mapping[Any, Any] = field(default_factory=dict)
    other: float | None = None
    curves: tuple[Curve, ...] = ()
    known: tuple[Any, ...] = ()  # the raw categories, once an encoder has named them
    as_missing: tuple[Interval, ...] = ()  # results that the trees treat as missing
    sparse: bool = False  # whether it is held in a sparse matrix
    float32: bool = False  # whether it is held as float32
    fault: str | None = None  # why no split can be expressed on it

    @property
    def is_tabulated(self) -> bool:
        return self.other is not None

    def refused(self, fault: str) -> Input:
        return replace(self, fault=self.fault or fault)

    def through(self, curve: Curve) -> Input:
        fixed = [self.missing, NAN if self.other is None else self.other, *self.listed.values()]
        missing, other, *values = curve(np.array(fixed, np.float64)).tolist()
        moved = replace(self, missing=missing, listed=dict(zip(self.listed, values, strict=True)))
        if self.is_tabulated:
            return replace(moved, other=other)
        return replace(moved, curves=(*self.curves, curve))

    def filled(self, marker: Any, fill: Any) -> Input:
        """With `fill` in place of `marker`, as an imputer has it."""
        return self._mapped(marker, lambda value: fill if _same(value, marker) else value)

    def flagged(self, marker: Any) -> Input:
        """1 where the input is `marker`, else 0."""
        flags = self._mapped(marker, lambda value: float(_same(value, marker)))
        return replace(flags, other=flags.other or 0.0, curves=())

    def _mapped(self, marker: Any, function: Callable[[Any], Any]) -> Input:
        listed = dict(self.listed)
        if not (self.is_tabulated or _is_null(marker)):
            if self.curves:
                return self.refused(f"it is compared with {marker!r} after scaling")
            listed.setdefault(builtin(marker), marker)
        return replace(
            self,
            missing=function(self.missing),
            listed={raw: function(value) for raw, value in listed.items()},
            other=None if self.other is None else function(self.other),
        )

    def encoded(self, categories: Sequence[Any], codes: Sequence[float], unseen: float) -> Input:
        """With each category replaced by its code, and anything else by `unseen`."""
        if self.curves:
            return self.refused("it is used as a category after scaling")
        table = {
            NAN if _is_nan(category) else builtin(category): code
            for category, code in zip(categories, codes, strict=True)
        }

        def code_of(value: Any) -> float:
            return table.get(NAN if _is_nan(value) else value, unseen)

        listed = {raw: code_of(value) for raw, value in self.listed.items()}
        if self.other is not None:
            missing, other = code_of(self.missing), code_of(self.other)
            return replace(self, missing=missing, listed=listed, other=other)
        blanks = [blank for blank in (NAN, None, "") if blank in table]
        if blanks == [""] and not _is_null(self.missing):  # an imputer fills NaN, but not ""
            blanks.append(NAN)
        listed = {raw: code for raw, code in table.items() if raw not in blanks} | listed
        # The IR has one kind of missing. Where training had None or "" alone, that is it.
        missing = table[blanks[0]] if blanks else code_of(self.missing)
        result = replace(self, missing=missing, listed=listed, other=unseen, known=tuple(listed))
        if len(blanks) > 1:
            return result.refused(
                f"the model tells {blanks[0]!r} from {blanks[1]!r}, and both are missing values "
                "to treecc; train it with one of them"
            )
        return result

    def coded(self, categories: Sequence[Any], unseen: float) -> Input:
        """With each category replaced by its position, as the codes of a pandas category are."""
        return self.encoded([*categories, NAN], [*range(len(categories)), NAN], unseen)

    def as_codes(self, codes: Sequence[int]) -> Input:
        """A number that the trees use as a category as it stands."""
        if self.is_tabulated:
            return self
        coded = self.encoded(codes, codes, -1.0)
        return replace(coded, missing=self.missing)

    def raw_limits(self, limits: Floats) -> Floats:
        """The thresholds on the raw column that decide as `<= limits` does after the curves."""
        return last_within(self.curved, limits) if self.curves else limits

    def curved(self, values: Floats) -> Floats:
        for curve in self.curves:
            values = curve(values)
        return values


def builtin(value: Any) -> Any:
    is_moment = isinstance(value, np.datetime64 | np.timedelta64)  # `item` may give an integer
    return value.item() if isinstance(value, np.generic) and not is_moment else value


def _is_nan(value: Any) -> bool:
    return type(value).__name__ == "NAType" or bool(value != value)


def _is_null(value: Any) -> bool:
    return value is None or _is_nan(value)


def _same(value: Any, marker: Any) -> bool:
    return _is_null(value) if _is_null(marker) else bool(value == marker)
