"""Spaces of finitely many values."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from opalg.arrays import Array, as_array, as_count, as_values
from opalg.caching import cached_property
from opalg.errors import DataError
from opalg.spaces.lattice import Lattice, lattice_of
from opalg.spaces.space import Space
from opalg.values import immutable


@immutable
class Finite(Space):
    """`size` values, with ⟨f, g⟩ = Σ wᵢ fᵢ conj(gᵢ). `weights` is None where all are 1."""

    size: int
    weights: Array | None

    def __init__(self, size: int, weights: ArrayLike | None) -> None:
        if weights is not None:
            weights = as_values(weights, size, "weights", real=True)
            if (weights <= 0).any():
                raise DataError(
                    f"weights must be positive, but position {np.argmax(weights <= 0)} is not; "
                    "leave out what has no weight"
                )
            weights = None if (weights == 1).all() else weights
        vars(self).update(size=size, weights=weights)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape in which the values are given out."""
        return (self.size,)

    @property
    def locations(self) -> Array:
        """Where the values sit: their indices, unless the space says otherwise."""
        return np.arange(self.size, dtype=float)

    @property
    def dimension(self) -> int:
        """How many coordinates a location has; 0 where it is a plain number."""
        return 0

    @cached_property
    def root_weights(self) -> Array:
        """The factors that turn values into orthonormal coordinates."""
        return np.broadcast_to(1.0, self.size) if self.weights is None else np.sqrt(self.weights)

    def to_coordinates(self, values: Array, rows: slice | Array) -> Array:
        """From the values in these rows."""
        return values if self.weights is None else values * self.root_weights[rows]

    def to_values(self, coordinates: Array) -> Array:
        return coordinates if self.weights is None else coordinates / self.root_weights

    @cached_property
    def lattice(self) -> Lattice | None:
        """The evenly spaced grid that the locations lie on, if there is one."""
        return lattice_of(self.locations)

    def matches(self, other: Space) -> bool:
        if isinstance(other, Finite) and type(other) is not type(self):
            return self.size == other.size and self.weights is None and other.weights is None
        return self == other

    def _weights_note(self) -> str:
        return "" if self.weights is None else ", weighted"


@immutable
class Euclidean(Finite):
    """Plain vectors of length `n`."""

    def __init__(self, n: int, weights: ArrayLike | None = None) -> None:
        super().__init__(as_count(n, "the size of a Euclidean space"), weights)

    def __repr__(self) -> str:
        return f"Euclidean({self.size}{self._weights_note()})"


@immutable
class Points(Finite):
    """Values at the locations `t`, of shape (n,) or (n, d), in any order and with ties allowed."""

    t: Array

    def __init__(self, t: ArrayLike, weights: ArrayLike | None = None) -> None:
        t = np.atleast_1d(as_array(t, "the locations", real=True))
        if t.ndim > 2:
            raise DataError(f"the locations must have shape (n,) or (n, d), not {t.shape}")
        super().__init__(len(t), weights)
        vars(self).update(t=t[:, 0] if t.shape[1:] == (1,) else t)

    @property
    def locations(self) -> Array:
        return self.t

    @property
    def dimension(self) -> int:
        return 0 if self.t.ndim == 1 else int(self.t.shape[1])

    @cached_property
    def order(self) -> Array:
        """The indices that sort locations along one axis."""
        return np.argsort(self.t, kind="stable")

    def __repr__(self) -> str:
        where = f"{self.dimension}-D" if self.dimension else f"[{self.t.min():g}, {self.t.max():g}]"
        return f"Points({self.size} in {where}{self._weights_note()})"
