"""Immutable values, compared and hashed by structure.

Values nest to any depth and share their parts, so nothing here recurses or visits a part twice.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any, ClassVar, TypeVar, dataclass_transform

import numpy as np

from opalg.caching import cached_property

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
        for part in stack[-1][1]:
            if not is_done(part):
                stack.append((part, iter(parts(part))))
                break
        else:
            yield stack.pop()[0]


class Value:
    """Equal to another of its type when their fields are equal. Fields may be arrays."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @cached_property
    def _contents(self) -> tuple[Any, ...]:
        """What equality looks at."""
        return tuple(map(self.__dict__.get, _compared_fields(type(self))))  # type: ignore[arg-type]

    @property
    def _key(self) -> tuple[Any, ...]:
        """The contents in a canonical order, for which their hashes may be used."""
        return self._contents

    def __hash__(self) -> int:
        pending = [] if "_hash" in self.__dict__ else [self]
        while pending:  # `postorder`, spelled out, as every pass starts with this
            value = pending[-1]
            if "_hash" in value.__dict__:
                pending.pop()
            elif waiting := _unhashed(value._contents):
                pending += waiting
            else:
                value.__dict__["_hash"] = hash((type(value), *map(_fingerprint, value._key)))
        return self.__dict__["_hash"]  # type: ignore[no-any-return]

    def __eq__(self, other: object) -> bool:
        if self is other or type(self) is not type(other):
            return self is other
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
            elif not same(left, right):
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


def _unhashed(contents: tuple[Any, ...]) -> list[Value]:
    found = []
    for item in contents:
        if type(item) is tuple:
            found += _unhashed(item)
        elif isinstance(item, Value) and "_hash" not in item.__dict__:
            found.append(item)
    return found


def _fingerprint(item: object) -> object:
    if isinstance(item, np.ndarray):
        return item.shape, tuple(item.flat[:: item.size // 61 + 1].tolist())
    if type(item) is tuple and item and isinstance(item[0], np.ndarray):
        return tuple(map(_fingerprint, item))
    return item


def same(left: Any, right: Any) -> bool:
    if isinstance(left, np.ndarray) or isinstance(right, np.ndarray):
        return np.array_equal(left, right)
    return bool(left == right)
