"""Operators whose kernels or values hold scalar symbols. They are built once those are bound."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from opalg.algebra.captured import capture, with_values
from opalg.algebra.operators import Operator, Symbol
from opalg.spaces import Space
from opalg.values import immutable


@dataclass(frozen=True, eq=False)
class Recipe:
    """A constructor, its arguments, and the symbols that they hold."""

    build: Callable[..., Operator]
    arguments: tuple[Any, ...]
    symbols: frozenset[Any]


@immutable
class Pending(Symbol):
    """To the algebra it is a symbol like any other."""

    recipe: Recipe

    def given(self, values: Mapping[Any, Any]) -> Operator:
        """The operator at these values; still pending, if some are missing."""
        if not self.recipe.symbols & set(values):
            return self
        return self.recipe.build(*with_values(self.recipe.arguments, values), name=self.name)


def pending(
    build: Callable[..., Operator],
    arguments: tuple[Any, ...],
    X: Space,
    Y: Space,
    name: str | None,
    **facts: bool,
) -> Operator | None:
    """What stands for `build(*arguments)`, from `X` to `Y`; None if they hold no symbol."""
    frozen, symbols = capture(arguments)
    if not symbols:
        return None
    label = f"{build.__name__}({', '.join(sorted(map(str, symbols)))})"
    recipe = Recipe(build, frozen, frozenset(symbols))
    return Pending(X, Y, label, tuple(facts.items()), recipe, name=name)
