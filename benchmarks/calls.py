"""Every public call, as a function of a size, with the order that the manual states for it.

Each maker does its preparation, and gives the call that is timed.
"""

import functools
import operator
from collections.abc import Callable
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import scipy.signal
from scipy import stats

import opalg as oa


class Call(NamedTuple):
    make: Callable
    size: str
    small: int
    usual: int
    time: float = 1  # the powers of the size with which they may grow
    memory: float = 1


CALLS = {}
X = oa.L2(0, 2)
BACKENDS = ("spectral", "quadrature", "kernel", "fourier", "splines")


def call(name, size, small, usual, time=1, memory=1, each=None):
    """With `each`, a dict, there is a call for every entry, and the maker also gets its value."""

    def register(make):
        for label, value in (each or {None: None}).items():
            own = functools.partial(make, value) if each else make
            CALLS[name.format(label)] = Call(own, size, small, usual, time, memory)

    return register


def named(*things):
    return {type(thing).__name__: thing for thing in things}


def random(n, *shape):
    return np.random.default_rng(n).random((n, *shape))


def noise(n, *shape):
    return np.random.default_rng(n + 1).normal(size=(n, *shape))


def afterglow(lag):
    return np.exp(-3 * abs(lag))


def readings(n, space=X):
    """sin(3s) + 1 under the afterglow, in closed form, at n scattered times."""
    t = 2 * random(n)
    tails = np.exp(-3 * t) / 6 + np.exp(3 * t - 6) * (2 + np.sin(6) + np.cos(6)) / 6
    y = 2 / 3 + np.sin(3 * t) / 3 - tails + noise(n) / 100
    K = oa.evaluation(space, t) @ oa.convolution(afterglow, space)
    return oa.Eq(K @ oa.unknown(space), y)


def dense(n):
    s = np.linspace(0, 2, n)
    M = afterglow(s[:, None] - s) * np.sqrt(1 + s) / n
    y = M @ (1 + np.sin(3 * s)) + noise(n) / 100
    return lambda: oa.Eq(oa.matrix(M) @ oa.unknown(oa.Euclidean(n)), y)


def pixels(n):
    axis = oa.Points(np.linspace(-1, 1, round(n**0.5)))
    space = oa.tensor(axis, axis)
    return space, np.asarray(space.vector(lambda p: 1.0 * (np.hypot(p[0] - 0.2, p[1]) < 0.5)))


# The algebra.


@call("simplify", "terms", 5, 200)
def _(n):
    H = oa.Hilbert("H")
    A = [oa.symbol(f"A{i}", H) for i in range(n)]
    return lambda: oa.simplify(sum((own.H @ (2 * own)).H for own in A))


@call("{}", "terms", 5, 200, each={"latex": oa.latex, "repr": repr})
def _(show, n):
    H = oa.Hilbert("H")
    A = [oa.symbol(f"A{i}", H) for i in range(n)]
    return lambda: show(sum(own.H @ own for own in A))


@call("properties", "factors", 5, 200)
def _(n):
    A = [oa.symbol(f"A{i}", oa.Hilbert("H"), invertible=True) for i in range(n)]
    return lambda: functools.reduce(operator.matmul, A).is_invertible


# Exact numbers.


@call("evaluate, {}", "waves", 1, 10, 2, 2, each={name: name for name in BACKENDS})
def _(backend, n):
    return lambda: oa.evaluate(
        oa.convolution(afterglow, X) @ (lambda s: np.sin(np.pi * n * s)), backend=backend
    )


@call("eig, {}", "values", 2, 10, 3, 2, each={name: name for name in BACKENDS})
def _(backend, n):
    return lambda: oa.eig(oa.convolution(afterglow, X), n, backend=backend)


@call("svd", "values", 2, 20, 3, 2)
def _(n):
    return lambda: oa.svd(oa.volterra(lambda t, s: 1 + t * s, X), n).right


@call(
    "{}",
    "waves",
    1,
    4,
    3,
    2,
    each={"norm": oa.norm, "trace": oa.trace, "det": lambda K: oa.det(1 + K)},
)
def _(number, n):
    return lambda: number(oa.integral(lambda t, s: np.cos(n * t * s) * afterglow(t - s), X))


