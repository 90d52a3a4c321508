"""A smooth prior that follows a sample, with finer features where most of it lies."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from opalg.arrays import Array

_FAINTEST, _POWER = 0.02, 0.5  # the sd follows this power of the bump


@dataclass(frozen=True)
class Guide:
    """One wide bump over the sample, on the interval from `low` to `high`.

    Any closer likeness would put the sample's noise into the prior. If it `scales_too`, features
    are also larger under the bump, as those of a density are.
    """

    low: float
    high: float
    centre: float
    width: float
    scales_too: bool

    @staticmethod
    def of(values: Array, low: float, high: float, scales_too: bool) -> "Guide":
        first, centre, last = np.quantile(values, [0.02, 0.5, 0.98]).tolist()
        return Guide(float(low), float(high), centre, last - first or high - low, scales_too)

    def applied(self, kernel: Callable[[Any, Any], Any], t: Any, s: Any) -> Any:
        (u, left), (v, right) = self._at(t), self._at(s)
        return kernel(u, v) * left * right if self.scales_too else kernel(u, v)

    def _at(self, t: Any) -> tuple[Any, Any]:
        """A location, moved halfway to its rank under the bump; and the factor on the sd there."""
        (rise, height), (first, _), (last, _) = map(self._bump, (t, self.low, self.high))
        stretch = (self.high - self.low) / (last - first)
        return (self.low + (rise - first) * stretch + t) / 2, (
            _FAINTEST + height * stretch
        ) ** _POWER

    def _bump(self, t: Any) -> tuple[Any, Any]:
        """Its running integral, and itself."""
        z = (t - self.centre) / self.width
        root = np.sqrt(1 + z * z)
        return z / root, 1 / (self.width * root**3)
