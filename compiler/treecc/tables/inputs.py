"""Reading a table by a model's types, without inferring them again."""

from __future__ import annotations

import logging
import numbers
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treecc._support.text import counted
from treecc.errors import TreeccError, option, unknown_name
from treecc.ir import Feature, Kind, ModelIR, Output, ParseOptions, ValueType
from treecc.ir.parsing import NA_TOKENS, PADDING, missing_values, parse_cell
from treecc.options.reading import SourceOptions
from treecc.tables import filler
from treecc.tables.arrow_text import holds_text, plain_numbers, without_missing
from treecc.tables.conversion import (
    Cells,
    UnreadableCell,
    as_text,
    columns_of,
    distinct,
    encode,
    listed,
    map_columns,
    recode,
    require_columns,
    text_of,
    without_notation,
)
from treecc.tables.dataset import MISSING_CODE, Column, check_classes
from treecc.tables.date_formats import has_short_years, other_date_format
from treecc.tables.inference import read_number_text
from treecc.tables.number_styles import fitting_styles
from treecc.tables.readers.raw import RawTable, joined, made_up_names
from treecc.tables.readers.sources import open_table
from treecc.tables.typed_columns import with_advice

_log = logging.getLogger("treecc")

_MISSING_TO_PANDAS = ("None", "NA", "N/A", "n/a", "null", "NULL", "NaN", "nan", "#N/A")
_KEEP_AS_TEXT = "pass the file itself, or read it with dtype=str and keep_default_na=False"
_MAX_TRAILING_BLANK_ROWS = 200


class Inputs(NamedTuple):
    """Some rows of a table, as they were given and as the model reads them."""

    frame: pd.DataFrame  # the raw cells
    columns: dict[str, Column]
    n_rows: int


class Batch(NamedTuple):
    """Some rows of a table to predict, none of them left out."""

    frame: pd.DataFrame
    # Marks repeated headers and unreadable totals, which get no prediction. None if there are none.
    is_filler: NDArray[np.bool_] | None
    # The columns that the format has so far found to store fractions, which have a decimal point.
    stored_fractions: Collection[str] = ()

    @property
    def data_rows(self) -> pd.DataFrame:
        """The frame without its filler: empty rows, repeated headers and totals."""
        if self.is_filler is None:
            return self.frame
        return self.frame[~self.is_filler].reset_index(drop=True)


class RowsToPredict(NamedTuple):
    """The tested columns of a whole table, and how to line results up with its rows."""

    columns: Mapping[str, Column]
    n_rows: int
    row_index: pd.Index[Any] | None = None  # the user's, if the table is a frame
    is_filler: NDArray[np.bool_] | None = None  # as in `Batch`; `columns` lacks those rows

    def as_array(self, results: NDArray[Any]) -> NDArray[Any]:
        """Return a result for every row of the table, with NaN or None for filler."""
        if self.is_filler is None:
            return results
        shape = len(self.is_filler), *results.shape[1:]
        is_float = results.dtype.kind == "f"
        every_row = np.full(shape, np.nan) if is_float else np.full(shape, None, object)
        every_row[~self.is_filler] = results
        return every_row

    def as_frame(self, results: Any, names: Any = None) -> pd.DataFrame:
        """Return a frame with a row for every row of the table, which is empty for filler."""
        if self.is_filler is None:
            return pd.DataFrame(results, self.row_index, names, copy=False)
        frame = pd.DataFrame(results, np.flatnonzero(~self.is_filler), names, copy=False)
        return frame.reindex(range(len(self.is_filler)))