@call("discretize", "functions", 20, 200, 2, 2)
def _(n):
    K = oa.integral(lambda t, s: np.minimum(t, s) * np.exp(-t * s), X)
    return lambda: oa.discretize(K, oa.Spectral(size=n)).toarray()


@call("a function's values", "locations", 10, 100_000)
def _(n):
    f, t = oa.evaluate(oa.convolution(afterglow, X) @ np.cos), 2 * random(n)
    return lambda: f(t)


@call("a singular kernel", "locations", 10, 500)
def _(n):
    return lambda: np.asarray(oa.abel(X, oa.Points(2 * random(n))) @ np.cos)


@call("kernel sums", "points", 50, 3000, 2)
def _(n):
    points, f = oa.Points(random(n, 2)), noise(n)
    return lambda: np.asarray(oa.integral(oa.kernels.matern(1.5, 0.3), points) @ f)


@call("convolution on a grid", "values", 100, 100_000)
def _(n):
    t, f = np.arange(n) / 100, noise(n)
    return lambda: np.asarray(oa.convolution(afterglow, oa.Points(t)) @ f)


@call("radon", "pixels", 400, 16_000, 1.5)
def _(n):
    (space, image), side = pixels(n), round(n**0.5)
    lines = np.linspace(0, np.pi, side, endpoint=False), np.linspace(-1, 1, side)
    return lambda: np.asarray(oa.radon(space, *lines) @ image)


# Solving.

SCHEMES = oa.Tikhonov(), oa.IteratedTikhonov(), oa.Cutoff(), oa.Landweber(), oa.ConjugateGradient()
RULES = oa.GCV, oa.RobustGCV, oa.Evidence, oa.Discrepancy, oa.LCurve, oa.QuasiOptimality
RULES = [rule() for rule in (*RULES, oa.ProjectedResiduals)]


@call("solve, {}", "readings", 30, 1000, each={name: name for name in BACKENDS})
def _(backend, n):
    return lambda: oa.solve(readings(n), backend=backend)


@call("solve, {}", "readings", 30, 1000, each=named(*SCHEMES))
def _(scheme, n):
    return lambda: oa.solve(readings(n), scheme)


@call("solve, {}", "readings", 30, 1000, each=named(*RULES))
def _(rule, n):
    return lambda: oa.solve(readings(n), oa.Tikhonov(rule), noise_std=0.0101)


@call("solve, a penalty", "readings", 30, 1000)
def _(n):
    return lambda: oa.solve(readings(n), oa.Tikhonov(penalty=oa.derivative(X, 2)))


@call("solve, bounds", "readings", 30, 1000)
def _(n):
    return lambda: oa.solve(readings(n), bounds=(0.2, None))


@call("solve, many readings", "readings", 10_000, 200_000)
def _(n):
    equation = readings(n)
    return lambda: oa.solve(equation)


@call("solve, a matrix, {}", "unknowns", 20, 200, 3, 2, each=named(*SCHEMES[:3:2]))
def _(scheme, n):
    equation = dense(n)
    return lambda: oa.solve(equation(), scheme)


@call("solve, the second kind", "waves", 1, 10, 3, 2)
def _(n):
    x, K = oa.unknown(X), oa.convolution(afterglow, X)
    return lambda: oa.solve(oa.Eq(x, K @ x + (lambda s: np.sin(np.pi * n * s))))


@call("solve, an image", "pixels", 400, 25_000, 1.5)
def _(n):
    space, image = pixels(n)
    K = oa.convolution(lambda u: np.exp(-np.hypot(*u) * 20) * 250 / n, space)
    y = np.asarray(K @ image) + noise(*image.shape) / 100
    return lambda: oa.solve(
        oa.Eq(K @ oa.unknown(space), y), oa.Tikhonov(penalty=oa.gradient(space))
    )


@call("path", "values of α", 2, 20)
def _(n):
    solution = oa.solve(readings(200))
    return lambda: solution.path(np.geomspace(1e-3, 1, n))


# Posteriors.

ROUGH = oa.Gaussian(1, oa.covariance(oa.kernels.matern(1.5, 0.5), X))


@call("posterior, {}", "readings", 30, 1000, each={name: name for name in BACKENDS})
def _(backend, n):
    return lambda: oa.posterior(readings(n), backend=backend)


