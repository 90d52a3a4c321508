"""Bad input gets an error that names the argument and the cause."""

import datetime
from functools import reduce

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import opalg as oa
from entries import ENTRIES, EQUATION, A, K, X, x
from entries import T as TIMES
from entries import Y as READINGS

DAY = np.datetime64("2020-01-01")


def broken(t, s):
    raise KeyError("oops")


def confused(*points):
    return np.ones(2) + np.ones(3)


def spoiled(array, value, place=1):
    array = array.astype(float if isinstance(value, float) else object)
    array.flat[place % array.size] = value
    return array


JUNK = ["3x", DAY, datetime.date(2020, 1, 1), object(), np.nan]
NO_NUMBER = [*JUNK, [[1, 2], [3]], [], np.arange(1.0, 6), pd.Series(np.arange(1.0, 6))]
NOT_POSITIVE = [*NO_NUMBER, np.inf, -1, 1j, "3"]
NO_FUNCTION = [
    *NO_NUMBER,
    np.inf,
    broken,
    confused,
    lambda: 1,
    lambda *points: np.ones((7, 5)),
    lambda *points: [1, [2, 3]],
    lambda *points: [points[0]] * 2,
    lambda *points: "a",
    lambda *points: None,
    lambda *points: points[0] * np.nan,
]
NOT_OF_KIND = {
    "name": [3, [1], object()],
    "end": NO_NUMBER,
    "real": [*NO_NUMBER, np.inf],
    "thing": [*NO_NUMBER, np.inf],
    "seed": [*JUNK, -1],
    "positive": NOT_POSITIVE,
    "count": [*NOT_POSITIVE, 1.5],
    "function": NO_FUNCTION,
}
SPOILERS = [
    lambda a, i: spoiled(a, np.nan, i),
    lambda a, i: spoiled(a, -np.inf, i).astype(np.float32),
    lambda a, i: spoiled(a, None, i).tolist(),
    lambda a, i: spoiled(a, "n/a", i).tolist(),
    lambda a, i: spoiled(a, pd.NaT, i),
    lambda a, i: np.ma.masked_array(a, np.isnan(spoiled(a, np.nan, i))),
    lambda a, i: pd.DataFrame(spoiled(a, np.nan, i)).astype("Int64"),
    lambda a, i: DAY + a.astype(int),
    lambda a, i: a.astype("timedelta64[s]"),
]
ARGUMENTS = [(name, key) for name, own in ENTRIES.items() for key in own.arguments]


def is_refused(name, key, value):
    with pytest.raises(oa.OpalgError, match=ENTRIES[name].arguments[key].named):
        ENTRIES[name](**{key: value})


@pytest.mark.parametrize(("name", "key"), ARGUMENTS)
def test_every_argument(name, key):
    kind, clean, *_ = ENTRIES[name].arguments[key]
    if (values := NOT_OF_KIND.get(kind)) is None:
        values = [*JUNK, [[1, 2], [3]], *(spoil(clean, 0) for spoil in SPOILERS)]
        values += [] if kind == "set" else [[]]
    for value in values:
        is_refused(name, key, value)
    plt.close("all")


@settings(max_examples=200)
@given(
    st.sampled_from(
        [(n, k) for n, k in ARGUMENTS if ENTRIES[n].arguments[k].kind not in NOT_OF_KIND]
    ),
    st.sampled_from(SPOILERS),
    st.integers(0, 119),
)
def test_one_bad_value_anywhere(argument, spoil, place):
    name, key = argument
    is_refused(name, key, spoil(ENTRIES[name].arguments[key].clean, place))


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
    (lambda: oa.eig(oa.integral(confused, X), 1), "confused raised ValueError"),
    (lambda: oa.models.regression(range(20), [*map(str, range(19)), "?"]), "to_numeric"),
    (lambda: K - np.eye(2), "wrap an array"),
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
