"""B: 50 eigenvalues of exp(−|t − s|) on [0, 1]."""

from itertools import pairwise

import numpy as np
import scipy.linalg
import scipy.optimize

import opalg as oa
from jobs import Job, Peer
from jobs.chebyshev import chebyshev_cardinals


def ours():
    return oa.eig(oa.integral(lambda t, s: np.exp(-abs(t - s)), oa.L2(0, 1)), 50).values


def romberg(largest, sizes=(75, 150, 300, 600)):
    """The midpoint rule, extrapolated. Of the sizes that were tried, the quickest to 1e-10."""
    table = [largest(scipy.linalg.toeplitz(np.exp(-np.arange(n) / n) / n)) for n in sizes]
    for order in range(1, len(sizes)):
        table = [b + (b - a) / (4**order - 1) for a, b in pairwise(table)]
    return table[0]


def by_numpy():
    return romberg(lambda matrix: np.linalg.eigvalsh(matrix)[:-51:-1])


def by_pylops():
    import pylops

    return romberg(lambda matrix: pylops.MatrixMult(matrix).eigs(50, symmetric=True).real)


def by_chebpy(n=92):
    """It has no operators, so the kernel is collocated, at the fewest points that reach 1e-10."""
    from chebpy import chebfun

    t, cardinals = chebyshev_cardinals(n)
    rising = chebfun(np.exp, [0, 1]).funs[0]
    below = np.exp(-t) * [(rising * f).cumsum()(t) for f in cardinals]
    # The part above the diagonal is the mirror image of that below.
    return np.sort(np.linalg.eigvals(below + below[::-1, ::-1]).real)[:-51:-1]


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


PEERS = [
    Peer("NumPy, midpoint rule and Romberg", by_numpy, goal=10),
    Peer("chebpy", by_chebpy, goal=10, library="chebpy"),
    Peer("PyLops, midpoint rule and Romberg", by_pylops, goal=10, library="pylops"),
]
JOBS = {"B": Job("50 eigenvalues of a kinked kernel", ours, error, 1e-10, PEERS)}
