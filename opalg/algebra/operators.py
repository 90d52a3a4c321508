"""The operator nodes, and the arithmetic that joins them. Nothing here computes."""

from __future__ import annotations

from dataclasses import field
from typing import TYPE_CHECKING, Any, overload

from opalg.algebra.expression import Expression
from opalg.algebra.vectors import Applied, Vector, VectorLike, as_vector
from opalg.arrays import Array, as_real, as_scalar
from opalg.spaces import L2, Finite, Space, require_match
from opalg.tracing import Function
from opalg.values import immutable

if TYPE_CHECKING:
    from opalg.algebra.equations import LinearForm


@immutable
class Operator(Expression):
    """A linear map from `domain` to `codomain`.

    Operators combine with `+`, `-`, `@`, `*` and `/` by a number, `.H`, `** p` and `.inv`.
    In a sum, a number stands for that multiple of the identity.
    """

    domain: Space
    codomain: Space
    name: str | None = field(default=None, compare=False, kw_only=True)

    __array_ufunc__ = None

    @property
    def H(self) -> Operator:
        """The adjoint: ⟨Af, g⟩ = ⟨f, A.H g⟩ in the inner products of the two spaces."""
        if isinstance(self, Adjoint):
            return self.operator
        return Adjoint(self.codomain, self.domain, self)

    @property
    def inv(self) -> Operator:
        """The inverse. It always builds; evaluating an unbounded one raises `IllPosedError`."""
        return Power(self.codomain, self.domain, self, -1.0)

    def __pow__(self, exponent: float) -> Operator:
        exponent = as_real(exponent, "the exponent")
        if exponent == -1:
            return self.inv
        require_match(self.domain, self.codomain, "take a power of a map between two spaces")
        if exponent == 0:
            return Identity(self.domain, self.domain)
        return self if exponent == 1 else Power(self.domain, self.codomain, self, exponent)

    @overload
    def __matmul__(self, other: Operator) -> Operator: ...
    @overload
    def __matmul__(self, other: LinearForm) -> LinearForm: ...
    @overload
    def __matmul__(self, other: VectorLike) -> Vector: ...
    def __matmul__(self, other: object) -> Any:
        if isinstance(other, Operator):
            require_match(self.domain, other.codomain, "compose, as the spaces between differ")
            return product(self, other)
        if isinstance(other, Expression) and not isinstance(other, Vector):
            return NotImplemented
        return Applied(self.codomain, self, as_vector(other, self.domain))

    def __add__(self, other: Operator | complex) -> Operator:
        if (scalar := as_scalar(other)) is not None:
            if scalar == 0:  # lets the built-in `sum` start
                return self
            other = scaled(scalar, Identity(self.domain, self.domain))
        if not isinstance(other, Operator):
            return NotImplemented
        require_match(self.domain, other.domain, "add operators with different domains")
        require_match(self.codomain, other.codomain, "add operators with different codomains")
        return total(self, other)

    __radd__ = __add__

    def __sub__(self, other: Operator | complex) -> Operator:
        return self + -other

    def __rsub__(self, other: complex) -> Operator:
        return -self + other

    def __neg__(self) -> Operator:
        return self._scaled(-1.0)

    def __mul__(self, factor: complex) -> Operator:
        result: Operator = self._times(factor)
        return result

    __rmul__ = __mul__

    def __truediv__(self, divisor: complex) -> Operator:
        result: Operator = self._over(divisor)
        return result

    def _scaled(self, factor: complex) -> Operator:
        return scaled(factor, self)


@immutable
class Identity(Operator):
    """f ↦ f."""


@immutable
class Zero(Operator):
    """f ↦ 0."""


@immutable
class Integral(Operator):
    """f ↦ ∫ k(t, s) f(s) dμ(s). `positive` is the claim of a covariance."""

    domain: L2 | Finite
    codomain: L2 | Finite
    kernel: Function
    positive: bool = False


@immutable
class Multiplication(Operator):
    """f ↦ m f, point by point."""

    domain: L2 | Finite
    multiplier: Vector


@immutable
class Derivative(Operator):
    """The derivative of some order with respect to the coordinate of the space."""

    domain: L2
    order: int


@immutable
class Evaluation(Operator):
    """f ↦ its values at the locations of the codomain."""

    domain: L2
    codomain: Finite


@immutable
class Selection(Operator):
    """The values at `indices`, which may repeat."""

    domain: Finite
    codomain: Finite
    indices: Array


@immutable
class Matrix(Operator):
    """An array that acts on values."""

    domain: Finite
    codomain: Finite
    array: Array


@immutable
class Columns(Operator):
    """c ↦ Σ cᵢ vᵢ."""

    vectors: tuple[Vector, ...]


@immutable
class Block(Operator):
    """A matrix of operators between direct sums."""

    rows: tuple[tuple[Operator, ...], ...]


@immutable
class Sum(Operator):
    """A + B + …"""

    terms: tuple[Operator, ...]


@immutable
class Product(Operator):
    """A @ B @ …"""

    factors: tuple[Operator, ...]


@immutable
class Scaled(Operator):
    """c A."""

    factor: complex
    operator: Operator


@immutable
class Adjoint(Operator):
    """A*."""

    operator: Operator


@immutable
class Power(Operator):
    """A to a real power; −1 is the inverse."""

    operator: Operator
    exponent: float


def product(*operators: Operator) -> Operator:
    """The flat product of operators whose spaces are known to match."""
    factors = tuple(f for op in operators for f in factors_of(op))
    if len(factors) == 1:
        return factors[0]
    return Product(factors[-1].domain, factors[0].codomain, factors)


def total(*operators: Operator) -> Operator:
    """The flat sum of operators whose spaces are known to match."""
    terms = tuple(t for op in operators for t in (op.terms if isinstance(op, Sum) else (op,)))
    return terms[0] if len(terms) == 1 else Sum(terms[0].domain, terms[0].codomain, terms)


def scaled(factor: complex, operator: Operator) -> Operator:
    """`factor * operator`, with one scalar in front."""
    if isinstance(operator, Scaled):
        factor, operator = factor * operator.factor, operator.operator
    return operator if factor == 1 else Scaled(operator.domain, operator.codomain, factor, operator)


def factors_of(operator: Operator) -> tuple[Operator, ...]:
    """The factors of a product; any other operator is its own only factor."""
    return operator.factors if isinstance(operator, Product) else (operator,)


def children(operator: Operator) -> tuple[Operator, ...]:
    """The operators that this one is made of."""
    match operator:
        case Sum():
            return operator.terms
        case Product():
            return operator.factors
        case Block():
            return tuple(entry for row in operator.rows for entry in row)
        case Scaled() | Adjoint() | Power():
            return (operator.operator,)
    return ()
