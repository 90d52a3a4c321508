"""The public ways to make an operator. Each checks its arguments and computes nothing."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import scipy
from numpy.typing import ArrayLike

from opalg.algebra.operators import (
    Block,
    Columns,
    Derivative,
    Evaluation,
    Identity,
    Integral,
    Matrix,
    Multiplication,
    Operator,
    Zero,
)
from opalg.algebra.vectors import Vector, VectorLike, as_vector
from opalg.arrays import as_array, as_count, as_scalar
from opalg.errors import DataError, SpaceError
from opalg.kernels.covariances import Matern
from opalg.kernels.derived import causal, in_logarithms
from opalg.spaces import L2, Euclidean, Finite, Points, Space, as_space, direct_sum, require_match
from opalg.tracing import Function, as_function

KernelLike: TypeAlias = Callable[[Any, Any], Any] | complex


def integral(
    k: KernelLike, X: Space, Y: Space | None = None, *, name: str | None = None
) -> Operator:
    """(Kf)(t) = ∫ k(t, s) f(s) dμ(s), with μ the measure of `X`, and t in `Y` (default `X`)."""
    X, Y = _located(X, "X"), _located(X if Y is None else Y, "Y")
    return Integral(X, Y, _kernel(k, X, Y), isinstance(k, Matern) and X == Y, name=name)


def volterra(
    k: KernelLike, X: Space, Y: Space | None = None, *, name: str | None = None
) -> Operator:
    """(Kf)(t) = ∫ k(t, s) f(s) dμ(s) over s ≤ t. With `k = 1` it is the running integral."""
    X, Y = _located(X, "X"), _located(X if Y is None else Y, "Y")
    if X.dimension or Y.dimension:
        raise SpaceError(f"volterra needs ordered locations, which {X} and {Y} do not both have")
    return Integral(X, Y, causal(_kernel(k, X, Y)), name=name)


def covariance(c: KernelLike, X: Space, *, name: str | None = None) -> Operator:
    """An integral operator declared positive; a false claim raises when it is discretized.

    On a space with `log=True`, the kernels of `opalg.kernels` measure distance in ln s.
    """
    X = _located(X, "X")
    kernel = _kernel(c, X, X)
    if isinstance(c, Matern) and isinstance(X, L2) and X.log:
        kernel = in_logarithms(kernel)
    return Integral(X, X, kernel, positive=True, name=name)


def multiplication(m: VectorLike, X: Space, *, name: str | None = None) -> Operator:
    """f ↦ m f, point by point."""
    X = _located(X, "X")
    return Multiplication(X, X, as_vector(m, X, "the multiplier"), name=name)


def derivative(X: Space, order: int = 1, *, name: str | None = None) -> Operator:
    """f ↦ its derivative of that order; with respect to ln s where `X` has `log=True`."""
    X = _interval(X, "derivative")
    return Derivative(X, X, as_count(order, "the order of a derivative"), name=name)


def evaluation(X: Space, t: ArrayLike | Points, *, name: str | None = None) -> Operator:
    """f ↦ (f(t₁), …, f(tₙ)), into `Points(t)`."""
    X = _interval(X, "evaluation")
    points = t if isinstance(t, Points) else Points(t)
    if points.dimension:
        raise SpaceError(f"cannot evaluate a function in {X} at {points}")
    X.inside(points.t)
    return Evaluation(X, points, name=name)


def functional(g: VectorLike, X: Space, *, name: str | None = None) -> Operator:
    """f ↦ ⟨f, g⟩, into `Euclidean(1)`."""
    return columns([g], X, name=name).H


def columns(vectors: Iterable[VectorLike], Y: Space, *, name: str | None = None) -> Operator:
    """Coefficients to their combination of `vectors`: baselines, offsets, controls."""
    Y = as_space(Y, "Y")
    if isinstance(vectors, Vector) or not isinstance(vectors, Iterable):
        raise DataError("columns needs a list of vectors, as in columns([1, lambda t: t], Y)")
    if getattr(vectors, "ndim", None) == 2:  # a design matrix or a data frame
        table = as_array(vectors, "the columns")
        vectors = table.T if isinstance(Y, Finite) and len(table) == Y.size else table
    elements = tuple(as_vector(v, Y, f"column {i}") for i, v in enumerate(vectors))
    if not elements:
        raise DataError("columns needs at least one vector")
    return Columns(Euclidean(len(elements)), Y, elements, name=name)


def matrix(
    M: ArrayLike, X: Space | None = None, Y: Space | None = None, *, name: str | None = None
) -> Operator:
    """The array `M` acting on values, from `X` to `Y`. Each is Euclidean unless given."""
    if scipy.sparse.issparse(M):
        raise DataError("matrix takes a dense array; pass M.toarray()")
    array = as_array(M, "the matrix")
    if array.ndim != 2:
        raise DataError(f"the matrix must have two axes, but its shape is {array.shape}")
    rows, width = array.shape
    X, Y = Euclidean(width) if X is None else X, Euclidean(rows) if Y is None else Y
    if not (isinstance(X, Finite) and isinstance(Y, Finite) and (Y.size, X.size) == array.shape):
        raise SpaceError(f"a {rows} × {width} matrix cannot map {X} to {Y}")
    return Matrix(X, Y, array, name=name)


def identity(X: Space, *, name: str | None = None) -> Operator:
    """f ↦ f."""
    return Identity(as_space(X, "X"), X, name=name)


def zero(X: Space, Y: Space | None = None, *, name: str | None = None) -> Operator:
    """f ↦ 0, from `X` to `Y` (default `X`)."""
    return Zero(as_space(X, "X"), as_space(X if Y is None else Y, "Y"), name=name)


def block(rows: Sequence[Sequence[Operator | int | None]], *, name: str | None = None) -> Operator:
    """A matrix of operators between direct sums. `None` or 0 stands for a zero block."""
    shaped = isinstance(rows, Sequence) and all(isinstance(row, Sequence) for row in rows)
    if not shaped or len({len(row) for row in rows}) != 1 or not rows[0]:
        raise DataError("block needs rows of equal length, as in block([[A, B], [C, D]])")
    for entry in (entry for row in rows for entry in row):
        if not isinstance(entry, Operator) and entry is not None and as_scalar(entry) != 0:
            raise DataError(f"a block must be an operator, None or 0, not {entry!r:.40}")
    codomains = [_shared(row, "codomain", f"row {i}") for i, row in enumerate(rows)]
    domains = [
        _shared(column, "domain", f"column {j}") for j, column in enumerate(zip(*rows, strict=True))
    ]
    filled = tuple(
        tuple(
            e if isinstance(e, Operator) else Zero(X, Y) for e, X in zip(row, domains, strict=True)
        )
        for row, Y in zip(rows, codomains, strict=True)
    )
    return Block(direct_sum(*domains), direct_sum(*codomains), filled, name=name)


def _shared(entries: Sequence[object], side: str, where: str) -> Space:
    spaces: list[Space] = [getattr(entry, side) for entry in entries if isinstance(entry, Operator)]
    if not spaces:
        raise SpaceError(f"{where} of the block holds no operator; write zero(X, Y) in it")
    for space in spaces[1:]:
        require_match(spaces[0], space, f"build {where} of the block, whose {side}s differ")
    return spaces[0]


def _kernel(k: KernelLike, X: L2 | Finite, Y: L2 | Finite) -> Function:
    if isinstance(k, Matern):
        if X.dimension != Y.dimension:
            raise SpaceError(f"there is no distance between a point of {X} and one of {Y}")
        k = k.between(X.dimension)
    return as_function(k, (Y.dimension, X.dimension), "the kernel")


def _located(space: Space, what: str) -> L2 | Finite:
    space = as_space(space, what)
    if not isinstance(space, L2 | Finite):
        raise SpaceError(f"{what} must have locations, and {space} has none; use block([...])")
    return space


def _interval(space: Space, operator: str) -> L2:
    if not isinstance(space, L2):
        raise SpaceError(f"{operator} acts on a space of functions, such as L2(0, 1), not {space}")
    return space
