"""Learn from its values what a kernel's formula does not say, or what has no formula."""

import itertools
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from opalg.algebra.operators import Integral
from opalg.arrays import Array, scattered
from opalg.discrete.gauss import checked_rule
from opalg.discrete.kernel import BoundKernel
from opalg.discrete.linalg import require_positive
from opalg.discrete.resolve import probe_fractions, rough_places
from opalg.discrete.slices import Slices
from opalg.errors import ConvergenceError
from opalg.kernels.features import DIAGONAL, Line, features
from opalg.kernels.singularities import mended, strongest_power, suspects, witnesses
from opalg.spaces import L2, Box, Finite
from opalg.tracing import Function, Opaque

_MOST_KINKS = 12  # on one slice


def require_convergence(node: Integral, known: BoundKernel) -> float:
    """Raise if the integral diverges. Gives the strongest power that the kernel follows."""
    assert isinstance(node.domain, L2)
    shape = features(node.kernel)._replace(kinks=known.lines)
    power = strongest_power(node.kernel, shape, node.domain, node.codomain)
    if power <= -1:
        raise ConvergenceError(
            f"the integral of {node!r} diverges: the kernel is singular like the power {power:g} "
            "of the distance to a line, and only a power above -1 can be integrated"
        )
    return power


def with_singularities(node: Integral, known: BoundKernel) -> BoundKernel:
    """`known`, marked as singular or with its 0/0 mended. A divergent integral raises."""
    X, Y = node.domain, node.codomain
    assert isinstance(X, L2)
    shape = features(node.kernel)._replace(kinks=known.lines)
    if shape.tame:
        return known
    power = require_convergence(node, known)
    bulk = 2 * float(np.ptp(X.spread([0.25, 0.75])))
    t, s, sides = suspects(shape, X, witnesses(Y))
    low, high = np.sort([s, s + sides * 1e-4 * bulk], axis=0).clip(X.a, X.b)
    if not power and len(t):
        rule = checked_rule(16, 1e-7)
        values = node.kernel.table(t, rule.samples(low, high))[..., np.newaxis]
        typical = np.abs(node.kernel.table(t, X.spread(scattered(16))))
        scale = max(np.abs(x).max(initial=0, where=np.isfinite(x)) for x in (values, typical))
        if (rule.misfit(values, low, high) <= 1e-13 * scale).all():
            return known
        if (whole := mended(node.kernel, witnesses(X), bulk)) is not None:
            return replace(known, function=whole, lines=known.lines | {DIAGONAL})
    lines = frozenset() if Y.dimension else shape.ridges | {DIAGONAL}
    return replace(known, lines=known.lines | lines, singular=True)


def with_diagonal(node: Integral, known: BoundKernel) -> BoundKernel:
    """`known`, with its 0/0 mended where it is sampled at equal locations."""
    X = node.domain
    if features(node.kernel).tame:
        return known
    t = witnesses(X)
    extent = np.ptp(X.locations if isinstance(X, Finite) else t, axis=0).max()
    return replace(known, function=mended(node.kernel, t, float(extent) or 1) or node.kernel)


def check_claim(node: Integral, known: BoundKernel) -> None:
    """Test a covariance that will have no matrix, on a sample of its locations."""
    assert isinstance(node.domain, Box | Finite)
    t = witnesses(node.domain, scattered(300))
    table = known.table(t, t)
    if np.isfinite(table).all():
        require_positive(table, f"the covariance {node!r}", 1e-9)


def looks_stationary(node: Integral, slices: Slices) -> bool:
    """Whether k(t, s) is k(t − s, 0) at every probe."""
    if slices.fixed.ndim > 1 or slices.space.window:
        return False
    lags, values = (slices.fixed[:, np.newaxis] - slices.probes).ravel(), slices.values.ravel()
    # Most kernels fail at once, on a few.
    return all(_is_of_lags(node, lags[::step], values[::step]) for step in (257, 1))


