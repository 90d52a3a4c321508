"""C: Tikhonov's solution with α chosen, for a dense 2,000 × 2,000 matrix and 1% noise."""

from functools import partial

import numpy as np

import opalg as oa
from jobs import Job, relative_error
from problems import CLASSIC

SIZE, NOISE = 2000, 0.01


def ours(M, y):
    x = oa.unknown(oa.Euclidean(SIZE))
    return np.asarray(oa.solve(oa.Eq(oa.matrix(M) @ x, y)).x)


def job(name, tolerance):
    kernel, _, (low, high), solution = CLASSIC[name]
    step = (high - low) / SIZE
    s = low + step * (np.arange(SIZE) + 0.5)
    M, truth = step * kernel(s[:, None], s), solution(s)
    clean = M @ truth
    y = clean + np.random.default_rng(0).normal(0, NOISE * np.sqrt(np.mean(clean**2)), SIZE)
    return Job(name, partial(ours, M, y), partial(relative_error, exact=truth), tolerance, [])


JOBS = {"C1": job("shaw", 0.2), "C2": job("deriv2", 0.3)}
