"""An operator applied to the unknowns, in bases that are refined until its band has settled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import SupportsFloat

import numpy as np

from opalg.algebra.constructors import evaluation
from opalg.algebra.fusion import prepare
from opalg.algebra.operators import (
    Derivative,
    Evaluation,
    Identity,
    Operator,
    Zero,
    factors_of,
    product,
    scaled,
    unscaled,
)
from opalg.algebra.vectors import Curve
from opalg.arrays import Array
from opalg.bayes.glances import Glance
from opalg.bayes.laws import Law, Look
from opalg.bayes.marginals import Marginal
from opalg.bayes.viewpoints import Viewpoint
from opalg.discrete.change import Change, ratio
from opalg.discrete.linalg import norm
from opalg.discrete.lowering import Lowering
from opalg.discrete.refinement import NOISY_TOL, Problem, refine
from opalg.discrete.sites import direct_sites, read_only_directly, split_direct
from opalg.errors import IllPosedError
from opalg.spaces import L2, Box, Finite, Points, Space, is_finite

_GROWING = 1.12  # the factor on the sd, from one level to the next


@dataclass(frozen=True)
class Image:
    """Σ Aᵢ xᵢ, with the operators by the index of their unknown.

    Where `orders` has an entry, the operator acts on that derivative of its unknown.
    Unless it is `direct`, point values too are taken from the basis.
    """

    space: Space
    operators: Mapping[int, Operator]
    orders: Mapping[int, int] = field(default_factory=dict)
    direct: bool = True

    @staticmethod
    def of(law: Law, space: Space, operators: Mapping[int, Operator]) -> "Image":
        """A derivative is left to the prior's formula if it has one, as a basis loses digits."""
        rests, orders = dict(operators), {}
        for index, A in operators.items():
            factor, core = unscaled(prepare(A))
            *outer, first = factors_of(core)
            if isinstance(first, Derivative) and law.differentiates(index, first.order):
                rests[index] = scaled(factor, product(*outer or [Identity(A.domain, A.domain)]))
                orders[index] = first.order
        return Image(space, rests, orders)

    def looks(self, lowering: Lowering, t: Array | None) -> list[Look]:
        """At the locations `t`; with none, at each value or at each coordinate."""
        looks = []
        for index, A in self.operators.items():
            reader = prepare(A if t is None else evaluation(self.space, t) @ A)
            view, parts = Viewpoint(A.domain, lowering, order=self.orders.get(index, 0)), [reader]
            if self.direct and isinstance(reader, Evaluation):
                looks.append(
                    Look(
                        index,
                        replace(view, in_basis=False, sites=Points(reader.codomain.locations)),
                    )
                )
                continue
            if self.direct and len(sites := direct_sites([reader])):
                view = replace(view, in_basis=not read_only_directly([reader]), sites=Points(sites))
                parts = list(split_direct(reader, Points(sites)))[not view.in_basis :]
            matrix = np.hstack([lowering.transient(part, exact=True) for part in parts])
            if isinstance(reader.codomain, Finite):
                matrix = matrix / reader.codomain.root_weights[:, np.newaxis]
            looks.append(Look(index, view, matrix))
        return looks


def settle(law: Law, images: Sequence[Image], share: float) -> tuple[Lowering, SupportsFloat]:
    """Bases in which the images change by less than this share of their sd; and the error."""
    return refine(_Settling(law, images, share), None, None)


class _Settling(Problem[list[Glance], tuple[Lowering, SupportsFloat]]):
    default_tol = NOISY_TOL
    most_seams = 0

    def __init__(self, law: Law, images: Sequence[Image], share: float) -> None:
        self.law, self.images, self.share = law, images, share
        used = {index: A for image in images for index, A in image.operators.items()}
        views = [law.views[index] for index in used if not is_finite(law.views[index].space)]
        needs = [needed for index in used for needed in law.needs(index)]
        self.operators = (*map(prepare, used.values()), *needs, *map(_mesh_of, views))
        before = max((view.lowering.resolution for view in views), default=0)
        if any(isinstance(view.space, Box) for view in views):
            self.most_size = 60
        else:
            self.patience = 140 * all(image.direct for image in images)
            self.most_size = max(1500, 3 * before)
        self._growth: list[bool] = []

    def compute(self, lowering: Lowering, previous: list[Glance] | None) -> list[Glance]:
        def marginal(image: Image, t: Array | None) -> Marginal:
            return self.law.marginal(image.looks(lowering, t), joint=False)

        return [Glance.at(image.space, partial(marginal, image)) for image in self.images]

    def compare(self, coarse: list[Glance], fine: list[Glance], lowering: Lowering) -> Change:
        errors, against_std = [], []
        for before, glance in zip(coarse, fine, strict=True):
            distance = norm(glance.mean - before.mean)
            size = max(norm(glance.mean), norm(glance.std))
            errors += [ratio(distance, size), glance.change_in_std(before).error]
            against_std.append(glance.against_std(before, distance))
        self._growth.append(norm(fine[0].std) > _GROWING * norm(coarse[0].std))
        if lowering.resolution > 400 and self._growth[-4:] == [True] * 4:
            raise IllPosedError(
                "the sd grows without bound as the basis is refined: the prior is too rough for "
                "this operator"
            )
        settled = max(against_std) <= self.share
        return Change(
            max(errors), negligible=settled, premature=not settled and lowering.resolution < 500
        )

    def finish(
        self, answer: list[Glance], lowering: Lowering, error: SupportsFloat
    ) -> tuple[Lowering, SupportsFloat]:
        return lowering, error


def _mesh_of(view: Viewpoint) -> Operator:
    """What hands the breaks that the posterior needed on to the new bases."""
    if not isinstance(view.space, L2):
        return Zero(view.space, view.space)
    one = view.space.vector(1)
    assert isinstance(one, Curve)
    breaks = view.lowering.basis(view.space).space.breaks if view.in_basis else ()
    return prepare(replace(one, breaks=(np.array(breaks),)))
