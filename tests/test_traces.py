"""Traces and determinants."""

import numpy as np
import pytest
import scipy

import opalg as oa

X = oa.L2(0, 1)
K, V = oa.integral(np.minimum, X), oa.volterra(1, X)
M = oa.multiplication(lambda t: t, X)
G = oa.integral(lambda t, s: np.exp(-np.hypot(*(t - s))), oa.tensor(X, X))
B = oa.columns([1, lambda t: t], X)


@pytest.mark.parametrize(
    ("operator", "exact"),
    [
        (K @ K, 1 / 6),
        (K @ K @ K, 1 / 15),
        (V.H @ V, 1 / 2),
        (V @ V, 0),
        (M @ K @ M + 2j * K, 1 / 4 + 1j),
        (K @ (1 + K).inv, np.tanh(1) / 2),
        (1 - (1 + K).inv, np.tanh(1) / 2),
        (B @ B.H, 4 / 3),
        (oa.kron(K, K @ K), 1 / 12),
        (oa.block([[K, V], [V, 3 * K]]), 2),
        (G, 1),
        (oa.integral(lambda t, s: np.sin(t - s) / (t - s), X), 1),
        (oa.hilbert_scale(X) ** -2, (1 + 1 / np.tanh(1)) / 2),
        (oa.integral(oa.kernels.matern(1.2, 1), oa.L2(scipy.stats.expon())), 1),
        (oa.matrix([[1, 2], [3, 4]], *[oa.Euclidean(2, [1, 5])] * 2), 5),
    ],
    ids=lambda value: "",
)
def test_trace(operator, exact):
    assert oa.trace(operator) == pytest.approx(exact, abs=1e-10)


@pytest.mark.parametrize(
    ("operator", "exact"),
    [
        (1 + K, np.cosh(1)),
        (1 - 100 * K, np.cos(10)),
        (1 + 2j * K, np.cosh(1 + 1j)),
        (1 + V.H @ V, np.cosh(1)),
        (1 - np.pi**2 / 4 * K, 0),
        ((1 + K).inv, 1 / np.cosh(1)),
        (1 + B @ B.H, 29 / 12),
        (oa.identity(X), 1),
        (1 + oa.block([[K, 3 * K], [K / 3, K]]), np.cosh(2**0.5)),
        (oa.matrix([[1, 2], [3, 4]]), -2),
        (2 * oa.kron(oa.matrix([[1, 2], [3, 4]]), oa.matrix(np.diag([1, 2, 3]))), -(2**9) * 36),
    ],
    ids=lambda value: "",
)
def test_determinant(operator, exact):
    assert oa.det(operator) == pytest.approx(exact, rel=1e-9, abs=1e-12)


def test_large_determinants_keep_their_structure(peak_memory):
    n = 100_000
    chain = scipy.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(n, n))
    assert oa.det(oa.matrix(chain)) == pytest.approx(n + 1, rel=1e-6)
    swap = scipy.sparse.eye_array(n, format="csr")[[1, 0, *range(2, n)]]
    assert oa.det(oa.matrix(swap)) == -1
    ones = oa.columns([1], oa.Euclidean(n))
    assert oa.det(1 + ones @ ones.H) == pytest.approx(n + 1)
    assert oa.det(2 + ones @ ones.H, log=True) == pytest.approx(n * np.log(2) + np.log(1 + n / 2))
    assert oa.trace(oa.matrix(chain) + ones @ ones.H) == pytest.approx(3 * n)
    assert oa.trace(oa.covariance(oa.kernels.gaussian(1), oa.Points(np.arange(n)))) == n
    assert peak_memory() < 200e6
    with pytest.raises(oa.LimitError, match="log=True"):
        oa.det(2 + ones @ ones.H)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: oa.trace(V), "jumps"),
        (lambda: oa.det(1 + V), "jumps"),
        (lambda: oa.trace(oa.integral(lambda t, s: np.log(abs(t - s)), X)), "singular"),
        (lambda: oa.trace(1 + K), "not compact"),
        (lambda: oa.trace(oa.derivative(X)), "unbounded"),
        (lambda: oa.det(K), r"not I \+ K"),
        (lambda: oa.det(2 + K), r"not I \+ K"),
    ],
)
def test_what_has_none(call, message):
    with pytest.raises(oa.PropertyError, match=message):
        call()


def test_the_norm_of_a_multiplication():
    assert oa.norm(M) == pytest.approx(1, rel=1e-12)
    peak = oa.multiplication(lambda t: -t * np.exp(-7 * t), X)
    assert oa.norm(peak) == pytest.approx(1 / 7 / np.e, rel=1e-12)
