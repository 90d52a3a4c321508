"""A problem min ‖F β + T z − y‖² + α ‖z‖², with β free, as a rule for α sees it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opalg.arrays import Array, split_by
from opalg.discrete.linalg import solve_triangular
from opalg.discrete.maps import as_dense
from opalg.errors import IllPosedError

WELL_CONDITIONED = 1e3


class Form(ABC):
    """The spectrum of T*T once the image of F is projected out of T and out of y.

    The columns come in `blocks`, each of which is `free` or penalized; solutions are in the
    same order. `spectrum` holds eigenvalues, largest first, each of which stands for
    `multiplicity` of them. `projections` are the sizes of the data along them, and `remainder`
    the squared norm of the rest of the data. `count` is the number of readings, less one for each
    free column.
    """

    spectrum: Array
    multiplicity: Array
    projections: Array
    remainder: float
    _coupling: Array
    """The penalized columns, along the image of the free ones."""

    def __init__(
        self, blocks: Sequence[Any], free: Sequence[bool], data: Array, count: int
    ) -> None:
        self.sizes = [block.shape[1] for block in blocks]
        self.free = np.repeat(free, self.sizes).astype(bool)
        columns = [as_dense(block) for block, own in zip(blocks, free, strict=True) if own]
        self._image, self._triangle = _factor_free(np.hstack([np.empty((len(data), 0)), *columns]))
        self._free_data = self._image.T @ data
        self.count = count - self._image.shape[1]

    @abstractmethod
    def solution(self, q: Callable[[Array], Array]) -> Array:
        """The solution in which q(λ) stands for 1/λ."""

    @abstractmethod
    def is_well_conditioned(self) -> bool:
        """Whether T has full column rank, and a condition of at most `WELL_CONDITIONED`."""

    def split(self, solution: Array) -> list[Array]:
        """The rows of a solution that belong to each block."""
        return split_by(solution, self.sizes)

    def completed(self, z: Array) -> Array:
        """`z` with the free coefficients that fit best beside it."""
        return self._join(self._free_data - self._coupling @ z, z)

    def misfit(self, ratios: Array) -> Array:
        """The minimum of the objective at each α in `ratios`."""
        kept = ratios[:, np.newaxis] / (ratios[:, np.newaxis] + self.spectrum)
        return np.asarray(kept @ self.projections**2 + self.remainder)

    def complexity(self, ratios: Array) -> Array:
        """log det(I + TT*/α) + log det F*F at each α in `ratios`."""
        free = 2 * np.log(np.abs(self._triangle.diagonal())).sum()
        return np.asarray(
            np.log1p(self.spectrum / ratios[:, np.newaxis]) @ self.multiplicity + free
        )

    def _without_free(self, columns: Array) -> Array:
        return columns - self._image @ (self._image.T @ columns) if self.free.any() else columns

    def _join(self, fitted_by_free: Array, z: Array) -> Array:
        solution = np.empty((len(self.free), *z.shape[1:]))
        solution[~self.free] = z
        if self.free.any():
            solution[self.free] = solve_triangular(self._triangle, fitted_by_free)
        return solution


def _factor_free(columns: Array) -> tuple[Array, Array]:
    if not columns.size:
        return columns, np.empty((0, 0))
    image, triangle = np.linalg.qr(columns)
    lengths = np.linalg.norm(columns, axis=0)
    if len(triangle) < len(lengths) or (np.abs(triangle.diagonal()) <= 1e-11 * lengths).any():
        raise IllPosedError(
            "the data do not determine the part of the unknowns that has no penalty or a flat "
            "prior; drop the redundant columns, or give them a penalty or a prior"
        )
    return image, triangle
