"""Rules for α against their criteria written out with hat matrices, and what a result offers."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pytest
import scipy

import opalg as oa
from opalg import interruptible
from problems import CLASSIC, PRACTICE, bell
from rules import ratios

T = (np.arange(40) + 0.5) / 40
A = bell(T[:, None], T, 0.08) / 40
TRUTH, STD = bell(T, 0.3, 0.08) + bell(T, 0.7, 0.05), 2e-3
Y = A @ TRUTH + np.random.default_rng(3).normal(0, STD, 40)
x = oa.unknown(oa.Euclidean(40))
EQUATION = oa.Eq(oa.matrix(A) @ x, Y)
X = oa.L2(0, 1)
f = oa.unknown(X)
K = oa.convolution(lambda u: bell(u, 0, 0.08), X, oa.Points(T))

RULES = [None, oa.GCV(), oa.RobustGCV(), oa.Evidence(), oa.Discrepancy(), oa.LCurve()]
RULES += [oa.QuasiOptimality(), oa.ProjectedResiduals()]
SCHEMES = [oa.Tikhonov, oa.IteratedTikhonov, oa.Cutoff, oa.Landweber, oa.ConjugateGradient]


def inverse(alpha):
    return np.linalg.solve(A.T @ A + alpha * np.eye(40), A.T)


def gcv(alpha):
    rest = np.eye(40) - A @ inverse(alpha)
    return np.sum((rest @ Y) ** 2) / np.trace(rest) ** 2


def deviance(alpha):
    C = np.eye(40) + A @ A.T / alpha
    return 40 * np.log(Y @ np.linalg.solve(C, Y)) + np.linalg.slogdet(C)[1]


def minus_curvature(alpha):
    """Hansen's formula, in the squares of the two norms."""
    z = inverse(alpha) @ Y
    eta, rho = z @ z, np.sum((A @ z - Y) ** 2)
    slope = -2 * z @ np.linalg.solve(A.T @ A + alpha * np.eye(40), z)
    bend = eta * rho / slope + alpha * rho + alpha**2 * eta
    return eta * rho * bend / (rho**2 + (alpha * eta) ** 2) ** 1.5


def twice(alpha):
    rest = np.eye(40) - A @ inverse(alpha)
    return np.linalg.norm(A.T @ rest @ rest @ Y) / alpha


class Mallows(oa.Rule):
    def criterion(self, fits):
        return fits.residual_norm**2 + 2 * STD**2 * fits.freedom


CRITERIA = {
    oa.GCV(): gcv,
    oa.RobustGCV(): lambda a: gcv(a) * (0.1 + 0.9 * np.sum((A @ inverse(a)) ** 2) / 40),
    oa.Evidence(): deviance,
    oa.LCurve(): minus_curvature,
    oa.QuasiOptimality(): lambda a: (
        a * np.linalg.norm(np.linalg.solve(A.T @ A + a * np.eye(40), inverse(a) @ Y))
    ),
    oa.ProjectedResiduals(): twice,
    Mallows(): lambda a: (
        np.sum((A @ inverse(a) @ Y - Y) ** 2) + 2 * STD**2 * np.trace(A @ inverse(a))
    ),
}


@pytest.mark.parametrize("rule", CRITERIA, ids=repr)
def test_the_minimum_of_the_criterion(rule):
    found = scipy.optimize.minimize_scalar(
        lambda u: CRITERIA[rule](np.exp(u)), bounds=np.log([2e-6, 3e-3])
    )
    assert oa.solve(EQUATION, oa.Tikhonov(rule)).alpha == pytest.approx(np.exp(found.x), rel=1e-3)


@pytest.mark.parametrize("bounds", [None, (0, None)])
@pytest.mark.parametrize("model", [oa.matrix(A) @ x, K @ f], ids=["values", "function"])
def test_the_discrepancy_is_met(model, bounds):
    found = oa.solve(oa.Eq(model, Y), oa.Tikhonov(oa.Discrepancy()), bounds, noise_std=STD)
    assert oa.norm(found.residual) == pytest.approx(1.1 * STD * np.sqrt(40), rel=1e-4)


