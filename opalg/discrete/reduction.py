"""The block reduction: many readings become one small triangular system.

Rows are built, whitened and folded into a QR factor a block at a time, so time is linear in
their number and memory does not grow with it. A Gram matrix would be quicker still, but
would square the condition.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from opalg.algebra.operators import Operator
from opalg.arrays import Array, split_by
from opalg.chunks import reduced
from opalg.discrete.action import lower_vector
from opalg.discrete.condensation import Condensed
from opalg.discrete.linalg import triangle_of
from opalg.discrete.lowering import Lowering
from opalg.discrete.maps import Map
from opalg.discrete.noise import Deferred
from opalg.discrete.partitions import OnABlock, is_partitioned
from opalg.discrete.whitening import Independent, Whitener
from opalg.progress import progress

_FOLDED_AT_ONCE = 1 << 17  # entries

Data: TypeAlias = Array | Operator
"""Coordinates; or the fused column itself, where Dask holds the readings."""


@dataclass(frozen=True)
class Reduced:
    """A real least-squares problem with the residuals of the `count` numbers it stands for.

    `log_det` is that of the covariance of their noise, before it was whitened. `scatter` holds
    the squares that are left about piecewise polynomials far finer than any fit, and their count.
    """

    design: Array
    data: Array
    count: int
    log_det: float
    scatter: tuple[float, float] = (0.0, 0.0)

    @staticmethod
    def stack(parts: Sequence["Reduced"]) -> "Reduced":
        if len(parts) == 1:
            return parts[0]
        return Reduced(
            np.vstack([part.design for part in parts]),
            np.concatenate([part.data for part in parts]),
            sum(part.count for part in parts),
            sum(part.log_det for part in parts),
            tuple(np.sum([part.scatter for part in parts], axis=0)),
        )

    @staticmethod
    def fold(parts: Sequence["Reduced"]) -> "Reduced":
        """Stacked, and brought down to a triangle."""
        whole = Reduced.stack(parts)
        factor = triangle_of(np.column_stack([whole.design, whole.data]))
        return replace(whole, design=factor[:, :-1], data=factor[:, -1])

    def at_noise_level(self, level: float) -> "Reduced":
        """The same readings with `level` times the noise."""
        log_det = self.log_det + 2 * self.count * np.log(level)
        scatter = self.scatter[0] / level**2, self.scatter[1]
        return Reduced(self.design / level, self.data / level, self.count, log_det, scatter)


def lower_data(lowering: Lowering, column: Operator) -> Data:
    """The coordinates of an equation's data."""
    return column if is_partitioned(column.codomain) else lower_vector(lowering, column).coordinates


