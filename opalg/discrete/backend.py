"""The backend protocol, and finding backends by their entry points."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, ClassVar, Self

from opalg.algebra.operators import Operator
from opalg.algebra.traversal import walk
from opalg.arrays import Array, as_count, require_room
from opalg.discrete.basis import Basis, FiniteBasis
from opalg.discrete.kernel import BoundKernel
from opalg.discrete.tensors import TensorBasis
from opalg.errors import DataError, PropertyError
from opalg.spaces import L2

_LARGEST_SIZE = 30_000_000


@dataclass(frozen=True)
class Backend(ABC):
    """A way to discretize function spaces.

    With a `size`, each function space gets that many basis functions at level 0, and
    nothing is refined.

    It turns an integral operator into the matrix ⟨Kφⱼ, ψᵢ⟩, in orthonormal bases.

    Examples:
        >>> class Eager(oa.Quadrature):
        ...     def cost(self, expression):
        ...         return 0.1
        >>> K = oa.integral(np.minimum, oa.L2(0, 1))
        >>> print(f"{oa.eig(K, 1, backend=Eager()).values[0] * np.pi**2:.4f}")
        4.0000
    """

    size: int | None = None
    is_matrix_free: ClassVar[bool] = False
    """Whether it would rather evaluate a large kernel again and again than store it."""

    def __post_init__(self) -> None:
        if self.size is not None:
            vars(self)["size"] = as_count(self.size, "the size of a backend")
            require_room(self.size, "a basis of this size", _LARGEST_SIZE)

    @abstractmethod
    def basis(self, space: L2, level: int) -> Basis:
        """A basis that honours `space.breaks`. Each level refines the last everywhere.

        The interval is always finite: infinite ends have been cut.
        """

    @abstractmethod
    def assemble(self, kernel: BoundKernel, rows: Basis | FiniteBasis, columns: Basis) -> Array:
        """The matrix of the integral operator, in the coordinates of the two bases."""

    @abstractmethod
    def cost(self, expression: Operator) -> float:
        """The relative cost of serving `expression`, or infinity. Spectral's is 1."""

    def implicit(self, kernel: BoundKernel, rows: Basis | FiniteBasis, columns: Basis) -> Any:
        """`assemble`'s matrix as a `LinearOperator` that stores far less; None if there is none."""
        return None

    def on_a_torus(self, kernel: BoundKernel, basis: TensorBasis) -> Any:
        """A kernel of several variables from this basis to itself, if an FFT gives that exactly."""
        return None

    def refining(self) -> Self:
        """The same backend with no fixed size."""
        return replace(self, size=None)


@cache
def registered() -> dict[str, EntryPoint]:
    """The installed backends, by name."""
    return {entry.name: entry for entry in entry_points(group="opalg.backends")}


@cache
def backend_class(name: str) -> type[Backend]:
    """The installed backend of that name."""
    if name.lower() not in registered():
        raise DataError(f"there is no backend {name!r}; choose from {sorted(registered())}")
    loaded: type[Backend] = registered()[name.lower()].load()
    return loaded


@cache
def _installed() -> dict[str, Backend]:
    return {name: backend_class(name)() for name in sorted(registered())}


def as_backend(choice: Backend | str) -> Backend:
    """The backend that a name or an instance stands for."""
    if isinstance(choice, str):
        return backend_class(choice)()
    if not isinstance(choice, Backend):
        raise DataError(f"backend must be a name or an instance such as Spectral(), not {choice!r}")
    return choice


def choose_backend(choice: Backend | str | None, expressions: Sequence[Operator]) -> Backend:
    """The backend that was asked for, or else the cheapest for the first of the expressions.

    It must be able to serve them all.
    """

    def serves(backend: Backend) -> bool:
        return all(backend.cost(expression) < math.inf for expression in expressions)

    if choice is not None and serves(asked := as_backend(choice)):
        return asked
    ranked = sorted(_installed().items(), key=lambda entry: entry[1].cost(expressions[0]))
    name, best = next(entry for entry in ranked if serves(entry[1]))
    if choice is None:
        return best
    refused = next(whole for whole in expressions if asked.cost(whole) == math.inf)
    culprit = next(node for node in walk(refused) if asked.cost(node) == math.inf)
    raise PropertyError(
        f"the {type(asked).__name__} backend cannot serve {culprit!r}; use backend={name!r}"
    )
