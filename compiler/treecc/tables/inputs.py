"""Reading a table by a model's types, without guessing again."""

from __future__ import annotations

import logging
import numbers
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treecc._support.threads import thread_imap
from treecc.errors import TreeccError, option, unknown_name
from treecc.ir import Feature, Kind, ModelIR, Output, ParseOptions, ValueType
from treecc.ir.parsing import missing_values, parse_cell
from treecc.options.reading import SourceOptions
from treecc.tables.conversion import (
    Cells,
    UnreadableCell,
    columns_of,
    distinct,
    encode,
    known_text,
    map_columns,
    recode,
    require_columns,
    text_of,
)
from treecc.tables.dataset import MISSING_CODE, Column, check_classes
from treecc.tables.grammar import (
    fitting_styles,
    other_date_format,
    plain_numbers,
    split_na_tokens,
    way_out,
)
from treecc.tables.inference import Asked, TextTyper
from treecc.tables.readers.layout import frames_to_predict
from treecc.tables.readers.raw import RawTable, joined, made_up_names
from treecc.tables.readers.sources import open_table

_log = logging.getLogger("treecc")

_MISSING_TO_PANDAS = ("None", "NA", "N/A", "n/a", "null", "NULL", "NaN", "nan", "#N/A")
_WAY_OUT = "pass the file itself, or read it with dtype=str and keep_default_na=False"


class Inputs(NamedTuple):
    frame: pd.DataFrame  # the raw cells
    columns: dict[str, Column]
    n_rows: int


def read_inputs(data: object, source: SourceOptions, model: ModelIR) -> Inputs:
    """The columns that `model` tests. Floats stay where they are, so may not be contiguous."""
    with open_table(data, source, model.feature_named, model.features) as table:
        needed, target = model.tested_features, model.output.name
        return InputReader(table, source, model.features, needed, target, strided=True).whole()


class InputReader:
    """Encodes a table's batches, in order, and counts the categories that training never saw."""

    def __init__(
        self,
        table: RawTable,
        source: SourceOptions,
        features: Sequence[Feature],
        needed: Sequence[Feature],
        target: str,
        *,
        strided: bool = False,
    ) -> None:
        match_names(table, features, needed, target)
        self._strided = strided
        self._features = [_as_read_from(feature, table, source) for feature in needed]
        self._table, self._all_features = table, features
        self._decimal, self._threads, self._rows_done = source.decimal, source.threads, 0
        self._other_formats: dict[str, str] = {}  # of dates, where this table has its own
        self._unseen: dict[str, tuple[int, object]] = {}  # how many rows, and the first cell

    def whole(self) -> Inputs:
        """All rows at once. What `notes` tells is logged."""
        inputs = self.read(joined(self.frames()))
        for note in self.notes():
            _log.warning("%s", note)
        return inputs

    def read(self, frame: pd.DataFrame) -> Inputs:
        return self._encoded(frame, self._with_stored_fractions())

    def read_ahead(self) -> Iterator[Inputs]:
        """`read` of each batch, on one other thread while this one parses the next.

        The table is then a batch ahead, so a caller that reads more columns must use `read`.
        """
        # A format learns of fractions as it reads on, so what it knew goes with each frame.
        parsed = ((frame, self._with_stored_fractions()) for frame in self.frames())
        return thread_imap(lambda batch: self._encoded(*batch), parsed, backlog=1)

    def frames(self) -> Iterator[pd.DataFrame]:
        """The table's batches, without the rows of a file that training leaves out too."""
        if not self._table.is_text:
            return self._table.frames()
        categories = {category for f in self._all_features for category in f.categories}
        return frames_to_predict(self._table, categories)

    def _with_stored_fractions(self) -> set[str]:
        return {f.name for f in self._features if self._table.stores_fractions(f.name)}

    def _encoded(self, frame: pd.DataFrame, with_fractions: set[str]) -> Inputs:
        cells = columns_of(frame, [feature.name for feature in self._features])

        def encoded(feature: Feature) -> tuple[str, Column]:
            name = feature.name
            return name, self._column(feature, cells[name], name in with_fractions)

        try:
            columns = map_columns(encoded, self._features, cells.values(), self._threads)
        except UnreadableCell as error:
            located = UnreadableCell(error.feature, error.cell, self._rows_done + error.row)
            advice = (
                f"; {way_out(error.feature, error.cell)}" if isinstance(error.cell, str) else ""
            )
            raise TreeccError(f"{located}{advice}") from None
        self._rows_done += len(frame)
        return Inputs(frame, dict(columns), len(frame))

    def notes(self) -> list[str]:
        """What was skipped or guessed so far, and the unseen values, which may be misspellings."""
        notes = list(self._table.notes)
        for feature in self._features if self._unseen else ():
            if feature.name in self._unseen:
                count, cell = self._unseen[feature.name]
                notes.append(
                    f"Column {feature.name!r} has a value that training never saw, such as "
                    f"{str(cell)!r}, in {count:,} row{'s' * (count > 1)}."
                )
        return notes

    def _column(self, feature: Feature, cells: Cells, stores_fractions: bool) -> Column:
        is_float = isinstance(cells, np.ndarray) and cells.dtype == np.float64
        if self._strided and is_float and is_plain_number(feature):
            return cells  # type: ignore[no-any-return]
        if stores_fractions:
            parsing = replace(feature.parsing, decimal_comma=False, thousands="")
            feature = replace(feature, parsing=parsing)
        elif self._decimal:
            feature = _with_thousands(feature, cells, self._decimal)
        try:
            column = encode(cells, feature)
        except UnreadableCell as error:
            if not feature.time_unit or not isinstance(error.cell, str):
                raise
            return self._dates_in_another_format(feature, cells, error)
        if not feature.is_ordered:
            self._check_categories(feature, cells, column)
        return column

    def _dates_in_another_format(
        self, feature: Feature, cells: Cells, error: UnreadableCell
    ) -> Column:
        texts = [str(c).strip(" ") for c in distinct(cells).cells if _is_refused(feature, c)]
        form = self._other_formats.get(feature.name) or other_date_format(feature, texts)
        if form is None:
            raise error
        self._other_formats[feature.name] = form
        try:
            return encode(
                cells, replace(feature, parsing=replace(feature.parsing, date_format=form))
            )
        except UnreadableCell:  # two formats in one column, which training refuses too
            raise error from None

    def _check_categories(self, feature: Feature, cells: Cells, codes: Column) -> None:
        is_unseen = codes == len(feature.categories)
        count = np.count_nonzero(is_unseen)
        if not self._table.is_text and feature.value_type is ValueType.TEXT:
            if count and text_of(cells) is None:
                _check_not_converted(feature, distinct(cells[is_unseen]).cells)
            _warn_of_lost_category(feature, codes)
        if count:
            before, cell = self._unseen.get(feature.name) or (0, cells[int(is_unseen.argmax())])
            self._unseen[feature.name] = before + int(count), cell


