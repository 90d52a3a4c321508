"""Abstract spaces, and tensor products."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from opalg.arrays import Array, as_array, as_name, require_room
from opalg.caching import cached_property
from opalg.errors import DataError, SpaceError
from opalg.spaces.finite import Finite
from opalg.spaces.interval import L2
from opalg.spaces.lattice import Lattice, product_of
from opalg.spaces.space import DirectSum, Space, as_space
from opalg.values import immutable


@immutable
class Hilbert(Space):
    """An abstract space, for algebra on symbols. Two of the same name are equal.

    Examples:
        >>> X = oa.Hilbert("X")
        >>> print(oa.symbol("K", X).domain)
        Hilbert('X')
    """

    name: str

    def __post_init__(self) -> None:
        as_name(self.name, "a space")

    def __repr__(self) -> str:
        return f"Hilbert({self.name!r})"


@immutable
class Tensor(Space):
    """X ⊗ Y ⊗ …"""

    factors: tuple[Space, ...]

    def __repr__(self) -> str:
        return f"tensor({', '.join(map(repr, self.factors))})"


@immutable
class Grid(Finite, Tensor):
    """A tensor product of finite spaces. Its values have an axis for each, or come in C order."""

    factors: tuple[Finite, ...]

    def __init__(self, factors: tuple[Finite, ...]) -> None:
        weighted = any(factor.weights is not None for factor in factors)
        size = math.prod(factor.size for factor in factors)
        require_room(size * weighted, "the weights of this tensor product")
        weights = reduce(np.kron, (f.root_weights**2 for f in factors)) if weighted else None
        super().__init__(size, weights)
        vars(self)["factors"] = factors

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(factor.size for factor in self.factors)

    @property
    def dimension(self) -> int:
        return sum(factor.dimension or 1 for factor in self.factors)

    @cached_property
    def locations(self) -> Array:
        return grid_points([factor.locations for factor in self.factors])

    @cached_property
    def lattice(self) -> Lattice | None:
        axes = [factor.lattice for factor in self.factors if factor.lattice]
        return product_of(axes) if len(axes) == len(self.factors) else None


@immutable
class Box(Tensor):
    """Functions of several variables: a tensor product of intervals."""

    factors: tuple[L2, ...]

    @property
    def dimension(self) -> int:
        """How many coordinates a location has."""
        return len(self.factors)

    def inside(self, t: ArrayLike) -> Array:
        """`t` as an array of locations, with the coordinates of each along the last axis."""
        t = as_array(t, "the locations", real=True, empty=True)
        if t.shape[-1:] != (self.dimension,):
            raise DataError(
                f"locations in {self} need a row of {self.dimension} numbers each, "
                f"but their shape is {t.shape}"
            )
        return np.stack([axis.inside(t[..., i]) for i, axis in enumerate(self.factors)], axis=-1)


def grid_points(axes: Sequence[Array]) -> Array:
    """Every combination of locations from the axes, with a row for each, in C order."""
    require_room(math.prod(map(len, axes)), "the locations of this grid")
    indices = np.indices([len(axis) for axis in axes]).reshape(len(axes), -1)
    return np.column_stack([axis[index] for axis, index in zip(axes, indices, strict=True)])


def tensor(*spaces: Space) -> Space:
    """X ⊗ Y ⊗ …, the space of several variables. The product of one space is that space.

    Examples:
        >>> X = oa.L2(0, 1)
        >>> print(f"{oa.inner(oa.tensor(X, X).vector(lambda t: t[0] * t[1]), 1):.6f}")
        0.250000
    """
    checked = [as_space(space, "each factor of a tensor product") for space in spaces]
    factors = tuple(f for s in checked for f in (s.factors if isinstance(s, Tensor) else [s]))
    if not factors:
        raise SpaceError("a tensor product needs at least one space")
    finite = tuple(factor for factor in factors if isinstance(factor, Finite))
    intervals = tuple(factor for factor in factors if isinstance(factor, L2))
    if len(factors) == 1:
        return factors[0]
    if len(finite) == len(factors):
        return Grid(finite)
    return Box(intervals) if len(intervals) == len(factors) else Tensor(factors)


def components(space: Space) -> tuple[Space, ...]:
    """The parts of a direct sum or the factors of a tensor product; none for any other space."""
    if isinstance(space, DirectSum):
        return space.parts
    return space.factors if isinstance(space, Tensor) else ()


def atoms(space: Space) -> list[Space]:
    """The spaces that this one is built from by direct sums and tensor products."""
    return [atom for part in components(space) for atom in atoms(part)] or [space]


def dimension_of(space: Space) -> float | None:
    """The dimension, which may be infinite; None where abstract spaces leave it open."""
    if isinstance(space, Finite):
        return space.size
    if not (parts := components(space)):
        return None if isinstance(space, Hilbert) else math.inf
    known = [size for size in map(dimension_of, parts) if size is not None]
    if len(known) < len(parts) and math.inf not in known:
        return None
    return sum(known) if isinstance(space, DirectSum) else math.prod(known)


def is_finite(space: Space) -> bool:
    """Whether the space is known to have finitely many dimensions."""
    return (
        all(map(is_finite, space.parts)) if type(space) is DirectSum else isinstance(space, Finite)
    )


def finite_size(space: Space) -> int:
    """How many values its finite parts hold."""
    return sum(leaf.size for leaf in space.leaves if isinstance(leaf, Finite))
