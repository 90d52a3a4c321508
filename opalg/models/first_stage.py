"""What the instruments say of the regressors, and what that means for the moments."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from opalg.arrays import Array
from opalg.chunks import Rows, reduced
from opalg.discrete.linalg import triangle_of
from opalg.errors import DataError, IllPosedError
from opalg.models.columns import Column, coded, table_of
from opalg.models.instruments import Instruments, powers

_WEAK = 10  # the usual rule of thumb for the first stage's F


@dataclass(frozen=True)
class Regressors:
    """From the locations to centred columns, with an indicator for each level but the first."""

    levels: int
    centre: Array

    def __call__(self, at: Array) -> Array:
        table = at.reshape(len(at), -1)
        return np.asarray(
            (table == np.arange(1, self.levels) if self.levels else table) - self.centre
        )


@dataclass(frozen=True)
class FirstStage:
    """`triangle` has the inner products of [Q | x | y], with Q the orthonormal instruments."""

    regressors: Regressors
    instruments: Instruments
    triangle: Array
    rows: int

    @staticmethod
    def of(
        over: Sequence[Column],
        given: Sequence[Column],
        controls: Sequence[Column],
        cases: Sequence[Rows],
    ) -> "FirstStage":
        """`cases` are y, the locations, and the table of the controls and the instruments."""
        x = table_of(coded(over))
        regressors, x = Regressors(len(over[0].levels), x.mean(axis=0)), x - x.mean(axis=0)
        targets = x if over[0].levels else np.hstack([powers(own, 4) for own in x.T])
        found, rows = Instruments.of(given, controls, x, targets), over[0].rows
        if found.linear < len(over) or found.excluded < x.shape[1]:
            raise IllPosedError(
                f"too few instruments: {found.linear} vary beyond the controls, "
                f"and x needs {x.shape[1]}"
            )
        if rows < (fewest := found.count + 5):
            raise DataError(f"{rows} rows are too few; at least {fewest} are needed")
        triangle = reduced(partial(_triangle, found, regressors), _joined, *cases)
        own = np.s_[: found.count, : found.count]
        found = found.times(np.linalg.inv(triangle[own]))
        triangle[own] = np.eye(found.count)
        return FirstStage(regressors, found, triangle, rows)

    @property
    def strengths(self) -> Array:
        """The F statistic of each regressor."""
        own, x = self.instruments, self._x
        variance = (x[own.count :] ** 2).sum(axis=0) / max(self.rows - own.count, 1)
        floor = 1e-24 * (x**2).sum(axis=0) / self.rows
        explained = (x[own.exogenous : own.count] ** 2).mean(axis=0)
        return np.asarray(explained / np.maximum(variance, floor))

    @property
    def is_strong(self) -> bool:
        return bool(self.strengths.min() >= _WEAK)

    @property
    def notes(self) -> dict[str, str]:
        strengths = ", ".join(f"{own:.3g}" for own in self.strengths)
        verdict = "" if self.is_strong else " (weak)"
        return {"moments": str(self.instruments.count), "first-stage F": strengths + verdict}

    def prediction(self, w: Array) -> Array:
        """That of the first regressor."""
        return np.asarray(self.instruments(w) @ self._x[: self.instruments.count, 0])

    def moments(self, sums: Array) -> Array:
        """From the sums of weights times [exogenous Q | x | y], the corrected sums of y.

        Noise in a weak first stage carries the slope of least squares, which is taken out.
        """
        own, y, real = self.instruments, self.triangle[:, -1], self._real_share(0, least=0.3)
        slope = np.linalg.lstsq(self._x[own.count :], y[own.count :])[0] * (real.min() < 0.999)
        line = sums[:, :-1] @ np.append((y - self._x @ slope)[: own.exogenous], slope)
        return np.asarray(line + (sums[:, -1] - line) / real)

    def covariance(self, sums: Array) -> Array:
        """That of the moments. It grows by more than that share, which is itself uncertain."""
        real = self._real_share(2.5, least=0.1)
        return np.asarray(sums / np.outer(real, real))

    def design(self, Q: Array, y: Array, at: Array) -> Array:
        """[exogenous Q | x | y] for some rows."""
        return np.column_stack([Q[:, : self.instruments.exogenous], self.regressors(at), y])

    def off_the_line(self) -> Callable[[Array, Array, Array], Array]:
        """From some cases to their residuals under two-stage least squares."""
        own = self.instruments
        sums = np.delete(self.triangle[: own.count], np.s_[own.exogenous : own.count], axis=1)
        weights = np.append(-np.linalg.lstsq(sums[:, :-1], self.moments(sums))[0], 1)
        return lambda y, at, w: np.asarray(self.design(own(w), y, at) @ weights)

    @property
    def _x(self) -> Array:
        return self.triangle[:, self.instruments.count : -1]

    def _real_share(self, margin: float, least: float) -> Array:
        """For each moment, how much of its first stage is more than noise."""
        own = self.instruments
        spare = own.excluded - self._x.shape[1] + margin
        share = max(1 - spare / (own.excluded * self.strengths.min()), least)
        return np.repeat([1, share], [own.exogenous, own.excluded])


def _triangle(instruments: Instruments, x: Regressors, y: Array, at: Array, w: Array) -> Array:
    return triangle_of(np.column_stack([instruments(w), x(at), y]))


def _joined(parts: Sequence[Array]) -> Array:
    return triangle_of(np.concatenate(parts))
