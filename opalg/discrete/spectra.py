"""Leading eigenvalues and singular values, with their vectors."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, SupportsFloat, TypeVar

import numpy as np

from opalg import interruptible
from opalg.algebra.fusion import prepare
from opalg.algebra.operators import Kron, Operator, as_operator, scaled, unscaled
from opalg.algebra.structure import is_unbounded
from opalg.algebra.vectors import Vector
from opalg.arrays import Array, as_count
from opalg.caching import cached_property
from opalg.discrete import lanczos
from opalg.discrete.backend import Backend
from opalg.discrete.change import Change, Profile, ratio
from opalg.discrete.elements import with_error
from opalg.discrete.linalg import adjoint_of, is_hermitian, leading
from opalg.discrete.lowering import Lowering
from opalg.discrete.maps import face_splitting
from opalg.discrete.refinement import Problem, refine
from opalg.discrete.structured import is_structured, linear
from opalg.errors import ConvergenceError, DataError, IllPosedError
from opalg.spaces import L2, Space, atoms, is_finite, require_match

Result = TypeVar("Result")


_Vectors = tuple[Array, ...]
_Found = tuple[Array, Callable[[], _Vectors]]

_WORTH_ITERATING = 500  # the size of an operator that has structure
_WORTH_ITERATING_DENSE = 2000


@dataclass(frozen=True)
class _Decomposition:
    """The leading values of a matrix. Its vectors cost more, and wait until they are asked for."""

    values: Array
    find_vectors: Callable[[], _Vectors]
    spaces: tuple[Space, ...]
    lowering: Lowering

    @cached_property
    def vectors(self) -> _Vectors:
        """The coordinates of the vectors in each of `spaces`, as columns."""
        return self.find_vectors()


@dataclass(frozen=True, repr=False)
class _Spectrum:
    _found: _Decomposition
    _error: SupportsFloat

    @property
    def values(self) -> Array:
        """The values, largest in size first."""
        return self._found.values

    @property
    def error(self) -> float:
        """The estimated error of the values, relative to the largest."""
        return float(self._error)

    def _elements(self, side: int) -> tuple[Vector, ...]:
        found, error = self._found, _Root(self._error)
        space, columns = found.spaces[side], found.vectors[side].T
        return tuple(with_error(found.lowering.element(space, c), error) for c in columns)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(values={self.values}, error={self.error:.1e})"


class Eigen(_Spectrum):
    """`values` and `vectors`, with A @ vectors[j] = values[j] * vectors[j]."""

    @cached_property
    def vectors(self) -> tuple[Vector, ...]:
        return self._elements(0)


class Singular(_Spectrum):
    """`values` and orthonormal vectors, with A @ right[j] = values[j] * left[j]."""

    @cached_property
    def left(self) -> tuple[Vector, ...]:
        return self._elements(0)

    @cached_property
    def right(self) -> tuple[Vector, ...]:
        return self._elements(1)


class _Leading(Problem[_Decomposition, Result]):
    """The k leading values of an operator."""

    def __init__(self, operator: Operator, k: int) -> None:
        self.operators = (prepare(as_operator(operator)),)
        self.k = as_count(k, "k")
        sides = (operator.domain, operator.codomain)
        axes = min((len(atoms(side)) for side in sides if not is_finite(side)), default=1)
        self.least_size = round(2 * self.k ** (1 / axes))  # the k-th vector has about k/2 waves
        if is_unbounded(self.operators[0]):
            raise IllPosedError(f"{operator!r} is unbounded on L2, so it has no largest value")
        if is_finite(operator.codomain) or is_finite(operator.domain):
            self.most_size = 4 * Problem.most_size

    @property
    @abstractmethod
    def spaces(self) -> tuple[Space, ...]:
        """Those of the vectors."""

    @abstractmethod
    def of_matrix(self, matrix: Array, k: int) -> _Found: ...

    @abstractmethod
    def of_map(self, A: Any, k: int, tol: float) -> lanczos.Ritz: ...

    def compute(self, lowering: Lowering, previous: _Decomposition | None) -> _Decomposition:
        if self.k > (count := _count(lowering, self.operators[0])):
            raise DataError(f"k = {self.k} values were asked for, of only {count}")
        found = self._decompose(lowering, self.operators[0], self.k)
        return _Decomposition(*found, self.spaces, lowering)

    def _decompose(self, lowering: Lowering, node: Operator, k: int) -> _Found:
        factor, core = unscaled(node)
        if isinstance(core, Kron) and self._splits(lowering, core, k):
            factors = [scaled(factor, core.factors[0]), *core.factors[1:]]
            parts = [self._decompose(lowering, A, min(k, _count(lowering, A))) for A in factors]
            products = reduce(np.multiply.outer, (values for values, _ in parts))
            order = leading(products.ravel(), k)
            picks = np.unravel_index(order, products.shape)
            return products.ravel()[order], partial(_outer_vectors, parts, picks)
        count, fits = _count(lowering, node), lowering.fits(node)
        large = count > _WORTH_ITERATING and (
            count > _WORTH_ITERATING_DENSE or is_structured(lowering, node)
        )
        if not fits or (large and 20 * k < count):
            ritz = self.of_map(linear(lowering, node), k, max(lowering.survey.tol / 10, 1e-13))
            if ritz.error <= max(lowering.survey.tol, 1e-13):
                lowering.admit(ritz.error)
                return _real_if_possible(ritz.values, ritz.vectors)
            if not fits:
                raise ConvergenceError(
                    f"the leading values of {node!r} lie too close together: the iteration "
                    f"reached {ritz.error:.1e}; ask for a larger tol"
                )
        return self.of_matrix(lowering.matrix(node), k)

    def _splits(self, lowering: Lowering, node: Kron, k: int) -> bool:
        """Whether its leading values are products of those of its factors."""
        square = all(factor.domain.matches(factor.codomain) for factor in node.factors)
        enough = math.prod(_count(lowering, factor) for factor in node.factors) >= k
        return enough and (square or len(self.spaces) == 2)

    def compare(self, coarse: _Decomposition, fine: _Decomposition, lowering: Lowering) -> Change:
        # Values of equal size may come in either order, or fall either side of the cut.
        mirrored = np.stack([fine.values, -fine.values, fine.values.conj()])
        nearest = np.abs(mirrored[..., np.newaxis] - coarse.values).min(axis=(0, 2))
        gaps = np.maximum(nearest, np.abs(np.abs(fine.values) - np.abs(coarse.values)))
        worst = int(np.argmax(gaps))

        def profile() -> Profile:
            return [
                _unresolved(space, vectors[:, worst], coarse.lowering, lowering)
                for space, vectors in zip(fine.spaces, fine.vectors, strict=True)
                if isinstance(space, L2)
            ]

        return Change(ratio(gaps[worst], abs(fine.values[0])), profile)


@dataclass(frozen=True)
class _Root:
    """The error of a vector, which is about the root of the error of its value."""

    square: SupportsFloat

    def __float__(self) -> float:
        return float(np.sqrt(float(self.square)))


def _unresolved(
    space: L2, coordinates: Array, coarse: Lowering, fine: Lowering
) -> tuple[L2, Array, Array]:
    """Where the part of a function lies that the coarse basis cannot hold."""
    f = fine.element(space, coordinates)
    coarser = coarse.element(space, coarse.coordinates(f))
    locations, weights = fine.basis(space).rule()
    squares = weights * np.abs(f._at(locations) - coarser._at(locations)) ** 2
    return space, locations, squares / (squares.sum() or 1)


class _Eigenvalues(_Leading[Eigen]):
    @property
    def spaces(self) -> tuple[Space, ...]:
        return (self.operators[0].domain,)

    def of_matrix(self, matrix: Array, k: int) -> _Found:
        if is_hermitian(matrix, 1e-11):
            matrix = (matrix + adjoint_of(matrix)) / 2
            values = interruptible.eigvalsh(matrix)
            return values[leading(values, k)], partial(_hermitian_vectors, matrix, k)
        # Values that nearly tie could come in another order a second time, so both come now.
        values, vectors = interruptible.eig(matrix)
        order = leading(values, k)
        return _real_if_possible(values[order], (vectors[:, order],))

    def of_map(self, A: Any, k: int, tol: float) -> lanczos.Ritz:
        return lanczos.eigenpairs(A, k, tol)

    def finish(self, answer: _Decomposition, lowering: Lowering, error: SupportsFloat) -> Eigen:
        return Eigen(answer, error)


class _SingularValues(_Leading[Singular]):
    @property
    def spaces(self) -> tuple[Space, ...]:
        return self.operators[0].codomain, self.operators[0].domain

    def of_matrix(self, matrix: Array, k: int) -> _Found:
        return interruptible.svd(matrix, compute_uv=False)[:k], partial(
            _singular_vectors, matrix, k
        )

    def of_map(self, A: Any, k: int, tol: float) -> lanczos.Ritz:
        return lanczos.singular_triples(A, k, tol)

    def finish(self, answer: _Decomposition, lowering: Lowering, error: SupportsFloat) -> Singular:
        return Singular(answer, error)


def _count(lowering: Lowering, node: Operator) -> int:
    return min(lowering.size(node.domain), lowering.size(node.codomain))


def _real_if_possible(values: Array, vectors: _Vectors) -> _Found:
    values, *sides = (x if x.imag.any() else x.real for x in (values, *vectors))
    return values, partial(tuple, sides)


def _hermitian_vectors(matrix: Array, k: int) -> _Vectors:
    values, vectors = interruptible.eigh(matrix)
    return (vectors[:, leading(values, k)],)


def _singular_vectors(matrix: Array, k: int) -> _Vectors:
    left, _, right = interruptible.svd(matrix, full_matrices=False)
    return left[:, :k].copy(), adjoint_of(right[:k]).copy()


def _outer_vectors(parts: list[_Found], picks: tuple[Array, ...]) -> _Vectors:
    chosen = [
        [side.T[pick] for side in find()] for (_, find), pick in zip(parts, picks, strict=True)
    ]
    return tuple(face_splitting(side).T for side in zip(*chosen, strict=True))


def eig(
    A: Operator, k: int, *, backend: Backend | str | None = None, tol: float | None = None
) -> Eigen:
    """The `k` eigenvalues of largest size, to `tol` (default 1e-10) of the largest.

    A v = λ v. The result has `.values`, `.vectors` and `.error`.

    Examples:
        >>> K = oa.integral(np.minimum, oa.L2(0, 1))
        >>> print((oa.eig(K, 2).values ** -0.5 / np.pi).round(6))
        [0.5 1.5]
    """
    problem = _Eigenvalues(A, k)
    require_match(A.domain, A.codomain, "find eigenvalues of a map between two spaces (svd can)")
    return refine(problem, backend, tol)


def svd(
    A: Operator, k: int, *, backend: Backend | str | None = None, tol: float | None = None
) -> Singular:
    """The `k` largest singular values, to `tol` (default 1e-10) of the largest.

    A v = σ u and A* u = σ v. The result has `.values`, `.left` (u), `.right` (v) and `.error`.

    Examples:
        >>> X = oa.L2(0, 1)
        >>> V = oa.volterra(1, X)
        >>> print((1 / (np.pi * oa.svd(V, 2).values)).round(6))
        [0.5 1.5]
    """
    return refine(_SingularValues(A, k), backend, tol)
