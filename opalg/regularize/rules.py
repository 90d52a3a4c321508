"""Rules that choose α. Each is a criterion, whose minimum is sought on a grid and then refined."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn

import numpy as np
import scipy
from numpy.polynomial import chebyshev

from opalg.arrays import Array, as_positive
from opalg.errors import ConvergenceError, DataError, PropertyError
from opalg.regularize.families import STEP, Choice, Family, Fits

_FLAT = 1e-7  # a change in a criterion that rounding explains
_TINY = 1e-300
# Nodes around a candidate; to the Chebyshev series there; to its slope, highest power first.
_AROUND = chebyshev.chebpts1(15)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_AROUND, 14))
_TO_SLOPE = np.polynomial.polynomial.polyder(
    np.linalg.solve(np.vander(_AROUND, increasing=True), chebyshev.chebvander(_AROUND, 14))
)[::-1]


class NoOptimumError(ConvergenceError):
    """A rule found none. `side` is −1 if it leans towards small α, and 1 towards large."""

    def __init__(self, message: str, side: int = 0) -> None:
        super().__init__(message)
        self.side = side


@dataclass(frozen=True)
class Rule(ABC):
    """A rule for α. It takes the lowest local minimum of its `criterion`, and never an end.

    Examples:
        >>> class Mallows(oa.Rule):
        ...     def criterion(self, fits):
        ...         return fits.residual_norm**2 + 2 * fits.freedom
        >>> K = oa.integral(oa.kernels.gaussian(1), oa.L2(0, 6), oa.Points(np.linspace(0, 6, 80)))
        >>> noise = np.random.default_rng(1).normal(0, 0.01, 80)
        >>> equation = oa.Eq(K @ oa.unknown(K.domain), K @ np.sin + noise)
        >>> found = oa.solve(equation, oa.Tikhonov(Mallows()), noise_std=0.01)
        >>> print(f"{found.x(2):.1f}")  # sin 2
        0.9
    """

    @abstractmethod
    def criterion(self, fits: Fits) -> Array:
        """A value for each of `fits.alpha`."""

    def candidates(self, family: Family) -> Array:
        """Those values of α that the rule looks at."""
        return family.candidates

    def choose(self, family: Family) -> Choice:
        alphas = self.candidates(family)
        values = self.criterion(family.at(alphas)) if len(alphas) else alphas
        if np.shape(values) != alphas.shape or np.isnan(values).any():
            raise DataError(f"the criterion of {self!r} must give a number for each alpha")
        if not len(minima := _interior_minima(values)):
            self._give_up(-1 if len(values) and values[0] < values[-1] else 1)
        index = self._best(values, minima, family)
        return family.choice(refined(self.criterion, family, alphas, index), type(self).__name__)

    def _best(self, values: Array, minima: Array, family: Family) -> int:
        return int(minima[np.argmin(values[minima])])

    def _give_up(self, side: int) -> NoReturn:
        raise NoOptimumError(
            f"{self!r} has no optimum: its criterion is least at the "
            f"{'smallest' if side < 0 else 'largest'} alpha, as it is for data with no "
            f"{'noise' if side < 0 else 'signal'}; use the default rule, or give alpha",
            side,
        )


@dataclass(frozen=True)
class GCV(Rule):
    """Generalized cross-validation: ‖residual‖²/tr(I − H)², with H the hat operator.

    Now and then it prefers an α so small that noise swamps the solution.

    Examples:
        >>> K = oa.integral(oa.kernels.gaussian(1), oa.L2(0, 6), oa.Points(np.linspace(0, 6, 80)))
        >>> noise = np.random.default_rng(1).normal(0, 0.01, 80)
        >>> equation = oa.Eq(K @ oa.unknown(K.domain), K @ np.sin + noise)
        >>> found = oa.solve(equation, oa.Tikhonov(oa.GCV()))
        >>> print(f"{found.x(2):.1f}")  # sin 2
        0.9
    """

    def criterion(self, fits: Fits) -> Array:
        problem = fits.family.problem
        if problem.is_function:  # its limit for endless readings with known noise
            return np.asarray((fits.residuals**2).sum(axis=1) + 2 * fits.freedom)
        left = fits.trace(1 - fits.hat) + max(fits.count - problem.multiplicity.sum(), 0)
        ratio = np.where(left > 1e-9, fits.residual_norm / left.clip(1e-9), np.inf)
        return np.asarray(ratio**2)


@dataclass(frozen=True)
class RobustGCV(GCV):
    """GCV × (0.1 + 0.9 tr(H²)/n), at its local minimum of largest α.

    Examples:
        >>> K = oa.integral(oa.kernels.gaussian(1), oa.L2(0, 6), oa.Points(np.linspace(0, 6, 80)))
        >>> noise = np.random.default_rng(1).normal(0, 0.01, 80)
        >>> equation = oa.Eq(K @ oa.unknown(K.domain), K @ np.sin + noise)
        >>> found = oa.solve(equation, oa.Tikhonov(oa.RobustGCV()))
        >>> print(f"{found.x(2):.1f}")  # sin 2
        0.9
    """

    def criterion(self, fits: Fits) -> Array:
        variance = fits.trace(fits.hat**2)
        if fits.family.problem.is_function:
            return np.asarray(super().criterion(fits) + 9 * variance)
        return np.asarray(super().criterion(fits) * (0.1 + 0.9 * variance / fits.count))

    def _best(self, values: Array, minima: Array, family: Family) -> int:
        # One singular vector that the solution lacks makes a minimum that means nothing.
        if family.is_discrete:
            return super()._best(values, minima, family)
        return int(minima[values[minima] <= 2 * values[minima].min()][-1])


@dataclass(frozen=True)
class Evidence(Rule):
    """The greatest marginal likelihood, under the prior whose posterior mean the scheme gives.

    The level of the noise is fitted unless it was given.

    Under Tikhonov's scheme that is the density of y ~ N(0, σ²(I + KK*/α)).

    Examples:
        >>> K = oa.integral(oa.kernels.gaussian(1), oa.L2(0, 6), oa.Points(np.linspace(0, 6, 80)))
        >>> noise = np.random.default_rng(1).normal(0, 0.01, 80)
        >>> equation = oa.Eq(K @ oa.unknown(K.domain), K @ np.sin + noise)
        >>> found = oa.solve(equation, oa.Tikhonov(oa.Evidence(), penalty=oa.derivative(K.domain)))
        >>> print(f"{found.x(2):.1f}")  # sin 2
        0.9
    """

    def criterion(self, fits: Fits) -> Array:
        problem = fits.family.problem
        if fits.family.is_discrete or (fits.hat > 1 + 1e-12).any() or (fits.hat[-1] >= 1).any():
            raise PropertyError(
                "Evidence() needs a scheme that is a posterior mean, such as Tikhonov. One that "
                "fits some component exactly gives it a prior of infinite variance, under which "
                "the data have no likelihood; use another rule"
            )
        # No Gaussian prior's filter is closer to 1 than rounding shows.
        kept = (1 - fits.hat).clip(1e-16)
        misfit = kept @ problem.projections**2 + problem.remainder
        fit = misfit if problem.knows_noise else fits.count * np.log(misfit)
        return np.asarray(fit - fits.trace(np.log(kept)))


@dataclass(frozen=True)
class Discrepancy(Rule):
    """Morozov's principle: ‖residual‖ = `factor` × the norm of the noise.

    Where the data are a function, white noise has no norm. Both sides are then weighted by
    λ/(α + λ), as Blanchard and Mathé propose.

    Examples:
        >>> K = oa.integral(oa.kernels.gaussian(1), oa.L2(0, 6), oa.Points(np.linspace(0, 6, 80)))
        >>> noise = np.random.default_rng(1).normal(0, 0.01, 80)
        >>> equation = oa.Eq(K @ oa.unknown(K.domain), K @ np.sin + noise)
        >>> found = oa.solve(equation, oa.Tikhonov(oa.Discrepancy()), noise_std=0.01)
        >>> print(f"{found.x(2):.1f}")  # sin 2
        0.9
    """

    factor: float = 1.1

    def __post_init__(self) -> None:
        vars(self)["factor"] = as_positive(self.factor, "the factor of Discrepancy")

    def criterion(self, fits: Fits) -> Array:
        """The norm of the residual over that of the noise, which the rule makes `factor`."""
        problem = fits.family.problem
        if not problem.is_function:
            return np.asarray(fits.residual_norm / np.sqrt(problem.count + problem.free))
        weights = problem.spectrum / (problem.spectrum + fits.alpha[:, np.newaxis])
        return np.asarray(np.sqrt((weights * fits.residuals**2).sum(axis=1) / fits.trace(weights)))

    def choose(self, family: Family) -> Choice:
        alphas = family.candidates
        within = np.flatnonzero((ratios := self.criterion(family.at(alphas))) <= self.factor)
        if not len(within):
            raise NoOptimumError(
                f"Discrepancy() cannot be met: the residual is never below {ratios.min():.3g} "
                "times the noise; the noise is larger than was said, or the model does not fit",
                -1,
            )
        alpha = alphas[within[-1]]
        if ratios[-1] <= self.factor and not (family.is_discrete and self._has_signal(family)):
            raise NoOptimumError(
                "Discrepancy() is met by every alpha: the data are no larger than their noise", 1
            )
        above = alphas[min(within[-1] + 1, len(alphas) - 1)]
        excess = _of_log_alpha(lambda fits: self.criterion(fits) - self.factor, family)
        if not family.is_discrete:
            low, high = np.log([alpha, above]).tolist()
            alpha = np.exp(scipy.optimize.brentq(lambda x: excess([x])[0], low, high, xtol=1e-12))
        while middle := family.between(alpha, above):
            alpha, above = (middle, above) if excess([np.log(middle)])[0] <= 0 else (alpha, middle)
        return family.choice(alpha, "Discrepancy")

    def _has_signal(self, family: Family) -> bool:
        """Whether the solution 0 leaves too large a residual, where one step is already enough."""
        first = family.at(family.candidates[-1:])
        nothing = Fits(family, first.alpha, 0 * first.solutions, 0 * first.hat)
        return bool(self.criterion(nothing)[0] > self.factor)


class _WithinSpectrum(Rule):
    """Beyond the spectrum the solution stands still, which these criteria would reward."""

    def candidates(self, family: Family) -> Array:
        alphas, spectrum = family.candidates, family.problem.spectrum
        return np.asarray(alphas[(spectrum[-1] / 4 <= alphas) & (alphas <= 4 * spectrum[0])])


@dataclass(frozen=True)
class LCurve(_WithinSpectrum):
    """The corner of the curve of log ‖solution‖ against log ‖residual‖: its largest curvature.

    Examples:
        >>> K = oa.integral(oa.kernels.gaussian(1), oa.L2(0, 6), oa.Points(np.linspace(0, 6, 80)))
        >>> noise = np.random.default_rng(1).normal(0, 0.01, 80)
        >>> equation = oa.Eq(K @ oa.unknown(K.domain), K @ np.sin + noise)
        >>> found = oa.solve(equation, oa.Tikhonov(oa.LCurve()))
        >>> print(f"{found.x(2):.1f}")  # sin 2
        0.9
    """

    def criterion(self, fits: Fits) -> Array:
        """Minus the curvature."""
        if fits.family.is_discrete:
            return -_seen_from_afar(_on_curve(fits))
        return -_curvature(*(_on_curve(fits.moved(step)) for step in (-0.01, 0, 0.01)))

    def _best(self, values: Array, minima: Array, family: Family) -> int:
        """Each noisy component leaves a tiny, sharp step. The corner is the bend that lasts."""
        minima = minima[values[minima] < 0]
        if not len(minima):
            self._give_up(-1)
        bends = _seen_from_afar(_on_curve(family.at(self.candidates(family))))
        return int(minima[np.argmax(bends[minima])])

    def _give_up(self, side: int) -> NoReturn:
        raise NoOptimumError(
            "the L-curve has no corner, as for a problem that is well conditioned or has no "
            "noise; use the default rule, or give alpha",
            -1,
        )


def _curvature(before: Array, here: Array, after: Array) -> Array:
    """That of the circle through three points; positive where the curve turns left."""
    into, out = here - before, after - here
    sides = np.abs(into * out * (after - before))
    return np.asarray(2 * (into.conj() * out).imag / np.where(sides > 1e-30, sides, np.inf))


def _seen_from_afar(points: Array) -> Array:
    """The curvature between the points that are half a unit away along the curve."""
    arc = np.append(0, np.cumsum(np.abs(np.diff(points))))
    before, after = (np.interp(arc + side, arc, points) for side in (-0.5, 0.5))
    return np.asarray(_curvature(before, points, after) * (np.minimum(arc, arc[-1] - arc) > 1e-3))


def _on_curve(fits: Fits) -> Array:
    """As complex numbers."""
    norms = (np.log(norm.clip(_TINY)) for norm in (fits.residual_norm, fits.solution_norm))
    return np.asarray(next(norms) + 1j * next(norms))


@dataclass(frozen=True)
class QuasiOptimality(_WithinSpectrum):
    """The smallest ‖α dx/dα‖; for a scheme with steps, the change from α to α/2.

    Examples:
        >>> K = oa.integral(oa.kernels.gaussian(1), oa.L2(0, 6), oa.Points(np.linspace(0, 6, 80)))
        >>> noise = np.random.default_rng(1).normal(0, 0.01, 80)
        >>> equation = oa.Eq(K @ oa.unknown(K.domain), K @ np.sin + noise)
        >>> found = oa.solve(equation, oa.Tikhonov(oa.QuasiOptimality()))
        >>> print(f"{found.x(2):.1f}")  # sin 2
        0.9
    """

    def criterion(self, fits: Fits) -> Array:
        if not fits.family.is_discrete:
            change = (fits.moved(1e-3).solutions - fits.moved(-1e-3).solutions) / 2e-3
            return np.asarray(np.linalg.norm(change, axis=1))
        alphas = fits.family.candidates
        later = alphas[(np.searchsorted(alphas, fits.alpha * 0.501, "right") - 1).clip(0)]
        return np.asarray(np.linalg.norm(fits.family.at(later).solutions - fits.solutions, axis=1))


@dataclass(frozen=True)
class ProjectedResiduals(Rule):
    """The smallest ‖K*(y − Kx₂)‖/α, with x₂ the solution of the scheme applied twice.

    Examples:
        >>> K = oa.integral(oa.kernels.gaussian(1), oa.L2(0, 6), oa.Points(np.linspace(0, 6, 80)))
        >>> noise = np.random.default_rng(1).normal(0, 0.01, 80)
        >>> equation = oa.Eq(K @ oa.unknown(K.domain), K @ np.sin + noise)
        >>> found = oa.solve(equation, oa.Tikhonov(oa.ProjectedResiduals()))
        >>> print(f"{found.x(2):.1f}")  # sin 2
        0.9
    """

    def criterion(self, fits: Fits) -> Array:
        if not fits.family.is_linear:
            raise PropertyError(
                "ProjectedResiduals() applies the scheme a second time, to the residual, and "
                "that means nothing for one that is not linear; use another rule"
            )
        twice = np.sqrt(fits.family.problem.spectrum) * fits.second_residuals
        return np.asarray(np.linalg.norm(twice, axis=1) / fits.alpha)

    def candidates(self, family: Family) -> Array:
        alphas, spectrum = family.candidates, family.problem.spectrum
        return np.asarray(alphas[alphas >= max(spectrum[-1], 1e-15 * spectrum[0])])


def refined(criterion: Callable[[Fits], Array], family: Family, alphas: Array, index: int) -> float:
    """The minimum beside alphas[index], where the criterion is smooth; else that candidate."""
    if family.is_discrete:
        return float(alphas[index])
    # A root of an interpolant's slope has many digits, so levels agree on it.
    values = criterion(family.at(alphas[index] * np.exp(STEP * _AROUND)))
    if not np.isfinite(values).all():
        return float(alphas[index])
    series = _TO_SERIES @ (values - values.min())
    slope = _TO_SLOPE @ series
    is_smooth = np.abs(series[-2:]).max() < 1e-4 * np.abs(series).max()
    roots = np.roots(slope)  # importing scipy.optimize takes longer than a small problem does
    inside = roots.real[(roots.imag == 0) & (np.abs(roots) < 1)]
    if not (is_smooth and len(inside) == 1 and slope.sum() > 0):
        return float(alphas[index])
    return float(alphas[index] * np.exp(STEP * inside[0]))


def _of_log_alpha(
    criterion: Callable[[Fits], Array], family: Family
) -> Callable[[list[float]], Array]:
    return lambda points: criterion(family.at(np.exp(points)))


def _interior_minima(values: Array) -> Array:
    """The local minima that have something clearly higher on either side."""
    if len(values) < 3:
        return np.empty(0, dtype=int)
    finite = np.where(np.isfinite(values), values, -np.inf)
    left, right = np.maximum.accumulate(finite), np.maximum.accumulate(finite[::-1])[::-1]
    middle = values[1:-1]
    with np.errstate(invalid="ignore"):
        clear = np.minimum(left, right)[1:-1] - middle > _FLAT * np.abs(middle)
    return np.flatnonzero((middle <= values[:-2]) & (middle < values[2:]) & clear) + 1
