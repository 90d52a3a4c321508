"""Rows that Dask holds. They are worked on a block at a time, and never gathered."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from opalg.arrays import Array, as_array, blocks, scattered
from opalg.caching import cached_property
from opalg.errors import DataError

T = TypeVar("T")

_FEW_ROWS = 10_000  # so few are simply computed
_SAMPLED_ROWS = 1 << 17
_BLOCK_ENTRIES = 1 << 20
_JOINED_AT_ONCE = 8


@dataclass(frozen=True)
class Chunks:
    """A Dask array with a row for each reading. `what` names it in errors."""

    token: str
    array: Any = field(compare=False)
    what: str = field(compare=False)

    @staticmethod
    def of(data: Any, what: str) -> "Chunks | None":
        """None unless `data` is a Dask array, series or frame with many rows."""
        if isinstance(data, Chunks):
            return data
        if not is_dask(data) or not getattr(data, "ndim", 0):
            return None
        array = data.to_dask_array(lengths=True) if hasattr(data, "to_dask_array") else data
        if np.isnan(array.size):
            array = array.copy().compute_chunk_sizes()
        return Chunks(array.name, array, what) if len(array) > _FEW_ROWS else None

    def __len__(self) -> int:
        return len(self.array)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.array.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @cached_property
    def sample(self) -> Array:
        """The rows at some fixed positions. Each column's extremes replace those of its sample."""
        import dask

        count, (parts,) = len(self), _blocks([self])
        starts = np.cumsum([0, *_sizes([self])])
        picked = np.unique((scattered(_SAMPLED_ROWS) * count).astype(int))
        picked = picked if count > _SAMPLED_ROWS else np.arange(count)
        rows = np.split(picked, np.searchsorted(picked, starts[1:-1]))
        tasks = map(dask.delayed(_sampled), parts, map(np.subtract, rows, starts))
        some, lows, highs = map(np.concatenate, zip(*dask.compute(*tasks), strict=True))
        table, columns = some.reshape(len(some), -1), np.arange(lows.shape[1])
        table[table.argmin(axis=0), columns] = lows.min(axis=0)
        table[table.argmax(axis=0), columns] = highs.max(axis=0)
        return as_array(some, self.what)

    @property
    def head(self) -> Array:
        """The first two rows."""
        return as_array(self[:2].array.compute(), self.what)

    def __getitem__(self, index: Any) -> "Chunks":
        return _held(self.array[index], self.what)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(as_array(self.array.compute(), self.what), dtype)

    def __rmul__(self, factor: float) -> "Chunks":
        return _held(factor * self.array, self.what)

    __array_ufunc__ = None


Rows = Array | Chunks


def is_dask(data: object) -> bool:
    return type(data).__module__.startswith("dask")


def sample_of(rows: Rows) -> Array:
    """All of the rows, or a sample of those that Dask holds."""
    return rows.sample if isinstance(rows, Chunks) else rows


def beside(model: Chunks, data: Any, what: str) -> Chunks:
    """A value for each row of `model`, from a number, a column in memory, or one in Dask."""
    import dask.array

    if found := Chunks.of(data, what):
        array = found.array
    elif (given := as_array(data, what)).ndim:
        array = dask.array.from_array(given, _BLOCK_ENTRIES, name=False)
    else:
        array = dask.array.full(len(model), given, chunks=model.array.chunks[:1])
    if array.shape not in ((len(model),), (len(model), 1)):
        raise DataError(f"{what}: expected {len(model)} values, got shape {array.shape}")
    return _held(array[:, 0] if array.ndim > 1 else array, what)


def by_rows(function: Callable[..., Array], *columns: Rows, like: Array | None = None) -> Any:
    """`function(*columns)`, where each row of it needs only that row of each column.

    For Dask it is lazy, and has the type and the width of `like`, by default one real number.
    """
    held = [own for own in columns if isinstance(own, Chunks)]
    if not held:
        return function(*columns)
    import dask.array

    like = np.empty(0) if like is None else like
    tasks = map(dask.delayed(function, pure=False), *_blocks(held))
    parts = [
        dask.array.from_delayed(task, (size, *like.shape[1:]), like.dtype)
        for task, size in zip(tasks, _sizes(held), strict=True)
    ]
    return _held(dask.array.concatenate(parts), held[0].what)


def reduced(function: Callable[..., T], join: Callable[[Sequence[T]], T], *columns: Rows) -> T:
    """`function(*columns)`; for Dask, its results for each block, joined a few at a time."""
    held = [own for own in columns if isinstance(own, Chunks)]
    if not held:
        return function(*columns)
    import dask

    tasks = list(map(dask.delayed(function, pure=False), *_blocks(held)))
    while len(tasks) > 1:
        tasks = [dask.delayed(join)(tasks[few]) for few in blocks(len(tasks), _JOINED_AT_ONCE)]
    found: T = tasks[0].compute()
    return found


def summed(function: Callable[..., Sequence[Any]], *columns: Rows) -> Sequence[Any]:
    """Several sums over the rows."""
    return reduced(function, _added, *columns)


def _added(parts: Sequence[Sequence[Any]]) -> Sequence[Any]:
    return [sum(terms) for terms in zip(*parts, strict=True)]


def _held(array: Any, what: str) -> Chunks:
    return Chunks(array.name, array, what)


def _sizes(columns: Sequence[Chunks]) -> tuple[int, ...]:
    """Those of the first column's blocks, unless they are too large to work on, or empty."""
    if len(counts := {len(column) for column in columns}) > 1:
        raise DataError(f"the columns that Dask holds differ in length: {sorted(counts)}")
    own: tuple[int, ...] = columns[0].array.chunks[0]
    most = _BLOCK_ENTRIES // max(column.array.size // len(column) for column in columns)
    if min(own) > 0 and _FEW_ROWS / 10 <= max(own) <= 2 * most:
        return own
    return tuple(rows.stop - rows.start for rows in blocks(len(columns[0]), most))


def _blocks(columns: Sequence[Chunks]) -> list[list[Any]]:
    """For each column, the tasks that give its blocks as clean arrays."""
    import dask

    sizes, found = _sizes(columns), []
    for own in columns:
        parts = own.array.rechunk((sizes, *own.shape[1:])).to_delayed(optimize_graph=False).ravel()
        ends = np.cumsum(sizes).tolist()
        names = (
            f"{own.what}, from row {end - size}" for end, size in zip(ends, sizes, strict=True)
        )
        found.append(list(map(dask.delayed(as_array), parts, names)))
    return found


def _sampled(block: Array, rows: Array) -> tuple[Array, Array, Array]:
    table = block.reshape(len(block), -1)
    return block[rows], table.min(axis=0, keepdims=True), table.max(axis=0, keepdims=True)
