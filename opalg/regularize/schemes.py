"""A scheme is a scalar filter q(λ) ≈ 1/λ."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import TypeGuard

from opalg.algebra import scalars
from opalg.algebra.equations import Unknown
from opalg.algebra.green import antiderivative, polynomials
from opalg.algebra.operators import Derivative, Filtered, Operator, Power, unscaled
from opalg.algebra.scalars import Real
from opalg.arrays import Array, as_real
from opalg.errors import DataError
from opalg.spaces import require_match


@dataclass(frozen=True, eq=False)
class Scheme(ABC):
    """A regularization scheme. Without `alpha`, the default rule chooses it from the data.

    `penalty=B` measures the size of x by ‖Bx‖; with several unknowns it may be a dict.
    """

    alpha: "Real | None" = None
    _: KW_ONLY
    penalty: Operator | Mapping[Unknown, Operator | None] | None = None

    def __post_init__(self) -> None:
        if self.alpha is None:
            return
        alpha = scalars.coerce(self.alpha) if scalars.is_symbolic(self.alpha) else self.alpha
        vars(self)["alpha"] = alpha if scalars.is_symbolic(alpha) else as_real(alpha, "alpha")
        if scalars.holds(self.alpha, "negative"):
            raise DataError(f"alpha must not be negative, but is {self.alpha}")

    @abstractmethod
    def filter(self, lam: Array, alpha: Array | float) -> Array:
        """What stands for 1/λ, element by element. The arguments broadcast."""

    def formula(self, operator: Operator, alpha: Real) -> Operator | None:
        """q(K*K) K* in sums, products and inverses, if it can be so written."""
        return None

    def __call__(self, K: Operator) -> Operator:
        """The regularized inverse of `K`, as a lazy operator. α must be a number or a scalar."""
        if not isinstance(K, Operator):
            raise DataError(
                f"a scheme acts on an operator, not {type(K).__name__}; see matrix(...)"
            )
        if self.alpha is None:
            raise DataError("scheme(K) has no data to choose alpha by; give a number or a scalar")
        B = self.penalty
        if B is None:
            bare = copy.copy(self)
            vars(bare)["alpha"] = None  # the node holds it, where `subs` can reach it
            return Filtered(K.codomain, K.domain, K, bare, self.alpha)
        if not isinstance(B, Operator):
            raise DataError("the penalty of scheme(K) must be one operator")
        require_match(B.domain, K.domain, "use the penalty, which acts on another space")
        return self._penalized(K, B)

    def _penalized(self, K: Operator, penalty: Operator) -> Operator:
        """B⁻¹ q(T*T) T* with T = KB⁻¹, forming no inverse that is unbounded."""
        plain = copy.copy(self)
        vars(plain)["penalty"] = None
        factor, B = unscaled(penalty)
        if not isinstance(B, Derivative):
            inverse = B.operator**-B.exponent if _is_inverse(B) else B.inv
            return inverse / factor @ plain(K @ inverse / factor)
        # The polynomials are fitted freely, and the scheme sees what they leave of the data.
        N, J = polynomials(B.domain, B.order), antiderivative(B.domain, B.order) / factor
        free = N @ Tikhonov(0)(K @ N)
        rest = 1 - K @ free
        return free + (1 - free @ K) @ J @ plain(rest @ K @ J)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash((type(self), self.alpha))


class Tikhonov(Scheme):
    """Minimize ‖Kx − y‖² + α‖Bx‖², with B the penalty or the identity."""

    def filter(self, lam: Array, alpha: Array | float) -> Array:
        return 1 / (alpha + lam)

    def formula(self, operator: Operator, alpha: Real) -> Operator | None:
        """(α + K*K)⁻¹K*. At α = 0 the scheme is the pseudo-inverse, which that is not."""
        if not scalars.holds(alpha, "positive"):
            return None
        return (alpha + operator.H @ operator).inv @ operator.H

    def _penalized(self, K: Operator, penalty: Operator) -> Operator:
        B = unscaled(penalty)[1]
        if isinstance(B, Derivative) or _is_inverse(B) or B.is_invertible:
            return super()._penalized(K, penalty)
        assert self.alpha is not None
        return (penalty.H @ penalty * self.alpha + K.H @ K).inv @ K.H


def _is_inverse(operator: Operator) -> TypeGuard[Power]:
    return isinstance(operator, Power) and scalars.holds(operator.exponent, "negative")
