import itertools
import math
import pickle
import re

import llvmlite.binding
import numpy as np
import pytest
import scipy.interpolate
import scipy.special
import scipy.stats

import opalg as oa
from opalg.kernels.features import DIAGONAL, Line, features
from opalg.tracing import Opaque, Traced, as_function, loops

X = oa.L2(0, 1)


def kernel(function, dimension=0):
    return as_function(function, (dimension, dimension), "k")


FORMULAS = [
    lambda t, s: np.exp(-((t - s) ** 2) / 0.3) * (1 + t**3),
    lambda t, s: np.minimum(t, s) - np.maximum(t * s, 0.2),
    lambda t, s: np.where((t > s) & ~(s < 0.1), np.sqrt(t - s), -1),
    lambda t, s: (t > s) + (t > 0.5) - 2 * (s == 0),
    lambda t, s: np.sinc(t - s) + np.log(abs(t + s)) / np.cosh(s),
    lambda t, s: np.exp(3j * t * s) * (1 + s).real,
    lambda t, s: np.clip(t - s, 0, 0.3) ** 1.5 + np.ones_like(t),
    lambda t, s: 2,
    lambda t, s: s,
]


@pytest.mark.parametrize("function", FORMULAS)
def test_traced_and_compiled_values_are_numpys(function):
    t = np.concatenate([np.random.default_rng(0).uniform(-1, 1, 30), [0, 5e-324, np.nan]])
    traced = kernel(function)
    with np.errstate(all="ignore"):
        expected = np.broadcast_to(function(t[:, None], t), (33, 33))
    assert isinstance(traced, Traced)
    assert traced.loops()
    for compiled in (False, True):
        np.testing.assert_allclose(traced.table(t, t, compiled), expected, rtol=1e-13, atol=1e-15)
        rows = np.tile(t, (33, 1))
        np.testing.assert_allclose(traced.table(t, rows, compiled), expected, 1e-13, 1e-15)


def test_compiled_exp_is_numpys_to_the_last_place():
    edges = [0, -0.0, 709.78, 709.79, -708.4, -745.1, -745.2, 1e300, -1e300, np.inf, -np.inf]
    x = np.concatenate([np.random.default_rng(0).uniform(-760, 720, 100_000), edges, [np.nan]])
    values = kernel(lambda t, s: np.exp(s)).table(np.zeros(1), x, compiled=True)[0]
    with np.errstate(over="ignore"):
        np.testing.assert_array_max_ulp(values[:-1], np.exp(x[:-1]), maxulp=2)
    assert np.isnan(values[-1])
    assert list(values[-3:-1]) == [np.inf, 0]


@pytest.mark.parametrize("shape", [oa.kernels.gaussian(0.3), oa.kernels.matern(2.5, 0.3)])
def test_kernel_sums_use_vector_instructions(shape):
    if not llvmlite.binding.get_host_cpu_features().get("avx2"):
        pytest.skip("the pattern below is that of AVX2")
    traced, points = kernel(shape.between(3), 3), np.ones((4, 3))
    traced.sums(points, points, np.ones(4), compiled=True)
    assembly = "".join(traced.loops().sums_loop.inspect_asm().values())
    loop = max(re.split(r"\n\.?LBB\w+:", assembly), key=lambda block: block.count("vfmadd"))
    assert len(re.findall(r"vfn?madd\d+pd.*%[yz]mm", loop)) >= 12  # the polynomial of exp
    assert "call" not in loop


def test_large_sums_are_compiled_once_for_all_constants():
    rng = np.random.default_rng(0)
    t, s, w = rng.random((3001, 3)), rng.random((4999, 3)), rng.normal(size=4999)
    loops._compile.cache_clear()
    for length in (0.2, 0.3, 0.7):
        K = oa.integral(oa.kernels.exponential(length), oa.Points(s), oa.Points(t))
        exact = np.exp(-np.linalg.norm(t[::100, None] - s, axis=2) / length) @ w
        assert np.asarray(K @ w)[::100] == pytest.approx(exact, abs=1e-11)
    assert loops._compile.cache_info()[:2] == (2, 1)  # hits, misses


