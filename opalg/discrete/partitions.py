"""Readings that Dask holds. Each block of them is an ordinary problem, for a worker.

Whatever describes the work is pickled once, with a gap wherever it holds such rows. A worker
fills the gaps with one block as it unpickles, and so runs the very code that runs in memory.
"""

import io
import pickle
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from opalg.algebra.operators import Identity, Multiplication, Operator, Zero, children
from opalg.arrays import Array
from opalg.chunks import Chunks
from opalg.errors import LimitError
from opalg.spaces import Points, Space

T = TypeVar("T")


def is_partitioned(space: Space) -> bool:
    """Whether Dask holds the values of any part of the space."""
    return any(isinstance(leaf, Points) and leaf.chunks is not None for leaf in space.leaves)


def require_row_by_row(nodes: Iterable[Operator]) -> None:
    """Raise if any of the nodes would join readings of different blocks."""
    for node in nodes:
        mixes = not (children(node) or isinstance(node, Identity | Multiplication | Zero))
        if mixes and is_partitioned(node.domain):
            raise not_by_rows(repr(node))
        if children(node) and not is_partitioned(node.codomain) and is_partitioned(node.domain):
            raise not_by_rows(repr(node))


def not_by_rows(what: str) -> LimitError:
    return LimitError(
        f"{what} needs all the readings at once, and Dask holds them; give them in memory"
    )


@dataclass(frozen=True)
class OnABlock(Generic[T]):
    """Call it with a block of each column, to do the work for those rows."""

    pickled: bytes

    @staticmethod
    def of(work: Callable[[], T]) -> "tuple[OnABlock[T], list[Chunks]]":
        """Also gives the columns that `work` holds."""
        import cloudpickle

        columns: dict[Chunks, int] = {}

        class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
            def persistent_id(self, item: object) -> tuple[int, bool] | None:
                held = item.chunks if isinstance(item, Points) else item
                if not isinstance(held, Chunks):
                    return None
                return columns.setdefault(held, len(columns)), held is not item

        Pickler(stream := io.BytesIO()).dump(work)
        return OnABlock(stream.getvalue()), list(columns)

    def __call__(self, *block: Array) -> T:
        filled: dict[tuple[int, bool], Any] = {}

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, gap: tuple[int, bool]) -> Any:
                if gap not in filled:
                    filled[gap] = Points(block[gap[0]]) if gap[1] else block[gap[0]]
                return filled[gap]

        found: T = Unpickler(io.BytesIO(self.pickled)).load()()
        return found
