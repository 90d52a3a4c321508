"""The regularized posterior, g-priors and unknown variance, against dense calculations."""

from functools import cache

import mpmath
import numpy as np
import pytest
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st

import opalg as oa

X = oa.L2(0, 1)
x = oa.unknown(X)
V, K = oa.volterra(1, X), oa.integral(np.minimum, X)
RNG = np.random.default_rng(6)
TIMES, NOISE = RNG.random(12), RNG.normal(size=12)
GRID = np.linspace(0, 1, 5)
BLUR, BELL = oa.kernels.gaussian(0.1), oa.kernels.gaussian(0.25)
DATA = np.sin(5 * TIMES) / 4 + 1e-3 * NOISE


@cache
def in_fifty_digits():
    """The mean and covariance on the grid, and the log evidence, of a deblurring problem."""

    def bell(a, b, length):
        return mpmath.matrix([[mpmath.exp(-(((p - q) / length) ** 2) / 2) for q in b] for p in a])

    with mpmath.workdps(50):
        nodes, weights = mpmath.gauss_quadrature(48, "legendre01")
        t, grid, y = (list(map(mpmath.mpf, own)) for own in (TIMES, GRID, DATA))
        blur = bell(t, nodes, 0.1) * mpmath.diag(weights)
        C = blur * bell(nodes, nodes, 0.25) * blur.T + mpmath.eye(12) * mpmath.mpf(1e-3) ** 2
        cross, inverse, y = bell(grid, nodes, 0.25) * blur.T, C**-1, mpmath.matrix(y)
        evidence = -(mpmath.log(mpmath.det(2 * mpmath.pi * C)) + (y.T * inverse * y)[0]) / 2
        moments = cross * inverse * y, bell(grid, grid, 0.25) - cross * inverse * cross.T
        return *(np.array(own.tolist(), dtype=float) for own in moments), float(evidence)


def test_mean_covariance_and_evidence_in_high_precision(any_backend):
    mean, covariance, evidence = in_fifty_digits()
    post = oa.posterior(
        oa.Eq(oa.evaluation(X, TIMES) @ oa.integral(BLUR, X) @ x, DATA),
        oa.Gaussian(0, oa.covariance(BELL, X)),
        noise_std=1e-3,
        backend=any_backend,
        tol=1e-8,
    )
    E, tiny = oa.evaluation(X, GRID), 1e-7 * covariance.max()
    assert post.mean(GRID) == pytest.approx(mean.ravel(), abs=1e-8)
    assert post.std(GRID) ** 2 == pytest.approx(covariance.diagonal(), abs=tiny)
    assert oa.discretize(E @ post.cov @ E.H).toarray() == pytest.approx(covariance, abs=tiny)
    assert oa.discretize((E @ post).cov).toarray() == pytest.approx(covariance, abs=tiny)
    assert post.log_evidence == pytest.approx(evidence, abs=1e-6)


def random_problem(seed, n=9, m=9):
    rng = np.random.default_rng(seed)
    A, R, S = rng.normal(size=(m, n)) / np.arange(1, n + 1), *rng.normal(size=(2, max(n, m), 12))
    return A, R[:n] @ R[:n].T / 12, S[:m] @ S[:m].T / 100, rng.normal(size=m), rng.normal(size=n)


def matrix_of(operator):
    return oa.discretize(operator).toarray()


class Showalter(oa.Scheme):
    def filter(self, lam, alpha):
        return -np.expm1(-lam / alpha) / lam


