"""Polynomials that are orthonormal for a measure on each panel, by their recurrence."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from opalg.arrays import Array


class Recurrence(NamedTuple):
    """b[j+1] p[j+1](x) = (x − a[j]) p[j](x) − b[j] p[j−1](x), from p[0] = 1, on [−1, 1].

    The polynomials are orthonormal for a measure of mass 1. `a` and `b` have a row for each
    panel, or one row that all share.
    """

    a: Array
    b: Array

    def of(self, panels: Array) -> "Recurrence":
        return self if len(self.a) == 1 else Recurrence(self.a[panels], self.b[panels])

    def values(self, x: Array, count: int) -> Array:
        """The first `count` polynomials at a row of `x` for each panel: (degree, panel, node)."""
        a, b = self._by_degree()
        p = np.empty((count, max(len(x), len(self.a)), x.shape[1]))
        p[0] = 1
        centred = not self.a.any()
        for j in range(count - 1):
            new = np.multiply(x if centred else x - a[j], p[j], out=p[j + 1])
            if j:
                new -= b[j] * p[j - 1]
            new *= 1 / b[j + 1]
        return p

    def slopes(self, x: Array, count: int) -> Array:
        """Their derivatives, in the layout of `values`."""
        a, b = self._by_degree()
        p = self.values(x, count)
        slopes = np.zeros_like(p)
        for j in range(count - 1):
            slopes[j + 1] = (p[j] + (x - a[j]) * slopes[j] - b[j] * slopes[j - 1]) / b[j + 1]
        return slopes

    def _by_degree(self) -> tuple[Any, Any]:
        """a[j] and b[j] as columns; as plain numbers, which are quicker, where all panels agree."""
        if len(self.a) == 1:
            return self.a[0].tolist(), self.b[0].tolist()
        return self.a.T[..., np.newaxis], self.b.T[..., np.newaxis]

    def gauss(self, count: int) -> tuple[Array, Array]:
        """The Gauss nodes of the measure, and the rotation from polynomials to those nodes.

        rotation[panel, j, i] is p[j](xᵢ) √wᵢ, by Golub and Welsch.
        """
        jacobi = np.zeros((len(self.a), count, count))
        index = np.arange(count)
        jacobi[:, index, index] = self.a[:, :count]
        jacobi[:, index[1:], index[:-1]] = self.b[:, 1:count]
        nodes, rotation = np.linalg.eigh(jacobi)
        return nodes, rotation * np.where(rotation[:, :1] < 0, -1, 1)


@lru_cache(maxsize=64)
def legendre(count: int) -> Recurrence:
    """The recurrence for a constant weight."""
    j = np.arange(count)[np.newaxis]
    return Recurrence(np.zeros((1, count)), j / np.sqrt(np.abs(4 * j**2 - 1)))


def lanczos(nodes: Array, masses: Array, count: int) -> Recurrence:
    """The recurrence for point masses at `nodes`, with a row of each for each panel."""
    a, b = np.zeros((2, len(masses), count))
    vectors = np.zeros((len(masses), count, masses.shape[1]))
    # The floor keeps the recurrence from breaking down where the weight underflows.
    current = np.sqrt(np.maximum(masses / masses.sum(axis=1, keepdims=True), 1e-60))
    for j in range(count):
        length = np.linalg.norm(current, axis=1)
        vectors[:, j] = current / length[:, np.newaxis]
        current = nodes * vectors[:, j]
        a[:, j], b[:, j] = (current * vectors[:, j]).sum(axis=1), length * bool(j)
        for _ in range(2):  # twice is enough to keep them orthogonal
            overlaps = vectors @ current[..., np.newaxis]
            current = current - (overlaps * vectors).sum(axis=1)
    return Recurrence(a, b)
