"""Identifiers made from column names. The names themselves only ever appear as strings."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable

from treecc.ir import Feature

_LONGEST = 40
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")


def identifiers(
    features: Iterable[Feature], reserved: Iterable[str], *, ascii_only: bool = False
) -> dict[str, str]:
    """A distinct identifier for each column. Lower case keeps clear of constants and macros."""
    keywords = frozenset(reserved)
    names: dict[str, str] = {}  # by identifier
    for position, feature in enumerate(features, 1):
        identifier = _words(feature.name, ascii_only) or str(position)
        if identifier[0].isdigit():
            identifier = f"column_{identifier}"
        if identifier in keywords:
            identifier += "_"
        while identifier in names:
            identifier += f"_{position}"
        names[identifier] = feature.name
    return {name: identifier for identifier, name in names.items()}


def _words(name: str, ascii_only: bool) -> str:
    text = _WORD_START.sub("_", name).lower()
    if ascii_only:
        decomposed = unicodedata.normalize("NFKD", text).lower()
        text = "".join(c for c in decomposed if not unicodedata.combining(c))
    else:
        # Python compares identifiers in this form.
        text = unicodedata.normalize("NFKC", text).lower()
    spaced = "".join(c if _is_usable(c, ascii_only) else " " for c in text[:_LONGEST])
    return unicodedata.normalize("NFKC", "_".join(spaced.split()))


def _is_usable(character: str, ascii_only: bool) -> bool:
    if character.isascii() or ascii_only:
        return character.isascii() and character.isalnum()
    # A letter of Unicode 3.2 is one to every interpreter that may run the program.
    return unicodedata.ucd_3_2_0.category(character) in ("Ll", "Lo") and character.isidentifier()
