"""Tikhonov's solution for a large matrix, from its leading singular vectors alone.

With U a basis of most of the image, T = U Σ V* + E and U*E = 0, so T*T = V Σ² V* + E*E. A rule for
α needs no more than Σ once E is small against α. The solution still uses all of T: the inverse
of α + V Σ² V* is then so close to the true one that each correction gains digits.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from opalg.arrays import EPSILON, Array
from opalg.discrete.form import WELL_CONDITIONED, Form, Solver, Summary
from opalg.discrete.linalg import beyond_span, norm
from opalg.discrete.standard_form import StandardForm, penalized_columns

C = TypeVar("C", bound=tuple[Any, ...])  # α comes first
LEAST_SIZE = 400
_FIRST_RANK = 32
_UNCOUNTED = 0.5  # degrees of freedom that E may hold
_MOST_CORRECTIONS = 30
_SMALLEST_ALPHA = 1e-11  # of the largest eigenvalue; below, ‖E‖² is lost in rounding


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

    def grow(self, choose: Callable[[Summary], C], tol: float) -> tuple[C, float] | None:
        """Solve at the α that is chosen, and give the error. None if that takes a whole SVD."""
        while len(self.spectrum):
            choice, rank = choose(self.summary), len(self.spectrum)
            alpha = choice[0]
            if alpha < _SMALLEST_ALPHA * self.spectrum[0]:
                return None
            rest = self._size**2 - self.spectrum.sum()
            if rest <= _UNCOUNTED * alpha and self._shows_the_signal(rest):
                error = self._correct(alpha, tol)
                return None if error is None else (choice, error)
            more = rank if rest > 3 * _UNCOUNTED * alpha else rank // 2
            if 4 * rank > min(self._matrix.shape) or not self._extend(max(more, 8)):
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
        new = beyond_span(self._left, np.linalg.qr(image)[0])
        rows = np.vstack([self._rows, new.T @ self._matrix])
        right, values, turn = np.linalg.svd(rows.T, full_matrices=False)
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

    def _correct(self, alpha: float, tol: float) -> float | None:
        def nearly_solved(v: Array) -> Array:
            along = v @ self._right
            return np.asarray(
                self._right @ (along / (alpha + self.spectrum)) + (v - self._right @ along) / alpha
            )

        T, z = self._matrix, nearly_solved(self.projections @ self._rows + self._beyond)
        last = norm(z)
        for _ in range(_MOST_CORRECTIONS):
            step = nearly_solved((self._data - T @ z) @ T - alpha * z)
            z = z + step
            error, last = norm(step) * min(10 * norm(step) / (last or 1), 1), norm(step)
            if error <= tol * norm(z):
                self._solution = z
                return error / (norm(z) or 1)
        return None
