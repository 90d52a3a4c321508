"""The covariances that the default prior averages over, and what is believed of each."""

import math
from dataclasses import dataclass, replace
from enum import Enum
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from opalg.algebra.integrals import covariance
from opalg.algebra.operators import Integral, Operator
from opalg.bayes.guides import Guide
from opalg.kernels import matern
from opalg.spaces import L2, Box, Finite, Space, atoms
from opalg.tracing import Function

# The default lengths are steps 0 to 9, from 0.03 to 2 times the extent of the space.
STEPS = 10
LOWEST_STEP = -12
_SHORTEST, _LONGEST = 0.03, 2.0
_RATIO = (_LONGEST / _SHORTEST) ** (1 / (STEPS - 1))
_FAVOUR = 0.75  # the belief in a length grows like this power of it
_BEND = 0.04  # how far a near line strays from a line, against its own size


class Shape(Enum):
    """Each has this share of the belief."""

    PLAIN = 0.2, "Matérn's kernel with ν = 5/2"
    SILKY = 0.2, "the same with ν = 15/2"
    TAPERED = 0.1, "that, fading towards the ends, as a distribution or a pulse does"
    LINE = 0.5, "a straight line, or a parabola if lines are free; with a trace of the first"


class Rung(NamedTuple):
    shape: Shape
    step: int


PLAIN = Rung(Shape.PLAIN, 0)


@dataclass(frozen=True)
class Ladder:
    """`count` steps from 0. The default one is `open`: it has more below, and these `shapes`."""

    count: int
    open: bool
    shapes: frozenset[Shape]
    line_odds: float
    """A factor on the belief in a line."""

    def log_prior(self, rung: Rung) -> float:
        """Data often cannot rule out a short length, though nothing speaks for it."""
        if not self.open:
            return -math.log(self.count)
        favour = _RATIO**_FAVOUR
        own = (
            1
            if rung.shape is Shape.LINE
            else favour**rung.step * (favour - 1) / (favour**STEPS - 1)
        )
        beliefs = {s: s.value[0] * (self.line_odds if s is Shape.LINE else 1) for s in self.shapes}
        return math.log(own * beliefs[rung.shape] / sum(beliefs.values()))


def step_near(share: float) -> int:
    """The step whose length is nearest to this share of the extent."""
    return max(round(math.log(share / _SHORTEST, _RATIO)), LOWEST_STEP)


def default_length(space: Space, rung: Rung) -> float:
    """In the units of the coordinate; in several variables, of the extent of each axis."""
    share = math.inf if rung.shape is Shape.LINE else _SHORTEST * _RATIO**rung.step
    return float(share * _extent(space))


@lru_cache(maxsize=128)
def default_covariance(space: Space, rung: Rung, degree: int, guide: Guide | None) -> Operator:
    """That of the rung, with a variance of about 1. The simplest shape has this `degree`."""
    assert isinstance(space, L2 | Box | Finite)
    axes, is_line = _axes(space), rung.shape is Shape.LINE
    nu = 2.5 if rung.shape is Shape.PLAIN or is_line else 7.5
    kernel = matern(nu, _extent(space) / 2 if is_line else default_length(space, rung))
    units = tuple(axis.extent for axis in axes) if isinstance(space, Box) else ()
    stationary = covariance(replace(kernel, units=units), space)
    if is_line:
        return covariance(partial(_polynomial, axes, degree), space) + stationary * _BEND**2
    assert isinstance(stationary, Integral)
    shaped: Any = stationary.kernel
    if rung.shape is Shape.TAPERED:
        shaped = partial(_tapered, axes, shaped)
    if guide:
        shaped = partial(guide.applied, shaped)
    return stationary if shaped is stationary.kernel else covariance(shaped, space)


def trend_covariance(space: Space, degree: int) -> Operator:
    """One whose draws are the constants, or the straight lines."""
    return covariance(partial(_polynomial, _axes(space), degree) if degree else 1, space)


class _Axis(NamedTuple):
    low: float
    extent: float
    log: bool
    has_ends: bool


def _from_the_middle(axes: list[_Axis], point: Any) -> list[Any]:
    """From −1 to 1, along each axis that has ends."""
    pairs = zip(axes, point if len(axes) > 1 else [point], strict=True)
    return [
        ((np.log(x) if a.log else x) - a.low) * (2 / a.extent) - 1 for a, x in pairs if a.has_ends
    ]


def _polynomial(axes: list[_Axis], degree: int, t: Any, s: Any) -> Any:
    """The level and each slope add the same variance, on average."""
    pairs = zip(_from_the_middle(axes, t), _from_the_middle(axes, s), strict=True)
    return (1.0 + 3 * sum(u * v for u, v in pairs)) ** degree


def _tapered(axes: list[_Axis], kernel: Function, t: Any, s: Any) -> Any:
    shares = _from_the_middle(axes, t) + _from_the_middle(axes, s)
    return math.prod((1 - u * u for u in shares), start=kernel(t, s))


def _axes(space: Space) -> list[_Axis]:
    if isinstance(space, Finite):
        ends = np.sort(space.locations.reshape(space.size, -1), axis=0)[[0, -1]].T.tolist()
        return [_Axis(a, b - a, False, a < b and space.size > 2) for a, b in ends]
    return [
        _Axis(own.span[0], float(np.ptp(own.span)), own.log, not (own.periodic or own.window))
        for own in atoms(space)
        if isinstance(own, L2)
    ]


def _extent(space: Space) -> float:
    return 1.0 if isinstance(space, Box) else max(axis.extent for axis in _axes(space)) or 1.0
