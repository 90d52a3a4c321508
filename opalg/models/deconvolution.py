"""The density of a quantity that is measured with an error of known distribution."""

from typing import Any, Unpack

import numpy as np

from opalg.algebra.constructors import functional, identity, multiplication
from opalg.algebra.integrals import convolution
from opalg.algebra.operators import Operator
from opalg.bayes.guides import Guide
from opalg.bayes.priors import Smooth
from opalg.errors import DataError
from opalg.models.bins import counts_in, differences, edges_for
from opalg.models.columns import column_of, require_varying
from opalg.models.counts import from_counts
from opalg.models.density import FEWEST_SAMPLES, given_ends, interval_of, support_of
from opalg.models.result import Fitted
from opalg.models.setting import Options, curve_on, settled
from opalg.spaces import L2, Points

_HEAVY_FROM = 30  # a prior with heavy tails leaves them loose, and the bounds then add mass to them


def deconvolution(
    samples: Any, error: Any, support: Any = None, **options: Unpack[Options]
) -> Fitted:
    """The density f of X, from samples of X + ε: P(X + ε ≤ t) = ∫ G(t − s) f(s) ds.

    `error` is the SciPy distribution of ε, and G its distribution function. `support` is that
    of X, as for `density`.

    Examples:
        >>> from scipy import stats
        >>> rng = np.random.default_rng(0)
        >>> blurred = rng.normal(size=5000) + rng.normal(0, 0.5, 5000)
        >>> print(f"{oa.models.deconvolution(blurred, stats.norm(0, 0.5)).mean(0):.1f}")
        0.4
    """
    column = column_of(samples, "samples", least=FEWEST_SAMPLES)
    require_varying(column)
    if not hasattr(error, "pdf") or not np.isfinite(_quantiles(error)).all():
        raise DataError("error must be a continuous SciPy distribution, such as stats.norm(0, 2)")
    below, centre, above = _quantiles(error)
    if above - below > np.ptp(np.quantile(column.values, [0.1, 0.9])) * (
        1 + 4 / np.sqrt(len(column.values))
    ):
        raise DataError(f"the error varies more than {column.name} does; is its scale an sd?")
    ends = support_of(
        column._replace(values=_within(column.values - centre, support)), support, 0.03
    )
    guide = Guide.of(column.values - centre, *ends, scales_too=True, heavy_from=_HEAVY_FROM)
    f = curve_on(L2(*ends, breaks=guide.breaks), "density", options)
    X = interval_of(f.space, column._replace(values=_within(column.values - centre, f.space)))
    edges = edges_for(column, *support_of(column, None), guide.breaks + centre)
    blur = convolution(error.cdf, X, Points(edges), name="G") @ _per_length(X)
    counts, sizes = counts_in(edges, column), column.rows * np.diff(edges)
    chosen = settled(options, f, prior=Smooth(guide=guide), bounds=(0, None))
    total = functional(1, X) @ _per_length(X) @ f
    # Deconvolved tails are loose enough: with a floor, the bounds would add mass to them.
    found = from_counts(differences(edges) @ blur, f, counts, sizes, chosen, 0, total)
    return Fitted.of(*found, [column], vanishes=True)


def _quantiles(error: Any) -> Any:
    try:
        return (error.icdf if hasattr(error, "icdf") else error.ppf)([0.1, 0.5, 0.9])
    except (AttributeError, TypeError):  # a family that lacks its parameters
        return np.nan


def _within(values: Any, support: Any) -> Any:
    """The error may carry a sample beyond the support."""
    return values.clip(*given_ends((support.a, support.b) if isinstance(support, L2) else support))


def _per_length(X: L2) -> Operator:
    """What makes an integral in the measure of `X` one by length."""

    return identity(X) if X.is_uniform else multiplication(X.length_per_measure, X)
