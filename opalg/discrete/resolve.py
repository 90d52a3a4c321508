"""Find the breaks between which a function is as smooth as a polynomial.

Two levels of refinement can agree and both be wrong, when both step over a narrow bump.
So every input is first looked at closely, which is cheap in one dimension.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from opalg.arrays import Array
from opalg.discrete.gauss import checked_rule, spacing
from opalg.errors import DataError
from opalg.spaces import L2

_DIFFERENCES = 8
_WATCHED_CELLS = 32
_MAX_CELLS = 20_000
_MAX_DEPTH = 80


@cache
def probe_fractions(count: int) -> Array:
    """Evenly spaced, and shifted so that none is a round number."""
    return (np.arange(count) + 0.4142) / count


def narrow_cells(values: Array, space: L2, kinks: Array, margin: int, threshold: float) -> Array:
    """For each row of `values`, which of 32 equal cells hold a feature only a few probes wide.

    `values` are samples at `probe_fractions`. `kinks` has a row of locations for each row of
    values; roughness within `margin` probes of those is known, and is passed over.
    """
    count = values.shape[1]
    with np.errstate(invalid="ignore"):
        differences = np.abs(np.diff(values, _DIFFERENCES))
    rough = differences > threshold * np.abs(values).max(initial=0, where=np.isfinite(values))
    cells = np.zeros((len(values), _WATCHED_CELLS), dtype=bool)
    if not rough.any():
        return cells
    after = np.searchsorted(space.spread(probe_fractions(count)), kinks)
    for row, known in zip(rough, after, strict=True):
        near = known[:, np.newaxis] + np.arange(-_DIFFERENCES - margin, margin)
        row[near.clip(0, len(row) - 1)] = False
    rows, starts = np.nonzero(rough)
    cells[rows, (starts + _DIFFERENCES // 2) * _WATCHED_CELLS // count] = True
    return cells


def cell_breaks(space: L2, cells: Array) -> Array:
    """The ends of the marked cells."""
    marked = np.flatnonzero(cells)
    return space.spread(np.union1d(marked, marked + 1) / len(cells))


def resolve(f: Callable[[Array], Array], space: L2, accuracy: float) -> Array:
    """Breaks that resolve `f` to the relative `accuracy`, with those of `space` among them."""
    probes = space.spread(probe_fractions(8192))
    values = f(probes)
    bad = ~np.isfinite(values)
    if bad.sum() > 1:  # a single one may be a singularity that integrates
        raise DataError(f"a function on {space} is {values[bad][0]} at {probes[bad][0]:g}")
    scale = float(np.abs(values[~bad]).mean())
    known = np.array([space.breaks])
    narrow = narrow_cells(values[np.newaxis], space, known, 1, max(10 * accuracy, 1e-11))[0]
    edges = space.with_breaks(cell_breaks(space, narrow)).edges
    length = edges[-1] - edges[0]

    # Bisection, carried on until it is exact at every point, pins down each kink and jump.
    low, high = _bisect(f, space, edges, lambda width: 1e-14 * scale)
    if len(low) == len(edges) - 1:
        return np.asarray(space.location(edges[1:-1]))
    width = high - low
    smallest = (width <= np.roll(width, 1)) & (width < np.roll(width, -1))
    floor = np.maximum(1e-9 * length, 4096 * spacing(low, high))
    pinned = (low + width / 2)[smallest & (width < floor)]
    after = np.searchsorted(edges, pinned)
    apart = np.minimum(edges[after] - pinned, pinned - edges[after - 1]) > 1e-12 * length
    edges = np.union1d(edges, pinned[apart])

    # With those as breaks, few cells are needed for accuracy in the mean square.
    low, _ = _bisect(f, space, edges, lambda width: accuracy * scale * np.sqrt(length / width))
    return np.asarray(space.location(low[1:]))


def even_breaks(f: Callable[[Array], Array], space: L2, accuracy: float) -> Array:
    """The fewest evenly spaced breaks, if a few will do, that resolve each row of `f`."""
    rule = checked_rule(24, 1e-13)
    for cells in (2, 3, 4, 6, 8, 12):
        edges = np.linspace(*space.span, cells + 1)
        samples = rule.samples(edges[:-1], edges[1:])
        values = f(space.location(samples).ravel()).T.reshape(*samples.shape, -1)
        if rule.misfit(values, edges[:-1], edges[1:]).max() <= accuracy * np.abs(values).max() / 4:
            break
    return np.asarray(space.location(edges[1:-1]))


def _bisect(
    f: Callable[[Array], Array], space: L2, edges: Array, allowed: Callable[[Array], Array | float]
) -> tuple[Array, Array]:
    """Halve cells until each misfit is allowed at its width. Gives their ends, in order."""
    rule = checked_rule(20, 1e-13)
    low, high = edges[:-1], edges[1:]
    finished = [edges[-1:]]
    for _ in range(_MAX_DEPTH):
        samples = rule.samples(low, high)
        values = f(space.location(samples).ravel()).reshape(*samples.shape, 1)
        rough = ~(rule.misfit(values, low, high) <= allowed(high - low))
        rough &= high - low > 16 * spacing(low, high)
        if rough.sum() > _MAX_CELLS:  # noise, which no mesh resolves: refinement will say so
            return edges[:-1], edges[1:]
        finished.append(low[~rough])
        middle = (low[rough] + high[rough]) / 2
        low, high = np.concatenate([low[rough], middle]), np.concatenate([middle, high[rough]])
        if not len(low):
            break
    ends = np.sort(np.concatenate([*finished, low]))
    return ends[:-1], ends[1:]
