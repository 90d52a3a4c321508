"""Bounds on a posterior: each draw moves to the nearest one within them.

The distance is that of the posterior's precision, so a draw gives way where the data say least.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy

from opalg.algebra.operators import Identity, Operator
from opalg.algebra.vectors import Vector
from opalg.arrays import Array, split_by
from opalg.bayes.images import Image, settle
from opalg.bayes.laws import Gaussians, Look, is_doubled
from opalg.bayes.marginals import Blend, Marginal, Normal, Sample
from opalg.bayes.viewpoints import Viewpoint
from opalg.caching import cached_property
from opalg.discrete.elements import within_cut
from opalg.discrete.linalg import adjoint_of, triangle_of
from opalg.discrete.reduction import complex_rows, real_rows
from opalg.errors import IllPosedError
from opalg.progress import progress
from opalg.regularize.bounds import Bounds
from opalg.regularize.constrained import Polytope
from opalg.spaces import Finite

_DRAWS = 1000
_SETTLED = 0.3  # of the sd; the finer basis is then about as close as the draws can tell
_NEVER = 1e-9


def projected(law: Gaussians, bounds: Mapping[int, Bounds]) -> "Gaussians | Projected":
    """`law` itself, where no draw would leave the bounds."""
    spaces = [view.space for view in law.views]
    images = [Image(X, {i: Identity(X, X)}, direct=False) for i, X in enumerate(spaces)]
    lowering, _ = settle(law, images, _SETTLED)
    views = [Viewpoint(space, lowering) for space in spaces]
    sizes = [view.sizes[0] for view in views]
    places = np.cumsum([0, *sizes])
    picks = [
        scipy.sparse.eye_array(places[-1], n, k=-at) for n, at in zip(sizes, places, strict=False)
    ]
    normals = law.normals(list(map(Look, range(len(views)), views, picks)), joint=True)
    nodes = [bounds[i].at_nodes(lowering, spaces[i], picks[i].T) for i in bounds]
    table, low, high = map(np.concatenate, zip(*nodes, strict=True))
    table = np.pad(table, ((0, 0), (0, len(normals[0].mean) - places[-1])))  # imaginary parts
    at_nodes = [Normal(table @ n.mean, table @ n.root, 0 * low, n.freedom) for n in normals]
    blend = Blend(at_nodes, law.weights)
    if (blend.cdf(low) + 1 - blend.cdf(high)).max() < _NEVER:
        return law
    limits = Bounds(low, high)
    return Projected(views, law.is_complex, bounds, normals, at_nodes, law.weights, limits)


@dataclass(frozen=True)
class Projected:
    """`normals` are the components over all coordinates, and `at_nodes` over the bounded values."""

    views: Sequence[Viewpoint]
    is_complex: Sequence[bool]
    bounds: Mapping[int, Bounds]
    normals: Sequence[Normal]
    at_nodes: Sequence[Normal]
    weights: Array
    limits: Bounds

    def needs(self, index: int) -> list[Operator]:
        return []

    def differentiates(self, index: int, order: int) -> bool:
        return False

    def mean(self, index: int, order: int = 0) -> Vector:
        view = self.views[index]
        mean = view.lowering.element(view.space, self._typical[index].mean(axis=1))
        return self.bounds[index].enforce(mean) if index in self.bounds else mean

    def marginal(self, looks: Sequence[Look], joint: bool, centre: Array | None = None) -> Marginal:
        return Sample(self._read(looks, self._typical), partial(self._fresh, looks))

    def factors(self, index: int, t: Array) -> tuple[Array, Array]:
        table = self._values(index, self._roots[index], t)
        return table, np.ones(table.shape[1])

    def remainders(self, index: int) -> list[tuple[float, Operator]]:
        return []

    @cached_property
    def _typical(self) -> list[Array]:
        """A Latin hypercube, whose mean has no error but for what the bounds add."""
        rng = np.random.default_rng(0)
        total = _DRAWS * (4 if len(self.limits.low) < 10 else 1)
        counts = np.diff(np.rint(total * np.cumsum([0, *self.weights])).astype(int))
        steps = []
        for normal, count in zip(self.normals, counts, strict=True):
            ranks = np.tile((np.arange(count) + 0.5) / count, (normal.root.shape[1], 1))
            steps.append(
                scipy.special.ndtri(rng.permuted(ranks, axis=1)).T * normal.radii(count, rng)
            )
        return self._project(steps)

    @cached_property
    def _roots(self) -> list[Array]:
        """Of the covariance of each unknown's coordinates."""
        return [
            adjoint_of(triangle_of(adjoint_of(own - own.mean(axis=1, keepdims=True))))
            / np.sqrt(own.shape[1] * (1 + is_complex))
            for own, is_complex in zip(self._typical, self.is_complex, strict=True)
        ]

    def _fresh(self, looks: Sequence[Look], size: int, rng: np.random.Generator) -> Array:
        pairs = zip(self.normals, rng.multinomial(size, self.weights), strict=True)
        steps = [
            rng.standard_normal((n, own.root.shape[1])) * own.radii(n, rng) for own, n in pairs
        ]
        return rng.permutation(self._read(looks, self._project(steps)))

    def _project(self, steps: list[Array]) -> list[Array]:
        """From each component's standard draws to each unknown's coordinates, a column a draw."""
        low, high = self.limits.low, self.limits.high
        polytopes = [Polytope(nodes.spread, low, high) for nodes in self.at_nodes]
        work = [
            (own, nodes, row)
            for own, nodes, rows in zip(polytopes, self.at_nodes, steps, strict=True)
            for row in rows
        ]
        for polytope, nodes, row in progress(work, "draws"):
            row += polytope.nearest(nodes.mean + nodes.spread @ row)[0]
        for nodes, own in zip(self.at_nodes, steps, strict=True):
            values = nodes.mean + own @ nodes.spread.T
            if (
                len(own)
                and np.abs(values - values.clip(low, high)).max() > 1e-2 * np.abs(values).max()
            ):
                raise IllPosedError(
                    "the prior gives no draw within the bounds; widen one or the other"
                )
        draws = np.vstack(
            [n.mean + own @ n.root.T for n, own in zip(self.normals, steps, strict=True)]
        )
        parts = split_by(
            complex_rows(draws.T, any(self.is_complex)), [v.sizes[0] for v in self.views]
        )
        return [
            part if own else part.real for part, own in zip(parts, self.is_complex, strict=True)
        ]

    def _read(self, looks: Sequence[Look], coordinates: list[Array]) -> Array:
        total = sum(look.of(self._numbers(look, coordinates[look.index])) for look in looks)
        return real_rows(np.asarray(total), is_doubled(self, looks)).T

    def _numbers(self, look: Look, coordinates: Array) -> Array:
        view, own = look.view, self.views[look.index]
        clip = partial(_clipped, self.bounds.get(look.index))
        if isinstance(view.space, Finite):
            roots = view.space.root_weights[:, np.newaxis]
            return np.asarray(clip(coordinates / roots) * roots)
        values = partial(self._values, look.index, coordinates)
        parts = [view.project(values, own.kinks)] if view.in_basis else []
        return np.concatenate(parts + ([clip(values(view.sites.t))] if view.sites else []))

    def _values(self, index: int, coordinates: Array, t: Array) -> Array:
        basis = self.views[index].lowering.functions(self.views[index].space)
        inside, within = within_cut(basis, t)
        return np.asarray(basis.at(inside) * within[:, np.newaxis] @ coordinates)


def _clipped(limits: Bounds | None, values: Array) -> Array:
    if limits is None:
        return values
    return values.clip(limits.low[:, np.newaxis], limits.high[:, np.newaxis])