def read_inputs(data: object, source: SourceOptions, model: ModelIR) -> RowsToPredict:
    """Read the columns that a model tests, for prediction.

    Floats stay where they are in memory, so they may not be contiguous.
    """
    with open_table(data, source, model.feature_named, model.features) as table:
        needed, target = model.tested_features, model.output.name
        reader = InputReader(table, source, model.features, needed, target, strided=True)
        batches = list(reader.batches())
        inputs = reader.read(joined(batch.data_rows for batch in batches))
    reader.log_notes()
    if all(batch.is_filler is None for batch in batches):
        return RowsToPredict(inputs.columns, inputs.n_rows, inputs.frame.index)
    masks = [np.zeros(len(b.frame), bool) if b.is_filler is None else b.is_filler for b in batches]
    return RowsToPredict(inputs.columns, inputs.n_rows, is_filler=np.concatenate(masks))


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
        """Prepare to read the `needed` ones of a model's features, and match the table's names."""
        match_names(table, features, needed, target)
        if source.missing:
            source.check_missing_columns([*table.names, *(f.name for f in features), target])
        if source.date_format or source.first_year:
            check_date_options(source, [source.applied_to(feature) for feature in features])
        self._table, self._source, self._strided = table, source, strided
        self._features = [_as_written_in(table, source, feature) for feature in needed]
        self._n_rows_read = self._n_blank_rows = 0
        self._other_formats: dict[str, str] = {}  # of dates, where this table has its own
        self._unseen: dict[str, tuple[int, object]] = {}  # how many rows, and the first cell

    def whole(self) -> Inputs:
        """Return all the rows of data at once, and log the notes."""
        inputs = self.read(joined(self.frames()))
        self.log_notes()
        return inputs

    def batches(self) -> Iterator[Batch]:
        """Yield every row of the table for prediction, with those that are not data marked."""
        n_headers = 0
        for frame, is_header, totals_row in self._marked_frames():
            is_filler = is_header.copy()
            n_headers += int(is_header.sum())
            if totals_row is not None and self._is_unreadable(frame, totals_row):
                is_filler[totals_row] = True
                self._table.notes.append("The last row holds totals, so it has no prediction.")
            yield Batch(frame, is_filler if is_filler.any() else None, self._stored_fractions())
        if n_headers:
            self._table.notes.append(
                f"Rows that repeat the header have no prediction: {n_headers:,}."
            )
        if n_blank := self._n_blank_rows:
            self._table.notes.append(f"Rows with every cell empty are predicted too: {n_blank:,}.")

    def frames(self) -> Iterator[pd.DataFrame]:
        """Yield the rows for scoring, without the headers and totals that training skips."""
        n_headers = n_rows = 0
        for frame, is_header, totals_row in self._marked_frames():
            is_filler = is_header.copy()
            n_headers += int(is_header.sum())
            if totals_row is not None and self._holds_totals(frame, is_header, totals_row, n_rows):
                is_filler[totals_row:] = True
                self._table.notes.append(filler.TOTALS_NOTE)
            n_rows += len(frame)
            yield Batch(frame, is_filler if is_filler.any() else None).data_rows
        filler.note_repeated_headers(n_headers, self._table.notes)

    def read(self, frame: pd.DataFrame, stored_fractions: Collection[str] | None = None) -> Inputs:
        """Encode the next rows. A caller that reads ahead passes their `stored_fractions`."""
        cells = columns_of(frame, [feature.name for feature in self._features])
        fractions = self._stored_fractions() if stored_fractions is None else stored_fractions

        def encoded(feature: Feature) -> tuple[str, Column]:
            name = feature.name
            return name, self._column(feature, cells[name], name in fractions)

        try:
            columns = map_columns(encoded, self._features, cells.values(), self._source.threads)
        except UnreadableCell as error:
            row = self._n_rows_read + error.row
            raise with_advice(UnreadableCell(error.feature, error.cell, row)) from None
        self._n_rows_read += len(frame)
        return Inputs(frame, dict(columns), len(frame))

    def notes(self) -> list[str]:
        """Return what was skipped or guessed so far, and the values that training never saw."""
        unseen = [feature for feature in self._features if feature.name in self._unseen]
        return [*self._table.notes, *map(self._unseen_note, unseen)]

    def log_notes(self) -> None:
        for note in self.notes():
            _log.warning("%s", note)

    def _unseen_note(self, feature: Feature) -> str:
        """Return the note on how many of a column's cells hold a category that is new."""
        count, cell = self._unseen[feature.name]
        note = (
            f"Column {feature.name!r} has a value that training never saw, such as "
            f"{str(cell)!r}, in {counted(count, 'row')}."
        )
        is_text = feature.value_type is ValueType.TEXT
        if is_text and all(str(text).isdecimal() for text in (cell, *feature.categories)):
            note += f" If it holds measurements, train with {option('numeric', feature.name)}."
        return note

    def _marked_frames(self) -> Iterator[tuple[pd.DataFrame, NDArray[np.bool_], int | None]]:
        """Yield each frame, which of its rows repeat the header, and any row of possible totals.

        Only the last row can hold totals, so a frame that ends like that waits for the next one.
        """
        waiting = None
        for frame in self._table.frames():
            if waiting is not None:
                yield waiting[0], waiting[1], None
                waiting = None
            self.refuse_unscaled_percentages(frame)
            if not self._table.is_text:
                yield frame, np.zeros(len(frame), np.bool_), None
                continue
            columns = columns_of(frame)
            self._n_blank_rows += int(filler.blank_rows(columns).sum())
            is_header = self._repeated_headers(columns, len(frame))
            last = _last_filled_row(columns, len(frame))
            if last is not None and not is_header[last] and filler.totals_word(columns, last):
                waiting = frame, is_header, last
            else:
                yield frame, is_header, None
        if waiting is not None:
            yield waiting

    def _repeated_headers(self, columns: Mapping[str, Cells], n_rows: int) -> NDArray[np.bool_]:
        """Return a mask of the rows that equal the header, unless the model reads that as data."""
        header = [name.strip(" ") for name in self._table.header]
        by_header = {
            name: cells for name, cells in zip(header, columns.values(), strict=True) if name
        }
        is_header = np.zeros(n_rows, np.bool_)
        if by_header and self._table.has_names:
            is_header |= filler.rows_equal_to_names(by_header)
        if is_header.any():
            row = int(is_header.argmax())
            known = (_is_known(feature, columns[feature.name][row]) for feature in self._features)
            if self._features and all(known):
                is_header[:] = False
        return is_header

    def _is_unreadable(self, frame: pd.DataFrame, row: int) -> bool:
        """Return whether any tested cell of this row cannot be read as its feature's type."""
        return any(
            _is_refused(feature, frame[feature.name].iloc[row]) for feature in self._features
        )

    def _holds_totals(
        self, frame: pd.DataFrame, is_header: NDArray[np.bool_], row: int, n_rows_before: int
    ) -> bool:
        """Return whether a last row that starts with "Total" is unreadable or adds up."""
        if self._is_unreadable(frame, row):
            return True
        columns = columns_of(frame[: row + 1][~is_header[: row + 1]])
        last = row - int(is_header[:row].sum())
        is_part = n_rows_before > 0
        return (is_part or last >= 2) and filler.adds_up(
            columns, last, self._table, self._source, is_part
        )

    def refuse_unscaled_percentages(self, frame: pd.DataFrame) -> None:
        """Refuse a column that holds 8.9 where the model, trained on 8.9%, expects 0.089."""
        for feature in self._features:
            limit = feature.parsing.fraction_limit
            if limit is None:
                continue
            (cells,) = columns_of(frame, [feature.name]).values()
            if (text := as_text(cells)) is not None and holds_text(text, "%"):
                continue
            try:
                values = self._column(feature, cells, feature.name in self._stored_fractions())
            except UnreadableCell:  # reading the rows will report it
                continue
            sizes = np.abs(values[np.isfinite(values) & (values != 0)])
            if len(sizes) and (usual := np.median(sizes)) > limit:
                raise TreeccError(
                    f"column {feature.name!r} holds numbers such as {usual:g}, which are a hundred "
                    f"times too large: the model was trained on percentages. Write {usual:g}% "
                    f"or {usual / 100:g}"
                )

    def _stored_fractions(self) -> set[str]:
        return {f.name for f in self._features if self._table.stores_fractions(f.name)}

    def _column(self, feature: Feature, cells: Cells, stores_fractions: bool) -> Column:
        """Encode one column, allowing for this table's own number style and date format."""
        is_float = isinstance(cells, np.ndarray) and cells.dtype == np.float64
        if self._strided and is_float and is_plain_number(feature):
            return cells  # type: ignore[no-any-return]
        if stores_fractions:
            parsing = replace(feature.parsing, decimal_comma=False, thousands="")
            feature = replace(feature, parsing=parsing)
        elif self._source.decimal:
            feature = _with_thousands(feature, cells, self._source.decimal)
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
        """Encode dates that the feature's format fails on, or raise `error` if they are unclear."""
        refused = [str(c).strip(PADDING) for c in distinct(cells).cells if _is_refused(feature, c)]
        form = self._other_formats.get(feature.name) or other_date_format(feature, refused)
        if form is None:
            raise error
        self._other_formats[feature.name] = form
        parsing = replace(feature.parsing, date_format=form)
        try:
            return encode(cells, replace(feature, parsing=parsing))
        except UnreadableCell:  # two formats in one column, which training refuses too
            raise error from None

    def _check_categories(self, feature: Feature, cells: Cells, codes: Column) -> None:
        """Count a column's unseen values, and check that no other reader has altered its text."""
        is_unseen = codes == len(feature.categories)
        count = np.count_nonzero(is_unseen)
        if not self._table.is_text and feature.value_type is ValueType.TEXT:
            if count and text_of(cells) is None:
                _refuse_converted_text(feature, distinct(cells[is_unseen]).cells)
            _warn_of_lost_category(feature, codes)
        if count:
            before, cell = self._unseen.get(feature.name) or (0, cells[int(is_unseen.argmax())])
            self._unseen[feature.name] = before + int(count), cell


