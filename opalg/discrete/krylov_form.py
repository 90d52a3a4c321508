"""The standard form of an operator that is only ever applied."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from opalg.arrays import Array
from opalg.discrete import maps
from opalg.discrete.form import WELL_CONDITIONED, Form
from opalg.discrete.linalg import norm
from opalg.discrete.subspaces import MOST_STEPS, Bidiagonalization, Davidson, Projection
from opalg.errors import ConvergenceError

_PATIENT_STEPS = 300
_STORED = 25_000_000  # entries of the vectors that are kept for each subspace
_DIAGONAL_PROBES = 6


class Goal(NamedTuple):
    """`wished` is the error to pursue for a while, and `tol` the one to reach.

    `choose` gives α from the form as it stands. Only if `needs_traces` may it use them.
    """

    choose: Callable[[Form], float]
    wished: float
    tol: float
    needs_traces: bool

    def after(self, steps: int, error: float) -> float:
        """The tolerance after that many steps. It raises once they have run out."""
        if steps >= MOST_STEPS and error > self.tol:
            raise ConvergenceError(
                f"the iteration still changes by {error:.1e} after {steps} steps; "
                "give a larger alpha, or a larger tol"
            )
        return self.wished if steps < _PATIENT_STEPS else self.tol


class KrylovForm(Form):
    """The solution lies in a subspace that is grown from the data, as in LSQR.

    That subspace also gives the residual at every α. A second one, grown from random signs, gives
    the traces. So a rule for α sees the whole problem and not just its projection, whose own
    criterion is biased.
    """

    def __init__(self, blocks: Sequence[Any], free: Sequence[bool], data: Array) -> None:
        super().__init__(blocks, free, data, len(data))
        penalized = maps.blockwise([[A for A, own in zip(blocks, free, strict=True) if not own]])
        self._coupling = np.empty((0, penalized.shape[1]))
        if self.free.any():
            self._coupling = (penalized.H @ self._image).T
        projector = maps.Map((len(data),) * 2, float, self._without_free, self._without_free)
        self._map = maps.chained([projector, penalized])
        self._data = self._without_free(data)
        self._probe = self._without_free(_signs(len(data), 0))
        self._subspace: Bidiagonalization | Davidson

    def by_bidiagonalization(self, goal: Goal, q: Callable[[Array, float], Array]) -> float:
        """Grow Krylov spaces until the solution with the filter `q` settles. Gives the error."""
        self._subspace = data = Bidiagonalization(self._map, self._data, _STORED)
        probe = Bidiagonalization(self._map, self._probe, 0)
        steps, before = 12, np.empty(0)
        while True:
            self._see(data.extended(steps), probe.extended(steps * goal.needs_traces))
            gains = q(self._found.values**2, goal.choose(self))
            y = self._coefficients(gains)
            if data.has_ended and (probe.has_ended or not goal.needs_traces):
                return 0.0
            change = norm(y - np.pad(before, (0, len(y) - len(before))))
            if not data.has_ended:  # a plateau looks like the end, but leaves a residual
                residual = abs(y[-1]) * data.entries[-1] * data.entries[-2]
                change = max(change, residual * gains.max() / 30)
            if (error := change / (norm(y) or 1)) <= goal.after(steps, error):
                return float(error)
            steps, before = min(round(1.3 * steps), MOST_STEPS), y

    def by_davidson(self, goal: Goal, smoothed: Callable[[Array], Array], hint: float) -> float:
        """For Tikhonov's filter, where T*T is nearly diagonal. Gives the error.

        `smoothed` averages a noisy diagonal over neighbours. `hint` is a likely α, or 0.
        """
        signs = np.column_stack([_signs(len(self._data), 1 + i) for i in range(_DIAGONAL_PROBES)])
        diagonal = smoothed(np.mean((self._map.H @ signs) ** 2, axis=1))
        self._subspace = data = Davidson(self._map, self._data, diagonal, _STORED)
        probe = Davidson(self._map, self._probe, diagonal, _STORED // 2)
        alpha, steps, tol = hint or float(diagonal.max()) / 100 or 1.0, 0, goal.wished
        while True:
            for _ in range(3):
                error = data.step(alpha, tol)
                # Traces err by the square of the probe's error.
                rough = probe.step(alpha, tol**0.5) ** 2 if goal.needs_traces else 0.0
            self._see(data.projection(), probe.projection())
            chosen = goal.choose(self)
            error = max(error, rough, abs(chosen / alpha - 1) / 10)
            if error <= (tol := goal.after(steps := steps + 3, error)):
                return error
            alpha = max(chosen, alpha / 30)  # far below where it was aimed, a subspace says nothing

    def solution(self, q: Callable[[Array], Array]) -> Array:
        coefficients = self._coefficients(q(self._found.values**2))
        return self.completed(self._subspace.combined(coefficients))

    def is_well_conditioned(self) -> bool:
        return self._recovers_signs

    @cached_property
    def _recovers_signs(self) -> bool:
        """Whether random signs are recovered from their image before a weak direction shows."""
        width = self._map.shape[1]
        if self.count < width:
            return False
        signs = _signs(width, 0)
        process, steps = Bidiagonalization(self._map, self._map @ signs, _STORED), 16
        while steps < 2 * MOST_STEPS:
            values, right, projections, _ = process.extended(steps)
            if not len(values) or values[-1] > WELL_CONDITIONED * values[0]:
                return False
            if norm(lost := signs - process.combined(right @ (projections / values))) < 1e-3:
                return True
            if WELL_CONDITIONED * norm(self._map @ lost) < values[-1] * norm(lost):
                return False
            steps *= 2
        return False

    def _see(self, found: Projection, probe: Projection) -> None:
        none, more = np.zeros(len(probe.values)), np.zeros(len(found.values))
        spectrum = np.append(found.values, probe.values) ** 2
        order = np.argsort(-spectrum)
        self._found, self.spectrum, self.remainder = found, spectrum[order], found.remainder
        self.projections = np.append(found.projections, none)[order]
        share = self.count / (norm(self._probe) ** 2 or 1)
        self.multiplicity = np.append(more, share * probe.projections**2)[order]

    def _coefficients(self, gains: Array) -> Array:
        values, right, projections, _ = self._found
        return np.asarray(right @ (gains * values * projections))


def _signs(count: int, seed: int) -> Array:
    return np.random.default_rng(seed).choice([-1.0, 1.0], count)
