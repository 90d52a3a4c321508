"""A mixture of fits over the lengths of a smooth prior, and its moments."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from opalg.algebra.vectors import Curve, Values, Vector
from opalg.arrays import Array, blocks
from opalg.bayes.conditioning import Fit
from opalg.bayes.priors import LOWEST_RUNG
from opalg.discrete.elements import Computed
from opalg.discrete.reduction import complex_rows
from opalg.spaces import L2, Finite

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

    def mean(self, index: int, prior_mean: Vector | None) -> Vector:
        """The posterior mean of one unknown."""
        term = self.fits[self.best_rung].terms[index]
        view = term.root.view

        def z(fit: Fit) -> Array:
            return complex_rows(fit.means[index], term.is_complex)

        if view.sites is not None:
            assert isinstance(view.space, L2)
            pairs = zip(self.weights, self.fits.values(), strict=True)
            sections = [fit.terms[index].root.section(weight * z(fit)) for weight, fit in pairs]
            parts: list[Callable[[Array], Array]] = [
                *sections,
                *([prior_mean._at] if prior_mean else []),
            ]
            return Curve(view.space, _Total((0,), tuple(parts)), (view.sites.t,))
        coordinates = self.average(lambda fit: fit.terms[index].root.factor @ z(fit))
        shift = view.lowering.element(view.space, coordinates)
        return shift if prior_mean is None else _add(shift, prior_mean)

    def std(self, index: int, t: Array | None) -> Array:
        """The standard deviation of one unknown: at the locations `t`, or of each value.

        Where the unknown is complex, it is that of each part.
        """
        if t is not None and len(t) > 2048:
            return np.concatenate([self.std(index, t[block]) for block in blocks(len(t), 2048)])
        means, variances = [], []
        for fit in self.fits.values():
            term = fit.terms[index]
            if t is None:
                space = term.root.view.space
                assert isinstance(space, Finite)
                features, remainder = (
                    term.root.factor / space.root_weights[:, np.newaxis],
                    np.zeros(1),
                )
            else:
                features, remainder = term.root.features(t)
            parts = 1 + term.is_complex
            spread = features @ complex_rows(fit.spreads[index], term.is_complex)
            means.append(features @ complex_rows(fit.means[index], term.is_complex))
            variances.append(
                (np.abs(spread) ** 2).sum(axis=1) / parts + fit.amplitudes[index] * remainder
            )
        between = np.abs(np.array(means) - self.weights @ np.array(means)) ** 2 / parts
        return np.asarray(np.sqrt(self.weights @ (np.array(variances) + between)))


@dataclass(frozen=True, eq=False)
class _Total(Computed):
    parts: tuple[Callable[[Array], Array], ...]

    def at(self, points: Array) -> Array:
        return np.asarray(sum(part(points) for part in self.parts))


def _add(shift: Vector, prior_mean: Vector) -> Vector:
    if isinstance(shift, Values):
        return Values(shift.space, shift.values + np.ravel(prior_mean))
    assert isinstance(shift, Curve)
    return replace(shift, function=_Total((0,), (shift.function, prior_mean._at)))
