"""The regularized solution of a system, as a problem for the refinement loop."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, SupportsFloat

import numpy as np

from opalg.algebra.constructors import block
from opalg.algebra.equations import Unknown
from opalg.algebra.fusion import prepare
from opalg.algebra.vectors import Vector
from opalg.arrays import Array
from opalg.discrete.action import image
from opalg.discrete.change import Change, Difference, ratio
from opalg.discrete.form import Form, Summary
from opalg.discrete.krylov_form import KrylovForm
from opalg.discrete.linalg import norm
from opalg.discrete.lowering import Lowering
from opalg.discrete.noise import Noise
from opalg.discrete.partitions import is_partitioned
from opalg.discrete.reduction import complex_rows, lower_data
from opalg.discrete.refinement import NOISY_TOL, Problem
from opalg.discrete.standard_form import StandardForm
from opalg.discrete.whitening import White
from opalg.errors import DataError, PropertyError
from opalg.regularize.bounds import Bounds
from opalg.regularize.factoring import Factoring
from opalg.regularize.families import Choice, Family
from opalg.regularize.minima import Clipped, Iterated, Minimum, Projected, clips_exactly
from opalg.regularize.penalties import pieces_of, with_default_penalty
from opalg.regularize.rules import NoOptimumError
from opalg.regularize.schemes import Scheme, Tikhonov
from opalg.regularize.solution import Regularization, Request, Solution
from opalg.regularize.tuning import Tuning
from opalg.spaces import L2, Box, finite_size, is_finite

_MOST_BOUNDED_SEAMS = 350  # the cost of Newton's method grows with their cube


@dataclass(frozen=True)
class _Answer:
    parts: dict[Unknown, Vector]
    choices: tuple[Choice, ...]
    """In each basis so far."""
    problem: Callable[[], Summary] | None
    """The one that α was chosen for. It may be dear, and only the last is wanted."""
    noise_share: float
    """The size of the noise in the solution, relative to the solution."""


class Regularized(Problem[_Answer, Solution]):
    """With no `scheme`, a well-conditioned finite system is solved as it stands."""

    default_tol = NOISY_TOL
    reduces_readings = True

    def __init__(
        self,
        request: Request,
        scheme: Scheme | None,
        bounds: dict[Unknown, Bounds],
        noises: Sequence[Noise],
        is_sized: bool,
    ) -> None:
        self.bounds, self.noises = bounds, noises
        self.system = system = request.system
        self.scheme = with_default_penalty(system, scheme or Tikhonov())
        if bounds and not isinstance(self.scheme, Tikhonov):
            raise DataError("bounds need Tikhonov, as other schemes minimize nothing")
        self.tuning = Tuning(
            self.scheme,
            knows_noise=all(noise.known for noise in noises),
            is_function=not is_finite(system.codomain),
            may_stand=scheme is None and is_finite(system.domain),
            own_units=all(map(system.are_coefficients, system.unknowns)),
        )
        self.pieces = pieces_of(system, self.scheme, bounds, is_sized)
        self.lifts = [prepare(piece.lift) for piece in self.pieces]
        entries = [
            [p.under(row[system.unknowns.index(p.unknown)]) for p in self.pieces]
            for row in system.rows
        ]
        self.rows = [block([row]) if len(row) > 1 else row[0] for row in entries]
        self._take(request)
        if not all(piece.free or piece.plain_factor for piece in self.pieces):
            self.most_seams = 1000  # a penalty smooths them, and makes each far dearer
        if is_finite(system.codomain):
            readings = finite_size(system.codomain)
            self.most_size = min(max(int(3e7 / readings), self.most_size), 20_000)
            self.patience = min(int((3e10 / readings) ** 0.5), 1000)
        else:
            self.patience = 500 if self.tuning.knows_noise else self.most_size
        if bounds and is_finite(system.codomain) and readings > _MOST_BOUNDED_SEAMS:
            self.most_seams = self.patience = _MOST_BOUNDED_SEAMS
        boxes = [x.space for x in system.unknowns if isinstance(x.space, Box)]
        if boxes and is_finite(system.codomain):  # about a function for each reading
            self.patience = round(readings ** (1 / boxes[0].dimension))

    def _take(self, request: Request) -> None:
        self.request, self.data = request, [prepare(y) for y in request.system.data]
        extras = [noise.cov for noise in self.noises if noise.cov]
        extras += [needed for piece in self.pieces for needed in piece.needs]
        self.operators = (*self.rows, *self.data, *self.lifts, *extras)

    def with_data(self, request: Request) -> "Regularized":
        """For a request that differs in its data alone."""
        problem = copy.copy(self)
        problem._take(request)
        return problem

    def check(self, lowering: Lowering, fine: _Answer) -> _Answer:
        """At the same α, since choosing it takes longer than all the rest."""
        problem, choice = copy.copy(self), fine.choices[-1]
        if choice.alpha and not self.bounds:
            scheme = self.scheme.with_parameter(choice.steps or choice.alpha)
            problem.tuning = replace(self.tuning, scheme=scheme, may_stand=False)
        return problem.compute(lowering, None)

    def compute(self, lowering: Lowering, previous: _Answer | None) -> _Answer:
        data = [lower_data(lowering, column) for column in self.data]
        if Regularized not in lowering.kept:
            lowering.kept[Regularized] = self._factoring(lowering)
        factoring: Factoring = lowering.kept[Regularized]
        tuning = replace(self.tuning, earlier=previous.choices) if previous else self.tuning
        form = factoring.with_data(data)
        problem: Callable[[], Summary] | None
        if self.bounds:
            form, choice, minimum = self._bounded(tuning, factoring, form)
            solution = minimum.at(choice.alpha)
            problem = None if isinstance(minimum, Iterated) else minimum.linearized
        else:
            form, choice = tuning.unbounded(factoring, form)
            solution, problem = (
                form.solution(tuning.solver(form.summary, choice)),
                lambda: form.summary,
            )
        noise_share = _noise_share(tuning.family(form.summary), choice) if lowering.bases else 0.0
        parts = self._parts(lowering, factoring.transforms, form.split(solution))
        return _Answer(parts, (*tuning.earlier, choice), problem, noise_share)

    def _parts(
        self, lowering: Lowering, transforms: Sequence[Any], pieces: list[Array]
    ) -> dict[Unknown, Vector]:
        coordinates = {x: np.zeros(lowering.size(x.space)) for x in self.system.unknowns}
        for piece, lift, transform, z in zip(
            self.pieces, self.lifts, transforms, pieces, strict=True
        ):
            x = piece.unknown
            z = complex_rows(z, x.is_complex)
            term = image(lowering, lift, z if transform is None else transform @ z)
            coordinates[x] = coordinates[x] + _real_unless(term, x)
        parts = {x: lowering.element(x.space, c) for x, c in coordinates.items()}
        parts |= {x: limits.enforce(parts[x]) for x, limits in self.bounds.items()}
        return parts

    def compare(self, coarse: _Answer, fine: _Answer, lowering: Lowering) -> Change:
        gaps = {x: Difference.between(coarse.parts[x], v, lowering) for x, v in fine.parts.items()}
        distance = norm(np.array([gap.distance for gap in gaps.values()]))
        size = norm(np.array([gap.size for gap in gaps.values()]))
        # A function must settle by itself too, as a constant beside it may have larger units.
        functions = [gap.change(1e-9 * size) for x, gap in gaps.items() if not is_finite(x.space)]
        error = max([ratio(distance, size), *(change.error for change in functions)])
        worst = max(functions, key=lambda change: change.error, default=Change(error))
        # What resists refinement is the roughness that noise leaves, and nothing is lost with it.
        return Change(error, worst.profile, negligible=error <= fine.noise_share / 2)

    def finish(self, answer: _Answer, lowering: Lowering, error: SupportsFloat) -> Solution:
        family = self.tuning.family(answer.problem()) if answer.problem else None
        lowering.kept[Problem] = self
        regularization = Regularization(self.scheme, answer.choices[-1], family)
        return Solution.of(self.request, answer.parts, regularization, lowering, error)

    def _factoring(self, lowering: Lowering) -> Factoring:
        transforms = [
            piece.transform and _real_unless(piece.transform(lowering), piece.unknown)
            for piece in self.pieces
        ]
        whiteners = [
            noise.whitener(lowering)
            if noise.known or noise.std is not None or is_partitioned(noise.space)
            else White(np.ones(lowering.size(noise.space)))
            for noise in self.noises
        ]
        truncates = not self.bounds and self.tuning.demand(lowering) is not None
        parts = lowering, self.rows, whiteners, self.pieces, transforms
        return Factoring(*parts, needs_matrix=bool(self.bounds), may_truncate=truncates)

    def _bounded(
        self, tuning: Tuning, factoring: Factoring, form: Form
    ) -> tuple[Form, Choice, Minimum]:
        free: Choice | None
        try:
            form, free = tuning.unbounded(factoring, form)
        except NoOptimumError:  # the bounds may be what gives the rule one
            free = None
        minimum = self._minimum(tuning, factoring, form, free is not None and not free.alpha)
        return form, tuning.bounded(minimum, form, free), minimum

    def _minimum(self, tuning: Tuning, factoring: Factoring, form: Form, exact: bool) -> Minimum:
        """`exact` says that α is 0."""
        lowering = factoring.lowering
        if isinstance(form, KrylovForm):
            return Iterated(form, self._in_coordinates(factoring), tuning.settle, lowering)
        assert isinstance(form, StandardForm)
        if clips_exactly(self.pieces, self.bounds) and len(form.spectrum) and not exact:
            return Clipped(form, self.pieces, self.bounds, lowering)
        maps = {x: self._map(x, form, factoring.transforms, lowering) for x in self.bounds}
        return Projected(form, maps, self.bounds, lowering)

    def _in_coordinates(self, factoring: Factoring) -> Bounds:
        """The bounds on the coordinates of the penalized unknowns, each of which is a value."""
        lowering, limits = factoring.lowering, []
        for piece, rotation in zip(self.pieces, factoring.transforms, strict=True):
            x = piece.unknown
            if x in self.bounds:
                if piece.free or isinstance(x.space, L2):
                    raise DataError(f"{x!r} cannot have bounds in a problem that has no matrix")
                ones = lowering.coordinates(x.space.vector(1))
                scales = (ones if rotation is None else rotation.H @ ones).clip(1e-300)
                limits.append(np.array([self.bounds[x].low, self.bounds[x].high]) * scales)
            elif not piece.free:
                size = lowering.size(x.space) * (1 + x.is_complex)
                limits.append(np.outer([-np.inf, np.inf], np.ones(size)))
        return Bounds(*np.hstack(limits))

    def _map(
        self, x: Unknown, form: StandardForm, transforms: Sequence[Any], lowering: Lowering
    ) -> Array:
        """The matrix from a solution to the coordinates of the real unknown `x`."""
        blocks = []
        for piece, lift, transform, size in zip(
            self.pieces, self.lifts, transforms, form.sizes, strict=True
        ):
            if piece.unknown != x:
                blocks.append(np.zeros((lowering.size(x.space), size)))
            else:
                matrix = lowering.matrix(lift)
                blocks.append(_real_unless(matrix if transform is None else matrix @ transform, x))
        return np.hstack(blocks)


def _real_unless(array: Any, x: Unknown) -> Any:
    if np.iscomplexobj(array) and not x.is_complex:
        raise PropertyError(f"the penalty is complex, but {x!r} is real; give it dtype=complex")
    return array


def _noise_share(family: Family, choice: Choice) -> float:
    if not len(family.problem.spectrum):
        return 0.0
    fits = family.at(np.array([choice.alpha]))
    level = fits.residual_norm[0] / np.sqrt(max(fits.count - fits.freedom[0], 1))
    level = 1.0 if family.problem.is_function and family.problem.knows_noise else level
    noise = level * np.sqrt(fits.trace(fits.hat**2 / family.problem.spectrum)[0])
    return ratio(float(noise), float(fits.solution_norm[0]))
