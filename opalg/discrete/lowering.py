"""Fused operators to matrices in orthonormal coordinates, where the adjoint is the transpose."""

import copy
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any, TypeGuard, TypeVar

import numpy as np

from opalg.algebra.operators import (
    Adjoint,
    Block,
    Columns,
    Derivative,
    Evaluation,
    Filtered,
    FunctionOf,
    Identity,
    Integral,
    Kron,
    Matrix,
    Multiplication,
    Operator,
    Power,
    Product,
    Scaled,
    Selection,
    Sum,
    Zero,
    product,
)
from opalg.algebra.vectors import Curve, Stacked, Values, Vector
from opalg.arrays import Array, blocks, split_by
from opalg.discrete import calculus
from opalg.discrete.backend import Backend
from opalg.discrete.basis import ALL, Basis, FiniteBasis, Rows
from opalg.discrete.elements import Expansion
from opalg.discrete.fredholm import require_bounded_inverse
from opalg.discrete.kernel import BoundKernel, refuse_values
from opalg.discrete.linalg import Inverse, adjoint_of, require_positive
from opalg.discrete.survey import Survey
from opalg.errors import DataError, LimitError, SpaceError
from opalg.kernels.features import features
from opalg.spaces import L2, DirectSum, Finite, Space, Tensor

T = TypeVar("T")

_ORDERED_AT_ONCE = 12
MAX_ENTRIES = 60_000_000
_BLOCK_ENTRIES = 1 << 18
# Smaller kernels are left to NumPy, which is done with them before a compiler has started.
_WORTH_COMPILING = 1 << 22


