"""A measured response: samples at some lags, joined by straight lines and zero outside."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy

from opalg.arrays import Array, as_array
from opalg.errors import DataError
from opalg.values import Value, immutable


@immutable
class Samples(Value):
    """`values` has an axis for each of `lags`, which ascend.

    Along an axis that has a period, copies at its multiples are added up.
    """

    lags: tuple[Array, ...]
    values: Array
    periods: tuple[float | None, ...]
    margin: float
    """In steps: a lag that rounding has pushed this far past an end still gets the sample there."""

    @staticmethod
    def of(lags: Any, values: Any, periods: Sequence[float | None], at_points: bool) -> "Samples":
        """From a user's arrays. In several dimensions, `lags` holds an array for each axis."""
        table = as_array(values, "the samples of the response")
        if len(periods) > 1 and not (isinstance(lags, Sequence | np.ndarray) and np.ndim(lags[0])):
            raise DataError(f"the lags must be {len(periods)} arrays, one for each axis")
        given = lags if len(periods) > 1 else [lags]
        axes = [as_array(axis, "the lags", real=True).ravel() for axis in given]
        table = table.ravel() if len(periods) == 1 else table
        if (shape := tuple(map(len, axes))) != table.shape or len(axes) != len(periods):
            raise DataError(
                f"the response needs samples of shape {shape} for its lags, not {table.shape}"
            )
        if any(len(np.unique(axis)) < max(len(axis), 2) for axis in axes):
            raise DataError("each axis needs two lags or more, and none may be given twice")
        order = np.ix_(*map(np.argsort, axes))
        return Samples(tuple(map(np.sort, axes)), table[order], tuple(periods), 1e-6 * at_points)

    def __call__(self, *lag: Array) -> Array:
        """The response at these lags, which come as an array for each axis."""
        shifts = itertools.product(*map(self.shifts, range(len(self.lags))))
        return np.asarray(sum(self._single(list(map(np.subtract, lag, by))) for by in shifts))

    def mirrored(self) -> "Samples":
        """u ↦ conj g(−u)."""
        lags = tuple(-own[::-1] for own in self.lags)
        return replace(self, lags=lags, values=np.flip(self.values).conj())

    def shifts(self, axis: int) -> Iterator[float]:
        """How far the copies are moved that reach a lag of one period or less."""
        period, lags = self.periods[axis], self.lags[axis]
        if period is None:
            return iter([0.0])
        first, last = math.ceil(-1 - lags[-1] / period), math.floor(1 - lags[0] / period)
        return (count * period for count in range(first, last + 1))

    def knots(self, axis: int) -> Array:
        """The lags along an axis at which the response has a kink."""
        return np.unique([self.lags[axis] + shift for shift in self.shifts(axis)])

    def _single(self, lag: list[Array]) -> Array:
        inside = np.True_
        for u, own in zip(lag, self.lags, strict=True):
            margin = self.margin * min(own[1] - own[0], own[-1] - own[-2])
            inside = inside & (own[0] - margin <= u) & (u <= own[-1] + margin)
        if len(lag) == 1:
            return np.where(inside, np.interp(lag[0], self.lags[0], self.values), 0)
        points = np.stack(np.broadcast_arrays(*lag), axis=-1)[inside]
        points = points.clip([own[0] for own in self.lags], [own[-1] for own in self.lags])
        values = np.zeros(inside.shape, self.values.dtype)
        values[inside] = scipy.interpolate.interpn(self.lags, self.values, points)
        return values
