"""Adaptive quadrature of many integrands at once, each against the modes of one panel."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from opalg.arrays import Array, blocks
from opalg.discrete import BoundKernel
from opalg.discrete.gauss import checked_rule, rounding, spacing, unrounded
from opalg.errors import ConvergenceError, DataError
from opalg_backends.panels import graded
from opalg_backends.panels.basis import PROBE_INSET, Panels

_MAX_PIECES = 512
_MAX_DEPTH = 100
_SAMPLES_AT_ONCE = 1 << 15
# In spacings of floats: a piece that cannot be sampled at all, or not near a singularity.
_TINY, SLIVER = 512, 2.0**22

# What is known of the end of a piece.
_PLAIN, _NEAR_SINGULAR, _SINGULAR = range(3)

Sampler = Callable[[Array, Array], Array]


class _Pieces(NamedTuple):
    """The number of each one's integrand, its two ends, their kinds, and its parent's error.

    A graded rule sees all that happens near an end if the piece is no longer than its `reach`.
    """

    owners: Array
    ends: Array
    kinds: Array
    reach: Array
    before: Array

    def at(self, index: Array | slice) -> "_Pieces":
        return _Pieces(*(field[index] for field in self))

    def halved(self) -> "_Pieces":
        left, right = slice(None, len(self.owners)), slice(len(self.owners), None)
        halves = _Pieces(*(np.concatenate([field, field]) for field in self))
        halves.ends[left, 1] = halves.ends[right, 0] = self.ends.mean(axis=1)
        halves.kinds[left, 1] = halves.kinds[right, 0] = _PLAIN
        return halves


def integrate(
    sample: Sampler,
    basis: Panels,
    panels: Array,
    cuts: Array,
    kernel: BoundKernel,
    scale: float,
    slack: Array | float = 1.0,
    strict: bool = True,
) -> Array:
    """∫ fᵢ(s) φⱼ(s) dμ(s) over panels[i], for each mode j. The axes are (i, j, component).

    `sample(i, s)` gives the integrands numbered `i` at a row of locations each, with the axes
    (i, location, component). Integrand i is split at the locations cuts[i], and then bisected
    until its error is small against `scale`, a typical size of the kernel. `slack` loosens
    that. If `strict`, it raises where the kernel's tolerance is missed.
    """
    work = _Quadrature(sample, basis, panels, kernel, scale, slack)
    pieces = _split(basis, panels, cuts, work.singular)
    spent = -np.bincount(pieces.owners, minlength=len(panels))
    for depth in range(_MAX_DEPTH + 1):
        spent += np.bincount(pieces.owners, minlength=len(panels))
        divisible = (spent[pieces.owners] < _MAX_PIECES) & (depth < _MAX_DEPTH)
        steps = blocks(len(divisible), _SAMPLES_AT_ONCE // len(work.rule.nodes))
        again = [work.settle(pieces.at(block), divisible[block], depth) for block in steps]
        pieces = pieces.at(np.concatenate(again)).halved()
        if not len(pieces.owners):
            break
    if strict:
        work.require_accuracy()
    return work.result()


class _Quadrature:
    """The integrals over the pieces that are finished, and the doubt that they leave."""

    def __init__(
        self,
        sample: Sampler,
        basis: Panels,
        panels: Array,
        kernel: BoundKernel,
        scale: float,
        slack: Array | float,
    ) -> None:
        self.sample, self.basis, self.panels, self.kernel = sample, basis, panels, kernel
        self.rule = checked_rule(basis.order + (12 if basis.space.weight else 8), PROBE_INSET)
        self.widths = (basis.high - basis.low)[panels]
        self.mean_density = basis.root_mass[panels] ** 2 / self.widths
        self.importance = basis.importance(kernel)[panels]
        # A singular weight is part of the integrand; any other is smooth on a panel.
        self.holds_density = any(basis.space.laws)
        self.singular = kernel.singular or self.holds_density
        self.scale = scale
        self.accuracy = np.full(len(panels), max(kernel.accuracy, 1e-12 * self.singular)) * slack
        self.doubt = np.zeros(len(panels))
        self.finished: list[tuple[Array, Array]] = []

    def settle(self, pieces: _Pieces, divisible: Array, depth: int) -> Array:
        """Finish the pieces that can be finished. Gives which are to be halved instead."""
        owners, (low, high) = pieces.owners, pieces.ends.T
        u = self.rule.samples(low, high)
        shortfall = rounding(self.basis.space, self.rule.nodes, PROBE_INSET, low, high)
        values = unrounded(partial(self._values, owners), u, shortfall)
        tiny = high - low < _TINY * spacing(low, high)
        slivers = self.singular & (high - low < 1e-9 * np.ptp(self.basis.space.span))
        _repair(values, tiny | slivers, self.basis.space.location(u))
        share = self.importance[owners] * (high - low) / self.widths[owners]
        mass = np.abs(values[:, 1:-1]).max(axis=2).mean(axis=1) * share
        self.scale = max(self.scale, mass.max())
        allowed = self.accuracy[owners] * self.scale
        error = self.rule.misfit(values, low, high) * share
        if tiny.any():  # the samples mean little, and beside a singularity nothing
            spread = np.abs(values - values[:, :1]).max(axis=(1, 2)) * share
            error = np.where(tiny, mass if self.singular else spread, error)
        values, divisible = values[:, 1:-1], divisible & ~tiny
        marked = pieces.kinds != _PLAIN
        anchored = (marked.sum(axis=1) == 1) & (high - low <= (pieces.reach * marked).sum(axis=1))
        anchored = np.flatnonzero(anchored & (error > allowed) & ~tiny)
        if len(anchored):
            stand_ins, doubt = self._graded(pieces.at(anchored))
            better = doubt * share[anchored] < error[anchored]
            some = anchored[better]
            values = values.astype(np.result_type(values, stand_ins), copy=False)
            values[some], error[some] = stand_ins[better], doubt[better] * share[some]
            # Once it is rounding that limits the extrapolation, halving makes it worse.
            at_best = (error >= pieces.before) & (error < self.kernel.tol * self.scale)
            divisible[some[at_best[some]]] = False
            pieces.before[some] = error[some]
        again = (error > allowed) & divisible
        done = np.flatnonzero(~again)
        np.add.at(self.doubt, owners[done], (error * (error > allowed) * (depth > 0))[done])
        weights = self.rule.weights * ((high - low) / 2)[done, np.newaxis]
        x = self.basis.local(self.panels[owners[done]], u[done, 1:-1])
        if shortfall is not None:
            x += 2 * shortfall[done, 1:-1] / self.widths[owners[done], np.newaxis]
        moments = self._moments(owners[done], u[done, 1:-1], x, weights, values[done])
        self.finished.append((owners[done], moments))
        return np.asarray(again)

    def require_accuracy(self) -> None:
        # A narrow panel weighs little in the norm.
        in_norm = self.basis.root_mass[self.panels] / np.sqrt(np.ptp(self.basis.space.span))
        doubt = self.doubt * in_norm / self.importance
        if doubt.max() > self.kernel.tol * self.scale:
            worst = self.panels[np.argmax(doubt)]
            low, high = (self.basis.space.location(x[worst]) for x in self.basis.ends)
            raise ConvergenceError(
                f"the kernel cannot be integrated to tol = {self.kernel.tol:g} between {low:g} and "
                f"{high:g}: it is too singular or noisy there, or its integral diverges. If the "
                "integral exists, ask for a larger tol"
            )

    def result(self) -> Array:
        owners, moments = map(np.concatenate, zip(*self.finished, strict=True))
        order = np.argsort(owners, kind="stable")
        starts = np.searchsorted(owners[order], np.arange(len(self.panels)))
        return np.add.reduceat(moments[order], starts)

    def _values(self, owners: Array, u: Array) -> Array:
        values = self.sample(owners, self.basis.space.location(u))
        if not self.holds_density:
            return values
        relative = self.basis.space.density(u) / self.mean_density[owners, np.newaxis]
        for _, distances in self.basis.space.distances_to_singular_ends(u):
            relative[distances == 0] = np.nan
        with np.errstate(over="ignore", invalid="ignore"):
            return np.asarray(values * relative[..., np.newaxis])

    def _graded(self, pieces: _Pieces) -> graded.Graded:
        """By the rule that is graded towards the one end of each piece that is not plain."""
        backwards = pieces.kinds[:, 1] > 0
        start, stop = np.where(backwards[:, np.newaxis], pieces.ends[:, ::-1], pieces.ends).T
        u = start[:, np.newaxis] + np.outer(stop - start, graded.SAMPLES)
        values = self._values(pieces.owners, u).reshape(len(u), *graded.SAMPLES.shape, -1)
        resolution = spacing(start, start + self.basis.space.log) / np.abs(stop - start)
        exact = pieces.kinds.max(axis=1) == _SINGULAR
        where = ((u - start[:, None]) / (stop - start)[:, None]).reshape(values.shape[:3])
        found = graded.graded(values, where, resolution, exact, len(self.rule.nodes))
        found.values[backwards] = found.values[backwards, ::-1]
        return found

    def _moments(self, owners: Array, u: Array, x: Array, weights: Array, values: Array) -> Array:
        """Σ weights · density · values · φⱼ over the nodes `u` of each piece, at x in its panel."""
        basis, panels = self.basis, self.panels[owners]
        if not len(u):
            return np.zeros((0, basis.order, values.shape[2]))
        mean = self.mean_density[owners, np.newaxis]
        density = mean if self.holds_density else basis.space.density(u)
        weighted = values * (weights * density / basis.root_mass[panels, np.newaxis])[..., None]
        recurrence = basis.recurrence.of(panels)
        if self.kernel.compiled and values.shape[2] == 1:
            from opalg_backends.compiled.moments import moments  # imports numba

            return np.asarray(moments(x, weighted[..., 0], *recurrence, basis.order))[..., None]
        return np.asarray(recurrence.values(x, basis.order).swapaxes(0, 1) @ weighted)


def _split(basis: Panels, panels: Array, cuts: Array, singular: bool) -> _Pieces:
    """Each panel split at its cuts."""
    space = basis.space
    low, high = basis.low[panels, np.newaxis], basis.high[panels, np.newaxis]
    with np.errstate(all="ignore"):
        cuts = np.nan_to_num(space.coordinate(cuts), nan=-1e300)
    if singular:
        for end in space.span:  # no panel lies beyond an end, so there it is the cut that moves
            cuts = np.where(np.abs(cuts - end) < _TINY * spacing(end, end), end, cuts)
        low, high = (
            np.where(np.isin(edge, space.span), edge, _snapped(edge, cuts, high - low))
            for edge in (low, high)
        )
    edges = np.sort(np.hstack([low, cuts.clip(low, high), high]))
    owners, index = np.nonzero(np.diff(edges) > 0)
    ends = np.column_stack([edges[owners, index], edges[owners, index + 1]])
    kinds, reach = np.full(ends.shape, _PLAIN), np.zeros(ends.shape)
    if singular:
        points = np.hstack([cuts, np.tile(space.span, (len(cuts), 1))])[owners, np.newaxis]
        gaps = np.abs(ends[..., np.newaxis] - points)
        clearance = np.where(gaps > 0, gaps, np.ptp(space.span)).min(axis=2)
        kinds[clearance < np.diff(ends) / 32] = _NEAR_SINGULAR
        kinds[(gaps == 0).any(axis=2)] = _SINGULAR
        # A series is geometric only well below the distance to the next singular point.
        reach = clearance * np.where(kinds == _SINGULAR, 1e3, 1e7)
    return _Pieces(owners, ends, kinds, reach, np.full(len(owners), np.inf))


def _snapped(edge: Array, cuts: Array, width: Array) -> Array:
    """An edge that misses a cut by a sliver moves to it, in the panels on both of its sides."""
    options = np.hstack([cuts, edge + width])
    nearest = np.take_along_axis(options, np.abs(options - edge).argmin(1, keepdims=True), 1)
    near = np.abs(nearest - edge) < np.minimum(SLIVER * spacing(edge, edge), 1e-5 * width)
    return np.where(near, nearest, edge)


def _repair(values: Array, tiny: Array, locations: Array) -> None:
    """Forgive the values that are not finite only because a sample fell on a singular line."""
    bad = ~np.isfinite(values)
    if not bad.any():
        return
    hopeless = bad[:, 1:-1].any(axis=2).sum(axis=1) * ~tiny > 2
    if hopeless.any():
        piece, node, _ = np.argwhere(bad & hopeless[:, np.newaxis, np.newaxis])[0]
        raise DataError(
            f"the kernel is {values[piece, node, 0]} at s = {locations[piece, node]:g}; "
            "it must be finite on its whole domain, but for a line"
        )
    values[bad] = 0
