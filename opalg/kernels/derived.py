"""Kernels made from another function.

Each is a small value rather than a closure, so it compares and pickles even when the
function inside it cannot be traced.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from opalg.kernels.features import DIAGONAL, Bend, Described, Features, Line, features
from opalg.kernels.samples import Samples
from opalg.tracing import Function, Opaque, Traced, as_function

_FEW_KNOTS = 16


@dataclass(frozen=True)
class _Mirrored(Described):
    kernel: Function

    def __call__(self, t: Any, s: Any) -> Any:
        values = self.kernel(s, t)
        real = isinstance(self.kernel, Traced) and not self.kernel.formula.is_complex
        return values if real else np.conj(values)

    def features(self, axis: int) -> Features:
        own = features(self.kernel, axis)
        kinks = frozenset(line.swapped().normalized() for line in own.kinks)
        samples = own.samples and own.samples.mirrored()
        return own._replace(kinks=kinks, ridges=frozenset(), bends=frozenset(), samples=samples)


@dataclass(frozen=True)
class _Limited(Described):
    kernel: Function
    lower: Function | None
    upper: Function | None

    def __call__(self, t: Any, s: Any) -> Any:
        if self.lower is None or self.upper is None:
            sign, inside = 1.0, s
            if self.lower is not None:
                sign, inside = s >= self.lower(t), np.maximum(s, self.lower(t))
            if self.upper is not None:
                sign, inside = s <= self.upper(t), np.minimum(s, self.upper(t))
            return np.where(sign, self._kernel(t, s, inside), 0.0)
        low, high = self.lower(t), self.upper(t)
        values = self._kernel(t, s, np.clip(s, np.minimum(low, high), np.maximum(low, high)))
        backwards = np.where((high < s) & (s < low), -values, 0.0)
        return np.where((low <= s) & (s <= high), values, backwards)

    def _kernel(self, t: Any, s: Any, inside: Any) -> Any:
        # Unknown code may raise beyond the limits, so it is never called there.
        return self.kernel(t, inside if isinstance(self.kernel, Opaque) else s)

    def features(self, axis: int) -> Features:
        found = features(self.kernel)
        for limit in filter(None, (self.lower, self.upper)):
            step = as_function(lambda t, s, limit=limit: s <= limit(t), (0, 0), "a limit")
            bent = Features(bends=frozenset([Bend(limit)]))
            own = features(step) if isinstance(step, Traced) else bent
            found = found._replace(
                kinks=found.kinks | own.kinks,
                bends=found.bends | own.bends,
                stationary=found.stationary and own.stationary,
                samples=None,
            )
        return found


@dataclass(frozen=True)
class _Lagged(Described):
    response: Function | Samples
    periods: tuple[float | None, ...]

    def __call__(self, t: Any, s: Any) -> Any:
        lags = list(t - s) if len(self.periods) > 1 else [t - s]
        if isinstance(self.response, Samples):
            return self.response(*map(np.asarray, lags))
        lags = list(map(short_way_round, lags, self.periods))
        return self.response(lags if len(lags) > 1 else lags[0])

    def features(self, axis: int) -> Features:
        period, samples = self.periods[axis], None
        if isinstance(self.response, Samples):
            samples, lags = self.response, self.response.knots(axis)
            if len(lags) > _FEW_KNOTS:  # the ends may be jumps; the rest are left to `samples`
                lags = np.add.outer(samples.lags[axis][[0, -1]], [*samples.shifts(axis)]).ravel()
        else:
            lags = np.array([-1, -0.5, 0, 0.5, 1]) * period if period else np.zeros(1)
        kinks = frozenset(Line(DIAGONAL.a, DIAGONAL.b, float(lag)) for lag in lags)
        return Features(kinks, stationary=True, samples=samples, tame=bool(samples))


def short_way_round(lag: Any, period: float | None) -> Any:
    """A lag of up to one and a half periods, brought within half a period of 0."""
    if period is None:
        return lag
    return np.where(lag >= period / 2, lag - period, np.where(lag < -period / 2, lag + period, lag))


@dataclass(frozen=True)
class _InCoordinates:
    kernel: Function
    logarithmic: tuple[bool, ...]

    def __call__(self, *points: Any) -> Any:
        if len(self.logarithmic) == 1:
            return self.kernel(*map(np.log, points))
        pairs = (zip(point, self.logarithmic, strict=True) for point in points)
        return self.kernel(*([np.log(x) if log else x for x, log in pair] for pair in pairs))


def in_logarithms(kernel: Function, axes: tuple[bool, ...]) -> Function:
    """(t, s) ↦ k(ln t, ln s), along those axes that are marked."""
    return as_function(_InCoordinates(kernel, axes), kernel.dimensions, "the kernel")


def mirrored(kernel: Function) -> Function:
    """(t, s) ↦ conj k(s, t), the kernel of the adjoint."""
    return as_function(_Mirrored(kernel), kernel.dimensions[::-1], "the kernel")


def limited(kernel: Function, lower: Function | None, upper: Function | None) -> Function:
    """k(t, s) for s from lower(t) to upper(t), −k where those are reversed, and 0 elsewhere."""
    return as_function(_Limited(kernel, lower, upper), kernel.dimensions, "the kernel")


def lagged(response: Function | Samples, periods: tuple[float | None, ...]) -> Function:
    """(t, s) ↦ g(t − s). Along an axis with a period, the lag is taken the short way round."""
    dimension = len(periods) if len(periods) > 1 else 0
    return as_function(_Lagged(response, periods), (dimension, dimension), "the kernel")
