"""Kernels made from another kernel.

Each is a small value rather than a closure, so it compares and pickles even when the
kernel inside it cannot be traced.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from opalg.tracing import Function, Opaque, as_function


@dataclass(frozen=True)
class _Swapped:
    kernel: Function

    def __call__(self, t: Any, s: Any) -> Any:
        return self.kernel(s, t)


@dataclass(frozen=True)
class _Causal:
    kernel: Function

    def __call__(self, t: Any, s: Any) -> Any:
        # Unknown code may raise beyond the diagonal, so it is never called there.
        past = np.minimum(s, t) if isinstance(self.kernel, Opaque) else s
        return np.where(s <= t, self.kernel(t, past), 0.0)


def swapped(kernel: Function) -> Function:
    """(t, s) ↦ k(s, t)."""
    return as_function(_Swapped(kernel), kernel.dimensions[::-1], "the kernel")


def causal(kernel: Function) -> Function:
    """k(t, s) where s ≤ t, and 0 elsewhere."""
    return as_function(_Causal(kernel), kernel.dimensions, "the kernel")
