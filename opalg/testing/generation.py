"""Random spaces, vectors and operators, made from a stream of small choices.

Choice 0 is always the simplest, so whoever supplies the choices can shrink an example by
lowering them. Entries are small whole numbers, which keeps counterexamples readable.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from opalg.algebra.constructors import block, columns, identity, matrix
from opalg.algebra.operators import Operator
from opalg.algebra.vectors import Vector
from opalg.arrays import Array
from opalg.errors import SpaceError
from opalg.spaces import L2, DirectSum, Euclidean, Finite, Points, Space
from opalg.testing.reference import UndefinedError, weights_of

T = TypeVar("T")

_ENTRIES = (0.0, 1.0, -1.0, 2.0, -2.0, 3.0)
_WEIGHTS = (1.0, 4.0, 0.25)
_INTERVALS = (
    L2(0, 1),
    L2(0, 1, weight=np.exp),
    L2(-1, 2, weight=np.cosh, breaks=[0.3]),
    L2(0.5, 4, log=True),
)
_MODES = 3


@dataclass(frozen=True)
class Generator:
    """`choose(n)` gives a number in `range(n)`."""

    choose: Callable[[int], int]
    is_complex: bool

    def pick(self, options: Sequence[T]) -> T:
        return options[self.choose(len(options))]

    def entries(self, *shape: int) -> Array:
        real = np.reshape([self.pick(_ENTRIES) for _ in range(int(np.prod(shape)))], shape)
        if not self.is_complex:
            return real
        return np.asarray(real + 1j * Generator(self.choose, False).entries(*shape))

    def finite_space(self, size: int) -> Finite:
        weights = [self.pick(_WEIGHTS) for _ in range(size)]
        return Points(np.arange(size) / 2, weights) if self.choose(2) else Euclidean(size, weights)

    def function_space(self) -> L2:
        return self.pick(_INTERVALS)

    def vector(self, space: Space) -> Vector:
        if isinstance(space, DirectSum):
            return space.vector([self.vector(part) for part in space.parts])
        if isinstance(space, Finite):
            return space.vector(self.entries(space.size))
        return space.vector(partial(_series, space, self.entries(_MODES).tolist()))

    def operator(self, X: Space, Y: Space, declared: Mapping[str, bool]) -> Operator:
        """An operator with the declared properties, as far as the spaces can show them."""
        if isinstance(X, L2) or isinstance(Y, L2):
            return self._of_low_rank(X, Y, declared)
        source, target = weights_of(X), weights_of(Y)
        core = self._orthonormal(len(target), len(source), declared)
        return from_array(core * np.sqrt(source / target[:, np.newaxis]), X, Y)

    def _orthonormal(self, height: int, width: int, declared: Mapping[str, bool]) -> Array:
        """A matrix in orthonormal coordinates."""
        one_to_one = declared.get("injective") or declared.get("invertible")
        core = self.entries(height, width)
        if declared.get("positive"):
            core = core[:, : width - self.choose(width)]
            core = core @ core.conj().T
        elif declared.get("self_adjoint"):
            core = core + core.conj().T
        if one_to_one:
            if width > height:
                raise UndefinedError("no matrix with more columns than rows is injective")
            while np.linalg.svd(core, compute_uv=False)[-1] < 0.9:
                core = core + np.eye(height, width)
        elif declared.get("injective") is False or (
            declared.get("invertible") is False and height == width
        ):
            core[:, -1] = 0
            core[-1] *= not (declared.get("positive") or declared.get("self_adjoint"))
        hermitian = height == width and np.array_equal(core, core.conj().T)
        if hermitian and declared.get("self_adjoint") is False:
            raise UndefinedError("the matrix came out self-adjoint")
        if hermitian and declared.get("positive") is False and np.linalg.eigvalsh(core)[0] > -0.1:
            raise UndefinedError("the matrix came out positive")
        return core

    def _of_low_rank(self, X: Space, Y: Space, declared: Mapping[str, bool]) -> Operator:
        """Between functions: a few modes, beside the identity unless it must be compact."""
        left, right = _modes(Y), _modes(X)
        assert isinstance(left.domain, Finite)
        assert isinstance(right.domain, Finite)
        kept = {fact: declared[fact] for fact in ("positive", "self_adjoint") if declared.get(fact)}
        core = self._orthonormal(left.domain.size, right.domain.size, kept)
        compact = left @ matrix(core, right.domain, left.domain) @ right.H
        if not (declared.get("injective") or declared.get("invertible")):
            return compact
        if X != Y or declared.get("compact"):
            raise SpaceError(
                f"no random operator from {X} to {Y} has the declared properties; "
                "state the identity on Hilbert spaces"
            )
        return compact + np.pi


def from_array(array: Array, X: Space, Y: Space) -> Operator:
    """The operator with this matrix on values, in blocks where a space is a direct sum."""
    if isinstance(X, Finite) and isinstance(Y, Finite):
        return matrix(array, X, Y)
    sources, targets = (s.parts if isinstance(s, DirectSum) else (s,) for s in (X, Y))
    across, down = (
        np.cumsum([len(weights_of(p)) for p in parts])[:-1] for parts in (sources, targets)
    )
    return block(
        [
            [
                from_array(entry, source, target)
                for entry, source in zip(np.hsplit(row, across), sources, strict=True)
            ]
            for row, target in zip(np.vsplit(array, down), targets, strict=True)
        ]
    )


def _modes(space: Space) -> Operator:
    if not isinstance(space, L2):
        return identity(space)
    return columns([partial(_series, space, row) for row in np.eye(_MODES).tolist()], space)


def _series(space: Any, coefficients: Sequence[complex], s: Any) -> Any:
    low, high = space.span
    u = (space.coordinate(s) - low) / (high - low)
    return coefficients[0] + coefficients[1] * u + coefficients[2] * np.cos(4 * u)
