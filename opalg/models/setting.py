"""What the models share: their options, and the space of the curve."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

import numpy as np

from opalg.algebra.equations import Unknown, unknown
from opalg.algebra.integrals import covariance
from opalg.algebra.operators import Operator
from opalg.bayes.priors import Gaussian
from opalg.bayes.result import Posterior
from opalg.discrete.backend import Backend
from opalg.errors import DataError
from opalg.models.columns import Column
from opalg.regularize.schemes import Scheme
from opalg.spaces import L2, Points, Space, tensor

_MARGIN = 0.3  # of the range, on either side


class Options(TypedDict, total=False):
    """What is passed on to `posterior`."""

    prior: Any
    scheme: Scheme | None
    bounds: Any
    backend: Backend | str | None
    tol: float | None


def curve_on(space: Space, name: str, options: Options) -> Unknown:
    """The unknown: in the space of the user's prior if that has one, and else in this one."""
    if strangers := set(options) - set(Options.__annotations__):
        raise DataError(
            f"a model takes {', '.join(Options.__annotations__)}, but no {min(strangers)}"
        )
    prior = options.get("prior")
    if isinstance(prior, Gaussian) and isinstance(prior.cov, Operator):
        space = prior.cov.domain
    return unknown(prior.space if isinstance(prior, Posterior) else space, name=name)


def span(columns: Sequence[Column], options: Options) -> Space:
    """The range of the columns. Projected draws end with their space, so bounds get a margin."""
    if columns[0].levels:
        return Points(np.arange(len(columns[0].levels)))
    margin = 0 if options.get("bounds") is None else _MARGIN
    ends = [(own.values.min(), own.values.max()) for own in columns]
    return tensor(*(L2(a - margin * (b - a), b + margin * (b - a)) for a, b in ends))


def for_a_first_fit(chosen: Mapping[str, Any]) -> dict[str, Any]:
    """The options of a fit that only has to show the size of the noise."""
    return {**chosen, "bounds": None, "scheme": None, "tol": 1e-2}


def settled(options: Options, x: Unknown, **defaults: Any) -> Mapping[str, Any]:
    """The options, with the model's own `prior` and `bounds` where the user gave none."""
    chosen: dict[str, Any] = {**defaults, **options}
    prior = defaults["prior"] if chosen["prior"] is None else chosen["prior"]
    if isinstance(prior, Gaussian) and callable(prior.cov):  # a kernel, as the space is not known
        prior = Gaussian(prior.mean, covariance(prior.cov, x.space))
    return chosen | {"prior": {x: prior}, "bounds": {x: chosen.get("bounds")}}
