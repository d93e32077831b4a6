"""Puts a program's file together, with just the helpers, constants and imports that it uses.

A language's helpers are a plain source file. Above its cut line stand the imports, and stand-ins
for the constants that a program defines. Below it each definition follows a blank line.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from importlib.resources import files

from treecc._support.templating import render
from treecc.backends.languages.printer import Language

_CUT = re.compile(r".*-{20,}.*\n")
# Whatever else might look like a name is matched, but not captured: strings, comments, members.
_STRING = r'"""(?:[^"]++|"(?!""))*+"""|"(?:\\.|[^"\\\n])*"'
_NUMBERS = r"\d\w*+(?:[-+.,{}\[\]\s]++\d\w*+)*+"  # a whole table in one match
_NAME = rf"{_STRING}|%s|\.\.\.|(?:\.|->)\w+|{_NUMBERS}|(\w+)"
_COMMENTS = {"#": r"#.*|'(?:\\.|[^'\\\n])*'", "/": r"//.*|/\*(?s:.*?)\*/"}

Constants = Mapping[str, Callable[[], str]]
"""By name, what writes each definition that a program might use."""


def link(
    language: Language,
    constants: Constants,
    context: Mapping[str, object],
    inert: Mapping[str, object],
    calls: Iterable[str] = (),
) -> str:
    """Fill the language's template. `inert` is not searched for names: `calls` has any it uses."""
    imports, helpers = _library(language)
    blank = dict.fromkeys([*inert, "imports", "helpers", "constants"], "")
    pending = _names(language, render(language.template, **context, **blank))
    pending |= _names(language, " ".join(calls))
    used: dict[str, str] = {}
    while pending:
        name = pending.pop()
        used[name] = constants[name]() if name in constants else helpers.get(name, "")
        pending |= _names(language, used[name]) - used.keys()
    margin = language.margin
    return render(
        language.template,
        **context,
        **inert,
        imports=[line for name, line in imports.items() if name in used],
        helpers=[used[name] for name in helpers if name in used],
        constants=[
            margin + used[name].replace("\n", "\n" + margin) for name in constants if name in used
        ],
    )


def library_names(language: Language) -> set[str]:
    """The names that no identifier made from a user's text may hide."""
    imports, helpers = _library(language)
    return {*imports, *helpers}


@cache
def _library(language: Language) -> tuple[dict[str, str], dict[str, str]]:
    source = files("treecc_templates").joinpath(language.helpers).read_text("utf-8")
    head, body, *_ = _CUT.split(source)
    lines = re.finditer(language.imports, head, re.MULTILINE) if language.imports else ()
    helpers = {}
    for text in re.split(rf"\n\n+(?={language.margin}\S)", body.strip("\n")):
        name = re.search(language.definition, text, re.MULTILINE)
        assert name and name.lastindex, text
        helpers[name[name.lastindex]] = text
    return {line[1]: line[0] for line in lines}, helpers


def _names(language: Language, code: str) -> set[str]:
    return set(re.findall(_NAME % _COMMENTS[language.comment[0]], code))
