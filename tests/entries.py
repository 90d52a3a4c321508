"""Every public entry that takes data, as a function of its arguments and down to numbers.

The clean data are small whole numbers, unsorted and tied, so that every type can hold them.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

import opalg as oa


class Argument(NamedTuple):
    """`named` is a pattern for how an error calls it. Arguments `by_row` may be shuffled alike."""

    kind: str
    clean: Any
    named: str
    by_row: bool = False


class Entry(NamedTuple):
    call: Callable
    arguments: dict[str, Argument]

    def __call__(self, **changes):
        return np.asarray(self.call(**{n: a.clean for n, a in self.arguments.items()} | changes))


def rows(values, named):
    return Argument("column", np.array(values, float), named, by_row=True)


def column(values, named):
    return Argument("column", np.array(values, float), named)


def table(values, named):
    return Argument("table", np.array(values, float), named)


def real(value, named):
    return Argument("real", float(value), named)


def positive(value, named):
    return Argument("positive", float(value), named)


def count(value, named):
    return Argument("count", float(value), named)


def function(f, named):
    return Argument("function", f, f"{named}|function")


def thing(value, named):
    """A space, an operator, an equation or the like."""
    return Argument("thing", value, named)


X, R3 = oa.L2(0, 8), oa.Euclidean(3)
x, c = oa.unknown(X), oa.unknown(R3)
K = oa.covariance(oa.kernels.gaussian(2), X)
T, Y = [5, 1, 3, 3, 8, 0, 6, 2], [1, 0, 1, 1, 0, 0, 1, 1]
STD, AT = [1, 2, 1, 1, 3, 1, 2, 1], [4, 1, 1, 7]
M = [[2, 1, 0], [1, 3, 1], [0, 1, 2]]
A, B = oa.evaluation(X, T) @ K, oa.matrix(M)
EQUATION, FINITE, PRIOR = oa.Eq(A @ x, Y), oa.Eq(B @ c, [1, 0, 2]), oa.Gaussian(0, K)
SQUARE = oa.tensor(X, X)
LENGTH = oa.scalar("length", positive=True)

_rng = np.random.default_rng(0)
W, SHOCK = _rng.integers(0, 20, (2, 120))
Z = W + SHOCK // 2 + 1
OUTCOME, FLAG = Z + SHOCK + _rng.integers(0, 9, 120), _rng.integers(0, 2, 120)

t, y, at = rows(T, "locations"), rows(Y, "data"), column(AT, "locations")
anywhere, seed = at._replace(kind="set"), Argument("seed", 0, "rng")
kernel, f = function(np.minimum, "kernel"), function(np.cos, "vector")
space, operator = thing(X, "space|X"), thing(K, "operator|expression")
equation, tol = thing(EQUATION, "equation"), positive(1, "tol")
backend = thing("spectral", "backend")


@cache
def solution():
    return oa.solve(EQUATION, oa.Tikhonov(1))


@cache
def post():
    return oa.posterior(EQUATION, PRIOR, noise_std=1)


def acts(A):
    return oa.norm(A @ 1)


def solved(scheme):
    return oa.solve(EQUATION, scheme, noise_std=0.1).x(4)


def read(t, y):
    return oa.Eq(oa.evaluation(X, t) @ K @ x, y)


def entry(call, **arguments):
    return Entry(call, arguments)


ENTRIES = {
    "L2": entry(
        lambda a, b, weight, breaks: oa.norm(oa.L2(a, b, weight, breaks).vector(1)),
        a=Argument("end", 0.0, "left end|L2"),
        b=Argument("end", 8.0, "right end|L2"),
        weight=function(np.exp, "weight"),
        breaks=Argument("set", np.array(AT, float), "breaks"),
    ),
    "Points": entry(
        lambda t, w: oa.norm(oa.Points(t, w).vector(np.cos)), t=t, w=rows(STD, "weights")
    ),
    "Points in a plane": entry(
        lambda t: acts(oa.integral(oa.kernels.gaussian(1), oa.Points(t))), t=table(M, "locations")
    ),
    "Euclidean": entry(
        lambda n, w: oa.norm(oa.Euclidean(n, w).vector(1)),
        n=count(8, "size"),
        w=rows(STD, "weights"),
    ),
    "Hilbert": entry(lambda name: len(repr(oa.Hilbert(name))), name=Argument("name", "X", "name")),
    "tensor": entry(lambda X: oa.norm(oa.tensor(X, X).vector(1)), X=space),
    "direct_sum": entry(lambda X: oa.norm(oa.direct_sum(X, R3).vector(1)), X=space),
    "vector of values": entry(lambda v: oa.Points(T).vector(v) + v, v=column(Y, "vector")),
    "vector of a function": entry(lambda f, t: oa.evaluate(X.vector(f) + 1)(t), f=f, t=anywhere),
    "integral": entry(
        lambda k, X, Y, low, name: acts(oa.integral(k, X, Y, (low, 7), name=name)),
        k=kernel,
        X=space,
        Y=thing(X, "Y"),
        low=Argument("end", 1.0, "limit"),
        name=Argument("name", "K", "name"),
    ),
    "integral of values": entry(lambda k: acts(oa.integral(k, oa.Points(T))), k=kernel),
    "volterra": entry(lambda k, X: acts(oa.volterra(k, X)), k=kernel, X=space),
    "abel": entry(lambda X: acts(oa.abel(X, oa.Points(T))), X=space),
    "convolution": entry(
        lambda g: acts(oa.convolution(g, X)), g=function(np.cos, "response|kernel")
    ),
    "convolution of samples": entry(
        lambda lags, values: acts(oa.convolution((lags, values), X)),
        lags=rows([2, 0, 1, 5], "lags"),
        values=rows([1, 1, 0, 1], "samples"),
    ),
    "covariance": entry(lambda k, X: acts(oa.covariance(k, X)), k=kernel, X=space),
    "radon": entry(
        lambda X, angles, offsets: acts(oa.radon(X, angles, offsets)),
        X=thing(SQUARE, "radon"),
        angles=column([1, 0, 1], "angles"),
        offsets=column([3, 2], "offsets"),
    ),
    "hilbert_scale": entry(lambda X: acts(oa.hilbert_scale(X) ** -2), X=space),
    "kernels.gaussian": entry(lambda r: oa.kernels.gaussian(r)(1, 2), r=positive(2, "length")),
    "kernels.exponential": entry(
        lambda r: oa.kernels.exponential(r)(1, 2), r=positive(1, "length")
    ),
    "kernels.matern": entry(
        lambda nu, r: oa.kernels.matern(nu, r)(1, 2), nu=positive(1, "nu"), r=positive(2, "length")
    ),
    "multiplication": entry(
        lambda m, X: acts(oa.multiplication(m, X)), m=function(np.cos, "multiplier"), X=space
    ),
    "multiplication by values": entry(
        lambda m: acts(oa.multiplication(m, oa.Points(T))), m=rows(Y, "multiplier")
    ),
    "derivative": entry(
        lambda X, n: (oa.derivative(X, n) @ np.sin)(1),
        X=thing(X, "derivative"),
        n=count(1, "order"),
    ),
    "gradient": entry(lambda X: oa.norm(oa.gradient(X) @ np.sin), X=space),
    "evaluation": entry(lambda X, t: oa.evaluation(X, t) @ np.sin, X=space, t=at),
    "functional": entry(lambda g, X: oa.functional(g, X) @ 1, g=function(np.cos, "g"), X=space),
    "matrix": entry(
        lambda M, X: oa.matrix(M, X) @ 1, M=table(M, "matrix"), X=thing(R3, "matrix|X")
    ),
    "columns": entry(
        lambda v, Y: oa.columns([1, v], Y) @ 1, v=column(Y, "column"), Y=thing(oa.Points(T), "Y")
    ),
    "columns of a table": entry(lambda M: oa.columns(M, R3) @ 1, M=table(M, "column")),
    "identity": entry(lambda X: acts(oa.identity(X)), X=space),
    "zero": entry(lambda X, Y: acts(oa.zero(X, Y)), X=space, Y=thing(R3, "Y")),
    "block": entry(lambda A: acts(oa.block([[A, K]])), A=thing(K, "block")),
    "kron": entry(lambda A: acts(oa.kron(A, B)), A=thing(B, "kron")),
    "arithmetic": entry(
        lambda a, b, p: (a * B + B / b + B**p - a) @ 1,
        a=real(1, "scalar|number"),
        b=real(2, "scalar|number"),
        p=real(2, "exponent|scalar"),
    ),
    "a sum": entry(lambda A: acts(K + A), A=thing(K, "operator|scalar")),
    "a difference": entry(lambda A: acts(K - A), A=thing(K, "operator|scalar")),
    "an image": entry(lambda v: B @ v, v=column([1, 0, 1], "vector")),
    "symbol": entry(
        lambda name, X, M: (S := oa.symbol(name, X)).subs({S: M}) @ 1,
        name=Argument("name", "S", "name"),
        X=thing(R3, "X"),
        M=table(M, "matrix"),
    ),
    "scalar": entry(
        lambda name, value: ((a := oa.scalar(name)) * B).subs({a: value}) @ 1,
        name=Argument("name", "a", "name"),
        value=real(1, "scalar"),
    ),
    "function_of": entry(
        lambda f, A: oa.function_of(f, A) @ 1, f=function(np.cos, "f"), A=thing(B, "operator")
    ),
    "simplify": entry(lambda A: acts(oa.simplify(A)), A=operator),
    "derivation": entry(lambda A: len(oa.derivation(A)), A=operator),
    "latex": entry(lambda A: len(oa.latex(A)), A=operator),
    "unknown": entry(
        lambda X, dtype, name: len(repr(oa.unknown(X, dtype, name=name))),
        X=space,
        dtype=thing(float, "dtype"),
        name=Argument("name", "u", "name"),
    ),
    "evaluate": entry(
        lambda v, tol, backend: oa.evaluate(v, tol=tol, backend=backend)(1),
        v=thing(K @ 1, "vector"),
        tol=tol,
        backend=backend,
    ),
    "inner": entry(lambda g: oa.inner(oa.Points(T).vector(1), g), g=rows(Y, "g")),
    "norm": entry(lambda A, tol: oa.norm(A, tol=tol), A=thing(K, "vector"), tol=tol),
    "eig": entry(lambda A, k: oa.eig(A, k).values, A=operator, k=count(1, "k")),
    "svd": entry(lambda A, k: oa.svd(A, k).values, A=operator, k=count(2, "k")),
    "trace": entry(lambda A, tol: oa.trace(A, tol=tol), A=operator, tol=tol),
    "det": entry(lambda A, b: oa.det(A, backend=b), A=thing(1 + K, "operator"), b=backend),
    "discretize": entry(
        lambda A, n, t, v: (
            (basis := oa.discretize(A, oa.Spectral(n)).domain_basis).at(t) @ basis.project(1)
            + basis.vector(v)(1)
        ),
        A=operator,
        n=count(8, "size"),
        t=at,
        v=column(Y, "coordinates"),
    ),
    **{
        name: entry(lambda n, name=name: getattr(oa, name)(size=n).size, n=count(8, "size"))
        for name in ("Spectral", "Quadrature", "Kernel", "Fourier")
    },
    "Splines": entry(lambda n: oa.Splines(degree=n).degree, n=count(1, "degree")),
    "Eq": entry(lambda t, y: oa.solve(read(t, y)).x(4), t=t, y=y),
    "Eq of functions": entry(
        lambda y: oa.solve(oa.Eq(x + K @ x, y)).x(4), y=function(np.cos, "data")
    ),
    "solve": entry(
        lambda t, y, std, high: oa.solve(read(t, y), oa.Tikhonov(1), (0, high), noise_std=std).x(4),
        t=t,
        y=y,
        std=rows(STD, "noise_std"),
        high=Argument("end", 1.0, "bounds"),
    ),
    "solve for values": entry(
        lambda equation, scheme, top, cov: oa.solve(equation, scheme, (-1, top), noise_cov=cov).x,
        equation=thing(FINITE, "equation"),
        scheme=thing(oa.Tikhonov(1), "scheme"),
        top=column([1, 0, 0], "bounds"),
        cov=table(M, "noise_cov"),
    ),
    "Solution.path": entry(lambda a: [s.x(4) for s in solution().path(a)], a=column(STD, "alpha")),
    "Solution.with_data": entry(lambda y: solution().with_data(y).x(4), y=column(STD, "data")),
    "Solution.plot": entry(
        lambda ax, kind: len(solution().plot(ax, kind).lines),
        ax=thing(None, "ax"),
        kind=thing("picard", "kind"),
    ),
    "Tikhonov": entry(
        lambda a, B: solved(oa.Tikhonov(a, penalty=B)),
        a=positive(1, "alpha"),
        B=thing(oa.derivative(X), "penalty"),
    ),
    "IteratedTikhonov": entry(
        lambda a, n: solved(oa.IteratedTikhonov(a, n)), a=positive(1, "alpha"), n=count(3, "order")
    ),
    "Cutoff": entry(
        lambda a, A: oa.Cutoff(a)(A) @ 1, a=positive(2, "alpha"), A=thing(B, "operator")
    ),
    "Landweber": entry(
        lambda n, step: oa.Landweber(n, step)(B / 9) @ 1,
        n=count(2, "steps"),
        step=positive(1, "step"),
    ),
    "ConjugateGradient": entry(lambda n: solved(oa.ConjugateGradient(n)), n=count(2, "steps")),
    "Discrepancy": entry(lambda a: solved(oa.Tikhonov(oa.Discrepancy(a))), a=positive(3, "factor")),
    "posterior": entry(
        lambda t, y, std: oa.posterior(read(t, y), PRIOR, noise_std=std).band(4),
        t=t,
        y=y,
        std=rows(STD, "noise_std"),
    ),
    "posterior by default": entry(lambda t, y: oa.posterior(read(t, y)).band(4), t=t, y=y),
    "posterior's options": entry(
        lambda equation, prior, sigma2, bounds, scheme: oa.posterior(
            equation, prior, sigma2=sigma2, bounds=bounds, scheme=scheme
        ).std(),
        equation=thing(FINITE, "equation"),
        prior=thing(oa.Gaussian(0, 1), "prior"),
        sigma2=thing(stats.invgamma(3), "sigma2"),
        bounds=thing((-99, None), "bounds"),
        scheme=thing(oa.Tikhonov(1), "scheme"),
    ),
    "fit": entry(
        lambda ends: oa.posterior(
            FINITE, oa.Gaussian(0, B * LENGTH / 30), noise_std=0.1, fit={LENGTH: ends}
        ).std(),
        ends=column([1, 99], "range"),
    ),
    "Relative": entry(
        lambda shape: oa.posterior(EQUATION, PRIOR, noise_std=oa.Relative(shape)).std(4),
        shape=column(STD, "noise_std"),
    ),
    "Gaussian": entry(
        lambda mean, cov: oa.posterior(FINITE, oa.Gaussian(mean, cov), noise_std=1).mean,
        mean=column([1, 0, 1], "mean"),
        cov=table(M, "covariance"),
    ),
    "Gaussian.draw": entry(
        lambda mean, variances, rng: oa.Gaussian(mean, variances).draw(rng),
        mean=column([1, 0, 1], "prior|vector"),
        variances=column([1, 2, 1], "prior"),
        rng=seed,
    ),
    "Smooth": entry(
        lambda mean, lengths, trend, spread: oa.posterior(
            EQUATION, oa.Smooth(mean, lengths, trend=trend, spread=spread), noise_std=1
        ).std(4),
        mean=function(np.cos, "mean"),
        lengths=column([4, 1, 4], "lengths"),
        trend=count(1, "trend"),
        spread=positive(1, "spread"),
    ),
    "Posterior.std": entry(lambda t: post().std(t), t=anywhere),
    "Posterior.band": entry(
        lambda t, level: post().band(t, level, simultaneous=True),
        t=anywhere,
        level=thing(0.5, "level"),
    ),
    "Posterior.sample": entry(
        lambda t, size, rng: post().sample(t, size, rng),
        t=anywhere,
        size=count(2, "size"),
        rng=seed,
    ),
    "Posterior.to_frame": entry(
        lambda t, level: post().to_frame(t, level),
        t=anywhere,
        level=thing(0.5, "level"),
    ),
    "mixture": entry(
        lambda first, w: oa.mixture([first, oa.multiplication(2, X) @ post()], w).std(4),
        first=thing(oa.posterior(EQUATION, PRIOR, noise_std=2), "mixture"),
        w=column([1, 3], "weights"),
    ),
    "gibbs": entry(
        lambda y, draws, chains: oa.gibbs(
            oa.Eq(B @ c, y), oa.Flat(), sigma2=stats.invgamma(3), draws=draws, chains=chains, rng=0
        ).std(),
        y=column([1, 0, 1], "data"),
        draws=count(8, "draws"),
        chains=count(1, "chains"),
    ),
    "conditional_expectation": entry(
        lambda z, w, width, method: oa.norm(
            oa.conditional_expectation(z, w, method, width) @ np.square
        ),
        z=rows(Z, "z"),
        w=rows(W, "given"),
        width=positive(2, "bandwidth"),
        method=thing("kernel", "method"),
    ),
    "models.density": entry(
        lambda z, low: oa.models.density(z, (low, None), bounds=None).band(9),
        z=rows(Z, "samples"),
        low=Argument("end", 0.0, "support"),
    ),
    "models.deconvolution": entry(
        lambda z, error, high: oa.models.deconvolution(z, error, (0, high), bounds=None).band(9),
        z=rows(Z, "samples"),
        error=thing(stats.norm(), "error"),
        high=Argument("end", 40.0, "support"),
    ),
    "models.regression": entry(
        lambda y, x: oa.models.regression(y, x).band(9), y=rows(OUTCOME, "y"), x=rows(Z, "x")
    ),
    "models.hazard": entry(
        lambda time, event: oa.models.hazard(time, event, bounds=None).band(9),
        time=rows(Z, "time"),
        event=rows(FLAG, "event"),
    ),
    "models.iv": entry(
        lambda y, x, w, controls: oa.models.iv(y, x, w, controls).band(9),
        y=rows(OUTCOME, "y"),
        x=rows(Z, "x"),
        w=rows(W, "instruments"),
        controls=rows(FLAG, "controls"),
    ),
    "models.lucas": entry(
        lambda series, beta, gamma: oa.models.lucas(series, beta, gamma).band(60),
        series=column(Z + 50, "consumption"),
        beta=thing(0.9, "beta"),
        gamma=real(1, "gamma"),
    ),
    "models.price_dividend": entry(
        lambda series, gamma: oa.models.price_dividend(series, 0.9, gamma).band(60),
        series=column(Z + 50, "growth"),
        gamma=real(2, "gamma"),
    ),
}
