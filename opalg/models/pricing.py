"""The price of an asset, from Euler's equation p(S) = E[M′ (D′ + p(S′)) | S]."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias, Unpack

import numpy as np

from opalg.algebra.constructors import matrix
from opalg.algebra.equations import Eq
from opalg.arrays import Array, as_positive, as_real
from opalg.bayes.posterior import posterior
from opalg.bayes.priors import Gaussian
from opalg.chunks import Rows, summed
from opalg.discrete.linalg import beyond_span
from opalg.errors import DataError, IllPosedError
from opalg.models.columns import Column, column_of, require_varying
from opalg.models.readings import Interpolation, reader
from opalg.models.result import Fitted
from opalg.models.setting import Options, curve_on, settled
from opalg.spaces import L2

_FEWEST = 20
_VAGUE = 300  # the prior's sd, over the price


# From a state and the next, the discount factor and the payoff.
_Terms: TypeAlias = Callable[[Array, Array], tuple[Array, Any]]


def lucas(consumption: Any, beta: float, gamma: float, **options: Unpack[Options]) -> Fitted:
    """The price p of Lucas's tree: p(Y) = E[β (Y′/Y)^(−γ) (Y′ + p(Y′)) | Y].

    `consumption` is a stationary series in the order of time. For one that grows, use
    `price_dividend`.

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> consumption = rng.lognormal(0, 0.1, 500)
        >>> print(f"{oa.models.lucas(consumption, beta=0.9, gamma=1).mean(1):.1f}")
        9.0
    """
    column = _series(consumption, "consumption", "; give its gross growth to price_dividend")
    beta, gamma = as_positive(beta, "beta"), as_real(gamma, "gamma")
    if beta >= 1:  # it is the spectral radius, whatever the series
        raise IllPosedError(f"no price exists with beta = {beta:g}; it must be below 1")
    return _priced(column, lambda Y, later: (beta * (later / Y) ** -gamma, later), "price", options)


def price_dividend(growth: Any, beta: float, gamma: float, **options: Unpack[Options]) -> Fitted:
    """The price-dividend ratio v: v(g) = E[β g′^(1−γ) (1 + v(g′)) | g].

    `growth` is gross, such as 1.02, and in the order of time.

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> growth = rng.lognormal(0.02, 0.03, 500)
        >>> print(f"{oa.models.price_dividend(growth, beta=0.95, gamma=1).mean(1.02):.1f}")
        19.0
    """
    column = _series(growth, "growth", "; give the ratio of each dividend to the last")
    beta, gamma = as_positive(beta, "beta"), as_real(gamma, "gamma")
    return _priced(
        column, lambda _, later: (beta * later ** (1 - gamma), 1), "price-dividend ratio", options
    )


def _series(data: Any, what: str, remedy: str) -> Column:
    column = column_of(data, what, least=_FEWEST)
    require_varying(column)
    if column.values.min() <= 0:
        raise DataError(f"{column.name} must be positive, but has {column.values.min():g}{remedy}")
    logs = np.log(column.values)
    centre = logs.mean()

    def moments(now: Array, later: Array) -> list[Array]:
        table = np.array([np.ones(len(now)), np.log(now) - centre, np.log(later) - centre])
        return [table[:2] @ table.T]

    (sums,) = summed(moments, *_steps(column))
    memory = np.linalg.lstsq(sums[:, :2], sums[:, 2])[0][1]
    trend = np.corrcoef(logs, np.arange(len(logs)))[0, 1]
    if trend**2 > 0.75 or (memory > 0.97 and column.rows * (1 - memory) < 20):
        raise DataError(
            f"{column.name} is not stationary: its logarithm has an autocorrelation of "
            f"{memory:.3f}, and a correlation of {trend:.2f} with time{remedy}"
        )
    return column


def _steps(column: Column) -> tuple[Rows, Rows]:
    return column.whole[:-1], column.whole[1:]


def _priced(column: Column, terms: _Terms, name: str, options: Options) -> Fitted:
    """Euler's errors are orthogonal to polynomials Q in the logarithm of the state."""
    states, logs = column.values, np.log(column.values)
    degree = min(3 + int(np.log10(max(column.rows / 300, 1))), len(np.unique(states[:-1])) - 1)
    centre, unit, curves = float(logs.mean()), float(logs.std()), Interpolation(logs)
    table = np.vander((logs - centre) / unit, degree + 1)
    to_basis = np.linalg.lstsq(table, beyond_span(table[:, :0], table))[0]

    def basis(at: Array) -> Array:
        return np.asarray(np.vander((np.log(at) - centre) / unit, degree + 1) @ to_basis)

    def sums(now: Array, later: Array) -> list[Array]:
        Q, (discount, payoff) = basis(now), terms(now, later)
        discounted = discount[:, np.newaxis] * Q
        euler = curves.weighted_sums(np.log(now), Q) - curves.weighted_sums(
            np.log(later), discounted
        )
        return [Q.T @ Q, discounted.T @ basis(later), Q.T @ (discount * payoff), euler]

    gram, ahead, moments, euler = summed(sums, *_steps(column))
    if (radius := np.linalg.eigvals(np.linalg.solve(gram, ahead)).real.max()) >= 1:
        raise IllPosedError(
            f"no price exists under these preferences: the spectral radius of discounting is "
            f"{radius:.3f}, and must be below 1; lower beta, or bring gamma nearer to 1"
        )
    sieve = np.linalg.solve(gram - ahead, moments)
    level = float(np.mean(basis(states) @ sieve))

    def noise(now: Array, later: Array) -> list[Array]:
        Q, (discount, payoff) = basis(now), terms(now, later)
        errors = Q @ sieve - discount * (payoff + basis(later) @ sieve)
        return [Q.T * (errors**2 + 1e-20 * level**2) @ Q]

    margin = np.exp(0.3 * np.ptp(logs) * (options.get("bounds") is not None))
    p = curve_on(L2(states.min() / margin, states.max() * margin), name, options)
    E = reader(p.space, np.exp(curves.nodes).clip(states.min(), states.max()))
    equation = Eq(matrix(euler, E.codomain, name="Q′(1 − M)") @ E @ p, moments)
    kernel: Any = partial(_polynomials, centre, float(np.ptp(logs) / 2), degree, _VAGUE * level)
    chosen = settled(options, p, prior=Gaussian(level, kernel))
    found = posterior(equation, noise_cov=summed(noise, *_steps(column))[0], **chosen)
    return Fitted.of(found, equation, [column], {"spectral radius": f"{radius:.3f}"})


def _polynomials(centre: float, unit: float, degree: int, size: float, t: Any, s: Any) -> Any:
    """The covariance of polynomials in the logarithm whose coefficients are all but free."""
    return size**2 * (1 + (np.log(t) - centre) * (np.log(s) - centre) / unit**2) ** degree
