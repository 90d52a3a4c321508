"""Find the part of each infinite interval in which a problem takes place."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce

import numpy as np

from opalg.algebra.operators import Evaluation, Integral, Operator
from opalg.algebra.vectors import Curve, Vector
from opalg.arrays import Array
from opalg.discrete.resolve import probe_fractions
from opalg.kernels.features import DIAGONAL, features
from opalg.spaces import L2, Finite, atoms
from opalg.spaces.tails import Window
from opalg.tracing import Function

_FINE, _COARSE = 6000, 300


def with_window(space: L2, nodes: Sequence[Operator], inputs: Iterable[Vector], tol: float) -> L2:
    """The space, with a window that holds its weight and those inputs that die away."""
    search = _Search(space, (tol / 10) ** 2)
    weighted = space.weight is not None and search.add(np.ones_like, [])
    for vector in inputs:
        if space in atoms(vector.space):
            search.add_vector(vector)
    for node in nodes:
        if isinstance(node, Evaluation) and node.domain == space:
            search.breaks += [node.codomain.locations.min(), node.codomain.locations.max()]
        elif isinstance(node, Integral) and not weighted:  # a weight that dies away is enough
            search.add_kernel(node)
    return search.result()


class _Search:
    def __init__(self, space: L2, tail: float) -> None:
        assert space.window is not None
        self.space, self.tail, self.default = space, max(tail, 1e-32), space.window
        self.found: list[Window] = []
        self.breaks: list[float] = []

    def add(
        self,
        f: Callable[[Array], Array],
        centres: list[float],
        count: int = _FINE,
        widest: float = np.inf,
    ) -> bool:
        """Make room for a function, if it dies away and its mass is not spread over many scales."""
        space = self.space
        grid = space.search_grid([*centres, space.location(self.default.centre)], count)
        for _ in range(2):  # a narrow peak far out is seen better the second time
            with np.errstate(all="ignore"):
                density = np.abs(f(space.location(grid))) ** 2 * np.abs(space.raw_density(grid))
            if (found := space.window_of(grid, density, self.tail)) is None:
                return False
            window = found
            closer = window.spread(probe_fractions(count // 3))
            grid = np.union1d(grid[:: max(len(grid) // count, 1)], closer)
        if window.scale > widest * min(window.centre - window.low, window.high - window.centre):
            return False
        self.found.append(window)
        return True

    def add_vector(self, vector: Vector) -> None:
        axes = atoms(vector.space)
        centres = [float(axis.spread(0.5)) for axis in axes if isinstance(axis, L2)]
        for index in (index for index, axis in enumerate(axes) if axis == self.space):

            def along(s: Array, index: int = index) -> Array:
                points = np.where(np.arange(len(axes)) == index, s[:, np.newaxis], centres)
                return vector._at(points if len(axes) > 1 else s)

            self.add(along, _marks(vector.function, index) if isinstance(vector, Curve) else [])

    def add_kernel(self, node: Integral) -> None:
        for own, other, down in ((node.domain, node.codomain, 0), (node.codomain, node.domain, 1)):
            if own != self.space or not isinstance(other, L2 | Finite):
                continue
            if isinstance(other, L2) and other.window is not None:
                grid = other.search_grid(_marks(node.kernel), _COARSE // 3)
                weights = np.gradient(grid) * np.nan_to_num(other.raw_density(grid).real, posinf=0)
                profile = partial(_profile, node.kernel, down, other.location(grid), weights)
                if self.add(profile, _marks(node.kernel), _COARSE, widest=100):
                    continue
                # It does not die away in both variables, so it acts on what has been found so far.
                other = self.result() if other == own else other
            fixed = _across(other)
            shape, near = features(node.kernel), []
            for line in shape.kinks | shape.ridges | {DIAGONAL}:
                if line.a and line.b and fixed.ndim == 1:
                    near += (line.swapped() if down else line).s_at(fixed[[0, -1]]).tolist()
            profile = partial(_profile, node.kernel, down, fixed, np.ones(len(fixed)))
            self.add(profile, [*_marks(node.kernel), *near], _COARSE)

    def result(self) -> L2:
        window = reduce(Window.joined, self.found or [self.default])
        bulks = [[own.centre - own.scale, own.centre + own.scale] for own in self.found]
        apart = [bulk for bulk in bulks if abs(sum(bulk) / 2 - window.centre) > 4 * window.scale]
        inner = np.clip(np.ravel(apart), window.low, window.high)
        return self.space.with_window(window).with_breaks(
            [*self.breaks, *self.space.location(inner)]
        )


def _across(space: L2 | Finite) -> Array:
    """Some locations, from the first to the last."""
    if isinstance(space, L2):
        return space.spread(probe_fractions(30))
    order = np.lexsort(np.atleast_2d(space.locations.T))
    return np.asarray(space.locations[order[np.linspace(0, len(order) - 1, 30).astype(int)]])


def _profile(kernel: Function, down: int, fixed: Array, weights: Array, s: Array) -> Array:
    """The norm of the kernel over the `fixed` locations, which are those of s if `down`."""
    table = kernel.table(s, fixed).T if down else kernel.table(fixed, s)
    return np.asarray(np.sqrt(weights @ np.nan_to_num(np.abs(table) ** 2, posinf=0)))


def _marks(function: Function, axis: int = 0) -> list[float]:
    """The locations that the formula singles out."""
    own = features(function, axis)
    return sorted(-c for a, b, c in own.kinks | own.ridges if not (a and b))[:8]
