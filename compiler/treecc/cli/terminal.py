"""Makes text safe to show on a terminal."""

from __future__ import annotations

import re
import sys

from treecc._support.text import visible
from treecc.tables.readers.databases import redact

_URL = re.compile(r"\w://\S*[^\s'\")]")


def printable(text: str) -> str:
    """Return `text` with its control characters written as escapes, except for line breaks."""
    return "\n".join(map(visible, text.split("\n")))


def note(message: str) -> None:
    """Write a message to standard error, with the password of any database URL in it hidden."""
    print(printable(_URL.sub(lambda url: redact(url[0]), message)), file=sys.stderr)
