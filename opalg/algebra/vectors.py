"""Elements of a space: known ones, and lazy ones that an expression describes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import field
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from opalg.algebra.expression import Expression
from opalg.algebra.scalars import Scalar, is_symbolic, multiply
from opalg.arrays import Array, as_array, as_scalar, as_values, split_by
from opalg.caching import cached_property
from opalg.chunks import Chunks
from opalg.errors import DataError, SpaceError
from opalg.spaces import (
    L2,
    Box,
    DirectSum,
    Finite,
    Hilbert,
    Space,
    atoms,
    finite_size,
    is_finite,
    require_match,
)
from opalg.tracing import Function, as_function
from opalg.values import immutable

if TYPE_CHECKING:
    from opalg.algebra.equations import LinearForm
    from opalg.algebra.operators import Operator

VectorLike: TypeAlias = "Vector | Callable[[Any], Any] | ArrayLike | Sequence[Any]"


@immutable
class Vector(Expression["Vector"]):
    """An element of `space`.

    `f(t)` evaluates a function, `np.asarray(f)` gives the values in a finite space, and
    `f[i]` is a value there or a part in a direct sum.

    Examples:
        >>> f = 2 * oa.L2(0, 1).vector(np.sqrt) + 1
        >>> print(f([0, 0.25]))
        [1. 2.]
    """

    space: Space

    @property
    def error(self) -> float:
        """The estimated relative error: 0 for a vector that was given rather than computed."""
        return self._computed.error

    def __call__(self, t: ArrayLike) -> Any:
        """The values at the locations `t`. With several variables, each has a row of `t`."""
        if not isinstance(self.space, L2 | Box):
            raise SpaceError(
                f"only a function can be called, and this vector is in {self.space}; "
                "use np.asarray(vector) for its values or vector[i] for a part"
            )
        t = self.space.inside(t)
        shape = t.shape[:-1] if self.space.dimension else t.shape
        rows = t.reshape(-1, *t.shape[len(shape) :]) if t.size else t
        return np.array(self._pointwise(rows) if t.size else []).reshape(shape)[()]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if not is_finite(self.space):
            raise SpaceError(f"a function in {self.space} is no array; call it at some locations")
        shape = self.space.shape if isinstance(self.space, Finite) else -1
        return np.array(self._values(), dtype=dtype).reshape(shape)

    def to_dask(self) -> Any:
        """The values as a lazy Dask array, where Dask holds the locations."""
        known = self if isinstance(self, Known) else self._computed
        if not (isinstance(known, Values) and isinstance(known.values, Chunks)):
            raise SpaceError(f"Dask does not hold the locations of {self.space}; use np.asarray")
        return known.values.array

    def __getitem__(self, index: Any) -> Any:
        if isinstance(self.space, DirectSum):
            return self._computed[index]
        return np.asarray(self)[index]

    def __len__(self) -> int:
        if isinstance(self.space, Finite):
            return self.space.shape[0]
        if isinstance(self.space, DirectSum):
            return len(self.space.parts)
        raise TypeError(f"a function in {self.space} has no length")

    def __iter__(self) -> Iterator[Any]:
        if isinstance(self.space, DirectSum):
            return (self[index] for index in range(len(self)))
        return iter(np.asarray(self))

    def __bool__(self) -> bool:
        return True  # or Python would ask for the length

    def _at(self, t: Array) -> Array:
        return self._computed._at(t)

    def _pointwise(self, t: Array) -> Array:
        """The values that a user gets. Unlike those of `_at`, they must be right one by one."""
        from opalg.discrete.evaluation import values_at

        return values_at(self, t)

    def _values(self) -> Array:
        return self._computed._values()

    @cached_property
    def _computed(self) -> Vector:
        from opalg.discrete.evaluation import evaluate

        return evaluate(self)

    @overload
    def __add__(self, other: LinearForm) -> LinearForm: ...
    @overload
    def __add__(self, other: VectorLike) -> Vector: ...
    def __add__(self, other: object) -> Any:
        return self._plus(1.0, other)

    @overload
    def __sub__(self, other: LinearForm) -> LinearForm: ...
    @overload
    def __sub__(self, other: VectorLike) -> Vector: ...
    def __sub__(self, other: object) -> Any:
        return self._plus(-1.0, other)

    def __radd__(self, other: VectorLike) -> Vector:
        return self + other

    def __rsub__(self, other: VectorLike) -> Vector:
        return -self + other

    def _plus(self, sign: float, other: object) -> Any:
        if isinstance(other, Expression) and not isinstance(other, Vector):
            return NotImplemented
        vector = as_vector(other, self.space, "the vector that is added")
        return Combination(self.space, _terms(self, 1.0) + _terms(vector, sign))

    def _scaled(self, factor: Scalar) -> Vector:
        return Combination(self.space, _terms(self, factor))


@immutable
class Known(Vector):
    """A vector whose values are at hand."""

    accuracy: Any = field(default=0.0, compare=False, kw_only=True)

    @property
    def error(self) -> float:
        return float(self.accuracy)  # it may be an estimate that is made when first read


@immutable
class Values(Known):
    """The values of an element of a finite space."""

    space: Finite
    values: Array

    def _values(self) -> Array:
        return np.asarray(self.values)


@immutable
class Curve(Known):
    """A function, and the kinks that it is known to have along each axis.

    If it `is_cut`, it was computed only between the first and the last of those.
    """

    space: L2 | Box
    function: Function
    breaks: tuple[Array, ...] = field(default=(), compare=False)
    is_cut: bool = field(default=False, compare=False)

    def _at(self, t: Array) -> Array:
        return self.function.values(t.T)

    def _pointwise(self, t: Array) -> Array:
        for axis, edges, own in zip(
            atoms(self.space), self.breaks, np.atleast_2d(t.T), strict=False
        ):
            beyond = (own < edges[0]) | (own > edges[-1])
            faint = isinstance(axis, L2) and axis.window and axis.weight
            if self.is_cut and faint and beyond.any():
                raise DataError(
                    f"this function was computed from {edges[0]:g} to {edges[-1]:g}, beyond which "
                    f"{axis} has no weight, so it has no value at {own[beyond][0]:g}; "
                    "give that location in the breaks of the space"
                )
        return self._at(t)


@immutable
class Stacked(Vector):
    """An element of a direct sum, part by part."""

    parts: tuple[Vector, ...]

    @property
    def error(self) -> float:
        return max(part.error for part in self.parts)

    def __getitem__(self, index: Any) -> Any:
        return self.parts[index]

    def _values(self) -> Array:
        return np.concatenate([part._values() for part in self.parts])


@immutable
class Combination(Vector):
    """A lazy linear combination."""

    terms: tuple[tuple[Scalar, Vector], ...]

    def _pointwise(self, t: Array) -> Array:
        if any(is_symbolic(factor) for factor, _ in self.terms):
            return self._at(t)
        return np.asarray(sum(factor * vector._pointwise(t) for factor, vector in self.terms))

    def _at(self, t: Array) -> Array:
        if any(is_symbolic(factor) for factor, _ in self.terms):
            return super()._at(t)  # which says that they need values
        return np.asarray(sum(factor * vector._at(t) for factor, vector in self.terms))


@immutable
class Applied(Vector):
    """A lazy `operator @ vector`."""

    operator: Operator
    vector: Vector


def as_vector(values: object, space: Space, what: str = "the vector") -> Vector:
    """An element of `space`, from a vector, a function, a number or an array."""
    if isinstance(values, Vector):
        require_match(values.space, space, f"use {what}, which lies in another space")
        return values
    if isinstance(values, Expression):
        raise SpaceError(f"{what} must be a known element of {space}, not {values!r}")
    if isinstance(space, DirectSum):
        pairs = zip(_split(values, space, what), space.parts, strict=True)
        return Stacked(space, tuple(as_vector(part, home, what) for part, home in pairs))
    if isinstance(space, Finite):
        if callable(values):
            function = as_function(values, (space.dimension,), what)
            return Values(space, space.tabulated(partial(_at_rows, function), what))
        if len(space.shape) > 1 and as_array(values, what).shape == space.shape:
            values = as_array(values, what).ravel()
        return Values(space, space.as_values(values, what))
    if not isinstance(space, L2 | Box):
        abstract = any(isinstance(atom, Hilbert) for atom in atoms(space))
        mixed = "its factors must all be finite, or all be intervals"
        remedy = "bind its symbols with .subs first" if abstract else mixed
        raise SpaceError(f"{what} cannot be given in {space}; {remedy}")
    if not callable(values) and as_scalar(values, what) is None:
        raise DataError(
            f"{what} must be a function or a number to lie in {space}; for readings at "
            "locations t, put evaluation(X, t) in front of the operator"
        )
    return Curve(space, as_function(values, (space.dimension,), what))


def _at_rows(function: Function, t: Array) -> Array:
    return function.values(t.T)


def _split(values: object, space: DirectSum, what: str) -> Sequence[object]:
    """One entry for each part, from a number, a tuple of parts or all the values in a row."""
    if as_scalar(values, what) is not None:
        return [values] * len(space.parts)
    if isinstance(values, list | tuple) and len(values) == len(space.parts):
        return values
    if not is_finite(space) or callable(values):
        raise DataError(f"{what} must be a tuple with an entry for each part of {space}")
    flat = as_values(values, finite_size(space), what)
    return split_by(flat, [finite_size(part) for part in space.parts])


def _terms(vector: Vector, factor: Scalar) -> tuple[tuple[Scalar, Vector], ...]:
    if not isinstance(vector, Combination):
        return ((factor, vector),)
    return vector.terms if factor == 1 else tuple((multiply(factor, c), v) for c, v in vector.terms)
