"""A kernel together with what a backend must know to integrate it."""

from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from opalg.arrays import Array
from opalg.errors import DataError
from opalg.kernels.features import Bend, Line, features, is_stationary
from opalg.kernels.samples import Samples
from opalg.kernels.separation import factors
from opalg.tracing import Function


@dataclass(frozen=True)
class BoundKernel:
    """k(t, s), ready to be assembled.

    It has a kink or a narrow ridge along each of `lines` and `bends`, and if it is `singular`,
    follows a power or a logarithm there. `stationary` says that it depends on t − s alone, and
    `samples` that it interpolates those. In several variables it may be the product of `factors`,
    one for each axis. Integrals should reach the relative error `accuracy`, and must reach `tol`.
    `compiled` says that the job is large enough to repay the compiler.
    """

    function: Function
    lines: frozenset[Line]
    bends: frozenset[Bend]
    stationary: bool
    samples: Samples | None
    factors: tuple[Function, ...] | None
    singular: bool = False
    accuracy: float = 1e-13
    tol: float = 1e-10
    compiled: bool = False

    @staticmethod
    def of(function: Function) -> "BoundKernel":
        """With what the function says of itself."""
        own = features(function)
        lines = frozenset() if any(function.dimensions) else own.kinks
        return BoundKernel(
            function, lines, own.bends, is_stationary(function), own.samples, factors(function)
        )

    @property
    def paths(self) -> list[Line | Bend]:
        """The lines and bends that give an s for each t."""
        return [*sorted(line for line in self.lines if line.b), *self.bends]

    def __call__(self, t: Any, s: Any) -> Array:
        """k at arrays of locations that broadcast."""
        return self.function.values(t, s)

    def table(self, t: Array, s: Array) -> Array:
        """k at each of `t`, down, and each of `s`, across; a 2-D `s` has a row for each t."""
        return self.function.table(t, s, self.compiled)


def refuse_values(values: Array, t: Array, s: Array) -> NoReturn:
    """Raise for the first entry of `table(t, s)` that is not finite."""
    row, column = np.argwhere(~np.isfinite(values))[0]
    raise DataError(
        f"the kernel is {values[row, column]} at t = {t[row]}, s = {s[column]}; "
        "it must be finite there"
    )
