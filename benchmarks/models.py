"""The models' default calls on simulated designs, beside the tools that users would else reach for.

Usage: python benchmarks/models.py [--seeds N] [--first-seed N] [MODEL ...]
"""

import argparse
import time
from typing import NamedTuple

import numpy as np
from scipy import interpolate, signal, stats

import opalg as oa


class Case(NamedTuple):
    """Our call, the peer's estimate at `t`, and the truth there."""

    call: object
    peer: object
    t: np.ndarray
    truth: np.ndarray


def mixture_of(*parts):
    """Equal shares of these distributions: a sampler and a density."""

    def draw(n, rng):
        return np.choose(
            rng.integers(len(parts), size=n), [own.rvs(n, random_state=rng) for own in parts]
        )

    return draw, lambda t: np.mean([own.pdf(t) for own in parts], axis=0)


def density(parts, n, ends, support=None):
    def case(rng):
        draw, pdf = mixture_of(*parts)
        samples, t = draw(n, rng), np.linspace(*ends, 200)
        return Case(
            lambda: oa.models.density(samples, support), stats.gaussian_kde(samples)(t), t, pdf(t)
        )

    return case


def deconvolution(parts, error, n, ends):
    def case(rng):
        draw, pdf = mixture_of(*parts)
        samples, t = draw(n, rng) + error.rvs(n, random_state=rng), np.linspace(*ends, 200)
        return Case(
            lambda: oa.models.deconvolution(samples, error),
            stats.gaussian_kde(samples)(t),
            t,
            pdf(t),
        )

    return case


def regression(design, curve, std, n):
    def case(rng):
        x = np.sort(design.rvs(n, random_state=rng))
        y, t = curve(x) + std(x) * rng.normal(size=n), design.ppf(np.linspace(0.01, 0.99, 200))
        # Near ties make SciPy's system singular, so they are merged.
        spots, cells, counts = np.unique((x / x.std()).round(3), False, True, True)
        spline = interpolate.make_smoothing_spline(
            spots * x.std(), np.bincount(cells, y) / counts, counts
        )
        return Case(lambda: oa.models.regression(y, x), spline(t), t, curve(t))

    return case


def hazard(life, censoring, n):
    def case(rng):
        ends, leaves = (own.rvs(n, random_state=rng) for own in (life, censoring))
        times, ended = np.minimum(ends, leaves), ends <= leaves
        t = np.linspace(*np.quantile(times, [0.02, 0.9]), 200)
        # Nelson and Aalen's increments, smoothed at Silverman's bandwidth and reflected at 0.
        steps = ended / (n + 1 - stats.rankdata(times))
        width = 1.06 * times[ended].std() * ended.sum() ** -0.2
        peer = sum(stats.norm.pdf(t[:, None], side * times, width) @ steps for side in (1, -1))
        return Case(lambda: oa.models.hazard(times, ended), peer, t, life.pdf(t) / life.sf(t))

    return case


def splines(values, size, at=None):
    """Cubic B-splines with knots at quantiles."""
    degree = 3
    knots = np.pad(np.quantile(values, np.linspace(0, 1, size - degree + 1)), degree, "edge")
    return interpolate.BSpline.design_matrix(
        values if at is None else at, knots, degree, True
    ).toarray()


def two_stage(y, x, w, t):
    """Cubic-spline two-stage least squares, of the least size that no larger one contradicts."""
    fits = []
    for size in (4, 5, 7):
        if w.ndim == 1:
            basis = splines(w, size + 2)
        else:
            left, right = (splines(own, min(size + 1, 5)) for own in w.T)
            basis = (left[:, :, None] * right[:, None]).reshape(len(y), -1)
        design = splines(x, size)
        solver = np.linalg.pinv(basis @ np.linalg.lstsq(basis, design)[0])
        weights = splines(x, size, t) @ solver
        fits.append((weights @ y, weights * (y - design @ (solver @ y))))
    for index, (curve, terms) in enumerate(fits):
        gaps = (
            abs(curve - other) / np.linalg.norm(terms - own, axis=1)
            for other, own in fits[index + 1 :]
        )
        if all(gap.max() < 3 for gap in gaps):
            return curve
    raise AssertionError("the largest has no rival")


