"""A scheme is a scalar filter q(λ) ≈ 1/λ."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Self, TypeAlias, TypeGuard

import numpy as np

from opalg.algebra import scalars
from opalg.algebra.equations import Unknown
from opalg.algebra.green import antiderivative, polynomials
from opalg.algebra.operators import (
    Derivative,
    Filter,
    Filtered,
    Operator,
    Power,
    as_operator,
    unscaled,
)
from opalg.algebra.scalars import Real
from opalg.arrays import Array, as_count, as_positive, as_real
from opalg.discrete.form import Summary
from opalg.errors import DataError, PropertyError
from opalg.regularize.default_rule import LeastError
from opalg.regularize.families import Family, Iterates, Sweeps, Truncations
from opalg.regularize.rules import Rule
from opalg.spaces import require_match
from opalg.tracing import Opaque

Parameter: TypeAlias = "Real | Rule | None"
Penalty: TypeAlias = Operator | Mapping[Unknown, Operator | None] | None


@dataclass(frozen=True, eq=False)
class Scheme(ABC):
    """A regularization scheme. `alpha` is a number, a rule, or nothing for the default rule.

    `penalty=B` measures the size of x by ‖Bx‖; with several unknowns it may be a dict.

    A subclass needs one method, `filter`: a q(λ) ≈ 1/λ. The solution is q(K*K) K* y.

    Examples:
        >>> class Capped(oa.Scheme):
        ...     def filter(self, lam, alpha):
        ...         return 1 / np.maximum(lam, alpha)
        >>> A, x = oa.matrix([[1, 0], [0, 0.5]]), oa.unknown(oa.Euclidean(2))
        >>> print(np.asarray(oa.solve(oa.Eq(A @ x, 1), Capped(0.5)).x))
        [1. 1.]
    """

    alpha: Parameter = None
    _: KW_ONLY
    penalty: Penalty = None

    def __post_init__(self) -> None:
        vars(self)["alpha"] = _checked(self.alpha, "alpha", as_real)
        if self.given is not None and scalars.holds(self.given, "negative"):
            raise DataError(f"alpha must not be negative, but is {self.alpha}")

    @property
    def parameter(self) -> Parameter:
        """What stands in the place of α or of the number of steps."""
        return self.alpha

    @property
    def given(self) -> "Real | None":
        """That parameter, unless a rule is to choose it."""
        return None if isinstance(self.parameter, Rule) else self.parameter

    @property
    def rule(self) -> Rule:
        """The rule that chooses the parameter, or would if it were not given."""
        return self.parameter if isinstance(self.parameter, Rule) else LeastError()

    def with_parameter(self, value: Parameter) -> Self:
        """The same scheme with another α, or another number of steps."""
        return self._with(alpha=value)

    def with_penalty(self, penalty: Penalty) -> Self:
        """The same scheme with another penalty."""
        return self if penalty is self.penalty else self._with(penalty=penalty)

    def family(self, problem: Summary) -> Family:
        """Its solutions of one problem."""
        plain = self.with_penalty(None)
        ours = type(self) in (Tikhonov, IteratedTikhonov)
        return Family(problem, plain.filter if ours else partial(_alpha_by_alpha, plain))

    @abstractmethod
    def filter(self, lam: Array, alpha: Array | float) -> Array:
        """What stands for 1/λ, element by element."""

    def formula(self, operator: Operator, alpha: Real) -> Operator | None:
        """q(K*K) K* in sums, products and inverses, if it can be so written."""
        return None

    def __call__(self, K: Operator) -> Operator:
        """The regularized inverse of `K`, as a lazy operator. α must be a number or a scalar."""
        K = as_operator(K, "what a scheme acts on")
        if self.given is None:
            raise DataError("scheme(K) has no data to choose alpha by; give a number or a scalar")
        B = self.penalty
        if B is None:
            # The node holds the parameter, where `subs` can reach it.
            return Filtered(K.codomain, K.domain, K, self._as_filter(), self.given)
        if not isinstance(B, Operator):
            raise DataError("the penalty of scheme(K) must be one operator")
        require_match(B.domain, K.domain, "use the penalty, which acts on another space")
        return self._penalized(K, B)

    def _penalized(self, K: Operator, penalty: Operator) -> Operator:
        """B⁻¹ q(T*T) T* with T = KB⁻¹, forming no inverse that is unbounded."""
        plain = self.with_penalty(None)
        factor, B = unscaled(penalty)
        if not isinstance(B, Derivative):
            return inverse_of(penalty) @ plain(K @ inverse_of(penalty))
        # The polynomials are fitted freely, and the scheme sees what they leave of the data.
        N, J = polynomials(B.domain, B.order), antiderivative(B.domain, B.order) / factor
        free = N @ Tikhonov(0)(K @ N)
        rest = 1 - K @ free
        return free + (1 - free @ K) @ J @ plain(rest @ K @ J)

    def _as_filter(self) -> Filter:
        return self.with_parameter(None)

    def _with(self, **changes: object) -> Self:
        scheme = copy.copy(self)
        vars(scheme).update(changes)
        Scheme.__post_init__(scheme)
        return scheme

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash((type(self), self.given))


class Tikhonov(Scheme):
    """Minimize ‖Kx − y‖² + α‖Bx‖², with B the penalty or the identity.

    Examples:
        >>> A, x = oa.matrix([[1, 0], [0, 0.5]]), oa.unknown(oa.Euclidean(2))
        >>> print(np.asarray(oa.solve(oa.Eq(A @ x, 1), oa.Tikhonov(1)).x))
        [0.5 0.4]
    """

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
        assert self.given is not None
        return (penalty.H @ penalty * self.given + K.H @ K).inv @ K.H


@dataclass(frozen=True, eq=False)
class IteratedTikhonov(Scheme):
    """Tikhonov's scheme, applied `order` times to what the last time left of the data.

    q(λ) = (1 − (α/(α + λ))^order)/λ, which gains from smoothness that Tikhonov's cannot use.

    Examples:
        >>> A, x = oa.matrix([[1, 0], [0, 0.5]]), oa.unknown(oa.Euclidean(2))
        >>> print(np.asarray(oa.solve(oa.Eq(A @ x, 1), oa.IteratedTikhonov(1)).x))
        [0.75 0.72]
    """

    order: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self)["order"] = as_count(self.order, "the order of IteratedTikhonov")

    def filter(self, lam: Array, alpha: Array | float) -> Array:
        return _geometric_sum(lam / (alpha + lam), self.order) / (alpha + lam)


class Cutoff(Scheme):
    """The truncated SVD: q(λ) = 1/λ where λ ≥ α, and else 0.

    Examples:
        >>> A, x = oa.matrix([[1, 0], [0, 0.5]]), oa.unknown(oa.Euclidean(2))
        >>> print(np.asarray(oa.solve(oa.Eq(A @ x, 1), oa.Cutoff(0.5)).x))
        [1. 0.]
    """

    def filter(self, lam: Array, alpha: Array | float) -> Array:
        kept = (lam >= alpha * (1 - 1e-12)) & (lam > 0)  # a tie is kept, whatever rounding says
        return np.asarray(kept / np.where(lam > 0, lam, 1))

    def family(self, problem: Summary) -> Family:
        return Truncations(problem, Cutoff().filter)


class _Stepwise(Scheme):
    """A scheme that regularizes by stopping early."""

    steps: Parameter

    def __init__(self, steps: Parameter = None, *, penalty: Penalty = None) -> None:
        vars(self)["steps"] = _checked(steps, "the number of steps", as_count)
        super().__init__(penalty=penalty)

    @property
    def parameter(self) -> Parameter:
        return self.steps

    def with_parameter(self, value: Parameter) -> Self:
        return self._with(steps=_checked(value, "the number of steps", as_count))

    def __repr__(self) -> str:
        own = (f"{name}={value!r}" for name, value in vars(self).items() if name != "alpha")
        return f"{type(self).__name__}({', '.join(sorted(own, reverse=True))})"


class Landweber(_Stepwise):
    """`steps` of gradient descent from 0, each of the length `step`. α is 1/(step × steps).

    q(λ) = (1 − (1 − step·λ)^steps)/λ. The default step is one over the largest eigenvalue.

    Examples:
        >>> A, x = oa.matrix([[1, 0], [0, 0.5]]), oa.unknown(oa.Euclidean(2))
        >>> print(np.asarray(oa.solve(oa.Eq(A @ x, 1), oa.Landweber(2, step=1)).x))
        [1.    0.875]
    """

    step: float | None

    def __init__(
        self, steps: Parameter = None, step: float | None = None, *, penalty: Penalty = None
    ) -> None:
        super().__init__(steps, penalty=penalty)
        vars(self)["step"] = None if step is None else as_positive(step, "the step of Landweber")

    def filter(self, lam: Array, alpha: Array | float) -> Array:
        length = self._length(lam)
        return length * _geometric_sum(length * lam, np.rint(1 / (length * alpha)))

    def family(self, problem: Summary) -> Family:
        length = self._length(problem.spectrum)
        return Sweeps(problem, Landweber(step=length).filter, length)

    def _length(self, spectrum: Array) -> float:
        top = float(np.max(spectrum, initial=0))
        if self.step and self.step * top >= 2:
            raise DataError(
                f"Landweber diverges with step = {self.step:g}; it must be below {2 / top:g}, "
                "which is 2 over the largest eigenvalue of K*K"
            )
        return self.step or 1 / (top or 1)

    def _as_filter(self) -> Filter:
        return _BySteps(self.with_parameter(None))


@dataclass(frozen=True)
class _BySteps:
    """Landweber's filter as a function of the number of steps."""

    scheme: Landweber
    label = "Landweber"

    def filter(self, lam: Array, alpha: Array | float) -> Array:
        steps = as_count(alpha, "the number of steps")
        return self.scheme.filter(lam, 1 / (self.scheme._length(lam) * steps))

    def formula(self, operator: Operator, alpha: Real) -> Operator | None:
        return None


