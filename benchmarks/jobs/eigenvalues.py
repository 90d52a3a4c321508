"""B: 50 eigenvalues of exp(−|t − s|) on [0, 1]."""

from itertools import pairwise

import numpy as np
import scipy.linalg
import scipy.optimize

import opalg as oa
from jobs import Job, Peer


def ours():
    return oa.eig(oa.integral(lambda t, s: np.exp(-abs(t - s)), oa.L2(0, 1)), 50).values


def by_romberg(sizes=(75, 150, 300, 600)):
    """Of the sequences of sizes that were tried, the quickest to reach 1e-10."""
    table = []
    for n in sizes:
        matrix = scipy.linalg.toeplitz(np.exp(-np.arange(n) / n) / n)
        table.append(np.linalg.eigvalsh(matrix)[:-51:-1])
    for order in range(1, len(sizes)):
        table = [b + (b - a) / (4**order - 1) for a, b in pairwise(table)]
    return table[0]


def error(values):
    """They are 2/(1 + ω²), where ω = (k − 1)π + 2 arccot ω."""
    roots = [
        scipy.optimize.brentq(
            lambda w, k=k: w - k * np.pi - 2 * np.arctan2(1, w), 0, 200, xtol=1e-15
        )
        for k in range(50)
    ]
    exact = 2 / (1 + np.square(roots))
    return np.abs(values - exact).max() / exact[0]


PEERS = [Peer("NumPy, midpoint rule and Romberg", by_romberg, goal=10)]
JOBS = {"B": Job("50 eigenvalues of a kinked kernel", ours, error, 1e-10, PEERS)}
