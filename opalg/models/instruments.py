"""Functions of the instruments: orthonormal, and only as many as predict the regressors.

One that predicts nothing still pulls the estimate towards least squares, so each group of them
has to earn its place.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import scipy

from opalg.arrays import Array
from opalg.discrete.linalg import beyond_span
from opalg.errors import IllPosedError
from opalg.models.columns import Column, coded, table_of

_DEGREE = 5
_MOST_INTERACTING = 4
_MOST_ENTRIES = 14_000_000
_CHANCE = 0.005  # that a group which predicts nothing is taken


class Instruments(NamedTuple):
    """`basis` has orthonormal columns: first the `exogenous` ones, then the `linear` instruments.

    `strengths` holds the first stage's F statistic for each regressor.
    """

    basis: Array
    exogenous: int
    linear: int
    strengths: Array

    @staticmethod
    def of(
        given: Sequence[Column], controls: Sequence[Column], regressors: Array, targets: Array
    ) -> "Instruments":
        """`targets` are functions of the `regressors` that are worth predicting."""
        rows = len(regressors)
        basis = beyond_span(np.empty((rows, 0)), np.ones((rows, 1)))
        basis = np.hstack([basis, beyond_span(basis, _centred(controls, rows))])
        exogenous = basis.shape[1]
        if exogenous <= len(controls):
            raise IllPosedError("the controls are constant or collinear; drop the redundant ones")
        linear = beyond_span(basis, _centred(coded(given), rows))
        basis = np.hstack([basis, linear])
        index = linear @ (linear.T @ regressors)
        left = targets - basis @ (basis.T @ targets)
        for group in _groups(
            [own.values for own in given if not own.levels], index, linear.shape[1]
        ):
            if basis.shape[1] + group.shape[1] > min(rows / 5, _MOST_ENTRIES / rows):
                break
            if _predicts(new := beyond_span(basis, group), left):
                basis, left = np.hstack([basis, new]), left - new @ (new.T @ left)
        explained = basis.T @ regressors
        variance = ((regressors - basis @ explained) ** 2).sum(axis=0) / max(
            rows - len(explained), 1
        )
        mean_squares = (explained[exogenous:] ** 2).sum(axis=0) / max(len(explained) - exogenous, 1)
        floor = 1e-24 * regressors.var(axis=0)
        return Instruments(
            basis, exogenous, linear.shape[1], mean_squares / np.maximum(variance, floor)
        )

    @property
    def excluded(self) -> int:
        return int(self.basis.shape[1] - self.exogenous)


def powers(values: Array, degree: int) -> Array:
    """Hermite's polynomials of degree 1 and up, with far outliers pulled in."""
    scores = values.clip(*np.quantile(values, [0.002, 0.998]))
    scores = (scores - scores.mean()) / (scores.std() or 1)
    return np.polynomial.hermite_e.hermevander(scores, degree)[:, 1:]


def _centred(columns: Sequence[Column], rows: int) -> Array:
    table = table_of(columns, rows)
    return np.asarray(table - table.mean(axis=0))


def _groups(numeric: list[Array], index: Array, count: int) -> Iterator[Array]:
    """Powers of the best linear prediction, then of each instrument; products; and splines."""
    directions = [*index.T] if count > 1 else []
    for values in directions + numeric:
        yield from (own[:, np.newaxis] for own in powers(values, _DEGREE).T[1:])
    firsts = [powers(values, 1) for values in numeric[:_MOST_INTERACTING]]
    yield from (left * right for left, right in combinations(firsts, 2))
    for values in (directions[:1] + numeric)[:_MOST_INTERACTING]:
        for knots in (4, 8):
            inner = np.unique(np.quantile(values, np.linspace(0, 1, knots + 1)))
            if len(inner) > 2:
                padded = np.pad(inner, 3, "edge")
                yield scipy.interpolate.BSpline.design_matrix(values, padded, 3).toarray()


def _predicts(new: Array, left: Array) -> bool:
    """By a score test for each target, which holds whatever the variance of the rest does."""
    if not new.size:
        return False
    scores, best = new.T @ left, 0.0
    for score, residual in zip(scores.T, left.T, strict=True):
        spread = new.T * residual**2 @ new
        best = max(best, score @ np.linalg.lstsq(spread, score)[0] * (residual @ residual > 1e-20))
    return bool(scipy.special.chdtrc(new.shape[1], best) < _CHANCE)
