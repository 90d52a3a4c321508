"""Large operators keep their structure. Expected values come from SciPy or from a closed form."""

import numpy as np
import pylops
import pytest
import scipy

import opalg as oa
from opalg.discrete import krylov_form

rng = np.random.default_rng(0)
UNIT = oa.L2(0, 1)


def matern(r):
    return (1 + 5**0.5 * r + 5 * r**2 / 3) * np.exp(-(5**0.5) * r)


def chain(n, middle=4.0):
    return scipy.sparse.diags_array([-1.0, middle, -2.0], offsets=[-1, 0, 1], shape=(n, n))


def test_kernel_sums_over_a_cloud(peak_memory):
    t, f = rng.random((30_000, 3)), rng.normal(size=30_000)
    K = oa.covariance(oa.kernels.matern(2.5, 0.3), oa.Points(t))
    sums = np.asarray(oa.evaluate(K @ f, backend="kernel"))
    assert peak_memory() < 100e6
    assert sums[:20] == pytest.approx(matern(scipy.spatial.distance.cdist(t[:20], t) / 0.3) @ f)


def test_krylov_methods_on_a_cloud():
    t, y = rng.random((1500, 2)), rng.normal(size=1500)
    space = oa.Points(t)
    K, x = oa.covariance(oa.kernels.matern(2.5, 0.3), space), oa.unknown(space)
    table = matern(scipy.spatial.distance.cdist(t, t) / 0.3)
    found = oa.eig(K, 6, backend="kernel")
    assert found.values == pytest.approx(np.linalg.eigvalsh(table)[::-1][:6], rel=1e-10)
    vector = np.asarray(found.vectors[5])
    assert table @ vector == pytest.approx(found.values[5] * vector, abs=1e-7)
    solution = oa.solve(oa.Eq((0.01 + K) @ x, y), backend="kernel")
    exact = np.linalg.solve(0.01 * np.eye(1500) + table, y)
    assert np.asarray(solution.x) == pytest.approx(exact, abs=1e-8 * np.abs(exact).max())


@pytest.mark.parametrize("name", ["kernel", "fourier"])
def test_a_large_basis_stores_no_matrix(name, peak_memory):
    backend = {"kernel": oa.Kernel, "fourier": oa.Fourier}[name](size=4000)
    K, u = oa.convolution(lambda lag: np.exp(-abs(lag)), UNIT), oa.unknown(UNIT)
    values = oa.eig(K, 3, backend=backend).values
    assert values == pytest.approx([0.738810809416, 0.138003775354, 0.045088487290], abs=1e-11)
    V, t = oa.volterra(lambda t, s: np.exp(s - t), UNIT), np.linspace(0, 1, 7)
    assert oa.solve(oa.Eq(u, 1 + V @ u), backend=backend).x(t) == pytest.approx(1 + t, abs=1e-10)
    assert oa.norm(oa.volterra(1, UNIT), backend=backend) == pytest.approx(2 / np.pi, rel=1e-10)
    readings = oa.evaluation(UNIT, t := rng.random(500)) @ V @ 1
    assert np.asarray(oa.evaluate(readings, backend=backend)) == pytest.approx(-np.expm1(-t))
    assert peak_memory() < 100e6  # the matrix alone would take 128 MB


@pytest.mark.parametrize("size", [63, 64, 4096])
def test_waves(size):
    circle = oa.L2(-1, 1, periodic=True)
    K = oa.discretize(oa.convolution(lambda u: (u > 0) * (u < 0.5), circle), oa.Fourier(size=size))
    image = K.codomain_basis.vector(K @ K.domain_basis.project(lambda s: np.cos(3 * np.pi * s)))
    t = rng.uniform(-1, 1, 200)
    exact = (np.sin(3 * np.pi * t) - np.sin(3 * np.pi * (t - 0.5))) / (3 * np.pi)
    assert K.shape == (size, size)
    assert image(t) == pytest.approx(exact, abs=1e-12)


def test_a_million_samples(peak_memory):
    n = 1_000_000
    f, response = rng.normal(size=n), rng.random(501)
    K = oa.convolution((np.arange(-100, 401) / 7, response), oa.Points(np.arange(n) / 7))
    found = np.asarray(oa.evaluate(K @ f, backend="fourier"))
    assert np.abs(found - np.convolve(f, response)[100 : n + 100]).max() < 1e-6
    assert peak_memory() < 400e6


