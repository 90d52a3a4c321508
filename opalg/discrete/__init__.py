"""From expressions to numbers: bases, lowering, refinement and the block reduction.

The names here are what the author of a backend needs.
"""

from opalg.discrete.backend import Backend
from opalg.discrete.basis import Basis, FiniteBasis
from opalg.discrete.kernel import BoundKernel

__all__ = ["Backend", "Basis", "BoundKernel", "FiniteBasis"]
