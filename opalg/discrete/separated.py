"""A kernel of several variables as a sum of products of kernels of one.

Each of those is integrated as exactly as any kernel of one variable, so a kink or a singularity
at t = s costs no digits. A product is one term. Any other g(t − s) is interpolated on a grid of
lags that is refined where g needs it, and compressed by a singular value decomposition.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.polynomial.chebyshev import chebval

from opalg import interruptible
from opalg.arrays import Array, scattered
from opalg.discrete.gauss import checked_rule, composite_rule
from opalg.discrete.kernel import BoundKernel
from opalg.errors import ConvergenceError
from opalg.kernels.derived import short_way_round
from opalg.kernels.features import Described, Features, Line, features
from opalg.kernels.singularities import approach, leading_power
from opalg.spaces import grid_points
from opalg.tracing import Function, Opaque

_RULE = checked_rule(20, 1e-7)
_ORDER = len(_RULE.nodes)
_MOST_CELLS = {2: 140, 3: 48}


class Separated(NamedTuple):
    """Σ over `terms` of Π over the axes i of Σᵣ term[i][r] kernels[i][r], to a relative `error`."""

    kernels: Sequence[Sequence[Function]]
    terms: Sequence[Sequence[Array]]
    error: float = 0.0


@dataclass(frozen=True, eq=False)
class _Piecewise(Described):
    """A function of t − s, by its Chebyshev coefficients in each cell between `edges`."""

    edges: Array
    coefficients: Array
    period: float | None

    def __call__(self, t: Array, s: Array) -> Array:
        u = short_way_round(t - s, self.period).clip(self.edges[0], self.edges[-1])
        cells = np.searchsorted(self.edges[1:-1], u)
        x = (u - self.edges[cells]) * (2 / np.diff(self.edges))[cells] - 1
        return np.asarray(chebval(x, self.coefficients[:, cells], tensor=False))

    def features(self, axis: int) -> Features:
        lags = np.add.outer(self.edges, [-self.period, 0, self.period] if self.period else 0)
        kinks = frozenset(Line(-1.0, 1.0, lag) for lag in lags.ravel().tolist())
        return Features(kinks, stationary=True, tame=True)


def by_lags(
    kernel: BoundKernel,
    ranges: Sequence[tuple[float, float]],
    periods: Sequence[float | None],
    tol: float,
) -> Separated | None:
    """For lags within these `ranges`. None where g is rough along more than a few lines."""
    _require_convergence(kernel, ranges)
    periods = [_if_kept(kernel, ranges, *axis) for axis in enumerate(periods)]
    ranges = [(-P / 2, P / 2) if P else span for span, P in zip(ranges, periods, strict=True)]
    edges = _refined(kernel, [_first_edges(kernel, *axis) for axis in enumerate(ranges)], tol)
    if edges is None:
        return None
    rules = [_flat_rule(own, _ORDER) for own in edges]
    kernels, pivots, scalings, error = [], [], [], 0.0
    for axis, (nodes, weights) in enumerate(rules):
        fibres, across = _fibres(kernel, edges, axis, nodes, _ORDER if len(edges) == 2 else 6)
        # Weighted so that a narrow cell counts for its small share, but is not lost.
        root = weights[:, np.newaxis] ** 0.75
        triangle = interruptible.qr((root * fibres * across**0.75).T, mode="r")
        left, values, _ = interruptible.svd(np.asarray(triangle).T, full_matrices=False)
        rank = max(int((values > max(tol / 10, 1e-14) * values[0]).sum()), 1)
        error = max(error, values[rank:].max(initial=0) / (values[0] or 1))
        pivots.append(_pivots(left[:, :rank]))
        scalings.append(np.linalg.inv(left[pivots[-1], :rank]) * root[pivots[-1]].T)
        columns = (left[:, :rank] / root).T.reshape(rank, -1, _ORDER)
        pieces = (
            _Piecewise(edges[axis], _RULE.chebyshev @ column.T, periods[axis]) for column in columns
        )
        kernels.append([Opaque((0, 0), piece) for piece in pieces])
    core = _table(kernel, [nodes[own] for (nodes, _), own in zip(rules, pivots, strict=True)])
    for scaling in scalings:  # each acts on the first axis, which then goes last
        core = np.tensordot(core, scaling, (0, 1))
    return Separated(kernels, list(_terms(core, 1e-2 * tol * np.abs(core).max())), error)


def _require_convergence(kernel: BoundKernel, ranges: Sequence[tuple[float, float]]) -> None:
    lags = np.outer(approach(np.zeros(1), np.ones(1), 1), np.ptp(ranges, axis=1))
    power = leading_power(kernel.table(lags, np.zeros_like(lags[:1]))[:, 0])
    if power <= -len(ranges) and all(low <= 0 <= high for low, high in ranges):
        raise ConvergenceError(
            f"the integral diverges: the kernel is singular like the power {power:g} of the "
            f"distance, and only a power above -{len(ranges)} can be integrated"
        )


def _if_kept(
    kernel: BoundKernel, ranges: Sequence[tuple[float, float]], axis: int, period: float | None
) -> float | None:
    """The period of an axis, if g has it too."""
    if period is None or max(np.abs(ranges[axis])) > 1.5 * period:
        return None
    lags = [np.append(0, low + (high - low) * scattered(7)) for low, high in ranges]
    lags[axis] = period * scattered(2048)
    ahead = _table(kernel, lags)
    lags[axis] -= period
    return (
        period if np.allclose(_table(kernel, lags), ahead, 0, 1e-12 * np.abs(ahead).max()) else None
    )


def _first_edges(kernel: BoundKernel, axis: int, span: tuple[float, float]) -> Array:
    """A peak at the lag 0 is closed in on from the start, or every cell might step over it."""
    own = features(kernel.function, axis)
    knots = own.samples.knots(axis) if own.samples else np.empty(0)
    lags = [line.c for line in own.kinks | own.ridges if line.a == -line.b]
    near = np.outer([-1, 1], np.ptp(span) * 8.0 ** -np.arange(1, 3)).ravel()
    edges = np.unique([*span, 0, *knots, *lags, *near])
    return edges[(span[0] <= edges) & (edges <= span[1])]


def _refined(kernel: BoundKernel, edges: list[Array], tol: float) -> list[Array] | None:
    """Cells in which g is a polynomial, but for the share `tol` of the integral of its size."""
    for _ in range(200):
        before = list(edges)
        for axis, own in enumerate(before):
            if len(own) > _MOST_CELLS.get(len(edges), 0):
                return None
            low, high = own[:-1], own[1:]
            samples = _RULE.samples(low, high)
            fibres, across = _fibres(kernel, edges, axis, samples.ravel(), 4)
            if not np.isfinite(fibres).all():
                return None
            values = fibres.reshape(*samples.shape, -1) * across
            masses = np.abs(values[:, 1:-1]).sum(axis=2) @ _RULE.weights * (high - low) / 2
            misfits = np.abs(_RULE.check @ values).sum(axis=2).max(axis=1) * (high - low)
            rough = misfits > max(tol, 1e-12) * masses.sum()
            shares = np.select([low == 0, high == 0], [0.25, 0.75], 0.5)
            edges[axis] = np.union1d(own, (low + shares * (high - low))[rough])
        if list(map(len, edges)) == list(map(len, before)):
            return edges
    return None


def _flat_rule(edges: Array, order: int) -> tuple[Array, Array]:
    nodes, weights = composite_rule(edges, order)
    return nodes.ravel(), weights.ravel()


def _fibres(
    kernel: BoundKernel, edges: Sequence[Array], axis: int, lags: Array, order: int
) -> tuple[Array, Array]:
    """g at `lags` along one axis, down, and at a rule in the others, across; and its weights."""
    nodes, weights = map(list, zip(*(_flat_rule(own, order) for own in edges), strict=True))
    nodes[axis], weights[axis] = lags, np.ones(1)
    table = np.moveaxis(_table(kernel, nodes), axis, 0).reshape(len(lags), -1)
    return table, reduce(np.kron, weights)


def _table(kernel: BoundKernel, lags: Sequence[Array]) -> Array:
    origin = np.zeros((1, len(lags)))
    return kernel.table(grid_points(lags), origin).reshape([len(own) for own in lags])


def _pivots(columns: Array) -> Array:
    """Rows from which the columns are stably interpolated."""
    return np.asarray(scipy.linalg.qr(columns.T, mode="r", pivoting=True)[1][: columns.shape[1]])


def _terms(core: Array, negligible: float) -> Iterator[tuple[Any, ...]]:
    """Outer products of vectors that add up to the array."""
    if core.ndim == 2:
        left, values, right = interruptible.svd(core, full_matrices=False)
        count = max(int((values > negligible).sum()), 1)
        yield from zip((left * values).T[:count], right[:count], strict=True)
    else:
        for unit, part in zip(np.eye(len(core)), core, strict=True):
            yield from ((unit, *term) for term in _terms(part, negligible))
