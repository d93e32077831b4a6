"""Runs the C for microcontrollers with this machine's compiler, on rows rounded to floats."""

from __future__ import annotations

import math
import struct
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

from treecc._support.templating import render
from treecc.backends.languages.embedded_row import (
    FIRST_CATEGORY_CODE,
    MISSING_CODE,
    UNSEEN_CODE,
    EmbeddedRow,
    RowField,
    largest_float_up_to,
    nearest_float,
)
from treecc.ir import Feature, Kind, ModelIR
from treecc.ir.interpreter import Answer
from treecc.verification.programs import Runner, folder_of, output_lines
from treecc.verification.reference import Answers, Refusal
from treecc.verification.samples import Rows, Sample, parsed
from treecc.verification.typed_programs import C_FLAGS, C, c_compiler, c_prefix


def _run(text: str, model: ModelIR, rows: Rows) -> Answers:
    """Compile the file with a harness, run it on the rows, and return its answers."""
    prefix, labels = c_prefix(text), model.output.labels
    row = EmbeddedRow(model, prefix)
    fields = [row.fields[feature.name] for feature in model.tested_features]
    has_probabilities = f"{prefix}_predict_proba(" in text
    harness = render(
        "verify/embedded.c.jinja", prefix=prefix, fields=fields, has_probabilities=has_probabilities
    )
    request = _request(fields, rows)
    with folder_of({"model.c": text, "harness.c": harness}) as folder:
        output_lines([*c_compiler(), *C_FLAGS, "harness.c", "-o", "model", "-lm"], folder)
        lines = output_lines([str(Path(folder, "model"))], folder, request.encode())
    found: list[Answer | Refusal] = []
    for line in lines:
        answer, *probabilities = map(float, line.split())
        if math.isnan(answer) or (labels and answer < 0):
            found.append(Refusal("strict"))
        else:
            prediction = labels[int(answer)] if labels else answer
            found.append(Answer(prediction, tuple(probabilities), ()))
    answers = Answers.of(model.output, found)._replace(leaves=None)
    return answers if has_probabilities else answers._replace(probabilities=None)


def _request(fields: Sequence[RowField], rows: Rows) -> str:
    """Return the lines that the harness reads: for each row a 0, and then its fields' bits."""
    columns = [rows.converted(field.feature.name, partial(_in_hex, field)) for field in fields]
    lines = zip(["0"] * rows.count, *columns, strict=True)
    return "".join(" ".join(words) + "\n" for words in lines)


def _in_hex(field: RowField, cell: object) -> str:
    return f"{_field_bits(field, cell):x}"


def _field_bits(field: RowField, cell: object) -> int:
    """Return the bits with which a caller would fill a field from a cell."""
    feature = field.feature
    value = parsed(feature, cell)
    if not feature.is_ordered:
        if value is None:
            return MISSING_CODE
        return FIRST_CATEGORY_CODE + feature.codes[value] if value in feature.codes else UNSEEN_CODE
    if feature.time_unit:
        modulus = 2**32 if feature.kind is Kind.DATE else 2**64
        lowest = -modulus // 2  # stands for a missing time
        return (lowest if value is None else int(value)) % modulus  # as two's complement
    number = math.nan if value is None else nearest_float(float(value))
    return int.from_bytes(struct.pack("<f", number), "little")


def _round_sample(model: ModelIR, sample: Sample) -> Sample:
    """Return the sample with each number replaced by the float that the program is given."""
    for feature in model.tested_features:
        if feature.kind is Kind.NUMBER:
            # A generated number beside a threshold must stay on its side, to go on probing it.
            probed = model.thresholds[feature.name] if sample.is_generated else set()
            sample = sample.with_cells(feature.name, partial(_as_float32, feature, probed))
    return sample


def _as_float32(feature: Feature, probed: Collection[float], cell: object) -> object:
    """Return a cell as a 32-bit float. One at a `probed` threshold keeps its side of it."""
    value = parsed(feature, cell)
    if not isinstance(value, float):
        return cell
    if value in probed:
        return largest_float_up_to(value)
    if math.nextafter(value, -math.inf) in probed:
        return -largest_float_up_to(-value)
    return nearest_float(value)


EMBEDDED = Runner(
    _run, C.unavailable, reads_text=False, round_sample=_round_sample, is_single_precision=True
)