class ConjugateGradient(_Stepwise):
    """`steps` of conjugate gradients on the normal equations, as in exact arithmetic.

    Its filter q is a polynomial that depends on the data, and α is 1/q(0).

    Examples:
        >>> A, x = oa.matrix([[1, 0], [0, 0.5]]), oa.unknown(oa.Euclidean(2))
        >>> print(np.asarray(oa.solve(oa.Eq(A @ x, 1), oa.ConjugateGradient(2)).x))
        [1. 2.]
    """

    def filter(self, lam: Array, alpha: Array | float) -> Array:
        raise PropertyError(_NOT_LINEAR)

    def family(self, problem: Summary) -> Family:
        return Iterates(problem, ConjugateGradient().filter)

    def _as_filter(self) -> Filter:
        raise PropertyError(_NOT_LINEAR)


def as_scheme(scheme: object) -> Scheme | None:
    """The `scheme` argument of a call that computes, once it is known to be fit for that."""
    if isinstance(scheme, Rule):
        raise DataError(f"a rule goes inside a scheme, as in Tikhonov({scheme!r})")
    if scheme is not None and not isinstance(scheme, Scheme):
        raise DataError(f"scheme must be one such as Tikhonov(1e-6), not {scheme!r:.40}")
    if scheme and scalars.is_symbolic(scheme.given):
        raise DataError(f"the scheme needs a number for alpha, not the scalar {scheme.given}")
    return scheme


