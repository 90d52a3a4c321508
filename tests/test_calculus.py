"""Powers, functions, Kronecker products and lazy schemes, as numbers."""

import tracemalloc

import numpy as np
import pytest
import scipy.linalg

import opalg as oa
from opalg import interruptible

X = oa.L2(0, 1)
RNG = np.random.default_rng(0)


def array(operator):
    return oa.discretize(operator).toarray()


@pytest.fixture
def factorizations(monkeypatch):
    calls = []
    for name in ("svd", "eigh"):
        original = getattr(interruptible, name)

        def counted(matrix, *args, original=original, name=name, **options):
            calls.extend([name] * (np.ndim(matrix) == 2))
            return original(matrix, *args, **options)

        monkeypatch.setattr(interruptible, name, counted)
    return calls


def test_functions_of_one_operator_share_one_factorization(factorizations):
    t = np.linspace(0, 1, 12)
    P, M = oa.covariance(np.minimum, oa.Points(t + 1)), np.minimum.outer(t, t) + 1
    result = array(P**0.5 + (P + 2) ** -0.25 + oa.function_of(np.exp, -P) + (3 + P).inv)
    assert factorizations == ["eigh"]
    shifted = scipy.linalg.fractional_matrix_power(M + 2 * np.eye(12), -0.25)
    exact = (
        scipy.linalg.sqrtm(M) + shifted + scipy.linalg.expm(-M) + np.linalg.inv(M + 3 * np.eye(12))
    )
    assert result == pytest.approx(exact)


def test_every_alpha_shares_one_svd(factorizations):
    M, alphas = RNG.normal(size=(7, 4)), np.geomspace(0.01, 10, 50)
    K = oa.matrix(M)
    result = array(sum(oa.Tikhonov(a)(K) + K.H @ (a + K @ K.H).inv for a in alphas))
    assert factorizations == ["svd"]
    exact = sum(2 * np.linalg.solve(M.T @ M + a * np.eye(4), M.T) for a in alphas)
    assert result == pytest.approx(exact)


def test_a_power_of_a_gram_operator_keeps_small_singular_values():
    U, V = (np.linalg.qr(RNG.normal(size=(5, 5)))[0] for _ in range(2))
    values = np.geomspace(1, 1e-12, 5)
    K = oa.matrix(U * values @ V.T)
    assert np.linalg.eigvalsh(array((K.H @ K) ** 0.25))[::-1] == pytest.approx(
        values**0.5, rel=1e-3
    )


def test_chains_are_multiplied_in_a_cheap_order():
    u, v = oa.matrix(RNG.normal(size=(5000, 1))), oa.matrix(RNG.normal(size=(1, 5000)))
    W = oa.multiplication(2, oa.Euclidean(5000))
    tracemalloc.start()
    result = array(u @ v @ W @ u)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 5e6  # u @ v, or W, would take 200 MB
    assert result == pytest.approx(2 * u.array * (v.array @ u.array))


def test_lowering_simplifies_first():
    L = oa.hilbert_scale(X)
    assert (L @ L.inv @ np.exp)(1.0) == pytest.approx(np.e)
    with pytest.raises(oa.IllPosedError):
        oa.evaluate(L @ np.exp)


def test_kronecker_order():
    A = oa.kron(oa.matrix([[1, 0], [1, 1]]), oa.identity(oa.Euclidean(2)))
    assert np.asarray(A @ [1, 2, 3, 4]).tolist() == [[1, 2], [4, 6]]
    assert np.asarray(A @ [[1, 2], [3, 4]]).tolist() == [[1, 2], [4, 6]]


def test_a_large_kronecker_product_is_applied_factor_by_factor():
    A, B, x = RNG.normal(size=(3, 1000, 1000))
    image = oa.kron(oa.matrix(A), oa.matrix(B)) @ x
    assert np.abs(np.asarray(image) - A @ x @ B.T).max() < 1e-9


