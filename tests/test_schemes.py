"""Each scheme against its definition, carried out in NumPy."""

import numpy as np
import pytest
import scipy

import opalg as oa

X = oa.L2(0, 1)
x = oa.unknown(X)
T = np.linspace(0, 1, 25)
Y = np.sin(4 * T) + np.random.default_rng(0).normal(0, 0.02, 25)
AT = np.linspace(0.03, 0.97, 9)


def blur(t, s):
    return np.exp(-8 * (t - s) ** 2)


EQUATION = oa.Eq(oa.convolution(lambda u: blur(u, 0), X, oa.Points(T)) @ x, Y)


def rule(low, high, order=60):
    nodes, weights = scipy.special.roots_sh_legendre(order)
    return low + (high - low) * nodes, (high - low) * weights


def smoothed(green, u):
    """∫ green(u, s) blur(T, s) ds for each u, split where the Green's function has its kink."""
    halves = [(rule(0, at), rule(at, 1)) for at in u]
    rows = [
        sum(w * green(at, s) @ blur(T, s[:, None]) for s, w in own)
        for at, own in zip(u, halves, strict=True)
    ]
    return np.array(rows)


# Each penalty B, with the kernel of the inverse of B*B, and the functions that B takes to 0.
PENALTIES = {
    "none": (None, None, []),
    "scale": (
        oa.hilbert_scale(X),
        lambda t, s: np.cosh(np.minimum(t, s)) * np.cosh(1 - np.maximum(t, s)) / np.sinh(1),
        [],
    ),
    "covariance": (
        oa.covariance(oa.kernels.exponential(0.5), X) ** -0.5,
        oa.kernels.exponential(0.5),
        [],
    ),
    "slope": (oa.derivative(X), np.minimum, [np.ones_like]),
    "curvature": (
        oa.derivative(X, 2),
        lambda t, s: np.minimum(t, s) ** 2 * (3 * np.maximum(t, s) - np.minimum(t, s)) / 6,
        [np.ones_like, np.positive],
    ),
}


def iterated(G, y, alpha):
    c = np.zeros(len(y))
    for _ in range(3):
        c += np.linalg.solve(G + alpha * np.eye(len(y)), y - G @ c)
    return c


def truncated(G, y, alpha):
    values, vectors = np.linalg.eigh(G)
    kept = vectors[:, values >= alpha]
    return kept @ (y @ kept / values[values >= alpha])


def descended(G, y, steps):
    c, length = np.zeros(len(y)), 1 / np.linalg.norm(G, 2)
    for _ in range(steps):
        c += length * (y - G @ c)
    return c


def in_krylov_space(G, y, steps):
    space = np.linalg.qr(np.column_stack([np.linalg.matrix_power(G, j) @ y for j in range(steps)]))[
        0
    ]
    return space @ np.linalg.lstsq(G @ space, y)[0]


class Showalter(oa.Scheme):
    def filter(self, lam, alpha):
        return -np.expm1(-lam / alpha) / lam


def flowed(G, y, alpha):
    system = np.block([[-G, y[:, None]], [np.zeros((1, len(y) + 1))]])
    return scipy.linalg.expm(system / alpha)[:-1, -1]


# The scheme, its parameter, and the c for which the solution is T*c, from G = TT*.
SCHEMES = {
    "Tikhonov": (oa.Tikhonov, 1e-4, lambda G, y, a: np.linalg.solve(G + a * np.eye(len(y)), y)),
    "iterated": (lambda a, **own: oa.IteratedTikhonov(a, 3, **own), 1e-3, iterated),
    "cut-off": (oa.Cutoff, 1e-4, truncated),
    "Landweber": (oa.Landweber, 200, descended),
    "CG": (oa.ConjugateGradient, 3, in_krylov_space),
    "a user's": (Showalter, 1e-3, flowed),
}


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("scheme", SCHEMES)
def test_scheme_and_penalty(scheme, penalty, any_backend):
    (make, parameter, dual), (B, green, null) = SCHEMES[scheme], PENALTIES[penalty]
    s, w = rule(0, 1)
    sections = (lambda u: smoothed(green, u)) if green else (lambda u: blur(T, u[:, None]))
    rows = blur(T[:, None], s) * w
    G, free = rows @ sections(s), rows @ np.reshape([f(s) for f in null], (-1, len(s))).T
    rest = scipy.linalg.null_space(free.T) if null else np.eye(len(T))
    c = rest @ dual(rest.T @ G @ rest, rest.T @ Y, parameter)
    beta = np.linalg.lstsq(free, Y - G @ c)[0]
    exact = sections(AT) @ c + sum(b * f(AT) for b, f in zip(beta, null, strict=True))
    found = oa.solve(EQUATION, make(parameter, penalty=B), backend=any_backend, tol=1e-7).x
    assert found(AT) == pytest.approx(exact, abs=1e-6 * np.abs(exact).max())


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_matrix_as_the_penalty(scheme):
    (make, parameter, dual), rng = SCHEMES[scheme], np.random.default_rng(0)
    A, B = blur(T[:, None], T[::2]), rng.normal(size=(15, 13))
    green = np.linalg.inv(B.T @ B)
    found = oa.solve(
        oa.Eq(oa.matrix(A) @ oa.unknown(oa.Euclidean(13)), Y), make(parameter, penalty=oa.matrix(B))
    )
    assert np.asarray(found.x) == pytest.approx(
        green @ A.T @ dual(A @ green @ A.T, Y, parameter), rel=1e-6
    )


