"""Random vectors from a Gaussian prior."""

from typing import NamedTuple, SupportsFloat

import numpy as np

from opalg.algebra.operators import Operator
from opalg.algebra.structure import smooths
from opalg.algebra.vectors import Vector
from opalg.arrays import Array
from opalg.bayes.roots import Root
from opalg.bayes.viewpoints import Viewpoint
from opalg.discrete.change import Change, ratio
from opalg.discrete.elements import with_error
from opalg.discrete.linalg import norm
from opalg.discrete.lowering import Lowering
from opalg.discrete.refinement import Problem, refine
from opalg.errors import IllPosedError, SpaceError
from opalg.spaces import L2, Box, Finite, Space, is_finite

_ENOUGH = 900  # functions; a rough prior has detail at every scale


class Sampler(NamedTuple):
    """A root of a covariance, and the share of a draw's norm that its basis may leave out."""

    lowering: Lowering
    space: Space
    factor: Array
    error: float

    @staticmethod
    def of(covariance: Operator) -> "Sampler":
        space = covariance.domain
        if not isinstance(space, L2 | Box | Finite):
            raise SpaceError(f"a draw lies in one space, not in {space}")
        if not (is_finite(space) or smooths(covariance)):
            raise IllPosedError(f"white noise is no function in {space}; use covariance(c, X)")
        return refine(_Rooting(covariance), None, None)

    def draw(self, rng: np.random.Generator) -> Vector:
        z: Array = rng.standard_normal((self.factor.shape[1],))
        if np.iscomplexobj(self.factor):
            z = z + 1j * rng.standard_normal(len(z))
        return with_error(self.lowering.element(self.space, self.factor @ z), self.error)


class _Rooting(Problem[Array, Sampler]):
    default_tol = 1e-5
    most_size = 10_000

    def __init__(self, covariance: Operator) -> None:
        self.operators, self.space = (covariance,), covariance.domain

    def compute(self, lowering: Lowering, previous: Array | None) -> Array:
        return Root(Viewpoint(self.space, lowering), self.operators[0]).factor

    def compare(self, coarse: Array, fine: Array, lowering: Lowering) -> Change:
        gained = np.sqrt(ratio(abs(norm(fine) ** 2 - norm(coarse) ** 2), norm(fine) ** 2))
        return Change(float(gained), negligible=len(fine) >= _ENOUGH)

    def finish(self, answer: Array, lowering: Lowering, error: SupportsFloat) -> Sampler:
        return Sampler(lowering, self.space, answer, float(error))