FILTERS = {
    "tikhonov": (oa.Tikhonov(0.3), lambda lam: 1 / (0.3 + lam)),
    "iterated": (oa.IteratedTikhonov(0.3, 3), lambda lam: (1 - (0.3 / (0.3 + lam)) ** 3) / lam),
    "cutoff": (oa.Cutoff(0.3), lambda lam: (lam >= 0.3) / lam),
    "landweber": (oa.Landweber(7), lambda lam: (1 - (1 - lam / lam.max()) ** 7) / lam),
    "own": (Showalter(0.3), lambda lam: (1 - np.exp(-lam / 0.3)) / lam),
}


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("noise", ["white", "uneven", "full", "singular"])
@pytest.mark.parametrize("s", [0, 1, 1.5])
def test_any_linear_scheme_in_and_out_of_a_hilbert_scale(name, noise, s):
    (scheme, q), (A, prior, full, y, start) = FILTERS[name], random_problem(0)
    stds = {"white": np.full(9, 0.2), "uneven": np.linspace(0.1, 0.5, 9)}.get(noise)
    full = np.outer(full[0], full[0]) if noise == "singular" else full
    Sigma, Omega = full if stds is None else np.diag(stds**2), oa.matrix(prior)
    post = oa.posterior(
        oa.Eq(oa.matrix(A) @ oa.unknown(oa.Euclidean(9)), y),
        oa.Gaussian(start, Omega),
        **({"noise_cov": full} if stds is None else {"noise_std": stds}),
        scheme=scheme.with_penalty(Omega ** (-s / 2) if s else None),
    )
    Q = scipy.linalg.fractional_matrix_power(prior, s / 2).real
    lam, vectors = np.linalg.eigh(Q @ (Sigma + A @ prior @ A.T) @ Q)
    gain = prior @ A.T @ Q @ (vectors * q(lam)) @ vectors.T @ Q
    assert np.asarray(post.mean) == pytest.approx(start + gain @ (y - A @ start), abs=1e-8)
    assert matrix_of(post.cov) == pytest.approx(prior - gain @ A @ prior, abs=1e-8)


def test_a_scheme_on_complex_data():
    (A, prior, full, y, _), (B, *_, v, _) = random_problem(1), random_problem(2)
    A, y, z = A + 1j * B, y + 1j * v, oa.unknown(oa.Euclidean(9), dtype=complex)
    equation, belief = oa.Eq(oa.matrix(A) @ z, y), oa.Gaussian(0, prior)
    post = oa.posterior(equation, belief, noise_cov=full, scheme=oa.Cutoff(0.5))
    lam, vectors = np.linalg.eigh(full + A @ prior @ A.conj().T)
    gain = prior @ A.conj().T @ (vectors * (lam >= 0.5) / lam) @ vectors.conj().T
    assert np.asarray(post.mean) == pytest.approx(gain @ y)
    assert matrix_of(post.cov) == pytest.approx(prior - gain @ A @ prior, abs=1e-10)


def test_a_hilbert_scale_with_function_data(backend):
    """K and Ω share the eigenfunctions √2 sin((k − ½)πt), so the posterior is a series."""
    waves = (np.arange(1, 4000) - 0.5) * np.pi
    lam, modes = waves**-2.0, np.sqrt(2) * np.sin(np.outer(GRID, waves))
    gain = lam**2 / (1e-6 / lam + lam**2 / 100 + lam**3)
    scheme, prior = oa.Tikhonov(1e-6, penalty=K**-0.5), oa.Gaussian(0, K)
    post = oa.posterior(
        oa.Eq(K @ x, K @ 1), prior, noise_cov=K @ K / 100, scheme=scheme, backend=backend
    )
    assert post.mean(GRID) == pytest.approx(modes @ (gain * lam * np.sqrt(2) / waves), abs=1e-3)
    assert post.std(GRID) ** 2 == pytest.approx(GRID - modes**2 @ (gain * lam**2), abs=1e-4)


