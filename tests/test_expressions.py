import dataclasses
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import opalg as oa

X, Y = oa.L2(0, 1), oa.L2(0, 2)
K = oa.integral(np.minimum, X, name="K")


def test_import_is_light_and_small_problems_need_no_compiler():
    script = """
import sys, opalg as oa
heavy = {"numba", "llvmlite", "sympy", "matplotlib"}
assert not (heavy | {"opalg_backends"}) & set(sys.modules)
assert oa.eig(oa.volterra(1, oa.L2(0, 1)).H @ oa.volterra(1, oa.L2(0, 1)), 1).values[0] > 0.4
assert not heavy & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_one_equation_serves_every_call():
    times = np.random.default_rng(0).random(60)
    readings = times / 2 - times**3 / 2 + times**4 / 4 + 1e-3 * np.cos(1e4 * times)
    K = oa.integral(lambda t, s: np.minimum(t, s), X, name="K")
    Omega = oa.covariance(lambda t, s: 2 * np.exp(-((t - s) ** 2)), X, name="Omega")
    equation = oa.Eq(oa.evaluation(X, times) @ K @ oa.unknown(X), readings)

    assert oa.solve(equation).x(0.5) == pytest.approx(0.75, abs=0.05)
    smooth = oa.solve(equation, oa.Tikhonov(1e-6, penalty=Omega**-0.5), backend="quadrature")
    assert smooth.x(0.5) == pytest.approx(0.75, abs=0.05)
    t = np.linspace(0, 1, 200)
    low, high = oa.posterior(equation).band(t)
    assert ((low < 3 * t * (1 - t)) & (3 * t * (1 - t) < high)).mean() > 0.9
    post = oa.posterior(equation, oa.Gaussian(0, Omega), noise_std=0.01, scheme=oa.Tikhonov(2e-3))
    assert abs(post.mean(0.5) - 0.75) < 2 * post.std(0.5)


def test_building_computes_nothing():
    def symbolic_only(*arguments):
        assert not any(isinstance(x, np.ndarray | float) for x in arguments)
        return abs(arguments[0]) if arguments[0] else 0

    A = oa.integral(symbolic_only, X) + oa.multiplication(symbolic_only, X)
    B = (A.H @ A / 3 - 2j * A.inv) ** 0.5
    equation = oa.Eq(oa.evaluation(X, [0.5]) @ (B @ oa.unknown(X) + A @ symbolic_only), [1])
    assert equation.left.space == oa.Points([0.5])


def test_expressions_are_values():
    twin = oa.integral(lambda a, b: np.minimum(a, b), oa.L2(0.0, 1.0), name="other")
    assert 2 * twin @ twin.H + twin == 2 * K @ K.H + K
    assert len({K, twin, K.H.H, K.H, oa.integral(np.maximum, X)}) == 3
    assert oa.matrix([[1, 2]]) == oa.matrix(np.array([[1.0, 2.0]])) != oa.matrix([[1, 3]])
    assert oa.unknown(X) != oa.unknown(X)
    with pytest.raises(dataclasses.FrozenInstanceError):
        K.domain = Y


def test_spaces_are_equal_by_value():
    assert oa.L2(0, 1, lambda s: 1 + s) == oa.L2(0, 1, lambda u: 1 + u) != X
    assert oa.Points([1, 2]) == oa.Points(np.array([[1.0], [2.0]]), [1, 1]) != oa.Points([2, 1])
    assert oa.direct_sum(X, Y) == oa.direct_sum(X, Y) != oa.direct_sum(Y, X)


def test_later_changes_to_an_array_do_not_reach_an_operator():
    array = np.eye(2)
    A = oa.matrix(array)
    array[0, 0] = 5
    assert list(A @ [1, 1]) == [1, 1]


def test_numpy_and_pandas_leave_the_arithmetic_to_opalg():
    assert np.float64(2) * K == 2 * K == K * np.array(2)
    A, x = oa.matrix(np.eye(2)), oa.unknown(oa.Euclidean(2))
    for offset in (np.array([1, 2]), pd.Series([1, 2], index=[7, 3]), [1, 2]):
        assert list(oa.solve(oa.Eq(offset + A @ x, [3, 3])).x) == pytest.approx([2, 1])
        assert list(offset - A @ [1, 1]) == [0, 1]


@pytest.mark.parametrize(
    "build",
    [
        lambda L: K @ L,
        lambda L: K + L,
        lambda L: L @ X.vector(1),
        lambda L: L @ oa.unknown(X),
        lambda L: X.vector(1) + Y.vector(1),
        lambda L: oa.Eq(K @ oa.unknown(X), Y.vector(1)),
        lambda L: oa.unknown(X) + oa.unknown(Y),
        lambda L: oa.block([[K, L]]),
        lambda L: oa.integral(1, X, Y) ** 2,
    ],
)
def test_mismatched_spaces_are_named_at_once(build):
    with pytest.raises(oa.SpaceError) as raised:
        build(oa.identity(Y))
    assert "L2(0, 1)" in str(raised.value)
    assert "L2(0, 2)" in str(raised.value)


def test_plain_points_and_plain_vectors_compose():
    assert list(oa.matrix([[1, 1]]) @ oa.evaluation(X, [0.25, 0.5]) @ (lambda t: t)) == [0.75]
    with pytest.raises(oa.SpaceError, match="weighted"):
        oa.matrix([[1, 1]]) @ oa.evaluation(X, oa.Points([0.25, 0.5], weights=[1, 2]))


def test_repr_reads_like_the_formula():
    L, x = oa.volterra(1, X, name="L"), oa.unknown(X, name="f")
    assert repr((K.H @ K + 0.5).inv @ (K - L) ** 2) == "(K.H @ K + 0.5 * I).inv @ (K - L)**2"
    assert repr(oa.Eq(x, K @ x - 2 * (L @ x))) == "Eq(f, (K - 2 * L) @ f)"
