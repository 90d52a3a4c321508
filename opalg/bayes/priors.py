"""What is believed about an unknown before the data."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from opalg.algebra.captured import capture
from opalg.algebra.integrals import covariance
from opalg.algebra.operators import Operator
from opalg.algebra.vectors import Vector, VectorLike
from opalg.arrays import (
    Array,
    as_array,
    as_count,
    as_generator,
    as_positive,
    as_scalar,
    require_one_of,
)
from opalg.bayes.guides import Guide
from opalg.bayes.ladder import Rung, default_covariance, default_length
from opalg.bayes.prior_draws import Sampler
from opalg.caching import cached_property
from opalg.discrete.noise import as_covariance
from opalg.errors import DataError, SpaceError
from opalg.kernels import matern
from opalg.spaces import Euclidean, Space


class Prior:
    """The base of the priors."""


@dataclass(frozen=True, eq=False)
class Gaussian(Prior):
    """x ~ N(mean, cov). `cov` is an operator, or an array for a finite unknown.

    Examples:
        >>> x = oa.unknown(oa.Euclidean(1))
        >>> print(np.asarray(oa.posterior(oa.Eq(x, [3]), oa.Gaussian(1, 1), noise_std=1).mean))
        [2.]
    """

    mean: VectorLike
    cov: Operator | ArrayLike

    def draw(self, rng: Any = None) -> Vector:
        """A random vector. Of a rough function, `.error` says how much detail is left out."""
        sampler = self._sampler
        shift = sampler.draw(as_generator(rng))
        return shift if as_scalar(self.mean, "the prior's mean") == 0 else shift + self.mean

    @cached_property
    def _sampler(self) -> Sampler:
        given = (
            self.cov.domain if isinstance(self.cov, Operator) else None,
            getattr(self.mean, "space", None),
        )
        space = next(filter(None, given), None)
        if space is None:
            if callable(self.mean) or callable(self.cov):
                raise SpaceError("to draw a function, cov must be an operator: covariance(c, X)")
            sizes = (np.atleast_1d(as_array(own, "the prior")) for own in (self.mean, self.cov))
            space = Euclidean(max(map(len, sizes)))
        return Sampler.of(as_covariance(self.cov, space, "the prior's covariance"))


@dataclass(frozen=True)
class Flat(Prior):
    """No belief at all. It suits a finite unknown that the data determine.

    The posterior mean is that of least squares, (K*Σ⁻¹K)⁻¹ K*Σ⁻¹ y.

    Examples:
        >>> x = oa.unknown(oa.Euclidean(1))
        >>> equation = oa.Eq(oa.matrix([[1], [1]]) @ x, [1, 2])
        >>> print(np.asarray(oa.posterior(equation, oa.Flat(), noise_std=1).mean))
        [1.5]
    """


@dataclass(frozen=True, eq=False)
class Smooth(Prior):
    """Gaussian priors about `mean`, of many amplitudes and lengths, averaged by their evidence.

    `lengths` are those of Matérn-5/2 kernels, in the units of the space's coordinate. By default
    they run from 0.03 to 2 times the extent of each axis, and further down while the data ask for
    it; and smoother kernels, tapered ones and a straight line take part too.

    `trend=0` adds a level, and `trend=1` a line, of which nothing is assumed. `spread` is the
    typical size of the rest; without it, the data suggest one. A `guide` says where features are
    finer and larger, as the models do from where their sample lies.

    Examples:
        >>> K = oa.integral(oa.kernels.gaussian(1), oa.L2(0, 6), oa.Points(np.linspace(0, 6, 80)))
        >>> noise = np.random.default_rng(1).normal(0, 0.01, 80)
        >>> equation = oa.Eq(K @ oa.unknown(K.domain), K @ np.sin + noise)
        >>> print(f"{oa.posterior(equation, oa.Smooth(lengths=[2, 4])).mean(2):.1f}")  # sin 2
        0.9
    """

    mean: VectorLike = 0
    lengths: Any = None
    _: KW_ONLY
    trend: int | None = None
    spread: float | None = None
    guide: Guide | None = None

    def __post_init__(self) -> None:
        if self.trend is not None:
            vars(self)["trend"] = as_count(self.trend, "trend", least=0)
            require_one_of(self.trend, (None, 0, 1), "trend")
        if self.spread is not None:
            vars(self)["spread"] = as_positive(self.spread, "spread")
        if self.lengths is not None and not capture(self.lengths)[1]:
            lengths: Array = np.unique(as_array(self.lengths, "lengths", real=True))
            if lengths[0] <= 0:
                raise DataError(f"lengths must be positive, not {lengths[0]:g}")
            vars(self)["lengths"] = lengths

    def length(self, space: Space, rung: Rung) -> float:
        """The length on this rung of the ladder."""
        if self.lengths is None:
            return default_length(space, rung)
        return float(self.lengths[np.clip(rung.step, 0, len(self.lengths) - 1)])

    def covariance(self, space: Space, rung: Rung) -> Operator:
        """The covariance on this rung, before its amplitude."""
        if self.lengths is None:
            return default_covariance(space, rung, 1 + (self.trend or 0), self.guide)
        return covariance(matern(2.5, self.length(space, rung)), space)
