"""Substitutions that turn a penalty ‖Bx‖² into the plain ‖z‖², so B is never discretized badly."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from opalg import interruptible
from opalg.algebra.constructors import gradient
from opalg.algebra.equations import System, Unknown
from opalg.algebra.fusion import prepare
from opalg.algebra.green import undoing
from opalg.algebra.operators import (
    Derivative,
    Evaluation,
    Identity,
    Integral,
    Matrix,
    Operator,
    Power,
    Radon,
    Zero,
    as_operator,
    scaled,
    unscaled,
)
from opalg.algebra.structure import is_unbounded, reads_directly
from opalg.algebra.traversal import walk
from opalg.arrays import Array
from opalg.discrete.calculus import singular
from opalg.discrete.linalg import (
    SINGULAR,
    adjoint_of,
    pivoted_root,
    require_positive,
    solve_triangular,
)
from opalg.discrete.lowering import Lowering
from opalg.discrete.sites import MAX_SITES, direct_sites, read_only_directly
from opalg.discrete.structured import linear
from opalg.errors import DataError, IllPosedError
from opalg.regularize.schemes import Scheme, Tikhonov
from opalg.regularize.separable import along_each_axis, separable_basis, separable_root
from opalg.spaces import L2, Box, Euclidean, Points, finite_size, is_finite, require_match

_MOST_VALUES = 3000


@dataclass(frozen=True)
class Piece:
    """One term of x = Σ lift @ transform @ z, where z is `free` or else penalized by ‖z‖².

    `transform` is an array or a map that depends on the basis; None for the identity. Where
    there is a `penalty` B, nothing is substituted and ‖Bz‖² stands in place of ‖z‖².
    """

    unknown: Unknown
    lift: Operator
    free: bool = False
    transform: Callable[[Lowering], Any] | None = None
    needs: tuple[Operator, ...] = ()
    penalty: Operator | None = None

    def under(self, A: Operator) -> Operator:
        """The fused operator on z, from the one on the unknown."""
        return prepare(A if isinstance(self.lift, Identity) else A @ self.lift)

    @property
    def plain_factor(self) -> float | None:
        """c, where the piece is just x = c z with z penalized."""
        factor, lift = _unscaled(self.lift)
        plain = (
            isinstance(lift, Identity) and not self.free and not (self.transform or self.penalty)
        )
        return factor if plain else None


def with_default_penalty(system: System, scheme: Scheme) -> Scheme:
    """The plain norm does not control line integrals, so there the default is the gradient."""
    if scheme.given is not None:
        return scheme
    given = system.by_unknown(scheme.penalty, "penalty")
    defaults = {
        x: gradient(x.space)
        for x in system.main_unknowns
        if isinstance(x.space, Box) and x not in given
        if _reads_along_lines(x, [prepare(A) for A in system.column(x)])
    }
    return scheme.with_penalty(given | defaults) if defaults else scheme


def pieces_of(
    system: System, scheme: Scheme, bounded: Collection[Unknown], is_sized: bool
) -> list[Piece]:
    """The substitution for each unknown of the system. `is_sized` says that the basis is fixed."""
    columns = {x: [prepare(A) for A in system.column(x)] for x in system.unknowns}
    penalties = {x: _penalty(system, scheme, x) for x in system.unknowns}
    plain = isinstance(scheme, Tikhonov) and _is_better_unsubstituted(system, penalties, bounded)
    pieces = []
    for x, B in penalties.items():
        if B is None:
            pieces.append(Piece(x, Identity(x.space, x.space), free=True))
        else:
            pieces += [_unsubstituted(x, B)] if plain else _substitute(x, B, columns[x])
        if not (is_finite(x.space) or (is_sized and isinstance(x.space, Box))):
            _require_control(pieces[-1], columns[x])
    return pieces


def _unsubstituted(x: Unknown, B: Operator) -> Piece:
    """A function is held by its values, so that they can be bounded."""
    if not isinstance(space := x.space, Box):
        return Piece(x, Identity(space, space), needs=(B,), penalty=B)
    needs = _needs(B, along_each_axis(_unscaled(B)[1]) or [])
    return Piece(x, Identity(space, space), False, partial(_from_values, space), needs, B)


def _from_values(space: Box, lowering: Lowering) -> Any:
    return lowering.tensor_basis(space).from_values


def _needs(B: Operator, axes: list[Operator]) -> tuple[Operator, ...]:
    return B, *(prepare(part) for A in axes if isinstance(A, Derivative) for part in undoing(A))


def applied_penalty(piece: Piece, lowering: Lowering) -> Any:
    """The map of a penalty that was not substituted."""
    assert piece.penalty is not None
    factor, B = _unscaled(piece.penalty)
    if piece.transform is None:
        return linear(lowering, piece.penalty)
    axes = along_each_axis(B)
    root = separable_root(axes, lowering) if axes else linear(lowering, B)
    return factor * root @ piece.transform(lowering)


def _penalty(system: System, scheme: Scheme, x: Unknown) -> Operator | None:
    """The fused penalty of an unknown; None where it is free."""
    identity = Identity(x.space, x.space)
    given = system.by_unknown(scheme.penalty, "penalty")
    B = given.get(x, identity if x in system.main_unknowns else None)
    if B is None:
        return None
    B = as_operator(B, "penalty")
    require_match(B.domain, x.space, "use the penalty, which acts on another space")
    return B if B is identity else prepare(B)


def _is_better_unsubstituted(
    system: System, penalties: dict[Unknown, Operator | None], bounded: Collection[Unknown]
) -> bool:
    """Whether there are so many values that the penalty, or the bounds, must do with no matrix."""
    cores = [_unscaled(B)[1] for B in penalties.values() if B]
    if any(isinstance(x.space, Box) for x in bounded):
        if any(isinstance(B, Power) for B in cores):
            raise DataError("bounds in several variables need the plain penalty or the gradient")
        return True
    if not (is_finite(system.domain) and is_finite(system.codomain)) or not cores:
        return False
    if finite_size(system.domain) <= _MOST_VALUES or any(isinstance(B, Power) for B in cores):
        return False
    if all(isinstance(B, Identity) for B in cores):
        return bool(bounded) and finite_size(system.codomain) > _MOST_VALUES // 3
    return bool(bounded) or not all(isinstance(B, Identity) or along_each_axis(B) for B in cores)


def _reads_along_lines(x: Unknown, column: list[Operator]) -> bool:
    """Whether the data are line integrals of a function, which its gradient controls."""
    nodes = list(walk(*column)) if isinstance(x.space, Box) else []
    on_lines = any(isinstance(node, Radon) for node in nodes) and any(map(reads_directly, column))
    return on_lines and not any(isinstance(node, Evaluation) for node in nodes)


def _require_control(piece: Piece, column: list[Operator]) -> None:
    x = piece.unknown
    if not any(reads_directly(piece.under(A)) for A in column):
        return
    if isinstance(x.space, Box):
        on_lines = _reads_along_lines(x, column)
        remedy = "the penalty gradient(X)" if on_lines else "the backend a size, or use Points"
    else:
        on_lines = True
        remedy = "a penalty such as Tikhonov(penalty=derivative(X, 2)), or use posterior"
    if not (on_lines and piece.transform and is_unbounded(piece.needs[0])):
        raise IllPosedError(
            f"the data are point values of {x!r}, or nearly as sharp, which its norm in {x.space} "
            f"does not control; give {remedy}"
        )


def _substitute(x: Unknown, penalty: Operator, column: list[Operator]) -> list[Piece]:
    factor, B = _unscaled(penalty)
    if isinstance(B, Zero):
        return [Piece(x, Identity(x.space, x.space), free=True)]
    if isinstance(B, Identity):
        pieces = [Piece(x, B)]
    elif isinstance(B, Derivative):
        # x is a polynomial plus the repeated integral of z, so nothing is differentiated.
        null, inverse = undoing(B)
        pieces = [Piece(x, null, free=True), Piece(x, inverse)]
    elif isinstance(B, Power) and B.exponent < 0:
        pieces = _inverted(x, B, column)
    elif axes := along_each_axis(B):
        needs = _needs(B, axes)
        identity = Identity(x.space, x.space)
        pieces = [
            Piece(x, identity, null, partial(separable_basis, axes, null), needs)
            for null in (True, False)
        ]
    else:
        identity = Identity(x.space, x.space)
        pieces = [
            Piece(x, identity, null, partial(_singular_basis, B, null), needs=(B,))
            for null in (True, False)
        ]
    if factor == 1:
        return pieces
    return [replace(piece, lift=scaled(1 / factor, piece.lift)) for piece in pieces]


def _unscaled(operator: Operator) -> tuple[float, Operator]:
    """In a norm, only the size of a scalar counts."""
    factor, core = unscaled(operator)
    return abs(factor), core


def _inverted(x: Unknown, B: Power, column: list[Operator]) -> list[Piece]:
    """For B = Ω^(−s), x = Ω^s z."""
    inverse = B.operator**-B.exponent
    if isinstance(inverse, Power) and inverse.exponent == 0.5 and isinstance(x.space, L2):
        factor, base = _unscaled(inverse.operator)
        sites = direct_sites(column)
        if (
            isinstance(base, Integral)
            and read_only_directly(column)
            and 0 < len(sites) <= MAX_SITES
        ):
            return [Piece(x, scaled(math.sqrt(factor), _through_sites(base, sites)))]
    return [Piece(x, inverse)]


def _through_sites(covariance: Integral, sites: Array) -> Operator:
    """A root of the covariance that is exact for point values at `sites`."""
    table = covariance.kernel.table(sites, sites)
    require_positive(table, f"the covariance {covariance!r}", 1e-9)
    root, pivots = pivoted_root(table, np.sqrt(table.diagonal().real))
    weights = adjoint_of(solve_triangular(root[pivots], np.eye(len(pivots))))
    centres = Points(sites[pivots])
    sections = Integral(centres, covariance.codomain, covariance.kernel)
    return sections @ Matrix(Euclidean(len(pivots)), centres, weights)


def _singular_basis(B: Operator, null: bool, lowering: Lowering) -> Array:
    """A basis of the null space of B, or else a right inverse on the rest."""
    _, values, right = singular(lowering, B)
    rank = int((values > SINGULAR * values[0]).sum())
    if null:
        return np.asarray(interruptible.qr(right[:, :rank], mode="complete")[0][:, rank:])
    return np.asarray(right[:, :rank] / values[:rank])
