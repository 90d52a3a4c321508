"""Bands cover as often as they say, and the simulations of the thesis come out as expected."""

import numpy as np
import pytest
import scipy.stats

import bands
import opalg as oa
from problems import CLASSIC

X = oa.L2(0, 1)
x = oa.unknown(X)
K = oa.integral(np.minimum, X)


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
    covered, _, error, least = bands.runs(CLASSIC[name], 12).T
    assert covered.mean() >= 0.9
    assert np.median(error) <= 1.5 * np.median(least)
    assert bands.runs(CLASSIC[name], 4, "exponential")[:, 2].max() < 1


def parabola(s):
    return 3 * s * (1 - s)


def median_error(noise, estimate, seeds=30):
    draws = (noise.draw(seed) for seed in range(seeds))
    found = (estimate(oa.Eq(K @ x, K @ parabola + draw)) for draw in draws)
    return np.median([oa.norm(own - parabola) for own in found]) / np.sqrt(0.3)


def test_the_parabola_of_section_2_10():
    bell = oa.covariance(lambda t, s: np.exp(-((t - s) ** 2)), X)
    noise, prior = oa.Gaussian(0, bell / 1000), oa.Gaussian(lambda s: 2.8 * s * (1 - s), 2 * bell)
    estimates = [
        lambda eq: oa.posterior(eq, prior, noise_cov=noise.cov, scheme=oa.Tikhonov(2e-3)).mean,
        lambda eq: oa.solve(eq, oa.Tikhonov(2e-4)).x,
        lambda eq: oa.posterior(eq, noise_cov=noise.cov).mean,
    ]
    errors = list(map(median_error, [noise] * 3, estimates, (60, 200, 30)))
    assert errors[:2] == pytest.approx([0.13, 0.43], rel=0.25)
    assert errors[2] <= 1.25 * 0.12


def test_the_g_prior_of_section_3_7():
    noise, g, kappas = oa.Gaussian(0, K @ K / 1000), oa.scalar("g", positive=True), []

    def by_evidence(equation):
        post = oa.posterior(
            equation, oa.Gaussian(0, K @ K / g), noise_cov=noise.cov, fit={g: (1e-3, 1e3)}
        )
        kappas.append(post.parameters["g"] / 1000)
        return post.mean

    fixed = median_error(
        noise, lambda eq: oa.posterior(eq, oa.Gaussian(0, K @ K / 300), noise_cov=noise.cov).mean
    )
    assert fixed == pytest.approx(0.75, rel=0.25)
    assert median_error(noise, by_evidence, 8) == pytest.approx(0.11, rel=0.25)
    assert np.median(kappas) == pytest.approx(6e-5, rel=0.25)
