"""Call a function on symbolic arguments, and record the NumPy calls that it makes."""

from __future__ import annotations

import cmath
import math
import numbers
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from opalg.arrays import scattered
from opalg.tracing.formula import Formula, Step

COMPARISONS = frozenset(
    {np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal}
)
LOGIC = frozenset({np.logical_and, np.logical_or, np.logical_xor, np.logical_not})
_PREDICATES = COMPARISONS | LOGIC | {np.isnan, np.isinf, np.isfinite, np.signbit}

# What NumPy means by these when every operand is Boolean.
_ON_BOOLEANS: dict[Any, np.ufunc] = {
    np.add: np.logical_or,
    np.bitwise_or: np.logical_or,
    np.multiply: np.logical_and,
    np.bitwise_and: np.logical_and,
    np.bitwise_xor: np.logical_xor,
    np.invert: np.logical_not,
}
_MAX_NODES = 20_000


def trace(function: Callable[..., Any], dimensions: Sequence[int]) -> Formula | None:
    """The formula that `function` computes, or None if it is not one fixed formula.

    An argument of dimension 0 is a number; any other has that many coordinates.
    """
    formula = _record(function, dimensions)
    # A function that draws random numbers or counts its calls differs the second time.
    repeats = formula and formula == _record(function, dimensions)
    return formula if formula and repeats and _agrees(function, dimensions, formula) else None


def _agrees(function: Callable[..., Any], dimensions: Sequence[int], formula: Formula) -> bool:
    """No tracer can see a branch on the type of an argument, but the values show it."""
    point = list(scattered(formula.inputs))
    for inputs in (point, point[::-1]):
        rest = iter(inputs)
        arguments = [np.fromiter(rest, float, n) if n else next(rest) for n in dimensions]
        try:
            with np.errstate(all="ignore"):
                own, traced = complex(function(*arguments)), complex(formula(inputs))
        except Exception:  # it is then left to be called on the numbers that it was meant for
            return False
        if not (
            cmath.isclose(own, traced, abs_tol=1e-12) or cmath.isnan(own) & cmath.isnan(traced)
        ):
            return False
    return True


def _record(function: Callable[..., Any], dimensions: Sequence[int]) -> Formula | None:
    tape = _Tape()
    arguments = [tape.argument(dimension) for dimension in dimensions]
    try:
        result = tape.lift(function(*arguments)).numeric()
    except Exception:  # whatever went wrong, the function may still work on numbers
        return None
    return None if tape.broken else tape.formula(result)


class _Tape:
    """The distinct values that one call has computed, in order."""

    def __init__(self) -> None:
        self.inputs = 0
        self.nodes: list[Step | complex | None] = []  # None is an input
        self.seen: dict[object, Tracer] = {}
        self.broken = False

    def refuse(self) -> NoReturn:
        self.broken = True  # remembered, as the function may catch the error and go on
        raise TypeError("a traced argument has no numerical value")

    def argument(self, dimension: int) -> Any:
        coordinates = np.empty(dimension or 1, dtype=object)
        for axis in range(len(coordinates)):
            self.inputs += 1
            coordinates[axis] = self.add(None, key=self.inputs)
        return coordinates.view(_Coordinates) if dimension else coordinates[0]

    def add(self, node: Step | complex | None, key: object, boolean: bool = False) -> Tracer:
        if len(self.nodes) > _MAX_NODES:
            self.refuse()
        if key not in self.seen:
            self.seen[key] = Tracer(self, len(self.nodes), boolean)
            self.nodes.append(node)
        return self.seen[key]

    def lift(self, value: Any) -> Tracer:
        if isinstance(value, np.ndarray | np.generic) and value.ndim == 0:
            value = value.item()
        if isinstance(value, Tracer) and value.tape is self:
            return value
        if not isinstance(value, numbers.Complex):
            self.refuse()
        number = float(value) if isinstance(value, numbers.Real) else complex(value)
        # Formulas compare their constants, and a NaN is equal only to itself.
        return self.add(math.nan if repr(number) == "nan" else number, key=repr(number))

    def call(self, operation: Callable[..., Any], *arguments: Any) -> Tracer:
        operands = [self.lift(argument) for argument in arguments]
        if operation in _ON_BOOLEANS and any(operand.boolean for operand in operands):
            pairs = zip(operands, arguments, strict=True)
            operands = [own != 0 if isinstance(x, bool | np.bool_) else own for own, x in pairs]
        if operation in _ON_BOOLEANS and all(operand.boolean for operand in operands):
            operation = _ON_BOOLEANS[operation]
        if operation is np.where:
            boolean = operands[1].boolean and operands[2].boolean
        else:
            boolean = operation in _PREDICATES
            if operation not in LOGIC:
                operands = [operand.numeric() for operand in operands]
        step = Step(operation, tuple(operand.index for operand in operands))
        return self.add(step, key=step, boolean=boolean)

    def formula(self, result: Tracer) -> Formula:
        live = {result.index}
        for index in range(result.index, -1, -1):
            if index in live and isinstance(node := self.nodes[index], Step):
                live.update(node.operands)
        nodes = [(index, self.nodes[index]) for index in sorted(live)]
        constants = {i: node for i, node in nodes if isinstance(node, float | complex)}
        steps = {i: node for i, node in nodes if isinstance(node, Step)}
        slot = {index: k for k, index in enumerate([*range(self.inputs), *constants, *steps])}
        return Formula(
            self.inputs,
            tuple(constants.values()),
            tuple(Step(op, tuple(slot[i] for i in operands)) for op, operands in steps.values()),
            slot[result.index],
        )


