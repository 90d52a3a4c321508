"""A scheme's solutions of one problem, for every α, as a rule sees them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from opalg.arrays import EPSILON, Array
from opalg.caching import cached_property
from opalg.discrete.form import Summary
from opalg.errors import DataError

STEP = np.log(10) / 8  # between candidates, in log α
_SMALLEST, _LARGEST = 1e-16, 1e8  # of the largest eigenvalue; below, rounding would show
_MOST_CG_STEPS = 400


class Choice(NamedTuple):
    """α, how it came about, and the number of steps where the scheme takes steps."""

    alpha: float
    reason: str
    steps: int | None = None


NOT_NEEDED = Choice(0.0, "none is needed")


@dataclass(frozen=True)
class Family:
    """The solutions of a filter, which depend continuously on α."""

    problem: Summary
    filter: Callable[[Array, Array | float], Array]

    is_discrete = False
    is_linear = True

    @cached_property
    def candidates(self) -> Array:
        """The values of α to search, in ascending order."""
        top, bottom = self.problem.spectrum[[0, -1]]
        lowest = max(_SMALLEST, 1e-6 * bottom / top)
        return np.asarray(top * np.exp(np.arange(np.log(_LARGEST), np.log(lowest), -STEP)[::-1]))

    def choice(self, alpha: float, reason: str) -> Choice:
        return Choice(float(alpha), reason)

    def given(self, parameter: float) -> Choice:
        """For the number that the scheme was made with."""
        return self.choice(parameter, "given")

    def between(self, low: float, high: float) -> float | None:
        """A solution's α between two candidates, where a discrete family has any."""
        return None

    def solution(self, choice: Choice, spectrum: Array, projections: Array) -> Array:
        """Its coordinates along the right singular vectors."""
        return np.asarray(self.gains(spectrum, choice.alpha) * np.sqrt(spectrum) * projections)

    def at(self, alphas: Array) -> Fits:
        """The fits at these values of α, which must be candidates if the family is discrete."""
        spectrum, projections = self.problem.spectrum, self.problem.projections
        gains = self.gains(spectrum, alphas[:, np.newaxis])
        return Fits(self, alphas, gains * (np.sqrt(spectrum) * projections), gains * spectrum)

    def gains(self, spectrum: Array, alpha: Array | float) -> Array:
        gains, shape = self.filter(spectrum, alpha), np.broadcast(spectrum, alpha).shape
        gains = gains if np.shape(gains) == shape else np.broadcast_to(gains, shape)
        if not np.isfinite(gains).all():
            raise DataError("the filter of the scheme gives NaN or infinite values")
        return gains


class Truncations(Family):
    """One solution for each number of singular values that is kept."""

    is_discrete = True

    @cached_property
    def candidates(self) -> Array:
        spectrum = self.problem.spectrum[
            self.problem.spectrum > _SMALLEST * self.problem.spectrum[0]
        ]
        ends = np.concatenate([[4 * spectrum[0]], spectrum, [spectrum[-1] / 4]])
        # Well inside each gap, so that neither rounding nor a finer basis moves a value across.
        gaps = np.flatnonzero(ends[1:] < (1 - 1e-6) * ends[:-1])
        alphas = (np.sqrt(ends[gaps]) * np.sqrt(ends[gaps + 1]))[::-1]
        thinned = np.unique(np.floor(np.log(alphas / spectrum[0]) * 8 / STEP), return_index=True)[1]
        return np.asarray(alphas[thinned])


