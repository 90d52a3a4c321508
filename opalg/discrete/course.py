"""What the changes so far say: stop, give up, go a level up, or refine in a few places."""

import numpy as np

from opalg.arrays import EPSILON, Array
from opalg.discrete.change import Change
from opalg.discrete.lowering import Lowering
from opalg.spaces import L2

ROUNDING = 4 * EPSILON


class Course:
    """The history of one refinement. `seams` are breaks in reserve, to be used at most once."""

    def __init__(self, tol: float, seams: dict[L2, Array]) -> None:
        self.tol, self._seams = tol, seams
        self._errors = [np.inf]
        self._change = Change(np.inf)
        self._local = False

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

    def next_breaks(self, coarse: Lowering, fine: Lowering) -> dict[L2, Array]:
        """The breaks to add to the meshes; none where the next level is the better step."""
        gain = self.error / self._errors[-2]
        slow = gain > 0.02  # a change that falls faster is best left to the next level
        if slow and self._seams and 3 * fine.resolution >= max(map(len, self._seams.values())):
            seams, self._seams = self._seams, {}
            return seams
        worth_trying = gain < 0.8 if self._local else slow
        breaks = self._where_needed(coarse) if worth_trying and not self._change.premature else {}
        self._local = bool(breaks)
        return breaks

    def _where_needed(self, lowering: Lowering) -> dict[L2, Array]:
        """Breaks that keep the panels and quarter those where the change lies, if they are few."""
        breaks: dict[L2, Array] = {}
        for space, locations, shares in self._change.profile():
            edges = lowering.basis(space).edges
            panel = np.searchsorted(edges[1:-1], space.coordinate(locations))
            share = np.bincount(panel, shares, len(edges) - 1)
            allowed = (self.tol / self.error) ** 2 / len(share) / 4
            marked = share > max(1e-3 * share.max(), allowed)
            if marked.sum() > len(share) / 2:
                return {}
            if marked.any():
                quarters = np.linspace(edges[:-1][marked], edges[1:][marked], 5)[1:-1]
                found = space.location(np.append(edges[1:-1], quarters))
                breaks[space] = np.append(breaks.get(space, []), found)
        return breaks
