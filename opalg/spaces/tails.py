"""Where on an infinite interval a function has its mass.

All positions are coordinates. Nothing is assumed of units, so the search is on a logarithmic scale.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from opalg.arrays import Array

_NEAREST, _FARTHEST = 1e-13, 1e30
_KNOT_RATIO = 4.0


class Window(NamedTuple):
    """The part of an infinite interval that matters, its middle, and the width of its bulk."""

    low: float
    high: float
    centre: float
    scale: float

    def joined(self, other: "Window") -> "Window":
        finer = min(self, other, key=lambda window: window.scale)
        return finer._replace(low=min(self.low, other.low), high=max(self.high, other.high))

    def spread(self, fractions: Array) -> Array:
        """Evenly spaced in the bulk, and logarithmically in the tails."""
        first, last = np.arcsinh((np.array([self.low, self.high]) - self.centre) / self.scale)
        return np.asarray(self.centre + self.scale * np.sinh(first + (last - first) * fractions))

    def knots(self) -> Array:
        """The centre, and edges of panels that widen away from it."""
        reach = max(self.high - self.centre, self.centre - self.low, self.scale) / self.scale
        steps = _KNOT_RATIO ** np.arange(1, np.log(reach) / np.log(_KNOT_RATIO))
        offsets = self.scale * np.concatenate([-steps, [0], steps])
        roomy = self.centre + 1.5 * offsets
        return np.asarray(self.centre + offsets[(self.low < roomy) & (roomy < self.high)])


def search_grid(ends: tuple[float, float], centres: Iterable[float], count: int) -> Array:
    """Points between the `ends`: `count` either side of each centre, and of 0 or a finite end."""
    offsets = np.geomspace(_NEAREST, _FARTHEST, count)
    origin = min(ends, key=abs) if np.isfinite(ends).any() else 0.0
    around = np.array([origin, *centres])[:, np.newaxis]
    grid = np.unique(np.concatenate([around - offsets, around + offsets], axis=None))
    return grid[(ends[0] < grid) & (grid < ends[1])]


def find_window(
    grid: Array, density: Array, ends: tuple[float, float], tail: float
) -> Window | None:
    """What holds all but the share `tail` of a density; None if it does not die away."""
    with np.errstate(all="ignore"):
        masses = density * np.gradient(grid)
    # Far out, formulas overflow in ways that mean nothing, as s² exp(−s) does.
    grid, masses = grid[np.isfinite(masses)], masses[np.isfinite(masses)]
    if not masses.any():
        return None
    masses = masses / masses.max()
    below, above = np.cumsum(masses) / masses.sum(), np.cumsum(masses[::-1]) / masses.sum()
    margin = len(grid) // 100
    if (np.isinf(ends) & (np.array([below[margin], above[margin]]) > 1e-6)).any():
        return None
    low = grid[max(np.searchsorted(below, tail) - 1, 0)]
    high = grid[::-1][max(np.searchsorted(above, tail) - 1, 0)]
    first, middle, last = np.searchsorted(below, [0.25, 0.5, 0.75])
    scale = (grid[min(last + 1, len(grid) - 1)] - grid[max(first - 1, 0)]) / 2
    low, high = np.where(np.isinf(ends), (low, high), ends)
    return Window(float(low), float(high), float(grid[middle]), float(scale))
