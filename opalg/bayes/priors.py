"""What is believed about an unknown before the data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from opalg.algebra.integrals import covariance
from opalg.algebra.operators import Operator
from opalg.algebra.vectors import VectorLike
from opalg.arrays import Array, as_array
from opalg.errors import DataError
from opalg.kernels import matern
from opalg.spaces import L2, Finite, Space

# The default lengths are rungs 0 to 9 of a ladder from 0.03 to 2 domain lengths.
RUNGS = 10
LOWEST_RUNG = -12
_SHORTEST, _LONGEST = 0.03, 2.0


def rung_near(share: float) -> int:
    """The rung whose length is nearest to this share of the domain."""
    rung = (RUNGS - 1) * np.log(share / _SHORTEST) / np.log(_LONGEST / _SHORTEST)
    return max(round(float(rung)), LOWEST_RUNG)


class Prior:
    """The base of the priors."""


@dataclass(frozen=True, eq=False)
class Gaussian(Prior):
    """x ~ N(mean, cov). `cov` is an operator, or an array for a finite unknown."""

    mean: VectorLike
    cov: Operator | ArrayLike


@dataclass(frozen=True)
class Flat(Prior):
    """No belief at all. It suits a finite unknown that the data determine."""


@dataclass(frozen=True, eq=False)
class Smooth(Prior):
    """Matérn-5/2 priors about `mean`, of many amplitudes and lengths, averaged by their evidence.

    `lengths` are in the units of the space's coordinate. By default they run from 0.03 to 2
    times the extent of the space, and further down while the data ask for it.
    """

    mean: VectorLike = 0
    lengths: Any = None

    def __post_init__(self) -> None:
        if self.lengths is not None:
            lengths: Array = np.unique(as_array(self.lengths, "lengths", real=True))
            if lengths[0] <= 0:
                raise DataError(f"lengths must be positive, not {lengths[0]:g}")
            vars(self)["lengths"] = lengths

    def length(self, space: Space, rung: int) -> float:
        """The length on this rung of the ladder."""
        if self.lengths is not None:
            return float(self.lengths[np.clip(rung, 0, len(self.lengths) - 1)])
        if isinstance(space, Finite):
            extent = float(np.ptp(space.locations, axis=0).max()) or 1.0
        else:
            extent = float(np.ptp(space.span)) if isinstance(space, L2) else 1.0
        return float(extent * _SHORTEST * (_LONGEST / _SHORTEST) ** (rung / (RUNGS - 1)))

    def covariance(self, space: Space, rung: int) -> Operator:
        """The covariance of unit variance on this rung."""
        return covariance(matern(2.5, self.length(space, rung)), space)
