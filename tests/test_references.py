"""Closed forms and published values, and the honesty of `.error` on each."""

from functools import partial
from itertools import pairwise

import numpy as np
import pytest
import scipy

import opalg as oa

UNIT = oa.L2(0, 1)
NORMAL = oa.L2(scipy.stats.norm())
ROUNDING = 1e-14
k = np.arange(1, 21)


def exponential_eigenvalues():
    frequencies = [
        scipy.optimize.brentq(
            lambda w, j=j: w - j * np.pi - 2 * np.arctan2(1, w), 0, 100, xtol=1e-15
        )
        for j in k - 1
    ]
    return 2 / (1 + np.square(frequencies))


def mehler(rho, t, s):
    exponent = -(rho**2 * (t**2 + s**2) - 2 * rho * t * s) / (2 * (1 - rho**2))
    return np.exp(exponent) / np.sqrt(1 - rho**2)


SPECTRA = {
    "motion": (oa.eig, oa.integral(np.minimum, UNIT), 1 / ((k - 0.5) * np.pi) ** 2),
    "bridge": (
        oa.eig,
        oa.integral(lambda t, s: np.minimum(t, s) - t * s, UNIT),
        1 / (k * np.pi) ** 2,
    ),
    "volterra": (oa.svd, oa.volterra(1, UNIT), 1 / ((k - 0.5) * np.pi)),
    "exponential": (
        oa.eig,
        oa.integral(lambda t, s: np.exp(-abs(t - s)), UNIT),
        exponential_eigenvalues(),
    ),
    "deriv2": (
        oa.eig,
        oa.integral(lambda t, s: t * s - np.minimum(t, s), UNIT),
        -1 / (k * np.pi) ** 2,
    ),
    "gaussian measure": (
        oa.eig,
        oa.integral(lambda t, s: np.exp(-((t - s) ** 2) / 2), NORMAL),
        ((5**0.5 - 1) / 2) ** (2 * k - 1),
    ),
    "mehler": (oa.eig, oa.integral(partial(mehler, 0.6), NORMAL), 0.6 ** (k - 1.0)),
    "close mehler": (oa.eig, oa.integral(partial(mehler, -0.9), NORMAL), (-0.9) ** (k - 1.0)),
    "prolate": (
        oa.eig,
        oa.integral(lambda t, s: np.sin(t - s) / (np.pi * (t - s)), oa.L2(-1, 1)),
        np.array([0.57258178063789512, 0.062791274149803334]),
    ),
}


@pytest.mark.parametrize(("count", "tol"), [(1, None), (3, 1e-5), (20, None)])
@pytest.mark.parametrize("name", SPECTRA)
def test_spectrum(name, tol, count, any_backend):
    decompose, operator, exact = SPECTRA[name]
    exact = exact[:count]
    result = decompose(operator, len(exact), backend=any_backend, tol=tol)
    error = np.abs(result.values - exact).max() / abs(exact[0])
    assert max(error, result.error) <= (tol or 1e-10)
    assert error <= 10 * max(result.error, ROUNDING)


def test_the_roots_above_give_the_tabulated_eigenvalues():
    tabulated = [0.738810809416, 0.138003775354, 0.045088487290]
    assert exponential_eigenvalues()[:3] == pytest.approx(tabulated, abs=1e-12)


def test_vectors(backend):
    t = np.linspace(0, 1, 9)
    eigen = oa.eig(oa.integral(np.minimum, UNIT), 3, backend=backend)
    for j, vector in enumerate(eigen.vectors):
        exact = np.sqrt(2) * np.sin((j + 0.5) * np.pi * t)
        assert vector(t) * np.sign(vector(0.1)) == pytest.approx(exact, abs=1e-9)
    V = 1j * oa.volterra(1, UNIT)
    singular = oa.svd(V, 2, backend=backend)
    for value, left, right in zip(singular.values, singular.left, singular.right, strict=True):
        assert (V @ right)(t) == pytest.approx(value * left(t), abs=1e-9)


HALF = oa.L2(-np.pi / 2, np.pi / 2)
CLASSIC = {
    "shaw": (
        lambda t, s: (np.cos(t) + np.cos(s)) ** 2 * np.sinc(np.sin(t) + np.sin(s)) ** 2,
        (HALF, HALF),
        [2.993303449, 1.856733703],
    ),
    "baart": (
        lambda t, s: np.exp(t * np.cos(s)),
        (oa.L2(0, np.pi), oa.L2(0, np.pi / 2)),
        [3.228680937, 0.6313658707],
    ),
    "foxgood": (lambda t, s: np.sqrt(t**2 + s**2), (UNIT, UNIT), [0.8108444167, 0.09567213578]),
    "gravity": (
        lambda t, s: 0.25 * (0.0625 + (t - s) ** 2) ** -1.5,
        (UNIT, UNIT),
        [6.459195624, 4.132768391],
    ),
}