def check_date_options(source: SourceOptions, features: Sequence[Feature]) -> None:
    """Refuse a date format or a first year that none of these features is read by."""
    if not any(feature.parsing.date_format == source.date_format for feature in features):
        source.refuse_unused("date_format", "no column holds dates in that format")
    if not any(has_short_years(feature.parsing) for feature in features):
        source.refuse_unused("first_year", "no column holds dates with two-digit years")


def is_plain_number(feature: Feature) -> bool:
    """Return whether any number may be taken as it is: none means missing, and none is checked."""
    is_number = feature.kind is Kind.NUMBER
    return is_number and not missing_values(feature) and feature.parsing.fraction_limit is None


def _is_refused(feature: Feature, cell: object) -> bool:
    """Return whether a cell cannot be read as the feature's type."""
    try:
        parse_cell(feature, cell)
    except TreeccError:
        return True
    return False


def _is_known(feature: Feature, cell: object) -> bool:
    """Return whether a cell is a number or a date where one belongs, or a category of training."""
    if feature.is_ordered:
        return not _is_refused(feature, cell) and parse_cell(feature, cell) is not None
    return parse_cell(feature, cell) in feature.codes


def _last_filled_row(columns: Mapping[str, Cells], n_rows: int) -> int | None:
    """Return the position of the last row of text that is not blank, if one is near the end."""
    for row in reversed(range(max(0, n_rows - _MAX_TRAILING_BLANK_ROWS), n_rows)):
        if any(cells[row].strip() for cells in columns.values()):
            return row
    return None


