"""Apply the rules from the leaves up, until none applies."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

from opalg.algebra.expression import Displayed
from opalg.algebra.leaf_facts import Truth
from opalg.algebra.operators import Operator, children, with_children
from opalg.algebra.parts import parts_of, with_parts
from opalg.algebra.properties import knows
from opalg.algebra.rules import RULES, Rule
from opalg.algebra.traversal import fold, walk
from opalg.errors import DataError

E = TypeVar("E", bound=Displayed)


class Step(NamedTuple):
    """The name of a rule, and the whole expression once it has been applied."""

    rule: str
    expression: Operator

    def __repr__(self) -> str:
        return f"= {self.expression!r}   [{self.rule}]"


def simplify(expression: E) -> E:
    """An equal expression to which no rule applies. A rule fires only where it is known to hold.

    In a vector or an equation, each operator is simplified.

    Examples:
        >>> X = oa.Hilbert("X")
        >>> A, B = oa.symbol("A", X, invertible=True), oa.symbol("B", X)
        >>> print(oa.simplify(A.inv @ A @ B + B))
        2 * B
    """
    if not isinstance(expression, Displayed):
        raise DataError(f"only an expression can be simplified, not {type(expression).__name__}")

    def visit(node: Any, below: list[Any]) -> Any:
        return rewrite(node, RULES) if isinstance(node, Operator) else with_parts(node, below)

    simple: E = fold(expression, visit, lambda n: () if isinstance(n, Operator) else parts_of(n))
    return simple


def derivation(expression: Operator) -> list[Step]:
    """The steps from `expression` to `simplify(expression)`, each with the name of its rule.

    Examples:
        >>> X = oa.Hilbert("X")
        >>> A = oa.symbol("A", X, self_adjoint=True)
        >>> print([step.rule for step in oa.derivation(A.H - A)])
        ['self-adjoint', 'like terms']
    """
    if not isinstance(expression, Operator):
        raise DataError(f"only an operator has a derivation, not {type(expression).__name__}")
    steps: list[Step] = []
    while step := _innermost_step(expression):
        steps.append(step)
        expression = step.expression
    return steps


def _innermost_step(expression: Operator) -> Step | None:
    for old in walk(expression):
        if found := _first(old, RULES):
            break
    else:
        return None
    rule, new = found
    rewritten = fold(
        expression, lambda node, below: new if node == old else with_children(node, below)
    )
    return Step(rule.name, rewritten)


def infer(expression: Operator, fact: str) -> Truth:
    """Whether the operator has a property, going by how it is written and how it simplifies."""
    answer = knows(expression, fact)
    return knows(simplify(expression), fact) if answer is None else answer


def rewrite(root: Operator, rules: Sequence[Rule]) -> Operator:
    """The normal form under `rules`. Equal subexpressions are rewritten once, and then shared."""
    normal: dict[Operator, Operator] = {}
    rewritten: dict[Operator, Operator] = {}  # nodes that wait for what a rule made of them
    stack = [root]
    while stack:
        node = stack[-1]
        if node in normal:
            stack.pop()
        elif node in rewritten:
            normal[node] = normal[rewritten.pop(node)]
        elif waiting := [child for child in children(node) if child not in normal]:
            stack += waiting[::-1]
        else:
            rebuilt = with_children(node, [normal[child] for child in children(node)])
            if found := _first(rebuilt, rules):
                rewritten[node] = found[1]
                stack.append(found[1])
            else:
                normal[node] = normal.setdefault(rebuilt, rebuilt)
    return normal[root]


def _first(node: Operator, rules: Sequence[Rule]) -> tuple[Rule, Operator] | None:
    for rule in rules:
        if isinstance(node, rule.kinds) and (result := rule.apply(node)) is not None:
            return rule, result
    return None