@pytest.mark.parametrize("shape", [(1024, 1024), (30, 41)])
def test_an_image(shape):
    image, psf = rng.normal(size=shape), rng.normal(size=(5, 7)) + 1j
    pixels = oa.tensor(*(oa.Points(np.arange(n)) for n in shape))
    K = oa.convolution(((np.arange(-2, 3), np.arange(-3, 4)), psf), pixels)
    assert (
        np.abs(np.asarray(K @ image) - scipy.ndimage.convolve(image, psf, mode="constant")).max()
        < 1e-11
    )
    back = scipy.ndimage.correlate(image, psf, mode="constant")
    assert np.abs(np.asarray(K.H @ image) - back).max() < 1e-11


def test_a_kronecker_product_is_never_formed(peak_memory):
    A, B, x = (rng.normal(size=(1000, 1000)) / 30 for _ in range(3))
    K = oa.kron(oa.matrix(A), oa.matrix(B))
    assert np.abs(np.asarray(K @ x) - A @ x @ B.T).max() < 1e-12
    assert np.abs(oa.discretize(K).H @ x.ravel() - (A.T @ x @ B).ravel()).max() < 1e-12
    assert oa.norm(K) == pytest.approx(np.linalg.norm(A, 2) * np.linalg.norm(B, 2))
    assert oa.trace(K) == pytest.approx(np.trace(A) * np.trace(B))
    logs = np.linalg.slogdet(A)[1] + np.linalg.slogdet(B)[1]
    assert oa.det(K, log=True) == pytest.approx(1000 * logs)
    assert np.abs(np.asarray(K.inv @ (A @ x @ B.T)) - x).max() < 1e-6
    found = np.asarray(oa.solve(oa.Eq(K @ oa.unknown(K.domain), x), oa.Tikhonov(0.1)).x)
    assert np.abs(A.T @ (A @ found @ B.T - x) @ B + 0.1 * found).max() < 1e-12
    assert peak_memory() < 400e6


def test_a_banded_matrix(peak_memory):
    n = 200_000
    M, truth = chain(n), rng.normal(size=n)
    A = oa.matrix(M) + oa.multiplication(np.arange(n) % 2, oa.Euclidean(n))
    y = M @ truth + np.arange(n) % 2 * truth
    assert np.abs(np.asarray(A @ truth) - y).max() < 1e-13
    assert np.abs(np.asarray(A.inv @ y) - truth).max() < 1e-12
    solution = oa.solve(oa.Eq(A @ oa.unknown(A.domain), y))
    assert solution.alpha == 0
    assert np.abs(np.asarray(solution.x) - truth).max() < 1e-6
    assert peak_memory() < 400e6


def test_low_rank_and_repeated_values(peak_memory):
    n = 300_000
    U = oa.columns(np.linalg.qr(rng.normal(size=(n, 4)))[0] * [3, 2, 2, 2], oa.Euclidean(n))
    assert oa.eig(1 + U @ U.H, 5).values == pytest.approx([10, 5, 5, 5, 1], rel=1e-10)
    y = rng.normal(size=n)
    assert oa.norm((1 + U @ U.H) @ ((1 + U @ U.H).inv @ y) - y) < 1e-8
    assert peak_memory() < 500e6


def test_a_sparse_matrix_is_copied_and_weighted():
    M = scipy.sparse.coo_matrix(([1, 1, 1, 3, 4], ([0, 0, 0, 1, 1], [0, 1, 1, 0, 1])))
    A = oa.matrix(M, oa.Euclidean(2, [1, 2]), oa.Euclidean(2, [3, 4]))
    M.data[:] = 0
    assert np.asarray(A.H @ [1, 10]) == pytest.approx([123, 83])
    with pytest.raises(oa.DataError, match="NaN"):
        oa.matrix(scipy.sparse.csr_array([[np.nan]]))


@pytest.mark.parametrize("library", ["sparse", "scipy", "pylops"])
@pytest.mark.parametrize("n", [30, 20_000])
def test_operators_of_other_libraries(library, n):
    M = chain(n, 1 + 0.5j).tocsr()[1:]
    given = {
        "sparse": M,
        "scipy": scipy.sparse.linalg.aslinearoperator(M),
        "pylops": pylops.MatrixMult(M, dtype=complex),
    }
    A, y = oa.matrix(given[library]), rng.normal(size=n - 1)
    assert np.allclose(A.H @ y, M.conj().T @ y)
    found = oa.solve(oa.Eq(A @ oa.unknown(A.domain, complex), y), oa.Tikhonov(0.5)).x
    normal = (M.conj().T @ M + 0.5 * scipy.sparse.eye_array(n)).tocsc()
    assert np.allclose(found, scipy.sparse.linalg.spsolve(normal, M.conj().T @ y), atol=1e-6)


