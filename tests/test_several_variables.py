"""Tensor products of intervals and of points."""

import math

import matplotlib.pyplot as plt
import numpy as np
import pytest
import scipy
from scipy import special, stats

import opalg as oa

UNIT, WIDE = oa.L2(0, 1), oa.L2(-1, 1)
SQUARE, CUBE, FIELD = oa.tensor(UNIT, UNIT), oa.tensor(UNIT, UNIT, UNIT), oa.tensor(WIDE, WIDE)
P = np.random.default_rng(0).random((7, 3))
X, Y, Z = P.T


def test_functions_of_several_variables():
    space = oa.tensor(UNIT, oa.L2(0, 2, weight=lambda s: s))
    f = space.vector(lambda t: np.exp(t[0] * t[1]))
    assert f(P[:, :2]) == pytest.approx(np.exp(X * Y))
    assert f([0.5, 2]) == pytest.approx(np.e)
    assert oa.inner(f, 1) == pytest.approx(np.exp(2) - 3, rel=1e-12)
    assert oa.evaluate(f)(P[:, :2]) == pytest.approx(np.exp(X * Y), rel=1e-10)
    assert oa.norm(CUBE.vector(lambda t: t[0] + t[1] * t[2])) ** 2 == pytest.approx(25 / 36)
    with pytest.raises(oa.DataError, match="row of 2 numbers"):
        f(X)


def test_a_narrow_bump_and_a_kink_are_found():
    def f(t):
        return abs(t[1] - 0.3) + 1e3 * np.exp(-((t[0] - 0.71) ** 2 + (t[1] - 0.62) ** 2) / 1e-5)

    assert oa.inner(SQUARE.vector(f), 1) == pytest.approx(0.29 + np.pi / 100, rel=1e-10)


def test_products_of_distributions():
    space = oa.tensor(oa.L2(stats.norm()), oa.L2(stats.expon()))
    assert oa.inner(space.vector(lambda t: np.cos(t[0] + t[1])), 1) == pytest.approx(
        np.exp(-0.5) / 2
    )


def test_the_brownian_sheet(any_backend):
    K = oa.covariance(lambda t, s: np.minimum(t[0], s[0]) * np.minimum(t[1], s[1]), SQUARE)
    found = oa.eig(K, 4, backend=any_backend)
    assert found.values == pytest.approx(16 / np.pi**4 / np.array([1, 9, 9, 25]), rel=1e-10)
    exact = 2 * np.sin(np.pi * X / 2) * np.sin(np.pi * Y / 2)
    assert np.abs(found.vectors[0](P[:, :2])) == pytest.approx(exact, abs=1e-5)


def test_a_gaussian_blur_in_three_dimensions():
    def along(t):
        return 0.2 * np.sqrt(2 * np.pi) * (special.ndtr(t / 0.2) - special.ndtr((t - 1) / 0.2))

    K, exact = oa.integral(oa.kernels.gaussian(0.2), CUBE), along(P).prod(axis=1)
    assert (K @ 1)(P) == pytest.approx(exact, rel=1e-9)
    assert np.asarray(oa.evaluation(CUBE, P) @ K @ 1) == pytest.approx(exact, rel=1e-9)
    at_points = oa.integral(oa.kernels.gaussian(0.2), CUBE, oa.Points(P))
    assert np.asarray(at_points @ 1) == pytest.approx(exact, rel=1e-9)


def test_a_kernel_that_does_not_separate(any_backend):
    K, u = oa.integral(lambda t, s: t[0] * s[1] + t[1] * s[0], SQUARE), oa.unknown(SQUARE)
    assert oa.eig(K, 2, backend=any_backend).values == pytest.approx([7 / 12, -1 / 12], rel=1e-10)
    solution = oa.solve(oa.Eq(u, 1 + K @ u), backend=any_backend)
    assert solution.x(P[:, :2]) == pytest.approx(1 + 1.2 * (X + Y), rel=1e-10)


