import pickle

import numpy as np
import pytest
import scipy.special
import scipy.stats

import opalg as oa

X = oa.L2(0, 1)
x = oa.unknown(X)
V = oa.volterra(1, X)
RNG = np.random.default_rng(1)
TIMES, NOISE = RNG.random(60), RNG.normal(size=60)
E = oa.evaluation(X, TIMES)
GRID = np.linspace(0, 1, 41)
WAVE = np.sin(6 * TIMES) + 0.1 * NOISE


def condition(prior_variance, cross, covariance, data):
    """The textbook formulas: mean, sd and log evidence."""
    gain = np.linalg.solve(covariance, cross.T).T
    log_det = np.linalg.slogdet(2 * np.pi * covariance)[1]
    evidence = -(log_det + data @ np.linalg.solve(covariance, data)) / 2
    return gain @ data, np.sqrt(prior_variance - (gain * cross).sum(axis=1)), evidence


def check(post, expected, tol, t=GRID):
    mean, std, evidence = expected
    values = np.asarray(post.mean) if t is None else post.mean(t)
    assert values == pytest.approx(mean, abs=tol * np.abs(mean).max())
    assert post.std(t) == pytest.approx(std, abs=tol * std.max())
    if evidence is not None:
        assert post.log_evidence == pytest.approx(evidence, abs=100 * tol)


@pytest.mark.parametrize(
    "kernel", [oa.kernels.exponential(0.3), oa.kernels.gaussian(0.2), oa.kernels.brownian()]
)
def test_direct_readings_give_gaussian_process_regression(kernel, backend):
    std = RNG.uniform(0.05, 0.2, 60)
    covariance = kernel(TIMES[:, None], TIMES) + np.diag(std**2)
    mean, *rest = condition(
        kernel(GRID, GRID), kernel(GRID[:, None], TIMES), covariance, WAVE - TIMES
    )
    weighted = oa.evaluation(X, oa.Points(TIMES, weights=RNG.uniform(1, 5, 60)))
    prior = oa.Gaussian(lambda t: t, oa.covariance(kernel, X))
    post = oa.posterior(oa.Eq(weighted @ x, WAVE), prior, noise_std=std, backend=backend)
    check(post, (mean + GRID, *rest), 1e-9)


def test_many_direct_readings_go_through_the_basis(backend):
    t, kernel = RNG.random(1500), oa.kernels.matern(2.5, 0.3)
    y = np.sin(6 * t) + 0.1 * RNG.normal(size=1500)
    expected = condition(
        1, kernel(GRID[:, None], t), kernel(t[:, None], t) + 0.01 * np.eye(1500), y
    )
    prior = oa.Gaussian(0, oa.covariance(kernel, X))
    check(
        oa.posterior(oa.Eq(oa.evaluation(X, t) @ x, y), prior, noise_std=0.1, backend=backend),
        expected,
        1e-3,
    )


def brownian_with_integral(u, t):
    """Cov(B(u), ∫₀ᵗ B)."""
    return np.where(u < t, u * t - u**2 / 2, t**2 / 2)


def brownian_integrals(t, s):
    low, high = np.minimum(t, s), np.maximum(t, s)
    return low**2 * (3 * high - low) / 6


def test_a_rough_prior_keeps_the_variance_that_the_basis_cannot_hold(backend):
    y = TIMES**2 / 2 + 0.01 * NOISE
    covariance = brownian_integrals(TIMES[:, None], TIMES) + 1e-4 * np.eye(60)
    expected = condition(GRID, brownian_with_integral(GRID[:, None], TIMES), covariance, y)
    prior = oa.Gaussian(0, oa.covariance(np.minimum, X))
    check(oa.posterior(oa.Eq(E @ V @ x, y), prior, noise_std=0.01, backend=backend), expected, 5e-4)


