"""Tikhonov's minimum under bounds: three solvers of the quadratic program."""

from typing import Any, NamedTuple

import numpy as np
import scipy

from opalg import interruptible
from opalg.arrays import Array
from opalg.discrete.lanczos import eigenpairs
from opalg.discrete.linalg import norm
from opalg.errors import ConvergenceError

_MAX_STEPS = 2000
_FAINT = 1e-3
_MAX_DESCENT_STEPS = 20_000


class Nodes(NamedTuple):
    """Bounded values at nodes: clip(table @ c, low, high), for a vector c of multipliers."""

    table: Array
    weights: Array
    low: Array
    high: Array

    @staticmethod
    def join(parts: list["Nodes"]) -> "Nodes":
        return Nodes(*map(np.concatenate, zip(*parts, strict=True)))


def multipliers(
    nodes: Nodes, data: Array, alpha: float, tol: float, start: Array | None = None
) -> Array:
    """The dual solution c of min ‖Tz − y‖² + α‖z‖² within the bounds, with T* as `nodes.table`.

    The minimizer is z = clip(T*c), where αc + Tz = y. That equation has only as many unknowns
    as T has rank, however many nodes there are. Newton's method solves it until z is within `tol`.
    """
    if start is None:
        # From a large α downward, each problem starts near its solution.
        start, larger = np.zeros(len(data)), float(nodes.weights @ nodes.table[:, 0] ** 2)
        while (larger := larger / 30) > alpha:
            start = _newton(nodes, data, larger, 1e-3, start)
    return _newton(nodes, data, alpha, tol, start)


def _newton(nodes: Nodes, data: Array, alpha: float, tol: float, c: Array) -> Array:
    table, weights, low, high = nodes
    # Columns come in falling order. Those that are faint against α add little to the Hessian.
    squares = np.einsum("i,ij,ij->j", weights, table, table)
    count = max(int((np.cumsum(squares[::-1]) > _FAINT * alpha).sum()), 1)
    roots, ridge = np.sqrt(weights), np.sqrt(alpha) * np.eye(count)
    inexact = np.sqrt(squares[count:].max(initial=0) / alpha)

    def slope(length: float, unclipped: Array, change: Array, step: Array) -> float:
        """The derivative of the convex dual objective along the step."""
        z = (unclipped + length * change).clip(low, high)
        return float(step @ (alpha * (c + length * step) - data) + (weights * change) @ z)

    for _ in range(_MAX_STEPS):
        unclipped = table @ c
        z = unclipped.clip(low, high)
        inside = z == unclipped
        hessian_root = np.vstack([roots[inside, np.newaxis] * table[inside, :count], ridge])
        triangle = interruptible.qr(hessian_root, mode="r")
        gradient = alpha * c + (weights * z) @ table - data
        leading = scipy.linalg.cho_solve((triangle, False), gradient[:count], check_finite=False)
        step = -np.append(leading, gradient[count:] / alpha)
        change = table @ step
        along = (unclipped, change, step)
        # What the full step would leave: how far the clipping is from the linear model of it.
        surprise = (unclipped + change).clip(low, high) - (z + change * inside)
        left = norm(roots * surprise) + inexact * norm(roots * change * inside)
        if left <= tol * norm(roots * (z + change * inside)):
            return np.asarray(c + step)
        if slope(0, *along) >= 0:  # rounding
            return c
        length = scipy.optimize.brentq(slope, 0, 1, along, 1e-14) if slope(1, *along) > 0 else 1
        c = c + length * step
    raise ConvergenceError("the bounded minimum was not found; try a larger alpha")


class Polytope:
    """The u for which `values + directions @ u` lies within the bounds, for any `values`."""

    def __init__(self, directions: Array, low: Array, high: Array) -> None:
        limits, lengths = (
            np.concatenate([low, -high]),
            np.tile(np.linalg.norm(directions, axis=1), 2),
        )
        kept = np.flatnonzero(np.isfinite(limits) & (lengths > 0))
        self._nodes, self._scales = (
            kept % len(low),
            np.where(kept < len(low), 1, -1) / lengths[kept],
        )
        self._limits = limits[kept] / lengths[kept]
        self._normals = directions[self._nodes] * self._scales[:, np.newaxis]

    def nearest(self, values: Array) -> tuple[Array, Array]:
        """The shortest such u, and the values that it holds at a bound.

        This is Lawson and Hanson's least-distance problem: one non-negative least squares.
        """
        normals, gaps = self._normals, self._limits - values[self._nodes] * self._scales
        if not (gaps > 0).any():
            return np.zeros(normals.shape[1]), np.empty(0, dtype=int)
        # Only bounds that are near take part, until the point is found to pass another.
        near = gaps > -gaps.max() / 2
        while True:
            shift, active = _least_distance(normals[near], gaps[near])
            if not (passed := ~near & (normals @ shift < gaps)).any():
                return shift, np.unique(self._nodes[near][active])
            near |= passed | (normals @ shift < gaps + gaps.max() / 2)


def _least_distance(normals: Array, gaps: Array) -> tuple[Array, Array]:
    system = np.vstack([normals.T, gaps / gaps.max()])
    target = np.append(np.zeros(len(system) - 1), 1)
    active = scipy.optimize.nnls(system, target, maxiter=30 * len(gaps) + 100)[0] > 0
    # The active set is all that is taken: solving on it again keeps digits that the dual loses.
    return np.linalg.lstsq(normals[active], gaps[active])[0], active


def accelerated_descent(
    hessian: Any, target: Array, low: Array, high: Array, x: Array, tol: float
) -> tuple[Array, float]:
    """The minimum of ½⟨x, Hx⟩ − ⟨target, x⟩ within the bounds, from `x`, and its error.

    This is projected gradient descent with Nesterov's momentum, which is dropped whenever it leads
    uphill. The error is the change over the last third of the steps.
    """
    length = 1 / (1.1 * eigenpairs(hessian, 1, 0.05).values[0] or 1)
    ahead, before, momentum, check = x, x, 1.0, 24
    for step in range(1, _MAX_DESCENT_STEPS):
        new = (ahead - length * (hessian @ ahead - target)).clip(low, high)
        if (ahead - new) @ (new - x) > 0:
            momentum = 1.0
        last, momentum = momentum, (1 + np.sqrt(1 + 4 * momentum**2)) / 2
        x, ahead = new, new + (last - 1) / momentum * (new - x)
        if step == check:
            if (error := norm(x - before) / (norm(x) or 1)) <= tol:
                return x, error
            before, check = x, round(1.5 * check)
    raise ConvergenceError("the bounded minimum was not found; try a larger alpha or tol")
