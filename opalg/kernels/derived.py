"""Kernels made from another kernel.

Each is a small value rather than a closure, so it compares and pickles even when the
kernel inside it cannot be traced.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from opalg.tracing import Function, Opaque, Traced, as_function


@dataclass(frozen=True)
class _Mirrored:
    kernel: Function

    def __call__(self, t: Any, s: Any) -> Any:
        values = self.kernel(s, t)
        real = isinstance(self.kernel, Traced) and not self.kernel.formula.is_complex
        return values if real else np.conj(values)


@dataclass(frozen=True)
class _Causal:
    kernel: Function

    def __call__(self, t: Any, s: Any) -> Any:
        # Unknown code may raise beyond the diagonal, so it is never called there.
        past = np.minimum(s, t) if isinstance(self.kernel, Opaque) else s
        return np.where(s <= t, self.kernel(t, past), 0.0)


@dataclass(frozen=True)
class _InLogarithms:
    kernel: Function

    def __call__(self, t: Any, s: Any) -> Any:
        return self.kernel(np.log(t), np.log(s))


def in_logarithms(kernel: Function) -> Function:
    """(t, s) ↦ k(ln t, ln s)."""
    return as_function(_InLogarithms(kernel), kernel.dimensions, "the kernel")


def mirrored(kernel: Function) -> Function:
    """(t, s) ↦ conj k(s, t), the kernel of the adjoint."""
    return as_function(_Mirrored(kernel), kernel.dimensions[::-1], "the kernel")


def causal(kernel: Function) -> Function:
    """k(t, s) where s ≤ t, and 0 elsewhere."""
    return as_function(_Causal(kernel), kernel.dimensions, "the kernel")
