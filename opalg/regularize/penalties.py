"""Substitutions that turn a penalty ‖Bx‖² into the plain ‖z‖², so B is never discretized badly."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from opalg.algebra.equations import System, Unknown
from opalg.algebra.fusion import prepare
from opalg.algebra.green import antiderivative, polynomials
from opalg.algebra.operators import (
    Derivative,
    Identity,
    Integral,
    Matrix,
    Operator,
    Power,
    Zero,
    scaled,
    unscaled,
)
from opalg.algebra.structure import is_unbounded, reads_directly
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
from opalg.errors import DataError, IllPosedError
from opalg.spaces import L2, Euclidean, Points, require_match


@dataclass(frozen=True)
class Piece:
    """One term of x = Σ lift @ transform @ z, where z is `free` or else penalized by ‖z‖².

    `transform` depends on the basis, and is left out where it is the identity.
    """

    unknown: Unknown
    lift: Operator
    free: bool = False
    transform: Callable[[Lowering], Array] | None = None
    needs: tuple[Operator, ...] = ()

    @property
    def plain_factor(self) -> float | None:
        """c, where the piece is just x = c z with z penalized."""
        factor, lift = _unscaled(self.lift)
        plain = isinstance(lift, Identity) and not self.free and not self.transform
        return factor if plain else None


def pieces_of(system: System, penalty: object) -> list[Piece]:
    """The substitution for each unknown of the system."""
    penalties = system.by_unknown(penalty, "penalty")
    pieces = []
    for x in system.unknowns:
        identity = Identity(x.space, x.space)
        B = penalties.get(x, identity if x in system.main_unknowns else None)
        column = [prepare(A) for A in system.column(x)]
        if B is None:
            pieces.append(Piece(x, identity, free=True))
        elif not isinstance(B, Operator):
            raise DataError(f"penalty must be an operator, not {type(B).__name__}; see matrix(...)")
        else:
            require_match(B.domain, x.space, "use the penalty, which acts on another space")
            pieces += _substitute(x, prepare(B), column)
        last = pieces[-1]
        if any(reads_directly(prepare(A @ last.lift)) for A in column) and not (
            last.transform and is_unbounded(last.needs[0])
        ):
            raise IllPosedError(
                f"the data are point values of {x!r}, which its norm in {x.space} does not "
                "control; give a penalty such as Tikhonov(penalty=derivative(X, 2)), "
                "or use posterior"
            )
    return pieces


def _substitute(x: Unknown, penalty: Operator, column: list[Operator]) -> list[Piece]:
    factor, B = _unscaled(penalty)
    if isinstance(B, Zero):
        return [Piece(x, Identity(x.space, x.space), free=True)]
    if isinstance(B, Identity):
        pieces = [Piece(x, B)]
    elif isinstance(B, Derivative):
        # x is a polynomial plus the repeated integral of z, so nothing is differentiated.
        free = Piece(x, polynomials(B.domain, B.order), free=True)
        pieces = [free, Piece(x, antiderivative(B.domain, B.order))]
    elif isinstance(B, Power) and B.exponent < 0:
        pieces = _inverted(x, B, column)
    else:
        identity = Identity(x.space, x.space)
        pieces = [
            Piece(x, identity, null, partial(_singular_basis, B, null), needs=(B,))
            for null in (True, False)
        ]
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
        if isinstance(base, Integral) and read_only_directly(column) and len(sites) <= MAX_SITES:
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
        return np.asarray(np.linalg.qr(right[:, :rank], mode="complete")[0][:, rank:])
    return np.asarray(right[:, :rank] / values[:rank])
