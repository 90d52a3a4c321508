"""The matrix of an expression between finite spaces, straight from the definitions.

It shares nothing with `simplify` or with lowering, and so can judge them. Matrices act on
values, and the weights enter where the definition of the adjoint puts them.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from opalg.algebra import operators as nodes
from opalg.algebra.operators import Operator
from opalg.algebra.traversal import fold
from opalg.algebra.vectors import Curve, Vector
from opalg.arrays import EPSILON, Array
from opalg.discrete.gauss import composite_rule
from opalg.errors import OpalgError, SpaceError
from opalg.spaces import L2, DirectSum, Finite, Space, is_finite

_ROUNDING = 4 * EPSILON
_CLEAR = 1e4  # times its error, for a number to be trusted not to be zero


class UndefinedError(OpalgError):
    """The expression has no value here.

    Examples:
        >>> oa.testing.dense(oa.matrix([[0]]).inv)
        Traceback (most recent call last):
        opalg.testing.reference.UndefinedError: ...
    """


class IndistinctError(UndefinedError):
    """Rounding leaves it open whether the expression has a value."""


class Dense(NamedTuple):
    """A matrix on values, and an estimate of the Frobenius norm of its rounding error.

    Examples:
        >>> A = oa.matrix([[2]])
        >>> print(oa.testing.dense(A**0.5 @ A**0.5).equals(oa.testing.dense(A)))
        True
    """

    matrix: Array
    error: float

    @property
    def size(self) -> float:
        return float(np.linalg.norm(self.matrix))

    def equals(self, other: "Dense") -> bool:
        """Whether rounding explains the difference. A common factor changes nothing."""
        return bool(np.linalg.norm(self.matrix - other.matrix) <= 10 * (self.error + other.error))


def dense(expression: Operator) -> Dense:
    """The matrix that takes values to values. Raises `UndefinedError` where there is none.

    Examples:
        >>> print(oa.testing.dense(oa.matrix([[2]]).inv).matrix)
        [[0.5]]
    """
    with np.errstate(all="ignore"):
        result = fold(expression, _dense)
    if not np.isfinite(result.size + result.error):
        raise IndistinctError("the matrix overflows")
    return result


def weights_of(space: Space) -> Array:
    """The weight of each value of a finite space."""
    if not is_finite(space):
        raise SpaceError(f"{space} is not finite, so nothing in it has a matrix")
    return np.concatenate(
        [leaf.root_weights**2 for leaf in space.leaves if isinstance(leaf, Finite)]
    )


def inner_product(f: Vector, g: Vector) -> complex:
    """⟨f, g⟩ as the space defines it, for vectors whose values are at hand."""
    space = f.space
    if isinstance(space, DirectSum):
        return sum(inner_product(f[i], g[i]) for i in range(len(space.parts)))
    if not isinstance(space, L2):
        return complex(weights_of(space) @ (np.ravel(f) * np.ravel(g).conj()))
    breaks = [own for v in (f, g) if isinstance(v, Curve) for own in v.breaks]
    mesh = space.with_breaks(np.concatenate([space.spread(np.linspace(0, 1, 9)), *breaks]))
    u, weights = (x.ravel() for x in composite_rule(mesh.edges, 32))
    s = space.location(u)
    return complex((weights * space.density(u)) @ (f(s) * g(s).conj()))


def _dense(node: Operator, below: list[Dense]) -> Dense:
    source, target = weights_of(node.domain), weights_of(node.codomain)
    match node:
        case nodes.Scaled():
            return _made(node.factor * below[0].matrix, abs(node.factor) * below[0].error)
        case nodes.Sum():
            error = sum(term.error + _ROUNDING * term.size for term in below)
            return _made(sum(term.matrix for term in below), error)
        case nodes.Product():
            return reduce(lambda a, b: _bilinear(np.matmul, a, b), below)
        case nodes.Kron():
            return reduce(lambda a, b: _bilinear(np.kron, a, b), below)
        case nodes.Adjoint():
            return _adjoint(below[0], target, source)
        case nodes.Block():
            rows = node.in_rows([entry.matrix for entry in below])
            return _made(np.block(rows), sum(entry.error for entry in below))
        case nodes.Power():
            return _power(below[0], node.exponent, source)
        case nodes.FunctionOf():
            return _spectral(below[0], node.function.values, source)
        case nodes.Filtered():
            adjoint = _adjoint(below[0], target, source)
            gram = _bilinear(np.matmul, adjoint, below[0])
            q = _spectral(gram, lambda values: node.scheme.filter(values, node.alpha), target)
            return _bilinear(np.matmul, q, adjoint)
    return _made(_leaf(node, source, target), 0.0)


def _leaf(node: Operator, source: Array, target: Array) -> Array:
    match node:
        case nodes.Identity():
            return np.eye(len(source))
        case nodes.Zero():
            return np.zeros((len(target), len(source)))
        case nodes.Matrix():
            return node.array
        case nodes.Sparse():
            return np.asarray(node.array.toarray())
        case nodes.Multiplication():
            return np.diag(np.ravel(node.multiplier))
        case nodes.Columns():
            return np.column_stack([np.ravel(vector) for vector in node.vectors])
        case nodes.Integral(domain=Finite() as X, codomain=Finite() as Y):
            return np.asarray(node.kernel.table(Y.locations, X.locations) * source)
    raise SpaceError(f"{node!r} has no matrix; give it a value with .subs")


def _undefined(A: Dense, reason: str, evident: bool = True) -> UndefinedError:
    sure = evident and A.error <= 1e-11 * A.size
    return (UndefinedError if sure else IndistinctError)(reason)


def _made(matrix: Any, inherited: float) -> Dense:
    return Dense(matrix, inherited + _ROUNDING * float(np.linalg.norm(matrix)))


def _bilinear(operation: Callable[[Array, Array], Array], a: Dense, b: Dense) -> Dense:
    error = a.error * b.size + (a.size + a.error) * b.error + _ROUNDING * a.size * b.size
    return Dense(operation(a.matrix, b.matrix), error)


def _adjoint(A: Dense, source: Array, target: Array) -> Dense:
    """⟨Af, g⟩ = ⟨f, A*g⟩, for A from the weights `source` to the weights `target`."""
    ratios = target / source[:, np.newaxis]
    return _made(A.matrix.conj().T * ratios, A.error * ratios.max())


def _power(A: Dense, exponent: float, weights: Array) -> Dense:
    if exponent % 1:
        return _spectral(A, lambda values: values**exponent, weights)
    if exponent < 0:
        lowest = np.linalg.svd(A.matrix, compute_uv=False)[-1] if np.isfinite(A.size) else 0
        if A.matrix.shape[0] != A.matrix.shape[1] or not lowest > _CLEAR * A.error:
            raise _undefined(A, "a matrix that is inverted is singular", lowest <= A.error)
        A = _made(np.linalg.inv(A.matrix), A.error / lowest**2)
    result = Dense(np.eye(len(weights)), 0.0)
    for bit in bin(int(abs(exponent)))[2:]:
        result = _bilinear(np.matmul, result, result) if result.error else result
        result = _bilinear(np.matmul, result, A) if bit == "1" else result
    return result


def _spectral(A: Dense, f: Callable[[Array], Array], weights: Array) -> Dense:
    if not A.equals(_adjoint(A, weights, weights)):
        raise UndefinedError("a function is taken of a matrix that is not self-adjoint")
    ratios = np.sqrt(weights[:, np.newaxis] / weights)
    values, vectors = np.linalg.eigh(A.matrix * ratios)
    doubt = 10 * A.error * ratios.max()
    if ((np.abs(values) > doubt) & (np.abs(values) < _CLEAR * doubt)).any():
        raise IndistinctError("an eigenvalue is too near zero to tell")
    values = np.where(np.abs(values) > doubt, values, 0)
    image = f(values)
    # How far f moves when its argument does: by its slope, and by its chords as vectors turn.
    gaps = values[:, np.newaxis] - values
    chords = np.abs((image[:, np.newaxis] - image) / gaps)[np.abs(gaps) > doubt]
    nearby = f(values + doubt) - image
    moved = np.abs(np.where((values == 0) & (np.abs(nearby) > _CLEAR * doubt), 0, nearby))
    error = (moved.max() + chords.max(initial=0) * doubt + _ROUNDING * np.abs(image).max()) * len(
        values
    )
    if not np.isfinite(error):
        raise _undefined(A, "a function is not finite at an eigenvalue")
    return _made(vectors * image @ vectors.conj().T / ratios, error * ratios.max())
