"""The quadrature rule behind SHAP values, in Python and in the report's script."""

from __future__ import annotations

from functools import cache

import numpy as np
from numpy.typing import NDArray


@cache
def gauss_legendre(n_terms: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the points and weights that integrate from 0 to 1 by Gauss-Legendre quadrature.

    They are the fewest that are exact for every polynomial of degree below `n_terms`.
    """
    points, weights = np.polynomial.legendre.leggauss(max(1, (n_terms + 1) // 2))
    return (points + 1) / 2, weights / 2
