"""Galerkin's method in B-splines."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from opalg import interruptible
from opalg.algebra.operators import Operator
from opalg.arrays import Array, as_count
from opalg.caching import cached_property
from opalg.discrete import Backend, Basis, BoundKernel, FiniteBasis
from opalg.discrete.maps import as_map
from opalg.errors import LimitError
from opalg.spaces import L2
from opalg_backends.panels.basis import PanelBasis
from opalg_backends.panels.embedded import Embedded, assemble
from opalg_backends.panels.mesh import (
    CROWDED_SIZE,
    Mesh,
    require_a_function_each,
    shared_out,
    subdivided,
)

_CUBIC, _WHILE_REFINING = 3, 11
_MOST_INTERVALS = 1600  # between two breaks


@dataclass(frozen=True)
class Splines(Backend):
    """Galerkin in B-splines with even knots, made orthonormal for the space's measure.

    With a `size` they are cubic, the statistician's sieve. Refinement uses the degree 11, which
    reaches ten digits with far fewer. `degree` overrides both. At a break they may jump.

    Examples:
        >>> K = oa.integral(np.minimum, oa.L2(0, 1))
        >>> print(f"{oa.eig(K, 1, backend=oa.Splines(size=20)).values[0] * np.pi**2:.4f}")
        4.0000
    """

    degree: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.degree is not None:
            vars(self)["degree"] = as_count(self.degree, "the degree of the splines", least=0)

    def basis(self, space: L2, level: int) -> Basis:
        widths = np.diff(space.edges)
        degree = (_CUBIC if self.size else _WHILE_REFINING) if self.degree is None else self.degree
        if self.size:
            size = round(self.size * 1.5**level)
            require_a_function_each(size, widths)
            degree = min(degree, size // len(widths) - 1)
            return SplineBasis(space, degree, shared_out(size - degree * len(widths), widths))
        # With many breaks, the degree rises before any knots are added.
        ladder = range(max(CROWDED_SIZE // len(widths) - 1, 1), degree, 2)
        if level < len(ladder):
            return SplineBasis(space, ladder[level], np.ones(len(widths), dtype=int))
        counts = np.ceil(4 * widths / widths.sum()).clip(2).astype(int)
        return SplineBasis(space, degree, counts * 2 ** (level - len(ladder)))

    def assemble(self, kernel: BoundKernel, rows: Basis | FiniteBasis, columns: Basis) -> Array:
        return assemble(kernel, rows, columns)

    def cost(self, expression: Operator) -> float:
        return 4.0


class SplineBasis(Embedded):
    """Splines on `counts` equal intervals between each two edges of the space."""

    def __init__(self, space: L2, degree: int, counts: Array) -> None:
        self.space, self.degree, self.counts = space, degree, counts
        self.size = int((counts + degree).sum())
        if counts.max() > _MOST_INTERVALS:
            raise LimitError(f"the limit for splines is {_MOST_INTERVALS} knots between two breaks")

    @cached_property
    def edges(self) -> Array:
        return subdivided(self.space.edges, self.counts)

    @cached_property
    def panels(self) -> PanelBasis:
        return PanelBasis(self.space, Mesh(self.edges, self.degree + 1), extra=6, nodal=False)

    @cached_property
    def embedding(self) -> Any:
        order, panels = self.degree + 1, self.panels
        knots = np.sort(np.append(self.edges, np.repeat(self.space.edges, self.degree)))
        nodes = self.space.coordinate(panels.samples[:, 1:-1])
        design = scipy.interpolate.BSpline.design_matrix(nodes.ravel(), knots, self.degree)
        # On each interval just `order` of the B-splines are not zero.
        values = design.data.reshape(*nodes.shape, order)
        modes = panels.reference.analysis.swapaxes(1, 2) @ values * panels.root_mass[:, None, None]
        segments = []
        for own in np.split(modes, np.cumsum(self.counts)[:-1]):
            matrix = np.zeros((len(own), order, len(own) + self.degree))
            for index, block in enumerate(own):
                matrix[index, :, index : index + order] = block
            segments.append(interruptible.qr(matrix.reshape(len(own) * order, -1))[0])
        if len(segments) == 1:
            return segments[0]
        return scipy.sparse.block_diag(list(map(scipy.sparse.csr_array, segments)), "csr")

    def at(self, points: Array) -> Array:
        return np.asarray(self.panels.at(points) @ self.embedding)

    def sampler(self, points: Array) -> Any:
        return self.panels.sampler(points) @ as_map(self.embedding)

    def evaluate(self, coefficients: Array, points: Array) -> Array:
        return self.panels.evaluate(self.embedding @ coefficients, points)

    def project(self, f: Callable[[Array], Array]) -> Array:
        return np.asarray(self.embedding.T @ self.panels.project(f))

    def differentiate(self, coefficients: Array, noise: float) -> Array:
        slopes = self.panels.differentiate(self.embedding @ coefficients, noise)
        return np.asarray(self.embedding.T @ slopes)

    def rule(self, breaks: Array | None = None, density: int = 1) -> tuple[Array, Array]:
        return self.panels.rule(breaks, density)
