"""⟨Af, g⟩ = ⟨f, A*g⟩ for random expressions on weighted real and complex spaces."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import opalg as oa
from opalg.testing.reference import inner_product

FUNCTIONS = [
    oa.L2(0.5, 2),
    oa.L2(0.5, 2, weight=lambda s: 1 + s**2),
    oa.L2(0.5, 2, weight=lambda s: np.exp(-s), breaks=[1.2]),
    oa.L2(0.25, 3, weight=lambda s: 2 + np.sin(s), log=True),
]
READINGS = oa.Points([1.5, 0.7, 1.9, 0.7], weights=[1, 2, 0.5, 3])
spaces = st.sampled_from([*FUNCTIONS, READINGS, oa.Euclidean(2, weights=[0.5, 4])])
reals = st.sampled_from([-1.5, -0.7, 0.4, 1.0, 2.0])
numbers = reals | st.builds(complex, reals, reals)


@st.composite
def functions(draw):
    a, b = draw(numbers), draw(numbers)
    return lambda s: a * np.cos(2 * s) + b * s + 0.3


@st.composite
def kernels(draw):
    a, b = draw(numbers), draw(reals)
    shapes = [
        lambda t, s: a * np.sin(t + b * s) + t,
        lambda t, s: a * np.minimum(t, s) + b * s,
        lambda t, s: np.exp(-a * abs(t - s) / 3) * (b + t),
    ]
    return draw(st.sampled_from(shapes))


@st.composite
def leaves(draw, X, Y):
    kernel, f, g = draw(kernels()), draw(functions()), draw(functions())
    options = [
        oa.integral(kernel, X, Y),
        oa.volterra(kernel, X, Y),
        oa.columns([g], Y) @ oa.functional(f, X),
        oa.zero(X, Y),
    ]
    if X == Y:
        damped = oa.covariance(oa.kernels.gaussian(1), X) + 1
        options += [oa.multiplication(f, X), oa.identity(X), damped.inv, damped**0.5]
    if Y is READINGS:
        options.append(oa.evaluation(FUNCTIONS[1], Y) @ oa.integral(kernel, X, FUNCTIONS[1]))
    if not isinstance(X, oa.L2) and not isinstance(Y, oa.L2):
        entries = draw(st.lists(numbers, min_size=X.size * Y.size, max_size=X.size * Y.size))
        options.append(oa.matrix(np.reshape(entries, (Y.size, X.size)), X, Y))
    return draw(st.sampled_from(options))


@st.composite
def expressions(draw, X, Y, depth=3):
    kind = draw(st.sampled_from(["+", "@", "*", "H", "block", "leaf"])) if depth else "leaf"

    def part(domain, codomain):
        return draw(expressions(domain, codomain, depth - 1))

    if kind == "+":
        return part(X, Y) + part(X, Y)
    if kind == "@":
        Z = draw(spaces)
        return part(Z, Y) @ part(X, Z)
    if kind == "*":
        return draw(numbers) * part(X, Y)
    if kind == "H":
        return part(Y, X).H
    if kind == "block":
        Z, W = draw(spaces), draw(spaces)
        column = oa.block([[draw(leaves(X, Z))], [draw(leaves(X, W))]])
        return oa.block([[part(Z, Y), draw(leaves(W, Y))]]) @ column
    return draw(leaves(X, Y))


@pytest.mark.parametrize("backend", ["spectral", "quadrature"])
@settings(max_examples=120, phases=[Phase.generate])
@given(data=st.data(), X=spaces, Y=spaces, f=functions(), g=functions())
def test_adjoint_identity(backend, data, X, Y, f, g):
    A, f, g = data.draw(expressions(X, Y)), X.vector(f), Y.vector(g)
    image, preimage = (oa.evaluate(v, backend=backend) for v in (A @ f, A.H @ g))
    left, right = inner_product(image, g), inner_product(f, preimage)
    scale = np.sqrt(abs(inner_product(image, image) * inner_product(g, g)))
    assert abs(left - right) <= 1e-9 * max(scale, 1)


def values_matrix(A):
    return np.column_stack([np.asarray(A @ e) for e in np.eye(A.domain.size)])


def test_the_adjoint_is_not_the_transpose():
    A = oa.matrix([[1, 2], [3, 4]], oa.Euclidean(2, [1, 2]), oa.Euclidean(2, [3, 4]))
    assert values_matrix(A.H) == pytest.approx(np.array([[3, 12], [3, 8]]))


def test_the_adjoint_conjugates():
    A, adjoint = oa.matrix([[-1j, 1], [2, 0]]), np.array([[1j, 2], [1, 0]])
    assert values_matrix(A.H) == pytest.approx(adjoint)
    assert values_matrix((1j * A).H) == pytest.approx(-1j * adjoint)


def test_the_adjoint_of_a_derivative_keeps_its_boundary_terms(backend):
    X = oa.L2(0, 1)
    D = oa.derivative(X)
    assert oa.inner(lambda t: t, D.H @ 1, backend=backend) == pytest.approx(1)
    vanishing = oa.evaluate(D.H @ (lambda t: t * (1 - t)), backend=backend, tol=1e-9)
    assert vanishing(0.2) == pytest.approx(-0.6)
    with pytest.raises(oa.ConvergenceError, match="square-integrable"):
        oa.evaluate(D.H @ 1, backend=backend)
