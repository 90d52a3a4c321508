import math

import numpy as np
import pytest
import scipy.sparse.linalg
from scipy.special import erf

import opalg as oa
from opalg_backends.compiled.moments import moments

X = oa.L2(0, 1)
V = oa.volterra(1, X)
K = oa.integral(np.minimum, X)
D = oa.derivative(X)


def bump(s, centre=0.3123, width=1e-3):
    return np.exp(-(((s - centre) / width) ** 2))


def bump_area(t, centre=0.3123, width=1e-3):
    return width * np.sqrt(np.pi) / 2 * (erf((t - centre) / width) + erf(centre / width))


def opaque(function):
    return lambda *arguments: function(*map(np.asarray, arguments))


CLOSED_FORMS = {
    "kinked kernel": (K @ (lambda s: 3 * s * (1 - s)), lambda t: t / 2 - t**3 / 2 + t**4 / 4),
    "narrow bump": (V @ bump, bump_area),
    "narrow bump on a slope": (
        V @ opaque(lambda s: s + bump(s)),
        lambda t: t**2 / 2 + bump_area(t),
    ),
    "bump in the kernel": (
        oa.integral(opaque(lambda t, s: t * bump(s)), X) @ 1,
        lambda t: t * bump_area(1),
    ),
    "spot in the kernel": (
        oa.integral(opaque(lambda t, s: 1 + bump(t, 0.61) * bump(s)), X) @ 1,
        lambda t: 1 + bump(t, 0.61) * bump_area(1),
    ),
    "narrow kernel": (
        oa.integral(lambda t, s: bump(t, s), X) @ 1,
        lambda t: bump_area(1, centre=t),
    ),
    "jump": (V @ (lambda s: 1 if s > 0.3123 else 0), lambda t: np.maximum(t - 0.3123, 0)),
    "root": (V @ np.sqrt, lambda t: t**1.5 / 1.5),
    "box": (
        oa.integral(lambda t, s: abs(t - s) < 0.123, X) @ 1,
        lambda t: np.minimum(1, t + 0.123) - np.maximum(0, t - 0.123),
    ),
    "waves": (
        oa.integral(lambda t, s: np.exp(60j * t * s), X) @ 1,
        lambda t: (np.exp(60j * t) - 1) / (60j * t),
    ),
    "chain": (V @ oa.multiplication(np.exp, X) @ V.H @ 1, lambda t: (2 - t) * np.exp(t) - 2),
    "cube": (V**3 @ 1, lambda t: t**3 / 6),
    "inverse": ((1 - V).inv @ 1, np.exp),
    "root of a multiplication": (
        oa.multiplication(np.exp, X) ** -0.5 @ 1,
        lambda t: np.exp(-t / 2),
    ),
    "readings back": (
        (oa.evaluation(X, [0.37, 0.81]) @ V).H @ [1, 2],
        lambda t: (t < 0.37) + 2.0 * (t < 0.81),
    ),
    "lazy columns": (oa.columns([V @ 1, 1], X) @ [2, 3], lambda t: 2 * t + 3),
    "fourth derivative": (
        oa.derivative(X, 4) @ (lambda s: np.sin(3 * s)),
        lambda t: 81 * np.sin(3 * t),
    ),
    "untraced derivative": (D @ D @ (lambda s: math.sin(3 * s)), lambda t: -9 * np.sin(3 * t)),
    "derivative of a kink": (D @ (lambda s: abs(s - 0.3)), lambda t: np.sign(t - 0.3)),
    "derivative of an integral": (D @ K @ 1, lambda t: 1 - t),
}


@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_closed_form(name, backend):
    lazy, exact = CLOSED_FORMS[name]
    result, t = oa.evaluate(lazy, backend=backend), (np.arange(20_000) + 0.5) / 20_000
    error = np.linalg.norm(result(t) - exact(t)) / np.linalg.norm(exact(t))
    assert error <= 1e-10
    assert error <= 10 * max(result.error, 1e-13)


