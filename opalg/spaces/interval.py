"""Square-integrable functions on an interval."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from opalg.arrays import EPSILON, Array, as_array, as_real
from opalg.errors import DataError, SpaceError
from opalg.spaces.space import Space
from opalg.tracing import Function, as_function
from opalg.values import immutable

_TINY = 1e-290


@immutable
class L2(Space):
    """Functions on [a, b], with ⟨f, g⟩ = ∫ f(s) conj(g(s)) weight(s) ds.

    `breaks` are known kinks. With `log=True` the measure is weight(s) d ln s, and the
    *coordinate* in which panels, derivatives, priors and plots work is ln s.
    """

    a: float
    b: float
    weight: Function | None
    breaks: tuple[float, ...]
    log: bool

    def __init__(
        self,
        a: float,
        b: float,
        weight: Callable[[Any], Any] | float | None = None,
        breaks: ArrayLike = (),
        *,
        log: bool = False,
    ) -> None:
        if any(isinstance(end, float) and math.isinf(end) for end in (a, b)):
            raise SpaceError(f"L2({a}, {b}) has an infinite end; cut it where the weight is gone")
        a, b = as_real(a, "the left end of L2"), as_real(b, "the right end of L2")
        if not a < b:
            problem = "empty" if a == b else "reversed"
            raise SpaceError(f"the interval of L2({a:g}, {b:g}) is {problem}; it needs a < b")
        if log and a <= 0:
            raise SpaceError(f"L2({a:g}, {b:g}, log=True) needs a positive left end")
        kinks = np.unique(as_array(breaks, "breaks", real=True) if np.size(breaks) else [])
        if ((kinks < a) | (kinks > b)).any():
            raise SpaceError(f"breaks must lie in [{a:g}, {b:g}], but they are {kinks}")
        vars(self).update(
            a=a,
            b=b,
            weight=None if weight is None else as_function(weight, (0,), "the weight"),
            breaks=tuple(kinks[(kinks > a) & (kinks < b)].tolist()),
            log=bool(log),
        )

    @property
    def dimension(self) -> int:
        """How many coordinates a location has; 0 where it is a plain number."""
        return 0

    def coordinate(self, s: Any) -> Any:
        """The coordinate of the locations `s`."""
        return np.log(s) if self.log else s

    def location(self, u: Any) -> Any:
        """The locations that have the coordinate `u`."""
        return np.exp(u) if self.log else u

    @property
    def span(self) -> tuple[float, float]:
        """The coordinates of the two ends."""
        return float(self.coordinate(self.a)), float(self.coordinate(self.b))

    @property
    def edges(self) -> Array:
        """The coordinates of the ends and of the breaks, in order."""
        return np.asarray(self.coordinate(np.array([self.a, *self.breaks, self.b])))

    def spread(self, fractions: ArrayLike) -> Array:
        """The locations at these fractions of the way from a to b, in the coordinate."""
        low, high = self.span
        locations: Array = self.location(low + (high - low) * np.asarray(fractions))
        return locations.clip(self.a, self.b)

    def density(self, u: Array) -> Array:
        """The density of the measure at the coordinates `u`."""
        if self.weight is None:
            return np.ones_like(u)
        s = self.location(u)
        density = self.weight.values(s)
        bad = ~np.isfinite(density) | (density.real < 0) | (density.imag != 0)
        if bad.any():
            raise SpaceError(
                f"the weight of {self} must be positive and finite, "
                f"but is {density[bad][0]:g} at {s[bad][0]:g}"
            )
        return np.asarray(np.maximum(density.real, _TINY))  # a tail may underflow

    def inside(self, t: ArrayLike) -> Array:
        """`t` as an array of locations; ends that rounding pushed out are pulled back."""
        t = as_array(t, "the locations", real=True) if np.size(t) else np.zeros(np.shape(t))
        margin = 0 if self.log else 1e-12 * (self.b - self.a)
        low, high = (margin + 64 * EPSILON * abs(end) for end in (self.a, self.b))
        outside = (t < self.a - low) | (t > self.b + high)
        if outside.any():
            raise DataError(
                f"{outside.sum()} of the locations lie outside {self}, the first at "
                f"{t[outside][0]:.12g}; widen the space or leave them out"
            )
        return np.clip(t, self.a, self.b)

    def with_breaks(self, extra: ArrayLike) -> L2:
        """The same measure with more breaks, less any that are outside or indistinguishable."""
        s = np.unique(np.concatenate([[self.a, self.b], self.breaks, np.ravel(extra)]))
        s = s[(s >= self.a) & (s <= self.b)]
        u = self.coordinate(s)
        gap = 1024 * EPSILON * (np.abs(u[1:-1]) + self.log)
        distinct = (u[1:-1] - u[:-2] > gap) & (u[-1] - u[1:-1] > gap)
        space = copy.copy(self)
        vars(space)["breaks"] = tuple(s[1:-1][distinct].tolist())
        return space

    def __repr__(self) -> str:
        notes = [
            *(["weighted"] if self.weight else []),
            *([f"breaks={list(self.breaks)!r:.60}"] if self.breaks else []),
            *(["log=True"] if self.log else []),
        ]
        return f"L2({', '.join([f'{self.a:.12g}', f'{self.b:.12g}', *notes])})"
