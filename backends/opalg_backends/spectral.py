"""Galerkin's method in piecewise polynomials."""

from dataclasses import dataclass
from typing import Any

from opalg.algebra.operators import Operator
from opalg.arrays import Array
from opalg.discrete import Backend, Basis, BoundKernel, FiniteBasis
from opalg.spaces import L2
from opalg_backends.panels.assembly import assemble
from opalg_backends.panels.basis import PanelBasis
from opalg_backends.panels.convolutions import by_fft
from opalg_backends.panels.mesh import mesh_for


@dataclass(frozen=True)
class Spectral(Backend):
    """Galerkin in piecewise polynomials that are orthonormal for the space's measure.

    The default: most digits for least work. It raises the degree before it splits panels.

    An entry is ∬ ψᵢ(t) k(t, s) φⱼ(s) dμ(s) dμ(t).

    Examples:
        >>> K = oa.integral(np.minimum, oa.L2(0, 1))
        >>> print(f"{oa.eig(K, 1, backend=oa.Spectral()).values[0] * np.pi**2:.4f}")
        4.0000
    """

    def basis(self, space: L2, level: int) -> Basis:
        mesh = mesh_for(space, level, self.size, orders=(16, 24))
        return PanelBasis(space, mesh, extra=min(mesh.order // 2 + 1, 8), nodal=False)

    def assemble(self, kernel: BoundKernel, rows: Basis | FiniteBasis, columns: Basis) -> Array:
        return assemble(kernel, rows, columns)

    def implicit(self, kernel: BoundKernel, rows: Basis | FiniteBasis, columns: Basis) -> Any:
        return by_fft(kernel, rows, columns)

    def cost(self, expression: Operator) -> float:
        return 1.0