_NOT_LINEAR = "ConjugateGradient is not linear in the data, so it is no operator; use it in solve"


def _alpha_by_alpha(scheme: Scheme, lam: Array, alpha: Array | float) -> Array:
    """A user's filter may take only one α, or only one λ, or change its argument."""
    filters = (partial(_with_alpha, scheme, own) for own in np.ravel(alpha).tolist())
    rows = [Opaque((0,), own).values(lam) for own in filters]
    return np.reshape(rows, np.broadcast(lam, alpha).shape)


def _with_alpha(scheme: Scheme, alpha: float, lam: Array) -> Array:
    return scheme.filter(lam, alpha)


def _checked(value: Any, what: str, as_number: Callable[[object, str], float]) -> Parameter:
    if isinstance(value, type) and issubclass(value, Rule):
        raise DataError(f"{what} must be a rule, not its class; write {value.__name__}()")
    value = scalars.coerce(value) if scalars.is_symbolic(value) else value
    plain = value is None or isinstance(value, Rule) or scalars.is_symbolic(value)
    return value if plain else as_number(value, what)


def _geometric_sum(x: Array, count: Array | int) -> Array:
    """Σ (1 − x)^j for j < count, with all its digits where x is small."""
    with np.errstate(all="ignore"):
        left = np.where(x < 0.5, -np.expm1(count * np.log1p(-x)), 1 - (1 - x) ** count)
        return np.where(x > 0, left / x, count)


def inverse_of(penalty: Operator) -> Operator:
    """B⁻¹. That of Ω^(−s) is Ω^s, whether or not Ω is known to be injective."""
    factor, B = unscaled(penalty)
    return (B.operator**-B.exponent if _is_inverse(B) else B.inv) / factor


def _is_inverse(operator: Operator) -> TypeGuard[Power]:
    return isinstance(operator, Power) and scalars.holds(operator.exponent, "negative")
