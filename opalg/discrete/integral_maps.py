"""Integral operators that need no matrix: between finite spaces, and in several variables."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial, reduce
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy

from opalg.algebra.constructors import periods_of
from opalg.algebra.operators import Integral
from opalg.arrays import EPSILON, Array
from opalg.discrete import maps
from opalg.discrete.basis import ALL, FiniteBasis
from opalg.discrete.kernel import BoundKernel, refuse_values
from opalg.discrete.separated import Separated, by_lags
from opalg.errors import DataError, LimitError
from opalg.kernels.derived import mirrored
from opalg.spaces import L2, Box, Finite, Grid, Points, grid_points
from opalg.spaces.lattice import Lattice
from opalg.tracing import Function, Opaque

if TYPE_CHECKING:
    from opalg.discrete.lowering import Lowering

_WORTH_AN_FFT = 1 << 18  # entries
_MOST_POINT_PAIRS = 5e11
_MOST_PAIRS, _MOST_UNTRACED_PAIRS = 4e9, 3e7  # of nodes, while a basis is being refined
_FEW_READINGS = 2000


def is_toeplitz(kernel: BoundKernel, Y: Finite, X: Finite) -> bool:
    """Whether the kernel is a convolution between large grids of one spacing, to its tolerance."""
    if not kernel.stationary or X.size * Y.size < _WORTH_AN_FFT or not (Y.lattice and X.lattice):
        return False
    down, across = Y.lattice, X.lattice
    shifts = down.jitter + across.jitter + np.abs(down.step - across.step) * down.shape
    rounding = 32 * EPSILON * (np.abs(down.origin) + np.abs(across.origin) + down.step * down.shape)
    if (shifts > across.step / 100).any():
        return False
    for axis, lags in enumerate(_lags(down, across)):
        if shifts[axis] > rounding[axis]:  # what would moving the locations to the grid change?
            t = np.outer(np.append(lags, lags + shifts[axis]), np.eye(len(shifts))[axis])
            t = t if X.dimension else t[:, 0]
            on, off = np.split(kernel.function.table(t, np.zeros_like(t[:1])), 2)
            if not np.abs(on - off).sum() < kernel.tol * np.abs(on).sum():
                return False
    return True


def between_points(kernel: BoundKernel, Y: Finite, X: Finite) -> Any:
    """By FFT where that is possible, and else by fused sums."""
    even = is_toeplitz(kernel, Y, X)
    plain = _by_fft(kernel, Y, X) if even else by_sums(kernel, Y.locations, X.locations)
    if X.weights is None and Y.weights is None:
        return plain
    return maps.diagonal(Y.root_weights) @ plain @ maps.diagonal(X.root_weights)


def from_box(lowering: Lowering, node: Integral) -> Any:
    """Where the domain or the codomain is a space of several variables."""
    X, Y, kernel = node.domain, node.codomain, lowering.bind(node)
    on_axes = isinstance(Y, Grid) and len(Y.factors) == Y.dimension == X.dimension
    if (
        isinstance(X, Box)
        and (on_axes or X == Y)
        and (found := _on_a_torus(lowering, kernel, X, Y))
    ):
        return found
    if isinstance(X, Box) and X.dimension == Y.dimension and (parts := _separated(lowering, node)):
        lowering.admit(parts.error)
        return _sum_of_products(lowering, parts, Y, X)
    (down, left), (across, right) = _nodes(lowering, Y), _nodes(lowering, X)
    most = _MOST_UNTRACED_PAIRS if isinstance(node.kernel, Opaque) else _MOST_PAIRS
    if down.size * across.size > most and not (
        lowering.backend.size or is_toeplitz(kernel, down, across)
    ):
        raise LimitError(f"the limit is {most:.0e} pairs of nodes")
    return (
        left.H
        @ between_points(lowering.bind(Integral(across, down, node.kernel)), down, across)
        @ right
    )


def _on_a_torus(lowering: Lowering, kernel: BoundKernel, X: Box, Y: Any) -> Any:
    basis = lowering.tensor_basis(X)
    square = lowering.backend.on_a_torus(kernel, basis)
    if square is None or X == Y:
        return square
    pairs = list(zip(basis.axes, (factor.locations for factor in Y.factors), strict=True))
    if not all(axis.space.a <= t.min() and t.max() <= axis.space.b for axis, t in pairs):
        return None
    samplers = maps.kronecker([axis.sampler(t) for axis, t in pairs])
    return maps.chained([maps.diagonal(Y.root_weights), samplers, square])


def _lags(down: Lattice, across: Lattice) -> list[Array]:
    axes = zip(down.origin - across.origin, across.step, down.shape, across.shape, strict=True)
    return [start + np.arange(1 - width, height) * step for start, step, height, width in axes]


def _by_fft(kernel: BoundKernel, Y: Finite, X: Finite) -> Any:
    down, across = Y.lattice, X.lattice
    assert down
    assert across
    lags, starts = _lags(down, across), [1 - width for width in across.shape]
    for axis, own in enumerate(lags if kernel.samples else ()):  # beyond them it is zero
        assert kernel.samples
        first, last = np.searchsorted(own, kernel.samples.knots(axis)[[0, -1]]) + np.array([-2, 2])
        first = min(max(first, 0), len(own) - 1)
        lags[axis], starts[axis] = own[first:last], starts[axis] + first
    t = grid_points(lags) if X.dimension else lags[0]
    table = kernel.function.table(t, origin := np.zeros_like(t[:1]))
    if not np.isfinite(table).all():
        refuse_values(table, t, origin)
    between = maps.toeplitz(table.reshape(*map(len, lags), 1, 1), down.shape, across.shape, starts)
    return maps.chained([*_picking(down), between, *(A.H for A in _picking(across))])


def _picking(lattice: Lattice) -> list[Any]:
    """The map from the nodes of a lattice to its locations, unless they are the same."""
    if lattice.nodes is None:
        return []
    return [
        maps.as_map(scipy.sparse.eye_array(math.prod(lattice.shape), format="csr")[lattice.nodes])
    ]


def by_sums(kernel: BoundKernel, t: Array, s: Array) -> Any:
    """The table of the kernel between these locations, evaluated whenever it is applied."""
    if len(t) * len(s) > _MOST_POINT_PAIRS:
        raise LimitError(
            f"the kernel would be summed over {len(t) * len(s):.1e} pairs, and the limit is "
            f"{_MOST_POINT_PAIRS:.0e}; a convolution between evenly spaced locations has none"
        )
    dtype = kernel.function.table(t[:1], s[:1]).dtype
    forward = partial(_sums, kernel.function, t, s, kernel.compiled)
    backward = partial(_sums, mirrored(kernel.function), s, t, kernel.compiled)
    return maps.Map((len(t), len(s)), dtype, forward, backward)


def _sums(kernel: Function, t: Array, s: Array, compiled: bool, x: Array) -> Array:
    with np.errstate(invalid="ignore"):
        sums = kernel.sums(t, s, x[:, 0] if x.shape[1] == 1 else x, compiled).reshape(len(t), -1)
    if not np.isfinite(sums).all():
        where = t[np.argmin(np.isfinite(sums).all(axis=1))]
        raise DataError(f"the kernel is NaN or infinite at t = {where}, for some s")
    return sums


def _nodes(lowering: Lowering, space: L2 | Box | Finite) -> tuple[Finite, Any]:
    """The nodes of a rule for the space, and the map from its coordinates to theirs."""
    if isinstance(space, Finite):
        return space, maps.diagonal(np.ones(space.size))
    if isinstance(space, Box):
        return (basis := lowering.tensor_basis(space)).nodes, basis.to_nodes
    nodes = Points(*lowering.basis(space).rule())
    return nodes, maps.diagonal(nodes.root_weights) @ lowering.basis(space).sampler(nodes.t)


def _separated(lowering: Lowering, node: Integral) -> Separated | None:
    X, Y, kernel, survey = node.domain, node.codomain, lowering.bind(node), lowering.survey
    assert isinstance(X, Box)
    if factors := kernel.factors:
        return Separated([[factor] for factor in factors], [[np.ones(1)] * len(factors)])
    scattered = isinstance(Y, Points) and (survey.tol > 1e-6 or Y.size > _FEW_READINGS)
    if scattered or not kernel.stationary:
        return None
    spans = []
    for side in (Y, X):
        if isinstance(side, Box):
            spans.append([(x.a, x.b) for x in lowering.tensor_basis(side).space.factors])
        else:
            assert isinstance(side, Finite)
            spans.append([(x.min(), x.max()) for x in side.locations.T])
    ranges = tuple((t[0] - s[1], t[1] - s[0]) for t, s in zip(*spans, strict=True))
    return survey.once(
        (node.kernel, ranges), lambda: by_lags(kernel, ranges, periods_of(X), survey.tol)
    )


def _sum_of_products(lowering: Lowering, parts: Separated, Y: L2 | Box | Finite, X: Box) -> Any:
    by_axis = isinstance(Y, Box | Grid) and len(Y.factors) == X.dimension
    targets: Sequence[Any] = Y.factors if by_axis else list(map(Points, Y.locations.T))  # type: ignore[union-attr]
    stacks = [
        [_along_axis(lowering, Integral(source, target, kernel)) for kernel in kernels]
        for source, target, kernels in zip(X.factors, targets, parts.kernels, strict=True)
    ]
    if all(isinstance(A, maps.Circulant) and A.column is not None for own in stacks for A in own):
        columns = [np.array([A.column.ravel() for A in own]) for own in stacks]
        products = (reduce(np.multiply.outer, map(np.dot, term, columns)) for term in parts.terms)
        column = np.asarray(sum(products))
        return maps.Circulant(column[..., np.newaxis, np.newaxis], column.shape, column.shape)
    if all(len(own) == 1 for own in stacks) and by_axis:
        weight = sum(math.prod(map(np.sum, term)) for term in parts.terms)
        return weight * maps.kronecker([own[0] for own in stacks])
    arrays = [np.array([maps.as_dense(A) for A in own]) for own in stacks]
    join = maps.kronecker if by_axis else maps.row_by_row
    terms = [
        join([np.tensordot(c, A, 1) for c, A in zip(term, arrays, strict=True)])
        for term in parts.terms
    ]
    total = maps.added(terms)
    return total if by_axis else maps.diagonal(Y.root_weights) @ total  # type: ignore[union-attr]


def _along_axis(lowering: Lowering, node: Integral) -> Any:
    X, Y = node.domain, node.codomain
    assert isinstance(X, L2)
    rows = FiniteBasis(Y, ALL) if isinstance(Y, Finite) else lowering.basis(Y)
    kernel = lowering.bind(node)
    found = lowering.backend.implicit(kernel, rows, lowering.basis(X))
    return lowering.backend.assemble(kernel, rows, lowering.basis(X)) if found is None else found
