"""Scalars: plain numbers, or SymPy expressions. SymPy is imported only once one of those is met."""

from __future__ import annotations

import sys
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeAlias

from opalg.arrays import as_name, as_scalar, narrowed

if TYPE_CHECKING:
    import sympy

Scalar: TypeAlias = "complex | sympy.Expr"
Real: TypeAlias = "float | sympy.Expr"


def scalar(name: str, **assumptions: bool) -> sympy.Symbol:
    """A placeholder for a number. It is complex unless `real=True`, `positive=True` or the like.

    Examples:
        >>> alpha = oa.scalar("alpha", positive=True)
        >>> A = alpha + oa.matrix([[1]])
        >>> print(np.asarray(A.subs({alpha: 3}).inv @ [2]))
        [0.5]
    """
    import sympy

    return sympy.Symbol(as_name(name, "a scalar"), **({"complex": True} | assumptions))


def is_symbolic(value: object) -> bool:
    """Whether `value` is a SymPy expression."""
    return "sympy" in sys.modules and isinstance(value, sys.modules["sympy"].Expr)


def coerce(value: Any) -> Any:
    """A float, a complex or an expression with free symbols; None if `value` is no scalar."""
    if is_symbolic(value):
        if value.free_symbols:
            return value
        value = complex(value)
    return as_scalar(value)


def add(a: Scalar, b: Scalar) -> Any:
    return _combined(_exact(a) + _exact(b)) if is_symbolic(a) or is_symbolic(b) else narrowed(a + b)


def multiply(a: Scalar, b: Scalar) -> Any:
    return _combined(_exact(a) * _exact(b)) if is_symbolic(a) or is_symbolic(b) else narrowed(a * b)


def power(base: Scalar, exponent: Real) -> Any:
    """base^exponent; None where that is too large or too small for a float."""
    if is_symbolic(base) or is_symbolic(exponent):
        return _combined(_exact(base) ** _exact(exponent))
    try:
        return narrowed(base**exponent) or (None if base else 0.0)
    except OverflowError:
        return None


def conjugate(a: Scalar) -> Any:
    return _combined(a.conjugate()) if is_symbolic(a) else a.conjugate()


def canonical(a: Scalar) -> Any:
    """One form for equal scalars, as far as SymPy's `expand` and `cancel` find it."""
    return _combined(_exact(a)) if is_symbolic(a) else a


def holds(a: Any, assumption: str) -> bool:
    """Whether `a` is known to satisfy one of SymPy's assumptions, such as "positive"."""
    if is_symbolic(a):
        # SymPy's "nonzero" is about real numbers only.
        return bool(
            a.is_zero is False if assumption == "nonzero" else getattr(a, f"is_{assumption}")
        )
    if assumption == "nonzero" or a.imag:
        return assumption == "nonzero" and a != 0
    whole = float(a.real).is_integer()
    facts = {"real": True, "integer": whole, "even": whole and a.real % 2 == 0}
    facts |= {"positive": a.real > 0, "nonnegative": a.real >= 0, "negative": a.real < 0}
    return facts[assumption]


def is_nonreal(a: Any) -> bool:
    """Whether `a` is known not to be real."""
    return bool(a.is_real is False if is_symbolic(a) else a.imag)


def _exact(a: Any) -> Any:
    """Floats as the fractions that they were written as, so that 0.5 s + 0.5 s is s."""
    import sympy

    if isinstance(a, complex):
        return _exact(a.real) + sympy.I * _exact(a.imag)
    if is_symbolic(a):
        return a.xreplace({x: _exact(float(x)) for x in a.atoms(sympy.Float)})
    simple = sympy.Rational(a).limit_denominator(1000)
    return simple if float(simple) == a else sympy.Rational(repr(float(a)))


@lru_cache(maxsize=4096)
def _combined(expression: sympy.Expr) -> Any:
    import sympy

    expanded = sympy.expand(expression)
    if any(power.exp.is_negative and power.base.is_Add for power in expanded.atoms(sympy.Pow)):
        expanded = sympy.cancel(expanded)
    return coerce(expanded)
