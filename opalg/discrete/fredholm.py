"""Tell operators that are invertible plus compact from the rest.

Leaving out everything compact leaves an operator that acts point by point: at each location,
a small matrix with a row and a column for each function space. The operator is invertible
plus compact where that matrix is never singular.
"""

from collections.abc import Callable
from functools import reduce

import numpy as np

from opalg.algebra.operators import (
    Adjoint,
    Block,
    Derivative,
    Filtered,
    FunctionOf,
    Identity,
    Kron,
    Multiplication,
    Operator,
    Power,
    Product,
    Scaled,
    Sum,
)
from opalg.algebra.traversal import fold
from opalg.arrays import Array
from opalg.errors import IllPosedError
from opalg.spaces import L2, Box, Finite, Space

_FRACTIONS = np.linspace(0, 1, 1025)


def is_second_kind(operator: Operator) -> bool:
    """Whether a fused operator is invertible plus compact. One between finite spaces is."""
    with np.errstate(all="ignore"):
        symbol = fold(operator, _symbol)
        if symbol.shape[1] != symbol.shape[2]:
            return False
        determinant = np.linalg.det(symbol) * np.ones(2 if len(symbol) == 1 else 1)
        # A zero between two probes shows as a step at least as large as the values around it.
        size = np.abs(determinant)
        return bool((np.abs(np.diff(determinant)) < 2 * np.minimum(size[1:], size[:-1])).all())


def is_identity_plus_compact(operator: Operator) -> bool:
    """Whether a fused operator is I + K with K compact. Any between finite spaces is."""
    with np.errstate(all="ignore"):
        symbol = fold(operator, _symbol)
    return bool(np.allclose(symbol, np.eye(*symbol.shape[1:]), rtol=0, atol=1e-14))


def require_bounded_inverse(operator: Operator) -> None:
    """Raise `IllPosedError` unless the operator is of the second kind."""
    if not is_second_kind(operator):
        raise IllPosedError(
            f"{operator!r} has no bounded inverse, as it is not an invertible multiplication "
            "plus a compact operator; write an equation and solve it with Tikhonov"
        )


def _symbol(node: Operator, below: list[Array]) -> Array:
    """Axes (location, row, column); NaN where a derivative stands in the way."""
    shape = (1, _functions(node.codomain), _functions(node.domain))
    if 0 in shape:
        return np.zeros(shape)
    match node:
        case Identity():
            return np.eye(shape[1])[np.newaxis]
        case Multiplication(domain=L2() as space):
            locations = space.spread(_FRACTIONS.clip(1e-12, 1 - 1e-12))
            return np.reshape(node.multiplier._at(locations), (-1, 1, 1))
        case Multiplication(domain=Box() as box):  # along a path that winds through all of it
            turns = (3.0 ** np.arange(box.dimension) * np.pi * _FRACTIONS[:, np.newaxis]).T
            path = map(L2.spread, box.factors, (0.5 - np.cos(turns) / 2).clip(1e-12, 1 - 1e-12))
            return np.reshape(node.multiplier._at(np.column_stack(list(path))), (-1, 1, 1))
        case Kron() if all(symbol.shape[1] == symbol.shape[2] for symbol in below):
            # A finite factor has no symbol, and is left to the factorization.
            return np.asarray(reduce(np.multiply, (s for s in below if s.size), np.ones(shape)))
        case Derivative():
            return np.full(shape, np.nan)
        case Adjoint():
            return below[0].conj().swapaxes(1, 2)
        case Scaled():
            return np.asarray(node.factor * below[0])
        case Sum():
            return np.asarray(sum(below))
        case Product() if all(symbol.any() for symbol in below):
            return np.asarray(reduce(np.matmul, below))
        case Power():
            return _power(below[0], node.exponent)
        case FunctionOf():
            return _hermitian_function(below[0], node.function.values)
        case Filtered() if below[0].any():
            adjoint = below[0].conj().swapaxes(1, 2)
            q = _hermitian_function(adjoint @ below[0], lambda x: node.scheme.filter(x, node.alpha))
            return np.asarray(q @ adjoint)
        case Block():
            entries = [np.broadcast_to(s, (len(_FRACTIONS), *s.shape[1:])) for s in below]
            return np.block(node.in_rows(entries))
    return np.zeros(shape)


def _hermitian_function(symbol: Array, f: Callable[[Array], Array]) -> Array:
    if not np.isfinite(symbol).all():
        return np.full(symbol.shape, np.nan)
    values, vectors = np.linalg.eigh(symbol)
    return np.asarray(vectors * f(values)[:, np.newaxis] @ vectors.conj().swapaxes(1, 2))


def _power(symbol: Array, exponent: float) -> Array:
    square = symbol.shape[1] == symbol.shape[2] and np.isfinite(symbol).all()
    if not square or (exponent < 0 and not np.linalg.det(symbol).all()):
        return np.full(symbol.shape, np.nan).swapaxes(1, 2)
    if exponent.is_integer():
        return np.linalg.matrix_power(symbol, int(exponent))
    return _hermitian_function(symbol, lambda values: np.abs(values) ** exponent)


def _functions(space: Space) -> int:
    return sum(not isinstance(leaf, Finite) for leaf in space.leaves)
