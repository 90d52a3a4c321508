"""A system with its priors and its noise, checked and ready to be lowered."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from opalg.algebra.constructors import block
from opalg.algebra.equations import System, Unknown
from opalg.algebra.fusion import prepare
from opalg.algebra.operators import (
    Evaluation,
    Integral,
    Matrix,
    Operator,
    Scaled,
    Sum,
    Zero,
    children,
)
from opalg.algebra.structure import smooths
from opalg.algebra.traversal import walk
from opalg.algebra.vectors import Vector, as_vector
from opalg.arrays import as_scalar
from opalg.bayes.conditioning import Term
from opalg.bayes.ladder import STEPS, Ladder, Rung, Shape, trend_covariance
from opalg.bayes.priors import Gaussian, Prior, Smooth
from opalg.bayes.roots import Root
from opalg.bayes.viewpoints import Viewpoint
from opalg.caching import cached_property
from opalg.discrete.linalg import norm
from opalg.discrete.lowering import Lowering
from opalg.discrete.noise import as_covariance
from opalg.discrete.sites import MAX_SITES, direct_sites, read_only_directly, split_direct
from opalg.errors import DataError, IllPosedError, SpaceError
from opalg.spaces import L2, Box, Finite, Points, is_finite

_ALWAYS_AFFORDABLE_SITES = 256
_LEAST_TOL_BY_NODES = 1e-5


class Belief:
    """One unknown, its prior, and the fused operators through which each equation sees it."""

    def __init__(self, x: Unknown, prior: object, column: Sequence[Operator]) -> None:
        if not isinstance(prior, Prior):
            raise DataError(
                f"prior must be Gaussian(...), Smooth(), Flat() or a posterior, not {prior!r:.40}"
            )
        if not isinstance(x.space, L2 | Box | Finite):
            raise SpaceError(f"posterior needs an unknown for each part of {x.space}")
        self.unknown, self.prior, self.is_smooth = x, prior, isinstance(prior, Smooth)
        self.column = [prepare(operator) for operator in column]
        self.sites = direct_sites(self.column)
        self.mean: Vector | None = None
        self.covariance: Operator | None = None
        if isinstance(prior, Gaussian | Smooth) and as_scalar(prior.mean, "the prior's mean") != 0:
            self.mean = as_vector(prior.mean, x.space, "the prior's mean")
        if isinstance(prior, Gaussian):
            self.covariance = as_covariance(prior.cov, x.space, "the prior's covariance")
        has_variance = self.is_smooth or (self.covariance and smooths(self.covariance))
        if not is_finite(x.space) and not has_variance:
            raise IllPosedError(
                f"a flat or white prior gives {x!r} no finite variance at a point of {x.space}; "
                "use Smooth() or Gaussian(mean, covariance(c, X))"
            )

    def viewpoint(self, lowering: Lowering) -> Viewpoint:
        """Direct readings are kept out of the basis once that costs about what the basis does."""
        space = self.unknown.space
        affordable = np.clip(2 * lowering.size(space), _ALWAYS_AFFORDABLE_SITES, MAX_SITES)
        # The default prior is so smooth that sums do as well as integrals, at the usual tolerance.
        by_nodes = self.is_smooth and isinstance(space, L2) and lowering.tol >= _LEAST_TOL_BY_NODES
        view = Viewpoint(space, lowering, by_nodes=by_nodes)
        if not 0 < len(self.sites) <= affordable:
            return view
        return replace(view, in_basis=not read_only_directly(self.column), sites=Points(self.sites))

    def operators(self, equation: int, view: Viewpoint) -> list[Operator]:
        """What acts on each of the viewpoint's probes."""
        if view.sites is None:
            return [self.column[equation]]
        return list(split_direct(self.column[equation], view.sites))[not view.in_basis :]

    def trend(self, view: Viewpoint) -> Root | None:
        if not isinstance(self.prior, Smooth) or self.prior.trend is None:
            return None
        return Root(view, trend_covariance(view.space, self.prior.trend))

    def term(self, view: Viewpoint, rung: Rung, trend: Root | None) -> Term:
        x, prior = self.unknown, self.prior
        if not isinstance(prior, Smooth):
            return Term(Root(view, self.covariance), x.is_complex, scaled=False)
        root = Root(view, prior.covariance(x.space, rung), True, trend)
        return Term(
            root, x.is_complex, True, prior.spread and prior.spread / _size_about_trend(root)
        )