def with_structure(node: Integral, known: BoundKernel) -> BoundKernel:
    """`known`, with what thousands of samples show of an untraced kernel of several variables."""
    t, s = (witnesses(side, scattered(4000)) for side in (node.codomain, node.domain))
    t = np.resize(t, s.shape)
    near = t + (np.roll(s, 7, axis=0) - t) * np.geomspace(1e-4, 1, len(t))[:, np.newaxis]
    t, s = np.tile(t, (2, 1)).T, np.vstack([s[::-1], near]).T
    values = known(t, s)
    if not np.isfinite(values).all() or not values.any():
        return known
    anchor = np.argmax(np.abs(values))
    factors = [
        Opaque((0, 0), _AlongAxis(known.function, axis, t[:, anchor], s[:, anchor], values[anchor]))
        for axis in range(len(t))
    ]
    product = np.prod([k.values(*own) for k, *own in zip(factors, t, s, strict=True)], axis=0)
    if np.allclose(product, values, 1e-12, 1e-15 * abs(values[anchor])):
        return replace(known, factors=tuple(factors))
    return replace(known, stationary=known.stationary or _is_of_lags(node, t - s, values))


@dataclass(frozen=True, eq=False)
class _AlongAxis:
    """A kernel along one axis through (t, s). All but the first are divided by its `peak`."""

    kernel: Function
    axis: int
    t: Array
    s: Array
    peak: complex

    def __call__(self, t: Array, s: Array) -> Array:
        own = (np.arange(len(self.t)) == self.axis)[:, np.newaxis]
        points = np.where(own, t, self.t[:, np.newaxis]), np.where(own, s, self.s[:, np.newaxis])
        return self.kernel.values(*points) / (self.peak if self.axis else 1)


def _is_of_lags(node: Integral, lags: Array, values: Array) -> bool:
    try:
        shifted = node.kernel.values(lags, np.zeros_like(lags[..., :1]))
    except Exception:  # it is being asked about locations outside its domain
        return False
    size = np.abs(values).max(initial=0, where=np.isfinite(values))
    return np.allclose(shifted, values, 1e-13, 1e-15 * size)


def hidden_lines(node: Integral) -> frozenset[Line]:
    """The lines on which the roughest places of several slices lie."""
    X, Y = node.domain, node.codomain
    assert isinstance(X, L2)
    t = np.unique(witnesses(Y, probe_fractions(12)))
    found = [rough_places(partial(node.kernel.values, at), X) for at in t]
    if any(len(places) > _MOST_KINKS for places, _ in found):
        return frozenset()
    marks = np.array(
        [(at, *mark) for at, own in zip(t, found, strict=True) for mark in zip(*own, strict=True)]
    ).reshape(-1, 3)
    lines, free = set(), np.ones(len(marks), dtype=bool)
    for i, j in itertools.combinations(range(len(marks)), 2):
        if free[i] and free[j] and marks[i, 0] != marks[j, 0]:
            line, doubt = _through(marks[i], marks[j])
            on = np.abs(line.s_at(marks[:, 0]) - marks[:, 1]) <= 12 * doubt + marks[:, 2]
            if len(np.unique(marks[on & free, 0])) >= 3:
                lines.add(_through(*marks[on][[0, -1]])[0])
                free &= ~on
    return frozenset(lines)


def _through(first: Array, second: Array) -> tuple[Line, float]:
    """The line with the roundest coefficients through two marks (t, s, uncertainty)."""
    doubt, run = 4 * (first[2] + second[2]), second[0] - first[0]
    slope = _roundest((second[1] - first[1]) / run, doubt / abs(run))
    return Line(-slope, 1.0, -_roundest(first[1] - slope * first[0], doubt)), doubt


def _roundest(value: float, doubt: float) -> float:
    options = (0.0, *(float(f"{value:.{digits}e}") for digits in range(17)))
    return next(option for option in options if abs(option - value) <= doubt)
