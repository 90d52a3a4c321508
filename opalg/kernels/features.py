"""What a formula says about where a function is not smooth.

The analysis follows the affine expressions a·t + b·s + c through the formula. Where one
of them feeds `abs`, a comparison or a root, the function has a kink on the line where it
vanishes. Where it feeds a smooth function, a narrow ridge may run along that line.
"""

import itertools
import math
from abc import ABC, abstractmethod
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from opalg.arrays import Array
from opalg.kernels.samples import Samples
from opalg.tracing import Formula, Function, Opaque, Traced, as_function
from opalg.tracing.tracer import COMPARISONS, LOGIC


class Line(NamedTuple):
    """The points where a·t + b·s + c = 0, or that affine expression itself."""

    a: float
    b: float
    c: float

    def swapped(self) -> "Line":
        return Line(self.b, self.a, self.c)

    def normalized(self) -> "Line":
        """Scaled so that equal lines are equal tuples."""
        unit = self.b or self.a
        return Line(self.a / unit, self.b / unit, self.c / unit)

    def s_at(self, t: Any) -> Any:
        return (self.a * t + self.c) / -self.b


class Bend(NamedTuple):
    """The curve where function(t) + b·s + c = 0."""

    function: Function
    b: float = -1.0
    c: float = 0.0

    def s_at(self, t: Array) -> Array:
        return np.asarray((self.function.values(t).real + self.c) / -self.b)

    def crossings(self, s: Array, start: Array, stop: Array) -> Array:
        """For each s, a row of the t from `start` to `stop` at which the curve passes it.

        Rows are filled up with `start`.
        """
        t = np.linspace(start, stop, 33).T
        above = self.s_at(t) > s[:, np.newaxis]
        rows, cells = np.nonzero(np.diff(above))
        low, high = t[rows, cells], t[rows, cells + 1]
        for _ in range(52 * bool(len(rows))):
            middle = (low + high) / 2
            before = (self.s_at(middle) > s[rows]) == above[rows, cells]
            low, high = np.where(before, middle, low), np.where(before, high, middle)
        places = np.arange(len(rows)) - np.searchsorted(rows, rows)
        found = np.repeat(t[:, :1], places.max(initial=0) + 1, axis=1)
        found[rows, places] = high
        return found


class Features(NamedTuple):
    """What is known of the shape of a kernel.

    `bends` are kinks along curves. `stationary` says that it depends on t − s alone, and
    `samples` that it interpolates those. A `tame` kernel can be neither singular nor 0/0.
    `rounding` is the relative error in the values of one that was computed: no integral of it is
    pursued further.
    """

    kinks: frozenset[Line] = frozenset()
    ridges: frozenset[Line] = frozenset()
    stationary: bool = False
    bends: frozenset[Bend] = frozenset()
    samples: Samples | None = None
    tame: bool = False
    rounding: float = 0.0


class Described(ABC):
    """A kernel that knows its features, even where it has no formula to show them."""

    @abstractmethod
    def features(self, axis: int) -> Features: ...


DIAGONAL = Line(-1.0, 1.0, 0.0)

_KINKED_AT_ZERO = {
    *(np.absolute, np.fabs, np.sign, np.signbit, np.heaviside),
    *(np.sqrt, np.cbrt, np.power, np.float_power, np.log, np.log2, np.log10),
}
_CHOICES = {np.minimum, np.maximum, np.fmin, np.fmax}
_TAME: set[Any] = {np.add, np.subtract, np.multiply, np.negative, np.square, np.absolute, np.where}
_TAME |= {np.exp, np.sin, np.cos, np.sinh, np.cosh, np.tanh, np.sinc, np.conjugate}
_TAME |= COMPARISONS | LOGIC | _CHOICES
_MAX_PIECES = 16

# The affine expressions that a slot may equal; none if it is not piecewise affine.
_Pieces = set[Line]


def features(function: Function, axis: int = 0) -> Features:
    """The lines of a function of one or two points, in their coordinates along one axis.

    With no formula, the diagonal is taken for a kink.
    """
    if len(set(function.dimensions)) > 1:
        return Features()
    if isinstance(function, Traced):
        return _analyse(function.formula, function.dimensions[0] or 1, axis)
    if isinstance(
        own := function.function if isinstance(function, Opaque) else function, Described
    ):
        return own.features(axis)
    return Features(frozenset([DIAGONAL] * (len(function.dimensions) - 1)))


