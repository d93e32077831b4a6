"""Recognising database URLs, and keeping their passwords out of sight."""

from __future__ import annotations

import re
from urllib.parse import quote, unquote

_SCHEME = re.compile(r"[A-Za-z][\w+.:-]+://")
# Up to the last @, so that a password with an unescaped @ or / is hidden whole.
_USER_PASSWORD = re.compile(r"://[^:/]*:(.*)@", re.DOTALL)
_SECRET_PARAMETER = re.compile(
    r"(?:password|passwd|pwd|token|secret|key)(?:=|%3D)(.*?)(?=&|%3B|;|$)", re.IGNORECASE
)
_HIDDEN = "***"


def is_url(data: object) -> bool:
    if isinstance(data, str):
        return bool(_SCHEME.match(data))
    return type(data).__module__ == "sqlalchemy.engine.url"


def url_text(url: object) -> str:
    """The URL with its password, which a SQLAlchemy URL's `str` leaves out."""
    render = getattr(url, "render_as_string", None)
    return str(render(hide_password=False) if render else url)


def redact(url: object) -> str:
    """The URL with every secret in it hidden."""
    text = url_text(url)
    for pattern in (_SECRET_PARAMETER, _USER_PASSWORD):
        for match in reversed(list(pattern.finditer(text))):
            text = text[: match.start(1)] + _HIDDEN + text[match.end(1) :]
    return text


def redact_message(message: str, url: object) -> str:
    """`message` without any spelling of the secrets in `url`."""
    text = url_text(url)
    found = _USER_PASSWORD.findall(text) + _SECRET_PARAMETER.findall(text)
    # A driver that takes the tail of such a password for the host quotes just that part.
    found += [part for secret in found if "@" in secret for part in re.split("[@/:?]", secret)]
    secrets = {form for s in found for form in (s, unquote(s), quote(s, safe="")) if form}
    for secret in sorted(secrets, key=len, reverse=True):
        message = message.replace(secret, _HIDDEN)
    return message
