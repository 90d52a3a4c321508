"""Roots of prior covariances: x = mean + E z + a remainder that the data do not see.

The data see a function through its coordinates in the basis and through its values at the
sites of direct readings. The root is a pivoted Cholesky factor of the covariance of just
those numbers. The kernel then extends it to any other numbers, so that the prior variance which
the basis cannot hold is kept, as the remainder.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from opalg import interruptible
from opalg.algebra.operators import Integral, Operator
from opalg.algebra.traversal import walk
from opalg.arrays import Array, blocks, split_by
from opalg.bayes.glances import probes
from opalg.bayes.prior_kernels import differentiated, has_kernel, kernel_table, kernel_values
from opalg.bayes.viewpoints import Viewpoint
from opalg.caching import cached_property
from opalg.discrete.elements import Computed
from opalg.discrete.linalg import adjoint_of, pivoted_root, require_positive, solve_triangular
from opalg.discrete.noise import value_scales
from opalg.discrete.survey import rounding_in
from opalg.spaces import Points, is_finite

_UNRESOLVABLE = 1e-14
_FEW_ANCHORS, _MOST_ANCHORS = 500, 2500
_LEFT_UNANCHORED = 1e-3  # of the remainder, which is itself a small part of the variance
_MOST_ENTRIES = _MOST_ANCHORS**2


class Loadings(NamedTuple):
    """Some numbers of the unknown are `seen` @ z + `unseen` @ (new normals) + independent noise.

    That noise has the variance `loose`.
    """

    seen: Array
    unseen: Array
    loose: Array

    @staticmethod
    def only(seen: Array) -> "Loadings":
        return Loadings(seen, seen[:, :0], np.zeros(len(seen)))


class Root:
    """`factor` takes z to the numbers that the data see. With no covariance, z is those numbers.

    A covariance that `is_standard` is one of the default prior's, and needs no checks.
    The last columns are those of a `trend`, whose coefficients have no prior.
    """

    def __init__(
        self,
        view: Viewpoint,
        covariance: Operator | None,
        is_standard: bool = False,
        trend: "Root | None" = None,
    ) -> None:
        self.view, self.covariance, self.trend, self.rank = view, covariance, trend, 0
        if covariance is None:
            self.factor = np.diag(value_scales(view.lowering, view.space))
            return
        joint, self._is_standard = view.covariance_with(covariance, view), is_standard
        self.unresolvable = max(_UNRESOLVABLE, *map(rounding_in, walk(covariance)))
        was_checked = isinstance(covariance, Integral) and covariance.positive and not view.sites
        if not (is_standard or was_checked):
            require_positive(joint, "the prior's covariance", max(1e-9, self.unresolvable))
        self.factor, self.pivots = pivoted_root(joint, _scales(joint, view), self.unresolvable)
        self._triangle, self.rank = self.factor[self.pivots], len(self.pivots)
        if trend:
            self.factor = np.hstack([self.factor, trend.factor])

    @cached_property
    def has_remainder(self) -> bool:
        """Whether the variance at a point is known: not for a product, nor where it is 0/0."""
        if self.covariance is None or not has_kernel(self.covariance):
            return False
        if self._is_standard:
            return True
        t: Any = probes(self.view.space)[0]
        return bool(np.isfinite(kernel_values(self.covariance, t.T, t.T)).all())

    def loadings(self, view: Viewpoint, joint: bool) -> Loadings:
        """Of the numbers of another viewpoint. Unless `joint`, only their variances are right."""
        if is_finite(view.space):
            return Loadings.only(self.factor)
        if view.by_nodes != self.view.by_nodes:
            view = replace(view, by_nodes=self.view.by_nodes)
        own = self._own_loadings(view, joint)
        return (
            own._replace(seen=np.hstack([own.seen, self.trend._extended(view)]))
            if self.trend
            else own
        )

    def _own_loadings(self, view: Viewpoint, joint: bool) -> Loadings:
        if view.sites is None:  # the same for every question
            kept = view.lowering.kept
            if (self, view.order) not in kept:
                kept[self, view.order] = self._with_remainder(view)
            found: Loadings = kept[self, view.order]
            return found
        return self._with_remainder(view) if view.in_basis else self._at_sites(view, joint)

    def sections(self, z: Array, order: int) -> list["Section"]:
        """The terms of E z, or of one of its derivatives, as functions."""
        weights = np.zeros(len(self.factor), np.result_type(z, self.factor))
        weights[self.pivots] = solve_triangular(adjoint_of(self._triangle), z[: self.rank])
        assert self.covariance is not None
        covariance = differentiated(self.covariance, order, 0)
        own = Section(self.view.dimensions, self.view, covariance, weights)
        return [own, *(self.trend.sections(z[self.rank :], order) if self.trend else [])]

    def _extended(self, view: Viewpoint) -> Array:
        assert self.covariance is not None
        cross = self.view.covariance_with(self.covariance, view)[:, self.pivots]
        return adjoint_of(solve_triangular(self._triangle, adjoint_of(cross)))

    def _with_remainder(self, view: Viewpoint) -> Loadings:
        assert self.covariance is not None
        seen = self._extended(view)
        joint = view.covariance_with(self.covariance, view)
        scales = _scales(joint, view).clip(np.finfo(float).tiny ** 0.5)[:, np.newaxis]
        values, vectors = interruptible.eigh((joint - seen @ adjoint_of(seen)) / scales / scales.T)
        # The most negative value shows what rounding and quadrature have left in the difference.
        kept = values > max(self.unresolvable, -values[0])
        return Loadings(
            seen, scales * vectors[:, kept] * np.sqrt(values[kept]), np.zeros(len(seen))
        )

    def _at_sites(self, view: Viewpoint, joint: bool) -> Loadings:
        assert self.covariance is not None
        assert view.sites is not None
        t = view.sites.t
        parts = (replace(view, sites=Points(t[rows])) for rows in blocks(len(t), 2048))
        seen = np.concatenate(list(map(self._extended, parts if len(t) > 2048 else [view])))
        if not self.has_remainder:  # refinement has then made z hold all of it
            return Loadings.only(seen)
        covariance = differentiated(self.covariance, view.order, view.order)
        variance = kernel_values(covariance, t.T, t.T).real
        loose = variance - (np.abs(seen) ** 2).sum(axis=1)
        loose = np.where(loose > self.unresolvable * variance, loose, 0)
        if not (joint and loose.any()):
            return Loadings(seen, seen[:, :0], loose)
        # Of very many locations, some anchor the remainder, and little of it is left to the rest.
        order = np.lexsort(np.atleast_2d(t.T))
        order = order[loose[order] > 0]
        for count in (_FEW_ANCHORS, min(_MOST_ANCHORS, _MOST_ENTRIES // len(t) + 1)):
            anchors = order[:: -(-len(order) // count)]
            unseen = self._anchored(covariance, t, anchors, seen, variance) * (loose > 0)[:, None]
            left = loose - (np.abs(unseen) ** 2).sum(axis=1)
            if len(anchors) == len(order) or left.mean() <= _LEFT_UNANCHORED * loose.mean():
                break
        return Loadings(seen, unseen, np.where(left > 4 * self.unresolvable * variance, left, 0))

    def _anchored(
        self, covariance: Operator, t: Array, anchors: Array, seen: Array, variance: Array
    ) -> Array:
        """A root of as much of the remainder as its values at the anchors tell."""
        rest = kernel_table(covariance, t, t[anchors]) - seen @ adjoint_of(seen[anchors])
        root, pivots = pivoted_root(rest[anchors], np.sqrt(variance[anchors]), self.unresolvable)
        return adjoint_of(solve_triangular(root[pivots], adjoint_of(rest[:, pivots])))


@dataclass(frozen=True, eq=False)
class Section(Computed):
    """A combination of the covariances between x(t) and the numbers that the data see."""

    view: Viewpoint
    covariance: Operator
    weights: Array

    def size_of_terms(self, points: Array) -> float:
        """That of what cancels in its values, on which their rounding depends."""
        table = self.view.covariance_at(self.covariance, points)
        return float((np.abs(table) @ np.abs(self.weights)).max())

    def at(self, points: Array) -> Array:
        rows = (points[block] for block in blocks(len(points), 1024))
        return np.concatenate(
            [self.view.covariance_at(self.covariance, t) @ self.weights for t in rows]
        )


def _scales(covariance: Array, view: Viewpoint) -> Array:
    """What each sd is judged against. A small coefficient in a basis is mostly rounding."""
    std = np.sqrt(covariance.diagonal().real.clip(0))
    if is_finite(view.space):
        return np.asarray(std)
    return np.concatenate([np.full(len(own), own.max()) for own in split_by(std, view.sizes)])
