"""Weights: the density of a distribution, and the power that a weight follows at an end."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebval, chebvander

from opalg.arrays import EPSILON, Array
from opalg.errors import SpaceError

_DEGREE = 7
_FRACTIONS = np.geomspace(1 / 64, 1, 32)


@dataclass(frozen=True)
class Density:
    """The density of a SciPy distribution, equal to that of another with the same parameters."""

    distribution: Any = field(compare=False)
    key: object

    @staticmethod
    def of(distribution: Any) -> "Density":
        if not (hasattr(distribution, "pdf") and hasattr(distribution, "support")):
            raise SpaceError(
                "L2 needs two ends, or one continuous distribution of SciPy's, such as "
                "stats.norm(0, 1); for a discrete one use Points(values, weights)"
            )
        try:
            ends = np.array(distribution.support(), dtype=float)
        except TypeError:
            raise SpaceError("give the distribution its parameters, as in gamma(2)") from None
        if ends.shape != (2,) or np.isnan(ends).any():
            raise SpaceError("the distribution must have one valid value for each parameter")
        family = getattr(distribution, "dist", distribution)
        # A histogram's or a user's class may hold more than its parameters show.
        named = type(family).__module__.endswith("_continuous_distns")
        if not named or "histogram" in type(family).__name__:
            return Density(distribution, distribution)
        names = [*(family.shapes or "").replace(",", " ").split(), "loc", "scale"]
        given = dict(zip(names, getattr(distribution, "args", ()), strict=False))
        given = {"loc": 0, "scale": 1} | given | getattr(distribution, "kwds", {})
        return Density(distribution, (type(family), *(float(given[name]) for name in names)))

    def __call__(self, s: Any) -> Any:
        return self.distribution.pdf(s)


class PowerLaw(NamedTuple):
    """x^exponent times a smooth factor, for distances x from an end that are within `reach`."""

    exponent: float
    reach: float
    log_factor: Array

    def __call__(self, x: Array) -> Array:
        smooth = chebval(2 * x / self.reach - 1, self.log_factor)
        return np.asarray(np.exp(smooth + self.exponent * np.log(x.clip(1e-300) / self.reach)))


def power_law(
    weight: Callable[[Array], Array], end: float, side: int, length: float
) -> PowerLaw | None:
    """The law of a weight on one `side` of an end; None where it is smooth, or follows no power.

    The fit stands in for the weight near the end, where the distance to it has lost its digits.
    """
    for reach in length * np.array([2.0**-7, 2.0**-11, 2.0**-15]):
        u = end + side * reach * _FRACTIONS
        x, values = np.abs(u - end) / reach, weight(u)
        if np.iscomplexobj(values) or not (np.isfinite(values) & (values > 0) & (x > 0)).all():
            continue
        design = np.column_stack([np.log(x), chebvander(2 * x - 1, _DEGREE)])
        fit = np.linalg.lstsq(design, np.log(values))[0]
        rounding = 1e-13 + 256 * EPSILON * abs(end) / reach
        if np.abs(design @ fit - np.log(values)).max() > rounding:
            continue
        exponent = float(fit[0])
        if abs(exponent - round(exponent, 4)) < 100 * rounding:
            exponent = round(exponent, 4)
            fit[1:] = np.linalg.lstsq(design[:, 1:], np.log(values) - exponent * np.log(x))[0]
        smooth = exponent > 8 or (exponent >= 0 and exponent.is_integer())
        return None if smooth else PowerLaw(exponent, float(reach), fit[1:])
    return None
