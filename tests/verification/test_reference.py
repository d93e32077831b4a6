"""The answers for many rows at once are those of the interpreter."""

import pandas as pd
import pytest

from support.random_models import SHAPES, random_model, random_rows
from treecc.ir.interpreter import interpret
from treecc.verification.reference import reference_for
from treecc.verification.samples import given_samples


@pytest.mark.parametrize("shape", SHAPES)
def test_the_reference_is_the_interpreter(shape):
    model = random_model(4, shape, 20)
    rows = random_rows(model, 0, 300)
    (sample,) = given_samples(model, [pd.DataFrame(rows, dtype=object)], 300, False)
    found = reference_for(model, sample).answers
    for position, number in enumerate(sample.numbers):
        answer = found.predictions[position], *(tuple(part[position]) for part in found[1:3])
        assert answer == interpret(model, rows[number - 1])
