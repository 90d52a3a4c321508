"""Visit each distinct node of an expression once, without recursion."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from opalg.algebra.operators import Operator, children
from opalg.algebra.scalars import is_symbolic
from opalg.algebra.vectors import Applied, Combination, Stacked, Vector
from opalg.values import postorder

T = TypeVar("T")


def walk(*operators: Operator) -> Iterator[Operator]:
    """Each distinct node of the expressions, after its children."""
    seen: set[Operator] = set()
    if len(operators) == 1 and not children(operators[0]):  # which spares it a hash
        yield operators[0]
        return
    for operator in operators:
        for node in postorder(operator, children, seen.__contains__):
            seen.add(node)
            yield node


def fold(
    root: Any, visit: Callable[[Any, list[T]], T], parts: Callable[[Any], Sequence[Any]] = children
) -> T:
    """`visit(node, what it gave for each part)`, from the leaves up."""
    done: dict[int, T] = {}
    for node in postorder(root, parts, lambda node: id(node) in done):
        done[id(node)] = visit(node, [done[id(part)] for part in parts(node)])
    return done[id(root)]


def remembered(root: Operator, key: str, visit: Callable[[Any], T]) -> T:
    """`visit(root)`, where each node keeps its answer, and its children are asked before it."""
    for node in postorder(root, children, lambda node: key in node.__dict__):
        node.__dict__[key] = visit(node)
    answer: T = root.__dict__[key]
    return answer


def scalars_of(node: Operator) -> set[Any]:
    """The scalar symbols that this node itself holds."""
    held: list[Any] = [vars(node).get(own) for own in ("factor", "exponent", "alpha", "function")]
    return {symbol for value in held if is_symbolic(value) for symbol in value.free_symbols}


def vector_parts(vector: Vector) -> Sequence[Vector]:
    """The vectors that this one is made of."""
    match vector:
        case Applied():
            return (vector.vector,)
        case Combination():
            return [term for _, term in vector.terms]
        case Stacked():
            return vector.parts
    return ()
