"""A request past a limit is refused before it allocates."""

import tracemalloc

import numpy as np
import pytest
from scipy import stats

import opalg as oa

X = oa.L2(0, 1)
K = oa.integral(np.minimum, X)
T = np.linspace(0.02, 1, 50)
EQUATION = oa.Eq(oa.evaluation(X, T) @ K @ oa.unknown(X), T + np.cos(999 * T) / 100)
MANY = np.random.default_rng(0).random(100_000)
CLOUD = oa.Points(MANY)
BELL = oa.covariance(oa.kernels.gaussian(0.1), CLOUD)
DIRECT = oa.Eq(oa.evaluation(X, MANY) @ oa.unknown(X), MANY)

REQUESTS = {
    "a dense matrix": lambda: oa.eig(K, 3, backend=oa.Spectral(size=10**5)),
    "a basis": lambda: oa.Fourier(size=10**10),
    "splines": lambda: oa.eig(K, 3, backend=oa.Splines(size=10**6)),
    "eigenvalues": lambda: oa.eig(K, 10**6),
    "singular vectors": lambda: oa.svd(BELL, 4000),
    "a box": lambda: oa.norm(oa.tensor(X, X).vector(1), backend=oa.Spectral(size=10**5)),
    "a root": lambda: np.asarray(BELL**0.5 @ MANY),
    "a determinant": lambda: oa.det(1 + BELL),
    "a grid": lambda: np.asarray(oa.radon(oa.tensor(X, X), MANY, MANY) @ 1),
    "weights": lambda: oa.tensor(oa.Points(MANY, MANY + 1), CLOUD),
    "a vector": lambda: oa.Euclidean(10**12).vector(1),
    "a posterior's basis": lambda: oa.posterior(EQUATION, backend=oa.Spectral(size=10**4)),
    "a covariance of noise": lambda: oa.posterior(DIRECT, noise_cov=MANY),
    "a prior's draw": lambda: oa.Gaussian(MANY, 1).draw(),
    "draws": lambda: oa.posterior(EQUATION).sample(T, 10**8),
    "joint locations": lambda: oa.posterior(EQUATION).sample(np.tile(MANY, 5)),
    "chains": lambda: oa.gibbs(EQUATION, oa.Gaussian(0, K), sigma2=stats.invgamma(2), draws=10**9),
}


@pytest.mark.parametrize("name", REQUESTS)
def test_it_is_refused_before_it_allocates(name):
    tracemalloc.start()
    try:
        with pytest.raises(oa.LimitError, match="limit"):
            REQUESTS[name]()
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()