def is_plain_number(feature: Feature) -> bool:
    """Whether every number in its column stands for itself."""
    return feature.kind is Kind.NUMBER and not missing_values(feature)


def _is_refused(feature: Feature, cell: object) -> bool:
    try:
        parse_cell(feature, cell)
    except TreeccError:
        return True
    return False


def match_names(
    table: RawTable, features: Sequence[Feature], needed: Sequence[Feature], target: str
) -> None:
    """Give the table's columns the model's names, or say which it lacks."""
    names = [feature.name for feature in features]
    if not table.has_names or (not table.has_text_names and names == made_up_names(len(names))):
        _name_by_position(table, names, target)
    table.exact_names = frozenset(names)
    wanted = [feature.name for feature in needed]
    present = table.names
    if not table.exact_names.union([target]).issuperset(present):
        if not set(wanted) <= set(present) and any(f.parsing.trim for f in features):
            table.has_padded_names = True
            table.check_names()
            present = table.names
        if matches := _in_another_case([*names, target], present):
            table.rename(matches)
            present = table.names
    require_columns(present, wanted)


def _in_another_case(names: Sequence[str], present: Sequence[str]) -> dict[str, str]:
    """For each of `names` that is absent, the one spare column that differs only by case."""
    absent, spare = set(names).difference(present), set(present).difference(names)
    claims = Counter(map(str.casefold, [*absent, *spare]))
    by_folded = {name.casefold(): name for name in spare}
    fitting = (name for name in absent if claims[name.casefold()] == 2)
    return {name: by_folded[name.casefold()] for name in fitting if name.casefold() in by_folded}


def _name_by_position(table: RawTable, names: list[str], target: str) -> None:
    """Columns without names are the model's features in order, perhaps then its target."""
    width = len(table.header)
    if width in (0, len(names)):
        table.header = names
        if not width:
            table.batches = iter([pd.DataFrame(columns=names)])
    elif set(names) <= set(table.header):
        return  # the model was trained on such a table, and has its made-up names
    elif width == len(names) + 1 and (width > 2 or table.delimiter != " "):  # not "New York"
        table.header = [*names, target]
    else:
        raise TreeccError(
            f"the table has {width} columns without names, but the model has {len(names)} "
            f"features ({str(names[:12])[1:-1]}); name the columns with {option('names')}"
        )


def _as_read_from(feature: Feature, table: RawTable, source: SourceOptions) -> Feature:
    """The feature with what the user, or the file's format, says about this table."""
    if table.missing:
        source = replace(source, missing=(*table.missing, *source.missing))
    return source.applied_to(feature)


