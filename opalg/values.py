"""Immutable values, compared and hashed by structure."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, ClassVar, TypeVar, dataclass_transform

import numpy as np

T = TypeVar("T")


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
def immutable(cls: type[T]) -> type[T]:
    """Declare the fields of a `Value`, which supplies equality itself."""
    return dataclass(frozen=True, eq=False, repr=False)(cls)


class Value:
    """Equal to another of its type when their fields are equal. Fields may be arrays."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @cached_property
    def _key(self) -> tuple[Any, ...]:
        return tuple(getattr(self, own.name) for own in fields(self) if own.compare)

    @cached_property
    def _hash(self) -> int:
        return hash((type(self), *map(_fingerprint, self._key)))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if self is other:
            return True
        if not isinstance(other, Value) or self._hash != other._hash:
            return False
        return type(self) is type(other) and all(map(_same, self._key, other._key))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))  # or IPython would list the fields

    def __getstate__(self) -> dict[str, Any]:
        # Caches stay behind: a hash, for one, differs between processes.
        return {own.name: getattr(self, own.name) for own in fields(self)}


def _fingerprint(item: object) -> object:
    if isinstance(item, np.ndarray):
        return item.shape, tuple(item.flat[:: item.size // 16 + 1].tolist())
    return item


def _same(left: Any, right: Any) -> bool:
    if isinstance(left, np.ndarray) or isinstance(right, np.ndarray):
        return np.array_equal(left, right)
    return bool(left == right)