def reduce_readings(
    lowering: Lowering,
    operator: Operator,
    data: Data,
    whitener: Whitener,
    columns: Sequence[tuple[int, bool]],
    is_square: bool = True,
) -> Reduced:
    """Reduce `operator @ x = data`.

    `columns` gives the size of each part of x, and whether it is complex. A complex part
    becomes its real coordinates and then its imaginary ones, and a complex reading two readings.
    Unless it `is_square`, the last fold is left out, and a few times as many rows may remain.
    """
    if isinstance(data, Operator):
        assert isinstance(whitener, Deferred)
        work, held = OnABlock.of(partial(_of_a_block, lowering, operator, data, whitener, columns))
        return reduced(work, Reduced.fold, *held)
    width = sum(size * (1 + doubled) for size, doubled in columns) + 1
    pending, height, scatter, parts_per_reading = [], 0, np.zeros(2), 1
    for block, freedom in _whitened(lowering, operator, data, whitener):
        if freedom:
            scatter += abs(block[-1, -1]) ** 2, freedom
        block = with_imaginary_twins(block, [*columns, (1, False)])
        parts_per_reading = max(parts_per_reading, 1 + np.iscomplexobj(block))
        pending.append(real_rows(block, np.iscomplexobj(block)))
        if (height := height + len(pending[-1])) > max(8 * width, _FOLDED_AT_ONCE // width):
            pending, height = [triangle_of(np.concatenate(pending))], width
    factor = triangle_of(np.concatenate(pending)) if is_square else np.concatenate(pending)
    count, log_det = parts_per_reading * len(data), parts_per_reading * whitener.log_det
    return Reduced(
        factor[:, :-1], factor[:, -1], count, log_det, (scatter[0], scatter[1] * parts_per_reading)
    )


def _of_a_block(
    lowering: Lowering,
    operator: Operator,
    column: Operator,
    deferred: Deferred,
    columns: Sequence[tuple[int, bool]],
) -> Reduced:
    whitener = deferred.noise.whitener(lowering, deferred.alpha)
    found = reduce_readings(lowering, operator, lower_data(lowering, column), whitener, columns)
    lowering.kept.clear()  # it refers back, and would hold the block until the next collection
    return found


def row_by_reading(design: Array, data: Array, columns: Sequence[tuple[int, bool]]) -> Reduced:
    """The same with nothing folded: first all the real parts, and then any imaginary ones."""
    design = with_imaginary_twins(design, columns)
    doubled = np.iscomplexobj(design) or np.iscomplexobj(data)
    return Reduced(real_rows(design, doubled), real_rows(data, doubled), len(data) << doubled, 0)


def _whitened(
    lowering: Lowering, operator: Operator, data: Array, whitener: Whitener
) -> Iterator[tuple[Array, int]]:
    """Blocks of rows of the whitened [A | data], or as `Condensed` gives them."""
    groups = whitener.regroup(lowering.row_blocks(operator))
    if isinstance(whitener, Independent) and (condensed := Condensed.of(lowering, operator)):
        yield from condensed.whitened(data, whitener.std)
        groups = condensed.leftover()
    for rows in progress(groups, "blocks of readings"):
        yield whitener(np.column_stack([lowering.matrix(operator, rows), data[rows]]), rows), 0


def with_imaginary_twins(design: Array, columns: Sequence[tuple[int, bool]]) -> Array:
    sizes, is_complex = zip(*columns, strict=True)
    if not any(is_complex):
        return design
    return np.hstack([*map(with_imaginary_twin, split_by(design, sizes, 1), is_complex)])


def split_columns(array: Array, columns: Sequence[tuple[int, bool]]) -> list[Array]:
    """The last axis of a reduced design, or of a solution, cut into the parts of x."""
    return split_by(array, [size * (1 + doubled) for size, doubled in columns], axis=-1)


def with_imaginary_twin(matrix: Array, is_complex: bool) -> Array:
    """The map that takes real and then imaginary parts, where the argument is complex."""
    return np.hstack([matrix, 1j * matrix]) if is_complex else matrix


def real_rows(matrix: Array, is_complex: bool) -> Array:
    """The real rows and then the imaginary ones, where the values are complex."""
    return np.concatenate([matrix.real, matrix.imag]) if is_complex else matrix


def real_map(matrix: Array, is_complex: bool) -> Array:
    """The same map between real coordinates, where its argument and values are complex."""
    return real_rows(with_imaginary_twin(matrix, is_complex), is_complex)


def real_action(A: Any, from_complex: bool, to_complex: bool) -> Any:
    """The same `LinearOperator` between real coordinates."""

    def apply(B: Any, source: bool, target: bool, x: Array) -> Array:
        return real_rows(B @ complex_rows(x, source), target).real

    shape = (A.shape[0] * (1 + to_complex), A.shape[1] * (1 + from_complex))
    forward = partial(apply, A, from_complex, to_complex)
    return Map(shape, float, forward, partial(apply, A.H, to_complex, from_complex))


def complex_rows(matrix: Array, is_complex: bool) -> Array:
    """The inverse of `real_rows`."""
    half = len(matrix) // 2
    return matrix[:half] + 1j * matrix[half:] if is_complex else matrix
