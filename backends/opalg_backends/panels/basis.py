"""Piecewise polynomials, orthonormal for the measure of a space."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import scipy

from opalg.arrays import EPSILON, Array, blocks
from opalg.caching import cached_property
from opalg.discrete import Basis, BoundKernel
from opalg.discrete.gauss import end_check, measure_rule, probed, rounding, unrounded
from opalg.discrete.maps import Map, as_map
from opalg.spaces import L2
from opalg_backends.panels.mesh import Mesh
from opalg_backends.panels.polynomials import Recurrence, lanczos, legendre

PROBE_INSET = 1e-7


class _Reference(NamedTuple):
    """A measure's Gauss rule on [−1, 1], with a row for each panel or one for all."""

    nodes: Array
    analysis: Array
    """Takes samples at the nodes to the coefficients of the polynomials: (panel, node, degree)."""
    check: Array

    @staticmethod
    def of(recurrence: Recurrence, count: int, order: int) -> "_Reference":
        nodes, rotation = recurrence.gauss(count)
        analysis = (rotation[:, :order] * rotation[:, :1]).swapaxes(1, 2)
        return _Reference(nodes, analysis, end_check(nodes, PROBE_INSET).swapaxes(1, 2))


@lru_cache(maxsize=64)
def _unweighted(count: int, order: int) -> _Reference:
    return _Reference.of(legendre(count), count, order)


class Panels:
    """Intervals in the coordinate of `space`, each with `order` orthonormal polynomials."""

    def __init__(
        self, space: L2, low: Array, high: Array, order: int, recurrence: Recurrence, masses: Array
    ) -> None:
        self.space, self.order, self.recurrence = space, order, recurrence
        self.ends = self.low, self.high = low, high
        self.root_mass = np.sqrt(masses)

    @staticmethod
    def between(low: Array, high: Array, order: int) -> "Panels":
        """With no weight. They may overlap."""
        return Panels(L2(low.min(), high.max()), low, high, order, legendre(order), high - low)

    def importance(self, kernel: BoundKernel) -> Array:
        """How much an error in the mean of the kernel over each panel matters.

        It is the root of the mean density. A singular kernel is huge on a narrow panel, which
        then counts for its share of the norm.
        """
        widths = np.ptp(self.space.span) if kernel.singular else self.high - self.low
        return np.asarray(self.root_mass / np.sqrt(widths))

    def local(self, panels: Array, u: Array) -> Array:
        """A row of coordinates `u` for each of `panels`, moved to [−1, 1]."""
        low, high = self.low[panels, np.newaxis], self.high[panels, np.newaxis]
        return np.asarray((u - low) * (2 / (high - low)) - 1)