@pytest.mark.parametrize("tol", [1e-6, 1e-10])
def test_faint_bumps_are_not_stepped_over(tol, backend):
    rng = np.random.default_rng(0)
    for _ in range(25):
        centre, (width, height) = rng.uniform(0.1, 0.9), 10 ** rng.uniform([-4, -4], [-2, 0])
        f = X.vector(lambda s: 1 + height * bump(s, centre, width))  # noqa: B023
        excess = oa.evaluate(f, backend=backend, tol=tol)(centre) - 1
        assert abs(excess - height) * np.sqrt(width) < 10 * tol


@pytest.mark.parametrize(
    ("space", "mass", "mean"),
    [
        (oa.L2(0, 1, weight=lambda s: s**2), 1 / 3, 3 / 4),
        (oa.L2(0, 1, weight=lambda s: np.where(s < 0.3, 2, 1)), 1.3, 0.545 / 1.3),
        (oa.L2(1e-3, 1e3, log=True), np.log(1e6), (1e3 - 1e-3) / np.log(1e6)),
        (oa.L2(1e6, 1e6 + 1), 1, 1e6 + 0.5),
        (oa.L2(0, 1e-9), 1e-9, 5e-10),
        (oa.Points([3, 1, 1], weights=[1, 2, 3]), 6, 8 / 6),
    ],
)
def test_the_measure_of_a_space(space, mass, mean, backend):
    one, identity = space.vector(1), space.vector(lambda s: s)
    assert oa.norm(one, backend=backend) == pytest.approx(np.sqrt(mass), rel=1e-10)
    assert oa.inner(identity, one, backend=backend) == pytest.approx(mass * mean, rel=1e-10)


def test_inner_conjugates_its_second_argument():
    assert oa.inner(X.vector(1j), 2) == pytest.approx(2j)
    assert oa.inner(2, X.vector(1j)) == pytest.approx(-2j)


def test_terms_may_cancel():
    assert oa.norm(V @ np.cos - np.sin) < 1e-14
    assert oa.norm(oa.integral(1, X) @ (lambda s: np.sin(2 * np.pi * s))) < 1e-14


def test_direct_sums():
    C = oa.Euclidean(2)
    A = oa.block([[V, oa.columns([1, lambda t: t], X)], [oa.functional(1, X), None]])
    assert A.domain == oa.direct_sum(X, C)
    result = oa.evaluate(A @ (lambda s: 2 * s, [1, 3]))
    function, (mean,) = result
    assert (len(result), len(result[1])) == (2, 1)
    assert (function(0.5), mean) == pytest.approx((2.75, 1))
    assert oa.norm(A.domain.vector((2, [1, 2]))) == pytest.approx(3)
    assert list(np.asarray(oa.direct_sum(C, C).vector([1, 2, 3, 4]))) == [1, 2, 3, 4]


def test_a_derivative_in_a_logarithmic_space_is_in_ln_s():
    space = oa.L2(1, 100, log=True)
    for f in (np.sqrt, math.sqrt):
        assert (oa.derivative(space) @ f)(9.0) == pytest.approx(1.5)


@pytest.mark.parametrize("dimension", [1, 2])
def test_many_readings(dimension, backend, monkeypatch):
    """Along one axis they are interpolated; in the plane each has its own compiled quadrature."""
    monkeypatch.setattr("opalg.discrete.lowering._WORTH_COMPILING", 1 << 22)
    t = np.random.default_rng(0).random((150_000, dimension))
    first = (lambda t: t) if dimension == 1 else (lambda t: t[0])
    narrow = oa.integral(lambda t, s: np.exp(40j * first(t) * s) + bump(first(t)), X, oa.Points(t))
    exact = np.expm1(40j * t[:, 0]) / (40j * t[:, 0]) + bump(t[:, 0])
    assert np.abs(np.asarray(oa.evaluate(narrow @ 1, backend=backend)) - exact).max() < 1e-11
    assert dimension == 1 or moments.signatures
    result = oa.evaluate(oa.evaluation(X, t[:, 0]) @ V @ np.exp, backend=backend)
    assert np.abs(np.asarray(result) - np.expm1(t[:, 0])).max() < 1e-12


def test_the_root_of_a_semidefinite_operator_is_real():
    t = np.linspace(0, 1, 50)
    root = oa.discretize(oa.covariance(oa.kernels.gaussian(1), oa.Points(t)) ** 0.5).toarray()
    assert np.isrealobj(root)
    assert root @ root == pytest.approx(np.exp(-((t[:, None] - t) ** 2) / 2), abs=1e-12)


