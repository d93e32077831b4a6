"""The grammar's table on every engine: each cell in every type of column that can hold it."""

import math
from datetime import date, datetime
from decimal import Decimal

import pytest

from support.grammar_cases import CASES, COLUMNS, UNSEEN, allowed, revealing_model
from support.sql_tables import TYPES
from treecc.backends.sql import emit
from treecc.errors import TreeccError
from treecc.ir import ValueType

FLOATS = ("double", "single")
READ_HEXADECIMAL = ("postgres", "bigquery")  # their casts read it as its writer meant it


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


def must_be_read(case, kind, dialect):
    """Whether SQL that knows nothing about the column must read the cell.

    It must if the column has the feature's own type, or is text that a cast would not read.
    """
    feature = COLUMNS[case.column]
    if feature.value_type in (ValueType.TEXT, ValueType.BOOLEAN):
        return True
    if kind == "boolean":
        return feature.parsing.booleans or bool(feature.boolean_pair)
    if kind != "text":
        return case.cell is not None or (kind == "date") == bool(feature.time_unit)
    if dialect == "sqlite":
        return case.meaning is not UNSEEN
    parsing = feature.parsing
    is_styled = parsing.thousands or parsing.decimal_comma or parsing.unit or parsing.accounting
    return bool(is_styled or parsing.date_format or feature.time_zone)


@pytest.mark.parametrize("name", COLUMNS)
def test_every_cell(database, name):
    dialect, model = database.dialect, revealing_model(name)
    wrong = []
    for kind in TYPES[dialect]:
        cases = [c for c in CASES if c.column == name and kind in holders(c.cell)]
        cells = [case.cell for case in cases]
        if all(cell is None for cell in cells):
            continue
        found = {"unfitted": database.scores_or_errors(kind, cells, emit(model, dialect=dialect))}
        texts = {"text_columns": emit(model, dialect=dialect, text_columns=True)}
        try:
            texts["fitted"] = emit(model, dialect=dialect, schema=database.schema())
        except TreeccError as error:
            assert "column 'x' has the type" in str(error)
            assert not any(case.required for case in cases if case.cell is not None)
        found |= dict(zip(texts, database.scores_of_each(texts.values()), strict=True))
        for way, answers in found.items():
            for case, answer in zip(cases, answers, strict=True):
                right = allowed(case, model)
                if way == "unfitted" and not must_be_read(case, kind, dialect):
                    right |= {None}
                if way == "unfitted" and case.cell == "0x10" and dialect in READ_HEXADECIMAL:
                    right |= allowed(case._replace(meaning=16.0), model)
                is_reprinted = kind == "decimal" or (dialect == "trino" and kind in FLOATS)
                if way != "fitted" and name == "zip" and is_reprinted:
                    right |= {None}  # it prints as 10001.0000 or 1.0001E4
                if answer not in right:
                    wrong.append(f"{case} as {kind}, {way}: {answer}, not {right}")
    assert not wrong, "\n".join(wrong)
