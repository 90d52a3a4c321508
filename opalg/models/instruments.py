"""Functions of the instruments: orthonormal, and only as many as predict the regressors.

One that predicts nothing still pulls the estimate towards least squares, so each group of them
has to earn its place.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, product
from typing import NamedTuple, TypeAlias

import numpy as np
import scipy
from numpy.polynomial.hermite_e import hermevander

from opalg.arrays import Array
from opalg.discrete.linalg import beyond_span
from opalg.errors import IllPosedError
from opalg.models.columns import Column, coded, table_of

_DEGREE = 5
_MOST_INTERACTING = 4
_MOST_ENTRIES = 14_000_000
_CHANCE = 0.005  # that a group which predicts nothing is taken


Feature: TypeAlias = Callable[[Array], Array]


@dataclass(frozen=True)
class Instruments:
    """Functions of the table of the controls and the coded instruments, orthonormal on a sample.

    First come the `exogenous` ones, and then the `linear` instruments.
    """

    standardized: Feature
    groups: Sequence[Feature]
    coefficients: Array
    exogenous: int
    linear: int

    @staticmethod
    def of(
        given: Sequence[Column], controls: Sequence[Column], regressors: Array, targets: Array
    ) -> "Instruments":
        """`targets` are functions of the `regressors` that are worth predicting."""
        columns, rows = [*controls, *coded(given)], len(regressors)
        w = table_of(columns)
        standardized = partial(_standardized, w.mean(axis=0), np.where(s := w.std(axis=0), s, 1))
        z = standardized(w)
        basis = beyond_span(np.empty((rows, 0)), z[:, :1])
        basis = np.hstack([basis, beyond_span(basis, z[:, 1 : 1 + len(controls)])])
        exogenous = basis.shape[1]
        if exogenous <= len(controls):
            raise IllPosedError("the controls are constant or collinear; drop the redundant ones")
        linear = beyond_span(basis, z[:, 1 + len(controls) :])
        basis = np.hstack([basis, linear])
        left = targets - basis @ (basis.T @ targets)
        indexes = _combination(z, linear @ (linear.T @ regressors)).T
        is_numeric = [not own.levels for own in given for _ in own.coded()]
        numeric = np.eye(z.shape[1])[1 + len(controls) :][is_numeric]
        groups, features = [], [z]
        for group in _groups(z, [*numeric], [*indexes] if linear.shape[1] > 1 else []):
            values = group(z)
            if basis.shape[1] + values.shape[1] > min(rows / 5, _MOST_ENTRIES / rows):
                break
            if _predicts(new := beyond_span(basis, values), left):
                basis, left = np.hstack([basis, new]), left - new @ (new.T @ left)
                groups.append(group)
                features.append(values)
        coefficients = _combination(np.hstack(features), basis)
        return Instruments(standardized, groups, coefficients, exogenous, linear.shape[1])

    def __call__(self, w: Array) -> Array:
        z = self.standardized(w)
        return np.asarray(np.hstack([z, *(group(z) for group in self.groups)]) @ self.coefficients)

    def times(self, matrix: Array) -> "Instruments":
        return replace(self, coefficients=self.coefficients @ matrix)

    @property
    def count(self) -> int:
        return int(self.coefficients.shape[1])

    @property
    def excluded(self) -> int:
        return self.count - self.exogenous


class _Scores(NamedTuple):
    """A standardized combination of the columns, with far outliers pulled in."""

    direction: Array
    ends: Array
    mean: float
    std: float

    @staticmethod
    def of(z: Array, direction: Array) -> "_Scores":
        ends = np.quantile(values := z @ direction, [0.002, 0.998])
        values = values.clip(*ends)
        return _Scores(direction, ends, values.mean(), values.std() or 1)

    def powers(self, degrees: slice, z: Array) -> Array:
        scores = ((z @ self.direction).clip(*self.ends) - self.mean) / self.std
        return np.asarray(hermevander(scores, degrees.stop - 1)[:, degrees])


def powers(values: Array, degree: int) -> Array:
    """Hermite's polynomials of degree 1 and up, with far outliers pulled in."""
    z = values[:, np.newaxis]
    return _Scores.of(z, np.ones(1)).powers(slice(1, degree + 1), z)


def _combination(columns: Array, targets: Array) -> Array:
    """Of standardized columns. Rounding does no harm, as any combination is a valid instrument."""
    return np.asarray(np.linalg.lstsq(columns.T @ columns, columns.T @ targets, rcond=1e-15)[0])


def _standardized(mean: Array, std: Array, w: Array) -> Array:
    return np.column_stack([np.ones(len(w)), (w - mean) / std])


def _groups(z: Array, numeric: list[Array], indexes: list[Array]) -> Iterator[Feature]:
    """Powers of the best linear predictions, then of each instrument; products; and splines."""
    scores = [_Scores.of(z, direction) for direction in indexes + numeric]
    for own, degree in product(scores, range(2, _DEGREE + 1)):
        yield partial(own.powers, slice(degree, degree + 1))
    for pair in combinations(scores[len(indexes) :][:_MOST_INTERACTING], 2):
        yield partial(_interaction, *pair)
    for direction, count in product((indexes[:1] + numeric)[:_MOST_INTERACTING], (4, 8)):
        knots = np.unique(np.quantile(z @ direction, np.linspace(0, 1, count + 1)))
        if len(knots) > 2:
            yield partial(_splines, direction, knots)


def _interaction(first: _Scores, second: _Scores, z: Array) -> Array:
    return np.asarray(first.powers(slice(1, 2), z) * second.powers(slice(1, 2), z))


def _splines(direction: Array, knots: Array, z: Array) -> Array:
    values = (z @ direction).clip(knots[0], knots[-1])
    return scipy.interpolate.BSpline.design_matrix(values, np.pad(knots, 3, "edge"), 3).toarray()


def _predicts(new: Array, left: Array) -> bool:
    """By a score test for each target, which holds whatever the variance of the rest does."""
    if not new.size:
        return False
    scores, best = new.T @ left, 0.0
    for score, residual in zip(scores.T, left.T, strict=True):
        spread = new.T * residual**2 @ new
        best = max(best, score @ np.linalg.lstsq(spread, score)[0] * (residual @ residual > 1e-20))
    return bool(scipy.special.chdtrc(new.shape[1], best) < _CHANCE)
