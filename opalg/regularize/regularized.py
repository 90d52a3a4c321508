"""The regularized solution of a system, as a problem for the refinement loop."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import SupportsFloat

import numpy as np

from opalg.algebra.constructors import block
from opalg.algebra.equations import System, Unknown
from opalg.algebra.fusion import prepare
from opalg.algebra.vectors import Vector
from opalg.arrays import Array
from opalg.discrete.action import image, lower_vector
from opalg.discrete.change import Change, Difference, ratio
from opalg.discrete.linalg import norm
from opalg.discrete.lowering import Lowering
from opalg.discrete.noise import Independent, Noise
from opalg.discrete.reduction import (
    Reduced,
    complex_rows,
    real_map,
    reduce_readings,
    split_columns,
)
from opalg.discrete.refinement import NOISY_TOL, Problem
from opalg.discrete.standard_form import StandardForm
from opalg.errors import DataError, PropertyError
from opalg.regularize.bounds import Bounds, clipped_solution, clips_exactly, projected_solution
from opalg.regularize.penalties import Piece, pieces_of
from opalg.regularize.rules import Choice, default_alpha
from opalg.regularize.schemes import Scheme, Tikhonov
from opalg.regularize.solution import Solution
from opalg.spaces import finite_size, is_finite

_WELL_CONDITIONED = 1e3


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
    ) -> None:
        self.system, self.bounds, self.noises = system, bounds, noises
        self.scheme = scheme or Tikhonov()
        self.may_stand = scheme is None and is_finite(system.operator.domain)
        if bounds and not isinstance(self.scheme, Tikhonov):
            raise DataError("bounds need Tikhonov, as other schemes minimize nothing")
        self.pieces = pieces_of(system, self.scheme.penalty)
        self.lifts = [prepare(piece.lift) for piece in self.pieces]
        self.rows = [
            prepare(block([[row[system.unknowns.index(p.unknown)] @ p.lift for p in self.pieces]]))
            for row in system.rows
        ]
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

    def compute(self, lowering: Lowering, previous: _Answer | None) -> _Answer:
        transforms = [piece.transform and piece.transform(lowering) for piece in self.pieces]
        form, choice = self._factor(lowering, transforms)
        alpha = choice.alpha
        q = self.scheme.filter(form.spectrum, alpha)
        solution = form.filtered(q)
        noise_share = _noise_share(form, q)
        if clips_exactly(self.pieces, self.bounds, alpha) and len(form.spectrum):
            solution = clipped_solution(form, alpha, self.pieces, self.bounds, lowering)
        elif self.bounds:
            maps = {x: self._map(x, form, transforms, lowering) for x in self.bounds}
            solution = projected_solution(form, alpha, maps, self.bounds, lowering)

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
        self, lowering: Lowering, transforms: list[Array | None]
    ) -> tuple[StandardForm, Choice]:
        columns = [(lowering.size(p.lift.domain), p.unknown.is_complex) for p in self.pieces]
        parts = []
        for row, data, noise in zip(self.rows, self.data, self.noises, strict=True):
            y = lower_vector(lowering, data).coordinates
            given = noise.known or noise.std is not None
            whitener = noise.whitener(lowering) if given else Independent(np.ones(len(y)))
            parts.append(reduce_readings(lowering, row, y, whitener, columns))
        reduced = Reduced.stack(parts)
        designs = split_columns(reduced.design, columns)
        blocks = list(map(_transformed, designs, transforms, self.pieces))
        free = [piece.free for piece in self.pieces]

        def study(form: StandardForm) -> tuple[Choice, float]:
            choice = self._choose(form)
            return choice, choice.alpha

        return StandardForm.studied(blocks, free, reduced.data, reduced.count, study, lowering.tol)

    def _choose(self, form: StandardForm) -> Choice:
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

    def _is_well_conditioned(self, form: StandardForm) -> bool:
        values = form.singular_values
        if len(values) < (~form.free).sum():
            return False
        if all(map(self.system.are_coefficients, self.system.unknowns)):
            factor = form.right * values  # each of `columns` may be in units of its own
            values = np.linalg.svdvals(factor / np.linalg.norm(factor, axis=1, keepdims=True))
        return bool(values[0] <= _WELL_CONDITIONED * values[-1])

    def _map(
        self, x: Unknown, form: StandardForm, transforms: list[Array | None], lowering: Lowering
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


def _transformed(design: Array, transform: Array | None, piece: Piece) -> Array:
    if transform is None:
        return design
    x = piece.unknown
    return np.asarray(design @ real_map(_real_unless(transform, x), x.is_complex))


def _real_unless(array: Array, x: Unknown) -> Array:
    if np.iscomplexobj(array) and not x.is_complex:
        raise PropertyError(f"the penalty is complex, but {x!r} is real; give it dtype=complex")
    return array


def _noise_share(form: StandardForm, q: Array) -> float:
    hat = q * form.spectrum
    residual = (1 - hat) ** 2 @ form.projections**2 + form.remainder
    gains = q * form.singular_values
    noise = np.sqrt(residual / max(form.count - hat.sum(), 1)) * norm(gains)
    return ratio(float(noise), norm(gains * form.projections))
