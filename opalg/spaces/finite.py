"""Spaces of finitely many values."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from opalg.arrays import Array, as_array, as_count, as_values
from opalg.caching import cached_property
from opalg.chunks import Chunks, beside, by_rows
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

    def as_values(self, data: object, what: str) -> Any:
        """A clean value for each location, from a number or a column."""
        return as_values(data, self.size, what)

    def tabulated(self, f: Callable[[Array], Array], what: str) -> Any:
        """The same from a function of the locations, which have a row each."""
        return self.as_values(f(self.locations), what)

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
    """Plain vectors of length `n`.

    ⟨f, g⟩ = Σ wᵢ fᵢ conj gᵢ, with the `weights` w, which are 1 by default.

    Examples:
        >>> print(oa.norm(oa.Euclidean(2, weights=[9, 16]).vector(1)))
        5.0
    """

    def __init__(self, n: int, weights: ArrayLike | None = None) -> None:
        super().__init__(as_count(n, "the size of a Euclidean space"), weights)

    def __repr__(self) -> str:
        return f"Euclidean({self.size}{self._weights_note()})"


@immutable
class Points(Finite):
    """Values at the locations `t`, of shape (n,) or (n, d), in any order and with ties allowed.

    ⟨f, g⟩ = Σ wᵢ f(tᵢ) conj g(tᵢ), with the `weights` w, which are 1 by default.

    Examples:
        >>> print(np.asarray(oa.Points([3, 1, 1]).vector(np.square)))
        [9. 1. 1.]
    """

    t: Array
    chunks: Chunks | None
    """The locations, where Dask holds them. `t` is then a sample that includes their extremes."""

    def __init__(self, t: ArrayLike, weights: ArrayLike | None = None) -> None:
        chunks = Chunks.of(t, "the locations")
        if chunks and weights is not None:
            raise DataError("locations that Dask holds take no weights; give noise_std instead")
        t = np.atleast_1d(as_array(chunks.sample if chunks else t, "the locations", real=True))
        if t.ndim > 2:
            raise DataError(f"the locations must have shape (n,) or (n, d), not {t.shape}")
        super().__init__(len(chunks or t), weights)
        vars(self).update(t=t[:, 0] if t.shape[1:] == (1,) else t, chunks=chunks)

    def as_values(self, data: object, what: str) -> Any:
        return beside(self.chunks, data, what) if self.chunks else super().as_values(data, what)

    def tabulated(self, f: Callable[[Array], Array], what: str) -> Any:
        if not self.chunks:
            return super().tabulated(f, what)
        like = as_array(f(self.t[:2]), what)
        return by_rows(partial(_in_shape, f, self.t.shape[1:]), self.chunks, like=like)

    @cached_property
    def lattice(self) -> Lattice | None:
        return None if self.chunks else lattice_of(self.t)

    @property
    def locations(self) -> Array:
        return self.t

    @property
    def dimension(self) -> int:
        return 0 if self.t.ndim == 1 else int(self.t.shape[1])

    @cached_property
    def order(self) -> Array:
        """The indices that sort locations along one axis."""
        order = np.argsort(self.t)  # five times as quick as a stable sort, which only ties need
        return order if np.diff(self.t[order]).all() else np.argsort(self.t, kind="stable")

    def __repr__(self) -> str:
        where = f"{self.dimension}-D" if self.dimension else f"[{self.t.min():g}, {self.t.max():g}]"
        return f"Points({self.size} in {where}{self._weights_note()})"


def _in_shape(f: Callable[[Array], Array], row: tuple[int, ...], t: Array) -> Array:
    return f(t.reshape(-1, *row))
