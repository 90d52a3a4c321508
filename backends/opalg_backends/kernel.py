"""Nyström's method with no stored matrix."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import scipy

from opalg.algebra.operators import Integral, Operator, Radon
from opalg.algebra.traversal import walk
from opalg.arrays import Array, blocks
from opalg.discrete import Basis, BoundKernel, FiniteBasis
from opalg.discrete.integral_maps import by_sums
from opalg.discrete.maps import Map, as_map, diagonal
from opalg.discrete.structured import SMALL, WORTH_STORING
from opalg.spaces import Box, Finite
from opalg_backends.panels.assembly import Rows, panel_rows, point_rows
from opalg_backends.panels.basis import PanelBasis
from opalg_backends.quadrature import Quadrature

_ENTRIES_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Kernel(Quadrature):
    """The nodes of `Quadrature`, or given points, with the kernel evaluated whenever it is applied.

    Sums are fused and threaded, and only the blocks beside a kink are stored. Equations and
    spectra are then found by Krylov methods. Up to a million entries, a matrix is built anyway.

    (Kf)(tᵢ) = Σⱼ k(tᵢ, sⱼ) wⱼ f(sⱼ).

    Examples:
        >>> K = oa.integral(np.minimum, oa.L2(0, 1))
        >>> print(f"{oa.eig(K, 1, backend=oa.Kernel()).values[0] * np.pi**2:.4f}")
        4.0000
    """

    is_matrix_free: ClassVar[bool] = True

    def implicit(self, kernel: BoundKernel, rows: Basis | FiniteBasis, columns: Basis) -> Any:
        if rows.size * columns.size <= SMALL:
            return None
        if found := super().implicit(kernel, rows, columns):
            return found
        assert isinstance(columns, PanelBasis)
        if isinstance(rows, FiniteBasis):
            return (
                diagonal(rows.root_weights) @ _in_modes(kernel, rows, columns) @ columns.modes_map
            )
        assert isinstance(rows, PanelBasis)
        return rows.modes_map.H @ _in_modes(kernel, rows, columns) @ columns.modes_map

    def cost(self, expression: Operator) -> float:
        return 0.5 if any(map(_is_too_large_to_store, walk(expression))) else 2.5


def _is_too_large_to_store(node: Operator) -> bool:
    X, Y = node.domain, node.codomain
    if not isinstance(node, Integral | Radon):
        return False
    if isinstance(X, Finite) and isinstance(Y, Finite):
        return X.size * Y.size > WORTH_STORING
    return isinstance(X, Box) or isinstance(Y, Box)


def _in_modes(kernel: BoundKernel, rows: PanelBasis | FiniteBasis, columns: PanelBasis) -> Any:
    """Gauss's rule in the blocks where it is right, plus the stored blocks where it is not."""
    if isinstance(rows, PanelBasis):
        t, left, height = rows.samples[:, 1:-1].ravel(), _analysis(rows), rows.order
    else:
        t, left, height = rows.locations, diagonal(np.ones(rows.size)), 1
    s, width = columns.samples[:, 1:-1].ravel(), columns.order
    down, across, exact = [], [], []
    steps = list(blocks(len(t) // height, _ENTRIES_AT_ONCE // (height * len(s))))
    for step in steps:
        found = _rows(kernel, rows, step, columns)
        down.append(found.down)
        across.append(found.across)
        exact.append(found.exact.reshape(-1, height, width))
    if not any(map(len, down)):
        return left @ by_sums(kernel, t, s) @ _analysis(columns).H

    def tiles() -> Any:
        for step, *places in zip(steps, down, across, strict=True):
            own = slice(step.start * height, step.stop * height)
            table = kernel.table(t[own], s)
            table.reshape(-1, height, columns.panels, width)[places[0], :, places[1]] = 0
            yield own, table

    def forward(x: Array) -> Array:
        return np.concatenate([table @ x for _, table in tiles()])

    def backward(y: Array) -> Array:
        return np.asarray(sum(table.conj().T @ y[own] for own, table in tiles()))

    data = np.concatenate(exact)
    block_rows = np.concatenate([step.start + own for step, own in zip(steps, down, strict=True)])
    pointers = np.searchsorted(block_rows, np.arange(len(t) // height + 1))
    stored = scipy.sparse.bsr_array((data, np.concatenate(across), pointers), (len(t), len(s)))
    smooth = Map((len(t), len(s)), data.dtype, forward, backward)
    return left @ smooth @ _analysis(columns).H + as_map(stored.tocsr())


def _rows(
    kernel: BoundKernel, rows: PanelBasis | FiniteBasis, step: slice, columns: PanelBasis
) -> Rows:
    if isinstance(rows, PanelBasis):
        return panel_rows(kernel, rows, np.arange(rows.panels)[step], columns)
    return point_rows(kernel, rows.locations[step], columns)


def _analysis(basis: PanelBasis) -> Any:
    """From values at the nodes to the coefficients of the modes."""
    data = basis.reference.analysis.swapaxes(1, 2) * basis.root_mass[:, np.newaxis, np.newaxis]
    indices = np.arange(basis.panels + 1)
    return as_map(scipy.sparse.bsr_array((data, indices[:-1], indices)).tocsr())