def match_names(
    table: RawTable, features: Sequence[Feature], needed: Sequence[Feature], target: str
) -> None:
    """Give the table's columns the model's names, or raise an error that says which it lacks."""
    names = [feature.name for feature in features]
    if not table.has_names or (not table.has_text_names and names == made_up_names(len(names))):
        _name_by_position(table, names, target)
    table.exact_names = frozenset(names)
    wanted = [feature.name for feature in needed]
    if not table.exact_names.union([target]).issuperset(table.names):
        if not set(wanted) <= set(table.names) and any(f.parsing.trim for f in features):
            table.has_padded_names = True
            table.check_names()
        if matches := _matches_in_another_case([*names, target], table.names):
            table.rename(matches)
    require_columns(table.names, wanted)


def _matches_in_another_case(names: Sequence[str], present: Sequence[str]) -> dict[str, str]:
    """Map each of `names` that is absent to the one spare column that differs only by case."""
    absent, spare = set(names).difference(present), set(present).difference(names)
    n_alike = Counter(map(str.casefold, [*absent, *spare]))
    by_folded = {name.casefold(): name for name in spare}
    paired = (name for name in absent if n_alike[name.casefold()] == 2)
    return {name: by_folded[name.casefold()] for name in paired if name.casefold() in by_folded}


def _name_by_position(table: RawTable, names: list[str], target: str) -> None:
    """Name the columns of a table without a header: the features in order, then any target."""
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
            f"features ({listed(names)}); name the columns with {option('names')}"
        )


def _as_written_in(table: RawTable, source: SourceOptions, feature: Feature) -> Feature:
    """Return the feature with what the user, or the file's format, says about this table."""
    if table.missing:
        source = replace(source, missing=(*table.missing, *source.missing))
    return source.applied_to(feature)


def _with_thousands(feature: Feature, cells: Cells, decimal: str) -> Feature:
    """Return the feature with the separator that the cells use beside the given decimal mark."""
    if (text := text_of(cells)) is None or feature.kind is not Kind.NUMBER:
        return feature
    parsing = feature.parsing
    bare = without_notation(without_missing(text, parsing.missing), parsing).drop_null()
    styles = fitting_styles(bare, is_plain=plain_numbers(bare) is not None)
    thousands = next((style.thousands for style in styles if style.decimal == decimal), "")
    return replace(feature, parsing=replace(parsing, thousands=thousands))


def _refuse_converted_text(feature: Feature, unseen: Sequence[object]) -> None:
    """Refuse a 1.5 that was once the category 1.50, rather than route it as an unseen value."""
    converted: dict[object, object] = {c: c for c in unseen if isinstance(c, numbers.Real)}
    for text in map(str, feature.categories if converted else ()):
        if (cell := converted.get(_as_pandas_reads(text))) is not None:
            raise TreeccError(
                f"column {feature.name!r} holds {cell!r} where the model knows the text "
                f"{text!r}. Keep that column as text: {_KEEP_AS_TEXT}"
            )


def _as_pandas_reads(text: str) -> object:
    """Return the number or boolean that pandas makes of some text, or None if it makes neither."""
    for number_type in (int, float):
        with suppress(ValueError):
            return number_type(text)
    return {"true": True, "false": False}.get(text.lower())


