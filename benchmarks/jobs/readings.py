"""D: a blurred periodic signal from 100,000 scattered readings: its posterior at 1,000 points."""

import numpy as np

import opalg as oa
from jobs import Job

WIDTH, LENGTH, NOISE = 0.005, 0.03, 0.05
GRID = np.arange(1000) / 1000
TIMES = np.random.default_rng(0).random(100_000)


def bell(lag, width=WIDTH):
    return np.exp(-0.5 * (lag / width) ** 2) / (width * np.sqrt(2 * np.pi))


# Three peaks, blurred in closed form.
PEAKS = {0.25: 0.01, 0.3: 0.015, 0.65: 0.04}
READINGS = sum(2 * w * bell(TIMES - centre, np.hypot(w, WIDTH)) for centre, w in PEAKS.items())
READINGS += np.random.default_rng(1).normal(0, NOISE, len(TIMES))


def ours():
    X = oa.L2(0, 1, periodic=True)
    equation = oa.Eq(oa.evaluation(X, TIMES) @ oa.convolution(bell, X) @ oa.unknown(X), READINGS)
    prior = oa.Gaussian(0, oa.covariance(oa.kernels.matern(2.5, LENGTH), X))
    post = oa.posterior(equation, prior, noise_std=NOISE)
    return np.array([post.mean(GRID), post.std(GRID)])


JOBS = {"D": Job("posterior from 100,000 readings", ours, lambda values: 0.0, 1e-4, [])}
