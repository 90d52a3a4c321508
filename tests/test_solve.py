import pickle

import numpy as np
import pytest
import scipy.interpolate
import scipy.optimize

import opalg as oa
from opalg import interruptible

X = oa.L2(0, 1)
x = oa.unknown(X)
K = oa.integral(np.minimum, X)
V = oa.volterra(1, X)
RNG = np.random.default_rng(0)
TIMES = RNG.random(40)
NOISE = RNG.normal(size=40)
READINGS = TIMES / 2 - TIMES**3 / 2 + TIMES**4 / 4 + 0.002 * NOISE
E = oa.evaluation(X, TIMES)
GRID = (np.arange(1000) + 0.5) / 1000


def distance(values, exact):
    return np.linalg.norm(values - exact) / np.linalg.norm(exact)


def finite(matrix, data, dtype=float):
    A = oa.matrix(matrix)
    return oa.Eq(A @ oa.unknown(A.domain, dtype), data)


def test_few_readings_give_the_exact_combination_of_kernel_rows(backend):
    rows = GRID[:, None] <= TIMES
    exact = rows @ np.linalg.solve(np.minimum.outer(TIMES, TIMES) + 0.01 * np.eye(40), READINGS)
    solution = oa.solve(oa.Eq(E @ V @ x, READINGS), oa.Tikhonov(0.01), backend=backend, tol=1e-10)
    assert distance(solution.x(GRID), exact) < 1e-10
    assert np.asarray(solution.fitted) + np.asarray(solution.residual) == pytest.approx(READINGS)
    assert oa.norm(solution.x * 0.01 - (E @ V).H @ solution.residual) < 1e-10


def test_a_second_derivative_penalty_gives_the_smoothing_spline(backend):
    y, order = np.sin(6 * TIMES) + 0.1 * NOISE, np.argsort(TIMES)
    spline = scipy.interpolate.make_smoothing_spline(TIMES[order], y[order], lam=4e-5)
    scheme = oa.Tikhonov(1e-5, penalty=2 * oa.derivative(X, 2))
    solution = oa.solve(oa.Eq(E @ x, y), scheme, backend=backend)
    inside = GRID[(TIMES.min() < GRID) & (TIMES.max() > GRID)]
    assert distance(solution.x(inside), spline(inside)) < min(1e-4, 10 * solution.error + 1e-9)


@pytest.mark.parametrize("kernel", [oa.kernels.exponential(0.3), oa.kernels.gaussian(0.2)])
def test_a_covariance_penalty_gives_kernel_ridge_regression(kernel, backend):
    y = np.sin(6 * TIMES) + 0.1 * NOISE
    weights = np.linalg.solve(3 * kernel(TIMES[:, None], TIMES) + 0.01 * np.eye(40), y)
    scheme = oa.Tikhonov(0.01, penalty=(3 * oa.covariance(kernel, X)) ** -0.5)
    solution = oa.solve(oa.Eq(E @ x, y), scheme, backend=backend)
    assert distance(solution.x(GRID), 3 * kernel(GRID[:, None], TIMES) @ weights) < 1e-4


PENALTIES = {
    "none": None,
    "multiplication": oa.multiplication(lambda s: 1 + s, X),
    "slope": oa.derivative(X),
    "weighted slope": oa.multiplication(lambda s: 1 + s, X) @ oa.derivative(X),
    "sobolev": oa.block([[oa.identity(X)], [oa.derivative(X)]]),
    "covariance": oa.covariance(oa.kernels.exponential(1), X) ** -0.5,
}


def dense_penalty(name, s):
    """B*B on the midpoint grid s, for ‖Bx‖² = x B*B x."""
    n = len(s)
    slope, between = np.diff(np.eye(n), axis=0) * n, (s[1:] + s[:-1]) / 2
    if name == "covariance":
        return np.linalg.inv(np.exp(-abs(s[:, None] - s)))
    B = {
        "none": np.eye(n),
        "multiplication": np.diag(1 + s),
        "slope": slope,
        "weighted slope": (1 + between[:, None]) * slope,
        "sobolev": np.vstack([np.eye(n), slope]),
    }[name]
    return B.T @ B / n


def blur(t, s):
    return np.exp(-(((t - s) / 0.15) ** 2))


