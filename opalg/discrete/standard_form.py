"""One factorization that serves every α: min ‖F β + T z − y‖² + α ‖z‖², with β free."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self, TypeVar

import numpy as np

from opalg import interruptible
from opalg.arrays import EPSILON, Array
from opalg.discrete.form import WELL_CONDITIONED, Form, Solver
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
        penalized = penalized_columns(blocks, free)
        rounding = 8 * EPSILON * norm(penalized)
        self._coupling = self._image.T @ penalized
        penalized = self._without_free(penalized)

        large = min(penalized.shape) > _WORTH_SQUARING
        factors = _by_sketch(penalized, self.count, rounding) if large else None
        self.squared = False
        if factors is None and gram and large:
            factors = _by_gram(penalized, self.count)
            self.squared = factors is not None
        self._factors = factors or _by_svd(penalized, self.count, rounding)
        self.singular_values, self.right = self._factors.values, self._factors.right
        self.spectrum, self.multiplicity = self.singular_values**2, np.ones(self.right.shape[1])
        self._source = (blocks if self.squared else (), free, data, count)
        self._take(self._without_free(data))

    def _take(self, data: Array) -> None:
        self.projections, remainder = self._factors.split(data)
        self.remainder = max(remainder, 0.0) if len(self.spectrum) < self.count else 0.0

    def with_data(self, data: Array) -> Self:
        form, (blocks, free, _, count) = super().with_data(data), self._source
        form._source = blocks, free, data, count
        return form

    def good_for(self, alpha: float, tol: float) -> "StandardForm":
        """This form, unless the digits that it lost in squaring would reach `tol` at this α."""
        if self.squared and alpha * tol < 10 * _LIFT * self.spectrum.max(initial=0):
            return StandardForm(*self._source, gram=False)
        return self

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
        exact = form.good_for(alpha, tol)
        return exact, finding if exact is form else study(exact)[0]

    def solution(self, solver: Solver) -> Array:
        return self.completed(self.right @ solver(self.spectrum, self.projections))

    def condensed(self) -> tuple[Array, Array]:
        """A design and data with as few rows as give the same residual, but for `remainder`."""
        design = np.zeros((len(self._triangle) + len(self.spectrum), len(self.free)))
        design[: len(self._triangle), self.free] = self._triangle
        design[:, ~self.free] = np.vstack([self._coupling, (self.right * self.singular_values).T])
        return design, np.append(self._free_data, self.projections)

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
            values = interruptible.svdvals(factor / np.linalg.norm(factor, axis=1, keepdims=True))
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


def penalized_columns(blocks: Sequence[Array], free: Sequence[bool]) -> Array:
    """Those blocks side by side. A single one is not copied."""
    own = [block for block, is_free in zip(blocks, free, strict=True) if not is_free]
    return own[0] if len(own) == 1 else np.hstack([blocks[0][:, :0], *own])


class _Factors(NamedTuple):
    """`left` holds the left vectors; or the matrix itself, if those are `implied` by it."""

    values: Array
    right: Array
    left: Array
    implied: bool = False

    def split(self, data: Array) -> tuple[Array, float]:
        """The coordinates of the data along the left vectors, and the squared norm of the rest."""
        if self.implied:
            projections = data @ self.left @ self.right / self.values
            return projections, float(data @ data - projections @ projections)
        projections = data @ self.left
        return projections, norm(data - self.left @ projections) ** 2


def _by_svd(matrix: Array, most: int, rounding: float) -> _Factors:
    left, values, right = interruptible.svd(matrix, full_matrices=False)
    rank = min(int((values > rounding).sum()), most)
    return _Factors(values[:rank], right[:rank].T, left[:, :rank])


def _by_sketch(matrix: Array, most: int, rounding: float) -> _Factors | None:
    """The factors of a matrix whose rank is low but for rounding, as that of a smooth kernel is."""
    rng, rank = np.random.default_rng(0), 48
    while 8 * rank <= min(matrix.shape):
        image, triangle = interruptible.qr(matrix @ rng.normal(size=(matrix.shape[1], rank)))
        # A diagonal entry is what a random probe holds beyond the span of those before it.
        missed = np.abs(triangle.diagonal())
        if missed[-8:].max() <= 4 * rounding:
            factors = _by_svd(image.T @ matrix, most, rounding)
            return factors._replace(left=image @ factors.left)
        if missed[-8:].max() > 1e-4 * missed[rank // 2 - 8 : rank // 2].max():
            return None  # they fall too slowly
        rank *= 2
    return None


def _by_gram(matrix: Array, most: int) -> _Factors | None:
    """The factors from the smaller Gram matrix, or None where that cannot give them."""
    wide = matrix.shape[1] > most
    short = matrix if wide else matrix.T
    squares, vectors = interruptible.eigh(interruptible.matmul(short, short.T))
    squares, vectors = squares[::-1][:most], vectors[:, ::-1][:, :most].copy()
    if squares[-1 if wide else 0] <= 1e-11 * squares[0]:
        return None
    if wide:
        return _Factors(
            np.sqrt(squares), interruptible.matmul(matrix.T, vectors) / np.sqrt(squares), vectors
        )
    # Eigenvalues at the level of rounding are lifted, not dropped: their vectors still count.
    return _Factors(np.sqrt(squares.clip(0) + _LIFT * squares[0]), vectors, matrix, implied=True)
