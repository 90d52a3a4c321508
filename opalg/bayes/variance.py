"""An unknown factor σ² on covariances, with an inverse-gamma distribution."""

from typing import Any, NamedTuple

import numpy as np
import scipy

from opalg.arrays import Array, as_positive
from opalg.errors import DataError


class InverseGamma(NamedTuple):
    """`squares`/σ² is χ² with `freedom` degrees: SciPy's invgamma(freedom/2, scale=squares/2)."""

    freedom: float
    squares: float

    @staticmethod
    def of(sigma2: Any) -> "InverseGamma":
        if getattr(getattr(sigma2, "dist", None), "name", None) == "invgamma":
            given = dict(zip(("a", "loc", "scale"), sigma2.args, strict=False)) | sigma2.kwds
            if not given.get("loc"):
                shape = as_positive(given["a"], "the shape of sigma2")
                scale = as_positive(given.get("scale", 1), "the scale of sigma2")
                return InverseGamma(2 * shape, 2 * scale)
        raise DataError(
            "sigma2 must be scipy.stats.invgamma(a, scale=b), with the scale given by name"
        )

    def frozen(self) -> Any:
        return scipy.stats.invgamma(self.freedom / 2, scale=self.squares / 2)

    def after(self, count: float, squares: float) -> "InverseGamma":
        """Once `count` numbers of variance σ² have shown this sum of squares."""
        return InverseGamma(self.freedom + count, self.squares + squares)

    def deviance(self, count: float, squares: Array) -> Array:
        """−2 log of the density of such numbers."""
        before, after = scipy.special.gammaln([self.freedom / 2, (self.freedom + count) / 2])
        spread = (self.freedom + count) * np.log1p(squares / self.squares)
        return np.asarray(count * np.log(np.pi * self.squares) + 2 * (before - after) + spread)
