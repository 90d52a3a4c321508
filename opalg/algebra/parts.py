"""What any printable object is made of: operators, vectors, linear forms and equations alike."""

from collections.abc import Sequence
from typing import Any

from opalg.algebra.equations import Affine, Eq
from opalg.algebra.operators import Operator, children
from opalg.algebra.traversal import vector_parts
from opalg.algebra.vectors import Applied, Vector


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
