"""The Hilbert scale L = (I + D*D)^½, through its Green's function L⁻²."""

import math
from functools import partial
from typing import Any

import numpy as np
import scipy

from opalg.algebra.constructors import block, columns, identity, zero
from opalg.algebra.integrals import covariance, integral, volterra
from opalg.algebra.operators import Derivative, Operator
from opalg.errors import SpaceError
from opalg.spaces import L2, Euclidean


def green(space: L2) -> Operator:
    """(I + D*D)⁻¹, whose solutions are periodic, or have no slope at the ends."""
    if space.weight is None:
        return covariance(partial(_by_images, space), space, name="L**-2")
    # With f = c + ∫z, minimize ‖f − g‖² + ‖z‖² over c and z.
    lift = block([[columns([1], space), antiderivative(space, 1)]])
    slope = block([[zero(Euclidean(1), space), identity(space)]])
    return lift @ (lift.H @ lift + slope.H @ slope).inv @ lift.H


def antiderivative(space: L2, order: int) -> Operator:
    """A right inverse of the derivative: a repeated integral in the coordinate, with no weight.

    On a circle it inverts the derivative on what has the mean 0, and takes the rest to 0.
    """
    if space.window is not None:
        raise SpaceError(f"smoothness cannot be measured on the infinite {space}; cut its ends")
    if space.periodic:
        return integral(partial(_bernoulli, space, order), space)
    return volterra(partial(_taylor_remainder, space, order), space)


def polynomials(space: L2, order: int) -> Operator:
    """Coefficients to the polynomials that the derivative of this order takes to zero."""
    degrees = range(1 if space.periodic else order)
    return columns([partial(_monomial, space, degree) for degree in degrees], space)


def undoing(D: Derivative) -> tuple[Operator, Operator]:
    """What gives the null space of a derivative, and a right inverse of it."""
    return polynomials(D.domain, D.order), antiderivative(D.domain, D.order)


def _by_images(space: L2, t: Any, s: Any) -> Any:
    """cosh(min − a) cosh(b − max) / sinh(b − a), or its like, written so that nothing overflows."""
    a, b, t, s = map(space.coordinate, (space.a, space.b, t, s))
    gap, period = np.abs(t - s), (b - a) * (1 if space.periodic else 2)
    images = np.exp(-gap) + np.exp(gap - period)
    if not space.periodic:
        images = images + np.exp(2 * a - (t + s)) + np.exp(t + s - 2 * b)
    return images / (-2 * math.expm1(-period))


def _bernoulli(space: L2, order: int, t: Any, s: Any) -> Any:
    period, gap = space.b - space.a, t - s
    fraction, polynomial = np.where(gap < 0, gap + period, gap) / period, 0.0
    for degree, number in enumerate(scipy.special.bernoulli(order)):
        polynomial = polynomial * fraction + math.comb(order, degree) * float(number)
    kernel = polynomial * (-(period ** (order - 1)) / math.factorial(order))
    return kernel / space.weight(s) if space.weight else kernel


def _taylor_remainder(space: L2, order: int, t: Any, s: Any) -> Any:
    gap = space.coordinate(t) - space.coordinate(s)
    kernel = gap ** (order - 1) / math.factorial(order - 1) if order > 1 else 1.0
    return kernel / space.weight(s) if space.weight else kernel


def _monomial(space: L2, degree: int, s: Any) -> Any:
    low, high = space.span
    return ((2 * space.coordinate(s) - low - high) / (high - low)) ** degree
