"""Threads and worker processes give the serial answers."""

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest

import opalg as oa

X = oa.L2(0, 1)
K = oa.integral(np.minimum, X)
T = np.linspace(0.02, 1, 40)
x = oa.unknown(X)
CLOUD = oa.Points(np.random.default_rng(0).random((3000, 2)))


def data(seed):
    return T / 2 - T**3 / 2 + T**4 / 4 + np.random.default_rng(seed).normal(0, 1e-3, len(T))


@cache
def shared(method):
    return method(oa.Eq(oa.evaluation(X, T) @ K @ x, data(99)))


JOBS = [
    lambda seed: oa.solve(oa.Eq(oa.evaluation(X, T) @ K @ x, data(seed))).x(T),
    lambda seed: oa.models.regression(data(seed), T).std(T),
    lambda seed: oa.eig(K + seed * K @ K, 5).values,
    lambda seed: np.asarray(oa.covariance(oa.kernels.exponential(1 + seed), CLOUD) @ 1),
    lambda seed: shared(oa.solve).with_data(data(seed)).x(T),
    lambda seed: shared(oa.solve).path([10.0**-seed])[0].x(T),
    lambda seed: shared(oa.posterior).sample(T, 2, rng=seed),
]
TASKS = [(job, seed) for job in range(len(JOBS)) for seed in range(3)]


def run(task):
    return JOBS[task[0]](task[1])


@cache
def serial():
    return list(map(run, TASKS))


def check(answers):
    for found, expected in zip(answers, serial(), strict=True):
        assert found == pytest.approx(expected, rel=1e-12, abs=1e-13)


@pytest.fixture
def restless_threads():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


@pytest.mark.usefixtures("restless_threads")
def test_threads():
    serial()
    with ThreadPoolExecutor(4) as pool:
        check(pool.map(run, TASKS, timeout=120))


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_processes(method):
    serial()  # so that compiled loops and pools of threads have run before the fork
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        check(pool.map(run, TASKS, timeout=120))


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_a_worker_forked_in_the_middle_of_a_call():
    expected = run((4, 0))
    with (
        shared(oa.solve)._lowering.taken_up_again(),
        multiprocessing.get_context("fork").Pool(1) as pool,
    ):
        assert pool.apply_async(run, [(4, 0)]).get(30) == pytest.approx(expected, rel=1e-12)