@pytest.mark.parametrize("scheme", [oa.Landweber, oa.ConjugateGradient])
def test_the_discrepancy_stops_at_the_first_step_that_meets_it(scheme):
    found = oa.solve(EQUATION, scheme(oa.Discrepancy()), noise_std=STD)
    before, at = found.path([found.steps - 1, found.steps])
    assert oa.norm(before.residual) > 1.1 * STD * np.sqrt(40) >= oa.norm(at.residual)


@pytest.mark.parametrize("rule", RULES, ids=repr)
@pytest.mark.parametrize("scheme", SCHEMES)
def test_every_rule_with_every_scheme(scheme, rule):
    def solve():
        return oa.solve(oa.Eq(K @ f, Y), scheme(rule), noise_std=STD)

    if rule == oa.Evidence() and scheme in SCHEMES[2:]:
        with pytest.raises(oa.PropertyError, match="infinite variance"):
            solve()
    elif rule == oa.ProjectedResiduals() and scheme is oa.ConjugateGradient:
        with pytest.raises(oa.PropertyError, match="not linear"):
            solve()
    else:
        assert np.linalg.norm(solve().x(T) - TRUTH) < 0.4 * np.linalg.norm(TRUTH)


@pytest.mark.parametrize("rule", [None, oa.GCV(), oa.Evidence(), oa.Discrepancy()], ids=repr)
def test_data_that_are_a_function_with_a_noise_level(rule):
    V = oa.volterra(1, X)
    equation = oa.Eq(V @ f, lambda t: np.sin(np.pi * t / 2) + 1e-3 * np.sin(10.5 * np.pi * t))
    one, other = (
        oa.solve(equation, oa.Tikhonov(rule), noise_std=1e-3, backend=b)
        for b in (None, oa.Spectral(size=900))
    )
    assert oa.norm(one.x - other.x) < 1e-3
    assert one.x(T) == pytest.approx(np.pi / 2 * np.cos(np.pi * T / 2), abs=0.05)


@pytest.mark.parametrize(
    ("rule", "matrix", "message"),
    [
        (oa.LCurve(), np.eye(40), "no corner"),
        (oa.GCV(), np.eye(40), "no optimum"),
        (oa.Discrepancy(), A[:, :3], "never below"),
        (oa.Discrepancy(1e6), A, "every alpha"),
    ],
)
def test_an_end_is_no_optimum(rule, matrix, message):
    M = oa.matrix(matrix)
    with pytest.raises(oa.ConvergenceError, match=message):
        oa.solve(oa.Eq(M @ oa.unknown(M.domain), Y), oa.Tikhonov(rule), noise_std=STD)


def test_the_default_is_near_the_best_on_the_classic_problems():
    found = np.concatenate([ratios(own, 100, 100, oa.LeastError) for own in CLASSIC.values()])
    assert np.median(found) <= 1.15
    assert np.percentile(found, 95) <= 2
    assert np.mean(found > 10) <= 0.002


@pytest.mark.parametrize("bounds", [None, (0, None)])
@pytest.mark.parametrize("order", [0, 2])
@pytest.mark.parametrize(
    ("time", "size", "reading"), [(1e9, 1e-9, 1e9), (1e-9, 1, 1e9), (1, 1e9, 1e-9)]
)
def test_units_are_immaterial(time, size, reading, order, bounds):
    def solved(time, size, reading):
        Z = oa.L2(0, time)
        blur = oa.convolution(lambda u: bell(u, 0, 0.08 * time), Z, oa.Points(T * time))
        scheme = oa.Tikhonov(penalty=oa.derivative(Z, order)) if order else None
        equation = oa.Eq(blur @ oa.unknown(Z) * (reading / size / time), Y * reading)
        return oa.solve(equation, scheme, bounds).x(T * time) / size

    assert solved(time, size, reading) == pytest.approx(solved(1, 1, 1), abs=1e-5)


@pytest.mark.parametrize("penalty", [None, oa.derivative(X, 2)], ids=["plain", "curvature"])
def test_alpha_is_chosen_for_the_problem_with_bounds(penalty):
    found = oa.solve(oa.Eq(K @ f, Y), oa.Tikhonov(penalty=penalty), bounds=(0, None))
    assert "within the bounds" in found.rule
    errors = [
        np.linalg.norm(own.x(T) - TRUTH) for own in found.path(found.alpha * np.logspace(-2, 2, 9))
    ]
    assert errors[4] < 1.5 * min(errors)


