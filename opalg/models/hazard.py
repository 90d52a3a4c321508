"""A hazard rate, from times that are censored on the right."""

from functools import partial
from typing import Any, Unpack

import numpy as np

from opalg.arrays import Array
from opalg.bayes.guides import Guide
from opalg.bayes.priors import Smooth
from opalg.chunks import summed
from opalg.errors import DataError
from opalg.models.bins import bin_means, edges_for
from opalg.models.columns import column_of, require_aligned
from opalg.models.counts import from_counts
from opalg.models.density import interval_of
from opalg.models.result import Fitted
from opalg.models.setting import Options, curve_on, settled
from opalg.spaces import L2

_FEWEST_EVENTS = 3
_FLOOR = 0.15
_BEYOND = 1.2  # the space, over the longest time


def hazard(time: Any, event: Any = None, **options: Unpack[Options]) -> Fitted:
    """The hazard rate h: in each bin, the events over the time at risk are the mean of h.

    `event` is 1 or True where the time ended in an event, and 0 where it was censored.
    h is not negative unless `bounds=None`.

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> life, leave = rng.exponential(2, (2, 5000))
        >>> print(f"{oa.models.hazard(np.minimum(life, leave), life < leave).mean(1):.1f}")
        0.5
    """
    require_aligned(time, event)
    column = column_of(time, "time")
    times = column.values
    ended = [] if event is None else [column_of(event, "event", column.rows).whole]
    if times.min() < 0 or not times.any():
        raise DataError(
            f"{column.name} counts from 0 and must be positive, but has {times.min():g}"
        )
    guide = Guide.of(times, 0, _BEYOND * times.max(), scales_too=False)
    h = curve_on(L2(0, guide.high, breaks=guide.breaks), "hazard", options)
    X = interval_of(h.space, column)
    edges = edges_for(column, 0, times.max(), guide.breaks)
    events, at_risk = summed(partial(_in_bins, edges), column.whole, *ended)
    if events.sum() < _FEWEST_EVENTS:
        raise DataError(
            f"all but {events.sum():g} times are censored; a hazard needs {_FEWEST_EVENTS} events"
        )
    means, rate = bin_means(X, edges), events.sum() / at_risk.sum()
    chosen = settled(
        options, h, prior=Smooth(trend=0, spread=2 * rate, guide=guide), bounds=(0, None)
    )
    over = column._replace(values=np.where(times == times.min(), 0, times))
    found = from_counts(means, h, events, at_risk, chosen, _FLOOR)
    return Fitted.of(*found, [over], {"events": f"{events.sum():,.0f}"})


def _in_bins(edges: Array, times: Array, ended: Array | None = None) -> tuple[Array, Array]:
    """The events in each bin, and the time at risk."""
    if ended is not None and not np.isin(ended, [0, 1]).all():
        raise DataError(f"event must be 1, or 0 for censoring, but has {np.unique(ended)[:5]}")
    ordered = np.sort(times)
    passed = np.searchsorted(ordered, edges)
    at_risk = np.diff(np.append(0, np.cumsum(ordered))[passed] + edges * (len(times) - passed))
    return np.histogram(times if ended is None else times[ended == 1], edges)[0], at_risk
