"""Put an expression in the form that lowering takes.

Adjoints go down to the leaves, and each evaluation fuses with what stands beside it:
`evaluation @ K` becomes one integral operator into the points. Vectors become operators
on `Euclidean(1)`, so every later pass has only operators to think about.
"""

from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from opalg.algebra.operators import (
    Adjoint,
    Block,
    Columns,
    Derivative,
    Evaluation,
    Identity,
    Integral,
    Matrix,
    Multiplication,
    Operator,
    Power,
    Product,
    Scaled,
    Sum,
    Zero,
    factors_of,
    product,
    scaled,
    total,
)
from opalg.algebra.vectors import (
    Applied,
    Combination,
    Curve,
    Known,
    Stacked,
    Values,
    Vector,
    as_vector,
)
from opalg.kernels.derived import mirrored
from opalg.kernels.features import features
from opalg.spaces import L2, Euclidean, Finite
from opalg.tracing import Formula, Traced
from opalg.tracing.derivative import is_differentiable, slope

_LINE = Euclidean(1)


def as_column(vector: Vector) -> Operator:
    """The operator c ↦ c·vector."""
    match vector:
        case Applied():
            return product(vector.operator, as_column(vector.vector))
        case Combination():
            return total(*(scaled(factor, as_column(term)) for factor, term in vector.terms))
        case Stacked():
            return Block(_LINE, vector.space, tuple((as_column(part),) for part in vector.parts))
    return Columns(_LINE, vector.space, (vector,))


def fuse(operator: Operator) -> Operator:
    """An equal operator, with adjoints on its leaves and evaluations fused."""

    @cache  # for this call alone: a shared subexpression is fused once
    def visit(node: Operator) -> Operator:
        match node:
            case Adjoint():
                return adjoint(visit(node.operator))
            case Sum():
                return total(*map(visit, node.terms))
            case Product():
                return _chain([visit(factor) for factor in node.factors])
            case Scaled():
                return scaled(node.factor, visit(node.operator))
            case Power():
                return replace(node, operator=visit(node.operator))
            case Integral(domain=Finite(), codomain=L2()):  # one shape serves both directions
                return _mirror(node).H
            case Block(rows=((only,),)):
                return visit(only)
            case Block():
                return replace(node, rows=tuple(tuple(map(visit, row)) for row in node.rows))
            case Columns() if not all(isinstance(vector, Known) for vector in node.vectors):
                picks = np.eye(len(node.vectors))[:, np.newaxis]
                assert isinstance(node.domain, Finite)
                terms = [
                    product(as_column(vector), Matrix(node.domain, _LINE, pick))
                    for vector, pick in zip(node.vectors, picks, strict=True)
                ]
                return visit(total(*terms))
        return node

    return visit(operator)


def adjoint(operator: Operator) -> Operator:
    """The adjoint of a fused operator, itself fused."""
    domain, codomain = operator.codomain, operator.domain
    match operator:
        case Identity() | Integral(positive=True):
            return operator
        case Zero():
            return Zero(domain, codomain)
        case Integral(domain=Finite()):
            return _mirror(operator)
        case Sum():
            return total(*map(adjoint, operator.terms))
        case Product():
            return product(*map(adjoint, reversed(operator.factors)))
        case Scaled():
            return scaled(operator.factor.conjugate(), adjoint(operator.operator))
        case Power():
            return Power(domain, codomain, adjoint(operator.operator), operator.exponent)
        case Block():
            columns = zip(*operator.rows, strict=True)
            return Block(domain, codomain, tuple(tuple(map(adjoint, c)) for c in columns))
    return operator.H


def _mirror(integral: Integral) -> Integral:
    return Integral(integral.codomain, integral.domain, mirrored(integral.kernel))


def _chain(operators: list[Operator]) -> Operator:
    """The product of fused operators, each evaluation fused with its neighbour."""
    pending = [factor for operator in operators for factor in factors_of(operator)][::-1]
    done: list[Operator] = []
    while pending:
        factor = pending.pop()
        pair = _join(done[-1], factor) if done else None
        if pair is None:
            done.append(factor)
        else:
            done.pop()
            pending += reversed(factors_of(pair))
    return product(*done)


