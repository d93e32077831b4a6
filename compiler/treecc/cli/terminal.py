"""Text on its way to a terminal."""

from __future__ import annotations

import re
import sys

# Controls other than a line feed, and the marks that reorder a line.
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_URL_PASSWORD = re.compile(r"(://[^\s:/@]*:)\S*@")


def printable(text: str) -> str:
    """`text` with its control characters spelt out, so that they cannot steer the terminal."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def note(message: str) -> None:
    """Write a line to standard error. A message may quote an argument, and so a database URL."""
    print(printable(_URL_PASSWORD.sub(r"\1***@", message)), file=sys.stderr)
