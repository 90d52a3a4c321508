"""Independent priors on the unknown and on the variance of the noise, by Gibbs sampling."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from opalg.algebra.equations import Eq
from opalg.arrays import Array, as_count, as_generator, require_room
from opalg.bayes.conditioned import condition
from opalg.bayes.conditioning import Fit
from opalg.bayes.glances import probes
from opalg.bayes.inference import Inferrer
from opalg.bayes.ladder import PLAIN
from opalg.bayes.laws import Gaussians, directly
from opalg.bayes.model import Model
from opalg.bayes.posterior import within_bounds
from opalg.bayes.priors import Flat, Gaussian
from opalg.bayes.regularizing import Outcome, Regularizer, scale_of
from opalg.bayes.result import Posterior
from opalg.bayes.statement import Statement
from opalg.bayes.variance import InverseGamma
from opalg.discrete.backend import Backend
from opalg.discrete.noise import Noise
from opalg.discrete.reduction import complex_rows
from opalg.discrete.standard_form import StandardForm
from opalg.errors import DataError
from opalg.progress import progress
from opalg.regularize.families import Choice
from opalg.regularize.schemes import Scheme
from opalg.spaces import is_finite

_STRATA = 32
_MOST_DRAWS = 10_000_000
_KEPT_FOR_RHAT = 500


@dataclass(frozen=True, repr=False)
class Chains(Posterior):
    """`sigma2` holds the draws of σ², with a row for each chain.

    `rhat` has the split R̂ of "sigma2", and under "x" its largest value over the unknowns' points.
    """

    rhat: dict[str, float]

    _is_conditional = False

    def _facts(self) -> dict[str, str]:
        rhat = ", ".join(f"{value:.3f} ({name})" for name, value in self.rhat.items())
        return super()._facts() | {"sigma2": f"{self.sigma2.mean():.3g}", "rhat": rhat}


def gibbs(
    equation: Eq | Sequence[Eq],
    prior: Any,
    *,
    sigma2: Any,
    draws: int = 1000,
    chains: int = 4,
    rng: Any = None,
    noise_std: Any = None,
    noise_cov: Any = None,
    scheme: Scheme | None = None,
    bounds: Any = None,
    backend: Backend | str | None = None,
    tol: float | None = None,
) -> Chains:
    """The posterior where σ² ~ `sigma2` is a factor on the noise alone, and x ~ `prior`.

    Each of the `chains` alternates between x and σ², and keeps `draws` after as many to warm up.
    The result is the average, over the draws of σ², of the Gaussian posterior of x. A `scheme`
    regularizes only that, since in the chain it would inflate σ².

    Examples:
        >>> from scipy import stats
        >>> x = oa.unknown(oa.Euclidean(1))
        >>> equation = oa.Eq(oa.matrix(np.ones((3, 1))) @ x, [1, 2, 6])
        >>> print(np.asarray(oa.gibbs(equation, oa.Flat(), sigma2=stats.invgamma(2), rng=0).mean))
        [3.]
    """
    draws, chains = as_count(draws, "draws", least=4), as_count(chains, "chains")
    require_room(draws * chains, "so many draws and chains", _MOST_DRAWS)
    rng, variance = as_generator(rng), InverseGamma.of(sigma2)
    statement = Statement.of(
        equation, prior, noise_std, noise_cov, scheme, None, bounds, backend, tol
    )
    if not all(isinstance(own, Gaussian | Flat) for own in statement.priors.values()):
        raise DataError("gibbs needs a Gaussian or Flat prior; posterior fits the noise under any")
    if not is_finite(statement.system.codomain):
        raise DataError("gibbs needs readings, as a function has no count; use posterior(sigma2=)")
    statement = replace(statement, noises=[noise.at_level(1) for noise in statement.noises])
    model = Model.of(statement.system, statement.priors)

    # The bases are refined for a guess of σ², and again if that was far out.
    plain, guess = replace(statement, scheme=None), variance.squares / variance.freedom
    for is_last in (False, True):
        pilot, inferrer = _pilot(_with_variance(plain, guess), model, statement.noises)
        fit = inferrer.fit(inferrer.whitened(), PLAIN, level=False)
        variances, z = _run(fit.form, variance, draws, chains, rng)
        typical = float(np.median(variances))
        if is_last or not inferrer.lowering.bases or 0.5 < typical / guess < 2:
            break
        guess = typical
    evidence = pilot.log_evidence + _log_gain(fit.form, variance, variances, guess)
    rhat = {"sigma2": float(split_rhat(variances)), "x": _largest_rhat(fit, z)}
    if statement.scheme:
        pilot, inferrer = _pilot(_with_variance(statement, typical), model, statement.noises)
    law = _averaged(statement, inferrer, variances)
    known: dict[str, Any] = pilot._fields() | {
        "_law": law,
        "_parts": {x: law.mean(index) for index, x in enumerate(statement.system.unknowns)},
        "_noises": _with_variance(statement, variances.mean()).noises,
        "log_evidence": evidence,
        "sigma2": variances,
    }
    bounded = within_bounds(Chains(**known, rhat=rhat))
    assert isinstance(bounded, Chains)
    return bounded


def split_rhat(draws: Array) -> Array:
    """Gelman and Rubin's R̂, with each chain cut in two. The first axes are chain and draw."""
    half = draws.shape[1] // 2
    halves = np.concatenate([draws[:, :half], draws[:, -half:]])
    within, between = (
        halves.var(axis=1, ddof=1).mean(axis=0),
        halves.mean(axis=1).var(axis=0, ddof=1),
    )
    return np.asarray(np.sqrt(1 - 1 / half + between / np.where(within > 0, within, np.inf)))


