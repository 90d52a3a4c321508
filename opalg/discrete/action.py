"""Apply a fused operator to one vector, building no matrix that can be done without."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple, SupportsFloat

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
    Multiplication,
    Operator,
    Power,
    Product,
    Radon,
    Scaled,
    Sum,
    Zero,
    children,
)
from opalg.algebra.traversal import walk
from opalg.algebra.vectors import Curve, Known
from opalg.arrays import EPSILON, Array
from opalg.discrete import radon
from opalg.discrete.calculus import shares_a_spectrum
from opalg.discrete.condensation import Condensed
from opalg.discrete.elements import Expansion
from opalg.discrete.linalg import adjoint_of, norm
from opalg.discrete.lowering import MAX_ENTRIES, Lowering
from opalg.discrete.structured import SMALL, leaf_map
from opalg.discrete.survey import LARGEST_CHECKED_COVARIANCE
from opalg.spaces import Finite, is_finite

# An image smaller than this share of ‖A‖‖x‖ counts as having cancelled.
_CANCELLED = 1e-3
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
    if isinstance(column, Columns) and not any(input_errors(column)):
        coordinates = lowering.coordinates(column.vectors[0])
        return Term(coordinates, norm(coordinates))
    nodes = list(walk(column))
    differentiates = any(isinstance(node, Derivative) for node in nodes)
    action, one = _Action(lowering, differentiates), Term(np.ones(1), 1.0)
    for node in nodes:  # inner vectors first, so that a long history does not recurse
        if node.domain is COEFFICIENT:
            action.apply(node, one)
    return action.apply(column, one)


def input_errors(node: Operator) -> list[SupportsFloat]:
    """Those of the vectors that this node itself holds."""
    vectors = node.vectors if isinstance(node, Columns) else ()
    return [vector.accuracy for vector in vectors if isinstance(vector, Known)]


def image(lowering: Lowering, operator: Operator, coordinates: Array) -> Array:
    """`matrix(operator) @ coordinates`."""
    if isinstance(operator, Identity):
        return coordinates
    return _Action(lowering).apply(operator, Term(coordinates, norm(coordinates))).coordinates


class _Action:
    """Applies operators, and remembers what it has done so that shared parts are done once.

    An input's error that is computed only when read is left unread, unless it `needs_errors`.
    """

    def __init__(self, lowering: Lowering, needs_errors: bool = False) -> None:
        self.lowering, self.needs_errors = lowering, needs_errors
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
                return self._product(node.factors, x)
            case Block():
                return self._block(node, x)
            case Derivative():
                return _differentiate(lowering, node, x)
        result, gain = _leaf(lowering, node, x.coordinates)
        size = norm(x.coordinates)
        doubt = gain * (x.scale - size + _CANCELLED * size)
        errors = [e for e in input_errors(node) if self.needs_errors or isinstance(e, float)]
        noise = max([x.noise, *map(float, errors)])
        return Term(result, max(norm(result), doubt), noise)

    def _product(self, factors: tuple[Operator, ...], x: Term) -> Term:
        *outer, last = factors
        if isinstance(rays := outer[-1], Radon) and (f := _pointwise(last)):
            survey = self.lowering.survey
            sums = survey.once((rays, last), lambda: radon.of_function(rays, f, survey.tol / 10))
            x, factors = (
                Term(sums * x.coordinates, norm(sums) * x.scale, survey.tol / 10),
                factors[:-2],
            )
        for factor in reversed(factors):
            x = self.apply(factor, x)
        return x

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
        case Adjoint(operator=Derivative() as inner):  # its matrix grows with every refinement
            length = float(np.ptp(lowering.basis(inner.domain).edges))
            return adjoint_of(lowering.matrix(inner)) @ x, length**-inner.order
        case Evaluation():
            values = lowering.functions(node.domain).evaluate(x, node.codomain.locations)
            _, weights = lowering.functions(node.domain).rule()
            root_weights = node.codomain.root_weights
            return values * root_weights, norm(root_weights) / np.sqrt(weights.sum())
        case Power(exponent=-1) if lowering.entries(node) > 4 * SMALL or not shares_a_spectrum(
            lowering, node.operator
        ):
            return _with_gain(lowering.inverse(node.operator) @ x, x)
    if found := _by_map(lowering, node, x):
        return found
    if isinstance(node, Integral) and (condensed := Condensed.of(lowering, node)):
        return condensed.apply(x)
    adjoint = isinstance(node, Adjoint)
    forward = node.operator if isinstance(node, Adjoint) else node
    pieces, gains = [], []
    for rows in lowering.row_blocks(forward):
        matrix = lowering.matrix(forward, rows)
        pieces.append(adjoint_of(matrix) @ x[rows] if adjoint else matrix @ x)
        gains.append(norm(matrix) / np.sqrt(min(matrix.shape)))
    return np.sum(pieces, axis=0) if adjoint else np.concatenate(pieces), norm(np.array(gains))


def _by_map(lowering: Lowering, node: Operator, x: Array) -> tuple[Array, float] | None:
    """For a leaf that has a map, unless it is a covariance whose claim a matrix would test."""
    forward = node.operator if isinstance(node, Adjoint) else node
    claimed = isinstance(forward, Integral) and forward.positive and is_finite(node.domain)
    if claimed and len(x) <= LARGEST_CHECKED_COVARIANCE:
        return None
    if (found := leaf_map(lowering, forward)) is None:
        return None
    found = found if forward is node else found.H
    if not lowering.bases:
        return _with_gain(found @ x, x)
    # An image that has cancelled says nothing of the operator's size, but a random one does.
    probe = np.random.default_rng(0).normal(size=len(x))
    y, typical = (found @ np.column_stack([x, probe])).T
    return y, norm(typical) / norm(probe)


def _pointwise(node: Operator) -> Callable[[Array], Array] | None:
    """The function that a column stands for, where it is made of functions that were given."""
    parts = [_pointwise(child) for child in children(node)]
    functions = list(filter(None, parts))
    match node:
        case Columns(vectors=(Curve(function=function) as f,)) if not isinstance(
            function, Expansion
        ):
            return f._at
        case Scaled() if functions:
            return lambda points: node.factor * functions[0](points)
        case Sum() if len(functions) == len(parts):
            return lambda points: np.asarray(sum(f(points) for f in functions))
    return None


def _multiply(lowering: Lowering, node: Multiplication, x: Array) -> tuple[Array, float]:
    if isinstance(node.domain, Finite):
        return _with_gain(np.ravel(node.multiplier) * x, x)
    basis = lowering.functions(node.domain)
    y = basis.project(lambda s: node.multiplier._at(s) * basis.evaluate(x, s))
    nodes, weights = basis.rule()
    return y, float(np.average(np.abs(node.multiplier._at(nodes)), weights=weights))


def _with_gain(y: Array, x: Array) -> tuple[Array, float]:
    return y, norm(y) / (norm(x) or 1)
