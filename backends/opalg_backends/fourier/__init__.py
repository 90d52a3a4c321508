"""Convolutions by FFT."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from opalg.algebra.operators import Integral, Operator
from opalg.algebra.traversal import walk
from opalg.arrays import Array
from opalg.discrete import Backend, Basis, BoundKernel, FiniteBasis
from opalg.discrete.integral_maps import is_toeplitz
from opalg.discrete.maps import as_dense, diagonal
from opalg.discrete.structured import SMALL
from opalg.discrete.tensors import TensorBasis
from opalg.kernels.features import is_stationary
from opalg.spaces import L2, Finite, atoms
from opalg_backends.fourier import circular, torus
from opalg_backends.fourier.waves import WaveBasis
from opalg_backends.panels import embedded
from opalg_backends.panels.basis import PanelBasis
from opalg_backends.panels.convolutions import by_fft
from opalg_backends.panels.mesh import Mesh, mesh_for, subdivided

_MOST_SUMMED = 1e9  # pairs of points that are on no grid


@dataclass(frozen=True)
class Fourier(Backend):
    """Trigonometric polynomials on a periodic space, by their values at evenly spaced nodes.

    It serves any operator there, and convolutions on an interval with no weight. On an interval,
    and once a kink needs a break, waves would ring, so it takes equal Gauss panels instead.

    A convolution multiplies each wave by a Fourier coefficient of its response.

    Examples:
        >>> K = oa.convolution(np.cos, oa.L2(0, 2 * np.pi, periodic=True))
        >>> print(f"{oa.norm(K, backend=oa.Fourier()):.6f}")
        3.141593
    """

    def basis(self, space: L2, level: int) -> Basis:
        size = round((self.size or 32) * 1.5**level)
        if space.periodic and not space.breaks:
            return WaveBasis(space, size)
        if space.breaks or not self.size:
            mesh = mesh_for(space, level, self.size, orders=(16,))
        else:  # many panels are short enough for a low order, which needs less memory
            order = max(n for n in range(1, 17 if size <= 1 << 16 else 5) if size % n == 0)
            mesh = Mesh(subdivided(space.edges, [size // order]), order)
        return PanelBasis(space, mesh, extra=4, nodal=True)

    def assemble(self, kernel: BoundKernel, rows: Basis | FiniteBasis, columns: Basis) -> Array:
        if rows is columns and circular.is_circular(columns, kernel):
            return as_dense(self.implicit(kernel, rows, columns))
        if isinstance(rows, FiniteBasis) and _lie_within(rows.locations, columns.space):
            table = circular.at_points(kernel, columns, rows.locations)
            if table is not None:
                return np.asarray(table * rows.root_weights[:, np.newaxis])
        return embedded.assemble(kernel, rows, columns)

    def on_a_torus(self, kernel: BoundKernel, basis: TensorBasis) -> Any:
        axes = [axis for axis in basis.axes if isinstance(axis, WaveBasis)]
        return torus.convolution(kernel, axes) if len(axes) == len(basis.axes) else None

    def implicit(self, kernel: BoundKernel, rows: Basis | FiniteBasis, columns: Basis) -> Any:
        if isinstance(rows, FiniteBasis):
            t = rows.locations
            if not (
                self.size and _lie_within(t, columns.space) and rows.size * columns.size > SMALL
            ):
                return None
            square = self.implicit(kernel, columns, columns)
            return square and diagonal(rows.root_weights) @ columns.sampler(t) @ square
        if rows is columns and circular.is_circular(columns, kernel):
            return circular.of_waves(kernel, columns)
        return by_fft(kernel, rows, columns)

    def cost(self, expression: Operator) -> float:
        nodes = list(walk(expression))
        sides = [side for node in nodes for side in (node.domain, node.codomain)]
        axes = [atom for side in sides for atom in atoms(side) if isinstance(atom, L2)]
        if not all(axis.is_uniform and axis.window is None for axis in axes):
            return math.inf
        integrals = [node for node in nodes if isinstance(node, Integral)]
        others = [node for node in integrals if not is_stationary(node.kernel)]
        periodic = all(axis.periodic for axis in axes)
        if not periodic and any(not isinstance(node.domain, Finite) for node in others):
            return math.inf
        if any(_is_large(node) and not _is_between_even_grids(node) for node in integrals):
            return math.inf
        suits = periodic if axes else all(map(_is_between_even_grids, integrals))
        return 0.4 if suits and integrals and not others else 3.0


def _lie_within(t: Array, space: L2) -> bool:
    return bool(t.ndim == 1 and space.a <= t.min() and t.max() <= space.b)


def _is_large(node: Integral) -> bool:
    X, Y = node.domain, node.codomain
    return isinstance(X, Finite) and isinstance(Y, Finite) and X.size * Y.size > _MOST_SUMMED


def _is_between_even_grids(node: Integral) -> bool:
    X, Y = node.domain, node.codomain
    finite = isinstance(X, Finite) and isinstance(Y, Finite)
    return finite and is_toeplitz(BoundKernel.of(node.kernel), Y, X)  # type: ignore[arg-type]
