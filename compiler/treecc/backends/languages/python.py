"""predict.py: one file that needs only the standard library of Python 3.8 or later."""

from __future__ import annotations

import keyword
import re
from collections.abc import Callable
from dataclasses import replace
from itertools import groupby
from typing import Any

from treecc.backends.languages.linker import library_names
from treecc.backends.languages.printer import format_list, identifiers, snake_case
from treecc.backends.languages.script import Script, ScriptLanguage, pattern_lines
from treecc.ir import Feature, Kind, ModelIR, Value
from treecc.ir.features import TOTALS_WORD
from treecc.ir.nodes import Adjacency
from treecc.ir.parsing import missing_values
from treecc.lowering.inputs import parser
from treecc.lowering.program import lower

_INDENT = "    "
_FORMATTERS_WIDTH = 88
_READ = "read(row, {})"
_FLOAT = "number(row[{}])"  # where `number` is `float`, which takes a third of the time of `read`


def emit(model: ModelIR, *, strict: bool = False, minimal: bool = False) -> str:
    program = lower(model, strict=strict, every_split=True)
    reads_row = program.is_single_tree and not program.as_table
    # In a minimal file the tree is `predict` itself.
    script = Script(_WITHOUT_IDS if minimal and reads_row else PYTHON, program)
    names = [feature.name for feature in program.inputs]
    reserved = {*keyword.kwlist, *library_names(PYTHON), "row", "cells", "number", "l"}
    variables = identifiers(names, reserved, ascii_only=False)
    columns, forms = {}, {}
    for feature, variable in zip(program.inputs, variables, strict=True):
        form = _reading(feature, strict, minimal) if reads_row else "cells[{}]"
        column = script.column(feature, form.format(_literal(feature.name)), variable)
        if form.startswith("category"):
            column = column._replace(category=lambda value: _literal(str(value).lower()))
        columns[feature.name] = column
        forms[feature.name] = form

    def parents() -> str:
        tables = [script.lookup(_parents(program.adjacency[tree])) for tree in program.trees]
        if program.is_single_tree:
            return tables[0]
        return format_list(tables, "[]", _INDENT, one_a_line=True)

    folded = {name.casefold() for name in names}
    lookalikes = [f.name for f in model.features if f.name.casefold() in folded]
    tree_names = format_list((f"tree_{n}" for n in range(len(program.trees))), "[]", _INDENT)
    walks = "[partial(walk, root) for root in ROOTS]"
    constants: dict[str, Callable[[], str]] = {
        "UNSEEN": lambda: "object()",
        "CODES": lambda: "{name: numbered(categories) for name, categories in KNOWN.items()}",
        "TREES": lambda: walks if program.as_table else tree_names,
        "PARENTS": parents,
        "SPELLINGS": lambda: f"dict(zip(LABELS, {script.value(model.output.spellings)}))",
        "TOTALS_WORD": lambda: _literal(_totals_word(model)),
        "EXACT_NAMES": lambda: (
            script.value(frozenset(lookalikes)) if len(lookalikes) > len(names) else "COLUMNS"
        ),
    }
    if minimal and reads_row:
        parsed = [feature for feature in program.inputs if forms[feature.name] == _READ]
        constants["COLUMNS"] = lambda: script.columns(parsed)
    if program.is_single_tree and program.as_table:
        constants["tree"] = lambda: "partial(walk, ROOTS[0])"
    return script.text(
        columns,
        constants,
        {*forms.values()} - {_FLOAT},
        minimal=minimal,
        reads_row=reads_row,
        has_floats=_FLOAT in forms.values(),
        is_laid_out=_is_laid_out,
        import_lines=_import_lines,
    )


def _reading(feature: Feature, strict: bool, minimal: bool) -> str:
    """How a single tree reads the column. `read` suits any; the others are quicker or shorter."""
    if strict:
        return _READ
    if minimal:
        short = {"as_number": "numeric(row, {})", "in_any_case": "category(row, {})"}
        return short.get(parser(feature).helper, _READ)
    return _FLOAT if _float_is_safe(feature) else _READ


