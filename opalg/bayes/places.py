"""The locations at which a posterior is asked about, in the shape that the user gave them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from opalg.algebra.vectors import Vector
from opalg.arrays import Array, as_array
from opalg.discrete.sites import positions
from opalg.errors import DataError
from opalg.spaces import L2, Box, Finite, atoms, grid_points

_GRID = (201, 41, 11)  # along each axis, by the number of axes


@dataclass(frozen=True)
class Places:
    """`locations` has a row for each. In a finite space, `picks` are their indices."""

    space: L2 | Box | Finite
    locations: Array
    shape: tuple[int, ...]
    picks: Array | slice | None = None

    @staticmethod
    def of(
        space: L2 | Box | Finite, t: ArrayLike | None, or_grid: bool = False, anywhere: bool = False
    ) -> "Places":
        if t is None and isinstance(space, Finite):
            return Places(space, space.locations, space.shape, slice(None))
        if t is None and not or_grid:
            raise DataError(f"the unknown is a function in {space}, so give locations t")
        if t is None:
            fractions = np.linspace(0, 1, _GRID[max(space.dimension - 1, 0)])
            axes = [axis.spread(fractions) for axis in atoms(space) if isinstance(axis, L2)]
            t = grid_points(axes) if space.dimension else axes[0]
        if isinstance(space, Finite) or anywhere:
            given = as_array(t, "the locations", real=True, empty=anywhere)
        else:
            given = space.inside(t)
        if space.dimension and given.shape[-1:] != (space.dimension,):
            raise DataError(f"locations in {space} need a row of {space.dimension} numbers each")
        shape = given.shape[:-1] if space.dimension else given.shape
        rows = given.reshape(-1, space.dimension) if space.dimension else given.ravel()
        if not isinstance(space, Finite):
            return Places(space, rows, shape)
        if np.array_equal(rows, space.locations):  # which may have ties
            return Places(space, rows, shape, slice(None))
        if ((picks := positions(space.locations, rows)) < 0).any():
            raise DataError(f"{space} has no value at {rows[picks < 0][0]}; leave out t for all")
        return Places(space, rows, shape, picks)

    @property
    def count(self) -> int:
        return len(self.locations)

    @property
    def given(self) -> Array | None:
        """What stands for these places as `t`."""
        return None if isinstance(self.picks, slice) else self.locations

    @property
    def asked(self) -> Array | None:
        """The locations to compute at; None for every value of a finite space."""
        return None if isinstance(self.space, Finite) else self.locations

    @property
    def size(self) -> int:
        """How many those are."""
        return self.space.size if isinstance(self.space, Finite) else self.count

    def arranged(self, computed: Array) -> Any:
        """From one entry for each of those, along the last axis, to the user's shape."""
        picked = computed if self.picks is None else computed[..., self.picks]
        return picked.reshape((*picked.shape[:-1], *self.shape))[()]

    def values(self, vector: Vector) -> Any:
        return self.arranged(np.ravel(vector) if self.asked is None else vector(self.asked))
