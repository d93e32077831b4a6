"""Text on its way to a terminal."""

from __future__ import annotations

import re
import sys

from treecc._support.text import visible
from treecc.tables.readers.databases import redact

_URL = re.compile(r"\w://\S*[^\s'\")]")


def printable(text: str) -> str:
    """The lines of `text` with control characters spelt out, so they cannot steer the terminal."""
    return "\n".join(map(visible, text.split("\n")))


def note(message: str) -> None:
    """Write a line to standard error. A message may quote an argument, and so a database URL."""
    print(printable(_URL.sub(lambda url: redact(url[0]), message)), file=sys.stderr)