OPTIONS = {
    "a Gaussian prior": {"prior": ROUGH, "noise_std": 0.01},
    "a scheme": {"prior": ROUGH, "noise_std": 0.01, "scheme": oa.Landweber()},
    "sigma2": {"prior": ROUGH, "noise_std": 0.01, "sigma2": stats.invgamma(3, scale=2)},
    "bounds": {"bounds": (0.1, None)},
}


@call("posterior, {}", "readings", 30, 1000, each=OPTIONS)
def _(options, n):
    return lambda: oa.posterior(readings(n), **options)


@call("posterior, many readings", "readings", 10_000, 200_000)
def _(n):
    equation = readings(n)
    return lambda: oa.posterior(equation)


@call("posterior, fit", "readings", 30, 1000)
def _(n):
    length = oa.scalar("length", positive=True)
    prior = oa.Gaussian(1, oa.covariance(oa.kernels.gaussian(length), X))
    return lambda: oa.posterior(readings(n), prior, noise_std=0.01, fit={length: (0.1, 3)})


@call("posterior, a matrix", "unknowns", 20, 100, 3, 2)
def _(n):
    equation = dense(n)
    return lambda: oa.posterior(equation()).std()


@call("gibbs", "draws", 20, 500)
def _(n):
    options = {"sigma2": stats.invgamma(3, scale=2e-4), "draws": n, "rng": 0}
    return lambda: oa.gibbs(readings(100), ROUGH, **options)


@functools.cache
def posterior():
    return oa.posterior(readings(200))


QUESTIONS = {
    "mean": lambda t: posterior().mean(t),
    "band": lambda t: posterior().band(t),
    "simultaneous band": lambda t: posterior().band(t, simultaneous=True),
    "100 draws": lambda t: posterior().sample(t, 100, rng=0),
    "to_frame": lambda t: posterior().to_frame(t),
    "a derivative's band": lambda t: (oa.derivative(X) @ posterior()).band(t),
    "a prediction's band": lambda t: (oa.convolution(afterglow, X) @ posterior()).band(t),
    "mixture": lambda t: oa.mixture([posterior()] * 3).band(t),
}


@call("{}", "locations", 10, 500, each=QUESTIONS)
def _(ask, n):
    posterior()
    return lambda: ask(np.linspace(0, 2, n))


@call("draws", "draws", 1, 1000)
def _(n):
    post = posterior()
    return lambda: post.sample(np.linspace(0, 2, 100), n, rng=0)


@call("a prior's draws", "draws", 1, 20)
def _(n):
    return lambda: [own.draw(seed) for own in [oa.Gaussian(0, ROUGH.cov)] for seed in range(n)]


@call("plot, {}", "readings", 30, 1000, each={"solve": oa.solve, "posterior": oa.posterior})
def _(method, n):
    result = method(readings(n))
    return lambda: plt.close(result.plot().figure)


# Models.


def instrumented(n):
    w, v, e = noise(n, 3).T
    return np.tanh(w + v) + (v + e) / 2, w + v, w


def series(n):
    return np.exp(scipy.signal.lfilter([0.03], [1, -0.6], noise(n)))


MODELS = {
    "density": lambda n: [np.exp(noise(n) / 2)],
    "deconvolution": lambda n: [np.exp(noise(n) / 2) + random(n) - 0.5, stats.uniform(-0.5)],
    "regression": lambda n: [np.cos(5 * random(n)) + noise(n) * (0.2 + random(n) / 2), random(n)],
    "hazard": lambda n: [np.exp(noise(n) / 2), random(n) < 0.8],
    "iv": instrumented,
    "lucas": lambda n: [series(n), 0.96, 3],
    "price_dividend": lambda n: [series(n), 0.9, 3],
}


@call("models.{}", "rows", 100, 2000, each={name: name for name in MODELS})
def _(name, n):
    arguments = MODELS[name](n)
    return lambda: getattr(oa.models, name)(*arguments).to_frame()


@call("conditional_expectation", "rows", 100, 20_000)
def _(n):
    y, x, w = instrumented(n)
    return lambda: np.asarray(oa.conditional_expectation(x, given=w) @ y)
