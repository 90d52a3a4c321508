"""Bases: orthonormal coordinates for a space."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from opalg.arrays import Array
from opalg.discrete.gauss import measure_rule
from opalg.discrete.maps import as_map
from opalg.errors import PropertyError
from opalg.spaces import L2, Finite

Rows: TypeAlias = slice | Array
ALL = slice(None)


class Basis(ABC):
    """Finitely many real functions that are orthonormal in `space`.

    A backend's basis supplies `space`, `size`, `at` and `project`. The other methods are
    written in terms of those, and may be replaced by faster ones.

    Examples:
        >>> basis = oa.Spectral().basis(oa.L2(0, 1), level=0)
        >>> print(f"{basis.evaluate(basis.project(np.exp), np.ones(1))[0]:.6f}")
        2.718282
    """

    space: L2
    size: int
    wavenumbers: Array | None = None
    """Where coordinates are evenly spaced values on a circle: those of an FFT, in radians."""

    @abstractmethod
    def at(self, points: Array) -> Array:
        """The value of each function, across, at each location, down."""

    @abstractmethod
    def project(self, f: Callable[[Array], Array]) -> Array:
        """The coordinates of `f`, which maps n locations to n values or to n rows of values."""

    @property
    def edges(self) -> Array:
        """The coordinates between which the functions are smooth, ends included."""
        return self.space.edges

    @property
    def kinks(self) -> Array:
        """Those of the `edges` at which a function may really fail to be smooth."""
        return self.edges

    def sampler(self, points: Array) -> Any:
        """`at(points)` as a `LinearOperator`, for more points and functions than a table holds."""
        return as_map(self.at(points))

    def evaluate(self, coefficients: Array, points: Array) -> Array:
        """The values of the functions with these coordinates."""
        return np.asarray(self.at(points) @ coefficients)

    def differentiate(self, coefficients: Array, noise: float) -> Array:
        """The coordinates of the derivatives of functions known to the relative `noise`."""
        raise PropertyError(f"{type(self).__name__} has no derivative; use backend='spectral'")

    def rule(self, breaks: Array | None = None, density: int = 1) -> tuple[Array, Array]:
        """Locations and weights that integrate a product of two of the functions.

        The rule also honours `breaks`, and has `density` times as many nodes as it needs.
        """
        edges = self.edges
        order = density * (-(-self.size // (len(edges) - 1)) + 2)
        if breaks is not None:
            inside = np.clip(breaks, self.space.a, self.space.b)
            edges = np.union1d(edges, self.space.coordinate(inside).clip(edges[0], edges[-1]))
        nodes, weights = measure_rule(self.space, edges, order)
        u = edges[:-1, np.newaxis] + np.diff(edges)[:, np.newaxis] / 2 * (nodes + 1)
        return self.space.location(u.ravel()), weights.ravel()


@dataclass(frozen=True, eq=False)
class FiniteBasis:
    """The one basis of a finite space, or some of its rows: unit spikes at the locations."""

    space: Finite
    rows: Rows

    @property
    def locations(self) -> Array:
        return self.space.locations[self.rows]

    @property
    def root_weights(self) -> Array:
        """The factors that turn values into coordinates."""
        return self.space.root_weights[self.rows]

    @property
    def size(self) -> int:
        return len(self.root_weights)
