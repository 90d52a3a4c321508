"""Tell operators that are invertible plus compact from the rest.

Leaving out everything compact leaves an operator that acts point by point: at each location,
a small matrix with a row and a column for each function space. The operator is invertible
plus compact where that matrix is never singular.
"""

import numpy as np

from opalg.algebra.operators import (
    Adjoint,
    Block,
    Derivative,
    Identity,
    Multiplication,
    Operator,
    Power,
    Product,
    Scaled,
    Sum,
)
from opalg.arrays import Array
from opalg.spaces import L2, Space

_FRACTIONS = np.linspace(0, 1, 1025)


def is_second_kind(operator: Operator) -> bool:
    """Whether a fused operator is invertible plus compact. One between finite spaces is."""
    with np.errstate(all="ignore"):
        symbol = _symbol(operator)
        if symbol.shape[1] != symbol.shape[2]:
            return False
        determinant = np.linalg.det(symbol) * np.ones(2 if len(symbol) == 1 else 1)
        # A zero between two probes shows as a step at least as large as the values around it.
        size = np.abs(determinant)
        return bool((np.abs(np.diff(determinant)) < 2 * np.minimum(size[1:], size[:-1])).all())


def _symbol(operator: Operator) -> Array:
    """Axes (location, row, column); NaN where a derivative stands in the way."""
    shape = (1, _functions(operator.codomain), _functions(operator.domain))
    if 0 in shape:
        return np.zeros(shape)
    match operator:
        case Identity():
            return np.eye(shape[1])[np.newaxis]
        case Multiplication(domain=L2() as space):
            locations = space.spread(_FRACTIONS.clip(1e-12, 1 - 1e-12))
            return np.reshape(operator.multiplier(locations), (-1, 1, 1))
        case Derivative():
            return np.full(shape, np.nan)
        case Adjoint():
            return _symbol(operator.operator).conj().swapaxes(1, 2)
        case Scaled():
            return operator.factor * _symbol(operator.operator)
        case Sum():
            return np.asarray(sum(map(_symbol, operator.terms)))
        case Product():
            symbols = [_symbol(factor) for factor in operator.factors]
            result = symbols[0]
            for symbol in symbols[1:]:
                result = result @ symbol
            return result if all(symbol.any() for symbol in symbols) else np.zeros(shape)
        case Power():
            return _power(_symbol(operator.operator), operator.exponent)
        case Block():
            count = len(_FRACTIONS)
            rows = [[_symbol(entry) for entry in row] for row in operator.rows]
            return np.block([[np.broadcast_to(s, (count, *s.shape[1:])) for s in r] for r in rows])
    return np.zeros(shape)


def _power(symbol: Array, exponent: float) -> Array:
    square = symbol.shape[1] == symbol.shape[2] and np.isfinite(symbol).all()
    if not square or (exponent < 0 and not np.linalg.det(symbol).all()):
        return np.full(symbol.shape, np.nan).swapaxes(1, 2)
    if exponent.is_integer():
        return np.linalg.matrix_power(symbol, int(exponent))
    values, vectors = np.linalg.eigh(symbol)
    return np.asarray(vectors * np.abs(values[:, np.newaxis]) ** exponent @ np.linalg.inv(vectors))


def _functions(space: Space) -> int:
    return sum(isinstance(leaf, L2) for leaf in space.leaves)
