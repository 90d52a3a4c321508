"""Immutable values, compared and hashed by structure.

Values nest to any depth and share their parts, so nothing here recurses or visits a part twice.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, fields
from functools import cache, cached_property
from typing import Any, ClassVar, TypeVar, dataclass_transform

import numpy as np

T = TypeVar("T")


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
def immutable(cls: type[T]) -> type[T]:
    """Declare the fields of a `Value`, which supplies equality itself."""
    return dataclass(frozen=True, eq=False, repr=False)(cls)


def postorder(
    root: T, parts: Callable[[T], Iterable[T]], is_done: Callable[[T], bool]
) -> Iterator[T]:
    """Each node that is not yet done, after its parts. The caller makes each done in turn."""
    stack = [] if is_done(root) else [(root, iter(parts(root)))]
    while stack:
        part = next((part for part in stack[-1][1] if not is_done(part)), None)
        if part is None:
            yield stack.pop()[0]
        else:
            stack.append((part, iter(parts(part))))


class Value:
    """Equal to another of its type when their fields are equal. Fields may be arrays."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @cached_property
    def _contents(self) -> tuple[Any, ...]:
        """What equality looks at."""
        return tuple(getattr(self, name) for name in _compared_fields(type(self)))  # type: ignore[arg-type]

    @property
    def _key(self) -> tuple[Any, ...]:
        """The contents in a canonical order, for which their hashes may be used."""
        return self._contents

    def __hash__(self) -> int:
        if "_hash" not in self.__dict__:
            for value in postorder(self, _nested, lambda value: "_hash" in value.__dict__):
                value.__dict__["_hash"] = hash((type(value), *map(_fingerprint, value._key)))
        return self.__dict__["_hash"]  # type: ignore[no-any-return]

    def __eq__(self, other: object) -> bool:
        pending: list[tuple[Any, Any]] = [(self, other)]
        seen = set()
        while pending:
            left, right = pending.pop()
            if left is right or (id(left), id(right)) in seen:
                continue
            if isinstance(left, Value):
                if type(left) is not type(right) or hash(left) != hash(right):
                    return False
                seen.add((id(left), id(right)))
                left, right = left._key, right._key
            if type(left) is tuple and type(right) is tuple and len(left) == len(right):
                pending += zip(left, right, strict=True)
            elif not _same(left, right):
                return False
        return True

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))  # or IPython would list the fields

    def __getstate__(self) -> dict[str, Any]:
        # Caches stay behind: a hash, for one, differs between processes.
        return {own.name: getattr(self, own.name) for own in fields(self)}


@cache
def _compared_fields(cls: Any) -> list[str]:
    return [own.name for own in fields(cls) if own.compare]


def _nested(value: Value) -> Iterator[Value]:
    pending = list(value._contents)
    while pending:
        item = pending.pop()
        if type(item) is tuple:
            pending += item
        elif isinstance(item, Value):
            yield item


def _fingerprint(item: object) -> object:
    if isinstance(item, np.ndarray):
        return item.shape, tuple(item.flat[:: item.size // 61 + 1].tolist())
    if type(item) is tuple and item and isinstance(item[0], np.ndarray):
        return tuple(map(_fingerprint, item))
    return item


def _same(left: Any, right: Any) -> bool:
    if isinstance(left, np.ndarray) or isinstance(right, np.ndarray):
        return np.array_equal(left, right)
    return bool(left == right)
