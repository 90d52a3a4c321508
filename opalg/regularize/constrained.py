"""Tikhonov's minimum under bounds: two solvers of the quadratic program."""

from dataclasses import dataclass

import numpy as np
import scipy

from opalg.arrays import Array
from opalg.discrete.linalg import norm
from opalg.errors import ConvergenceError

_MAX_STEPS = 200


@dataclass(frozen=True)
class Nodes:
    """Bounded values at nodes: clip(table @ c, low, high), for a vector c of multipliers."""

    table: Array
    weights: Array
    low: Array
    high: Array

    @staticmethod
    def join(parts: list["Nodes"]) -> "Nodes":
        return Nodes(
            *map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True))
        )


def multipliers(nodes: Nodes, data: Array, alpha: float, start: Array | None = None) -> Array:
    """The dual solution c of min ‖Tz − y‖² + α‖z‖² within the bounds, with T* as `nodes.table`.

    The minimizer is z = clip(T*c), where αc + Tz = y. That equation has only as many unknowns
    as T has rank, however many nodes there are, and Newton's method ends on it exactly.
    """
    if start is not None:
        return _newton(nodes, data, alpha, start)
    c = np.zeros(len(data))
    # From a large α downward, each problem starts near its solution.
    largest = float(nodes.weights @ nodes.table[:, 0] ** 2)
    stages = max(int(np.log(max(largest, alpha) / alpha) / np.log(30)), 0)
    for stage in range(stages, -1, -1):
        c = _newton(nodes, data, alpha * 30**stage, c)
    return c


def _newton(nodes: Nodes, data: Array, alpha: float, c: Array) -> Array:
    table, weights, low, high = vars(nodes).values()
    roots, ridge = np.sqrt(weights)[:, np.newaxis], np.sqrt(alpha) * np.eye(len(c))

    def slope(length: float, unclipped: Array, change: Array, step: Array) -> float:
        """The derivative of the convex dual objective along the step."""
        z = (unclipped + length * change).clip(low, high)
        return float(step @ (alpha * (c + length * step) - data) + (weights * change) @ z)

    for _ in range(_MAX_STEPS):
        unclipped = table @ c
        inside = (unclipped >= low) & (unclipped <= high)
        gradient = alpha * c + (weights * unclipped.clip(low, high)) @ table - data
        triangle = np.linalg.qr(np.vstack([roots[inside] * table[inside], ridge]), mode="r")
        step = -scipy.linalg.cho_solve((triangle, False), gradient, check_finite=False)
        change = table @ step
        arguments = (unclipped, change, step)
        moved = unclipped + change
        exact = (
            np.array_equal(moved.clip(low, high) == moved, inside)
            and not (
                ((moved < low) & (unclipped > high)) | ((moved > high) & (unclipped < low))
            ).any()
        )
        if exact or slope(0, *arguments) >= 0 or norm(step) <= 1e-14 * norm(c):
            return np.asarray(c + step) if exact else c
        overshoots = slope(1, *arguments) > 0
        length = scipy.optimize.brentq(slope, 0, 1, arguments, xtol=1e-14) if overshoots else 1
        c = c + length * step
    raise ConvergenceError("the bounded minimum was not found; try a larger alpha")


def nearest_feasible(values: Array, directions: Array, low: Array, high: Array) -> Array:
    """The shortest u for which `values + directions @ u` lies within the bounds.

    This is Lawson and Hanson's least-distance problem: one non-negative least squares.
    """
    normals, gaps = (
        np.vstack([directions, -directions]),
        np.concatenate([low - values, values - high]),
    )
    lengths = np.linalg.norm(normals, axis=1)
    kept = np.isfinite(gaps) & (lengths > 0)
    normals, gaps = normals[kept] / lengths[kept, np.newaxis], gaps[kept] / lengths[kept]
    if not (gaps > 0).any():
        return np.zeros(directions.shape[1])
    system = np.vstack([normals.T, gaps / gaps.max()])
    target = np.append(np.zeros(len(system) - 1), 1)
    active = scipy.optimize.nnls(system, target, maxiter=30 * len(gaps))[0] > 0
    # The active set is all that is taken: solving on it again keeps digits that the dual loses.
    return np.asarray(np.linalg.lstsq(normals[active], gaps[active])[0])
