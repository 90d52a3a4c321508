"""A mixture of fits over the lengths of a smooth prior."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from opalg.arrays import Array
from opalg.bayes.conditioning import Fit
from opalg.bayes.priors import LOWEST_RUNG

SIGNIFICANT = 4.0  # the fall in −2 log evidence that earns a shorter length or a correlation
_IGNORED = 28.0  # a weight of 1e-6


@dataclass(frozen=True)
class Ladder:
    """The rungs of lengths: `count` of them from 0, and more below if it is `open`."""

    count: int
    open: bool


@dataclass(frozen=True)
class Mixture:
    """The fits that matter, by rung. `deviance` is −2 log evidence of them all."""

    fits: Mapping[int, Fit]
    weights: Array
    deviance: float

    @staticmethod
    def climb(fit_at: Callable[[int], Fit], ladder: Ladder, start: int | None) -> "Mixture":
        """Fit every rung, or with a `start` only those around it that have any weight."""
        fits = {rung: fit_at(rung) for rung in (range(ladder.count) if start is None else [start])}

        def matters(rung: int) -> bool:
            return fits[rung].deviance < min(fit.deviance for fit in fits.values()) + _IGNORED

        def is_earned(rung: int) -> bool:
            return rung >= 0 or fits[rung].deviance < fits[rung + 1].deviance - SIGNIFICANT

        while (top := max(fits)) + 1 < ladder.count and (matters(top) or len(fits) == 1):
            fits[top + 1] = fit_at(top + 1)
        floor = LOWEST_RUNG if ladder.open else 0
        while (bottom := min(fits)) > floor and matters(bottom) and is_earned(bottom):
            fits[bottom - 1] = fit_at(bottom - 1)
        while min(fits) < max(fits) and not is_earned(min(fits)):
            del fits[min(fits)]

        kept = {rung: fits[rung] for rung in sorted(fits) if matters(rung)}
        logs = np.array([-fit.deviance / 2 for fit in kept.values()])
        total = float(scipy.special.logsumexp(logs))
        return Mixture(kept, np.exp(logs - total), -2 * (total - np.log(ladder.count)))

    @property
    def best_rung(self) -> int:
        return list(self.fits)[int(np.argmax(self.weights))]

    def average(self, quantity: Callable[[Fit], Array | float]) -> Array:
        pairs = zip(self.weights, self.fits.values(), strict=True)
        return np.asarray(sum(weight * quantity(fit) for weight, fit in pairs))

    @cached_property
    def seen(self) -> Array:
        """The mean of the real numbers that the data see."""
        return self.average(lambda fit: fit.seen(fit.means))
