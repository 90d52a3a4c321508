"""Find the breaks between which a function is as smooth as a polynomial.

Two levels of refinement can agree and both be wrong, when both step over a narrow bump.
So every input is first held against thousands of probes, which is cheap in one dimension.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

import numpy as np

from opalg.arrays import Array
from opalg.discrete.gauss import checked_rule, spacing
from opalg.errors import ConvergenceError, DataError
from opalg.kernels.singularities import approach, leading_power
from opalg.spaces import L2, grid_points

_PROBES = 8192
_PROBES_IN_A_BOX = 1 << 18
_MAX_CELLS = 20_000
_MAX_DEPTH = 80


@cache
def probe_fractions(count: int) -> Array:
    """Evenly spaced, and shifted so that none is a round number."""
    return (np.arange(count) + 0.4142) / count


def resolve(f: Callable[[Array], Array], space: L2, accuracy: float) -> Array:
    """Breaks that resolve `f` to the relative `accuracy`, with those of `space` among them."""
    probed = _Probed(f, space)
    edges = space.edges
    length = edges[-1] - edges[0]

    # Bisection, carried on until it is exact at every point, pins down each kink and jump.
    fine = probed.bisect(edges, lambda width: 1e-14)
    if len(fine) == len(edges):
        return np.asarray(space.breaks)
    centres, widths = _narrowest(fine)
    bulk = space.window.scale if space.window else length
    pinned = centres[widths < np.maximum(1e-9 * bulk, 4096 * spacing(centres, centres))]
    after = np.searchsorted(edges, pinned)
    apart = np.minimum(edges[after] - pinned, pinned - edges[after - 1]) > 1e-12 * bulk
    edges = np.union1d(edges, pinned[apart])

    # With those as breaks, few cells are needed for accuracy in the mean square.
    edges = probed.bisect(edges, lambda width: accuracy * np.sqrt(np.maximum(bulk / width, 1)))
    return np.asarray(space.location(edges[1:-1]))


def supremum(f: Callable[[Array], Array], space: L2) -> float:
    """The largest size of a bounded function."""
    edges, rule = space.with_breaks(resolve(f, space, 1e-10)).edges, checked_rule(48, 1e-14)
    u = rule.samples(edges[:-1], edges[1:])
    for _ in range(12):  # close in on the largest sample of each cell
        sizes = np.abs(f(space.location(u).ravel())).reshape(u.shape)
        around = (np.argmax(sizes, axis=1)[:, np.newaxis] + [-1, 1]).clip(0, u.shape[1] - 1)
        low, high = np.take_along_axis(u, around, axis=1).T
        u = np.linspace(low, high, 17).T
    return float(sizes.max())


def require_integrable(f: Callable[[Array], Array], space: L2) -> None:
    """Raise if `f` grows so fast towards a break or an end that its integral diverges."""
    edges = space.location(space.edges)
    points, sides = np.append(edges[:-1], edges[1:]), np.repeat([1, -1], len(edges) - 1)
    near = approach(points, sides, float(np.ptp(space.spread([0.25, 0.75])))).clip(space.a, space.b)
    with np.errstate(all="ignore"):
        values = f(near.ravel()).reshape(near.shape) * space.raw_density(space.coordinate(near))
    powers = leading_power(values)
    if powers.min() <= -1:
        raise ConvergenceError(
            f"the integral of a function diverges: it is singular like the power "
            f"{powers.min():g} at {points[np.argmin(powers)]:g}, so it is not square-integrable"
        )


def telling_lines(
    f: Callable[[Array], Array], axes: Sequence[L2]
) -> Iterator[tuple[int, Callable[[Array], Array]]]:
    """For each axis, a function of several variables along the lines where it is most telling.

    Those pass through its largest value, and through its roughest place along that axis.
    """
    count = round(_PROBES_IN_A_BOX ** (1 / len(axes)))
    points = grid_points([axis.spread(probe_fractions(count)) for axis in axes])
    values = f(points)
    if (bad := ~np.isfinite(values)).any():
        raise DataError(f"a function is {values[bad][0]} at {points[bad][0]}")
    values = values.reshape([count] * len(axes))

    def along(axis: int, through: Array, s: Array) -> Array:
        return f(np.where(np.arange(len(axes)) == axis, s[:, np.newaxis], through))

    for axis in range(len(axes)):
        roughness = np.abs(np.diff(values, 8, axis)).max(axis=axis, keepdims=True)
        for size in (np.abs(values), np.broadcast_to(roughness, values.shape)):
            yield axis, partial(along, axis, points[np.argmax(size)])


def rough_places(f: Callable[[Array], Array], space: L2) -> tuple[Array, Array]:
    """The locations where `f` is roughest, and how uncertain each is."""
    centres, widths = _narrowest(_Probed(f, space).bisect(space.edges, lambda width: 1e-14))
    sharp = widths < 1e-4 * np.ptp(space.span)
    low, high = (space.location(centres + side * widths)[sharp] for side in (-1, 1))
    return (low + high) / 2, high - low


def _narrowest(edges: Array) -> tuple[Array, Array]:
    """The centres and widths of the cells that are narrower than their neighbours."""
    width = np.diff(edges)
    smallest = (width <= np.roll(width, 1)) & (width < np.roll(width, -1))
    return (edges[:-1] + width / 2)[smallest], width[smallest]


class _Probed:
    """A function, and its values at the probes."""

    def __init__(self, f: Callable[[Array], Array], space: L2) -> None:
        self.f, self.space, self.rule = f, space, checked_rule(20, 1e-13)
        locations = space.spread(probe_fractions(_PROBES))
        values = f(locations)
        finite = np.isfinite(values)
        if (~finite).sum() > 1:  # a single one may be a singularity that integrates
            where = np.argmin(finite)
            raise DataError(f"a function on {space} is {values[where]} at {locations[where]:g}")
        self.probes, self.values = space.coordinate(locations[finite]), values[finite]
        self.scale = float(np.abs(self.values).mean())

    def bisect(self, edges: Array, allowed: Callable[[Array], Array | float]) -> Array:
        """Halve cells until the relative misfit of each is allowed at its width."""
        low, high = edges[:-1], edges[1:]
        finished = [edges[-1:]]
        for _ in range(_MAX_DEPTH):
            rough = self._is_rough(low, high, self.scale * allowed(high - low))
            if rough.sum() > _MAX_CELLS:  # noise, which no mesh resolves: refinement will say so
                return edges
            finished.append(low[~rough])
            middle = (low[rough] + high[rough]) / 2
            low, high = np.concatenate([low[rough], middle]), np.concatenate([middle, high[rough]])
            if not len(low):
                break
        return np.sort(np.concatenate([*finished, low]))

    def _is_rough(self, low: Array, high: Array, allowed: Array | float) -> Array:
        samples = self.rule.samples(low, high)
        values = self.f(self.space.location(samples).ravel()).reshape(*samples.shape, 1)
        rough = ~(self.rule.misfit(values, low, high) <= allowed)
        # A cell that looks smooth from its nodes must also predict the probes between them.
        first, last = np.searchsorted(self.probes, [low, high])
        counts = (last - first) * ~rough
        if counts.any():
            cells = np.repeat(np.arange(len(low)), counts)
            probes = np.arange(len(cells)) + np.repeat(first - np.cumsum(counts) + counts, counts)
            x = (self.probes[probes] - low[cells]) / (high - low)[cells] * 2 - 1
            predicted = self.rule.interpolate(values[:, 1:-1, 0], counts, x)
            slack = 4 * (allowed + self.rule.noise(values, low, high))
            rough[cells[np.abs(predicted - self.values[probes]) > slack[cells]]] = True
        return np.asarray(rough & (high - low > 16 * spacing(low, high)))
