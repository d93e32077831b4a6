"""How a backend turns a template into text."""

from __future__ import annotations

from treecc import templating


def render(template: str, **context: object) -> str:
    return templating.template(template).render(**context)
