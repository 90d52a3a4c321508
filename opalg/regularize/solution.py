"""What `solve` returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, SupportsFloat

from opalg.algebra.equations import System, Unknown
from opalg.algebra.vectors import Stacked, Vector
from opalg.discrete.backend import Backend
from opalg.discrete.elements import with_error
from opalg.errors import DataError
from opalg.plotting import draw
from opalg.regularize.penalties import regularized_unknowns
from opalg.regularize.rules import Choice
from opalg.spaces import Space, direct_sum

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False)
class Estimate:
    """What a solution and a posterior share: a best value for each unknown of a system.

    `result[x]` is the same result, restricted to the unknown `x`.
    """

    backend: Backend
    _system: System
    _parts: Mapping[Unknown, Vector]
    _shown: tuple[Unknown, ...]
    _error: SupportsFloat

    @property
    def error(self) -> float:
        """The estimated relative error that the discretization leaves."""
        return float(self._error)

    @property
    def space(self) -> Space:
        """The space of the unknown, or the direct sum of those of several."""
        return direct_sum(*(x.space for x in self._shown))

    @cached_property
    def residual(self) -> Vector:
        """The data less `.fitted`; for a system, with a part for each equation."""
        return _stacked(self._residuals)

    @cached_property
    def fitted(self) -> Vector:
        """What the equation predicts for the data."""
        pairs = zip(self._system.observed, self._residuals, strict=True)
        return _stacked([observed - residual for observed, residual in pairs])

    def __getitem__(self, x: Unknown) -> Self:
        if not isinstance(x, Unknown) or x not in self._parts:
            raise DataError(f"{x!r} is no unknown of the equation that was solved")
        return replace(self, _shown=(x,))

    @cached_property
    def _best(self) -> Vector:
        return _stacked([with_error(self._parts[x], self._error) for x in self._shown])

    @cached_property
    def _residuals(self) -> list[Vector]:
        system = self._system
        # The parts carry the error, which tells a derivative how rough they may be.
        parts = [self[x]._best for x in system.unknowns]
        return [
            sum((-(A @ part) for A, part in zip(row, parts, strict=True)), start=y)
            for row, y in zip(system.rows, system.data, strict=True)
        ]

    @property
    def _main(self) -> Unknown:
        """The unknown to plot."""
        main = regularized_unknowns(self._system)
        return next((x for x in self._shown if x in main), self._shown[0])


@dataclass(frozen=True, repr=False)
class Solution(Estimate):
    """The solution `x` of an equation, with the `alpha` that was used and the `rule` behind it."""

    alpha: float
    rule: str

    @staticmethod
    def of(
        system: System,
        parts: Mapping[Unknown, Vector],
        choice: Choice,
        backend: Backend,
        error: SupportsFloat,
    ) -> Solution:
        return Solution(backend, system, parts, system.unknowns, error, *choice)

    @property
    def x(self) -> Vector:
        """The solution; with several unknowns, an element of the direct sum of their spaces."""
        return self._best

    def plot(self, ax: Axes | None = None, **style: Any) -> Axes:
        """Draw the solution. `style` goes to Matplotlib's `plot`."""
        return draw(self[self._main].x, self._main.name, ax, style)

    def __repr__(self) -> str:
        return (
            f"Solution in {self.space}: alpha = {self.alpha:.3g} ({self.rule}), "
            f"{type(self.backend).__name__} backend, error {self.error:.1e}"
        )


def _stacked(parts: list[Vector]) -> Vector:
    space = direct_sum(*(part.space for part in parts))
    return parts[0] if len(parts) == 1 else Stacked(space, tuple(parts))
