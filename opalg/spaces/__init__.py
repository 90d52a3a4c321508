"""Spaces own measures and inner products. They know nothing of bases."""

from opalg.spaces.finite import Euclidean, Finite, Points
from opalg.spaces.interval import L2
from opalg.spaces.space import DirectSum, Space, as_space, direct_sum, require_match

__all__ = [
    "L2",
    "DirectSum",
    "Euclidean",
    "Finite",
    "Points",
    "Space",
    "as_space",
    "direct_sum",
    "require_match",
]
