"""Bind symbols, scalars and abstract spaces."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

from opalg.algebra import scalars
from opalg.algebra.constructors import matrix
from opalg.algebra.equations import Unknown
from opalg.algebra.operators import (
    Columns,
    Filtered,
    FunctionOf,
    HilbertScale,
    Multiplication,
    Operator,
    Power,
    Scaled,
    Symbol,
)
from opalg.algebra.parts import parts_of, with_parts
from opalg.algebra.pending import Pending
from opalg.algebra.simplification import infer
from opalg.algebra.symbols import hilbert_scale
from opalg.algebra.traversal import fold
from opalg.algebra.vectors import Combination
from opalg.errors import DataError, PropertyError
from opalg.spaces import (
    DirectSum,
    Finite,
    Hilbert,
    Space,
    as_space,
    components,
    direct_sum,
    require_match,
    tensor,
)
from opalg.tracing import as_function

T = TypeVar("T")


def substitute(expression: T, values: Mapping[Any, Any]) -> T:
    """`expression` with each key of `values` replaced."""
    if not isinstance(values, Mapping):
        raise DataError("subs takes a dict, as in expression.subs({K: operator, alpha: 0.1})")
    bound: T = _Bindings(values).apply(expression)
    return bound


class _Bindings:
    def __init__(self, values: Mapping[Any, Any]) -> None:
        self.spaces: dict[Space, Space] = {}
        self.scalars = {k: _number_for(k, v) for k, v in values.items() if scalars.is_symbolic(k)}
        self.symbols: dict[Symbol, Operator] = {}
        for key, value in values.items():
            if isinstance(key, Hilbert):
                self.spaces[key] = as_space(value, f"the value of {key}")
            elif not isinstance(key, Symbol) and key not in self.scalars:
                raise DataError(
                    f"only symbols, scalars and Hilbert spaces can be bound, not {key!r}"
                )
        # Operators go before plain arrays, which then take the spaces that those have settled.
        symbols = [(key, value) for key, value in values.items() if isinstance(key, Symbol)]
        for key, value in sorted(symbols, key=lambda pair: not isinstance(pair[1], Operator)):
            self._bind(key, value)

    def apply(self, expression: Any) -> Any:
        return fold(expression, self._visit, parts_of)

    def _bind(self, key: Symbol, value: Any) -> None:
        if not isinstance(value, Operator):
            X, Y = (self._space(side) for side in (key.domain, key.codomain))
            value = matrix(value, *(side if isinstance(side, Finite) else None for side in (X, Y)))
        self._unify(key.domain, value.domain, key)
        self._unify(key.codomain, value.codomain, key)
        for fact, claimed in key.declared:
            if infer(value, fact) not in (None, claimed):
                claim = f"{'' if claimed else 'not '}{fact.replace('_', '-')}"
                raise PropertyError(f"{key!r} was declared {claim}, which {value!r} contradicts")
        self.symbols[key] = value

    def _unify(self, pattern: Space, actual: Space, key: Symbol) -> None:
        if isinstance(pattern, Hilbert):
            pattern = self.spaces.setdefault(pattern, actual)
        elif len(parts := components(pattern)) == len(components(actual)) > 0 and pattern != actual:
            for inner, given in zip(parts, components(actual), strict=True):
                self._unify(inner, given, key)
            pattern = self._space(pattern)
        require_match(pattern, actual, f"bind {key!r} to an operator on other spaces")

    def _space(self, space: Space) -> Space:
        if not self.spaces or not (parts := components(space)):
            return self.spaces.get(space, space)
        return (direct_sum if isinstance(space, DirectSum) else tensor)(*map(self._space, parts))

    def _scalar(self, value: Any) -> Any:
        if not scalars.is_symbolic(value):
            return value
        bound = value.subs(self.scalars, simultaneous=True)
        if not bound.free_symbols and not bound.is_finite:
            raise DataError(f"the scalar {value} is not finite at the values that were given")
        return scalars.coerce(bound)

    def _visit(self, node: Any, below: list[Any]) -> Any:
        match node := with_parts(node, below):
            case Pending():
                return node.given(self.scalars)
            case Symbol():
                return self._symbol(node)
            case Operator():
                return self._operator(node)
            case Combination():
                return replace(node, terms=tuple((self._scalar(c), v) for c, v in node.terms))
            case Unknown():
                return replace(node, space=self._space(node.space))
        return node

    def _symbol(self, node: Symbol) -> Operator:
        if node in self.symbols:
            return self.symbols[node]
        for key, value in self.symbols.items():
            # An earlier `subs` may have bound the spaces of this symbol, but not the symbol.
            if (key.label, key.declared) == (node.label, node.declared) and all(
                self._space(side).matches(given)
                for side, given in ((node.domain, value.domain), (node.codomain, value.codomain))
            ):
                return value
        return self._operator(node)

    def _operator(self, node: Operator) -> Operator:
        domain, codomain = self._space(node.domain), self._space(node.codomain)
        if (domain, codomain) != (node.domain, node.codomain):
            node = replace(node, domain=domain, codomain=codomain)
        match node:
            case HilbertScale():
                return hilbert_scale(domain, name=node.name)
            case Scaled():
                return replace(node, factor=self._scalar(node.factor))
            case Power() if scalars.is_symbolic(node.exponent):
                return node.operator.__pow__(self._scalar(node.exponent))
            case Filtered():
                alpha = self._scalar(node.alpha)
                if scalars.is_nonreal(alpha) or scalars.holds(alpha, "negative"):
                    raise DataError(f"alpha must be real and not negative, but is {alpha}")
                return replace(node, alpha=alpha)
            case FunctionOf() if scalars.is_symbolic(node.function):
                return replace(node, function=self._function(node.function))
            case Columns():
                return replace(node, vectors=tuple(map(self.apply, node.vectors)))
            case Multiplication():
                return replace(node, multiplier=self.apply(node.multiplier))
        return node

    def _function(self, function: Any) -> Any:
        import sympy

        bound = function.subs(self.scalars, simultaneous=True)
        if bound.free_symbols:
            return bound
        if bound.atoms(sympy.core.function.AppliedUndef):  # a name of the user's is never run
            raise DataError(f"{bound} calls a function that has no definition")
        variable = sympy.Dummy()
        return as_function(sympy.lambdify(variable, bound(variable), ["scipy", "numpy"]), (0,), "f")


def _number_for(key: Any, value: Any) -> Any:
    import sympy

    number = scalars.coerce(value)
    if number is None or not key.is_Symbol:
        raise DataError(f"a scalar symbol must be bound to a number, not {key} to {value!r:.40}")
    whole = isinstance(number, float) and number.is_integer() and abs(number) < 2**53
    number = sympy.sympify(int(number) if whole else number)
    for assumption in ("real", "positive", "negative", "nonnegative", "nonzero", "integer"):
        if getattr(key, f"is_{assumption}") and getattr(number, f"is_{assumption}") is False:
            raise PropertyError(f"{key} was declared {assumption}, which {value} is not")
    return number
