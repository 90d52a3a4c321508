"""Columns of data as users hold them: lists, arrays, and pandas or Polars series and frames."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from opalg.arrays import Array, as_array
from opalg.chunks import Chunks, Rows, by_rows, is_dask
from opalg.errors import DataError, LimitError

_MOST_LEVELS = 200
_FEW_CODES = 10


class Column(NamedTuple):
    """A categorical column has `levels`, and its `values` are indices into those.

    Where Dask holds the rows, as `chunks`, the values are a sample that includes the extremes.
    That is enough to lay out bins and bases, and sums are then taken over `whole`.
    """

    name: str
    values: Array
    levels: tuple[Any, ...] = ()
    chunks: Chunks | None = None

    @property
    def whole(self) -> Rows:
        return self.chunks or self.values

    @property
    def rows(self) -> int:
        return len(self.whole)

    def coded(self) -> list["Column"]:
        """Itself; or an indicator for each level but the first."""
        pairs = list(enumerate(self.levels))[1:]
        return [self._indicator(*pair) for pair in pairs] if self.levels else [self]

    def _indicator(self, index: int, level: Any) -> "Column":
        def test(values: Array) -> Array:
            return np.asarray(values == index, float)

        chunks = self.chunks and by_rows(test, self.chunks)
        return Column(f"{self.name}[{level}]", test(self.values), chunks=chunks)


def columns_of(data: Any, what: str, rows: int | None = None) -> list[Column]:
    """The columns of a frame, a dict, a table with a row for each case, or a list of columns."""
    if isinstance(data, Mapping) or (hasattr(data, "columns") and getattr(data, "ndim", 2) > 1):
        keys = getattr(data, "columns", data)
        named = [(key if isinstance(key, str) else f"{what}[{key}]", data[key]) for key in keys]
    else:
        own = _listed(data, what, rows)
        named = [(f"{what}{i + 1}" if len(own) > 1 else what, x) for i, x in enumerate(own)]
    found = [_column(values, name) for name, values in named]
    if not found:
        raise DataError(f"{what} has no columns")
    for column in found:
        if column.rows != (rows := rows or column.rows):
            raise DataError(f"{column.name} has {column.rows} rows, and the rest {rows}")
    return found


def column_of(data: Any, what: str, rows: int | None = None, least: int = 1) -> Column:
    """One column of numbers, with at least that many rows."""
    first, *others = columns_of(data, what, rows)
    if others or first.levels:
        raise DataError(f"{what} must be one column of numbers")
    if len(first.values) < least:
        raise DataError(
            f"{first.name} has {len(first.values)} rows, and at least {least} are needed"
        )
    return first


def regressors_of(x: Any, rows: int) -> list[Column]:
    found = columns_of(x, "x", rows)
    if len(found) > 2 or (len(found) == 2 and any(own.levels for own in found)):
        raise DataError("x must be one column, or two of numbers; iv takes more as controls")
    return found


def coded(columns: Sequence[Column]) -> list[Column]:
    """With indicators in the place of the categorical ones."""
    return [own for column in columns for own in column.coded()]


def table_of(columns: Sequence[Column]) -> Array:
    return np.column_stack([own.values for own in columns])


def whole_table(columns: Sequence[Column]) -> Rows:
    """The same with all the rows, where Dask holds them."""
    wholes, like = (own.whole for own in columns), np.empty((0, len(columns)))
    table: Rows = by_rows(lambda *parts: np.column_stack(parts), *wholes, like=like)
    return table


def require_varying(*columns: Column) -> None:
    for column in columns:
        if np.ptp(column.values) <= 1e-14 * np.abs(column.values).max():
            raise DataError(f"{column.name} is constant, so there is nothing to estimate from it")


def require_aligned(*given: Any) -> None:
    """Rows are matched by position, which must not contradict the indexes of pandas."""
    flat = [own for data in given for own in (data if _holds_series(data) else [data])]
    tables = [own.values() if isinstance(own, Mapping) else [own] for own in flat]
    if len({is_dask(own) for table in tables for own in table if own is not None}) > 1:
        raise DataError("Dask holds some of the columns; give all of them in Dask, or none")
    indexes = [own.index for own in flat if hasattr(getattr(own, "index", None), "equals")]
    for index in indexes[1:]:
        if not index.equals(indexes[0]) and index.sort_values().equals(indexes[0].sort_values()):
            raise DataError(
                "the columns have the same index in different orders; take them from one frame"
            )


def _holds_series(data: Any) -> bool:
    return isinstance(data, list | tuple) and len(data) > 0 and np.ndim(data[0]) > 0


def _listed(data: Any, what: str, rows: int | None) -> list[Any]:
    if _holds_series(data) and is_dask(data[0]):
        return list(data)
    if _holds_series(data) and (len(data) != rows or hasattr(data[0], "name")):
        return (
            list(data)
            if len(data[0]) == (rows or len(data[0])) and len(data[0]) > 1
            else _table(data, what)
        )
    return [data] if not _holds_series(data) and np.ndim(data) < 2 else _table(data, what)


def _table(data: Any, what: str) -> list[Any]:
    table = data if isinstance(data, np.ndarray) or is_dask(data) else np.array(data, dtype=object)
    if table.ndim != 2:
        raise DataError(f"{what} must be one column, or a table with a row for each case")
    return list(table.T)


def _column(data: Any, name: str) -> Column:
    name = own if isinstance(own := getattr(data, "name", None), str) and own else name
    if is_dask(data) and (found := _held_column(data, name)):
        return found
    raw = np.asarray(data, dtype=object if isinstance(data, list | tuple) else None)
    if raw.ndim != 1:
        raise DataError(f"{name} must be a column of values, not {data!r:.40}")
    is_text = raw.dtype.kind in "US" or (
        raw.dtype == object and any(isinstance(x, str) for x in raw[:50])
    )
    is_declared = str(getattr(data, "dtype", "")).lower().startswith(("categor", "enum"))
    if not (is_text or is_declared):
        return Column(name, as_array(data, name, real=True))
    import pandas as pd

    codes, levels = pd.factorize(raw, sort=True)
    as_array(np.where(codes < 0, np.nan, 0), name)  # which reports the missing ones
    if not is_declared:
        _refuse_stray_text(levels, name)
    return Column(name, codes.astype(float), _few(levels.tolist(), name))


def _refuse_stray_text(levels: Array, name: str) -> None:
    """One word such as "n/a" makes a reader of files take a whole column of numbers for text."""
    import pandas as pd

    numeric = pd.notna(pd.to_numeric(levels, errors="coerce"))
    is_mixed = not all(isinstance(own, str) for own in levels)
    are_codes = not is_mixed and all(own.isdigit() for own in levels)
    if is_mixed or (not are_codes and numeric.sum() > _FEW_CODES and numeric.mean() > 0.8):
        raise DataError(
            f"{name} holds numbers, and text such as {levels[numeric.argmin()]!r}; "
            "convert it with pandas.to_numeric, or give it the dtype 'category'"
        )


def _held_column(data: Any, name: str) -> Column | None:
    levels: tuple[Any, ...] = ()
    if data.dtype.kind in "OUS" and hasattr(data, "unique"):
        levels = _few(sorted(data.dropna().unique().compute()), name)
        codes = {level: float(index) for index, level in enumerate(levels)}
        data = data.astype(object).map(codes, meta=(name, float))
    chunks = Chunks.of(data, name)
    if chunks is None or chunks.ndim != 1:
        return None
    return Column(name, as_array(chunks.sample, name, real=True), levels, chunks)


def _few(levels: list[Any], name: str) -> tuple[Any, ...]:
    if len(levels) > _MOST_LEVELS:
        raise LimitError(f"{name} has {len(levels)} categories, and the limit is {_MOST_LEVELS}")
    return tuple(levels)
