"""The standard form of a Kronecker product, from the SVD of each factor."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from opalg.arrays import Array
from opalg.discrete import maps
from opalg.discrete.form import WELL_CONDITIONED, Form, Solver
from opalg.discrete.linalg import norm

_BINS = 4000


class KroneckerForm(Form):
    """A rule sees the spectrum in narrow bins. The solution uses all of it."""

    def __init__(self, factors: Sequence[tuple[Array, Array, Array]], data: Array) -> None:
        lefts, values, rights = zip(*factors, strict=True)
        left, self._right = maps.kronecker(lefts), maps.kronecker(rights)
        super().__init__([self._right.H], [False], data, len(data))
        self._coupling = np.empty((0, self._right.shape[0]))
        self._left, self._values = left, reduce(np.kron, values)
        self._seen = self._values > 0
        logs = -2 * np.log(self._values[self._seen])
        bins = np.searchsorted(np.histogram_bin_edges(logs, _BINS)[1:-1], logs)
        self._bins = (np.cumsum(np.bincount(bins) > 0) - 1)[bins]  # the empty ones are left out
        self.multiplicity = np.bincount(self._bins)
        self.spectrum = np.exp(-np.bincount(self._bins, logs) / self.multiplicity)
        self.spectrum[:1] = self._values.max() ** 2  # a scheme may take its step from it
        self._take(data)

    def _take(self, data: Array) -> None:
        self._projections = self._left.H @ data * self._seen
        missed = norm(data - self._left @ self._projections) ** 2
        self.remainder = missed if self._seen.sum() < len(data) else 0.0
        self.projections = np.sqrt(np.bincount(self._bins, self._projections[self._seen] ** 2))

    def solution(self, solver: Solver) -> Array:
        z, seen = np.zeros(len(self._values)), self._seen
        z[seen] = solver(self._values[seen] ** 2, self._projections[seen])
        return np.asarray(self._right @ z)

    def is_well_conditioned(self) -> bool:
        full = len(self._values) == self._right.shape[0]
        return bool(full and self._values.max() <= WELL_CONDITIONED * self._values.min())
