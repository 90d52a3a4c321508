"""C: Tikhonov's solution with α chosen, for a dense 2,000 × 2,000 matrix and 1% noise."""

import logging
from functools import partial

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import aslinearoperator

import opalg as oa
from jobs import Job, Peer, relative_error
from problems import CLASSIC

SIZE, NOISE = 2000, 0.01


def ours(M, y):
    x = oa.unknown(oa.Euclidean(SIZE))
    return np.asarray(oa.solve(oa.Eq(oa.matrix(M) @ x, y)).x)


def by_regpy(M, y, noise):
    """Conjugate gradients for each α of a falling sequence, until the residual is the noise's."""
    from regpy.hilbert import L2
    from regpy.operators import MatrixMultiplication
    from regpy.solvers import Setting
    from regpy.solvers.linear.tikhonov import TikhonovAlphaGrid
    from regpy.stoprules import Discrepancy

    logging.disable(logging.INFO)  # it reports every step
    setting = Setting(MatrixMultiplication(M), L2, L2, data=y)
    start = float(np.sum((y @ M) ** 2) / (y @ y)) / 100  # about ‖M‖²/100
    solver = TikhonovAlphaGrid(setting, y, (start, 0.3), delta=noise)
    return solver.run(Discrepancy(noise, setting=setting, tau=1.01))[0]


def by_scikit_learn(M, y):
    from sklearn.linear_model import RidgeCV

    return RidgeCV(np.logspace(-10, 0, 21), fit_intercept=False).fit(M, y).coef_


def by_svd(M, y):
    """α by generalized cross-validation."""
    left, values, right = np.linalg.svd(M)
    alphas, parts = np.logspace(-10, 0, 101)[:, None], y @ left
    unfitted = alphas / (alphas + values**2)
    alpha = alphas[np.argmin(np.linalg.norm(unfitted * parts, axis=1) / unfitted.sum(axis=1))]
    return values * parts / (alpha + values**2) @ right


def by_pytikhonov(M, y):
    from pytikhonov import TikhonovFamily, gcvmin

    return gcvmin(TikhonovFamily(M, np.eye(SIZE), y))["x_lambdah"]


def by_pytikhonov_projected(M, y, steps=8):
    """Its route for large problems, with a size of subspace that was tuned on the truth."""
    from pytikhonov import ProjectedTikhonovFamily, gcvmin, golub_kahan

    A, L = aslinearoperator(M), aslinearoperator(scipy.sparse.eye_array(SIZE))
    basis = golub_kahan(A, y, steps, reorth="mgs")[1]
    return gcvmin(ProjectedTikhonovFamily(A, L, basis, y))["x_lambdah"]


def job(name, tolerance):
    kernel, _, (low, high), solution = CLASSIC[name]
    step = (high - low) / SIZE
    s = low + step * (np.arange(SIZE) + 0.5)
    M, truth = step * kernel(s[:, None], s), solution(s)
    clean = M @ truth
    noise = np.random.default_rng(0).normal(0, NOISE * np.sqrt(np.mean(clean**2)), SIZE)
    y = clean + noise
    peers = [
        Peer(
            "RegPy, told the noise",
            partial(by_regpy, M, y, np.linalg.norm(noise)),
            2,
            "regpy.solvers.linear",
        ),
        Peer(
            "pytikhonov, told a subspace's size",
            partial(by_pytikhonov_projected, M, y),
            2,
            "pytikhonov",
        ),
        Peer("pytikhonov", partial(by_pytikhonov, M, y), 20, "pytikhonov", slow=True),
        Peer(
            "scikit-learn, RidgeCV",
            partial(by_scikit_learn, M, y),
            20,
            "sklearn.linear_model",
            slow=True,
        ),
        Peer("NumPy, full SVD", partial(by_svd, M, y), 20, slow=True),
    ]
    error = partial(relative_error, exact=truth)
    return Job(f"α chosen for a dense {name}", partial(ours, M, y), error, tolerance, peers)


JOBS = {"C1": job("shaw", 0.1), "C2": job("deriv2", 0.25)}
