"""Integrals of a kernel g(t − s), taken along the lag.

Against polynomials in t and s, all that counts of g is its moments on a few windows of lags. So
a double integral becomes single ones, in which a singularity or a narrow peak sits at a lag that
has all its digits, however far from the origin the interval lies.
"""

from functools import lru_cache

import numpy as np
from numpy.polynomial.legendre import legint, legvander

from opalg.arrays import Array, blocks
from opalg.discrete import BoundKernel
from opalg.discrete.gauss import composite_rule, legendre_rule
from opalg.kernels.samples import Samples
from opalg_backends.panels.adaptive import integrate
from opalg_backends.panels.basis import Panels
from opalg_backends.panels.polynomials import legendre

_KNOTS_AT_ONCE = 1 << 16
_WORTH_COMPILING = 1 << 21  # knots


def at_points(kernel: BoundKernel, t: Array, columns: Panels, panels: Array, scale: float) -> Array:
    """∫ g(t[i] − s) φ(s) ds over panels[i], with the axes (i, mode)."""
    low, high = (end[panels] for end in columns.ends)
    found = moments(kernel, t - high, t - low, columns.order, scale)
    return np.asarray(found * (-1) ** np.arange(columns.order))


def between_panels(
    kernel: BoundKernel, rows: Panels, down: Array, columns: Panels, across: Array, scale: float
) -> Array:
    """The blocks (down[i], across[i])."""
    t_low, t_high = (end[down] for end in rows.ends)
    s_low, s_high = (end[across] for end in columns.ends)
    corners = np.sort([t_low - s_high, t_low - s_low, t_high - s_high, t_high - s_low], axis=0).T
    lengths, width = np.diff(corners), s_high - s_low
    wanted = lengths > 0
    count = rows.order + columns.order
    found = moments(kernel, corners[:, :-1][wanted], corners[:, 1:][wanted], count, scale)
    means = np.zeros((*lengths.shape, count), found.dtype)
    means[wanted] = found * np.sqrt(lengths[wanted, np.newaxis])

    ratios = (t_high - t_low) / width
    _, first, kinds = np.unique(np.log(ratios).round(13), return_index=True, return_inverse=True)
    result = np.empty((len(down), rows.order * columns.order), found.dtype)
    for kind, ratio in enumerate(ratios[first]):
        series = overlaps(float(f"{ratio:.14g}"), rows.order, columns.order)
        result[kinds == kind] = means[kinds == kind].reshape(-1, 3 * count) @ series
    return result.reshape(len(down), rows.order, columns.order)


@lru_cache(maxsize=32)
def overlaps(ratio: float, height: int, width: int) -> Array:
    """∫ ψ(t) φ(t − u) dt as a Legendre series in u, on the three windows where it is a polynomial.

    φ lives on [0, 1] and ψ on [0, ratio]. The axes are ((window, degree), (ψ, φ)).
    """
    count = height + width
    lags, _ = composite_rule(np.sort([-1, 0, ratio - 1, ratio]), count)
    u = lags.reshape(-1, 1)
    nodes, weights = legendre_rule(max(height, width))
    # The overlap is measured in the shorter of the two panels, where it has the more digits.
    shift, length = (u, ratio) if ratio <= 1 else (-u, 1.0)
    start, stop = np.maximum(shift, 0), np.minimum(max(ratio, 1) + shift, length)
    own = start + (stop - start) * (nodes + 1) / 2
    t, s = (own, own - u) if ratio <= 1 else (own + u, own)
    left = legendre(height).values(2 * t / ratio - 1, height) * weights * (stop - start) / 2
    right = legendre(width).values(2 * s - 1, width)
    values = (left.swapaxes(0, 1) @ right.transpose(1, 2, 0)).reshape(3, count, -1)
    nodes, weights = legendre_rule(count)
    analysis = legendre(count).values(nodes[np.newaxis], count)[:, 0] * weights / 2
    return np.asarray(analysis @ values / np.sqrt(ratio)).reshape(3 * count, -1)


def moments(kernel: BoundKernel, low: Array, high: Array, count: int, scale: float) -> Array:
    """∫ g(u) pⱼ(u) du over each window, for its first `count` orthonormal polynomials."""
    if samples := kernel.samples:
        copies = (_of_samples(samples, low - by, high - by, count) for by in samples.shifts(0))
        return np.asarray(sum(copies))
    lags = np.array(sorted({0.0, *(line.c for line in kernel.lines)}))

    def sample(owners: Array, u: Array) -> Array:
        return kernel.function.values(u, np.zeros(1))[..., np.newaxis]

    windows, cuts = Panels.between(low, high, count), np.tile(lags, (len(low), 1))
    return integrate(sample, windows, np.arange(len(low)), cuts, kernel, scale)[..., 0]


def _of_samples(samples: Samples, low: Array, high: Array, count: int) -> Array:
    """Exactly, by parts: a broken line is a sum of ramps, and of steps at its two ends."""
    (lags,), values = samples.lags, samples.values
    slopes = np.diff(values) / np.diff(lags)
    start, stop = low.clip(lags[0], lags[-1]), high.clip(lags[0], lags[-1])
    first, last = np.searchsorted(lags, start, "right"), np.searchsorted(lags, stop, "left")
    centre, half = (low + high) / 2, (high - low).clip(1e-300) / 2
    once, twice = (legint(np.eye(count), times, lbnd=-1) for times in (1, 2))

    steps, ramps = np.zeros((2, len(low), count + 2), values.dtype)
    for end, cell, sign in ((start, first - 1, -1), (stop, last - 1, 1)):
        table = sign * legvander(((end - centre) / half).clip(-1, 1), count + 1)
        steps += table * np.interp(end, lags, values)[:, np.newaxis]
        ramps -= table * slopes[cell.clip(0, len(slopes) - 1), np.newaxis]
    bends, counts = np.diff(slopes, prepend=0, append=0), (last - first).clip(0)
    compiled = counts.sum() > _WORTH_COMPILING
    for some in blocks(len(low), _KNOTS_AT_ONCE // max(counts.max(), 1)):
        knots = first[some, np.newaxis] + np.arange(counts[some].max())
        inside = knots < last[some, np.newaxis]
        knots = knots.clip(max=len(lags) - 1)
        x = ((lags[knots] - centre[some, np.newaxis]) / half[some, np.newaxis]) * inside
        ramps[some] += _legendre_sums(x, bends[knots] * inside, count + 2, compiled)
    found = steps[:, :-1] @ once + half[:, np.newaxis] * ramps @ twice
    found[start >= stop] = 0
    return np.asarray(found * np.sqrt(np.outer(half, np.arange(count) + 0.5)))


def _legendre_sums(x: Array, weights: Array, count: int, compiled: bool) -> Array:
    """Σₙ weights[i, n] Pⱼ(x[i, n]) for j < count."""
    if not compiled:
        return np.asarray(weights[:, np.newaxis] @ legvander(x, count - 1))[:, 0]
    from opalg_backends.compiled import moments  # imports numba

    sums = moments.moments(x, weights, *legendre(count), count)
    return np.asarray(sums / np.sqrt(2 * np.arange(count) + 1))