@pytest.mark.parametrize("scheme", SCHEMES)
def test_the_size_of_a_backend_is_immaterial(scheme):
    make = SCHEMES[scheme][0]
    sizes = oa.Spectral(size=40), oa.Kernel(size=100), oa.Splines(size=150), oa.Fourier(size=64)
    exact = oa.solve(EQUATION, make(None)).x(AT)
    for backend in sizes:
        assert oa.solve(EQUATION, make(None), backend=backend).x(AT) == pytest.approx(
            exact, abs=1e-4
        )


@pytest.mark.parametrize("scheme", [name for name in SCHEMES if name != "CG"])
def test_a_linear_scheme_is_an_operator(scheme):
    make, parameter, dual = SCHEMES[scheme]
    A = blur(T[:, None], T[::2])
    assert np.asarray(make(parameter)(oa.matrix(A)) @ Y) == pytest.approx(
        A.T @ dual(A @ A.T, Y, parameter), rel=1e-6
    )


def test_steps_are_counted_exactly():
    A = oa.matrix(np.diag([1, 0.5]))
    equation = oa.Eq(A @ oa.unknown(A.domain), [1, 1])
    found = oa.solve(equation, oa.Landweber(2, step=1))
    assert (*found.x, found.alpha, found.steps) == pytest.approx((1, 0.875, 0.5, 2))
    k = oa.scalar("k", positive=True)
    assert list(oa.Landweber(k, 1)(A).subs({k: 2}) @ [1, 1]) == pytest.approx([1, 0.875])
    assert list(oa.solve(equation, oa.ConjugateGradient(1)).x) == pytest.approx([20 / 17, 10 / 17])
    assert list(oa.solve(equation, oa.Cutoff(0.25)).x) == pytest.approx([1, 2])


@pytest.mark.parametrize("c", [0, 1e-6, 1e6])
@pytest.mark.parametrize(
    "scheme", [None, oa.ConjugateGradient(2), oa.ConjugateGradient(50), oa.Landweber(500)]
)
def test_no_tolerance_is_absolute(scheme, c):
    A = oa.matrix(np.diag([4, 9]))
    found = oa.solve(oa.Eq(A @ oa.unknown(A.domain), [4 * c, 9 * c]), scheme).x
    assert list(found) == pytest.approx([c, c], rel=1e-12, abs=0)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: oa.Landweber(2.5), "whole number"),
        (lambda: oa.IteratedTikhonov(1, order=0), "at least 1"),
        (lambda: oa.Cutoff(-1), "negative"),
        (lambda: oa.Tikhonov(oa.GCV), r"write GCV\(\)"),
        (lambda: oa.solve(EQUATION, oa.GCV()), "inside a scheme"),
        (lambda: oa.solve(EQUATION, oa.Landweber(5, step=10)), "diverges"),
        (lambda: oa.ConjugateGradient(3)(oa.identity(X)), "not linear"),
        (lambda: oa.solve(EQUATION, oa.Cutoff(), bounds=(0, 1)), "bounds need Tikhonov"),
    ],
)
def test_a_scheme_that_cannot_be(make, message):
    with pytest.raises(ValueError, match=message) as caught:
        make()
    assert isinstance(caught.value, oa.OpalgError)


def slope(smoothness, scheme, penalty=0):
    """That of the squared error at the best α, against the squared norm δ² of the noise.

    K has the singular values 1/k, x = (K*K)^(smoothness/2) w for a w that is only just
    square-summable, and the noise is the worst of its norm.
    """
    k = np.geomspace(1, 1e7, 250)
    space = oa.Euclidean(len(k))
    K, truth = oa.multiplication(1 / k, space), k**-smoothness / np.sqrt(len(k))
    scheme = scheme(1, penalty=oa.multiplication(k**penalty, space)) if penalty else scheme(1)
    alphas = np.geomspace(1e-9 / 1e2**penalty, 1e-1, 70)
    biases = [
        oa.norm(own.x - truth)
        for own in oa.solve(oa.Eq(K @ oa.unknown(space), truth / k), scheme).path(alphas)
    ]
    gains = [
        np.abs(own.x).max()
        for own in oa.solve(oa.Eq(K @ oa.unknown(space), 1), scheme).path(alphas)
    ]
    deltas = 10.0 ** (-(smoothness + 1) * np.array([1.3, 2.3]))
    errors = np.min(np.square(biases) + np.outer(deltas, gains) ** 2, axis=1)
    return np.diff(np.log(errors))[0] / np.diff(np.log(deltas**2))[0]


@pytest.mark.parametrize(
    ("scheme", "penalty", "saturation"),
    [(oa.Tikhonov, 0, 2), (oa.IteratedTikhonov, 0, 4), (oa.Cutoff, 0, np.inf), (oa.Tikhonov, 1, 4)],
    ids=["Tikhonov", "iterated", "cut-off", "Hilbert scale"],
)
@pytest.mark.parametrize("smoothness", [0.5, 1, 3.5])
def test_rates_of_convergence(smoothness, scheme, penalty, saturation):
    """β/(β + 1), until the scheme saturates: Simoni (2009), section 2.4."""
    beta = min(smoothness, saturation)
    assert slope(smoothness, scheme, penalty) == pytest.approx(beta / (beta + 1), abs=0.03)


def test_a_filter_that_takes_one_number_at_a_time():
    class Damped(oa.Scheme):
        def filter(self, lam, alpha):
            return 1 / (lam + alpha) if lam > 0 else 0

    assert oa.solve(EQUATION, Damped()).x(AT) == pytest.approx(oa.solve(EQUATION).x(AT), abs=1e-6)