BLURRED = blur(TIMES[:, None], GRID) @ np.maximum(np.sin(9 * GRID), 0) / 1000 + 0.003 * NOISE


@pytest.mark.parametrize("bounds", [None, (0, None), (-0.02, 0.95)])
@pytest.mark.parametrize("name", PENALTIES)
def test_against_a_dense_calculation(name, bounds, backend):
    s = (np.arange(300) + 0.5) / 300
    A, penalty = blur(TIMES[:, None], s) / 300, 1e-4 * dense_penalty(name, s)
    root = np.linalg.cholesky(A.T @ A + penalty).T
    target = np.linalg.solve(root.T, A.T @ BLURRED)
    limits = (-np.inf, np.inf) if bounds is None else (bounds[0], bounds[1] or np.inf)
    exact = scipy.optimize.lsq_linear(root, target, limits, method="bvls", tol=1e-14).x
    equation = oa.Eq(E @ oa.integral(blur, X) @ x, BLURRED)
    scheme = oa.Tikhonov(1e-4, penalty=PENALTIES[name])
    values = oa.solve(equation, scheme, bounds, backend=backend).x(s)
    assert distance(values, exact) < 1e-3  # the error of the midpoint rule
    assert limits[0] <= values.min() <= values.max() <= limits[1]


@pytest.mark.parametrize("bounds", [(0, None), (0.05, 0.8)])
def test_a_clipped_solution_meets_the_optimality_condition(bounds, backend):
    A = E @ oa.integral(blur, X)
    solution = oa.solve(
        oa.Eq(A @ x, BLURRED), oa.Tikhonov(1e-3), bounds, backend=backend, tol=1e-10
    )
    unclipped = blur(GRID[:, None], TIMES) @ np.asarray(solution.residual) / 1e-3
    assert distance(solution.x(GRID), unclipped.clip(*bounds)) < 1e-8


@pytest.mark.parametrize("alpha", [1e-2, 1e-8, 1e-13])
def test_finite_bounds_against_nonnegative_least_squares(alpha):
    A = blur(TIMES[:, None], np.linspace(0, 1, 60)) / 60
    stacked = np.vstack([A, np.sqrt(alpha) * np.eye(60)])
    exact = scipy.optimize.nnls(stacked, np.pad(BLURRED, (0, 60)))[0]
    solution = oa.solve(finite(A, BLURRED), oa.Tikhonov(alpha), bounds=(0, np.inf))
    assert distance(np.asarray(solution.x), exact) < 1e-6


def test_a_bound_is_a_constraint_and_not_a_clip():
    solution = oa.solve(finite([[1, 1], [0, 1]], [1, -2]), oa.Tikhonov(1), bounds=(0, None))
    assert list(solution.x) == pytest.approx([0.5, 0])
    solution = oa.solve(finite(np.eye(3), [1, -2, 5]), bounds=([2, -np.inf, 0], [3, 0, 4]))
    assert list(solution.x) == pytest.approx([2, -2, 4])


def test_data_that_are_a_function(backend):
    value = 4 / np.pi**2
    equation = oa.Eq(K @ x, lambda t: np.sin(np.pi * t / 2))
    solution = oa.solve(equation, oa.Tikhonov(0.01), backend=backend)
    assert solution.x(1) == pytest.approx(value / (value**2 + 0.01))
    with pytest.raises(oa.DataError, match="give noise_std, or alpha"):
        oa.solve(equation)


def test_a_well_conditioned_system_is_solved_as_it_stands():
    A, y = RNG.normal(size=(9, 3)), RNG.normal(size=9)
    solution = oa.solve(finite(A, y))
    assert solution.alpha == 0
    assert np.asarray(solution.x) == pytest.approx(np.linalg.lstsq(A, y)[0])
    p, P = oa.unknown(oa.Euclidean(2)), oa.matrix([[0.5, 0.5], [0.5, 0.5]])
    assert list(oa.solve(oa.Eq(p, 1 + 0.9999 * P @ p)).x) == pytest.approx([1e4, 1e4])


def test_the_units_of_columns_do_not_make_a_fit_ill_posed():
    B = oa.columns([1, 1e7 * TIMES], E.codomain)
    solution = oa.solve(oa.Eq(B @ oa.unknown(B.domain), READINGS))
    assert np.asarray(solution.x) * [1, 1e7] == pytest.approx(np.polyfit(TIMES, READINGS, 1)[::-1])


