"""The posterior of a statement, as a problem for the refinement loop."""

from dataclasses import dataclass, replace
from functools import partial
from typing import SupportsFloat

import numpy as np

from opalg.algebra.operators import Matrix
from opalg.algebra.vectors import Vector
from opalg.arrays import Array
from opalg.bayes.glances import Glance
from opalg.bayes.inference import Inferrer
from opalg.bayes.laws import Law, directly
from opalg.bayes.marginals import Marginal
from opalg.bayes.model import Model
from opalg.bayes.priors import Smooth
from opalg.bayes.regularizing import Outcome, Regularizer, scale_of
from opalg.bayes.result import Posterior
from opalg.bayes.statement import Statement
from opalg.discrete.change import Change, Difference
from opalg.discrete.linalg import norm
from opalg.discrete.lowering import Lowering
from opalg.discrete.noise import Noise
from opalg.discrete.refinement import NOISY_TOL, Problem, refine
from opalg.errors import ConvergenceError, LimitError
from opalg.spaces import Box, is_finite

_NEGLIGIBLE = 0.1  # of the standard deviation; the finer answer is several times closer still
_MOST_FUNCTIONS = 4500


def condition(statement: Statement) -> Posterior:
    """The posterior, before any bounds."""
    if statement.variance:
        statement = replace(statement, noises=[noise.at_level(1) for noise in statement.noises])
    if statement.scheme and not all(noise.known for noise in statement.noises):
        plain = replace(statement, scheme=None)
        statement = replace(statement, noises=_refined(plain, correlate=False)._statement.noises)
    return _refined(statement, correlate=True)


def _refined(statement: Statement, correlate: bool) -> Posterior:
    try:
        return refine(_Conditioning(statement, correlate), statement.backend, statement.tol)
    except ConvergenceError as error:
        if not (statement.most_size and isinstance(error.best, Posterior)):
            raise
        return error.best


@dataclass(frozen=True)
class _Answer:
    outcome: Outcome
    means: list[Vector]
    glances: list[Glance]
    is_exact: bool


class _Conditioning(Problem[_Answer, Posterior]):
    default_tol = NOISY_TOL
    most_seams = 0  # the prior smooths them, and direct readings stay out of the basis
    patience = 140
    reduces_readings = True

    def __init__(self, statement: Statement, correlate: bool) -> None:
        self.statement, self.scale = statement, scale_of(statement)
        self.model = model = Model.of(statement.system, statement.priors)
        self.correlate = correlate and statement.noises[0].std is None
        self.most_size = statement.most_size or _MOST_FUNCTIONS
        others = [*(b.covariance for b in model.beliefs), *(n.cov for n in statement.noises)]
        columns = [operator for belief in model.beliefs for operator in belief.column]
        self.operators = (*columns, *model.data, *filter(None, [*others, self.scale]))
        if any(isinstance(x.space, Box) for x in statement.system.unknowns):
            self.patience = 0

    def compute(self, lowering: Lowering, previous: _Answer | None) -> _Answer:
        if previous and previous.is_exact:
            return previous
        model, noises = self.model, self.statement.noises
        if model.size(lowering) > _MOST_FUNCTIONS:
            raise LimitError(f"the limit of a posterior is {_MOST_FUNCTIONS:,} basis functions")
        hint = previous.outcome.inference if previous else None
        inferrer = Inferrer(model, noises, lowering, hint, self.correlate)
        outcome = Regularizer(self.statement, inferrer, self.scale).outcome()
        means = [outcome.law.mean(index) for index in range(len(model.beliefs))]
        in_basis = any(view.in_basis and not is_finite(view.space) for view in inferrer.views)
        exact = not in_basis and model.reads_kernels_only and self.scale is None
        exact &= all(is_finite(n.space) and isinstance(n.cov, Matrix | None) for n in noises)
        is_compared = lowering.bases and (previous or not exact)
        glances = [
            Glance.at(belief.unknown.space, partial(_marginal, outcome.law, index))
            for index, belief in enumerate(model.beliefs if is_compared else ())
        ]
        return _Answer(outcome, means, glances, exact)

    def compare(self, coarse: _Answer, fine: _Answer, lowering: Lowering) -> Change:
        if fine is coarse:
            return Change(0.0)
        changes, against_std = [], 0.0
        for index, (before, glance) in enumerate(zip(coarse.glances, fine.glances, strict=True)):
            mean = Difference.between(coarse.means[index], fine.means[index], lowering)
            changes += [mean.change(norm(glance.std)), glance.change_in_std(before)]
            against_std = max(against_std, glance.against_std(before, mean.distance))
        worst, inference = max(changes, key=lambda change: change.error), fine.outcome.inference
        if inference.is_lost and worst.error > 0.1:
            raise LimitError(
                "the data vary on finer scales than a basis can hold, as they do when noise is "
                "correlated (give noise_cov, or Smooth(lengths=...))"
            )
        # A band is only honest if the discretization error is small against its width.
        too_tight = against_std > _NEGLIGIBLE and self.model.size(lowering) < 500
        premature = inference.unfinished or too_tight
        return Change(worst.error, worst.profile, against_std <= _NEGLIGIBLE, premature)

    def finish(self, answer: _Answer, lowering: Lowering, error: SupportsFloat) -> Posterior:
        outcome, statement, system = answer.outcome, self.statement, self.model.system
        inference = outcome.inference
        noises = list(map(Noise.at_level, statement.noises, inference.levels))
        parameters: dict[str, float] = {}
        for belief in self.model.beliefs:
            if isinstance(belief.prior, Smooth):
                length = belief.prior.length(belief.unknown.space, inference.mixture.best)
                parameters.setdefault("length", length)
        if correlation := inference.correlation:
            parameters["noise_length"] = correlation.length
            parameters |= {"white_share": correlation.white} if correlation.white else {}
            noises[0] = replace(noises[0], correlation=correlation)
        variance = outcome.variance
        level = np.sqrt(variance.squares / variance.freedom) if variance else 1
        return Posterior(
            lowering.backend,
            system,
            dict(zip(system.unknowns, answer.means, strict=True)),
            system.unknowns,
            error,
            outcome.law,
            replace(statement, noises=noises),
            [noise.at_level(level) for noise in noises],
            parameters,
            outcome.choice.alpha or inference.alpha,
            float(outcome.log_evidence),
            variance.frozen() if variance else None,
        )


def _marginal(law: Law, index: int, t: Array | None) -> Marginal:
    return law.marginal([directly(law, index, t)], joint=False)
