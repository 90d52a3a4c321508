"""Columns of data as users hold them: lists, arrays, and pandas or Polars series and frames."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from opalg.arrays import Array, as_array
from opalg.errors import DataError, LimitError

_MOST_LEVELS = 200


class Column(NamedTuple):
    """A categorical column has `levels`, and its `values` are indices into those."""

    name: str
    values: Array
    levels: tuple[Any, ...] = ()

    def coded(self) -> list["Column"]:
        """Itself; or an indicator for each level but the first."""
        pairs = list(enumerate(self.levels))[1:]
        dummies = [Column(f"{self.name}[{level}]", 1.0 * (self.values == i)) for i, level in pairs]
        return dummies if self.levels else [self]


def columns_of(data: Any, what: str, rows: int | None = None) -> list[Column]:
    """The columns of a frame, a dict, a table with a row for each case, or a list of columns."""
    if isinstance(data, Mapping) or hasattr(data, "columns"):
        named = [(str(key), data[key]) for key in getattr(data, "columns", data)]
    else:
        own = _listed(data, what, rows)
        named = [(f"{what}{i + 1}" if len(own) > 1 else what, x) for i, x in enumerate(own)]
    found = [_column(values, name) for name, values in named]
    if not found:
        raise DataError(f"{what} has no columns")
    for column in found:
        if len(column.values) != (rows := rows or len(column.values)):
            raise DataError(f"{column.name} has {len(column.values)} rows, and the rest {rows}")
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


def table_of(columns: Sequence[Column], rows: int) -> Array:
    return np.column_stack([np.empty((rows, 0)), *(own.values for own in columns)])


def require_varying(*columns: Column) -> None:
    for column in columns:
        if np.ptp(column.values) <= 1e-14 * np.abs(column.values).max():
            raise DataError(f"{column.name} is constant, so there is nothing to estimate from it")


def require_aligned(*given: Any) -> None:
    """Rows are matched by position, which must not contradict the indexes of pandas."""
    flat = [own for data in given for own in (data if _holds_series(data) else [data])]
    indexes = [own.index for own in flat if hasattr(getattr(own, "index", None), "equals")]
    for index in indexes[1:]:
        if not index.equals(indexes[0]) and index.sort_values().equals(indexes[0].sort_values()):
            raise DataError(
                "the columns have the same index in different orders; take them from one frame"
            )


def _holds_series(data: Any) -> bool:
    return isinstance(data, list | tuple) and len(data) > 0 and np.ndim(data[0]) > 0


def _listed(data: Any, what: str, rows: int | None) -> list[Any]:
    if _holds_series(data) and (len(data) != rows or hasattr(data[0], "name")):
        return (
            list(data)
            if len(data[0]) == (rows or len(data[0])) and len(data[0]) > 1
            else _table(data, what)
        )
    return [data] if not _holds_series(data) and np.ndim(data) < 2 else _table(data, what)


def _table(data: Any, what: str) -> list[Any]:
    table = data if isinstance(data, np.ndarray) else np.array(data, dtype=object)
    if table.ndim != 2:
        raise DataError(f"{what} must be one column, or a table with a row for each case")
    return list(table.T)


def _column(data: Any, name: str) -> Column:
    name = str(getattr(data, "name", None) or name)
    raw = np.asarray(data)
    if raw.ndim != 1:
        raise DataError(f"{name} must be a column of values, not {data!r:.40}")
    is_text = raw.dtype.kind in "US" or (
        raw.dtype == object and any(isinstance(x, str) for x in raw[:50])
    )
    if not (is_text or str(getattr(data, "dtype", "")) == "category"):
        return Column(name, as_array(data, name, real=True))
    import pandas as pd

    codes, levels = pd.factorize(raw, sort=True)
    as_array(np.where(codes < 0, np.nan, 0), name)  # which reports the missing ones
    if len(levels) > _MOST_LEVELS:
        raise LimitError(f"{name} has {len(levels)} categories, and the limit is {_MOST_LEVELS}")
    return Column(name, codes.astype(float), tuple(levels.tolist()))
