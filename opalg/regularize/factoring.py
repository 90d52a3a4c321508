"""Bring a system to standard form, by the method that its size and structure call for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from opalg.algebra.operators import Identity, Kron, Operator, unscaled
from opalg.arrays import Array
from opalg.discrete import maps
from opalg.discrete.basis import ALL
from opalg.discrete.calculus import singular
from opalg.discrete.form import Form
from opalg.discrete.kronecker_form import KroneckerForm
from opalg.discrete.krylov_form import KrylovForm
from opalg.discrete.leading_form import LEAST_SIZE, LeadingForm
from opalg.discrete.lowering import Lowering
from opalg.discrete.partitions import not_by_rows
from opalg.discrete.reduction import (
    Reduced,
    real_action,
    real_map,
    real_rows,
    reduce_readings,
    row_by_reading,
    split_columns,
)
from opalg.discrete.standard_form import StandardForm
from opalg.discrete.structured import SMALL, is_structured, linear
from opalg.discrete.whitening import Correlated, Independent, Whitener
from opalg.regularize.penalties import Piece, applied_penalty
from opalg.values import same

_QUICK_SVD = 1000  # the smaller side of a matrix
_LARGEST_SVD = 5000
_MOST_KEPT_ENTRIES = SMALL // 4
_MOST_KEPT_ROWS = 4000  # more are folded, and other data must then be folded too


@dataclass
class Factoring:
    """Each equation's fused row and whitener, and each piece's transform, in one basis.

    It keeps the last form that it made, and gives it other data where that is possible.
    """

    lowering: Lowering
    rows: Sequence[Operator]
    whiteners: Sequence[Whitener]
    pieces: Sequence[Piece]
    transforms: Sequence[Any]
    needs_matrix: bool
    may_truncate: bool
    """Whether the leading singular vectors will do for the scheme and its rule."""
    form: Form | None = None
    _data: Sequence[Array] = ()
    _doubled: Sequence[bool] | None = None
    """Whether each equation has rows for imaginary parts; None if its rows have been folded."""
    _design: Array | None = None
    """Those folded rows."""

    def with_data(self, data: Sequence[Any]) -> Form:
        """The form for the lowered data of each equation."""
        if self.form is None or not self._data or not all(map(same, data, self._data)):
            self._data = ()  # in case this is interrupted
            self.form = (self.form and self._again(self.form, data)) or self._new(data)
            self._data = data
        return self.form

    def _again(self, form: Form, data: Sequence[Array]) -> Form | None:
        """The same form, unless these data call for other rows."""
        if self._doubled is None:  # the data are folded last, and so leave the design as it was
            parts = list(map(self._folded, self.rows, data, self.whiteners))
            folded = Reduced.stack(parts)
            return form.with_data(folded.data) if same(folded.design, self._design) else None
        pairs = zip(data, self._doubled, strict=True)
        fits = all(doubled or np.isrealobj(y) for y, doubled in pairs)
        return form.with_data(self._stacked(data)) if fits else None

    @property
    def _columns(self) -> list[tuple[int, bool]]:
        return [(self.lowering.size(p.lift.domain), p.unknown.is_complex) for p in self.pieces]

    def _folded(self, row: Operator, y: Array, whitener: Whitener) -> Reduced:
        return reduce_readings(self.lowering, row, y, whitener, self._columns, is_square=False)

    def _new(self, data: Sequence[Array]) -> Form:
        is_partitioned = self.lowering.survey.is_partitioned
        if any(piece.penalty for piece in self.pieces):
            if is_partitioned:
                raise not_by_rows("this penalty, or these bounds,")
            return self._by_krylov(data)
        if self.needs_matrix or is_partitioned or not self._is_large(self._height):
            return self._by_svd(data)
        return self._by_factors(data) or self._by_krylov(data)

    @property
    def _height(self) -> int:
        return sum(self.lowering.size(row.codomain) for row in self.rows)

    def _is_large(self, height: int) -> bool:
        width = self.lowering.size(self.rows[0].domain)
        if height * width <= 4 * SMALL or all(piece.free for piece in self.pieces):
            return False
        fits = all(map(self.lowering.fits, self.rows))
        if min(height, width) > _LARGEST_SVD or (width > _LARGEST_SVD and not fits):
            return True
        if min(height, width) <= _QUICK_SVD and height * width <= 30 * SMALL:
            return False
        return all(is_structured(self.lowering, row) for row in self.rows)

    def _stacked(self, data: Sequence[Array]) -> Array:
        assert self._doubled is not None
        parts = zip(data, self.whiteners, self._doubled, strict=True)
        return np.concatenate(
            [real_rows(W(y[:, np.newaxis], ALL)[:, 0], own) for y, W, own in parts]
        )

    def _by_svd(self, data: Sequence[Array]) -> StandardForm | LeadingForm:
        lowering, pieces, columns = self.lowering, self.pieces, self._columns
        height, width = self._height, lowering.size(self.rows[0].domain)
        whole = height <= _MOST_KEPT_ROWS or height * width <= _MOST_KEPT_ENTRIES
        whole &= not lowering.survey.is_partitioned

        def reduce(row: Operator, y: Array, whitener: Whitener) -> Reduced:
            if not whole:
                return self._folded(row, y, whitener)
            design, y = whitener(lowering.matrix(row), ALL), whitener(y[:, np.newaxis], ALL)[:, 0]
            return row_by_reading(design, y, columns)

        parts = list(map(reduce, self.rows, data, self.whiteners))
        self._doubled = (
            [p.count > len(y) for p, y in zip(parts, data, strict=True)] if whole else None
        )
        reduced, free = Reduced.stack(parts), [piece.free for piece in pieces]
        self._design = None if whole else reduced.design

        def blocks(own: Reduced) -> list[Array]:
            return list(
                map(_transformed, split_columns(own.design, columns), self.transforms, pieces)
            )

        is_correlated = any(isinstance(whitener, Correlated) for whitener in self.whiteners)
        gram = lowering.tol > 1e-9 and not is_correlated
        if gram and self.may_truncate and not all(free) and min(height, width) >= LEAST_SIZE:
            return LeadingForm(blocks(reduced), free, reduced.data, reduced.count)
        form = StandardForm(blocks(reduced), free, reduced.data, reduced.count, gram)
        if is_correlated:
            even = (Independent(own.std) for own in self.whiteners)
            plain = np.hstack(blocks(Reduced.stack(list(map(reduce, self.rows, data, even)))))
            form.gains = np.linalg.norm(plain[:, ~form.free] @ form.right, axis=0) ** 2
            form.is_shifted = any(whitener.alpha for whitener in self.whiteners)
        return form

    def _by_factors(self, data: Sequence[Array]) -> KroneckerForm | None:
        """Where one real Kronecker product, with even noise, is all there is."""
        (factor, row), whitener = unscaled(self.rows[0]), self.whiteners[0]
        if len(self.rows) > 1 or not isinstance(row, Kron) or self.transforms[0] is not None:
            return None
        if not isinstance(whitener, Independent) or np.ptp(whitener.std):
            return None
        if self.pieces[0].unknown.is_complex or not all(map(self.lowering.fits, row.factors)):
            return None
        if factor.imag or any(
            map(np.iscomplexobj, [*data, *map(self.lowering.matrix, row.factors)])
        ):
            return None
        (left, values, right), *rest = (singular(self.lowering, A) for A in row.factors)
        first = left * np.sign(factor), values * abs(factor) / whitener.std[0], right
        self._doubled = [False]
        return KroneckerForm([first, *rest], self._stacked(data))

    def _by_krylov(self, data: Sequence[Array]) -> KrylovForm:
        pieces, entries, self._doubled = self.pieces, [], []
        for row, y, whitener in zip(self.rows, data, self.whiteners, strict=True):
            parts = [
                maps.chained([whitener.as_map(), linear(self.lowering, A), *_unless_none(T)])
                for A, T in zip(_entries(row, len(pieces)), self.transforms, strict=True)
            ]
            is_complex = [piece.unknown.is_complex for piece in pieces]
            doubled = (
                any(is_complex) or np.iscomplexobj(y) or any(A.dtype.kind == "c" for A in parts)
            )
            entries.append(
                [real_action(*pair, doubled) for pair in zip(parts, is_complex, strict=True)]
            )
            self._doubled.append(doubled)
        blocks = [maps.blockwise([[A] for A in column]) for column in zip(*entries, strict=True)]
        free = [piece.free for piece in pieces]
        return KrylovForm(blocks, free, self._stacked(data), self._penalty())

    def _penalty(self) -> Any:
        """The penalties that no substitution has taken care of, along a diagonal."""
        penalized = [piece for piece in self.pieces if piece.penalty]
        if all(isinstance(piece.penalty, Identity) for piece in penalized):
            return None
        own = [(applied_penalty(p, self.lowering), p.unknown.is_complex) for p in penalized]
        real = [real_action(B, twin, twin or np.iscomplexobj(B)) for B, twin in own]
        return maps.blockwise([[B if B is C else _zero(B, C) for C in real] for B in real])


def _zero(row: Any, column: Any) -> Any:
    return maps.as_map(scipy.sparse.csr_array((row.shape[0], column.shape[1])))


def _unless_none(transform: Any) -> list[Any]:
    return [] if transform is None else [maps.as_map(transform)]


def _entries(row: Any, count: int) -> Sequence[Operator]:
    """The operator on each piece."""
    return list(row.rows[0]) if count > 1 else [row]


def _transformed(design: Array, transform: Any, piece: Piece) -> Array:
    if transform is None:
        return design
    is_complex = piece.unknown.is_complex
    return np.asarray(
        design @ (real_map(maps.as_dense(transform), True) if is_complex else transform)
    )
