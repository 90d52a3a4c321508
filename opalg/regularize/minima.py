"""Tikhonov's minimum under bounds, by three methods.

Each also gives the *linearized* problem: the one without bounds in which the values that are at a
bound stay there. Near that α it has the same solution, so a rule for α can be asked about it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import scipy

from opalg import interruptible
from opalg.algebra.equations import Unknown
from opalg.arrays import Array
from opalg.discrete import maps
from opalg.discrete.form import Summary
from opalg.discrete.krylov_form import KrylovForm
from opalg.discrete.linalg import norm
from opalg.discrete.lowering import Lowering
from opalg.discrete.standard_form import StandardForm
from opalg.errors import IllPosedError
from opalg.regularize.bounds import Bounds
from opalg.regularize.constrained import Nodes, Polytope, accelerated_descent, multipliers
from opalg.regularize.penalties import Piece
from opalg.spaces import Finite

_LARGEST_PROJECTED = 300  # values, beyond which the dual method is quicker where it applies


class Minimum(Protocol):
    def allows(self, solution: Array) -> bool:
        """Whether a solution of the problem without bounds keeps within them."""

    def at(self, alpha: float, rough: bool = False) -> Array:
        """The solution, or what is clipped to give it. A `rough` one only has to be linearized."""

    def linearized(self) -> Summary:
        """The problem at the last solution."""


def clips_exactly(pieces: Sequence[Piece], bounds: dict[Unknown, Bounds]) -> bool:
    """Whether the solution is a clipped one, and `Clipped` is the best way to it."""
    plain = all(piece.plain_factor for piece in pieces if piece.unknown in bounds)
    small = all(isinstance(x.space, Finite) and x.space.size <= _LARGEST_PROJECTED for x in bounds)
    return plain and not small


class Clipped:
    """Where the bounded unknowns have the plain penalty. It gives the solution before clipping.

    The clipped function has kinks that no basis holds. But it is the clipping of a smooth
    function, so the basis holds that, and integrals are split where it crosses a bound.
    """

    def __init__(
        self,
        form: StandardForm,
        pieces: Sequence[Piece],
        bounds: dict[Unknown, Bounds],
        lowering: Lowering,
    ) -> None:
        self.form, self.tol = form, lowering.tol / 1000
        self.adjoint = np.zeros((len(form.free), len(form.spectrum)))
        self.adjoint[~form.free] = form.right * form.singular_values
        self.parts = [
            _Part(piece, rows, bounds.get(piece.unknown), lowering)
            for piece, rows in zip(pieces, form.split(self.adjoint), strict=True)
        ]
        self._last: tuple[float, Array, Nodes] | None = None

    def allows(self, solution: Array) -> bool:
        form = self.form
        c = solution[~form.free] @ form.right / form.singular_values
        table, _, low, high = Nodes.join([part.nodes(None) for part in self.parts])
        return bool(((low <= table @ c) & (table @ c <= high)).all())

    def at(self, alpha: float, rough: bool = False) -> Array:
        near = self._last and 0.01 < alpha / self._last[0] < 100
        c, before = self._last[1] if self._last and near else None, None
        for _ in range(5):  # each round splits the integrals where the last solution crossed
            nodes = Nodes.join([part.nodes(c) for part in self.parts])
            c = multipliers(nodes, self.form.projections, alpha, self.tol, c)
            if before is not None:
                old, new = ((nodes.table @ x).clip(nodes.low, nodes.high) for x in (before, c))
                if nodes.weights @ (new - old) ** 2 <= (100 * self.tol) ** 2 * (
                    nodes.weights @ new**2
                ):
                    break
            before = c
        assert c is not None
        self._last = alpha, c, nodes
        z = np.concatenate([part.projection(c) for part in self.parts])
        return np.where(self.form.free, self.form.completed(z[~self.form.free]), self.adjoint @ c)

    def linearized(self) -> Summary:
        assert self._last
        _, c, (table, weights, low, high) = self._last
        values = (table @ c).clip(low, high)
        inside = values == table @ c
        design = interruptible.qr(np.sqrt(weights[inside, np.newaxis]) * table[inside], mode="r")
        data = self.form.projections - (weights * values * ~inside) @ table
        return _summary(self.form, [np.asarray(design).T], [False], data, self.form.count)


@dataclass(frozen=True)
class _Part:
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
        return np.asarray(at.H @ weighted)

    def _sampled(self, c: Array | None) -> tuple[Any, Nodes]:
        """The map from coordinates to values at nodes, and the nodes."""
        space, ones = self.piece.unknown.space, np.ones(len(self.adjoint))
        if self.bounds is None:
            return maps.diagonal(ones), Nodes(self.adjoint, ones, -np.inf * ones, np.inf * ones)
        factor = self.piece.plain_factor or 1
        bounds = Bounds(self.bounds.low / factor, self.bounds.high / factor)
        if isinstance(space, Finite):
            at, weights = maps.diagonal(1 / space.root_weights), space.root_weights**2
        else:
            basis = self.lowering.basis(space)
            kinks = None if c is None else bounds.crossings(basis, self.adjoint @ c)
            locations, weights = basis.rule(kinks, density=2 if c is None else 1)
            at = basis.sampler(locations)
        low, high = (np.broadcast_to(limit, len(weights)) for limit in (bounds.low, bounds.high))
        return at, Nodes(at @ self.adjoint, weights, low, high)


class Projected:
    """For any penalty, with the bounds held at the nodes.

    `to_coordinates` takes a solution to those of each bounded unknown.
    """

    def __init__(
        self,
        form: StandardForm,
        to_coordinates: dict[Unknown, Array],
        bounds: dict[Unknown, Bounds],
        lowering: Lowering,
    ) -> None:
        nodes = [own.at_nodes(lowering, x.space, to_coordinates[x]) for x, own in bounds.items()]
        self.form = form
        self.table, self.low, self.high = map(np.concatenate, zip(*nodes, strict=True))

    def allows(self, solution: Array) -> bool:
        values = self.table @ solution
        return bool(((self.low <= values) & (values <= self.high)).all())

    def at(self, alpha: float, rough: bool = False) -> Array:
        form, table = self.form, self.table
        alpha = max(alpha, 1e-18 * form.spectrum.max(initial=0)) or 1.0
        free_minimum = form.filtered(1 / (alpha + form.spectrum))
        spread = form.spread(np.diag((alpha + form.spectrum) ** -0.5), alpha**-0.5, 1.0)
        shift, self._held = Polytope(table @ spread, self.low, self.high).nearest(
            table @ free_minimum
        )
        self._solution: Array = free_minimum + spread @ shift
        values = table @ self._solution
        inside = values.clip(self.low, self.high)
        if np.abs(values - inside).max() > 1e-2 * np.abs([inside, table @ free_minimum]).max():
            raise IllPosedError("no element of finite penalty lies within the bounds; widen them")
        return np.asarray(self._solution)

    def linearized(self) -> Summary:
        form, (design, data) = self.form, self.form.condensed()
        # The free coefficients are put in the units of the penalized ones.
        units = np.ones(len(form.free))
        units[form.free] = (norm(design[:, ~form.free]) or 1) / np.linalg.norm(
            design[:, form.free], axis=0
        )
        held = self.table[self._held] * units
        moves = interruptible.qr(held.T, mode="complete")[0][:, len(held) :]
        left, sizes, right = interruptible.svd(moves[~form.free])
        rank, moves = int((sizes > 1e-7).sum()), units[:, np.newaxis] * (moves @ right.T)
        penalized, free = moves[:, :rank] / sizes[:rank], moves[:, rank:]
        start = self._solution - penalized @ (self._solution[~form.free] @ left[:, :rank])
        blocks = [design @ penalized, design @ free]
        return _summary(form, blocks, [False, True], data - design @ start, form.summary.readings)


def _summary(
    form: StandardForm, blocks: list[Array], free: list[bool], data: Array, count: int
) -> Summary:
    """Of a problem in the coordinates of `form`, whose remainder is one more reading."""
    blocks = [np.pad(block, ((0, 1), (0, 0))) for block in blocks]
    data = np.append(data, np.sqrt(form.remainder))
    own = StandardForm(blocks, free, data, count, gram=False).summary
    return own._replace(free=form.summary.readings - own.count)


class Iterated:
    """With no matrix, for values in finite spaces. `settle` grows the subspaces of a form."""

    def __init__(
        self,
        form: KrylovForm,
        limits: Bounds,
        settle: Callable[[KrylovForm], Any],
        lowering: Lowering,
    ) -> None:
        self.form, self.limits, self.settle, self.lowering = form, limits, settle, lowering
        self._z = np.zeros(len(limits.low)).clip(limits.low, limits.high)

    def allows(self, solution: Array) -> bool:
        free = solution[~self.form.free]
        self._z = free.clip(self.limits.low, self.limits.high)  # a good start, too
        return np.array_equal(free, self._z)

    def at(self, alpha: float, rough: bool = False) -> Array:
        T, B = self.form.map, self.form.penalty
        hessian = T.H @ T + alpha * (maps.diagonal(np.ones(T.shape[1])) if B is None else B.H @ B)
        limits, tol = self.limits, 2e-2 if rough else self.lowering.survey.tol
        self._z, error = accelerated_descent(
            hessian, T.H @ self.form.data, limits.low, limits.high, self._z, tol
        )
        self.lowering.admit(0 if rough else error)
        return self.form.completed(self._z)

    def linearized(self) -> Summary:
        T, B, z = self.form.map, self.form.penalty, self._z
        inside = (self.limits.low < z) & (z < self.limits.high)
        spread = maps.as_map(scipy.sparse.eye_array(len(z), format="csc")[:, inside])
        start = z * ~inside
        if B is not None and start.any():  # the least penalty that those at a bound allow
            start = (
                start - spread @ scipy.sparse.linalg.lsqr(B @ spread, B @ start, iter_lim=1000)[0]
            )
        penalty = None if B is None else B @ spread
        form = KrylovForm([T @ spread], [False], self.form.data - T @ start, penalty)
        self.settle(form)
        return form.summary
