"""Infinite ends, distributions, singular weights and circles."""

import pickle

import numpy as np
import pytest
from scipy import special, stats

import opalg as oa

LINE, HALF = oa.L2(-np.inf, np.inf), oa.L2(0, np.inf)
CIRCLE = oa.L2(0, 2 * np.pi, periodic=True)
T = np.linspace(0.1, 6, 9)


@pytest.mark.parametrize(
    "dist",
    [
        stats.norm(1e4, 1e-2),
        stats.norm(0, 1e-6),
        stats.expon(scale=1e6),
        stats.gamma(0.3),
        stats.beta(0.5, 0.2),
        stats.beta(2.5, 1.5, loc=10, scale=3),
        stats.t(5),
        stats.lognorm(0.8),
        stats.laplace(2),
        stats.triang(0.3),
        stats.pareto(6),
        stats.weibull_min(0.7),
        stats.Normal(mu=2, sigma=3),
    ],
    ids=lambda dist: getattr(getattr(dist, "dist", None), "name", "new"),
)
def test_moments_of_a_distribution(dist):
    X = oa.L2(dist)
    variance = dist.var() if hasattr(dist, "var") else dist.variance()
    assert oa.norm(X.vector(1)) == pytest.approx(1, rel=1e-9)
    assert oa.norm(X.vector(lambda s: s - dist.mean())) ** 2 == pytest.approx(variance, rel=1e-8)


def test_distributions_are_equal_by_value():
    assert oa.L2(stats.gamma(2, scale=3)) == oa.L2(stats.gamma(a=2.0, loc=0, scale=3))
    assert oa.L2(stats.gamma(2)) != oa.L2(stats.gamma(3))
    assert pickle.loads(pickle.dumps(oa.L2(stats.norm()))) == oa.L2(stats.norm(0, 1))


@pytest.mark.parametrize(
    ("space", "f", "total"),
    [
        (LINE, lambda s: np.exp(-(s**2)), np.sqrt(np.pi)),
        (LINE, lambda s: np.exp(-((s - 1e5) ** 2)), np.sqrt(np.pi)),
        (LINE, stats.norm(300, 0.5).pdf, 1),
        (
            LINE,
            lambda s: np.exp(-((s + 40) ** 2)) + np.exp(-abs(s - 7) * 100),
            np.sqrt(np.pi) + 0.02,
        ),
        (LINE, lambda s: 1 / (1 + s**2), np.pi),
        (HALF, lambda s: s**2 * np.exp(-s * 1e6), 2e-18),
        (HALF, lambda s: np.exp(-s / 1e6) * np.cos(s / 1e5), 1e6 / 101),
        (oa.L2(-np.inf, -3), np.exp, np.exp(-3)),
        (oa.L2(1, np.inf, log=True), lambda s: 1 / s, 1),
        (oa.L2(stats.cauchy()), lambda s: 1 / (1 + s**2), 0.5),
        (oa.L2(0, np.inf, weight=lambda s: np.exp(-s)), np.sin, 0.5),
        (oa.L2(0, 1, weight=lambda s: -np.log(s)), lambda s: s, 0.25),
        (oa.L2(2, 3, weight=lambda s: (3 - s) ** -0.9), lambda s: 3 - s, 1 / 1.1),
    ],
)
def test_integral(space, f, total, backend):
    assert oa.inner(space.vector(f), 1, backend=backend) == pytest.approx(total, rel=1e-9, abs=0)


def test_laplace_transform():
    t = np.geomspace(1e-2, 1e3, 20)
    K = oa.integral(lambda t, s: np.exp(-t * s), HALF, oa.Points(t))
    assert np.asarray(K @ (lambda s: np.exp(-s))) == pytest.approx(1 / (1 + t), abs=1e-10)
    image = oa.integral(lambda t, s: np.exp(-t * s), HALF) @ (lambda s: np.exp(-s))
    assert image(t) == pytest.approx(1 / (1 + t), abs=1e-10)


def test_convolution_on_the_line():
    blurred = oa.convolution(stats.norm(3, 0.4).pdf, LINE) @ stats.norm(-1, 0.3).pdf
    assert blurred(T) == pytest.approx(stats.norm(2, 0.5).pdf(T), abs=1e-9)
    assert blurred(1e6) == 0
    assert oa.norm(blurred - stats.norm(2, 0.5).pdf) < 1e-9


def test_readings_far_apart_on_the_line():
    K = oa.integral(lambda t, s: np.exp(-((t - s - 900) ** 2)), LINE, oa.Points([4e4, 7e4, 3e4]))
    assert np.asarray(K @ 1) == pytest.approx(np.sqrt(np.pi), rel=1e-9)


def test_wiener_hopf_equation():
    u = oa.unknown(HALF)
    K = oa.convolution(lambda lag: np.exp(-abs(lag)), HALF)
    solution = oa.solve(oa.Eq(u + 1.5 * K @ u, lambda t: np.exp(-t)))
    assert solution.x(T) == pytest.approx(2 / 3 * np.exp(-2 * T), abs=1e-9)