def _with_variance(statement: Statement, variance: float) -> Statement:
    return replace(statement, noises=[noise.at_level(variance**0.5) for noise in statement.noises])


def _pilot(statement: Statement, model: Model, noises: list[Noise]) -> tuple[Posterior, Inferrer]:
    """The posterior at one σ², and the means to infer under the plain `noises` in its bases."""
    pilot = condition(statement)
    return pilot, Inferrer(model, noises, pilot._law.views[0].lowering, None, correlate=False)


def _run(
    form: StandardForm, prior: InverseGamma, draws: int, chains: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """σ² by chain and draw; and some of the draws of x, along the singular vectors."""
    values, data, free = form.singular_values, form.projections, form.summary.free
    squares = prior.squares + form.remainder
    freedom = prior.freedom + form.count + free
    # The chains start apart: between a perfect fit and none.
    variance = np.geomspace(squares, squares + data @ data, chains + 2)[1:-1] / freedom
    variances, kept = [], []
    for step in progress(range(2 * draws), "draws"):
        inverse = 1 / (variance[:, np.newaxis] + form.spectrum)
        spread = np.sqrt(variance[:, np.newaxis] * inverse)
        z = inverse * (values * data) + spread * rng.standard_normal(inverse.shape)
        residual = ((data - values * z) ** 2).sum(axis=1)
        if free:
            residual += variance * rng.chisquare(free, chains)
        variance = (squares + residual) / rng.chisquare(freedom, chains)
        if step >= draws:
            variances.append(variance)
            kept += [z] if step % -(-draws // _KEPT_FOR_RHAT) == 0 else []
    return np.array(variances).T, np.swapaxes(kept, 0, 1)


def _largest_rhat(fit: Fit, z: Array) -> float:
    """Of what the data see of each unknown; the rest of it is drawn afresh at every step."""
    law = Gaussians([fit.parts()], np.ones(1), [None] * len(fit.terms))
    directions = fit.by_term(fit.form.spread(np.eye(z.shape[-1]), 0, 0)[:, : z.shape[-1]])
    largest = 1.0
    for index, (term, own) in enumerate(zip(fit.terms, directions, strict=True)):
        look = directly(law, index, probes(term.root.view.space)[0])
        at_points = term.root.loadings(look.view, joint=False).seen @ complex_rows(
            own, term.is_complex
        )
        largest = max(largest, split_rhat(z @ at_points.real.T).max())
    return float(largest)


def _log_gain(form: StandardForm, prior: InverseGamma, variances: Array, guess: float) -> float:
    """The log evidence with σ² integrated out, less that at the guess."""
    low, high = np.log([variances.min(), variances.max()])
    logs, step = np.linspace(3 * low - 2 * high, 3 * high - 2 * low, 600, retstep=True)
    grid = np.append(np.exp(logs), guess)
    deviance = form.count * np.log(grid) + form.misfit(grid) / grid + form.complexity(grid)
    density = prior.frozen().logpdf(grid[:-1]) + logs + (deviance[-1] - deviance[:-1]) / 2
    return float(scipy.special.logsumexp(density) + np.log(step))


def _averaged(statement: Statement, inferrer: Inferrer, variances: Array) -> Gaussians:
    """The posteriors of x at the mean σ² of each stratum of the draws."""
    strata = np.array_split(np.sort(variances.ravel()), min(_STRATA, variances.size))

    def regularized(variance: float, choice: Choice | None) -> Outcome:
        own = _with_variance(statement, variance)
        return Regularizer(own, inferrer.with_noises(own.noises), scale_of(own)).outcome(choice)

    means = progress([stratum.mean() for stratum in strata], "strata")
    if statement.scheme:
        choice = regularized(float(np.median(variances)), None).choice  # one α serves every σ²
        components = [regularized(mean, choice).law.components[0] for mean in means]
    else:
        levels = map(inferrer.whitened().at_noise_level, map(np.sqrt, means))
        components = [inferrer.fit(reduced, PLAIN, level=False).parts() for reduced in levels]
    weights = np.array([len(stratum) for stratum in strata]) / variances.size
    prior_means = [belief.mean for belief in inferrer.model.beliefs]
    return Gaussians(components, weights, prior_means, are_alike=False)
