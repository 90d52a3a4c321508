"""Noise that is correlated is not taken for signal."""

import numpy as np
import pytest
from scipy import stats

import bands
import opalg as oa
from opalg.bayes.slow_noise import Cells
from opalg.discrete.noise import Correlation, Noise


@pytest.mark.parametrize("readings", [100, 1000])
@pytest.mark.parametrize("noise", ["mixed", "drift"])
def test_the_solution_stays_tame(noise, readings, monkeypatch):
    """Taken for white, such noise gives errors of hundreds of times the solution."""
    monkeypatch.setattr(bands, "READINGS", readings)
    covered, _, error, _ = bands.runs(bands.SETS["classic"]["foxgood"], 2, noise).T
    assert error.max() < 0.3
    assert covered.min() > 0.9


@pytest.mark.parametrize(("count", "tol"), [(41, 1e-9), (900, 2e-3)])
@pytest.mark.parametrize("is_smooth", [False, True])
def test_cells_give_the_dense_likelihood(is_smooth, count, tol):
    rng = np.random.default_rng(0)
    t, std, A = rng.random(count), rng.uniform(1, 2, count), rng.normal(size=(count, 2))
    r = np.abs(t - t[:, None]) / 0.3
    cov = 0.8 * np.exp(-(r**2) / 2 if is_smooth else -r) + 0.2 * np.eye(count)
    law = stats.multivariate_normal(A @ [1, 2], cov * np.outer(std, std))
    y, K = law.rvs(random_state=rng), oa.matrix(A, Y=oa.Points(t))

    lowering = oa.discretize(K).domain_basis._lowering
    cells = Cells(lowering, K, y, Noise(K.codomain, std, None, True), [(2, False)])
    white = cells.under(Correlation(0.3, 0.2, is_smooth))
    deviance = np.sum((white.design @ [1, 2] - white.data) ** 2) + white.log_det
    assert deviance + count * np.log(2 * np.pi) == pytest.approx(-2 * law.logpdf(y), rel=tol)


def test_a_posterior_under_such_noise_can_be_updated():
    rng, X, t = np.random.default_rng(0), oa.L2(0, 1), np.linspace(0, 1, 400)
    K, x = oa.integral(np.hypot, X, oa.Points(t)), oa.unknown(X)
    slow = rng.multivariate_normal(0 * t, np.exp(-10 * abs(t - t[:, None])))
    first = oa.posterior(oa.Eq(K @ x, K @ np.exp + (slow + rng.normal(size=400)) / 100))
    assert first.parameters["white_share"] == 0.5
    second = oa.posterior(oa.Eq(oa.evaluation(X, [0.5]) @ x, np.exp), first, noise_std=1e-4)
    assert second.mean(0.5) == pytest.approx(np.exp(0.5), abs=3e-4)
    assert second.std(0.4) < first.std(0.4)
