"""Penalties like the gradient, for which B*B is a sum of one term along each axis.

Its eigenvectors are then products of those of the terms, and its eigenvalues their sums.
"""

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import scipy

from opalg import interruptible
from opalg.algebra.fusion import prepare
from opalg.algebra.green import undoing
from opalg.algebra.operators import Block, Derivative, Identity, Kron, Operator
from opalg.arrays import Array
from opalg.discrete import maps
from opalg.discrete.linalg import SINGULAR, adjoint_of
from opalg.discrete.lowering import Lowering
from opalg.discrete.structured import sparse
from opalg.discrete.transforms import Cosines, Hartley, joined, mirrored


class Modes(maps.Map):
    """The eigenvectors of B*B, each scaled to have the penalty 1; zero for its null space.

    They are waves, in which a blur or a Radon transform is nearly diagonal too.
    """

    def __init__(self, spectra: Sequence[tuple[Array, Any]]) -> None:
        self._values = reduce(np.add.outer, (values for values, _ in spectra))
        self._gains = np.where(self._values > 0, self._values, np.inf).ravel() ** -0.5
        waves = joined([own for _, own in spectra])
        self.are_periodic = isinstance(waves, Hartley)
        whole = maps.chained([waves, maps.diagonal(self._gains)])
        super().__init__(whole.shape, whole.dtype, whole.forward, whole.backward)

    def mirrored(self, values: Array) -> Array:
        parts = values.reshape(-1, *self._values.shape)
        return mirrored(parts, range(1, parts.ndim)).ravel()

    def smoothed(self, squares: Array) -> Array:
        """Noisy squared norms of the images of the modes, averaged over similar waves."""
        plain = squares.reshape(-1, *self._values.shape).mean(axis=0) * self._values
        for axis in range(plain.ndim):
            plain = scipy.ndimage.convolve1d(plain, np.array([1, 2, 3, 2, 1]) / 9, axis)
        return np.resize(plain.ravel() * self._gains**2, len(squares))


def along_each_axis(B: Operator) -> list[Operator] | None:
    """What each row does, in a stack like the gradient whose i-th row acts along the i-th axis."""
    if not isinstance(B, Block) or len(B.rows[0]) > 1:
        return None
    axes = []
    for index, (row,) in enumerate(B.rows):
        if not isinstance(row, Kron) or len(row.factors) != len(B.rows):
            return None
        others = (*row.factors[:index], *row.factors[index + 1 :])
        if not all(isinstance(other, Identity) for other in others):
            return None
        axes.append(row.factors[index])
    return axes


def separable_basis(axes: list[Operator], null: bool, lowering: Lowering) -> Any:
    """A basis of the null space of the stack, or else a right inverse on the rest."""
    spectra = _spectra(axes, lowering)
    if null:
        return reduce(
            np.kron, (own @ np.eye(len(values))[:, values == 0] for values, own in spectra)
        )
    return Modes(spectra)


def separable_root(axes: list[Operator], lowering: Lowering) -> Any:
    """A root of B*B, for iterations that apply it.

    The top eigenvalues of an axis are those of waves that its basis cannot hold, and so large that
    they would stall an iteration. They are lowered to a few times the median.
    """
    spectra = _spectra(axes, lowering)
    sums = reduce(np.add.outer, (values.clip(max=4 * np.median(values)) for values, _ in spectra))
    return maps.diagonal(np.sqrt(sums.ravel())) @ joined([own for _, own in spectra]).H


def _spectra(axes: list[Operator], lowering: Lowering) -> list[tuple[Array, Any]]:
    return [lowering.once(("gram", A), partial(_gram_spectrum, lowering, A)) for A in axes]


def _gram_spectrum(lowering: Lowering, B: Operator) -> tuple[Array, Any]:
    """The eigenvalues and the eigenvectors of B*B. A derivative's come from its inverse."""
    size = lowering.size(B.domain)
    if isinstance(B, Derivative) and (waves := lowering.basis(B.domain).wavenumbers) is not None:
        return waves ** (2 * B.order), Hartley([size])
    if unit := _even_differences(lowering, B):
        return unit * (2 * np.sin(np.pi / 2 * np.arange(size) / size)) ** 2, Cosines([size])
    if isinstance(B, Derivative):
        null, inverse = (lowering.matrix(prepare(part)) for part in undoing(B))
        free, rest = np.hsplit(interruptible.qr(null, mode="complete")[0], [null.shape[1]])
        left, values, _ = interruptible.svd(rest.T @ inverse, full_matrices=False)
        values = np.append(np.zeros(free.shape[1]), values.clip(SINGULAR * values[0]) ** -2)
        return values, np.hstack([free, rest @ left])
    _, values, right = interruptible.svd(lowering.matrix(B))
    values = np.where(values > SINGULAR * values[0], values, 0) ** 2
    return np.pad(values, (0, len(right) - len(values))), adjoint_of(right)


def _even_differences(lowering: Lowering, B: Operator) -> float:
    """c, where B*B is c times the second difference with reflecting ends; else 0."""
    if (matrix := sparse(lowering, B)) is None:
        return 0.0
    gram, count = matrix.conj().T @ matrix, matrix.shape[1]
    steps = scipy.sparse.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(max(count - 1, 1), count))
    unit = float(gram.diagonal()[0].real)
    return unit if abs(gram - unit * steps.T @ steps).max() <= 1e-11 * unit else 0.0
