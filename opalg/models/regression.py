"""A regression function, with noise whose size may vary."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from opalg.algebra.equations import Eq
from opalg.arrays import Array
from opalg.bayes.posterior import posterior
from opalg.bayes.priors import Smooth
from opalg.bayes.result import Posterior
from opalg.discrete.noise import Relative
from opalg.errors import DataError
from opalg.models.columns import Column, column_of, columns_of, require_aligned, require_varying
from opalg.models.noise_shape import varying_std
from opalg.models.readings import Interpolation, locations, reader
from opalg.models.result import Fitted
from opalg.models.setting import Options, curve_on, settled, span
from opalg.spaces import Finite

_PASSES = 2
_PILOT_ROWS = 20_000


def regression(y: Any, x: Any, **options: Unpack[Options]) -> Fitted:
    """m(x) = E[y | x], for one or two columns `x`: each y is a noisy reading of m.

    Where the residuals show that the noise varies with x, its size is smoothed and weighted for.
    """
    require_aligned(y, x)
    response = column_of(y, "y", least=5)
    over = regressors(x, len(response.values))
    require_varying(response, *over)
    m, at = curve_on(span(over, options), response.name, options), locations(over)
    values = response.values
    chosen = settled(options, m, prior=Smooth(trend=0))

    # The size of the noise is learnt from some of the rows, chosen by their values alone.
    order = (
        np.lexsort([values, *np.atleast_2d(at.T)])
        if len(values) > _PILOT_ROWS
        else np.arange(len(values))
    )
    rows = order[:: -(-len(values) // _PILOT_ROWS)]
    E, shape = reader(m.space, at[rows]), None
    for _ in range(_PASSES):
        noise = Relative(1 if shape is None else shape[rows])
        found = posterior(
            Eq(E @ m, values[rows]), noise_std=noise, **{**chosen, "bounds": None, "scheme": None}
        )
        # A residual is smaller than the noise by as much as the fit follows it.
        squares = np.asarray(found.residual) ** 2 + _variance_at(found, at[rows])
        if over[0].levels or (shape := varying_std(squares, at[rows], at)) is None:
            break
    equation = Eq(reader(m.space, at) @ m, values)
    is_final = (
        shape is None and len(rows) == len(values) and not set(options) & {"bounds", "scheme"}
    )
    if not is_final:
        found = posterior(equation, noise_std=Relative(1 if shape is None else shape), **chosen)
    low, high = np.min(found.noise_std), np.max(found.noise_std)
    return Fitted.of(
        found,
        equation,
        over,
        {"noise_std": f"{low:.3g}" + (f" to {high:.3g}" if high > low else "")},
    )


def _variance_at(found: Posterior, at: Array) -> Array:
    if isinstance(found.space, Finite):
        return np.asarray(found.std(at) ** 2)
    rows = Interpolation(at)
    return rows.at_rows(found.std(rows.nodes) ** 2).clip(0)


def regressors(x: Any, rows: int) -> Sequence[Column]:
    found = columns_of(x, "x", rows)
    if len(found) > 2 or (len(found) == 2 and any(own.levels for own in found)):
        raise DataError("x must be one column, or two of numbers; iv takes more as controls")
    return found
