"""The standard form of an operator that is only ever applied."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from opalg.arrays import Array
from opalg.caching import cached_property
from opalg.discrete import maps
from opalg.discrete.form import WELL_CONDITIONED, Form, Solver, Summary
from opalg.discrete.linalg import norm
from opalg.discrete.subspaces import MOST_STEPS, Bidiagonalization, Davidson, Projection
from opalg.errors import ConvergenceError

_PATIENT_STEPS = 300
_STORED = 25_000_000  # entries of the vectors that are kept for each subspace
_DIAGONAL_PROBES = 6


class Goal(NamedTuple):
    """`wished` is the error to pursue for a while, and `tol` the one to reach.

    `study` gives α and its solver for a summary. Only if `needs_traces` may it use them.
    """

    study: Callable[[Summary], tuple[float, Solver]]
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


class Waves(Protocol):
    are_periodic: bool

    def smoothed(self, squares: Array) -> Array:
        """A noisy diagonal of T*T, averaged over similar waves."""

    def mirrored(self, values: Array) -> Array:
        """Those of the opposite frequencies, at which a real convolution has the same gain."""


class KrylovForm(Form):
    """The solution lies in a subspace that is grown from the data, as in LSQR.

    That subspace also gives the residual at every α. A second one, grown from random signs, gives
    the traces. So a rule for α sees the whole problem and not just its projection, whose own
    criterion is biased.
    """

    def __init__(
        self, blocks: Sequence[Any], free: Sequence[bool], data: Array, penalty: Any = None
    ) -> None:
        """With a `penalty` B on the penalized columns, ‖Bz‖ replaces ‖z‖."""
        super().__init__(blocks, free, data, len(data))
        penalized = maps.blockwise([[A for A, own in zip(blocks, free, strict=True) if not own]])
        self._coupling = np.empty((0, penalized.shape[1]))
        if self.free.any():
            self._coupling = (penalized.H @ self._image).T
        projector = maps.Map((len(data),) * 2, float, self._without_free, self._without_free)
        self.map, self.penalty = maps.chained([projector, penalized]), penalty
        self._signs = self._without_free(_signs(len(data), 0))
        self._probe = Bidiagonalization(self.map, self._signs, 0)
        self._take(self._without_free(data))

    def _take(self, data: Array) -> None:
        self.data = data
        self._subspace: Bidiagonalization | Davidson = Bidiagonalization(self.map, data, _STORED)

    def by_bidiagonalization(self, goal: Goal) -> float:
        """Grow Krylov spaces until the solution settles, for any scheme. Gives the error."""
        data, probe = self._subspace, self._probe
        assert isinstance(data, Bidiagonalization)
        steps, before = 12, np.empty(0)
        while True:
            self._see(data.extended(steps), probe.extended(steps * goal.needs_traces))
            alpha, solver = goal.study(self.summary)
            y = self._coefficients(solver)
            if data.ends_within(steps) and (probe.ends_within(steps) or not goal.needs_traces):
                return 0.0
            change = norm(y - np.pad(before, (0, len(y) - len(before))))
            if not data.ends_within(steps):  # a plateau looks like the end, but leaves a residual
                residual = abs(y[-1]) * np.prod(data.entries[2 * steps - 2 : 2 * steps])
                change = max(change, residual / (alpha + self._found.values[0] ** 2) / 30)
            if (error := change / (norm(y) or 1)) <= goal.after(steps, error):
                return float(error)
            steps, before = min(round(1.3 * steps), MOST_STEPS), y

    def by_davidson(self, goal: Goal, modes: Waves | None, hint: float) -> float:
        """For Tikhonov's scheme alone. Gives the error. `hint` is a likely α, or 0.

        Where the unknown is in `modes`, T*T is taken to be nearly diagonal.
        """
        if not self.data.any():
            return self.by_bidiagonalization(goal._replace(needs_traces=False))
        alpha = hint or self._high_alpha()
        diagonal = self._diagonal(modes, alpha) if modes else None
        self._subspace = data = Davidson(self.map, self.data, _STORED, diagonal, self.penalty)
        if hint and diagonal is not None and not goal.needs_traces:
            error = data.descend(alpha, goal.after)
            self._see(data.projection(), self._probe.extended(0))
            return error
        probe = Davidson(self.map, self._signs, _STORED // 2, diagonal, self.penalty)
        steps, tol = 0, goal.wished
        while True:
            for _ in range(3):
                error = data.step(alpha, tol)
                # Traces err by the square of the probe's error.
                rough = probe.step(alpha, tol**0.5) ** 2 if goal.needs_traces else 0.0
            self._see(data.projection(), probe.projection())
            chosen, _ = goal.study(self.summary)
            error = max(error, rough, abs(chosen / alpha - 1) / 10)
            if error <= (tol := goal.after(steps := steps + 3, error)):
                return error
            alpha = float(np.clip(chosen, alpha / 30, alpha * 30))  # it says little of others

    def _high_alpha(self) -> float:
        """One to descend from: where the penalty balances the data in what they show best."""
        images = self._random_images
        penalties = images if self.penalty is None else self.penalty @ images
        return (norm(self.map @ images) / (norm(penalties) or 1)) ** 2 / 100 or 1.0

    def _diagonal(self, modes: Waves, alpha: float) -> Array:
        """That of T*T. If that is all there is of T*T, its product with any signs shows it."""
        if modes.are_periodic:
            first, second = self._along_signs, modes.mirrored(self._along_signs)
            if norm((first - second) / (np.abs(first) + alpha)) < 1e-2 * np.sqrt(len(first)):
                return np.asarray((first + second).clip(0) / 2)
        return modes.smoothed(np.mean(self._random_images**2, axis=1))

    @cached_property
    def _along_signs(self) -> Array:
        signs = _signs(self.map.shape[1], 1)
        return np.asarray(signs * (self.map.H @ (self.map @ signs)))

    @cached_property
    def _random_images(self) -> Array:
        signs = (_signs(len(self.data), 1 + i) for i in range(_DIAGONAL_PROBES))
        return np.transpose([self.map.H @ own for own in signs])

    def solution(self, solver: Solver) -> Array:
        z = self._subspace.combined(self._coefficients(solver))
        if isinstance(self._subspace, Davidson):  # it serves no other α, and is large
            self._take(self.data)
        return self.completed(z)

    def is_well_conditioned(self) -> bool:
        return self._recovers_signs

    @cached_property
    def _recovers_signs(self) -> bool:
        """Whether random signs are recovered from their image before a weak direction shows."""
        width = self.map.shape[1]
        if self.count < width:
            return False
        signs = _signs(width, 0)
        process, steps = Bidiagonalization(self.map, self.map @ signs, _STORED), 16
        while steps < 2 * MOST_STEPS:
            values, right, projections, _ = process.extended(steps)
            if not len(values) or values[-1] > WELL_CONDITIONED * values[0]:
                return False
            if norm(lost := signs - process.combined(right @ (projections / values))) < 1e-3:
                return True
            if WELL_CONDITIONED * norm(self.map @ lost) < values[-1] * norm(lost):
                return False
            steps *= 2
        return False

    def _see(self, found: Projection, probe: Projection) -> None:
        none, more = np.zeros(len(probe.values)), np.zeros(len(found.values))
        spectrum = np.append(found.values, probe.values) ** 2
        order = np.argsort(-spectrum)
        self._found, self.spectrum, self.remainder = found, spectrum[order], found.remainder
        self.projections = np.append(found.projections, none)[order]
        share = self.count / (norm(self._signs) ** 2 or 1)
        self.multiplicity = np.append(more, share * probe.projections**2)[order]

    def _coefficients(self, solver: Solver) -> Array:
        values, right, projections, _ = self._found
        return np.asarray(right @ solver(values**2, projections))


def _signs(count: int, seed: int) -> Array:
    return np.random.default_rng(seed).integers(2, size=count, dtype=bool) * 2.0 - 1
