"""Find the breaks between which a function is as smooth as a polynomial.

Two levels of refinement can agree and both be wrong, when both step over a narrow bump.
So every input is first held against thousands of probes, which is cheap in one dimension.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from opalg.arrays import Array
from opalg.discrete.gauss import checked_rule, spacing
from opalg.errors import DataError
from opalg.spaces import L2

_PROBES = 8192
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
    low, high, width = fine[:-1], fine[1:], np.diff(fine)
    smallest = (width <= np.roll(width, 1)) & (width < np.roll(width, -1))
    floor = np.maximum(1e-9 * length, 4096 * spacing(low, high))
    pinned = (low + width / 2)[smallest & (width < floor)]
    after = np.searchsorted(edges, pinned)
    apart = np.minimum(edges[after] - pinned, pinned - edges[after - 1]) > 1e-12 * length
    edges = np.union1d(edges, pinned[apart])

    # With those as breaks, few cells are needed for accuracy in the mean square.
    edges = probed.bisect(edges, lambda width: accuracy * np.sqrt(length / width))
    return np.asarray(space.location(edges[1:-1]))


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
