"""The matrix of a kernel between panel bases.

The kernel is sampled at the Gauss nodes of every panel. That settles each block in which it
is smooth. Blocks that a kink crosses, or that the nodes do not resolve, are integrated again.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from opalg.arrays import EPSILON, Array, blocks
from opalg.discrete import Basis, BoundKernel, FiniteBasis
from opalg.discrete.gauss import unrounded
from opalg.kernels.features import DIAGONAL, Line
from opalg_backends.panels import lags
from opalg_backends.panels.adaptive import SLIVER, integrate
from opalg_backends.panels.basis import PanelBasis

_SAMPLES_AT_ONCE = 1 << 17
_BLOCKS_AT_ONCE = 64


def assemble(kernel: BoundKernel, rows: Basis | FiniteBasis, columns: Basis) -> Array:
    """The matrix in the coordinates of the two bases."""
    assert isinstance(columns, PanelBasis)
    if isinstance(rows, FiniteBasis):
        modes = point_rows(kernel, rows.locations, columns).corrected()
        return np.asarray(columns.from_modes(modes) * rows.root_weights[:, np.newaxis])
    assert isinstance(rows, PanelBasis)
    modes = columns.from_modes(_between_panels(kernel, rows, columns))
    return rows.from_modes(modes.transpose(2, 0, 1)).T


class Rows(NamedTuple):
    """Some rows by Gauss's rule, and the `exact` blocks at the places where that fails."""

    modes: Array
    down: Array
    across: Array
    exact: Array

    def corrected(self) -> Array:
        modes = self.modes.astype(np.result_type(self.modes, self.exact), copy=False)
        if len(self.down):
            modes[self.down, ..., self.across, :] = self.exact
        return modes


