"""What is known of an operator that has no others inside it.

True comes from a declaration or a proof, and False from a declaration or a witness. Where
rounding could decide the matter, the answer is None.
"""

from typing import Any

import numpy as np

from opalg.algebra.operators import (
    Columns,
    Derivative,
    Evaluation,
    External,
    HilbertScale,
    Identity,
    Integral,
    Matrix,
    Multiplication,
    Operator,
    Sparse,
    Symbol,
    Zero,
)
from opalg.algebra.vectors import Curve, Values
from opalg.arrays import EPSILON, Array, scattered
from opalg.kernels.enclosure import JUMPS, Interval, enclose, is_bounded
from opalg.kernels.singularities import witnesses
from opalg.kernels.symmetry import is_hermitian
from opalg.spaces import L2, Box, Finite, is_finite
from opalg.tracing import Formula, Traced

Truth = bool | None

_CLEAR = 1e-8  # a relative size that rounding does not explain
_LARGEST_FACTORED = 300
_WITNESSES = scattered(12)

_ALWAYS: dict[type, dict[str, bool]] = {
    Identity: {"positive": True, "bounded": True, "invertible": True},
    Zero: {"compact": True, "nonzero": False, "injective": False},
    Derivative: {"self_adjoint": False, "bounded": False, "injective": False, "nonzero": True},
    Evaluation: {"bounded": False, "nonzero": True},
    HilbertScale: {"positive": True, "invertible": True},
    Columns: {"compact": True},
    Matrix: {"compact": True},
    Sparse: {"compact": True},
    External: {"compact": True},
}


def leaf_fact(node: Operator, fact: str) -> Truth:
    """Whether the leaf has the property, not counting what follows from its other properties."""
    if isinstance(node, Derivative) and node.domain.periodic and fact == "self_adjoint":
        return None if node.domain.weight else node.order % 2 == 0  # there are no ends
    if fact in (always := _ALWAYS.get(type(node), {})):
        return always[fact]
    match node:
        case Symbol():
            return dict(node.declared).get(
                fact, (fact == "bounded" and is_finite(node.domain)) or None
            )
        case Zero() if fact == "positive":
            return node.domain.matches(node.codomain)
        case HilbertScale(domain=L2()) if fact == "bounded":
            return False
        case Matrix(array=np.ndarray()):
            return _matrix_fact(node, fact)
        case Sparse() if fact == "self_adjoint" and node.domain == node.codomain:
            weighted = node.array * node.domain.root_weights[:, np.newaxis] ** 2
            return not (weighted - weighted.conj().T).count_nonzero() or None
        case Integral():
            return _integral_fact(node, fact)
        case Multiplication(multiplier=Values(values=np.ndarray() as values)):
            return _diagonal_fact(values, fact)
        case Multiplication(multiplier=Curve(function=Traced(formula=formula), space=space)):
            if isinstance(space, L2) and space.window is None:
                return _multiplier_fact(formula, space, fact)
            return (fact == "self_adjoint" and not formula.is_complex) or None
    return None


def verdict(proved: Any, refuted: Any) -> Truth:
    """True, False or None."""
    return True if proved else False if refuted else None


def _matrix_fact(node: Matrix, fact: str) -> Truth:
    if fact == "nonzero":
        return bool(node.array.any())
    square = fact in ("self_adjoint", "positive") and node.domain.matches(node.codomain)
    if not (square or fact == "injective"):
        return None
    matrix = node.array * (node.codomain.root_weights[:, np.newaxis] / node.domain.root_weights)
    size = np.abs(matrix).max()
    if square:
        # Entry by entry, as a row may be small only because of its units.
        gaps = np.abs(matrix - matrix.conj().T)
        hermitian = verdict(
            (gaps <= 8 * EPSILON * np.abs(matrix)).all(), gaps.max() > _CLEAR * size
        )
        if fact == "self_adjoint" or not hermitian:
            return hermitian
        if len(matrix) <= _LARGEST_FACTORED:
            diagonal = matrix.diagonal().real
            dominant = (2 * diagonal >= np.abs(matrix).sum(axis=1)).all()
            lowest = np.linalg.eigvalsh(matrix)[0]
            return verdict(dominant or lowest > _CLEAR * size, lowest < -_CLEAR * size)
    if fact == "injective" and matrix.shape[1] <= min(len(matrix), _LARGEST_FACTORED):
        values = np.linalg.svd(matrix, compute_uv=False)
        return verdict(values[-1] > _CLEAR * values[0], not matrix.any(axis=0).all())
    return None


