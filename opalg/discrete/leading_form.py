"""The standard form of a large matrix, from its leading singular vectors alone.

With U a basis of most of the image, T = U Σ V* + E and U*E = 0, so T*T = V Σ² V* + E*E. Once E is
small against α, a rule needs no more than Σ, and a filter is all but flat on the rest. The error
that E*E leaves is measured. Under Tikhonov's filter it is also taken out, a few digits at a time.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from opalg import interruptible
from opalg.arrays import EPSILON, Array
from opalg.discrete.form import WELL_CONDITIONED, Form, Solver, Summary
from opalg.discrete.linalg import beyond_span, norm
from opalg.discrete.standard_form import StandardForm, penalized_columns

LEAST_SIZE = 400
_FIRST_RANK = 32
_MOST_CORRECTIONS = 30
_SMALLEST_ALPHA = 1e-11  # of the largest eigenvalue; below, ‖E‖² is lost in rounding


class Demand(NamedTuple):
    """`study` gives α and its solver. E may hold `uncounted` degrees of freedom at that α."""

    study: Callable[[Summary], tuple[float, Solver]]
    tol: float
    uncounted: float
    is_tikhonov: bool


class LeadingForm(Form):
    """`spectrum` holds the leading eigenvalues, and `grow` adds to them."""

    def __init__(
        self, blocks: Sequence[Array], free: Sequence[bool], data: Array, count: int
    ) -> None:
        super().__init__(blocks, free, data, count)
        penalized = penalized_columns(blocks, free)
        self._coupling, self._matrix = self._image.T @ penalized, self._without_free(penalized)
        self._source, self._size = (blocks, free, count), norm(self._matrix)
        self._left, self._rows = np.empty((len(data), 0)), np.empty((0, penalized.shape[1]))
        self._data, self._solution = self._without_free(data), np.empty(0)
        self._extend(_FIRST_RANK)

    def grow(self, demand: Demand) -> float | None:
        """Find the solution, and give its error. None if that takes a whole SVD."""
        while len(self.spectrum):
            (alpha, solver), rank = demand.study(self.summary), len(self.spectrum)
            if alpha < _SMALLEST_ALPHA * self.spectrum[0]:
                return None
            rest = self._size**2 - self.spectrum.sum()
            is_enough = rest <= demand.uncounted * alpha and self._shows_the_signal(rest)
            if is_enough and (error := self._solve(solver, alpha, demand)) <= demand.tol:
                return error
            more = rank if is_enough or rest > 3 * demand.uncounted * alpha else rank // 2
            if 3 * (rank + more) > min(self._matrix.shape) or not self._extend(max(more, 8)):
                return None
        return None

    def whole(self) -> StandardForm:
        blocks, free, count = self._source
        data = self._data + self._image @ self._free_data
        return StandardForm(blocks, free, data, count, gram=True)

    def solution(self, solver: Solver) -> Array:
        return self.completed(self._solution)

    def is_well_conditioned(self) -> bool:
        return False  # `grow` accepts no other

    def _take(self, data: Array) -> None:
        self._data, self.projections = data, data @ self._left
        self._unseen = data - self._left @ self.projections
        self.remainder = norm(self._unseen) ** 2
        self._beyond = self._unseen @ self._matrix  # E*y

    def _extend(self, count: int) -> bool:
        """Add that many vectors, unless the rank of T has been reached."""
        rng = np.random.default_rng(len(self._rows))
        probes = rng.standard_normal((count, self._matrix.shape[1]))
        image = (probes @ self._matrix.T).T
        image -= self._left @ (self._left.T @ image)
        if len(self._rows) and norm(image) <= 1e3 * EPSILON * self._size:
            return False
        new = beyond_span(self._left, interruptible.qr(image)[0])
        rows = np.vstack([self._rows, new.T @ self._matrix])
        right, values, turn = interruptible.svd(rows.T, full_matrices=False)
        kept = values > 8 * EPSILON * self._size
        self._left, self._right = np.hstack([self._left, new]) @ turn[kept].T, right[:, kept]
        self._rows = (self._right * values[kept]).T
        self.spectrum, self.multiplicity = values[kept] ** 2, np.ones(kept.sum())
        self._take(self._data)
        return True

    def _shows_the_signal(self, rest: float) -> bool:
        """Whether T is plainly ill-conditioned, and E sees no more of the data than of noise."""
        rank, rounding = len(self.spectrum), 1e3 * EPSILON * self._size**2
        is_weak = min(self.spectrum[-1], rest) * WELL_CONDITIONED**2 < self.spectrum[0]
        by_chance = self.remainder * (rest + rounding) / (self.count - rank)
        return bool(is_weak and norm(self._beyond) ** 2 <= 4 * by_chance)

    def _solve(self, solver: Solver, alpha: float, demand: Demand) -> float:
        """Gives the relative error."""
        z = first = self._filtered(solver)
        change, bound = 0.0, max(self._size**2 - self.spectrum.sum(), 0) / alpha
        for _ in range(_MOST_CORRECTIONS if demand.is_tikhonov else 1):
            image = self._matrix @ z - self._left @ (self._rows @ z)
            along, rest = self._split(image @ self._matrix)
            new = first - self._right @ (along / (alpha + self.spectrum)) - rest / alpha
            before, change = change, norm(new - z)
            if demand.is_tikhonov:
                rate = min(3 * change / before if before else bound, bound)
                z, error = new, change * rate / (1 - rate)
            else:  # it may be steeper than Tikhonov's filter
                error = 3 * change
            if error <= demand.tol * norm(z):
                break
        self._solution = z
        return error / (norm(z) or 1)

    def _filtered(self, solver: Solver) -> Array:
        """All of T*y that lies beyond V counts as one more singular vector, of a tiny value."""
        along, rest = self._split(self._beyond)
        size, values = norm(rest), np.append(self.spectrum, EPSILON * self.spectrum[-1])
        found = solver(
            values, np.append(self.projections, 0) + np.append(along, size) / values**0.5
        )
        return np.asarray(self._right @ found[:-1] + rest * (found[-1] / (size or 1)))

    def _split(self, v: Array) -> tuple[Array, Array]:
        return (along := v @ self._right), v - self._right @ along
