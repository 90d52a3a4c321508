"""A kernel together with what a backend must know to integrate it."""

from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from opalg.arrays import Array
from opalg.errors import DataError
from opalg.kernels.features import Line
from opalg.tracing import Function


@dataclass(frozen=True)
class BoundKernel:
    """k(t, s), ready to be assembled.

    It has a kink or a narrow ridge along each of `lines`. `stationary` says that it depends
    on t − s alone. Integrals should reach the relative error `accuracy`, and must reach `tol`.
    `compiled` says that the job is large enough to repay the compiler.
    """

    function: Function
    lines: frozenset[Line]
    stationary: bool
    accuracy: float
    tol: float
    compiled: bool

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
