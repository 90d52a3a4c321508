"""What `solve` returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, SupportsFloat

from opalg.algebra.equations import System, Unknown
from opalg.algebra.vectors import Vector
from opalg.discrete.backend import Backend
from opalg.plotting import draw
from opalg.regularize.estimate import Estimate
from opalg.regularize.rules import Choice

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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
