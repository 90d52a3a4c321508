"""The finitely many numbers through which a function is seen, and their prior covariances."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from opalg.algebra.constructors import derivative
from opalg.algebra.fusion import fuse, prepare
from opalg.algebra.operators import (
    Evaluation,
    Identity,
    Operator,
)
from opalg.algebra.vectors import Vector
from opalg.arrays import Array, blocks
from opalg.bayes.prior_kernels import differentiated, has_kernel, kernel_table
from opalg.caching import cached_property
from opalg.discrete import maps
from opalg.discrete.action import lower_vector
from opalg.discrete.linalg import adjoint_of
from opalg.discrete.lowering import Lowering
from opalg.spaces import L2, Box, Points, Space, is_finite


@dataclass(frozen=True)
class Viewpoint:
    """An unknown's coordinates in a basis, its values at some sites, or both, in that order.

    With an `order`, they are those of that derivative. If `by_nodes`, a coordinate is a sum over
    the nodes of a rule, so that its covariances need no integrals. In a box it always is.
    """

    space: Space
    lowering: Lowering
    in_basis: bool = True
    sites: Points | None = None
    order: int = 0
    by_nodes: bool = False

    @cached_property
    def probes(self) -> list[Operator]:
        """The maps from the unknown to those numbers."""
        probes: list[Operator] = [Identity(self.space, self.space)] if self.in_basis else []
        if self.sites is not None:
            assert isinstance(self.space, L2 | Box)
            probes.append(Evaluation(self.space, self.sites))
        return probes

    @property
    def dimensions(self) -> tuple[int]:
        """Those of the unknown, as a function."""
        assert isinstance(self.space, L2 | Box)
        return (self.space.dimension,)

    @cached_property
    def sizes(self) -> list[int]:
        """How many numbers each probe gives."""
        return [self.lowering.size(probe.codomain) for probe in self.probes]

    def numbers(self, vector: Vector) -> Array:
        """Those of a known vector."""
        vector = derivative(self.space, self.order) @ vector if self.order else vector
        parts = [] if self.sites is None else [vector._pointwise(self.sites.t)]
        if self.in_basis:
            parts.insert(0, lower_vector(self.lowering, prepare(vector)).coordinates)
        return np.concatenate(parts)

    def covariance_at(self, covariance: Operator, t: Array) -> Array:
        """The covariance of the values at `t`, down, with these numbers, across."""
        assert isinstance(self.space, L2 | Box)
        if not (self._is_by_nodes(covariance) or (has_kernel(covariance) and not self.in_basis)):
            return self._cross(Evaluation(self.space, Points(t)), covariance)
        parts = [] if self.sites is None else [kernel_table(covariance, t, self.sites.t)]
        if self.in_basis:
            parts.insert(0, adjoint_of(self._summed(lambda s: kernel_table(covariance, s, t))))
        return np.hstack(parts)

    def covariance_with(self, covariance: Operator, other: "Viewpoint") -> Array:
        """The covariance of the `other`'s numbers, down, with these, across."""
        covariance = differentiated(covariance, other.order, self.order)
        rows = [] if other.sites is None else [self.covariance_at(covariance, other.sites.t)]
        if other.in_basis:
            same = other.lowering is self.lowering or is_finite(self.space)
            rows.insert(
                0,
                self._cross(other.probes[0], covariance)
                if same and not self._is_by_nodes(covariance)
                else other.project(partial(self.covariance_at, covariance), self.kinks),
            )
        return np.vstack(rows)

    @property
    def kinks(self) -> Array:
        """Where those covariances are not smooth, in one variable."""
        if not isinstance(self.space, L2):
            return np.empty(0)
        basis = self.lowering.basis(self.space)
        nodes = self._rule[0] if self.by_nodes and self.in_basis else np.empty(0)
        return np.concatenate(
            [basis.space.location(basis.edges), nodes, self.sites.t if self.sites else []]
        )

    def project(self, f: Callable[[Array], Array], kinks: Array) -> Array:
        """The coordinates of functions that come side by side, and have these kinks."""
        if isinstance(self.space, Box) or self.by_nodes:
            return self._summed(f)
        basis = self.lowering.basis(self.space)
        nodes, weights = basis.rule(kinks, density=2 if len(kinks) < 200 else 1)
        parts = blocks(len(nodes), 2048)
        return np.asarray(sum(basis.at(nodes[b]).T * weights[b] @ f(nodes[b]) for b in parts))

    def _is_by_nodes(self, covariance: Operator) -> bool:
        return (isinstance(self.space, Box) or self.by_nodes) and has_kernel(covariance)

    def _summed(self, f: Callable[[Array], Array]) -> Array:
        if isinstance(self.space, Box):
            return self.lowering.functions(self.space).project(f)
        nodes, analysis = self._rule
        return np.asarray(analysis @ f(nodes))

    @property
    def _rule(self) -> tuple[Array, Any]:
        """Nodes, and the map from values there to coordinates."""
        if (key := (Viewpoint, self.space)) not in self.lowering.kept:
            basis = self.lowering.basis(self.space)
            nodes, weights = basis.rule(density=1 + bool(basis.space.weight))
            analysis = basis.sampler(nodes).H @ maps.diagonal(weights)
            self.lowering.kept[key] = (
                nodes,
                maps.as_dense(analysis) if basis.size < 100 else analysis,
            )
        found: tuple[Array, Any] = self.lowering.kept[key]
        return found

    def _cross(self, reader: Operator, covariance: Operator) -> Array:
        pairs = [fuse(reader @ covariance @ probe.H) for probe in self.probes]
        return np.hstack([self.lowering.transient(pair) for pair in pairs])
