"""One factorization that serves every α: min ‖F β + T z − y‖² + α ‖z‖², with β free."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from opalg.arrays import EPSILON, Array, split_by
from opalg.discrete.linalg import norm, solve_triangular
from opalg.errors import IllPosedError

T = TypeVar("T")

_WORTH_SQUARING = 128
_LIFT = 8 * EPSILON


class StandardForm:
    """The SVD of T once the image of F is projected out of it and out of y.

    The columns come in `blocks`, each of which is `free` or penalized; solutions are in the
    same order. `spectrum` holds the squared singular values, `projections` the data's
    coordinates along the left vectors, and `remainder` the squared norm of the rest of the
    data. `count` is the number of readings, less one for each free column.
    """

    def __init__(
        self, blocks: Sequence[Array], free: Sequence[bool], data: Array, count: int, gram: bool
    ) -> None:
        self.sizes = [block.shape[1] for block in blocks]
        self.free = np.repeat(free, self.sizes).astype(bool)
        design = np.hstack(blocks)
        image, self._triangle = _factor_free(design[:, self.free])
        penalized = design[:, ~self.free]
        rounding = 8 * EPSILON * norm(penalized)
        self._coupling, self._free_data = image.T @ penalized, image.T @ data
        if self.free.any():
            penalized, data = penalized - image @ self._coupling, data - image @ self._free_data
        self.count = count - image.shape[1]

        large = min(penalized.shape) > _WORTH_SQUARING
        factors = _by_sketch(penalized, data, self.count, rounding) if large else None
        self.squared = False
        if factors is None and gram and large:
            factors = _by_gram(penalized, data, self.count)
            self.squared = factors is not None
        factors = factors or _by_svd(penalized, data, self.count, rounding)
        self.singular_values, self.right, self.projections, remainder = factors
        self.spectrum = self.singular_values**2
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

    def split(self, solution: Array) -> list[Array]:
        """The rows of a solution that belong to each block."""
        return split_by(solution, self.sizes)

    def filtered(self, q: Array) -> Array:
        """The solution in which `q` stands for 1/spectrum."""
        return self.completed(self.right @ (q * self.singular_values * self.projections))

    def completed(self, z: Array) -> Array:
        """`z` with the free coefficients that fit best beside it."""
        return self._join(self._free_data - self._coupling @ z, z)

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

    def misfit(self, ratios: Array) -> Array:
        """The minimum of the objective at each α in `ratios`."""
        kept = ratios[:, np.newaxis] / (ratios[:, np.newaxis] + self.spectrum)
        return np.asarray(kept @ self.projections**2 + self.remainder)

    def complexity(self, ratios: Array) -> Array:
        """log det(I + TT*/α) + log det F*F at each α in `ratios`."""
        free = 2 * np.log(np.abs(self._triangle.diagonal())).sum()
        return np.asarray(np.log1p(self.spectrum / ratios[:, np.newaxis]).sum(axis=1) + free)

    def _join(self, fitted_by_free: Array, z: Array) -> Array:
        solution = np.empty((len(self.free), *z.shape[1:]))
        solution[~self.free] = z
        if self.free.any():
            solution[self.free] = solve_triangular(self._triangle, fitted_by_free)
        return solution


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


def _factor_free(columns: Array) -> tuple[Array, Array]:
    if not columns.size:
        return columns, np.empty((0, 0))
    image, triangle = np.linalg.qr(columns)
    lengths = np.linalg.norm(columns, axis=0)
    if len(triangle) < len(lengths) or (np.abs(triangle.diagonal()) <= 1e-11 * lengths).any():
        raise IllPosedError(
            "the data do not determine the part of the unknowns that has no penalty or a flat "
            "prior; drop the redundant columns, or give them a penalty or a prior"
        )
    return image, triangle