@pytest.mark.parametrize("noise_std", [0.05, np.linspace(0.03, 0.1, 30)], ids=["white", "uneven"])
@pytest.mark.parametrize("rule", [None, oa.GCV(), oa.Discrepancy(), oa.ProjectedResiduals()])
@pytest.mark.parametrize("kind", [oa.Tikhonov, oa.IteratedTikhonov, oa.Cutoff])
def test_a_rule_tames_a_prior_that_is_far_too_wide(kind, rule, noise_std):
    t, rng = np.linspace(0, 1, 30), np.random.default_rng(3)
    A = BLUR(t[:, None], t) / 8
    equation = oa.Eq(
        oa.matrix(A) @ oa.unknown(oa.Euclidean(30)),
        A @ np.sin(3 * t) + rng.normal(0, noise_std, 30),
    )

    def run(scheme):
        return oa.posterior(equation, oa.Gaussian(0, 1e4), noise_std=noise_std, scheme=scheme)

    chosen = run(kind(rule))
    assert np.asarray(chosen.mean) == pytest.approx(np.asarray(run(kind(chosen.alpha)).mean))
    assert oa.norm(chosen.mean - np.sin(3 * t)) < oa.norm(run(None).mean - np.sin(3 * t)) / 5


def test_projected_residuals_minimize_the_criterion_of_the_thesis():
    t, rng = np.linspace(0, 1, 30), np.random.default_rng(3)
    A, prior = BLUR(t[:, None], t) / 8, 50 * np.exp(-abs(t[:, None] - t))
    y = A @ np.sin(9 * t) + rng.normal(0, 0.05, 30)
    equation, scheme = (
        oa.Eq(oa.matrix(A) @ oa.unknown(oa.Euclidean(30)), y),
        oa.Tikhonov(oa.ProjectedResiduals()),
    )
    alpha = oa.posterior(equation, oa.Gaussian(0, prior), noise_std=0.05, scheme=scheme).alpha

    def criterion(alpha):
        inverse = np.linalg.inv((alpha + 0.0025) * np.eye(30) + A @ prior @ A.T)
        projected = A.T @ (y - A @ prior @ A.T @ (inverse + alpha * inverse @ inverse) @ y)
        return np.sqrt(projected @ prior @ projected) / alpha

    assert criterion(alpha) < min(criterion(alpha * 1.01), criterion(alpha / 1.01))


def test_bad_schemes_are_refused():
    equation, prior = oa.Eq(oa.evaluation(X, TIMES) @ K @ x, DATA), oa.Gaussian(0, K)
    with pytest.raises(oa.SpaceError, match="space of the data"):
        oa.posterior(equation, prior, noise_std=1, scheme=oa.Tikhonov(1, penalty=K**-0.5))
    with pytest.raises(oa.PropertyError, match="not linear"):
        oa.posterior(equation, prior, noise_std=1, scheme=oa.ConjugateGradient(3))
    t = RNG.random(4001)
    with pytest.raises(oa.LimitError, match="4,000"):
        oa.posterior(
            oa.Eq(oa.evaluation(X, t) @ V @ x, t), prior, noise_std=1 + t, scheme=oa.Cutoff(1)
        )


def test_an_operator_for_each_observation():
    """The equations stack, so each one's data are weighted by its own noise."""
    problems = [random_problem(seed, n=4, m=3) for seed in range(6)]
    c, prior = oa.unknown(oa.Euclidean(4)), problems[0][1]
    equations = [oa.Eq(oa.matrix(A) @ c, y) for A, _, _, y, _ in problems]
    post = oa.posterior(equations, oa.Gaussian(0, prior), noise_cov=[own[2] for own in problems])
    precision = np.linalg.inv(prior) + sum(A.T @ np.linalg.solve(S, A) for A, _, S, *_ in problems)
    statistic = sum(A.T @ np.linalg.solve(S, y) for A, _, S, y, _ in problems)
    assert np.asarray(post.mean) == pytest.approx(np.linalg.solve(precision, statistic))
    assert matrix_of(post.cov) == pytest.approx(np.linalg.inv(precision))


