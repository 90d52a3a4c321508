"""Linear inverse problems as they stand on paper.

Write an operator equation, and get its solution, the uncertainty and the discretization error.
"""

from typing import TYPE_CHECKING

from opalg import kernels
from opalg.algebra.constructors import (
    block,
    columns,
    covariance,
    derivative,
    evaluation,
    functional,
    identity,
    integral,
    matrix,
    multiplication,
    volterra,
    zero,
)
from opalg.algebra.equations import Eq, Unknown, unknown
from opalg.algebra.operators import Operator
from opalg.algebra.vectors import Vector
from opalg.bayes.posterior import posterior
from opalg.bayes.priors import Flat, Gaussian, Smooth
from opalg.bayes.result import Posterior
from opalg.discrete import backend as _backends
from opalg.discrete.backend import Backend
from opalg.discrete.basis import Basis
from opalg.discrete.discretization import discretize
from opalg.discrete.evaluation import evaluate, inner, norm
from opalg.discrete.noise import Relative
from opalg.discrete.spectra import eig, svd
from opalg.errors import (
    ConvergenceError,
    DataError,
    IllPosedError,
    LimitError,
    OpalgError,
    PropertyError,
    SpaceError,
)
from opalg.regularize.schemes import Scheme, Tikhonov
from opalg.regularize.solution import Solution
from opalg.regularize.solve import solve
from opalg.spaces import L2, Euclidean, Points, Space, direct_sum

if TYPE_CHECKING:
    from opalg_backends.quadrature import Quadrature
    from opalg_backends.spectral import Spectral
else:

    def __getattr__(name: str) -> type[Backend]:
        """Load a backend, such as `Spectral`, through its entry point on first use."""
        if name[:1].isupper() and name.lower() in _backends.registered():
            return _backends.backend_class(name)
        raise AttributeError(f"module 'opalg' has no attribute {name!r}")


__all__ = [
    "L2",
    "Backend",
    "Basis",
    "ConvergenceError",
    "DataError",
    "Eq",
    "Euclidean",
    "Flat",
    "Gaussian",
    "IllPosedError",
    "LimitError",
    "OpalgError",
    "Operator",
    "Points",
    "Posterior",
    "PropertyError",
    "Quadrature",
    "Relative",
    "Scheme",
    "Smooth",
    "Solution",
    "Space",
    "SpaceError",
    "Spectral",
    "Tikhonov",
    "Unknown",
    "Vector",
    "block",
    "columns",
    "covariance",
    "derivative",
    "direct_sum",
    "discretize",
    "eig",
    "evaluate",
    "evaluation",
    "functional",
    "identity",
    "inner",
    "integral",
    "kernels",
    "matrix",
    "multiplication",
    "norm",
    "posterior",
    "solve",
    "svd",
    "unknown",
    "volterra",
    "zero",
]
