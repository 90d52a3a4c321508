"""Prove from its formula that a kernel of several variables is a product of one for each axis."""

from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from opalg.tracing import Formula, Function, Traced, as_function

_SCALING = {np.multiply, np.divide}
_MULTIPLICATIVE = {*_SCALING, np.logical_and, np.square, np.absolute, np.conjugate, np.reciprocal}


class _Split(NamedTuple):
    """The sum or the product of a value for each of some axes. A constant has the axis −1."""

    operation: Any
    parts: dict[int, Any]


@lru_cache(maxsize=64)
def factors(kernel: Function) -> tuple[Function, ...] | None:
    """The kernel of each axis, or None where they are not known to exist."""
    dimension = kernel.dimensions[0]
    if not (dimension and isinstance(kernel, Traced) and kernel.dimensions[1] == dimension):
        return None
    with np.errstate(all="ignore"):
        whole = _replay(kernel.formula, np.float64(1), np.float64(2))
    if whole is None or not _is(np.multiply, whole):
        return None
    parts = (partial(_factor, kernel.formula, axis) for axis in range(dimension))
    return tuple(as_function(part, (0, 0), "the kernel") for part in parts)


def _factor(formula: Formula, axis: int, t: Any, s: Any) -> Any:
    whole = _replay(formula, t, s)
    assert whole is not None
    own = whole.parts.get(axis, 1.0)
    return own * whole.parts[-1] if axis == 0 and -1 in whole.parts else own


def _replay(formula: Formula, t: Any, s: Any) -> _Split | None:
    """Run the steps with the same t and s on every axis, and keep the axes apart."""
    dimension = formula.inputs // 2
    slots: list[Any] = [_Split(None, {axis: x}) for x in (t, s) for axis in range(dimension)]
    slots += [_Split(None, {-1: constant}) for constant in formula.constants]
    for operation, operands in formula.steps:
        arguments = [slots[slot] for slot in operands]
        slots.append(None if any(x is None for x in arguments) else _step(operation, arguments))
    found: _Split | None = slots[formula.output]
    return found


def _step(operation: Any, arguments: list[_Split]) -> _Split | None:
    axes = {axis for x in arguments for axis in x.parts} - {-1}
    if len(axes) <= 1:
        return _Split(None, {max(axes, default=-1): operation(*map(_only, arguments))})
    first, last = arguments[0], arguments[-1]
    if operation in (np.add, np.subtract, np.negative) and all(_is(np.add, x) for x in arguments):
        return _Split(np.add, _axis_by_axis(operation, arguments, 0.0))
    if operation in _MULTIPLICATIVE and all(_is(np.multiply, x) for x in arguments):
        return _Split(np.multiply, _axis_by_axis(operation, arguments, 1.0))
    if operation is np.exp and first.operation is np.add:
        # A constant in the exponent joins an axis, as each alone could overflow.
        parts = {axis: x for axis, x in first.parts.items() if axis >= 0}
        parts[min(axes)] = parts[min(axes)] + first.parts.get(-1, 0.0)
        return _Split(np.multiply, {axis: np.exp(x) for axis, x in parts.items()})
    if operation is np.negative:
        return _step(np.multiply, [first, _Split(None, {-1: -1.0})])
    if operation is np.multiply and set(first.parts) == {-1}:
        first, last = last, first
    if operation in _SCALING and set(last.parts) == {-1}:
        return _Split(np.add, {axis: operation(x, _only(last)) for axis, x in first.parts.items()})
    if operation is np.where and _is(np.multiply, first) and last.parts == {-1: 0.0}:
        switches = {axis: np.where(x, 1.0, 0.0) for axis, x in first.parts.items()}
        if set(arguments[1].parts) == {-1}:  # anything else could be NaN where it is not used
            return _step(np.multiply, [_Split(np.multiply, switches), arguments[1]])
    return None


def _is(operation: Any, x: _Split) -> bool:
    return x.operation in (None, operation)


def _only(x: _Split) -> Any:
    (value,) = x.parts.values()
    return value


def _axis_by_axis(operation: Any, arguments: list[_Split], neutral: float) -> dict[int, Any]:
    axes = sorted({axis for x in arguments for axis in x.parts})
    return {axis: operation(*(x.parts.get(axis, neutral) for x in arguments)) for axis in axes}