def test_solving_on_a_grid():
    A, B, x = (
        RNG.normal(size=(3, 3)) + 3 * np.eye(3),
        np.array([[2, 1], [0, 1]]),
        RNG.normal(size=(3, 2)),
    )
    K = oa.kron(oa.matrix(A), oa.matrix(B))
    equation = oa.Eq(K @ oa.unknown(K.domain), A @ x @ B.T)
    assert np.asarray(oa.solve(equation).x) == pytest.approx(x)
    low, high = oa.posterior(equation, oa.Flat(), noise_std=0.1).band()
    assert (low + high) / 2 == pytest.approx(x)


def test_the_spectrum_of_a_kronecker_product_of_integrals():
    K = oa.integral(np.minimum, X)
    values = oa.eig(oa.kron(K, oa.matrix(np.diag([1, 0.5]))), 3).values
    assert values == pytest.approx(4 / np.pi**2 * np.array([1, 0.5, 1 / 9]))
    with pytest.raises(oa.SpaceError, match="factors must all be finite, or all be intervals"):
        oa.discretize(oa.kron(K, oa.matrix(np.eye(2))))


@pytest.mark.parametrize(
    ("space", "length"),
    [(X, 1), (oa.L2(-3, 4), 7), (oa.L2(1, np.e**2, log=True), 2), (oa.L2(0, 1, weight=3), 1)],
)
def test_the_eigenvalues_of_a_hilbert_scale(space, length, backend):
    exact = np.sqrt(1 + (np.arange(5) * np.pi / length) ** 2)
    for power in (-1, -2, -3):
        values = oa.eig(oa.hilbert_scale(space) ** power, 5, backend=backend).values
        assert values == pytest.approx(exact**power, abs=1e-10)


def test_a_weighted_hilbert_scale():
    """With the weight exp(2s), −f″ − 2f′ has the eigenvalues 0 and 1 + k²π²."""
    L = oa.hilbert_scale(oa.L2(0, 1, weight=lambda s: np.exp(2 * s)))
    assert 1 / oa.eig(L**-2, 3).values == pytest.approx([1, 2 + np.pi**2, 2 + 4 * np.pi**2])


class Cutoff(oa.Scheme):
    def filter(self, lam, alpha):
        return (lam >= alpha) / np.maximum(lam, alpha)


TIMES = RNG.random(30)
READINGS = np.sin(4 * TIMES) / 4 + 0.01 * RNG.normal(size=30)


@pytest.mark.parametrize("scheme", [oa.Tikhonov, Cutoff])
@pytest.mark.parametrize(
    "penalty",
    [
        None,
        3 * oa.derivative(X, 2),
        oa.hilbert_scale(X) ** 2,
        oa.covariance(oa.kernels.gaussian(0.3), X).inv,
        oa.multiplication(np.exp, X),
    ],
)
def test_a_lazy_scheme_is_what_solve_applies(scheme, penalty):
    K = oa.integral(lambda t, s: np.exp(-30 * (t - s) ** 2), X, oa.Points(TIMES))
    solution = oa.solve(oa.Eq(K @ oa.unknown(X), READINGS), scheme(1e-3, penalty=penalty), tol=1e-7)
    alpha = oa.scalar("alpha", positive=True)
    lazy = scheme(alpha, penalty=penalty)(K).subs({alpha: 1e-3}) @ READINGS
    assert oa.norm(oa.evaluate(lazy, tol=1e-7) - solution.x) < 1e-6 * oa.norm(solution.x)


def test_alpha_is_not_squared(backend):
    assert oa.evaluate(oa.Tikhonov(0.5)(oa.identity(X)) @ 1, backend=backend)(0.3) == pytest.approx(
        2 / 3
    )


def test_functions_of_an_integral_operator(backend):
    K, mode = oa.integral(np.minimum, X), lambda t: np.sin(np.pi * t / 2)
    image = oa.evaluate(oa.function_of(lambda x: np.exp(1j * x), K).H @ mode, backend=backend)
    assert image(1.0) == pytest.approx(np.exp(-4j / np.pi**2))
    with pytest.raises(oa.IllPosedError, match="unbounded"):
        oa.evaluate(oa.function_of(np.log, K) @ mode)
