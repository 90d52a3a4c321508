"""Put an expression in the form that lowering takes.

It is simplified, adjoints go down to the leaves, and each evaluation fuses with what stands
beside it: `evaluation @ K` becomes one integral operator into the points. Vectors become
operators on `Euclidean(1)`, so every later pass has only operators to think about.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from opalg.algebra.adjoints import adjoint
from opalg.algebra.constructors import kron
from opalg.algebra.green import green
from opalg.algebra.operators import (
    Adjoint,
    Block,
    Columns,
    Derivative,
    Evaluation,
    HilbertScale,
    Identity,
    Integral,
    Kron,
    Matrix,
    Multiplication,
    Operator,
    Power,
    Product,
    Scaled,
    Sum,
    Symbol,
    Zero,
    children,
    factors_of,
    product,
    scaled,
    total,
    with_children,
)
from opalg.algebra.pending import Pending
from opalg.algebra.rules import NUMERICAL_RULES, are_aligned
from opalg.algebra.simplification import rewrite
from opalg.algebra.structure import ends_reading
from opalg.algebra.traversal import fold, scalars_of, vector_parts, walk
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
from opalg.arrays import Array
from opalg.errors import DataError
from opalg.kernels import separation
from opalg.kernels.derived import mirrored
from opalg.kernels.features import features
from opalg.spaces import L2, Box, Euclidean, Finite, Grid, Hilbert, Tensor, atoms, components
from opalg.tracing import Traced
from opalg.tracing.derivative import is_differentiable, slope

COEFFICIENT = Euclidean(1)  # the domain of a vector that is taken as an operator
_SMALL_POWER = 8


def as_column(vector: Vector) -> Operator:
    """The operator c ↦ c·vector."""

    def visit(node: Vector, below: list[Operator]) -> Operator:
        match node:
            case Applied():
                return product(node.operator, *below)
            case Combination():
                return total(*map(scaled, (factor for factor, _ in node.terms), below))
            case Stacked():
                return Block(COEFFICIENT, node.space, tuple((part,) for part in below))
        return Columns(COEFFICIENT, node.space, (node,))

    return fold(vector, visit, vector_parts) if vector_parts(vector) else visit(vector, [])


def prepare(expression: Operator | Vector) -> Operator:
    """The simplified and fused operator; of a vector, that of `as_column`."""
    operator = as_column(expression) if isinstance(expression, Vector) else expression
    if _is_ready(operator):
        return operator
    simple = rewrite(operator, NUMERICAL_RULES)
    if unbound := sorted({name for node in walk(simple) for name in _unbound(node)}):
        raise DataError(f"{', '.join(unbound)} must be given a value first, with .subs({{...}})")
    return fuse(simple)


def fuse(operator: Operator) -> Operator:
    """An equal operator, with adjoints on its leaves and evaluations fused."""
    return fold(operator, _fused, lambda node: () if _scale_power(node) else children(node))


def _is_ready(node: Operator) -> bool:
    """Whether it is just some numbers, which no pass would change."""
    if isinstance(node, Columns):
        return all(isinstance(vector, Known) for vector in node.vectors)
    return isinstance(node, (Matrix, Identity)) and isinstance(node.domain, (Finite, L2))


def _unbound(node: Operator) -> list[str]:
    if isinstance(node, Pending):
        return list(map(str, node.recipe.symbols))
    if isinstance(node, Symbol):
        return [node.label]
    names = [str(symbol) for symbol in scalars_of(node)]
    abstract = isinstance(node, Identity | Zero | HilbertScale)
    sides = [atom for side in (node.domain, node.codomain) if abstract for atom in atoms(side)]
    return names + [repr(side) for side in sides if isinstance(side, Hilbert)]


def _scale_power(node: Operator) -> float | None:
    """s, where the node is L^s for a Hilbert scale L."""
    base, exponent = (node.operator, node.exponent) if isinstance(node, Power) else (node, 1.0)
    return exponent if isinstance(base, HilbertScale) else None


def _fused(node: Operator, below: list[Operator]) -> Operator:
    if exponent := _scale_power(node):
        assert isinstance(node.domain, L2)
        return fuse(green(node.domain) ** (-exponent / 2))
    match node:
        case Adjoint():
            return adjoint(below[0])
        case Sum():
            return total(*below)
        case Product():
            return _chain(below)
        case Scaled():
            return scaled(node.factor, below[0])
        case Power(operator=Multiplication(multiplier=Values() as m)) if _is_positive(m.values):
            return Multiplication(m.space, m.space, Values(m.space, m.values**node.exponent))
        case Power() if node.exponent in range(2, _SMALL_POWER + 1):
            return _chain(below * int(node.exponent))
        case Integral(domain=Tensor() as X, codomain=Tensor() as Y) if (
            len(X.factors) == len(Y.factors) == node.domain.dimension
        ) and (kernels := separation.factors(node.kernel)):
            axes = map(Integral, components(X), components(Y), kernels)  # type: ignore[arg-type]
            return fuse(kron(*(replace(axis, positive=node.positive) for axis in axes)))
        case Integral(domain=Finite(), codomain=L2() | Box()):  # one shape serves both directions
            return Integral(node.codomain, node.domain, mirrored(node.kernel)).H
        case Block(rows=((_,),)):
            return below[0]
        case Columns() if not all(isinstance(vector, Known) for vector in node.vectors):
            assert isinstance(node.domain, Finite)
            picks = [
                Matrix(node.domain, COEFFICIENT, row[np.newaxis])
                for row in np.eye(node.domain.size)
            ]
            return prepare(total(*map(product, map(as_column, node.vectors), picks)))
    return with_children(node, below)


def _is_positive(values: Array) -> bool:
    return isinstance(values, np.ndarray) and np.isrealobj(values) and bool((values > 0).all())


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
    if isinstance(left, Kron) and isinstance(right, Kron) and are_aligned(left, right):
        return kron(*(_chain(list(pair)) for pair in zip(left.factors, right.factors, strict=True)))
    if isinstance(left, Kron) and all(isinstance(factor, Evaluation) for factor in left.factors):
        return _sampled(left, right)
    if isinstance(left, Derivative) and isinstance(right, Derivative):
        return Derivative(right.domain, left.codomain, left.order + right.order)
    if isinstance(left, Derivative) and isinstance(right, Columns):
        slopes = [_differentiated(vector, left) for vector in right.vectors]
        return replace(right, vectors=tuple(filter(None, slopes))) if all(slopes) else None
    if isinstance(right, Adjoint) and isinstance(right.operator, Evaluation):
        fused = _sampled(right.operator, adjoint(left))
        return None if fused is None else adjoint(fused)
    if isinstance(left, Scaled):
        return scaled(left.factor, _chain([left.operator, right])) if ends_reading(left) else None
    if isinstance(left, Sum) and ends_reading(left):
        return total(*(_chain([term, right]) for term in left.terms))
    if isinstance(left, Block) and len(left.rows[0]) == 1 and ends_reading(left):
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
        vector = as_vector(partial(slope, function.formula, log=space.log), space)
    return vector


def _sampled(reading: Operator, operator: Operator) -> Operator | None:
    """`reading @ operator` without a basis between them, or None where one is needed."""
    points = reading.codomain
    assert isinstance(points, Finite)

    def read(inner: Operator) -> Operator:
        return _chain([reading, inner])

    def values(vector: Vector) -> Vector:
        if isinstance(points, Grid) and isinstance(vector, Curve):
            found = vector.function.on_grid([axis.locations for axis in points.factors])
            if found is not None:
                return Values(points, found.ravel())
        return Values(points, points.tabulated(vector, "a function's values at the readings"))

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
    return None
