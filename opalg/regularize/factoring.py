"""Bring a system to standard form, by the method that its size and structure call for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from opalg.algebra.operators import Kron, Operator, unscaled
from opalg.arrays import Array
from opalg.discrete import maps
from opalg.discrete.basis import ALL
from opalg.discrete.calculus import singular
from opalg.discrete.form import Form
from opalg.discrete.kronecker_form import KroneckerForm
from opalg.discrete.krylov_form import Goal, KrylovForm
from opalg.discrete.lowering import Lowering
from opalg.discrete.noise import Independent, Whitener
from opalg.discrete.reduction import (
    Reduced,
    real_action,
    real_map,
    real_rows,
    reduce_readings,
    split_columns,
)
from opalg.discrete.standard_form import StandardForm
from opalg.discrete.structured import SMALL, is_structured, linear
from opalg.regularize.penalties import Piece
from opalg.regularize.rules import Choice
from opalg.regularize.schemes import Scheme, Tikhonov
from opalg.regularize.separable import Modes

_QUICK_SVD = 1000  # the smaller side of a matrix
_LARGEST_SVD = 5000


@dataclass(frozen=True)
class Factoring:
    """Each equation's fused row, data and whitener, and each piece's transform, in one basis."""

    lowering: Lowering
    rows: Sequence[Operator]
    data: Sequence[Array]
    whiteners: Sequence[Whitener]
    pieces: Sequence[Piece]
    transforms: Sequence[Any]
    may_stand: bool
    """Whether a well-conditioned system is to be solved with α = 0."""
    hint: float
    """The α of a coarser basis, or 0."""

    def studied(
        self, scheme: Scheme, choose: Callable[[Form], Choice], needs_matrix: bool
    ) -> tuple[Form, Choice]:
        """The form, and the α that `choose` finds in it."""
        if needs_matrix or not self._is_large():
            return self._by_svd(choose)
        if form := self._by_factors():
            return form, choose(form)
        return self._by_krylov(scheme, choose)

    def _is_large(self) -> bool:
        height, width = sum(map(len, self.data)), self.lowering.size(self.rows[0].domain)
        if height * width <= 4 * SMALL or all(piece.free for piece in self.pieces):
            return False
        fits = all(map(self.lowering.fits, self.rows))
        if min(height, width) > _LARGEST_SVD or (width > _LARGEST_SVD and not fits):
            return True
        if min(height, width) <= _QUICK_SVD and height * width <= 30 * SMALL:
            return False
        return all(is_structured(self.lowering, row) for row in self.rows)

    @property
    def _columns(self) -> list[tuple[int, bool]]:
        return [(self.lowering.size(p.lift.domain), p.unknown.is_complex) for p in self.pieces]

    def _by_svd(self, choose: Callable[[Form], Choice]) -> tuple[Form, Choice]:
        reduce = partial(reduce_readings, self.lowering, columns=self._columns)
        reduced = Reduced.stack(list(map(reduce, self.rows, self.data, self.whiteners)))
        blocks = [
            design if transform is None else design @ _for_parts(transform, piece)
            for design, transform, piece in zip(
                split_columns(reduced.design, self._columns),
                self.transforms,
                self.pieces,
                strict=True,
            )
        ]

        def study(form: StandardForm) -> tuple[Choice, float]:
            choice = choose(form)
            return choice, choice.alpha

        free = [piece.free for piece in self.pieces]
        return StandardForm.studied(
            blocks, free, reduced.data, reduced.count, study, self.lowering.tol
        )

    def _by_factors(self) -> KroneckerForm | None:
        """Where one real Kronecker product, with even noise, is all there is."""
        (factor, row), data, whitener = unscaled(self.rows[0]), self.data[0], self.whiteners[0]
        alone = len(self.rows) == 1 and isinstance(row, Kron) and self.transforms[0] is None
        if not alone or not isinstance(whitener, Independent) or np.ptp(whitener.std):
            return None
        assert isinstance(row, Kron)
        if self.pieces[0].unknown.is_complex or not all(map(self.lowering.fits, row.factors)):
            return None
        if any(map(np.iscomplexobj, [factor, data, *map(self.lowering.matrix, row.factors)])):
            return None
        (left, values, right), *rest = (singular(self.lowering, A) for A in row.factors)
        first = left * np.sign(factor), values * abs(factor) / whitener.std[0], right
        return KroneckerForm([first, *rest], data / whitener.std)

    def _by_krylov(self, scheme: Scheme, choose: Callable[[Form], Choice]) -> tuple[Form, Choice]:
        lowering, entries, data = self.lowering, [], []
        for row, y, whitener in zip(self.rows, self.data, self.whiteners, strict=True):
            parts = [linear(lowering, A) for A in _entries(row, len(self.pieces))]
            whiten, y = whitener.as_map(), whitener(y[:, np.newaxis], ALL)[:, 0]
            doubled = np.iscomplexobj(y) or any(
                A.dtype.kind == "c" or piece.unknown.is_complex
                for A, piece in zip(parts, self.pieces, strict=True)
            )
            entries.append(
                [
                    real_action(
                        maps.chained([whiten, A, *([] if T is None else [maps.as_map(T)])]),
                        piece.unknown.is_complex,
                        doubled,
                    )
                    for A, T, piece in zip(parts, self.transforms, self.pieces, strict=True)
                ]
            )
            data.append(real_rows(y, doubled))
        blocks = [maps.blockwise([[A] for A in column]) for column in zip(*entries, strict=True)]
        form = KrylovForm(blocks, [piece.free for piece in self.pieces], np.concatenate(data))
        # A given α has one right answer, which is worth some more steps.
        chosen, tol = scheme.alpha is None, lowering.survey.tol
        wished = tol if chosen or lowering.bases else lowering.tol
        goal = Goal(lambda form: choose(form).alpha, wished, tol, chosen or bool(lowering.bases))
        last, *others = (T for T, p in zip(self.transforms, self.pieces, strict=True) if not p.free)
        if (
            isinstance(last, Modes)
            and not others
            and isinstance(scheme, Tikhonov)
            and scheme.alpha != 0
        ):
            error = form.by_davidson(goal, last.smoothed, scheme.alpha or self.hint)
        elif chosen and self.may_stand and form.is_well_conditioned():
            exact = Goal(lambda form: 0.0, lowering.tol, tol, needs_traces=False)
            error = form.by_bidiagonalization(exact, scheme.filter)
        else:
            error = form.by_bidiagonalization(goal, scheme.filter)
        lowering.admit(error)
        return form, choose(form)


def _entries(row: Any, count: int) -> Sequence[Operator]:
    """The operator on each piece."""
    return row.rows[0] if count > 1 else [row]


def _for_parts(transform: Any, piece: Piece) -> Any:
    """The transform between real coordinates."""
    return real_map(maps.as_dense(transform), True) if piece.unknown.is_complex else transform
