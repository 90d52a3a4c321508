"""Abstract spaces, and tensor products."""

import math
from functools import reduce

import numpy as np

from opalg.errors import SpaceError
from opalg.spaces.finite import Finite
from opalg.spaces.space import DirectSum, Space, as_space
from opalg.values import immutable


@immutable
class Hilbert(Space):
    """An abstract space, for algebra on symbols. Two of the same name are equal."""

    name: str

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

    def __init__(self, factors: tuple[Finite, ...]) -> None:
        weighted = any(factor.weights is not None for factor in factors)
        weights = reduce(np.kron, (f.root_weights**2 for f in factors)) if weighted else None
        super().__init__(math.prod(factor.size for factor in factors), weights)
        vars(self)["factors"] = factors

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(factor.size for factor in self.factors if isinstance(factor, Finite))


def tensor(*spaces: Space) -> Space:
    """X ⊗ Y ⊗ …, the space that `kron` acts on. The product of one space is that space."""
    checked = [as_space(space, "each factor of a tensor product") for space in spaces]
    factors = tuple(f for s in checked for f in (s.factors if isinstance(s, Tensor) else [s]))
    if not factors:
        raise SpaceError("a tensor product needs at least one space")
    finite = tuple(factor for factor in factors if isinstance(factor, Finite))
    return (
        factors[0] if len(factors) == 1 else Grid(finite) if finite == factors else Tensor(factors)
    )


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
    return all(isinstance(leaf, Finite) for leaf in space.leaves)


def finite_size(space: Space) -> int:
    """How many values its finite parts hold."""
    return sum(leaf.size for leaf in space.leaves if isinstance(leaf, Finite))
