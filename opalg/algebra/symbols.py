"""The constructors of the symbolic layer: placeholders, and operators made from operators."""

import sys
from collections.abc import Callable
from typing import Any

from opalg.algebra.operators import FunctionOf, HilbertScale, Operator, Symbol
from opalg.algebra.properties import contradiction, knows
from opalg.algebra.scalars import is_symbolic
from opalg.arrays import as_name
from opalg.errors import DataError, PropertyError, SpaceError
from opalg.spaces import L2, Hilbert, Space, as_space, require_match
from opalg.tracing import Traced, as_function


def symbol(
    name: str,
    X: Space,
    Y: Space | None = None,
    *,
    positive: bool | None = None,
    self_adjoint: bool | None = None,
    compact: bool | None = None,
    bounded: bool | None = None,
    injective: bool | None = None,
    invertible: bool | None = None,
) -> Operator:
    """A placeholder for an operator from `X` to `Y` (default `X`). Bind it with `.subs`.

    Nothing is assumed of it but what is declared here, and what follows from that.

    Examples:
        >>> X = oa.Hilbert("X")
        >>> K = oa.symbol("K", X)
        >>> print((K.H @ K).is_positive, K.is_compact)
        True None
    """
    name = as_name(name, "a symbol")
    claims = {"positive": positive, "self_adjoint": self_adjoint, "compact": compact}
    claims |= {"bounded": bounded, "injective": injective, "invertible": invertible}
    declared = tuple((claim, bool(value)) for claim, value in claims.items() if value is not None)
    node = Symbol(as_space(X, "X"), as_space(X if Y is None else Y, "Y"), name, declared)
    if clash := contradiction(node):
        raise PropertyError(f"no operator from {node.domain} to {node.codomain} {clash}")
    return node


def hilbert_scale(X: Space, *, name: str | None = "L") -> Operator:
    """L = (I + D*D)^½. On [0, 1] its eigenvalues are √(1 + k²π²), k ≥ 0.

    It is held through its Green's function, so its negative powers are what can be evaluated.
    A positive power serves as a penalty.

    Examples:
        >>> L = oa.hilbert_scale(oa.L2(0, np.pi))
        >>> print(oa.eig(L**-2, 3).values.round(6))
        [1.  0.5 0.2]
    """
    if not isinstance(X, L2 | Hilbert):
        raise SpaceError(f"a Hilbert scale needs a space of functions, such as L2(0, 1), not {X}")
    return HilbertScale(X, X, name=name)


def function_of(f: Callable[[Any], Any], A: Operator, *, name: str | None = None) -> Operator:
    """f(A), for a self-adjoint `A`: the same eigenvectors, and f of each eigenvalue.

    Examples:
        >>> print(np.asarray(oa.function_of(np.sqrt, oa.matrix([[4, 0], [0, 9]])) @ 1))
        [2. 3.]
    """
    if not isinstance(A, Operator) or not callable(f):
        raise DataError("function_of takes a function and then an operator")
    require_match(A.domain, A.codomain, "take a function of a map between two spaces")
    if knows(A, "self_adjoint") is False and A.is_self_adjoint is False:
        raise PropertyError(f"function_of needs a self-adjoint operator, and {A!r} is not")
    function = as_function(f, (0,), "f")
    held = function if isinstance(function, Traced) else _with_symbols(f) or function
    return FunctionOf(A.domain, A.codomain, A, held, name=name)


def _with_symbols(f: Callable[[Any], Any]) -> Any:
    """f as a SymPy `Lambda`, if it holds scalar symbols."""
    if "sympy" not in sys.modules:
        return None
    import sympy

    variable = sympy.Symbol("λ", real=True)
    try:
        value = f(variable)
    except Exception:  # it is then no SymPy expression, and may still work on numbers
        return None
    symbolic = is_symbolic(value) and value.free_symbols - {variable}
    return sympy.Lambda(variable, value) if symbolic else None
