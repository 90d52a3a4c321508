"""Gauss rules that can tell whether they resolve what they sample."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy
from numpy.polynomial.chebyshev import chebval, chebvander

from opalg.arrays import EPSILON, Array
from opalg.spaces import L2


@lru_cache(maxsize=128)
def legendre_rule(order: int) -> tuple[Array, Array]:
    """Gauss-Legendre nodes and weights on [−1, 1]."""
    return np.polynomial.legendre.leggauss(order)


def composite_rule(edges: Array, order: int) -> tuple[Array, Array]:
    """Nodes and weights with a row for each cell between `edges`."""
    nodes, weights = legendre_rule(order)
    half = np.diff(edges)[:, np.newaxis] / 2
    return edges[:-1, np.newaxis] + half * (nodes + 1), half * weights


def measure_rule(space: L2, edges: Array, order: int) -> tuple[Array, Array]:
    """For each cell between `edges`, nodes in [−1, 1] and their weights in the space's measure.

    A cell at a singular end of the weight gets the Gauss-Jacobi rule of its exponent.
    """
    cells = len(edges) - 1
    nodes, weights = (np.tile(x, (cells, 1)) for x in legendre_rule(order))
    exponents = np.zeros((2, cells))
    exponents[[0, 1], [0, -1]] = [law.exponent if law else 0 for law in space.laws]
    for cell in np.flatnonzero(exponents.any(axis=0)):
        nodes[cell], weights[cell] = scipy.special.roots_jacobi(order, *exponents[::-1, cell])
    low, high = edges[:-1, np.newaxis], edges[1:, np.newaxis]
    half = (high - low) / 2
    u = low + half * (nodes + 1)
    if exponents.any():  # the same rounded distances that the density sees
        left, right = exponents[..., np.newaxis]
        weights = weights / ((u - low) / half) ** left / ((high - u) / half) ** right
    return nodes, half * weights * space.density(u)


def end_check(nodes: Array, inset: float) -> Array:
    """Weights that take samples to their interpolant's misfit just inside −1 and 1.

    Samples run from the left probe through `nodes` to the right probe. An interpolant errs
    most at the ends, and only there can a kink or a narrow peak slip past the outermost node.
    """
    gaps = 2 * (nodes[..., :, np.newaxis] - nodes[..., np.newaxis, :])
    barycentric = 1 / (gaps + np.eye(nodes.shape[-1])).prod(axis=-1)
    ends = np.array([-1 + 2 * inset, 1 - 2 * inset])[:, np.newaxis]
    terms = barycentric[..., np.newaxis, :] / (ends - nodes[..., np.newaxis, :])
    check = np.zeros((*nodes.shape[:-1], 2, nodes.shape[-1] + 2))
    check[..., 1:-1] = -terms / terms.sum(axis=-1, keepdims=True)
    check[..., 0, 0] = check[..., 1, -1] = 1
    return check


def probed(nodes: Array, inset: float, low: Array, high: Array) -> Array:
    """`nodes` moved from [−1, 1] into each cell, between the two probes of `end_check`."""
    samples = np.empty((len(low), nodes.shape[-1] + 2))
    width = high - low
    samples[:, 1:-1] = low[:, np.newaxis] + width[:, np.newaxis] * (nodes + 1) / 2
    margin = np.maximum(inset * width, np.minimum(64 * spacing(low, high), 1e-3 * width))
    samples[:, 0], samples[:, -1] = low + margin, high - margin
    return samples


def rounding(space: L2, nodes: Array, inset: float, low: Array, high: Array) -> Array | None:
    """How far each sample of `probed` falls short of its place; None where that cannot matter.

    It matters on an interval that lies many of its lengths from the origin.
    """
    if space.log or spacing(*space.span) < 16 * EPSILON * np.ptp(space.span):
        return None
    places = np.pad((nodes + 1) / 2, [(0, 0)] * (nodes.ndim - 1) + [(1, 1)])
    places[..., 0], places[..., -1] = inset, 1 - inset
    reached = probed(nodes, inset, low, high) - low[:, np.newaxis]
    return np.asarray(places * (high - low)[:, np.newaxis] - reached)


def unrounded(
    f: Callable[[Array], Array], s: Array, shortfall: Array | None, axis: int = 0
) -> Array:
    """f(s + shortfall), from two neighbouring floats. The axes of s start at `axis` in f(s)."""
    values = f(s)
    if shortfall is None:
        return values
    step = np.copysign(np.spacing(s), shortfall)
    shares = (shortfall / step).clip(0, 128).reshape(s.shape + (1,) * (values.ndim - axis - s.ndim))
    with np.errstate(invalid="ignore"):
        return np.asarray(values + (f(s + step) - values) * shares)


def spacing(low: Array | float, high: Array | float) -> Array:
    """How far apart floating-point numbers are in each cell."""
    return np.asarray(EPSILON * np.maximum(np.abs(low), np.abs(high)))


@dataclass(frozen=True)
class CheckedRule:
    """A Gauss-Legendre rule with a probe just inside each end."""

    nodes: Array
    weights: Array
    inset: float
    check: Array
    chebyshev: Array
    """Takes values at the nodes to the Chebyshev coefficients of their interpolant."""

    def samples(self, low: Array, high: Array) -> Array:
        """Where to sample each cell: a row of the left probe, the nodes and the right probe."""
        return probed(self.nodes, self.inset, low, high)

    def misfit(self, values: Array, low: Array, high: Array) -> Array:
        """How far each cell's samples are from a polynomial, beyond what rounding explains.

        `values` has the axes (cell, sample, component). A value that is not finite gives NaN.
        """
        with np.errstate(invalid="ignore"):
            misfit = np.abs(np.tensordot(values, self.check, (1, 1))).max(axis=(1, 2))
            return np.asarray(np.maximum(misfit - self.noise(values, low, high), 0))

    def noise(self, values: Array, low: Array, high: Array) -> Array:
        """What rounding explains: that of the values, and that of the arguments times the slope."""
        inner = values[:, 1:-1]
        with np.errstate(invalid="ignore"):
            variation = np.abs(np.diff(inner, axis=1)).sum(axis=1).max(axis=1)
            noise = 32 * EPSILON * np.abs(inner).max(axis=(1, 2))
            return np.asarray(noise + 128 * variation * spacing(low, high) / (high - low))

    def interpolate(self, values: Array, counts: Array, x: Array) -> Array:
        """From a row of values at the nodes for each cell, to `counts` points x in each in turn."""
        used = counts > 0
        coefficients = self.chebyshev @ values[used].T
        if used.sum() > 1:
            coefficients = np.repeat(coefficients, counts[used], axis=1)
        return np.asarray(chebval(x, coefficients, tensor=False))


@lru_cache(maxsize=128)
def checked_rule(order: int, inset: float) -> CheckedRule:
    """The rule with `order` nodes, and probes this fraction of the cell from its ends."""
    nodes, weights = legendre_rule(order)
    chebyshev = np.linalg.inv(chebvander(nodes, order - 1))
    return CheckedRule(nodes, weights, inset, end_check(nodes, inset), chebyshev)
