"""A curve's values at the rows of a sample."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy

from opalg.algebra.constructors import evaluation, matrix
from opalg.algebra.operators import Operator
from opalg.arrays import Array, blocks
from opalg.chunks import Chunks, Rows, by_rows
from opalg.discrete.maps import face_splitting
from opalg.models.bins import spread_over
from opalg.models.columns import Column, whole_table
from opalg.spaces import Finite, Points, Space, grid_points

_NODES = {1: 100, 2: 16}  # along each axis, by the number of axes


def locations(columns: Sequence[Column]) -> Array:
    return columns[0].values if len(columns) == 1 else np.column_stack([c.values for c in columns])


def all_locations(columns: Sequence[Column]) -> Rows:
    return columns[0].whole if len(columns) == 1 else whole_table(columns)


def reader(space: Space, at: Any) -> Operator:
    """The values at these locations; in a finite space, at these indices."""
    if not isinstance(space, Finite):
        return evaluation(space, at, name="E")
    if isinstance(at, Chunks):
        levels, like = np.arange(space.size), np.empty((0, space.size))
        return matrix(by_rows(lambda own: 1.0 * (own[:, None] == levels), at, like=like), space)
    picks = scipy.sparse.eye_array(space.size, format="csr")[at.astype(int)]
    return matrix(picks, space, Points(at), name="E")


class Interpolation:
    """A smooth curve at many rows, as the cubic spline through its values at a few `nodes`.

    A column with few distinct values has those as its nodes.
    """

    def __init__(self, at: Array) -> None:
        columns = np.atleast_2d(at.T)
        count, axes = _NODES[len(columns)], []
        for values in columns:
            distinct = np.unique(values)
            axes.append(
                distinct
                if len(distinct) <= count
                else spread_over(values, distinct[0], distinct[-1], count)
            )
        self._splines = [
            scipy.interpolate.make_interp_spline(own, np.eye(len(own)), min(3, len(own) - 1))
            for own in axes
        ]
        self._to_coefficients = np.ones((1, 1))
        for spline in self._splines:
            self._to_coefficients = np.kron(self._to_coefficients, spline.c)
        self.nodes = axes[0] if len(axes) == 1 else grid_points(axes)

    def weighted_sums(self, at: Array, weights: Array) -> Array:
        """The matrix from the values at the nodes to Σᵢ weightsᵢⱼ f(rowᵢ), for each column j."""
        columns, total = np.atleast_2d(at.T), np.zeros((len(self.nodes), weights.shape[1]))
        for block in blocks(len(weights), 20_000):
            first, *others = (
                scipy.interpolate.BSpline.design_matrix(own[block], spline.t, spline.k, True)
                for own, spline in zip(columns, self._splines, strict=True)
            )
            own = (
                face_splitting([*(table.toarray() for table in others), weights[block]])
                if others
                else weights[block]
            )
            total = total + (first.T @ own).reshape(-1, weights.shape[1])
        return np.asarray(np.transpose(total) @ self._to_coefficients)

    def through(self, values: Array) -> Callable[[Array], Array]:
        """The curve with these values at the nodes."""
        sizes = [len(spline.c) for spline in self._splines]
        coefficients = self._to_coefficients @ values
        knots, degrees = zip(*((spline.t, spline.k) for spline in self._splines), strict=True)
        spline: Any = scipy.interpolate.NdBSpline(knots, coefficients.reshape(sizes), degrees)
        return lambda at: np.asarray(spline(at.reshape(len(at), -1)))
