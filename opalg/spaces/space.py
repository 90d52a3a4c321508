"""What all spaces share, and direct sums of them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from opalg.errors import SpaceError
from opalg.values import Value, immutable

if TYPE_CHECKING:
    from opalg.algebra.vectors import Vector


class Space(Value):
    """A Hilbert space. Spaces are equal by value.

    Each owns an inner product ⟨f, g⟩, and with it the adjoint of every operator on it.

    Examples:
        >>> print(oa.L2(0, 1) == oa.L2(0.0, 1.0))
        True
    """

    @property
    def leaves(self) -> tuple[Space, ...]:
        """The spaces that this one is made of, with nested direct sums opened."""
        return (self,)

    def matches(self, other: Space) -> bool:
        """Whether an element of one may stand for an element of the other."""
        return self == other

    def vector(self, values: object) -> Vector:
        """An element, from a function, a number or an array."""
        from opalg.algebra.vectors import as_vector

        return as_vector(values, self)


@immutable
class DirectSum(Space):
    """Tuples with one element from each part; their inner products add."""

    parts: tuple[Space, ...]

    @property
    def leaves(self) -> tuple[Space, ...]:
        return tuple(leaf for part in self.parts for leaf in part.leaves)

    def matches(self, other: Space) -> bool:
        return (
            isinstance(other, DirectSum)
            and len(self.parts) == len(other.parts)
            and all(a.matches(b) for a, b in zip(self.parts, other.parts, strict=True))
        )

    def __repr__(self) -> str:
        return f"direct_sum({', '.join(map(repr, self.parts))})"


def direct_sum(*spaces: Space) -> Space:
    """X ⊕ Y ⊕ …, the space of several unknowns. The sum of one space is that space.

    ⟨(f, u), (g, v)⟩ = ⟨f, g⟩ + ⟨u, v⟩.

    Examples:
        >>> pairs = oa.direct_sum(oa.L2(0, 1), oa.Euclidean(1))
        >>> print(f"{oa.norm(pairs.vector((3, [4]))):.6f}")
        5.000000
    """
    parts = tuple(as_space(space, "each part of a direct sum") for space in spaces)
    if not parts:
        raise SpaceError("a direct sum needs at least one space")
    return parts[0] if len(parts) == 1 else DirectSum(parts)


def as_space(space: object, what: str) -> Space:
    """`space` itself, once it is known to be one."""
    if not isinstance(space, Space):
        raise SpaceError(
            f"{what} must be a space, such as L2(0, 1) or Points(t), not {type(space).__name__}"
        )
    return space


def require_match(left: Space, right: Space, action: str) -> None:
    """Raise `SpaceError`, naming both spaces, unless they match."""
    if not left.matches(right):
        alike = " (they differ in their weights or locations)" if repr(left) == repr(right) else ""
        raise SpaceError(f"cannot {action}: {left} is not {right}{alike}")
