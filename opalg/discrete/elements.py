"""Computed functions, held as coordinates in a basis."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opalg.algebra.vectors import Known, Stacked, Vector
from opalg.arrays import EPSILON, Array
from opalg.discrete.basis import Basis
from opalg.discrete.tensors import TensorBasis
from opalg.tracing import Function


@dataclass(frozen=True, eq=False)
class Computed(Function):
    """A function that opalg made. It takes arrays, and is equal only to itself."""

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __call__(self, *arguments: Any) -> Array:
        (dimension,), x = self.dimensions, np.asarray(arguments[0])
        points = x.reshape(dimension, -1).T if dimension else x.ravel()
        return self.at(points).reshape(x.shape[bool(dimension) :])

    def at(self, points: Array) -> Array:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Expansion(Computed):
    """Σ cⱼ φⱼ, cut off at `bounds` if there are any. It is 0 beyond the cut of an infinite end."""

    basis: Basis | TensorBasis
    coefficients: Array
    bounds: tuple[float, float] | None = None

    def at(self, points: Array) -> Array:
        inside, within = within_cut(self.basis, points)
        values: Array = self.basis.evaluate(self.coefficients, inside) * within
        return values.clip(*self.bounds) if self.bounds else values

    def on_grid(self, axes: Sequence[Array]) -> Array | None:
        if not isinstance(self.basis, TensorBasis) or len(axes) != len(self.basis.axes):
            return None
        if not all(
            within_cut(own, t)[1].all() for own, t in zip(self.basis.axes, axes, strict=True)
        ):
            return None
        values = self.basis.on_grid(self.coefficients, axes)
        return values.clip(*self.bounds) if self.bounds else values


def within_cut(basis: Basis | TensorBasis, points: Array) -> tuple[Array, Array]:
    """The nearest locations in the part of the space that the basis covers, and which are there."""
    axes = basis.space.factors if isinstance(basis, TensorBasis) else [basis.space]
    low, high = np.array([(axis.a, axis.b) for axis in axes]).T
    inside = points.clip(low, high)
    near = np.abs(inside - points) <= 64 * EPSILON * np.abs(points)
    return inside, near.all(axis=1) if near.ndim > 1 else near


def with_error(vector: Vector, error: object) -> Vector:
    """A computed vector with its error attached: a number, or anything that `float` takes."""
    if isinstance(vector, Stacked):
        return replace(vector, parts=tuple(with_error(part, error) for part in vector.parts))
    assert isinstance(vector, Known)
    return replace(vector, accuracy=error)


def leaves_of(vector: Vector) -> list[Vector]:
    """The parts of a computed vector, with nested direct sums opened."""
    if isinstance(vector, Stacked):
        return [leaf for part in vector.parts for leaf in leaves_of(part)]
    return [vector]
