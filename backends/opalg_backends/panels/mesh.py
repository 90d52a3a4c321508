"""How many panels, of what order, a space gets at each level."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from opalg.arrays import Array
from opalg.errors import DataError
from opalg.spaces import L2

# With many breaks, the first levels are of low order, so that they start near this size.
CROWDED_SIZE = 512
_LOW_ORDERS = (2, 3, 5, 8, 12)


class Mesh(NamedTuple):
    """Panels between `edges`, each with `order` polynomials; the first `short` have one fewer."""

    edges: Array
    order: int
    short: int = 0


def mesh_for(space: L2, level: int, size: int | None, orders: Sequence[int]) -> Mesh:
    """Each level raises the order along `orders`, and after that adds half as many panels."""
    if size is not None:
        return _of_size(space.edges, round(size * 1.5**level), orders[0])
    edges = space.edges
    segments = len(edges) - 1
    affordable = sum(order * segments <= CROWDED_SIZE for order in (*_LOW_ORDERS, orders[0]))
    ladder = (*_LOW_ORDERS, *orders)[max(affordable - 1, 0) :]
    splits = 1
    for _ in range(level - len(ladder) + 1):
        splits = math.ceil(1.5 * splits)
    # No panel is wider than half the domain, even at the start.
    counts = splits * np.ceil(2 * np.diff(edges) / (edges[-1] - edges[0]) - 1e-9).clip(1)
    return Mesh(subdivided(edges, counts.astype(int)), ladder[min(level, len(ladder) - 1)])


def _of_size(edges: Array, size: int, order: int) -> Mesh:
    widths = np.diff(edges)
    require_a_function_each(size, widths)
    panels = max(math.ceil(size / order), len(widths))
    order = math.ceil(size / panels)
    return Mesh(subdivided(edges, shared_out(panels, widths)), order, panels * order - size)


def require_a_function_each(size: int, widths: Array) -> None:
    """Raise unless each segment can have a function."""
    if size < len(widths):
        raise DataError(f"size = {size} is too small for a space with {len(widths) - 1} breaks")


def shared_out(total: int, widths: Array) -> Array:
    """Into how many parts to cut each segment, so that the widest part is least."""
    counts = np.maximum((total - len(widths)) * widths // widths.sum(), 1).astype(int)
    while counts.sum() < total:
        counts[np.argmax(widths / counts)] += 1
    return np.asarray(counts)


def subdivided(edges: Array, counts: ArrayLike) -> Array:
    """The edges, once each segment is cut into that many equal parts."""
    positions = np.append(0, np.cumsum(counts))
    return np.asarray(np.interp(np.arange(positions[-1] + 1), positions, edges))
