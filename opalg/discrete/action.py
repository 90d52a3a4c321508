"""Apply a fused operator to one vector, building no matrix that can be done without."""

from typing import NamedTuple

import numpy as np

from opalg.algebra.operators import (
    Adjoint,
    Block,
    Columns,
    Derivative,
    Evaluation,
    Identity,
    Integral,
    Multiplication,
    Operator,
    Power,
    Product,
    Scaled,
    Sum,
    Zero,
)
from opalg.arrays import EPSILON, Array
from opalg.discrete.linalg import adjoint_of, norm
from opalg.discrete.lowering import Lowering
from opalg.errors import DataError
from opalg.spaces import Finite

# An image smaller than this share of ‖A‖‖x‖ counts as having cancelled.
_CANCELLED = 1e-3
_LARGEST_CHECKED_COVARIANCE = 2000


class Term(NamedTuple):
    """Coordinates, and what their error is measured against.

    `scale` is their norm, or more where terms have cancelled. `noise` is the relative
    error that they inherit from inputs that were themselves computed.
    """

    coordinates: Array
    scale: float
    noise: float = 0.0


def lower_vector(lowering: Lowering, column: Operator) -> Term:
    """The coordinates of a vector, given as its fused `as_column`."""
    return apply(lowering, column, Term(np.ones(1), 1.0))


def image(lowering: Lowering, operator: Operator, coordinates: Array) -> Array:
    """`matrix(operator) @ coordinates`."""
    return apply(lowering, operator, Term(coordinates, norm(coordinates))).coordinates


def apply(lowering: Lowering, node: Operator, x: Term) -> Term:
    """`node` applied to `x`."""
    match node:
        case Identity():
            return x
        case Scaled():
            y = apply(lowering, node.operator, x)
            return Term(node.factor * y.coordinates, abs(node.factor) * y.scale, y.noise)
        case Sum():
            return _add([apply(lowering, term, x) for term in node.terms])
        case Product():
            for factor in reversed(node.factors):
                x = apply(lowering, factor, x)
            return x
        case Block():
            return _block(lowering, node, x)
        case Derivative():
            return _differentiate(lowering, node, x)
    result, gain = _leaf(lowering, node, x.coordinates)
    size = norm(x.coordinates)
    doubt = gain * (x.scale - size + _CANCELLED * size)
    inputs = node.vectors if isinstance(node, Columns) else ()
    noise = max([x.noise, *(vector.error for vector in inputs)])
    return Term(result, max(norm(result), doubt), noise)


def _add(terms: list[Term]) -> Term:
    coordinates = np.asarray(sum(term.coordinates for term in terms))
    scale = max(norm(coordinates), *(term.scale for term in terms))
    inherited = max(term.noise * term.scale for term in terms)
    return Term(coordinates, scale, inherited / scale if scale else 0.0)


def _block(lowering: Lowering, node: Block, x: Term) -> Term:
    pieces = lowering.split(x.coordinates, [entry.domain for entry in node.rows[0]])
    excess = x.scale - norm(x.coordinates)
    parts = [Term(piece, norm(piece) + excess, x.noise) for piece in pieces]
    rows = [
        _add([apply(lowering, entry, part) for entry, part in zip(row, parts, strict=True)])
        for row in node.rows
    ]
    coordinates, scales, noises = zip(*rows, strict=True)
    return Term(np.concatenate(coordinates), norm(np.array(scales)), max(noises))


def _differentiate(lowering: Lowering, node: Derivative, x: Term) -> Term:
    """Differentiation magnifies rounding and inherited errors alike, and `noise` says so."""
    basis = lowering.basis(node.domain)
    length, panels = float(np.ptp(basis.edges)), len(basis.edges) - 1
    y, rounding, inherited = x.coordinates, EPSILON * x.scale, x.noise * x.scale
    for _ in range(node.order):
        y = basis.differentiate(y, (4 * rounding + inherited) / (norm(y) or 1))
        rounding *= 300 * panels / length
        inherited *= basis.size / length
    scale = max(norm(y), x.scale / length**node.order)
    return Term(y, scale, min((rounding + inherited) / (scale or 1), 1))


def _leaf(lowering: Lowering, node: Operator, x: Array) -> tuple[Array, float]:
    """The image, and a rough size of the operator."""
    match node:
        case Zero():
            return np.zeros(lowering.size(node.codomain)), 0.0
        case Multiplication():
            return _multiply(lowering, node, x)
        case Adjoint(operator=Multiplication() as inner):
            y, gain = _multiply(lowering, inner, x.conj())
            return y.conj(), gain
        case Evaluation():
            values = lowering.basis(node.domain).evaluate(x, node.codomain.locations)
            _, weights = lowering.basis(node.domain).rule()
            root_weights = node.codomain.root_weights
            return values * root_weights, norm(root_weights) / np.sqrt(weights.sum())
        case Integral(domain=Finite() as domain, codomain=Finite() as codomain) if (
            not node.positive or domain.size > _LARGEST_CHECKED_COVARIANCE
        ):
            weights, compiled = x * domain.root_weights, lowering.bind(node).compiled
            sums = node.kernel.sums(codomain.locations, domain.locations, weights, compiled)
            if not np.isfinite(sums).all():
                where = codomain.locations[np.argmin(np.isfinite(sums))]
                raise DataError(f"the kernel is NaN or infinite at t = {where}, for some s")
            return _with_gain(sums * codomain.root_weights, x)
        case Power(exponent=-1):
            return _with_gain(lowering.inverse(node.operator) @ x, x)
    adjoint = isinstance(node, Adjoint)
    forward = node.operator if isinstance(node, Adjoint) else node
    pieces, gains = [], []
    for rows in lowering.row_blocks(forward):
        matrix = lowering.matrix(forward, rows)
        pieces.append(adjoint_of(matrix) @ x[rows] if adjoint else matrix @ x)
        gains.append(norm(matrix) / np.sqrt(min(matrix.shape)))
    return np.sum(pieces, axis=0) if adjoint else np.concatenate(pieces), norm(np.array(gains))


def _multiply(lowering: Lowering, node: Multiplication, x: Array) -> tuple[Array, float]:
    if isinstance(node.domain, Finite):
        return _with_gain(np.asarray(node.multiplier) * x, x)
    basis = lowering.basis(node.domain)
    y = basis.project(lambda s: node.multiplier(s) * basis.evaluate(x, s))
    return y, float(np.abs(node.multiplier(basis.rule()[0])).mean())


def _with_gain(y: Array, x: Array) -> tuple[Array, float]:
    return y, norm(y) / (norm(x) or 1)
