"""Spaces own measures and inner products. They know nothing of bases."""

from opalg.spaces.finite import Euclidean, Finite, Points
from opalg.spaces.interval import L2
from opalg.spaces.products import (
    Box,
    Grid,
    Hilbert,
    Tensor,
    atoms,
    components,
    dimension_of,
    finite_size,
    grid_points,
    is_finite,
    tensor,
)
from opalg.spaces.space import DirectSum, Space, as_space, direct_sum, require_match

__all__ = [
    "L2",
    "Box",
    "DirectSum",
    "Euclidean",
    "Finite",
    "Grid",
    "Hilbert",
    "Points",
    "Space",
    "Tensor",
    "as_space",
    "atoms",
    "components",
    "dimension_of",
    "direct_sum",
    "finite_size",
    "grid_points",
    "is_finite",
    "require_match",
    "tensor",
]
