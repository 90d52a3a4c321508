"""A: the posterior of a parabola, from its twice integrated, smoothly disturbed image."""

import numpy as np
import scipy.linalg

import opalg as oa
from jobs import Job, Peer

GRID = np.append([0.1, 0.5, 0.9], np.linspace(0, 1, 197))
ALPHA = 2e-3
PARABOLA = [
    [0.3156096468667, 0.7601424564419, 0.2905953802333],
    [0.8465405925516, 0.3058666632186, 0.4623583267014],
]


def bell(t, s):
    return np.exp(-((t - s) ** 2))


def data(t):
    return t / 2 - t**3 / 2 + t**4 / 4 + 0.01 * np.sin(3 * t)


def prior_mean(s):
    return 2.8 * s * (1 - s)


def ours():
    X = oa.L2(0, 1)
    K, B = oa.integral(np.minimum, X), oa.covariance(bell, X)
    equation = oa.Eq(K @ oa.unknown(X), data)
    prior = oa.Gaussian(prior_mean, 2 * B)
    post = oa.posterior(equation, prior, noise_cov=B / 1000, scheme=oa.Tikhonov(ALPHA), tol=1e-10)
    return np.array([post.mean(GRID), post.std(GRID)])


def by_midpoints(n=1000):
    s = (np.arange(n) + 0.5) / n
    K, B = np.minimum.outer(s, s) / n, bell(s[:, None], s) / n
    factor = scipy.linalg.cho_factor(ALPHA * np.eye(n) + B / 1000 + 2 * K @ B @ K)
    cross = 2 * bell(GRID[:, None], s) / n @ K
    gain = scipy.linalg.cho_solve(factor, cross.T).T
    mean = prior_mean(GRID) + gain @ (data(s) - K @ prior_mean(s))
    return np.array([mean, np.sqrt(2 - n * (gain * cross).sum(axis=1))])


def error(values):
    return np.abs(values[:, :3] - PARABOLA).max()


PEERS = [Peer("SciPy, midpoint rule", by_midpoints, goal=10, tolerance=1e-6)]
JOBS = {"A": Job("posterior mean and sd at 200 points", ours, error, 1e-10, PEERS)}
