"""How much an answer changed from one level to the next, and where."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from opalg.algebra.vectors import Vector
from opalg.arrays import Array
from opalg.discrete.elements import leaves_of
from opalg.discrete.linalg import norm
from opalg.discrete.lowering import Lowering
from opalg.spaces import L2, Finite

# For each function: its space, some locations, and the share of the squared change at each.
Profile: TypeAlias = list[tuple[L2, Array, Array]]


@dataclass(frozen=True)
class Change:
    """`error` is the relative change.

    `profile` finds where it lies. `negligible` says that noise dwarfs it, and `premature` that
    the two levels may agree only because both are too coarse.
    """

    error: float
    profile: Callable[[], Profile] = list
    negligible: bool = False
    premature: bool = False


@dataclass(frozen=True)
class Difference:
    """The distance between two vectors, and the norm of the second."""

    distance: float
    size: float
    profile: Profile

    @staticmethod
    def between(coarse: Vector, fine: Vector, lowering: Lowering) -> "Difference":
        gaps: list[Array] = []
        values, places = [], []
        for before, after in zip(leaves_of(coarse), leaves_of(fine), strict=True):
            space = after.space
            if isinstance(space, Finite):
                old, new, roots = np.ravel(before), np.ravel(after), space.root_weights
            else:
                locations, weights = lowering.functions(space).rule()
                old, new, roots = before._at(locations), after._at(locations), np.sqrt(weights)
                if isinstance(space, L2):
                    places.append((space, locations, len(gaps)))
            gaps.append(np.abs(new - old) * roots)
            values.append(new * roots)
        distance = norm(np.concatenate(gaps))
        profile = [(space, at, (gaps[i] / (distance or 1)) ** 2) for space, at, i in places]
        return Difference(distance, norm(np.concatenate(values)), profile)

    def change(self, scale: float = 0.0) -> Change:
        """The change relative to the finer vector, or to `scale` if that is larger."""
        return Change(ratio(self.distance, max(self.size, scale)), self.profile.copy)


def ratio(change: float, size: float) -> float:
    """change / size, where no change of nothing is 0."""
    return change / max(size, change) if change else 0.0
