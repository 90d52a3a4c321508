"""A regression function, with noise whose size may vary."""

from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np

from opalg.algebra.equations import Eq
from opalg.arrays import Array
from opalg.bayes.guides import Guide
from opalg.bayes.posterior import posterior
from opalg.bayes.priors import Smooth
from opalg.bayes.result import Posterior
from opalg.chunks import by_rows, sample_of
from opalg.discrete.noise import Relative
from opalg.models.columns import column_of, regressors_of, require_aligned, require_varying
from opalg.models.noise_shape import Std, rough_squares, varying_std
from opalg.models.readings import Interpolation, all_locations, locations, reader
from opalg.models.result import Fitted
from opalg.models.setting import Options, curve_on, settled, span

_PLENTY = 3000  # rows, beyond which neighbours show the noise well enough without a fit
_OVERLAP = 35 / 18  # each such residual shares two of its three values with the next


def regression(y: Any, x: Any, **options: Unpack[Options]) -> Fitted:
    """m(x) = E[y | x], for one or two columns `x`: each y is a noisy reading of m.

    Where the residuals show that the noise varies with x, its size is smoothed and weighted for.

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> x = rng.random(500)
        >>> print(f"{oa.models.regression(np.exp(x) + rng.normal(0, 0.1, 500), x).mean(0.7):.1f}")
        2.0
    """
    require_aligned(y, x)
    response = column_of(y, "y", least=5)
    over = regressors_of(x, response.rows)
    require_varying(response, *over)
    m, at = curve_on(span(over, options), response.name, options), locations(over)
    values = response.values
    chosen = settled(options, m, prior=Smooth(trend=0))

    everywhere = all_locations(over)
    equation = Eq(reader(m.space, everywhere) @ m, response.whole)

    def fit(shape: Std | None, chosen: Mapping[str, Any]) -> Posterior:
        relative = Relative(1 if shape is None else by_rows(shape, everywhere))
        return posterior(equation, noise_std=relative, **chosen)

    is_curve = len(over) == 1 and not over[0].levels
    shape = varying_std(rough_squares(values, at), at, _OVERLAP) if is_curve else None
    found = None
    if len(over) == 2 or (is_curve and len(values) < _PLENTY):
        first = fit(shape, {**chosen, "bounds": None, "scheme": None})
        before, shape = shape, varying_std(_squared_noise(first, values, at), at, 1)
        if before is None and shape is None and not {"bounds", "scheme"} & set(options):
            found = first
    found = found or fit(shape, chosen)
    # Over a skewed x, a curve is often smoother in the logarithm. The evidence says whether it is.
    if is_curve and options.get("prior") is None and (guide := Guide.unskewing(at)):
        other = fit(shape, {**chosen, "prior": Smooth(trend=0, guide=guide)})
        found = max(found, other, key=lambda own: own.log_evidence)
    stds = sample_of(found._noises[0].std)  # type: ignore[arg-type]
    low, high = np.min(stds), np.max(stds)
    level = f"{low:.3g} to {high:.3g}" if high > low else f"{low:.3g}"
    return Fitted.of(found, equation, over, {"noise_std": level})


def _squared_noise(fit: Posterior, values: Array, at: Array) -> Array:
    """A residual is smaller than the noise by as much as the fit follows it."""
    rows = Interpolation(at)
    followed = rows.through(fit.std(rows.nodes) ** 2)(at).clip(0)
    return np.asarray(np.square(values - fit.mean(at)) + followed)
