"""The grammar's table on every engine: each cell in every type of column that can hold it."""

import math
from datetime import date, datetime
from decimal import Decimal

import pytest

from support.grammar_cases import CASES, COLUMNS, MISSING, UNSEEN, allowed, revealing_model
from support.sql_tables import TYPES
from treecc.backends.sql import emit
from treecc.errors import TreeccError
from treecc.ir import ValueType


def holders(cell):
    """The kinds of column that hold the cell unchanged."""
    if cell is None:
        return ["text", "double", "boolean", "date"]
    if isinstance(cell, str):
        return ["text"]
    if isinstance(cell, bool):
        return ["boolean"]
    if isinstance(cell, datetime):
        return ["instant" if cell.tzinfo else "timestamp"]
    if isinstance(cell, date):
        return ["date"]
    if isinstance(cell, Decimal):
        return ["decimal"]
    if isinstance(cell, int):
        return ["integer"] + ["double", "decimal"] * (abs(cell) < 2**24)
    return ["double"] + ["single"] * (cell % 0.5 == 0) + ["decimal"] * (not math.isnan(cell))


def may_be_refused(case, kind, way, dialect):
    """What, as the manual says, SQL reads only if it knows more about the column."""
    feature = COLUMNS[case.column]
    if feature.value_type in (ValueType.TEXT, ValueType.BOOLEAN):
        return kind == "decimal" and way != "fitted"
    if way != "unfitted" or feature.time_unit or not isinstance(case.cell, str):
        return False
    return case.meaning is UNSEEN or (case.meaning is MISSING and dialect == "postgres")


@pytest.mark.parametrize("name", COLUMNS)
def test_every_cell(database, name):
    dialect, model = database.dialect, revealing_model(name)
    wrong = []
    for kind in TYPES[dialect]:
        cases = [c for c in CASES if c.column == name and kind in holders(c.cell)]
        if all(case.cell is None for case in cases):
            continue
        database.store(kind, [case.cell for case in cases])
        texts = {
            "unfitted": emit(model, dialect=dialect),
            "text_columns": emit(model, dialect=dialect, text_columns=True),
        }
        try:
            texts["fitted"] = emit(model, dialect=dialect, schema=database.schema())
        except TreeccError as error:
            assert "column 'x' has the type" in str(error)
            assert not any(case.required for case in cases if case.cell is not None)
        for way, found in zip(texts, database.scores_of_each(texts.values()), strict=True):
            for case, answer in zip(cases, found, strict=True):
                right = allowed(case, model)
                if may_be_refused(case, kind, way, dialect):
                    right |= {None}
                if answer not in right:
                    wrong.append(f"{case} as {kind}, {way}: {answer}, not {right}")
    assert not wrong, "\n".join(wrong)
