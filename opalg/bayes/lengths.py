"""A mixture of fits over the shapes and lengths of a smooth prior."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from opalg.arrays import Array
from opalg.bayes.conditioning import Fit
from opalg.bayes.ladder import LOWEST_STEP, Ladder, Rung, Shape
from opalg.caching import cached_property

SIGNIFICANT = 4.0  # the fall in −2 log evidence that earns a shorter length or a correlation
_IGNORED = 28.0  # a weight of 1e-6
_SPARED = 14.0  # the other shapes are followed that much less far


@dataclass(frozen=True)
class Average:
    """The fits that matter, by rung. `deviance` is −2 log evidence of them all.

    `best_step` is that of the likeliest length of the plain shape, whether it matters or not,
    and `plain_deviance` is the deviance there.
    """

    fits: Mapping[Rung, Fit]
    weights: Array
    deviance: float
    best_step: int
    plain_deviance: float

    @staticmethod
    def climb(
        fit_at: Callable[[Rung], Fit], ladder: Ladder, start: int | None, shapes: Collection[Shape]
    ) -> "Average":
        """Fit every plain rung, or with a `start` only those around it that have any weight.

        Of the other `shapes`, only the lengths near the best of those are tried.
        """
        plain = _climbed(partial(_on, fit_at, Shape.PLAIN), ladder, start, np.inf)
        best_step = min(plain, key=lambda step: plain[step].deviance)
        best, fits = plain[best_step], {Rung(Shape.PLAIN, step): plain[step] for step in plain}
        # A smoother kernel needs a shorter length for the same features.
        near = max(best_step - 2, min(best_step - 1, 0), LOWEST_STEP)
        for shape in (own for own in Shape if own in shapes and own in ladder.shapes):
            if shape is Shape.LINE and ladder.count - 1 in plain:
                fits[Rung(shape, 0)] = fit_at(Rung(shape, 0))
            elif shape in (Shape.SILKY, Shape.TAPERED):
                own = _climbed(partial(_on, fit_at, shape), ladder, near, best.deviance - _SPARED)
                fits |= {Rung(shape, step): fit for step, fit in own.items()}
        logs = {rung: ladder.log_prior(rung) - fit.deviance / 2 for rung, fit in fits.items()}
        kept = {rung: log for rung, log in logs.items() if log > max(logs.values()) - _IGNORED / 2}
        total = float(np.logaddexp.reduce(list(kept.values())))
        weights = np.exp(np.array(list(kept.values())) - total)
        return Average(
            {rung: fits[rung] for rung in kept}, weights, -2 * total, best_step, best.deviance
        )

    @property
    def best(self) -> Rung:
        return list(self.fits)[int(np.argmax(self.weights))]

    def of(self, quantity: Callable[[Fit], Array | float]) -> Array:
        pairs = zip(self.weights, self.fits.values(), strict=True)
        return np.asarray(sum(weight * quantity(fit) for weight, fit in pairs))

    @cached_property
    def seen(self) -> Array:
        """The mean of the real numbers that the data see."""
        return self.of(lambda fit: fit.seen(fit.means))


def _on(fit_at: Callable[[Rung], Fit], shape: Shape, step: int) -> Fit:
    return fit_at(Rung(shape, step))


def _climbed(
    fit_at: Callable[[int], Fit], ladder: Ladder, start: int | None, rival: float
) -> dict[int, Fit]:
    """The fits of one shape. `rival` is the least deviance of another."""
    fits = {step: fit_at(step) for step in (range(ladder.count) if start is None else [start])}

    def matters(step: int) -> bool:
        least = min(fit.deviance for fit in fits.values())
        return fits[step].deviance == least or fits[step].deviance < min(least, rival) + _IGNORED

    def is_earned(step: int) -> bool:
        return step >= 0 or fits[step].deviance < fits[step + 1].deviance - SIGNIFICANT

    while (top := max(fits)) + 1 < ladder.count and matters(top):
        fits[top + 1] = fit_at(top + 1)
    floor = LOWEST_STEP if ladder.open else 0
    while (bottom := min(fits)) > floor and matters(bottom) and is_earned(bottom):
        fits[bottom - 1] = fit_at(bottom - 1)
    while min(fits) < max(fits) and not is_earned(min(fits)):
        del fits[min(fits)]
    return dict(sorted(fits.items()))
