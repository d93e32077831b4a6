"""predict.py: one file that needs only the standard library of Python 3.8 or later."""

from __future__ import annotations

import keyword
import re
from dataclasses import replace
from itertools import groupby
from typing import Any

from treecc.backends.languages.printer import (
    WIDTH,
    Column,
    format_list,
    identifiers,
    if_statement,
    snake_case,
)
from treecc.backends.languages.script import (
    Code,
    Definition,
    Script,
    ScriptLanguage,
    pattern_lines,
)
from treecc.ir import Layout, ModelIR, Tree, Value
from treecc.ir.features import TOTALS_WORD
from treecc.lowering.ladder import Action
from treecc.lowering.program import Program, lower

_INDENT = "    "
_FORMATTER_WIDTH = 88
_USUAL_DELIMITERS = (",", ";", "\t", "|")
# CPython compiles each `elif` by recursion, and fails at about 3,000 of them.
_MAX_TESTS_ON_A_PATH = 500


def emit(model: ModelIR, *, strict: bool = False, minimal: bool = False) -> str:
    """Return the text of predict.py. A minimal file has `predict` alone."""
    program = lower(model, strict=strict, every_split=True, in_points=True)
    if not (program.as_table or program.is_single_tree) and _has_long_path(program):
        program = replace(program, trees=model.trees, as_table=True)
    script = Script(PYTHON, program, minimal=minimal)
    if program.as_table:
        body = ""
    elif program.is_single_tree:
        body = script.function_body(program.trees[0], script.columns({}), with_ids=not minimal)
    else:
        body = _ensemble_body(script)
    definitions = _script_definitions(script)
    if program.is_single_tree and program.leaf_counts:
        shares = "{\n    leaf: [n / sum(rows) for n in rows] for leaf, rows in COUNTS.items()\n}"
        definitions["PROBABILITIES"] = Definition(
            "For each leaf: those counts as shares of its rows.", lambda: Code(shares)
        )
    return script.text(
        {"body": body},
        definitions,
        _script_variants(model),
        is_formatted=is_formatted,
        import_lines=import_lines,
    )


def _has_long_path(program: Program) -> bool:
    """Return whether a row might meet more tests in one tree than an `elif` chain can hold."""
    for tree in program.trees:
        tests_above = {tree.root.id: 0}
        for node, branches in program.adjacency[tree]:
            tests_above |= dict.fromkeys(branches, tests_above[node.id] + len(branches) - 1)
        if max(tests_above.values()) > _MAX_TESTS_ON_A_PATH:
            return True
    return False


def _ensemble_body(script: Script) -> str:
    """Return the statements of one function for all the trees.

    A function for each tree would spend as long on calls as on tests.
    """
    variables = {name: script.variables[name] for name in script.read_first}
    lines = [f"{variable} = {script.reading(name)}" for name, variable in variables.items()]
    if 0 < len(variables) < len(script.readers):
        lines.insert(0, "# Every row needs these columns, so they are read once.")
    # CPython compares a float faster with a float than with an int.
    columns = {
        name: column._replace(threshold=_literal)
        for name, column in script.columns(variables).items()
    }
    titles = script.tree_titles
    leaves = identifiers(titles, script.variables.values())
    for title, leaf, tree in zip(titles, leaves, script.program.trees, strict=True):
        lines += ["", f"# {title}", *_if_chains(script, tree, columns, leaf)]
    lines += ["", *f"return {format_list(leaves, '[]', _INDENT, width=84)}".split("\n")]
    if not variables:
        del lines[0]  # no blank line follows the docstring
    return "\n".join(line and _INDENT + line for line in lines)


def _if_chains(script: Script, tree: Tree, columns: dict[str, Column], leaf: str) -> list[str]:
    """Return the lines of `if`, `elif` and `else` that assign one tree's leaf to a variable."""
    lines = []
    open_chains: set[int] = set()  # the depths at which an `if` still awaits its `else`
    for action, depth, node, predicate in script.program.steps(tree):
        if action is Action.READ:
            continue
        margin = _INDENT * depth
        if predicate is not None:
            column = columns[predicate.feature.name]
            test = if_statement(PYTHON, predicate, column, column.cell)
            if depth in open_chains:
                test = f"el{test}"
            lines += [margin + line for line in test.split("\n")]
            open_chains.add(depth)
            margin += _INDENT
        elif depth in open_chains:
            lines.append(f"{margin}else:")
            open_chains.remove(depth)
            margin += _INDENT
        if action is not Action.ENTER_IF:
            lines.append(f"{margin}{leaf} = {script.leaf_literal(script.program.leaf(tree, node))}")
    return lines


def _script_variants(model: ModelIR) -> list[str]:
    """Return the variants of the script's functions that the model and its training file need."""
    layout = model.layout or Layout()
    tested = {feature.name.casefold() for feature in model.tested_features}
    n_lookalikes = sum(feature.name.casefold() in tested for feature in model.features)
    needed = {
        "categories": not all(feature.is_ordered for feature in model.tested_features),
        "label_texts": bool(model.output.spellings),
        "encoding": not layout.encoding.startswith("utf-8"),
        "aligned": layout.aligned,
        "no_header": not layout.has_header,
        "exact_case": n_lookalikes > len(tested),
        "renamed": bool(layout.header),
    }
    return [variant for variant, is_needed in needed.items() if is_needed]


