"""One factorization that serves every α: min ‖F β + T z − y‖² + α ‖z‖², with β free."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from opalg.arrays import EPSILON, Array
from opalg.discrete.form import WELL_CONDITIONED, Form
from opalg.discrete.linalg import norm

T = TypeVar("T")

_WORTH_SQUARING = 128
_LIFT = 8 * EPSILON


class StandardForm(Form):
    """By the SVD of T. Each value of the spectrum is one eigenvalue, with a vector in `right`."""

    def __init__(
        self, blocks: Sequence[Array], free: Sequence[bool], data: Array, count: int, gram: bool
    ) -> None:
        super().__init__(blocks, free, data, count)
        penalized = np.hstack(blocks)[:, ~self.free]
        rounding = 8 * EPSILON * norm(penalized)
        self._coupling = self._image.T @ penalized
        penalized, data = self._without_free(penalized), self._without_free(data)

        large = min(penalized.shape) > _WORTH_SQUARING
        factors = _by_sketch(penalized, data, self.count, rounding) if large else None
        self.squared = False
        if factors is None and gram and large:
            factors = _by_gram(penalized, data, self.count)
            self.squared = factors is not None
        factors = factors or _by_svd(penalized, data, self.count, rounding)
        self.singular_values, self.right, self.projections, remainder = factors
        self.spectrum, self.multiplicity = self.singular_values**2, np.ones(len(self.projections))
        self.remainder = max(remainder, 0.0) if len(self.spectrum) < self.count else 0.0

    @staticmethod
    def studied(
        blocks: Sequence[Array],
        free: Sequence[bool],
        data: Array,
        count: int,
        study: Callable[["StandardForm"], tuple[T, float]],
        tol: float,
    ) -> tuple["StandardForm", T]:
        """The form, and what `study` finds in it. `study` also gives the α that it settled on.

        The eigenvalues of T*T come three times as fast as the singular values of T. They are
        kept if α is so large that the digits lost in squaring do not reach `tol`.
        """
        form = StandardForm(blocks, free, data, count, gram=tol > 1e-9)
        finding, alpha = study(form)
        if form.squared and alpha * tol < 10 * _LIFT * form.spectrum.max(initial=0):
            form = StandardForm(blocks, free, data, count, gram=False)
            finding, _ = study(form)
        return form, finding

    def solution(self, q: Callable[[Array], Array]) -> Array:
        return self.filtered(q(self.spectrum))

    def filtered(self, q: Array) -> Array:
        """The solution in which `q` stands for 1/spectrum."""
        return self.completed(self.right @ (q * self.singular_values * self.projections))

    def is_well_conditioned(self, own_units: bool = False) -> bool:
        """With `own_units`, each column is first scaled to the same size."""
        values = self.singular_values
        if len(values) < (~self.free).sum():
            return False
        if own_units:
            factor = self.right * values
            values = np.linalg.svdvals(factor / np.linalg.norm(factor, axis=1, keepdims=True))
        return bool(values[0] <= WELL_CONDITIONED * values[-1])

    def spread(self, directions: Array, unseen: float, noise: float) -> Array:
        """A root of the covariance of the solution.

        z varies by `directions`, which are columns of coordinates along the right vectors, and
        by `unseen` in each direction that the data do not see. The data vary by `noise`.
        """
        seen = self.right.shape[1]
        z = self.right @ directions
        if seen < len(z) and unseen:
            z = np.hstack([z, unseen * (np.eye(len(z)) - self.right @ self.right.T)])
        own = noise * np.eye(len(self._triangle))
        z = np.hstack([z, np.zeros((len(z), len(own)))])
        beta = -self._coupling @ z
        beta[:, z.shape[1] - len(own) :] = own
        return self._join(beta, z)


class _Factors(NamedTuple):
    values: Array
    right: Array
    projections: Array
    remainder: float


def _by_svd(matrix: Array, data: Array, most: int, rounding: float) -> _Factors:
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    rank = min(int((values > rounding).sum()), most)
    projections = left[:, :rank].T @ data
    remainder = norm(data - left[:, :rank] @ projections) ** 2
    return _Factors(values[:rank], right[:rank].T, projections, remainder)


def _by_sketch(matrix: Array, data: Array, most: int, rounding: float) -> _Factors | None:
    """The factors of a matrix whose rank is low but for rounding, as that of a smooth kernel is."""
    rng, rank = np.random.default_rng(0), 48
    while 8 * rank <= min(matrix.shape):
        image, triangle = np.linalg.qr(matrix @ rng.normal(size=(matrix.shape[1], rank)))
        # A diagonal entry is what a random probe holds beyond the span of those before it.
        missed = np.abs(triangle.diagonal())
        if missed[-8:].max() <= 4 * rounding:
            inside = image.T @ data
            factors = _by_svd(image.T @ matrix, inside, most, rounding)
            return factors._replace(remainder=factors.remainder + norm(data - image @ inside) ** 2)
        if missed[-8:].max() > 1e-4 * missed[rank // 2 - 8 : rank // 2].max():
            return None  # they fall too slowly
        rank *= 2
    return None


def _by_gram(matrix: Array, data: Array, most: int) -> _Factors | None:
    """The factors from the smaller Gram matrix, or None where that cannot give them."""
    wide = matrix.shape[1] > most
    squares, vectors = np.linalg.eigh(matrix @ matrix.T if wide else matrix.T @ matrix)
    squares, vectors = squares[::-1][:most], vectors[:, ::-1][:, :most].copy()
    if squares[-1 if wide else 0] <= 1e-11 * squares[0]:
        return None
    if wide:
        values, projections = np.sqrt(squares), vectors.T @ data
        remainder = norm(data - vectors @ projections) ** 2
        return _Factors(values, matrix.T @ vectors / values, projections, remainder)
    # Eigenvalues at the level of rounding are lifted, not dropped: their vectors still count.
    values = np.sqrt(squares.clip(0) + _LIFT * squares[0])
    projections = vectors.T @ (matrix.T @ data) / values
    return _Factors(values, vectors, projections, float(data @ data - projections @ projections))
