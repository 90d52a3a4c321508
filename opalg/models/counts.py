"""The posterior of a rate from counts in bins, whose variance is their own mean."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from opalg.algebra.equations import Eq, LinearForm, Unknown
from opalg.algebra.operators import Operator
from opalg.arrays import Array
from opalg.bayes.posterior import posterior
from opalg.bayes.priors import Prior
from opalg.bayes.result import Posterior
from opalg.models.bins import smoothed
from opalg.models.setting import for_a_first_fit

_LEAST_COUNT = 0.3  # an empty bin is no proof of a rate of 0
# Counts are not normal, and a peak has finer features than the tails that the prior also serves.
_CAUTION = 1.25
_WIDEST = 8  # the vast bins of a heavy tail get the floor of one this many times the usual size


def from_counts(
    A: Operator,
    x: Unknown,
    counts: Array,
    sizes: Array,
    options: Mapping[str, Any],
    floor: float,
    total: LinearForm | None = None,
    rival: Prior | None = None,
) -> tuple[Posterior, Eq | Sequence[Eq]]:
    """Solve A x = counts/sizes, and give that equation. A `total` is held at 1.

    The variance comes first from smoothed counts, and then from a fit. The share `floor` of a
    typical rate is added to it, or the quiet tails would choose the length of the prior.
    A `rival` takes the place of the prior if that first fit gives it more evidence.
    """
    equations = [Eq(A @ x, counts / sizes), *([Eq(total, 1)] if total else [])]

    def noise(rates: Array) -> list[Any]:
        typical = np.average(rates, weights=counts) * np.minimum(sizes, _WIDEST * np.median(sizes))
        std = np.sqrt(np.maximum(_CAUTION * rates * sizes + floor * typical, _LEAST_COUNT)) / sizes
        return [std, 1e-6][: len(equations)]

    guess = smoothed(counts, sizes)
    first = posterior(equations, noise_std=noise(guess), **for_a_first_fit(options))
    if rival:
        others = {**options, "prior": {x: rival}}
        second = posterior(equations, noise_std=noise(guess), **for_a_first_fit(others))
        if second.log_evidence > first.log_evidence:
            first, options = second, others
    rates = np.maximum(np.asarray(A @ first.mean), guess / 4)
    found = posterior(equations, noise_std=noise(rates), **options)
    return found, equations if total else equations[0]
