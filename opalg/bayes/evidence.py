"""Average over the amplitude of the prior and the level of the noise, by their evidence.

With noise variance σ² and prior variance τ, one SVD gives the evidence for every κ = σ²/τ.
Whichever of σ and √τ is unknown has a half-Cauchy prior, on the scale of the data.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from opalg.arrays import Array
from opalg.bayes.variance import InverseGamma
from opalg.discrete.standard_form import StandardForm
from opalg.errors import DataError

_POINTS = 161
_IGNORED = 40.0  # in deviance, above the best
_FEWEST_FOR_NOISE = 3

# Whether the level of the noise is to be fitted; or the prior of a factor on it and on the prior.
Level: TypeAlias = bool | InverseGamma


@dataclass(frozen=True)
class Scales:
    """A mixture over κ. `deviance` is −2 log evidence of the whitened data.

    Under an inverse-gamma prior, `noise` is the squared scale of Student's t.
    """

    ratios: Array
    noise: Array
    weights: Array
    deviance: float

    @property
    def amplitude(self) -> Array:
        return self.noise / self.ratios


def weigh_scales(form: StandardForm, fit_amplitude: bool, level: Level, is_sized: bool) -> Scales:
    """The posterior of the scales that are not known.

    A known one is 1, and so is the typical amplitude of a prior that `is_sized`.
    """
    fit_noise = level is True
    n = form.count
    energy = float(form.projections @ form.projections + form.remainder)
    trace = float(form.spectrum.sum()) or 1.0
    if fit_noise and (n < _FEWEST_FOR_NOISE or not energy):
        raise DataError("the data are too few, or too exact, to show their noise; give noise_std")
    explained = (energy or 1.0) if level else trace if is_sized else max(energy, n)

    def deviance(ratios: Array) -> tuple[Array, Array]:
        """−2 log of the joint density of the data and log κ; and the noise variance."""
        misfit = form.misfit(ratios)
        noise = np.ones(len(ratios))
        if fit_noise:
            noise = misfit / n if fit_amplitude else ratios
        value = n * np.log(2 * np.pi * noise) + misfit / noise
        if isinstance(level, InverseGamma):
            noise, value = (level.squares + misfit) / (level.freedom + n), level.deviance(n, misfit)
        value += form.complexity(ratios)
        if fit_noise:
            value += _half_cauchy(noise / (energy / n))
        if fit_amplitude and is_sized:
            value += _half_student(noise / ratios)
        elif fit_amplitude:
            value += _half_cauchy(noise / ratios / (explained / trace))
        if fit_noise and fit_amplitude:  # σ is integrated out, about its best value at each κ
            return value - np.log(4 * np.pi / n), misfit / max(n - 2, 1)
        return value, noise

    if not (fit_amplitude or fit_noise):
        values, noise = deviance(one := np.ones(1))
        return Scales(one, noise, one, float(values[0]))
    centre = trace / explained if not level else trace if fit_amplitude else energy
    low, high = np.log(centre) + np.log(10) * np.array([-26 if level else -14, 14])
    # Zoom in until the grid resolves the peak; the trapezoidal rule is then all but exact.
    for _ in range(6):
        grid, step = np.linspace(low, high, _POINTS, retstep=True)
        values, noise = deviance(np.exp(grid))
        first, last = np.flatnonzero(values < values.min() + _IGNORED)[[0, -1]]
        if last - first > _POINTS / 4:
            break
        low, high = grid[max(first - 1, 0)], grid[min(last + 1, _POINTS - 1)]
    kept = slice(first, last + 1)
    total = float(np.logaddexp.reduce(-values / 2))
    weights = np.exp(-values[kept] / 2 - total)
    return Scales(
        np.exp(grid[kept]), noise[kept], weights / weights.sum(), -2 * (total + np.log(step))
    )


def _half_student(variance: Array) -> Array:
    """The same as below, for four degrees of freedom. The variance then has a mean."""
    return np.asarray(2 * np.log(8 / 3) - np.log(variance) + 5 * np.log1p(variance / 4))


def _half_cauchy(variance: Array) -> Array:
    """−2 log of the density of log variance, where its root is standard half-Cauchy."""
    return np.asarray(2 * np.log(np.pi) - np.log(variance) + 2 * np.log1p(variance))
