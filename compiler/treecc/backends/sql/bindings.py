"""Gives names to values inside one SQL expression, so that each is computed once for a row."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from treecc._support.templating import render
from treecc.backends.sql.syntax import Dialect
from treecc.ir import ValueType

_STEMS = ("stage_", "tree_", "score_", "power_", "value_", "chance_", "cost_")


class _Field(NamedTuple):
    name: str
    value: str
    is_array: bool


class _Stage(NamedTuple):
    name: str
    fields: list[_Field]


class Bindings:
    """Named values, in stages. Each stage sees the row and the stage before it."""

    def __init__(self, dialect: Dialect, names_in_use: Iterable[str]) -> None:
        self._dialect = dialect
        self._stages: list[_Stage] = []
        in_use = [name.lower() for name in names_in_use]
        self._prefix = ""  # keeps the names from hiding the table's columns
        while any(name.startswith(self._prefix + stem) for stem in _STEMS for name in in_use):
            self._prefix += "x"

    @property
    def stage_names(self) -> list[str]:
        return [stage.name for stage in self._stages]

    def add(self, values: Mapping[str, str], arrays: Mapping[str, str] = {}) -> dict[str, str]:
        """Begin a stage that holds these. Return how the next stage refers to each."""
        syntax = self._dialect.binding
        stage = _Stage(f"{self._prefix}stage_{len(self._stages) + 1}", [])
        self._stages.append(stage)
        references = {}
        for position, (name, value) in enumerate({**values, **arrays}.items(), 1):
            field = _Field(self._prefix + name, value, name in arrays)
            stage.fields.append(field)
            form = syntax.reference
            if syntax.number_reference and not field.is_array:
                form = syntax.number_reference
            references[name] = form.format(stage=stage.name, name=field.name, position=position)
        return references

    def around(self, result: str, result_type: ValueType | None = None) -> str:
        """Return the expression that runs the stages and gives `result`, by default an array."""
        if not self._stages:
            return result
        template = f"sql/bind/{self._dialect.binding.template}.sql.jinja"
        context = {"result": result, "result_type": result_type, "fence": self._dialect.fence}
        return render(template, stages=self._stages, **context).rstrip()
