"""The regularized posterior under any linear scheme: q(C) stands for the inverse of C = Σ + KΩK*.

With T = KΩ^½, C is the Gram matrix of [T, Σ^½]. The SVD of that gives the mean, and the covariance
as a sum of squares. Where Σ is a multiple of the identity, the SVD of T is enough.
"""

from dataclasses import dataclass

import numpy as np

from opalg.arrays import Array
from opalg.bayes.conditioning import Fit, Layout
from opalg.bayes.laws import Part
from opalg.caching import cached_property
from opalg.discrete.reduction import Reduced
from opalg.discrete.standard_form import StandardForm
from opalg.regularize.families import NOT_NEEDED, Choice, Family, Fits
from opalg.regularize.rules import NoOptimumError
from opalg.regularize.schemes import Scheme


@dataclass(frozen=True)
class Raw:
    """Readings that have not been whitened. Σ is `variance` times I, or `noise` is its root."""

    readings: Reduced
    variance: float = 0.0
    noise: Array | None = None


class Filtering:
    """The spectrum of C, under the priors of a `fit` at the amplitudes that it found."""

    def __init__(self, fit: Fit, raw: Raw, scheme: Scheme) -> None:
        self.fit, self.raw, self.scheme = fit, raw, scheme.with_penalty(None)
        self._units = [np.sqrt(amplitude / fit.factor) for amplitude in fit.amplitudes]
        self._layout = Layout(fit.terms, raw.readings.design)
        self.form = self._form(self._layout, raw.readings, raw.noise)
        self.spectrum = raw.variance + self.form.spectrum
        summary = self.form.summary._replace(spectrum=self.spectrum, knows_noise=True)
        self.family = self.scheme.family(summary)

    def choose(self, whitened: Reduced, is_function: bool) -> Choice:
        """α as it was given, or by the rule. It is 0 where the rule wants less than any."""
        if self.scheme.given is not None:
            return self.family.given(self.scheme.given)
        white = self._form(Layout(self.fit.terms, whitened.design), whitened, None)
        if not white.projections.any():
            return NOT_NEEDED
        problem = white.summary._replace(knows_noise=True, is_function=is_function)
        seen = self.form.right[: len(white.right)]
        unit = np.linalg.norm(seen * self.form.singular_values, 2) ** 2 / white.spectrum[0]
        family = _Whitened(problem, self.family.filter, self, white.right.T @ seen, float(unit))
        try:
            choice = self.scheme.rule.choose(family)
        except NoOptimumError as error:
            if error.side >= 0:
                raise
            return NOT_NEEDED
        return NOT_NEEDED if choice.alpha <= self.family.candidates[0] else choice

    def gains(self, alpha: Array | float) -> Array:
        return self.family.gains(self.spectrum, alpha)

    def parts(self, choice: Choice) -> list[Part]:
        form, fit = self.form, self.fit
        if choice.steps:  # whose length follows this spectrum
            choice = self.family.given(choice.steps)
        q = self.gains(choice.alpha)
        left = (1 - self.spectrum * q).clip(0) + self.raw.variance * q
        spread = form.spread(np.diag(np.sqrt(left)), 1, np.sqrt(self.raw.variance))
        means = self._layout.by_term(form.split(form.filtered(q)), self._units)
        spreads = self._layout.by_term(form.split(spread * np.sqrt(fit.factor)), self._units)
        own = zip(fit.terms, means, spreads, fit.amplitudes, strict=True)
        return [Part(term.root, term.is_complex, z, spread, a) for term, z, spread, a in own]

    def _form(self, layout: Layout, readings: Reduced, noise: Array | None) -> StandardForm:
        blocks = [*layout.blocks(self._units), *([] if noise is None else [noise])]
        free = [block is layout.free for block in blocks]
        return StandardForm(blocks, free, readings.data, readings.count, gram=False)


@dataclass(frozen=True)
class _Whitened(Family):
    """The means for every α, as solutions of the whitened problem, which is what a rule knows.

    `coupling` takes the right vectors of C's root to those of that problem, and `unit` is the size
    of the noise, in which its α is counted.
    """

    source: Filtering
    coupling: Array
    unit: float

    @property
    def is_discrete(self) -> bool:  # type: ignore[override]
        return self.source.family.is_discrete

    @cached_property
    def candidates(self) -> Array:
        return self.source.family.candidates / self.unit

    def choice(self, alpha: float, reason: str) -> Choice:
        return self.source.family.choice(alpha * self.unit, reason)

    def between(self, low: float, high: float) -> float | None:
        middle = self.source.family.between(low * self.unit, high * self.unit)
        return middle and middle / self.unit

    def at(self, alphas: Array) -> Fits:
        q = self.source.gains(alphas[:, np.newaxis] * self.unit)
        hat = q * self.source.form.spectrum @ (self.coupling**2).T
        twice = self._solutions(q * (2 - q * self.source.spectrum))
        return _Twice(self, alphas, self._solutions(q), hat, twice)

    def _solutions(self, q: Array) -> Array:
        form = self.source.form
        return np.asarray(q * (form.singular_values * form.projections) @ self.coupling.T)


@dataclass(frozen=True)
class _Twice(Fits):
    """As in the thesis, it is the inverse of C that is iterated, and not the whole gain."""

    twice: Array

    @property
    def second_residuals(self) -> Array:
        problem = self.family.problem
        return np.asarray(problem.projections - np.sqrt(problem.spectrum) * self.twice)