def _size_about_trend(root: Root) -> float:
    """The root mean square of what the data see of a draw, less the trend that fits it best."""
    own, trend = np.split(root.factor, [root.rank], axis=1)
    view = root.view
    if view.in_basis and not is_finite(view.space):
        own, trend, count = (
            own[: view.sizes[0]],
            trend[: view.sizes[0]],
            view.lowering.functions(view.space).rule()[1].sum(),
        )
    else:
        count = len(own)
    left = norm(own - trend @ np.linalg.lstsq(trend, own)[0]) if trend.size else norm(own)
    # So few sites may show nothing but the trend.
    return float((left if left > 1e-6 * norm(own) else norm(own) or 1) / np.sqrt(count))


@dataclass(frozen=True)
class Model:
    system: System
    beliefs: tuple[Belief, ...]

    @staticmethod
    def of(system: System, priors: Mapping[Unknown, object]) -> "Model":
        return Model(system, tuple(Belief(x, priors[x], system.column(x)) for x in system.unknowns))

    def size(self, lowering: Lowering) -> int:
        """That of the largest basis of functions."""
        boxes = (x.space for x in self.system.unknowns if isinstance(x.space, Box))
        return max([lowering.resolution, *map(lowering.size, boxes)])

    @cached_property
    def data(self) -> list[Operator]:
        """The data of each equation less what the prior means predict, as fused columns."""
        columns = []
        for row, y in zip(self.system.rows, self.system.data, strict=True):
            for operator, belief in zip(row, self.beliefs, strict=True):
                if belief.mean is not None and not isinstance(operator, Zero):
                    y = y - operator @ belief.mean
            columns.append(prepare(y))
        return columns

    @cached_property
    def ladder(self) -> Ladder:
        smooth = [belief.prior for belief in self.beliefs if isinstance(belief.prior, Smooth)]
        counts = [STEPS if own.lengths is None else len(own.lengths) for own in smooth]
        is_open = any(own.lengths is None for own in smooth)
        # Counts tell little of a peak, and the smoother shapes would be too sure that it is low.
        shapes = {Shape.PLAIN, Shape.LINE} if any(own.guide for own in smooth) else set(Shape)
        # With no trend of its own, the line is all that keeps a weak signal from following noise.
        odds = 1 if any(own.guide or own.trend is not None for own in smooth) else 2
        return Ladder(
            max(counts, default=1), is_open, frozenset(shapes if is_open else [Shape.PLAIN]), odds
        )

    @property
    def mixes_scales(self) -> bool:
        """Whether one prior has a fixed amplitude, and another an unknown one."""
        return {Gaussian, Smooth} <= {type(belief.prior) for belief in self.beliefs}

    @cached_property
    def reads_kernels_only(self) -> bool:
        """Whether no basis enters, once the direct readings are kept out of it."""
        seen = walk(*(A for belief in self.beliefs for A in belief.column), *self.data)
        on_functions = (node for node in seen if not children(node) and not is_finite(node.domain))
        priors = walk(*(belief.covariance for belief in self.beliefs if belief.covariance))
        return all(isinstance(node, Evaluation | Zero) for node in on_functions) and all(
            isinstance(node, Integral | Matrix | Scaled | Sum) for node in priors
        )

    def row(self, equation: int, views: Sequence[Viewpoint]) -> Operator:
        """One equation's operator on all the numbers that the data see."""
        pairs = zip(self.beliefs, views, strict=True)
        return block([[A for belief, view in pairs for A in belief.operators(equation, view)]])
