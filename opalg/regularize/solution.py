"""What `solve` returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, SupportsFloat

import numpy as np
from numpy.typing import ArrayLike

from opalg.algebra.equations import System, Unknown
from opalg.algebra.vectors import Vector
from opalg.arrays import as_array, require_one_of
from opalg.discrete.lowering import Lowering
from opalg.errors import DataError
from opalg.plotting import draw
from opalg.regularize import diagnostics
from opalg.regularize.estimate import Estimate
from opalg.regularize.families import NOT_NEEDED, Choice, Family
from opalg.regularize.schemes import Scheme, Tikhonov

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Request(Protocol):
    """The arguments of one call of `solve`."""

    @property
    def system(self) -> System: ...

    def again(self, lowering: Lowering | None, **changes: Any) -> Solution:
        """Solve with another `system` or `scheme`, with the factorizations of a `lowering`."""


class Regularization(NamedTuple):
    """The scheme, its α, and its solutions at other values; None where those are not known."""

    scheme: Scheme | None = None
    choice: Choice = NOT_NEEDED
    family: Family | None = None


@dataclass(frozen=True, repr=False)
class Solution(Estimate):
    """The solution `x` of an equation, with the `alpha` that was used and the `rule` behind it.

    Examples:
        >>> A, x = oa.matrix([[1, 0], [0, 0.5]]), oa.unknown(oa.Euclidean(2))
        >>> solution = oa.solve(oa.Eq(A @ x, [2, 5]), oa.Tikhonov(1))
        >>> print(np.asarray(solution.x), np.asarray(solution.residual))
        [1. 2.] [1. 4.]
        >>> print(np.asarray(solution.with_data([4, 0]).x))
        [2. 0.]
    """

    _regularization: Regularization
    _request: Request
    _lowering: Lowering | None

    @staticmethod
    def of(
        request: Request,
        parts: Mapping[Unknown, Vector],
        regularization: Regularization,
        lowering: Lowering,
        error: SupportsFloat,
    ) -> Solution:
        system = request.system
        return Solution(
            lowering.backend,
            system,
            parts,
            system.unknowns,
            error,
            regularization,
            request,
            lowering,
        )

    @property
    def x(self) -> Vector:
        """The solution; with several unknowns, an element of the direct sum of their spaces."""
        return self._best

    @property
    def alpha(self) -> float:
        """What was added to the spectrum, or compared with it; 0 where nothing was needed."""
        return self._regularization.choice.alpha

    @property
    def rule(self) -> str:
        """How α was chosen."""
        return self._regularization.choice.reason

    @property
    def steps(self) -> int | None:
        """How many steps `Landweber` or `ConjugateGradient` took."""
        return self._regularization.choice.steps

    @property
    def freedom(self) -> float | None:
        """The effective degrees of freedom: the trace of the hat operator, if it is known."""
        family = self._regularization.family
        if family is None or not family.problem.has_traces:
            return None
        return float(family.at(np.array([self.alpha])).freedom[0]) + family.problem.free

    def path(self, alphas: ArrayLike) -> list[Solution]:
        """The solution at each α, or at each number of steps, from the same factorization."""
        scheme, found = self._regularization.scheme or Tikhonov(), [self]
        for value in as_array(alphas, "the values of alpha", real=True).ravel().tolist():
            found.append(found[-1]._again(scheme=scheme.with_parameter(value)))
        return found[1:]

    def with_data(self, y: object) -> Solution:
        """The solution for other data, from the same factorization. A rule chooses α anew.

        For a system, `y` is a list with an entry for each equation.
        """
        return self._again(system=self._system.with_observed(y))

    def plot(self, ax: Axes | None = None, kind: str = "solution", **style: Any) -> Axes:
        """Draw the "solution", the "lcurve", the rule's "criterion" or the "picard" coefficients.

        `style` goes to Matplotlib.
        """
        require_one_of(kind, ("solution", *diagnostics.PLOTS), "kind")
        if kind == "solution":
            return draw(self[self._main].x, self._main.name, ax, style)
        scheme, choice, family = self._regularization
        if scheme is None or family is None or not len(family.problem.spectrum):
            raise DataError(f"there is no {kind} plot, as no spectrum was needed for this solution")
        return diagnostics.draw(kind, family, scheme.rule, choice.alpha, ax, style)

    def _again(self, **changes: Any) -> Solution:
        found = self._request.again(self._lowering, **changes)
        return found[self._shown[0]] if len(self._shown) == 1 else found

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_lowering": None}  # the factorizations stay behind

    def __repr__(self) -> str:
        scheme, choice, family = self._regularization
        lines = {"alpha": f"{choice.alpha:.3g} ({choice.reason})"}
        if scheme is not None and (choice.alpha or choice.reason == "given"):
            steps = "" if choice.steps is None else f", {choice.steps} steps"
            lines = {"scheme": type(scheme).__name__ + steps} | lines
        if self.freedom is not None:
            lines["degrees of freedom"] = f"{self.freedom:.1f}"
        if family is not None:
            lines["residual"] = f"{family.at(np.array([self.alpha])).residual_norm[0]:.3g}"
        return self._summary("Solution", lines)
