"""A mixture of posteriors, as for an operator that is itself uncertain."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy
from numpy.typing import ArrayLike

from opalg.algebra.constructors import columns
from opalg.algebra.equations import Unknown
from opalg.algebra.operators import Operator, total
from opalg.algebra.vectors import Combination, Vector
from opalg.arrays import Array, as_values
from opalg.bayes.marginals import Blend, Marginal
from opalg.bayes.places import Places
from opalg.bayes.result import Posterior
from opalg.caching import cached_property
from opalg.errors import DataError
from opalg.progress import progress
from opalg.spaces import require_match


@dataclass(frozen=True, repr=False)
class Mixture(Posterior):
    """One of the `members`, with these `weights`. What was fitted is that of the heaviest."""

    members: Sequence[Posterior]
    weights: Array

    @cached_property
    def mean(self) -> Vector:
        return self._average([member.mean for member in self.members])

    @cached_property
    def residual(self) -> Vector:
        return self._average([member.residual for member in self.members])

    @cached_property
    def fitted(self) -> Vector:
        return self._average([member.fitted for member in self.members])

    def __getitem__(self, x: Unknown) -> "Mixture":
        own = [member._system.unknowns for member in self.members]
        places = [unknowns.index(x) for unknowns in own if x in unknowns]
        if not places or any(places[0] >= len(unknowns) for unknowns in own):
            raise DataError(f"{x!r} is no unknown of the equations that were solved")
        parts = [m[unknowns[places[0]]] for m, unknowns in zip(self.members, own, strict=True)]
        return mixture(parts, self.weights)

    def __rmatmul__(self, A: Operator) -> "Mixture":
        images = [member.__rmatmul__(A) for member in progress(self.members, "members")]
        return mixture(images, self.weights)

    def _average(self, vectors: list[Vector]) -> Vector:
        for vector in vectors:
            require_match(vectors[0].space, vector.space, "average over data of different spaces")
        return Combination(
            vectors[0].space, tuple(zip(self.weights.tolist(), vectors, strict=True))
        )

    def _places(self, t: ArrayLike | None, or_grid: bool = False) -> Places:
        return self.members[0]._places(t, or_grid)

    def _facts(self) -> dict[str, str]:
        return {"members": str(len(self.members)), "log evidence": f"{self.log_evidence:.1f}"}

    def _marginal(self, t: Array | None, joint: bool, centred: bool = True) -> Marginal:
        return Blend(
            [own._marginal(t, joint) for own in progress(self.members, "members")], self.weights
        )

    def _covariance_of_functions(self) -> Operator:
        pairs = list(zip(self.weights.tolist(), self.members, strict=True))
        offsets = columns([(own.mean - self.mean) * w**0.5 for w, own in pairs], self.space)
        parts = 1 + self._shown[0].is_complex
        return total(*(own.cov * w for w, own in pairs), offsets @ offsets.H / parts)


def mixture(posteriors: Iterable[Posterior], weights: ArrayLike | None = None) -> Mixture:
    """The average of posteriors in one space, with equal weights unless they are given.

    Its covariance is the mean covariance plus the covariance of the means, and its bands come
    from its own quantiles.

    Examples:
        >>> x = oa.unknown(oa.Euclidean(1))
        >>> parts = [oa.posterior(oa.Eq(x, [y]), oa.Flat(), noise_std=3) for y in (0, 8)]
        >>> print(oa.mixture(parts).std())
        [5.]
    """
    listed = isinstance(posteriors, Iterable)
    members = list(posteriors) if listed else []
    if not members or not all(isinstance(member, Posterior) for member in members):
        raise DataError("mixture needs a list of results of posterior")
    for member in members:
        require_match(members[0].space, member.space, "mix posteriors of different spaces")
    shares = as_values(1 if weights is None else weights, len(members), "weights", real=True)
    if (shares < 0).any() or not shares.any():
        raise DataError("weights must not be negative, and one must be positive")
    members, shares = [m for m, w in zip(members, shares, strict=True) if w], shares[shares > 0]
    shares = shares / shares.sum()
    heaviest = members[int(np.argmax(shares))]
    evidence = scipy.special.logsumexp([member.log_evidence for member in members], b=shares)
    return replace(
        Mixture(**heaviest._fields(), members=members, weights=shares),
        _error=max(member.error for member in members),
        log_evidence=float(evidence),
    )
