"""The jinja environment that everything treecc writes goes through."""

from __future__ import annotations

from functools import cache

import jinja2


@cache
def _environment() -> jinja2.Environment:
    # No autoescaping: each caller quotes users' text for its own target before it gets here.
    return jinja2.Environment(
        loader=jinja2.PackageLoader("treecc_templates", "."),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def template(name: str) -> jinja2.Template:
    """Return a template of the package `treecc_templates`, by its path there."""
    return _environment().get_template(name)


def render(name: str, /, **context: object) -> str:
    """Return the text of a template, filled in with `context`."""
    return template(name).render(**context)
