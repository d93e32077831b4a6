import numpy as np
import pytest

from treecc.importers.floats import float32_neighbours, last_within, rounding_boundary


def limits(count):
    rng = np.random.default_rng(count)
    drawn = rng.normal(size=count) * 10.0 ** rng.integers(-44, 30, count)
    return np.concatenate(([0.0, 2.5, -1.0], drawn, drawn.astype(np.float32)))


@pytest.mark.parametrize(("strict", "passes"), [(False, np.less_equal), (True, np.less)])
def test_the_boundary_is_the_last_float64_that_passes_as_float32(strict, passes):
    given = limits(5000)
    boundary = rounding_boundary(float32_neighbours(given, strict=strict))
    assert passes(boundary.astype(np.float32), given).all()
    assert not passes(np.nextafter(boundary, np.inf).astype(np.float32), given).any()


@pytest.mark.parametrize("count", [0, 100, 600, 5000])
def test_bisection_finds_the_last_float_within_each_limit(count):
    def curve(x):
        return (x - 0.1) / 0.3

    found = last_within(curve, limits(count))
    assert (curve(found) <= limits(count)).all()
    assert (curve(np.nextafter(found, np.inf)) > limits(count)).all()


def test_limits_that_all_or_no_numbers_are_within():
    found = last_within(lambda x: x.clip(0, 1), np.array([-0.5, 0.0, 1.0, np.inf]))
    assert found.tolist() == [-np.inf, 0, np.inf, np.inf]
