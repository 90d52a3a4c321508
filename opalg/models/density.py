"""A density, from the shares of a sample in fine bins."""

from typing import Any, Unpack

import numpy as np

from opalg.algebra.constructors import functional
from opalg.arrays import Array, as_end, as_pair
from opalg.bayes.guides import Guide
from opalg.bayes.priors import Smooth
from opalg.errors import DataError
from opalg.models.bins import bin_means, counts_in, edges_for
from opalg.models.columns import Column, column_of, require_varying
from opalg.models.counts import from_counts
from opalg.models.result import Fitted
from opalg.models.setting import Options, curve_on, settled
from opalg.spaces import L2, Space

FEWEST_SAMPLES = 5
_FLOOR = 0.04
_FEWEST_FOR_A_JUMP = 50
_AS_DENSE = 0.8  # the outermost values, against the middle half of the sample
_LEVEL = 0.62  # their mean distance from the end: ½ of the last if even, and ⅔ on a ramp


def density(samples: Any, support: Any = None, **options: Unpack[Options]) -> Fitted:
    """The density f of the samples: the share in each bin is the integral of f over it.

    `support=(low, high)` gives ends at which f may jump. Where one is None, it is found if the
    sample stops abruptly. f is not negative unless `bounds=None`, and integrates to 1.

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> print(f"{oa.models.density(rng.normal(size=2000)).mean(0):.1f}")
        0.4
    """
    column = column_of(samples, "samples", least=FEWEST_SAMPLES)
    require_varying(column)
    guide = Guide.of(
        column.values, *support_of(column, _with_jumps(column, support)), scales_too=True
    )
    leaning = options.get("prior") is None and Guide.leaning(column.values, guide.low, guide.high)
    breaks = (leaning or guide).breaks
    f = curve_on(L2(guide.low, guide.high, breaks=breaks), "density", options)
    X = interval_of(f.space, column)
    low, high = X.location(np.array(X.span))
    edges = edges_for(column, low, high, breaks)
    means = bin_means(X, edges)
    sizes = column.rows * np.diff(edges)
    chosen = settled(options, f, prior=Smooth(guide=guide), bounds=(0, None))
    total = functional(np.diff(edges), means.codomain, name="Total") @ means @ f
    rival = Smooth(guide=leaning) if leaning else None
    found = from_counts(means, f, counts_in(edges, column), sizes, chosen, _FLOOR, total, rival)
    return Fitted.of(*found, [column], vanishes=True)


def _with_jumps(column: Column, support: Any) -> tuple[float, float]:
    """The ends that were given, or else those at which the sample stops abruptly."""
    (low, high), values = given_ends(support), np.sort(column.values)
    return (
        _abrupt_start(values, column.rows) if np.isinf(low) else low,
        -_abrupt_start(-values[::-1], column.rows) if np.isinf(high) else high,
    )


def _abrupt_start(ordered: Array, rows: int) -> float:
    """Just below the least value, if the values are dense there and do not thin out towards it."""
    if len(ordered) < _FEWEST_FOR_A_JUMP:
        return -np.inf
    count = round(2 * len(ordered) ** 0.5)
    distinct, counts = np.unique(ordered, return_counts=True)
    half_step = (counts[:count].mean() > 1.4) * (distinct[1] - distinct[0]) / 2
    # Rounded values are spread evenly over their step.
    edges, ranks = np.append(distinct[0] - half_step, distinct + half_step), np.append(0, counts)
    gaps = np.interp(np.arange(count) + 2, ranks.cumsum(), edges) - edges[0]
    middle = np.ptp(np.quantile(ordered, [0.25, 0.75]))
    is_dense = count / len(ordered) / _AS_DENSE * middle > gaps[-1] / 2
    is_level = gaps.mean() < _LEVEL * gaps[-1]
    margin = half_step or gaps[-1] / count * len(ordered) / rows
    return float(ordered[0] - margin) if is_dense and is_level else -np.inf


def support_of(column: Column, support: Any, margin: float = 0.15) -> tuple[float, float]:
    """The ends that were given. An open one lies a little beyond the sample, where f has faded."""
    values, (low, high) = column.values, given_ends(support)
    if outside := np.sum((values < low) | (values > high)):
        raise DataError(f"{outside} of the {column.name} lie outside the support {low, high}")
    # An end that was given counts only if it is near.
    reach = np.ptp(values) * (margin + 2 / column.rows + np.isfinite([low, high]) / 2)
    return float(max(low, values.min() - reach[0])), float(min(high, values.max() + reach[1]))


def given_ends(support: Any) -> tuple[float, float]:
    """Infinite where they are open."""
    low, high = as_pair((None, None) if support is None else support, "support")
    return (
        -np.inf if low is None else as_end(low, "each end of the support"),
        np.inf if high is None else as_end(high, "each end of the support"),
    )


def interval_of(space: Space, column: Column) -> L2:
    if not isinstance(space, L2):
        raise DataError(
            f"the prior must be on an interval that holds {column.name}, not on {space}"
        )
    space.inside(column.values[[column.values.argmin(), column.values.argmax()]])
    return space