def _float_is_safe(feature: Feature) -> bool:
    """Whether every cell that `float` accepts means what `float` makes of it."""
    parsing = feature.parsing
    has_points = not parsing.decimal_comma and parsing.thousands != "."
    return feature.kind is Kind.NUMBER and has_points and not missing_values(feature)


def _totals_word(model: ModelIR) -> str:
    """A category is data, whatever it is called."""
    texts = {str(category) for feature in model.features for category in feature.categories}
    taken = sorted(filter(re.compile(TOTALS_WORD, re.IGNORECASE).fullmatch, texts))
    return f"(?!(?-i:{'|'.join(taken)})$)(?:{TOTALS_WORD})" if taken else TOTALS_WORD


def _parents(adjacency: Adjacency) -> dict[int, int]:
    return dict(sorted((child, node.id) for node, below in adjacency for child in below))


def _import_lines(imports: list[str]) -> list[str]:
    """One line for all the names that come from a module."""
    lines = [line for line in imports if line.startswith("import")]
    for start, group in groupby(imports[len(lines) :], lambda line: line.rpartition(" ")[0]):
        lines.append(f"{start} {', '.join(line.rpartition(' ')[2] for line in group)}")
    return lines


def _is_laid_out(code: str) -> bool:
    """Whether a formatter would leave a tree as it is. No character is wider than its bytes."""
    return ",\n" not in code and max(map(len, code.encode().split(b"\n"))) <= _FORMATTERS_WIDTH


def _literal(value: Value) -> str:
    text = repr(value)
    if not isinstance(value, str):
        return f'float("{text}")' if text in ("inf", "-inf") else text.replace("e+", "e")
    if value.count('"') > value.count("'"):
        return text
    inside = re.sub(r'\\.|"', lambda m: {"\\'": "'", '"': '\\"'}.get(m[0], m[0]), text[1:-1])
    return f'"{inside}"'


def _membership(x: str, literals: list[str], negated: bool) -> str:
    if len(literals) > 1:
        return f"{x} {'not in' if negated else 'in'} {format_list(literals, '{}', _INDENT)}"
    if literals[0] in ("True", "False"):
        return f"{x} {'is not' if negated else 'is'} {literals[0]}"
    return f"{x} {'!=' if negated else '=='} {literals[0]}"


def _mapping(entries: list[str] | str, **layout: Any) -> str:
    if isinstance(entries, str):
        return f"dict({entries})"
    if len(entries) == 1 and entries[0].startswith("**"):
        return entries[0].removeprefix("**")
    return format_list(entries, "{}", _INDENT, **layout)


def _partial(function: str, options: dict[str, str]) -> str:
    arguments = [function, *(f"{name}={value}" for name, value in options.items())]
    if len(options) == 1:
        return f"partial({', '.join(arguments)})"
    return "partial" + format_list(
        arguments, "()", _INDENT, one_a_line=sum(map(len, arguments)) > 55
    )


def _pattern(source: str) -> str:
    pieces = map(_literal, pattern_lines(source, 80))
    return "(" + "".join(f"\n{_INDENT}{piece}" for piece in pieces) + "\n)"


PYTHON = ScriptLanguage(
    template="python/module.py.jinja",
    helpers="python/helpers.py",
    definition=r"^(?:def |class )?(\w+)",
    imports=r"^(?:from \w+ )?import (\w+)",
    literal=_literal,
    function_case=snake_case,
    comment="# {}",
    trailing_comment=" # {}",
    opening="if {}:",
    closing=None,
    either=" or ",
    both=" and ",
    negation="not {}",
    between="{low} < {x} <= {high}",
    is_missing="is_missing({})",
    membership=_membership,
    missing_category="None",
    assignment="{} = {}",
    constant="{} = {}",
    returning="return {}, {}",
    tuple_brackets="()",
    null="None",
    set_of=lambda items: format_list(items, "{}", _INDENT),
    mapping_of=_mapping,
    entry="{}: {}",
    unpacking="**{}",
    partial_call=_partial,
    pattern=_pattern,
    date_format=lambda feature: _literal(feature.parsing.date_format or ""),
    shares="{leaf: [n / sum(rows) for n in rows] for leaf, rows in COUNTS.items()}",
    from_json='json.loads("""{}""")',
)
_WITHOUT_IDS = replace(PYTHON, returning="return {0}")
