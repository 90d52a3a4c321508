"""What any printable object is made of: operators, vectors, linear forms and equations alike."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from opalg.algebra.equations import Affine, Eq
from opalg.algebra.operators import Operator, children, with_children
from opalg.algebra.traversal import vector_parts
from opalg.algebra.vectors import Applied, Combination, Stacked, Vector


def parts_of(node: Any) -> Sequence[Any]:
    """The operators, vectors and unknowns directly inside `node`."""
    match node:
        case Operator():
            return children(node)
        case Applied():
            return node.operator, node.vector
        case Vector():
            return vector_parts(node)
        case Affine():
            constant = [] if node.constant is None else [node.constant]
            return [*(part for x, A in node.terms for part in (A, x)), *constant]
        case Eq():
            return node.left, node.right
    return ()


def with_parts(node: Any, parts: Sequence[Any]) -> Any:
    """The same node over other parts, in the order of `parts_of`."""
    match node:
        case Operator():
            return with_children(node, parts)
        case Applied():
            return parts[0] @ parts[1]
        case Combination():
            factors = (factor for factor, _ in node.terms)
            return replace(node, terms=tuple(zip(factors, parts, strict=True)))
        case Stacked():
            return replace(node, parts=tuple(parts))
        case Affine():
            terms = tuple(zip(parts[1::2], parts[::2], strict=False))
            space = terms[0][1].codomain if terms else node.space
            return Affine(space, terms, None if node.constant is None else parts[-1])
        case Eq():
            return Eq(*parts)
    return node
