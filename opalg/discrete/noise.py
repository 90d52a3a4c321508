"""The noise of an equation, as it was given or fitted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from opalg.algebra.fusion import prepare
from opalg.algebra.operators import Matrix, Operator, scaled
from opalg.algebra.structure import smooths
from opalg.arrays import Array, as_array, as_scalar, as_values, require_room
from opalg.chunks import sample_of
from opalg.discrete.basis import Rows
from opalg.discrete.lowering import MAX_ENTRIES, Lowering
from opalg.discrete.partitions import is_partitioned, not_by_rows
from opalg.discrete.whitening import Correlated, Exponential, Independent, Whitener
from opalg.errors import DataError, SpaceError
from opalg.spaces import Finite, Points, Space, finite_size, is_finite, require_match


class Deferred(Whitener):
    """For readings that Dask holds. Each block of them gets a whitener of its own."""

    def __init__(self, noise: "Noise", alpha: float) -> None:
        self.noise, self.alpha = noise, alpha

    def __call__(self, block: Array, rows: Rows) -> Array:
        raise not_by_rows("this calculation")


@dataclass(frozen=True)
class Relative:
    """Standard deviations that are known up to one factor, which is fitted.

    The sd of the i-th value is σ × `shape[i]`.

    Examples:
        >>> K = oa.integral(oa.kernels.gaussian(1), oa.L2(0, 6), oa.Points(np.linspace(0, 6, 80)))
        >>> noise = np.random.default_rng(1).normal(0, 0.01, 80)
        >>> equation = oa.Eq(K @ oa.unknown(K.domain), K @ np.sin + noise)
        >>> post = oa.posterior(equation, noise_std=oa.Relative(np.full(80, 5)))
        >>> print(f"{post.noise_std[0]:.2f}")
        0.01
    """

    shape: ArrayLike


class Correlation(NamedTuple):
    """exp(−r/length), or if it `is_smooth` exp(−r²/(2 length²)); but the share `white` has none."""

    length: float
    white: float = 0.0
    is_smooth: bool = False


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
        return np.diag(self.deviations(lowering) ** 2)

    def whitener(self, lowering: Lowering, alpha: float = 0.0) -> Whitener:
        """The whitener of this noise plus α times the identity; white noise if none was given."""
        if is_partitioned(self.space):
            return Deferred(self, alpha)
        if self.cov is not None:
            compact = not is_finite(self.space) and smooths(self.cov)
            return Correlated(lowering.matrix(self.cov), alpha, compact)
        if self.correlation:
            assert isinstance(self.space, Points)
            assert not self.correlation.white  # that is left to `bayes.slow_noise`
            return Exponential(self.space, self.deviations(lowering), self.correlation.length)
        return Independent(self.deviations(lowering), alpha)

    def extremes(self, lowering: Lowering) -> Array:
        """The least and the largest sd of a coordinate; NaN where they are correlated."""
        if is_partitioned(self.space):
            stds = np.ravel(1.0 if self.std is None else sample_of(self.std))
        else:
            stds = self.deviations(lowering) * (np.nan if self.correlation else 1)
        return np.array([stds.min(), stds.max()])

    def deviations(self, lowering: Lowering) -> Array:
        """The sd of each coordinate."""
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
    if is_partitioned(space) and as_scalar(std, "noise_std") is None:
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
    if array.ndim < 2 or array.shape == (space.size, 1):
        require_room(space.size**2, f"{what}, as a matrix,", MAX_ENTRIES)
        array = np.diag(as_values(array, space.size, what))
    if array.shape != (space.size, space.size):
        raise DataError(f"{what} must have shape {(space.size, space.size)}, not {array.shape}")
    return Matrix(space, space, array * space.root_weights**2, name=what)