def test_hermite_functions_on_the_line():
    K = oa.integral(lambda t, s: np.exp(-(t**2 + s**2) / 4 - (t - s) ** 2 / 2), LINE)
    exact = np.sqrt(2 * np.pi) * ((5**0.5 - 1) / 2) ** np.array([1, 3, 5])
    assert oa.eig(K, 3).values == pytest.approx(exact, rel=1e-10)


def test_values_are_right_where_the_weight_has_gone():
    image = oa.integral(lambda t, s: np.exp(t * s / 10), oa.L2(stats.norm())) @ 1
    t = np.array([0, 3, 9, 25])
    assert image(t) == pytest.approx(np.exp(t**2 / 200), rel=1e-8)
    with pytest.raises(oa.DataError, match="no value at 25"):
        oa.evaluate(image)(t)


def test_a_posterior_under_a_distribution():
    X = oa.L2(stats.norm())
    prior = oa.Gaussian(0, oa.covariance(oa.kernels.gaussian(1), X))
    post = oa.posterior(oa.Eq(oa.functional(1, X) @ oa.unknown(X), [1]), prior, noise_std=0.1)
    t = np.linspace(-3, 3, 7)
    cross, variance = np.exp(-(t**2) / 4) / np.sqrt(2), 1 / np.sqrt(3) + 0.01
    assert post.mean(t) == pytest.approx(cross / variance, abs=1e-5)
    assert post.std(t) == pytest.approx(np.sqrt(1 - cross**2 / variance), abs=1e-5)


def test_a_circle_wraps():
    f = CIRCLE.vector(lambda s: s * (2 * np.pi - s))
    assert f(T - 4 * np.pi) == pytest.approx(f(T))
    assert np.asarray(oa.evaluation(CIRCLE, T + 2 * np.pi) @ f) == pytest.approx(f(T))


def test_convolutions_on_a_circle(any_backend):
    n = np.array([0, 1, 1, 2, 2])
    kinked = oa.convolution(lambda u: np.exp(-abs(u)), CIRCLE)
    exact = 2 * (1 - (-1.0) ** n * np.exp(-np.pi)) / (1 + n**2)
    assert oa.eig(kinked, 5, backend=any_backend).values == pytest.approx(exact, rel=1e-10)
    layer = oa.convolution(lambda u: -np.log(abs(2 * np.sin(u / 2))) / np.pi, CIRCLE)
    assert oa.eig(layer, 4, backend=any_backend).values == pytest.approx(1 / n[1:], rel=1e-9)
    delay = oa.convolution(([4, 5], [1, 1]), CIRCLE)
    image = oa.evaluate(delay @ np.cos, backend=any_backend)
    assert image(T) == pytest.approx(np.sin(T - 4) - np.sin(T - 5), abs=1e-10)


def test_a_function_that_jumps_where_the_circle_closes(any_backend):
    K = oa.convolution(np.cos, CIRCLE)
    image = oa.evaluate((1 + K) @ (lambda s: s), backend=any_backend)
    assert image(T) == pytest.approx(T - 2 * np.pi * np.sin(T), abs=1e-8)


def test_calculus_on_a_circle(any_backend):
    n = np.array([0, 1, 1, 2, 2])
    scale = oa.eig(oa.hilbert_scale(CIRCLE) ** -2, 5, backend=any_backend)
    assert scale.values == pytest.approx(1 / (1 + n**2), rel=1e-10)
    D, wave = oa.derivative(CIRCLE), oa.evaluate(CIRCLE.vector(np.sin), backend=any_backend)
    assert oa.evaluate(D @ wave, backend=any_backend, tol=1e-7)(T) == pytest.approx(
        np.cos(T), abs=1e-6
    )
    for order in (1, 2):
        smooth = oa.Tikhonov(0.5, penalty=oa.derivative(CIRCLE, order))
        equation = oa.Eq(oa.unknown(CIRCLE), lambda t: 1 + np.sin(2 * t))
        found = oa.solve(equation, smooth, backend=any_backend, tol=1e-8).x
        assert found(T) == pytest.approx(1 + np.sin(2 * T) / (1 + 4**order / 2), abs=1e-7)


def test_built_in_covariances_are_periodic_on_a_circle():
    values = oa.eig(oa.covariance(oa.kernels.gaussian(0.5), CIRCLE), 3).values
    assert values == pytest.approx(2 * np.pi * special.ive([0, 1, 1], 4), rel=1e-10)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: oa.L2(stats.poisson(3)), "Points"),
        (lambda: oa.L2(stats.gamma), "parameters"),
        (lambda: oa.L2(stats.norm(0, -1)), "valid"),
        (lambda: oa.L2(1), "two ends"),
        (lambda: oa.L2(0, np.inf, periodic=True), "finite ends"),
        (lambda: oa.L2(np.inf, np.inf), "empty"),
    ],
)
def test_a_malformed_space(make, message):
    with pytest.raises(oa.SpaceError, match=message):
        make()
