"""The Hilbert scale L = (I + D*D)^½, through its Green's function L⁻²."""

import math
from functools import partial
from typing import Any

import numpy as np

from opalg.algebra.constructors import block, columns, covariance, identity, volterra, zero
from opalg.algebra.operators import Operator
from opalg.spaces import L2, Euclidean


def green(space: L2) -> Operator:
    """(I + D*D)⁻¹, whose solutions have no slope at the ends."""
    if space.weight is None:
        return covariance(partial(_neumann, space), space, name="L**-2")
    # With f = c + ∫z, minimize ‖f − g‖² + ‖z‖² over c and z.
    lift = block([[columns([1], space), antiderivative(space, 1)]])
    slope = block([[zero(Euclidean(1), space), identity(space)]])
    return lift @ (lift.H @ lift + slope.H @ slope).inv @ lift.H


def antiderivative(space: L2, order: int) -> Operator:
    """The repeated integral from the left end, in the coordinate and without the weight."""
    return volterra(partial(_taylor_remainder, space, order), space)


def polynomials(space: L2, order: int) -> Operator:
    """Coefficients to the polynomials that the derivative of this order takes to zero."""
    return columns([partial(_monomial, space, degree) for degree in range(order)], space)


def _neumann(space: L2, t: Any, s: Any) -> Any:
    """cosh(min − a) cosh(b − max) / sinh(b − a), by images, so that nothing overflows."""
    (a, b), t, s = space.span, space.coordinate(t), space.coordinate(s)
    gap, middle = np.abs(t - s), t + s
    images = (
        np.exp(-gap) + np.exp(gap - 2 * (b - a)) + np.exp(2 * a - middle) + np.exp(middle - 2 * b)
    )
    return images / (-2 * math.expm1(-2 * (b - a)))


def _taylor_remainder(space: L2, order: int, t: Any, s: Any) -> Any:
    gap = space.coordinate(t) - space.coordinate(s)
    kernel = gap ** (order - 1) / math.factorial(order - 1) if order > 1 else 1.0
    return kernel / space.weight(s) if space.weight else kernel


def _monomial(space: L2, degree: int, s: Any) -> Any:
    low, high = space.span
    return ((2 * space.coordinate(s) - low - high) / (high - low)) ** degree
