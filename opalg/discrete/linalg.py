"""Dense factorizations, with the checks that turn a bad matrix into a clear error."""

import math
from typing import Any

import numpy as np
import scipy

from opalg import interruptible
from opalg.arrays import EPSILON, Array, blocks
from opalg.errors import IllPosedError, PropertyError

SINGULAR = 1e-13
_IN_CACHE = 1 << 16  # entries
_NEGLIGIBLE_VARIANCE = 1e-14


def adjoint_of(matrix: Array) -> Array:
    """The conjugate transpose, without a copy where it is real."""
    return matrix.T.conj() if np.iscomplexobj(matrix) else matrix.T


def norm(array: Array) -> float:
    """The Euclidean norm of all entries, also where their squares would leave the range."""
    flat = array.ravel("K")
    if 1e-280 < (square := np.vdot(flat, flat).real) < 1e280:
        return math.sqrt(square)
    return float(scipy.linalg.norm(flat, check_finite=False))


def leading(values: Array, k: int) -> Array:
    """The k of largest size. Of λ and −λ the positive is first, whatever rounding says."""
    return np.argsort(-np.abs(values) * (1 + 1e-9 * (values.real > 0)), kind="stable")[:k]


def is_hermitian(matrix: Array, tol: float) -> bool:
    """Whether the matrix equals its adjoint to the relative `tol`."""
    square = matrix.shape[0] == matrix.shape[1]
    return square and norm(matrix - adjoint_of(matrix)) <= tol * norm(matrix)


def require_positive(matrix: Array, what: object, tol: float) -> None:
    """Raise `PropertyError` unless the matrix is positive semi-definite to the relative `tol`."""
    if not is_hermitian(matrix, tol):
        raise PropertyError(f"{what} must be positive, but it is not even self-adjoint")
    try:
        interruptible.cholesky(matrix + np.eye(len(matrix)) * (tol * norm(matrix) or 1))
    except np.linalg.LinAlgError:
        spectrum = interruptible.eigvalsh(matrix)
        raise PropertyError(
            f"{what} must be positive, but its eigenvalues run from "
            f"{spectrum[0]:.3g} to {spectrum[-1]:.3g}"
        ) from None


def positive_spectrum(matrix: Array) -> tuple[Array, Array]:
    """Eigenvalues and eigenvectors of a positive matrix, with those of rounding set to 0."""
    values, vectors = interruptible.eigh(matrix)
    return np.where(values > 8 * EPSILON * values[-1], values, 0), vectors


def pivoted_root(
    covariance: Array, scales: Array, negligible: float = _NEGLIGIBLE_VARIANCE
) -> tuple[Array, Array]:
    """R with R R* = covariance and as few columns as its rank, and the pivots.

    R[pivots] is lower triangular. `scales` is the size against which each coordinate's
    standard deviation is judged, and a variance below the share `negligible` is dropped.
    """
    scales = np.where(scales > 0, scales, 1)[:, np.newaxis]
    if (covariance.diagonal().real <= negligible * scales[:, 0] ** 2).all():
        return covariance[:, :0], np.empty(0, dtype=int)  # LAPACK takes any positive first pivot
    pstrf = lapack("pstrf", covariance)
    factor, order, rank, _ = pstrf(covariance / scales / scales.T, negligible, lower=1)
    order = order - 1  # LAPACK counts from 1
    root = np.empty((len(covariance), rank), covariance.dtype)
    root[order] = np.tril(factor[:, :rank])
    return root * scales, order[:rank]


def solve_triangular(triangle: Array, right: Array) -> Array:
    """triangle⁻¹ right, for a factor that came from pivoting or from QR.

    Elimination leaves such a factor as it is, so this is substitution. SciPy's own routine
    would wake a second pool of BLAS threads to compete with NumPy's, however small the system.
    """
    return interruptible.solve(triangle, right)


def triangle_of(matrix: Array) -> Array:
    """Rows with the same Gram matrix, and no more of them than there are columns."""
    if matrix.shape[1] == 1 < len(matrix):
        return np.full((1, 1), norm(matrix), matrix.dtype)
    step = max(8 * matrix.shape[1], _IN_CACHE // (matrix.shape[1] or 1))
    if len(matrix) > 2 * step:
        matrix = np.concatenate([triangle_of(matrix[rows]) for rows in blocks(len(matrix), step)])
    return (
        np.asarray(interruptible.qr(matrix, mode="r")) if len(matrix) > matrix.shape[1] else matrix
    )


def singular_error(what: object) -> IllPosedError:
    return IllPosedError(
        f"{what} is singular, so the equation has no solution or many; "
        "solve it with a scheme such as Tikhonov(alpha)"
    )


class Inverse:
    """The inverse of a square matrix, held as LU factors.

    `magnitude` is the sum of the absolute values of the terms that made the matrix. It evens
    out the units of rows and columns, and tells a small entry from one that has cancelled.
    """

    def __init__(self, matrix: Array, magnitude: Array, what: object) -> None:
        self.row_scales = _reciprocal(magnitude.max(axis=1))
        self.column_scales = _reciprocal((magnitude * self.row_scales).max(axis=0))
        scales = self.row_scales * self.column_scales.T
        getrf, gecon = lapack("getrf", matrix), lapack("gecon", matrix)
        self.factors = interruptible.wrapped(getrf)(matrix * scales)[:2]
        reciprocal_condition, _ = gecon(self.factors[0], (magnitude * scales).sum(axis=0).max())
        if not reciprocal_condition > SINGULAR:
            raise singular_error(what)

    def __matmul__(self, right: Array) -> Array:
        columns = right.reshape(len(right), -1) * self.row_scales
        solved = interruptible.wrapped(self._solved)(columns)
        return np.asarray(solved * self.column_scales).reshape(right.shape)

    def _solved(self, columns: Array) -> Array:
        return scipy.linalg.lu_solve(self.factors, columns, check_finite=False)


def slogdet(matrix: Array) -> tuple[complex, float]:
    """As NumPy's, which holds the GIL and so cannot be interrupted."""
    factors, swaps, is_singular = interruptible.wrapped(lapack("getrf", matrix))(matrix)
    if is_singular:
        return 0, -math.inf
    return signed_log(factors.diagonal(), int((swaps != np.arange(len(swaps))).sum()))


def signed_log(pivots: Array, swaps: int) -> tuple[complex, float]:
    """The sign of a determinant, and the logarithm of its size."""
    return (-1) ** swaps * np.prod(pivots / np.abs(pivots)), float(np.log(np.abs(pivots)).sum())


def lapack(name: str, matrix: Array) -> Any:
    return scipy.linalg.get_lapack_funcs(name, (matrix,))


def _reciprocal(sizes: Array) -> Array:
    return np.asarray(1 / np.where(sizes > 0, sizes, 1))[:, np.newaxis]


def beyond_span(basis: Array, columns: Array) -> Array:
    """Orthonormal columns for what these add to an orthonormal `basis`, rounding aside."""
    sizes = np.linalg.norm(columns, axis=0)
    left = columns / np.where(sizes > 0, sizes, 1)
    for _ in range(2):  # a Gram matrix is quick for many rows, and twice restores its lost digits
        left = left - basis @ (adjoint_of(basis) @ left)
        values, vectors = interruptible.eigh(adjoint_of(left) @ left)
        left = left @ (vectors / np.sqrt(values.clip(1e-300)))[:, values > 1e-13]
    return np.asarray(left)