@pytest.mark.parametrize("name", CLASSIC)
def test_classic_singular_values(name, any_backend):
    kernel, (X, Y), tabulated = CLASSIC[name]
    result = oa.svd(oa.integral(kernel, X, Y), 2, backend=any_backend)
    assert result.values == pytest.approx(tabulated, rel=3e-10)  # ten digits are given

    # A Gauss rule graded towards foxgood's corner gives the digits beyond those.
    nodes, weights = np.polynomial.legendre.leggauss(24)
    edges = np.concatenate([[0], 2.0 ** np.arange(-12, -2), np.linspace(0.25, 1, 7)])
    u = (edges[:-1, None] + np.diff(edges)[:, None] * (nodes + 1) / 2).ravel()
    root = np.sqrt(np.outer(np.diff(edges), weights / 2).ravel())
    table = kernel(Y.a + (Y.b - Y.a) * u[:, None], X.a + (X.b - X.a) * u)
    exact = np.linalg.svdvals(root[:, None] * table * root)[:2] * np.sqrt((X.b - X.a) * (Y.b - Y.a))
    assert np.abs(result.values - exact).max() / exact[0] <= 10 * max(result.error, ROUNDING)


def bump(u):
    return np.where(np.abs(u) < 3, 1 + np.cos(np.pi * u / 3), 0)


def test_phillips(any_backend):
    result = oa.svd(oa.convolution(bump, oa.L2(-6, 6)), 2, backend=any_backend)
    assert result.values == pytest.approx([5.802945, 5.244102], abs=5e-7)

    # Nyström's method on a grid that holds the kinks errs like h⁴, h⁶, …
    def midpoint_rule(n):
        return (
            np.linalg.eigvalsh(scipy.linalg.toeplitz(bump(np.arange(n) * 12 / n)))[::-1][:2]
            * 12
            / n
        )

    values = [midpoint_rule(n) for n in (120, 240, 480, 960)]
    for order in (2, 4, 6):
        values = [(2**order * b - a) / (2**order - 1) for a, b in pairwise(values)]
    assert result.values == pytest.approx(values[0], rel=1e-10)


def test_heat(any_backend):
    def flux(u):
        return u**-1.5 * np.exp(-1 / (4 * u)) / (2 * np.sqrt(np.pi))

    K, t = oa.volterra(lambda t, s: flux(t - s), UNIT), np.linspace(0.01, 1, 30)
    image = oa.evaluate(K @ 1, backend=any_backend)
    assert image(t) == pytest.approx(scipy.special.erfc(1 / (2 * np.sqrt(t))), abs=1e-10)

    # The kernel is smooth across the diagonal, so one Gauss rule is enough.
    nodes, weights = scipy.special.roots_sh_legendre(500)
    lags = nodes[:, None] - nodes
    table = np.where(lags > 0, flux(np.abs(lags) + 1e-9 * (lags <= 0)), 0)
    exact = np.linalg.svdvals(np.sqrt(np.outer(weights, weights)) * table)[:2]
    assert oa.svd(K, 2, backend=any_backend).values == pytest.approx(exact, rel=1e-9)


DETERMINANTS = {
    "bridge": (lambda t, s: np.minimum(t, s) - t * s, UNIT, np.sin(1)),
    "sine": (lambda t, s: np.sinc(t - s), oa.L2(0, 0.1), 0.9000272717982592),
    "airy": (
        lambda t, s: scipy.special.airy((t + s) / 2)[0] / 2,
        oa.L2(0, np.inf),
        0.8319080662029523,
    ),
}


@pytest.mark.parametrize("name", DETERMINANTS)
def test_determinant(name, any_backend):
    kernel, X, exact = DETERMINANTS[name]
    assert oa.det(1 - oa.integral(kernel, X), backend=any_backend) == pytest.approx(
        exact, rel=1e-10
    )


def test_trace(any_backend):
    assert oa.trace(oa.integral(np.minimum, UNIT), backend=any_backend) == pytest.approx(0.5, 1e-13)


def test_half_integral(any_backend):
    image = oa.evaluate(oa.volterra(lambda t, s: (t - s) ** -0.5, UNIT) @ 1, backend=any_backend)
    t = np.linspace(0.01, 1, 30)
    assert image(t) == pytest.approx(2 * np.sqrt(t), rel=1e-9)
    assert oa.norm(image - (lambda t: 2 * np.sqrt(t))) < 1e-9