def test_an_operator_with_no_adjoint():
    A = oa.matrix(scipy.sparse.linalg.LinearOperator((3, 3), matvec=np.cumsum, dtype=float))
    assert list(A @ [1, 2, 3]) == [1, 3, 6]
    with pytest.raises(oa.DataError, match="rmatvec"):
        oa.evaluate(A.H @ [1, 2, 3])


def test_a_spectrum_that_is_not_real():
    n = 3000
    turn = scipy.sparse.block_diag(
        [[[0, -3], [3, 0]], scipy.sparse.diags_array(2 / np.arange(1, n - 1))]
    )
    values = oa.eig(oa.matrix(turn), 3).values
    assert sorted(values, key=np.imag) == pytest.approx([-3j, 2, 3j])


def test_the_rule_chooses_alike_with_and_without_a_matrix(monkeypatch):
    t = np.arange(2100)
    table = scipy.linalg.toeplitz(np.exp(-((t / 6) ** 2)))
    y = table @ np.sin(t**2 / 4e4) + 3 + np.random.default_rng(1).normal(0, 0.3, len(t))
    space = oa.Points(t)
    x, offset = oa.unknown(space), oa.columns([1], space) @ oa.unknown(oa.Euclidean(1))
    blur = oa.convolution(lambda u: np.exp(-((u / 6) ** 2)), space)
    free = oa.solve(oa.Eq(blur @ x + offset, y))
    assert isinstance(free.backend, oa.Fourier)
    dense = oa.solve(oa.Eq(oa.matrix(table, space, space) @ x + offset, y))
    assert free.alpha == pytest.approx(dense.alpha, rel=0.2)
    same = oa.solve(oa.Eq(oa.matrix(table, space, space) @ x + offset, y), oa.Tikhonov(free.alpha))
    assert oa.norm(free.x - same.x) <= 10 * free.error * oa.norm(same.x) <= 1e-3 * oa.norm(same.x)
    monkeypatch.setattr(krylov_form, "_STORED", 0)  # the vectors are then made a second time
    assert oa.norm(oa.solve(oa.Eq(blur @ x + offset, y)).x - free.x) <= 1e-12 * oa.norm(free.x)


def test_a_backend_that_cannot_serve_names_one_that_can():
    K = oa.integral(np.minimum, UNIT, name="K")
    with pytest.raises(
        oa.PropertyError, match="Fourier backend cannot serve K; use backend='spectral'"
    ):
        oa.eig(1 + K, 1, backend="fourier")


def test_a_sieve_of_cubic_splines():
    basis = oa.discretize(oa.identity(UNIT), oa.Splines(size=7)).domain_basis
    spline = scipy.interpolate.BSpline(
        np.r_[[0] * 3, np.arange(5) / 4, [1] * 3], rng.normal(size=7), 3
    )
    t = np.linspace(0, 1, 50)
    assert basis.size == 7
    assert basis.vector(basis.project(spline))(t) == pytest.approx(spline(t), abs=1e-12)


def test_locations_on_a_grid_in_any_order_with_gaps_and_ties():
    t = rng.integers(0, 700, (400_000, 2))
    f = rng.normal(size=len(t))
    sums = np.asarray(
        oa.convolution(lambda u: 1 / (1 + u[0] ** 2 + abs(u[1])), oa.Points(t / 3)) @ f
    )
    for row in (0, 1, -1):
        u = (t[row] - t).T / 3
        assert sums[row] == pytest.approx(f @ (1 / (1 + u[0] ** 2 + abs(u[1]))), rel=1e-9)


def test_locations_off_a_grid_are_not_moved_onto_it():
    t, f = np.arange(1000) + rng.normal(0, 1e-5, 1000), rng.normal(size=1000)
    sums = np.asarray(oa.convolution(np.sin, oa.Points(t)) @ f)
    assert sums == pytest.approx(np.sin(t[:, None] - t) @ f, abs=1e-10)
    with pytest.raises(oa.LimitError, match="evenly spaced"):
        oa.evaluate(oa.convolution(np.sin, oa.Points(rng.random(1_000_000))) @ 1)
