"""The public ways to make an operator. Each checks its arguments and computes nothing."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import scipy
from numpy.typing import ArrayLike

from opalg.algebra.captured import capture
from opalg.algebra.operators import (
    Block,
    Columns,
    Derivative,
    Evaluation,
    External,
    Identity,
    Kron,
    Matrix,
    Multiplication,
    Operator,
    Sparse,
    Zero,
)
from opalg.algebra.pending import pending
from opalg.algebra.vectors import Vector, VectorLike, as_vector
from opalg.arrays import as_array, as_count, as_scalar
from opalg.chunks import Chunks
from opalg.errors import DataError, SpaceError
from opalg.spaces import (
    L2,
    Box,
    Euclidean,
    Finite,
    Grid,
    Points,
    Space,
    as_space,
    components,
    direct_sum,
    require_match,
    tensor,
)


def multiplication(m: VectorLike, X: Space, *, name: str | None = None) -> Operator:
    """f ↦ m f, point by point.

    Examples:
        >>> print(f"{(oa.multiplication(np.square, oa.L2(0, 1)) @ 4)(0.5):.6f}")
        1.000000
    """
    X = located(X, "X")
    if later := pending(multiplication, (m, X), X, X, name):
        return later
    return Multiplication(X, X, as_vector(m, X, "the multiplier"), name=name)


def derivative(X: Space, order: int = 1, *, name: str | None = None) -> Operator:
    """f ↦ its derivative of that order; with respect to ln s where `X` has `log=True`.

    Examples:
        >>> print(f"{(oa.derivative(oa.L2(0, 1), 2) @ np.cos)(0):.6f}")
        -1.000000
    """
    if not isinstance(X, L2):
        raise SpaceError(f"derivative acts on functions of one variable, not {X}; see gradient")
    return Derivative(X, X, as_count(order, "the order of a derivative"), name=name)


def gradient(X: Space, *, name: str | None = None) -> Operator:
    """f ↦ its derivative along each axis, in a direct sum.

    On values at locations along each axis, such as pixels, it takes divided differences.

    Examples:
        >>> print(np.asarray(oa.gradient(oa.Points([0, 1, 3])) @ [0, 2, 3]))
        [2.  0.5]
    """
    axes = components(located(X, "X")) or (X,)
    rows = []
    for index, axis in enumerate(axes):
        slope = derivative(axis) if isinstance(axis, L2) else _differences(axis)
        factors = (*map(identity, axes[:index]), slope, *map(identity, axes[index + 1 :]))
        rows.append([kron(*factors)])
    return block(rows, name=name) if len(rows) > 1 else replace(rows[0][0], name=name)


def _differences(axis: Space) -> Operator:
    assert isinstance(axis, Finite)
    order = np.argsort(axis.locations, axis=0)
    t, weights = axis.locations[order], axis.root_weights[order] ** 2
    if axis.dimension or axis.size < 2 or not np.diff(t).all():
        raise SpaceError(f"gradient needs distinct locations along each axis, unlike {axis}")
    picks = scipy.sparse.eye_array(axis.size, format="csr")[order]
    slopes = scipy.sparse.diags_array(1 / np.diff(t)) @ (picks[1:] - picks[:-1])
    return Sparse.of(axis, Points((t[1:] + t[:-1]) / 2, (weights[1:] + weights[:-1]) / 2), slopes)


def evaluation(X: Space, t: ArrayLike | Space, *, name: str | None = None) -> Operator:
    """f ↦ (f(t₁), …, f(tₙ)), into `Points(t)`. `t` may be `Points`, or a tensor product of them.

    Examples:
        >>> print(np.asarray(oa.evaluation(oa.L2(0, 3), [1, 2]) @ np.square))
        [1. 4.]
    """
    if not isinstance(X, L2 | Box):
        raise SpaceError(f"evaluation acts on a space of functions, such as L2(0, 1), not {X}")
    points = t if isinstance(t, Finite) else Points(cast(ArrayLike, t))
    if points.dimension != X.dimension:
        raise SpaceError(f"cannot evaluate a function in {X} at {points}")
    if isinstance(points, Grid) and len(points.factors) == X.dimension:
        return kron(*map(evaluation, components(X), points.factors), name=name)
    inside = X.inside(points.locations)
    if any(periods_of(X)) and not np.allclose(inside, points.locations, rtol=1e-12, atol=0):
        if isinstance(points, Points) and points.chunks:
            raise DataError(
                f"locations that Dask holds must lie in {X}; take them modulo its period"
            )
        wrapped = Points(inside, points.weights)
        relabel = Sparse.of(wrapped, points, scipy.sparse.eye_array(points.size))
        return replace(relabel @ Evaluation(X, wrapped), name=name)
    return Evaluation(X, points, name=name)


def functional(g: VectorLike, X: Space, *, name: str | None = None) -> Operator:
    """f ↦ ⟨f, g⟩, into `Euclidean(1)`.

    Examples:
        >>> print(f"{(oa.functional(1, oa.L2(0, np.pi)) @ np.sin)[0]:.6f}")
        2.000000
    """
    X = as_space(X, "X")
    return columns([g if capture(g)[1] else as_vector(g, X, "g")], X, name=name).H


def columns(vectors: Iterable[VectorLike], Y: Space, *, name: str | None = None) -> Operator:
    """Coefficients to their combination of `vectors`: baselines, offsets, controls.

    c ↦ Σ cᵢ vᵢ.

    Examples:
        >>> print(np.asarray(oa.columns([1, lambda t: t], oa.Points([0, 1, 2])) @ [5, 2]))
        [5. 7. 9.]
    """
    Y = as_space(Y, "Y")
    if isinstance(vectors, Vector) or not isinstance(vectors, Iterable):
        raise DataError("columns needs a list of vectors, as in columns([1, lambda t: t], Y)")
    if (held := Chunks.of(vectors, "the columns")) and held.ndim == 2:
        vectors = list(held.array.T)
    elif getattr(vectors, "ndim", None) == 2:  # a design matrix or a data frame
        table = as_array(vectors, "the columns")
        vectors = table.T if isinstance(Y, Finite) and len(table) == Y.size else table
    vectors = list(vectors)
    if vectors and (later := pending(columns, (vectors, Y), Euclidean(len(vectors)), Y, name)):
        return later
    elements = tuple(as_vector(v, Y, f"column {i}") for i, v in enumerate(vectors))
    if not elements:
        raise DataError("columns needs at least one vector")
    return Columns(Euclidean(len(elements)), Y, elements, name=name)


def matrix(
    M: Any, X: Space | None = None, Y: Space | None = None, *, name: str | None = None
) -> Operator:
    """`M` acting on values, from `X` to `Y`. Each is Euclidean unless given.

    `M` is an array, a sparse array, or an operator with `matvec` and `rmatvec`, such as SciPy's
    or PyLops's. Arrays are copied.

    (Af)ᵢ = Σⱼ Mᵢⱼ fⱼ, whatever the weights of the spaces. The adjoint takes them into account.

    Examples:
        >>> A = oa.matrix([[1, 2]], oa.Euclidean(2, weights=[1, 4]))
        >>> print(np.asarray(A.H @ [1]))
        [1.  0.5]
    """
    if (rows := Chunks.of(M, "the matrix")) and rows.ndim == 2:
        return _partitioned_matrix(rows, X, Y, name)
    sparse, external = scipy.sparse.issparse(M), hasattr(M, "matvec")
    symbolic = not (sparse or external) and capture(M)[1]
    M = M if sparse or external else np.array(M) if symbolic else as_array(M, "the matrix")
    if len(M.shape) != 2:
        raise DataError(f"the matrix must have two axes, but its shape is {M.shape}")
    height, width = M.shape
    X, Y = Euclidean(width) if X is None else X, Euclidean(height) if Y is None else Y
    if not (
        isinstance(X, Finite) and isinstance(Y, Finite) and (Y.size, X.size) == (height, width)
    ):
        raise SpaceError(f"a {height} × {width} matrix cannot map {X} to {Y}")
    if symbolic and (later := pending(matrix, (M, X, Y), X, Y, name)):
        return later
    if sparse:
        csr = scipy.sparse.csr_array(M, dtype=np.result_type(M.dtype, float), copy=True)
        csr.sum_duplicates()
        if csr.nnz:
            as_array(csr.data, "the stored entries of the matrix")
        return Sparse.of(X, Y, csr, name)
    return External(X, Y, M, name=name) if external else Matrix(X, Y, M, name=name)


def _partitioned_matrix(M: Chunks, X: Space | None, Y: Space | None, name: str | None) -> Operator:
    import dask.array

    X = Euclidean(M.shape[1]) if X is None else X
    Y = Points(dask.array.arange(len(M), chunks=M.array.chunks[0][0] or -1)) if Y is None else Y
    fits = isinstance(X, Finite) and isinstance(Y, Points) and (Y.size, X.size) == M.shape
    if not (fits and Y.chunks):  # type: ignore[attr-defined]
        raise SpaceError(f"a Dask array of shape {M.shape} cannot map {X} to {Y}")
    return Matrix(X, Y, M, name=name)  # type: ignore[arg-type]


def identity(X: Space, *, name: str | None = None) -> Operator:
    """f ↦ f.

    Examples:
        >>> print(np.asarray(oa.identity(oa.Euclidean(2)) @ [3, 4]))
        [3. 4.]
    """
    return Identity(as_space(X, "X"), X, name=name)


def zero(X: Space, Y: Space | None = None, *, name: str | None = None) -> Operator:
    """f ↦ 0, from `X` to `Y` (default `X`).

    Examples:
        >>> print(np.asarray(oa.zero(oa.Euclidean(2), oa.Euclidean(1)) @ [3, 4]))
        [0.]
    """
    return Zero(as_space(X, "X"), as_space(X if Y is None else Y, "Y"), name=name)


def block(rows: Sequence[Sequence[Operator | int | None]], *, name: str | None = None) -> Operator:
    """A matrix of operators between direct sums. `None` or 0 stands for a zero block.

    [[A, B], [C, D]] takes (f, g) to (Af + Bg, Cf + Dg).

    Examples:
        >>> A = oa.matrix([[2]])
        >>> print(np.asarray(oa.block([[A, A], [None, A]]) @ [1, 3]))
        [8. 6.]
    """
    shaped = isinstance(rows, Sequence) and all(isinstance(row, Sequence) for row in rows)
    if not shaped or len({len(row) for row in rows}) != 1 or not rows[0]:
        raise DataError("block needs rows of equal length, as in block([[A, B], [C, D]])")
    for entry in (entry for row in rows for entry in row):
        if (
            not isinstance(entry, Operator)
            and entry is not None
            and as_scalar(entry, "a block") != 0
        ):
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


def kron(*operators: Operator, name: str | None = None) -> Operator:
    """A ⊗ B ⊗ …, between tensor products. A acts along the first axis.

    Examples:
        >>> A = oa.kron(oa.matrix([[1, 0], [1, 1]]), oa.identity(oa.Euclidean(2)))
        >>> print(np.ravel(A @ [1, 2, 3, 4]))
        [1. 2. 4. 6.]
    """
    if not operators or not all(isinstance(operator, Operator) for operator in operators):
        raise DataError("kron needs operators; wrap an array in matrix(...)")
    if len(operators) == 1:
        return operators[0]
    domain = tensor(*(operator.domain for operator in operators))
    codomain = tensor(*(operator.codomain for operator in operators))
    return Kron(domain, codomain, operators, name=name)


def located(space: Space, what: str) -> L2 | Box | Finite:
    """`space` itself, once its elements are known to have values at locations."""
    space = as_space(space, what)
    if not isinstance(space, L2 | Box | Finite):
        raise SpaceError(f"{what} must have locations, and {space} has none; use block([...])")
    return space


def periods_of(space: L2 | Box | Finite) -> tuple[float | None, ...]:
    """The period along each axis, or None where there is none."""
    if isinstance(space, Finite):
        return (None,) * (space.dimension or 1)
    axes = space.factors if isinstance(space, Box) else (space,)
    return tuple(axis.b - axis.a if axis.periodic else None for axis in axes)
