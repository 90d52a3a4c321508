"""What the shape of a fused expression says about it."""

from collections.abc import Iterator

from opalg.algebra.fusion import adjoint
from opalg.algebra.operators import (
    Adjoint,
    Block,
    Columns,
    Derivative,
    Evaluation,
    Integral,
    Operator,
    Power,
    Product,
    Scaled,
    Sum,
    Zero,
    children,
)
from opalg.spaces import Finite, Space


def walk(*operators: Operator) -> Iterator[Operator]:
    """Each distinct node of the expressions, once."""
    seen: set[Operator] = set()
    stack = list(operators)
    while stack:
        if (node := stack.pop()) not in seen:
            seen.add(node)
            stack.extend(children(node))
            yield node


def is_finite(space: Space) -> bool:
    """Whether the space has finitely many dimensions."""
    return all(isinstance(leaf, Finite) for leaf in space.leaves)


def smooths(operator: Operator) -> bool:
    """Whether an integral or a finite sum lies on every path through the operator."""
    match operator:
        case Integral() | Columns() | Zero():
            return True
        case Product():
            return any(map(smooths, operator.factors))
        case Power() if operator.exponent < 0:
            return is_finite(operator.domain)
        case Sum() | Block() | Scaled() | Adjoint() | Power():
            return all(map(smooths, children(operator)))
    return is_finite(operator.domain)


def reads_directly(operator: Operator) -> bool:
    """Whether the operator takes point values of its argument, which L2 does not control."""
    return _meets_first(operator, Evaluation)


def is_unbounded(operator: Operator) -> bool:
    """Whether an evaluation or a derivative is met, from either side, before any smoothing."""
    sides = (operator, adjoint(operator))
    differentiates = all(_meets_first(side, Derivative) for side in sides)
    return differentiates or any(map(reads_directly, sides))


def _meets_first(operator: Operator, kind: type[Operator]) -> bool:
    match operator:
        case Adjoint(operator=Derivative()):
            return kind is Derivative
        case Product():
            for factor in reversed(operator.factors):
                if _meets_first(factor, kind):
                    return True
                if smooths(factor) and not is_finite(factor.codomain):
                    break
            return False
        case Sum() | Block() | Scaled() | Power():
            return any(_meets_first(child, kind) for child in children(operator))
    return isinstance(operator, kind)


def takes_coefficients(operator: Operator) -> bool:
    """Whether the argument, as written, enters only as the coefficients of `columns`."""
    match operator:
        case Product():
            return takes_coefficients(operator.factors[-1])
        case Sum() | Scaled():
            return all(map(takes_coefficients, children(operator)))
    return isinstance(operator, Columns | Zero)
