"""The Radon transform of pixels, of the functions of a basis, and of a given function."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from opalg.algebra.operators import Radon
from opalg.arrays import Array, blocks
from opalg.discrete.gauss import checked_rule, composite_rule
from opalg.discrete.maps import Map, diagonal, kronecker
from opalg.discrete.tensors import TensorBasis
from opalg.errors import DataError
from opalg.spaces import Box, Grid

_ENTRIES_AT_ONCE = 1 << 21
_FIRST_CELLS = 32


def of_pixels(node: Radon) -> Any:
    """The map of an image on a grid."""
    from opalg.discrete.rays import projector  # imports numba

    assert isinstance(node.domain, Grid)
    x, y = (axis.locations for axis in node.domain.factors)
    return projector(x, y, *node.codomain.locations.T) @ diagonal(1 / node.domain.root_weights)


def by_resampling(node: Radon, basis: TensorBasis) -> Any:
    """Through pixels finer than the basis: quick, and right to second order in their width."""
    from opalg.discrete.rays import projector

    centres = [a.space.spread((np.arange(n := 2 * a.size + 64) + 0.5) / n) for a in basis.axes]
    tables = [axis.at(own) for axis, own in zip(basis.axes, centres, strict=True)]
    return projector(centres[0], centres[1], *node.codomain.locations.T) @ kronecker(tables)


def exactly(node: Radon, basis: TensorBasis) -> Any:
    """By a Gauss rule on each stretch of a ray that lies in one cell of the basis."""
    edges, lines = [axis.edges for axis in basis.axes], node.codomain.locations
    order = max(len(a.rule(np.empty(0))[0]) // (len(a.edges) - 1) for a in basis.axes)
    rule, cells = checked_rule(order, 1e-7), [len(own) - 1 for own in edges]
    series = [
        rule.chebyshev
        @ axis.at(composite_rule(axis.edges, order)[0].ravel()).reshape(count, order, -1)
        for axis, count in zip(basis.axes, cells, strict=True)
    ]
    shape = (cells[0], order, cells[1], order, -1)

    def stretches() -> Iterator[tuple[Any, Array, Array]]:
        """A cell, some rays that cross it, and the integrals along them of Chebyshev's products."""
        for block in blocks(len(lines), _ENTRIES_AT_ONCE // (sum(cells) * order**2)):
            ends, along = _stretches(lines[block], edges)
            rays, index = np.nonzero(np.diff(ends) > 0)
            half = np.diff(ends)[rays, index, np.newaxis] / 2
            points = along(ends[rays, index, np.newaxis] + half * (rule.nodes + 1), rays)
            places, tables = [], []
            for own, u in zip(edges, points, strict=True):
                places.append(cell := np.searchsorted(own[1:-1], u.mean(axis=1)))
                x = (u - own[cell, np.newaxis]) * (2 / np.diff(own))[cell, np.newaxis] - 1
                tables.append(chebvander(x, order - 1))
            left = tables[0] * (half * rule.weights)[..., np.newaxis]
            integrals, (i, j) = left.swapaxes(1, 2) @ tables[1], places
            for down, across in sorted(set(zip(i.tolist(), j.tolist(), strict=True))):
                own = (i == down) & (j == across)
                yield np.s_[down, :, across], block.start + rays[own], integrals[own]

    def forward(x: Array) -> Array:
        sums, x = np.zeros((len(lines), x.shape[1]), np.result_type(x, float)), x.reshape(shape)
        for cell, rays, integrals in stretches():
            np.add.at(sums, rays, np.tensordot(integrals, x[cell]))
        return sums

    def backward(y: Array) -> Array:
        sums = np.zeros((*shape[:-1], y.shape[1]), np.result_type(y, float))
        for cell, rays, integrals in stretches():
            sums[cell] += np.tensordot(integrals, y[rays], (0, 0))
        return sums.reshape(-1, y.shape[1])

    to_series = kronecker([own.reshape(-1, own.shape[-1]) for own in series])
    return Map((len(lines), to_series.shape[0]), float, forward, backward) @ to_series


def of_function(node: Radon, f: Callable[[Array], Array], accuracy: float) -> Array:
    """By bisection along each ray, which finds the curved edges that no basis holds."""
    assert isinstance(node.domain, Box)
    edges, lines = [axis.edges for axis in node.domain.factors], node.codomain.locations
    rule, parts = checked_rule(12, 1e-13), []
    for block in blocks(len(lines), 256):
        ends, along = _stretches(lines[block], edges)
        cuts = np.linspace(ends[:, 0], ends[:, -1], _FIRST_CELLS + 1).T
        rays = np.repeat(np.arange(len(cuts)), _FIRST_CELLS)
        low, high = cuts[:, :-1].ravel(), cuts[:, 1:].ravel()
        sums, scale = np.zeros(len(cuts)), 0.0
        while len(rays):
            x, y = along(rule.samples(low, high), rays)
            values = f(np.column_stack([x.ravel(), y.ravel()])).reshape(x.shape)
            if not np.isfinite(values).all():
                raise DataError(f"a function on {node.domain} is NaN or infinite on a ray")
            scale = max(scale, (np.abs(values).mean(axis=1) * (high - low)).max())
            misfit = np.abs(values @ rule.check.T).max(axis=1)
            rough = misfit * (high - low) > max(accuracy, 1e-13) * scale
            rough &= len(rays) < 2000 * len(cuts)  # noise, which no bisection resolves
            areas = values[:, 1:-1] @ rule.weights * (high - low) / 2
            sums = sums.astype(np.result_type(sums, areas))
            np.add.at(sums, rays[~rough], areas[~rough])
            middle, rays = (low + high)[rough] / 2, np.tile(rays[rough], 2)
            low, high = np.append(low[rough], middle), np.append(middle, high[rough])
        parts.append(sums)
    return np.concatenate(parts)


def _stretches(lines: Array, edges: Sequence[Array]) -> tuple[Array, Callable[..., Array]]:
    """For each line, the distances along it at which it meets the edges, within the box.

    Also gives the function that takes a row of distances for each line to the two coordinates.
    """
    angles, offsets = lines.T[..., np.newaxis]
    feet = offsets * np.array([np.cos(angles), np.sin(angles)])
    directions = np.array([-np.sin(angles), np.cos(angles)])
    directions = np.where(np.abs(directions) < 1e-15, 1e-200, directions)
    meets = [(own - foot) / way for own, foot, way in zip(edges, feet, directions, strict=True)]
    enter = np.max([own.min(axis=1, keepdims=True) for own in meets], axis=0)
    leave = np.min([own.max(axis=1, keepdims=True) for own in meets], axis=0)
    hits = enter < leave
    low, high = (np.reshape([own[end] for own in edges], (2, 1, 1)) for end in (0, -1))

    def along(distances: Array, which: Any = slice(None)) -> Array:
        return np.asarray((feet[:, which] + directions[:, which] * distances).clip(low, high))

    return np.sort(np.hstack(meets).clip(enter * hits, leave * hits)), along
