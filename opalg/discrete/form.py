"""A problem min ‖F β + T z − y‖² + α ‖z‖², with β free, as a rule for α sees it."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from opalg.arrays import Array, split_by
from opalg.discrete.linalg import solve_triangular
from opalg.discrete.maps import as_dense
from opalg.errors import IllPosedError

WELL_CONDITIONED = 1e3


class Summary(NamedTuple):
    """All that a rule for α needs. `Form` explains the numbers; `free` counts the free columns.

    `knows_noise` says that the noise has the variance 1, and `is_function` that the readings are
    the coordinates of a function, of which a finer basis would have more. Where the noise
    is correlated, `gains` are the squared sizes of the singular vectors' images before whitening.
    `is_shifted` says that its covariance was singular, so that many directions show no noise.
    """

    spectrum: Array
    projections: Array
    multiplicity: Array
    remainder: float
    count: int  # type: ignore[assignment]
    free: int
    knows_noise: bool = False
    is_function: bool = False
    gains: Array | None = None
    is_shifted: bool = False

    @property
    def readings(self) -> int:
        return self.count + self.free

    @property
    def has_traces(self) -> bool:
        return bool(self.multiplicity.any()) or not len(self.spectrum)

    @property
    def is_flat(self) -> bool:
        """Whether the data have no direction that shows noise clearly apart from signal."""
        if self.multiplicity.sum() < self.count - 0.5:
            return False
        logs = np.log(self.spectrum)
        spread = (logs - np.average(logs, weights=self.multiplicity)) ** 2
        return bool(self.multiplicity @ spread < 16)


# From eigenvalues and the data along them, to the solution along the right singular vectors.
Solver: TypeAlias = Callable[[Array, Array], Array]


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
    gains: Array | None = None
    is_shifted = False
    _coupling: Array
    """The penalized columns, along the image of the free ones."""

    def __init__(
        self, blocks: Sequence[Any], free: Sequence[bool], data: Array, count: int
    ) -> None:
        self.sizes = [block.shape[1] for block in blocks]
        self.free = np.array(free, dtype=bool).repeat(self.sizes)
        columns = [as_dense(block) for block, own in zip(blocks, free, strict=True) if own]
        self._image, self._triangle = _factor_free(columns, len(data))
        self._free_data = self._image.T @ data
        self.count = count - self._image.shape[1]

    @abstractmethod
    def solution(self, solver: Solver) -> Array:
        """The solution that `solver` gives for the penalized part."""

    @abstractmethod
    def _take(self, data: Array) -> None:
        """Set what depends on the data, from which the image of F has been projected out."""

    def with_data(self, data: Array) -> Self:
        """The same operator, with whatever has been factored, and other data."""
        form = copy.copy(self)
        form._free_data = self._image.T @ data
        form._take(self._without_free(data))
        return form

    @property
    def summary(self) -> Summary:
        numbers = self.spectrum, self.projections, self.multiplicity, self.remainder
        free = len(self._triangle)
        return Summary(*numbers, self.count, free, gains=self.gains, is_shifted=self.is_shifted)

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
        if not self._image.size:
            return columns
        along = self._image.T @ columns
        # NumPy's product is slow where the inner size is 1, as for the constant of an image.
        fitted: Array = self._image * along if along.shape == (1, 1) else self._image @ along
        return columns - fitted

    def _join(self, fitted_by_free: Array, z: Array) -> Array:
        if not self._image.size:
            return z
        solution = np.empty((len(self.free), *z.shape[1:]))
        solution[~self.free] = z
        solution[self.free] = solve_triangular(self._triangle, fitted_by_free)
        return solution


def _factor_free(blocks: list[Array], height: int) -> tuple[Array, Array]:
    if not any(block.size for block in blocks):
        return np.empty((height, 0)), np.empty((0, 0))
    columns = np.hstack(blocks)
    image, triangle = np.linalg.qr(columns)
    lengths = np.linalg.norm(columns, axis=0)
    if len(triangle) < len(lengths) or (np.abs(triangle.diagonal()) <= 1e-11 * lengths).any():
        raise IllPosedError(
            "the data do not determine the part of the unknowns that has no penalty or a flat "
            "prior; drop the redundant columns, or give them a penalty or a prior"
        )
    return image, triangle