def test_direct_and_integrated_readings_together(backend):
    y, end = TIMES**2 / 2 + 0.01 * NOISE, np.array([0.73])
    between = brownian_with_integral(end, TIMES[:, None])
    covariance = np.block(
        [
            [brownian_integrals(TIMES[:, None], TIMES) + 1e-4 * np.eye(60), between],
            [between.T, end + 1e-12],
        ]
    )
    t = np.append(GRID, end)
    cross = np.column_stack([brownian_with_integral(t[:, None], TIMES), np.minimum(t, end)])
    equations = [oa.Eq(E @ V @ x, y), oa.Eq(oa.evaluation(X, end) @ x, [0.7])]
    prior = oa.Gaussian(0, oa.covariance(np.minimum, X))
    post = oa.posterior(equations, prior, noise_std=[0.01, 1e-6], backend=backend)
    check(post, condition(t, cross, covariance, np.append(y, 0.7)), 5e-4, t)
    assert post.std(0.73) == pytest.approx(1e-6, rel=1e-2)


def test_a_finite_unknown_with_weights_correlated_noise_and_a_scheme():
    A, roots = RNG.normal(size=(5, 7)), RNG.normal(size=(12, 12))
    prior, noise = roots[:7] @ roots[:7].T, roots[7:] @ roots[7:].T
    weights, y = RNG.uniform(1, 4, 5), RNG.normal(size=5)
    operator = oa.matrix(A, oa.Euclidean(7, RNG.uniform(1, 4, 7)), oa.Euclidean(5, weights))
    post = oa.posterior(
        oa.Eq(operator @ oa.unknown(operator.domain), y),
        oa.Gaussian(0, prior),
        noise_cov=noise,
        scheme=oa.Tikhonov(0.7),
    )
    covariance = A @ prior @ A.T + noise + np.diag(0.7 / weights)
    check(post, condition(prior.diagonal(), prior @ A.T, covariance, y), 1e-11, None)


def test_a_complex_unknown():
    A, y = RNG.normal(size=(6, 3, 2)) @ [1, 1j], RNG.normal(size=(6, 2)) @ [1, 1j]
    z = oa.unknown(oa.Euclidean(3), dtype=complex)
    post = oa.posterior(oa.Eq(oa.matrix(A) @ z, y), oa.Gaussian(0, 2.0), noise_std=0.5)
    covariance = np.linalg.inv(A.conj().T @ A / 0.25 + np.eye(3) / 2)
    expected = covariance @ A.conj().T @ y / 0.25, np.sqrt(covariance.diagonal().real), None
    check(post, expected, 1e-12, None)


def test_a_flat_prior_gives_least_squares():
    design, c = np.vander(TIMES, 3), oa.unknown(oa.Euclidean(3))
    equation = oa.Eq(oa.columns(design, E.codomain) @ c, WAVE)
    estimate, (rss,), *_ = np.linalg.lstsq(design, WAVE)
    errors = np.sqrt(np.linalg.inv(design.T @ design).diagonal())
    check(
        oa.posterior(equation, oa.Flat(), noise_std=0.3),
        (estimate, 0.3 * errors, None),
        1e-12,
        None,
    )
    fitted = oa.posterior(oa.Eq(oa.matrix(design) @ c, WAVE), oa.Flat())
    assert fitted.noise_std == pytest.approx(np.sqrt(rss / 57), rel=0.03)
    assert fitted.std() == pytest.approx(fitted.noise_std * errors)


