"""The noise of an equation, and the maps that make it white."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from opalg.algebra.fusion import prepare
from opalg.algebra.operators import Matrix, Operator, scaled
from opalg.algebra.structure import smooths
from opalg.arrays import Array, as_array, as_scalar, as_values, require_room
from opalg.caching import cached_property
from opalg.chunks import sample_of
from opalg.discrete import maps
from opalg.discrete.basis import ALL, Rows
from opalg.discrete.linalg import adjoint_of, positive_spectrum, require_positive
from opalg.discrete.lowering import MAX_ENTRIES, Lowering
from opalg.discrete.partitions import is_partitioned, not_by_rows
from opalg.errors import DataError, SpaceError
from opalg.spaces import Finite, Points, Space, finite_size, is_finite, require_match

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


class Dense(Whitener):
    """By a `matrix`, which takes all the rows at once."""

    matrix: Array

    def regroup(self, blocks: Iterator[slice]) -> Iterator[Rows]:
        return iter([ALL])

    def __call__(self, block: Array, rows: Rows) -> Array:
        return np.asarray(self.matrix @ block)

    def as_map(self) -> Any:
        return maps.as_map(self.matrix)

    def _from_spectrum(self, values: Array, vectors: Array, std: Array) -> None:
        """That of the correlation matrix."""
        self.matrix = adjoint_of(vectors / np.sqrt(values)) / std
        self.log_det = float(np.log(values).sum() + 2 * np.log(std).sum())


class PartlyWhite(Dense):
    def __init__(self, correlations: Array, std: Array, white: float) -> None:
        self.std, (values, vectors) = std, positive_spectrum(correlations)
        self._from_spectrum(white + (1 - white) * values, vectors, std)


class Correlation(NamedTuple):
    """exp(−r/length), or if it `is_smooth` exp(−r²/(2 length²)); but the share `white` has none."""

    length: float
    white: float = 0.0
    is_smooth: bool = False

    def whitener(self, points: Points, std: Array) -> Whitener:
        if not self.white:
            return Exponential(points, std, self.length)
        r = np.abs(np.subtract.outer(points.t, points.t)) / self.length
        return PartlyWhite(np.exp(-(r**2) / 2 if self.is_smooth else -r), std, self.white)


class Correlated(Dense):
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
            self.alpha = _SHIFT_WHERE_SINGULAR * float(np.linalg.eigvalsh(covariance)[-1])
            self._factor(covariance)

    def _factor(self, covariance: Array) -> None:
        shifted = covariance + self.alpha * np.eye(len(covariance))
        # The correlation matrix is what is factored, as readings may differ in their units.
        std = np.sqrt(shifted.diagonal().real.clip(np.finfo(float).tiny))
        values, vectors = positive_spectrum(shifted / std / std[:, np.newaxis])
        self._is_singular = values[0] <= _SINGULAR * values[-1]
        values = np.maximum(values, self.alpha / std.max() ** 2 or _SINGULAR)
        self._from_spectrum(values, vectors, std)


class Deferred(Whitener):
    """For readings that Dask holds. Each block of them gets a whitener of its own."""

    def __init__(self, noise: "Noise", alpha: float) -> None:
        self.noise, self.alpha = noise, alpha

    def __call__(self, block: Array, rows: Rows) -> Array:
        raise not_by_rows("this calculation")


@dataclass(frozen=True)
class Relative:
    """Standard deviations that are known up to one factor, which is fitted."""

    shape: ArrayLike


@dataclass(frozen=True)
class Noise:
    """The noise of one equation: the `std` of each value or a fused `cov`, or neither.

    `known` says that its level was given, and `correlation` is one that was fitted.
    """

    space: Space
    std: Array | None
    cov: Operator | None
    known: bool
    correlation: Correlation | None = None

    def at_level(self, level: float) -> "Noise":
        """Known noise with `level` times the sd, which is 1 where none was given."""
        if self.cov is not None:
            return replace(self, cov=scaled(float(level) ** 2, self.cov))
        std = np.asarray(level) if self.std is None else level * self.std
        return replace(self, std=std, known=True)

    def covariance(self, lowering: Lowering) -> Array:
        """As a matrix."""
        if self.cov is not None:
            return lowering.matrix(self.cov)
        return np.diag(self._deviations(lowering) ** 2)

    def whitener(self, lowering: Lowering, alpha: float = 0.0) -> Whitener:
        """The whitener of this noise plus α times the identity; white noise if none was given."""
        if is_partitioned(self.space):
            return Deferred(self, alpha)
        if self.cov is not None:
            compact = not is_finite(self.space) and smooths(self.cov)
            return Correlated(lowering.matrix(self.cov), alpha, compact)
        if self.correlation:
            assert isinstance(self.space, Points)
            return self.correlation.whitener(self.space, self._deviations(lowering))
        return Independent(self._deviations(lowering), alpha)

    def extremes(self, lowering: Lowering) -> Array:
        """The least and the largest sd of a coordinate; NaN where they are correlated."""
        if is_partitioned(self.space):
            stds = np.ravel(1.0 if self.std is None else sample_of(self.std))
        else:
            stds = self._deviations(lowering) * (np.nan if self.correlation else 1)
        return np.array([stds.min(), stds.max()])

    def _deviations(self, lowering: Lowering) -> Array:
        scales = value_scales(lowering, self.space)
        return scales if self.std is None else np.asarray(self.std * scales)


def value_scales(lowering: Lowering, space: Space) -> Array:
    """The factors from values to coordinates; 1 for the coordinates of a function."""
    return np.concatenate(
        [
            s.root_weights if isinstance(s, Finite) else np.ones(lowering.size(s))
            for s in space.leaves
        ]
    )


def noise_of(spaces: Sequence[Space], noise_std: Any, noise_cov: Any) -> list[Noise]:
    """The noise of each equation. A system takes a list, or one value for all."""

    def each(option: Any, what: str) -> Sequence[Any]:
        if not isinstance(option, list | tuple):
            return [option] * len(spaces)
        if len(spaces) == 1 and len(option) != 1:
            return [option]
        if len(option) != len(spaces):
            raise DataError(f"{what} needs an entry for each of the {len(spaces)} equations")
        return option

    return list(map(_noise, spaces, each(noise_std, "noise_std"), each(noise_cov, "noise_cov")))


def _noise(space: Space, std: Any, cov: Any) -> Noise:
    if std is not None and cov is not None:
        raise DataError("give noise_std or noise_cov, not both")
    if cov is not None and is_partitioned(space):
        raise not_by_rows("noise_cov")
    if cov is not None:
        return Noise(space, None, as_covariance(cov, space, "noise_cov"), known=True)
    if std is None:
        return Noise(space, None, None, known=False)
    known = not isinstance(std, Relative)
    std = std if known else std.shape
    if is_partitioned(space) and as_scalar(std) is None:
        assert isinstance(space, Finite)
        return Noise(space, space.as_values(std, "noise_std"), None, known)
    values = as_array(std, "noise_std", real=True)
    if (values < 0).any():
        raise DataError(f"noise_std must be positive, not {values.min():g}")
    if values.ndim and not is_finite(space):
        raise DataError(f"noise_std must be one number where the data are a function in {space}")
    if values.ndim:
        size = finite_size(space)
        values = as_values(values.ravel() if values.size == size else values, size, "noise_std")
    return Noise(space, values, None, known)


def as_covariance(cov: Any, space: Space, what: str) -> Operator:
    """A fused operator, from an operator or from the covariance of a finite space's values."""
    if isinstance(cov, Operator):
        for side in (cov.domain, cov.codomain):
            require_match(side, space, f"use {what}, which acts on another space")
        return prepare(cov)
    if callable(cov) or not isinstance(space, Finite):
        raise SpaceError(f"{what} must be an operator on {space}, such as covariance(c, X)")
    array = as_array(cov, what)
    if array.ndim < 2:
        require_room(space.size**2, f"{what}, as a matrix,", MAX_ENTRIES)
        array = np.diag(as_values(array, space.size, what))
    if array.shape != (space.size, space.size):
        raise DataError(f"{what} must have shape {(space.size, space.size)}, not {array.shape}")
    return Matrix(space, space, array * space.root_weights**2, name=what)
