"""An ES module with the functions of predict.py, which is also safe inside a script element."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable
from typing import Any

from treecc.backends.languages.printer import format_list
from treecc.backends.languages.script import Script, ScriptLanguage, comparable, pattern_lines
from treecc.errors import TreeccError
from treecc.ir import Feature, ModelIR, Tree, Value
from treecc.ir.features import EXACT_INTEGERS
from treecc.ir.valueset import thresholds
from treecc.lowering.inputs import Parser, parser
from treecc.lowering.program import Program, lower

_INDENT = "  "
# "</script" ends a script element, and "<!--" can keep it from ending.
_MARKUP = re.compile("<(?=[/!])")

# The directives of strptime. As there, they settle "1112024" by trying in order.
_DIRECTIVES = {
    "%Y": r"(?<year>\d{4})",
    "%y": r"(?<shortYear>\d\d)",
    "%m": r"(?<month>1[0-2]|0?[1-9])",
    "%b": r"(?<monthName>[a-z]{3})",
    "%B": r"(?<monthName>[a-z]{3,9})",
    "%d": r"(?<day>3[01]|[12]\d|[0 ]?[1-9])",
    "%a": r"[a-z]{3}",
    "%A": r"[a-z]{3,6}day",
    "%H": r"(?<hour>2[0-3]|[01]?\d)",
    "%I": r"(?<clockHour>1[0-2]|0?[1-9])",
    "%p": r"(?<half>[ap]m)",
    "%M": r"(?<minute>[0-5]?\d)",
    "%S": r"(?<second>[0-5]?\d)",
    "%f": r"(?<fraction>\d{1,6})",
    "%z": r"(?:Z|(?<sign>[+-])(?<hours>\d\d):?(?<minutes>[0-5]\d))",
    "%%": "%",
}


def emit(model: ModelIR, *, strict: bool = False) -> str:
    program = lower(model, strict=strict, every_split=True)
    script = Script(JAVASCRIPT, program)
    reads = _reads(program)
    columns = {
        f.name: script.column(f, _member("x", f.name) if reads else f"cell({_literal(f.name)})")
        for f in program.inputs
    }

    def steps() -> str:
        tables = (script.lookup(_steps(program, tree)) for tree in program.trees)
        return format_list(tables, "[]", _INDENT, one_a_line=True)

    tree_names = format_list((f"tree{n}" for n in range(len(program.trees))), "[]", _INDENT)
    walks = "ROOTS.map((root) => (cell) => walk(root, cell))"
    constants: dict[str, Callable[[], str]] = {
        "LABELS": lambda: f"Object.freeze({script.value(program.labels)})",
        "UNSEEN": lambda: 'Symbol("unseen")',
        "CODES": lambda: "new Map([...KNOWN].map(([name, known]) => [name, numbered(known)]))",
        "TREES": lambda: walks if program.as_table else tree_names,
        "STEPS": steps,
    }
    if program.is_single_tree and program.as_table:
        constants["tree"] = lambda: "(cell) => walk(ROOTS[0], cell)"
    return script.text(columns, constants, [], reads=reads)


def _reads(program: Program) -> dict[str, str]:
    """The entries of an object with every cell read, which a tree tests many times faster.

    Empty for a table, or for a lone tree that would parse cells which its path does not test.
    """
    as_is = Parser("as_number", {})
    plain = {f.name for f in program.inputs if parser(f) == as_is and not program.strict}
    if program.as_table or (program.is_single_tree and len(plain) < len(program.inputs)):
        return {}
    reads = {}
    for name in (feature.name for feature in program.inputs):
        # As a plain key, this one would set the object's prototype.
        key = f"[{_literal(name)}]" if name == "__proto__" else _literal(name)
        reads[key] = f"read(row, {_literal(name)})"
        if name in plain:
            reads[key] = f"ifNumber({_member('row', name)}) ?? {reads[key]}"
    return reads


def _member(owner: str, name: str) -> str:
    is_plain = re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name)
    return f"{owner}.{name}" if is_plain else f"{owner}[{_literal(name)}]"


def _steps(program: Program, tree: Tree) -> dict[int, list[Value | None]]:
    """JavaScript cannot watch a value being compared, so `explain` needs to be told."""
    inputs = {feature.name: (at, feature) for at, feature in enumerate(program.inputs)}
    steps: dict[int, list[Value | None]] = {}
    for node, branches in program.adjacency[tree]:
        step = steps.setdefault(node.id, [None])
        if node.feature is not None:
            position, feature = inputs[node.feature]
            step += [position, *(comparable(feature, cut) for cut in thresholds(branches))]
            steps.update((child, [node.id]) for child in branches)
    return steps


def _literal(value: Value) -> str:
    if type(value) is float and math.isfinite(value):
        return repr(value)
    if isinstance(value, int) and abs(value) >= EXACT_INTEGERS:
        return f"{value}n"
    is_plain = isinstance(value, str) and value.isprintable()
    return _MARKUP.sub(r"\\u003c", json.dumps(value, ensure_ascii=not is_plain))


def _category(value: Value) -> Value:
    """As `asCode` reads it: a whole number, if large, is a BigInt whatever its type."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _membership(x: str, literals: list[str], negated: bool) -> str:
    if len(literals) == 1:
        return f"{x} {'!==' if negated else '==='} {literals[0]}"
    return f"{'!' * negated}{format_list(literals, '[]', _INDENT)}.includes({x})"


def _mapping(entries: list[str] | str, **layout: Any) -> str:
    pairs = entries if isinstance(entries, str) else format_list(entries, "[]", _INDENT, **layout)
    return f"new Map({pairs})"


def _partial(function: str, options: dict[str, str]) -> str:
    fields = [f"{name}: {value}" for name, value in options.items()]
    if len(fields) == 1 or sum(map(len, fields)) < 50:
        return f"partial({function}, {{ {', '.join(fields)} }})"
    return f"partial({function}, {format_list(fields, '{}', _INDENT, one_a_line=True)})"


def _pattern(source: str) -> str:
    pieces = map(_literal, pattern_lines(source, 80))
    return "whole" + format_list([" +\n".join(pieces)], "()", _INDENT)


def _date_pattern(feature: Feature) -> str:
    pattern = ""
    for token in re.findall(r"%.?|\s+|.", feature.parsing.date_format or "", re.DOTALL):
        if token.isspace():
            pattern += r"\s+"
        elif token in _DIRECTIVES:
            pattern += _DIRECTIVES[token]
        elif token.startswith("%"):
            raise TreeccError(
                f"column {feature.name!r}: JavaScript cannot read dates with {token!r}; "
                f"its formats are made of {' '.join(_DIRECTIVES)}"
            )
        else:
            pattern += re.escape(token)
    return _pattern(pattern)


JAVASCRIPT = ScriptLanguage(
    template="javascript/module.js.jinja",
    helpers="javascript/helpers.js",
    definition=r"^(?:function|const) (\w+)",
    literal=_literal,
    category=_category,
    indent=_INDENT,
    trailing_comment="// {}",
    is_missing="isMissing({})",
    membership=_membership,
    missing_category="null",
    constant="const {} = {};",
    returning="return [{}, {}];",
    tuple_brackets="[]",
    null="null",
    set_of=lambda items: f"new Set({format_list(items, '[]', _INDENT)})",
    mapping_of=_mapping,
    entry="[{}, {}]",
    unpacking="...{}",
    partial_call=_partial,
    pattern=_pattern,
    date_format=_date_pattern,
    shares="new Map([...COUNTS].map(([leaf, rows]) => [leaf, sharesOf(rows)]))",
    from_json="JSON.parse(`{}`)",
)