def test_an_estimated_operator_gives_the_known_one_in_the_limit():
    """E[x(Z) | W = w] for Z = w + noise, estimated from a sample of that noise."""
    Y, w = oa.L2(-3, 4), np.linspace(0, 1, 20)
    prior, density = oa.Gaussian(0, oa.covariance(oa.kernels.gaussian(1), Y)), scipy.stats.norm.pdf

    def mean_under(A):
        equation = oa.Eq(A @ oa.unknown(Y), w**2)
        return oa.posterior(equation, prior, noise_std=0.1, scheme=oa.Tikhonov(0.1)).mean(GRID)

    known, errors = mean_under(oa.integral(lambda w, z: density(z, w, 0.3), Y, oa.Points(w))), []
    for n in (10, 1000):
        noise = scipy.stats.norm.ppf((np.arange(n) + 0.5) / n, scale=0.3)
        average = oa.matrix(scipy.sparse.kron(scipy.sparse.eye_array(20), np.full((1, n), 1 / n)))
        errors.append(
            abs(
                mean_under(average @ oa.evaluation(Y, np.add.outer(w, noise).ravel())) - known
            ).max()
        )
    assert errors[1] < errors[0] / 20 < 1e-3


PRIORS = [oa.Gaussian(np.cos, oa.covariance(k, X)) for k in (BELL, oa.kernels.exponential(0.4))]
CASES = given(
    st.integers(0, 10**6), st.sampled_from(PRIORS), st.sampled_from([oa.identity(X), V, K])
)


def readings(seed, A):
    """A function from some of the readings to their equation, and their noise."""
    rng = np.random.default_rng(seed)
    t, y, std = rng.random(8), rng.normal(size=8), 10 ** rng.uniform(-2, 0, 8)
    return lambda rows: (oa.Eq(oa.evaluation(X, t[rows]) @ A @ x, y[rows]), std[rows])


def posterior_from(part, prior):
    return oa.posterior(part[0], prior, noise_std=part[1])


@settings(max_examples=25)
@CASES
def test_two_steps_equal_one_in_any_order(seed, prior, A):
    part, order = readings(seed, A), np.random.default_rng(seed).permutation(8)
    whole, first = posterior_from(part(slice(None)), prior), posterior_from(part(order[:5]), prior)
    second = posterior_from(part(order[5:]), first)
    assert second.mean(GRID) == pytest.approx(whole.mean(GRID), abs=1e-6)
    assert second.std(GRID) == pytest.approx(whole.std(GRID), abs=1e-6)
    assert first.log_evidence + second.log_evidence == pytest.approx(whole.log_evidence, rel=1e-3)
    assert len(second.residual) == 3
    # Each reading lowers the variance, which starts at 1.
    assert (second.std(GRID) > 0).all()
    assert (second.std(GRID) <= first.std(GRID) + 1e-4).all()
    assert (first.std(GRID) <= 1 + 1e-12).all()


@settings(max_examples=10)
@given(st.integers(0, 10**6), st.floats(0.01, 1))
def test_with_white_noise_the_mean_is_a_tikhonov_solution(seed, std):
    Omega, (equation, _) = oa.covariance(BELL, X), readings(seed, V)(slice(None))
    post = oa.posterior(equation, oa.Gaussian(0, Omega), noise_std=std, tol=1e-7)
    solution = oa.solve(equation, oa.Tikhonov(std**2, penalty=Omega**-0.5), tol=1e-7).x
    assert oa.norm(post.mean - solution) < 1e-5 * oa.norm(solution)


def test_updating_by_the_mean_and_the_covariance_alone():
    part = readings(0, V)
    first, whole = (posterior_from(part(rows), PRIORS[1]) for rows in (slice(5), slice(None)))
    second = posterior_from(part(slice(5, None)), oa.Gaussian(first.mean, first.cov))
    assert second.mean(GRID) == pytest.approx(whole.mean(GRID), abs=0.02 * whole.std(GRID).max())
    assert second.std(GRID) == pytest.approx(whole.std(GRID), rel=0.01)


