"""Instrumental regression."""

from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np

from opalg.algebra.constructors import columns, matrix
from opalg.algebra.equations import Eq, unknown
from opalg.arrays import Array
from opalg.bayes.posterior import posterior
from opalg.bayes.priors import Flat, Smooth
from opalg.bayes.result import Posterior
from opalg.models.columns import (
    coded,
    column_of,
    columns_of,
    regressors_of,
    require_aligned,
    require_varying,
    table_of,
)
from opalg.models.first_stage import FirstStage
from opalg.models.readings import Interpolation, locations, reader
from opalg.models.result import Fitted
from opalg.models.setting import Options, curve_on, for_a_first_fit, settled, span
from opalg.spaces import Euclidean


def iv(
    y: Any, x: Any, instruments: Any, controls: Any = None, **options: Unpack[Options]
) -> Fitted:
    """φ in E[y − φ(x) − controls·β | instruments, controls] = 0. β is `.coefficients`.

    With Q a basis of functions of the instruments and controls, the equation is
    Q′φ(x) + Q′controls·β = Q′y, and its noise has the covariance Q′diag(residuals²)Q.
    `x` is one or two columns. A regressor that is exogenous is also listed as an instrument.
    """
    require_aligned(y, x, instruments, controls)
    response = column_of(y, "y")
    values, rows = response.values, len(response.values)
    over = regressors_of(x, rows)
    others = [] if controls is None else coded(columns_of(controls, "controls", rows))
    require_varying(response, *over)
    first = FirstStage.of(over, columns_of(instruments, "instruments", rows), others)

    phi = curve_on(span(over, options), response.name, options)
    beta, table = unknown(Euclidean(len(others) or 1), name="β"), table_of(others, rows)
    at = Interpolation(locations(over))
    E = reader(phi.space, at.nodes)
    prior = Flat() if over[0].levels else Smooth(trend=1, spread=1.5 * values.std())
    chosen = settled(options, phi, prior=prior)

    def fit(Q: Array, residuals: Array, chosen: Mapping[str, Any]) -> tuple[Posterior, Eq]:
        model = matrix(at.weighted_sums(Q), E.codomain, name="Q′") @ E @ phi
        if others:
            model += columns(Q.T @ table, model.space, name="Q′controls") @ beta
        equation = Eq(model, first.moments(Q, values))
        squares = residuals**2 * rows / (rows - Q.shape[1]) + 1e-16 * values.var()
        return posterior(equation, noise_cov=first.covariance(Q, squares), **chosen), equation

    rough, _ = fit(first.basis, first.off_the_line(values), for_a_first_fit(chosen))
    residuals = values - at.at_rows(np.asarray(E @ rough[phi].mean))
    residuals -= table @ np.asarray(rough[beta].mean) if others else 0
    found, equation = fit(first.weighted_for(residuals), residuals, chosen)
    named = (beta, [own.name for own in others]) if others else None
    return Fitted.of(found, equation, over, first.notes, controls=named)
