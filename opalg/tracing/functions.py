"""A user's function behind one interface, whether or not it could be traced."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from opalg.arrays import Array, as_scalar, blocks
from opalg.caching import cached_property
from opalg.errors import DataError, OpalgError
from opalg.tracing.formula import Formula
from opalg.tracing.tracer import trace

if TYPE_CHECKING:
    from opalg.tracing.loops import Loops

_CACHE_SIZED = 1 << 15
_MANY_POINTS = 100


@dataclass(frozen=True)
class Function(ABC):
    """A function of one or two points.

    `dimensions` has an entry for each argument: 0 for a number, else how many coordinates
    it has. Coordinates run along the first axis of an argument.
    """

    dimensions: tuple[int, ...]

    @abstractmethod
    def __call__(self, *arguments: Any) -> Any:
        """The values, in any shape that broadcasts to that of the arguments."""

    def values(self, *arguments: Array) -> Array:
        """The values, in the shape to which the arguments broadcast."""
        values = self(*arguments)
        shape = self._shape(arguments)
        return values if np.shape(values) == shape else np.full(shape, values)

    def table(self, t: Array, s: Array, compiled: bool = False) -> Array:
        """The values at each location in `t`, down, and each in `s`, across.

        Where `s` has an extra leading axis, each row has its own locations.
        """
        shared = s.ndim == 1 + bool(self.dimensions[1])
        down, across = t.T[..., np.newaxis], s.T[..., np.newaxis, :] if shared else s
        pieces = [
            self.values(down[..., rows, :], across if shared else across[rows])
            for rows in blocks(len(t), _CACHE_SIZED // across.shape[-1])
        ]
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    def sums(self, t: Array, s: Array, weights: Array, compiled: bool = False) -> Array:
        """`table(t, s) @ weights`, without the table. `weights` may have several columns."""
        rows = blocks(len(t), 8 * _CACHE_SIZED // len(s))
        return np.concatenate([self.table(t[block], s) @ weights for block in rows])

    def on_grid(self, axes: Sequence[Array]) -> Array | None:
        """The values of a function of one point on a grid, if it has a quick way to them."""
        return None

    def _shape(self, arguments: tuple[Array, ...]) -> tuple[int, ...]:
        pairs = zip(arguments, self.dimensions, strict=True)
        return np.broadcast_shapes(*(np.shape(x)[bool(dimension) :] for x, dimension in pairs))


@dataclass(frozen=True)
class Traced(Function):
    """A function held as its formula: it compares by value, pickles and compiles."""

    formula: Formula

    def __call__(self, *arguments: Any) -> Any:
        pairs = zip(arguments, self.dimensions, strict=True)
        return self.formula([part for x, dimension in pairs for part in (x if dimension else [x])])

    def table(self, t: Array, s: Array, compiled: bool = False) -> Array:
        loops = self.loops() if compiled else None
        return loops.table(t, s) if loops else super().table(t, s)

    def sums(self, t: Array, s: Array, weights: Array, compiled: bool = False) -> Array:
        loops = self.loops() if compiled else None
        return loops.sums(t, s, weights) if loops else super().sums(t, s, weights)

    def loops(self) -> Loops | None:
        """The fused loops of a kernel, or None if it calls something that numba lacks."""
        from opalg.tracing.loops import loops_for  # imports numba

        return loops_for(self.formula, self.dimensions)


@dataclass(frozen=True, eq=False)
class Opaque(Function):
    """A function that can only be called: on arrays if it takes them, else point by point."""

    function: Callable[..., Any]

    def __call__(self, *arguments: Any) -> Array:
        arguments = tuple(np.asarray(x, dtype=float) for x in arguments)
        shape = self._shape(arguments)
        flat = [
            np.array([np.broadcast_to(part, shape).ravel() for part in x])
            if dimension
            else np.broadcast_to(x, shape).flatten()
            for x, dimension in zip(arguments, self.dimensions, strict=True)
        ]
        with np.errstate(all="ignore"):
            values = self._on_arrays(flat)
            if values is None:
                values = self._point_by_point(flat)
        return values.astype(complex if np.iscomplexobj(values) else float).reshape(shape)

    def _on_arrays(self, flat: list[Array]) -> Array | None:
        try:
            values = np.asarray(self.function(*(x.copy() for x in flat)))
        except OpalgError:
            raise
        except Exception:  # `if`, `min` and `math.exp` all fail here, each in its own way
            return None
        elementwise = values.shape == flat[0].shape[-1:] and values.dtype.kind in "biufc"
        return values if elementwise else None

    def _point_by_point(self, flat: list[Array]) -> Array:
        points = list(zip(*(x.T for x in flat), strict=True))
        values = np.array([self._at_point(point) for point in points])
        if not np.isnan(values).all():
            vars(self)["has_worked"] = True
        elif len(points) > _MANY_POINTS and "has_worked" not in vars(self):
            self._at_point(points[len(points) // 2], forgiven=())  # which raises with the reason
        return values

    def _at_point(
        self, point: tuple[Any, ...], forgiven: Any = (ArithmeticError, ValueError)
    ) -> Any:
        """An error that is `forgiven` stands for what NumPy would have given: NaN."""
        try:
            value = self.function(*point)
        except forgiven:
            return np.nan
        except Exception as error:
            raise DataError(f"{self.name} raised {error!r} at {_format(point)}") from error
        if isinstance(value, float | int | complex):
            return value
        array = np.asarray(value, dtype=object if isinstance(value, list | tuple) else None)
        if array.size != 1 or not isinstance(array.item(), float | int | complex | np.number):
            raise DataError(
                f"{self.name} must return one number, but gave {value!r:.40} at {_format(point)}"
            )
        return array.item()

    @cached_property
    def name(self) -> str:
        return f"the function {getattr(self.function, '__name__', type(self.function).__name__)}"

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Opaque)
            and self.dimensions == other.dimensions
            and (self.function is other.function or (self.function == other.function) is True)
        )

    def __hash__(self) -> int:
        return hash((self.dimensions, type(self.function)))


def as_function(function: object, dimensions: tuple[int, ...], what: str) -> Function:
    """Trace `function` if that is possible. A number stands for the constant function."""
    if isinstance(function, Function) and function.dimensions == dimensions:
        return function
    if (constant := as_scalar(function, what)) is not None:
        return as_function(lambda *_: constant, dimensions, what)
    if not callable(function):
        raise DataError(f"{what} must be a function or a number, not {type(function).__name__}")
    formula = trace(function, dimensions)
    return Traced(dimensions, formula) if formula else Opaque(dimensions, function)


def _format(point: tuple[Any, ...]) -> str:
    return "(" + ", ".join(str(x) for x in point) + ")"
