"""What a formula says about where a function is not smooth.

The analysis follows the affine expressions a·t + b·s + c through the formula. Where one
of them feeds `abs`, a comparison or a root, the function has a kink on the line where it
vanishes. Where it feeds a smooth function, a narrow ridge may run along that line.
"""

import itertools
import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from opalg.tracing import Formula, Function, Traced
from opalg.tracing.tracer import COMPARISONS


class Line(NamedTuple):
    """The points where a·t + b·s + c = 0, or that affine expression itself."""

    a: float
    b: float
    c: float

    def swapped(self) -> "Line":
        return Line(self.b, self.a, self.c)

    def s_at(self, t: Any) -> Any:
        return (self.a * t + self.c) / -self.b


class Features(NamedTuple):
    """`stationary` says that a kernel depends on t − s alone."""

    kinks: frozenset[Line]
    ridges: frozenset[Line]
    stationary: bool


DIAGONAL = Line(-1.0, 1.0, 0.0)

_KINKED_AT_ZERO = {
    *(np.absolute, np.fabs, np.sign, np.signbit, np.heaviside),
    *(np.sqrt, np.cbrt, np.power, np.float_power, np.log, np.log2, np.log10),
}
_CHOICES = {np.minimum, np.maximum, np.fmin, np.fmax}
_MAX_PIECES = 16

# The affine expressions that a slot may equal; none if it is not piecewise affine.
_Pieces = set[Line]


def features(function: Function) -> Features:
    """The lines of a function of one or two numbers. With no formula, the diagonal is a kink."""
    if any(function.dimensions):
        return Features(frozenset(), frozenset(), False)
    if isinstance(function, Traced):
        return _analyse(function.formula)
    return Features(frozenset([DIAGONAL] * (len(function.dimensions) - 1)), frozenset(), False)


@lru_cache(maxsize=256)
def _analyse(formula: Formula) -> Features:
    slots: list[_Pieces] = [{Line(1, 0, 0)}, {Line(0, 1, 0)}][: formula.inputs]
    slots += [{Line(0, 0, c)} if isinstance(c, float) else set() for c in formula.constants]
    kinks: _Pieces = set()
    nonlinear: _Pieces = set()  # every affine expression that the rest is a function of
    for operation, operands in formula.steps:
        arguments = [slots[slot] for slot in operands]
        if operation in COMPARISONS | _CHOICES:
            kinks |= _combine(np.subtract, *arguments)
        elif operation in _KINKED_AT_ZERO:
            kinks |= arguments[0]
        slots.append(_propagate(operation, arguments))
        if not slots[-1]:
            compared = operation in COMPARISONS and _combine(np.subtract, *arguments)
            nonlinear.update(*([compared] if compared else arguments))
    stationary = all(line.a == -line.b for line in nonlinear | kinks | slots[formula.output])
    return Features(_zero_lines(kinks), _zero_lines(nonlinear) - _zero_lines(kinks), stationary)


def _propagate(operation: Any, arguments: list[_Pieces]) -> _Pieces:
    if operation is np.negative:
        return _combine(np.subtract, {Line(0, 0, 0)}, arguments[0])
    if operation in (np.absolute, np.fabs):
        return arguments[0] | _propagate(np.negative, arguments)
    if operation in _CHOICES and all(arguments):
        return arguments[0] | arguments[1]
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
    """Scaled alike, so that equal lines are equal tuples."""
    return frozenset(
        Line(a / (b or a), b / (b or a), c / (b or a))
        for a, b, c in pieces
        if (a or b) and math.isfinite(a + b + c)
    )