def test_the_default_avoids_the_deeper_minimum():
    equation = finite(np.diag(0.1 ** np.arange(6)), [1, 0.1, 0.01, 0.01, 0.01, 0.001])
    assert np.abs(oa.solve(equation).x).max() == pytest.approx(1, abs=0.1)


def shaw(t, s):
    return (np.cos(t) + np.cos(s)) ** 2 * np.sinc(np.sin(t) + np.sin(s)) ** 2


def test_the_default_on_data_without_noise_or_without_signal():
    exact = E @ oa.integral(blur, X) @ np.cos
    solution = oa.solve(oa.Eq(E @ oa.integral(blur, X) @ x, exact))
    assert distance(solution.x(GRID[100:-100]), np.cos(GRID[100:-100])) < 0.02
    assert oa.norm(oa.solve(oa.Eq(E @ K @ x, np.zeros(40))).x) == 0
    line = oa.solve(oa.Eq(E @ x, 1 + 2 * TIMES), oa.Tikhonov(penalty=oa.derivative(X, 2)))
    assert line.x(GRID) == pytest.approx(1 + 2 * GRID)


@pytest.mark.parametrize(("stretch", "gain"), [(1e9, 1e-9), (1e-9, 1e9)])
def test_units_change_only_the_units(stretch, gain):
    Y = oa.L2(0, stretch)
    A = oa.evaluation(Y, stretch * TIMES) @ oa.integral(
        lambda t, s: blur(t / stretch, s / stretch), Y
    )
    scaled = oa.solve(oa.Eq(A @ oa.unknown(Y), gain * BLURRED))
    plain = oa.solve(oa.Eq(E @ oa.integral(blur, X) @ x, BLURRED))
    assert distance(scaled.x(stretch * GRID) * stretch / gain, plain.x(GRID)) < 1e-6


@pytest.mark.parametrize("dtype", [float, complex])
def test_complex_data(dtype):
    A, y = RNG.normal(size=(7, 4, 2)) @ [1, 1j], RNG.normal(size=(7, 2)) @ [1, 1j]
    part = np.real if dtype is float else np.asarray
    exact = np.linalg.solve(part(A.conj().T @ A) + 0.3 * np.eye(4), part(A.conj().T @ y))
    assert np.asarray(oa.solve(finite(A, y, dtype), oa.Tikhonov(0.3)).x) == pytest.approx(exact)


def test_a_complex_equation_of_the_second_kind():
    z = oa.unknown(X, dtype=complex)
    assert oa.solve(oa.Eq(z, 1 + 1j * V @ z)).x(1) == pytest.approx(np.exp(1j))
    with pytest.raises(oa.DataError, match="dtype=complex"):
        oa.solve(oa.Eq(x, 1 + 1j * V @ x))


def test_a_system_of_the_second_kind(backend):
    y = oa.unknown(X)
    solution = oa.solve([oa.Eq(x, 1 - V @ y), oa.Eq(V @ x, y)], backend=backend)
    assert (solution[x].x(1), solution[y].x(1)) == pytest.approx((np.cos(1), np.sin(1)))
    assert oa.norm(solution.residual) < 1e-12


def test_the_coefficients_of_columns_are_free():
    c, B = oa.unknown(oa.Euclidean(2)), oa.columns([1, lambda t: t], E.codomain)

    def solved(data):
        return oa.solve(oa.Eq(E @ oa.integral(blur, X) @ x + B @ c, data), bounds=(0, None))

    plain, shifted = solved(BLURRED), solved(BLURRED - 100 + 7 * TIMES)
    assert np.asarray(shifted[c].x - plain[c].x) == pytest.approx([-100, 7])
    assert distance(shifted[x].x(GRID), plain[x].x(GRID)) < 1e-6
    assert np.asarray(B.H @ plain.residual) == pytest.approx([0, 0], abs=1e-7)


def test_weights_and_noise_levels_weigh_the_residual():
    A, y, w = RNG.normal(size=(6, 3)), RNG.normal(size=6), RNG.uniform(1, 9, 6)
    exact = np.linalg.solve(A.T @ (w[:, None] * A) + np.eye(3), A.T @ (w * y))
    weighted = oa.matrix(A, Y=oa.Euclidean(6, w))
    for solution in (
        oa.solve(oa.Eq(weighted @ oa.unknown(weighted.domain), y), oa.Tikhonov(1)),
        oa.solve(finite(A, y), oa.Tikhonov(1), noise_std=w**-0.5),
        oa.solve(finite(A, y), oa.Tikhonov(1), noise_cov=np.diag(1 / w)),
    ):
        assert np.asarray(solution.x) == pytest.approx(exact)


