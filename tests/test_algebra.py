"""Symbols: what simplifies, what must not, and binding them."""

import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
import sympy
from matplotlib.mathtext import MathTextParser

import opalg as oa
from opalg.algebra.rules import RULES
from opalg.algebra.traversal import walk

X, Y = oa.Hilbert("X"), oa.Hilbert("Y")
I = oa.identity(X)  # noqa: E741
A, B = oa.symbol("A", X), oa.symbol("B", X)
K = oa.symbol("K", X, Y)
S = oa.symbol("S", X, self_adjoint=True)
U, V = oa.symbol("U", X, invertible=True), oa.symbol("V", X, invertible=True)
L = oa.symbol("L", X, positive=True, invertible=True)
Omega = oa.symbol("Omega", X, positive=True)
alpha, beta = oa.scalar("alpha", positive=True), oa.scalar("beta", positive=True)
s, t, c = oa.scalar("s", real=True), oa.scalar("t", real=True), oa.scalar("c")
C = alpha + K @ Omega @ K.H

PROVED = [
    ((Omega @ K.H @ C.inv).H, C.inv @ K @ Omega),
    ((alpha + K.H @ K).inv @ K.H - K.H @ (alpha + K @ K.H).inv, oa.zero(Y, X)),
    (L**s @ L**-s, I),
    (Omega**0.5 @ Omega**0.5, Omega),
    (Omega**alpha @ Omega**beta, Omega ** (alpha + beta)),
    (Omega**0.1 @ Omega**0.2 @ Omega**0.7, Omega),
    ((L**s) ** t, L ** (s * t)),
    (L ** (s / 2) @ L ** (0.5 * s), L**s),
    ((c * A @ B + S).H, sympy.conjugate(c) * (B.H @ A.H) + S),
    ((U @ V).inv, V.inv @ U.inv),
    (U.inv.H.inv, U.H),
    (A @ U @ V @ (U @ V).inv @ B, A @ B),
    ((2 * U).inv @ U, I / 2),
    (C @ C.inv, oa.identity(Y)),
    ((K.H @ K) ** alpha @ K.H @ K, (K.H @ K) ** (alpha + 1)),
    (A + alpha * (B - A) + alpha * A, A + alpha * B),
    (A / (1 + alpha) + alpha * A / (1 + alpha), A),
    (A @ B @ A @ B - (A @ B) ** 2, oa.zero(X)),
    (0 * A + oa.zero(Y, X) @ K + I @ B, B),
    (oa.function_of(np.exp, K @ K.H) @ K, K @ oa.function_of(np.exp, K.H @ K)),
    ((alpha + S @ S) ** 0.5 @ S, S @ (alpha + S**2) ** 0.5),
    (oa.Tikhonov(alpha)(K), K.H @ (alpha + K @ K.H).inv),
    (oa.block([[A, K.H]]) @ oa.block([[B], [K]]), A @ B + K.H @ K),
    (oa.block([[A, K.H], [K, None]]).H, oa.block([[A.H, K.H], [K, None]])),
    (oa.block([[U, 0], [0, L]]).inv, oa.block([[U.inv, 0], [0, L.inv]])),
    (oa.block([[A, B], [B, A]]) + 1, oa.block([[A + 1, B], [B, A + 1]])),
    (oa.kron(A, K).H @ oa.kron(2 * B, K), 2 * oa.kron(A.H @ B, K.H @ K)),
    (oa.kron(U, L).inv @ oa.kron(U, L), oa.identity(oa.tensor(X, X))),
    (oa.kron(oa.kron(A, B), K), oa.kron(A, B, K)),
]


@pytest.mark.parametrize(("left", "right"), PROVED, ids=repr)
def test_simplify_proves(left, right):
    assert oa.simplify(left) == right
    assert oa.simplify(left - right) == oa.zero(left.domain, left.codomain)


@pytest.mark.parametrize("expression", [left for left, _ in PROVED], ids=repr)
def test_each_step_of_each_proof_holds_for_random_operators(expression):
    for step in oa.derivation(expression):
        oa.testing.check_identity(expression, step.expression, examples=20)
        expression = step.expression


def test_the_examples_above_use_every_rule():
    used = {step.rule for left, _ in PROVED for step in oa.derivation(left)}
    assert used == {rule.name for rule in RULES}


@pytest.mark.parametrize(
    "expression",
    [
        A @ A.inv,
        Omega @ Omega.inv,
        Omega**s @ Omega**-s,
        A**0.5 @ A**0.5,
        (S**2) ** 0.5,
        A.inv.inv,
        (A @ B).inv,
        (c * U).inv,
        (-Omega) ** 0.5,
        (Omega @ L) ** 0.5,
        (K.H @ K).inv @ K.H,
        (s + K.H @ K).inv @ K.H,
        oa.function_of(np.log, K.H @ K) @ K.H,
        oa.kron(S, S) ** 0.5,
        oa.Tikhonov(0)(K),
        A @ B - B @ A,
    ],
    ids=repr,
)
def test_no_rule_fires_without_its_conditions(expression):
    assert oa.derivation(expression) == []