@pytest.mark.parametrize("offset", ["flat", "gaussian"])
def test_smooth_is_the_mixture_that_its_docs_describe(offset):
    """With one length, the amplitude is half-Cauchy; here it is summed on a fine grid."""
    kernel, c = oa.kernels.matern(2.5, 0.4), oa.unknown(oa.Euclidean(1))
    variance, y = {"flat": 1e5, "gaussian": 0.04}[offset], WAVE + 0.5
    gram, cross = kernel(TIMES[:, None], TIMES), kernel(GRID[:, None], TIMES)
    outside = np.linalg.inv(np.eye(60) + variance / 0.01 * np.ones((60, 60)))
    scale = y @ outside @ y / np.trace(outside @ gram)
    amplitudes = scale * np.logspace(-2, 3, 200)
    means, stds, logs = zip(
        *(condition(a, a * cross, a * gram + variance + 0.01 * np.eye(60), y) for a in amplitudes),
        strict=True,
    )
    weights = scipy.special.softmax(logs + np.log(np.sqrt(amplitudes) / (scale + amplitudes)))
    mean = weights @ means
    std = np.sqrt(weights @ (np.square(stds) + (means - mean) ** 2))
    priors = {x: oa.Smooth(lengths=0.4), c: oa.Gaussian(0, variance) if variance < 1 else oa.Flat()}
    post = oa.posterior(oa.Eq(E @ x + oa.columns([1], E.codomain) @ c, y), priors, noise_std=0.1)
    check(post[x], (mean, std, None), 1e-5)


def test_one_precise_reading_leaves_its_own_variance():
    prior = oa.Gaussian(0, oa.covariance(oa.kernels.matern(1.5, 0.3), X))
    post = oa.posterior(oa.Eq(oa.evaluation(X, [0.37]) @ x, [2]), prior, noise_std=1e-9)
    assert (post.mean(0.37), post.std(0.37) * 1e9) == pytest.approx((2, 1), rel=1e-6)


def test_the_mean_is_the_tikhonov_solution(backend):
    Omega, equation = oa.covariance(oa.kernels.matern(1.5, 0.3), X), oa.Eq(E @ V @ x, WAVE)
    post = oa.posterior(equation, oa.Gaussian(0, Omega), noise_std=0.1, backend=backend, tol=1e-6)
    solution = oa.solve(equation, oa.Tikhonov(0.01, penalty=Omega**-0.5), backend=backend, tol=1e-6)
    assert oa.norm(post.mean - solution.x) < 1e-6 * oa.norm(solution.x)
    assert np.asarray(post.fitted) == pytest.approx(np.asarray(solution.fitted), abs=1e-6)


def test_a_prior_made_of_operators():
    brownian, y = V @ V.H, TIMES**2 / 2 + 0.01 * NOISE
    posts = [
        oa.posterior(oa.Eq(E @ V @ x, y), oa.Gaussian(0, cov), noise_std=0.01)
        for cov in (brownian, oa.covariance(np.minimum, X))
    ]
    check(posts[0], (posts[1].mean(GRID), posts[1].std(GRID), None), 2e-2)


def test_a_compact_noise_covariance_is_shifted_and_says_so():
    K = oa.covariance(np.minimum, X)
    post = oa.posterior(oa.Eq(K @ x, K @ np.sin), oa.Gaussian(0, K), noise_cov=K)
    assert post.alpha == pytest.approx(1e-8 * 4 / np.pi**2)


def test_evidence_for_function_data_is_the_ratio_to_pure_noise():
    one = oa.covariance(1, X)
    post = oa.posterior(oa.Eq(x, 3), oa.Gaussian(0, one), noise_std=2)
    density = scipy.stats.norm.logpdf
    assert post.log_evidence == pytest.approx(density(3, scale=5**0.5) - density(3, scale=2))


def simulate(seed, length=0):
    rng = np.random.default_rng(seed)
    t = np.linspace(0.01, 1, 100)
    noise = rng.normal(size=100)
    if length:
        noise = np.linalg.cholesky(np.exp(-abs(t[:, None] - t) / length)) @ noise
    return oa.posterior(oa.Eq(oa.evaluation(X, t) @ V @ x, np.sin(5 * t) / 5 + 0.005 * noise))