@pytest.mark.parametrize(
    ("b", "gamma", "exact"),
    [(0.5, 0.3, [30.203284, 32.438079, 34.845924]), (0.9, 2, [22.242989, 33.097068, 49.413943])],
)
def test_lucas_tree(b, gamma, exact, any_backend):
    """In y = log Y, under its stationary law."""
    spread = 0.1 / np.sqrt(1 - b**2)
    X = oa.L2(scipy.stats.norm(0, spread))

    def discounted(y, z):
        return 0.97 * np.exp(gamma * (y - z)) * mehler(b, y / spread, z / spread)

    K, p = oa.integral(discounted, X), oa.unknown(X)
    price = oa.solve(oa.Eq(p, K @ (p + np.exp)), backend=any_backend).x
    assert price(np.log([0.8, 1, 1.25])) == pytest.approx(exact, abs=5e-7)


def test_burnside(any_backend):
    mean, rho = 0.0179, -0.139
    spread = 0.0348 / np.sqrt(1 - rho**2)
    X = oa.L2(scipy.stats.norm(mean, spread))

    def discounted(x, z):
        return 0.95 * np.exp(-1.5 * z) * mehler(rho, (x - mean) / spread, (z - mean) / spread)

    K, v = oa.integral(discounted, X), oa.unknown(X)
    ratio = oa.solve(oa.Eq(v, K @ (1 + v)), backend=any_backend).x
    assert ratio(mean) == pytest.approx(12.481236582, abs=2e-9)


@pytest.mark.parametrize(("sign", "centre"), [(1, 0.657411533787), (-1, 1.919031993127)])
def test_love_equation(sign, centre, any_backend):
    def kernel(t, s):
        return sign / np.pi / (1 + (t - s) ** 2)

    X = oa.L2(-1, 1)
    f = oa.unknown(X)
    solution = oa.solve(oa.Eq(f + oa.integral(kernel, X) @ f, 1), backend=any_backend)
    assert solution.alpha == 0
    assert solution.x(0) == pytest.approx(centre, abs=1e-10)

    s, w = np.polynomial.legendre.leggauss(60)
    exact = np.linalg.solve(np.eye(60) + kernel(s[:, None], s) * w, np.ones(60))
    error = np.sqrt(w @ (solution.x(s) - exact) ** 2 / (w @ exact**2))
    assert error <= 10 * max(solution.error, ROUNDING)


def test_close_discs_where_64_gauss_nodes_fail(any_backend):
    gap, X = 0.0283, oa.L2(-1, 1)
    g = oa.unknown(X)
    K = oa.integral(lambda t, s: 1 / (gap**2 + (t - s) ** 2), X)
    solution = oa.solve(oa.Eq(2 * np.pi * g - 2 * gap * K @ g, 1), backend=any_backend)
    assert gap / oa.inner(solution.x, 1) == pytest.approx(0.00302367295, abs=1e-11)


def test_volterra_equation(any_backend):
    u = oa.unknown(UNIT)
    equation = oa.Eq(u, 1 + oa.volterra(lambda t, s: np.exp(s - t), UNIT) @ u)
    assert oa.norm(oa.solve(equation, backend=any_backend).x - (lambda t: 1 + t)) < 1e-13


def test_parabola_posterior(any_backend):
    def bell(t, s):
        return np.exp(-((t - s) ** 2))

    equation = oa.Eq(
        oa.integral(np.minimum, UNIT) @ oa.unknown(UNIT),
        lambda t: t / 2 - t**3 / 2 + t**4 / 4 + 0.01 * np.sin(3 * t),
    )
    post = oa.posterior(
        equation,
        oa.Gaussian(lambda s: 2.8 * s * (1 - s), 2 * oa.covariance(bell, UNIT)),
        noise_cov=oa.covariance(bell, UNIT) / 1000,
        scheme=oa.Tikhonov(2e-3),
        backend=any_backend,
        tol=1e-10,
    )
    t = [0.1, 0.5, 0.9]
    mean = [0.3156096468667, 0.7601424564419, 0.2905953802333]
    std = [0.8465405925516, 0.3058666632186, 0.4623583267014]
    error = max(np.abs(post.mean(t) - mean).max(), np.abs(post.std(t) - std).max())
    assert error <= 1e-9
    assert error <= 10 * max(post.error, 1e-13)  # thirteen decimals are given
    assert post.alpha == 2e-3
