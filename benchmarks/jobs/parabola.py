"""A: the posterior of a parabola, from its twice integrated, smoothly disturbed image."""

import numpy as np
import scipy.linalg

import opalg as oa
from jobs import Job, Peer
from jobs.chebyshev import chebyshev_cardinals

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


def on_nodes(s, weights, K, solve):
    """The posterior, given a quadrature rule and the matrix of K on its nodes."""
    B = bell(s[:, None], s) * weights
    cross = 2 * K @ bell(s[:, None], GRID)
    gain = solve(ALPHA * np.eye(len(s)) + B / 1000 + 2 * K @ B @ K, cross).T * weights
    mean = prior_mean(GRID) + gain @ (data(s) - K @ prior_mean(s))
    return np.array([mean, np.sqrt(2 - (gain * cross.T).sum(axis=1))])


def midpoints(n=1000):
    s = (np.arange(n) + 0.5) / n
    return s, 1 / n, np.minimum.outer(s, s) / n


def by_scipy():
    return on_nodes(
        *midpoints(), lambda C, b: scipy.linalg.cho_solve(scipy.linalg.cho_factor(C), b)
    )


def by_chebpy(n=14):
    """It has no operators, so K is collocated, at the fewest points that reach 1e-10."""
    s, cardinals = chebyshev_cardinals(n)
    weights = np.array([f.sum() for f in cardinals])
    K = np.outer(s, weights) - np.transpose([f.cumsum().cumsum()(s) for f in cardinals])
    return on_nodes(s, weights, K, np.linalg.solve)


def by_pygeoinf():
    """It has no space for an interval, so the unknown is the values at midpoints and the grid."""
    import pygeoinf as inf

    s, weight, K = midpoints()
    both, n = np.append(s, GRID), len(s)
    X, Y = inf.EuclideanSpace(len(both)), inf.EuclideanSpace(n)
    prior = inf.GaussianMeasure(
        covariance=inf.LinearOperator.from_matrix(X, X, 2 * bell(both[:, None], both)),
        expectation=prior_mean(both),
    )
    spread = bell(s[:, None], s) / 1000 + ALPHA / weight * np.eye(n)
    problem = inf.LinearForwardProblem(
        inf.LinearOperator.from_matrix(X, Y, np.pad(K, [(0, 0), (0, len(GRID))])),
        data_error_measure=inf.GaussianMeasure(
            covariance=inf.LinearOperator.from_matrix(Y, Y, spread)
        ),
    )
    inversion = inf.LinearBayesianInversion(problem, prior)
    post = inversion.model_posterior_measure(data(s), inf.CholeskySolver())
    variances = [post.covariance(X.basis_vector(i))[i] for i in range(n, len(both))]
    return np.array([post.expectation[n:], np.sqrt(variances)])


def error(values):
    return np.abs(values[:, :3] - PARABOLA).max()


PEERS = [
    Peer("SciPy, midpoint rule", by_scipy, goal=10, tolerance=1e-6),
    Peer("chebpy", by_chebpy, goal=10, library="chebpy"),
    Peer("pygeoinf, midpoint rule", by_pygeoinf, goal=10, library="pygeoinf", tolerance=1e-6),
]
JOBS = {"A": Job("posterior mean and sd at 200 points", ours, error, 1e-10, PEERS)}
