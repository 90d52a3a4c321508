"""Bounds on the unknowns, and the Tikhonov solution that respects them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opalg.algebra.equations import System, Unknown
from opalg.algebra.vectors import Curve, Values, Vector
from opalg.arrays import Array, as_values
from opalg.discrete.basis import Basis
from opalg.discrete.elements import Expansion
from opalg.discrete.lowering import Lowering
from opalg.discrete.standard_form import StandardForm
from opalg.errors import DataError, IllPosedError
from opalg.regularize.constrained import Nodes, multipliers, nearest_feasible
from opalg.regularize.penalties import Piece
from opalg.spaces import L2, Finite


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
        assert isinstance(function.basis, Basis)
        kinks = self.crossings(function.basis, function.coefficients)
        limits = (self.low.item(), self.high.item())
        breaks = (np.union1d(vector.breaks[0], kinks),)
        return replace(vector, function=replace(function, bounds=limits), breaks=breaks)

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
        if not isinstance(pair, Sequence | np.ndarray) or len(pair) != 2:
            raise DataError(
                f"bounds must be a pair (low, high), such as (0, None), not {pair!r:.40}"
            )
        if x.is_complex or not isinstance(x.space, L2 | Finite):
            raise DataError(f"bounds need a real unknown in one space, and {x!r} is not")
        size = x.space.size if isinstance(x.space, Finite) else 1
        low, high = _limit(pair[0], size, -np.inf), _limit(pair[1], size, np.inf)
        if (low > high).any():
            raise DataError("bounds are reversed: each low must be at most its high")
        if np.isfinite([low, high]).any():
            found[x] = Bounds(low, high)
    return found


def _limit(limit: Any, size: int, absent: float) -> Array:
    unlimited = np.asarray(limit is None or np.asarray(limit, dtype=object) == absent)
    if unlimited.any():
        limit = np.where(unlimited, 0, 0 if limit is None else limit)
    return np.where(unlimited, absent, as_values(limit, size, "bounds", real=True))


def clips_exactly(pieces: Sequence[Piece], bounds: dict[Unknown, Bounds], alpha: float) -> bool:
    """Whether the solution is a clipped function, which `clipped_solution` finds."""
    plain = all(piece.plain_factor for piece in pieces if piece.unknown in bounds)
    return alpha > 0 and plain and any(isinstance(x.space, L2) for x in bounds)


def clipped_solution(
    form: StandardForm,
    alpha: float,
    pieces: Sequence[Piece],
    bounds: dict[Unknown, Bounds],
    lowering: Lowering,
) -> Array:
    """The solution before it is clipped, where the bounded unknowns have the plain penalty.

    The clipped function has kinks that no basis holds. But it is the clipping of a smooth
    function, so the basis holds that, and integrals are split where it crosses a bound.
    """
    adjoint = np.zeros((len(form.free), len(form.spectrum)))
    adjoint[~form.free] = form.right * form.singular_values
    parts = [
        _Clipped(piece, rows, bounds.get(piece.unknown), lowering)
        for piece, rows in zip(pieces, form.split(adjoint), strict=True)
    ]
    tol, c = lowering.tol / 1000, None
    for _ in range(5):  # each round splits the integrals where the last solution crossed
        before, nodes = c, Nodes.join([part.nodes(c) for part in parts])
        c = multipliers(nodes, form.projections, alpha, tol, c)
        if before is not None:
            old, new = ((nodes.table @ x).clip(nodes.low, nodes.high) for x in (before, c))
            if nodes.weights @ (new - old) ** 2 <= (100 * tol) ** 2 * (nodes.weights @ new**2):
                break
    assert c is not None
    z = np.concatenate([part.projection(c) for part in parts])
    return np.where(form.free, form.completed(z[~form.free]), adjoint @ c)


@dataclass(frozen=True)
class _Clipped:
    """One piece of z = clip(T*c). `adjoint` is its rows of T*."""

    piece: Piece
    adjoint: Array
    bounds: Bounds | None
    lowering: Lowering

    def nodes(self, c: Array | None) -> Nodes:
        return self._sampled(c)[1]

    def projection(self, c: Array) -> Array:
        """The coordinates of the clipped function."""
        at, nodes = self._sampled(c)
        weighted = nodes.weights * (nodes.table @ c).clip(nodes.low, nodes.high)
        return np.asarray(weighted @ at if at.ndim == 2 else weighted * at)

    def _sampled(self, c: Array | None) -> tuple[Array, Nodes]:
        """The map from coordinates to values at nodes (or its diagonal), and the nodes."""
        space, ones = self.piece.unknown.space, np.ones(len(self.adjoint))
        if self.bounds is None:
            return ones, Nodes(self.adjoint, ones, -np.inf * ones, np.inf * ones)
        factor = self.piece.plain_factor or 1
        bounds = Bounds(self.bounds.low / factor, self.bounds.high / factor)
        if isinstance(space, Finite):
            at, weights = 1 / space.root_weights, space.root_weights**2
            table = at[:, np.newaxis] * self.adjoint
        else:
            basis = self.lowering.basis(space)
            kinks = None if c is None else bounds.crossings(basis, self.adjoint @ c)
            locations, weights = basis.rule(kinks, density=2 if c is None else 1)
            at = basis.at(locations)
            table = at @ self.adjoint
        low, high = (np.broadcast_to(limit, len(weights)) for limit in (bounds.low, bounds.high))
        return at, Nodes(table, weights, low, high)


def projected_solution(
    form: StandardForm,
    alpha: float,
    maps: dict[Unknown, Array],
    bounds: dict[Unknown, Bounds],
    lowering: Lowering,
) -> Array:
    """The solution for any penalty, with the bounds held at the nodes.

    `maps` takes a solution to the coordinates of each bounded unknown.
    """
    alpha = max(alpha, 1e-18 * form.spectrum.max(initial=0)) or 1.0
    free_minimum = form.filtered(1 / (alpha + form.spectrum))
    spread = form.spread(np.diag((alpha + form.spectrum) ** -0.5), alpha**-0.5, 1.0)
    to_values, lows, highs = [], [], []
    for x, limits in bounds.items():
        if isinstance(x.space, Finite):
            to_values.append(maps[x] / x.space.root_weights[:, np.newaxis])
        else:
            basis = lowering.basis(x.space)
            nodes = np.append(basis.rule()[0], [basis.space.a, basis.space.b])
            to_values.append(basis.at(nodes) @ maps[x])
        lows.append(np.broadcast_to(limits.low, len(to_values[-1])))
        highs.append(np.broadcast_to(limits.high, len(to_values[-1])))
    table, low, high = map(np.concatenate, (to_values, lows, highs))
    shift = nearest_feasible(table @ free_minimum, table @ spread, low, high)
    solution = free_minimum + spread @ shift
    values = table @ solution
    inside = values.clip(low, high)
    if np.abs(values - inside).max() > 1e-2 * np.abs([inside, table @ free_minimum]).max():
        raise IllPosedError("no element of finite penalty lies within the bounds; widen them")
    return np.asarray(solution)
