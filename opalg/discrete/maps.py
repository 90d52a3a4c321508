"""Matrices that are held by what they do, as SciPy `LinearOperator`s.

SciPy adds, scales and composes them. What is here keeps a structure that it does not know.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import scipy
from scipy.sparse.linalg import LinearOperator

from opalg.arrays import Array, split_by
from opalg.caching import cached_property
from opalg.discrete.linalg import adjoint_of

Action = Callable[[Array], Array]


class Map(LinearOperator):
    """`forward` multiplies a block of columns by the matrix, and `backward` by its adjoint."""

    def __init__(
        self, shape: tuple[int, int], dtype: Any, forward: Action, backward: Action
    ) -> None:
        super().__init__(np.result_type(dtype, float), shape)  # type: ignore[call-arg]
        self.forward, self.backward = forward, backward

    def _matmat(self, x: Array) -> Array:
        return self.forward(x)

    def __matmul__(self, other: Any) -> Any:
        if type(other) is not np.ndarray or other.shape[:1] != self.shape[1:]:
            return super().__matmul__(other)
        # SciPy's checks take longer than many a product does.
        return self.forward(other) if other.ndim > 1 else self.forward(other[:, np.newaxis])[:, 0]

    def _adjoint(self) -> "Map":
        return Map(self.shape[::-1], self.dtype, self.backward, self.forward)


def as_map(matrix: Any) -> Any:
    """A dense or a sparse array as a map. A map stays as it is."""
    if isinstance(matrix, LinearOperator):
        return matrix
    return Map(matrix.shape, matrix.dtype, matrix.__matmul__, partial(_by_adjoint, matrix))


def as_dense(matrix: Any) -> Array:
    """The entries of a map, from as few products as will do. An array stays as it is."""
    if not isinstance(matrix, LinearOperator):
        return np.asarray(matrix)
    height, width = matrix.shape
    return adjoint_of(matrix.H @ np.eye(height)) if height < width else matrix @ np.eye(width)


def diagonal(values: Array) -> Map:
    """The diagonal matrix of `values`."""
    column = values[:, np.newaxis]
    if np.isrealobj(values) and (values == 1).all():
        return Map((len(values),) * 2, float, np.asarray, np.asarray)
    return Map((len(values),) * 2, values.dtype, column.__mul__, column.conj().__mul__)


def added(terms: Sequence[Any]) -> Map:
    """A sum of any number of maps. SciPy's would nest them, and so recurse."""

    def apply(parts: Sequence[Any], x: Array) -> Array:
        return np.asarray(sum(part @ x for part in parts))

    adjoints, dtype = [term.H for term in terms], np.result_type(*{term.dtype for term in terms})
    return Map(terms[0].shape, dtype, partial(apply, terms), partial(apply, adjoints))


def chained(factors: Sequence[Any]) -> Map:
    """A product of any number of maps."""

    def apply(parts: Sequence[Any], x: Array) -> Array:
        for part in parts:
            x = part @ x
        return x

    shape, dtypes = (factors[0].shape[0], factors[-1].shape[1]), {A.dtype for A in factors}
    forward, backward = partial(apply, factors[::-1]), partial(apply, [A.H for A in factors])
    return Map(shape, np.result_type(*dtypes), forward, backward)


def blockwise(rows: Sequence[Sequence[Any]]) -> Any:
    """A matrix of maps."""
    if len(rows) == len(rows[0]) == 1:
        return rows[0][0]
    heights, widths = [row[0].shape[0] for row in rows], [entry.shape[1] for entry in rows[0]]
    columns = [[entry.H for entry in column] for column in zip(*rows, strict=True)]

    def apply(entries: Sequence[Sequence[Any]], sizes: list[int], x: Array) -> Array:
        parts = split_by(x, sizes)
        images = [sum(A @ part for A, part in zip(row, parts, strict=True)) for row in entries]
        return np.concatenate(images)

    dtype = np.result_type(*(entry.dtype for row in rows for entry in row))
    forward, backward = partial(apply, rows, widths), partial(apply, columns, heights)
    return Map((sum(heights), sum(widths)), dtype, forward, backward)


