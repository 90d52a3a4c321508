"""Maps that make the noise in some readings white."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from opalg import interruptible
from opalg.arrays import Array
from opalg.caching import cached_property
from opalg.discrete import maps
from opalg.discrete.basis import ALL, Rows
from opalg.discrete.linalg import adjoint_of, positive_spectrum, require_positive
from opalg.errors import DataError
from opalg.spaces import Points

_SINGULAR = 1e-12
_SHIFT_WHERE_SINGULAR = 1e-8


class Whitener(ABC):
    """Maps coordinates with some noise to coordinates with white noise of variance 1.

    `std` is that of each coordinate, `log_det` that of the noise's covariance, and `alpha`
    what was added to its spectrum.
    """

    std: Array
    log_det: float
    alpha: float = 0.0

    @abstractmethod
    def __call__(self, block: Array, rows: Rows) -> Array:
        """Whiten a block that holds these `rows` of some columns."""

    def as_map(self) -> Any:
        """The whole of it, as a `LinearOperator`."""
        raise NotImplementedError

    def regroup(self, blocks: Iterator[slice]) -> Iterator[Rows]:
        """The rows to take together, given blocks of a convenient size."""
        return blocks


class Independent(Whitener):
    """Each coordinate has its own standard deviation."""

    def __init__(self, std: Array, alpha: float = 0.0) -> None:
        self.std = np.hypot(std, np.sqrt(alpha)) if alpha else std
        if not (self.std > 0).all():
            raise DataError("noise_std must be positive; for exact data give a tiny value")
        self.alpha = alpha

    @cached_property
    def log_det(self) -> float:  # type: ignore[override]
        return 2 * float(np.log(self.std).sum())

    def __call__(self, block: Array, rows: Rows) -> Array:
        return np.asarray(block / self.std[rows, np.newaxis])

    def as_map(self) -> Any:
        return maps.diagonal(1 / self.std)


class White(Independent):
    """The noise is white already, so that nothing need be copied."""

    def __call__(self, block: Array, rows: Rows) -> Array:
        return block


class Exponential(Whitener):
    """Correlation exp(−|t − s|/length): in order of t, each reading depends on the last alone."""

    def __init__(self, points: Points, std: Array, length: float) -> None:
        t, self.std, self.order = points.t, std, points.order
        gaps = np.empty(len(t))
        gaps[self.order] = np.diff(t[self.order], prepend=-np.inf) / length
        self.memory, self.innovation = np.exp(-gaps), np.sqrt(-np.expm1(-2 * gaps))
        self.log_det = 2 * float(np.log(std * self.innovation).sum())

    def regroup(self, blocks: Iterator[slice]) -> Iterator[Rows]:
        # Each block starts with the reading before it. The very first has no memory of it.
        shifted = np.concatenate([self.order[:1], self.order])
        return (np.append(shifted[:-1][block][0], self.order[block]) for block in blocks)

    def __call__(self, block: Array, rows: Rows) -> Array:
        block = block / self.std[rows, np.newaxis]
        memory, innovation = (x[rows][1:, np.newaxis] for x in (self.memory, self.innovation))
        return np.asarray((block[1:] - memory * block[:-1]) / innovation)


class Correlated(Whitener):
    """Any covariance. One that has no inverse is shifted by 1e-8 of its norm, unless α is given."""

    def __init__(self, covariance: Array, alpha: float, compact: bool) -> None:
        require_positive(covariance, "noise_cov", 1e-9)
        if not covariance.any() and not alpha:
            raise DataError("noise_cov must not be zero; for exact data give a tiny noise_std")
        self.alpha = alpha
        variances = covariance.diagonal().real
        # The coordinates of a function have no units of their own.
        self.std = np.sqrt(np.where(compact | (variances <= 0), variances.max() or 1, variances))
        if alpha or not compact:
            self._factor(covariance)
        if not alpha and (compact or self._is_singular):
            self.alpha = _SHIFT_WHERE_SINGULAR * float(interruptible.eigvalsh(covariance)[-1])
            self._factor(covariance)

    def _factor(self, covariance: Array) -> None:
        shifted = covariance + self.alpha * np.eye(len(covariance))
        # The correlation matrix is what is factored, as readings may differ in their units.
        std = np.sqrt(shifted.diagonal().real.clip(np.finfo(float).tiny))
        values, vectors = positive_spectrum(shifted / std / std[:, np.newaxis])
        self._is_singular = values[0] <= _SINGULAR * values[-1]
        values = np.maximum(values, self.alpha / std.max() ** 2 or _SINGULAR)
        self.matrix = adjoint_of(vectors / np.sqrt(values)) / std
        self.log_det = float(np.log(values).sum() + 2 * np.log(std).sum())

    def regroup(self, blocks: Iterator[slice]) -> Iterator[Rows]:
        return iter([ALL])

    def __call__(self, block: Array, rows: Rows) -> Array:
        return np.asarray(interruptible.matmul(self.matrix, block))

    def as_map(self) -> Any:
        return maps.as_map(self.matrix)
