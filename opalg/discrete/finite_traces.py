"""The trace and the determinant of an operator's matrix, from its structure where it has any."""

import math

import numpy as np
import scipy

from opalg.algebra.operators import (
    Integral,
    Kron,
    Operator,
    Product,
    Scaled,
    Sum,
    product,
    unscaled,
)
from opalg.algebra.structure import shifted
from opalg.discrete.inversion import sparse_factors
from opalg.discrete.kernel import refuse_values
from opalg.discrete.linalg import signed_log, slogdet
from opalg.discrete.lowering import Lowering
from opalg.discrete.structured import SMALL, sparse
from opalg.spaces import Finite


def trace(lowering: Lowering, node: Operator) -> complex:
    """The sum of the diagonal."""
    match node:
        case Sum():
            return sum(trace(lowering, term) for term in node.terms)
        case Scaled():
            return complex(node.factor * trace(lowering, node.operator))
        case Kron() if _are_square(node):
            return math.prod(trace(lowering, factor) for factor in node.factors)
        case Integral(domain=Finite() as X, codomain=Finite() as Y) if (
            not lowering.fits(node) or not node.positive
        ):
            t, s = Y.locations, X.locations
            values = lowering.bind(node)(t.T, s.T)
            if not np.isfinite(values).all():
                worst = np.argmin(np.isfinite(values), keepdims=True)
                refuse_values(values[worst, np.newaxis], t[worst], s[worst])
            return complex(values @ (X.root_weights * Y.root_weights))
    if lowering.entries(node) > SMALL and (matrix := sparse(lowering, node)) is not None:
        return complex(matrix.trace())
    return complex(np.trace(lowering.matrix(_turned(lowering, node))))


def log_determinant(lowering: Lowering, node: Operator) -> tuple[complex, float]:
    """The sign, and the logarithm of the size."""
    size = lowering.size(node.domain)
    factor, core = unscaled(node)
    if isinstance(core, Kron) and _are_square(core):
        parts = [
            (*log_determinant(lowering, A), size // lowering.size(A.domain)) for A in core.factors
        ]
        parts.append((factor / abs(factor), math.log(abs(factor)), size))
        return math.prod(sign**n for sign, _, n in parts), sum(log * n for _, log, n in parts)
    if lowering.entries(node) <= SMALL:
        return slogdet(lowering.matrix(node))
    if found := sparse_factors(lowering, node):
        return (0, -math.inf) if found[1] is None else _of_factors(found[1])
    # det(a + UV) = aⁿ det(1 + VU/a), and VU may be far smaller.
    shift, factor, core = shifted(node)
    if shift and (smaller := _turned(lowering, core)) is not core:
        matrix = lowering.matrix(smaller)
        sign, log = slogdet(np.eye(len(matrix)) + factor / shift * matrix)
        return sign * np.sign(shift) ** size, log + size * math.log(abs(shift))
    return slogdet(lowering.matrix(node))


def _are_square(node: Kron) -> bool:
    return all(factor.domain.matches(factor.codomain) for factor in node.factors)


def _turned(lowering: Lowering, node: Operator) -> Operator:
    """The rotation of a product that has the smallest matrix, and the same nonzero eigenvalues."""
    if not isinstance(node, Product):
        return node
    first = int(np.argmin([lowering.size(factor.codomain) for factor in node.factors]))
    return product(*node.factors[first:], *node.factors[:first]) if first else node


def _of_factors(lu: "scipy.sparse.linalg.SuperLU") -> tuple[complex, float]:
    """SuperLU's L has ones on its diagonal. A permutation is odd if n less its cycles is."""
    pivots, size = lu.U.diagonal(), lu.shape[0]
    graph = scipy.sparse.coo_array((np.ones(size), (lu.perm_r, lu.perm_c)))
    cycles = scipy.sparse.csgraph.connected_components(graph, directed=False)[0]
    return signed_log(pivots, size - cycles)
