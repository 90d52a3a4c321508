"""Solve with an operator of the second kind, by the method that its size and structure call for."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import scipy

from opalg import interruptible
from opalg.algebra.operators import Block, Kron, Operator, Sum, unscaled
from opalg.algebra.properties import knows
from opalg.algebra.structure import shifted
from opalg.arrays import EPSILON, Array
from opalg.caching import cached_property
from opalg.discrete import maps
from opalg.discrete.fredholm import require_bounded_inverse
from opalg.discrete.linalg import SINGULAR, Inverse, adjoint_of, norm, singular_error
from opalg.discrete.structured import SMALL, is_structured, linear, sparse
from opalg.errors import ConvergenceError, IllPosedError

if TYPE_CHECKING:
    from opalg.discrete.lowering import Lowering

_MOST_BAND = 3e8  # entries of the band, which bounds the fill of a sparse factorization
_MOST_STEPS = 3000
_STORED_VECTORS = 15_000_000  # entries
_PLAIN_STEPS = 15


class Solver(Protocol):
    def __matmul__(self, right: Array) -> Array: ...


def inverse_of(lowering: Lowering, operator: Operator) -> Solver:
    """LU factors, dense or sparse, or else a Krylov method."""
    require_bounded_inverse(operator)
    if lowering.size(operator.domain) != lowering.size(operator.codomain):
        raise IllPosedError(f"{operator!r} has no inverse, as it is not square; use solve")
    if lowering.entries(operator) > SMALL:
        factor, core = unscaled(operator)
        if isinstance(core, Kron):
            inverses = [linear(lowering, A.inv) for A in core.factors]
            return maps.kronecker(inverses) * (1 / factor)
        if factors := sparse_factors(lowering, operator):
            return _SparseInverse(*factors, operator)
        if is_structured(lowering, operator) or not lowering.fits(operator):
            return _Iterative(lowering, operator)
    return Inverse(lowering.matrix(operator), _magnitude(lowering, operator), operator)


def sparse_factors(lowering: Lowering, operator: Operator) -> tuple[Any, Any] | None:
    """A sparse matrix and its LU factors (None if it is singular), where they stay sparse."""
    if (matrix := sparse(lowering, operator)) is None:
        return None
    place = np.argsort(scipy.sparse.csgraph.reverse_cuthill_mckee(abs(matrix)))
    rows, columns = matrix.nonzero()
    if np.abs(place[rows] - place[columns]).max(initial=0) * len(place) > _MOST_BAND:
        return None
    try:
        return matrix, scipy.sparse.linalg.splu(matrix.tocsc())
    except RuntimeError:  # how SuperLU reports a pivot that is zero
        return matrix, None


def _magnitude(lowering: Lowering, node: Operator) -> Array:
    """The sum of the absolute values of the terms of the matrix."""
    match node:
        case Sum():
            return np.asarray(sum(_magnitude(lowering, term) for term in node.terms))
        case Block():
            return np.block([[_magnitude(lowering, entry) for entry in row] for row in node.rows])
    return np.abs(lowering.matrix(node))


class _SparseInverse:
    def __init__(self, matrix: Any, factors: Any, what: Operator) -> None:
        self.factors, self.is_real = factors, np.isrealobj(matrix)
        # With rows of one size, a random right-hand side shows the size of the inverse.
        probe = abs(matrix) @ np.ones(matrix.shape[0])
        probe *= np.random.default_rng(0).normal(size=len(probe))
        if factors is None or not np.abs(self @ probe).max() * SINGULAR < 1:
            raise singular_error(what)

    def __matmul__(self, right: Array) -> Array:
        if self.is_real and np.iscomplexobj(right):
            return self @ right.real + 1j * (self @ right.imag)
        return np.asarray(self.factors.solve(right if self.is_real else right + 0j))


class _Iterative:
    """Conjugate gradients where the operator is known to be positive, and else GMRES."""

    def __init__(self, lowering: Lowering, operator: Operator) -> None:
        self.lowering, self.operator, self.map = lowering, operator, linear(lowering, operator)
        self.rtol = max(min(lowering.survey.tol, 1e-6) / 1000, 100 * EPSILON)

    def __matmul__(self, right: Array) -> Array:
        if right.ndim == 2:
            return np.column_stack([self @ column for column in right.T])
        size = norm(right)
        right = right.astype(np.result_type(right, self.map.dtype)) / (size or 1)
        with np.errstate(all="ignore"):
            x = (self._cg if knows(self.operator, "positive") else self._gmres)(right)
            residual = norm(right - self.map @ x)
        # The gain on a random vector stands for the norm, and that on x for the condition.
        probe = np.random.default_rng(0).normal(size=len(right))
        condition = max(norm(x) * norm(self.map @ probe) / norm(probe), 1)
        if not condition * SINGULAR < 1:
            raise singular_error(self.operator)
        if not residual <= min(self.lowering.survey.tol, 10 * self.rtol * condition):
            raise ConvergenceError(
                f"the iteration for {self.operator!r} stopped with the residual at {residual:.1e}: "
                "the operator is singular or badly conditioned; solve with Tikhonov(alpha)"
            )
        self.lowering.admit(residual)
        return np.asarray(x * size)

    def _cg(self, right: Array) -> Array:
        cg = scipy.sparse.linalg.cg
        x, unfinished = cg(self.map, right, rtol=self.rtol, maxiter=_PLAIN_STEPS)
        if unfinished:
            x, _ = cg(self.map, right, x, rtol=self.rtol, maxiter=_MOST_STEPS, M=self._nystrom)
        return np.asarray(x)

    def _gmres(self, right: Array) -> Array:
        restart = int(np.clip(_STORED_VECTORS // len(right), 20, 300))
        x = np.zeros_like(right)
        for _ in range(_MOST_STEPS // restart):
            before = norm(right - self.map @ x)
            x, unfinished = scipy.sparse.linalg.gmres(
                self.map, right, x, rtol=self.rtol, restart=restart, maxiter=1
            )
            if not unfinished or not norm(right - self.map @ x) < 0.9 * before:
                break
        return np.asarray(x)

    @cached_property
    def _nystrom(self) -> Any:
        """For a + bC: evens out the largest eigenvalues of C, as a random sketch finds them."""
        shift, factor, core = shifted(self.operator)
        size = self.map.shape[0]
        rank = min(_STORED_VECTORS // 2 // size, size // 10, 500)
        if min(shift, factor) <= 0 or rank < 10:
            return None
        sketch = interruptible.qr(np.random.default_rng(0).normal(size=(size, rank)))[0]
        image = factor * (linear(self.lowering, core) @ sketch)
        values, vectors = interruptible.eigh(sketch.T @ image)
        kept = values > 1e-12 * values[-1]
        root = image @ (vectors[:, kept] / np.sqrt(values[kept]))
        vectors, roots, _ = interruptible.svd(root, full_matrices=False)
        gains = ((roots[-1] ** 2 + shift) / (roots**2 + shift) - 1)[:, np.newaxis]

        def apply(x: Array) -> Array:
            return np.asarray(x + vectors @ (gains * (adjoint_of(vectors) @ x)))

        return maps.Map(self.map.shape, self.map.dtype, apply, apply)