def _join(left: Operator, right: Operator) -> Operator | None:
    """`left @ right` where the two fuse; else None."""
    if isinstance(left, Identity):
        return right
    if isinstance(right, Identity):
        return left
    if isinstance(left, Evaluation):
        return _sampled(left, right)
    if isinstance(left, Derivative) and isinstance(right, Columns):
        slopes = [_differentiated(vector, left) for vector in right.vectors]
        return replace(right, vectors=tuple(filter(None, slopes))) if all(slopes) else None
    if isinstance(right, Adjoint) and isinstance(right.operator, Evaluation):
        fused = _sampled(right.operator, adjoint(left))
        return None if fused is None else adjoint(fused)
    if isinstance(left, Scaled):
        return scaled(left.factor, _chain([left.operator, right])) if _ends_reading(left) else None
    if isinstance(left, Sum) and _ends_reading(left):
        return total(*(_chain([term, right]) for term in left.terms))
    if isinstance(left, Block) and len(left.rows[0]) == 1 and _ends_reading(left):
        rows = tuple((_chain([entry, right]),) for (entry,) in left.rows)
        return Block(right.domain, left.codomain, rows)
    return None


def _differentiated(vector: Vector, derivative: Derivative) -> Vector | None:
    """The exact derivative of a smooth formula; None for any other function."""
    space = derivative.domain
    for _ in range(derivative.order):
        function = vector.function if isinstance(vector, Curve) else None
        if not isinstance(function, Traced) or not is_differentiable(function.formula):
            return None
        if any(space.a < -kink.c < space.b for kink in features(function).kinks):
            return None
        vector = as_vector(partial(_slope_in_coordinate, function.formula, space.log), space)
    return vector


def _slope_in_coordinate(formula: Formula, log: bool, s: Any) -> Any:
    return slope(formula, s) * s if log else slope(formula, s)


def _ends_reading(operator: Operator) -> bool:
    """Whether an evaluation is the first thing that some term does to its argument."""
    match operator:
        case Sum():
            return any(map(_ends_reading, operator.terms))
        case Product():
            return _ends_reading(operator.factors[-1])
        case Scaled():
            return _ends_reading(operator.operator)
        case Block():
            return any(_ends_reading(entry) for row in operator.rows for entry in row)
    return isinstance(operator, Evaluation)


def _sampled(reading: Evaluation, operator: Operator) -> Operator | None:
    """`reading @ operator` without a basis between them, or None where one is needed."""
    points = reading.codomain

    def read(inner: Operator) -> Operator:
        return _chain([reading, inner])

    def values(vector: Vector) -> Vector:
        return as_vector(vector(points.locations), points, "a function's values at the readings")

    match operator:
        case Zero():
            return Zero(operator.domain, points)
        case Integral():
            return Integral(operator.domain, points, operator.kernel, name=operator.name)
        case Adjoint(operator=Integral() as inner):
            return Integral(inner.codomain, points, mirrored(inner.kernel))
        case Multiplication():
            return product(Multiplication(points, points, values(operator.multiplier)), reading)
        case Adjoint(operator=Multiplication() as inner):
            conjugate = Values(points, np.conj(values(inner.multiplier)))
            return product(Multiplication(points, points, conjugate), reading)
        case Columns():
            return Columns(operator.domain, points, tuple(map(values, operator.vectors)))
        case Sum():
            return total(*map(read, operator.terms))
        case Scaled():
            return scaled(operator.factor, read(operator.operator))
        case Block(rows=(row,)):
            return Block(operator.domain, points, (tuple(map(read, row)),))
        case Power() if operator.exponent > 1 and operator.exponent.is_integer():
            return _chain(
                [reading, operator.operator, operator.operator ** (operator.exponent - 1)]
            )
    return None
