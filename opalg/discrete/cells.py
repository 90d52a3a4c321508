"""All that some readings in one cell say about a polynomial on it."""

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from opalg.arrays import Array
from opalg.discrete.linalg import adjoint_of, lapack, norm, triangle_of

ORDER = 28
_ROWS_AT_ONCE = 8192
_WELL_SPREAD = 300  # the condition of the table, in Frobenius's norm


def cell_factor(x: Array, scales: Array, others: Array) -> Array:
    """A few rows with the Gram matrix of [scales · Chebyshev's polynomials at x | others].

    The last one holds only what is left of the last column.
    """
    # Blocks are interleaved, so that each of them spreads over the whole cell.
    count = -(-len(x) // _ROWS_AT_ONCE)
    parts = [_factor(x[i::count], scales[i::count], others[i::count]) for i in range(count)]
    return triangle_of(np.concatenate(parts))


def _factor(x: Array, scales: Array, others: Array) -> Array:
    table = chebvander(np.ascontiguousarray(x), ORDER - 1) * scales[:, np.newaxis]
    root, failed = lapack("potrf", table)(adjoint_of(table) @ table)
    if failed or norm(root) * norm(whitening := np.linalg.inv(root)) > _WELL_SPREAD:
        return triangle_of(np.hstack([table, others]))
    # The Gram matrix is several times as quick as QR, and so well conditioned that nothing is lost.
    along = adjoint_of(whitening) @ (adjoint_of(table) @ others)
    rest = triangle_of(others - table @ (whitening @ along))
    return np.vstack([np.hstack([root, along]), np.hstack([np.zeros((len(rest), ORDER)), rest])])
