"""Computed functions, held as coordinates in a basis."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opalg.algebra.vectors import Known, Stacked, Vector
from opalg.arrays import Array
from opalg.discrete.basis import Basis
from opalg.tracing import Function


@dataclass(frozen=True, eq=False)
class Computed(Function):
    """A function that opalg made. It takes arrays, and is equal only to itself."""

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __call__(self, *arguments: Any) -> Array:
        return self.at(np.ravel(arguments[0])).reshape(np.shape(arguments[0]))

    def at(self, points: Array) -> Array:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Expansion(Computed):
    """Σ cⱼ φⱼ, cut off at `bounds` if there are any."""

    basis: Basis
    coefficients: Array
    bounds: tuple[float, float] | None = None

    def at(self, points: Array) -> Array:
        values = self.basis.evaluate(self.coefficients, points)
        return values.clip(*self.bounds) if self.bounds else values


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