class PanelBasis(Panels, Basis):
    """`mesh.order` polynomials on each panel, sampled at that many Gauss nodes and `extra` more.

    Work is done in the *modes*, the orthonormal polynomials of each panel. The coordinates
    are the modes themselves, or with `nodal` the values at the Gauss nodes times the roots
    of their weights. Both are orthonormal.
    """

    def __init__(self, space: L2, mesh: Mesh, extra: int, nodal: bool) -> None:
        low, high, count = mesh.edges[:-1], mesh.edges[1:], mesh.order + extra
        if space.weight is None:
            recurrence, masses = legendre(count), high - low
            self.reference = _unweighted(count, mesh.order)
        else:
            nodes, weights = measure_rule(space, mesh.edges, count + 24)
            recurrence, masses = lanczos(nodes, weights, count), weights.sum(axis=1)
            self.reference = _Reference.of(recurrence, count, mesh.order)
        super().__init__(space, low, high, mesh.order, recurrence, masses)
        self.mesh = mesh
        self.panels = len(low)
        self.size = self.panels * self.order - mesh.short
        self._nodal = nodal

    @property
    def edges(self) -> Array:
        return self.mesh.edges

    @cached_property
    def samples(self) -> Array:
        """For each panel, the locations of a probe, the Gauss nodes and another probe."""
        nodes = probed(self.reference.nodes, PROBE_INSET, self.low, self.high)
        return np.asarray(self.space.location(nodes))

    @cached_property
    def shortfall(self) -> Array | None:
        """What rounding has taken from each of the `samples`, where that matters."""
        return rounding(self.space, self.reference.nodes, PROBE_INSET, self.low, self.high)

    def at(self, points: Array) -> Array:
        panels, values = self._modes_at(points)
        modes = np.zeros((len(points), self.panels, self.order))
        modes[np.arange(len(points)), panels] = values.T
        return self.from_modes(modes)

    def sampler(self, points: Array) -> Any:
        panels, values = self._modes_at(points)
        columns = panels[:, np.newaxis] * self.order + np.arange(self.order)
        compressed = values.T.ravel(), columns.ravel(), np.arange(len(points) + 1) * self.order
        modes = scipy.sparse.csr_array(compressed, (len(points), self.panels * self.order))
        return as_map(modes) @ self.modes_map

    @property
    def modes_map(self) -> Map:
        """From coordinates to the coefficients of the modes, panel by panel."""
        return Map(
            (self.panels * self.order, self.size),
            float,
            lambda x: self._to_modes(x.T).reshape(x.shape[1], -1).T,
            lambda y: self.from_modes(y.T.reshape(-1, self.panels, self.order)).T,
        )

    def evaluate(self, coefficients: Array, points: Array) -> Array:
        modes = self._to_modes(coefficients).T
        pieces = []
        for block in blocks(len(points), 8192):
            panels, values = self._modes_at(points[block])
            pieces.append(np.einsum("jn,jn->n", values, modes[:, panels]))
        return np.concatenate(pieces)

    def project(self, f: Callable[[Array], Array]) -> Array:
        nodes = self.samples[:, 1:-1]
        shortfall = None if self.shortfall is None else self.shortfall[:, 1:-1].ravel()
        values = unrounded(f, nodes.ravel(), shortfall)
        modes = self.reference.analysis.swapaxes(1, 2) @ values.reshape(*nodes.shape, -1)
        modes = modes.transpose(2, 0, 1) * self.root_mass[:, np.newaxis]
        return self.from_modes(modes).T.reshape(self.size, *values.shape[1:])

    def differentiate(self, coefficients: Array, noise: float) -> Array:
        """Inside each panel as polynomials, with a spike for each jump between panels.

        The spikes keep the matrix honest: only constants have no derivative. What lies below
        `noise` is dropped first, as differentiation would magnify it.
        """
        modes = self._to_modes(coefficients.T) / self.root_mass[:, np.newaxis]
        size = np.abs(modes).max()
        if noise:
            modes = np.where(np.abs(modes) > 4 * EPSILON * size, modes, 0)
        slopes = self.recurrence.slopes(self.reference.nodes, self.order).swapaxes(0, 1)
        inside = (modes[..., np.newaxis, :] @ (slopes @ self.reference.analysis))[..., 0, :]
        inside *= (2 * self.root_mass / (self.high - self.low))[:, np.newaxis]

        ends = self.recurrence.values(np.tile([-1.0, 1.0], (self.panels, 1)), self.order).T
        jumps = (modes * ends[0]).sum(axis=-1) - np.roll((modes * ends[1]).sum(axis=-1), 1, axis=-1)
        joined = slice(0 if self.space.periodic else 1, None)
        jumps = np.where(np.abs(jumps) > 300 * noise * size, jumps, 0)[..., joined]
        spikes = jumps * self.space.density(self.low[joined]) / self.root_mass[joined]
        inside[..., joined, :] += spikes[..., np.newaxis] * ends[0, joined]
        return self.from_modes(inside).T

    def from_modes(self, modes: Array) -> Array:
        """Turn the last two axes, (panel, mode), into one of coordinates."""
        if self._nodal:
            flat = modes.reshape(-1, self.panels, self.order).swapaxes(0, 1)
            modes = (flat @ self._rotation).swapaxes(0, 1).reshape(modes.shape)
        flat = modes.reshape(*modes.shape[:-2], -1)
        return flat[..., self._kept] if self.mesh.short else flat

    def _to_modes(self, coordinates: Array) -> Array:
        modes = np.zeros((*coordinates.shape[:-1], self.panels * self.order), coordinates.dtype)
        modes[..., self._kept] = coordinates
        modes = modes.reshape(*coordinates.shape[:-1], self.panels, self.order)
        return (self._rotation @ modes[..., np.newaxis])[..., 0] if self._nodal else modes

    @cached_property
    def _kept(self) -> Array:
        kept = np.ones((self.panels, self.order), dtype=bool)
        kept[: self.mesh.short, -1] = False
        return kept.ravel()

    @cached_property
    def _rotation(self) -> Array:
        shape = (self.panels, self.order, self.order)
        rotation = np.broadcast_to(self.recurrence.gauss(self.order)[1], shape)
        if short := self.mesh.short:
            rotation = rotation.copy()
            rotation[:short] = np.eye(self.order)
            rotation[:short, :-1, :-1] = self.recurrence.gauss(self.order - 1)[1][:short]
        return rotation

    def _modes_at(self, points: Array) -> tuple[Array, Array]:
        """The panel of each location, and the values there of its modes: (mode, location)."""
        u = self.space.coordinate(points)
        panels = np.searchsorted(self.low[1:], u, side="right")
        x = self.local(panels, u[:, np.newaxis])
        values = self.recurrence.of(panels).values(x, self.order)[..., 0]
        return panels, values / self.root_mass[panels]