def test_many_readings_reduce_to_the_same_answer():
    copies = 1000
    many = oa.evaluation(X, np.tile(TIMES, copies)) @ oa.integral(blur, X)
    weights = np.tile(1 + TIMES, copies)
    equation = oa.Eq(oa.multiplication(weights, many.codomain) @ many @ x, np.tile(BLURRED, copies))
    repeated = oa.solve(equation, oa.Tikhonov(1e-3 * copies))
    few = oa.multiplication(1 + TIMES, E.codomain) @ E @ oa.integral(blur, X)
    once = oa.solve(oa.Eq(few @ x, BLURRED), oa.Tikhonov(1e-3))
    assert distance(repeated.x(GRID), once.x(GRID)) < 1e-6


@pytest.mark.parametrize("dtype", [float, complex])
def test_condensed_readings_give_the_answer_of_the_full_matrix(dtype, backend):
    rng = np.random.default_rng(0)
    t = np.concatenate([rng.random(3000) ** 6, rng.random(3000).round(2), np.full(200, 0.5)])
    points, std = oa.Points(t, rng.uniform(1, 2, len(t))), rng.uniform(0.1, 0.3, len(t))
    kernel = oa.integral(lambda t, s: np.exp(3j * t * s) * np.minimum(t, s), X, points)
    control, y = rng.normal(size=len(t)), np.sin(5 * t) + 1j * t + std * rng.normal(size=len(t))
    fixed = getattr(oa, backend.title())(size=32)
    f, c = oa.unknown(X, dtype), oa.unknown(oa.Euclidean(1), dtype)
    equation = oa.Eq(kernel @ f + oa.columns([control], points) @ c, y)
    solution = oa.solve(equation, oa.Tikhonov(0.1), noise_std=std, backend=fixed, tol=1e-10)

    full = oa.discretize(kernel, fixed)
    A = np.column_stack([full.toarray() / points.root_weights[:, None], control]) / std[:, None]
    part = np.real if dtype is float else np.asarray
    normal = part(A.conj().T @ A) + 0.1 * np.diag([1] * 32 + [0])
    exact = np.linalg.solve(normal, part(A.conj().T @ (y / std)))
    assert distance(solution[f].x(GRID), full.domain_basis.vector(exact[:32])(GRID)) < 1e-8
    assert solution[c].x[0] == pytest.approx(exact[32])


@pytest.mark.parametrize("kernel", [shaw, np.minimum])
@pytest.mark.parametrize("alpha", [1e-3, 1e-12])
def test_large_matrices_of_low_and_of_full_rank(kernel, alpha):
    s = (np.arange(400) + 0.5) / 400
    A = kernel(s[:, None], s) / 400
    y, (U, S, Vt) = A @ s + 1e-4 * RNG.normal(size=400), np.linalg.svd(A)
    solution = oa.solve(finite(A, y), oa.Tikhonov(alpha))
    assert distance(np.asarray(solution.x), Vt.T @ (S / (S**2 + alpha) * (U.T @ y))) < 1e-7


@pytest.mark.parametrize(
    ("equation", "message"),
    [
        (oa.Eq(E @ x, READINGS), "point values"),
        (oa.Eq(x - oa.integral(1, X) @ x, 1), "singular"),
        (
            oa.Eq(E @ (K @ x + oa.columns([1, 2], X) @ oa.unknown(oa.Euclidean(2))), READINGS),
            "redundant",
        ),
    ],
)
def test_ill_posed(equation, message):
    with pytest.raises(oa.IllPosedError, match=message):
        oa.solve(equation)


