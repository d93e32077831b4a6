"""An ES module with the functions of predict.py, which is also safe inside a script element.

TypeScript is the same module with types. The helpers carry those in comments: `/*: T */` stands
for `: T`, and `/*:: text */` for that text.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

from treecc.backends.languages.printer import camel_case, format_list, is_plain_name
from treecc.backends.languages.readers import DateFormat
from treecc.backends.languages.script import (
    Code,
    Definition,
    Script,
    ScriptLanguage,
    pattern_lines,
)
from treecc.errors import TreeccError
from treecc.ir import ModelIR, Value
from treecc.ir.features import EXACT_INTEGERS
from treecc.lowering.program import lower

TYPE_COMMENT = re.compile(r" ?/\*(?::: )?(?P<text>[:?!].*?) \*/")

_INDENT = "  "
# "</script" ends a script element, and "<!--" can keep it from ending.
_MARKUP = re.compile("<(?=[/!])")
_RESERVED = """
    arguments await break case catch class const continue debugger default delete do else enum eval
    export extends false finally for function if implements import in instanceof interface let new
    null package private protected public return static super switch this throw true try typeof
    undefined var void while with yield row x
"""

# The directives of strptime. As there, the first alternative that fits settles "1112024".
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


def emit(model: ModelIR, *, strict: bool = False, minimal: bool = False) -> str:
    """Return the module. A minimal one has `predict` alone."""
    return module_text(JAVASCRIPT, model, strict=strict, minimal=minimal)


def emit_for_page(model: ModelIR) -> str:
    """Return the module with `read` and `isUnseen` as well, which the report's form calls."""
    return module_text(JAVASCRIPT, model, strict=False, minimal=False, calls=["read", "isUnseen"])


def module_text(
    language: ScriptLanguage,
    model: ModelIR,
    *,
    strict: bool,
    minimal: bool,
    calls: Iterable[str] = (),
    types: Mapping[str, object] | None = None,
) -> str:
    """Return the module in either language. `types` has the template's variables for TypeScript."""
    program = lower(model, strict=strict, every_split=True, in_points=True)
    script = Script(language, program, minimal=minimal)
    cells: dict[str, str] = {}  # the columns that trees take from `x`, and not from the row
    read_first: dict[str, str] = {}
    numbers: list[str] = []
    if _tests_only_plain_numbers(script):
        cells = {name: _member("x", name) for name in script.readers}
        numbers = [_member("row", name) for name in script.readers]
    elif not (program.is_single_tree or program.as_table):
        for name in script.read_first:
            cells[name] = f"x.{script.variables[name]}"
            read_first[script.variables[name]] = script.reading(name)
    columns = script.columns(cells)
    with_ids = not (minimal and program.is_single_tree)
    trees = () if program.as_table else program.trees
    bodies = [script.function_body(tree, columns, with_ids=with_ids) for tree in trees]
    functions = [Code(f"tree{number}") for number in range(len(trees))]
    return script.text(
        {"bodies": bodies, "read_first": read_first.items(), **(types or {})},
        {"TREES": Definition("", lambda: functions)},
        calls=calls,
        numbers=numbers,
        trees_read_row=len(cells) < len(columns),
        typescript=types is not None,
    )


def _tests_only_plain_numbers(script: Script) -> bool:
    """Return whether the program is one tree that can test a row of numbers without reading it."""
    program, readers = script.program, script.readers
    if program.as_table or program.strict or not program.is_single_tree:
        return False
    if not readers or "__proto__" in readers:  # assigning to that name sets a prototype
        return False
    return all(reader.helper == "number" for reader in readers.values())


def _function_name(words: str) -> str:
    """Return a helper's name. The linker would mistake the type `number` for a helper so named."""
    return "numeric" if words == "number" else camel_case(words)


def _member(owner: str, name: str) -> str:
    """Return the expression for a property: `owner.name`, or else `owner["name"]`."""
    return f"{owner}.{name}" if is_plain_name(name) else f"{owner}[{_literal(name)}]"


def _literal(value: Value) -> str:
    """Return a value's literal. A whole number that a Number would round is a BigInt."""
    if type(value) is float and math.isfinite(value):
        return repr(value)
    if isinstance(value, int) and abs(value) >= EXACT_INTEGERS:
        return f"{value}n"
    is_printable = isinstance(value, str) and value.isprintable()
    return _MARKUP.sub(r"\\u003c", json.dumps(value, ensure_ascii=not is_printable))


def _category(value: Value) -> Value:
    """Return a whole float as an int, as `numericCategory` gives a BigInt for any large one."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _membership(x: str, literals: list[str], negated: bool) -> str:
    """Return the test that `x` is one of the literals, or none of them."""
    if len(literals) == 1:
        return f"{x} {'!==' if negated else '==='} {literals[0]}"
    includes = f"{format_list(literals, '[]', _INDENT)}.includes({x})"
    return f"!{includes}" if negated else includes


def _mapping(entries: list[str] | str, **layout: Any) -> str:
    """Return a Map, from its entries or from an expression for an array of pairs."""
    pairs = entries if isinstance(entries, str) else format_list(entries, "[]", _INDENT, **layout)
    return f"new Map({pairs})"


def _partial(function: str, options: dict[str, str]) -> str:
    """Return the expression for a reader with its options filled in."""
    fields = [f"{name}: {value}" for name, value in options.items()]
    if sum(map(len, fields)) < 50:
        return f"partial({function}, {{ {', '.join(fields)} }})"
    return f"partial({function}, {format_list(fields, '{}', _INDENT, one_a_line=True)})"


def _pattern(source: str, any_case: bool) -> str:
    """Return the expression for a RegExp that matches a whole text."""
    arguments = [" +\n".join(map(_literal, pattern_lines(source, 80)))]
    if any_case:
        arguments.append('"i"')
    return "whole" + format_list(arguments, "()", _INDENT)


def _date_pattern(date_format: DateFormat) -> str:
    """Return the expression for a RegExp that takes dates in a strptime format apart."""
    pattern = ""
    for token in re.findall(r"%.?|\s+|.", date_format.text, re.DOTALL):
        if token.isspace():
            pattern += r"\s+"
        elif token in _DIRECTIVES:
            pattern += _DIRECTIVES[token]
        elif token.startswith("%"):
            raise TreeccError(
                f"column {date_format.column!r}: JavaScript cannot read dates with {token!r}; "
                f"its formats are made of {' '.join(_DIRECTIVES)}"
            )
        else:
            pattern += re.escape(token)
    return _pattern(pattern, any_case=True)


JAVASCRIPT = ScriptLanguage(
    template="javascript/module.js.jinja",
    helpers=("javascript/trees.js", "javascript/readers.js"),
    preprocess=lambda source: TYPE_COMMENT.sub("", source),
    definition=r"^(?:function|type) (\w+)",
    reserved=frozenset(_RESERVED.split()),
    literal=_literal,
    function_case=_function_name,
    category=_category,
    indent=_INDENT,
    is_missing="isMissing({})",
    membership=_membership,
    missing_category="null",
    assignment="const {} = {};",
    constant="const {} = {};".format,
    statement="{};",
    leaf="[{}, {}]",
    tuple_brackets=("[", "]"),
    null="null",
    set_of=lambda items: f"new Set({format_list(items, '[]', _INDENT)})",
    mapping_of=_mapping,
    entry="[{}, {}]",
    partial_call=_partial,
    pattern=lambda pattern: _pattern(pattern.pattern, bool(pattern.flags & re.IGNORECASE)),
    date_format=_date_pattern,
    from_json="JSON.parse(`{}`)",
)
