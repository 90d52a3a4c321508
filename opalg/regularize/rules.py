"""The default rule for α: robust GCV, but never below the α of greatest evidence.

Cross-validation alone now and then prefers an α so small that noise swamps the solution.
The evidence seldom errs that way, and so serves as a floor.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from opalg.arrays import Array
from opalg.discrete.form import Form
from opalg.regularize.schemes import Scheme

# Criteria are functions of log α.
_Criterion = Callable[[Array], Array]

_STEP = np.log(10) / 8
_SMALLEST = 1e-16  # of the largest eigenvalue; below it rounding would show in the solution
_LARGEST = 1e8


class Choice(NamedTuple):
    """α, and how it came about."""

    alpha: float
    reason: str


def default_alpha(form: Form, scheme: Scheme) -> Choice:
    """Choose α from the data alone."""
    if not len(form.spectrum) or not form.misfit(form.spectrum[:1]).all():
        return Choice(float(form.spectrum[0]) if len(form.spectrum) else 1.0, "immaterial")
    top = form.spectrum[0]
    lowest = max(_SMALLEST, 1e-6 * form.spectrum[-1] / top)
    grid = np.log(top) + np.arange(np.log(_LARGEST), np.log(lowest), -_STEP)[::-1]

    def deviance(log_alpha: Array) -> Array:
        alpha = np.exp(log_alpha)
        return np.asarray(form.count * np.log(form.misfit(alpha)) + form.complexity(alpha))

    def robust_gcv(log_alpha: Array) -> Array:
        hat = form.spectrum * scheme.filter(form.spectrum, np.exp(log_alpha)[:, np.newaxis])
        residual = (1 - hat) ** 2 @ form.projections**2 + form.remainder
        freedom = (1 - hat) @ form.multiplicity + max(form.count - form.multiplicity.sum(), 0)
        robustness = 0.1 + 0.9 * hat**2 @ form.multiplicity / form.count
        return np.asarray(np.log(residual * robustness / freedom**2))

    if np.ptp(deviance(grid)) < 1e-8:  # one reading, say: signal and noise look alike
        return Choice(_SMALLEST * top, "the data cannot tell noise from signal, and are fitted")
    floor = _minimum(deviance, grid)
    if floor == grid[-1]:
        return Choice(float(np.exp(floor)), "the limit of large α, as the data show no signal")
    best = _minimum(robust_gcv, np.append(floor, grid[grid > floor]))
    if best == grid[0]:
        return Choice(float(np.exp(best)), "the limit of small α, as the data show no noise")
    if best in (floor, grid[-1]):
        return Choice(float(np.exp(floor)), "greatest evidence")
    return Choice(float(np.exp(best)), "robust GCV")


def _minimum(criterion: _Criterion, grid: Array) -> float:
    """The lowest point of the grid; between its neighbours if it has two."""
    values = criterion(grid)
    for end in (0, -1):  # a criterion that levels off has no minimum in its rounding
        if values[end] <= values.min() + 1e-7:
            return float(grid[end])
    index = int(np.argmin(values))

    # A root of the slope is found to many more digits than a minimum, so levels agree on it.
    def slope(point: float) -> float:
        return float(np.diff(criterion(point + np.array([-1e-3, 1e-3])))[0])

    low, high = grid[index - 1], grid[index + 1]
    if not slope(low) < 0 < slope(high):
        return float(grid[index])
    return float(scipy.optimize.brentq(slope, low, high, xtol=1e-12))
