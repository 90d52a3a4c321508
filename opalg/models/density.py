"""A density, from the shares of a sample in fine bins."""

from typing import Any, Unpack

import numpy as np

from opalg.algebra.constructors import functional
from opalg.arrays import as_real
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


def density(samples: Any, support: Any = None, **options: Unpack[Options]) -> Fitted:
    """The density f of the samples: the share in each bin is the integral of f over it.

    `support=(low, high)` gives ends at which f may jump; either may be None. f is not negative
    unless `bounds=None`, and integrates to 1.
    """
    column = column_of(samples, "samples", least=FEWEST_SAMPLES)
    require_varying(column)
    guide = Guide.of(column.values, *support_of(column, support), scales_too=True)
    f = curve_on(L2(guide.low, guide.high, breaks=guide.breaks), "density", options)
    X = interval_of(f.space, column)
    low, high = X.location(np.array(X.span))
    edges = edges_for(column, low, high, guide.breaks)
    means = bin_means(X, edges)
    sizes = column.rows * np.diff(edges)
    chosen = settled(
        options,
        f,
        prior=Smooth(guide=guide),
        bounds=(0, None),
    )
    total = functional(np.diff(edges), means.codomain, name="Total") @ means @ f
    found = from_counts(means, f, counts_in(edges, column), sizes, chosen, _FLOOR, total)
    return Fitted.of(*found, [column], vanishes=True)


def support_of(column: Column, support: Any, margin: float = 0.15) -> tuple[float, float]:
    """The ends that were given. An open one lies a little beyond the sample, where f has faded."""
    if support is not None and np.shape(support) != (2,):
        raise DataError(
            f"support must be a pair (low, high), such as (0, None), not {support!r:.40}"
        )
    values = column.values
    margin = np.ptp(values) * (margin + 2 / column.rows)
    ends = [values.min() - margin, values.max() + margin]
    for side, end in enumerate((None, None) if support is None else support):
        if end is not None and end != (np.inf if side else -np.inf):
            given = as_real(end, "each end of the support")
            ends[side] = (min if side else max)(given, ends[side] + (side - 0.5) * np.ptp(values))
    if outside := np.sum((values < ends[0]) | (values > ends[1])):
        raise DataError(f"{outside} of the {column.name} lie outside the support {tuple(support)}")
    return float(ends[0]), float(ends[1])


def interval_of(space: Space, column: Column) -> L2:
    if not isinstance(space, L2):
        raise DataError(
            f"the prior must be on an interval that holds {column.name}, not on {space}"
        )
    space.inside(column.values[[column.values.argmin(), column.values.argmax()]])
    return space
