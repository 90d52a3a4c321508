"""The posterior of a rate from counts in bins, whose variance is their own mean."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from opalg.algebra.equations import Eq, LinearForm, Unknown
from opalg.algebra.operators import Operator
from opalg.arrays import Array
from opalg.bayes.posterior import posterior
from opalg.bayes.result import Posterior
from opalg.models.bins import smoothed
from opalg.models.setting import for_a_first_fit

# Low counts are far from normal, so no variance is let fall to that of a rate near 0.
_FLOOR = 0.2  # of a typical rate
_LEAST_COUNT = 0.3


def from_counts(
    A: Operator,
    x: Unknown,
    counts: Array,
    sizes: Array,
    options: Mapping[str, Any],
    total: LinearForm | None = None,
) -> tuple[Posterior, Eq | Sequence[Eq]]:
    """Solve A x = counts/sizes, and give that equation. A `total` is held at 1.

    The variance comes first from smoothed counts, and then from a fit.
    """
    equations = [Eq(A @ x, counts / sizes), *([Eq(total, 1)] if total else [])]

    def noise(rates: Array) -> list[Any]:
        return [
            np.sqrt(
                np.maximum(
                    (rates + _FLOOR * np.average(rates, weights=counts)) * sizes, _LEAST_COUNT
                )
            )
            / sizes,
            1e-6,
        ][: len(equations)]

    guess = smoothed(counts, sizes)
    first = posterior(
        equations,
        noise_std=noise(guess),
        **for_a_first_fit(options),
    )
    rates = np.maximum(np.asarray(A @ first.mean), guess / 4)
    return posterior(
        equations, noise_std=noise(rates), **options
    ), equations if total else equations[0]
