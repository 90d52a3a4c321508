"""Adaptive quadrature of many integrands at once, each against the modes of one panel."""

from collections.abc import Callable

import numpy as np

from opalg.arrays import Array, blocks
from opalg.discrete import BoundKernel
from opalg.discrete.gauss import checked_rule, spacing
from opalg.errors import ConvergenceError, DataError
from opalg_backends.panels.basis import PROBE_INSET, PanelBasis

_MAX_PIECES = 512
_MAX_DEPTH = 100
_SAMPLES_AT_ONCE = 1 << 15


def integrate(
    sample: Callable[[Array, Array], Array],
    basis: PanelBasis,
    panels: Array,
    cuts: Array,
    kernel: BoundKernel,
    scale: float,
    slack: float = 1.0,
) -> Array:
    """∫ fᵢ(s) φⱼ(s) dμ(s) over panels[i], for each mode j. The axes are (i, j, component).

    `sample(i, s)` gives the integrands numbered `i` at a row of locations each, with the axes
    (i, location, component). Integrand i is split at the locations cuts[i], and then bisected
    until its error is small against `scale`, a typical size of the kernel.
    """
    rule = checked_rule(basis.order + (12 if basis.space.weight else 8), PROBE_INSET)
    widths = (basis.high - basis.low)[panels]
    importance = basis.root_mass[panels] / np.sqrt(widths)
    owners, low, high = _pieces(basis, panels, cuts)
    spent, doubt = np.zeros((2, len(panels)))
    finished: list[tuple[Array, Array]] = []
    for depth in range(_MAX_DEPTH + 1):
        spent += np.bincount(owners, minlength=len(panels))
        again = np.zeros(len(owners), dtype=bool)
        for block in blocks(len(owners), _SAMPLES_AT_ONCE // len(rule.nodes)):
            owner, left, right = owners[block], low[block], high[block]
            u = rule.samples(left, right)
            values = sample(owner, basis.space.location(u))
            tiny = right - left < 512 * spacing(left, right)
            _repair(values, tiny, basis.space.location(u))
            share = importance[owner] * (right - left) / widths[owner]
            mass = np.abs(values[:, 1:-1]).max(axis=2).mean(axis=1) * share
            scale = max(scale, mass.max())
            # In a piece as small as rounding the samples mean nothing, and all of it is in doubt.
            error = np.where(tiny, mass, rule.misfit(values, left, right) * share)
            rough = error > slack * kernel.accuracy * scale
            again[block] = rough & ~tiny & (spent[owner] < _MAX_PIECES) & (depth < _MAX_DEPTH)
            done = np.flatnonzero(~again[block])
            np.add.at(doubt, owner[done], (error * rough * (depth > 0))[done])
            weights = rule.weights * ((right - left) / 2)[done, np.newaxis]
            moments = _moments(
                basis, panels[owner[done]], u[done, 1:-1], weights, values[done, 1:-1], kernel
            )
            finished.append((owner[done], moments))
        if not again.any():
            break
        middle = (low[again] + high[again]) / 2
        owners = np.tile(owners[again], 2)
        low, high = np.concatenate([low[again], middle]), np.concatenate([middle, high[again]])
    doubt *= np.sqrt(widths / np.ptp(basis.edges))  # a narrow panel weighs little in the norm
    if doubt.max() > kernel.tol * scale:
        worst = panels[np.argmax(doubt)]
        ends = basis.space.location(basis.edges[worst : worst + 2])
        raise ConvergenceError(
            f"the kernel cannot be integrated to tol = {kernel.tol:g} between {ends[0]:g} and "
            f"{ends[1]:g}: it is singular or noisy there. If the integral exists, ask for a "
            "larger tol"
        )
    owners, moments = map(np.concatenate, zip(*finished, strict=True))
    order = np.argsort(owners, kind="stable")
    starts = np.searchsorted(owners[order], np.arange(len(panels)))
    return np.add.reduceat(moments[order], starts)


def _pieces(basis: PanelBasis, panels: Array, cuts: Array) -> tuple[Array, Array, Array]:
    """Each panel split at its cuts: the number of the integrand, and the ends of each piece."""
    low, high = basis.low[panels, np.newaxis], basis.high[panels, np.newaxis]
    inside = basis.space.coordinate(cuts.clip(basis.space.a, basis.space.b)).clip(low, high)
    ends = np.sort(np.hstack([low, inside, high]))
    owners, index = np.nonzero(np.diff(ends) > 0)
    return owners, ends[owners, index], ends[owners, index + 1]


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


def _moments(
    basis: PanelBasis, panels: Array, u: Array, weights: Array, values: Array, kernel: BoundKernel
) -> Array:
    """Σ weights · density · values · φⱼ over the nodes `u` of each piece."""
    weights = weights * basis.space.density(u) / basis.root_mass[panels, np.newaxis]
    weighted = values * weights[..., np.newaxis]
    x, recurrence = basis.local(panels, u), basis.recurrence.of(panels)
    if kernel.compiled and values.shape[2] == 1:
        from opalg_backends.compiled.moments import moments  # imports numba

        return np.asarray(moments(x, weighted[..., 0], *recurrence, basis.order))[..., np.newaxis]
    if not len(x):
        return np.zeros((0, basis.order, values.shape[2]))
    return np.asarray(recurrence.values(x, basis.order).swapaxes(0, 1) @ weighted)
