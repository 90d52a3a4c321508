"""What the changes so far say: stop, give up, go a level up, or refine in a few places."""

import numpy as np

from opalg.arrays import EPSILON, Array
from opalg.discrete.change import Change
from opalg.discrete.lowering import Lowering
from opalg.spaces import L2

ROUNDING = 4 * EPSILON
_FUTILE = 5
_QUARTERS = np.array([0.25, 0.5, 0.75])


class Course:
    """The history of one refinement. `seams` are breaks in reserve, to be used at most once."""

    def __init__(self, tol: float, seams: dict[L2, Array]) -> None:
        self.tol, self._seams = tol, seams
        self._errors = [np.inf]
        self._change = Change(np.inf)
        self._local_rounds = 0

    @property
    def error(self) -> float:
        """The last relative change."""
        return self._errors[-1]

    def record(self, change: Change) -> None:
        self._change = change
        self._errors.append(max(float(change.error), ROUNDING))

    def has_settled(self, lenient: bool) -> bool:
        """If `lenient`, a change that noise dwarfs will do, once the seams have been tried."""
        negligible = lenient and self._change.negligible and not self._seams
        return (self.error <= self.tol or negligible) and not self._change.premature

    def has_stalled(self) -> bool:
        """Whether four rounds have not halved a change that is small enough to be rounding."""
        if len(self._errors) <= 5 or not self.tol < self.error < 1e-8:
            return False
        return 2 * min(self._errors[-4:]) > self._errors[-5]

    def is_diverging(self) -> bool:
        """Whether round after round of refining in one place leaves a large change as it is."""
        recent = self._errors[-_FUTILE:]
        return self._local_rounds >= _FUTILE and min(recent) > 1e-3 and 2 * recent[-1] > recent[0]

    def next_breaks(self, coarse: Lowering, fine: Lowering) -> dict[L2, Array]:
        """The breaks to add to the meshes; none where the next level is the better step."""
        gain = self.error / self._errors[-2]
        slow = gain > 0.02  # a change that falls faster is best left to the next level
        if slow and self._seams and 3 * fine.resolution >= max(map(len, self._seams.values())):
            seams, self._seams = self._seams, {}
            return seams
        worth_trying = gain < 0.8 or self.error > 1e-3 if self._local_rounds else slow
        wanted = worth_trying and not self._change.premature
        breaks = self._where_needed(coarse, fine) if wanted else {}
        self._local_rounds = self._local_rounds + 1 if breaks else 0
        return breaks

    def _where_needed(self, coarse: Lowering, fine: Lowering) -> dict[L2, Array]:
        """Breaks that keep the panels and divide those where the change lies, if they are few."""
        breaks: dict[L2, Array] = {}
        for space, locations, shares in self._change.profile():
            edges, u = coarse.basis(space).edges, space.coordinate(locations)
            panel = np.searchsorted(edges[1:-1], u)
            share = np.bincount(panel, shares, len(edges) - 1)
            allowed = (self.tol / self.error) ** 2 / len(share) / 4
            marked = share > max(1e-3 * share.max(), allowed)
            found, spread_out = [edges], 0
            for index in np.flatnonzero(marked):
                low, width, own = edges[index], edges[index + 1] - edges[index], panel == index
                fractions = self._division((u[own] - low) / width, shares[own] / share[index])
                spread_out += np.array_equal(fractions, _QUARTERS)
                found.append(low + width * fractions)
            if spread_out > len(share) / 2:
                return {}
            if space.window is not None:  # the finer level has moved the ends out
                ends = fine.basis(space).edges[[0, -1]]
                found.append(ends[marked[[0, -1]]])
            if marked.any():
                more = space.location(np.concatenate(found))
                breaks[space] = np.append(breaks.get(space, []), more)
        return breaks

    def _division(self, x: Array, shares: Array) -> Array:
        """Where to divide a panel, given the shares of its change at the fractions x of it."""
        left, right = shares[x < 1 / 16].sum(), shares[x > 15 / 16].sum()
        if shares[(x < 0) | (x > 1)].sum() > 0.5:  # it lies in a tail that the panel does not reach
            return np.empty(0)
        if max(left, right) < 0.7:
            return _QUARTERS
        # A singularity or a boundary layer, which layers that shrink towards it resolve.
        needed = np.ceil(np.log(self.error / self.tol) / np.log(3))
        layers = 3.0 ** -np.arange(1, 1 + np.clip(needed, 2, 8 if self._local_rounds else 3))
        return np.asarray(layers if left > right else 1 - layers)
