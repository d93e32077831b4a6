"""A Python module that needs only numpy, and predicts for whole columns at once.

A small tree is one expression, which tests every row at every split. That is faster than following
each row's path, up to the size at which the trees become tables for a loop.
"""

from __future__ import annotations

import math
from dataclasses import replace

from treecc.backends.header import comment_text
from treecc.backends.languages.printer import Column, format_list, threshold_notes
from treecc.backends.languages.python import PYTHON, import_lines, is_formatted
from treecc.backends.languages.script import Code, Definition, Script
from treecc.ir import Interval, ModelIR, Node, Tree, ValueType
from treecc.ir.parsing import missing_values
from treecc.lowering.category_codes import MISSING, UNSEEN
from treecc.lowering.ladder import Action, Operator, Predicate
from treecc.lowering.program import Leaf, Program, lower

NUMPY = replace(
    PYTHON,
    template="numpy/module.py.jinja",
    helpers=("numpy/helpers.py", "python/readers.py"),
    from_json='np.array(json.loads("""{}"""))',
)

_INDENT = NUMPY.indent
_MAX_LEAVES_AS_EXPRESSION = 1_000  # in one tree
_MAX_LEAF_ID = 2**16 - 2  # ids index arrays, and one more stands for a refusal
_BLOCK_ROWS = 2**16


def emit(model: ModelIR, *, strict: bool = False) -> str:
    """Return the module."""
    program = lower(model, strict=strict)
    if not program.as_table and any(map(_needs_table, program.trees)):
        program = replace(program, trees=model.trees, as_table=True)
    script = Script(NUMPY, program, minimal=False)
    columns = script.columns({name: f"x[{NUMPY.literal(name)}]" for name in script.readers})
    bodies = [] if program.as_table else [_body(script, tree, columns) for tree in program.trees]
    ordered = [feature for feature in program.inputs if feature.is_ordered]
    variants = {
        "table": program.as_table,
        "dates": any(feature.time_unit for feature in ordered),
        "missing_codes": any(map(missing_values, ordered)),
    }
    helpers = ("case", "among", "is_unknown")
    return script.text(
        {"bodies": bodies},
        _definitions(script),
        [variant for variant, is_needed in variants.items() if is_needed],
        [helper for helper in helpers if any(f"{helper}(" in body for body in bodies)],
        unseen=UNSEEN,
        missing=MISSING,
        is_formatted=is_formatted,
        import_lines=import_lines,
    )


def _needs_table(tree: Tree) -> bool:
    """Return whether a tree is too large to be written as one expression."""
    return tree.n_leaves > _MAX_LEAVES_AS_EXPRESSION or max(tree.nodes) > _MAX_LEAF_ID


def _body(script: Script, tree: Tree, columns: dict[str, Column]) -> str:
    """Return a tree as a statement of nested calls of `case`, with a line for each test."""
    steps = list(script.program.steps(tree))
    if len(steps) == 1:
        return f"{_INDENT}return {steps[0].node.id}"
    lines = [f"{_INDENT}return case("]
    for action, depth, node, predicate in steps:
        margin = _INDENT * (depth + 2)
        if predicate is None:
            lines.append(f"{margin}otherwise={node.id},{_comment(_leaf_note(script, tree, node))}")
            lines.append(margin.removesuffix(_INDENT) + ("))," if depth else ")"))
            continue
        name = NUMPY.literal(predicate.feature.name)
        if action is Action.READ:
            if script.program.strict:
                lines.append(f"{margin}(is_unknown(x, {name}), REFUSED),")
            continue
        column = columns[predicate.feature.name]
        test = _mask(predicate, column, name).replace("\n", "\n" + margin)
        notes = threshold_notes(predicate, column)
        if action is Action.ENTER_IF:
            lines.append(f"{margin}({test}, case({_comment(notes)}")
        else:
            comment = _comment(notes, _leaf_note(script, tree, node))
            lines.append(f"{margin}({test}, {node.id}),{comment}")
    return "\n".join(lines)


def _mask(predicate: Predicate, column: Column, name: str) -> str:
    """Return the expression for the rows that pass a test. `name` is the column's literal."""
    if not predicate.feature.is_ordered:
        is_negated = predicate.operator in (Operator.NOT_IN, Operator.PRESENT)
        listed = [column.category(category) for category in predicate.categories]
        if predicate.missing is (not is_negated):
            listed.append("None")
        among = f"among(x, {name}, {format_list(listed, '[]', _INDENT)})"
        return f"~{among}" if is_negated else among
    is_missing = f"np.isnan({column.cell})"
    if predicate.operator is Operator.PRESENT:
        return f"~{is_missing}"
    terms = [_interval_mask(column, interval) for interval in predicate.intervals]
    if len(terms) == 1 and not predicate.missing:
        return terms[0]
    terms = [f"({term})" for term in terms]
    return " | ".join([is_missing, *terms] if predicate.missing else terms)


def _interval_mask(column: Column, interval: Interval) -> str:
    """Return the expression for the rows within an interval, leaving out an infinite end."""
    low, high = interval
    above = f"{column.cell} > {column.threshold(low)}"
    at_most = f"{column.cell} <= {column.threshold(high)}"
    if low == -math.inf:
        return at_most
    if high == math.inf:
        return above
    return f"({above}) & ({at_most})"


