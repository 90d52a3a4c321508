"""Leading eigenvalues and singular values, with their vectors."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import NamedTuple, SupportsFloat, TypeVar

import numpy as np

from opalg.algebra.fusion import fuse
from opalg.algebra.operators import Operator
from opalg.algebra.structure import is_finite, is_unbounded
from opalg.algebra.vectors import Vector
from opalg.arrays import Array, as_count
from opalg.discrete.backend import Backend
from opalg.discrete.change import Change, ratio
from opalg.discrete.elements import with_error
from opalg.discrete.linalg import adjoint_of, is_hermitian
from opalg.discrete.lowering import Lowering
from opalg.discrete.refinement import Problem, refine
from opalg.errors import DataError, IllPosedError
from opalg.spaces import L2, Space, require_match

Result = TypeVar("Result")


class _Triplets(NamedTuple):
    """Values, and the coordinates of their vectors in each of the problem's spaces."""

    values: Array
    vectors: tuple[Array, ...]
    lowering: Lowering


@dataclass(frozen=True)
class _Spectrum:
    values: Array
    _error: SupportsFloat = field(repr=False)

    @property
    def error(self) -> float:
        """The estimated error of the values, relative to the largest."""
        return float(self._error)


@dataclass(frozen=True)
class Eigen(_Spectrum):
    """`values`, largest in size first, and `vectors` of norm 1."""

    vectors: tuple[Vector, ...] = field(repr=False)


@dataclass(frozen=True)
class Singular(_Spectrum):
    """`values`, largest first, with A @ right[j] = values[j] * left[j]."""

    left: tuple[Vector, ...] = field(repr=False)
    right: tuple[Vector, ...] = field(repr=False)


class _Leading(Problem[_Triplets, Result]):
    """The k leading values of an operator."""

    spaces: tuple[Space, ...]

    def __init__(self, operator: Operator, k: int) -> None:
        if not isinstance(operator, Operator):
            raise DataError(f"expected an operator, not {type(operator).__name__}; see matrix(...)")
        self.operators = (fuse(operator),)
        self.k = as_count(k, "k")
        self.least_size = self.k
        if is_unbounded(self.operators[0]):
            raise IllPosedError(f"{operator!r} is unbounded on L2, so it has no largest value")
        if is_finite(operator.codomain) or is_finite(operator.domain):
            self.most_size = 4 * Problem.most_size

    @abstractmethod
    def decompose(self, matrix: Array) -> tuple[Array, tuple[Array, ...]]: ...

    def compute(self, lowering: Lowering, previous: _Triplets | None) -> _Triplets:
        matrix = lowering.matrix(self.operators[0])
        if self.k > min(matrix.shape):
            raise DataError(f"k = {self.k} values were asked for, of only {min(matrix.shape)}")
        return _Triplets(*self.decompose(matrix), lowering)

    def compare(self, coarse: _Triplets, fine: _Triplets, lowering: Lowering) -> Change:
        # Values of equal size may come in either order, or fall either side of the cut.
        mirrored = np.stack([fine.values, -fine.values, fine.values.conj()])
        nearest = np.abs(mirrored[..., np.newaxis] - coarse.values).min(axis=(0, 2))
        gaps = np.maximum(nearest, np.abs(np.abs(fine.values) - np.abs(coarse.values)))
        worst = int(np.argmax(gaps))
        profile = [
            _unresolved(space, vectors[:, worst], coarse.lowering, lowering)
            for space, vectors in zip(self.spaces, fine.vectors, strict=True)
            if isinstance(space, L2)
        ]
        return Change(ratio(gaps[worst], abs(fine.values[0])), profile)

    def elements(self, answer: _Triplets, error: SupportsFloat) -> list[tuple[Vector, ...]]:
        return [
            tuple(with_error(answer.lowering.element(space, v), _Root(error)) for v in vectors.T)
            for space, vectors in zip(self.spaces, answer.vectors, strict=True)
        ]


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
    def __init__(self, operator: Operator, k: int) -> None:
        super().__init__(operator, k)
        require_match(operator.domain, operator.codomain, "find eigenvalues (svd can) of this map")
        self.spaces = (operator.domain,)

    def decompose(self, matrix: Array) -> tuple[Array, tuple[Array, ...]]:
        if is_hermitian(matrix, 1e-11):
            values, vectors = np.linalg.eigh((matrix + adjoint_of(matrix)) / 2)
        else:
            values, vectors = np.linalg.eig(matrix)
        leading = np.argsort(-np.abs(values), kind="stable")[: self.k]
        values, vectors = values[leading], vectors[:, leading]
        if np.isrealobj(matrix) and not values.imag.any():
            values, vectors = values.real, vectors.real
        return values, (vectors,)

    def finish(self, answer: _Triplets, lowering: Lowering, error: SupportsFloat) -> Eigen:
        return Eigen(answer.values, error, *self.elements(answer, error))


class _SingularValues(_Leading[Singular]):
    def __init__(self, operator: Operator, k: int) -> None:
        super().__init__(operator, k)
        self.spaces = (operator.codomain, operator.domain)

    def decompose(self, matrix: Array) -> tuple[Array, tuple[Array, ...]]:
        left, values, right = np.linalg.svd(matrix, full_matrices=False)
        k = self.k
        return values[:k], (left[:, :k].copy(), adjoint_of(right[:k]).copy())

    def finish(self, answer: _Triplets, lowering: Lowering, error: SupportsFloat) -> Singular:
        return Singular(answer.values, error, *self.elements(answer, error))


def eig(
    A: Operator, k: int, *, backend: Backend | str | None = None, tol: float | None = None
) -> Eigen:
    """The `k` eigenvalues of largest size, to `tol` (default 1e-10) of the largest."""
    return refine(_Eigenvalues(A, k), backend, tol)


def svd(
    A: Operator, k: int, *, backend: Backend | str | None = None, tol: float | None = None
) -> Singular:
    """The `k` largest singular values, to `tol` (default 1e-10) of the largest."""
    return refine(_SingularValues(A, k), backend, tol)
