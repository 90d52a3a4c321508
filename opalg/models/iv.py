"""Instrumental regression."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeAlias, Unpack

import numpy as np

from opalg.algebra.constructors import columns, matrix
from opalg.algebra.equations import Eq, unknown
from opalg.arrays import Array
from opalg.bayes.posterior import posterior
from opalg.bayes.priors import Flat, Smooth
from opalg.bayes.result import Posterior
from opalg.chunks import summed
from opalg.models.columns import (
    coded,
    column_of,
    columns_of,
    regressors_of,
    require_aligned,
    require_varying,
    table_of,
    whole_table,
)
from opalg.models.first_stage import FirstStage
from opalg.models.noise_shape import varying_std
from opalg.models.readings import Interpolation, all_locations, locations, reader
from opalg.models.result import Fitted
from opalg.models.setting import Options, curve_on, for_a_first_fit, settled, span
from opalg.spaces import Euclidean

_LEAST_VARIANCE = 0.1  # of the mean; an estimated weight must not single out a few rows

# Of y, the locations, and the table of the controls and the instruments; and of that table.
Residuals: TypeAlias = Callable[[Array, Array, Array], Array]
Weights: TypeAlias = Callable[[Array], Array] | None


def iv(
    y: Any, x: Any, instruments: Any, controls: Any = None, **options: Unpack[Options]
) -> Fitted:
    """φ in E[y − φ(x) − controls·β | instruments, controls] = 0. β is `.coefficients`.

    With Q a basis of functions of the instruments and controls, the equation is
    Q′φ(x) + Q′controls·β = Q′y, and its noise has the covariance Q′diag(residuals²)Q.
    `x` is one or two columns. A regressor that is exogenous is also listed as an instrument.

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> w, taste = rng.normal(size=(2, 20_000))
        >>> x = w + taste
        >>> print(f"{oa.models.iv(x**2 + taste, x, instruments=w).mean(1):.1f}")
        1.0
    """
    require_aligned(y, x, instruments, controls)
    response = column_of(y, "y")
    values, rows = response.values, response.rows
    over = regressors_of(x, rows)
    others = [] if controls is None else coded(columns_of(controls, "controls", rows))
    require_varying(response, *over)
    given = columns_of(instruments, "instruments", rows)
    cases = response.whole, all_locations(over), whole_table([*others, *coded(given)])
    sample = values, locations(over), table_of([*others, *coded(given)])
    first = FirstStage.of(over, given, others, cases)
    phi = curve_on(span(over, options), response.name, options)
    beta = unknown(Euclidean(len(others) or 1), name="β")
    curves = Interpolation(sample[1])
    E = reader(phi.space, curves.nodes)
    prior = Flat() if over[0].levels else Smooth(trend=1, spread=1.5 * values.std())
    chosen = settled(options, phi, prior=prior)

    def fit(
        residuals: Residuals, weights: Weights, chosen: Mapping[str, Any]
    ) -> tuple[Posterior, Eq]:
        work = partial(_sums, first, curves, len(others), residuals, weights, 1e-16 * values.var())
        of_curve, of_controls, of_design, squares = summed(work, *cases)
        model = matrix(of_curve, E.codomain, name="Q′") @ E @ phi
        if others:
            model += columns(of_controls, model.space, name="Q′controls") @ beta
        equation = Eq(model, first.moments(of_design))
        return posterior(equation, noise_cov=first.covariance(squares), **chosen), equation

    rough, _ = fit(first.off_the_line(), None, for_a_first_fit(chosen))
    slopes = np.asarray(rough[beta].mean) if others else np.empty(0)
    residuals = partial(_residuals, curves.through(np.asarray(E @ rough[phi].mean)), slopes)
    found, equation = fit(residuals, _weights(first, residuals(*sample), sample[2]), chosen)
    named = (beta, [own.name for own in others]) if others else None
    return Fitted.of(found, equation, over, first.notes, controls=named)


def _sums(
    first: FirstStage,
    curves: Interpolation,
    controls: int,
    residuals: Residuals,
    weights: Weights,
    least_square: float,
    y: Array,
    at: Array,
    w: Array,
) -> list[Array]:
    """Q′ times the curve, the controls and the first stage's design; and Q′diag(residuals²)Q."""
    plain = first.instruments(w)
    Q = plain if weights is None else plain * weights(w)[:, np.newaxis]
    squares = residuals(y, at, w) ** 2 * first.rows / (first.rows - Q.shape[1]) + least_square
    tables = w[:, :controls], first.design(plain, y, at), Q * squares[:, np.newaxis]
    return [curves.weighted_sums(at, Q), *(Q.T @ table for table in tables)]


def _residuals(
    curve: Callable[[Array], Array], slopes: Array, y: Array, at: Array, w: Array
) -> Array:
    return np.asarray(y - curve(at) - w[:, : len(slopes)] @ slopes)


def _weights(first: FirstStage, residuals: Array, w: Array) -> Weights:
    """Less weight on rows whose instruments foretell more noise."""
    std = varying_std(residuals**2, first.prediction(w), 1) if first.is_strong else None
    if std is None:
        return None
    mean = np.mean(std(first.prediction(w)) ** 2)
    return lambda own: 1 / (std(first.prediction(own)) ** 2 / mean + _LEAST_VARIANCE)
