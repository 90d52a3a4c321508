"""Bands cover as often as they say."""

import numpy as np
import pytest
import scipy.stats

import bands
import opalg as oa
from problems import CLASSIC


@pytest.mark.parametrize("student", [False, True], ids=["gaussian", "student"])
def test_truths_from_the_prior_are_covered(student):
    pointwise, simultaneous = bands.calibration(2000, student, functions=False)
    assert 0.94 <= pointwise <= 0.96
    assert 0.94 <= simultaneous <= 0.96


def test_gibbs_is_calibrated():
    """The rank of the truth among the draws is uniform, if the truth comes from the prior."""
    rng, sigma2, ranks = np.random.default_rng(0), scipy.stats.invgamma(2, scale=0.5), []
    A, prior = rng.normal(size=(6, 3)), oa.Gaussian(np.ones(3), 2)
    model = oa.matrix(A) @ oa.unknown(oa.Euclidean(3))
    for _ in range(300):
        truth, variance = np.asarray(prior.draw(rng)), sigma2.rvs(random_state=rng)
        y = A @ truth + rng.normal(0, np.sqrt(variance), 6)
        found = oa.gibbs(oa.Eq(model, y), prior, sigma2=sigma2, draws=150, rng=rng)
        ranks.append(
            [
                np.mean(found.sigma2 < variance),
                *(found.sample(size=500, rng=rng) < truth).mean(axis=0),
            ]
        )
    assert scipy.stats.kstest(ranks, "uniform").pvalue.min() > 0.01


@pytest.mark.parametrize("name", CLASSIC)
def test_default_bands_on_the_classic_problems(name):
    covered, _, error, least = bands.runs(CLASSIC[name], 9).T
    assert covered.mean() >= 0.9
    assert np.median(error) <= 1.5 * np.median(least)
    assert bands.runs(CLASSIC[name], 2, "exponential")[:, 2].max() < 1
