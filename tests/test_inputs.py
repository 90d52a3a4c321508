"""Data as users hold it gives the clean result; bad data gets an error that names the cause."""

from functools import reduce

import numpy as np
import pandas as pd
import pytest

import opalg as oa

X = oa.L2(0, 8)
x = oa.unknown(X)
K = oa.integral(oa.kernels.gaussian(1), X)
TIMES, READINGS = np.array([5, 1, 3, 3, 8, 0, 6, 2]), np.array([1, 0, 1, 1, 0, 0, 1, 1])
A = oa.evaluation(X, TIMES) @ K
EQUATION = oa.Eq(A @ x, READINGS)


def read_only(array):
    array = array.astype(float)
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "hold",
    [
        list,
        tuple,
        read_only,
        np.ma.masked_array,
        lambda a: a.astype(np.float32),
        lambda a: a.astype(bool) if a.max() == 1 else a.astype(np.uint8),
        lambda a: a[:, None],
        lambda a: np.repeat(a, 2)[::2],
        lambda a: pd.Series(a, index=np.arange(8)[::-1], dtype="Int64"),
        lambda a: pd.DataFrame({"column": a}),
    ],
)
def test_ordinary_data(hold):
    times, readings = hold(TIMES), hold(READINGS)
    equation = oa.Eq(oa.evaluation(X, times) @ K @ x, readings)
    assert oa.solve(equation).x(4) == oa.solve(EQUATION).x(4)
    assert np.array_equal(np.ravel(times), TIMES)
    assert np.array_equal(np.ravel(readings), READINGS)


def broken(t, s):
    raise KeyError("oops")


WITH_GAPS = [1, 0, np.nan, 1, np.inf, 0, 1, 1]
BAD = [
    (lambda: oa.L2(1, 0), "reversed"),
    (lambda: oa.L2(1, 1), "empty"),
    (lambda: oa.L2(0, np.nan), "right end of L2 must be finite"),
    (lambda: oa.L2(0, 1, log=True), "positive left end"),
    (lambda: oa.L2(0, 1, breaks=[2]), "breaks must lie in"),
    (lambda: oa.norm(oa.L2(-1, 1, weight=lambda s: s).vector(1)), "weight .* must be positive"),
    (lambda: oa.norm(oa.L2(0, 1, weight=0).vector(1)), "but is zero"),
    (lambda: oa.norm(reduce(lambda e, _: 1 + e @ K, range(600), K) @ 1), "nested too deeply"),
    (lambda: oa.Points([]), "no values"),
    (lambda: oa.Points([[1, 2], [3]]), "differ in length"),
    (lambda: oa.Points(["1", "2"]), "must be numeric"),
    (lambda: oa.Points([1, 2], weights=[1, 0]), "weights must be positive"),
    (lambda: oa.Points(pd.date_range("2020", periods=3)), "dates .*timedelta64"),
    (lambda: oa.Points(pd.date_range("2020", periods=3, tz="UTC")), "dates"),
    (lambda: oa.Euclidean(-1), "whole number"),
    (lambda: oa.evaluation(X, [1, 9]), "outside L2"),
    (lambda: X.vector(1)(-1), "outside L2"),
    (lambda: oa.Eq(A @ x, WITH_GAPS), "2 of 8 values .* position 2"),
    (lambda: oa.Eq(A @ x, pd.Series([1] * 7 + [None], dtype="Int64")), "position 7"),
    (lambda: oa.Eq(A @ x, np.ma.masked_equal(TIMES, 3)), "2 of 8"),
    (lambda: oa.Eq(A @ x, [1, 2, 3]), "expected 8 values, got 3"),
    (lambda: oa.Eq(A @ x, []), "no values"),
    (lambda: oa.Eq(K @ x, READINGS), "evaluation"),
    (lambda: oa.Eq(A @ 1, READINGS), "needs an unknown"),
    (lambda: oa.matrix([1, 2]), "two axes"),
    (lambda: oa.matrix([[1, 2]], oa.Euclidean(3)), "cannot map"),
    (lambda: oa.integral("t * s", X), "must be a function"),
    (lambda: oa.integral(np.minimum, (0, 1)), "must be a space"),
    (lambda: K * K, "compose with `@`"),
    (lambda: K * np.nan, "must be finite"),
    (lambda: K / 0, "other than zero"),
    (lambda: oa.eig(K, 0), "k must be"),
    (lambda: oa.svd(A, 9), "of only 8"),
    (lambda: oa.eig(K, 1, tol=-1), "tol must be positive"),
    (lambda: oa.eig(K, 1, backend="galerkin"), "choose from .*spectral"),
    (lambda: oa.Spectral(size=0), "at least 1"),
    (lambda: oa.eig(oa.integral(broken, X), 1), "broken raised KeyError"),
    (lambda: oa.eig(oa.integral(lambda t: t, X), 1), "raised TypeError"),
    (lambda: oa.eig(oa.integral(lambda t, s: [t, s], X), 1), "must return one number"),
    (lambda: oa.eig(oa.integral(lambda t, s: np.sqrt(t - s), X), 1), "kernel is nan"),
    (lambda: oa.eig(oa.integral(lambda t, s: 1 / (t - s), oa.Points([1, 2])), 1), "kernel is inf"),
    (lambda: oa.norm(X.vector(lambda s: np.sqrt(s - 1))), "is nan"),
    (lambda: oa.Tikhonov(-1), "negative"),
    (lambda: oa.solve(EQUATION, 1e-3), "scheme must be"),
    (lambda: oa.solve(EQUATION, bounds=(1, 0)), "reversed"),
    (lambda: oa.solve(EQUATION, bounds=0), "must be a pair"),
    (lambda: oa.solve(EQUATION, bounds={oa.unknown(X): (0, 1)}), "no unknown of the equation"),
    (lambda: oa.solve(EQUATION, oa.Tikhonov(penalty=oa.identity(oa.L2(0, 1)))), "another space"),
    (lambda: oa.posterior(EQUATION, noise_std=-1), "noise_std must be positive"),
    (lambda: oa.posterior(EQUATION, noise_std=0), "noise_std must be positive"),
    (lambda: oa.posterior(EQUATION, noise_std=[1, 2]), "expected 8 values"),
    (lambda: oa.posterior(EQUATION, noise_std=1, noise_cov=np.eye(8)), "not both"),
    (lambda: oa.posterior(EQUATION, noise_cov=-np.eye(8)), "noise_cov must be positive"),
    (lambda: oa.posterior(EQUATION, K), "prior must be"),
    (lambda: oa.posterior(EQUATION, oa.Flat()), "no finite variance"),
    (lambda: oa.posterior(EQUATION, oa.Gaussian(0, -K)), "must be positive"),
    (lambda: oa.posterior(EQUATION, oa.Gaussian(0, np.minimum)), "must be an operator"),
    (lambda: oa.posterior(oa.Eq(K @ x, 1)), "give noise_std"),
    (lambda: oa.posterior(oa.Eq(oa.evaluation(X, [1]) @ x, [1])), "too few"),
    (lambda: oa.posterior(EQUATION).band(1, level=95), "between 0 and 1"),
]


@pytest.mark.parametrize(("call", "message"), BAD, ids=[message for _, message in BAD])
def test_bad_input(call, message):
    with pytest.raises(oa.OpalgError, match=message):
        call()