def test_default_bands_cover_and_the_noise_is_found():
    posts, truth = [simulate(seed) for seed in range(12)], np.cos(5 * GRID)
    bands = np.array([post.band(GRID) for post in posts])
    assert np.mean((bands[:, 0] < truth) & (truth < bands[:, 1])) >= 0.9
    assert np.mean(bands[:, 1] - bands[:, 0]) < 0.2
    assert np.mean([post.noise_std for post in posts]) == pytest.approx(0.005, rel=0.07)
    assert sum("noise_length" in post.parameters for post in posts) <= 1


def test_correlated_noise_is_recognized():
    for post in (simulate(seed, length=0.1) for seed in range(4)):
        assert 0.03 * 0.99 <= post.parameters["noise_length"] <= 0.3
        assert np.sqrt(np.mean((post.mean(GRID) - np.cos(5 * GRID)) ** 2)) < 0.1


def test_a_fast_wave_is_not_mistaken_for_noise():
    t = np.random.default_rng(0).random(1500)
    y = t + 0.3 * np.sin(500 * t) + 0.3 * np.random.default_rng(1).normal(size=1500)
    post = oa.posterior(oa.Eq(oa.evaluation(X, t) @ x, y))
    assert post.noise_std == pytest.approx(0.3, rel=0.12)
    assert np.std(post.mean(t) - t - 0.3 * np.sin(500 * t)) < 0.15


def test_each_equation_gets_its_own_noise_level():
    other = np.random.default_rng(5).normal(size=60)
    area = (1 - np.cos(6 * TIMES)) / 6 + 1e-3 * other
    post = oa.posterior([oa.Eq(E @ x, WAVE), oa.Eq(1e6 * E @ V @ x, 1e6 * area)])
    assert post.noise_std == pytest.approx([0.1 * NOISE.std(), 1e3 * other.std()], rel=0.1)


def test_a_relative_shape_of_the_noise():
    post = oa.posterior(
        oa.Eq(E @ x, np.sin(6 * TIMES) + 0.1 * TIMES * NOISE), noise_std=oa.Relative(TIMES)
    )
    assert post.noise_std == pytest.approx(0.1 * NOISE.std() * TIMES, rel=0.1)


def test_order_and_units_are_immaterial():
    plain = oa.posterior(oa.Eq(E @ V @ x, WAVE))
    Y, order = oa.L2(5e6, 6e6), np.argsort(NOISE)
    A = oa.evaluation(Y, 5e6 + 1e6 * TIMES[order]) @ oa.volterra(1, Y)
    scaled = oa.posterior(oa.Eq(A @ oa.unknown(Y), 1e-9 * WAVE[order]))
    expected = 1e-15 * plain.mean(GRID), 1e-15 * plain.std(GRID), None
    check(scaled, expected, 1e-5, 5e6 + 1e6 * GRID)


def test_a_posterior_pickles_and_plots():
    post = pickle.loads(pickle.dumps(oa.posterior(oa.Eq(E @ x, WAVE))))
    low, high = post.band(GRID, level=0.5)
    assert high - low == pytest.approx(2 * 0.6744897502 * post.std(GRID))
    ax = post.plot()
    t, heights = ax.collections[0].get_paths()[0].vertices.T
    assert heights.max() == pytest.approx(post.band(t)[1].max())
    assert ax.lines[0].get_ydata() == pytest.approx(post.mean(ax.lines[0].get_xdata()))


def test_large_bases_agree_with_small_ones():
    """Past 128 functions the factors come from a Gram matrix."""
    t = np.random.default_rng(0).random(1000)
    K = oa.evaluation(X, t) @ oa.integral(np.minimum, X)
    y = K @ (lambda s: np.sin(7 * s)) + 0.01 * np.random.default_rng(1).normal(size=1000)
    small, large = (oa.posterior(oa.Eq(K @ x, y), backend=oa.Spectral(size=n)) for n in (128, 256))
    check(large, (small.mean(GRID), small.std(GRID), small.log_evidence), 1e-4)
