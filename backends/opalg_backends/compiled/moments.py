"""Quadrature sums against orthonormal polynomials, without storing the polynomials."""

import numba
import numpy as np

from opalg.arrays import Array


@numba.njit(nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")  # type: ignore[untyped-decorator]
def moments(x: Array, weighted: Array, a: Array, b: Array, count: int) -> Array:
    """Σₙ weighted[i, n] p[j](x[i, n]) for j < count, with p the polynomials of a `Recurrence`."""
    pieces, nodes = x.shape
    out = np.zeros((pieces, count), weighted.dtype)
    terms = np.empty((2, nodes), weighted.dtype)
    for i in range(pieces):
        row = i if len(a) > 1 else 0
        for n in range(nodes):
            terms[0, n], terms[1, n] = weighted[i, n], 0
            out[i, 0] += weighted[i, n]
        for j in range(count - 1):
            current, other = terms[j % 2], terms[1 - j % 2]
            shift, pull, stretch = a[row, j], b[row, j], 1 / b[row, j + 1]
            total = out[i, j + 1]
            for n in range(nodes):
                other[n] = ((x[i, n] - shift) * current[n] - pull * other[n]) * stretch
                total += other[n]
            out[i, j + 1] = total
    return out
