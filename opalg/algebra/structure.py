"""What the shape of a fused expression says about it."""

from opalg.algebra.adjoints import adjoint
from opalg.algebra.operators import (
    Adjoint,
    Block,
    Columns,
    Derivative,
    Evaluation,
    Filtered,
    FunctionOf,
    Identity,
    Integral,
    Operator,
    Power,
    Product,
    Radon,
    Scaled,
    Sum,
    Zero,
    children,
    terms_of,
    total,
    unscaled,
)
from opalg.algebra.traversal import remembered
from opalg.kernels.features import features
from opalg.kernels.singularities import strongest_power
from opalg.spaces import L2, Box, Finite, is_finite


def smooths(operator: Operator) -> bool:
    """Whether an integral or a finite sum lies on every path through the operator."""

    def visit(node: Operator) -> bool:
        match node:
            case Integral() | Columns() | Zero() | Radon():
                return True
            case Product():
                return any(map(smooths, node.factors))
            case Power() if node.exponent < 0:
                return is_finite(node.domain)
            case FunctionOf():
                vanishes = smooths(node.operator) and node.function.values(0.0) == 0
                return bool(vanishes) or is_finite(node.domain)
        return all(map(smooths, children(node))) if children(node) else is_finite(node.domain)

    return remembered(operator, "_smooths", visit)


def reads_directly(operator: Operator) -> bool:
    """Whether the operator takes readings that L2 does not control, such as point values."""
    return _meets_first(operator, Evaluation)


def is_unbounded(operator: Operator) -> bool:
    """Whether an evaluation or a derivative is met, from either side, before any smoothing."""
    sides = (operator, adjoint(operator))
    differentiates = all(_meets_first(side, Derivative) for side in sides)
    return differentiates or any(map(reads_directly, sides))


def _meets_first(operator: Operator, kind: type[Operator]) -> bool:
    def visit(node: Operator) -> bool:
        match node:
            case Adjoint():
                return isinstance(node.operator, Derivative) and kind is Derivative
            case Product():
                for factor in reversed(node.factors):
                    if _meets_first(factor, kind):
                        return True
                    if smooths(factor) and not is_finite(factor.codomain):
                        break
                return False
            case Filtered():
                return False
            case Radon(domain=Box()):
                return kind is Evaluation
            case Integral(domain=L2() as X, codomain=Finite() as Y) if kind is Evaluation:
                return strongest_power(node.kernel, features(node.kernel), X, Y, root=True) <= -0.5
        return isinstance(node, kind) or any(_meets_first(child, kind) for child in children(node))

    return remembered(operator, f"_meets_{kind.__name__}", visit)


def ends_reading(operator: Operator) -> bool:
    """Whether an evaluation is the very first thing that some term does to its argument."""

    def visit(node: Operator) -> bool:
        if isinstance(node, Product):
            return ends_reading(node.factors[-1])
        if isinstance(node, Sum | Scaled | Block):
            return any(map(ends_reading, children(node)))
        return isinstance(node, Evaluation)

    return remembered(operator, "_ends_reading", visit)


def shifted(operator: Operator) -> tuple[float, float, Operator]:
    """Real a and b, and the operator C, with `operator` = a + b C."""
    shift, others = 0.0, []
    for term in terms_of(operator):
        factor, core = unscaled(term)
        if isinstance(core, Identity) and not factor.imag:
            shift += factor.real
        else:
            others.append(term)
    factor, core = unscaled(total(*others) if others else operator)
    return (shift, factor.real, core) if others and not factor.imag else (0.0, 1.0, operator)


def takes_coefficients(operator: Operator) -> bool:
    """Whether the argument, as written, enters only as the coefficients of `columns`."""
    match operator:
        case Product():
            return takes_coefficients(operator.factors[-1])
        case Sum() | Scaled():
            return all(map(takes_coefficients, children(operator)))
    return isinstance(operator, Columns | Zero)
