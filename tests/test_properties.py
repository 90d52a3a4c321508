"""Inference against a table of operators whose properties are known.

Each row gives, for self-adjoint, positive, bounded, compact, injective and invertible:
T or F where that must be inferred, t or f where it is the truth but may stay unknown,
and - where nothing follows.
"""

import math

import numpy as np
import pytest

import opalg as oa

X, H, G = oa.L2(0, 1), oa.Hilbert("H"), oa.Hilbert("G")
V, D, L = oa.volterra(1, X), oa.derivative(X), oa.hilbert_scale(X)
B = oa.covariance(np.minimum, X)
E = oa.evaluation(X, [0.2, 0.7])
K, P = oa.symbol("K", H, G), oa.symbol("P", H, positive=True)
Omega = oa.symbol("Omega", H, positive=True, compact=True, injective=True)
alpha = oa.scalar("alpha", positive=True)


def integral(k):
    return oa.integral(k, X)


def times(m):
    return oa.multiplication(m, X)


TABLE = {
    "identity": (oa.identity(X), "TTTFTT"),
    "zero": (oa.zero(X), "TTTTFF"),
    "finite identity": (oa.identity(oa.Euclidean(2)), "TTTTTT"),
    "volterra": (V, "FFTTtF"),
    "min": (integral(np.minimum), "TtTTtF"),
    "max": (integral(np.maximum), "TFTTtF"),
    "covariance": (B, "TTTTtF"),
    "negated covariance": (-B, "TFTTtF"),
    "imaginary covariance": (1j * B, "FFTTtF"),
    "gaussian": (integral(oa.kernels.gaussian(0.1)), "TTTTtF"),
    "love": (integral(lambda t, s: 1 / (1 + (t - s) ** 2)), "TtTTtF"),
    "foxgood": (integral(lambda t, s: np.sqrt(t * t + s * s)), "TFTTtF"),
    "prolate": (integral(lambda t, s: np.sin(t - s) / (t - s)), "Tttttf"),
    "hermitian": (integral(lambda t, s: np.exp(1j * (t - s))), "TtTTfF"),
    "complex symmetric": (integral(lambda t, s: np.exp(1j * t * s)), "FFTTtF"),
    "odd": (integral(lambda t, s: np.sin(t - s)), "FFTTfF"),
    "diagonal only": (integral(lambda t, s: 1j * (t == s)), "ttTTfF"),
    "untraced": (integral(lambda t, s: math.exp(t * s)), "tttttf"),
    "abel": (oa.volterra(lambda t, s: (t - s) ** -0.5, X), "FFtttf"),
    "hardy": (oa.volterra(lambda t, s: 1 / t, X), "FFtftf"),
    "carleman": (integral(lambda t, s: 1 / (t + s)), "Tttftf"),
    "too singular": (integral(lambda t, s: 1 / (t + s) ** 2), "Ttfftf"),
    "times t": (times(lambda t: t), "TTTFTF"),
    "times exp": (times(np.exp), "TTTFTT"),
    "times a sign change": (times(lambda t: t - 0.3), "TFTFTF"),
    "times a step": (times(lambda t: np.sign(t - 0.3)), "TFTFtt"),
    "times a ramp": (times(lambda t: np.maximum(t - 0.5, 0)), "TTTFFF"),
    "times a phase": (times(lambda t: np.exp(1j * t)), "FFTFtt"),
    "times 1/t": (times(lambda t: 1 / t), "TtfFtt"),
    "derivative": (D, "FFFFFF"),
    "laplacian": (D.H @ D, "TTffFF"),
    "only symmetric": (1j * D - 1j * D.H, "fffftf"),
    "derivative of an integral": (D @ V, "tttftt"),
    "evaluation": (E, "FFFFFF"),
    "readings": (E @ B, "FFTTFF"),
    "functional": (oa.functional(1, X), "FFTTFF"),
    "second kind": (1 - V, "FFTFtt"),
    "singular second kind": (1 - integral(1), "TtTFff"),
    "gram": (V.H @ V, "TTTTtF"),
    "shifted gram": (0.1 + V.H @ V, "TTTFTT"),
    "its inverse": ((0.1 + V.H @ V).inv, "TTTFTT"),
    "tikhonov": (oa.Tikhonov(0.1)(V), "ffTTtF"),
    "inverse of a compact": (B.inv, "Ttfftt"),
    "root": (B**0.5, "TTTTtF"),
    "exponential": (oa.function_of(np.exp, B), "TTtfTT"),
    "scale": (L, "TTFFTT"),
    "inverse scale": (L**-0.5, "TTTTTF"),
    "cancelled": (B - B, "TTTTFF"),
    "block": (oa.block([[oa.identity(X), V], [None, times(np.exp)]]), "ffTFTT"),
    "kron of compacts": (oa.kron(B, B), "TTTTtF"),
    "kron with identity": (oa.kron(oa.identity(X), B), "TTTftf"),
    "weighted matrix": (oa.matrix([[2, 2], [1, 3]], *[oa.Euclidean(2, [1, 2])] * 2), "TTTTTT"),
    "symmetric, but not for its weights": (
        oa.matrix([[2, 1], [1, 3]], *[oa.Euclidean(2, [1, 2])] * 2),
        "FFTTTT",
    ),
    "symbol": (oa.symbol("A", H), "------"),
    "negated symbol, which may be zero": (-P, "T-----"),
    "negated injective symbol": (-Omega, "TFTTT-"),
    "inverse prior": (Omega**-0.5, "TT--TT"),
    "data covariance": (alpha + K @ P @ K.H, "TT--TT"),
    "any real shift": (oa.scalar("s", real=True) + P, "T-----"),
    "any scalar": (oa.scalar("c") * P, "------"),
    "product of positives": (P @ Omega, "------"),
}
NAMES = ["self_adjoint", "positive", "bounded", "compact", "injective", "invertible"]
ALLOWED = {"T": [True], "F": [False], "t": [True, None], "f": [False, None], "-": [None]}


@pytest.mark.parametrize("row", TABLE)
def test_known_operator(row):
    operator, expected = TABLE[row]
    for name, letter in zip(NAMES, expected, strict=True):
        assert any(getattr(operator, f"is_{name}") is value for value in ALLOWED[letter]), name
