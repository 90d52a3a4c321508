"""Square-integrable functions on an interval."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterable
from dataclasses import field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from opalg.arrays import EPSILON, Array, as_array, as_end
from opalg.errors import DataError, SpaceError
from opalg.spaces.space import Space
from opalg.spaces.tails import Window, find_window, search_grid
from opalg.spaces.weights import Density, PowerLaw, power_law
from opalg.tracing import Function, as_function
from opalg.values import immutable

_TINY = 1e-290
_LARGEST_LOGARITHM = 600.0
_STEEPEST_STEP = 1e-12  # how far the weight may fall across a panel that is added to a tail
_NEAR_SINGULAR = 8  # the largest ratio of a panel's two distances from a singular end


@immutable
class L2(Space):
    """Functions on [a, b], with ⟨f, g⟩ = ∫ f(s) conj(g(s)) weight(s) ds.

    The ends may be infinite, and `L2(dist)` has the measure of a SciPy distribution. `breaks`
    are known kinks. With `periodic=True` the two ends are one point. With `log=True` the measure
    is weight(s) d ln s, and the *coordinate* in which panels, derivatives, priors and plots work
    is ln s.

    Examples:
        >>> X = oa.L2(0, np.inf, weight=lambda s: np.exp(-s))
        >>> print(f"{oa.inner(X.vector(np.square), 1):.6f}")
        2.000000
    """

    a: float
    b: float
    weight: Function | None
    breaks: tuple[float, ...]
    periodic: bool
    log: bool
    window: Window | None = field(compare=False)
    """Where an end is infinite, the part of the interval that is looked at."""
    laws: tuple[PowerLaw | None, PowerLaw | None] = field(compare=False)
    """What the weight follows at each end where it is not smooth."""

    def __init__(
        self,
        a: Any,
        b: float | None = None,
        weight: Callable[[Any], Any] | float | None = None,
        breaks: ArrayLike = (),
        periodic: bool = False,
        log: bool = False,
    ) -> None:
        centres = []
        if b is None:
            if weight is not None or log:
                raise SpaceError("L2(dist) takes its measure from the distribution alone")
            weight, centres = Density.of(a), [float(a.median())]
            a, b = a.support()
        a, b = as_end(a, "the left end of L2"), as_end(b, "the right end of L2")
        if not a < b:
            problem = "empty" if a == b else "reversed"
            raise SpaceError(f"the interval of L2({a:g}, {b:g}) is {problem}; it needs a < b")
        if log and a <= 0:
            raise SpaceError(f"L2({a:g}, {b:g}, log=True) needs a positive left end")
        if periodic and (log or math.isinf(b - a)):
            raise SpaceError("a periodic space needs two finite ends, and log=False")
        kinks = np.unique(as_array(breaks, "breaks", real=True, empty=True))
        if ((kinks < a) | (kinks > b)).any():
            raise SpaceError(f"breaks must lie in [{a:g}, {b:g}], but they are {kinks}")
        vars(self).update(
            a=a,
            b=b,
            weight=None if weight is None else as_function(weight, (0,), "the weight"),
            breaks=tuple(kinks[(kinks > a) & (kinks < b)].tolist()),
            periodic=bool(periodic),
            log=bool(log),
            window=None,
        )
        if math.isinf(b - a):
            vars(self)["window"] = self._first_window(centres)
        vars(self)["laws"] = self._law(a, 1), self._law(b, -1)

    @property
    def dimension(self) -> int:
        """How many coordinates a location has; 0 where it is a plain number."""
        return 0

    @property
    def is_uniform(self) -> bool:
        """Whether the measure is ds, which a shift leaves as it is."""
        return not (self.weight or self.log)

    def coordinate(self, s: Any) -> Any:
        """The coordinate of the locations `s`."""
        return np.log(s) if self.log else s

    def location(self, u: Any) -> Any:
        """The locations that have the coordinate `u`."""
        return np.exp(u) if self.log else u

    @property
    def span(self) -> tuple[float, float]:
        """The coordinates of the ends. Infinite ones are cut at the window, or the last break."""
        if self.window is None:
            return float(self.coordinate(self.a)), float(self.coordinate(self.b))
        inner = self.coordinate(np.array(self.breaks))
        return float(inner.min(initial=self.window.low)), float(inner.max(initial=self.window.high))

    @property
    def edges(self) -> Array:
        """The coordinates of the span's ends and of the breaks, in order."""
        low, high = self.span
        edges = np.array([low, *self.coordinate(np.array(self.breaks)), high])
        return edges if self.window is None else np.unique(edges)

    def spread(self, fractions: ArrayLike) -> Array:
        """The locations at these fractions of the way across the span."""
        (low, high), fractions = self.span, np.asarray(fractions)
        if self.window is None:
            u = low + (high - low) * fractions
        else:
            u = self.window._replace(low=low, high=high).spread(fractions)
        return np.asarray(self.location(u).clip(self.a, self.b))

    def density(self, u: Array) -> Array:
        """The density of the measure at the coordinates `u`."""
        if self.weight is None:
            return np.ones_like(u)
        density = self.raw_density(u)
        for law, x in self.distances_to_singular_ends(u):
            density = np.where(x < law.reach, law(x.clip(max=law.reach)), density)
        bad = ~np.isfinite(density) | (density.real < 0) | (density.imag != 0)
        if bad.any():
            raise SpaceError(
                f"the weight of {self} must be positive and finite, "
                f"but is {density[bad][0]:g} at {self.location(u)[bad][0]:g}"
            )
        return np.asarray(np.maximum(density.real, _TINY))  # a tail may underflow

    def length_per_measure(self, s: Any) -> Any:
        """ds/dμ at the locations `s`, which may be traced."""
        return (s if self.log else 1.0) / (self.weight(s) if self.weight else 1.0)

    def raw_density(self, u: Array) -> Array:
        """What the weight gives at the coordinates `u`, whatever that is."""
        return np.ones_like(u) if self.weight is None else self.weight.values(self.location(u))

    def distances_to_singular_ends(self, u: Array) -> list[tuple[PowerLaw, Array]]:
        """The law of each end that has one, and how far from it the coordinates `u` are."""
        ends = zip(self.laws, (self.a, self.b), strict=True)
        return [(law, np.abs(u - self.coordinate(end))) for law, end in ends if law]

    def inside(self, t: ArrayLike) -> Array:
        """`t` as an array of locations; ends that rounding pushed out are pulled back."""
        t = as_array(t, "the locations", real=True, empty=True)
        margin = 0 if self.log or self.window else 1e-12 * (self.b - self.a)
        low, high = (margin + 64 * EPSILON * abs(end) for end in (self.a, self.b))
        outside = (t < self.a - low) | (t > self.b + high)
        if self.periodic:
            t = np.where(outside, self.a + (t - self.a) % (self.b - self.a), t)
        elif outside.any():
            raise DataError(
                f"{outside.sum()} of the locations lie outside {self}, the first at "
                f"{t[outside][0]:.12g}; widen the space or leave them out"
            )
        return np.asarray(np.clip(t, self.a, self.b))

    def with_breaks(self, extra: ArrayLike) -> L2:
        """The same measure with more breaks, less any that are outside or indistinguishable."""
        s = np.concatenate([self.breaks, np.ravel(extra)])
        s = np.concatenate([[self.a], np.unique(s[(s > self.a) & (s < self.b)]), [self.b]])
        u = self.coordinate(s)
        gap = 1024 * EPSILON * (np.abs(u[1:-1]) + self.log)
        distinct = (u[1:-1] - u[:-2] > gap) & (u[-1] - u[1:-1] > gap)
        if self.window is not None:
            distinct &= (np.abs(u[1:-1] - [[self.window.low], [self.window.high]]) > gap).all(
                axis=0
            )
        return self._with(breaks=tuple(s[1:-1][distinct].tolist()))

    def with_window(self, window: Window) -> L2:
        """The same space, with its infinite ends looked at through another window."""
        return self._with(window=window, breaks=()).with_breaks(
            [*self.breaks, *self.location(window.knots())]
        )

    def search_grid(self, centres: Iterable[float], count: int) -> Array:
        """Coordinates that cover an infinite interval, closely around these locations."""
        inside = [self.coordinate(c) for c in (*centres, *self.breaks[:8]) if self.a < c < self.b]
        grid = search_grid(self._true_span, inside, count)
        return grid[grid < _LARGEST_LOGARITHM] if self.log else grid

    def window_of(self, grid: Array, density: Array, tail: float) -> Window | None:
        """What holds all but the share `tail` of a density that is given on a search grid."""
        return find_window(grid, density, self._true_span, tail)

    def cut(self, level: int) -> L2:
        """The finite interval that a backend gets. Infinite ends move out with the level."""
        space = self
        if self.window is not None:
            edges = self.edges.tolist()
            for _ in range(level):
                edges[:0] = self._farther(edges[0]) if math.isinf(self.a) else []
                edges += self._farther(edges[-1]) if math.isinf(self.b) else []
            low, *inner, high = self.location(np.array(edges)).tolist()
            a, b = np.where(np.isinf([self.a, self.b]), (low, high), (self.a, self.b)).tolist()
            space = self._with(a=a, b=b, breaks=(), window=None).with_breaks(inner)
        for law, end, side in zip(self.laws, space.span, (1, -1), strict=True):
            if law:  # a Gauss rule must stay clear of a singular end that its panel does not touch
                x = np.abs(space.edges[::side][1:] - end)
                counts = np.ceil(np.log(x[1:] / x[:-1]) / np.log(_NEAR_SINGULAR)).astype(int)
                steps = map(np.geomspace, x[:-1], x[1:], counts + 1)
                between = np.concatenate([[], *(step[1:-1] for step in steps)])
                space = space.with_breaks(space.location(end + side * between))
        return space

    @property
    def _true_span(self) -> tuple[float, float]:
        return float(self.coordinate(self.a)), float(self.coordinate(self.b))

    def _with(self, **changes: Any) -> L2:
        space = copy.copy(self)
        vars(space).update(changes)
        return space

    def _first_window(self, centres: list[float]) -> Window:
        grid = self.search_grid(centres, 4000)
        if self.weight and (found := self.window_of(grid, np.abs(self.raw_density(grid)), 1e-4)):
            return found
        low, high = self._true_span
        centre = min(low, high, key=abs) if math.isfinite(low) or math.isfinite(high) else 0.0
        scale = max(1.0, 1e-3 * abs(centre))
        return Window(max(low, centre - 4 * scale), min(high, centre + 4 * scale), centre, scale)

    def _farther(self, edge: float) -> list[float]:
        """The next edge of a tail; none where the weight has ended."""
        assert self.window is not None
        steps = edge + 3 * (edge - self.window.centre) * 0.5 ** np.arange(16)
        steps = steps[np.abs(steps) < (_LARGEST_LOGARITHM if self.log else 1e100)]
        weights = np.abs(self.raw_density(np.append(steps, edge)))
        gentle = steps[weights[:-1] > max(_STEEPEST_STEP * weights[-1], 1e-200)]
        return [float(step) for step in gentle[:1]]

    def _law(self, end: float, side: int) -> PowerLaw | None:
        if self.weight is None or math.isinf(end):
            return None
        length = self.window.scale if self.window else float(np.ptp(self.span))
        law = power_law(self.raw_density, float(self.coordinate(end)), side, length)
        if law and law.exponent <= -1:
            raise SpaceError(
                f"the weight of {self} grows like the power {law.exponent:g} at {end:g}, "
                "so its integral diverges; move that end, or use log=True"
            )
        return law

    def __repr__(self) -> str:
        notes = [
            *(["weighted"] if self.weight else []),
            *([f"breaks={list(self.breaks)!r:.60}"] if self.breaks else []),
            *(["periodic=True"] if self.periodic else []),
            *(["log=True"] if self.log else []),
        ]
        return f"L2({', '.join([f'{self.a:.12g}', f'{self.b:.12g}', *notes])})"
