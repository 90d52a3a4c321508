"""The operator nodes, and the arithmetic that joins them. Nothing here computes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import field, replace
from functools import reduce
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, overload

import scipy

from opalg.algebra import scalars
from opalg.algebra.expression import Expression
from opalg.algebra.rope import Rope
from opalg.algebra.scalars import Real, Scalar
from opalg.algebra.vectors import Applied, Vector, VectorLike, as_vector
from opalg.arrays import Array, as_name, blocks
from opalg.caching import cached_property
from opalg.errors import DataError
from opalg.spaces import L2, Box, Finite, Grid, Space, require_match
from opalg.tracing import Function
from opalg.values import immutable, postorder

if TYPE_CHECKING:
    from opalg.algebra.equations import LinearForm

T = TypeVar("T")

# Two chains longer than this are not merged, or doubling a chain n times would take 2ⁿ steps.
LONG = 64
_TERM = "a term beside an operator, unless it is a number,"


def _inferred(name: str, meaning: str) -> property:
    def get(operator: Operator) -> bool | None:
        from opalg.algebra.simplification import infer  # it needs every kind of node

        return infer(operator, name)

    return property(get, doc=f"Whether {meaning}: True, False, or None where that is not known.")


@immutable
class Operator(Expression["Operator"]):
    """A linear map from `domain` to `codomain`.

    Operators combine with `+`, `-`, `@`, `*` and `/` by a number, `.H`, `** p` and `.inv`.
    In a sum, a number stands for that multiple of the identity.

    Examples:
        >>> X = oa.L2(0, 1)
        >>> V = oa.volterra(1, X)
        >>> print(f"{((1 - V).inv @ 1)(1):.6f}")
        2.718282
    """

    domain: Space
    codomain: Space
    name: str | None = field(default=None, compare=False, kw_only=True)

    __array_ufunc__ = None

    def __post_init__(self) -> None:
        if self.name is not None:
            as_name(self.name, "an operator")

    is_self_adjoint = _inferred("self_adjoint", "A* = A")
    is_positive = _inferred("positive", "A* = A and ⟨Af, f⟩ ≥ 0")
    is_bounded = _inferred("bounded", "‖A‖ is finite")
    is_compact = _inferred("compact", "A is compact")
    is_injective = _inferred("injective", "Af = 0 only for f = 0")
    is_invertible = _inferred("invertible", "A has a bounded inverse on all of its codomain")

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

    def __pow__(self, exponent: Real) -> Operator:
        exponent = scalars.coerce(exponent)
        if exponent is None or scalars.is_nonreal(exponent):
            raise DataError("the exponent of an operator must be a real number or scalar")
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
            return self**2 if _is_square(self, other) else product(self, other)
        if getattr(other, "__array_ufunc__", True) is None:  # an unknown or a posterior
            return NotImplemented
        return Applied(self.codomain, self, as_vector(other, self.domain))

    def __add__(self, other: Operator | Scalar) -> Operator:
        if (scalar := scalars.coerce(other)) is not None:
            if scalar == 0:
                return self
            other = scaled(scalar, Identity(self.domain, self.domain))
        other = as_operator(other, _TERM)
        require_match(self.domain, other.domain, "add operators with different domains")
        require_match(self.codomain, other.codomain, "add operators with different codomains")
        return total(self, other)

    def __radd__(self, other: Scalar) -> Operator:
        scalar = scalars.coerce(other)
        if scalar is None or scalar == 0:  # 0 lets the built-in `sum` start
            return self + other
        return scaled(scalar, Identity(self.domain, self.domain)) + self

    def __sub__(self, other: Operator | Scalar) -> Operator:
        scalar = scalars.coerce(other)
        return self + -(as_operator(other, _TERM) if scalar is None else scalar)

    def __rsub__(self, other: Scalar) -> Operator:
        return (-self).__radd__(other)

    def _scaled(self, factor: Scalar) -> Operator:
        return scaled(factor, self)

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A list of nodes, each after its children, as pickle itself would recurse."""
        if not children(self):
            return super().__reduce_ex__(protocol)
        place: dict[int, int] = {}
        steps: list[tuple[type, dict[str, Any], list[int]]] = []
        blank = Zero(self.domain, self.codomain)
        for node in postorder(self, children, lambda node: id(node) in place):
            place[id(node)] = len(steps)
            below = [place[id(child)] for child in children(node)]
            shell = with_children(node, [blank] * len(below))
            steps.append((type(node), shell.__getstate__(), below))
        return _assembled, (steps,)