def _diagonal_fact(values: Array, fact: str) -> Truth:
    real = not values.imag.any()
    facts = {"self_adjoint": real, "positive": real and (values.real >= 0).all(), "compact": True}
    facts |= {"injective": values.all(), "nonzero": values.any()}
    return bool(facts[fact]) if fact in facts else None


def _multiplier_fact(formula: Formula, space: L2, fact: str) -> Truth:
    cells = _cells(space, 256)
    low, high = enclose(formula, [cells])
    edges = np.append(cells[0], space.b)
    at_edges, samples = (formula([s]) * np.ones(len(s)) for s in (edges, space.spread(_WITNESSES)))
    nonzero = (np.abs(samples) > 0).any() and (formula.is_complex or ((low > 0) | (high < 0)).any())
    smooth = not any(step.operation in JUMPS for step in formula.steps)
    continuous = smooth and np.isfinite(low + high).all()
    match fact:
        case "self_adjoint":
            return verdict(
                not formula.is_complex, (abs(samples.imag) > _CLEAR * abs(samples)).any()
            )
        case "positive":
            return verdict((low >= 0).all(), (high < 0).any())
        case "bounded":
            return is_bounded(formula, [cells]) or None
        case "nonzero":
            return verdict(nonzero, not (low.any() or high.any()))
        case "compact":
            return verdict(False, nonzero)
        case "invertible":
            vanishes = continuous and at_edges.min() <= 0 <= at_edges.max()
            return verdict(((low > 0) | (high < 0)).all(), vanishes)
    # An analytic function that is not zero has only isolated zeros.
    pieces = {np.absolute, np.fabs, np.minimum, np.maximum, np.sqrt, np.power, np.hypot, np.cbrt}
    analytic = continuous and not any(step.operation in pieces for step in formula.steps)
    return verdict(analytic and nonzero, ((low == 0) & (high == 0)).any())


def _integral_fact(node: Integral, fact: str) -> Truth:
    X, Y, kernel = node.domain, node.codomain, node.kernel
    if node.positive and fact in ("positive", "self_adjoint"):
        return True
    if fact in ("compact", "bounded") and is_finite(X) and is_finite(Y):
        return True
    if not isinstance(kernel, Traced):
        return None
    if fact == "self_adjoint" and X == Y and is_hermitian(kernel.formula):
        return True
    # On an infinite interval a bounded kernel proves nothing, and samples may have no weight.
    unbounded = any(isinstance(side, L2) and side.window for side in (X, Y))
    if unbounded or isinstance(X, Box) or isinstance(Y, Box):
        return None
    if fact in ("compact", "bounded"):
        down, across = _boxes(Y, axis=0), _boxes(X, axis=1)
        return is_bounded(kernel.formula, [*down, *across]) or None
    if fact in ("injective", "invertible") or (X != Y and fact != "nonzero"):
        return None
    # At locations in general position a formula is continuous, so its samples are witnesses.
    table = kernel.table(witnesses(Y, _WITNESSES), witnesses(X, _WITNESSES))
    # The diagonal, though, is not in general position, and between functions it has no measure.
    telling = np.isfinite(table)
    if not is_finite(X):
        np.fill_diagonal(telling, False)
    size = np.abs(table[telling]).max(initial=0)
    if fact == "nonzero":
        return bool(size) or None
    both = telling & telling.T
    if (np.abs(table[both] - table.conj().T[both]) > 1e-6 * size).any():
        return False
    if fact == "positive" and (is_finite(X) or _is_continuous(node)):
        finite = np.isfinite(table).all()
        return verdict(False, finite and np.linalg.eigvalsh(table)[0] < -1e-6 * abs(table).max())
    return None


def _is_continuous(node: Integral) -> bool:
    assert isinstance(node.kernel, Traced)
    jumps = any(step.operation in JUMPS for step in node.kernel.formula.steps)
    return not jumps and bool(_integral_fact(node, "bounded"))


def _cells(space: L2, count: int) -> Interval:
    edges = space.spread(np.linspace(0, 1, count + 1))
    edges[[0, -1]] = space.a, space.b
    return edges[:-1], edges[1:]


def _boxes(space: L2 | Finite, axis: int) -> list[Interval]:
    """An interval for each coordinate; a function space is cut into cells along `axis`."""
    if isinstance(space, L2):
        low, high = (np.expand_dims(end, 1 - axis) for end in _cells(space, 32))
        return [(low, high)]
    return [(x.min(), x.max()) for x in np.atleast_2d(space.locations.T)]