def is_stationary(kernel: Function) -> bool:
    """Whether it is known to depend on t − s alone, along every axis."""
    return all(features(kernel, axis).stationary for axis in range(kernel.dimensions[0] or 1))


@lru_cache(maxsize=256)
def _analyse(formula: Formula, dimension: int, axis: int) -> Features:
    arguments = {axis: {Line(1, 0, 0)}, dimension + axis: {Line(0, 1, 0)}}
    slots: list[_Pieces] = [arguments.get(slot, set()) for slot in range(formula.inputs)]
    slots += [{Line(0, 0, c)} if isinstance(c, float) else set() for c in formula.constants]
    inputs = [{slot} if slot < formula.inputs else set() for slot in range(len(slots))]
    kinks: _Pieces = set()
    nonlinear: _Pieces = set()  # every affine expression that the rest is a function of
    bends, tame = set(), True
    for operation, operands in formula.steps:
        pieces = [slots[slot] for slot in operands]
        if operation in COMPARISONS | _CHOICES:
            kinks |= _combine(np.subtract, *pieces)
            for side, other in (operands, operands[::-1]) if formula.inputs == 2 else ():
                if inputs[side] == {0} and not slots[side] and inputs[other] == {1}:
                    curve = _of_t_alone(formula, side)
                    bends |= {Bend(curve, -b, -c) for _, b, c in slots[other] if b}
        elif operation in _KINKED_AT_ZERO:
            kinks |= pieces[0]
        tame &= operation in _TAME or (operation is np.divide and not inputs[operands[1]])
        inputs.append(set().union(*(inputs[slot] for slot in operands)))
        slots.append(_propagate(operation, pieces))
        if not slots[-1]:
            compared = operation in COMPARISONS and _combine(np.subtract, *pieces)
            nonlinear.update(*([compared] if compared else pieces))
    stationary = all(line.a == -line.b for line in nonlinear | kinks | slots[formula.output])
    ridges = _zero_lines(nonlinear) - _zero_lines(kinks)
    return Features(_zero_lines(kinks), ridges, stationary, frozenset(bends), None, tame)


def _of_t_alone(formula: Formula, slot: int) -> Function:
    """The function of t that a slot holds."""
    steps = formula.steps[: max(slot + 1 - formula.inputs - len(formula.constants), 0)]
    part = Formula(formula.inputs, formula.constants, steps, slot)
    return as_function(lambda t: part([t, t]), (0,), "a limit")


def _propagate(operation: Any, arguments: list[_Pieces]) -> _Pieces:
    if operation is np.negative:
        return _combine(np.subtract, {Line(0, 0, 0)}, arguments[0])
    if operation in (np.absolute, np.fabs):
        return arguments[0] | _propagate(np.negative, arguments)
    if operation in _CHOICES and all(arguments):
        return arguments[0] | arguments[1]
    if operation is np.where and all(arguments[1:]):
        return arguments[1] | arguments[2]
    if operation in (np.add, np.subtract, np.multiply, np.divide):
        return _combine(operation, *arguments)
    return set()


def _combine(operation: Any, left: _Pieces, right: _Pieces) -> _Pieces:
    pieces = set()
    for x, y in itertools.product(left, right):
        if operation is np.add:
            pieces.add(Line(x.a + y.a, x.b + y.b, x.c + y.c))
        elif operation is np.subtract:
            pieces.add(Line(x.a - y.a, x.b - y.b, x.c - y.c))
        elif operation is np.multiply and not (x.a or x.b):
            pieces.add(Line(x.c * y.a, x.c * y.b, x.c * y.c))
        elif operation is np.multiply and not (y.a or y.b):
            pieces.add(Line(x.a * y.c, x.b * y.c, x.c * y.c))
        elif operation is np.divide and y.c and not (y.a or y.b):
            pieces.add(Line(x.a / y.c, x.b / y.c, x.c / y.c))
        else:
            return set()
    return pieces if len(pieces) <= _MAX_PIECES else set()


def _zero_lines(pieces: _Pieces) -> frozenset[Line]:
    lines = (line for line in pieces if (line.a or line.b) and math.isfinite(sum(line)))
    return frozenset(line.normalized() for line in lines)
