"""Smoothing a tree's class shares into probabilities, none of which is zero."""

from __future__ import annotations

import numpy as np

from treecc.training.common import Floats, Ints

# Up to here there is too little evidence to tell noise from signal, so the tree fits the rows.
MAX_FITTED_ROWS = 40
_PRIOR_ROWS = 2.0


def smoothed_shares(sums: Floats, parents: Ints, n_rows: int) -> Floats:
    """Return each node's class shares, drawn a little toward its parent's: an m-estimate.

    `sums` has the class weights (nodes, labels), and node 0 holds all `n_rows`.
    """
    weights = sums.sum(axis=1, keepdims=True)
    shares: Floats = sums / weights
    if n_rows <= MAX_FITTED_ROWS or sums.shape[1] == 1:
        return shares
    # A pull weaker than the lead of a node's first class leaves its label as it is.
    lead = np.diff(np.sort(sums, axis=1)[:, -2:])
    pull = np.minimum(_PRIOR_ROWS * weights[0] / n_rows, 0.9 * lead)
    shares += pull / (weights + pull) * (shares[parents] - shares)
    # One more row, spread evenly over the classes, so that none is ever ruled out.
    smoothed: Floats = (shares * n_rows + 1 / sums.shape[1]) / (n_rows + 1)
    return smoothed
