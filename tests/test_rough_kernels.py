"""Kernels as users type them: singular, 0/0, kinked, narrow, limited, sampled and untraced."""

import math

import numpy as np
import pytest
from scipy import special

import opalg as oa

X = oa.L2(0, 1)
T = np.linspace(0.02, 0.98, 25)


def xlogx(t):
    return special.xlogy(t, t) - t


def both_sides(primitive):
    """K1, for an even function of t − s that has this integral from 0."""
    return lambda t: primitive(t) + primitive(1 - t)


def hat(u):
    return max(1 - abs(u) / 0.3, 0.0)


def hat_area(u):
    u = np.minimum(u, 0.3)
    return u - u**2 / 0.6


def bessel_area(u):
    return special.iti0k0(u)[1]


IMAGES = {
    "strong power": (
        oa.integral(lambda t, s: abs(t - s) ** -0.8, X) @ 1,
        both_sides(lambda u: 5 * u**0.2),
    ),
    "logarithm": (oa.integral(lambda t, s: np.log(abs(t - s)), X) @ 1, both_sides(xlogx)),
    "cusp": (
        oa.integral(lambda t, s: abs(t - s) ** 0.25, X) @ 1,
        both_sides(lambda u: 0.8 * u**1.25),
    ),
    "special function": (
        oa.integral(lambda t, s: special.k0(abs(t - s)), X) @ 1,
        both_sides(bessel_area),
    ),
    "singular, not a convolution": (
        oa.volterra(lambda t, s: (1 + s) / np.sqrt(t - s), X) @ 1,
        lambda t: 2 * t**0.5 + 4 / 3 * t**1.5,
    ),
    "singular and smooth added": (
        oa.volterra(lambda t, s: (t - s) ** (-1 / 3) + t * s, X) @ 1,
        lambda t: 1.5 * t ** (2 / 3) + t**3 / 2,
    ),
    "singular off the diagonal": (
        oa.integral(lambda t, s: np.log(abs(t + s - 1)), X) @ 1,
        both_sides(xlogx),
    ),
    "singular at an end": (
        oa.integral(lambda t, s: t / np.sqrt(1 - s), X) @ 1,
        lambda t: 2 * t,
    ),
    "complex and singular": (
        oa.volterra(lambda t, s: np.exp(1j * (t - s)) / np.sqrt(t - s), X) @ 1,
        lambda t: np.sqrt(np.pi * 1j) * special.erf(np.sqrt(-1j * t)),
    ),
    "abel": (oa.abel(X) @ (lambda r: 1 - r**2), lambda x: 4 / 3 * (1 - x**2) ** 1.5),
    "0/0 that cancels": (
        oa.integral(lambda t, s: (1 - np.cos(t - s)) / (t - s) ** 2, X) @ 1,
        both_sides(lambda u: special.sici(u)[0] - u / 2 * np.sinc(u / 2 / np.pi) ** 2),
    ),
    "0/0, not a convolution": (
        oa.integral(lambda t, s: (t**3 - s**3) / (t - s), X) @ 1,
        lambda t: t**2 + t / 2 + 1 / 3,
    ),
    "narrow": (
        oa.convolution(lambda u: np.exp(-((u / 1e-3) ** 2)), X) @ 1,
        both_sides(lambda u: 1e-3 * np.sqrt(np.pi) / 2 * special.erf(u / 1e-3)),
    ),
    "oscillating": (
        oa.integral(lambda t, s: np.exp(200j * t * s), X) @ 1,
        lambda t: np.exp(100j * t) * np.sinc(100 * t / np.pi),
    ),
    "scalar Python with kinks": (oa.integral(lambda t, s: hat(t - s), X) @ 1, both_sides(hat_area)),
    "scalar Python with a slanting kink": (
        oa.integral(lambda t, s: max(t - 2 * s, 0.0), X) @ 1,
        lambda t: t**2 / 4,
    ),
    "scalar Python and singular": (
        oa.volterra(lambda t, s: 1 / math.sqrt(t - s), X) @ 1,
        lambda t: 2 * np.sqrt(t),
    ),
    "scalar response": (oa.convolution(hat, X) @ 1, both_sides(hat_area)),
    "curved limit": (
        oa.integral(1, X, limits=(0, lambda t: t * t)) @ np.exp,
        lambda t: np.expm1(t * t),
    ),
    "untraced limit": (oa.integral(1, X, limits=(math.sin, None)) @ 1, lambda t: 1 - np.sin(t)),
    "curved jump": (oa.integral(lambda t, s: s < t * t, X) @ 1, np.square),
    "limits that cross": (
        oa.integral(lambda t, s: s, X, limits=(0.5, lambda t: t)) @ 1,
        lambda t: (t**2 - 0.25) / 2,
    ),
    "moving window": (
        oa.integral(1, X, limits=(lambda t: t - 0.2, lambda t: t + 0.2)) @ 1,
        both_sides(lambda u: np.minimum(u, 0.2)),
    ),
    "few samples": (oa.convolution(([0.3, -0.3, 0], [0, 0, 1]), X) @ 1, both_sides(hat_area)),
    "many samples": (
        oa.convolution((lags := np.linspace(-0.3, 0.3, 601), 1 - abs(lags) / 0.3), X) @ 1,
        both_sides(hat_area),
    ),
}


