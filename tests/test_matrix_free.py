"""Regularization where nothing can be stored, against sparse direct solvers and closed forms."""

from functools import partial

import numpy as np
import pytest
import scipy
import skimage

import opalg as oa
from opalg.discrete import krylov_form
from opalg.discrete.form import Summary

N = 4000
T = np.arange(N)
LINE = oa.Points(T)
RESPONSE = np.exp(-((np.arange(-12, 13) / 4) ** 2))
M = scipy.sparse.diags_array(list(RESPONSE), offsets=range(-12, 13), shape=(N, N)).tocsr()
D = scipy.sparse.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(N - 1, N))
TRUTH = (np.sin(T / 25) * (1 + T / N)).clip(0, 1.8)
Y = M @ TRUTH + np.random.default_rng(0).normal(0, 0.3, N)
EQUATION = oa.Eq(oa.matrix(M, LINE, LINE) @ oa.unknown(LINE), Y)


def error(found):
    return np.linalg.norm(np.asarray(found.x) - TRUTH) / np.linalg.norm(TRUTH)


def tikhonov(alpha, y=Y, B=None):
    B = scipy.sparse.eye_array(N) if B is None else B
    return scipy.sparse.linalg.spsolve((M.T @ M + alpha * B.T @ B).tocsc(), M.T @ y)


def test_schemes():
    first = tikhonov(2)
    descended = np.zeros(N)
    for _ in range(30):
        descended += 0.01 * M.T @ (Y - M @ descended)
    for scheme, exact in [
        (oa.IteratedTikhonov(2), first + tikhonov(2, Y - M @ first)),
        (oa.Landweber(30, 0.01), descended),
        (oa.ConjugateGradient(6), scipy.sparse.linalg.lsqr(M, Y, 0, 0, 0, 0, 6)[0]),
        (oa.Tikhonov(5, penalty=oa.gradient(LINE)), tikhonov(5, B=D)),
    ]:
        assert np.asarray(oa.solve(EQUATION, scheme).x) == pytest.approx(exact, abs=1e-5)


@pytest.mark.parametrize(
    "rule",
    [
        None,
        oa.GCV(),
        oa.RobustGCV(),
        oa.Evidence(),
        oa.Discrepancy(),
        oa.LCurve(),
        oa.QuasiOptimality(),
        oa.ProjectedResiduals(),
    ],
    ids=repr,
)
def test_rules_choose_as_they_would_with_the_svd(rule):
    """A blur that mirrors at the ends is diagonal in the cosine transform."""
    values = np.cos(np.pi * np.outer(T, np.arange(-12, 13)) / N) @ RESPONSE
    order = np.argsort(-np.abs(values))
    whitened = values[order] ** 2 / 0.09, scipy.fft.dct(Y, norm="ortho")[order] / 0.3
    scheme = oa.Tikhonov(rule)
    exact = scheme.rule.choose(scheme.family(Summary(*whitened, np.ones(N), 0, N, 0, True)))
    blur = partial(scipy.ndimage.convolve1d, weights=RESPONSE, axis=0)
    A = oa.matrix(scipy.sparse.linalg.LinearOperator((N, N), blur, blur, dtype=float))
    found = oa.solve(oa.Eq(A @ oa.unknown(A.domain), Y), scheme, noise_std=0.3)
    assert found.alpha == pytest.approx(exact.alpha, rel=0.25)


@pytest.mark.parametrize(
    "scheme", [oa.IteratedTikhonov, oa.Cutoff, oa.Landweber, oa.ConjugateGradient]
)
def test_the_default_rule_with_other_schemes(scheme):
    assert error(oa.solve(EQUATION, scheme(), tol=1e-2)) < 1.3 * error(oa.solve(EQUATION))


@pytest.mark.parametrize("B", [None, D], ids=["plain", "slope"])
def test_bounds(B):
    scheme = oa.Tikhonov(penalty=None if B is None else oa.matrix(B))
    found = oa.solve(EQUATION, scheme, bounds=(0, 1.8))
    assert "within the bounds" in found.rule
    assert error(found) < min(
        error(oa.solve(EQUATION, scheme)),
        1.2 * min(map(error, found.path([found.alpha / 4, found.alpha * 4]))),
    )
    z = np.asarray(found.x)
    gradient = M.T @ (M @ z - Y) + found.alpha * (z if B is None else B.T @ (B @ z))
    assert np.abs(z - (z - gradient / found.alpha).clip(0, 1.8)).max() < 1e-3


def test_exhausted_iterations_raise(monkeypatch):
    monkeypatch.setattr(krylov_form, "MOST_STEPS", 30)
    with pytest.raises(oa.ConvergenceError, match="after 30 steps"):
        oa.solve(EQUATION, oa.Tikhonov(1e-9))


def test_deblurring_a_photograph(peak_memory):
    truth = skimage.data.camera() / 255
    pixels = oa.tensor(*[oa.Points(np.arange(512))] * 2)
    blur = oa.convolution(lambda u: np.exp(-np.hypot(*u) / 1.5) / 14, pixels)
    seen = np.asarray(blur @ truth) + np.random.default_rng(0).normal(0, 0.01, truth.shape)
    found = oa.solve(
        oa.Eq(blur @ oa.unknown(pixels), seen), oa.Tikhonov(penalty=oa.gradient(pixels))
    )
    assert peak_memory() < 700e6
    errors = [
        oa.norm(own.x - truth) for own in (found, *found.path([found.alpha / 4, found.alpha * 4]))
    ]
    assert errors[0] < min(1.1 * min(errors), 0.7 * np.linalg.norm(seen - truth))


@pytest.mark.parametrize("smooth", [False, True], ids=["plain", "gradient"])
def test_bounds_on_a_function_of_two_variables(smooth):
    """Nothing depends on the second variable, so the dense method for one variable applies."""
    unit, t = oa.L2(0, 1), oa.Points(np.linspace(0, 1, 30))
    blur = oa.convolution(lambda u: np.exp(-50 * u**2), unit, t)
    y = np.asarray(blur @ (lambda s: np.sin(9 * s)))

    def solved(A, data, **options):
        scheme = oa.Tikhonov(1e-4, penalty=oa.gradient(A.domain)) if smooth else oa.Tikhonov(1e-2)
        return oa.solve(oa.Eq(A @ oa.unknown(A.domain), data), scheme, (0, 0.8), **options).x

    both = oa.kron(blur, oa.functional(1, unit))
    image = solved(both, y, backend=oa.Kernel(size=80))
    points = np.random.default_rng(0).random((200, 2))
    assert np.abs(image(points) - solved(blur, y)(points[:, 0])).mean() < 0.005
    assert (image(points).min(), image(points).max()) == (0, 0.8)


def test_zero_data():
    found = oa.solve(oa.Eq(EQUATION.left, 0), oa.Tikhonov(penalty=oa.gradient(LINE)))
    assert oa.norm(found.x) == 0
