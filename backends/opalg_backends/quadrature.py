"""Nyström's method on Gauss panels."""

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
class Quadrature(Backend):
    """Nyström on panels of 16 Gauss nodes, corrected where the kernel has a kink or is narrow.

    Coordinates are values at the nodes times the roots of their weights. An entry is
    √wᵢ k(tᵢ, sⱼ) √wⱼ wherever the kernel is smooth, and a multiplication is diagonal.

    Examples:
        >>> K = oa.integral(np.minimum, oa.L2(0, 1))
        >>> print(f"{oa.eig(K, 1, backend=oa.Quadrature(size=64)).values[0] * np.pi**2:.4f}")
        4.0000
    """

    def basis(self, space: L2, level: int) -> Basis:
        return PanelBasis(space, mesh_for(space, level, self.size, orders=(16,)), 0, nodal=True)

    def assemble(self, kernel: BoundKernel, rows: Basis | FiniteBasis, columns: Basis) -> Array:
        return assemble(kernel, rows, columns)

    def implicit(self, kernel: BoundKernel, rows: Basis | FiniteBasis, columns: Basis) -> Any:
        return by_fft(kernel, rows, columns)

    def cost(self, expression: Operator) -> float:
        return 2.0