@immutable
class Symbol(Operator):
    """A placeholder. `declared` holds the properties that it was said to have, or to lack."""

    label: str
    declared: tuple[tuple[str, bool], ...]


@immutable
class HilbertScale(Operator):
    """L = (I + D*D)^½."""


@immutable
class Identity(Operator):
    """f ↦ f."""


@immutable
class Zero(Operator):
    """f ↦ 0."""


@immutable
class Integral(Operator):
    """f ↦ ∫ k(t, s) f(s) dμ(s). `positive` is the claim of a covariance."""

    domain: L2 | Box | Finite
    codomain: L2 | Box | Finite
    kernel: Function
    positive: bool = False


@immutable
class Multiplication(Operator):
    """f ↦ m f, point by point."""

    domain: L2 | Box | Finite
    multiplier: Vector


@immutable
class Derivative(Operator):
    """The derivative of some order with respect to the coordinate of the space."""

    domain: L2
    order: int


@immutable
class Evaluation(Operator):
    """f ↦ its values at the locations of the codomain."""

    domain: L2 | Box
    codomain: Finite


@immutable
class Radon(Operator):
    """Integrals along the lines x cos θ + y sin θ = p, for each angle θ and offset p."""

    domain: Box | Grid
    codomain: Grid


@immutable
class Matrix(Operator):
    """An array that acts on values."""

    domain: Finite
    codomain: Finite
    array: Array


@immutable
class Sparse(Operator):
    """A sparse array that acts on values: the data, indices and row pointers of its CSR form."""

    domain: Finite
    codomain: Finite
    data: Array
    indices: Array
    pointers: Array

    @staticmethod
    def of(domain: Finite, codomain: Finite, array: Any, name: str | None = None) -> Sparse:
        csr = scipy.sparse.csr_array(array)
        return Sparse(domain, codomain, csr.data, csr.indices, csr.indptr, name=name)

    @cached_property
    def array(self) -> Any:
        shape = (self.codomain.size, self.domain.size)
        return scipy.sparse.csr_array((self.data, self.indices, self.pointers), shape=shape)


@immutable
class External(Operator):
    """Another library's operator, which acts on values through `matvec` and `rmatvec`."""

    domain: Finite
    codomain: Finite
    action: Any


@immutable
class Columns(Operator):
    """c ↦ Σ cᵢ vᵢ."""

    vectors: tuple[Vector, ...]


@immutable
class Block(Operator):
    """A matrix of operators between direct sums."""

    rows: tuple[tuple[Operator, ...], ...]

    def in_rows(self, items: Sequence[T]) -> list[list[T]]:
        """An item for each of the children, laid out as those are."""
        return [list(items[row]) for row in blocks(len(items), len(self.rows[0]))]


@immutable
class Chain(Operator):
    """Any number of operators, joined by one operation."""

    rope: Rope[Operator]

    @cached_property
    def _contents(self) -> tuple[Any, ...]:
        return self.rope.items


class Sum(Chain):
    """A + B + … Sums that differ only in their order are equal."""

    @property
    def terms(self) -> tuple[Operator, ...]:
        return self.rope.items

    @cached_property
    def _key(self) -> tuple[Any, ...]:
        return tuple(sorted(self.terms, key=hash))


class Product(Chain):
    """A @ B @ …"""

    @property
    def factors(self) -> tuple[Operator, ...]:
        return self.rope.items


@immutable
class Kron(Operator):
    """A ⊗ B ⊗ …"""

    factors: tuple[Operator, ...]


@immutable
class Scaled(Operator):
    """c A."""

    factor: Scalar
    operator: Operator


@immutable
class Adjoint(Operator):
    """A*."""

    operator: Operator


@immutable
class Power(Operator):
    """A to a real power; −1 is the inverse."""

    operator: Operator
    exponent: Real


@immutable
class FunctionOf(Operator):
    """f(A) for a self-adjoint A. While f holds scalar symbols it is a SymPy `Lambda`."""

    operator: Operator
    function: Any


