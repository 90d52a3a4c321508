"""What the instruments say of the regressors, and what that means for the moments."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from opalg.arrays import Array
from opalg.errors import DataError, IllPosedError
from opalg.models.columns import Column, coded, table_of
from opalg.models.instruments import Instruments, powers
from opalg.models.noise_shape import varying_std

_WEAK = 10  # the usual rule of thumb for the first stage's F
_LEAST_VARIANCE = 0.1  # of the mean; an estimated weight must not single out a few rows


@dataclass(frozen=True)
class FirstStage:
    """`regressors` are centred, with an indicator for each level of a categorical one."""

    regressors: Array
    instruments: Instruments

    @staticmethod
    def of(
        over: Sequence[Column], given: Sequence[Column], controls: Sequence[Column]
    ) -> "FirstStage":
        rows = len(over[0].values)
        x = table_of(coded(over), rows)
        x = x - x.mean(axis=0)
        targets = x if over[0].levels else np.hstack([powers(own, 4) for own in x.T])
        found = Instruments.of(given, controls, x, targets)
        if found.linear < len(over) or found.excluded < x.shape[1]:
            raise IllPosedError(
                f"too few instruments: {found.linear} vary beyond the controls, "
                f"and x needs {x.shape[1]}"
            )
        if rows < (fewest := found.basis.shape[1] + 5):
            raise DataError(f"{rows} rows are too few; at least {fewest} are needed")
        return FirstStage(x, found)

    @property
    def basis(self) -> Array:
        return self.instruments.basis

    @property
    def notes(self) -> dict[str, str]:
        strengths = ", ".join(f"{own:.3g}" for own in self.instruments.strengths)
        verdict = " (weak)" if self.instruments.strengths.min() < _WEAK else ""
        return {"moments": str(self.basis.shape[1]), "first-stage F": strengths + verdict}

    def moments(self, Q: Array, y: Array) -> Array:
        """Q′y, less the slope of least squares that the noise of a weak first stage carries."""
        real, moments = self._real_share(0, least=0.3), Q.T @ y
        within = self.regressors - self.basis @ (self.basis.T @ self.regressors)
        line = Q.T @ self.regressors @ np.linalg.lstsq(within, y)[0] * (real.min() < 0.999)
        return np.asarray(line + (moments - line) / real)

    def covariance(self, Q: Array, squares: Array) -> Array:
        """That of the moments. It grows by more than that share, which is itself uncertain."""
        real = self._real_share(2.5, least=0.1)
        return np.asarray(Q.T * squares @ Q / np.outer(real, real))

    def off_the_line(self, y: Array) -> Array:
        """The residuals of two-stage least squares."""
        Q = self.basis
        design = np.column_stack([Q[:, : self.instruments.exogenous], self.regressors])
        return np.asarray(y - design @ np.linalg.lstsq(Q.T @ design, self.moments(Q, y))[0])

    def weighted_for(self, residuals: Array) -> Array:
        """The basis, with less weight on rows whose instruments foretell more noise."""
        Q, is_strong = self.basis, self.instruments.strengths.min() > _WEAK
        std = varying_std(residuals**2, Q @ (Q.T @ self.regressors[:, 0]), 1) if is_strong else None
        return Q if std is None else Q / (std**2 / np.mean(std**2) + _LEAST_VARIANCE)[:, np.newaxis]

    def _real_share(self, margin: float, least: float) -> Array:
        """For each moment, how much of its first stage is more than noise."""
        own = self.instruments
        spare = own.excluded - self.regressors.shape[1] + margin
        share = max(1 - spare / (own.excluded * own.strengths.min()), least)
        return np.repeat([1, share], [own.exogenous, own.excluded])