def test_the_operators_of_an_equation_are_simplified():
    x, y = oa.unknown(X), oa.unknown(X)
    assert oa.simplify(oa.Eq(U.inv @ U @ A @ x + A @ x, S.H @ y)) == oa.Eq(2 * A @ x, S @ y)


def test_a_derivation_names_its_steps():
    steps = oa.derivation((U @ L).inv.H)
    assert [step.rule for step in steps][:2] == ["power of a product", "adjoint"]
    assert repr(steps[0]) == "= (L.inv @ U.inv).H   [power of a product]"
    assert steps[-1].expression == U.H.inv @ L.inv


@pytest.mark.parametrize(
    "declare",
    [
        lambda: oa.symbol("K", X, Y, positive=True),
        lambda: oa.symbol("K", X, positive=True, self_adjoint=False),
        lambda: oa.symbol("K", X, invertible=True, injective=False),
        lambda: oa.symbol("K", oa.L2(0, 1), compact=True, invertible=True),
        lambda: oa.symbol("K", oa.Euclidean(3), oa.Euclidean(2), injective=True),
        lambda: oa.function_of(np.exp, oa.volterra(1, oa.L2(0, 1))),
        lambda: Omega.subs({Omega: oa.matrix([[-1]])}),
        lambda: (alpha * A).subs({alpha: -1}),
    ],
)
def test_impossible_claims(declare):
    with pytest.raises(oa.PropertyError):
        declare()


UNIT = oa.L2(0, 1)


def test_the_posterior_written_once_with_symbols(backend):
    Sigma = oa.symbol("Sigma", Y, positive=True)
    gain = Omega @ K.H @ (alpha + Sigma + K @ Omega @ K.H).inv
    bell = oa.covariance(lambda t, s: np.exp(-((t - s) ** 2)), UNIT)
    values = {K: oa.integral(np.minimum, UNIT), Omega: 2 * bell, Sigma: bell / 1000, alpha: 2e-3}
    mean = (1 - gain @ K).subs(values) @ (lambda s: 2.8 * s * (1 - s)) + gain.subs(values) @ (
        lambda t: t / 2 - t**3 / 2 + t**4 / 4 + 0.01 * np.sin(3 * t)
    )
    E = oa.evaluation(UNIT, [0.1, 0.5, 0.9])
    covariance = oa.discretize(E @ (Omega - gain @ K @ Omega).subs(values) @ E.H, backend).toarray()
    assert np.asarray(oa.evaluate(E @ mean, backend=backend)) == pytest.approx(
        [0.3156096468667, 0.7601424564419, 0.2905953802333], abs=1e-10
    )
    assert np.sqrt(covariance.diagonal()) == pytest.approx(
        [0.8465405925516, 0.3058666632186, 0.4623583267014], abs=1e-10
    )


def test_binding_in_stages_and_in_equations():
    x, M = oa.unknown(X), np.array([[1.0, 2], [0, 1], [1, 0]])
    form = (K @ (alpha + A) @ x).subs({K: M}).subs({alpha: 2 * beta}).subs({A: np.eye(2), beta: 1})
    assert list(oa.solve(oa.Eq(form, 3 * M @ [1, 2]))[x].x) == pytest.approx([1, 2])
    T, f = oa.symbol("T", UNIT), oa.unknown(UNIT)
    equation = oa.Eq(f, s * UNIT.vector(1) + T @ f).subs({T: oa.volterra(1, UNIT), s: 2})
    assert oa.solve(equation).x(1) == pytest.approx(2 * np.e)
    resolvent = oa.function_of(lambda lam: 1 / (alpha + lam), Omega)
    assert list(resolvent.subs({Omega: [[3]], alpha: 1}) @ [1]) == [0.25]


def test_what_is_unbound_or_mismatched_is_named():
    with pytest.raises(oa.DataError, match="T, alpha must be given a value"):
        oa.evaluate(alpha * oa.symbol("T", UNIT) @ 1)
    with pytest.raises(oa.SpaceError, match=r"bind B .* L2\(0, 1\) is not Euclidean\(1\)"):
        (A + B).subs({A: oa.identity(UNIT), B: oa.matrix([[1]])})
    with pytest.raises(oa.SpaceError, match="subs"):
        A @ [1, 2]
    with pytest.raises(oa.SpaceError, match=r"Hilbert\('X'\) is not Hilbert\('Y'\)"):
        K @ K


