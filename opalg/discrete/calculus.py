"""Powers and functions of an operator, all from one factorization of it."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from opalg import interruptible
from opalg.algebra.adjoints import adjoint, gram_root
from opalg.algebra.operators import (
    Filtered,
    FunctionOf,
    Operator,
    Power,
    factors_of,
    product,
)
from opalg.algebra.properties import knows
from opalg.algebra.structure import reads_directly, shifted, smooths
from opalg.arrays import EPSILON, Array
from opalg.discrete.fredholm import require_bounded_inverse
from opalg.discrete.linalg import SINGULAR, adjoint_of, is_hermitian, singular_error
from opalg.errors import DataError, IllPosedError, PropertyError
from opalg.spaces import is_finite

if TYPE_CHECKING:
    from opalg.discrete.lowering import Lowering

_SLACK = 1e-9  # how far from self-adjoint, or from positive, quadrature may leave a matrix


class Spectrum(NamedTuple):
    """Eigenvalues, and orthonormal eigenvectors as columns.

    Where those do not span the space, one more value at the end holds for all the rest.
    """

    values: Array
    vectors: Array

    def matrix(self, values: Array) -> Array:
        """The matrix with the same eigenvectors and these eigenvalues."""
        size, count = self.vectors.shape
        rest = values[-1] if count < size else 0
        matrix = interruptible.matmul(
            self.vectors * (values[:count] - rest), adjoint_of(self.vectors)
        )
        return np.asarray(matrix + rest * np.eye(size))


def shares_a_spectrum(lowering: Lowering, operator: Operator) -> bool:
    """Whether the inverse is best taken from eigenvalues: of K*K, or ones needed anyway."""
    core = shifted(operator)[2]
    return _root(core) is not None or core in lowering.survey.diagonalized


def power(lowering: Lowering, node: Power) -> Array:
    """The matrix of a power."""
    base, exponent = node.operator, node.exponent
    whole = exponent.is_integer()
    if whole and (exponent > 0 or not shares_a_spectrum(lowering, base)):
        matrix = lowering.matrix(base)
        if exponent < 0:
            matrix = lowering.inverse(base) @ np.eye(len(matrix))
        return interruptible.matrix_power(matrix, int(abs(exponent)))
    if exponent < 0:
        require_bounded_inverse(base)
    spectrum, rounding = _spectrum(lowering, base, f"to have the power {exponent:g}")
    values = spectrum.values
    if not whole:
        if values.min() < -_SLACK * np.abs(values).max():
            raise PropertyError(
                f"to have the power {exponent:g}, {base!r} must be positive, but its eigenvalues "
                f"run from {values.min():.3g} to {values.max():.3g}"
            )
        values = values.clip(0)
    if exponent < 0 and np.abs(values).min() <= rounding:
        raise singular_error(base)
    return spectrum.matrix(values**exponent)


def function_of(lowering: Lowering, node: FunctionOf) -> Array:
    """The matrix of f(A)."""
    base = node.operator
    spectrum, _ = _spectrum(lowering, base, "to have a function taken of it")
    values = spectrum.values.clip(0) if knows(base, "positive") else spectrum.values
    if smooths(base) and not is_finite(base.domain) and not np.isfinite(node.function.values(0.0)):
        raise IllPosedError(
            f"{node!r} is unbounded, as f is not finite where the spectrum ends, at 0"
        )
    image = node.function.values(values)
    if not np.isfinite(image).all():
        raise DataError(
            f"f is not finite at {values[~np.isfinite(image)][0]:g}, an eigenvalue of {base!r}"
        )
    return spectrum.matrix(image)


def filtered(lowering: Lowering, node: Filtered) -> Array:
    """The matrix of q(K*K) K*."""
    if reads_directly(node.operator):
        raise IllPosedError(f"{node.operator!r} takes point values; give the scheme a penalty")
    left, values, right = singular(lowering, node.operator)
    kept = values > 0
    gains = values[kept] * node.scheme.filter(values[kept] ** 2, node.alpha)
    return np.asarray(interruptible.matmul(right[:, kept] * gains, adjoint_of(left[:, kept])))


def singular(lowering: Lowering, operator: Operator) -> tuple[Array, Array, Array]:
    """Left vectors, values and right vectors. An operator shares them with its adjoint."""
    if found := lowering.factorizations.get(("svd", adjoint(operator))):
        return found[2], found[1], found[0]

    def factor() -> tuple[Array, Array, Array]:
        left, values, right = interruptible.svd(lowering.matrix(operator), full_matrices=False)
        return left, _without_rounding(values), adjoint_of(right)

    return lowering.once(("svd", operator), factor)


def _spectrum(lowering: Lowering, operator: Operator, purpose: str) -> tuple[Spectrum, float]:
    """The spectrum, and the size below which an eigenvalue cannot be told from 0."""
    shift, factor, core = shifted(operator)

    def diagonalize() -> Spectrum:
        matrix = lowering.matrix(core)
        if not is_hermitian(matrix, _SLACK):
            raise PropertyError(f"{purpose}, {operator!r} must be self-adjoint, but it is not")
        values, vectors = interruptible.eigh(matrix)
        return Spectrum(_without_rounding(values), vectors)

    if (root := _root(core)) is None:
        values, vectors = lowering.once(("eigh", core), diagonalize)
        precision = SINGULAR
    else:  # forming K*K would lose the small singular values of K
        _, values, vectors = singular(lowering, root)
        values = np.append(values**2, np.zeros(int(len(values) < len(vectors))))
        precision = SINGULAR**2
    rounding = precision * abs(factor) * np.abs(values).max() + SINGULAR * abs(shift)
    return Spectrum(shift + factor * values, vectors), rounding


def _root(operator: Operator) -> Operator | None:
    """K, where the operator is K*K."""
    factors = factors_of(operator)
    root = gram_root(factors) if len(factors) % 2 == 0 else None
    return product(*root) if root else None


def _without_rounding(values: Array) -> Array:
    return np.where(np.abs(values) > 8 * EPSILON * np.abs(values).max(), values, 0)