def lost_category(feature: Feature) -> str | None:
    """Return a category that pandas would have read as a missing value, if there is one."""
    return next((text for text in _MISSING_TO_PANDAS if text in feature.codes), None)


def _warn_of_lost_category(feature: Feature, codes: Column) -> None:
    """Warn if pandas may have read a known category, such as NA, as a missing value."""
    lost = lost_category(feature)
    # These may be real gaps too, so they cannot be refused.
    if lost and np.any(codes == MISSING_CODE) and not np.any(codes == feature.codes[lost]):
        _log.warning(
            f"Column {feature.name!r} has missing values and no {lost!r}, which the model knows "
            f"as a category. If pandas.read_csv took it for missing, {_KEEP_AS_TEXT}."
        )


def read_numbers(
    cells: Mapping[str, Cells],
    name: str,
    table: RawTable,
    source: SourceOptions,
    features: Sequence[Feature],
    output: Output | None = None,
) -> Column:
    """Read a numeric column that is no feature: the weights, or the target of this `output`."""
    if name not in cells:
        raise unknown_name("column", name, cells)
    missing = [f"{name}={text}" for text in _trained_missing(features, output)]
    source = replace(source, missing=(*source.missing, *missing))
    unit = output.unit if output else None
    is_parsed = table.is_text or (table.is_in_memory and text_of(cells[name]) is not None)
    if not (is_parsed or (unit and as_text(cells[name]) is not None)):
        return encode(cells[name], _as_written_in(table, source, Feature(name, Kind.NUMBER)))
    if source.decimal is None and any(feature.parsing.decimal_comma for feature in features):
        source = replace(source, decimal=",")
    feature, values = read_number_text(name, cells[name], table, source)
    found = feature.parsing.unit
    if output and found and found.symbol != (unit.symbol if unit else None):
        trained = f"is in {unit.symbol!r}" if unit else "has no unit"
        raise TreeccError(f"column {name!r} is in {found.symbol!r}, but the model's {trained}")
    return values


def read_labels(
    cells: Mapping[str, Cells],
    table: RawTable,
    source: SourceOptions,
    features: Sequence[Feature],
    output: Output,
) -> tuple[Output, NDArray[Any], NDArray[np.bool_]]:
    """Return the output with any new labels added, the target column, and which rows have one."""
    if output.name not in cells:
        message = (
            f"the table lacks the column {output.name!r}, the model's target, with the true answers"
        )
        feature_names = {feature.name for feature in features}
        if spare := [name for name in cells if name not in feature_names]:
            message += f"; its columns besides the features are {listed(spare)}"
        raise TreeccError(message)
    if not output.is_classifier:
        values = read_numbers(cells, output.name, table, source, features, output)
        return output, values, ~np.isnan(values)

    feature = _as_written_in(table, source, _label_feature(features, output))
    codes, found, _ = distinct(cells[output.name])
    labels = [parse_cell(feature, cell) for cell in found]
    check_classes(output.name, len(set(labels) - {None}))
    if output.label_type is ValueType.INTEGER:
        labels = [int(v) if isinstance(v, float) and v.is_integer() else v for v in labels]
    positions = dict(feature.codes)
    for label in labels:
        if label is not None:
            positions.setdefault(label, len(positions))
    target = recode(
        codes, [MISSING_CODE if label is None else positions[label] for label in labels]
    )
    added = list(positions)[len(output.labels) :]
    spellings = (*output.spellings, *map(str, added)) if output.spellings else ()
    output = replace(output, labels=tuple(positions), spellings=spellings)
    return output, target, target != MISSING_CODE


def _label_feature(features: Sequence[Feature], output: Output) -> Feature:
    """Return a feature that reads a classifier's labels as the training table wrote them."""
    missing = _trained_missing(features, output)
    parsing = ParseOptions(
        trim=all(text == text.strip(" ") for text in output.label_texts),
        ignore_case=True,
        missing=tuple(text for text in missing if text not in output.label_texts),
        decimal_comma=any("," in text for text in output.spellings),
        accounting=any(text.endswith((")", "-")) for text in output.spellings),
    )
    return Feature(output.name, Kind.CATEGORY, output.labels, parsing)


def _trained_missing(features: Sequence[Feature], output: Output | None) -> list[str]:
    """Return the spellings of missing that training had for the target, or else for a weight."""
    if output and output.missing is not None:
        return list(output.missing)
    spellings = sorted({text for feature in features for text in feature.parsing.missing})
    # A feature's own code, such as 999, may well be a weight.
    return spellings if output else [text for text in spellings if text.lower() in NA_TOKENS]
