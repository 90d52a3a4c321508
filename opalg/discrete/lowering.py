"""Fused operators to matrices in orthonormal coordinates, where the adjoint is the transpose."""

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from threading import Lock
from typing import Any, TypeGuard, TypeVar

import numpy as np

from opalg import interruptible
from opalg.algebra.operators import (
    Adjoint,
    Block,
    Columns,
    Derivative,
    Evaluation,
    External,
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
    Radon,
    Scaled,
    Sparse,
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
from opalg.discrete.inversion import Solver, inverse_of
from opalg.discrete.kernel import BoundKernel, refuse_values
from opalg.discrete.linalg import adjoint_of, require_positive
from opalg.discrete.maps import as_dense
from opalg.discrete.structured import SMALL, is_structured, leaf_map, linear
from opalg.discrete.survey import Survey, rounding_in
from opalg.discrete.tensors import TensorBasis
from opalg.errors import DataError, LimitError, SpaceError
from opalg.spaces import L2, Box, DirectSum, Finite, Space, Tensor, atoms

T = TypeVar("T")

_ORDERED_AT_ONCE = 12
MAX_ENTRIES = 60_000_000
_LARGEST_BOX = 1_200_000
_BLOCK_ENTRIES = 1 << 18
# Smaller kernels are left to NumPy, which is done with them before a compiler has started.
# Sums gain more from one than a quadrature does, and are often taken many times over.
_WORTH_COMPILING, _SUMS_WORTH_COMPILING = 1 << 25, 1 << 23


class Lowering:
    """One choice of basis for each space, and the matrices that have been built in it."""

    def __init__(
        self, backend: Backend, level: int, survey: Survey, meshes: Mapping[L2, L2]
    ) -> None:
        self.backend = backend
        self.level = level
        self.survey = survey
        self.meshes = meshes
        axes = {axis for box in survey.boxes for axis in box.factors}
        self.bases = {s: self._new_basis(mesh.cut(level), s in axes) for s, mesh in meshes.items()}
        self._boxes = {box: TensorBasis(list(map(self.basis, box.factors))) for box in survey.boxes}
        if not backend.size and any(basis.size > _LARGEST_BOX for basis in self._boxes.values()):
            raise LimitError(f"the limit in several variables is {_LARGEST_BOX:,} basis functions")
        self._exact = False
        self._admitted = [0.0]  # shared with the copies that `transient` makes
        self.kept: dict[object, Any] = {}
        """What outlives `forget`, for solving again with other data."""
        self.coarser: Lowering | None = None
        """The one that this was compared with."""
        self.forget()

    def _new_basis(self, mesh: L2, is_axis: bool) -> Basis:
        """Sizes multiply in several variables, so an axis starts smaller and grows more slowly."""
        basis, modest = self.backend.basis(mesh, self.level), round(11 * 1.5**self.level)
        if is_axis and not (self.backend.size or mesh.breaks) and basis.size > modest:
            return replace(self.backend, size=modest).basis(mesh, 0)
        return basis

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
        """The accuracy that is wanted. By default, finite spaces show little but rounding."""
        survey = self.survey
        return survey.tol if self.bases or survey.was_asked else min(survey.tol, 1e-8)

    @property
    def inexactness(self) -> float:
        """The largest relative error that was made here which no refinement would show."""
        return self._admitted[0]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_matrices": {}, "factorizations": {}, "kept": {}, "coarser": None}

    @contextmanager
    def taken_up_again(self) -> Iterator[None]:
        """For another answer from what is `kept`, which only one thread may change at a time."""
        with self.kept.setdefault((Lock, os.getpid()), Lock()):  # a forked worker needs its own
            self._admitted[0] = 0.0
            yield

    def admit(self, error: float) -> None:
        """Record such an error, as that of an iteration."""
        self._admitted[0] = max(self._admitted[0], error)

    def basis(self, space: Space) -> Basis:
        assert isinstance(space, L2)
        return self.bases[space]

    def tensor_basis(self, space: Box) -> TensorBasis:
        if space not in self._boxes:
            self._boxes[space] = TensorBasis(list(map(self.basis, space.factors)))
        return self._boxes[space]

    def functions(self, space: Space) -> Basis | TensorBasis:
        """The basis of a space of functions, of any number of variables."""
        return self.tensor_basis(space) if isinstance(space, Box) else self.basis(space)

    def entries(self, operator: Operator) -> int:
        """How many entries its matrix has."""
        return self.size(operator.domain) * self.size(operator.codomain)

    def fits(self, operator: Operator) -> bool:
        """Whether its matrix is within the limit."""
        return self.entries(operator) <= MAX_ENTRIES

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
            return vector.space.to_coordinates(values[rows], rows)
        return _finite(self.functions(vector.space).project(vector._at), vector)

    def element(self, space: Space, coordinates: Array) -> Vector:
        """The vector that has these coordinates."""
        if isinstance(space, DirectSum):
            pieces = self.split(coordinates, space.parts)
            return Stacked(space, tuple(map(self.element, space.parts, pieces)))
        if isinstance(space, Finite):
            return Values(space, space.to_values(coordinates))
        if not isinstance(space, L2 | Box):
            raise SpaceError(f"there are no vectors in {space}, whose factors differ in kind")
        axes = [self.basis(axis) for axis in atoms(space)]
        breaks = tuple(axis.space.location(axis.edges) for axis in axes)
        expansion = Expansion((space.dimension,), self.functions(space), coordinates)
        return Curve(space, expansion, breaks, is_cut=True)

    def row_blocks(self, operator: Operator) -> Iterator[slice]:
        """Slices of the rows, each small enough to build and throw away."""
        width = self.size(operator.domain)
        step = max(_BLOCK_ENTRIES // max(width, self.resolution), 4 * width)
        if not isinstance(operator.codomain, Finite) or operator.codomain.size <= step:
            return iter([ALL])
        return blocks(operator.codomain.size, min(step, MAX_ENTRIES // width))

    def matrix(self, operator: Operator, rows: Rows = ALL) -> Array:
        """The matrix of `operator`; into a finite space, just those `rows` of it."""
        if (
            isinstance(operator, Matrix)
            and operator.domain.weights is operator.codomain.weights is None
        ):
            return operator.array[rows]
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
        scratch = object.__new__(Lowering)
        vars(scratch).update(vars(self))
        scratch._exact = exact
        scratch._matrices = dict(self._matrices)
        return scratch.matrix(operator)

    def once(self, key: tuple[str, Operator], factor: Callable[[], T]) -> T:
        """A factorization of an operator, made the first time that it is asked for."""
        if key not in self.factorizations:
            self.factorizations[key] = factor()
        found: T = self.factorizations[key]
        return found

    def inverse(self, operator: Operator) -> Solver:
        """What solves with an operator that is invertible plus compact."""
        return self.once(("inverse", operator), lambda: inverse_of(self, operator))

    def bind(self, node: Integral) -> BoundKernel:
        """The kernel of `node`, with what a backend needs to know about it."""
        tol = self.survey.tol
        # Refinement sees the errors of quadrature as it sees any other. But a square operator
        # may be a covariance, whose root would magnify them.
        exact = self._exact or node.domain == node.codomain
        accuracy = 1e-13 if exact else max(tol / 100, 1e-14)
        accuracy = max(accuracy, rounding_in(node) / 10)
        is_summed = self.backend.is_matrix_free or isinstance(node.domain, Finite)
        return replace(
            self.survey.known(node.kernel),
            accuracy=accuracy,
            tol=max(tol, 100 * accuracy),
            compiled=self.entries(node)
            >= (_SUMS_WORTH_COMPILING if is_summed else _WORTH_COMPILING),
        )

    def _height(self, operator: Operator, rows: Rows) -> int:
        if isinstance(operator.codomain, Finite) and rows is not ALL:
            return FiniteBasis(operator.codomain, rows).size
        return self.size(operator.codomain)

    def _build(self, node: Operator, rows: Rows) -> Array:
        match node:
            case Zero():
                return np.zeros((self._height(node, rows), self.size(node.domain)))
            case Identity():
                indices = np.arange(self.size(node.domain))
                return np.equal.outer(indices[rows], indices).astype(float)
            case Integral() if not isinstance(node.domain, Box) and not isinstance(
                node.codomain, Box
            ):
                return self._integral(node, rows)
            case Multiplication(domain=Finite()):
                identity = self.matrix(Identity(node.domain, node.domain), rows)
                return np.asarray(identity * np.ravel(node.multiplier))
            case Multiplication():
                basis, m = self.functions(node.domain), node.multiplier
                return _finite(basis.project(lambda s: m._at(s)[:, np.newaxis] * basis.at(s)), m)
            case Derivative():
                basis = self.basis(node.domain)
                return interruptible.matrix_power(
                    basis.differentiate(np.eye(basis.size), 0), node.order
                )
            case Evaluation():
                points = FiniteBasis(node.codomain, rows)
                values = self.functions(node.domain).at(points.locations)
                return values * points.root_weights[:, np.newaxis]
            case Matrix() | Sparse():
                on_values = (
                    node.array[rows].toarray() if isinstance(node, Sparse) else node.array[rows]
                )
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
            case External():  # its adjoint may be missing
                return np.asarray(leaf_map(self, node) @ np.eye(node.domain.size))
            case Integral() | Radon():
                return as_dense(leaf_map(self, node))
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
            assert isinstance(node.domain, Finite)
            matrix = kernel.table(target.locations, node.domain.locations)
            if not np.isfinite(matrix).all():
                refuse_values(matrix, target.locations, node.domain.locations)
            matrix = matrix * target.root_weights[:, np.newaxis] * node.domain.root_weights
        if node.positive and rows is ALL:
            require_positive(matrix, f"the covariance {node!r}", max(1e-9, 10 * rounding_in(node)))
        return matrix

    def _product(self, node: Product, rows: Rows) -> Array:
        first, rest = node.factors[0], node.factors[1:]
        if _is_diagonal(first):
            diagonal: Array = np.ravel(first.multiplier)[rows, np.newaxis]
            return diagonal * self.matrix(product(*rest), rows)
        if self._is_better_applied(node):
            return as_dense(linear(self, node)) if rows is ALL else self.matrix(node)[rows]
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
                interruptible.multi_dot(*group) if len(group) > 1 else group[0] for group in groups
            ]
        return np.asarray(matrices[0])

    def _is_better_applied(self, node: Product) -> bool:
        """Whether a thin product has a large factor that need not be a matrix."""
        large = [
            A for A in node.factors if self.entries(A) > max(4 * SMALL, 4 * self.entries(node))
        ]
        return self.fits(node) and any(is_structured(self, A) for A in large)


def _is_diagonal(node: Operator) -> TypeGuard[Multiplication]:
    return isinstance(node, Multiplication) and isinstance(node.domain, Finite)


def _finite(coordinates: Array, vector: Vector) -> Array:
    if not np.isfinite(coordinates).all():
        raise DataError(f"a function on {vector.space} is NaN or infinite somewhere inside it")
    return coordinates
