"""How long Ctrl-C can go unheard in calls near the limits of size.

A timer signals all along, and the longest wait for its handler is printed with where that was.
Usage: python benchmarks/interrupts.py [WORD ...]
"""

import multiprocessing
import os
import signal
import sys
import time
import traceback

import numpy as np

import opalg as oa
from calls import CALLS, X, afterglow, dense, noise, random

WATCHED = 20.0  # seconds of each call


def cloud(n):
    return oa.covariance(oa.kernels.exponential(0.3), oa.Points(random(n, 2)))


def swept(name, size):
    return lambda: CALLS[name].make(size)


def with_noise_cov(n):
    equation, t = dense(n)(), np.arange(n)
    return lambda: oa.solve(equation, noise_cov=afterglow((t - t[:, None]) / 30))


LONG = {
    "a root": lambda: lambda: np.asarray(cloud(5000) ** 0.5 @ 1),
    "a determinant": lambda: lambda: oa.det(1 + cloud(7000), log=True),
    "a product's trace": lambda: lambda: oa.trace(cloud(6000) @ (1 + cloud(6000))),
    "an inverse": lambda: lambda: np.asarray((99 + oa.matrix(noise(7000, 7000))).inv @ 1),
    "eig of a matrix": lambda: lambda: oa.eig(oa.matrix(noise(3000, 3000)), 500),
    "a matrix, by GCV": lambda: lambda: oa.solve(dense(5000)(), oa.Tikhonov(oa.GCV())),
    "a matrix, with bounds": lambda: lambda: oa.solve(dense(3000)(), bounds=(0.2, None)),
    "a penalty, with bounds": lambda: (
        lambda: oa.solve(
            dense(2500)(), oa.Tikhonov(penalty=oa.gradient(oa.Euclidean(2500))), (0.2, None)
        )
    ),
    "noise_cov": lambda: with_noise_cov(4000),
    "discretize": lambda: lambda: oa.discretize(oa.volterra(np.hypot, X), oa.Spectral(7000)),
    **{
        f"{name}, {size:,}": swept(name, size)
        for name, size in {
            "kernel sums": 200_000,
            "eig, spectral": 700,
            "svd": 250,
            "radon": 4_000_000,
            "convolution on a grid": 20_000_000,
            "solve, an image": 4_000_000,
            "solve, many readings": 20_000_000,
            "posterior, a matrix": 4000,
            "posterior, bounds": 50_000,
            "simultaneous band": 50_000,
            "draws": 2_000_000,
            "gibbs": 2_000_000,
            "models.iv": 5_000_000,
            "models.regression": 5_000_000,
        }.items()
    },
}


def watch(name):
    call, heard, longest = LONG[name](), [time.perf_counter()], [0.0, ""]

    def report():
        print(f"| {name} | {longest[0]:.1f} | {longest[1]} |", flush=True)
        os._exit(0)

    def hear(number, frame):
        heard.append(time.perf_counter())
        if heard[-1] - heard[-2] > longest[0]:
            ours = [own for own in traceback.extract_stack(frame) if "opalg" in own.filename][-2:]
            where = (f"{os.path.basename(own.filename)}:{own.lineno}" for own in ours)
            longest[:] = heard[-1] - heard[-2], ", ".join(where)
        if heard[-1] - heard[0] > WATCHED:
            report()

    signal.signal(signal.SIGALRM, hear)
    signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
    call()
    report()


if __name__ == "__main__":
    print("| Call | Longest wait, s | Where |\n|---|---|---|")
    for name in LONG:
        if any(word in name for word in sys.argv[1:] or [""]):
            process = multiprocessing.Process(target=watch, args=[name])
            process.start()
            process.join()
