"""Draw a vector, with or without a band."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from opalg.algebra.vectors import Vector
from opalg.arrays import Array
from opalg.errors import DataError, SpaceError
from opalg.spaces import L2, Box, Finite, Grid, Tensor, grid_points

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RESOLUTION, _PIXELS = 2000, 400


def axes(ax: Axes | None) -> Axes:
    """`ax`, or those of a new figure."""
    import matplotlib.pyplot as plt
    from matplotlib.axes import Axes

    if not isinstance(ax, Axes | None):
        raise DataError(f"ax must be one of Matplotlib's Axes, or None, not {type(ax).__name__}")
    return ax or plt.subplots(layout="constrained")[1]


def draw(
    vector: Vector,
    name: str,
    ax: Axes | None,
    style: dict[str, Any],
    band: Callable[[Array | None], tuple[Array, Array]] | None = None,
    t: Array | None = None,
) -> Axes:
    """Plot `vector` at `t` or all over; a complex one as two curves, an image in colour."""
    space = vector.space
    if not isinstance(space, L2 | Box | Finite) or space.dimension > 2 * isinstance(space, Tensor):
        raise SpaceError(f"cannot plot an element of {space}; it must lie along one or two axes")
    ax = axes(ax)
    if isinstance(space, Box | Grid):
        return _draw_image(vector, space, name, ax, style)
    if isinstance(space, L2):
        t = space.spread(np.linspace(0, 1, _RESOLUTION)) if t is None else t
        order, values, limits = np.arange(len(t)), vector(t), band and band(t)
        if space.log:
            ax.set_xscale("log")
    else:
        t = space.locations
        order, values, limits = np.argsort(t), np.asarray(vector), band and band(None)
        style = {"marker": "."} | style
    parts = {"real part": np.real, "imaginary part": np.imag}
    for label, part in parts.items() if np.iscomplexobj(values) else [(None, np.real)]:
        options: dict[str, Any] = {"label": label, **style}
        (line,) = ax.plot(t[order], part(values)[order], **options)
        if limits:
            low, high = (part(limit)[order] for limit in limits)
            ax.fill_between(t[order], low, high, color=line.get_color(), alpha=0.25, linewidth=0)
    if np.iscomplexobj(values):
        ax.legend()
    ax.set_ylabel(name, parse_math=False)
    return ax


def _draw_image(
    vector: Vector, space: Box | Grid, name: str, ax: Axes, style: dict[str, Any]
) -> Axes:
    """The first axis runs across. Of complex values, the size is shown."""
    if isinstance(space, Box):
        x, y = (axis.spread(np.linspace(0, 1, _PIXELS)) for axis in space.factors)
        values = vector(grid_points([x, y])).reshape(_PIXELS, _PIXELS)
    else:
        x, y = (axis.locations for axis in space.factors)
        values = np.asarray(vector)[np.ix_(np.argsort(x), np.argsort(y))]
    if np.iscomplexobj(values):
        values, name = np.abs(values), f"|{name}|"
    mesh = ax.pcolormesh(np.sort(x), np.sort(y), values.T, **style)
    ax.figure.colorbar(mesh, ax=ax).set_label(name, parse_math=False)
    return ax