def _with_thousands(feature: Feature, cells: Cells, decimal: str) -> Feature:
    """The feature with the separator that a table uses beside the decimal mark given for it."""
    if (text := text_of(cells)) is None or feature.kind is not Kind.NUMBER:
        return feature
    _, known = split_na_tokens(known_text(text, replace(feature.parsing, trim=True)).drop_null())
    styles = fitting_styles(known, plain_numbers(known) is not None)
    thousands = next((style.thousands for style in styles if style.decimal == decimal), "")
    return replace(feature, parsing=replace(feature.parsing, thousands=thousands))


def _check_not_converted(feature: Feature, unseen: Sequence[object]) -> None:
    """Refuse a 1.5 that was once the category 1.50, rather than route it as an unseen value."""
    converted: dict[object, object] = {c: c for c in unseen if isinstance(c, numbers.Real)}
    for text in map(str, feature.categories if converted else ()):
        if (cell := converted.get(_as_converted(text))) is not None:
            raise TreeccError(
                f"column {feature.name!r} holds {cell!r} where the model knows the text "
                f"{text!r}. Keep that column as text: {_WAY_OUT}"
            )


def lost_category(feature: Feature) -> str | None:
    """A category that pandas would have read as a missing value."""
    return next((text for text in _MISSING_TO_PANDAS if text in feature.codes), None)


def _warn_of_lost_category(feature: Feature, codes: Column) -> None:
    lost = lost_category(feature)
    # These may be real gaps too, so they cannot be refused.
    if lost and np.any(codes == MISSING_CODE) and not np.any(codes == feature.codes[lost]):
        _log.warning(
            f"Column {feature.name!r} has missing values and no {lost!r}, which the model knows "
            f"as a category. If pandas.read_csv took it for missing, {_WAY_OUT}."
        )


def _as_converted(text: str) -> object:
    for number_type in (int, float):
        with suppress(ValueError):
            return number_type(text)
    return {"true": True, "false": False}.get(text.lower())


def read_numbers(
    cells: Mapping[str, Cells],
    name: str,
    table: RawTable,
    source: SourceOptions,
    features: Sequence[Feature],
) -> Column:
    """A numeric column that the model has no parse options for, as it is not a feature."""
    if name not in cells:
        raise unknown_name("column", name, cells)
    source = replace(source, missing=(*source.missing, *_missing_in(features)))
    if not table.is_text and (not table.is_in_memory or text_of(cells[name]) is None):
        return encode(cells[name], _as_read_from(Feature(name, Kind.NUMBER), table, source))
    if source.decimal is None and any(feature.parsing.decimal_comma for feature in features):
        source = replace(source, decimal=",")
    text = pd.arrays.ArrowExtensionArray(text_of(cells[name]).fill_null(""))
    return TextTyper(table, {name: text}, source, Asked(numeric={name})).type_column(name).values


def read_labels(
    cells: Mapping[str, Cells],
    table: RawTable,
    source: SourceOptions,
    features: Sequence[Feature],
    output: Output,
) -> tuple[Output, NDArray[Any], NDArray[np.bool_]]:
    """The header with any new labels added, the target column, and which rows have a label."""
    if output.name not in cells:
        spare = [name for name in cells if all(name != feature.name for feature in features)]
        raise TreeccError(
            f"the table lacks the column {output.name!r}, the model's target, with the true answers"
            + (f"; its columns besides the features are {str(spare[:12])[1:-1]}" if spare else "")
        )
    if not output.is_classifier:
        values = read_numbers(cells, output.name, table, source, features)
        return output, values, ~np.isnan(values)
    parsing = ParseOptions(
        trim=all(text == text.strip(" ") for text in output.label_texts),
        ignore_case=True,
        missing=tuple(text for text in _missing_in(features) if text not in output.label_texts),
        decimal_comma=any("," in text for text in output.spellings),
    )
    feature = _as_read_from(
        Feature(output.name, Kind.CATEGORY, output.labels, parsing), table, source
    )
    codes, found, _ = distinct(cells[output.name])
    labels = [parse_cell(feature, cell) for cell in found]
    check_classes(output.name, len(set(labels) - {None}))
    if output.label_type is ValueType.INTEGER:
        labels = [int(v) if isinstance(v, float) and v.is_integer() else v for v in labels]
    positions = dict(feature.codes)
    new = [MISSING_CODE if v is None else positions.setdefault(v, len(positions)) for v in labels]
    target = recode(codes, new)
    added = list(positions)[len(output.labels) :]
    texts = output.spellings and (*output.spellings, *map(str, added))
    output = replace(output, labels=tuple(positions), spellings=texts)
    return output, target, target != MISSING_CODE


def _missing_in(features: Sequence[Feature]) -> list[str]:
    return sorted({text for feature in features for text in feature.parsing.missing})
