"""An operator as a matrix, for use outside opalg."""

from dataclasses import dataclass
from functools import partial
from typing import Any, SupportsFloat

import numpy as np
from scipy.sparse.linalg import LinearOperator

from opalg.algebra.fusion import prepare
from opalg.algebra.operators import Operator
from opalg.algebra.vectors import Vector, VectorLike, as_vector
from opalg.arrays import Array, as_values
from opalg.discrete.action import lower_vector
from opalg.discrete.backend import Backend
from opalg.discrete.change import Change, Difference
from opalg.discrete.linalg import adjoint_of, norm
from opalg.discrete.lowering import Lowering
from opalg.discrete.refinement import Problem, refine
from opalg.errors import DataError, SpaceError
from opalg.spaces import L2, DirectSum, Finite, Space


@dataclass(frozen=True)
class Coordinates:
    """The orthonormal basis of any space, as `discretize` chose it."""

    space: Space
    _lowering: Lowering

    @property
    def size(self) -> int:
        return self._lowering.size(self.space)

    def at(self, points: Any) -> Array:
        """The value of each basis function, across, at each location, down."""
        if not isinstance(self.space, L2):
            raise SpaceError(f"{self.space} is not one space of functions; use .vector(c)")
        return self._lowering.basis(self.space).at(self.space.inside(points).ravel())

    def project(self, f: VectorLike) -> Array:
        """The coordinates of `f`."""
        vector = as_vector(f, self.space)
        if isinstance(self.space, DirectSum):
            parts = [Coordinates(part, self._lowering) for part in self.space.parts]
            return np.concatenate([part.project(vector[i]) for i, part in enumerate(parts)])
        return self._lowering.coordinates(vector)

    def vector(self, coordinates: Any) -> Vector:
        """The element with these coordinates."""
        values = as_values(coordinates, self.size, "the coordinates")
        return self._lowering.element(self.space, values)


class Discretized(LinearOperator):
    """A matrix from `domain_basis` to `codomain_basis`. Its adjoint is its conjugate transpose."""

    def __init__(
        self, array: Array, domain: Coordinates, codomain: Coordinates, error: SupportsFloat
    ) -> None:
        super().__init__(array.dtype, array.shape)  # type: ignore[call-arg]
        self.domain_basis = domain
        self.codomain_basis = codomain
        self._array = array
        self._error = error

    @property
    def error(self) -> float:
        """The estimated relative error of the matrix on smooth functions."""
        return float(self._error)

    def toarray(self) -> Array:
        return self._array.copy()

    def _matmat(self, x: Array) -> Array:
        return np.asarray(self._array @ x)

    def _adjoint(self) -> "Discretized":
        array = adjoint_of(self._array)
        return Discretized(array, self.codomain_basis, self.domain_basis, self._error)


class _Discretization(Problem[tuple[Vector, float], Discretized]):
    """Refines until the image of a smooth function with a few waves stops changing."""

    def __init__(self, operator: Operator) -> None:
        self.operator = operator
        self.operators = (prepare(operator), prepare(_test_vector(operator.domain)))

    def compute(self, lowering: Lowering, previous: object) -> tuple[Vector, float]:
        matrix = lowering.matrix(self.operators[0])
        x = lower_vector(lowering, self.operators[1]).coordinates
        typical = norm(matrix) * norm(x) / len(x)
        return lowering.element(self.operator.codomain, matrix @ x), typical

    def compare(
        self, coarse: tuple[Vector, float], fine: tuple[Vector, float], lowering: Lowering
    ) -> Change:
        return Difference.between(coarse[0], fine[0], lowering).change(fine[1])

    def finish(self, answer: object, lowering: Lowering, error: SupportsFloat) -> Discretized:
        domain = Coordinates(self.operator.domain, lowering)
        codomain = Coordinates(self.operator.codomain, lowering)
        return Discretized(lowering.matrix(self.operators[0]), domain, codomain, error)


def _test_vector(space: Space) -> Vector:
    if isinstance(space, DirectSum):
        return space.vector([_test_vector(part) for part in space.parts])
    if isinstance(space, Finite):
        return space.vector(np.cos(np.arange(space.size)))
    return space.vector(partial(_waves, space))


def _waves(space: Any, s: Any) -> Any:
    low, high = space.span
    fraction = (space.coordinate(s) - low) / (high - low)
    return np.exp(fraction) + np.cos(11 * fraction)


def discretize(
    A: Operator, backend: Backend | str | None = None, *, tol: float | None = None
) -> Discretized:
    """`A` as a SciPy `LinearOperator` in orthonormal coordinates.

    Unless the backend has a size, the bases are those in which `A` acts on smooth functions
    to the relative `tol` (default 1e-10).
    """
    if not isinstance(A, Operator):
        raise DataError(f"expected an operator, not {type(A).__name__}; see matrix(...)")
    return refine(_Discretization(A), backend, tol)