@pytest.mark.parametrize("name", IMAGES)
def test_image(name):
    vector, exact = IMAGES[name]
    image = oa.evaluate(vector)
    assert oa.norm(image - exact) <= 1e-9 * oa.norm(image)
    assert image(T) == pytest.approx(exact(T), abs=1e-8 * oa.norm(image))


@pytest.mark.parametrize("name", IMAGES)
def test_readings(name, backend):
    vector, exact = IMAGES[name]
    t = np.append(T, [0.5 + 1e-16, 0.5 - 1e-13, 0.5 + 1e-9])  # just beside an edge of a panel
    readings = oa.evaluate(oa.evaluation(X, t) @ vector, backend=backend)
    assert np.asarray(readings) == pytest.approx(exact(t), abs=1e-9 * np.abs(exact(t)).max())


def test_a_weakly_singular_equation(any_backend):
    u, K = oa.unknown(X), oa.volterra(lambda t, s: (t - s) ** -0.5, X)
    solution = oa.solve(oa.Eq(u + K @ u, 1), backend=any_backend, tol=1e-8)
    assert solution.x(T) == pytest.approx(special.erfcx(np.sqrt(np.pi * T)), abs=1e-8)


def test_the_logarithmic_kernel_under_chebyshevs_weight():
    Z = oa.L2(-1, 1, weight=lambda s: 1 / np.sqrt(1 - s**2))
    K = oa.integral(lambda t, s: -np.log(abs(t - s)) / np.pi, Z)
    values = oa.eig(K, 4).values
    assert values == pytest.approx([1, np.log(2), 1 / 2, 1 / 3], abs=1e-9)
    near_the_end = oa.evaluation(Z, 1 - np.geomspace(1e-10, 0.1, 10)) @ K @ 1
    assert np.asarray(oa.evaluate(near_the_end, tol=1e-8)) == pytest.approx(np.log(2), abs=1e-8)


def test_noisy_samples_against_an_independent_integral():
    lags = np.linspace(0, 0.5, 400)
    values = np.random.default_rng(0).random(400)
    found = oa.convolution((lags, values), X, oa.Points(T)) @ np.exp
    for t, value in zip(T, np.asarray(found), strict=True):
        edges = np.append(lags[lags < t], min(t, 0.5))
        nodes, weights = special.roots_sh_legendre(4)
        u = edges[:-1, None] + np.diff(edges)[:, None] * nodes
        exact = np.diff(edges) @ (np.interp(u, lags, values) * np.exp(t - u)) @ weights
        assert value == pytest.approx(exact, rel=1e-9)


