"""Trigonometric polynomials on a circle."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy

from opalg.arrays import EPSILON, Array, blocks
from opalg.caching import cached_property
from opalg.discrete.maps import Map, as_map
from opalg.spaces import L2
from opalg_backends.panels.basis import PanelBasis
from opalg_backends.panels.embedded import Embedded
from opalg_backends.panels.mesh import Mesh

# Polynomials of this order hold the shortest wave on a cell of this many nodes.
CELL_ORDER, NODES_PER_CELL = 28, 8
# Between the nodes of a grid this much finer, this many neighbours interpolate to rounding.
_OVERSAMPLING, _NEIGHBOURS = 8, 20
_SMALL_TABLE = 1 << 18


class WaveBasis(Embedded):
    """Coordinates are the values at `size` evenly spaced nodes, times the root of their spacing.

    With an even size the shortest wave is a cosine, and √2 times as high as those values say.
    """

    def __init__(self, space: L2, size: int) -> None:
        self.space, self.size, self.period = space, size, space.b - space.a
        self.frequencies = np.arange(-(size // 2), size // 2 + 1)
        self.shares = np.where(2 * np.abs(self.frequencies) == size, math.sqrt(0.5), 1)
        self.wavenumbers = 2 * np.pi * scipy.fft.fftfreq(size, self.period / size)
        self.symbols: dict[object, Array | None] = {}
        """Those of the kernels that have been assembled in it."""

    @cached_property
    def edges(self) -> Array:
        return np.linspace(*self.space.span, -(-self.size // NODES_PER_CELL) + 1)

    @property
    def kinks(self) -> Array:
        return self.space.edges

    @cached_property
    def panels(self) -> PanelBasis:
        return PanelBasis(self.space, Mesh(self.edges, CELL_ORDER), extra=4, nodal=False)

    @cached_property
    def embedding(self) -> Array:
        return self.panels.project(self.at)

    def at(self, points: Array, symbol: Array | None = None) -> Array:
        """With the `symbol` of a real convolution, the values of their images under it."""
        half, turns = self.size // 2, (points[:, np.newaxis] - self.space.a) / self.period
        # A product of two short tables is far quicker than an exponential for each entry.
        step = math.isqrt(half) + 1
        coarse, fine = (np.exp(-2j * np.pi * (turns * np.arange(step) * n % 1)) for n in (step, 1))
        waves = (coarse[..., np.newaxis] * fine[:, np.newaxis]).reshape(len(points), -1)
        gains = (1 if symbol is None else symbol[half:].conj()) / self.shares[half:]
        waves = waves[:, : half + 1] * (gains / math.sqrt(self.period))
        return np.asarray(scipy.fft.irfft(waves, self.size, norm="ortho"))

    def sampler(self, points: Array) -> Any:
        nodes = self.space.a + np.arange(self.size) * (self.period / self.size)
        if len(points) == self.size and np.abs(points - nodes).max() <= 4 * EPSILON * self.period:
            return Map((self.size,) * 2, float, self._at_nodes, self._at_nodes)
        if len(points) * self.size <= _SMALL_TABLE:
            return as_map(self.at(points))
        count = scipy.fft.next_fast_len(_OVERSAMPLING * self.size)
        places = (points - self.space.a) * (count / self.period)
        return _interpolation(places, count) @ self._on_grid(count, 0.0)

    def evaluate(self, coefficients: Array, points: Array) -> Array:
        return np.asarray(self.sampler(points) @ coefficients)

    def project(self, f: Callable[[Array], Array]) -> Array:
        points, weights = self.rule(density=2)
        return np.asarray(self._on_grid(len(points), 0.5).H @ (f(points) * weights[0]))

    def differentiate(self, coefficients: Array, noise: float) -> Array:
        waves = self._to_waves(coefficients.reshape(self.size, -1))
        if noise:
            waves[np.abs(waves) < 4 * EPSILON * np.abs(waves).max()] = 0
        slopes = self._from_waves(waves * (2j * np.pi / self.period * self.frequencies[:, None]))
        return _like(coefficients, slopes).reshape(coefficients.shape)

    def rule(self, breaks: Array | None = None, density: int = 1) -> tuple[Array, Array]:
        if breaks is not None:
            return super().rule(breaks, 2 * density)
        count = scipy.fft.next_fast_len(density * self.size + 1)
        midpoints = self.space.spread((np.arange(count) + 0.5) / count)
        return midpoints, np.full(count, self.period / count)

    def _at_nodes(self, x: Array) -> Array:
        scale = math.sqrt(self.size / self.period)
        shortest = (
            (-1.0) ** np.arange(self.size) @ x * (scale * (1 / self.shares[0] - 1) / self.size)
        )
        values = np.multiply(x, scale, order="C")
        values[::2] += shortest
        values[1::2] -= shortest
        return values

    def _to_waves(self, x: Array) -> Array:
        """From columns of coordinates to the amplitude of each of `frequencies`."""
        return np.asarray(
            scipy.fft.fft(x, axis=0, norm="ortho")[self.frequencies] * self.shares[:, None]
        )

    def _from_waves(self, waves: Array) -> Array:
        waves = waves * self.shares[:, np.newaxis]
        spectrum = np.roll(waves[: self.size], self.frequencies[0], axis=0)
        if self.size % 2 == 0:
            spectrum[self.size // 2] += waves[-1]
        return np.asarray(scipy.fft.ifft(spectrum, axis=0, norm="ortho"))

    def _on_grid(self, count: int, offset: float) -> Map:
        """To the values at `count` evenly spaced locations, moved on by `offset` of their step."""
        phases = np.exp(2j * np.pi * offset / count * self.frequencies[:, np.newaxis])
        phases /= math.sqrt(self.period)

        def forward(x: Array) -> Array:
            spectrum = np.zeros((count, x.shape[1]), complex)
            spectrum[self.frequencies] = self._to_waves(x) * phases
            return _like(x, scipy.fft.ifft(spectrum, axis=0, norm="forward", overwrite_x=True))

        def backward(y: Array) -> Array:
            waves = scipy.fft.fft(y, axis=0)[self.frequencies] * phases.conj()
            return _like(y, self._from_waves(waves))

        return Map((count, self.size), float, forward, backward)


def _like(model: Array, values: Array) -> Array:
    return values if np.iscomplexobj(model) else values.real


def _interpolation(places: Array, count: int) -> Map:
    """From values at the whole numbers, which repeat after `count`, to those at `places`."""
    offsets = np.arange(_NEIGHBOURS) - (_NEIGHBOURS // 2 - 1)
    barycentric = scipy.special.binom(_NEIGHBOURS - 1, np.arange(_NEIGHBOURS)) * (-1.0) ** offsets

    def stencils() -> Iterator[tuple[slice, Array, Array]]:
        for block in blocks(len(places), 4096):
            whole, fraction = np.divmod(places[block, np.newaxis], 1)
            terms = barycentric / (fraction.clip(1e-200, 1 - EPSILON) - offsets)
            yield block, (whole.astype(int) + offsets) % count, terms / terms.sum(1, keepdims=True)

    def forward(x: Array) -> Array:
        return np.concatenate([np.einsum("nj,njc->nc", w, x[at]) for _, at, w in stencils()])

    def backward(y: Array) -> Array:
        sums = np.zeros((count, y.shape[1]), np.result_type(y, float))
        for block, at, weights in stencils():
            np.add.at(sums, at, weights[..., np.newaxis] * y[block, np.newaxis])
        return sums

    return Map((len(places), count), float, forward, backward)