class Tracer(NDArrayOperatorsMixin):
    """Stands for one number, and records what NumPy is asked to do with it."""

    def __init__(self, tape: _Tape, index: int, boolean: bool) -> None:
        self.tape = tape
        self.index = index
        self.boolean = boolean

    def numeric(self) -> Tracer:
        """Truth values as 0 and 1, so that NumPy and numba do the same arithmetic on them."""
        return self.tape.call(np.where, self, 1.0, 0.0) if self.boolean else self

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options or ufunc.nout != 1 or ufunc.signature:
            self.tape.refuse()
        if ufunc.ntypes == 1 and "O" in ufunc.types[0]:  # Python code in a ufunc's clothing
            self.tape.refuse()
        if any(isinstance(x, np.ndarray) and x.ndim for x in inputs):
            boxed = [_box(x) for x in inputs]
            return np.frompyfunc(ufunc, len(inputs), 1)(*boxed)
        if ufunc in (np.power, np.float_power) and isinstance(inputs[1], numbers.Real):
            return self._power(float(inputs[1]))
        return self.tape.call(ufunc, *inputs)

    def _power(self, exponent: float) -> Any:
        """Small powers become products, which vectorize where `pow` does not."""
        if exponent == 0.5:
            return np.sqrt(self)
        if not exponent.is_integer() or not 1 <= exponent <= 16:
            return self.tape.call(np.power, self, exponent)
        if exponent == 1:
            return self.numeric()
        square = np.square(self._power(exponent // 2))
        return square * self if exponent % 2 else square

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function in (np.ones_like, np.zeros_like):
            return self.tape.lift(function is np.ones_like)
        if function is np.clip and len(args) == 3 and not kwargs:
            value, low, high = args
            value = value if low is None else np.maximum(value, low)
            return value if high is None else np.minimum(value, high)
        arity = {np.where: 3, np.sinc: 1, np.real: 1, np.imag: 1}.get(function)
        if arity != len(args) or kwargs:
            self.tape.refuse()
        return self.tape.call(function, *args)

    def __getattr__(self, name: str) -> Any:
        if name in ("real", "imag"):
            return getattr(np, name)(self)
        # NumPy applies `exp` to an array of objects by calling the method of that name.
        if isinstance(ufunc := vars(np).get(name), np.ufunc):
            return partial(ufunc, self)
        if not name.startswith("_"):
            self.tape.broken = True
        raise AttributeError(name)

    def astype(self, dtype: Any) -> Tracer:
        return self.numeric() if dtype in (float, np.float64) else self.tape.refuse()

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        self.tape.refuse()

    __bool__ = __float__ = __complex__ = __int__ = __index__ = __array__ = _refuse

    def _not_in_place(self, other: Any) -> Any:
        return NotImplemented  # Python then falls back on the plain operator

    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ipow__ = _not_in_place


class _Coordinates(np.ndarray):
    """An array of tracers. On plain objects NumPy would take a minimum by comparing them."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        plain = [x.view(np.ndarray) if isinstance(x, _Coordinates) else _box(x) for x in inputs]
        each = ufunc if ufunc.signature else np.frompyfunc(ufunc, ufunc.nin, 1)
        result = getattr(each, method)(*plain, **options)
        return result.view(_Coordinates) if isinstance(result, np.ndarray) else result


def _box(value: Any) -> Any:
    """An array of objects, which NumPy broadcasts without asking a tracer for its value."""
    if not isinstance(value, Tracer):
        return value
    box = np.empty((), dtype=object)
    box[()] = value
    return box