def test_zero_over_zero_between_points():
    t = np.array([0, 0.3, 1.1, 0.3])
    K = oa.integral(lambda t, s: np.sin(t - s) / (t - s), oa.Points(t))
    assert oa.discretize(K).toarray() == pytest.approx(np.sinc((t[:, None] - t) / np.pi), abs=1e-12)


def test_abel_readings_need_a_penalty():
    x = np.linspace(-0.95, 0.95, 60)
    equation = oa.Eq(oa.abel(X, oa.Points(x)) @ oa.unknown(X), 4 / 3 * (1 - x**2) ** 1.5)
    with pytest.raises(oa.IllPosedError, match="penalty"):
        oa.solve(equation)
    found = oa.solve(equation, oa.Tikhonov(1e-10, penalty=oa.derivative(X, 2))).x
    assert found(T) == pytest.approx(1 - T**2, abs=2e-3)


HALF_LINE = oa.L2(0, np.inf)
CLOUD = oa.Points(np.random.default_rng(0).random((20_000, 2)))
SQUARE = oa.tensor(X, X)
x = oa.unknown(X)


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (
            lambda: oa.evaluate(oa.volterra(lambda t, s: 1 / (t - s), X) @ 1),
            oa.ConvergenceError,
            "diverges",
        ),
        (
            lambda: oa.norm(oa.integral(lambda t, s: abs(t - s) ** -1.5, X)),
            oa.ConvergenceError,
            "diverges",
        ),
        (
            lambda: oa.evaluate(oa.integral(lambda t, s: t / s, X) @ 1),
            oa.ConvergenceError,
            "diverges",
        ),
        (
            lambda: oa.evaluate(oa.integral(lambda t, s: 1 / math.fabs(t - s), X) @ 1),
            oa.ConvergenceError,
            "diverges",
        ),
        (lambda: oa.inner(X.vector(lambda s: 1 / (1 - s)), 1), oa.ConvergenceError, "diverges"),
        (lambda: oa.norm(X.vector(lambda s: s**-0.5)), oa.ConvergenceError, "diverges"),
        (
            lambda: oa.inner(HALF_LINE.vector(lambda s: 1 / (1 + s)), 1),
            oa.ConvergenceError,
            "diverges",
        ),
        (
            lambda: oa.norm(oa.multiplication(lambda s: 1 / s, X) @ 1),
            oa.ConvergenceError,
            "diverges",
        ),
        (lambda: oa.norm(HALF_LINE.vector(1)), oa.ConvergenceError, "diverges"),
        (lambda: oa.L2(0, 1, weight=lambda s: 1 / s), oa.SpaceError, "diverges"),
        (
            lambda: oa.eig(oa.covariance(lambda t, s: abs(t - s) < 0.3, X), 1),
            oa.PropertyError,
            "must be positive",
        ),
        (
            lambda: oa.evaluate(oa.covariance(lambda t, s: abs(t[0] - s[0]), CLOUD) @ 1),
            oa.PropertyError,
            "must be positive",
        ),
        (
            lambda: oa.eig(oa.covariance(lambda t, s: np.hypot(*(t - s)), SQUARE), 1),
            oa.PropertyError,
            "must be positive",
        ),
        (
            lambda: oa.solve(oa.Eq(x, 1 + np.pi**2 / 4 * oa.integral(np.minimum, X) @ x)),
            oa.IllPosedError,
            "singular",
        ),
        (lambda: oa.evaluate((1 - oa.integral(1, SQUARE)).inv @ 1), oa.IllPosedError, "singular"),
        (lambda: oa.evaluate(oa.abel(X).inv @ 1), oa.IllPosedError, "no bounded inverse"),
        (
            lambda: oa.evaluate(oa.integral(oa.kernels.gaussian(1), SQUARE).inv @ 1),
            oa.IllPosedError,
            "no bounded inverse",
        ),
    ],
)
def test_the_error_names_the_cause(call, error, cause, peak_memory):
    with pytest.raises(error, match=cause):
        call()
    assert peak_memory() < 300e6
