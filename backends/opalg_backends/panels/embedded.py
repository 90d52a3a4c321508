"""Bases that lie within piecewise polynomials, and borrow their integrals."""

from abc import abstractmethod
from typing import Any

import numpy as np

from opalg.arrays import Array
from opalg.discrete import Basis, BoundKernel, FiniteBasis
from opalg.discrete.lowering import MAX_ENTRIES
from opalg.errors import LimitError
from opalg_backends.panels import assembly
from opalg_backends.panels.basis import PanelBasis

_AT_ONCE = 1 << 21  # entries


class Embedded(Basis):
    """Functions that are combinations of those of `panels`, to rounding."""

    @property
    @abstractmethod
    def panels(self) -> PanelBasis: ...

    @property
    @abstractmethod
    def embedding(self) -> Any:
        """The coordinates of each function in `panels`, as a column. It may be sparse."""


def assemble(kernel: BoundKernel, rows: Basis | FiniteBasis, columns: Basis) -> Array:
    """The matrix between bases that are panels, or are embedded in panels."""
    down = rows.panels if isinstance(rows, Embedded) else rows
    across = columns.panels if isinstance(columns, Embedded) else columns
    if isinstance(rows, FiniteBasis) and rows.size > 1 and rows.size * across.size > _AT_ONCE:
        halves = np.array_split(np.arange(rows.space.size)[rows.rows], 2)
        return np.vstack(
            [assemble(kernel, FiniteBasis(rows.space, own), columns) for own in halves]
        )
    if down.size * across.size > MAX_ENTRIES:
        raise LimitError(f"integrating in this basis needs more than {MAX_ENTRIES:,} entries")
    matrix = assembly.assemble(kernel, down, across)
    if isinstance(columns, Embedded):
        matrix = matrix @ columns.embedding
    return np.asarray(rows.embedding.T @ matrix) if isinstance(rows, Embedded) else matrix
