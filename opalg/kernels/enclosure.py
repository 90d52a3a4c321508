"""Bound the values of a formula on boxes of its arguments, by interval arithmetic.

Samples cannot show that a kernel is bounded, or that a multiplier stays clear of zero.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from opalg.arrays import Array
from opalg.tracing import Formula
from opalg.tracing.tracer import COMPARISONS, LOGIC

Interval = tuple[Any, Any]

_INCREASING: set[Any] = {
    np.exp,
    np.expm1,
    np.exp2,
    np.log,
    np.log1p,
    np.log2,
    np.log10,
    np.sqrt,
    np.cbrt,
}
_INCREASING |= {np.sinh, np.tanh, np.arctan, np.arcsinh, np.positive, np.conjugate, np.real}
_INCREASING |= {np.add, np.minimum, np.maximum, np.sign, np.floor, np.ceil}
_EVEN_INCREASING = {np.absolute, np.fabs, np.square, np.cosh}
_WITHIN_ONE = {np.sin, np.cos, np.sinc}
JUMPS = COMPARISONS | LOGIC | {np.where, np.sign, np.floor, np.ceil}
# Bounded wherever their arguments are, complex or not.
_ENTIRE: set[Any] = {
    np.add,
    np.subtract,
    np.multiply,
    np.negative,
    np.square,
    np.exp,
    np.sin,
    np.cos,
}
_ENTIRE |= {np.sinh, np.cosh, np.absolute, np.conjugate, np.real, np.imag, np.where}
_UNKNOWN = (np.nan, np.nan)


def enclose(formula: Formula, inputs: Sequence[Interval]) -> tuple[Array, Array]:
    """Lower and upper bounds on each box; NaN where none is known, or the values are complex."""
    low, high = _slots(formula, inputs)[formula.output]
    low, high, *_ = np.broadcast_arrays(low, high, *(end for box in inputs for end in box))
    return low, high


def is_bounded(formula: Formula, inputs: Sequence[Interval]) -> bool:
    """True only where the formula is proved to be bounded on all of the boxes."""
    bounded = [bool(np.isfinite(low + high).all()) for low, high in _slots(formula, inputs)]
    first = formula.inputs + len(formula.constants)
    bounded[formula.inputs : first] = np.isfinite(formula.constants).tolist()
    for slot, (operation, operands) in enumerate(formula.steps, start=first):
        by_constant = operation is np.divide and formula.inputs <= operands[1] < first
        if operation in _ENTIRE or (
            by_constant and formula.constants[operands[1] - formula.inputs]
        ):
            bounded[slot] |= all(bounded[operand] for operand in operands)
    return bounded[formula.output]


def _slots(formula: Formula, inputs: Sequence[Interval]) -> list[Interval]:
    slots = [*inputs, *(_UNKNOWN if isinstance(c, complex) else (c, c) for c in formula.constants)]
    with np.errstate(all="ignore"):
        for operation, operands in formula.steps:
            if operation is np.multiply and operands[0] == operands[1]:
                operation, operands = np.square, operands[:1]
            low, high = _step(operation, *(slots[slot] for slot in operands))
            lost = np.isnan(low) | np.isnan(high)
            slots.append((np.where(lost, np.nan, low), np.where(lost, np.nan, high)))
    return slots


def _step(operation: Any, *arguments: Interval) -> Interval:
    low, high = arguments[0]
    if operation in _INCREASING:
        lows, highs = zip(*arguments, strict=True)
        return operation(*lows), operation(*highs)
    if operation in _EVEN_INCREASING:
        nearest = np.maximum(np.maximum(low, -high), 0)
        return operation(nearest), operation(np.maximum(-low, high))
    if operation in _WITHIN_ONE:  # each has a slope of at most 2
        centre, reach = operation((low + high) / 2), high - low
        return np.maximum(centre - reach, -1), np.minimum(centre + reach, 1)
    if operation in COMPARISONS | LOGIC:
        return 0.0, 1.0
    if operation is np.negative:
        return -high, -low
    if operation is np.where:
        (a, b), (c, d) = arguments[1:]
        return np.minimum(a, c), np.maximum(b, d)
    if operation is np.hypot:
        sizes = [_step(np.absolute, argument) for argument in arguments]
        return np.hypot(sizes[0][0], sizes[1][0]), np.hypot(sizes[0][1], sizes[1][1])
    if operation in (np.subtract, np.multiply, np.divide, np.power):
        corners = np.broadcast_arrays(*(operation(x, y) for x in (low, high) for y in arguments[1]))
        monotone = {
            np.divide: np.sign(arguments[1][0]) * np.sign(arguments[1][1]) > 0,
            np.power: (low > 0) | ((low == 0) & (arguments[1][0] > 0)),
        }.get(operation, True)
        return np.where(monotone, np.min(corners, axis=0), np.nan), np.max(corners, axis=0)
    return _UNKNOWN