def test_one_factorization_serves_all_data_and_every_alpha(monkeypatch):
    calls = []
    for name in ("svd", "eigh", "qr"):
        routine = getattr(interruptible, name)
        monkeypatch.setattr(
            interruptible, name, lambda *a, own=routine, **k: calls.append(own) or own(*a, **k)
        )
    first, alphas = oa.solve(EQUATION), np.geomspace(1e-8, 1, 50)
    for y in np.random.default_rng(0).normal(size=(5, 40)):
        for alpha, found in zip(alphas, first.with_data(y).path(alphas), strict=True):
            assert np.asarray(found.x) == pytest.approx(inverse(alpha) @ y, rel=1e-6)
    assert len(calls) == 1


def test_path_and_other_data_for_a_function(backend):
    offset = oa.columns([1], oa.Points(T)) @ oa.unknown(oa.Euclidean(1))
    first = oa.solve(oa.Eq(K @ f + offset + 1, Y), backend=backend)
    anew = oa.solve(oa.Eq(K @ f + offset + 1, Y[::-1] + 0j), backend=backend)
    for again in (
        first.with_data(Y[::-1] + 0j),
        pickle.loads(pickle.dumps(first)).with_data(Y[::-1] + 0j),
    ):
        assert again[f].x(T) == pytest.approx(anew[f].x(T), abs=1e-4)
    assert np.asarray(
        first.with_data(2 * Y).fitted + first.with_data(2 * Y).residual
    ) == pytest.approx(2 * Y)
    for found in first[f].path([1e-12, 1e-3]):
        exact = oa.solve(oa.Eq(K @ f + offset + 1, Y), oa.Tikhonov(found.alpha), tol=1e-7)[f].x
        assert oa.norm(found.x - exact) <= 1e-4 * oa.norm(exact)


def test_other_data_for_an_equation_of_the_second_kind():
    first = oa.solve(oa.Eq(f - oa.volterra(1, X) @ f, 1))
    assert first.with_data(lambda t: t).x(T) == pytest.approx(np.expm1(T))
    pair = oa.solve([oa.Eq(x + oa.matrix(A) @ x, Y)])
    assert np.asarray(pair.with_data(T).x) == pytest.approx(np.linalg.solve(np.eye(40) + A, T))


def test_the_summary():
    found = oa.solve(EQUATION, oa.Tikhonov(oa.GCV()))
    assert found.freedom == pytest.approx(np.trace(A @ inverse(found.alpha)))
    for part in (
        "Tikhonov",
        f"{found.alpha:.3g} (GCV)",
        f"{found.freedom:.1f}",
        "Spectral",
        "error",
    ):
        assert part in repr(found)
    assert f"{oa.norm(found.residual):.3g}" in repr(found)


def test_plots():
    found = oa.solve(EQUATION, oa.Tikhonov(oa.GCV()))
    corner = found.plot(kind="lcurve").lines[1].get_xydata()[0]
    assert corner == pytest.approx([oa.norm(found.residual), oa.norm(found.x)])
    alphas, values = found.plot(kind="criterion").lines[0].get_data()
    assert values[-40] == pytest.approx(gcv(alphas[-40]))
    assert found.plot(kind="picard").lines[0].get_ydata()[:9] == pytest.approx(
        np.linalg.svdvals(A)[:9]
    )
    plt.close("all")
    with pytest.raises(oa.DataError, match="picard"):
        found.plot(kind="pickard")


def test_the_default_does_not_take_noise_for_a_rough_solution():
    """Few readings of a mild problem leave no direction that holds noise alone."""
    found = ratios(PRACTICE["slope of an arc"], 30, 30, oa.LeastError)
    assert np.percentile(found, 95) < 1.5


@pytest.mark.parametrize("scheme", [oa.Tikhonov(10), oa.Tikhonov()])
def test_function_data_with_a_compact_noise_covariance(scheme):
    data = lambda t: t / 2 - t**3 / 2 + t**4 / 4 + 0.01 * np.sin(3 * t)  # noqa: E731
    noise = oa.covariance(oa.kernels.gaussian(0.7), X) / 1000
    found = oa.solve(oa.Eq(oa.integral(np.minimum, X) @ f, data), scheme, noise_cov=noise)
    assert found.x(T[4:-4]) == pytest.approx(3 * T[4:-4] * (1 - T[4:-4]), abs=0.15)
