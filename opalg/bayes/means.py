"""The posterior mean as a vector."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from opalg.algebra.vectors import Curve, Values, Vector
from opalg.arrays import EPSILON, Array
from opalg.bayes.glances import probes
from opalg.bayes.roots import Section
from opalg.caching import cached_property
from opalg.discrete.elements import Computed
from opalg.kernels.features import Described, Features, features
from opalg.spaces import L2, Box

_IN_SEVERAL_VARIABLES = 1e-4  # no mesh can follow a kink at each reading


def sum_of_sections(sections: Sequence[Section]) -> Curve:
    view = sections[0].view
    assert isinstance(view.space, L2 | Box)
    breaks = (np.unique(view.kinks),) if isinstance(view.space, L2) else ()
    return Curve(view.space, _Sections(view.dimensions, tuple(sections)), breaks)


def with_added(shift: Vector, prior_mean: Vector | None) -> Vector:
    if prior_mean is None:
        return shift
    if isinstance(shift, Values):
        return Values(shift.space, shift.values + np.ravel(prior_mean))
    assert isinstance(shift, Curve)
    return replace(shift, function=_Shifted(shift.function.dimensions, shift, prior_mean._at))


@dataclass(frozen=True, eq=False)
class _Sections(Computed, Described):
    sections: tuple[Section, ...]

    def at(self, points: Array) -> Array:
        return np.asarray(sum(section.at(points) for section in self.sections))

    def features(self, axis: int) -> Features:
        return Features(tame=True, rounding=self._rounding)

    @cached_property
    def _rounding(self) -> float:
        space = self.sections[0].view.space
        t = probes(space)[0]
        assert t is not None
        terms = sum(section.size_of_terms(t) for section in self.sections)
        share = 200 * EPSILON * terms / (np.abs(self.at(t)).max() or 1)
        return float(np.clip(share, _IN_SEVERAL_VARIABLES * isinstance(space, Box), 1e-3))


@dataclass(frozen=True, eq=False)
class _Shifted(Computed, Described):
    shift: Curve
    prior_mean: Callable[[Array], Array]

    def at(self, points: Array) -> Array:
        return np.asarray(self.shift._at(points) + self.prior_mean(points))

    def features(self, axis: int) -> Features:
        return Features(rounding=features(self.shift.function).rounding)
