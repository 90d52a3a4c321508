"""Roots of prior covariances: x = mean + E z + a remainder that the data do not see.

The data see a function through its coordinates in the basis and through its values at the
sites of direct readings. The root is a pivoted Cholesky factor of the covariance of just
those numbers. The kernel then extends it to any location, so that the prior variance which
the basis cannot hold is kept, as the remainder.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from opalg.algebra.fusion import fuse
from opalg.algebra.operators import (
    Evaluation,
    Identity,
    Integral,
    Operator,
    Scaled,
    Sum,
)
from opalg.arrays import Array, blocks, split_by
from opalg.discrete.elements import Computed
from opalg.discrete.linalg import adjoint_of, pivoted_root, require_positive, solve_triangular
from opalg.discrete.lowering import Lowering
from opalg.discrete.noise import value_scales
from opalg.spaces import L2, Points, Space

_UNRESOLVABLE = 1e-14


@dataclass(frozen=True)
class Viewpoint:
    """How the data see an unknown: through the basis, at some sites, or both."""

    space: Space
    lowering: Lowering
    in_basis: bool = True
    sites: Points | None = None

    @cached_property
    def probes(self) -> list[Operator]:
        """The maps from the unknown to those numbers."""
        probes: list[Operator] = [Identity(self.space, self.space)] if self.in_basis else []
        if self.sites is not None:
            assert isinstance(self.space, L2)
            probes.append(Evaluation(self.space, self.sites))
        return probes

    def cross(self, reader: Operator, covariance: Operator) -> Array:
        """The covariance between `reader @ x` and those numbers."""
        pairs = [fuse(reader @ covariance @ probe.H) for probe in self.probes]
        return np.hstack([self.lowering.transient(pair) for pair in pairs])


class Root:
    """`factor` takes z to the numbers that the data see. With no covariance, z is those numbers."""

    def __init__(self, view: Viewpoint, covariance: Operator | None) -> None:
        self.view, self.covariance = view, covariance
        if covariance is None:
            self.factor = np.diag(value_scales(view.lowering, view.space))
            return
        rows = [view.cross(probe, covariance) for probe in view.probes]
        joint = np.vstack(rows)
        if not isinstance(covariance, Integral) or not covariance.positive or view.sites:
            require_positive(joint, "the prior's covariance", 1e-9)
        std = np.sqrt(joint.diagonal().real.clip(0))
        if isinstance(view.space, L2):  # a small coefficient in a basis is mostly rounding
            groups = split_by(std, [len(row) for row in rows])
            std = np.concatenate([np.full(len(group), group.max()) for group in groups])
        self.factor, self.pivots = pivoted_root(joint, std)

    def features(self, t: Array) -> tuple[Array, Array]:
        """E(t), with a row for each location, and the variance of the remainder."""
        space = self.view.space
        assert isinstance(space, L2)
        assert self.covariance is not None
        cross = self.view.cross(Evaluation(space, Points(t)), self.covariance)[:, self.pivots]
        features = adjoint_of(solve_triangular(self.factor[self.pivots], adjoint_of(cross)))
        variance = _pointwise_variance(self.covariance, t)
        if variance is None:  # refinement then makes the features hold all of it
            return features, np.zeros(len(t))
        remainder = variance - (np.abs(features) ** 2).sum(axis=1)
        return features, np.where(remainder > _UNRESOLVABLE * variance, remainder, 0)

    def section(self, z: Array) -> "Section":
        """E z, as a function."""
        weights = np.zeros(len(self.factor), np.result_type(z, self.factor))
        weights[self.pivots] = solve_triangular(adjoint_of(self.factor[self.pivots]), z)
        assert self.covariance is not None
        return Section((0,), self.view, self.covariance, weights)


@dataclass(frozen=True, eq=False)
class Section(Computed):
    """A combination of the covariances between x(t) and the numbers that the data see."""

    view: Viewpoint
    covariance: Operator
    weights: Array

    def at(self, points: Array) -> Array:
        space = self.view.space
        assert isinstance(space, L2)
        readers = (Evaluation(space, Points(points[b])) for b in blocks(len(points), 1024))
        return np.concatenate([self.view.cross(r, self.covariance) @ self.weights for r in readers])


def _pointwise_variance(covariance: Operator, t: Array) -> Array | None:
    """c(t, t), where the covariance is made of kernels."""
    match covariance:
        case Integral():
            variance = covariance.kernel.values(t, t).real
            return variance if np.isfinite(variance).all() else None  # 0/0, as users type it
        case Scaled():
            inner = _pointwise_variance(covariance.operator, t)
            return None if inner is None else covariance.factor.real * inner
        case Sum():
            terms = [_pointwise_variance(term, t) for term in covariance.terms]
            known = [term for term in terms if term is not None]
            return np.sum(known, axis=0) if len(known) == len(terms) else None
    return None