class Filter(Protocol):
    """What the algebra needs of a regularization scheme."""

    def filter(self, lam: Array, alpha: Array | float) -> Array: ...

    def formula(self, operator: Operator, alpha: Real) -> Operator | None: ...


@immutable
class Filtered(Operator):
    """q(K*K) K*, the inverse of K as a scheme regularizes it."""

    operator: Operator
    scheme: Filter
    alpha: Real


Unary = Scaled | Adjoint | Power | FunctionOf | Filtered
C = TypeVar("C", Sum, Product)


def as_operator(A: object, what: str = "A") -> Operator:
    """`A` itself, once it is known to be one."""
    if not isinstance(A, Operator):
        raise DataError(
            f"{what} must be an operator, not {type(A).__name__}; wrap an array in matrix(...)"
        )
    return A


def product(*operators: Operator) -> Operator:
    """The product of operators whose spaces are known to match."""
    return _chained(Product, operators, operators[-1].domain, operators[0].codomain)


def total(*operators: Operator) -> Operator:
    """The sum of operators whose spaces are known to match."""
    return _chained(Sum, operators, operators[0].domain, operators[0].codomain)


def _chained(kind: type[C], parts: Sequence[Operator], domain: Space, codomain: Space) -> Operator:
    if len(parts) == 1:
        return parts[0]
    longest = LONG if sum(isinstance(p, kind) and p.rope.length > LONG for p in parts) > 1 else None
    ropes = (
        part.rope
        if isinstance(part, kind) and (longest is None or part.rope.length <= longest)
        else Rope((part,))
        for part in parts
    )
    return kind(domain, codomain, reduce(Rope.__add__, ropes))


def scaled(factor: Scalar, operator: Operator) -> Operator:
    """`factor * operator`, with one scalar in front."""
    if isinstance(operator, Scaled):
        factor, operator = scalars.multiply(factor, operator.factor), operator.operator
    return operator if factor == 1 else Scaled(operator.domain, operator.codomain, factor, operator)


def unscaled(operator: Operator) -> tuple[Scalar, Operator]:
    """The scalar in front, and the rest."""
    return (operator.factor, operator.operator) if isinstance(operator, Scaled) else (1.0, operator)


def factors_of(operator: Operator) -> tuple[Operator, ...]:
    """The factors of a product; any other operator is its own only factor."""
    return operator.factors if isinstance(operator, Product) else (operator,)


def terms_of(operator: Operator) -> tuple[Operator, ...]:
    """The terms of a sum; any other operator is its own only term."""
    return operator.terms if isinstance(operator, Sum) else (operator,)


def children(operator: Operator) -> tuple[Operator, ...]:
    """The operators that this one is made of."""
    if isinstance(operator, Chain):
        return operator.rope.items
    if isinstance(operator, Unary):
        return (operator.operator,)
    if isinstance(operator, Block):
        return tuple(entry for row in operator.rows for entry in row)
    return operator.factors if isinstance(operator, Kron) else ()


def with_children(operator: Operator, new: Sequence[Operator]) -> Operator:
    """The same node over other children, between the same spaces."""
    if all(a is b for a, b in zip(new, children(operator), strict=True)):
        return operator
    if isinstance(operator, Chain):
        return replace(operator, rope=Rope(tuple(new)))
    if isinstance(operator, Kron):
        return replace(operator, factors=tuple(new))
    if isinstance(operator, Block):
        return replace(operator, rows=tuple(map(tuple, operator.in_rows(new))))
    assert isinstance(operator, Unary)
    return replace(operator, operator=new[0])


def _is_square(left: Operator, right: Operator) -> bool:
    """Whether a compound expression meets itself. As a power, it is not written out twice."""
    if type(left) is not type(right) or not isinstance(left, Chain | Power | Scaled):
        return False
    if isinstance(left, Chain) and isinstance(right, Chain):  # hashing would lay both flat
        return left.rope.length == right.rope.length and left == right
    return left == right


def _assembled(steps: list[tuple[type[Operator], dict[str, Any], list[int]]]) -> Operator:
    nodes: list[Operator] = []
    for kind, state, below in steps:
        nodes.append(with_children(kind(**state), [nodes[index] for index in below]))
    return nodes[-1]
