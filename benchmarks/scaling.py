"""Time and memory of the large structured jobs, each in a fresh process.

Usage: python benchmarks/scaling.py
"""

import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import scipy

import opalg as oa


def response(lag):
    return 1 / (1 + lag**2)


def signal(side):
    t, f = np.arange(side**2), np.random.default_rng(0).random(side**2)
    lags = np.arange(1 - len(t), len(t))
    return (
        lambda: oa.evaluate(oa.convolution(response, oa.Points(t)) @ f, backend="fourier"),
        lambda: scipy.signal.fftconvolve(response(lags), f, "valid"),
    )


def image(side):
    axis, f = oa.Points(np.arange(side)), np.random.default_rng(0).random((side, side))
    lags = np.arange(1 - side, side)

    def ours():
        K = oa.convolution(lambda u: response(np.hypot(*u)), oa.tensor(axis, axis))
        return oa.evaluate(K @ f, backend="fourier")

    return ours, lambda: scipy.signal.fftconvolve(
        response(np.hypot(lags[:, None], lags)), f, "valid"
    )


def least_time(job):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def convolutions():
    for make in (signal, image):
        (small, _), (ours, baseline) = make(256), make(1024)
        assert np.allclose(ours(), baseline(), rtol=1e-10)
        seconds = least_time(ours)
        growth = seconds / least_time(small) / (16 * 20 / 16)
        print(
            f"{make.__name__} of 1024² values: {seconds / least_time(baseline):.2f} of the time of "
            f"SciPy's fftconvolve; from 256² it grows {growth:.2f} times as much as n log n"
        )


def cloud():
    points = oa.Points(np.random.default_rng(0).random((100_000, 3)))
    oa.evaluate(oa.covariance(oa.kernels.matern(2.5, 0.3), points) @ 1, backend="kernel")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"Matérn sums over 100,000 points in 3-D: the process peaks at {peak:.0f} MB")


if __name__ == "__main__":
    for job in (cloud, convolutions):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(job).result()
