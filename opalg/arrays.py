"""Numbers as users hold them, turned into clean arrays or refused with a reason."""

import datetime
import math
import numbers
from collections.abc import Hashable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import NDArray

from opalg.errors import DataError, LimitError

Array: TypeAlias = NDArray[Any]

EPSILON = float(np.finfo(float).eps)
MOST_VALUES = 250_000_000
GOLDEN = 0.6180339887498949  # the number that fractions approach worst


def require_room(count: float, what: str, most: int = MOST_VALUES) -> None:
    """Raise before that many numbers are allocated, if they are too many."""
    if count > most:
        raise LimitError(f"{what} would take {count:.2g} numbers, and the limit is {most:.2g}")


def as_array(data: object, what: str, *, real: bool = False, empty: bool = False) -> Array:
    """A read-only copy of `data` in double precision. `what` names it in errors."""
    array = as_numbers(data, what)
    if array.size == 0 and not empty:
        raise DataError(f"{what}: there are no values; give at least one")
    if real and np.iscomplexobj(array):
        raise DataError(f"{what} must be real, not complex")
    if not np.isfinite(array).all():
        missing = ~np.isfinite(array)
        if array.ndim == 0:
            raise DataError(f"{what} must be finite, not {array}")
        first = ", ".join(map(str, np.argwhere(missing)[0]))
        raise DataError(
            f"{what}: {missing.sum()} of {array.size} values are missing (NaN) or infinite, "
            f"the first at position {first}; drop or fill them"
        )
    array.flags.writeable = False
    return array


def as_values(data: object, size: int, what: str, *, real: bool = False) -> Array:
    """`size` values in a row, from a number, a sequence or a single column."""
    array = as_array(data, what, real=real)
    if array.ndim == 0:
        require_room(size, what)
        return np.broadcast_to(array, size)
    if array.shape not in ((size,), (size, 1), (1, size)):
        found = len(array) if array.ndim == 1 else f"shape {array.shape}"
        raise DataError(f"{what}: expected {size} values, got {found}")
    return array.reshape(size)


def as_real(value: object, what: str) -> float:
    """One finite real number."""
    if _is_plain(value):
        return float(value)
    array = as_array(value, what, real=True)
    if array.ndim:
        raise DataError(f"{what} must be one number, not an array of shape {array.shape}")
    return float(array)


def as_end(value: object, what: str) -> float:
    """One real number, which may be infinite."""
    if isinstance(value, float | np.floating) and math.isinf(value):
        return float(value)
    return as_real(value, what)


def as_positive(value: object, what: str) -> float:
    """One finite number above zero."""
    number = as_real(value, what)
    if number <= 0:
        raise DataError(f"{what} must be positive, not {number:g}")
    return number


def as_count(value: object, what: str, least: int = 1) -> int:
    """One whole number, `least` or more."""
    number = as_real(value, what)
    if number < least or not number.is_integer():
        raise DataError(f"{what} must be a whole number, at least {least}, not {number:g}")
    return int(number)


def as_scalar(value: object, what: str = "a scalar factor") -> complex | None:
    """`value` as a finite float or complex, or None if it is no number at all."""
    if isinstance(value, np.ndarray | np.generic) and value.ndim == 0:
        value = value.item()
    if _is_plain(value):
        return float(value)
    if not isinstance(value, numbers.Number):
        return None
    number: complex = as_array(value, what).item()
    return number.real if number.imag == 0 else number


def as_pair(value: Any, what: str, example: str = "(0, None)") -> tuple[Any, Any]:
    """The two ends of a range, whatever each of them is."""
    if not isinstance(value, list | tuple) and np.ndim(value):
        array = np.asanyarray(value)
        value = list(array.ravel() if array.size == 2 else array)
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise DataError(f"{what} must be a pair (low, high), such as {example}, not {value!r:.40}")
    return value[0], value[1]


def as_name(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise DataError(f"the name of {what} must be a string, not {value!r:.40}")
    return value


def require_one_of(value: object, options: Sequence[object], what: str) -> None:
    # Numbers of NumPy's compare as arrays, which a set spares them.
    if not isinstance(value, Hashable) or value not in set(options):
        listed = ", ".join(getattr(own, "__name__", repr(own)) for own in options)
        raise DataError(f"{what} must be one of {listed}; not {value!r:.40}")


def as_generator(rng: Any) -> np.random.Generator:
    """A generator of random numbers, from one, from a seed, or from None."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise DataError(f"rng must be a seed or a numpy Generator, not {rng!r:.40}") from None


def scattered(count: int) -> Array:
    """Fractions in (0, 1) that are evenly spread, and in no simple ratio to one another."""
    return np.arange(1, count + 1) * GOLDEN % 1


def blocks(count: int, step: int) -> Iterator[slice]:
    """Slices that cover `range(count)`, `step` at a time."""
    step = max(step, 1)
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def split_by(array: Array, sizes: Sequence[int], axis: int = 0) -> list[Array]:
    """`array` cut along `axis` into parts of these sizes."""
    before = (slice(None),) * (axis % array.ndim)
    cuts = [0, *accumulate(sizes[:-1]), None]
    return [array[(*before, slice(*ends))] for ends in pairwise(cuts)]


def _is_plain(value: object) -> TypeGuard[float]:
    """The usual kind of number, which needs no NumPy."""
    return isinstance(value, (int, float)) and abs(value) < 1e308


def as_numbers(data: Any, what: str) -> Array:
    """A copy in double precision, with NaN for whatever is missing."""
    try:
        raw = np.asarray(data)
    except ValueError as error:
        if isinstance(error, DataError):
            raise
        raise DataError(f"{what}: the rows differ in length; give a regular array") from error
    if raw.dtype.kind in "US":  # one stray word turns a whole list to text
        raw = np.asarray(data, dtype=object)
    if raw.dtype.kind not in "biufc":
        raw = np.array([_as_number(item, what) for item in raw.flat]).reshape(raw.shape)
    array = raw.astype(complex if np.iscomplexobj(raw) else float, order="C")
    if np.ma.isMaskedArray(data):
        array[np.ma.getmaskarray(data)] = np.nan
    return array


def _as_number(item: Any, what: str) -> complex:
    if isinstance(item, np.datetime64 | np.timedelta64 | datetime.date | datetime.timedelta):
        raise DataError(
            f"{what}: dates and durations have no unit yet; convert them to numbers, "
            "as in (t - t.min()) / np.timedelta64(1, 'D')"
        )
    if item is None or type(item).__name__ == "NAType":  # pandas' missing value
        return np.nan
    if not isinstance(item, numbers.Number | np.bool_):
        raise DataError(
            f"{what} must be numeric, but holds {type(item).__name__} {item!r:.40}; "
            "convert it to numbers"
        )
    number = complex(item)  # type: ignore[arg-type]
    return narrowed(number)


def narrowed(number: complex) -> complex:
    """A float, unless the number has an imaginary part."""
    return complex(number) if number.imag else float(number.real)
