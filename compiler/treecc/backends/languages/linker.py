"""Puts a program's file together, with only the helpers, constants and imports that it uses.

A language's helpers are an ordinary source file, divided by a line of dashes. Above that line are
the imports, and placeholders for the constants that each program defines. Below it are the
helpers, with a blank line before each.

A helper named `read__strict` is a variant of `read`. It takes the place and the name of `read` in
a program that asks for the variant "strict". A line that ends in `# only: strict` is left out of
all other programs.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from importlib.resources import files

from treecc._support.templating import render
from treecc.backends.languages.printer import Language

_DIVIDER = re.compile(r".*-{20,}.*\n")
_VARIANT_LINE = re.compile(r"\n(?P<code>.*)  # only: (?P<variant>\w+)")
# `_NAME` captures names alone. It also matches strings, comments and members, so as to skip them.
_STRING = r'"""(?:[^"]++|"(?!""))*+"""|"(?:[^"\\\n]++|\\.)*+"'
_LITERAL = rf"(?:{_STRING}|\d\w*+)"
_TABLE = rf"{_LITERAL}(?:[-+.,:(){{}}\[\]\s]++{_LITERAL})*+"  # in one match, however long it is
_NAME = rf"{_TABLE}|%s|\.\.\.|(?:\.|->)\w+|(\w+)"
_COMMENTS = {"#": r"#.*|'(?:\\.|[^'\\\n])*'", "/": r"//.*|/\*(?s:.*?)\*/"}

Constants = Mapping[str, Callable[[], str]]
"""For each constant that a program might use, the function that writes its definition."""


def link(
    language: Language,
    constants: Constants,
    context: Mapping[str, object],
    unsearched: Mapping[str, object],
    calls: Iterable[str] = (),
    variants: Iterable[str] = (),
) -> str:
    """Return the language's template, filled in, with every definition that it needs.

    `context` and `unsearched` are both variables of the template. The text of `unsearched` is large
    or comes from the user, so it is not searched for names; `calls` lists the helpers it uses.
    """
    imports, helpers = _library(language)
    helpers = _with_variants(helpers, set(variants))
    blank: dict[str, object] = dict.fromkeys([*unsearched, "imports", "helpers", "constants"], "")
    blank["helpers_from"] = lambda *paths: ()
    pending = _names(language, render(language.template, **context, **blank))
    pending |= _names(language, " ".join(calls))
    used: dict[str, str] = {}
    while pending:
        name = pending.pop()
        used[name] = constants[name]() if name in constants else helpers.get(name, "")
        pending.update(other for other in _names(language, used[name]) if other not in used)

    def helpers_from(*paths: str) -> list[str]:
        names = (name for path in paths for name in _source_file(language, path)[1])
        return [used[name] for name in names if name in used]

    margin = language.margin
    return render(
        language.template,
        **context,
        **unsearched,
        imports=[line for name, line in imports.items() if name in used],
        helpers=[used[name] for name in helpers if name in used],
        helpers_from=helpers_from,
        constants=[
            margin + used[name].replace("\n", "\n" + margin) for name in constants if name in used
        ],
    )


def library_names(language: Language) -> set[str]:
    """Return the names of the helpers and imports, which no generated identifier may hide."""
    imports, helpers = _library(language)
    return {*imports, *helpers}


def _with_variants(helpers: dict[str, str], variants: set[str]) -> dict[str, str]:
    """Return the helpers, with each of the given variants in the place of its plain form."""
    chosen = dict(helpers)
    for variant in sorted(variants):
        for name, text in helpers.items():
            plain_name = name.removesuffix(f"__{variant}")
            if plain_name != name:
                chosen[plain_name] = text.replace(name, plain_name)

    def line_if_wanted(line: re.Match[str]) -> str:
        return f"\n{line['code']}" if line["variant"] in variants else ""

    return {name: _VARIANT_LINE.sub(line_if_wanted, text) for name, text in chosen.items()}


def _library(language: Language) -> tuple[dict[str, str], dict[str, str]]:
    """Return the import lines and the helpers' definitions, each by the name that it defines."""
    paths = [language.helpers] if isinstance(language.helpers, str) else language.helpers
    imports: dict[str, str] = {}
    helpers: dict[str, str] = {}
    for path in paths:
        its_imports, its_helpers = _source_file(language, path)
        imports |= its_imports
        helpers |= its_helpers
    return imports, helpers


@cache
def _source_file(language: Language, path: str) -> tuple[dict[str, str], dict[str, str]]:
    """Return the imports and the helpers of one source file, as `_library` does."""
    source = files("treecc_templates").joinpath(path).read_text("utf-8")
    head, body, *_ = _DIVIDER.split(language.preprocess(source))
    lines = re.finditer(language.imports, head, re.MULTILINE) if language.imports else ()
    helpers = {}
    for text in re.split(rf"\n\n+(?={language.margin}\S)", body.strip("\n")):
        name = re.search(language.definition, text, re.MULTILINE)
        assert name and name.lastindex, text
        helpers[name[name.lastindex]] = text
    return {line[1]: line[0] for line in lines}, helpers


def _names(language: Language, code: str) -> set[str]:
    """Return the identifiers that `code` mentions."""
    return set(re.findall(_NAME % _COMMENTS[language.comment[0]], code))
