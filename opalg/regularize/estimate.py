"""What the results of `solve` and `posterior` share."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self, SupportsFloat

from opalg.algebra.equations import System, Unknown
from opalg.algebra.vectors import Stacked, Vector
from opalg.caching import cached_property
from opalg.discrete.backend import Backend
from opalg.discrete.elements import with_error
from opalg.errors import DataError
from opalg.spaces import Space, direct_sum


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

    def _summary(self, kind: str, facts: Mapping[str, str]) -> str:
        lines = {**facts, "backend": type(self.backend).__name__, "error": f"{self.error:.1e}"}
        rows = (f"  {name:<19} {value}" for name, value in lines.items())
        return "\n".join([f"{kind} in {self.space}", *rows])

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
        main = self._system.main_unknowns
        return next((x for x in self._shown if x in main), self._shown[0])


def _stacked(parts: list[Vector]) -> Vector:
    space = direct_sum(*(part.space for part in parts))
    return parts[0] if len(parts) == 1 else Stacked(space, tuple(parts))
