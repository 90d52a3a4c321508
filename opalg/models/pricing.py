"""The price of an asset, from Euler's equation p(S) = E[M′ (D′ + p(S′)) | S]."""

from functools import partial
from typing import Any, Unpack

import numpy as np

from opalg.algebra.constructors import matrix
from opalg.algebra.equations import Eq
from opalg.arrays import Array, as_positive, as_real
from opalg.bayes.posterior import posterior
from opalg.bayes.priors import Gaussian
from opalg.discrete.linalg import beyond_span
from opalg.errors import DataError, IllPosedError
from opalg.models.columns import Column, column_of, require_varying
from opalg.models.readings import Interpolation, reader
from opalg.models.result import Fitted
from opalg.models.setting import Options, curve_on, settled
from opalg.spaces import L2

_FEWEST = 20
_VAGUE = 300  # the prior's sd, over the price


def lucas(consumption: Any, beta: float, gamma: float, **options: Unpack[Options]) -> Fitted:
    """The price p of Lucas's tree: p(Y) = E[β (Y′/Y)^(−γ) (Y′ + p(Y′)) | Y].

    `consumption` is a stationary series in the order of time. For one that grows, use
    `price_dividend`.
    """
    column = _series(consumption, "consumption", "; give its gross growth to price_dividend")
    Y = column.values
    discount = as_positive(beta, "beta") * (Y[1:] / Y[:-1]) ** -as_real(gamma, "gamma")
    if beta >= 1:  # it is the spectral radius, whatever the series
        raise IllPosedError(f"no price exists with beta = {beta:g}; it must be below 1")
    return _priced(column, discount, Y[1:], "price", options)


def price_dividend(growth: Any, beta: float, gamma: float, **options: Unpack[Options]) -> Fitted:
    """The price-dividend ratio v: v(g) = E[β g′^(1−γ) (1 + v(g′)) | g].

    `growth` is gross, such as 1.02, and in the order of time.
    """
    column = _series(growth, "growth", "; give the ratio of each dividend to the last")
    discount = as_positive(beta, "beta") * column.values[1:] ** (1 - as_real(gamma, "gamma"))
    return _priced(column, discount, np.ones(len(discount)), "price-dividend ratio", options)


def _series(data: Any, what: str, remedy: str) -> Column:
    column = column_of(data, what, least=_FEWEST)
    require_varying(column)
    if column.values.min() <= 0:
        raise DataError(f"{column.name} must be positive, but has {column.values.min():g}{remedy}")
    logs = np.log(column.values)
    memory, trend = (
        np.polyfit(logs[:-1] - logs.mean(), logs[1:], 1)[0],
        np.corrcoef(logs, np.arange(len(logs)))[0, 1],
    )
    if trend**2 > 0.75 or (memory > 0.97 and len(logs) * (1 - memory) < 20):
        raise DataError(
            f"{column.name} is not stationary: its logarithm has an autocorrelation of "
            f"{memory:.3f}, and a correlation of {trend:.2f} with time{remedy}"
        )
    return column


def _priced(column: Column, discount: Array, payoff: Array, name: str, options: Options) -> Fitted:
    """Euler's errors are orthogonal to polynomials Q in the logarithm of the state."""
    states, logs = column.values, np.log(column.values)
    degree = min(3 + int(np.log10(max(len(states) / 300, 1))), len(np.unique(states[:-1])) - 1)
    basis = beyond_span(
        np.empty((len(logs), 0)), np.vander((logs - logs.mean()) / logs.std(), degree + 1)
    )
    Q, ahead = basis[:-1], discount[:, np.newaxis] * basis[1:]
    if (radius := np.linalg.eigvals(np.linalg.solve(Q.T @ Q, Q.T @ ahead)).real.max()) >= 1:
        raise IllPosedError(
            f"no price exists under these preferences: the spectral radius of discounting is "
            f"{radius:.3f}, and must be below 1; lower beta, or bring gamma nearer to 1"
        )
    moments = Q.T @ (discount * payoff)
    sieve = basis @ np.linalg.solve(Q.T @ (Q - ahead), moments)
    squares = (sieve[:-1] - discount * (payoff + sieve[1:])) ** 2 + 1e-20 * sieve.mean() ** 2

    margin = np.exp(0.3 * np.ptp(logs) * (options.get("bounds") is not None))
    p, at = (
        curve_on(L2(states.min() / margin, states.max() * margin), name, options),
        Interpolation(logs),
    )
    euler = at.weighted_sums(Q, slice(-1)) - at.weighted_sums(
        discount[:, np.newaxis] * Q, slice(1, None)
    )
    E = reader(p.space, np.exp(at.nodes).clip(states.min(), states.max()))
    equation = Eq(matrix(euler, E.codomain, name="Q′(1 − M)") @ E @ p, moments)
    kernel: Any = partial(
        _polynomials,
        float(logs.mean()),
        float(np.ptp(logs) / 2),
        degree,
        _VAGUE * float(sieve.mean()),
    )
    chosen = settled(options, p, prior=Gaussian(sieve.mean(), kernel))
    found = posterior(equation, noise_cov=Q.T * squares @ Q, **chosen)
    return Fitted.of(found, equation, [column], {"spectral radius": f"{radius:.3f}"})


def _polynomials(centre: float, unit: float, degree: int, size: float, t: Any, s: Any) -> Any:
    """The covariance of polynomials in the logarithm whose coefficients are all but free."""
    return size**2 * (1 + (np.log(t) - centre) * (np.log(s) - centre) / unit**2) ** degree
