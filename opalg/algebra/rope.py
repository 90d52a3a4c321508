"""A sequence that is joined to another in constant time, and laid flat when it is first read."""

from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Rope(Generic[T]):
    """With it, a sum of n terms that is built one `+` at a time costs n steps, not n²."""

    __slots__ = ("_state", "length")

    def __init__(self, items: tuple[T, ...]) -> None:
        self._state: tuple[T, ...] | list[Rope[T]] = items  # the items, or two halves
        self.length = len(items)

    def __add__(self, other: "Rope[T]") -> "Rope[T]":
        joined: Rope[T] = Rope(())
        joined._state, joined.length = [self, other], self.length + other.length
        return joined

    @property
    def items(self) -> tuple[T, ...]:
        if isinstance(state := self._state, tuple):
            return state
        items: list[T] = []
        pending = state[::-1]
        while pending:
            if isinstance(state := pending.pop()._state, tuple):
                items += state
            else:
                pending += state[::-1]
        self._state = flat = tuple(items)
        return flat

    def __reduce__(self) -> tuple[Any, ...]:
        return Rope, (self.items,)
