"""The basis of a space of several variables: products of the functions of each axis."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opalg.arrays import Array, blocks
from opalg.caching import cached_property
from opalg.discrete.basis import Basis
from opalg.discrete.maps import Map, face_splitting, kronecker, row_by_row
from opalg.spaces import Box, Grid, Points

_ENTRIES_AT_ONCE = 1 << 21


class TensorBasis:
    """Coordinates are in C order. Locations have a row each."""

    def __init__(self, axes: Sequence[Basis]) -> None:
        self.axes = tuple(axes)
        self.space = Box(tuple(axis.space for axis in axes))
        self.size = math.prod(axis.size for axis in axes)

    @cached_property
    def nodes(self) -> Grid:
        """A rule that integrates a product of two of the functions."""
        rules = (axis.rule(density=1 + bool(axis.space.weight)) for axis in self.axes)
        return Grid(tuple(Points(*rule) for rule in rules))

    @cached_property
    def to_nodes(self) -> Map:
        """From coordinates to those in `nodes`."""
        pairs = zip(self.axes, self.nodes.factors, strict=True)
        return kronecker([axis.at(x.locations) * x.root_weights[:, None] for axis, x in pairs])

    @cached_property
    def from_values(self) -> Map:
        """A rotation from coordinates that are values at nodes, times the roots of their weights.

        Along each axis, its columns are the eigenvectors of multiplying by the location.
        """
        return kronecker(list(map(_localized, self.axes)))

    def rule(self) -> tuple[Array, Array]:
        return self.nodes.locations, self.nodes.root_weights**2

    def at(self, points: Array) -> Array:
        return face_splitting(self._tables(points.T))

    def sampler(self, points: Array) -> Any:
        """`at(points)` as a map."""
        return row_by_row(self._tables(points.T))

    def project(self, f: Callable[[Array], Array]) -> Array:
        return np.asarray(self.to_nodes.H @ (f(self.nodes.locations).T * self.nodes.root_weights).T)

    def evaluate(self, coefficients: Array, points: Array) -> Array:
        distinct, places = zip(*(np.unique(x, return_inverse=True) for x in points.T), strict=True)
        shape = tuple(map(len, distinct))
        if math.prod(shape) <= 4 * len(points):  # on a grid, the axes can be taken one by one
            return np.asarray(self.on_grid(coefficients, distinct)[places])
        steps = blocks(len(points), _ENTRIES_AT_ONCE * self.axes[0].size // self.size)
        return np.concatenate([self.sampler(points[block]) @ coefficients for block in steps])

    def on_grid(self, coefficients: Array, axes: Sequence[Array]) -> Array:
        samplers = [own.sampler(t) for own, t in zip(self.axes, axes, strict=True)]
        return np.reshape(kronecker(samplers) @ coefficients, list(map(len, axes)))

    def _tables(self, coordinates: Array) -> list[Array]:
        return [axis.at(x) for axis, x in zip(self.axes, coordinates, strict=True)]


def _localized(axis: Basis) -> Array:
    _, vectors = np.linalg.eigh(axis.project(lambda s: s[:, np.newaxis] * axis.at(s)))
    return np.asarray(vectors * np.copysign(1, axis.project(np.ones_like) @ vectors))
