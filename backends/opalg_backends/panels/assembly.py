"""The matrix of a kernel between panel bases.

The kernel is sampled at the Gauss nodes of every panel. That settles each block in which it
is smooth. Blocks that a kink crosses, or that the nodes do not resolve, are integrated again.
"""

import numpy as np

from opalg.arrays import EPSILON, Array, blocks
from opalg.discrete import Basis, BoundKernel, FiniteBasis
from opalg.kernels.features import DIAGONAL, Line
from opalg_backends.panels.adaptive import integrate
from opalg_backends.panels.basis import PanelBasis

_SAMPLES_AT_ONCE = 1 << 17
_BLOCKS_AT_ONCE = 64


def assemble(kernel: BoundKernel, rows: Basis | FiniteBasis, columns: Basis) -> Array:
    """The matrix in the coordinates of the two bases."""
    assert isinstance(columns, PanelBasis)
    if isinstance(rows, FiniteBasis):
        modes = _at_points(kernel, rows.locations, columns)
        return np.asarray(columns.from_modes(modes) * rows.root_weights[:, np.newaxis])
    assert isinstance(rows, PanelBasis)
    modes = columns.from_modes(_between_panels(kernel, rows, columns))
    return rows.from_modes(modes.transpose(2, 0, 1)).T


def _at_points(kernel: BoundKernel, t: Array, columns: PanelBasis) -> Array:
    """∫ k(t, s) φ(s) dμ(s), with the axes (t, panel, mode)."""
    steps = blocks(len(t), _SAMPLES_AT_ONCE // columns.samples.size)
    parts = [_sample(kernel, t[block], columns) for block in steps]
    modes, misfit = map(np.concatenate, zip(*parts, strict=True))
    scale = _scale(modes / columns.root_mass[:, np.newaxis] * _importance(columns)[:, np.newaxis])
    redo = ~(misfit * _importance(columns) <= max(kernel.accuracy, 32 * EPSILON) * scale)
    redo |= _crossed(kernel.lines, t, t, columns)
    points, panels = np.nonzero(redo)
    if len(points):
        exact = _inner(kernel, t[points], columns, panels, scale)
        modes = modes.astype(np.result_type(modes, exact), copy=False)
        modes[points, panels] = exact
    return modes


def _between_panels(kernel: BoundKernel, rows: PanelBasis, columns: PanelBasis) -> Array:
    """∬ ψ(t) k(t, s) φ(s), with the axes (row panel, row mode, column panel, column mode)."""
    count = rows.panels
    uniform = np.ptp(rows.high - rows.low) <= 1e-13 * (rows.high[0] - rows.low[0]) * count
    if not (rows is columns and count > 2 and uniform and _is_shift_invariant(kernel, rows)):
        return _block_rows(kernel, rows, np.arange(count), columns)
    # The matrix is block Toeplitz: its first and last block rows hold every block.
    first, last = _block_rows(kernel, rows, np.array([0, count - 1]), columns)
    diagonals = np.concatenate([last[:, :-1], first], axis=1)
    return np.stack([diagonals[:, start : start + count] for start in range(count)[::-1]])


def _block_rows(kernel: BoundKernel, rows: PanelBasis, panels: Array, columns: PanelBasis) -> Array:
    """The blocks in some row panels."""
    steps = blocks(len(panels), _SAMPLES_AT_ONCE // (rows.samples.shape[1] * columns.samples.size))
    parts = [_sample_blocks(kernel, rows, panels[block], columns) for block in steps]
    modes, misfit = map(np.concatenate, zip(*parts, strict=True))
    importance = np.outer(_importance(rows)[panels], _importance(columns))
    masses = np.outer(rows.root_mass[panels], columns.root_mass)
    scale = _scale(modes * (importance / masses)[:, np.newaxis, :, np.newaxis])
    redo = ~(misfit * importance <= max(kernel.accuracy, 32 * EPSILON) * scale)
    start, stop = (rows.space.location(side[panels]) for side in (rows.low, rows.high))
    found, across = np.nonzero(redo | _crossed(kernel.lines, start, stop, columns))
    if not len(found):
        return modes
    down = panels[found]
    distinct, copies = _distinct_blocks(kernel, rows, down, columns, across)
    exact = np.concatenate(
        [
            _outer(kernel, rows, down[distinct[some]], columns, across[distinct[some]], scale)
            for some in blocks(len(distinct), _BLOCKS_AT_ONCE)
        ]
    )
    modes = modes.astype(np.result_type(modes, exact), copy=False)
    modes[found, :, across] = exact[copies]
    return modes


def _sample(kernel: BoundKernel, t: Array, columns: PanelBasis) -> tuple[Array, Array]:
    """By the Gauss rule of each panel: the integrals (t, panel, mode), and misfits (t, panel)."""
    values = kernel.table(t, columns.samples.ravel())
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
    inner, misfit = _sample(kernel, t.ravel(), columns)
    inner = inner.reshape(*t.shape, -1)
    shared = len(rows.reference.nodes) == 1
    analysis, check = (x if shared else x[panels] for x in rows.reference[1:])
    with np.errstate(invalid="ignore", over="ignore"):
        modes = (analysis * rows.root_mass[panels, None, None]).swapaxes(1, 2) @ inner[:, 1:-1]
        outer = np.abs(check.swapaxes(1, 2) @ inner).reshape(len(t), 2, columns.panels, -1)
    misfit = misfit.reshape(*t.shape, -1).max(axis=1)
    misfit = np.maximum(misfit, outer.max(axis=(1, 3)) / columns.root_mass)
    return modes.reshape(len(t), rows.order, columns.panels, -1), misfit


def _inner(
    kernel: BoundKernel, t: Array, columns: PanelBasis, panels: Array, scale: float
) -> Array:
    """∫ k(t[i], s) φ(s) dμ(s) over panels[i], with the axes (i, mode)."""
    lines = _cut_lines(kernel) if t.ndim == 1 else []  # none where t has several coordinates
    cuts = np.reshape([line.s_at(t) for line in lines], (len(lines), len(t))).T

    def sample(owners: Array, s: Array) -> Array:
        return kernel.table(t[owners], s)[..., np.newaxis]

    return integrate(sample, columns, panels, cuts, kernel, scale)[..., 0]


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
    cuts = np.array([line.swapped().s_at(s) for line in _cut_lines(kernel) for s in sides]).T
    # In these units an inner integral is as large as the kernel, which `scale` measures.
    units = (_importance(columns) / columns.root_mass)[across, np.newaxis, np.newaxis]

    def sample(owners: Array, t: Array) -> Array:
        panels = np.repeat(across[owners], t.shape[1])
        inner = _inner(kernel, t.ravel(), columns, panels, scale / _importance(rows).max())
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
    return kernel.stationary and not any(basis.space.weight or basis.space.log for basis in bases)


def _cut_lines(kernel: BoundKernel) -> list[Line]:
    """The slanting lines; whatever else is wrong with a kernel is likeliest on the diagonal."""
    return sorted(line for line in kernel.lines | {DIAGONAL} if line.a and line.b)


def _crossed(lines: frozenset[Line], start: Array, stop: Array, columns: PanelBasis) -> Array:
    """Whether a line meets each column panel while t runs from each `start` to its `stop`."""
    crossed = np.zeros((len(start), columns.panels), dtype=bool)
    edges = columns.space.location(columns.edges)
    for line in lines:
        if line.b:
            first, last = line.s_at(start[:, np.newaxis]), line.s_at(stop[:, np.newaxis])
            crossed |= (np.maximum(first, last) > edges[:-1]) & (
                np.minimum(first, last) < edges[1:]
            )
    return crossed


def _importance(basis: PanelBasis) -> Array:
    """The root of the mean density on each panel: how much an error there matters."""
    return np.asarray(basis.root_mass / np.sqrt(basis.high - basis.low))


def _scale(coefficients: Array) -> float:
    return float(np.abs(coefficients).max(initial=0, where=np.isfinite(coefficients)))
