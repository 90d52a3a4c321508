"""How well the default posterior's 95% bands cover the solutions of first-kind problems.

Usage: python benchmarks/bands.py [--seeds N] [--problems SET] [--noise KIND] [--calibration]
"""

import argparse

import numpy as np
import scipy

import opalg as oa
from rules import SETS, discretized

READINGS, LEVEL, LENGTH = 100, 0.01, 0.1
# The correlation of the noise at a distance, which is counted in correlation lengths.
NOISES = {
    "white": lambda gaps: gaps == 0,
    "exponential": lambda gaps: np.exp(-gaps),
    "mixed": lambda gaps: (np.exp(-gaps) + (gaps == 0)) / 2,
    "drift": lambda gaps: 0.99 * np.exp(-(gaps**2) / 2) + 0.01 * (gaps == 0),
    "gaussian": lambda gaps: np.exp(-(gaps**2) / 2),
}


def runs(problem, seeds, noise="white"):
    """For each seed: the coverage, the relative width and error, and Tikhonov's least error."""
    kernel, (first, last), interval, solution = problem
    shares = (np.arange(READINGS) + 0.5) / READINGS
    X, t = oa.L2(*interval), first + (last - first) * shares
    model = oa.integral(kernel, X, oa.Points(t)) @ oa.unknown(X)
    matrix, truth, exact = discretized(problem, READINGS)
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    gains = values / (values**2 + values[0] ** 2 * np.logspace(-16, 2, 400)[:, None])
    variances, modes = np.linalg.eigh(
        1.0 * NOISES[noise](np.abs(shares - shares[:, None]) / LENGTH)
    )
    root = modes * np.sqrt(variances.clip(0) * np.mean(exact**2)) * LEVEL
    s = X.spread((np.arange(400) + 0.5) / 400)
    wanted = solution(s)
    size, found = np.sqrt(np.mean(wanted**2)), []
    for seed in range(seeds):
        y = exact + root @ np.random.default_rng([seed, 2027]).normal(size=READINGS)
        post = oa.posterior(oa.Eq(model, y))
        low, high = post.band(s)
        error = np.sqrt(np.mean((post.mean(s) - wanted) ** 2))
        least = np.linalg.norm(gains * (y @ left) @ right - truth, axis=1).min()
        covered = np.mean((low <= wanted) & (wanted <= high))
        found.append(
            [covered, np.mean(high - low) / size, error / size, least / np.linalg.norm(truth)]
        )
    return np.array(found)


def calibration(draws, student, functions):
    """How often pointwise and simultaneous bands hold a truth that is drawn from the prior."""
    rng, t, sigma2 = np.random.default_rng(0), np.linspace(0.1, 1, 6), scipy.stats.invgamma(2)
    X = oa.L2(0, 1) if functions else oa.Points(np.linspace(0, 1, 12), np.full(12, 1 / 12))
    prior = oa.Gaussian(0, oa.covariance(oa.kernels.matern(1.5, 0.3), X))
    K, x, hits = oa.volterra(1, X, oa.Points(t)), oa.unknown(X), []
    s = np.linspace(0, 1, 25) if functions else None
    for _ in range(draws):
        level = np.sqrt(sigma2.rvs(random_state=rng)) if student else 1
        truth = prior.draw(rng) * level
        equation = oa.Eq(K @ x, np.asarray(K @ truth) + rng.normal(0, 0.02 * level, len(t)))
        post = oa.posterior(equation, prior, noise_std=0.02, sigma2=sigma2 if student else None)
        values = truth(s) if functions else np.asarray(truth)
        each, whole = (post.band(s, simultaneous=own) for own in (False, True))
        inside = [(low <= values) & (values <= high) for low, high in (each, whole)]
        hits.append([inside[0].mean(), inside[1].all()])
    return np.mean(hits, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--problems", choices=SETS, default="classic")
    parser.add_argument("--noise", choices=NOISES, default="white")
    parser.add_argument("--calibration", action="store_true")
    given = parser.parse_args()
    if given.calibration:
        for student in (False, True):
            each, whole = calibration(2000, student, functions=True)
            print(f"Student-t: {student}, pointwise {each:.1%}, simultaneous {whole:.1%}")
        return
    print("| Problem | Coverage | Width | Median error | Over Tikhonov's best | Worst error |")
    print("|---|---|---|---|---|---|")
    for name, problem in SETS[given.problems].items():
        covered, width, error, least = runs(problem, given.seeds, given.noise).T
        median = np.median(error)
        cells = f"{np.median(width):.3f} | {median:.3f} | {median / np.median(least):.2f}"
        print(f"| {name} | {covered.mean():.1%} | {cells} | {error.max():.2f} |", flush=True)


if __name__ == "__main__":
    main()
