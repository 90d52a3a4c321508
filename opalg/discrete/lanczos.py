"""Leading eigenvalues and singular values of a map, by block Lanczos with thick restarts.

A block as wide as the number of values finds each repeated value as often as it occurs, which one
vector cannot promise. It also shares each evaluation of a kernel among its columns.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from opalg import interruptible
from opalg.arrays import Array, require_room
from opalg.discrete.linalg import adjoint_of, beyond_span, is_hermitian, leading

_STORED = 20_000_000  # entries of the basis
_MOST_STEPS = 400


class Ritz(NamedTuple):
    """Values, their vectors on each side as columns, and their residual relative to the largest."""

    values: Array
    vectors: tuple[Array, ...]
    error: float


# From a basis and its image: values, their coordinates, vectors on the other side, residuals.
_Extraction = Callable[[Array, Array, int], tuple[Array, Array, tuple[Array, ...], Array]]


def eigenpairs(A: Any, k: int, tol: float) -> Ritz:
    """The `k` of largest size."""

    def extract(V: Array, W: Array, count: int) -> tuple[Array, Array, tuple[Array, ...], Array]:
        small = adjoint_of(V) @ W
        values, vectors = (interruptible.eigh if is_hermitian(small, 1e-11) else interruptible.eig)(
            small
        )
        order = leading(values, len(values))
        values, vectors = values[order], vectors[:, order]
        wanted = vectors[:, :count]
        return values, vectors, (), W @ wanted - V @ (wanted * values[:count])

    return _iterate(A, k, tol, extract)


def singular_triples(A: Any, k: int, tol: float) -> Ritz:
    """The `k` largest. The vectors are the left and the right ones."""
    if A.shape[0] < A.shape[1]:
        found = singular_triples(A.H, k, tol)
        return found._replace(vectors=found.vectors[::-1])

    def extract(V: Array, W: Array, count: int) -> tuple[Array, Array, tuple[Array, ...], Array]:
        squares, right = (x[..., ::-1] for x in interruptible.eigh(adjoint_of(W) @ W))
        if squares[count - 1] > 1e-3 * squares[0]:  # squaring is far quicker, and costs no digits
            values = np.sqrt(squares.clip(0))
            left = W @ (right[:, :count] / values[:count])
        else:
            left, values, right = interruptible.svd(W, full_matrices=False)
            left, right = left[:, :count], adjoint_of(right)
        return values, right, (left,), A.H @ left - V @ (right[:, :count] * values[:count])

    return _iterate(A, k, tol, extract)


def _iterate(A: Any, k: int, tol: float, extract: _Extraction) -> Ritz:
    width = min(k + 3, A.shape[1])
    require_room(6 * width * max(A.shape), f"finding {k} values")
    most = int(np.clip(_STORED // max(A.shape), 3 * width, max(8 * width, 120)))
    V = interruptible.qr(np.random.default_rng(0).normal(size=(A.shape[1], width)))[0]
    W, errors = A @ V, [np.inf]
    for _ in range(_MOST_STEPS):
        values, vectors, others, residuals = extract(V, W, width)
        sizes = np.linalg.norm(residuals, axis=0) / (abs(values[0]) or 1)
        errors.append(float(sizes[:k].max()))
        hopeless = len(errors) > 60 and min(errors[-50:]) > min(errors[:-50]) / 4
        if errors[-1] <= tol or hopeless:
            break
        fresh = beyond_span(V, _spanning(residuals[:, sizes > tol / 10], A))
        if not fresh.size:
            break
        if V.shape[1] + fresh.shape[1] > most:
            kept = interruptible.qr(_spanning(vectors[:, : max(most // 3, width)], A))[0]
            V, W = V @ kept, W @ kept
        V, W = np.hstack([V, fresh]), np.hstack([W, A @ fresh])
    else:
        values, vectors, others, _ = extract(V, W, width)
    sides = (*others, V @ vectors[:, :k])
    return Ritz(values[:k], tuple(side[:, :k] for side in sides), errors[-1])


def _spanning(columns: Array, A: Any) -> Array:
    """Real columns that span these, where the map is real."""
    if np.iscomplexobj(columns) and A.dtype.kind != "c":
        return np.hstack([columns.real, columns.imag[:, columns.imag.any(axis=0)]])
    return columns
