"""What a kernel does as it nears a line: grow like a power, or come out as 0/0."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from opalg.arrays import EPSILON, Array, scattered
from opalg.errors import PropertyError
from opalg.kernels.features import DIAGONAL, Described, Features, features
from opalg.spaces import L2, Box, Finite
from opalg.tracing import Function, Opaque, as_function

_WITNESSES = scattered(3)
_APPROACH = 2.3 ** np.arange(8)  # in no simple ratio, so that rounding does not look like a law

_NEAR = 0.02  # of the reach of an interpolant: nearer to the diagonal, a formula has lost digits
_NODES = _NEAR + (1 - _NEAR) * (chebpts1(14) + 1) / 2


def witnesses(space: L2 | Box | Finite, fractions: Array = _WITNESSES) -> Array:
    """A few locations in general position."""
    if isinstance(space, L2):
        return space.spread(fractions)
    if isinstance(space, Box):
        strides = zip(space.factors, np.sqrt([1, 2, 3, 5, 7, 11]), strict=False)
        steps = np.arange(len(fractions))
        return np.column_stack([x.spread((fractions + steps * (r - 1)) % 1) for x, r in strides])
    return np.asarray(space.locations[np.unique((fractions * len(space.locations)).astype(int))])


def leading_power(values: Array) -> Array:
    """The power of the distance that each row of `approach` follows; 0 where it follows none."""
    with np.errstate(all="ignore"):
        slopes = np.diff(np.log(np.abs(values))) / np.log(_APPROACH[1])
        return np.asarray(np.where(np.ptp(slopes, axis=-1) < 0.02, slopes[..., 0], 0).round(2))


def approach(points: Array, sides: Array, length: float) -> Array:
    """For each point, a row of locations on one side that are as near to it as digits allow."""
    nearest = np.maximum(1e-13 * length, 1e4 * EPSILON * np.abs(points))
    return np.asarray(points[:, np.newaxis] + np.outer(sides * nearest, _APPROACH))


def suspects(shape: Features, domain: L2, t: Array) -> tuple[Array, ...]:
    """Where along s a kernel may be singular: each t, the s, and the side from which to look."""
    lines = [line for line in shape.kinks | shape.ridges | {DIAGONAL} if line.b and t.ndim == 1]
    rows = [line.s_at(t) for line in lines] + [bend.s_at(t) for bend in shape.bends]
    s = np.concatenate([*rows, *(np.full(len(t), end) for end in (domain.a, domain.b))])
    t, s, sides = (
        np.resize(t, (2 * len(s), *t.shape[1:])),
        np.tile(s, 2),
        np.repeat([1, -1], len(s)),
    )
    inside = np.where(sides > 0, (domain.a <= s) & (s < domain.b), (domain.a < s) & (s <= domain.b))
    inside &= np.isfinite(s)
    return t[inside], s[inside], sides[inside]


def strongest_power(
    kernel: Function, shape: Features, domain: L2, codomain: L2 | Box | Finite, root: bool = False
) -> float:
    """The lowest power of the distance to a line that k times the density follows along s.

    With `root`, the density's root takes its place: the rows are in L2 if this is above −½.
    """
    t, s, sides = suspects(shape, domain, witnesses(codomain))
    if shape.tame or not len(t):
        return 0.0
    near = approach(s, sides, float(np.ptp(domain.spread([0.25, 0.75])))).clip(domain.a, domain.b)
    density = np.abs(domain.raw_density(domain.coordinate(near))) ** (0.5 if root else 1)
    with np.errstate(invalid="ignore"):
        return float(leading_power(kernel.table(t, near) * density).min())


@dataclass(frozen=True)
class _Mended(Described):
    kernel: Function
    reach: float

    def __call__(self, t: Array, s: Array) -> Array:
        values = np.array(self.kernel.values(t, s))
        gaps = np.atleast_2d(s - t)
        near = (np.abs(gaps[0]) < _NEAR * self.reach) & (gaps[1:] == 0).all(axis=0)
        if near.any():
            mended = _from_one_side(self.kernel, t[..., near], gaps[0, near], self.reach)
            values[near] = np.where(np.isfinite(mended), mended, values[near])
        return values

    def features(self, axis: int) -> Features:
        own = features(self.kernel, axis)
        return own._replace(kinks=own.kinks | {DIAGONAL})


def mended(kernel: Function, t: Array, length: float) -> Function | None:
    """A kernel that is 0/0 at s = t, with the values nearby taken from a safe distance.

    None where it is finite at the locations `t`, or has no limit there.
    """
    if kernel.dimensions[0] != kernel.dimensions[1] or not np.isnan(kernel.values(t.T, t.T)).any():
        return None
    reaches = length * 0.5 ** np.arange(20)
    limits = np.array([_from_one_side(kernel, t.T, np.zeros(len(t)), reach) for reach in reaches])
    with np.errstate(all="ignore"):
        size = np.abs(kernel.table(t, t + length / 7)).min(axis=1) + np.abs(limits[1:])
        changes = np.nan_to_num((np.abs(np.diff(limits, axis=0)) / size).max(axis=1), nan=np.inf)
    best = int(np.argmin(changes))
    if changes[best] > 1e-9:
        return None
    return Opaque(kernel.dimensions, _Mended(kernel, float(reaches[best + 1])))


def on_the_diagonal(kernel: Function, space: L2 | Box, what: object) -> Function:
    """t ↦ k(t, t), where the kernel is continuous across the diagonal."""
    t = witnesses(space, scattered(64))
    length = float(np.ptp(t, axis=0).max())
    kernel = mended(kernel, t[:3], length) or kernel
    step = 1e-12 * length + 64 * EPSILON * np.abs(t)
    below, on, above = (kernel.values(t.T, (t + side * step).T) for side in (-1, 0, 1))
    if not np.isfinite(on).all():
        raise PropertyError(f"{what!r} has no trace, as its kernel is singular on the diagonal")
    size = max(np.abs([below, above]).max(), np.nanmax(np.abs(kernel.table(t, t))))
    if np.abs(below - above).max() > 1e-6 * size or np.abs(on - above).max() > 0.05 * size:
        raise PropertyError(f"{what!r} has no trace, as its kernel jumps on the diagonal")
    return as_function(lambda x: kernel(x, x), (space.dimension,), "the kernel")


def _from_one_side(kernel: Function, t: Any, gaps: Array, reach: float) -> Array:
    """k(t, t + gap) by extrapolation along the first axis. Coordinates are the first axis of t."""
    side = np.where(gaps < 0, -1, 1)
    t = t[..., np.newaxis]
    s = t + np.zeros(len(_NODES))
    (s[0] if kernel.dimensions[1] else s)[...] += np.outer(side, reach * _NODES)
    degree = len(_NODES) - 1
    weights = np.linalg.solve(
        chebvander(2 * _NODES - 1, degree).T, chebvander(2 * np.abs(gaps) / reach - 1, degree).T
    )
    with np.errstate(invalid="ignore"):
        return np.asarray((kernel.values(t, s) * weights.T).sum(axis=1))
