"""Scalar symbols that a user's function has captured, and that function with numbers for them.

No NumPy call accepts a symbol. So the function is not run until they have values, and is then
rebuilt around those. Any function can take part, whether or not it can be traced.
"""

import copy
import dis
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import cache, lru_cache, partial
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

from opalg.algebra import scalars
from opalg.values import Value

_DEEPEST = 6
_LONGEST = 256  # a longer list is searched only if it starts with a symbol
_OWN_SUBSTITUTION = {"subs", "xreplace", "evalf", "lambdify"}


def capture(thing: Any) -> tuple[Any, set[Any]]:
    """`thing` with its variables as they are now, and the symbols that it holds."""
    if "sympy" not in sys.modules:
        return thing, set()
    rebuilding = _Rebuilding(lambda expression: expression)
    frozen = rebuilding.of(thing, _DEEPEST)
    return frozen, {symbol for met in rebuilding.met for symbol in met.free_symbols}


def with_values(thing: Any, values: Mapping[Any, Any]) -> Any:
    """`thing` with these values for the symbols that it holds."""
    import sympy

    value_of = cache(lambda own: scalars.coerce(sympy.sympify(own.xreplace(values))))

    def change(expression: Any) -> Any:
        shift, rest = expression.as_coeff_Add()  # thousands of lags may share one delay
        return value_of(rest) + float(shift) if shift else value_of(rest)

    return _Rebuilding(change).of(thing, _DEEPEST)


class _Rebuilding:
    """Copies whatever holds a symbolic expression, and leaves the rest as it is."""

    def __init__(self, change: Callable[[Any], Any]) -> None:
        self.change = change
        self.met: list[Any] = []

    def of(self, thing: Any, depth: int) -> Any:
        if scalars.is_symbolic(thing) and thing.free_symbols:
            self.met.append(thing)
            return self.change(thing)
        if not depth or isinstance(thing, Value | type):
            return thing
        before, inner = len(self.met), partial(self.of, depth=depth - 1)
        rebuild = self._parts(thing, inner)
        return rebuild() if len(self.met) > before else thing

    def _parts(self, thing: Any, inner: Callable[[Any], Any]) -> Callable[[], Any]:
        """Go through the parts, and give what would put them together again."""
        match thing:
            case FunctionType() if not _OWN_SUBSTITUTION & set(thing.__code__.co_names):
                return _function(thing, inner)
            case MethodType():
                return partial(MethodType, inner(thing.__func__), inner(thing.__self__))
            case partial():
                return partial(
                    partial, inner(thing.func), *inner(thing.args), **inner(thing.keywords)
                )
            case list() | tuple() if len(thing) <= _LONGEST or scalars.is_symbolic(thing[0]):
                return partial(getattr(thing, "_make", type(thing)), list(map(inner, thing)))
            case dict() if len(thing) <= _LONGEST:
                return partial(dict, {key: inner(value) for key, value in thing.items()})
        if hasattr(thing, "__array__") and getattr(thing, "dtype", None) == np.dtype(object):
            values = np.frompyfunc(inner, 1, 1)(np.asarray(thing))
            return lambda: np.array(values.tolist())
        if callable(thing) and hasattr(thing, "__dict__"):
            return partial(_with_attributes, thing, inner(vars(thing)))
        return lambda: thing


def _function(function: FunctionType, inner: Callable[[Any], Any]) -> Callable[[], FunctionType]:
    known = function.__globals__
    names = {name: inner(known[name]) for name in _globals(function.__code__) if name in known}
    cells = tuple(_cell(cell, inner) for cell in function.__closure__ or ())
    defaults, keywords = inner(function.__defaults__), inner(function.__kwdefaults__)

    def rebuild() -> FunctionType:
        new = FunctionType(function.__code__, known | names, function.__name__, defaults, cells)
        new.__kwdefaults__ = keywords
        return new

    return rebuild


def _cell(cell: CellType, inner: Callable[[Any], Any]) -> CellType:
    return cell if cell == CellType() else CellType(inner(cell.cell_contents))


@lru_cache(maxsize=1024)
def _globals(code: CodeType) -> frozenset[str]:
    def names(own: CodeType) -> Iterator[str]:
        steps = dis.get_instructions(own)
        yield from (step.argval for step in steps if step.opname == "LOAD_GLOBAL")
        for nested in own.co_consts:
            yield from names(nested) if isinstance(nested, CodeType) else ()

    return frozenset(names(code))


def _with_attributes(thing: Any, attributes: dict[str, Any]) -> Any:
    new = copy.copy(thing)
    vars(new).update(attributes)
    return new
