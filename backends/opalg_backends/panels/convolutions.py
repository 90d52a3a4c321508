"""Galerkin's matrix of a convolution between equal panels, applied in time n log n.

Its entries are integrals of the response, and not samples of it, so a kink or a singularity in
the response costs no digits.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from opalg.arrays import Array
from opalg.discrete import Basis, BoundKernel, FiniteBasis
from opalg.discrete.basis import ALL
from opalg.discrete.maps import toeplitz
from opalg.discrete.structured import SMALL
from opalg.spaces import L2, Points
from opalg_backends.panels import lags
from opalg_backends.panels.assembly import assemble, is_toeplitz
from opalg_backends.panels.basis import PanelBasis
from opalg_backends.panels.mesh import Mesh

_WORTH_COMPILING = 100_000  # cells


def by_fft(kernel: BoundKernel, rows: Basis | FiniteBasis, columns: Basis) -> Any:
    """None unless the matrix is large, and each diagonal of its blocks repeats one block."""
    if not (isinstance(rows, PanelBasis) and rows is columns and rows.size**2 > SMALL):
        return None
    return _of_panels(kernel, rows) if is_toeplitz(kernel, rows, rows) else None


def _of_panels(kernel: BoundKernel, basis: PanelBasis) -> Any:
    count, order = basis.panels, basis.order
    step = np.ptp(basis.edges) / count
    found = response(kernel, step * np.arange(-count, count + 1), 2 * order, nodal=False)
    means = found[::-1] * (np.sqrt(step) * (-1) ** np.arange(2 * order))  # of g(u), not g(−u)
    before, _, after = np.split(lags.overlaps(1.0, order, order), 3)
    table = (means[:-1] @ before + means[1:] @ after).reshape(-1, order, order)
    return basis.modes_map.H @ toeplitz(table, [count], [count], [1 - count]) @ basis.modes_map


def response(kernel: BoundKernel, edges: Array, order: int, nodal: bool) -> Array:
    """The coordinates of s ↦ k(0, s) in polynomials between the edges: a row for each cell."""
    once = replace(kernel, compiled=kernel.compiled and len(edges) > _WORTH_COMPILING)
    cells = PanelBasis(L2(edges[0], edges[-1]), Mesh(edges, order), 0 if nodal else 2, nodal)
    return assemble(once, FiniteBasis(Points([0]), ALL), cells).reshape(-1, order)
