"""Solve an equation, with regularization where it needs it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from opalg.algebra.equations import Eq, System, Unknown
from opalg.discrete.backend import Backend
from opalg.discrete.lowering import Lowering
from opalg.discrete.noise import Noise, noise_of
from opalg.discrete.refinement import Problem, refine, resume
from opalg.errors import DataError
from opalg.regularize.bounds import Bounds, bounds_of
from opalg.regularize.regularized import Regularized
from opalg.regularize.rules import Discrepancy
from opalg.regularize.schemes import Scheme, Tikhonov, as_scheme
from opalg.regularize.solution import Solution
from opalg.regularize.well_posed import WellPosed, is_well_posed
from opalg.spaces import is_finite


def solve(
    equation: Eq | Sequence[Eq],
    scheme: Scheme | None = None,
    bounds: Any = None,
    *,
    noise_std: Any = None,
    noise_cov: Any = None,
    backend: Backend | str | None = None,
    tol: float | None = None,
) -> Solution:
    """Solve an equation or a list of them.

    With no `scheme`, a well-posed equation is solved as it stands, to `tol` (default 1e-10).
    Any other is solved by `Tikhonov()`, with α chosen from the data, to `tol` (default 1e-4).

    `bounds=(low, high)` gives the minimum among the unknowns whose values lie within them;
    either may be None. `noise_std` or `noise_cov` weights the residual.

    The regularized solution is x = q(K*K) K* y, with q the filter of the scheme.

    Examples:
        >>> K = oa.integral(oa.kernels.gaussian(1), oa.L2(0, 6), oa.Points(np.linspace(0, 6, 80)))
        >>> noise = np.random.default_rng(1).normal(0, 0.01, 80)
        >>> equation = oa.Eq(K @ oa.unknown(K.domain), K @ np.sin + noise)
        >>> print(f"{oa.solve(equation).x(2):.1f}")  # sin 2
        0.9
    """
    system = System.of(equation)
    scheme = as_scheme(scheme)
    limits = bounds_of(system, bounds)
    noises = noise_of([y.space for y in system.data], noise_std, noise_cov)
    if scheme and isinstance(scheme.rule, Discrepancy) and not all(own.known for own in noises):
        raise DataError("Discrepancy() needs the level of the noise; give noise_std or noise_cov")
    return _Request(system, scheme, limits, noises, backend, tol).again(None)


@dataclass(frozen=True)
class _Request:
    system: System
    scheme: Scheme | None
    bounds: dict[Unknown, Bounds]
    noises: Sequence[Noise]
    backend: Backend | str | None
    tol: float | None

    def again(self, lowering: Lowering | None, **changes: Any) -> Solution:
        request = replace(self, **changes) if changes else self
        before = lowering.kept.get(Problem) if lowering else None
        same = before and before.request.scheme is request.scheme
        problem = before.with_data(request) if before and same else request._problem()
        # A function among the data may need a mesh of its own.
        same_mesh = request.system is self.system or is_finite(self.system.codomain)
        reusable = lowering and same_mesh and type(problem) in lowering.kept
        found = resume(problem, lowering, self.tol) if lowering and reusable else None
        return found or refine(problem, self.backend, self.tol)

    def _problem(self) -> Problem[Any, Solution]:
        scheme = self.scheme
        if scheme is None and is_well_posed(self.system):
            if not self.bounds:
                return WellPosed(self)
            scheme = Tikhonov(0)
        is_sized = isinstance(self.backend, Backend) and self.backend.size is not None
        return Regularized(self, scheme, self.bounds, self.noises, is_sized)