def kronecker(factors: Sequence[Any]) -> Map:
    """The Kronecker product of arrays or maps."""
    maps = list(map(as_map, factors))

    def apply(axes: Sequence[Any], x: Array) -> Array:
        count = x.shape[1]
        for factor in axes:  # each acts on the first axis, which then goes last
            x = (factor @ x.reshape(factor.shape[1], -1)).T
        return x.reshape(count, -1).T

    height, width = (math.prod(factor.shape[side] for factor in maps) for side in (0, 1))
    dtype = np.result_type(*(factor.dtype for factor in maps))
    return Map((height, width), dtype, partial(apply, maps), partial(apply, [A.H for A in maps]))


def row_by_row(factors: Sequence[Array]) -> Map:
    """The matrix whose i-th row is the Kronecker product of the i-th rows of the factors."""
    first, *rest = factors
    tail = face_splitting(rest)

    def forward(x: Array) -> Array:
        partly = (first @ x.reshape(first.shape[1], -1)).reshape(*tail.shape, -1)
        return np.asarray(np.einsum("nj,njc->nc", tail, partly))

    def backward(y: Array) -> Array:
        spread = (tail.conj()[..., np.newaxis] * y[:, np.newaxis]).reshape(len(y), -1)
        return np.asarray(adjoint_of(first) @ spread).reshape(-1, y.shape[1])

    shape = (len(first), first.shape[1] * tail.shape[1])
    return Map(shape, np.result_type(*factors), forward, backward)


def face_splitting(factors: Sequence[Array]) -> Array:
    """The entries of `row_by_row`."""
    table = factors[0]
    for factor in factors[1:]:
        table = (table[:, :, np.newaxis] * factor[:, np.newaxis]).reshape(len(table), -1)
    return table


class Circulant(Map):
    """A convolution by FFT, from an array of the shape `source` to one of the shape `target`.

    `column` is the response at each lag, with negative lags at its far end. Its last two axes
    are the block that each lag holds.
    """

    def __init__(self, column: Array, target: Sequence[int], source: Sequence[int]) -> None:
        *self.lengths, height, width = column.shape
        self.axes, self.is_real = range(len(self.lengths)), np.isrealobj(column)
        self.column = column if [*target] == [*source] == self.lengths else None
        self.symbol = self._transform(column)
        super().__init__(
            (math.prod(target) * height, math.prod(source) * width),
            column.dtype,
            partial(self._apply, source, target, False),
            partial(self._apply, target, source, True),
        )

    @cached_property
    def _adjoint_symbol(self) -> Array:
        return self.symbol.conj().swapaxes(-1, -2)

    def _transform(self, x: Array) -> Array:
        return (scipy.fft.rfftn if self.is_real else scipy.fft.fftn)(x, self.lengths, self.axes)

    def _apply(self, source: Sequence[int], target: Sequence[int], back: bool, x: Array) -> Array:
        if self.is_real and np.iscomplexobj(x):
            real, imaginary = (self._apply(source, target, back, part) for part in (x.real, x.imag))
            return real + 1j * imaginary
        spectrum = self._transform(x.reshape(*source, -1, x.shape[1]))
        symbol = self._adjoint_symbol if back else self.symbol
        spectrum = symbol * spectrum if symbol.shape[-2:] == (1, 1) else symbol @ spectrum
        inverse = scipy.fft.irfftn if self.is_real else scipy.fft.ifftn
        y = inverse(spectrum, self.lengths, self.axes, overwrite_x=True)
        return y[tuple(map(slice, target))].reshape(-1, x.shape[1])


def toeplitz(
    table: Array, target: Sequence[int], source: Sequence[int], starts: Sequence[int]
) -> Circulant:
    """The convolution whose `table` runs along each axis from the lag in `starts`.

    A response that dies away needs less padding, and so a shorter transform.
    """
    sizes = np.abs(table)
    matters, rows, places, lengths = sizes >= 1e-18 * sizes.max(), [], [], []
    for axis, (height, width, start) in enumerate(zip(target, source, starts, strict=True)):
        others = tuple(np.delete(np.arange(table.ndim), axis))
        used = np.flatnonzero(matters.any(axis=others))
        rows.append(np.arange(used[0], used[-1] + 1))
        places.append(lags := rows[-1] + start)
        reach = max(height - min(lags[0], 0), width + max(lags[-1], 0))
        lengths.append(scipy.fft.next_fast_len(reach, real=True))
    column = np.zeros((*lengths, *table.shape[-2:]), table.dtype)
    column[np.ix_(*places)] = table[np.ix_(*rows)]
    return Circulant(column, target, source)


def _by_adjoint(matrix: Any, y: Array) -> Array:
    return np.asarray((matrix.T @ y.conj()).conj())
