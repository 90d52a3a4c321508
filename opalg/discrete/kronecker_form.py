"""The standard form of a Kronecker product, from the SVD of each factor."""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from opalg.arrays import Array
from opalg.discrete import maps
from opalg.discrete.form import WELL_CONDITIONED, Form
from opalg.discrete.linalg import norm

_BINS = 4000


class KroneckerForm(Form):
    """A rule sees the spectrum in narrow bins. The solution uses all of it."""

    def __init__(self, factors: Sequence[tuple[Array, Array, Array]], data: Array) -> None:
        lefts, values, rights = zip(*factors, strict=True)
        left, self._right = maps.kronecker(lefts), maps.kronecker(rights)
        super().__init__([self._right.H], [False], data, len(data))
        self._coupling = np.empty((0, self._right.shape[0]))
        self._values, self._projections = reduce(np.kron, values), left.H @ data
        seen = self._values > 0
        self._projections[~seen] = 0
        self.remainder = norm(data - left @ self._projections) ** 2 * (seen.sum() < len(data))
        logs = -2 * np.log(self._values[seen])
        bins = np.searchsorted(np.histogram_bin_edges(logs, _BINS)[1:-1], logs)
        counts = np.bincount(bins)
        self.multiplicity = counts[counts > 0]
        self.spectrum = np.exp(-np.bincount(bins, logs)[counts > 0] / self.multiplicity)
        self.projections = np.sqrt(np.bincount(bins, self._projections[seen] ** 2)[counts > 0])

    def solution(self, q: Callable[[Array], Array]) -> Array:
        seen, gains = self._values > 0, np.zeros(len(self._values))
        gains[seen] = self._values[seen] * q(self._values[seen] ** 2)
        return np.asarray(self._right @ (gains * self._projections))

    def is_well_conditioned(self) -> bool:
        full = len(self._values) == self._right.shape[0]
        return bool(full and self._values.max() <= WELL_CONDITIONED * self._values.min())
