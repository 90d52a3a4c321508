"""The simulations of sections 2.10, 3.7, 4.5 and 5.9 of Anna Simoni's thesis,
"Bayesian Analysis of Linear Inverse Problems with Applications in Economics and Finance" (2009).

Usage: python docs/examples/thesis.py [SEEDS]. It prints a table and saves thesis.png.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from scipy import signal, stats

import opalg as oa

UNIT = oa.L2(0, 1)
MIN = oa.integral(np.minimum, UNIT)
MIDPOINTS = (np.arange(100) + 0.5) / 100
g = oa.scalar("g", positive=True)


def bell(t, s):
    return np.exp(-((t - s) ** 2))


BELL_NOISE = oa.Gaussian(0, oa.covariance(bell, UNIT) / 1000)
MIN_NOISE = oa.Gaussian(0, MIN @ MIN / 1000)


def arch(s):
    return 3 * s * (1 - s)


# Each simulation gives locations that follow its measure, the truth there, and its estimates.
def parabola(rng):
    equation = oa.Eq(MIN @ oa.unknown(UNIT), MIN @ arch + BELL_NOISE.draw(rng))
    prior = oa.Gaussian(lambda s: 2.8 * s * (1 - s), 2 * oa.covariance(bell, UNIT))
    regularized = oa.posterior(equation, prior, noise_cov=BELL_NOISE.cov, scheme=oa.Tikhonov(2e-3))
    matern = oa.Smooth(lengths=np.geomspace(0.03, 2, 10))
    estimates = {
        "α = 2e-3": regularized.mean,
        "Matérn mixture": oa.posterior(equation, matern, noise_cov=BELL_NOISE.cov).mean,
        "default": oa.posterior(equation, noise_cov=BELL_NOISE.cov).mean,
    }
    return MIDPOINTS, arch, estimates


def classical(rng):
    equation = oa.Eq(MIN @ oa.unknown(UNIT), MIN @ arch + BELL_NOISE.draw(rng))
    return MIDPOINTS, arch, {"α = 2e-4": oa.solve(equation, oa.Tikhonov(2e-4)).x}


def density(rng, n=1000):
    samples, t = rng.normal(size=n), 6 * MIDPOINTS - 3
    X, Y = oa.L2(-3, 3, weight=1 / 6), oa.Points(t, np.full(100, 0.01))
    equation = oa.Eq(oa.volterra(6, X, Y) @ oa.unknown(X), (samples <= t[:, None]).mean(axis=1))
    F = stats.norm.cdf(t[:, None], samples, n**-0.2).mean(axis=1)  # the raw one covers too little
    post = oa.posterior(
        equation,
        oa.Gaussian(stats.norm(0.5).pdf, 10 * oa.covariance(bell, X)),
        noise_cov=(np.minimum.outer(F, F) - np.outer(F, F)) / n,
        scheme=oa.Tikhonov(0.05),
    )
    return t, stats.norm.pdf, {"α = 0.05": post.mean, "default": oa.models.density(samples).mean}


def regression(rng, n=1000):
    def truth(w):
        return np.sin(w) * np.cos(w)

    w, t = rng.normal(2, 1, n), stats.norm(2).ppf(MIDPOINTS)
    y = truth(w) + rng.normal(0, np.sqrt(2), n)
    X, terms = oa.L2(stats.norm(2)), y * (w <= t[:, None])
    K = oa.volterra(1, X, oa.Points(t, np.full(100, 0.01)))
    equation = oa.Eq(K @ oa.unknown(X), terms.mean(axis=1))
    prior = oa.Gaussian(0, 2 * oa.covariance(bell, X))
    post = oa.posterior(equation, prior, noise_cov=np.cov(terms) / n, scheme=oa.Tikhonov(0.05))
    return t, truth, {"α = 0.05": post.mean, "default": oa.models.regression(y, w).mean}


def g_prior(rng):
    equation = oa.Eq(MIN @ oa.unknown(UNIT), MIN @ arch + MIN_NOISE.draw(rng))
    noise, fit = MIN_NOISE.cov, {g: (1e-3, 1e3)}
    fixed = oa.posterior(equation, oa.Gaussian(0, MIN @ MIN / 300), noise_cov=noise)
    fitted = oa.posterior(equation, oa.Gaussian(0, MIN @ MIN / g), noise_cov=noise, fit=fit)
    kappa = fitted.parameters[g] / 1000
    return MIDPOINTS, arch, {"g = 300": fixed.mean, "g by evidence": fitted.mean, "its κ": kappa}


def instrumental(rng, n=1000):
    index = 0.1 * rng.multivariate_normal([0, 0], [[1, 0.3], [0.3, 1]], n).sum(axis=1)
    v = rng.normal(0, 0.27, n)
    y = (index + v) ** 2 - 0.5 * v + rng.normal(0, 0.05, n)
    marginal = stats.norm(0, np.sqrt(0.0989))

    def ratio(w, z):
        """The density of z given the instruments, over that of z."""
        return np.exp(z**2 / 0.1978 - (z - w) ** 2 / 0.1458) * np.sqrt(0.0989 / 0.0729)

    X = oa.L2(marginal)
    equation = oa.Eq(oa.integral(ratio, X, oa.Points(index, np.full(n, 1 / n))) @ oa.unknown(X), y)
    prior = oa.Gaussian(lambda z: 0.95 * z**2 + 0.25, 0.5 * oa.covariance(bell, X))
    fixed, chosen = (
        oa.posterior(equation, prior, sigma2=stats.invgamma(2.5, scale=0.06), scheme=oa.Tikhonov(a))
        for a in (0.3, oa.ProjectedResiduals())
    )
    estimates = {"α = 0.3": fixed.mean, "projected residuals": chosen.mean, "their α": chosen.alpha}
    return marginal.ppf(MIDPOINTS), np.square, estimates


def exact_price(Y, b, beta=0.97, gamma=0.3):
    j = np.arange(1, 2000)[:, None]
    spread = (1 - gamma) ** 2 * 0.01 * (1 - b ** (2 * j)) / (2 * (1 - b**2))
    return Y**gamma * (beta**j * np.exp((1 - gamma) * b**j * np.log(Y) + spread)).sum(axis=0)


def pricing(rng, b, T=1000, bandwidth=0.1):
    Y = np.exp(signal.lfilter([1], [1, -b], rng.normal(0, 0.1, T + 100))[99:])
    grid = np.linspace(max(Y.min() - 3 * bandwidth, 0.05), Y.max() + 3 * bandwidth, 120)
    near = stats.norm.pdf(grid[:, None], Y, bandwidth)
    joint = near[:, :-1] @ near[:, 1:].T  # smoothed in today's state and in tomorrow's
    X = oa.Points(grid, joint.sum(axis=1) / joint.sum())
    K = oa.matrix(0.97 * (grid / grid[:, None]) ** -0.3 * joint / joint.sum(axis=1)[:, None], X, X)
    p, d = oa.unknown(X), K @ grid
    classical = oa.solve(oa.Eq(p, d + K @ p)).x

    discounted = 0.97 * (Y[1:] / Y[:-1]) ** -0.3 * (Y[1:] + np.interp(Y[1:], grid, classical))
    variance = np.var(discounted - np.interp(Y[:-1], grid, classical))
    projected, noise = oa.Eq(K.H @ (p - K @ p), K.H @ d), variance / T * K.H @ K
    start = 160 * grid - 108
    prior = oa.Gaussian(start, oa.covariance(oa.kernels.exponential(1), X))
    regularized = oa.posterior(projected, prior, noise_cov=noise, scheme=oa.Tikhonov(0.3)).mean
    zellner = oa.Gaussian(start, variance * K.H @ K / g)
    fitted = oa.posterior(projected, zellner, noise_cov=noise, fit={g: (1e-14, 1e3)}).mean
    estimates = {"classical": classical, "g by evidence": fitted}
    estimates = {
        name: lambda t, own=own: np.interp(t, grid, own) for name, own in estimates.items()
    }
    estimates["α = 0.3, from the prior mean"] = oa.norm(regularized - start) / oa.norm(
        X.vector(start)
    )
    return np.quantile(Y, MIDPOINTS), lambda t: exact_price(t, b), estimates


SIMULATIONS = {
    "2.10 parabola": (parabola, [0.13, 0.12, 0.12]),
    "2.10 classical Tikhonov": (classical, [0.43]),
    "2.10 density": (density, [0.04, 0.043]),
    "2.10 regression": (regression, [0.82, 0.34]),
    "3.7 g-prior": (g_prior, [0.75, 0.11, 6e-5]),
    "4.5 instruments": (instrumental, [0.60, 0.13, 0.025]),
    "5.9 pricing, b = 0.5": (lambda rng: pricing(rng, 0.5), [0.004, 0.004, 0]),
    "5.9 pricing, b = 0.9": (lambda rng: pricing(rng, 0.9), [0.026, 0.027, 0]),
}


def medians(simulation, seeds, ax=None):
    """Each estimate's median relative error, or a number's own median. The first run is drawn."""
    found = []
    for seed in range(10 * seeds if simulation is classical else seeds):  # it varies most
        t, truth, estimates = simulation(np.random.default_rng(seed))
        curves = {name: own(t) for name, own in estimates.items() if callable(own)}
        size = np.linalg.norm(truth(t))
        errors = {name: np.linalg.norm(curves[name] - truth(t)) / size for name in curves}
        found.append(list((estimates | errors).values()))
        if ax and not seed:
            ax.plot(t, truth(t), "k--", label="truth")
            for name, curve in curves.items():
                ax.plot(t, curve, label=name)
            ax.legend(fontsize="small")
    return dict(zip(estimates, np.median(found, axis=0), strict=True))


def main(seeds=50):
    figure = plt.figure(figsize=(15, 7), layout="constrained")
    print("| Section | Estimate | Ours | Expected |\n|---|---|---|---|")
    for place, (section, (simulation, expected)) in enumerate(SIMULATIONS.items(), start=1):
        found = medians(simulation, seeds, figure.add_subplot(2, 4, place, title=section))
        for (name, ours), theirs in zip(found.items(), expected, strict=True):
            print(f"| {section} | {name} | {ours:.2g} | {theirs:g} |", flush=True)
    figure.savefig("thesis.png")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
