"""Merging categories that differ only by case, like Paris and paris, but not the codes a and A."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from treecc.errors import option
from treecc.ir import Feature, Kind, ParseOptions
from treecc.ir.features import BOOLEAN_WORDS
from treecc.ir.parsing import parse_cell
from treecc.tables.conversion import DictionaryColumn
from treecc.tables.dataset import MAX_CATEGORIES, MISSING_CODE

_LETTERS = re.compile(r"[^\W\d_]+")
_LONG_WORD = re.compile(r"[^\W\d_]{3}")
_DOUBLED_LETTERS = re.compile(r"(?:(.)\1+)+")  # genotypes and ratings: Aa, AaBb, Aaa
_LETTER_BESIDE_DIGIT = re.compile(r"[^\W\d_]\d|\d[^\W\d_]")  # serial numbers: aB3


def in_usual_case(name: str, column: DictionaryColumn, notes: list[str]) -> list[str]:
    """Return the column's distinct cells, with each word in its commonest case."""
    codes, texts, _ = column
    if len(texts) > MAX_CATEGORIES or len(set(map(str.lower, texts))) == len(set(texts)):
        return texts
    counts: Counter[str] = Counter()
    for text, size in zip(texts, np.bincount(codes[codes != MISSING_CODE]).tolist(), strict=True):
        counts[text] += size
    if usual := _usual_spellings(counts):
        more = f", and {len(usual) - 1:,} more spellings likewise" if len(usual) > 1 else ""
        notes.append(
            f"Column {name!r}: read {min(usual)!r} as {usual[min(usual)]!r}{more}. "
            f"If case counts, give {option('exact', name)}."
        )
    return [usual.get(text, text) for text in texts]


def _usual_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """Map each rarer spelling of a word to the commonest one, given how often each occurs."""
    groups: dict[str, list[str]] = {}
    for text in counts:
        groups.setdefault(text.lower(), []).append(text)
    has_words = any(map(_LONG_WORD.search, groups))  # or else Co and CO may be two codes
    usual: dict[str, str] = {}
    for lowered, texts in groups.items():
        if len(texts) > 1 and (has_words or lowered in BOOLEAN_WORDS) and _is_one_word(texts):
            kept = min(texts, key=lambda text: (-counts[text], text))
            feature = Feature("", Kind.CATEGORY, (kept,), ParseOptions(ignore_case=True))
            # Only what the model will read as that category may be trained as it.
            usual |= {t: kept for t in texts if t != kept and parse_cell(feature, t) == kept}
    return usual


def _is_one_word(spellings: Sequence[str]) -> bool:
    """Return whether texts that differ only by case are one word, and not several codes."""
    longest = max(_LETTERS.findall(spellings[0].lower()), key=len, default="")
    if len(longest) < 2 or _DOUBLED_LETTERS.fullmatch(longest):
        return False
    if _LETTER_BESIDE_DIGIT.search(spellings[0]):
        return False
    runs = (run for text in spellings for run in _LETTERS.findall(text))
    # PayPal is a word, but so short a jumble as aBc is a code.
    return len(longest) > 4 or all(run.isupper() or run[1:] == run[1:].lower() for run in runs)
