"""From the ordinary posterior in one set of bases to the one that was asked for."""

from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import scipy

from opalg.algebra.fusion import prepare
from opalg.algebra.operators import Operator
from opalg.bayes.filtering import Filtering, Raw
from opalg.bayes.inference import Inference, Inferrer
from opalg.bayes.ladder import Rung
from opalg.bayes.laws import Gaussians
from opalg.bayes.statement import Statement
from opalg.bayes.variance import InverseGamma
from opalg.caching import cached_property
from opalg.discrete.linalg import adjoint_of, positive_spectrum
from opalg.discrete.reduction import (
    real_map,
    row_by_reading,
)
from opalg.errors import DataError, LimitError, SpaceError
from opalg.regularize.families import NOT_NEEDED, Choice
from opalg.regularize.schemes import Tikhonov, inverse_of
from opalg.spaces import is_finite

_MOST_READINGS = 4000
_COUNTED = 1e-8  # of the largest eigenvalue of C


@dataclass(frozen=True)
class Outcome:
    """`variance` is the posterior of σ²."""

    inference: Inference
    law: Gaussians
    choice: Choice
    log_evidence: float
    variance: InverseGamma | None


def scale_of(statement: Statement) -> Operator | None:
    """Q = B⁻¹, for the penalty B of the scheme."""
    penalty = statement.scheme and statement.scheme.penalty
    if penalty is None:
        return None
    space = statement.system.codomain
    if not (isinstance(penalty, Operator) and penalty.domain.matches(space)):
        raise SpaceError(
            f"in a posterior the penalty acts on the space of the data, {space}, as it is added "
            "to their covariance; what is believed of the unknown belongs in the prior"
        )
    return prepare(inverse_of(penalty))


class Regularizer:
    """Applies the scheme of a statement, and its factor σ²."""

    def __init__(self, statement: Statement, inferrer: Inferrer, scale: Operator | None) -> None:
        self.statement, self.inferrer, self.scale = statement, inferrer, scale
        self.is_function = not is_finite(statement.system.codomain)

    def outcome(self, choice: Choice | None = None) -> Outcome:
        """With α as in the `choice`; or else as it was given, or by the rule."""
        statement, scheme = self.statement, self.statement.scheme
        variance = None if self.is_function else statement.variance
        ordinary = cache(partial(self.inferrer.infer, 0.0, variance))

        @cache
        def filtering(rung: Rung) -> Filtering:
            assert scheme is not None
            return Filtering(ordinary().mixture.fits[rung], self._raw, scheme)

        if scheme is None:
            choice = NOT_NEEDED
        elif statement.adds_noise and scheme.given is not None:
            choice = Choice(scheme.given, "given")
        elif choice is None:
            best = filtering(ordinary().mixture.best)
            choice = best.choose(self.inferrer.whitened(), self.is_function)
        is_shifted = statement.adds_noise and choice.alpha
        inference = self.inferrer.infer(choice.alpha, variance) if is_shifted else ordinary()
        fits = inference.mixture.fits
        if choice.alpha and not is_shifted:
            components = [filtering(rung).parts(choice) for rung in fits]
        else:
            components = [fit.parts() for fit in fits.values()]
        means = [belief.mean for belief in self.inferrer.model.beliefs]
        law = Gaussians(components, inference.mixture.weights, means)
        outcome = Outcome(inference, law, choice, inference.log_evidence, None)
        if variance:
            freedom = variance.freedom + fits[inference.mixture.best].form.count
            after = InverseGamma(freedom, freedom * float(inference.mixture.of(lambda f: f.factor)))
            return replace(outcome, law=replace(law, freedom=freedom), variance=after)
        return self._with_variance(outcome, statement.variance) if statement.variance else outcome

    def _with_variance(self, outcome: Outcome, prior: InverseGamma) -> Outcome:
        """Of data that are a function, only the leading coordinates along C tell of σ²."""
        inference = outcome.inference
        fit = inference.mixture.fits[inference.mixture.best]
        if any(term.scaled for term in fit.terms) or not all(n.cov for n in self.inferrer.noises):
            raise DataError(
                "with data that are a function, sigma2 needs a Gaussian prior and a noise_cov; "
                "white noise would show its level exactly"
            )
        whole = Filtering(fit, self._unwhitened(None), Tikhonov())
        counted = whole.spectrum > _COUNTED * whole.spectrum[0]
        squares = whole.form.projections**2 @ (counted / (whole.spectrum + inference.alpha))
        after = prior.after(int(counted.sum()), float(squares))
        # The signal explains this much of the whitened data, which pure noise would have to.
        explained = fit.form.projections**2 @ (fit.form.spectrum / (1 + fit.form.spectrum))
        gain = after.freedom * np.log1p(explained / after.squares) - explained
        law = outcome.law.scaled(after.squares / after.freedom, after.freedom)
        return replace(
            outcome, law=law, log_evidence=outcome.log_evidence + gain / 2, variance=after
        )

    @cached_property
    def _raw(self) -> Raw:
        inferrer = self.inferrer
        if self.scale is None and not any(noise.cov for noise in inferrer.noises):
            stds = np.concatenate([noise.extremes(inferrer.lowering) for noise in inferrer.noises])
            if np.ptp(stds) <= 1e-12 * (std := float(stds[0])):
                return Raw(inferrer.whitened().at_noise_level(1 / std), std**2)
        return self._unwhitened(self.scale)

    def _unwhitened(self, scale: Operator | None) -> Raw:
        inferrer, lowering = self.inferrer, self.inferrer.lowering
        if lowering.size(self.statement.system.codomain) > _MOST_READINGS:
            raise LimitError(
                f"this scheme diagonalizes the covariance of the data, and the limit is "
                f"{_MOST_READINGS:,} readings; use Tikhonov(a number), or one noise_std for all"
            )
        data = np.concatenate(inferrer.data)
        design = np.vstack([lowering.matrix(row) for row in inferrer.rows])
        spectra = (positive_spectrum(noise.covariance(lowering)) for noise in inferrer.noises)
        noise = scipy.linalg.block_diag(*((v * np.sqrt(s))[:, s > 0] for s, v in spectra))
        if scale is not None:
            weights = adjoint_of(lowering.matrix(scale))
            design, noise, data = weights @ design, weights @ noise, weights @ data
        # Complex noise makes two readings of each, even where the data happen to be real.
        readings = row_by_reading(
            design, data.astype(np.result_type(data, noise)), inferrer.columns
        )
        return Raw(readings, noise=real_map(noise, readings.count > len(data)))
