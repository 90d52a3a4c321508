"""A smooth prior that follows a sample, with finer features where most of it lies."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from opalg.arrays import Array

_FAINTEST = 0.02  # of the variance, where the bump has none
_LEANING, _SKEWED = 1.4, 2  # one tail over the other


@dataclass(frozen=True)
class Guide:
    """One wide bump over the sample, on the interval from `low` to `high`.

    Any closer likeness would put the sample's noise into the prior. If it `scales_too`, features
    are also larger under the bump, as those of a density are. In tails that are `heavy`, lengths
    grow with the distance from the centre.
    """

    low: float
    high: float
    centre: float
    width: float
    heavy: bool
    scales_too: bool

    @staticmethod
    def of(
        values: Array, low: float, high: float, scales_too: bool, heavy_from: float = 10
    ) -> "Guide":
        """The tails are heavy if the interval is more than `heavy_from` interquartile ranges."""
        first, lower, centre, upper, last = np.quantile(values, [0.02, 0.25, 0.5, 0.75, 0.98])
        heavy = bool(0 < heavy_from * (upper - lower) < high - low)
        width = (upper - lower) / 2 if heavy else last - first or high - low
        return Guide(float(low), float(high), float(centre), float(width), heavy, scales_too)

    @staticmethod
    def leaning(values: Array, low: float, high: float) -> "Guide | None":
        """For the density of a skewed sample: finest and largest at its steep side."""
        first, lower, centre, upper, last = np.quantile(
            values, [0.1, 0.25, 0.5, 0.75, 0.9]
        ).tolist()
        short, long = sorted([centre - first, last - centre])
        if not (0 < _LEANING * short < long and lower < upper):
            return None
        steep = first if last - centre == long else last
        return Guide(low, high, steep, 0.6 * (upper - lower), heavy=True, scales_too=True)

    @staticmethod
    def unskewing(values: Array) -> "Guide | None":
        """If the sample is skewed, one that is close to the logarithm that makes it symmetric."""
        low, first, centre, last, high = np.quantile(values, [0, 0.05, 0.5, 0.95, 1]).tolist()
        short, long = sorted([centre - first, last - centre])
        if not 0 < _SKEWED * short < long:
            return None
        gap = short * long / (long - short)  # from the centre to the origin of the logarithm
        origin = centre - gap if last - centre == long else centre + gap
        return Guide(low, high, origin, gap / 4, heavy=True, scales_too=False)

    @property
    def breaks(self) -> Array:
        """For heavy tails, the edges of panels that widen from the centre."""
        count = np.log((self.high - self.low) / self.width) / np.log(3) if self.heavy else 0
        gaps = self.width * 3.0 ** np.arange(1, count)
        places = self.centre + np.append(-gaps, gaps)
        return np.sort(places[(self.low < places) & (places < self.high)])

    def applied(self, kernel: Callable[[Any, Any], Any], t: Any, s: Any) -> Any:
        (u, left), (v, right) = self._at(t), self._at(s)
        return kernel(u, v) * left * right if self.scales_too else kernel(u, v)

    def _at(self, t: Any) -> tuple[Any, Any]:
        """Where a location is moved to, and the factor on the sd there."""
        (rise, root), (first, _), (last, _) = map(self._rise, (t, self.low, self.high))
        stretch = (self.high - self.low) / (last - first)
        moved = self.low + (rise - first) * stretch
        if self.heavy:
            return moved, 1 / (root * np.sqrt(root))
        return (moved + t) / 2, np.sqrt(_FAINTEST + stretch / (self.width * root**3))

    def _rise(self, t: Any) -> tuple[Any, Any]:
        """The running integral of the bump, which is a power of the second value."""
        z = (t - self.centre) / self.width
        root = np.sqrt(1 + z * z)
        return np.arcsinh(z) if self.heavy else z / root, root
