"""The backend protocol, and finding backends by their entry points."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Self

from opalg.algebra.operators import Operator
from opalg.arrays import Array, as_count
from opalg.discrete.basis import Basis, FiniteBasis
from opalg.discrete.kernel import BoundKernel
from opalg.errors import DataError
from opalg.spaces import L2


@dataclass(frozen=True)
class Backend(ABC):
    """A way to discretize function spaces.

    With a `size`, each function space gets that many basis functions at level 0, and
    nothing is refined.
    """

    size: int | None = None

    def __post_init__(self) -> None:
        if self.size is not None:
            vars(self)["size"] = as_count(self.size, "the size of a backend")

    @abstractmethod
    def basis(self, space: L2, level: int) -> Basis:
        """A basis that honours `space.breaks`. Each level refines the last everywhere."""

    @abstractmethod
    def assemble(self, kernel: BoundKernel, rows: Basis | FiniteBasis, columns: Basis) -> Array:
        """The matrix of the integral operator, in the coordinates of the two bases."""

    @abstractmethod
    def cost(self, expression: Operator) -> float:
        """The relative cost of serving `expression`, or infinity. Spectral's is 1."""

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


def choose_backend(choice: Backend | str | None, expression: Operator) -> Backend:
    """The backend that was asked for, or else the cheapest for `expression`."""
    if choice is None:
        candidates = [backend_class(name)() for name in sorted(registered())]
        return min(candidates, key=lambda backend: backend.cost(expression))
    if isinstance(choice, str):
        return backend_class(choice)()
    if not isinstance(choice, Backend):
        raise DataError(f"backend must be a name or an instance such as Spectral(), not {choice!r}")
    return choice