def _script_definitions(script: Script) -> dict[str, Definition]:
    """Return the constants of the script that reads a CSV file."""
    model = script.program.model
    layout, output = model.layout or Layout(), model.output
    first_delimiter = " " if layout.aligned else layout.delimiter
    without_target = tuple(name for name in layout.names if name != output.name)
    return {
        "LABEL_TEXTS": Definition(
            "How the training file spelt each label.",
            lambda: dict(zip(output.labels, output.spellings, strict=True)),
        ),
        "DELIMITERS": Definition(
            "What may separate the cells of a file.",
            lambda: tuple(dict.fromkeys([first_delimiter, *_USUAL_DELIMITERS])),
        ),
        "ENCODING": Definition("The training file's encoding.", lambda: layout.encoding),
        "TITLE_ROWS": Definition(
            "How many lines stood above the training file's first record.",
            lambda: layout.title_rows,
        ),
        "TRAINING_HEADER": Definition("The training file's header.", lambda: list(layout.header)),
        "TRAINING_NAMES": Definition("The model's names for those.", lambda: list(layout.names)),
        "NAMES_BY_WIDTH": Definition(
            "The training file's columns, without and with the target, by their number.",
            lambda: script.table({len(names): names for names in (without_target, layout.names)}),
        ),
        "TOTALS_WORD": Definition(
            "An unreadable record that starts like this gets an empty prediction.",
            lambda: TOTALS_WORD,
        ),
    }


def import_lines(imports: list[str]) -> list[str]:
    """Return the imports in sorted order, with one line for all the names from a module."""
    lines = sorted(line for line in imports if line.startswith("import"))
    from_lines = sorted(line for line in imports if line.startswith("from"))
    for start, group in groupby(from_lines, lambda line: line.rpartition(" ")[0]):
        lines.append(f"{start} {', '.join(line.rpartition(' ')[2] for line in group)}")
    return lines


def is_formatted(code: str) -> bool:
    """Return whether a formatter would leave code as it is."""
    lines = code.encode().split(b"\n")  # no character is wider than its bytes
    if max(map(len, lines)) > _FORMATTER_WIDTH:
        return False
    # A formatter would give each item of a list that takes several lines a line of its own.
    return not any(line.endswith(b",") and b", " in line for line in lines)


def _literal(value: Value) -> str:
    """Return a value's literal, with the double quotes that formatters prefer."""
    text = repr(value)
    if not isinstance(value, str):
        return f'float("{text}")' if text in ("inf", "-inf") else text.replace("e+", "e")
    if '"' not in value and "'" not in value:
        return f'"{text[1:-1]}"'
    if value.count('"') > value.count("'"):
        return text
    requoted = {"\\'": "'", '"': '\\"'}
    inside = re.sub(r'\\.|"', lambda match: requoted.get(match[0], match[0]), text[1:-1])
    return f'"{inside}"'


def _membership(x: str, literals: list[str], negated: bool) -> str:
    """Return the test that `x` is one of the literals, or none of them."""
    if len(literals) > 1:
        is_few_but_long = len(literals) <= 8 and len(", ".join(literals)) > 40
        listed = format_list(literals, "{}", _INDENT, one_a_line=is_few_but_long, short=40)
        return f"{x} {'not in' if negated else 'in'} {listed}"
    if literals[0] in ("True", "False"):
        return f"{x} {'is not' if negated else 'is'} {literals[0]}"
    return f"{x} {'!=' if negated else '=='} {literals[0]}"


def _set(items: list[str]) -> str:
    return format_list(items, "{}", _INDENT, width=WIDTH - 4) if items else "set()"


def _mapping(entries: list[str] | str, **layout: Any) -> str:
    """Return a dict, from its entries or from an expression for a list of pairs."""
    if isinstance(entries, str):
        return f"dict({entries})"
    layout["width"] = _FORMATTER_WIDTH
    return format_list(entries, "{}", _INDENT, **layout)


def _partial(function: str, options: dict[str, str]) -> str:
    """Return the expression for a function with some keyword arguments filled in."""
    arguments = [function, *(f"{name}={value}" for name, value in options.items())]
    is_long = sum(map(len, arguments)) > 55
    return "partial" + format_list(arguments, "()", _INDENT, one_a_line=is_long)


def _pattern(pattern: re.Pattern[str]) -> str:
    """Return a regular expression as a string, on several lines if it is long."""
    pieces = [_literal(piece) for piece in pattern_lines(pattern.pattern, 70)]
    if len(pieces) == 1:
        return pieces[0]
    return "(" + "".join(f"\n{_INDENT}{piece}" for piece in pieces) + "\n)"


PYTHON = ScriptLanguage(
    template="python/module.py.jinja",
    helpers=("python/trees.py", "python/readers.py", "python/script.py"),
    definition=r"^def (\w+)",
    imports=r"^(?:from \w+ )?import (\w+)",
    reserved=frozenset([*keyword.kwlist, "row", "l"]),  # linters reject the name l
    literal=_literal,
    function_case=snake_case,
    comment="# {}",
    trailing_comment="  # {}",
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
    constant="{} = {}".format,
    statement="{}",
    leaf="{}, {}",
    tuple_brackets=("(", ")"),
    null="None",
    set_of=_set,
    mapping_of=_mapping,
    entry="{}: {}",
    partial_call=_partial,
    pattern=_pattern,
    date_format=lambda date_format: _literal(date_format.text),
    from_json='json.loads("""{}""")',
)
