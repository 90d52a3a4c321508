"""Linear inverse problems as they stand on paper.

Write an operator equation, and get its solution, the uncertainty and the discretization error.
"""

import importlib
from typing import TYPE_CHECKING

from opalg import kernels, models
from opalg.algebra.constructors import (
    block,
    columns,
    derivative,
    evaluation,
    functional,
    gradient,
    identity,
    kron,
    matrix,
    multiplication,
    zero,
)
from opalg.algebra.equations import Eq, Unknown, unknown
from opalg.algebra.integrals import abel, convolution, covariance, integral, radon, volterra
from opalg.algebra.latex import latex
from opalg.algebra.operators import Operator
from opalg.algebra.scalars import scalar
from opalg.algebra.simplification import derivation, simplify
from opalg.algebra.symbols import function_of, hilbert_scale, symbol
from opalg.algebra.vectors import Vector
from opalg.bayes.averaging import mixture
from opalg.bayes.gibbs import gibbs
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
from opalg.discrete.traces import det, trace
from opalg.errors import (
    ConvergenceError,
    DataError,
    IllPosedError,
    LimitError,
    OpalgError,
    PropertyError,
    SpaceError,
)
from opalg.models.conditional import conditional_expectation
from opalg.regularize.default_rule import LeastError
from opalg.regularize.families import Fits
from opalg.regularize.rules import (
    GCV,
    Discrepancy,
    Evidence,
    LCurve,
    ProjectedResiduals,
    QuasiOptimality,
    RobustGCV,
    Rule,
)
from opalg.regularize.schemes import (
    ConjugateGradient,
    Cutoff,
    IteratedTikhonov,
    Landweber,
    Scheme,
    Tikhonov,
)
from opalg.regularize.solution import Solution
from opalg.regularize.solve import solve
from opalg.spaces import L2, Euclidean, Hilbert, Points, Space, direct_sum, tensor

if TYPE_CHECKING:
    from opalg import testing as testing
    from opalg_backends.fourier import Fourier
    from opalg_backends.kernel import Kernel
    from opalg_backends.quadrature import Quadrature
    from opalg_backends.spectral import Spectral
    from opalg_backends.splines import Splines
else:

    def __getattr__(name: str) -> object:
        """Load `testing`, or a backend such as `Spectral` by its entry point, on first use."""
        if name == "testing":
            return importlib.import_module("opalg.testing")
        if name[:1].isupper() and name.lower() in _backends.registered():
            return _backends.backend_class(name)
        raise AttributeError(f"module 'opalg' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "testing"]


__all__ = [
    "GCV",
    "L2",
    "Backend",
    "Basis",
    "ConjugateGradient",
    "ConvergenceError",
    "Cutoff",
    "DataError",
    "Discrepancy",
    "Eq",
    "Euclidean",
    "Evidence",
    "Fits",
    "Flat",
    "Fourier",
    "Gaussian",
    "Hilbert",
    "IllPosedError",
    "IteratedTikhonov",
    "Kernel",
    "LCurve",
    "Landweber",
    "LeastError",
    "LimitError",
    "OpalgError",
    "Operator",
    "Points",
    "Posterior",
    "ProjectedResiduals",
    "PropertyError",
    "Quadrature",
    "QuasiOptimality",
    "Relative",
    "RobustGCV",
    "Rule",
    "Scheme",
    "Smooth",
    "Solution",
    "Space",
    "SpaceError",
    "Spectral",
    "Splines",
    "Tikhonov",
    "Unknown",
    "Vector",
    "abel",
    "block",
    "columns",
    "conditional_expectation",
    "convolution",
    "covariance",
    "derivation",
    "derivative",
    "det",
    "direct_sum",
    "discretize",
    "eig",
    "evaluate",
    "evaluation",
    "function_of",
    "functional",
    "gibbs",
    "gradient",
    "hilbert_scale",
    "identity",
    "inner",
    "integral",
    "kernels",
    "kron",
    "latex",
    "matrix",
    "mixture",
    "models",
    "multiplication",
    "norm",
    "posterior",
    "radon",
    "scalar",
    "simplify",
    "solve",
    "svd",
    "symbol",
    "tensor",
    "trace",
    "unknown",
    "volterra",
    "zero",
]
