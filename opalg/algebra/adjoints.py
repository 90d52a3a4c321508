"""The adjoint of an expression, written with adjoints on its leaves alone."""

from dataclasses import replace

from opalg.algebra import scalars
from opalg.algebra.leaf_facts import leaf_fact
from opalg.algebra.operators import (
    Adjoint,
    Block,
    FunctionOf,
    Kron,
    Operator,
    Power,
    Product,
    Scaled,
    Sum,
    Zero,
    children,
    with_children,
)
from opalg.algebra.traversal import remembered
from opalg.tracing import Traced


def adjoint(operator: Operator) -> Operator:
    """A*, with no adjoint left on a sum, a product or a leaf that is self-adjoint."""
    return remembered(operator, "_adjoints", _both)[1]


def adjoints_on_leaves(operator: Operator) -> Operator:
    """A itself in that same form, so that A is self-adjoint if it equals `adjoint(A)`."""
    return remembered(operator, "_adjoints", _both)[0]


def transposed(node: Operator, adjoints: list[Operator]) -> Operator | None:
    """The adjoint of `node` from those of its children; None where there is no such formula."""
    match node:
        case Sum() | Power() | Kron():
            result = with_children(node, adjoints)
        case FunctionOf() if is_real_valued(node):
            result = with_children(node, adjoints)
        case Product():
            result = with_children(node, adjoints[::-1])
        case Scaled():
            result = replace(node, factor=scalars.conjugate(node.factor), operator=adjoints[0])
        case Block():
            width = len(node.rows[0])
            result = replace(node, rows=tuple(tuple(adjoints[j::width]) for j in range(width)))
        case Zero():
            result = node
        case _:
            return None
    return replace(result, domain=node.codomain, codomain=node.domain, name=None)


def is_real_valued(node: FunctionOf) -> bool:
    """Whether the function is known to take real numbers to real numbers."""
    if scalars.is_symbolic(node.function):
        body = node.function.expr
        return bool(body.is_real or (body.is_rational_function() and body.conjugate() == body))
    return isinstance(node.function, Traced) and not node.function.formula.is_complex


def gram_root(factors: tuple[Operator, ...]) -> tuple[Operator, ...] | None:
    """The factors of B, where these are those of B*B or of B*MB. M is then the middle one."""
    half = len(factors) // 2
    pairs = zip(factors[:half], reversed(factors), strict=False)
    if half and all(adjoint(right) == adjoints_on_leaves(left) for left, right in pairs):
        return factors[-half:]
    return None


def _both(node: Operator) -> tuple[Operator, Operator]:
    if isinstance(node, Adjoint):
        return adjoint(node.operator), adjoints_on_leaves(node.operator)
    below = children(node)
    itself = with_children(node, [adjoints_on_leaves(child) for child in below])
    result = transposed(itself, [adjoint(child) for child in below])
    if result is not None:
        return itself, result
    hermitian = None if below else leaf_fact(node, "self_adjoint")
    if hermitian is None and not below:
        hermitian = leaf_fact(node, "positive")
    return itself, itself if hermitian else itself.H