def point_rows(kernel: BoundKernel, t: Array, columns: PanelBasis) -> Rows:
    """∫ k(t, s) φ(s) dμ(s), with the axes (t, panel, mode)."""
    steps = blocks(len(t), _SAMPLES_AT_ONCE // columns.samples.size)
    parts = [_sample(kernel, t[block], columns) for block in steps]
    modes, misfit = map(np.concatenate, zip(*parts, strict=True))
    redo = _crossed(kernel, t, t, columns)
    sizes = modes / columns.root_mass[:, np.newaxis] * columns.importance(kernel)[:, np.newaxis]
    scale = _scale(sizes[~redo] if kernel.singular else sizes)
    redo |= ~(misfit * columns.importance(kernel) <= max(kernel.accuracy, 32 * EPSILON) * scale)
    points, panels = np.nonzero(redo)
    if not len(points):
        return Rows(modes, points, panels, np.empty(0))
    inner = lags.at_points if _is_shift_invariant(kernel, columns) else _inner
    return Rows(modes, points, panels, inner(kernel, t[points], columns, panels, scale))


def is_toeplitz(kernel: BoundKernel, rows: PanelBasis, columns: PanelBasis) -> bool:
    """Whether each diagonal of blocks repeats one block."""
    widths = rows.high - rows.low
    uniform = np.ptp(widths) <= 1e-13 * widths[0] * len(widths)
    return rows is columns and len(widths) > 2 and uniform and _is_shift_invariant(kernel, rows)


def _between_panels(kernel: BoundKernel, rows: PanelBasis, columns: PanelBasis) -> Array:
    """∬ ψ(t) k(t, s) φ(s), with the axes (row panel, row mode, column panel, column mode)."""
    count = rows.panels
    if not is_toeplitz(kernel, rows, columns):
        return panel_rows(kernel, rows, np.arange(count), columns).corrected()
    # The matrix is block Toeplitz: its first and last block rows hold every block.
    first, last = panel_rows(kernel, rows, np.array([0, count - 1]), columns).corrected()
    diagonals = np.concatenate([last[:, :-1], first], axis=1)
    return np.stack([diagonals[:, start : start + count] for start in range(count)[::-1]])


def panel_rows(kernel: BoundKernel, rows: PanelBasis, panels: Array, columns: PanelBasis) -> Rows:
    """The blocks in some row panels."""
    steps = blocks(len(panels), _SAMPLES_AT_ONCE // (rows.samples.shape[1] * columns.samples.size))
    parts = [_sample_blocks(kernel, rows, panels[block], columns) for block in steps]
    modes, misfit = map(np.concatenate, zip(*parts, strict=True))
    importance = np.outer(rows.importance(kernel)[panels], columns.importance(kernel))
    masses = np.outer(rows.root_mass[panels], columns.root_mass)
    start, stop = (rows.space.location(end[panels]) for end in rows.ends)
    redo = _crossed(kernel, start, stop, columns)
    sizes = modes.swapaxes(1, 2) * (importance / masses)[..., np.newaxis, np.newaxis]
    scale = _scale(sizes[~redo] if kernel.singular else sizes)
    redo |= ~(misfit * importance <= max(kernel.accuracy, 32 * EPSILON) * scale)
    found, across = np.nonzero(redo)
    if not len(found):
        return Rows(modes, found, across, np.empty(0))
    down = panels[found]
    distinct, copies = _distinct_blocks(kernel, rows, down, columns, across)
    outer = lags.between_panels if _is_shift_invariant(kernel, rows, columns) else _outer
    exact = [
        outer(kernel, rows, down[distinct[some]], columns, across[distinct[some]], scale)
        for some in blocks(len(distinct), _BLOCKS_AT_ONCE)
    ]
    return Rows(modes, found, across, np.concatenate(exact)[copies])


def _sample(kernel: BoundKernel, t: Array, columns: PanelBasis) -> tuple[Array, Array]:
    """By the Gauss rule of each panel: the integrals (t, panel, mode), and misfits (t, panel)."""
    shortfall = None if columns.shortfall is None else columns.shortfall.ravel()
    values = unrounded(partial(kernel.table, t), columns.samples.ravel(), shortfall, axis=1)
    values = values.reshape(len(t), *columns.samples.shape).swapaxes(0, 1)
    with np.errstate(invalid="ignore", over="ignore"):
        modes = values[..., 1:-1] @ (columns.reference.analysis * columns.root_mass[:, None, None])
        misfit = np.abs(values @ columns.reference.check)
    return modes.swapaxes(0, 1), np.maximum(misfit[..., 0], misfit[..., 1]).T


def _sample_blocks(
    kernel: BoundKernel, rows: PanelBasis, panels: Array, columns: PanelBasis
) -> tuple[Array, Array]:
    """By both Gauss rules: the blocks in some row panels, and the misfit of each block."""
    t = rows.samples[panels]
    misfits = []

    def along_s(at: Array) -> Array:
        modes, misfit = _sample(kernel, at.ravel(), columns)
        misfits.append(misfit)
        return modes.reshape(*t.shape, -1)

    inner = unrounded(along_s, t, None if rows.shortfall is None else rows.shortfall[panels])
    shared = len(rows.reference.nodes) == 1
    analysis, check = (x if shared else x[panels] for x in rows.reference[1:])
    with np.errstate(invalid="ignore", over="ignore"):
        modes = (analysis * rows.root_mass[panels, None, None]).swapaxes(1, 2) @ inner[:, 1:-1]
        outer = np.abs(check.swapaxes(1, 2) @ inner).reshape(len(t), 2, columns.panels, -1)
    misfit = misfits[0].reshape(*t.shape, -1).max(axis=1)
    misfit = np.maximum(misfit, outer.max(axis=(1, 3)) / columns.root_mass)
    return modes.reshape(len(t), rows.order, columns.panels, -1), misfit


def _inner(
    kernel: BoundKernel,
    t: Array,
    columns: PanelBasis,
    panels: Array,
    scale: float,
    slack: Array | None = None,
) -> Array:
    """∫ k(t[i], s) φ(s) dμ(s) over panels[i], with the axes (i, mode)."""
    paths = kernel.paths + [DIAGONAL] * (DIAGONAL not in kernel.lines)
    cuts = [path.s_at(t) for path in paths if t.ndim == 1]  # none where t has several coordinates

    def sample(owners: Array, s: Array) -> Array:
        return kernel.table(t[owners], s)[..., np.newaxis]

    rows = np.reshape(cuts, (len(cuts), len(t))).T
    if kernel.samples:
        rows = np.hstack([rows, t[:, np.newaxis] - kernel.samples.knots(0)])
    alone = slack is None  # or else the outer integral will see any noise that is left
    found = integrate(
        sample, columns, panels, rows, kernel, scale, 1 if slack is None else slack, alone
    )
    return found[..., 0]


def _outer(
    kernel: BoundKernel,
    rows: PanelBasis,
    down: Array,
    columns: PanelBasis,
    across: Array,
    scale: float,
) -> Array:
    """The blocks (down[i], across[i]), split where a line enters or leaves the column panel."""
    sides = [columns.space.location(side[across]) for side in (columns.low, columns.high)]
    span = [rows.space.location(end[down]) for end in rows.ends]
    straight = [line.swapped().s_at(s) for line in _cut_lines(kernel) for s in sides]
    bent = [bend.crossings(s, *span) for bend in kernel.bends for s in sides]
    cuts = np.column_stack([*straight, *bent])
    largest = rows.importance(kernel).max()
    # In these units an inner integral is as large as the kernel, which `scale` measures.
    units = (columns.importance(kernel) / columns.root_mass)[across, np.newaxis, np.newaxis]

    def sample(owners: Array, t: Array) -> Array:
        panels = np.repeat(across[owners], t.shape[1])
        slack = None
        if kernel.singular or any(columns.space.laws):  # nodes near a cut weigh little
            gaps = np.abs(t[..., np.newaxis] - cuts[owners, np.newaxis]).min(axis=2)
            shares = gaps / (span[1] - span[0])[owners, np.newaxis]
            shares **= 1 + min([0, *(law.exponent for law in rows.space.laws if law)])
            weights = (rows.importance(kernel) / largest)[down[owners], np.newaxis]
            slack = (1 / (10 * shares).clip(1e-8, 1) / weights).ravel()
        inner = _inner(kernel, t.ravel(), columns, panels, scale / largest, slack)
        return np.asarray(inner.reshape(*t.shape, -1) * units[owners])

    return np.asarray(integrate(sample, rows, down, cuts, kernel, scale, slack=30) / units)


def _distinct_blocks(
    kernel: BoundKernel, rows: PanelBasis, down: Array, columns: PanelBasis, across: Array
) -> tuple[Array, Array]:
    """Which blocks to integrate, and which of those each block equals.

    A kernel of t − s gives the same block to all pairs of panels that differ by a shift.
    """
    if not _is_shift_invariant(kernel, rows, columns):
        return np.arange(len(down)), np.arange(len(down))
    width = (rows.high - rows.low)[down]
    shape = [np.log(width), (columns.low[across] - rows.low[down]) / width]
    shape.append((columns.high[across] - rows.high[down]) / width)
    keys = np.round(np.array(shape).T * 2.0**40) + 0.0  # adding 0 turns −0 into 0
    _, distinct, copies = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    return distinct, copies.ravel()


def _is_shift_invariant(kernel: BoundKernel, *bases: PanelBasis) -> bool:
    return kernel.stationary and all(basis.space.is_uniform for basis in bases)


def _cut_lines(kernel: BoundKernel) -> list[Line]:
    """The slanting lines; whatever else is wrong with a kernel is likeliest on the diagonal."""
    return sorted(line for line in kernel.lines | {DIAGONAL} if line.a and line.b)


def _crossed(kernel: BoundKernel, start: Array, stop: Array, columns: PanelBasis) -> Array:
    """Whether a kink meets each column panel while t runs from each `start` to its `stop`."""
    crossed = np.zeros((len(start), columns.panels), dtype=bool)
    edges = columns.space.location(columns.edges)
    margin = SLIVER * EPSILON * np.abs(edges) * kernel.singular
    t = np.linspace(start, stop, 33 if kernel.bends else 2)
    paths = [path.s_at(t) for path in kernel.paths]
    if kernel.samples:
        knots = kernel.samples.knots(0)
        paths.append(np.array([start - knots[-1], stop - knots[0]]))
    for s in paths:
        first, last = s.min(axis=0)[:, np.newaxis], s.max(axis=0)[:, np.newaxis]
        crossed |= (last > (edges - margin)[:-1]) & (first < (edges + margin)[1:])
    return crossed


def _scale(coefficients: Array) -> float:
    return float(np.abs(coefficients).max(initial=0, where=np.isfinite(coefficients)))
