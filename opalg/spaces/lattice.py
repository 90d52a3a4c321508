"""Locations that lie on an evenly spaced grid, in any order and with gaps or ties."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from opalg.arrays import Array

_EMPTIEST = 8  # nodes for each location


class Lattice(NamedTuple):
    """For each axis: the first node, the spacing, the count, and how far off a location may be.

    `nodes` has the number of each location's node, in C order; None where they are just in order.
    """

    origin: Array
    step: Array
    shape: tuple[int, ...]
    jitter: Array
    nodes: Array | None


def lattice_of(locations: Array) -> Lattice | None:
    """None where the locations are near no grid of about their number of nodes."""
    axes = []
    for x in np.atleast_2d(locations.T):
        distinct, places = np.unique(x, return_inverse=True)
        gaps = np.diff(distinct)
        if not len(gaps) or np.ptp(distinct) > _EMPTIEST * len(x) * gaps.min():
            return None
        index = np.append(0, np.cumsum(np.rint(gaps / gaps.min()))).astype(int)
        step = np.ptp(distinct) / index[-1]
        jitter = np.abs(distinct - (distinct[0] + step * index)).max()
        axes.append((distinct[0], step, int(index[-1]) + 1, jitter, index[places]))
    origin, steps, shape, jitters, indices = zip(*axes, strict=True)
    if math.prod(shape) > _EMPTIEST * len(locations):
        return None
    nodes = np.asarray(np.ravel_multi_index(indices, shape))
    in_order = np.array_equal(nodes, np.arange(math.prod(shape)))
    return Lattice(
        np.array(origin), np.array(steps), shape, np.array(jitters), None if in_order else nodes
    )


def product_of(lattices: Sequence[Lattice]) -> Lattice:
    """The lattice of a tensor product."""
    origin, step, shapes, jitter, own = zip(*lattices, strict=True)
    sizes, nodes = list(map(math.prod, shapes)), None
    if any(axis is not None for axis in own):
        axes = (np.arange(n) if axis is None else axis for axis, n in zip(own, sizes, strict=True))
        nodes = np.ravel(np.ravel_multi_index(np.ix_(*axes), sizes))
    return Lattice(np.hstack(origin), np.hstack(step), sum(shapes, ()), np.hstack(jitter), nodes)
