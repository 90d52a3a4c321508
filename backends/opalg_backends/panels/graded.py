"""Integrate up to a weak singularity, of an exponent that need not be known.

Cells shrink geometrically towards it, and Wynn's epsilon sums the series of those that are too
small to sample. The result is given as values at the nodes of a plain Gauss rule, which then
integrates the integrand against any polynomial that it could interpolate.
"""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legder, legval, legvander

from opalg.arrays import Array
from opalg.discrete.gauss import checked_rule, legendre_rule

_LAYERS = 12
_EDGES = np.concatenate([[1, 0.8, 0.5], 0.25 ** np.arange(1, _LAYERS + 2), [0]])
_OUTER = 3  # cells before the geometric ones
_RULE = checked_rule(20, 1e-7)
_POWERS = 3  # of the distance, whose integrals are extrapolated

WIDTHS = -np.diff(_EDGES)
SAMPLES = _RULE.samples(_EDGES[1:], _EDGES[:-1])
"""Distances from the singular end, as fractions of the piece: a row for each cell."""
_WEIGHTS = np.pad(_RULE.weights, 1) * WIDTHS[:, np.newaxis] / 2
_MOMENTS = np.stack([_WEIGHTS * SAMPLES**power for power in range(_POWERS)], axis=1)


class Graded(NamedTuple):
    """Values that stand for the integrand at the Gauss nodes, and the error of their mean."""

    values: Array
    error: Array


def graded(values: Array, where: Array, resolution: Array, exact: Array, order: int) -> Graded:
    """From `values` with the axes (piece, cell, sample, component).

    They were taken at `where`, which is `SAMPLES` but for rounding. `resolution` is the spacing
    of floats as a fraction of each piece. Only where the end is `exact`ly the singular point may
    the series be extrapolated.
    """
    blur = resolution[:, np.newaxis] / _EDGES[:-1]
    finite: Array = np.asarray(np.isfinite(values).all(axis=(2, 3)))
    values = np.where(finite[..., np.newaxis, np.newaxis], values, 0)
    # Rounding has moved each sample by a known amount, which the slope takes back.
    moved = np.log(where[:, :-1].clip(1e-300) / SAMPLES[:-1]).clip(-0.1, 0.1)
    values[:, :-1] -= _slopes() @ values[:, :-1] * moved[..., np.newaxis]
    sizes = np.abs(values[:, :, 1:-1]).max(axis=(2, 3))
    misfit = np.abs(_RULE.check @ values).max(axis=(2, 3))
    misfit = (misfit - 256 * blur * sizes).clip(0)
    # Where a cell is all but resolved, its integral errs by about the square of its misfit.
    errors = WIDTHS * misfit * np.minimum(1e4 * misfit / np.where(sizes > 0, sizes, 1), 1)
    usable = finite & (blur < 1e-2)
    error = np.where(finite.all(axis=1), errors.sum(axis=1), np.inf)

    projection, taylor = _to_nodes(order)
    found = projection @ values.reshape(len(values), -1, values.shape[-1])
    if (some := np.flatnonzero(exact)).size:
        terms = _MOMENTS @ values[some]
        series = np.where(usable[some, :, np.newaxis, np.newaxis], terms, np.nan)[:, _OUTER:-1]
        limits, doubt = _limits(series, 4 * blur[some, _OUTER:-1])
        doubt += (errors * usable)[some, :-1].sum(axis=1)
        doubt[~finite[some, :_OUTER].all(axis=1)] = np.inf
        better = doubt < error[some]
        missing = limits - terms[:, _OUTER:].sum(axis=1)
        found[some[better]] += taylor @ missing[better]
        error[some[better]] = doubt[better]
    return Graded(found, error)


@cache
def _slopes() -> Array:
    """For each cell but the last, from the samples to their derivative by the logarithm."""
    logs, degree = np.log(SAMPLES[:-1]), 7
    half = np.ptp(logs, axis=1, keepdims=True) / 2
    x = (logs - logs[:, :1]) / half - 1
    slopes = legvander(x, degree - 1) @ legder(np.eye(degree + 1)) / half[..., np.newaxis]
    return np.asarray(slopes @ np.linalg.pinv(legvander(x, degree)))


@lru_cache(maxsize=32)
def _to_nodes(order: int) -> tuple[Array, Array]:
    """What takes the samples, and what takes the moments of a mass near 0, to the Gauss nodes."""
    nodes, _ = legendre_rule(order)
    synthesis = legvander(nodes, order - 1) * (2 * np.arange(order) + 1)
    analysis = legvander(2 * SAMPLES.ravel() - 1, order - 1).T * _WEIGHTS.ravel()
    slopes = [legval(-1, legder(np.eye(order), power, 2)) for power in range(_POWERS)]
    return synthesis @ analysis, synthesis @ np.column_stack(slopes) / [1, 1, 2]


def _limits(terms: Array, blur: Array) -> tuple[Array, Array]:
    """The sums of series with the axes (piece, term, power, component), and their errors.

    Late terms carry rounding, and early ones are not yet geometric. The estimate that is taken
    is the one that all later ones agree with best, up to their rounding.
    """
    with np.errstate(all="ignore"):
        estimates = _epsilon(np.cumsum(terms, axis=1))
        sizes = np.abs(terms[:, :, 0]).max(axis=2)
        noise = sizes * blur
        masses = estimates[:, :, 0]
        gaps = np.abs(masses[:, :, np.newaxis] - masses[:, np.newaxis]).max(axis=3)
        later = np.triu(np.nan_to_num(gaps - 100 * noise[:, np.newaxis]), 1).max(axis=2)
        errors = np.diagonal(gaps, -1, 1, 2) + (later + noise * blur)[:, 1:]
        # Wynn's epsilon would give a divergent series a value too.
        errors[~(sizes[:, 1:] <= 0.99 * sizes[:, :-1]) | np.isnan(errors)] = np.inf
    pieces, best = np.arange(len(terms)), np.argmin(errors, axis=1)
    return np.nan_to_num(estimates[pieces, best + 1]), errors[pieces, best]


def _epsilon(sums: Array) -> Array:
    """The limit that each partial sum, along the second axis, gives with up to six before it."""
    estimates, before, column = sums.copy(), np.zeros_like(sums), sums
    for order in range(1, 7):
        before, column = column, before[:, 1 : column.shape[1]] + 1 / np.diff(column, axis=1)
        if order % 2 == 0:
            np.copyto(estimates[:, order:], column, where=np.isfinite(column))
    return estimates
