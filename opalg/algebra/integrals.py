"""The public ways to make an integral operator."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from opalg.algebra.constructors import evaluation, located, periods_of
from opalg.algebra.operators import Integral, Operator, Radon
from opalg.algebra.pending import pending
from opalg.arrays import as_array, as_pair, as_scalar
from opalg.errors import DataError, SpaceError
from opalg.kernels.covariances import Matern
from opalg.kernels.derived import in_logarithms, lagged, limited
from opalg.kernels.samples import Samples
from opalg.spaces import L2, Box, Finite, Grid, Points, Space, atoms
from opalg.tracing import Function, as_function

KernelLike: TypeAlias = Callable[[Any, Any], Any] | complex
Limit: TypeAlias = Callable[[Any], Any] | float | None
_Located: TypeAlias = L2 | Box | Finite


def integral(
    k: KernelLike,
    X: Space,
    Y: Space | None = None,
    limits: tuple[Limit, Limit] | None = None,
    *,
    name: str | None = None,
) -> Operator:
    """(Kf)(t) = ∫ k(t, s) f(s) dμ(s), with μ the measure of `X`, and t in `Y` (default `X`).

    Each of the `limits` is a number, a function of t, or None for the end of `X`.

    Examples:
        >>> K = oa.integral(lambda t, s: t * s, oa.L2(0, 1))
        >>> print(f"{(K @ 1)(0.5):.6f}")
        0.250000
    """
    X, Y = _sides(X, Y)
    if later := pending(integral, (k, X, Y, limits), X, Y, name):
        return later
    if limits is None:
        return Integral(X, Y, _kernel(k, X, Y), isinstance(k, Matern) and X == Y, name=name)
    if X.dimension or Y.dimension:
        raise SpaceError(f"limits need ordered locations, which {X} and {Y} do not both have")
    lower, upper = map(_limit, as_pair(limits, "limits"), (-math.inf, math.inf))
    return Integral(X, Y, limited(_kernel(k, X, Y), lower, upper), name=name)


def volterra(
    k: KernelLike, X: Space, Y: Space | None = None, *, name: str | None = None
) -> Operator:
    """(Kf)(t) = ∫ k(t, s) f(s) dμ(s) over s ≤ t. With `k = 1` it is the running integral.

    Examples:
        >>> X = oa.L2(0, 1)
        >>> V = oa.volterra(1, X)
        >>> print(f"{(V @ np.cos)(1):.6f}")
        0.841471
    """
    return integral(k, X, Y, (None, lambda t: t), name=name)


def abel(X: Space, Y: Space | None = None, *, name: str | None = None) -> Operator:
    """(Af)(x) = 2 ∫ f(r) r/√(r² − x²) dr over r > |x|: a radial profile, seen from the side.

    Examples:
        >>> print(f"{(oa.abel(oa.L2(0, 5), oa.Points([3])) @ 1)[0]:.6f}")
        8.000000
    """
    X, Y = _sides(X, Y)
    if not isinstance(X, L2) or X.a < 0 or Y.dimension:
        raise SpaceError(f"abel maps functions of a radius, as in L2(0, R), not {X} to {Y}")
    return integral(partial(_per_measure, X, _chord), X, Y, name=name)


def convolution(
    g: Callable[[Any], Any] | tuple[Any, ArrayLike],
    X: Space,
    Y: Space | None = None,
    *,
    name: str | None = None,
) -> Operator:
    """(Kf)(t) = ∫ g(t − s) f(s) dμ(s).

    `g` is a function of the lag, or samples `(lags, values)`, which are joined by straight lines
    and are zero outside. In several dimensions `lags` holds an array for each axis.
    On a periodic space the lag of a function is taken the short way round, and samples wrap.

    Examples:
        >>> K = oa.convolution(lambda u: np.exp(-abs(u)), oa.L2(0, 1))
        >>> print(f"{(K @ 1)(0):.6f}")
        0.632121
    """
    X, Y = _sides(X, Y)
    if X.dimension != Y.dimension:
        raise SpaceError(f"there is no lag between a point of {X} and one of {Y}")
    if later := pending(convolution, (g, X, Y), X, Y, name):
        return later
    periods = periods_of(X)
    if any(periods) and isinstance(Y, Finite):  # the locations may lie in any period
        return replace(evaluation(X, Y) @ convolution(g, X), name=name)
    if isinstance(g, Matern):
        return integral(g, X, Y, name=name)
    response: Function | Samples
    if isinstance(g, tuple | list) and len(g) == 2:
        response = Samples.of(g[0], g[1], periods, at_points=isinstance(X, Finite))
    elif callable(g) or as_scalar(g, "the response") is not None:
        response = as_function(g, (X.dimension,), "the response")
    else:
        raise DataError("the response must be a function of the lag, or a pair (lags, values)")
    return Integral(X, Y, lagged(response, periods), name=name)


def covariance(c: KernelLike, X: Space, *, name: str | None = None) -> Operator:
    """An integral operator declared positive; a false claim raises when it is discretized.

    On a space with `log=True`, the kernels of `opalg.kernels` measure distance in ln s.

    (Cf)(t) = ∫ c(t, s) f(s) dμ(s), and ⟨Cf, f⟩ ≥ 0.

    Examples:
        >>> C = oa.covariance(oa.kernels.gaussian(0.3), oa.L2(0, 2))
        >>> print(f"{oa.trace(C):.6f}")
        2.000000
    """
    X = located(X, "X")
    if later := pending(covariance, (c, X), X, X, name, positive=True):
        return later
    kernel = _kernel(c, X, X)
    logarithmic = tuple(isinstance(axis, L2) and axis.log for axis in atoms(X))
    if isinstance(c, Matern) and any(logarithmic):
        kernel = in_logarithms(kernel, logarithmic)
    return Integral(X, X, kernel, positive=True, name=name)


def radon(X: Space, angles: ArrayLike, offsets: ArrayLike, *, name: str | None = None) -> Operator:
    """Integrals of f(x, y) by length along the lines x cos θ + y sin θ = p.

    `X` is a tensor product of two intervals, or of two evenly spaced `Points`, between which an
    image is interpolated. The values have a row for each angle θ, in radians, and a column for
    each offset p.

    Examples:
        >>> box = oa.tensor(oa.L2(-1, 1), oa.L2(-1, 1))
        >>> print(f"{(oa.radon(box, [np.pi / 4], [0]) @ 1)[0, 0]:.6f}")
        2.828427
    """
    if not isinstance(X, Box | Grid) or len(X.factors) != 2 or not all(map(_is_even, X.factors)):
        raise SpaceError(
            "radon needs a tensor product of two finite intervals with no weight, or of two "
            f"evenly spaced Points, not {X}"
        )
    angles, offsets = as_array(angles, "the angles"), as_array(offsets, "the offsets")
    if max(np.squeeze(angles).ndim, np.squeeze(offsets).ndim) > 1:
        raise DataError("the angles and the offsets must each be a list of numbers")
    if np.ptp(angles) > 8 * math.pi:
        raise DataError("the angles span more than four turns; they must be in radians")
    return Radon(X, Grid((Points(angles.ravel()), Points(offsets.ravel()))), name=name)


def _is_even(axis: L2 | Finite) -> bool:
    if isinstance(axis, L2):
        return axis.is_uniform and not axis.window
    gaps = np.diff(axis.locations, axis=0)
    return bool(gaps.ndim == 1 and gaps.any() and np.ptp(gaps) <= 1e-3 * np.abs(gaps).max())


def _sides(X: Space, Y: Space | None) -> tuple[_Located, _Located]:
    return located(X, "X"), located(X if Y is None else Y, "Y")


def _kernel(k: KernelLike, X: _Located, Y: _Located) -> Function:
    if isinstance(k, Matern):
        if X.dimension != Y.dimension:
            raise SpaceError(f"there is no distance between a point of {X} and one of {Y}")
        k = k.between(X.dimension, periods_of(X))
    return as_function(k, (Y.dimension, X.dimension), "the kernel")


def _limit(limit: Limit, absent: float) -> Function | None:
    if limit is None or (isinstance(limit, float | np.floating) and limit == absent):
        return None
    return as_function(limit, (0,), "each limit")


def _chord(x: Any, r: Any) -> Any:
    # As a product, r² − x² keeps its digits where the two are close.
    return np.where(r > np.abs(x), 2 * r / np.sqrt((r - x) * (r + x)), 0.0)


def _per_measure(X: L2, kernel: Callable[[Any, Any], Any], t: Any, s: Any) -> Any:
    """The kernel that has the same integral in the measure of `X` as this one has in ds."""
    return kernel(t, s) if X.is_uniform else kernel(t, s) * X.length_per_measure(s)