@pytest.mark.parametrize(
    ("g", "space", "mean"),
    [
        (lambda u: np.hypot(*u), SQUARE, (2 + 2**0.5 + 5 * np.arcsinh(1)) / 15),
        (lambda u: 1 / np.hypot(*u), SQUARE, 4 * (np.arcsinh(1) + (1 - 2**0.5) / 3)),
        (lambda u: np.sqrt(u[0] ** 2 + u[1] ** 2 + u[2] ** 2), CUBE, 0.66170718226717623),
    ],
    ids=["distance", "potential", "Robbins's constant"],
)
def test_the_mean_of_a_function_of_the_distance(g, space, mean):
    assert oa.inner(oa.convolution(g, space) @ 1, 1) == pytest.approx(mean, rel=1e-9)


def test_an_isotropic_covariance_with_a_kink():
    """The midpoint rule errs like h², h³, h⁴, …"""

    def midpoint_rule(n):
        t = np.indices((n, n)).reshape(2, -1).T / n
        table = np.exp(-scipy.spatial.distance.cdist(t, t)) / n**2
        return scipy.sparse.linalg.eigsh(table, 1)[0][0]

    sizes = np.array([10, 14, 20, 28, 36, 44])
    design = (10 / sizes[:, None]) ** np.array([0, 2, 3, 4, 5, 6])
    exact = np.linalg.solve(design, list(map(midpoint_rule, sizes)))[0]
    found = oa.eig(oa.covariance(oa.kernels.exponential(1), SQUARE), 3)
    assert found.values[0] == pytest.approx(exact, rel=1e-9)
    assert found.values[1] == pytest.approx(found.values[2], rel=1e-10)


def test_a_periodic_blur_of_an_image(any_backend):
    torus = oa.tensor(*[oa.L2(0, 2 * np.pi, periodic=True)] * 2)
    K = oa.convolution(lambda u: 1 + np.cos(u[0] + 2 * u[1]), torus)
    image = oa.evaluate(K @ (lambda t: np.sin(t[0] + 2 * t[1])), backend=any_backend)
    assert image(6 * P[:, :2]) == pytest.approx(2 * np.pi**2 * np.sin(6 * X + 12 * Y), abs=1e-8)


def test_gradient():
    slopes = oa.evaluate(oa.gradient(SQUARE) @ (lambda t: np.sin(t[0] * t[1])), tol=1e-8)
    assert slopes[0](P[:, :2]) == pytest.approx(Y * np.cos(X * Y), abs=1e-7)
    assert slopes[1](P[:, :2]) == pytest.approx(X * np.cos(X * Y), abs=1e-7)
    pixels = oa.tensor(oa.Points([0, 3, 1]), oa.Points([0, 2]))
    down, across = oa.evaluate(oa.gradient(pixels) @ (lambda t: t[0] ** 2 + 5 * t[1]))
    assert np.asarray(down) == pytest.approx(np.array([[1, 1], [4, 4]]))
    assert np.asarray(across) == pytest.approx(np.full((3, 1), 5))


def test_a_gradient_penalty(any_backend):
    def wave(t):
        return np.cos(np.pi * t[0]) * np.cos(2 * np.pi * t[1])

    equation = oa.Eq(oa.unknown(SQUARE), lambda t: 2 + wave(t))
    scheme = oa.Tikhonov(0.1, penalty=oa.gradient(SQUARE))
    found = oa.solve(equation, scheme, backend=any_backend).x
    assert found(P[:, :2]) == pytest.approx(2 + wave(P.T) / (1 + np.pi**2 / 2), abs=1e-4)


ANGLES, OFFSETS = np.array([0, 0.4, np.pi / 4, np.pi / 2, 2, 4]), np.linspace(-1.5, 1.5, 14)
SHIFTED = OFFSETS - (0.2 * np.cos(ANGLES) - 0.1 * np.sin(ANGLES))[:, None]


def blob(t):
    return np.exp(-((t[0] - 0.2) ** 2 + (t[1] + 0.1) ** 2) / 0.02)


