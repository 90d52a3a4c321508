"""Apply a fused operator to one vector, building no matrix that can be done without."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from opalg.algebra.fusion import COEFFICIENT
from opalg.algebra.operators import (
    Adjoint,
    Block,
    Columns,
    Derivative,
    Evaluation,
    Identity,
    Integral,
    Kron,
    Multiplication,
    Operator,
    Power,
    Product,
    Scaled,
    Sum,
    Zero,
    children,
)
from opalg.algebra.traversal import walk
from opalg.arrays import EPSILON, Array
from opalg.discrete.calculus import shares_a_spectrum
from opalg.discrete.condensation import Condensed
from opalg.discrete.linalg import adjoint_of, norm
from opalg.discrete.lowering import MAX_ENTRIES, Lowering
from opalg.errors import DataError
from opalg.kernels.derived import mirrored
from opalg.spaces import Finite

# An image smaller than this share of ‖A‖‖x‖ counts as having cancelled.
_CANCELLED = 1e-3
_LARGEST_CHECKED_COVARIANCE = 2000
_OFTEN = 8


class Term(NamedTuple):
    """Coordinates, and what their error is measured against.

    `scale` is their norm, or more where terms have cancelled. `noise` is the relative
    error that they inherit from inputs that were themselves computed.
    """

    coordinates: Array
    scale: float
    noise: float = 0.0


def lower_vector(lowering: Lowering, column: Operator) -> Term:
    """The coordinates of a vector, given as its prepared column."""
    action, one = _Action(lowering), Term(np.ones(1), 1.0)
    for node in walk(column):  # inner vectors first, so that a long history does not recurse
        if node.domain is COEFFICIENT:
            action.apply(node, one)
    return action.apply(column, one)


def image(lowering: Lowering, operator: Operator, coordinates: Array) -> Array:
    """`matrix(operator) @ coordinates`."""
    return _Action(lowering).apply(operator, Term(coordinates, norm(coordinates))).coordinates


class _Action:
    """Applies operators, and remembers what it has done so that shared parts are done once."""

    def __init__(self, lowering: Lowering) -> None:
        self.lowering = lowering
        self._done: dict[tuple[Operator, int], tuple[Term, Term]] = {}
        self._uses: Counter[Operator] = Counter()

    def apply(self, node: Operator, x: Term) -> Term:
        if (node, id(x)) not in self._done:
            self._uses[node] += 1
            self._done[node, id(x)] = x, self._applied(node, x)  # holding x keeps its id its own
        return self._done[node, id(x)][1]

    def _applied(self, node: Operator, x: Term) -> Term:
        lowering = self.lowering
        entries = lowering.size(node.domain) * lowering.size(node.codomain)
        # Parts that are shared within shared parts would be applied exponentially often.
        as_matrix = (
            self._uses[node] > _OFTEN and entries <= MAX_ENTRIES // 16 and bool(children(node))
        )
        match node:
            case _ if as_matrix:
                pass
            case Identity():
                return x
            case Scaled():
                y = self.apply(node.operator, x)
                return Term(node.factor * y.coordinates, abs(node.factor) * y.scale, y.noise)
            case Sum():
                return _add([self.apply(term, x) for term in node.terms])
            case Product():
                for factor in reversed(node.factors):
                    x = self.apply(factor, x)
                return x
            case Block():
                return self._block(node, x)
            case Derivative():
                return _differentiate(lowering, node, x)
        result, gain = _leaf(lowering, node, x.coordinates)
        size = norm(x.coordinates)
        doubt = gain * (x.scale - size + _CANCELLED * size)
        inputs = node.vectors if isinstance(node, Columns) else ()
        noise = max([x.noise, *(vector.error for vector in inputs)])
        return Term(result, max(norm(result), doubt), noise)

    def _block(self, node: Block, x: Term) -> Term:
        pieces = self.lowering.split(x.coordinates, [entry.domain for entry in node.rows[0]])
        excess = x.scale - norm(x.coordinates)
        parts = [Term(p, norm(p) + excess, x.noise) for p in pieces] if len(pieces) > 1 else [x]
        rows = [_add(list(map(self.apply, row, parts))) for row in node.rows]
        coordinates, scales, noises = zip(*rows, strict=True)
        return Term(np.concatenate(coordinates), norm(np.array(scales)), max(noises))


def _add(terms: list[Term]) -> Term:
    coordinates = np.asarray(sum(term.coordinates for term in terms))
    scale = max(norm(coordinates), *(term.scale for term in terms))
    inherited = max(term.noise * term.scale for term in terms)
    return Term(coordinates, scale, inherited / scale if scale else 0.0)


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
        case Integral(domain=Finite() as domain) if (
            not node.positive or domain.size > _LARGEST_CHECKED_COVARIANCE
        ):
            return _with_gain(_sums(lowering, node, x), x)
        case Adjoint(operator=Integral(domain=Finite()) as inner):
            mirror = Integral(inner.codomain, inner.domain, mirrored(inner.kernel))
            return _with_gain(_sums(lowering, mirror, x), x)
        case Kron():
            values = x.reshape([lowering.size(factor.domain) for factor in node.factors])
            for factor in node.factors:  # each acts on the first axis, which then goes last
                values = np.tensordot(values, lowering.matrix(factor), (0, 1))
            return _with_gain(values.ravel(), x)
        case Power(exponent=-1) if not shares_a_spectrum(lowering, node.operator):
            return _with_gain(lowering.inverse(node.operator) @ x, x)
        case Integral() if condensed := Condensed.of(lowering, node):
            return condensed.apply(x)
    adjoint = isinstance(node, Adjoint)
    forward = node.operator if isinstance(node, Adjoint) else node
    pieces, gains = [], []
    for rows in lowering.row_blocks(forward):
        matrix = lowering.matrix(forward, rows)
        pieces.append(adjoint_of(matrix) @ x[rows] if adjoint else matrix @ x)
        gains.append(norm(matrix) / np.sqrt(min(matrix.shape)))
    return np.sum(pieces, axis=0) if adjoint else np.concatenate(pieces), norm(np.array(gains))


def _sums(lowering: Lowering, node: Integral, x: Array) -> Array:
    """Between finite spaces, without a matrix."""
    X, Y = node.domain, node.codomain
    assert isinstance(X, Finite)
    assert isinstance(Y, Finite)
    compiled = lowering.bind(node).compiled
    sums = node.kernel.sums(Y.locations, X.locations, x * X.root_weights, compiled)
    if not np.isfinite(sums).all():
        where = Y.locations[np.argmin(np.isfinite(sums))]
        raise DataError(f"the kernel is NaN or infinite at t = {where}, for some s")
    return np.asarray(sums * Y.root_weights)


def _multiply(lowering: Lowering, node: Multiplication, x: Array) -> tuple[Array, float]:
    if isinstance(node.domain, Finite):
        return _with_gain(np.ravel(node.multiplier) * x, x)
    basis = lowering.basis(node.domain)
    y = basis.project(lambda s: node.multiplier(s) * basis.evaluate(x, s))
    return y, float(np.abs(node.multiplier(basis.rule()[0])).mean())


def _with_gain(y: Array, x: Array) -> tuple[Array, float]:
    return y, norm(y) / (norm(x) or 1)
