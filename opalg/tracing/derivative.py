"""Exact derivatives of smooth formulas, by carrying a slope through each step."""

from collections.abc import Callable
from typing import Any

import numpy as np

from opalg.tracing.formula import Formula
from opalg.tracing.tracer import COMPARISONS

# The partial derivatives of each operation, from its value and its operands.
_PARTIALS: dict[Any, Callable[..., tuple[Any, ...]]] = {
    np.add: lambda f, x, y: (1.0, 1.0),
    np.subtract: lambda f, x, y: (1.0, -1.0),
    np.multiply: lambda f, x, y: (y, x),
    np.divide: lambda f, x, y: (1 / y, -f / y),
    np.power: lambda f, x, y: (y * x ** (y - 1), f * np.log(x)),
    np.negative: lambda f, x: (-1.0,),
    np.square: lambda f, x: (2 * x,),
    np.sqrt: lambda f, x: (0.5 / f,),
    np.exp: lambda f, x: (f,),
    np.expm1: lambda f, x: (f + 1,),
    np.log: lambda f, x: (1 / x,),
    np.log1p: lambda f, x: (1 / (1 + x),),
    np.sin: lambda f, x: (np.cos(x),),
    np.cos: lambda f, x: (-np.sin(x),),
    np.tan: lambda f, x: (1 + f * f,),
    np.sinh: lambda f, x: (np.cosh(x),),
    np.cosh: lambda f, x: (np.sinh(x),),
    np.tanh: lambda f, x: (1 - f * f,),
    np.arctan: lambda f, x: (1 / (1 + x * x),),
    np.arcsinh: lambda f, x: (1 / np.sqrt(1 + x * x),),
}
# At a kink these take one side. So do their own derivatives, which is what a limit needs.
_AT_KINKS: dict[Any, Callable[..., tuple[Any, ...]]] = {
    np.absolute: lambda f, x: (np.where(x < 0, -1.0, 1.0),),
    np.minimum: lambda f, x, y: (np.where(x < y, 1.0, 0.0), np.where(x < y, 0.0, 1.0)),
    np.maximum: lambda f, x, y: (np.where(x < y, 0.0, 1.0), np.where(x < y, 1.0, 0.0)),
    np.where: lambda f, test, x, y: (0.0, np.where(test, 1.0, 0.0), np.where(test, 0.0, 1.0)),
}


def is_differentiable(formula: Formula, piecewise: bool = False) -> bool:
    """Whether every step has a known derivative; if `piecewise`, away from kinks."""
    known = {*_PARTIALS, *_AT_KINKS, *COMPARISONS} if piecewise else _PARTIALS
    return all(step.operation in known for step in formula.steps)


def slope(formula: Formula, *inputs: Any, argument: int = 0, log: bool = False) -> Any:
    """The derivative by one of the inputs, or by its `log`. Trace this to get it as a formula."""
    values = [*inputs, *formula.constants]
    slopes: dict[int, Any] = {argument: 1.0}  # constants have none
    for slot, (operation, operands) in enumerate(formula.steps, start=len(values)):
        arguments = [values[operand] for operand in operands]
        with np.errstate(all="ignore"):
            values.append(operation(*arguments))
            if operation in COMPARISONS:
                continue
            partials = (_PARTIALS | _AT_KINKS)[operation](values[slot], *arguments)
        pairs = zip(partials, operands, strict=True)
        terms = [partial * slopes[operand] for partial, operand in pairs if operand in slopes]
        if terms:
            slopes[slot] = sum(terms[1:], start=terms[0])
    found = slopes.get(formula.output, 0.0)
    return found * inputs[argument] if log else found
