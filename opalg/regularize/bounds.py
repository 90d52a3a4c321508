"""Bounds on the unknowns."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opalg.algebra.equations import System, Unknown
from opalg.algebra.vectors import Curve, Values, Vector
from opalg.arrays import Array, as_numbers, as_pair, as_values
from opalg.discrete.basis import Basis
from opalg.discrete.elements import Expansion
from opalg.discrete.lowering import Lowering
from opalg.discrete.tensors import TensorBasis
from opalg.errors import DataError
from opalg.spaces import L2, Box, Finite, Space, grid_points


@dataclass(frozen=True)
class Bounds:
    """One pair of limits for a function, or a pair for each value. They may be infinite."""

    low: Array
    high: Array

    def enforce(self, vector: Vector) -> Vector:
        """A computed vector, cut off where rounding or the gaps between nodes let it stray."""
        if isinstance(vector, Values):
            return replace(vector, values=vector.values.clip(self.low, self.high))
        assert isinstance(vector, Curve)
        function = vector.function
        assert isinstance(function, Expansion)
        breaks = vector.breaks
        if isinstance(function.basis, Basis):
            breaks = (np.union1d(breaks[0], self.crossings(function.basis, function.coefficients)),)
        limits = (self.low.item(), self.high.item())
        return replace(vector, function=replace(function, bounds=limits), breaks=breaks)

    def at_nodes(self, lowering: Lowering, space: Space, to_coordinates: Any) -> tuple[Array, ...]:
        """From a map to coordinates, the map to the values that are held; and their limits."""
        if isinstance(space, Finite):
            table = np.diag(1 / space.root_weights) @ to_coordinates
        else:
            basis = lowering.functions(space)
            axes = basis.axes if isinstance(basis, TensorBasis) else [basis]
            nodes = [np.append(axis.rule()[0], [axis.space.a, axis.space.b]) for axis in axes]
            table = basis.at(grid_points(nodes) if len(axes) > 1 else nodes[0]) @ to_coordinates
        return table, np.broadcast_to(self.low, len(table)), np.broadcast_to(self.high, len(table))

    def crossings(self, basis: Basis, coefficients: Array) -> Array:
        """Where the function with these coefficients passes a bound."""
        grid = np.concatenate([[basis.space.a], basis.rule(density=4)[0], [basis.space.b]])
        values = basis.evaluate(coefficients, grid)
        found = [np.empty(0)]
        for level in (bound.item() for bound in (self.low, self.high) if np.isfinite(bound)):
            excess = values - level
            left = np.flatnonzero(np.diff(excess > 0))
            if not len(left):
                continue
            a, b, fa, fb = grid[left], grid[left + 1], excess[left], excess[left + 1]
            for _ in range(4):  # false position, on brackets that are already narrow
                root = a + (b - a) * fa / np.where(fa == fb, 1, fa - fb)
                f = basis.evaluate(coefficients, root) - level
                like_a = (f > 0) == (fa > 0)
                a, fa = np.where(like_a, root, a), np.where(like_a, f, fa)
                b, fb = np.where(like_a, b, root), np.where(like_a, fb, f)
            found.append(root)
        return np.concatenate(found)


def bounds_of(system: System, bounds: object) -> dict[Unknown, Bounds]:
    """The bounds of each unknown that has any."""
    found = {}
    for x, pair in system.by_unknown(bounds, "bounds").items():
        if pair is None:
            continue
        pair = as_pair(pair, "bounds")
        if x.is_complex or not isinstance(x.space, L2 | Box | Finite):
            raise DataError(f"bounds need a real unknown in one space, and {x!r} is not")
        size = x.space.size if isinstance(x.space, Finite) else 1
        low, high = _limit(pair[0], size, -np.inf), _limit(pair[1], size, np.inf)
        if (low > high).any():
            raise DataError("bounds are reversed: each low must be at most its high")
        if np.isfinite([low, high]).any():
            found[x] = Bounds(low, high)
    return found


def _limit(limit: Any, size: int, absent: float) -> Array:
    values = as_numbers(absent if limit is None else limit, "bounds")
    unlimited = values == absent
    finite = as_values(np.where(unlimited, 0, values), size, "bounds", real=True)
    return np.where(unlimited.ravel(), absent, finite)
