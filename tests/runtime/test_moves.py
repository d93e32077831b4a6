import numpy as np
import pytest

from treecc.lowering.predication import MOVE, NumberColumn, PredicatedTrees
from treecc.runtime import moves

LARGEST = np.finfo(float).max


@pytest.mark.parametrize(
    "cuts",
    [
        [0.0],
        [np.inf],
        [-np.inf, 0.0, 1.0],
        [-LARGEST, LARGEST],
        [0.0, 5e-324, 1e-323],
        np.linspace(-1, 1, 254),
        np.geomspace(1e-30, 1e30, 254),  # nearly all in the grid's first cell
        -np.geomspace(1e30, 1e-30, 254),  # and in its last
    ],
)
def test_a_number_is_coded_as_the_count_of_cuts_below_it(cuts):
    padded = np.full(2 ** (len(cuts) + 1).bit_length() - 1, np.inf)
    padded[: len(cuts)] = cuts
    start = np.zeros(1, int)
    trees = PredicatedTrees([NumberColumn(0, padded)], [], np.empty(0, MOVE), start, start, start)
    packed = moves.pack_moves(trees, [0])
    with np.errstate(all="ignore"):
        beside = [np.nextafter(cuts, end) for end in (-np.inf, np.inf)]
        cells = np.concatenate([cuts, *beside, [-np.inf, 0, np.inf, np.nan]])
        places, codes = np.empty(len(cells), np.uint32), np.empty(len(cells), np.uint8)
        moves._write_codes(packed.coders[0], packed.tables, packed.cuts, cells, places, codes)
    assert codes.tolist() == padded.searchsorted(cells).tolist()