class Lowering:
    """One choice of basis for each space, and the matrices that have been built in it."""

    def __init__(
        self, backend: Backend, level: int, survey: Survey, meshes: Mapping[L2, L2]
    ) -> None:
        self.backend = backend
        self.level = level
        self.survey = survey
        self.meshes = meshes
        self.bases = {space: backend.basis(mesh, level) for space, mesh in meshes.items()}
        self._exact = False
        self.forget()

    def forget(self) -> None:
        """Free the matrices. The bases stay, and with them the means to build any again."""
        self._matrices: dict[Operator, Array] = {}
        self.factorizations: dict[tuple[str, Operator], Any] = {}

    @property
    def resolution(self) -> int:
        """The size of the largest basis of a function space."""
        return max((basis.size for basis in self.bases.values()), default=0)

    @property
    def tol(self) -> float:
        """The accuracy that is wanted. With nothing to discretize, only rounding may show."""
        return self.survey.tol if self.bases else min(self.survey.tol, 1e-8)

    def basis(self, space: Space) -> Basis:
        assert isinstance(space, L2)
        return self.bases[space]

    def size(self, space: Space) -> int:
        """How many coordinates an element has."""
        if isinstance(space, Finite):
            return space.size
        if isinstance(space, Tensor):
            return math.prod(map(self.size, space.factors))
        return (
            sum(map(self.size, space.parts))
            if isinstance(space, DirectSum)
            else self.basis(space).size
        )

    def split(self, coordinates: Array, spaces: Sequence[Space]) -> list[Array]:
        """The rows of `coordinates` that belong to each of the spaces."""
        return split_by(coordinates, [self.size(space) for space in spaces])

    def coordinates(self, vector: Vector, rows: Rows = ALL) -> Array:
        """The coordinates of a known vector."""
        if isinstance(vector.space, Finite):
            values = vector.values if isinstance(vector, Values) else np.ravel(vector)
            return np.asarray(values[rows] * vector.space.root_weights[rows])
        return _finite(self.basis(vector.space).project(vector), vector)

    def element(self, space: Space, coordinates: Array) -> Vector:
        """The vector that has these coordinates."""
        if isinstance(space, DirectSum):
            pieces = self.split(coordinates, space.parts)
            return Stacked(space, tuple(map(self.element, space.parts, pieces)))
        if isinstance(space, Finite):
            return Values(space, coordinates / space.root_weights)
        if not isinstance(space, L2):
            raise SpaceError(f"there are no vectors in {space}; its factors must be finite")
        basis = self.basis(space)
        return Curve(space, Expansion((0,), basis, coordinates), space.location(basis.edges[1:-1]))

    def row_blocks(self, operator: Operator) -> Iterator[slice]:
        """Slices of the rows, each small enough to build and throw away."""
        width = self.size(operator.domain)
        step = max(_BLOCK_ENTRIES // max(width, self.resolution), 4 * width)
        if not isinstance(operator.codomain, Finite) or operator.codomain.size <= step:
            return iter([ALL])
        return blocks(operator.codomain.size, min(step, MAX_ENTRIES // width))

    def matrix(self, operator: Operator, rows: Rows = ALL) -> Array:
        """The matrix of `operator`; into a finite space, just those `rows` of it."""
        if operator in self._matrices:
            return self._matrices[operator][rows]
        height, width = self._height(operator, rows), self.size(operator.domain)
        if height * width > MAX_ENTRIES:
            raise LimitError(
                f"{operator!r} needs a dense {height} × {width} matrix, and the limit is "
                f"{MAX_ENTRIES:,} entries; use fewer points, or a function space for the unknown"
            )
        matrix = self._build(operator, rows)
        if rows is ALL:
            self._matrices[operator] = matrix
        return matrix

    def transient(self, operator: Operator, exact: bool = False) -> Array:
        """The matrix, built without keeping it or its parts: for operators that are used once.

        If `exact`, its integrals are carried to rounding, whatever the tolerance.
        """
        scratch = copy.copy(self)
        scratch._exact = exact
        scratch._matrices = dict(self._matrices)
        return scratch.matrix(operator)

    def once(self, key: tuple[str, Operator], factor: Callable[[], T]) -> T:
        """A factorization of an operator, made the first time that it is asked for."""
        if key not in self.factorizations:
            self.factorizations[key] = factor()
        found: T = self.factorizations[key]
        return found

    def inverse(self, operator: Operator) -> Inverse:
        """The factors of an operator that is invertible plus compact."""

        def factor() -> Inverse:
            require_bounded_inverse(operator)
            return Inverse(self.matrix(operator), self._magnitude(operator), operator)

        return self.once(("lu", operator), factor)

    def bind(self, node: Integral) -> BoundKernel:
        """The kernel of `node`, with what a backend needs to know about it."""
        tol = self.survey.tol
        # Refinement sees the errors of quadrature as it sees any other. But a square operator
        # may be a covariance, whose root would magnify them.
        exact = self._exact or node.domain == node.codomain
        accuracy = 1e-13 if exact else max(tol / 100, 1e-14)
        return BoundKernel(
            node.kernel,
            self.survey.lines(node.kernel),
            features(node.kernel).stationary,
            accuracy,
            max(tol, 100 * accuracy),
            compiled=self.size(node.domain) * self.size(node.codomain) >= _WORTH_COMPILING,
        )

    def _height(self, operator: Operator, rows: Rows) -> int:
        if isinstance(operator.codomain, Finite):
            return FiniteBasis(operator.codomain, rows).size
        return self.size(operator.codomain)

    def _build(self, node: Operator, rows: Rows) -> Array:
        match node:
            case Zero():
                return np.zeros((self._height(node, rows), self.size(node.domain)))
            case Identity():
                indices = np.arange(self.size(node.domain))
                return np.equal.outer(indices[rows], indices).astype(float)
            case Integral():
                return self._integral(node, rows)
            case Multiplication(domain=Finite()):
                identity = self.matrix(Identity(node.domain, node.domain), rows)
                return np.asarray(identity * np.ravel(node.multiplier))
            case Multiplication():
                basis, m = self.basis(node.domain), node.multiplier
                return _finite(basis.project(lambda s: m(s)[:, np.newaxis] * basis.at(s)), m)
            case Derivative():
                basis = self.basis(node.domain)
                return np.linalg.matrix_power(
                    basis.differentiate(np.eye(basis.size), 0), node.order
                )
            case Evaluation():
                points = FiniteBasis(node.codomain, rows)
                values = self.basis(node.domain).at(points.locations)
                return values * points.root_weights[:, np.newaxis]
            case Matrix() | Selection():
                if isinstance(node, Matrix):
                    on_values = node.array[rows]
                else:
                    on_values = np.equal.outer(node.indices[rows], np.arange(node.domain.size))
                weighted = on_values * node.codomain.root_weights[rows, np.newaxis]
                return np.asarray(weighted / node.domain.root_weights)
            case Columns():
                return np.column_stack([self.coordinates(v, rows) for v in node.vectors])
            case Block():
                return np.block([[self.matrix(entry, rows) for entry in row] for row in node.rows])
            case Sum():
                return np.asarray(reduce(np.add, (self.matrix(term, rows) for term in node.terms)))
            case Scaled():
                return node.factor * self.matrix(node.operator, rows)
            case Product():
                return self._product(node, rows)
        if rows is not ALL:
            return self.matrix(node)[rows]
        match node:
            case Adjoint():
                return adjoint_of(self.matrix(node.operator))
            case Kron():
                return np.asarray(reduce(np.kron, map(self.matrix, node.factors)))
            case FunctionOf():
                return calculus.function_of(self, node)
            case Filtered():
                return calculus.filtered(self, node)
        assert isinstance(node, Power)
        return calculus.power(self, node)

    def _integral(self, node: Integral, rows: Rows) -> Array:
        kernel = self.bind(node)
        Y = node.codomain
        target = FiniteBasis(Y, rows) if isinstance(Y, Finite) else self.basis(Y)
        if isinstance(node.domain, L2):
            matrix = self.backend.assemble(kernel, target, self.basis(node.domain))
        else:
            assert isinstance(target, FiniteBasis)
            matrix = kernel.table(target.locations, node.domain.locations)
            if not np.isfinite(matrix).all():
                refuse_values(matrix, target.locations, node.domain.locations)
            matrix = matrix * target.root_weights[:, np.newaxis] * node.domain.root_weights
        if node.positive and rows is ALL:
            require_positive(matrix, f"the covariance {node!r}", 1e-9)
        return matrix

    def _product(self, node: Product, rows: Rows) -> Array:
        first, rest = node.factors[0], node.factors[1:]
        if _is_diagonal(first):
            diagonal: Array = np.ravel(first.multiplier)[rows, np.newaxis]
            return diagonal * self.matrix(product(*rest), rows)
        if rows is not ALL:  # each block of rows meets the same matrix
            return np.asarray(self.matrix(first, rows) @ self.matrix(product(*rest)))
        matrices = [self.matrix(first)]
        for factor in rest:
            if _is_diagonal(factor):
                matrices[-1] = matrices[-1] * np.ravel(factor.multiplier)
            else:
                matrices.append(self.matrix(factor))
        # Finding the cheapest order is cubic in the number of factors, so it is done in groups.
        while len(matrices) > 1:
            groups = (matrices[group] for group in blocks(len(matrices), _ORDERED_AT_ONCE))
            matrices = [
                np.linalg.multi_dot(group) if len(group) > 1 else group[0] for group in groups
            ]
        return np.asarray(matrices[0])

    def _magnitude(self, node: Operator) -> Array:
        """The sum of the absolute values of the terms of the matrix."""
        match node:
            case Sum():
                return np.asarray(reduce(np.add, map(self._magnitude, node.terms)))
            case Block():
                return np.block([[self._magnitude(entry) for entry in row] for row in node.rows])
        return np.abs(self.matrix(node))


def _is_diagonal(node: Operator) -> TypeGuard[Multiplication]:
    return isinstance(node, Multiplication) and isinstance(node.domain, Finite)


def _finite(coordinates: Array, vector: Vector) -> Array:
    if not np.isfinite(coordinates).all():
        raise DataError(f"a function on {vector.space} is NaN or infinite somewhere inside it")
    return coordinates
