"""The distribution of finitely many real numbers: moments, draws and bands."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import scipy

from opalg import interruptible
from opalg.arrays import Array, blocks
from opalg.caching import cached_property
from opalg.discrete.linalg import pivoted_root

_DRAWS_FOR_A_BAND = 20_000
_BISECTIONS = 50
_MOST_FACTORED, _UNSEEN_IN_A_BAND = 1500, 1e-4  # numbers; and a share of their variance


class Marginal(ABC):
    mean: Array

    @property
    @abstractmethod
    def variance(self) -> Array: ...

    @abstractmethod
    def covariance(self) -> Array: ...

    @abstractmethod
    def cdf(self, values: Array) -> Array:
        """For each number, the probability that it is at most its entry of `values`."""

    @abstractmethod
    def quantile(self, probability: float) -> Array: ...

    @abstractmethod
    def draw(self, size: int, rng: np.random.Generator) -> Array:
        """Independent draws, a row for each."""

    @abstractmethod
    def largest_gaps(
        self, centre: Array, scales: Array, size: int, rng: np.random.Generator
    ) -> Array:
        """Draws of the largest of |value − centre| / scale, which need not be new ones."""

    def band(self, level: float, simultaneous: bool) -> tuple[Array, Array]:
        """Limits for each number by itself, or the mean ± the multiple of the sd that holds all."""
        low, high = self.quantile((1 - level) / 2), self.quantile((1 + level) / 2)
        if not simultaneous:
            return low, high
        std = np.sqrt(self.variance) if np.isfinite(self.variance).all() else high - low
        rng, scales = np.random.default_rng(0), np.where(std > 0, std, np.inf)
        half = (
            np.quantile(self.largest_gaps(self.mean, scales, _DRAWS_FOR_A_BAND, rng), level) * std
        )
        lowest, highest = self.quantile(0), self.quantile(1)
        return (self.mean - half).clip(lowest, low), (self.mean + half).clip(high, highest)


@dataclass(frozen=True)
class Normal(Marginal):
    """mean + spread @ ε + independent terms of variance `loose`; Student's, with `freedom`."""

    mean: Array
    spread: Array
    loose: Array
    freedom: float = np.inf

    @cached_property
    def scale(self) -> Array:
        return np.asarray(np.sqrt(np.einsum("ij,ij->i", self.spread, self.spread) + self.loose))

    @property
    def variance(self) -> Array:
        return _times(inflation(self.freedom), self.scale**2)

    def covariance(self) -> Array:
        return _times(inflation(self.freedom), self.spread @ self.spread.T + np.diag(self.loose))

    def cdf(self, values: Array) -> Array:
        gaps = (values - self.mean) / np.where(self.scale > 0, self.scale, 1)
        gaps = np.where(self.scale > 0, gaps, np.copysign(np.inf, gaps))
        if np.isinf(self.freedom):
            return np.asarray(scipy.special.ndtr(gaps))
        return np.asarray(scipy.special.stdtr(self.freedom, gaps))

    def quantile(self, probability: float) -> Array:
        gap = float(scipy.special.ndtri(probability))
        if np.isfinite([gap, self.freedom]).all():
            gap = float(scipy.special.stdtrit(self.freedom, probability))
        return self.mean + _times(gap, self.scale)

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        draws = rng.standard_normal((size, self.root.shape[1])) @ self.root.T
        if self.loose.any():
            draws += np.sqrt(self.loose) * rng.standard_normal(draws.shape)
        return np.asarray(self.mean + draws * self.radii(size, rng))

    def largest_gaps(
        self, centre: Array, scales: Array, size: int, rng: np.random.Generator
    ) -> Array:
        # Two digits are plenty, and for those a few columns and single precision will do.
        root, loose = self.spread / scales[:, np.newaxis], np.sqrt(self.loose) / scales
        if len(root) <= _MOST_FACTORED:
            root, _ = pivoted_root(root @ root.T, np.ones(len(root)), _UNSEEN_IN_A_BAND)
        root = root.astype(np.float32)
        offset = ((self.mean - centre) / scales).astype(np.float32)[:, np.newaxis]
        rough = np.flatnonzero(loose**2 > _UNSEEN_IN_A_BAND)

        def block(count: int) -> Array:
            gaps = root @ rng.standard_normal((root.shape[1], count), np.float32)
            gaps[rough] += loose[rough, np.newaxis] * rng.standard_normal((len(rough), count))
            gaps *= np.transpose(self.radii(count, rng))
            gaps += offset
            return np.asarray(np.abs(gaps, out=gaps).max(axis=0), float)

        return np.concatenate(
            [block(b.stop - b.start) for b in blocks(size, max((1 << 18) // len(root), 256))]
        )

    def radii(self, size: int, rng: np.random.Generator) -> Array | float:
        """A column of the factors that make Gaussian draws Student's."""
        if np.isinf(self.freedom):
            return 1.0
        return np.asarray(np.sqrt(self.freedom / rng.chisquare(self.freedom, (size, 1))))

    @cached_property
    def root(self) -> Array:
        """The spread, with no more columns than rows."""
        wide = self.spread.shape[1] > len(self.spread)
        return np.asarray(interruptible.qr(self.spread.T, mode="r")).T if wide else self.spread


@dataclass(frozen=True)
class Unjoined(Normal):
    """One whose `loose` terms are not really independent. `joined` is dear, and is not kept."""

    joined: Callable[[], Normal] = field(kw_only=True)

    def covariance(self) -> Array:
        return self.joined().covariance()

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        return replace(self.joined(), mean=self.mean).draw(size, rng)

    def largest_gaps(
        self, centre: Array, scales: Array, size: int, rng: np.random.Generator
    ) -> Array:
        if (self.loose <= _UNSEEN_IN_A_BAND * scales**2).all():
            return super().largest_gaps(centre, scales, size, rng)
        return replace(self.joined(), mean=self.mean).largest_gaps(centre, scales, size, rng)


class Blend(Marginal):
    """One of the `parts`, chosen at random with these weights."""

    def __init__(self, parts: Sequence[Marginal], weights: Array) -> None:
        self.parts, self.weights = parts, weights
        means = np.array([part.mean for part in parts])
        self.mean = weights @ means
        self._offsets = means - self.mean

    @property
    def variance(self) -> Array:
        return np.asarray(self.weights @ ([p.variance for p in self.parts] + self._offsets**2))

    def covariance(self) -> Array:
        within = sum(w * p.covariance() for w, p in zip(self.weights, self.parts, strict=True))
        return np.asarray(within + self._offsets.T * self.weights @ self._offsets)

    def cdf(self, values: Array) -> Array:
        return np.asarray(self.weights @ [part.cdf(values) for part in self.parts])

    def quantile(self, probability: float) -> Array:
        own = np.array([part.quantile(probability) for part in self.parts])
        low, high = own.min(axis=0), own.max(axis=0)
        if probability in (0, 1):
            return np.asarray(high if probability else low)
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            below = self.cdf(middle) < probability
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        return np.asarray(high)

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        chosen = rng.choice(len(self.parts), size, p=self.weights)
        draws = np.empty((size, len(self.mean)))
        for index in np.unique(chosen):
            draws[chosen == index] = self.parts[index].draw(int((chosen == index).sum()), rng)
        return draws

    def largest_gaps(
        self, centre: Array, scales: Array, size: int, rng: np.random.Generator
    ) -> Array:
        pairs = zip(self.parts, rng.multinomial(size, self.weights), strict=True)
        return np.concatenate([own.largest_gaps(centre, scales, n, rng) for own, n in pairs if n])


class Matched(Blend):
    """Parts so alike that quantiles are those of one `Normal` with the same mean and variance."""

    def __init__(self, parts: Sequence[Normal], weights: Array) -> None:
        super().__init__(parts, weights)
        freedom = parts[0].freedom
        squares = weights @ ([p.scale**2 for p in parts] + self._offsets**2 / inflation(freedom))
        self._normal = Normal(self.mean, np.empty((len(squares), 0)), squares, freedom)

    def cdf(self, values: Array) -> Array:
        return self._normal.cdf(values)

    def quantile(self, probability: float) -> Array:
        return self._normal.quantile(probability)


class Sample(Marginal):
    """Known through `draws`, a row for each. `fresh(size, rng)` makes more."""

    def __init__(self, draws: Array, fresh: Callable[[int, np.random.Generator], Array]) -> None:
        self.draws, self.fresh, self.mean = draws, fresh, draws.mean(axis=0)

    @property
    def variance(self) -> Array:
        return np.asarray(self.draws.var(axis=0))

    def covariance(self) -> Array:
        return np.atleast_2d(np.cov(self.draws.T, bias=True))

    def cdf(self, values: Array) -> Array:
        return np.asarray((self.draws <= values).mean(axis=0))

    def quantile(self, probability: float) -> Array:
        return np.asarray(np.quantile(self.draws, probability, axis=0, method="hazen"))

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        return self.fresh(size, rng)

    def largest_gaps(
        self, centre: Array, scales: Array, size: int, rng: np.random.Generator
    ) -> Array:
        return np.asarray(rng.choice(np.abs((self.draws - centre) / scales).max(axis=1), size))


def inflation(freedom: float) -> float:
    """The variance of Student's t."""
    return 1 / (1 - 2 / freedom) if freedom > 2 else np.inf


def _times(factor: float, values: Array) -> Array:
    """The product, in which 0 outweighs infinity."""
    return np.asarray(np.where(values != 0, factor, 0) * values)
