"""How files spell missing values, numbers and dates."""

from __future__ import annotations

import re
from typing import NamedTuple

# In lower case. They count as missing only in a file that has them among numbers or dates.
MISSING_SPELLINGS = frozenset(
    {
        *("na", "n/a", "n.a.", "n.a", "<na>", "nan", "-nan", "nat", "null", "(null)", "\\n"),
        *("none", "nil", "missing", "unknown", "?", "??", ".", "..", "-", "--", "---", "–", "—"),
        *("#n/a", "#na", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "\xa0", "\t"),
    }
)


class NumberStyle(NamedTuple):
    decimal: str
    thousands: str = ""

    @property
    def pattern(self) -> str:
        """What every number in this style matches, in a syntax that `re` and Arrow share."""
        mark = f"[{self.decimal}]"
        plain = f"([0-9]+({mark}[0-9]*)?|{mark}[0-9]+)([eE][-+]?[0-9]+)?|(?i:inf|infinity)"
        grouped = f"|[1-9][0-9]{{0,2}}([{self.thousands}][0-9]{{3}})+({mark}[0-9]+)?"
        return f"^[-+]?({plain}{grouped if self.thousands else ''})$"


PLAIN = NumberStyle(".")
NUMBER_STYLES = (
    PLAIN,
    NumberStyle(","),
    NumberStyle(".", ","),
    NumberStyle(",", "."),
    *(NumberStyle(mark, gap) for mark in ".," for gap in " \xa0\u202f'’"),
)
LEADING_ZERO = "^0[0-9]+$"  # 007 is a code
ANY_NUMBER = re.compile(r"[-+]?(?:[.,]?\d[\d.,'’ \xa0\u202f]*(?:[eE][-+]?\d+)?|(?i:inf|infinity))")
WITH_UNIT = re.compile(
    r"-?[$€£¥₹] ?-?\d[\d.,]*|-?\d[\d.,]*(?:\s?[%$€£¥₹]|\s[^\W\d]{1,4}|[kcm]?[gm])"
    r"|\([$€£¥₹]?\d[\d.,]*\)|[−–]\d[\d.,]*"  # negative, as accountants and typesetters have it
)

ISO_DATE = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$"
ISO_MOMENT = (
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2}"
    r"([T ][0-9]{2}:[0-9]{2}(:[0-9]{2}([.,][0-9]+)?)?(Z|[-+][0-9]{2}(:?[0-9]{2})?)?)?$"
)
ISO_OFFSET = r":[0-9.,]+(Z|[-+][0-9:]+)$"

_DAYS = (
    *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%d/%m/%y", "%m/%d/%y"),
    *("%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d", "%Y年%m月%d日"),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y"),
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
DATE_FORMATS = tuple(day + time for day in _DAYS for time in _TIMES)
LIKE_A_DATE = re.compile(r"\d{1,4}[-/. 年]\w{1,9}[-/. 月]\d{1,4}|[A-Za-z]{3,9} \d{1,2}, \d{4}")