@pytest.mark.parametrize(
    ("expression", "plain", "tex"),
    [
        (
            Omega @ K.H @ C.inv,
            "Omega @ K.H @ (alpha * I + K @ Omega @ K.H).inv",
            r"\Omega K^{*} \left(\alpha I + K \Omega K^{*}\right)^{-1}",
        ),
        (L ** (-s / 2) - 1e-6 * A, "L**(-s/2) - 1e-06 * A", r"L^{- \frac{s}{2}} - 10^{-6} A"),
        (
            (1 + alpha) * (A - B).H ** 0.5,
            "(alpha + 1) * (A - B).H**0.5",
            r"\left(\alpha + 1\right) \left(\left(A - B\right)^{*}\right)^{1/2}",
        ),
        (
            A @ -B - (1 + 2j) * I,
            "A @ (-B) + (-1-2j) * I",
            r"A \left(-B\right) + \left(-1-2i\right) I",
        ),
        (A - (A - B), "A - (A - B)", r"A - \left(A - B\right)"),
        (
            oa.kron(A, B) @ oa.kron(B, A),
            "kron(A, B) @ kron(B, A)",
            r"\left(A \otimes B\right) \left(B \otimes A\right)",
        ),
        (
            oa.block([[A, None], [K, K]]),
            "block([[A, 0], [K, K]])",
            r"\begin{bmatrix} A & 0 \\ K & K \end{bmatrix}",
        ),
        (
            oa.Tikhonov(alpha)(K),
            "Tikhonov(alpha)(K)",
            r"{\mathrm{Tikhonov}}_{\alpha}\left(K\right)",
        ),
        (
            oa.Eq(K @ oa.unknown(X, name="x_0"), oa.unknown(Y, name="y")),
            "Eq(K @ x_0, y)",
            "K x_{0} = y",
        ),
    ],
)
def test_printing(expression, plain, tex):
    assert repr(expression) == plain
    assert oa.latex(expression) == tex
    assert expression._repr_latex_() == f"${tex}$"


def test_a_name_stays_text():
    name = r"$\input{x}<b>^_% }"
    tex = oa.latex(oa.scalar(name) * oa.symbol(name, X).H)
    assert tex.count(r"\mathrm{\$\backslash{}input\{x\}{<}b{>}{\wedge}\_\%\ \}}") == 2
    MathTextParser("path").parse(f"${tex}$".replace("{}", " "))
    assert repr(oa.symbol(name, X)) == name


def test_long_sums_and_products():
    symbols = [oa.symbol(f"A{k}", X) for k in range(10_000)]
    long_sum, long_product, nested = sum(symbols), I, I
    for factor in symbols[:2000]:
        long_product, nested = long_product @ factor, (nested + A) @ factor
    assert oa.simplify(long_sum.H.H + long_sum - 2 * sum(symbols[1:])) == 2 * symbols[0]
    assert repr(oa.simplify(long_product.H)).startswith("A1999.H @ A1998.H")
    assert repr(long_sum).count("+") == 9999
    for expression in (long_sum, long_product, nested):
        assert pickle.loads(pickle.dumps(expression)) == expression
        assert oa.latex(oa.simplify(expression.H))
        assert expression.is_positive is None


@pytest.mark.parametrize(
    "step", [lambda e: e @ e, lambda e: e @ e.H, lambda e: (e @ e + e) / 2, lambda e: e @ B @ e]
)
def test_squaring_forty_times_takes_forty_steps(step):
    expression = A @ B
    for _ in range(40):
        expression = step(expression)
    simple = oa.simplify(expression)
    assert len(list(walk(simple))) < 40**2
    assert pickle.loads(pickle.dumps(simple)) == simple
    assert len(repr(expression)) < 2_100_000
    swap = oa.matrix([[0, 1], [1, 0]])
    assert np.sum(expression.subs({A: swap, B: swap}) @ [1, 2]) == pytest.approx(3)


def test_a_long_history_of_vectors():
    M, x = oa.matrix([[1, 0], [0, 0.5]]), oa.Euclidean(2).vector(0)
    for _ in range(300):
        x = x + M.H @ ([1, 1] - M @ x)
    assert list(np.asarray(x)) == pytest.approx([1, 2])


def test_an_operator_made_from_a_lambda_reaches_a_spawned_process():
    T = oa.integral(lambda t, s: np.minimum(t, s), oa.L2(0, 1, weight=lambda s: 2 + 0 * s))
    operator = (1 + T.H @ T).inv @ T
    here = oa.norm(operator)  # the caches are now warm
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(oa.norm, operator).result() == here
        assert pool.submit(oa.simplify, operator).result() == oa.simplify(operator)
    assert here == pytest.approx(1 / (8 / np.pi**2 + np.pi**2 / 8))
