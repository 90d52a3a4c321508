"""The posterior of an equation's unknowns, as a problem for the refinement loop."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, SupportsFloat

import numpy as np

from opalg.algebra.equations import Eq, System
from opalg.algebra.vectors import Vector
from opalg.arrays import Array
from opalg.bayes.inference import Inference, Inferrer
from opalg.bayes.model import Model
from opalg.bayes.priors import Smooth
from opalg.bayes.result import Posterior
from opalg.discrete.backend import Backend
from opalg.discrete.change import Change, Difference, ratio
from opalg.discrete.linalg import norm
from opalg.discrete.lowering import Lowering
from opalg.discrete.noise import Noise, noise_of
from opalg.discrete.refinement import NOISY_TOL, Problem, refine
from opalg.discrete.resolve import probe_fractions
from opalg.errors import DataError, LimitError
from opalg.regularize.schemes import Scheme, Tikhonov
from opalg.spaces import L2, Finite, is_finite

_STD_PROBES = 64
_NEGLIGIBLE = 0.1  # of the standard deviation; the finer answer is several times closer still


@dataclass(frozen=True)
class _Answer:
    """For each unknown, the mean, and the sd at some probes, scaled to have the sd's norm."""

    inference: Inference
    means: list[Vector]
    stds: list[Array]
    is_exact: bool


class _Conditioning(Problem[_Answer, Posterior]):
    default_tol = NOISY_TOL
    most_seams = 0  # the prior smooths them, and direct readings stay out of the basis
    patience = 140
    most_size = 4500

    def __init__(
        self, model: Model, noises: Sequence[Noise], alpha: float, correlate: bool
    ) -> None:
        self.model, self.noises, self.alpha, self.correlate = model, noises, alpha, correlate
        covariances = [*(b.covariance for b in model.beliefs), *(noise.cov for noise in noises)]
        columns = [operator for belief in model.beliefs for operator in belief.column]
        self.operators = (*columns, *model.data, *filter(None, covariances))

    def compute(self, lowering: Lowering, previous: _Answer | None) -> _Answer:
        if previous and previous.is_exact:
            return previous
        hint = previous.inference if previous else None
        inferrer = Inferrer(self.model, self.noises, lowering, hint)
        inference = inferrer.infer(self.alpha, self.correlate)
        means, stds = [], []
        for index, belief in enumerate(self.model.beliefs):
            means.append(inference.mixture.mean(index, belief.mean))
            space = belief.unknown.space
            if isinstance(space, Finite):
                stds.append(inference.mixture.std(index, None) * space.root_weights)
            else:
                assert isinstance(space, L2)
                t = space.spread(probe_fractions(_STD_PROBES))
                weights = space.density(space.coordinate(t)) * np.ptp(space.span) / len(t)
                stds.append(inference.mixture.std(index, t) * np.sqrt(weights))
        in_basis = any(view.in_basis and not is_finite(view.space) for view in inferrer.views)
        exact = not in_basis and self.model.reads_kernels_only
        exact &= all(is_finite(noise.space) and noise.cov is None for noise in self.noises)
        return _Answer(inference, means, stds, exact)

    def compare(self, coarse: _Answer, fine: _Answer, lowering: Lowering) -> Change:
        changes, against_std = [], 0.0
        for index, std in enumerate(fine.stds):
            mean = Difference.between(coarse.means[index], fine.means[index], lowering)
            std_gap, std_size = norm(std - coarse.stds[index]), norm(std)
            changes.append(mean.change(std_size))
            changes.append(Change(ratio(std_gap, max(std_size, 1e-3 * mean.size))))
            # The sd may converge slowly, so a small change in it says less.
            against_std = max(against_std, ratio(max(mean.distance, 10 * std_gap), std_size))
        worst = max(changes, key=lambda change: change.error)
        if fine.inference.is_lost and worst.error > 0.1:
            raise LimitError(
                "the data vary on finer scales than a basis can hold, as they do when noise is "
                "correlated (give noise_cov, or Smooth(lengths=...))"
            )
        # A band is only honest if the discretization error is small against its width.
        too_tight = against_std > _NEGLIGIBLE and lowering.resolution < 500
        premature = fine.inference.unfinished or too_tight
        return Change(worst.error, worst.profile, against_std <= _NEGLIGIBLE, premature)

    def finish(self, answer: _Answer, lowering: Lowering, error: SupportsFloat) -> Posterior:
        inference, system = answer.inference, self.model.system
        stds = list(map(_noise_std, self.noises, inference.levels))
        parameters: dict[str, float] = {}
        for belief in self.model.beliefs:
            if isinstance(belief.prior, Smooth):
                length = belief.prior.length(belief.unknown.space, inference.mixture.best_rung)
                parameters.setdefault("length", length)
        if inference.correlation_length:
            parameters["noise_length"] = inference.correlation_length
        return Posterior(
            lowering.backend,
            system,
            dict(zip(system.unknowns, answer.means, strict=True)),
            system.unknowns,
            error,
            inference.mixture,
            stds[0] if len(stds) == 1 else stds,
            parameters,
            inference.alpha,
            float(inference.log_evidence),
        )


def _noise_std(noise: Noise, level: float) -> Array | float | None:
    if noise.cov is not None:
        return None
    std = level * (1.0 if noise.std is None else noise.std)
    return np.asarray(std) if np.ndim(std) else float(std)


def posterior(
    equation: Eq | Sequence[Eq],
    prior: Any = None,
    *,
    noise_std: Any = None,
    noise_cov: Any = None,
    scheme: Scheme | None = None,
    backend: Backend | str | None = None,
    tol: float | None = None,
) -> Posterior:
    """The posterior of the unknowns of an equation, or of a list of equations.

    `prior` is `Gaussian`, `Smooth` (the default) or `Flat`, or a dict of these by unknown.
    With neither `noise_std` nor `noise_cov`, the level of the noise and its correlation are
    fitted. `scheme=Tikhonov(α)` gives the regularized posterior, in which α is added to the
    spectrum of the data's covariance.
    """
    system = System.of(equation)
    model = Model.of(system, prior)
    spaces = [y.space for y in system.data]
    noises = noise_of(spaces, noise_std, noise_cov)
    if any(not noise.known and not is_finite(noise.space) for noise in noises):
        raise DataError(
            "data that are a function show no noise to fit; give noise_std or noise_cov"
        )
    if scheme is None:
        plain = noises[0].std is None
        return refine(_Conditioning(model, noises, 0.0, correlate=plain), backend, tol)
    if (
        not isinstance(scheme, Tikhonov)
        or not isinstance(scheme.alpha, float)
        or scheme.penalty is not None
    ):
        raise DataError("the scheme of a posterior must be Tikhonov(a number), with no penalty")
    if not all(noise.known for noise in noises):
        fitted = refine(_Conditioning(model, noises, 0.0, correlate=False), backend, tol)
        noises = noise_of(spaces, fitted.noise_std, noise_cov)
    return refine(_Conditioning(model, noises, scheme.alpha, correlate=False), backend, tol)