def test_radon_transform():
    R, exact = (
        oa.radon(FIELD, ANGLES, OFFSETS),
        np.sqrt(0.02 * np.pi) * np.exp(-(SHIFTED**2) / 0.02),
    )
    assert np.asarray(R @ blob) == pytest.approx(exact, abs=1e-10)
    assert np.asarray(R @ oa.evaluate(FIELD.vector(blob))) == pytest.approx(exact, abs=1e-10)
    disc = R @ (lambda t: (t[0] - 0.2) ** 2 + (t[1] + 0.1) ** 2 < 0.25)
    assert np.asarray(disc) == pytest.approx(2 * np.sqrt((0.25 - SHIFTED**2).clip(0)), abs=1e-9)
    pixels = oa.tensor(oa.Points(np.linspace(-1, 1, 301), 0.3), oa.Points(np.linspace(1, -1, 240)))
    assert np.asarray(oa.radon(pixels, ANGLES, OFFSETS) @ blob) == pytest.approx(exact, abs=3e-4)


@pytest.mark.parametrize(
    "space", [FIELD, oa.tensor(oa.Points(np.linspace(-1, 1, 9), 2), oa.Points(np.arange(-2, 3)))]
)
@pytest.mark.parametrize("count", [14, 400])
def test_the_adjoint_of_radon(space, count):
    R = oa.discretize(oa.radon(space, ANGLES, np.linspace(-1.5, 1.5, count)), oa.Kernel(size=12))
    rng = np.random.default_rng(0)
    f, g = rng.normal(size=R.shape[1]), rng.normal(size=R.shape[0])
    assert (R @ f) @ g == pytest.approx(f @ (R.H @ g), rel=1e-12)


def test_readings_in_two_dimensions_that_nothing_controls():
    u = oa.unknown(FIELD)
    with pytest.raises(oa.IllPosedError, match="gradient"):
        oa.solve(oa.Eq(oa.radon(FIELD, ANGLES, OFFSETS) @ u, 1), oa.Tikhonov(1))
    with pytest.raises(oa.IllPosedError, match="size"):
        oa.solve(
            oa.Eq(oa.evaluation(FIELD, P[:, :2]) @ u, X), oa.Tikhonov(penalty=oa.gradient(FIELD))
        )


def test_untraced_kernels_give_the_same_spectra():
    sheet = oa.integral(lambda t, s: min(t[0], s[0]) * min(t[1], s[1]), SQUARE)
    assert oa.norm(sheet) == pytest.approx(16 / np.pi**4, rel=1e-10)
    plain = oa.integral(lambda t, s: math.exp(-math.hypot(*(t - s))), SQUARE)
    traced = oa.integral(oa.kernels.exponential(1), SQUARE)
    assert oa.norm(plain) == pytest.approx(oa.norm(traced), rel=1e-9)


def test_an_image_is_plotted_with_its_first_axis_across():
    wide = oa.tensor(oa.L2(0, 4), UNIT)
    ax = oa.solve(oa.Eq(oa.unknown(wide), lambda t: t[0])).plot()
    shown = ax.collections[0].get_array()
    assert ax.get_xlim() == pytest.approx((0, 4), abs=0.01)
    assert (shown[0, -1], shown[-1, 0]) == pytest.approx((4, 0), abs=1e-9)
    plt.close("all")


def test_the_default_penalty_for_line_integrals_is_the_gradient():
    R = oa.radon(FIELD, ANGLES, OFFSETS)
    equation, backend = oa.Eq(R @ oa.unknown(FIELD), np.asarray(R @ blob)), oa.Spectral(size=12)
    (found,) = oa.solve(equation, backend=backend).path([0.1])
    exact = oa.solve(equation, oa.Tikhonov(0.1, penalty=oa.gradient(FIELD)), backend=backend)
    assert found.x(P[:, :2]) == pytest.approx(exact.x(P[:, :2]))


def test_a_measured_blur_of_a_function():
    K = oa.convolution((([0, 0.1], [-0.2, 0, 0.2]), [[0, 1, 0], [0, 1, 0]]), SQUARE)
    assert (K @ 1)([[0.5, 0.5], [0.05, 0]]) == pytest.approx([0.02, 0.005], rel=1e-10)
