"""A seeded sweep of closed forms: each is within ten times `tol`, or raises `ConvergenceError`.

`OPALG_SWEEP=2000 pytest -s tests/test_honesty.py` runs that many problems and prints the tally.
"""

import math
import os

import numpy as np
import scipy
from scipy import special

import opalg as oa

COUNT = int(os.environ.get("OPALG_SWEEP", 96))


class Setting:
    """A random interval, tolerance and backend. Closed forms are in x, which runs from 0 to 1."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        length = self.between(1e-6, 1e6)
        shift = rng.choice([0, rng.uniform(-3, 3), rng.choice([-1, 1]) * self.between(1, 1e6)])
        self.a = a = float(np.clip(shift * length, -1e6, 1e6))
        self.X = oa.L2(a, a + length)
        self.length = self.X.b - a
        self.tol = float(rng.choice([1e-10, 1e-10, 1e-8, 1e-5]))
        backend = rng.choice([None, None, None, "quadrature", "kernel", "splines"])
        self.options = {"tol": self.tol, "backend": backend}

    def between(self, low, high):
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def x(self, s):
        return (s - self.a) / self.length

    def function(self, f):
        return self.X.vector(lambda s: f(self.x(s)))

    def operator(self, k, make=oa.integral):
        return make(lambda t, s: k(self.x(t), self.x(s)) / self.length, self.X)

    def convolution(self, g, make=oa.integral):
        return make(lambda t, s: g((t - s) / self.length) / self.length, self.X)

    def distance(self, found, exact, places=()):
        """The relative error in L2, by a rule that is graded towards the ends and `places`."""
        steps = np.outer([-1, 1], np.geomspace(1e-9, 1, 60)).ravel()
        edges = np.append(np.add.outer([0, 1, *places], steps), np.linspace(0, 1, 400))
        edges = np.unique(edges.clip(0, 1))
        nodes, weights = special.roots_sh_legendre(8)
        s = (self.a + self.length * (edges[:-1, None] + np.outer(np.diff(edges), nodes))).ravel()
        weights, truth = np.outer(np.diff(edges), weights).ravel(), exact(self.x(s))
        return np.sqrt(weights @ abs(found(s) - truth) ** 2 / (weights @ abs(truth) ** 2))

    def image(self, vector, exact, places=()):
        return self.distance(oa.evaluate(vector, **self.options), exact, places)


def both_sides(primitive):
    return lambda x: primitive(x) + primitive(1 - x)


def bump(case):
    centre, width, height = (
        case.rng.uniform(0.05, 0.95),
        case.between(1e-3, 0.1),
        case.between(1e-4, 1e3),
    )
    f = case.function(lambda x: 1 + height * np.exp(-(((x - centre) / width) ** 2)))

    def exact(x):
        area = special.erf((x - centre) / width) + special.erf(centre / width)
        return x + height * width * np.sqrt(np.pi) / 2 * area

    return case.image(case.convolution(lambda u: 1, oa.volterra) @ f, exact, [centre])


def kink(case):
    c, plain = case.rng.uniform(0.05, 0.95), case.rng.random() < 0.5
    f = case.function((lambda x: max(x - c, 0.0)) if plain else (lambda x: np.maximum(x - c, 0)))
    K = case.operator(np.minimum)
    return case.image(K @ f, lambda x: x * (1 - c) ** 2 / 2 - (x - c).clip(0) ** 3 / 6, [c])


def narrow_gaussian(case):
    width = case.between(1e-3, 0.3)
    K = case.convolution(lambda u: np.exp(-((u / width) ** 2)))
    return case.image(
        K @ 1, both_sides(lambda u: width * np.sqrt(np.pi) / 2 * special.erf(u / width))
    )


def delayed_lorentzian(case):
    width, delay = case.between(1e-3, 0.3), case.rng.uniform(-0.5, 0.5)
    K = case.convolution(lambda u: width / (width**2 + (u - delay) ** 2))
    exact = both_sides(lambda u: np.arctan(u / width))
    return case.image(K @ 1, lambda x: exact(x - delay), [delay % 1])


def spot(case):
    (p, q), width = case.rng.uniform(0.1, 0.9, 2), case.between(1e-3, 0.015)
    K = case.operator(lambda t, s: 0.01 + np.exp(-((t - p) ** 2 + (s - q) ** 2) / width**2))
    return case.image(
        K @ 1, lambda x: 0.01 + width * np.sqrt(np.pi) * np.exp(-(((x - p) / width) ** 2)), [p]
    )


def oscillation(case):
    frequency = case.between(1, 400)
    K = case.operator(lambda t, s: np.exp(1j * frequency * t * s))
    return case.image(
        K @ 1, lambda x: np.exp(0.5j * frequency * x) * np.sinc(frequency * x / 2 / np.pi)
    )


def tent(case):
    width, plain = case.between(2e-3, 0.9), case.rng.random() < 0.3
    larger = max if plain else np.maximum
    K = case.convolution(lambda u: larger(1 - abs(u) / width, 0.0))
    exact = both_sides(lambda u: np.minimum(u, width) - np.minimum(u, width) ** 2 / 2 / width)
    return case.image(K @ 1, exact, [width, 1 - width])


def weak_singularity(case):
    power = case.rng.uniform(-0.7, 0.7)
    K = case.convolution(lambda u: u**power, oa.volterra)
    f = case.function(lambda x: x)
    return case.image(K @ f, lambda x: x ** (power + 2) / (power + 1) / (power + 2))


def exponential_spectrum(case):
    rate, count = case.between(0.1, 300), case.rng.integers(1, 12)
    found = oa.eig(case.convolution(lambda u: np.exp(-rate * abs(u))), count, **case.options)

    def root(j):
        phase = lambda w: w - j * np.pi - 2 * math.atan2(rate, w)  # noqa: E731
        return scipy.optimize.brentq(phase, 0, 50, xtol=1e-15)

    exact = 2 * rate / (rate**2 + np.array([root(j) for j in range(count)]) ** 2)
    return np.abs(found.values - exact).max() / exact[0]


def boundary_layer(case):
    rate, u = case.between(1, 300), oa.unknown(case.X)
    found = oa.solve(oa.Eq(u + rate**2 * case.operator(np.minimum) @ u, 1), **case.options).x
    return case.distance(found, lambda x: np.cosh(rate * (1 - x)) / np.cosh(rate))


def spring(case):
    frequency, u = case.between(1, 100), oa.unknown(case.X)
    K = case.convolution(lambda lag: frequency**2 * lag, oa.volterra)
    found = oa.solve(oa.Eq(u + K @ u, 1), **case.options).x
    return case.distance(found, lambda x: np.cos(frequency * x))


def determinant(case):
    rate = case.between(0.1, 20)
    K = case.operator(lambda t, s: np.minimum(t, s) - t * s)
    return abs(oa.det(1 + rate**2 * K, **case.options) * rate / np.sinh(rate) - 1)


FAMILIES = [bump, kink, narrow_gaussian, delayed_lorentzian, spot, oscillation, tent]
FAMILIES += [weak_singularity, exponential_spectrum, boundary_layer, spring, determinant]


def test_no_result_is_silently_wrong():
    shares, raised = {}, []
    for seed in range(COUNT):
        family, case = FAMILIES[seed % len(FAMILIES)], Setting(seed)
        try:
            shares[family.__name__, seed] = family(case) / case.tol
        except oa.ConvergenceError:
            raised.append((family.__name__, seed))
    print(f"{len(raised)} of {COUNT} raised; the worst error is {max(shares.values()):.2g} tol")
    assert not {problem: share for problem, share in shares.items() if not share <= 10}
    assert len(raised) < 0.02 * COUNT, raised
