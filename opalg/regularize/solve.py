"""Solve an equation, with regularization where it needs it."""

from collections.abc import Sequence
from typing import Any

from opalg.algebra.equations import Eq, System
from opalg.algebra.scalars import is_symbolic
from opalg.discrete.backend import Backend
from opalg.discrete.noise import noise_of
from opalg.discrete.refinement import refine
from opalg.errors import DataError
from opalg.regularize.bounds import bounds_of
from opalg.regularize.regularized import Regularized
from opalg.regularize.schemes import Scheme, Tikhonov
from opalg.regularize.solution import Solution
from opalg.regularize.well_posed import WellPosed, is_well_posed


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
    """
    system = System.of(equation)
    if scheme is not None and not isinstance(scheme, Scheme):
        raise DataError(f"scheme must be one such as Tikhonov(1e-6), not {scheme!r:.40}")
    if scheme and is_symbolic(scheme.alpha):
        raise DataError(f"solve needs a number for alpha, not the scalar {scheme.alpha}")
    limits = bounds_of(system, bounds)
    noises = noise_of([y.space for y in system.data], noise_std, noise_cov)
    if scheme is None and is_well_posed(system):
        if not limits:
            return refine(WellPosed(system), backend, tol)
        scheme = Tikhonov(0)
    is_sized = isinstance(backend, Backend) and backend.size is not None
    return refine(Regularized(system, scheme, limits, noises, is_sized), backend, tol)
