"""Probe a kernel finely along one variable, for features that a Gauss rule could step over."""

import numpy as np

from opalg.algebra.operators import Integral
from opalg.arrays import Array, scattered
from opalg.discrete.kernel import BoundKernel
from opalg.discrete.resolve import probe_fractions
from opalg.kernels.features import Line, features
from opalg.kernels.singularities import witnesses
from opalg.spaces import L2
from opalg.tracing import Traced

_FEW = scattered(6)
_MANY = 160  # with no formula to say where an isolated peak is, it has to be looked for
_PROBES = 2048
_CELLS = 32
_ORDER = 8  # of the differences, which are large only where a feature is a few probes wide
_MARGIN = 20  # probes either side of a known line


def is_convolution(node: Integral) -> bool:
    """Whether the kernel depends on t − s alone, so that any one direction shows all of it."""
    plain = isinstance(node.domain, L2) and not (node.domain.log or node.domain.window)
    return plain and node.domain == node.codomain and features(node.kernel).stationary


class Slices:
    """The kernel along s, or `transposed` along t, at a few values of the other variable."""

    def __init__(self, node: Integral, transposed: bool) -> None:
        space, other = (node.codomain, node.domain) if transposed else (node.domain, node.codomain)
        assert isinstance(space, L2)
        self.space, self.transposed = space, transposed
        positions = _FEW if isinstance(node.kernel, Traced) else probe_fractions(_MANY)
        if is_convolution(node):
            self.fixed = np.array([space.a, space.b])
        elif isinstance(other, L2):  # an isolated peak lies where two of the formula's ridges cross
            crests = np.array(
                [-c for _, b, c in self._oriented(features(node.kernel).ridges) if not b]
            )
            inside = (other.a < crests) & (crests < other.b)
            self.fixed = np.append(other.spread(positions), crests[inside])
        else:
            self.fixed = witnesses(other, positions)
        self.probes = space.spread(probe_fractions(_PROBES))
        if transposed:
            values = node.kernel.table(self.probes, self.fixed).T
        else:
            values = node.kernel.table(self.fixed, self.probes)
        with np.errstate(invalid="ignore", over="ignore"):
            if space.window:  # out in a tail of the weight, a kernel may be huge and not matter
                values = values * np.sqrt(space.density(space.coordinate(self.probes)))
            if isinstance(other, L2) and other.window:
                values = values * np.sqrt(other.density(other.coordinate(self.fixed)))[:, None]
            self.values = values
            self.roughness = np.abs(np.diff(values, _ORDER))
        self.scale = np.abs(values).max(initial=0, where=np.isfinite(values))

    def breaks(self, known: BoundKernel, tol: float) -> Array:
        """Breaks that close in on the narrow features, apart from those that are `known`."""
        rough = self.roughness > np.clip(100 * tol, 1e-8, 1e-4) * self.scale
        if not rough.any():
            return np.empty(0)
        rows = np.arange(len(rough))[:, np.newaxis]
        places = [line.s_at(self.fixed) for line in self._oriented(known.lines) if line.b]
        for bend in known.bends:
            ends = (np.full(len(self.fixed), end) for end in self.probes[[0, -1]])
            crossings = bend.crossings(self.fixed, *ends).T if self.transposed else None
            places += [bend.s_at(self.fixed)] if crossings is None else list(crossings)
        for place in places:
            after = np.searchsorted(self.probes, place)[:, np.newaxis]
            near = after + np.arange(-_ORDER - _MARGIN, _MARGIN)
            rough[rows, near.clip(0, rough.shape[1] - 1)] = False
        seen = np.zeros((len(rough), _CELLS), dtype=bool)
        slices, starts = np.nonzero(rough)
        seen[slices, (starts + _ORDER // 2) * _CELLS // _PROBES] = True
        # What only one slice sees moves with the other variable, and may be anywhere.
        moving = (seen.sum(axis=0) == 1)[1:-1].any()
        cells = np.flatnonzero(seen.any(axis=0) | moving)
        return self.space.spread(np.union1d(cells, cells + 1) / _CELLS)

    def _oriented(self, lines: frozenset[Line]) -> list[Line]:
        return [line.swapped() if self.transposed else line for line in lines]
