"""Growing subspaces in which min ‖T z − y‖² + α ‖z‖² is solved, for a map T."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy

from opalg.arrays import EPSILON, Array
from opalg.discrete.linalg import norm

MOST_STEPS = 3000
_ORTHOGONAL = 2_000_000  # entries of the vectors against which each new one is made orthogonal


class Projection(NamedTuple):
    """The SVD of T on a subspace, and the size of y along its left vectors and beyond them."""

    values: Array
    right: Array
    projections: Array
    remainder: float


class Bidiagonalization:
    """Golub and Kahan's process for the map T, from a start in the space of the data."""

    def __init__(self, T: Any, start: Array, stored: int) -> None:
        self.T, self.start, self.capacity = T, start, stored // T.shape[1]
        self.entries: list[float] = []  # α₁, β₂, α₂, β₃, …
        self.vectors: list[Array] = []
        self.has_ended = False
        self._process = self._steps()

    def extended(self, steps: int) -> Projection:
        """What that many steps in all have found."""
        while len(self.entries) < 2 * steps and not self.has_ended:
            if (step := next(self._process, None)) is None:
                self.has_ended = True
                break
            self.entries += step[1:]
            if len(self.vectors) < self.capacity:
                self.vectors.append(step[0])
        count, size = min(len(self.entries) // 2, steps), norm(self.start)
        if not count:
            return Projection(np.empty(0), np.empty((0, 0)), np.empty(0), size**2)
        # The eigenvectors of this matrix interleave the left and the right singular vectors.
        values, vectors = scipy.linalg.eigh_tridiagonal(
            np.zeros(2 * count + 1), self.entries[: 2 * count]
        )
        kept = values > 16 * EPSILON * values[-1]
        first = size * vectors[0]
        lost = norm(first[np.abs(values) <= 16 * EPSILON * values[-1]]) ** 2
        right = np.sqrt(2) * vectors[1::2, kept]
        return Projection(values[kept], right, np.sqrt(2) * first[kept], lost)

    def ends_within(self, steps: int) -> bool:
        """Whether that many steps have exhausted the Krylov space."""
        return self.has_ended and len(self.entries) <= 2 * steps

    def combined(self, coefficients: Array) -> Array:
        """Σ coefficients[j] vⱼ."""
        again = (step[0] for step in self._steps())
        vectors = self.vectors if len(self.vectors) >= len(coefficients) else again
        total = np.zeros(self.T.shape[1])
        for coefficient, vector in zip(coefficients, vectors, strict=False):
            total += coefficient * vector
        return total

    def _steps(self) -> Iterator[tuple[Array, float, float]]:
        width, adjoint = self.T.shape[1], self.T.H
        earlier = np.empty((min(_ORTHOGONAL // width, MOST_STEPS), width))
        u, v, beta, largest = self.start / (norm(self.start) or 1), np.zeros(width), 0.0, 0.0
        for step in range(MOST_STEPS):
            v = adjoint @ u - beta * v
            v -= (earlier[:step] @ v) @ earlier[:step]
            if (alpha := norm(v)) <= 16 * EPSILON * largest:
                return
            v /= alpha
            earlier[step : step + 1] = v
            u = self.T @ v - alpha * u
            beta = norm(u)
            largest = max(largest, alpha, beta)
            yield v, alpha, beta
            if beta <= 16 * EPSILON * largest:
                return
            u /= beta


class Davidson:
    """A subspace that grows by the residual at some α. With a `penalty` B, ‖Bz‖ replaces ‖z‖.

    It holds the solution only near the values of α that it has been aimed at. But it needs no
    inverse of B, and a good guess at the `diagonal` of T*T brings thousands of steps down to tens.
    """

    def __init__(
        self, T: Any, start: Array, stored: int, diagonal: Array | None, penalty: Any
    ) -> None:
        self.T, self.start, self.diagonal, self.penalty = T, start, diagonal, penalty
        self._target = T.H @ start
        capacity = int(np.clip(stored // (2 * T.shape[1]), 24, 160))
        self._vectors, self._images = np.empty((2, capacity, T.shape[1]))
        self._grams = np.empty((2, 0, 0))  # of T and of B
        self._along = self._last = np.empty(0)
        self._lowest = np.inf

    def step(self, alpha: float, tol: float) -> float:
        """Estimate the relative error of the solution at α, and grow if it exceeds `tol`."""
        count, y = len(self._along), self._solutions(np.array([alpha]))[:, 0]
        z = self.combined(y)
        v = self._target - y @ self._images[:count] - alpha * self._penalized(z)
        if self.diagonal is not None:
            v /= self.diagonal + alpha
        elif count:  # the least eigenvalue that has been seen says how far a residual misleads
            here = np.linalg.eigvalsh(self._grams[0] + alpha * self._grams[1])[0]
            self._lowest = min(self._lowest, here / alpha)
            v /= max(self._lowest * alpha, 1e-300)
        error = 3 * norm(v) / max(norm(z), norm(v), 1e-300)
        if error <= tol or count == len(z):
            return error if count < len(z) else 0.0
        if count == len(self._vectors):
            y = self._restart(alpha, y)
        self._add(v, y)
        return error

    def descend(self, alpha: float, goal: Callable[[int, float], float]) -> float:
        """Hold just the solution at one α, by conjugate gradients, which need no history.

        `goal` gives the tolerance from the steps and the error so far. Gives the error.
        """
        assert self.diagonal is not None
        adjoint, inverse = self.T.H, 1 / (self.diagonal + alpha)
        z, residual = np.zeros(len(inverse)), self._target.copy()
        direction = v = residual * inverse
        size, steps = residual @ v, 0
        while (error := 3 * norm(v) / max(norm(z), norm(v), 1e-300)) > goal(steps, error):
            image = adjoint @ (self.T @ direction) + alpha * self._penalized(direction)
            length = size / (direction @ image)
            z += length * direction
            residual -= length * image
            v, before, steps = residual * inverse, size, steps + 1
            direction = v + (size := residual @ v) / before * direction
        self._add(z, np.empty(0), self._target - residual - alpha * self._penalized(z))
        return error

    def _add(self, v: Array, y: Array, image: Array | None = None) -> None:
        """The `image` under T*T may be given for the very first vector."""
        count, image = len(self._along), None if image is None else image / (norm(v) or 1)
        for _ in range(2):  # twice is enough to keep them orthogonal
            v -= self.combined(self._vectors[:count] @ v)
            v /= norm(v) or 1
        self._vectors[count] = v
        self._images[count] = self.T.H @ (self.T @ v) if image is None else image
        vectors, grams = self._vectors[: count + 1], np.pad(self._grams, ((0, 0), (0, 1), (0, 1)))
        own = np.eye(count + 1)[-1] if self.penalty is None else vectors @ self._penalized(v)
        grams[:, -1] = grams[:, :, -1] = vectors @ self._images[count], own
        self._grams = grams
        self._along, self._last = np.append(self._along, v @ self._target), np.append(y, 0)

    def projection(self) -> Projection:
        squares, right = self._eigenpairs()
        kept = squares > 0
        values, right = np.sqrt(squares[kept]), right[:, kept]
        projections = self._along @ right / values
        remainder = max(norm(self.start) ** 2 - norm(projections) ** 2, 0)
        return Projection(values, right, projections, remainder)

    def combined(self, coefficients: Array) -> Array:
        """Σ coefficients[j] vⱼ."""
        return np.asarray(coefficients @ self._vectors[: len(coefficients)])

    def _penalized(self, z: Array) -> Array:
        return z if self.penalty is None else np.asarray(self.penalty.H @ (self.penalty @ z))

    def _eigenpairs(self) -> tuple[Array, Array]:
        """Of T*T against B*B, with vectors of the penalty 1. What B misses gets a huge value."""
        seen, penalized = self._grams
        if self.penalty is None or not len(seen):
            squares, right = np.linalg.eigh(seen)
            return squares * (squares > 16 * EPSILON * squares.max(initial=0)), right
        unit = np.trace(seen) / (np.trace(penalized) or 1)
        sums, turn = np.linalg.eigh(seen + unit * penalized)
        turn = turn / np.sqrt(sums.clip(EPSILON * sums[-1]))
        shares, right = np.linalg.eigh(turn.T @ seen @ turn)
        rest = (1 - shares).clip(1e-12) / unit
        return shares * (shares > 16 * EPSILON) / rest, turn @ right / np.sqrt(rest)

    def _solutions(self, alphas: Array) -> Array:
        squares, right = self._eigenpairs()
        return np.asarray(right * (self._along @ right) @ (1 / np.add.outer(squares, alphas)))

    def _restart(self, alpha: float, y: Array) -> Array:
        """Keep the solutions at α, around it and above it, and the one before. Gives y anew."""
        alphas = alpha * 4.0 ** np.array([0, -1, -0.5, 0.5, 1, 2, 3, 5, 7, 10])
        kept = np.linalg.qr(np.column_stack([self._solutions(alphas), self._last]))[0].T
        for rows in (self._vectors, self._images):
            rows[: len(kept)] = kept @ rows
        self._grams, self._along = kept @ self._grams @ kept.T, kept @ self._along
        return np.asarray(kept @ y)
