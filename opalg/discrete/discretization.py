"""An operator as a matrix, for use outside opalg."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, SupportsFloat

import numpy as np
from scipy.sparse.linalg import LinearOperator

from opalg.algebra.fusion import prepare
from opalg.algebra.operators import Operator, as_operator
from opalg.algebra.vectors import Vector, VectorLike, as_vector
from opalg.arrays import Array, as_array, as_values
from opalg.discrete.action import lower_vector
from opalg.discrete.backend import Backend
from opalg.discrete.change import Change, Difference
from opalg.discrete.elements import within_cut
from opalg.discrete.linalg import norm
from opalg.discrete.lowering import MAX_ENTRIES, Lowering
from opalg.discrete.maps import as_dense, as_map
from opalg.discrete.refinement import Problem, refine
from opalg.discrete.structured import SMALL, is_structured, linear
from opalg.errors import LimitError, SpaceError
from opalg.spaces import L2, Box, DirectSum, Finite, Space

_Image = Callable[[], Any]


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
        if not isinstance(self.space, L2 | Box):
            raise SpaceError(f"{self.space} is not one space of functions; use .vector(c)")
        points = self.space.inside(as_array(points, "the locations"))
        dimension = self.space.dimension
        basis = self._lowering.functions(self.space)
        inside, within = within_cut(basis, points.reshape((-1, dimension) if dimension else -1))
        return np.asarray(basis.at(inside) * within[:, np.newaxis])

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
        self, matrix: Any, domain: Coordinates, codomain: Coordinates, error: SupportsFloat
    ) -> None:
        super().__init__(matrix.dtype, matrix.shape)  # type: ignore[call-arg]
        self.domain_basis = domain
        self.codomain_basis = codomain
        self._matrix = matrix
        self._error = error

    @property
    def error(self) -> float:
        """The estimated relative error of the matrix on smooth functions."""
        return float(self._error)

    def toarray(self) -> Array:
        if (entries := self.shape[0] * self.shape[1]) > MAX_ENTRIES:
            raise LimitError(f"the matrix has {entries:,} entries; the limit is {MAX_ENTRIES:,}")
        return as_dense(self._matrix).copy()

    def _matmat(self, x: Array) -> Array:
        return np.asarray(self._matrix @ x)

    def _adjoint(self) -> "Discretized":
        matrix = as_map(self._matrix).H
        return Discretized(matrix, self.codomain_basis, self.domain_basis, self._error)


class _Discretization(Problem[_Image, Discretized]):
    """Refines until the image of a smooth function with a few waves stops changing."""

    def __init__(self, operator: Operator) -> None:
        self.operator = operator
        self.operators = (prepare(operator), prepare(_test_vector(operator.domain)))

    def compute(self, lowering: Lowering, previous: object) -> _Image:
        if lowering.backend.size or not lowering.bases:  # only an error that is read needs this
            return partial(self._image, lowering)
        return partial(tuple, self._image(lowering))

    def _matrix(self, lowering: Lowering) -> Any:
        node = self.operators[0]
        dense = lowering.entries(node) <= SMALL or (
            lowering.fits(node) and not is_structured(lowering, node)
        )
        return lowering.matrix(node) if dense else linear(lowering, node)

    def _image(self, lowering: Lowering) -> tuple[Vector, float]:
        """That of the test vector, and the size that it would have if that were random."""
        matrix, x = self._matrix(lowering), lower_vector(lowering, self.operators[1]).coordinates
        probe = np.random.default_rng(0).normal(size=len(x))
        typical = norm(matrix @ probe) * norm(x) / len(x)
        return lowering.element(self.operator.codomain, matrix @ x), typical

    def compare(self, coarse: _Image, fine: _Image, lowering: Lowering) -> Change:
        (before, _), (after, typical) = coarse(), fine()
        return Difference.between(before, after, lowering).change(typical)

    def finish(self, answer: object, lowering: Lowering, error: SupportsFloat) -> Discretized:
        domain = Coordinates(self.operator.domain, lowering)
        codomain = Coordinates(self.operator.codomain, lowering)
        return Discretized(self._matrix(lowering), domain, codomain, error)


def _test_vector(space: Space) -> Vector:
    if isinstance(space, DirectSum):
        return space.vector([_test_vector(part) for part in space.parts])
    if isinstance(space, Finite):
        return space.vector(np.cos(np.arange(space.size)))
    return space.vector(partial(_waves_in_a_box if isinstance(space, Box) else _waves, space))


def _waves_in_a_box(space: Any, s: Any) -> Any:
    return math.prod(map(_waves, space.factors, s))


def _waves(space: Any, s: Any) -> Any:
    low, high = space.span
    fraction = (space.coordinate(s) - low) / (high - low)
    if space.periodic:
        return np.exp(np.sin(2 * np.pi * fraction)) + np.cos(4 * np.pi * fraction)
    waves = np.cos(11 * fraction)
    return (
        waves * np.exp(-8 * (2 * fraction - 1) ** 2) if space.window else waves + np.exp(fraction)
    )


def discretize(
    A: Operator, backend: Backend | str | None = None, *, tol: float | None = None
) -> Discretized:
    """`A` as a SciPy `LinearOperator` in orthonormal coordinates.

    Unless the backend has a size, the bases are those in which `A` acts on smooth functions
    to the relative `tol` (default 1e-10).

    Its entries are ⟨Aφⱼ, ψᵢ⟩, with φ the `.domain_basis` and ψ the `.codomain_basis`.

    Examples:
        >>> X = oa.L2(0, 1)
        >>> V = oa.volterra(1, X)
        >>> print(oa.discretize(V, oa.Spectral(size=20)).toarray().shape)
        (20, 20)
    """
    return refine(_Discretization(as_operator(A)), backend, tol)
