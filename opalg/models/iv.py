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
from opalg.errors import DataError, IllPosedError
from opalg.models.columns import column_of, columns_of, require_aligned, require_varying
from opalg.models.instruments import Instruments, powers
from opalg.models.noise_shape import varying_std
from opalg.models.readings import Interpolation, locations, reader
from opalg.models.regression import regressors
from opalg.models.result import Fitted
from opalg.models.setting import Options, curve_on, for_a_first_fit, settled, span
from opalg.spaces import Euclidean

_LEAST_VARIANCE = 0.1  # of the mean; an estimated weight must not single out a few rows
_WEAK = 10  # the usual rule of thumb for the first stage's F


def iv(
    y: Any, x: Any, instruments: Any, controls: Any = None, **options: Unpack[Options]
) -> Fitted:
    """φ in E[y − φ(x) − controls·β | instruments, controls] = 0. β is `.coefficients`.

    With Q an orthonormal basis of functions of the instruments and controls, the equation is
    Q′φ(x) + Q′controls·β = Q′y, and its noise has the covariance Q′diag(residuals²)Q.
    `x` is one or two columns. A regressor that is exogenous is also listed as an instrument.
    """
    require_aligned(y, x, instruments, controls)
    response = column_of(y, "y")
    values, rows = response.values, len(response.values)
    over = regressors(x, rows)
    others = [] if controls is None else columns_of(controls, "controls", rows)
    others = [own for column in others for own in column.coded()]
    require_varying(response, *over)
    linear = np.column_stack([own.values for column in over for own in column.coded()])
    linear = linear - linear.mean(axis=0)
    targets = linear if over[0].levels else np.hstack([powers(own, 4) for own in linear.T])
    first = Instruments.of(columns_of(instruments, "instruments", rows), others, linear, targets)
    Q = first.basis
    if first.linear < len(over) or first.excluded < linear.shape[1]:
        raise IllPosedError(
            f"too few instruments: {first.linear} vary beyond the controls, "
            f"and x needs {linear.shape[1]}"
        )
    if rows < Q.shape[1] + 5:
        raise DataError(f"{rows} rows are too few; at least {Q.shape[1] + 5} are needed")

    phi, beta = (
        curve_on(span(over, options), response.name, options),
        unknown(Euclidean(len(others) or 1), name="β"),
    )
    at = Interpolation(locations(over))
    E = reader(phi.space, at.nodes)
    table = np.column_stack([own.values for own in others] or [0 * values])
    prior = Flat() if over[0].levels else Smooth(trend=1, spread=1.5 * values.std())
    chosen = settled(options, phi, prior=prior)

    def fit(Q: Array, residuals: Array, chosen: Mapping[str, Any]) -> tuple[Posterior, Eq]:
        model = matrix(at.weighted_sums(Q), E.codomain, name="Q′") @ E @ phi
        if others:
            model += columns(Q.T @ table, model.space, name="Q′controls") @ beta
        moments, widths = _allowing_for_weakness(first, Q, linear, values)
        squares = residuals**2 * rows / (rows - Q.shape[1]) + 1e-16 * values.var()
        equation, noise = Eq(model, moments), Q.T * squares @ Q * np.outer(widths, widths)
        return posterior(equation, noise_cov=noise, **chosen), equation

    # The residuals come from two-stage least squares on a line, and then from a first fit.
    design = np.column_stack([Q[:, : first.exogenous], linear])
    moments, _ = _allowing_for_weakness(first, Q, linear, values)
    residuals = values - design @ np.linalg.lstsq(Q.T @ design, moments)[0]
    found, _ = fit(Q, residuals, for_a_first_fit(chosen))
    residuals = values - at.at_rows(np.asarray(E @ found[phi].mean))
    residuals -= table @ np.asarray(found[beta].mean) if others else 0
    # Rows whose instruments foretell more noise count for less.
    index = Q @ (Q.T @ linear[:, 0])
    if first.strengths.min() > _WEAK and (std := varying_std(residuals**2, index, 1)) is not None:
        Q = Q / (std**2 / np.mean(std**2) + _LEAST_VARIANCE)[:, np.newaxis]
    found, equation = fit(Q, residuals, chosen)
    strength = ", ".join(f"{own:.3g}" for own in first.strengths)
    notes = {
        "moments": str(Q.shape[1]),
        "first-stage F": strength + (" (weak)" if first.strengths.min() < _WEAK else ""),
    }
    return Fitted.of(
        found,
        equation,
        over,
        notes,
        controls=(beta, [own.name for own in others]) if others else None,
    )


def _allowing_for_weakness(
    first: Instruments, Q: Array, linear: Array, y: Array
) -> tuple[Array, Array]:
    """Q′y, and factors on its noise.

    Of the first stage that a weak instrument shows, a share is noise, which carries the slope of
    least squares. That share is taken out, and the noise grows by as much or more.
    """
    moments = Q.T @ y
    weakest, count = float(first.strengths.min()), first.excluded
    spare = count - linear.shape[1]
    real = max(1 - spare / (count * weakest), 0.3)
    within = linear - first.basis @ (first.basis.T @ linear)
    line = Q.T @ linear @ np.linalg.lstsq(within, y)[0] * (real < 0.999)
    is_excluded = np.arange(len(moments)) >= first.exogenous
    width = 1 / max(1 - (spare + 2.5) / (count * weakest), 0.1)
    return np.where(is_excluded, line + (moments - line) / real, moments), np.where(
        is_excluded, width, 1
    )
