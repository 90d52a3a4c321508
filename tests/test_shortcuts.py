"""The quick ways to an answer agree with a plain dense calculation."""

import subprocess
import sys

import numpy as np
import pytest
import scipy.fft
import scipy.special

import opalg as oa
from opalg.discrete.cells import ORDER, cell_factor
from opalg.discrete.leading_form import LeadingForm

S = (np.arange(600) + 0.5) / 600
GREEN = (np.minimum.outer(S, S) - np.outer(S, S)) / 600


def solved(M, y, scheme=None, **options):
    return oa.solve(
        oa.Eq(oa.matrix(M) @ oa.unknown(oa.Euclidean(M.shape[1])), y), scheme, **options
    )


def is_truncated(solution):
    return any(
        isinstance(getattr(own, "form", 0), LeadingForm) for own in solution._lowering.kept.values()
    )


def gap(found, expected):
    return np.linalg.norm(np.asarray(found) - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("scheme", [oa.Tikhonov(), oa.IteratedTikhonov(), oa.Cutoff()], ids=type)
def test_leading_vectors_give_the_filtered_solution(scheme):
    y = GREEN @ np.exp(S) + np.random.default_rng(0).normal(0, 3e-2, 600)
    solution = solved(GREEN, y, scheme)
    U, values, V = np.linalg.svd(GREEN)
    expected = V.T @ (scheme.filter(values**2, solution.alpha) * values * (y @ U))
    assert is_truncated(solution)
    assert gap(solution.x, expected) <= max(solution.error, 1e-12) <= 1e-4


def test_they_give_way_to_the_whole_svd_as_alpha_falls():
    y = GREEN @ np.exp(S) + np.random.default_rng(0).normal(0, 1e-3, 600)
    path = solved(GREEN, y, oa.Tikhonov(1e-4)).path([1e-6, 1e-12])
    for solution in path:
        stacked = np.vstack([GREEN, solution.alpha**0.5 * np.eye(600)])
        assert gap(solution.x, np.linalg.lstsq(stacked, np.pad(y, (0, 600)))[0]) < 1e-8
    assert not is_truncated(path[-1])


def test_a_signal_beyond_the_leading_vectors_is_not_taken_for_noise():
    x = np.sin(np.pi * S) + np.sin(90 * np.pi * S)
    y = GREEN @ x + np.random.default_rng(0).normal(0, 1e-8, 600)
    assert gap(solved(GREEN, y).x, x) < 0.05


def test_a_well_conditioned_matrix_stands_whatever_the_data():
    rng = np.random.default_rng(0)
    M, y = np.eye(500) + np.outer(*rng.normal(size=(2, 500))) / 100, rng.normal(size=500)
    assert gap(solved(M, y).x, np.linalg.solve(M, y)) < 1e-10


@pytest.mark.parametrize("width", [1, 1e-3], ids=["spread", "clustered"])
def test_a_cell_keeps_the_inner_products_of_its_readings(width):
    rng = np.random.default_rng(0)
    x, scales, others = (
        rng.uniform(-width, width, 20_000),
        rng.random(20_000),
        rng.random((20_000, 2)),
    )
    table = np.cos(np.outer(np.arccos(x), np.arange(ORDER))) * scales[:, None]
    whole, factor = np.hstack([table, others]), cell_factor(x, scales, others)
    assert gap(factor.T @ factor, whole.T @ whole) < 1e-13


def skewed(lag):
    return np.exp(-((lag[0] - 0.5) ** 2 + lag[1] ** 2 + lag[0] * lag[1]) / 4)


@pytest.mark.parametrize("size", [64, 75])
def test_a_periodic_image_agrees_with_wieners_filter(size):
    torus = oa.tensor(*[oa.L2(0, 48, periodic=True)] * 2)
    axis = oa.Points(np.arange(size) * 48 / size)
    read = oa.evaluation(torus, oa.tensor(axis, axis))
    y = np.random.default_rng(0).normal(size=(size, size))
    equation = oa.Eq(read @ oa.convolution(skewed, torus) @ oa.unknown(torus), y)
    scheme = oa.Tikhonov(0.1, penalty=oa.gradient(torus))
    found = read @ oa.solve(equation, scheme, backend=oa.Fourier(size=size), tol=1e-8).x
    # The transform of the response, in closed form.
    u, v = np.ix_(*[2 * np.pi * scipy.fft.fftfreq(size, 48 / size)] * 2)
    centre, form = np.array([2, -1]) / 3, np.array([[4, -2], [-2, 4]]) / 3
    symbol = np.exp(-(form[0, 0] * (u**2 + v**2) + 2 * form[0, 1] * u * v) + 1 / 48)
    symbol = symbol * np.exp(-1j * (centre[0] * u + centre[1] * v)) * 8 * np.pi / 3**0.5
    gain = symbol.conj() / (abs(symbol) ** 2 + 0.1 * (48 / size) ** 2 * (u**2 + v**2))
    assert gap(found, scipy.fft.ifft2(gain * scipy.fft.fft2(y)).real) < 1e-6


def test_a_shifted_blur_on_a_circle_at_readings():
    circle, t = oa.L2(0, 1, periodic=True), np.random.default_rng(0).random(50)
    K = oa.convolution(lambda u: np.exp(np.cos(2 * np.pi * u - 1)), circle)
    found = oa.evaluate(oa.evaluation(circle, t) @ K @ (lambda s: np.sin(2 * np.pi * s)))
    assert gap(found, scipy.special.i1(1) * np.sin(2 * np.pi * t - 1)) < 1e-12


def test_a_small_problem_loads_no_compiler_and_no_progress_bar():
    script = """if True:
        import sys, numpy as np, opalg as oa
        X, t = oa.L2(0, 1), np.linspace(0, 1, 50)
        equation = oa.Eq(oa.evaluation(X, t) @ oa.integral(np.minimum, X) @ oa.unknown(X), t % 0.7)
        oa.solve(equation), oa.posterior(equation, noise_std=0.1).band(t)
        print(sorted({"numba", "tqdm", "sympy", "dask"} & set(sys.modules)))
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