def test_a_solution_pickles_and_plots():
    name = r"$\oops{"
    space = oa.L2(1, 100, log=True)
    f = oa.unknown(space, name=name)
    solution = oa.solve(oa.Eq(f, np.log))
    assert pickle.loads(pickle.dumps(solution))[f].x(10) == pytest.approx(np.log(10))
    ax = solution.plot(color="red")
    ax.figure.canvas.draw()
    assert (ax.get_xscale(), ax.get_ylabel()) == ("log", name)
    assert ax.lines[0].get_ydata() == pytest.approx(np.log(ax.lines[0].get_xdata()), abs=1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_zero_data_with_bounds_that_exclude_zero(seed):
    M = np.random.default_rng(seed).normal(size=(6, 4))
    equation = oa.Eq(oa.matrix(M) @ oa.unknown(oa.Euclidean(4)), np.zeros(6))
    found = oa.solve(equation, oa.Tikhonov(0.3), bounds=(1, 2)).x
    stacked = np.vstack([M, 0.3**0.5 * np.eye(4)])
    exact = scipy.optimize.lsq_linear(stacked, np.zeros(10), (1, 2), method="bvls").x
    assert np.asarray(found) == pytest.approx(exact, abs=1e-9)


def test_alpha_is_added_to_the_spectrum_and_is_not_squared(any_backend):
    for space, at in ((X, lambda found: found(0.3)), (oa.Euclidean(1), lambda found: found[0])):
        found = oa.solve(oa.Eq(oa.unknown(space), 1), oa.Tikhonov(0.5), backend=any_backend).x
        assert at(found) == pytest.approx(2 / 3)


@pytest.mark.parametrize("size", [None, 1, 7, 64])
@pytest.mark.parametrize("kind", ["Spectral", "Quadrature", "Kernel", "Fourier", "Splines"])
def test_the_mean_of_a_function_gives_a_half_on_every_mesh(kind, size):
    equation = oa.Eq(oa.integral(1, X) @ x, 1)
    found = oa.solve(equation, oa.Tikhonov(1), backend=getattr(oa, kind)(size=size))
    assert found.x(0.3) == pytest.approx(0.5)


def test_a_noise_level_for_each_equation_and_correlated_noise():
    A, B, y, z = (
        RNG.normal(size=(6, 4)),
        RNG.normal(size=(5, 4)),
        RNG.normal(size=6),
        RNG.normal(size=5),
    )
    C, u = 0.5 ** np.abs(np.subtract.outer(range(5), range(5))), oa.unknown(oa.Euclidean(4))
    system = [oa.Eq(oa.matrix(A) @ u, 0 * y), oa.Eq(oa.matrix(B) @ u, 0 * z)]
    found = oa.solve(system, oa.Tikhonov(2), noise_std=[0.1, None], noise_cov=[None, C])
    normal = A.T @ A / 0.01 + B.T @ np.linalg.solve(C, B) + 2 * np.eye(4)
    exact = np.linalg.solve(normal, A.T @ y / 0.01 + B.T @ np.linalg.solve(C, z))
    assert np.asarray(found.with_data([y, z]).x) == pytest.approx(exact)


def test_a_few_readings_that_show_no_noise_are_fitted():
    found = oa.solve(finite(RNG.normal(size=(3, 10)), [1, 2, 3]))
    assert np.asarray(found.fitted) == pytest.approx([1, 2, 3], abs=1e-10)


def test_other_complex_data_for_many_readings():
    """They are more than one block of rows holds."""
    X, t = oa.L2(0, 1), np.linspace(0, 1, 3500)
    K = oa.integral(lambda t, s: np.exp(3j * t * s), X, oa.Points(t))
    y, backend = np.asarray(K @ np.sin), oa.Spectral(size=128)
    found = oa.solve(oa.Eq(K @ oa.unknown(X), y), oa.Tikhonov(1e-3), backend=backend)
    assert found.with_data(2 * y).x(0.5) == pytest.approx(2 * found.x(0.5))


def test_other_data_for_many_readings_use_the_same_factors(monkeypatch):
    rng, X = np.random.default_rng(0), oa.L2(0, 1)
    t, (first, second) = rng.random(20_000), rng.normal(0, 0.01, (2, 20_000))
    model, scheme = oa.integral(np.hypot, X, oa.Points(t)) @ oa.unknown(X), oa.Tikhonov(1)
    solution, anew = (oa.solve(oa.Eq(model, t + noise), scheme) for noise in (first, second))
    monkeypatch.delattr(interruptible, "svd")
    assert oa.norm(solution.with_data(t + second).x - anew.x) < 1e-10 * oa.norm(anew.x)
