"""The Radon transform of pixels, of the functions of a basis, and of a given function."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from opalg.algebra.operators import Radon
from opalg.arrays import Array, blocks
from opalg.discrete.gauss import checked_rule, legendre_rule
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


def exactly(node: Radon, basis: TensorBasis) -> Map:
    """By a Gauss rule on each stretch of a ray between the edges of the basis."""
    first, second = basis.axes
    order = max(-(-axis.size // (len(axis.edges) - 1)) for axis in basis.axes) + 8
    nodes, weights = legendre_rule(order)
    lines = node.codomain.locations
    points_per_ray = order * (len(first.edges) + len(second.edges))

    def tables() -> Iterator[tuple[slice, Array, Array]]:
        """The functions of each axis at the nodes, with the axes (ray, node, function)."""
        for rays in blocks(len(lines), _ENTRIES_AT_ONCE // (points_per_ray * second.size)):
            ends, along = _stretches(lines[rays], [first.edges, second.edges])
            half = np.diff(ends)[..., np.newaxis] / 2
            x, y = along((ends[:, :-1, np.newaxis] + half * (nodes + 1)).reshape(len(ends), -1))
            left, right = (
                a.at(u.ravel()).reshape(*u.shape, -1) for a, u in ((first, x), (second, y))
            )
            yield rays, left * (half * weights).reshape(*x.shape, 1), right

    def rows() -> Iterator[tuple[slice, Array]]:
        for rays, left, right in tables():
            yield rays, (left.swapaxes(1, 2) @ right).reshape(len(left), -1)

    return Map(
        (len(lines), basis.size),
        float,
        lambda x: np.concatenate([matrix @ x for _, matrix in rows()]),
        lambda y: np.asarray(sum(matrix.T @ y[rays] for rays, matrix in rows())),
    )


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