def thesis_sample(rng, n=1000, strength=0.1):
    w = rng.multivariate_normal([0, 0], [[1, 0.3], [0.3, 1]], n)
    v = rng.normal(0, 0.27, n)
    return strength * w.sum(axis=1) + v, w, -0.5 * v + rng.normal(0, 0.05, n)


def normal_sample(rng, n=1000, strength=1.0, endogeneity=0.5, uneven=False):
    w, v, e = rng.normal(size=(3, n))
    u = endogeneity * v + np.sqrt(1 - endogeneity**2) * e
    return strength * w + v, w, u * (0.3 + 0.7 * abs(w) if uneven else 1)


def bent_sample(rng, n=1500):
    w, (v, e) = rng.uniform(-2, 2, n), rng.normal(size=(2, n))
    return np.tanh(2 * w) + w**2 / 3 + v / 3, w, (v + e) / 4


def iv(sample, curve):
    def case(rng):
        x, w, u = sample(rng)
        y, t = curve(x) + u, np.quantile(x, np.linspace(0.02, 0.98, 100))
        return Case(lambda: oa.models.iv(y, x, w), two_stage(y, x, w, t), t, curve(t))

    return case


def autoregression(rng, n, memory, std, mean=0.0):
    shocks = rng.normal(0, std, n)
    shocks[0] /= np.sqrt(1 - memory**2)
    return mean + signal.lfilter([1], [1, -memory], shocks)


def lucas_price(Y, memory, gamma, beta=0.97, std=0.1):
    j = np.arange(1, 2000)[:, None]
    spread = (1 - gamma) ** 2 * std**2 * (1 - memory ** (2 * j)) / (2 * (1 - memory**2))
    return Y**gamma * (beta**j * np.exp((1 - gamma) * memory**j * np.log(Y) + spread)).sum(axis=0)


def lucas(memory, gamma, n):
    def case(rng):
        Y = np.exp(autoregression(rng, n, memory, 0.1))
        t = np.quantile(Y, np.linspace(0.05, 0.95, 50))
        return Case(lambda: oa.models.lucas(Y, 0.97, gamma), None, t, lucas_price(t, memory, gamma))

    return case


def price_dividend(memory, std, gamma, n, mean=0.018, beta=0.95):
    """Burnside's closed form."""

    def case(rng):
        logs = autoregression(rng, n, memory, std, mean)
        t, j, theta = np.quantile(logs, np.linspace(0.05, 0.95, 50)), np.arange(1, 2000), 1 - gamma
        carried = (1 - memory**j) / (1 - memory)
        level = theta * mean * j + theta**2 * std**2 * np.cumsum(carried**2) / 2
        truth = np.exp(j * np.log(beta) + level + theta * memory * np.outer(t - mean, carried)).sum(
            axis=1
        )
        return Case(
            lambda: oa.models.price_dividend(np.exp(logs), beta, gamma), None, np.exp(t), truth
        )

    return case


