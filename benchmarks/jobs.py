"""The timed jobs. Each contender goes from the problem's statement to the numbers.

A job's `exact` values come from a closed form or from published digits, and are checked
before any time counts.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import scipy.linalg
import scipy.optimize
import scipy.spatial

import opalg as oa


@dataclass(frozen=True)
class Job:
    title: str
    ours: Callable[[], np.ndarray]
    baseline: Callable[[], np.ndarray]
    method: str
    error: Callable[[np.ndarray], float]
    goal: float = 1e-10


# A: the posterior of a parabola, from its twice integrated, smoothly disturbed image.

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


def parabola():
    X = oa.L2(0, 1)
    K, B = oa.integral(np.minimum, X), oa.covariance(bell, X)
    equation = oa.Eq(K @ oa.unknown(X), data)
    prior = oa.Gaussian(prior_mean, 2 * B)
    post = oa.posterior(equation, prior, noise_cov=B / 1000, scheme=oa.Tikhonov(ALPHA), tol=1e-10)
    return np.array([post.mean(GRID), post.std(GRID)])


def parabola_by_midpoints(n=1000):
    s = (np.arange(n) + 0.5) / n
    K, B = np.minimum.outer(s, s) / n, bell(s[:, None], s) / n
    factor = scipy.linalg.cho_factor(ALPHA * np.eye(n) + B / 1000 + 2 * K @ B @ K)
    cross = 2 * bell(GRID[:, None], s) / n @ K
    gain = scipy.linalg.cho_solve(factor, cross.T).T
    mean = prior_mean(GRID) + gain @ (data(s) - K @ prior_mean(s))
    return np.array([mean, np.sqrt(2 - n * (gain * cross).sum(axis=1))])


# B: 50 eigenvalues of exp(−|t − s|) on [0, 1].


def eigenvalues():
    return oa.eig(oa.integral(lambda t, s: np.exp(-abs(t - s)), oa.L2(0, 1)), 50).values


def eigenvalues_by_romberg(sizes=(75, 150, 300, 600)):
    """Of the sequences of sizes that were tried, the quickest to reach 1e-10."""
    table = []
    for n in sizes:
        matrix = scipy.linalg.toeplitz(np.exp(-np.arange(n) / n) / n)
        table.append(np.linalg.eigvalsh(matrix)[:-51:-1])
    for order in range(1, len(sizes)):
        table = [b + (b - a) / (4**order - 1) for a, b in pairwise(table)]
    return table[0]


def eigenvalue_error(values):
    """They are 2/(1 + ω²), where ω = (k − 1)π + 2 arccot ω."""
    roots = [
        scipy.optimize.brentq(
            lambda w, k=k: w - k * np.pi - 2 * np.arctan2(1, w), 0, 200, xtol=1e-15
        )
        for k in range(50)
    ]
    exact = 2 / (1 + np.square(roots))
    return np.abs(values - exact).max() / exact[0]


# E: kernel sums between two clouds of 20,000 points in three dimensions.

LENGTH = 0.2
TARGETS, SOURCES = np.random.default_rng(0).random((2, 20_000, 3))
WEIGHTS = np.random.default_rng(1).normal(size=20_000)


def sums(kernel):
    K = oa.integral(kernel, oa.Points(SOURCES), oa.Points(TARGETS))
    return np.asarray(K @ WEIGHTS)


def gaussian_in_place(squares):
    squares *= -0.5 / LENGTH**2
    return np.exp(squares, out=squares)


def matern_in_place(squares):
    squares *= 5 / LENGTH**2
    z = np.sqrt(np.abs(squares, out=squares))
    squares /= 3
    squares += z
    squares += 1
    squares *= np.exp(np.negative(z, out=z), out=z)
    return squares


def sums_in_blocks(profile, rows=8):
    """Squared distances by one matrix product, in blocks that stay in the cache."""
    ones = np.ones(len(TARGETS))
    left = np.column_stack([-2 * TARGETS, (TARGETS**2).sum(axis=1), ones])
    right = np.vstack([SOURCES.T, ones, (SOURCES**2).sum(axis=1)])
    starts = range(0, len(left), rows)
    return np.concatenate([profile(left[i : i + rows] @ right) @ WEIGHTS for i in starts])


def sums_error(profile, values):
    exact = profile(scipy.spatial.distance.cdist(TARGETS[::100], SOURCES, "sqeuclidean")) @ WEIGHTS
    return np.abs(values[::100] - exact).max() / np.abs(exact).max()


def sums_job(name, kernel, profile):
    return Job(
        f"{name} sums, 20,000 × 20,000 points in 3-D",
        partial(sums, kernel),
        partial(sums_in_blocks, profile),
        "blocked NumPy",
        partial(sums_error, profile),
    )


JOBS = {
    "A": Job(
        "posterior mean and sd at 200 points",
        parabola,
        parabola_by_midpoints,
        "SciPy, midpoint rule on 1,000 nodes",
        lambda values: np.abs(values[:, :3] - PARABOLA).max(),
    ),
    "B": Job(
        "50 eigenvalues of a kinked kernel",
        eigenvalues,
        eigenvalues_by_romberg,
        "NumPy, midpoint rule with Romberg's extrapolation",
        eigenvalue_error,
    ),
    "E1": sums_job("Gaussian", oa.kernels.gaussian(LENGTH), gaussian_in_place),
    "E2": sums_job("Matérn-5/2", oa.kernels.matern(2.5, LENGTH), matern_in_place),
}
