"""Reads the part of Universal Binary JSON that XGBoost writes, with typed arrays as numpy's."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

_NUMBERS = {
    marker: np.dtype(name)
    for marker, name in zip("iUIlLdD", ("i1", "u1", ">i2", ">i4", ">i8", ">f4", ">f8"), strict=True)
}
_CONSTANTS = {"T": True, "F": False, "Z": None}


def loads(data: bytes) -> Any:
    """Parse a document. Damaged data raises ValueError, LookupError or RecursionError."""
    return _Decoder(data).value()


class _Decoder:
    """A recursive descent parser. Each method reads one item and moves past it."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._at = 0

    def value(self) -> Any:
        """Read an object, an array, a text, a constant or a number."""
        if self._skip("{"):
            members = {}
            while not self._skip("}"):
                key = self._text()
                members[key] = self.value()
            return members
        if self._skip("["):
            return self._array()
        if self._skip("S"):
            return self._text()
        marker = self._marker()
        return _CONSTANTS[marker] if marker in _CONSTANTS else self._numbers(marker, 1).item()

    def _array(self) -> Any:
        """Read an array after its `[`. It may declare a type (`$`) and a length (`#`)."""
        marker = self._marker() if self._skip("$") else None
        if self._skip("#"):
            count = self._count()
            return self._numbers(marker, count) if marker else [self.value() for _ in range(count)]
        items = []
        while not self._skip("]"):
            items.append(self.value())
        return items

    def _text(self) -> str:
        return self._numbers("U", self._count()).tobytes().decode()

    def _count(self) -> int:
        """Read a length, which is stored as a type marker and an integer."""
        count = int(self._numbers(self._marker(), 1)[0])
        if count < 0:
            raise ValueError("a length is negative")
        return count

    def _numbers(self, marker: str, count: int) -> NDArray[Any]:
        """Read `count` numbers of the type that `marker` names."""
        numbers = np.frombuffer(self._data, _NUMBERS[marker], count, self._at)
        self._at += numbers.nbytes
        return numbers

    def _marker(self) -> str:
        """Read the one character that tells the next item's type."""
        self._at += 1
        return chr(self._data[self._at - 1])

    def _skip(self, marker: str) -> bool:
        """Move past `marker` if it comes next, and return whether it did."""
        found = self._data[self._at] == ord(marker)
        if found:
            self._at += 1
        return found
