"""Condition priors of one shape on reduced data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from opalg.arrays import Array, split_by
from opalg.bayes.evidence import Level, Scales, weigh_scales
from opalg.bayes.laws import Part
from opalg.bayes.roots import Root
from opalg.bayes.variance import InverseGamma
from opalg.caching import cached_property
from opalg.discrete.linalg import norm
from opalg.discrete.reduction import Reduced, real_map
from opalg.discrete.standard_form import StandardForm
from opalg.errors import PropertyError


@dataclass(frozen=True)
class Term:
    """One unknown's prior. `scaled` says that its amplitude is to be found.

    If a typical size is known, `unit` is the factor on the root that gives it.
    """

    root: Root
    is_complex: bool
    scaled: bool
    unit: float | None = None

    @cached_property
    def factor(self) -> Array:
        """The root's factor, between real coordinates."""
        if np.iscomplexobj(self.root.factor) and not self.is_complex:
            raise PropertyError("the prior is complex, but its unknown is real; use dtype=complex")
        return real_map(self.root.factor, self.is_complex)

    @cached_property
    def is_free(self) -> Array:
        """For each of its columns, whether it has no prior."""
        return np.tile(np.arange(self.root.factor.shape[1]) >= self.root.rank, 1 + self.is_complex)


class Layout:
    """The columns of a design for each term's z: those with a prior, then those without."""

    def __init__(self, terms: Sequence[Term], design: Array) -> None:
        designs = split_by(design, [len(term.factor) for term in terms], axis=1)
        wholes = [own @ term.factor for own, term in zip(designs, terms, strict=True)]
        self.terms = terms
        self.with_prior = [own[:, ~term.is_free] for own, term in zip(wholes, terms, strict=True)]
        self.free = np.hstack([own[:, t.is_free] for own, t in zip(wholes, terms, strict=True)])

    def blocks(self, units: Sequence[float]) -> list[Array]:
        """One for each term, times its unit, and one of all the free columns."""
        return [
            *(block * unit for block, unit in zip(self.with_prior, units, strict=True)),
            self.free,
        ]

    def by_term(self, parts: Sequence[Array], units: Sequence[float]) -> list[Array]:
        """From the rows of a solution for those blocks to each term's z."""
        free = split_by(parts[len(self.terms)], [term.is_free.sum() for term in self.terms])
        found = []
        for term, unit, own, rest in zip(self.terms, units, parts, free, strict=False):
            z = np.empty((len(term.is_free), *own.shape[1:]))
            z[~term.is_free], z[term.is_free] = own * unit, rest
            found.append(z)
        return found


class Fit:
    """The posterior of the coefficients z of each term's root, averaged over the scales."""

    def __init__(self, terms: Sequence[Term], reduced: Reduced, level: Level) -> None:
        self.terms, self._layout = terms, Layout(terms, reduced.design)
        is_sized = all(term.unit for term in terms if term.scaled)
        # Terms share one amplitude, so each is first given an equal say in the data.
        self._units = [
            ((is_sized and term.unit) or 1 / (norm(block) or 1)) if term.scaled else 1.0
            for block, term in zip(self._layout.with_prior, terms, strict=True)
        ]
        blocks, fit_amplitude = self._layout.blocks(self._units), any(term.scaled for term in terms)
        fixed = [*(bool(term.root.rank) and not term.scaled for term in terms), False]
        free = [*(fit_amplitude and not term.scaled for term in terms), True]
        data, count = reduced.data, reduced.count
        if fit_amplitude and any(fixed):
            blocks = _with_prior_readings(blocks, fixed)
            added = len(blocks[0]) - len(data)
            data, count = np.pad(data, (0, added)), count + added

        def study(form: StandardForm) -> tuple[Scales, float]:
            scales = weigh_scales(form, fit_amplitude, level, is_sized)
            return scales, float(scales.ratios[np.argmax(scales.weights.cumsum() > 0.01)])

        tol = terms[0].root.view.lowering.tol
        self.form, self.scales = StandardForm.studied(blocks, free, data, count, study, tol)
        self.deviance = self.scales.deviance + reduced.log_det
        self.factor = self.noise_variance if isinstance(level, InverseGamma) else 1.0
        """What σ² puts on every covariance."""
        self._inverse = 1 / (self.scales.ratios[:, np.newaxis] + self.form.spectrum)

    @property
    def noise_variance(self) -> float:
        return float(self.scales.weights @ self.scales.noise)

    @property
    def freedom(self) -> float:
        """The effective number of parameters."""
        return float(
            self.scales.weights @ self._inverse @ self.form.spectrum + self.form.free.sum()
        )

    @cached_property
    def amplitudes(self) -> list[float]:
        """The mean factor on each term's covariance."""
        amplitude = float(self.scales.weights @ self.scales.amplitude)
        pairs = zip(self.terms, self._units, strict=True)
        return [amplitude * unit**2 if term.scaled else self.factor for term, unit in pairs]

    @cached_property
    def means(self) -> list[Array]:
        """The mean of each term's z."""
        return self.by_term(self.form.filtered(self.scales.weights @ self._inverse))

    @cached_property
    def spreads(self) -> list[Array]:
        """Each term's rows of a root of the covariance of z. A variance is a sum of squares."""
        form, noise, weights = self.form, self.scales.noise, self.scales.weights
        within = np.diag(np.sqrt((weights * noise) @ self._inverse))
        between = (self._inverse - weights @ self._inverse).T * np.sqrt(weights)
        between *= (form.singular_values * form.projections)[:, np.newaxis]
        unseen = np.sqrt(weights @ self.scales.amplitude)
        spread = form.spread(np.hstack([within, between]), unseen, np.sqrt(self.noise_variance))
        return self.by_term(spread)

    def parts(self) -> list[Part]:
        own = zip(self.terms, self.means, self.spreads, self.amplitudes, strict=True)
        return [Part(term.root, term.is_complex, z, spread, a) for term, z, spread, a in own]

    def seen(self, z: Sequence[Array]) -> Array:
        """From each term's z to all the real numbers that the data see."""
        return np.concatenate([term.factor @ own for term, own in zip(self.terms, z, strict=True)])

    def by_term(self, solution: Array) -> list[Array]:
        return self._layout.by_term(self.form.split(solution), self._units)


def _with_prior_readings(blocks: list[Array], fixed: list[bool]) -> list[Array]:
    """A fixed prior beside a scaled one counts as a flat prior and a reading of 0 for each z."""
    sizes = [block.shape[1] for block in blocks]
    columns = np.flatnonzero(np.repeat(fixed, sizes))
    readings = np.equal.outer(columns, np.arange(sum(sizes)))
    return split_by(np.vstack([np.hstack(blocks), readings]), sizes, axis=1)