NORMAL, UNIT = stats.norm(), stats.uniform()
DESIGNS = {
    "density": {
        "normal": density([NORMAL], 1000, (-3, 3)),
        "two modes": density([stats.norm(-1.5, 0.5), stats.norm(1, 0.8)], 500, (-3, 3)),
        "skewed": density([stats.gamma(3)], 300, (0.1, 9)),
        "heavy tails": density([stats.t(3)], 400, (-5, 5)),
        "log-normal": density([stats.lognorm(0.8)], 1000, (0.1, 6), (0, None)),
    },
    "deconvolution": {
        "normal": deconvolution([NORMAL], stats.norm(0, 0.5), 1000, (-3, 3)),
        "skewed": deconvolution([stats.gamma(4)], stats.norm(0, 1), 2000, (0.5, 10)),
        "two modes": deconvolution(
            [stats.norm(-1.5, 0.6), stats.norm(1.5, 0.8)], stats.laplace(0, 0.4), 1000, (-3, 3.5)
        ),
    },
    "regression": {
        "thesis": regression(stats.norm(2), lambda w: np.sin(2 * w) / 2, lambda w: 2**0.5, 1000),
        "logarithm": regression(stats.expon(0.1), np.log, lambda x: 0.4, 150),
        "uneven noise": regression(UNIT, lambda x: np.sin(8 * x), lambda x: 0.05 + x**2, 300),
        "peak": regression(UNIT, lambda x: x + np.exp(-200 * (x - 0.4) ** 2), lambda x: 0.2, 200),
    },
    "hazard": {
        "rising": hazard(stats.weibull_min(2), stats.uniform(0, 3), 300),
        "constant": hazard(stats.expon(), stats.expon(0, 3), 500),
        "hump": hazard(stats.lognorm(0.7), stats.uniform(0, 6), 500),
    },
    "iv": {
        "thesis": iv(thesis_sample, np.square),
        "Newey and Powell": iv(normal_sample, lambda x: np.log1p(abs(x - 1)) * np.sign(x - 1)),
        "uneven noise": iv(lambda rng: normal_sample(rng, uneven=True), np.sin),
        "weak": iv(lambda rng: normal_sample(rng, strength=0.07, endogeneity=0.8), lambda x: x / 2),
        "weak thesis": iv(lambda rng: thesis_sample(rng, strength=0.012), np.square),
    },
    "lucas": {
        "b = 0.5, γ = 0.3": lucas(0.5, 0.3, 1000),
        "b = 0.9, γ = 2": lucas(0.9, 2, 1000),
        "151 years": lucas(0.7, 1.5, 151),
    },
    "price_dividend": {
        "Burnside": price_dividend(-0.139, 0.0348, 2.5, 151),
        "persistent": price_dividend(0.5, 0.03, 2, 500),
        "volatile": price_dividend(0.2, 0.1, 0.5, 300),
    },
}


# These played no part in choosing the defaults.
UNSEEN = {
    "density": {
        "three modes": density([stats.norm(m, 0.4) for m in (-2, 0, 1.5)], 2000, (-3, 3)),
    },
    "deconvolution": {"beta": deconvolution([stats.beta(2, 4)], stats.norm(0, 0.08), 600, (0, 1))},
    "regression": {
        "saturation": regression(stats.lognorm(0.7), lambda x: x / (0.5 + x), lambda x: 0.1, 250),
        "chirp": regression(UNIT, lambda x: np.sin(20 * x**2), lambda x: 0.3, 400),
    },
    "hazard": {"ageing": hazard(stats.gompertz(0.2), stats.uniform(0, 5), 1000)},
    "iv": {"bent first stage": iv(bent_sample, lambda x: np.exp(x / 2))},
    "lucas": {"b = 0.2, γ = 4": lucas(0.2, 4, 400)},
    "price_dividend": {"averse": price_dividend(0.3, 0.02, 5, 250)},
}


def runs(design, seeds):
    """For each seed: the coverage, our relative error, the peer's, and the seconds taken."""
    found = []
    for seed in seeds:
        call, peer, t, truth = design(np.random.default_rng(seed))
        start = time.perf_counter()
        post = call()
        (low, high), mean = post.band(t), post.mean(t)
        errors = [np.nan if own is None else np.linalg.norm(own - truth) for own in (mean, peer)]
        covered = np.mean((low <= truth) & (truth <= high))
        found.append([covered, *(errors / np.linalg.norm(truth)), time.perf_counter() - start])
    return np.array(found)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(DESIGNS))
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=1000)
    given = parser.parse_args()
    print(
        "| Model | Design | Coverage | Median error | Over the peer's | Seconds |",
        "|---" * 6 + "|",
        sep="\n",
    )
    for model in given.models:
        for name, design in (
            DESIGNS[model] | {f"{k} (unseen)": v for k, v in UNSEEN[model].items()}
        ).items():
            found = runs(design, range(given.first_seed, given.first_seed + given.seeds))
            _, error, peer, seconds = np.median(found, axis=0)
            ratio = "" if np.isnan(peer) else f"{error / peer:.2f}"
            cells = f"{found[:, 0].mean():.1%} | {error:.3f} | {ratio} | {seconds:.2f}"
            print(f"| `{model}` | {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