def _leaf_note(script: Script, tree: Tree, node: Node) -> str:
    """Return a leaf's answer or value, and its training rows, for a comment."""
    leaf = script.program.leaf(tree, node)
    if leaf.label is not None:
        outcome = comment_text(script.program.model.output.label_texts[leaf.label])
    else:
        outcome = f"{leaf.values[0]:.6g}" if len(leaf.values) == 1 else ""
    rows = script.rows_note(node, leaf)
    return f"{outcome}: {rows}" if rows else outcome


def _comment(*notes: str) -> str:
    """Return a trailing comment with the notes that are not empty, or "" if all are."""
    text = "; ".join(filter(None, notes))
    return NUMPY.trailing_comment.format(text) if text else ""


def _definitions(script: Script) -> dict[str, Definition]:
    """Return the constants that differ from those of predict.py, in the order of the file."""
    program = script.program
    ordered = [feature for feature in program.inputs if feature.is_ordered]
    label_array = f"np.array(LABELS, {_answer_type(program)})"
    return {
        **(_table_definitions(script) if program.as_table else _leaf_definitions(script)),
        "LABEL_ARRAY": Definition("", lambda: Code(label_array)),
        "TIME_UNITS": Definition(
            "What the thresholds of dates count since 1970: days, or microseconds.",
            lambda: {f.name: f.time_unit for f in ordered if f.time_unit},
        ),
        "MISSING_CODES": Definition(
            "The numbers that mean missing in a column.",
            lambda: {f.name: missing_values(f) for f in ordered if missing_values(f)},
        ),
        "BLOCK_ROWS": Definition(
            "How many rows are predicted together: few enough to stay in the cache.",
            lambda: _BLOCK_ROWS,
        ),
    }


def _leaf_definitions(script: Script) -> dict[str, Definition]:
    """Return the constants that say what each leaf gives, for trees that are expressions."""
    program = script.program
    refused = 1 + max(max(tree.nodes) for tree in program.trees)

    def leaves(tree: Tree) -> list[Leaf]:
        return sorted(program.leaf(tree, node) for node in tree.nodes.values() if node.is_leaf)

    def values(tree: Tree) -> str:
        return f"by_leaf({script.literal({leaf.id: leaf.values for leaf in leaves(tree)})})"

    def answers() -> Code:
        (tree,) = program.trees
        by_id = {
            leaf.id: leaf.values[0] if leaf.label is None else program.labels[leaf.label]
            for leaf in leaves(tree)
        }
        return Code(f"by_leaf({script.literal(by_id)}, {_answer_type(program)})")

    return {
        "ANSWERS": Definition("For each leaf: its answer.", answers),
        "LEAF_PROBABILITIES": Definition(
            "For each leaf: the probability of each label, in the order of LABELS.",
            lambda: Code(values(program.trees[0])),
        ),
        "TREES": Definition("", lambda: [Code(f"tree_{n}") for n in range(len(program.trees))]),
        "VALUES": Definition(
            "For each tree and leaf: what it adds to the scores.",
            lambda: Code(format_list(map(values, program.trees), "[]", _INDENT, one_a_line=True)),
        ),
        "REFUSED": Definition("Stands for a refusal in place of a leaf's id.", lambda: refused),
        "LEAF_TYPE": Definition(
            "The smallest type that holds the leaves' ids.",
            lambda: Code("np.uint8" if refused < 2**8 else "np.uint16"),
        ),
    }


def _table_definitions(script: Script) -> dict[str, Definition]:
    """Return the constants that say what each leaf gives, for trees that are tables."""
    program = script.program

    def array(name: str) -> Code:
        return script.json_list(script.constants[name].value())

    def values() -> Code:
        width = program.scoring.width
        return Code(f"{array('leaf_values').text}.reshape(-1, {width})")

    answers = "LEAF_VALUES[LEAF_ROWS, 0]"
    if program.labels:
        answers = f"np.array(LABELS, {_answer_type(program)})[LEAF_LABELS]"
    return {
        "LEAF_VALUES": Definition("The distinct values of the leaves.", values),
        "LEAF_ROWS": Definition(
            "For each leaf: its position in LEAF_VALUES.", lambda: array("leaf_rows")
        ),
        "LEAF_LABELS": Definition(
            "For each leaf: its position in LABELS.", lambda: array("leaf_labels")
        ),
        "ANSWERS": Definition("For each leaf: its answer.", lambda: Code(answers)),
        "LEAF_PROBABILITIES": Definition(
            "For each leaf: its probabilities.", lambda: Code("LEAF_VALUES[LEAF_ROWS]")
        ),
        "REFUSED": Definition(
            "Stands for a refusal in place of a leaf's position.", lambda: program.model.n_leaves
        ),
    }


def _answer_type(program: Program) -> str:
    """Return the dtype of the predictions, which is `object` where another would change them."""
    label_type = program.model.output.label_type
    if label_type is ValueType.INTEGER:
        fits = all(-(2**63) <= int(label) < 2**63 for label in program.labels)
        return "np.int64" if fits else "object"
    return {ValueType.FLOAT: "float", ValueType.BOOLEAN: "bool"}.get(label_type, "object")
