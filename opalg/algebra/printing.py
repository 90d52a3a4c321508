"""Expressions as the text of a formula."""

import numpy as np

from opalg.algebra import operators as nodes
from opalg.algebra import vectors
from opalg.algebra.equations import Affine, Unknown
from opalg.algebra.expression import Expression

# How tightly a piece of text holds together.
_SUM, _PRODUCT, _POWER, _ATOM = range(4)


def formula_of(expression: Expression) -> str:
    """Text that reads like the expression, with the names that its parts were given."""
    return _render(expression)[0]


def _render(node: Expression) -> tuple[str, int]:
    match node:
        case nodes.Operator(name=str(name)) | Unknown(name=name):
            return name, _ATOM
        case nodes.Sum():
            return _sum([formula_of(term) for term in node.terms])
        case nodes.Product():
            return " @ ".join(_within(factor, _POWER) for factor in node.factors), _PRODUCT
        case nodes.Scaled():
            return _scaled(node.factor, node.operator), _PRODUCT
        case nodes.Adjoint():
            return f"{_within(node.operator, _ATOM)}.H", _ATOM
        case nodes.Power(exponent=-1):
            return f"{_within(node.operator, _ATOM)}.inv", _ATOM
        case nodes.Power():
            return f"{_within(node.operator, _ATOM)}**{node.exponent:g}", _POWER
        case nodes.Block():
            return f"block({[list(row) for row in node.rows]})", _ATOM
        case nodes.Identity():
            return "I", _ATOM
        case nodes.Operator():
            return f"{type(node).__name__.lower()}({node.domain} → {node.codomain})", _ATOM
        case vectors.Values():
            return f"vector({np.array2string(node.values, threshold=8)})", _ATOM
        case vectors.Stacked():
            return repr(node.parts), _ATOM
        case vectors.Combination():
            return _sum([_scaled(factor, vector) for factor, vector in node.terms])
        case vectors.Applied():
            return _applied(node.operator, node.vector), _PRODUCT
        case vectors.Vector():
            return f"vector({node.space})", _ATOM
    assert isinstance(node, Affine)
    constant = [] if node.constant is None else [formula_of(node.constant)]
    return _sum([*(_applied(operator, x) for x, operator in node.terms), *constant])


def _within(node: Expression, level: int) -> str:
    text, own = _render(node)
    return text if own >= level else f"({text})"


def _sum(terms: list[str]) -> tuple[str, int]:
    later = [f" - {term[1:]}" if term.startswith("-") else f" + {term}" for term in terms[1:]]
    return terms[0] + "".join(later), _SUM


def _scaled(factor: complex, node: Expression) -> str:
    number = f"({factor:g})" if factor.imag else f"{factor.real:g}"
    return {"1": "", "-1": "-"}.get(number, f"{number} * ") + _within(node, _PRODUCT)


def _applied(operator: nodes.Operator, argument: Expression) -> str:
    if isinstance(operator, nodes.Identity):
        return _within(argument, _PRODUCT)
    return f"{_within(operator, _PRODUCT)} @ {_within(argument, _PRODUCT)}"