@pytest.mark.parametrize("size", [7, 37, 64])
@pytest.mark.parametrize("kind", ["Spectral", "Quadrature"])
def test_a_fixed_size_is_taken_as_given(kind, size):
    space = oa.L2(0, 1, weight=lambda s: 1 + s)
    A = oa.volterra(lambda t, s: np.exp(1j * t) / (1 + s), space)
    matrix = oa.discretize(A, getattr(oa, kind)(size=size))
    assert isinstance(matrix, scipy.sparse.linalg.LinearOperator)
    assert matrix.shape == (size, size)
    assert matrix.H.toarray() == pytest.approx(matrix.toarray().conj().T)
    image = matrix.codomain_basis.vector(matrix @ matrix.domain_basis.project(1))
    assert image(0.4) == pytest.approx(0.4 * np.exp(0.4j), abs=1e-5 if size < 10 else 1e-12)
    t = (np.arange(120_000) + 0.5) / 120_000
    values = matrix.domain_basis.at(t) * np.sqrt((1 + t[:, None]) / len(t))
    assert values.T @ values == pytest.approx(np.eye(size), abs=1e-4)


def test_the_error_at_a_fixed_size_is_measured_when_read():
    result = oa.eig(K, 5, backend=oa.Spectral(size=8))
    exact = 1 / ((np.arange(5) + 0.5) * np.pi) ** 2
    assert result.error == pytest.approx(np.abs(result.values - exact).max() / exact[0], rel=1e-6)


def test_quadrature_is_nystroms_method():
    nodes, weights = np.polynomial.legendre.leggauss(16)
    A = oa.integral(lambda t, s: np.exp(t / 2) * np.cos(s), oa.L2(-1, 1))
    expected = np.outer(np.exp(nodes / 2) * weights**0.5, np.cos(nodes) * weights**0.5)
    assert oa.discretize(A, oa.Quadrature(size=16)).toarray() == pytest.approx(expected, abs=1e-13)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: oa.evaluate(K.inv @ 1), oa.IllPosedError, "no bounded inverse"),
        (lambda: oa.evaluate(K**-0.5 @ 1), oa.IllPosedError, "no bounded inverse"),
        (
            lambda: oa.evaluate(oa.multiplication(lambda t: t - 0.3, X).inv @ 1),
            oa.IllPosedError,
            "no bounded",
        ),
        (lambda: oa.evaluate((1 - oa.integral(1, X)).inv @ 1), oa.IllPosedError, "singular"),
        (lambda: oa.evaluate(oa.evaluation(X, [0.5]).H @ [1]), oa.IllPosedError, "no adjoint"),
        (lambda: oa.svd(oa.evaluation(X, [0.5]), 1), oa.IllPosedError, "unbounded"),
        (lambda: oa.eig(D.H @ D, 1), oa.IllPosedError, "unbounded"),
        (lambda: oa.evaluate((-K) ** 0.5 @ 1), oa.PropertyError, "must be positive"),
        (lambda: oa.eig(oa.covariance(np.maximum, X), 1), oa.PropertyError, "eigenvalues run"),
        (lambda: oa.eig(oa.covariance(lambda t, s: t, X), 1), oa.PropertyError, "self-adjoint"),
        (
            lambda: oa.eig(oa.integral(lambda t, s: 1 / abs(t - s), X), 1),
            oa.ConvergenceError,
            "singular",
        ),
        (lambda: oa.evaluate(D @ (lambda s: s > 0.3)), oa.ConvergenceError, "did not settle"),
        (lambda: oa.norm(X.vector(lambda s: 1 / s)), oa.ConvergenceError, "diverges"),
        (lambda: oa.norm(oa.integral(1, oa.Points(np.arange(1e5))) ** 0.5), oa.LimitError, "limit"),
    ],
)
def test_no_number_is_given_where_none_is_right(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_an_unreachable_tolerance_leaves_the_best_result():
    with pytest.raises(oa.ConvergenceError) as raised:
        oa.eig(K, 1, tol=1e-20)
    assert raised.value.best.values[0] == pytest.approx(4 / np.pi**2, rel=1e-13)
