"""Apply the rules from the leaves up, until none applies."""

from collections.abc import Sequence
from typing import NamedTuple

from opalg.algebra.leaf_facts import Truth
from opalg.algebra.operators import Operator, children, with_children
from opalg.algebra.properties import knows
from opalg.algebra.rules import RULES, Rule
from opalg.algebra.traversal import fold, walk
from opalg.errors import DataError


class Step(NamedTuple):
    """The name of a rule, and the whole expression once it has been applied."""

    rule: str
    expression: Operator

    def __repr__(self) -> str:
        return f"= {self.expression!r}   [{self.rule}]"


def simplify(expression: Operator) -> Operator:
    """An equal operator to which no rule applies. A rule fires only where it is known to hold."""
    return rewrite(_checked(expression), RULES)


def derivation(expression: Operator) -> list[Step]:
    """The steps from `expression` to `simplify(expression)`, each with the name of its rule."""
    steps: list[Step] = []
    expression = _checked(expression)
    while True:
        rewrites = ((node, _first(node, RULES)) for node in walk(expression))
        old, found = next((pair for pair in rewrites if pair[1]), (None, None))
        if found is None:
            return steps
        rule, new = found
        expression = fold(
            expression,
            lambda node, below, old=old, new=new: (
                new if node == old else with_children(node, below)
            ),  # type: ignore[misc]
        )
        steps.append(Step(rule.name, expression))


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


def _checked(expression: Operator) -> Operator:
    if not isinstance(expression, Operator):
        raise DataError(f"only an operator can be simplified, not {type(expression).__name__}")
    return expression