def test_a_long_chain_of_updates_and_one_with_several_unknowns():
    A, prior, _, y, _ = random_problem(0, n=3, m=12)
    c, offset = oa.unknown(oa.Euclidean(3)), oa.unknown(oa.Euclidean(1))
    post = oa.Gaussian(0, prior)
    whole = oa.posterior(oa.Eq(oa.matrix(A) @ c, y), post, noise_std=0.3)
    for row in range(12):
        post = oa.posterior(oa.Eq(oa.matrix(A[[row]]) @ c, y[[row]]), post, noise_std=0.3)
    assert np.asarray(post.mean) == pytest.approx(np.asarray(whole.mean))

    def both(rows, prior):
        E = oa.evaluation(X, TIMES[rows])
        return oa.posterior(
            oa.Eq(E @ V @ x + oa.columns([1], E.codomain) @ offset, DATA[rows]),
            prior,
            noise_std=0.01,
        )

    first, whole = both(slice(6), None), both(slice(None), None)
    second = both(slice(6, None), {x: first[x], offset: first[offset]})
    assert second[offset].band() == pytest.approx(np.array(whole[offset].band()), rel=1e-6)


@pytest.mark.parametrize("alpha", [0, 0.2])
def test_the_conjugate_student_process(alpha):
    A, prior, noise, y, start = random_problem(4, n=6)
    post = oa.posterior(
        oa.Eq(oa.matrix(A) @ oa.unknown(oa.Euclidean(6)), y),
        oa.Gaussian(start, prior),
        noise_cov=noise,
        sigma2=scipy.stats.invgamma(2.5, scale=0.06),
        scheme=oa.Tikhonov(alpha) if alpha else None,
    )
    C, r = noise + A @ prior @ A.T + alpha * np.eye(9), y - A @ start
    gain, squares = prior @ A.T @ np.linalg.inv(C), 0.12 + r @ np.linalg.solve(C, r)
    scale = squares / 14 * (prior - gain @ A @ prior)
    exact = scipy.stats.t(14, start + gain @ r, np.sqrt(scale.diagonal()))
    assert np.array(post.band(level=0.9)) == pytest.approx(np.array(exact.interval(0.9)))
    assert post.std() == pytest.approx(exact.std())
    assert matrix_of(post.cov) == pytest.approx(scale * 14 / 12)
    assert post.sigma2.mean() == pytest.approx(squares / 12)
    assert post.log_evidence == pytest.approx(
        scipy.stats.multivariate_t(0 * r, C * 0.12 / 5, 5).logpdf(r)
    )
    assert (
        scipy.stats.kstest(exact.cdf(post.sample(size=4000, rng=0))[:, 0], "uniform").pvalue > 0.01
    )


def test_the_variance_of_a_function_is_updated_in_two_steps_too():
    part, sigma2 = readings(1, oa.identity(X)), scipy.stats.invgamma(2, scale=3)
    first, whole = (
        oa.posterior(part(rows)[0], PRIORS[0], sigma2=sigma2) for rows in (slice(3), slice(None))
    )
    second = oa.posterior(part(slice(3, None))[0], first)
    assert second.band(GRID) == pytest.approx(np.array(whole.band(GRID)))
    assert second.sigma2.mean() == pytest.approx(whole.sigma2.mean())


def test_function_data_count_the_leading_eigenvalues():
    """C = K² has 50 eigenvalues above 1e-8 of its largest, as 1/(2k − 1)⁴ is for k ≤ 50."""
    prior, data = oa.Gaussian(0, K @ K / 2), lambda t: np.sqrt(2) * np.sin(np.pi * t / 2)
    sigma2 = scipy.stats.invgamma(2, scale=1)
    post = oa.posterior(
        oa.Eq(x, data), prior, noise_cov=K @ K / 2, sigma2=sigma2, backend=oa.Spectral(size=192)
    )
    assert post.sigma2.args[0] == 2 + 50 / 2
    assert post.sigma2.kwds["scale"] == pytest.approx(1 + (np.pi / 2) ** 4 / 2)
    with pytest.raises(oa.DataError, match="invgamma"):
        oa.posterior(oa.Eq(x, data), prior, noise_cov=K, sigma2=scipy.stats.gamma(2))