@dataclass(frozen=True)
class Sweeps(Family):
    """Landweber's solutions, one for each whole number of steps of this `length`."""

    length: float

    is_discrete = True

    @cached_property
    def candidates(self) -> Array:
        alphas = Family(self.problem, self.filter).candidates
        counts = np.unique(np.rint(1 / (self.length * alphas)).clip(1))
        return np.asarray(1 / (self.length * counts[::-1]))

    def choice(self, alpha: float, reason: str) -> Choice:
        return Choice(float(alpha), reason, round(1 / (self.length * alpha)))

    def given(self, parameter: float) -> Choice:
        return Choice(1 / (self.length * parameter), "given", int(parameter))

    def between(self, low: float, high: float) -> float | None:
        most, fewest = (round(1 / (self.length * alpha)) for alpha in (low, high))
        apart = most - fewest > max(1, 1e-12 * most)
        return 1 / (self.length * ((most + fewest) // 2)) if apart else None


class Iterates(Family):
    """Those of conjugate gradients. α is 1/q(0), for the polynomial q that the data produce."""

    is_discrete = True
    is_linear = False

    @cached_property
    def candidates(self) -> Array:
        return self._iterates[0][::-1]

    def choice(self, alpha: float, reason: str) -> Choice:
        return Choice(float(alpha), reason, max(int((self._iterates[0] >= alpha).sum()), 1))

    def given(self, parameter: float) -> Choice:
        alphas, _ = _conjugate_gradients(*self.problem[:2], int(parameter))
        return Choice(float(alphas[-1]), "given", int(parameter))

    def solution(self, choice: Choice, spectrum: Array, projections: Array) -> Array:
        assert choice.steps is not None
        return np.asarray(_conjugate_gradients(spectrum, projections, choice.steps)[1][-1])

    def at(self, alphas: Array) -> Fits:
        own, solutions = self._iterates
        steps = (own >= alphas[:, np.newaxis]).sum(axis=1).clip(1)
        # The filter depends on the data, so the bound that it obeys stands in for it in traces.
        hat = np.minimum(self.problem.spectrum / alphas[:, np.newaxis], 1)
        return Fits(self, alphas, solutions[steps - 1], hat)

    @cached_property
    def _iterates(self) -> tuple[Array, Array]:
        return _conjugate_gradients(*self.problem[:2], _MOST_CG_STEPS)


def _conjugate_gradients(spectrum: Array, projections: Array, most: int) -> tuple[Array, Array]:
    """α and the solution after each step on the normal equations, as in exact arithmetic."""
    residual = np.sqrt(spectrum) * projections
    size, top = np.linalg.norm(residual), spectrum.max(initial=0)
    if not size:
        return np.ones(1), np.zeros((1, len(spectrum)))
    spectrum, residual = spectrum / top, residual / size
    z, direction, square = np.zeros(len(spectrum)), residual, 1.0
    gain, slope = 0.0, 1.0  # what z and the direction would be at λ = 0
    earlier, solutions = np.empty((0, len(spectrum))), []
    alphas: list[float] = []
    while len(alphas) < most and square > EPSILON**2:
        earlier = np.vstack([earlier, residual / np.sqrt(square)])
        length = square / (spectrum @ direction**2)
        z, gain = z + length * direction, gain + length * slope
        alphas.append(top / gain)
        solutions.append(z * (size / top))
        residual = residual - length * spectrum * direction
        for _ in range(2):  # twice is enough to keep them orthogonal
            residual = residual - (earlier @ residual) @ earlier
        share, square = residual @ residual / square, float(residual @ residual)
        direction, slope = residual + share * direction, 1 + share * slope
    return np.array(alphas), np.array(solutions)


@dataclass(frozen=True)
class Fits:
    """What a rule may ask of the solutions at some values of α. Each has an entry for each α.

    The problem is whitened, and the norm of a solution is that of the penalty. `solutions` and
    `hat` have a column for each singular value: the coordinate, and the filter factor λq(λ).

    Examples:
        >>> class Product(oa.Rule):
        ...     def criterion(self, fits):
        ...         return fits.residual_norm * fits.solution_norm
        >>> K = oa.integral(oa.kernels.gaussian(1), oa.L2(0, 6), oa.Points(np.linspace(0, 6, 80)))
        >>> noise = np.random.default_rng(1).normal(0, 0.01, 80)
        >>> equation = oa.Eq(K @ oa.unknown(K.domain), K @ np.sin + noise)
        >>> print(oa.solve(equation, oa.Tikhonov(Product())).rule)
        Product
    """

    family: Family
    alpha: Array
    solutions: Array
    hat: Array

    @property
    def count(self) -> float:
        """The number of readings, less one for each unpenalized coefficient."""
        return self.family.problem.count

    @cached_property
    def residuals(self) -> Array:
        """The residual's coordinate along each left singular vector."""
        problem = self.family.problem
        return np.asarray(problem.projections - np.sqrt(problem.spectrum) * self.solutions)

    @property
    def second_residuals(self) -> Array:
        """The same, once the scheme has been applied again to what it left."""
        return np.asarray((1 - self.hat) * self.residuals)

    @cached_property
    def residual_norm(self) -> Array:
        return np.asarray(np.sqrt((self.residuals**2).sum(axis=1) + self.family.problem.remainder))

    @cached_property
    def solution_norm(self) -> Array:
        return np.asarray(np.linalg.norm(self.solutions, axis=1))

    @cached_property
    def freedom(self) -> Array:
        """The trace of the hat operator."""
        return self.trace(self.hat)

    def trace(self, values: Array) -> Array:
        """The sum over the spectrum of something that has the shape of `hat`."""
        return np.asarray(values @ self.family.problem.multiplicity)

    def moved(self, log_step: float) -> Fits:
        """The fits at nearby values of α, where the family is continuous."""
        return self.family.at(self.alpha * np.exp(log_step))
