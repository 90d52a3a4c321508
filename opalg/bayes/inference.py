"""The posterior in one set of bases: choose the noise, and mix over the prior's lengths."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeGuard

import numpy as np

from opalg.arrays import Array
from opalg.bayes.conditioning import Fit, Term
from opalg.bayes.correlations import FLEXIBLE, Candidate, Trials
from opalg.bayes.evidence import Level
from opalg.bayes.ladder import LOWEST_STEP, PLAIN, Rung, Shape, step_near
from opalg.bayes.lengths import SIGNIFICANT, Average
from opalg.bayes.model import Belief, Model
from opalg.bayes.slow_noise import Cells
from opalg.bayes.variance import InverseGamma
from opalg.discrete.action import image
from opalg.discrete.change import ratio
from opalg.discrete.condensation import VERY_MANY_READINGS
from opalg.discrete.linalg import norm
from opalg.discrete.lowering import Lowering
from opalg.discrete.noise import Correlation, Noise, value_scales
from opalg.discrete.partitions import is_partitioned
from opalg.discrete.reduction import (
    Reduced,
    complex_rows,
    lower_data,
    reduce_readings,
    split_columns,
)
from opalg.errors import DataError
from opalg.spaces import Points, is_finite

_EVERY_RUNG_UP_TO = 150  # basis functions; beyond, only rungs near the last best are fitted
_EVERY_RUNG_OF_VALUES = 400
_CLEAR = 4.0  # standard errors
_FAINTEST = 0.05  # a correlation of neighbours; those of the candidates are far higher
_FEWEST_FOR_A_LEVEL = 5
_MOST_FOR_SLOW_NOISE = 400  # basis functions


@dataclass(frozen=True)
class Inference:
    """`levels` are the fitted factors on the noise of each equation.

    `white_step` is the best step under white noise. `unfinished` says that the residuals
    have a pattern which a finer basis might explain, and `is_lost` that they have one
    which neither the shortest length nor a correlation of the noise does.
    """

    mixture: Average
    levels: Array
    correlation: Correlation | None
    alpha: float
    log_evidence: float
    white_step: int
    is_surely_white: bool
    unfinished: bool
    is_lost: bool


class Inferrer:
    """Holds what the candidates for the noise and the prior share in one set of bases."""

    def __init__(
        self,
        model: Model,
        noises: Sequence[Noise],
        lowering: Lowering,
        previous: Inference | None,
        correlate: bool,
    ) -> None:
        self.correlate = correlate
        self.model, self.noises, self.lowering, self.previous = model, noises, lowering, previous
        self.hint = previous if model.size(lowering) > _EVERY_RUNG_UP_TO else None
        self.views = [belief.viewpoint(lowering) for belief in model.beliefs]
        self.rows = [model.row(equation, self.views) for equation in range(len(noises))]
        self.data: list[Any] = [lower_data(lowering, column) for column in model.data]
        self.columns = [
            (sum(view.sizes), belief.unknown.is_complex)
            for belief, view in zip(model.beliefs, self.views, strict=True)
        ]
        self._trends = list(map(Belief.trend, model.beliefs, self.views))
        self._terms: dict[tuple[int, Rung], Term] = {}
        self._reductions: dict[float, tuple[list[Reduced], float]] = {}
        self._cells: dict[int, Cells] = {}

    def with_noises(self, noises: Sequence[Noise]) -> "Inferrer":
        """The same, with the roots of the priors that it has found."""
        other = copy.copy(self)
        other.noises, other._reductions, other._cells = noises, {}, {}
        return other

    def whitened(self) -> Reduced:
        """All the readings, with their noise as it was given."""
        return Reduced.stack(self._reduced(0.0)[0])

    def fit(self, reduced: Reduced, rung: Rung, level: Level) -> Fit:
        return Fit([self._term(index, rung) for index in range(len(self.views))], reduced, level)

    def infer(self, alpha: float, variance: InverseGamma | None) -> Inference:
        """With αI added to the noise, and this prior for a factor on all covariances."""
        parts, alpha = self._reduced(alpha)
        unknown = [not noise.known for noise in self.noises]
        alone = unknown == [True] and not self.model.mixes_scales
        if any(unknown) and not alone:
            white, levels = self._fit_levels(parts, np.array(unknown))
            pattern = self._pattern(white.seen, parts[0])
        else:
            white, pattern = self._fit_white(parts, variance or alone)
            levels = np.ones(len(parts))
        is_explained = self.previous and self.previous.correlation
        unfinished = pattern > _CLEAR and not is_explained and self._has_more_to_see(parts[0])

        mixture, correlation = white, None
        ruled_out = bool(self.previous and self.previous.is_surely_white)
        telling = max(1, _FAINTEST * np.sqrt(parts[0].count))
        may_correlate = alone and self.correlate and not unfinished
        if self.lowering.survey.is_partitioned:
            if may_correlate and pattern > telling:
                raise DataError(
                    "neighbouring residuals are correlated, and no correlation is fitted to what "
                    "Dask holds; give the readings in memory, or noise_std if they are independent"
                )
        elif may_correlate and not ruled_out:
            best, ruled_out = self._correlate(Candidate(None, white, parts[0]), pattern > telling)
            correlation, mixture, _ = best
        if alone:
            levels = np.sqrt(mixture.of(lambda fit: fit.noise_variance)).reshape(1)
        return Inference(
            mixture,
            levels,
            correlation,
            alpha,
            -mixture.deviance / 2 + sum(map(self._change_of_measure, self.noises, parts)),
            white.best_step,
            ruled_out,
            unfinished,
            is_lost=pattern > _CLEAR
            and not (unfinished or correlation)
            and white.best_step == LOWEST_STEP,
        )

    @property
    def _first_step(self) -> int | None:
        """From which to climb the ladder; None for every step. Long lengths are cheap to fit."""
        if self.hint:
            return self.hint.white_step
        is_large = max(size for size, _ in self.columns) > _EVERY_RUNG_OF_VALUES
        return self.model.ladder.count * 2 // 3 if is_large else None

    @property
    def _is_indirect(self) -> bool:
        return not any(len(belief.sites) for belief in self.model.beliefs)

    def _reduced(self, alpha: float) -> tuple[list[Reduced], float]:
        """The readings of each equation, and what was in the end added to their noise."""
        if alpha not in self._reductions:
            parts, added = zip(
                *(self._reduce(*own, alpha) for own in enumerate(self.noises)), strict=True
            )
            self._reductions[alpha] = list(parts), max(added)
        return self._reductions[alpha]

    def _reduce(self, equation: int, noise: Noise, alpha: float = 0.0) -> tuple[Reduced, float]:
        readings = self.lowering, self.rows[equation], self.data[equation]
        if noise.correlation and noise.correlation.white:
            if equation not in self._cells:
                self._cells[equation] = Cells(*readings, noise, self.columns)
            return self._cells[equation].under(noise.correlation), 0.0
        whitener = noise.whitener(self.lowering, alpha)
        return reduce_readings(*readings, whitener, self.columns), whitener.alpha

    def _mix(
        self, reduced: Reduced, level: Level, start: int | None, screen: bool = False
    ) -> Average:
        """The plain shape will do to `screen` a model of the noise, and for a sharp signal."""
        shapes = {rung.shape for rung in self.hint.mixture.fits} if self.hint else set(Shape)
        if screen or (start is not None and start < 0):
            shapes = set()
        return Average.climb(
            partial(self.fit, reduced, level=level), self.model.ladder, start, shapes
        )

    def _term(self, index: int, rung: Rung) -> Term:
        belief = self.model.beliefs[index]
        key = index, rung if belief.is_smooth else PLAIN
        if key not in self._terms:
            self._terms[key] = belief.term(self.views[index], rung, self._trends[index])
        return self._terms[key]

    def _fit_white(self, parts: list[Reduced], level: Level) -> tuple[Average, float]:
        """The mixture with no correlation in the noise, and the pattern in its residuals."""
        reduced = Reduced.stack(parts)
        mixture = self._mix(reduced, level, self._first_step)
        pattern = self._pattern(mixture.seen, parts[0])
        # A fast signal gains nothing from a slightly shorter length, but much from a short one.
        shortest = step_near(6 / max(size for size, _ in self.columns))
        if (
            pattern > _CLEAR
            and self.model.ladder.open
            and shortest < min(0, mixture.best_step, *(rung.step for rung in mixture.fits))
        ):
            short = self._mix(reduced, level, shortest)
            if short.deviance < mixture.deviance - SIGNIFICANT:
                return short, self._pattern(short.seen, parts[0])
        return mixture, pattern

    def _fit_levels(self, parts: list[Reduced], unknown: Array) -> tuple[Average, Array]:
        """A level for each equation, by MacKay's fixed point of the evidence."""
        counts = np.array([part.count for part in parts])
        sizes = np.array([norm(part.data) for part in parts]) / np.sqrt(counts)
        if ((counts < _FEWEST_FOR_A_LEVEL) | (sizes == 0))[unknown].any():
            raise DataError("an equation has too few readings to show its noise; give noise_std")
        levels = self.previous.levels if self.previous else np.where(unknown, sizes / 10, 1)
        start = self._first_step
        for _ in range(40):
            scaled = list(map(Reduced.at_noise_level, parts, levels))
            mixture = self._mix(Reduced.stack(scaled), False, start)
            start = mixture.best_step
            residuals = np.array([norm(p.design @ mixture.seen - p.data) for p in scaled])
            freedom = np.array([_freedom(mixture, part) for part in scaled])
            factors = np.where(unknown, residuals / np.sqrt((counts - freedom).clip(0.5)), 1)
            if np.abs(factors - 1).max() < 1e-5:
                break
            levels = np.maximum(levels * factors, 1e-10 * sizes * unknown)
        return mixture, levels

    def _correlate(self, white: Candidate, has_pattern: bool) -> tuple[Candidate, bool]:
        """The noise that is believed, and whether correlation is ruled out beyond doubt."""
        noise = self.noises[0]
        if not _is_series(noise.space) or not np.diff(noise.space.t[noise.space.order]).all():
            return white, True
        trials = Trials(
            noise.space,
            lambda own: self._reduce(0, replace(noise, correlation=own))[0],
            lambda readings, start, screen: self._mix(readings, True, start, screen),
        )
        if self.hint and self.hint.correlation:  # a search in a large basis is dear
            found, gain = trials.against(
                trials.tried(self.hint.correlation, self.hint.mixture.best_step), white
            )
            if gain > SIGNIFICANT:
                return found, False
        largest = max(size for size, _ in self.columns)
        # Where the unknown is read directly, its own finer features look just like slow noise.
        may_be_slow = self._is_indirect and largest <= _MOST_FOR_SLOW_NOISE
        count = white.readings.count
        # Correlated noise shows in the residuals, unless the fit is flexible enough to hide it.
        flexible = min(count / 10, max(FLEXIBLE, 4 * count**0.25) if may_be_slow else np.inf)
        if not (has_pattern or white.freedom > flexible or (may_be_slow and white.may_be_wild)):
            return white, False
        best, is_hopeless = trials.rough(white, may_be_slow)
        best = trials.smooth(best, white) if may_be_slow else best
        return best, not best.correlation and (is_hopeless or not has_pattern)

    def _pattern(self, seen: Array, part: Reduced) -> float:
        """The correlation of neighbouring residuals, in its standard errors under white noise."""
        noise = self.noises[0]
        if not _is_series(noise.space) or noise.cov is not None:
            return 0.0
        squares, freedom = part.scatter
        if freedom and (part.count >= VERY_MANY_READINGS or noise.space.chunks):
            # Neighbours share what the fit leaves and far finer polynomials do not.
            left = norm(part.design @ seen - part.data) ** 2 / part.count
            return float((1 - ratio(squares / freedom, left)) * np.sqrt(part.count) * bool(left))
        if noise.space.chunks:
            return 0.0
        return _neighbours(self._residuals(seen), 1) * math.sqrt(noise.space.size)

    def _residuals(self, seen: Array) -> Array:
        """Those of the first equation, over their sd and in the order of their locations."""
        noise, doubled = self.noises[0], (own for _, own in self.columns)
        assert isinstance(noise.space, Points)
        x = np.concatenate(list(map(complex_rows, split_columns(seen, self.columns), doubled)))
        residuals = self.data[0] - image(self.lowering, self.rows[0], x)
        std = noise.deviations(self.lowering)
        return np.asarray(residuals / np.where(std > 0, std, 1))[noise.space.order]

    def _has_more_to_see(self, reduced: Reduced) -> bool:
        """Whether the readings see most of the basis, and have a pattern that it cannot hold."""
        size = self.model.size(self.lowering)
        if not 0 < size < min(reduced.count, 1000) or any(view.sites for view in self.views):
            return False
        closest, _, rank, _ = np.linalg.lstsq(reduced.design, reduced.data, rcond=1e-7)
        if rank <= size / 2 or (self._is_indirect and self._pattern(closest, reduced) < _CLEAR / 2):
            return False
        may_correlate = self.correlate and not self.lowering.survey.is_partitioned
        return not (may_correlate and _wanders(self._residuals(closest)))

    def _change_of_measure(self, noise: Noise, part: Reduced) -> float:
        """From the log density of coordinates to that of values, or to the ratio to pure noise."""
        if is_partitioned(noise.space):
            return 0.0
        if is_finite(noise.space):
            scales = value_scales(self.lowering, noise.space)
            return float(np.log(scales).mean() * part.count)
        return float(part.count * np.log(2 * np.pi) + part.log_det + part.data @ part.data) / 2


def _neighbours(values: Array, lag: int) -> float:
    """The correlation of values that lie this many places apart."""
    values = values / (norm(values) or 1)
    return float(np.vdot(values[lag:], values[:-lag]).real)


def _wanders(residuals: Array) -> bool:
    """Whether each follows the last by a step that is pure chance, as no signal does."""
    memory = _neighbours(residuals, 1)
    steps, chance = residuals[1:] - memory * residuals[:-1], 3 / np.sqrt(len(residuals))
    echoes = (abs(_neighbours(steps, lag)) for lag in range(1, 5))
    return memory > 0.5 and max(echoes) < max(chance, _FAINTEST)


def _is_series(space: object) -> TypeGuard[Points]:
    return isinstance(space, Points) and not space.dimension


def _freedom(mixture: Average, part: Reduced) -> float:
    """How many parameters these readings pay for."""
    return float(mixture.of(lambda fit: norm(part.design @ fit.seen(fit.spreads)) ** 2))
