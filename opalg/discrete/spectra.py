"""Leading eigenvalues and singular values, with their vectors."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import SupportsFloat, TypeVar

import numpy as np

from opalg.algebra.fusion import prepare
from opalg.algebra.operators import Operator
from opalg.algebra.structure import is_unbounded
from opalg.algebra.vectors import Vector
from opalg.arrays import Array, as_count
from opalg.discrete.backend import Backend
from opalg.discrete.change import Change, Profile, ratio
from opalg.discrete.elements import with_error
from opalg.discrete.linalg import adjoint_of, is_hermitian
from opalg.discrete.lowering import Lowering
from opalg.discrete.refinement import Problem, refine
from opalg.errors import DataError, IllPosedError
from opalg.spaces import L2, Space, is_finite, require_match

Result = TypeVar("Result")


@dataclass(frozen=True)
class _Decomposition:
    """The leading values of a matrix. Its vectors cost more, and wait until they are asked for."""

    matrix: Array
    values: Array
    find_vectors: Callable[[Array, int], tuple[Array, ...]]
    spaces: tuple[Space, ...]
    lowering: Lowering

    @cached_property
    def vectors(self) -> tuple[Array, ...]:
        """The coordinates of the vectors in each of `spaces`, as columns."""
        return self.find_vectors(self.matrix, len(self.values))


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
        if not isinstance(operator, Operator):
            raise DataError(f"expected an operator, not {type(operator).__name__}; see matrix(...)")
        self.operators = (prepare(operator),)
        self.k = as_count(k, "k")
        self.least_size = 2 * self.k  # the k-th vector has about k/2 waves
        if is_unbounded(self.operators[0]):
            raise IllPosedError(f"{operator!r} is unbounded on L2, so it has no largest value")
        if is_finite(operator.codomain) or is_finite(operator.domain):
            self.most_size = 4 * Problem.most_size

    @abstractmethod
    def decompose(self, matrix: Array, lowering: Lowering) -> _Decomposition: ...

    def compute(self, lowering: Lowering, previous: _Decomposition | None) -> _Decomposition:
        matrix = lowering.matrix(self.operators[0])
        if self.k > min(matrix.shape):
            raise DataError(f"k = {self.k} values were asked for, of only {min(matrix.shape)}")
        return self.decompose(matrix, lowering)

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
    f, basis = fine.element(space, coordinates), coarse.basis(space)
    locations, weights = fine.basis(space).rule()
    squares = weights * np.abs(f(locations) - basis.evaluate(basis.project(f), locations)) ** 2
    return space, locations, squares / (squares.sum() or 1)


class _Eigenvalues(_Leading[Eigen]):
    def decompose(self, matrix: Array, lowering: Lowering) -> _Decomposition:
        spaces = (self.operators[0].domain,)
        if is_hermitian(matrix, 1e-11):
            matrix = (matrix + adjoint_of(matrix)) / 2
            values = np.linalg.eigvalsh(matrix)
            values = values[_leading(values, self.k)]
            return _Decomposition(matrix, values, _hermitian_vectors, spaces, lowering)
        # Values that nearly tie could come in another order a second time, so both come now.
        values, vectors = np.linalg.eig(matrix)
        order = _leading(values, self.k)
        values, vectors = values[order], vectors[:, order]
        if np.isrealobj(matrix) and not values.imag.any():
            values, vectors = values.real, vectors.real
        return _Decomposition(vectors, values, _as_given, spaces, lowering)

    def finish(self, answer: _Decomposition, lowering: Lowering, error: SupportsFloat) -> Eigen:
        return Eigen(answer, error)


class _SingularValues(_Leading[Singular]):
    def decompose(self, matrix: Array, lowering: Lowering) -> _Decomposition:
        values = np.linalg.svd(matrix, compute_uv=False)[: self.k]
        spaces = (self.operators[0].codomain, self.operators[0].domain)
        return _Decomposition(matrix, values, _singular_vectors, spaces, lowering)

    def finish(self, answer: _Decomposition, lowering: Lowering, error: SupportsFloat) -> Singular:
        return Singular(answer, error)


def _leading(values: Array, k: int) -> Array:
    """The k of largest size. Of λ and −λ the positive is first, whatever rounding says."""
    return np.argsort(-np.abs(values) * (1 + 1e-9 * (values.real > 0)), kind="stable")[:k]


def _hermitian_vectors(matrix: Array, k: int) -> tuple[Array, ...]:
    values, vectors = np.linalg.eigh(matrix)
    return (vectors[:, _leading(values, k)],)


def _as_given(vectors: Array, k: int) -> tuple[Array, ...]:
    return (vectors,)


def _singular_vectors(matrix: Array, k: int) -> tuple[Array, ...]:
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return left[:, :k].copy(), adjoint_of(right[:k]).copy()


def eig(
    A: Operator, k: int, *, backend: Backend | str | None = None, tol: float | None = None
) -> Eigen:
    """The `k` eigenvalues of largest size, to `tol` (default 1e-10) of the largest."""
    problem = _Eigenvalues(A, k)
    require_match(A.domain, A.codomain, "find eigenvalues of a map between two spaces (svd can)")
    return refine(problem, backend, tol)


def svd(
    A: Operator, k: int, *, backend: Backend | str | None = None, tol: float | None = None
) -> Singular:
    """The `k` largest singular values, to `tol` (default 1e-10) of the largest."""
    return refine(_SingularValues(A, k), backend, tol)
