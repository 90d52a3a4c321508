"""Readings under noise that is partly white, and partly correlated over long distances.

The correlated part is taken as linear on each of some cells, through its values at two nodes. What
these lines leave is then white, so one pass over the readings serves every such correlation.
"""

from collections.abc import Sequence

import numpy as np
import scipy

from opalg.algebra.operators import Operator
from opalg.arrays import Array, blocks
from opalg.discrete.linalg import positive_spectrum, triangle_of
from opalg.discrete.lowering import Lowering
from opalg.discrete.noise import Correlation, Noise
from opalg.discrete.reduction import Reduced, real_rows, with_imaginary_twins
from opalg.spaces import Points

_FEWEST_CELLS = 150
_ENTRIES_AT_ONCE = 1 << 20


class Cells:
    """The rows of [A | data], as sums at the nodes and a triangle of what those leave."""

    def __init__(
        self,
        lowering: Lowering,
        operator: Operator,
        data: Array,
        noise: Noise,
        columns: Sequence[tuple[int, bool]],
    ) -> None:
        points = noise.space
        assert isinstance(points, Points)
        std, t = noise.deviations(lowering), points.t[points.order]
        # The unknown would be fitted to what it resolves within a cell.
        edges = _edges(t, max(_FEWEST_CELLS, *(size for size, _ in columns)))
        sizes = np.diff(edges)
        nodes, lines = _lines(t, edges)
        sums: list[Array] = []
        within: list[Array] = []
        entries = len(t) * lowering.size(operator.domain)
        for some in blocks(len(sizes), _ENTRIES_AT_ONCE * len(sizes) // entries):
            held = slice(edges[some.start], edges[some.stop])
            rows, own = points.order[held], lines[2 * some.start : 2 * some.stop, held]
            block = np.column_stack([lowering.matrix(operator, rows), data[rows]]) / std[rows, None]
            block = with_imaginary_twins(block, [*columns, (1, False)])
            sums.append(own @ block)
            within = [triangle_of(np.concatenate([*within, block - own.T @ sums[-1]]))]
        self._sums, (self._within,) = np.concatenate(sums), within
        self._nodes, self._root_weights = nodes, np.sqrt(sizes / 2).repeat(2)
        self._count, self._log_det = len(t), 2 * float(np.log(std).sum())
        self._spectra: dict[tuple[float, bool], tuple[Array, Array]] = {}

    def under(self, correlation: Correlation) -> Reduced:
        """The whitened readings."""
        values, sums = self._along_modes(correlation.length, correlation.is_smooth)
        white = correlation.white
        variances = white + (1 - white) * values
        rows = np.vstack([sums / np.sqrt(variances)[:, None], self._within / np.sqrt(white)])
        log_det = np.log(variances).sum() + (self._count - len(values)) * np.log(white)
        parts = 1 + np.iscomplexobj(rows)
        factor = triangle_of(real_rows(rows, parts > 1))
        log_det = parts * float(log_det + self._log_det)
        return Reduced(factor[:, :-1], factor[:, -1], parts * self._count, log_det)

    def _along_modes(self, length: float, is_smooth: bool) -> tuple[Array, Array]:
        """The eigenvalues of the correlated part, and the sums along its eigenvectors."""
        if (length, is_smooth) not in self._spectra:
            r = np.abs(np.subtract.outer(self._nodes, self._nodes)) / length
            shares = np.outer(self._root_weights, self._root_weights)
            values, vectors = positive_spectrum(shares * np.exp(-(r**2) / 2 if is_smooth else -r))
            self._spectra[length, is_smooth] = values, vectors.T @ self._sums
        return self._spectra[length, is_smooth]


def _lines(t: Array, edges: Array) -> tuple[Array, "scipy.sparse.csr_array"]:
    """The mean ∓ the sd of each cell, and as orthonormal rows the lines that vanish there."""
    sizes = np.diff(edges)
    cell, sides = np.arange(len(sizes)).repeat(sizes), np.array([-1, 1])
    centres = np.bincount(cell, t) / sizes
    spreads = np.sqrt(np.bincount(cell, (t - centres[cell]) ** 2) / sizes)
    z = (t - centres[cell]) / np.where(spreads > 0, spreads, 1)[cell]
    values = (1 + np.outer(z, sides)) / np.sqrt(2 * sizes[cell, None])
    places = (2 * cell[:, None] + [0, 1]).ravel(), np.arange(len(t)).repeat(2)
    nodes = centres[:, None] + np.outer(spreads, sides)
    return nodes.ravel(), scipy.sparse.csr_array((values.ravel(), places))


def _edges(t: Array, cells: int) -> Array:
    """Indices into the sorted locations. No cell is wide, and none holds many of them."""
    if len(t) <= 2 * cells:
        return np.append(np.arange(0, len(t), 2), len(t))  # a line through two readings is exact
    extent = (t - t[0]) / np.ptp(t) + np.linspace(0, 1, len(t))
    starts = np.searchsorted(extent, np.linspace(0, 2, cells, endpoint=False))
    return np.asarray([*np.unique(starts), len(t)])
