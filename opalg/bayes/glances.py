"""The mean and the sd at a few locations, by which two discretizations are compared."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from opalg.arrays import GOLDEN, Array
from opalg.bayes.marginals import Marginal
from opalg.discrete.change import Change, ratio
from opalg.discrete.linalg import norm
from opalg.discrete.resolve import probe_fractions
from opalg.spaces import L2, Box, Finite, Space, atoms

_PROBES = 64
_IRRATIONAL = np.array([0, GOLDEN, 0.7548776662466927])


class Glance(NamedTuple):
    """Both are scaled, so that their norms are about those of the functions."""

    mean: Array
    std: Array

    @staticmethod
    def at(space: Space, marginal: Callable[[Array | None], Marginal]) -> "Glance":
        t, weights = probes(space)
        found = marginal(t)
        low, high = found.quantile(0.16), found.quantile(0.84)  # a variance may be infinite
        roots = np.resize(np.sqrt(weights), len(low))
        return Glance(found.mean * roots, (high - low) / 2 * roots)

    def against_std(self, coarse: "Glance", distance: float) -> float:
        """The change, in units of the sd. That may converge slowly, so it counts tenfold."""
        return ratio(max(distance, 10 * norm(self.std - coarse.std)), norm(self.std))

    def change_in_std(self, coarse: "Glance") -> Change:
        size = max(norm(self.std), 1e-3 * norm(self.mean))
        return Change(ratio(norm(self.std - coarse.std), size))


def probes(space: Space) -> tuple[Array | None, Array]:
    if isinstance(space, Finite):
        return None, space.root_weights**2
    axes = [axis for axis in atoms(space) if isinstance(axis, L2)]
    fractions = probe_fractions(_PROBES * len(axes))
    shifts = np.outer(_IRRATIONAL, np.arange(len(fractions)))
    t = [axis.spread((fractions + shift) % 1) for axis, shift in zip(axes, shifts, strict=False)]
    densities = [a.density(a.coordinate(x)) * np.ptp(a.span) for a, x in zip(axes, t, strict=True)]
    locations = np.column_stack(t) if isinstance(space, Box) else t[0]
    return locations, np.prod(densities, axis=0) / len(fractions)
