"""The posterior of an equation's unknowns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from opalg.algebra.equations import Eq
from opalg.bayes.averaging import Mixture, mixture
from opalg.bayes.fitting import bound, likeliest
from opalg.bayes.laws import Gaussians
from opalg.bayes.projection import projected
from opalg.bayes.result import Posterior
from opalg.bayes.statement import Statement
from opalg.bayes.updating import updated
from opalg.discrete.backend import Backend
from opalg.errors import DataError
from opalg.regularize.schemes import Scheme
from opalg.spaces import is_finite


def posterior(
    equation: Eq | Sequence[Eq],
    prior: Any = None,
    *,
    noise_std: Any = None,
    noise_cov: Any = None,
    scheme: Scheme | None = None,
    fit: Any = None,
    sigma2: Any = None,
    bounds: Any = None,
    backend: Backend | str | None = None,
    tol: float | None = None,
) -> Posterior:
    """The posterior of the unknowns of an equation, or of a list of equations.

    With y = Kx + noise of covariance Σ, the prior N(x₀, Ω) and C = Σ + KΩK*, the gain is
    A = ΩK*C⁻¹, the mean x₀ + A(y − Kx₀) and the covariance Ω − AKΩ.

    `prior` is `Gaussian`, `Smooth` (the default), `Flat` or an earlier posterior, or a dict of
    these by unknown. With neither `noise_std` nor `noise_cov`, the level of the noise and its
    correlation are fitted. A `scheme` puts its filter q(C) in the place of C⁻¹.
    `fit={symbol: (low, high)}` chooses scalars by the evidence. `sigma2`, a SciPy `invgamma`, is
    the prior of a factor on Σ and Ω. With `bounds=(low, high)`, each draw is projected onto them.

    Examples:
        >>> K = oa.integral(oa.kernels.gaussian(1), oa.L2(0, 6), oa.Points(np.linspace(0, 6, 80)))
        >>> noise = np.random.default_rng(1).normal(0, 0.01, 80)
        >>> equation = oa.Eq(K @ oa.unknown(K.domain), K @ np.sin + noise)
        >>> low, high = oa.posterior(equation).band(2)
        >>> print(low < np.sin(2) < high)
        True
    """
    first: dict[int, Statement] = {}

    def at(values: dict[Any, float], most_size: int | None) -> Posterior:
        given = equation, prior, noise_std, noise_cov
        own, belief, std, cov = bound(given, values) if values else given
        statement = Statement.of(own, belief, std, cov, scheme, sigma2, bounds, backend, tol)
        _require_same_reference(first.setdefault(0, statement), statement)
        return updated(replace(statement, most_size=most_size))

    return within_bounds(at({}, None) if fit is None or fit == {} else likeliest(fit, at))


def within_bounds(free: Posterior) -> Posterior:
    """The posterior of the projected draws."""
    if isinstance(free, Mixture):
        mixed = mixture(map(within_bounds, free.members), free.weights)
        return replace(mixed, log_evidence=free.log_evidence, parameters=free.parameters)
    unknowns, bounds = free._statement.system.unknowns, free._statement.bounds
    if not bounds:
        return free
    assert isinstance(free._law, Gaussians)
    law = projected(free._law, {unknowns.index(x): limits for x, limits in bounds.items()})
    if law is free._law:
        return free
    return replace(free, _law=law, _parts={x: law.mean(i) for i, x in enumerate(unknowns)})


def _require_same_reference(first: Statement, other: Statement) -> None:
    """The evidence of a function is a ratio to its noise, so it cannot compare two noises."""
    for one, two in zip(first.noises, other.noises, strict=True):
        if not is_finite(one.space) and (one.std, one.cov) != (two.std, two.cov):
            raise DataError(
                "data that are a function show no noise to fit; take its symbols out of fit, "
                "or use sigma2"
            )
