"""A scheme is a scalar filter q(λ) ≈ 1/λ."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass

from opalg.algebra.equations import Unknown
from opalg.algebra.operators import Operator
from opalg.arrays import Array, as_real
from opalg.errors import DataError


@dataclass(frozen=True)
class Scheme(ABC):
    """A regularization scheme. Without `alpha`, the default rule chooses it from the data.

    `penalty=B` measures the size of x by ‖Bx‖; with several unknowns it may be a dict.
    """

    alpha: float | None = None
    _: KW_ONLY
    penalty: Operator | Mapping[Unknown, Operator | None] | None = None

    def __post_init__(self) -> None:
        if self.alpha is not None:
            vars(self)["alpha"] = alpha = as_real(self.alpha, "alpha")
            if alpha < 0:
                raise DataError(f"alpha must not be negative, but is {alpha:g}")

    @abstractmethod
    def filter(self, lam: Array, alpha: Array | float) -> Array:
        """What stands for 1/λ, element by element. The arguments broadcast."""


class Tikhonov(Scheme):
    """Minimize ‖Kx − y‖² + α‖Bx‖², with B the penalty or the identity."""

    def filter(self, lam: Array, alpha: Array | float) -> Array:
        return 1 / (alpha + lam)
