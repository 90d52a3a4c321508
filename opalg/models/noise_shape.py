"""How the size of a regression's noise varies, by smoothing the logarithm of its variance."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import scipy

from opalg.algebra.equations import Eq, unknown
from opalg.arrays import GOLDEN, Array
from opalg.bayes.posterior import posterior
from opalg.bayes.priors import Smooth
from opalg.models.bins import spread_over
from opalg.models.readings import Interpolation, reader
from opalg.spaces import L2, tensor

_CELL, _MOST_CELLS = 6, 64  # the fewest residuals to a variance, and the most variances
Std: TypeAlias = Callable[[Array], Array]
_CHANCE = 0.01  # of taking even noise for uneven


def rough_squares(values: Array, at: Array) -> Array:
    """Squared residuals that need no fit: each value against the line through its neighbours."""
    # Tied locations are taken in an order that depends on no unit, and mixes their values.
    order = (
        np.lexsort([scipy.stats.rankdata(values) ** 2 * GOLDEN % 1, at])
        if _has_ties(at)
        else np.argsort(at)
    )
    t, y = at[order], values[order]
    spans = t[2:] - t[:-2]
    share = np.where(spans > 0, (t[2:] - t[1:-1]) / np.where(spans > 0, spans, 1), 0.5)
    gaps = share * y[:-2] + (1 - share) * y[2:] - y[1:-1]
    squares = np.empty(len(y))
    squares[order] = np.pad(gaps**2 / (1 + share**2 + (1 - share) ** 2), 1, "edge")
    return squares


def varying_std(squares: Array, at: Array, overlap: float) -> Std | None:
    """The sd as a function of the location, from squared residuals; None if it barely varies.

    `overlap` of the squares tell as much as one independent one.
    """
    axes = np.atleast_2d(at.T)
    per_axis = int(min(len(squares) / _CELL / overlap, _MOST_CELLS) ** (1 / len(axes)))
    codes = [_cells(own, per_axis, round(_CELL * overlap)) for own in axes]
    cells = np.ravel_multi_index(codes, [per_axis + 1] * len(axes))
    cells = (np.cumsum(np.bincount(cells) > 0) - 1)[cells]
    counts = np.bincount(cells)
    if len(counts) < 2:
        return None
    variances = np.maximum(np.bincount(cells, squares) / counts, 1e-8 * squares.mean())
    # The mean and the sd of the logarithm of χ²; heavy tails widen the latter.
    halves = counts / 2 / overlap
    logs = np.log(variances) - scipy.special.digamma(halves) + np.log(halves)
    tails = np.mean((squares / variances[cells]) ** 2 * (1 + 1 / halves[cells]))
    std = np.sqrt(scipy.special.polygamma(1, halves) * max((tails - 1) / 2, 1))
    centres = np.column_stack([np.bincount(cells, own) / counts for own in axes]).squeeze()
    if not _varies(logs, std, centres):
        return None
    space = tensor(*(L2(own.min(), own.max()) for own in axes))
    equation = Eq(reader(space, centres) @ unknown(space), logs)
    smooth = posterior(equation, Smooth(trend=0, spread=1), noise_std=std).mean
    rows = Interpolation(at)
    curve = rows.through(smooth(rows.nodes))
    return lambda t: np.exp(curve(t).clip(logs.min(), logs.max() + 2) / 2)


def _has_ties(values: Array) -> bool:
    return len(np.unique(values)) < len(values)


def _cells(values: Array, count: int, least: int) -> Array:
    """Each value's cell. Where the values thin out, cells hold few of them, but that many."""
    ordered, starts = np.sort(values), [0]
    edges = spread_over(ordered, ordered[0], ordered[-1], max(count, 1) + 1)[1:-1]
    for start in np.searchsorted(ordered, edges + 1e-9 * np.ptp(values)).tolist():
        if min(start - starts[-1], len(values) - start) >= least:
            starts.append(start)
    return np.searchsorted(ordered[starts[1:]], values, "right")


def _varies(logs: Array, std: Array, centres: Array) -> bool:
    """Whether a quadratic in the cells' ranks, or the cells by themselves, beat a constant."""
    ranks = scipy.stats.rankdata(centres.reshape(len(logs), -1), axis=0) / len(logs)
    design = np.column_stack([np.ones(len(logs)), ranks, ranks**2]) / std[:, np.newaxis]
    left = logs / std - np.average(logs, weights=std**-2) / std
    slow = design @ np.linalg.lstsq(design, left)[0]
    chances = scipy.special.chdtrc([design.shape[1] - 1, len(logs) - 1], [slow @ slow, left @ left])
    return bool(chances.min() < _CHANCE)