def test_gibbs_agrees_with_quadrature_over_the_variance():
    A, prior, _, y, _ = random_problem(5, n=4)
    equation, sigma2 = (
        oa.Eq(oa.matrix(A) @ oa.unknown(oa.Euclidean(4)), y),
        scipy.stats.invgamma(3, scale=1),
    )
    found = oa.gibbs(equation, oa.Gaussian(0, prior), sigma2=sigma2, draws=3000, rng=0)
    grid, step = np.linspace(0.01, 30, 3000, retstep=True)
    covariances = A @ prior @ A.T + grid[:, None, None] * np.eye(9)
    density = sigma2.pdf(grid) * [
        scipy.stats.multivariate_normal(0 * y, C).pdf(y) for C in covariances
    ]
    gains, weights = prior @ A.T @ np.linalg.inv(covariances), density / density.sum()
    stds = np.sqrt(np.diagonal(prior - gains @ A @ prior, axis1=1, axis2=2))
    assert found.sigma2.mean() == pytest.approx(weights @ grid, rel=0.03)
    assert weights @ scipy.stats.norm.cdf(found.band()[1], gains @ y, stds) == pytest.approx(
        0.975, abs=0.002
    )
    assert found.log_evidence == pytest.approx(np.log(density.sum() * step), abs=1e-3)
    assert max(found.rhat.values()) < 1.01

    # A scheme leaves σ² as it is, and only widens x.
    scheme = oa.Tikhonov(3)
    regularized = oa.gibbs(
        equation, oa.Gaussian(0, prior), sigma2=sigma2, draws=3000, rng=0, scheme=scheme
    )
    assert regularized.sigma2 == pytest.approx(found.sigma2)
    gains = prior @ A.T @ np.linalg.inv(covariances + 3 * np.eye(9))
    assert np.asarray(regularized.mean) == pytest.approx(weights @ (gains @ y), abs=0.005)


def test_rhat_shows_chains_that_have_not_met():
    """With as many unknowns as readings and little noise, each step barely moves σ²."""
    equation = oa.Eq(oa.unknown(oa.Euclidean(500)), np.random.default_rng(0).normal(size=500))
    found = oa.gibbs(
        equation, oa.Gaussian(0, 1), sigma2=scipy.stats.invgamma(1, scale=1e-3), draws=20, rng=0
    )
    assert found.rhat["sigma2"] > 1.5


@pytest.mark.parametrize(("a", "beta"), [(2, 0.5), (2, 1), (3, 1.5)])
def test_contraction_rates(a, beta):
    """Theorems 2 and 4 of the thesis, for truths just as smooth as they assume."""
    j, levels, rng = np.arange(1.0, 201), 10.0 ** -np.arange(4, 9), np.random.default_rng(0)
    space = oa.Euclidean(200)
    Omega, A = oa.multiplication(j**-2, space), oa.multiplication(j ** (1 - a), space)

    def slope(truth, scheme_at, weights, levels):
        errors = []
        for level in levels:
            std = np.sqrt(level) / j
            equation = oa.Eq(A @ oa.unknown(space), j ** (1 - a) * truth + rng.normal(0, std))
            post = oa.posterior(
                equation, oa.Gaussian(0, Omega), noise_std=std, scheme=scheme_at(level)
            )
            errors.append(np.sum((weights * (np.asarray(post.mean) - truth)) ** 2))
        return np.polyfit(np.log(levels), np.log(errors), 1)[0]

    def plain(level):
        return oa.Tikhonov(level ** (1 / (beta + 1)))

    def in_scale(level):
        return oa.Tikhonov(level ** (2 * a / (a + b)), penalty=Omega ** (-a / 2))

    # Theorem 2 bounds the error in the prior's own norm, and so in the weaker one of the space.
    rough, b = j ** (-1.5 - a * beta), a - 1 + beta
    assert slope(rough, plain, j, levels**1.5) == pytest.approx(beta / (beta + 1), abs=0.1)
    assert slope(rough, plain, 1, levels**1.5) > beta / (beta + 1)
    assert slope(j ** (-1.5 - b), in_scale, 1, levels**1.5) == pytest.approx(
        (b + 1) / (a + b), abs=0.1
    )
