"""Condition priors of one shape on reduced data."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from opalg.arrays import Array, split_by
from opalg.bayes.evidence import Level, Scales, weigh_scales
from opalg.bayes.laws import Part
from opalg.bayes.roots import Root
from opalg.bayes.variance import InverseGamma
from opalg.discrete.linalg import norm
from opalg.discrete.reduction import Reduced, real_map
from opalg.discrete.standard_form import StandardForm
from opalg.errors import PropertyError


@dataclass(frozen=True)
class Term:
    """One unknown's prior. `scaled` says that its amplitude is to be found."""

    root: Root
    is_complex: bool
    scaled: bool

    @cached_property
    def factor(self) -> Array:
        """The root's factor, between real coordinates."""
        if np.iscomplexobj(self.root.factor) and not self.is_complex:
            raise PropertyError("the prior is complex, but its unknown is real; use dtype=complex")
        return real_map(self.root.factor, self.is_complex)


class Fit:
    """The posterior of the coefficients z of each term's root, averaged over the scales."""

    def __init__(self, terms: Sequence[Term], reduced: Reduced, level: Level) -> None:
        self.terms = terms
        designs = split_by(reduced.design, [len(term.factor) for term in terms], axis=1)
        blocks = [design @ term.factor for design, term in zip(designs, terms, strict=True)]
        # Terms share one amplitude, so each is first given an equal say in the data.
        self._units = [
            1 / (norm(block) or 1) if term.scaled else 1.0
            for block, term in zip(blocks, terms, strict=True)
        ]
        for block, unit in zip(blocks, self._units, strict=True):
            block *= unit
        fit_amplitude = any(term.scaled for term in terms)
        fixed = [bool(term.root.covariance) and not term.scaled for term in terms]
        free = [not (term.scaled if fit_amplitude else term.root.covariance) for term in terms]
        data, count = reduced.data, reduced.count
        if fit_amplitude and any(fixed):
            blocks = _with_prior_readings(blocks, fixed)
            added = len(blocks[0]) - len(data)
            data, count = np.pad(data, (0, added)), count + added

        def study(form: StandardForm) -> tuple[Scales, float]:
            scales = weigh_scales(form, fit_amplitude, level)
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
        return self._by_term(self.form.filtered(self.scales.weights @ self._inverse))

    @cached_property
    def spreads(self) -> list[Array]:
        """Each term's rows of a root of the covariance of z. A variance is a sum of squares."""
        form, noise, weights = self.form, self.scales.noise, self.scales.weights
        within = np.diag(np.sqrt((weights * noise) @ self._inverse))
        between = (self._inverse - weights @ self._inverse).T * np.sqrt(weights)
        between *= (form.singular_values * form.projections)[:, np.newaxis]
        unseen = np.sqrt(weights @ self.scales.amplitude)
        spread = form.spread(np.hstack([within, between]), unseen, np.sqrt(self.noise_variance))
        return self._by_term(spread)

    def parts(self) -> list[Part]:
        own = zip(self.terms, self.means, self.spreads, self.amplitudes, strict=True)
        return [Part(term.root, term.is_complex, z, spread, a) for term, z, spread, a in own]

    def seen(self, z: Sequence[Array]) -> Array:
        """From each term's z to all the real numbers that the data see."""
        return np.concatenate([term.factor @ own for term, own in zip(self.terms, z, strict=True)])

    def _by_term(self, solution: Array) -> list[Array]:
        return [z * unit for z, unit in zip(self.form.split(solution), self._units, strict=True)]


def _with_prior_readings(blocks: list[Array], fixed: list[bool]) -> list[Array]:
    """A fixed prior beside a scaled one counts as a flat prior and a reading of 0 for each z."""
    sizes = [block.shape[1] for block in blocks]
    columns = np.flatnonzero(np.repeat(fixed, sizes))
    readings = np.equal.outer(columns, np.arange(sum(sizes)))
    return split_by(np.vstack([np.hstack(blocks), readings]), sizes, axis=1)
