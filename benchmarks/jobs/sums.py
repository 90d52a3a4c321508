"""E: kernel sums between two clouds of 20,000 points in three dimensions."""

from functools import partial

import numpy as np
import scipy.spatial

import opalg as oa
from jobs import Job, Peer

LENGTH = 0.2
TARGETS, SOURCES = np.random.default_rng(0).random((2, 20_000, 3))
WEIGHTS = np.random.default_rng(1).normal(size=20_000)


def ours(kernel):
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


def in_blocks(profile, rows=8):
    """Squared distances by one matrix product, in blocks that stay in the cache."""
    ones = np.ones(len(TARGETS))
    left = np.column_stack([-2 * TARGETS, (TARGETS**2).sum(axis=1), ones])
    right = np.vstack([SOURCES.T, ones, (SOURCES**2).sum(axis=1)])
    starts = range(0, len(left), rows)
    return np.concatenate([profile(left[i : i + rows] @ right) @ WEIGHTS for i in starts])


def error(profile, values):
    exact = profile(scipy.spatial.distance.cdist(TARGETS[::100], SOURCES, "sqeuclidean")) @ WEIGHTS
    return np.abs(values[::100] - exact).max() / np.abs(exact).max()


def by_keops(profile):
    from pykeops.numpy import LazyTensor

    squares = LazyTensor(TARGETS[:, None]).sqdist(LazyTensor(SOURCES[None]))
    return (profile(squares) * LazyTensor(WEIGHTS[None, :, None])).sum(1, backend="CPU").ravel()


def lazy_gaussian(squares):
    return (squares * (-0.5 / LENGTH**2)).exp()


def lazy_matern(squares):
    z = (squares * (5 / LENGTH**2)).sqrt()
    return (1 + z + squares * (5 / 3 / LENGTH**2)) * (-z).exp()


def job(name, kernel, in_place, lazy):
    peers = [
        Peer("NumPy, in blocks", partial(in_blocks, in_place), goal=3),
        Peer("KeOps", partial(by_keops, lazy), goal=3, library="pykeops.numpy"),
    ]
    title = f"{name} sums, 20,000 × 20,000 points"
    return Job(title, partial(ours, kernel), partial(error, in_place), 1e-10, peers)


JOBS = {
    "E1": job("Gaussian", oa.kernels.gaussian(LENGTH), gaussian_in_place, lazy_gaussian),
    "E2": job("Matérn-5/2", oa.kernels.matern(2.5, LENGTH), matern_in_place, lazy_matern),
}
