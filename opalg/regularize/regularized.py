"""The regularized solution of a system, as a problem for the refinement loop."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, SupportsFloat

import numpy as np

from opalg.algebra.constructors import block
from opalg.algebra.equations import System, Unknown
from opalg.algebra.fusion import prepare
from opalg.algebra.vectors import Vector
from opalg.arrays import Array
from opalg.discrete.action import image, lower_vector
from opalg.discrete.change import Change, Difference, ratio
from opalg.discrete.form import Form
from opalg.discrete.linalg import norm
from opalg.discrete.lowering import Lowering
from opalg.discrete.noise import Independent, Noise
from opalg.discrete.reduction import (
    complex_rows,
)
from opalg.discrete.refinement import NOISY_TOL, Problem
from opalg.discrete.standard_form import StandardForm
from opalg.errors import DataError, PropertyError
from opalg.regularize.bounds import Bounds, clipped_solution, clips_exactly, projected_solution
from opalg.regularize.factoring import Factoring
from opalg.regularize.penalties import pieces_of
from opalg.regularize.rules import Choice, default_alpha
from opalg.regularize.schemes import Scheme, Tikhonov
from opalg.regularize.solution import Solution
from opalg.spaces import Box, finite_size, is_finite


@dataclass(frozen=True)
class _Answer:
    parts: dict[Unknown, Vector]
    choice: Choice
    noise_share: float
    """The size of the noise in the solution, relative to the solution."""


class Regularized(Problem[_Answer, Solution]):
    """With no `scheme`, a well-conditioned finite system is solved as it stands."""

    default_tol = NOISY_TOL

    def __init__(
        self,
        system: System,
        scheme: Scheme | None,
        bounds: dict[Unknown, Bounds],
        noises: Sequence[Noise],
        is_sized: bool,
    ) -> None:
        self.system, self.bounds, self.noises = system, bounds, noises
        self.scheme = scheme or Tikhonov()
        self.may_stand = scheme is None and is_finite(system.operator.domain)
        if bounds and not isinstance(self.scheme, Tikhonov):
            raise DataError("bounds need Tikhonov, as other schemes minimize nothing")
        self.pieces = pieces_of(system, self.scheme, is_sized)
        self.lifts = [prepare(piece.lift) for piece in self.pieces]
        entries = [
            [prepare(row[system.unknowns.index(p.unknown)] @ p.lift) for p in self.pieces]
            for row in system.rows
        ]
        self.rows = [block([row]) if len(row) > 1 else row[0] for row in entries]
        self.data = [prepare(y) for y in system.data]
        extras = [noise.cov for noise in noises if noise.cov]
        extras += [needed for piece in self.pieces for needed in piece.needs]
        self.operators = (*self.rows, *self.data, *self.lifts, *extras)
        if not all(piece.free or piece.plain_factor for piece in self.pieces):
            self.most_seams = 1000  # a penalty smooths them, and makes each far dearer
        if is_finite(system.operator.codomain):
            readings = finite_size(system.operator.codomain)
            self.most_size = int(np.clip(3e7 / readings, self.most_size, 20_000))
            self.patience = int(min(np.sqrt(3e10 / readings), 1000))
        else:
            self.patience = self.most_size
        boxes = [x.space for x in system.unknowns if isinstance(x.space, Box)]
        if boxes and is_finite(system.operator.codomain):  # about a function for each reading
            self.patience = round(readings ** (1 / boxes[0].dimension))

    def compute(self, lowering: Lowering, previous: _Answer | None) -> _Answer:
        transforms = [
            piece.transform and _real_unless(piece.transform(lowering), piece.unknown)
            for piece in self.pieces
        ]
        form, choice = self._factor(lowering, transforms, previous.choice.alpha if previous else 0)
        alpha = choice.alpha
        noise_share = _noise_share(form, self.scheme.filter(form.spectrum, alpha))
        if self.bounds:
            assert isinstance(form, StandardForm)
            solution = self._bounded(form, alpha, transforms, lowering)
        else:
            solution = form.solution(lambda spectrum: self.scheme.filter(spectrum, alpha))

        coordinates = {x: np.zeros(lowering.size(x.space)) for x in self.system.unknowns}
        for piece, lift, transform, z in zip(
            self.pieces, self.lifts, transforms, form.split(solution), strict=True
        ):
            x = piece.unknown
            z = complex_rows(z, x.is_complex)
            term = image(lowering, lift, z if transform is None else transform @ z)
            coordinates[x] = coordinates[x] + _real_unless(term, x)
        parts = {x: lowering.element(x.space, c) for x, c in coordinates.items()}
        parts |= {x: limits.enforce(parts[x]) for x, limits in self.bounds.items()}
        return _Answer(parts, choice, noise_share)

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
        return Solution.of(self.system, answer.parts, answer.choice, lowering.backend, error)

    def _factor(
        self, lowering: Lowering, transforms: list[Any], hint: float
    ) -> tuple[Form, Choice]:
        data = [lower_vector(lowering, column).coordinates for column in self.data]
        whiteners = [
            noise.whitener(lowering)
            if noise.known or noise.std is not None
            else Independent(np.ones(len(y)))
            for noise, y in zip(self.noises, data, strict=True)
        ]
        factoring = Factoring(
            lowering, self.rows, data, whiteners, self.pieces, transforms, self.may_stand, hint
        )
        return factoring.studied(self.scheme, self._choose, needs_matrix=bool(self.bounds))

    def _bounded(
        self, form: StandardForm, alpha: float, transforms: list[Any], lowering: Lowering
    ) -> Array:
        if clips_exactly(self.pieces, self.bounds, alpha) and len(form.spectrum):
            return clipped_solution(form, alpha, self.pieces, self.bounds, lowering)
        maps = {x: self._map(x, form, transforms, lowering) for x in self.bounds}
        return projected_solution(form, alpha, maps, self.bounds, lowering)

    def _choose(self, form: Form) -> Choice:
        if self.scheme.alpha is not None:
            return Choice(self.scheme.alpha, "given")
        if self.may_stand and self._is_well_conditioned(form):
            return Choice(0.0, "none is needed")
        if not is_finite(self.system.operator.codomain):
            raise DataError(
                "the equation is not of the second kind, and its data are a function, which shows "
                "no noise to choose alpha by; give it, as in Tikhonov(1e-8). If this is a "
                "differential equation, write it in integral form"
            )
        return default_alpha(form, self.scheme)

    def _is_well_conditioned(self, form: Form) -> bool:
        coefficients = all(map(self.system.are_coefficients, self.system.unknowns))
        if coefficients and isinstance(form, StandardForm):
            return form.is_well_conditioned(own_units=True)
        return form.is_well_conditioned()

    def _map(
        self, x: Unknown, form: StandardForm, transforms: list[Any], lowering: Lowering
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


def _noise_share(form: Form, q: Array) -> float:
    hat = q * form.spectrum
    residual = (1 - hat) ** 2 @ form.projections**2 + form.remainder
    gains = q * np.sqrt(form.spectrum)
    level = np.sqrt(residual / max(form.count - hat @ form.multiplicity, 1))
    noise = level * norm(gains * np.sqrt(form.multiplicity))
    return ratio(float(noise), norm(gains * form.projections))