@pytest.mark.parametrize(
    "function",
    [
        lambda t, s: np.exp(-np.sum((t - s) ** 2, axis=0)),
        lambda t, s: np.exp(-(np.linalg.norm(t - s, axis=0) ** 2)),
        lambda t, s: np.exp(-((t[0] - s[0]) ** 2) - (t[1] - s[1]) ** 2),
        lambda t, s: math.exp(-(math.dist(t, s) ** 2)),
    ],
)
def test_coordinates_run_along_the_first_axis(function):
    points = np.random.default_rng(0).random((2, 2))
    expected = np.exp(-((points[:, None] - points) ** 2).sum(axis=2)) @ [1, 2]
    assert np.asarray(oa.integral(function, oa.Points(points)) @ [1, 2]) == pytest.approx(expected)


def catches_the_tracer(t, s):
    try:
        return t if t < s else s
    except (TypeError, ValueError):
        return np.minimum(t, s) if np.ndim(t) else 0


def overwrites_its_argument(t, s):
    t -= s
    t = abs(t)
    return np.exp(-t)


@pytest.mark.parametrize(
    ("function", "twin"),
    [
        (lambda t, s: min(t, s), np.minimum),
        (lambda t, s: np.min([t, s]), np.minimum),
        (catches_the_tracer, np.minimum),
        (np.vectorize(min), np.minimum),
        (lambda t, s: math.exp(-abs(t - s)), overwrites_its_argument),
        (lambda t, s: scipy.stats.laplace.pdf(t - s) * 2, lambda t, s: np.exp(-abs(t - s))),
        (lambda t, s: scipy.interpolate.CubicSpline([0, 1], [0, 1])(t) * s, lambda t, s: t * s),
    ],
)
def test_an_untraceable_kernel_gives_the_same_answers(function, twin, backend):
    assert isinstance(kernel(function), Opaque)
    assert isinstance(kernel(twin), Traced)
    slow, fast = (oa.svd(oa.integral(k, X), 2, backend=backend).values for k in (function, twin))
    assert slow == pytest.approx(fast, abs=1e-12)


def test_volterra_never_calls_unknown_code_beyond_the_diagonal():
    def lagged(t, s):
        assert np.all(s <= t)
        return math.exp(s - t)

    assert (oa.volterra(lagged, X) @ 1)(1.0) == pytest.approx(1 - 1 / math.e)


def test_a_special_function_is_traced_but_not_compiled():
    traced, t = kernel(lambda t, s: scipy.special.j0(t * s)), np.arange(3.0)
    assert isinstance(traced, Traced)
    assert traced.table(t, t, compiled=True) == pytest.approx(scipy.special.j0(np.outer(t, t)))


def test_randomness_and_side_effects_are_not_frozen_into_a_formula():
    counter, rng = itertools.count(), np.random.default_rng(0)
    assert isinstance(kernel(lambda t, s: t * next(counter)), Opaque)
    assert isinstance(kernel(lambda t, s: t + rng.random()), Opaque)


def test_a_trace_keeps_captured_values_and_pickles():
    operators = [oa.integral(lambda t, s: power * s, X) for power in (1, 2)]  # noqa: B023
    restored = pickle.loads(pickle.dumps(operators))
    assert restored == operators
    assert [(K @ 1)(0.5) for K in restored] == pytest.approx([0.5, 1])


def test_a_formula_shows_its_kinks():
    band = features(kernel(lambda t, s: np.where(abs(t - s) < 3, np.cos(t - s), 0)))
    assert band.kinks == {DIAGONAL, Line(-1, 1, 3), Line(-1, 1, -3)}
    assert band.stationary
    corner = features(kernel(lambda t, s: np.maximum(2 * s - 1, 0) * np.exp(-((t - s) ** 2))))
    assert (corner.kinks, corner.ridges >= {DIAGONAL}) == ({Line(0, 1, -0.5)}, True)
    assert not corner.stationary
    assert not features(kernel(np.minimum)).stationary


@pytest.mark.parametrize("nu", [0.5, 1.0, 1.5, 2.5, 3.2, 7.5])
def test_matern_is_the_bessel_formula(nu):
    r = np.array([1e-3, 0.2, 1.0, 4.0])
    z = np.sqrt(2 * nu) * r / 0.7
    exact = 2 ** (1 - nu) / math.gamma(nu) * z**nu * scipy.special.kv(nu, z)
    assert oa.kernels.matern(nu, 0.7)(r, 0) == pytest.approx(exact, rel=1e-12)
    assert oa.kernels.matern(nu, 0.7)(2.0, 2.0) == pytest.approx(1, rel=1e-12)
