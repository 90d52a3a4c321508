"""Standard forms that are too large for one SVD."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np
import scipy

from opalg.arrays import EPSILON, Array
from opalg.discrete import maps
from opalg.discrete.form import WELL_CONDITIONED, Form
from opalg.discrete.linalg import norm
from opalg.errors import ConvergenceError

T = TypeVar("T")

_BINS = 4000
_MOST_STEPS = 3000
_PATIENT_STEPS = 300  # after these, the tolerance that was asked for will do
_STORED = 25_000_000  # entries of the vectors that are kept, rather than made a second time
_ORTHOGONAL = 2_000_000  # entries of those against which each new one is made orthogonal


class KroneckerForm(Form):
    """T is a Kronecker product, given by the SVD of each factor. Its spectrum is put in bins."""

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


class _Quadrature(NamedTuple):
    """The SVD of a bidiagonal matrix, and the start along its left vectors and beyond them."""

    values: Array
    right: Array
    projections: Array
    remainder: float


class _Bidiagonalization:
    """Golub and Kahan's process for the map T, from a start in the space of the data."""

    def __init__(self, T: Any, start: Array, stored: int) -> None:
        self.T, self.start, self.capacity = T, start, stored // T.shape[1]
        self.entries: list[float] = []  # α₁, β₂, α₂, β₃, …
        self.vectors: list[Array] = []
        self.has_ended = False
        self._process = self._steps()

    def extended(self, steps: int) -> _Quadrature:
        """What that many steps in all have found."""
        while len(self.entries) < 2 * steps and not self.has_ended:
            if (step := next(self._process, None)) is None:
                self.has_ended = True
                break
            self.entries += step[1:]
            if len(self.vectors) < self.capacity:
                self.vectors.append(step[0])
        count, size = len(self.entries) // 2, norm(self.start)
        if not count:
            return _Quadrature(np.empty(0), np.empty((0, 0)), np.empty(0), size**2)
        # The eigenvectors of this matrix interleave the left and the right singular vectors.
        values, vectors = scipy.linalg.eigh_tridiagonal(np.zeros(2 * count + 1), self.entries)
        kept = values > 16 * EPSILON * values[-1]
        first = size * vectors[0]
        lost = norm(first[np.abs(values) <= 16 * EPSILON * values[-1]]) ** 2
        right = np.sqrt(2) * vectors[1::2, kept]
        return _Quadrature(values[kept], right, np.sqrt(2) * first[kept], lost)

    def combined(self, coefficients: Array) -> Array:
        """Σ coefficients[j] vⱼ."""
        again = (step[0] for step in self._steps())
        vectors = self.vectors if len(self.vectors) >= len(coefficients) else again
        total = np.zeros(self.T.shape[1])
        for coefficient, vector in zip(coefficients, vectors, strict=False):
            total += coefficient * vector
        return total

    def _steps(self) -> Iterator[tuple[Array, float, float]]:
        width, adjoint = self.T.shape[1], self.T.H
        earlier = np.empty((min(_ORTHOGONAL // width, _MOST_STEPS), width))
        u, v, beta, largest = self.start / (norm(self.start) or 1), np.zeros(width), 0.0, 0.0
        for step in range(_MOST_STEPS):
            v = adjoint @ u - beta * v
            v -= (earlier[:step] @ v) @ earlier[:step]
            if (alpha := norm(v)) <= 16 * EPSILON * largest:
                return
            v /= alpha
            earlier[step : step + 1] = v
            u = self.T @ v - alpha * u
            beta = norm(u)
            largest = max(largest, alpha, beta)
            yield v, alpha, beta
            if beta <= 16 * EPSILON * largest:
                return
            u /= beta


class KrylovForm(Form):
    """T is only ever applied. The solution lies in the Krylov space of the data, as in LSQR.

    That process also gives a Gauss rule for the residual at every α. A second one, from random
    signs, gives such a rule for traces. So a rule for α sees the whole problem and not just its
    projection, whose own criterion is biased.
    """

    def __init__(self, blocks: Sequence[Any], free: Sequence[bool], data: Array) -> None:
        super().__init__(blocks, free, data, len(data))
        penalized = maps.blockwise([[A for A, own in zip(blocks, free, strict=True) if not own]])
        self._coupling = np.empty((0, penalized.shape[1]))
        if self.free.any():
            self._coupling = (penalized.H @ self._image).T
        projector = maps.Map((len(data),) * 2, float, self._without_free, self._without_free)
        self._map = maps.chained([projector, penalized])
        self._signs = np.random.default_rng(0).choice([-1.0, 1.0], max(penalized.shape))
        self._data = _Bidiagonalization(self._map, self._without_free(data), _STORED)
        self._probe = _Bidiagonalization(self._map, self._without_free(self._signs[: len(data)]), 0)

    def converged(
        self,
        study: Callable[[Form], tuple[T, Callable[[Array], Array]]],
        tols: tuple[float, float],
        with_traces: bool,
    ) -> tuple[T, float]:
        """What `study` finds once the solution with its filter has settled, and the error.

        The first of `tols` is pursued for a while, and the second to the end.
        """
        steps, before = 12, np.empty(0)
        while True:
            self._extend(steps, steps * with_traces)
            finding, q = study(self)
            y = self._coefficients(q)
            if self._data.has_ended and (self._probe.has_ended or not with_traces):
                return finding, 0.0
            error = norm(y - np.pad(before, (0, len(y) - len(before)))) / (norm(y) or 1)
            # A plateau looks like convergence, but leaves a residual in the normal equations.
            if not self._data.has_ended:
                residual = abs(y[-1]) * self._data.entries[-1] * self._data.entries[-2]
                gain = float(q(self._found.values**2).max())
                error = max(error, residual * gain / (norm(y) or 1) / 30)
            if error <= tols[steps > _PATIENT_STEPS]:
                return finding, error
            if steps >= _MOST_STEPS - 1:
                raise ConvergenceError(
                    f"the iteration still changes by {error:.1e} after {steps} steps; "
                    "give a larger alpha, or a larger tol"
                )
            steps, before = min(round(1.3 * steps), _MOST_STEPS - 1), y

    def solution(self, q: Callable[[Array], Array]) -> Array:
        return self.completed(self._data.combined(self._coefficients(q)))

    def is_well_conditioned(self) -> bool:
        return self._recovers_signs

    @cached_property
    def _recovers_signs(self) -> bool:
        """Whether random signs are recovered from their image before a weak direction shows."""
        width = self._map.shape[1]
        if self.count < width:
            return False
        signs = self._signs[:width]
        process, steps = _Bidiagonalization(self._map, self._map @ signs, _STORED), 16
        while steps < 2 * _MOST_STEPS:
            values, right, projections, _ = process.extended(steps)
            if not len(values) or values[-1] > WELL_CONDITIONED * values[0]:
                return False
            if norm(lost := signs - process.combined(right @ (projections / values))) < 1e-3:
                return True
            if WELL_CONDITIONED * norm(self._map @ lost) < values[-1] * norm(lost):
                return False
            steps *= 2
        return False

    def _extend(self, steps: int, probe_steps: int) -> None:
        self._found, probe = self._data.extended(steps), self._probe.extended(probe_steps)
        none, more = np.zeros(len(probe.values)), np.zeros(len(self._found.values))
        spectrum = np.append(self._found.values, probe.values) ** 2
        order = np.argsort(-spectrum)
        self.spectrum, self.remainder = spectrum[order], self._found.remainder
        self.projections = np.append(self._found.projections, none)[order]
        share = self.count / (norm(self._probe.start) ** 2 or 1)
        self.multiplicity = np.append(more, share * probe.projections**2)[order]

    def _coefficients(self, q: Callable[[Array], Array]) -> Array:
        values, right, projections, _ = self._found
        return np.asarray(right @ (q(values**2) * values * projections))
