"""The standard covariance kernels."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from opalg.arrays import as_positive
from opalg.errors import DataError

_LARGEST_NU = 30


@dataclass(frozen=True)
class Matern:
    """An isotropic kernel of unit variance. An infinite `nu` gives the Gaussian kernel.

    Where there are `units`, each axis is first divided by its own.
    """

    nu: float
    length: float
    units: tuple[float, ...] = ()

    def __call__(self, t: Any, s: Any) -> Any:
        """The kernel at numbers, or at arrays of numbers."""
        return self.between(0)(t, s)

    def between(
        self, dimension: int, periods: Sequence[float | None] = ()
    ) -> Callable[[Any, Any], Any]:
        """The kernel as a function of two points with this many coordinates.

        Along an axis with a period the distance is the chord, which keeps the kernel positive.
        """

        _length(self.length)

        def kernel(t: Any, s: Any) -> Any:
            gaps = list(t - s) if dimension else [t - s]
            for axis, period in enumerate(periods):
                if period:
                    gaps[axis] = _chord(gaps[axis], period)
            gaps = list(map(np.divide, gaps, self.units)) or gaps
            if dimension == 0 and math.isfinite(self.nu):
                return self._profile(np.abs(gaps[0]))
            squared = sum(map(np.square, gaps[1:]), start=np.square(gaps[0]))
            if math.isinf(self.nu):
                return np.exp(squared * (-0.5 / self.length**2))
            return self._profile(np.sqrt(squared))

        return kernel

    def _profile(self, distance: Any) -> Any:
        z = distance * (math.sqrt(2 * self.nu) / self.length)
        if not (self.nu - 0.5).is_integer():
            scale = 2 ** (1 - self.nu) / math.gamma(self.nu)
            safe = np.maximum(z, 1e-250 ** (1 / max(self.nu, 1)))  # where K_ν is still finite
            return scale * safe**self.nu * scipy.special.kv(self.nu, safe)
        # At half-integers the Bessel function is a polynomial times an exponential.
        order = int(self.nu)
        coefficients = [
            math.comb(order, k) * 2**k / math.perm(2 * order, k) for k in range(order, -1, -1)
        ]
        polynomial = coefficients[0]
        for coefficient in coefficients[1:]:
            polynomial = polynomial * z + coefficient
        return polynomial * np.exp(-z) if order else np.exp(-z)


def _chord(gap: Any, period: float) -> Any:
    arc = np.minimum(np.abs(gap), np.abs(period - np.abs(gap)))  # written to show its kinks
    return np.sin(arc * (math.pi / period)) * (period / math.pi)


def _length(length: Any) -> Any:
    """A scalar symbol is checked once it has a value."""
    return length if getattr(length, "free_symbols", None) else as_positive(length, "length")


def gaussian(length: float) -> Matern:
    """exp(−r²/(2 length²)), with r the distance.

    Examples:
        >>> print(f"{oa.kernels.gaussian(2)(0, 2):.6f}")
        0.606531
    """
    return Matern(math.inf, _length(length))


def matern(nu: float, length: float) -> Matern:
    """2^(1−ν)/Γ(ν) z^ν K_ν(z), with z = √(2ν) r/length and r the distance.

    Examples:
        >>> print(f"{oa.kernels.matern(1.5, 3**0.5)(0, 1):.6f}")
        0.735759
    """
    if as_positive(nu, "nu") > _LARGEST_NU:
        raise DataError(f"nu must be at most {_LARGEST_NU}; kernels.gaussian is the limit")
    return Matern(float(nu), _length(length))


def exponential(length: float) -> Matern:
    """exp(−r/length), with r the distance.

    Examples:
        >>> print(f"{oa.kernels.exponential(2)(0, 2):.6f}")
        0.367879
    """
    return matern(0.5, length)


def brownian() -> Callable[[Any, Any], Any]:
    """min(t, s): Brownian motion from 0.

    Examples:
        >>> print(f"{oa.trace(oa.covariance(oa.kernels.brownian(), oa.L2(0, 2))):.6f}")
        2.000000
    """
    return np.minimum
