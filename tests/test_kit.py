import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import opalg as oa
from opalg import testing
from opalg.discrete import lowering

X, Y = oa.Hilbert("X"), oa.Hilbert("Y")
A, B, K, J = oa.symbol("A", X), oa.symbol("B", X), oa.symbol("K", X, Y), oa.symbol("J", Y, X)
P, Q = oa.symbol("P", X, positive=True), oa.symbol("Q", X, positive=True)
L = oa.symbol("L", X, positive=True, invertible=True)
M = oa.symbol("M", Y, invertible=True)
alpha, s = oa.scalar("alpha", positive=True), oa.scalar("s", real=True)
c, z = oa.scalar("c"), oa.scalar("z")
C = alpha + K @ P @ K.H
UNIT = oa.L2(0, 1)
V, T = oa.volterra(1, UNIT), oa.symbol("T", UNIT)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((P @ K.H @ C.inv).H, C.inv @ K @ P),
        ((alpha + K.H @ K).inv @ K.H - K.H @ (alpha + K @ K.H).inv, 0),
        (L**s @ L**-s, 1),
        (P**0.5 @ P**0.5, P),
        ((A + J @ M @ K).inv, A.inv - A.inv @ J @ (M.inv + K @ A.inv @ J).inv @ K @ A.inv),
        ((A - c).inv - (A - z).inv, (c - z) * (A - c).inv @ (A - z).inv),
        ((s * A).H, s * A.H),
        (oa.hilbert_scale(X) ** s @ oa.hilbert_scale(X), oa.hilbert_scale(X) ** (s + 1)),
        (T @ (V + V.H), T @ oa.integral(1, UNIT)),
        (V.H @ V, oa.integral(lambda t, s: 1 - np.maximum(t, s), UNIT)),
    ],
    ids=repr,
)
def test_true_identities_are_accepted(left, right):
    assert testing.check_identity(left, right) is None


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (A @ B, B @ A),
        ((A @ B).H, A.H @ B.H),
        ((P + Q) ** 0.5, P**0.5 + Q**0.5),
        ((A + B) ** 0.5, A**0.5 + B**0.5),
        ((c * A).H, c * A.H),
        (1e-12 * A @ B, 1e-12 * B @ A),
        (A + 1e-12 * B, A),
        (P @ Q, Q @ P),
        (K.H @ K, 0),
    ],
    ids=repr,
)
def test_false_identities_get_a_small_counterexample(left, right):
    with pytest.raises(AssertionError, match="is not") as raised:
        testing.check_identity(left, right)
    assert max(map(int, re.findall(r"of size (\d+)", str(raised.value)))) <= 2


def test_false_identities_between_functions():
    for left, right in [(V @ T, T @ V), (1e-12 * V, 1e-12 * V.H)]:
        with pytest.raises(AssertionError, match="differ by"):
            testing.check_identity(left, right)


def test_an_identity_that_is_never_defined_is_not_accepted():
    with pytest.raises(AssertionError, match="defined in only 0"):
        testing.check_identity((-L) ** 0.5, (-L) ** 0.5, examples=10)


def test_check_adjoint_sees_a_dropped_conjugate(monkeypatch):
    operator = oa.integral(lambda t, s: np.exp(1j * t) * s, oa.L2(0, 1, weight=np.exp), UNIT)
    testing.check_adjoint(operator)
    testing.check_adjoint(K @ A - K @ A.H)
    monkeypatch.setattr(lowering, "adjoint_of", np.transpose)
    monkeypatch.setattr("opalg.discrete.action.adjoint_of", np.transpose)
    with pytest.raises(AssertionError, match="but"):
        testing.check_adjoint(operator)


@settings(max_examples=25)
@given(testing.expressions(max_depth=2))
def test_checks_may_stand_inside_a_hypothesis_test(expression):
    testing.check_identity(expression, oa.simplify(expression), examples=1)
    testing.check_adjoint(expression, examples=2)


@settings(max_examples=60)
@given(st.data(), testing.spaces())
def test_strategies_keep_their_declarations(data, space):
    operator = data.draw(testing.operators(space, positive=True, invertible=True))
    f = data.draw(testing.vectors(space))
    assert oa.inner(operator @ f, f).real >= 0.89 * oa.norm(f) ** 2
    assert oa.norm(operator - operator.H) < 1e-12


class TestSpectral(testing.BackendContract):
    backend = "spectral"


class TestQuadrature(testing.BackendContract):
    backend = oa.Quadrature()


class TestKernel(testing.BackendContract):
    backend = "kernel"


class TestFourier(testing.BackendContract):
    backend = "fourier"


class TestSplines(testing.BackendContract):
    backend = oa.Splines()


def test_the_contract_catches_a_backend_that_drops_the_weight():
    class Careless(oa.Spectral):
        def basis(self, space, level):
            return super().basis(oa.L2(space.a, space.b, log=space.log), level)

    contract = testing.BackendContract()
    contract.backend = Careless()
    with pytest.raises(AssertionError):
        contract.test_a_smooth_kernel_in_a_weighted_space()
