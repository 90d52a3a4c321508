"""What a posterior answers: draws, bands, images, bounds, mixtures and fitted symbols."""

import io
import math
import pickle
import sys

import numpy as np
import pytest
import scipy.stats

import opalg as oa
from opalg import progress

X = oa.L2(0, 1)
x = oa.unknown(X)
V, D = oa.volterra(1, X), oa.derivative(X)
RNG = np.random.default_rng(7)
TIMES, NOISE = RNG.random(40), RNG.normal(size=40)
E, GRID = oa.evaluation(X, TIMES), np.linspace(0, 1, 9)
WAVE = np.sin(6 * TIMES) + 0.1 * NOISE
ROUGH = oa.Gaussian(0, oa.covariance(np.minimum, X))
SILKY = oa.Gaussian(np.sin, oa.covariance(oa.kernels.gaussian(0.3), X))
ONE = oa.unknown(oa.Euclidean(1))


def regression(prior=SILKY, **options):
    return oa.posterior(oa.Eq(E @ x, WAVE), prior, noise_std=0.1, **options)


def dense(gram, cross, prior, y):
    gain = np.linalg.solve(gram + 0.01 * np.eye(len(y)), cross.T).T
    return gain @ y, prior - gain @ cross.T


def test_draws_keep_the_variance_between_the_readings():
    t = np.linspace(0.5, 0.52, 5)
    mean, cov = dense(
        np.minimum.outer(TIMES, TIMES), np.minimum.outer(t, TIMES), np.minimum.outer(t, t), WAVE
    )
    draws = regression(ROUGH).sample(t, 20_000, rng=0)
    white = np.linalg.solve(np.linalg.cholesky(cov), (draws - mean).T)
    assert np.cov(white) == pytest.approx(np.eye(5), abs=0.04)
    assert white.mean(axis=1) == pytest.approx(0, abs=0.03)


def test_draws_repeat_with_their_seed_and_have_the_shape_of_the_locations():
    post = regression(None)
    assert np.array_equal(
        post.sample(GRID, 3, rng=1), post.sample(GRID, 3, np.random.default_rng(1))
    )
    assert post.sample(0.5, 4).shape == (4,)
    assert post.sample([], 4).shape == (4, 0)
    twice = post.sample([0.3, 0.3], 5)
    assert twice[:, 0] == pytest.approx(twice[:, 1], abs=1e-6)
    assert post.sample(GRID, 20_000, 0).std(axis=0) == pytest.approx(post.std(GRID), rel=0.03)


@pytest.mark.parametrize("c", [1e-12, 1e12])
def test_no_jitter_is_added_to_a_singular_covariance(c):
    prior, pair = oa.Gaussian(0, c * np.ones((2, 2))), oa.unknown(oa.Euclidean(2))
    post = oa.posterior(oa.Eq(oa.matrix([[1, -1]]) @ pair, [0]), prior, noise_std=1)
    rng = np.random.default_rng(0)
    for draws in (post.sample(size=2000, rng=0), np.array([prior.draw(rng) for _ in range(2000)])):
        assert draws[:, 0] == pytest.approx(draws[:, 1], rel=1e-12, abs=0)
        assert draws[:, 0].var() / c == pytest.approx(1, rel=0.1)


def test_the_sd_at_very_many_points_takes_megabytes(peak_memory):
    post = oa.posterior(oa.Eq(oa.evaluation(X, TIMES[:5]) @ x, WAVE[:5]), ROUGH, noise_std=0.1)
    t = np.linspace(0, 1, 50_000)
    cross = np.minimum.outer(t, TIMES[:5])
    gain = np.linalg.solve(np.minimum.outer(TIMES[:5], TIMES[:5]) + 0.01 * np.eye(5), cross.T).T
    assert post.std(t) ** 2 == pytest.approx(t - (gain * cross).sum(axis=1), abs=1e-12)
    assert peak_memory() < 20e6
    assert post.sample(t[::5], 300, 0)[:, -1].std() == pytest.approx(post.std(1), rel=0.15)


def test_prior_draws_of_a_function():
    rng, prior = np.random.default_rng(0), oa.Gaussian(np.exp, ROUGH.cov)
    draws = np.array([prior.draw(rng)(GRID) for _ in range(2000)])
    assert draws.mean(axis=0) == pytest.approx(np.exp(GRID), abs=0.08)
    assert np.cov(draws.T) == pytest.approx(np.minimum.outer(GRID, GRID), abs=0.08)


def test_a_simultaneous_band_of_independent_values_is_sidaks():
    post = oa.posterior(oa.Eq(oa.unknown(oa.Euclidean(20)), 0), oa.Flat(), noise_std=2)
    expected = 2 * scipy.stats.norm.ppf((1 + 0.9 ** (1 / 20)) / 2)
    assert post.band(level=0.9, simultaneous=True)[1] == pytest.approx(expected, rel=0.01)
    assert post.band([3, 5])[1] == pytest.approx([2 * 1.959964] * 2)


def test_the_derivative_of_a_posterior():
    def bell(t, s):
        return np.exp(-(np.subtract.outer(t, s) ** 2) / 0.18)

    gaps = np.subtract.outer(GRID, GRID)
    cross = -np.subtract.outer(GRID, TIMES) / 0.09 * bell(GRID, TIMES)
    prior = (1 - gaps**2 / 0.09) / 0.09 * bell(GRID, GRID)
    mean, cov = dense(bell(TIMES, TIMES), cross, prior, WAVE - np.sin(TIMES))
    untraced = oa.Gaussian(np.sin, oa.covariance(lambda t, s: math.exp(-((t - s) ** 2) / 0.18), X))
    for belief, tol in ((SILKY, 1e-9), (untraced, 1e-4)):
        slope = D @ regression(belief)
        assert slope.mean(GRID) == pytest.approx(mean + np.cos(GRID), abs=10 * tol)
        assert slope.std(GRID) == pytest.approx(np.sqrt(cov.diagonal()), rel=tol)
    assert oa.discretize((oa.evaluation(X, GRID) @ slope).cov).toarray() == pytest.approx(
        cov, abs=1e-3
    )


def test_a_derivative_that_the_prior_lacks_is_refused():
    with pytest.raises(oa.IllPosedError, match="too rough"):
        D @ regression(ROUGH)
    smooth = regression(None)
    low, high = (D @ D @ smooth).band(GRID)
    assert ((low < -36 * np.sin(6 * GRID)) & (-36 * np.sin(6 * GRID) < high)).mean() > 0.7
    with pytest.raises(oa.IllPosedError, match="order 3"):
        oa.derivative(X, 3) @ smooth


def test_the_total_and_the_running_integral_under_a_rough_prior():
    t = GRID[1:]
    cross = np.where(t[:, None] > TIMES, TIMES * t[:, None] - TIMES**2 / 2, t[:, None] ** 2 / 2)
    mean, cov = dense(np.minimum.outer(TIMES, TIMES), cross, np.diag(t**3 / 3), WAVE)
    post = regression(ROUGH)
    assert (V @ post).mean(t) == pytest.approx(mean, abs=1e-9)
    assert (V @ post).std(t) == pytest.approx(np.sqrt(cov.diagonal()), rel=1e-3)
    total = oa.functional(1, X) @ post
    assert total.std() == pytest.approx(np.sqrt(cov[-1, -1]), rel=1e-6)
    assert oa.inner(post.cov @ 1, 1) == pytest.approx(cov[-1, -1], rel=1e-6)
    assert oa.trace(post.cov) == pytest.approx(
        np.mean(post.std(np.arange(0.5, 2e4) / 2e4) ** 2), rel=1e-4
    )


def test_a_prediction_from_several_unknowns():
    """Neither the level of x nor the offset is known well, but their sum is."""
    offset = oa.columns([1], E.codomain)
    post = oa.posterior(
        oa.Eq(E @ x + offset @ ONE, WAVE), {x: ROUGH, ONE: oa.Gaussian(0, 4)}, noise_std=0.1
    )
    gram = np.minimum.outer(TIMES, TIMES) + 4
    mean, cov = dense(gram, gram, gram, WAVE)
    fitted = oa.block([[E, offset]]) @ post
    assert np.asarray(fitted.mean) == pytest.approx(mean)
    assert fitted.std() == pytest.approx(np.sqrt(cov.diagonal()))
    with pytest.raises(oa.SpaceError, match="pick one"):
        post.std(GRID)


def test_a_complex_image_of_a_real_unknown():
    post = oa.posterior(oa.Eq(ONE, [2]), oa.Flat(), noise_std=1)
    low, high = (oa.matrix([[3 + 4j]]) @ post).band()
    assert (low[0], high[0]) == pytest.approx((3 + 4j) * (2 + 1.959964 * np.array([-1, 1])))


def test_projected_draws_of_a_standard_normal():
    post = oa.posterior(oa.Eq(ONE, [0]), oa.Flat(), noise_std=1, bounds=(0, None))
    assert (post.mean[0], post.std()[0]) == pytest.approx((0.3989, 0.5838), abs=1e-3)
    assert np.ravel(post.band()) == pytest.approx([0, 1.96], abs=0.005)
    draws = post.sample(size=5000, rng=0)
    assert draws.min() == 0
    assert np.mean(draws < 1e-12) == pytest.approx(0.5, abs=0.03)
    assert len(np.unique(draws)) > 2300


def test_draws_are_projected_in_the_metric_of_the_precision():
    """With almost no noise every draw is the constrained least-squares fit, not the clipped one."""
    equation = oa.Eq(
        oa.matrix([[1, 1], [0, 1], [1, 0], [0, 1]]) @ oa.unknown(oa.Euclidean(2)), [1, -2, 0, 0]
    )
    post = oa.posterior(equation, oa.Flat(), noise_std=1e-6, bounds=(0, None))
    assert np.asarray(post.mean) == pytest.approx([0.5, 0], abs=1e-5)


@pytest.mark.parametrize("options", [{}, {"sigma2": scipy.stats.invgamma(3, scale=2)}])
def test_nothing_leaves_the_bounds(options):
    t, truth = np.linspace(0, 1, 500), lambda s: np.sin(6 * s).clip(0, 0.8)
    equation = oa.Eq(E @ x, truth(TIMES) + 0.1 * NOISE)
    post = oa.posterior(equation, noise_std=0.1, bounds=(0, 0.8), **options)
    for values in (
        post.mean(t),
        post.sample(t, 50, 0),
        post.band(t),
        post.band(t, simultaneous=True),
    ):
        assert 0 <= np.min(values) <= np.max(values) <= 0.8
    assert oa.norm(post.mean - truth) < 0.12
    assert pickle.loads(pickle.dumps(post)).std(t) == pytest.approx(post.std(t))
    assert oa.trace(post.cov) == pytest.approx(np.mean(post.std(t) ** 2), rel=0.03)


def test_bounds_that_never_bind_change_nothing_and_impossible_ones_raise():
    assert regression(bounds=(-9, 9)).std(GRID) == pytest.approx(regression().std(GRID), rel=1e-12)
    line = oa.Gaussian(0, oa.covariance(lambda t, s: (t - 0.5) * (s - 0.5), X))
    with pytest.raises(oa.IllPosedError, match="no draw within the bounds"):
        regression(line, bounds=(1, None))


def test_a_mixture_has_its_own_quantiles():
    parts = [oa.posterior(oa.Eq(ONE, [y]), oa.Flat(), noise_std=s) for y, s in ((0, 1), (10, 2))]
    mixed = oa.mixture(parts, [3, 1])
    assert (mixed.mean[0], mixed.std()[0] ** 2) == pytest.approx((2.5, 1.75 + 18.75))
    limits = np.ravel(mixed.band(level=0.8))
    assert scipy.stats.norm.cdf(limits[:, None], [0, 10], [1, 2]) @ [0.75, 0.25] == pytest.approx(
        [0.1, 0.9]
    )
    assert np.mean(mixed.sample(size=4000, rng=0) > 4) == pytest.approx(0.25, abs=0.03)
    updated = oa.posterior(oa.Eq(ONE, [5]), mixed, noise_std=1)
    odds = [0.75, 0.25] * scipy.stats.norm.pdf(5, [0, 10], np.sqrt([2, 5]))
    assert updated.mean[0] == pytest.approx(odds @ [2.5, 6] / odds.sum())
    with pytest.raises(oa.SpaceError):
        oa.mixture([parts[0], regression()])


def test_a_mixture_over_uncertain_operators():
    gains = np.array([0.8, 1, 1.3])
    parts = [oa.posterior(oa.Eq(g * E @ oa.unknown(X), WAVE), SILKY, noise_std=0.1) for g in gains]
    mixed, at = oa.mixture(parts), oa.evaluation(X, GRID)
    means = np.array([part.mean(GRID) for part in parts])
    cov = np.mean([oa.discretize((at @ p).cov).toarray() for p in parts], axis=0) + np.cov(
        means.T, bias=True
    )
    assert oa.discretize(at @ mixed.cov @ at.H).toarray() == pytest.approx(cov, abs=1e-9)
    assert mixed.std(GRID) ** 2 == pytest.approx(cov.diagonal())
    assert (D @ mixed).mean(0.3) == pytest.approx(np.mean([(D @ p).mean(0.3) for p in parts]))


WIDTH = oa.scalar("width", positive=True)


def normal_density(lag, width=WIDTH):
    return scipy.stats.norm.pdf(lag, scale=width)


@pytest.mark.parametrize(
    "blur",
    [
        oa.integral(
            lambda t, s: np.exp(-((t - s) ** 2) / (2 * WIDTH**2)) / np.sqrt(2 * np.pi * WIDTH**2), X
        ),
        oa.convolution(oa.kernels.gaussian(WIDTH), X) / (WIDTH * math.sqrt(2 * math.pi)),
        oa.convolution(normal_density, X),
    ],
    ids=["formula", "built-in", "untraced"],
)
def test_a_symbol_inside_a_kernel(blur):
    exact = scipy.stats.norm.cdf(GRID / 0.1) - scipy.stats.norm.cdf((GRID - 1) / 0.1)
    assert (blur.subs({WIDTH: 0.1}) @ 1)(GRID) == pytest.approx(exact)
    with pytest.raises(oa.DataError, match="width must be given a value"):
        oa.evaluate(blur @ 1)


def test_a_kernel_with_a_symbol_keeps_its_other_variables():
    made = [oa.integral(lambda t, s: height * WIDTH, X) for height in (1, 2)]  # noqa: B023
    assert [(A.subs({WIDTH: 3}) @ 1)(0.5) for A in made] == pytest.approx([3, 6])


def test_fit_recovers_the_width_of_a_blur():
    t, blur = np.linspace(0, 1, 200), oa.convolution(oa.kernels.gaussian(WIDTH), X) / WIDTH
    A = oa.evaluation(X, t) @ blur
    y = A.subs({WIDTH: 0.06}) @ (lambda s: 1 + np.sin(9 * s)) + np.random.default_rng(0).normal(
        0, 0.02, 200
    )
    post = oa.posterior(oa.Eq(A @ x, y), fit={WIDTH: (0.01, 0.3)})
    assert post.parameters["width"] == post.parameters[WIDTH] == pytest.approx(0.06, rel=0.08)


def test_fit_finds_the_maximum_of_a_dense_likelihood():
    height, std = oa.scalar("height", positive=True), oa.scalar("std", positive=True)
    prior = oa.Gaussian(0, height * oa.covariance(oa.kernels.matern(1.5, WIDTH), X))
    ranges = {height: (0.01, 100), WIDTH: (0.01, 10), std: (1e-3, 1)}
    post = oa.posterior(oa.Eq(E @ x, WAVE), prior, noise_std=std, fit=ranges)

    def deviance(logs):
        a, length, sd = np.exp(logs)
        C = a * oa.kernels.matern(1.5, length)(TIMES[:, None], TIMES) + sd**2 * np.eye(40)
        return -scipy.stats.multivariate_normal(0 * WAVE, C).logpdf(WAVE)

    best = scipy.optimize.minimize(deviance, [0, -1, -2])
    assert [post.parameters[symbol] for symbol in ranges] == pytest.approx(np.exp(best.x), rel=0.02)
    assert post.log_evidence == pytest.approx(-best.fun, abs=1e-3)


def test_zellners_g_by_evidence():
    """It is p/(explained sum of squares − p), for p columns and noise of variance 1."""
    g, design = oa.scalar("g", positive=True), np.vander(TIMES, 3)
    A, y = oa.matrix(design), 5 * WAVE
    equation, prior = oa.Eq(A @ oa.unknown(A.domain), y), oa.Gaussian(0, (A.H @ A).inv / g)
    post = oa.posterior(equation, prior, noise_std=1, fit={g: (1e-6, 1e3)})
    explained = y @ design @ np.linalg.lstsq(design, y)[0]
    assert post.parameters["g"] == pytest.approx(3 / (explained - 3), rel=2e-3)
    with pytest.raises(oa.ConvergenceError, match="end of the range of g") as raised:
        oa.posterior(equation, prior, noise_std=1, fit={g: (1, 10)})
    assert raised.value.best.parameters["g"] == pytest.approx(1, rel=1e-3)
    with pytest.raises(oa.DataError, match="does not depend on width"):
        oa.posterior(equation, oa.Flat(), noise_std=1, fit={WIDTH: (1, 10)})


def test_the_general_g_prior_is_tikhonov_in_a_hilbert_scale():
    L, Q = oa.hilbert_scale(X), oa.multiplication(lambda s: 1 + s, X)
    post = oa.posterior(
        oa.Eq(E @ V @ x, WAVE), oa.Gaussian(0, Q @ L**-2 @ Q.H / 0.1), noise_std=0.1
    )
    solution = oa.solve(oa.Eq(E @ V @ Q @ x, WAVE), oa.Tikhonov(0.1 * 0.01, penalty=L)).x
    assert post.mean(GRID) == pytest.approx((Q @ solution)(GRID), rel=5e-3, abs=5e-3)


SQUARE, SPOTS = oa.tensor(X, oa.L2(0, 1)), RNG.random((150, 2))


def hill(p):
    return np.sin(4 * p[0]) * (1 + p[1])


@pytest.mark.parametrize("kernel", [oa.kernels.matern(1.5, 0.5), oa.kernels.gaussian(0.4)])
def test_regression_in_two_variables(kernel):
    y, at = hill(SPOTS.T), SPOTS[:6] / 2

    def table(t, s):
        return kernel(scipy.spatial.distance.cdist(t, s), 0)

    equation = oa.Eq(oa.evaluation(SQUARE, SPOTS) @ oa.unknown(SQUARE), y)
    post = oa.posterior(equation, oa.Gaussian(0, oa.covariance(kernel, SQUARE)), noise_std=0.1)
    mean, cov = dense(table(SPOTS, SPOTS), table(at, SPOTS), table(at, at), y)
    assert post.mean(at) == pytest.approx(mean)
    assert post.std(at) == pytest.approx(np.sqrt(cov.diagonal()))


def test_the_default_prior_deblurs_in_two_variables_of_any_units():
    def band(unit):
        space, pixels = oa.tensor(X, oa.L2(0, unit)), np.linspace(0, 1, 16)

        def kernel(t, s):
            return np.exp(-50 * ((t[0] - s[0]) ** 2 + ((t[1] - s[1]) / unit) ** 2)) / unit

        blur = oa.integral(kernel, space, oa.tensor(oa.Points(pixels), oa.Points(unit * pixels)))
        y = np.asarray(blur @ (lambda p: hill([p[0], p[1] / unit])))
        y += np.random.default_rng(0).normal(0, 5e-4, y.shape)
        return oa.posterior(oa.Eq(blur @ oa.unknown(space), y)).band(SPOTS * [1, unit])

    found = band(1), band(1000)
    low, high = found[0]
    assert np.mean((low < hill(SPOTS.T)) & (hill(SPOTS.T) < high)) > 0.85
    assert np.mean(high - low) < 0.1
    assert found[1] == pytest.approx(np.array(found[0]), abs=1e-4)


def test_frames_and_summaries():
    post = regression(None)
    frame = post.to_frame(GRID, level=0.5)
    assert list(frame) == ["t", "mean", "std", "lower", "upper"]
    assert (
        pytest.approx(np.array([GRID, post.mean(GRID), post.std(GRID), *post.band(GRID, 0.5)]))
        == frame.to_numpy().T
    )
    assert (E @ post).to_frame()["t"].tolist() == TIMES.tolist()
    assert len(post.to_frame()) == 201
    assert all(
        word in repr(post) for word in ("noise_std", "0.1", "length", "log evidence", "Spectral")
    )
    assert (D @ post).plot().lines[0].get_ydata()[0] == pytest.approx((D @ post).mean(0))


@pytest.mark.parametrize(
    ("terminal", "patience", "shown"), [(True, 0, True), (False, 0, False), (True, 2, False)]
)
def test_long_work_shows_a_bar_on_a_terminal(monkeypatch, terminal, patience, shown):
    screen = type("Screen", (io.StringIO,), {"isatty": lambda self: terminal})()
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(progress, "_PATIENCE", patience)
    oa.posterior(oa.Eq(ONE, [0]), oa.Flat(), noise_std=1, bounds=(0, None))
    assert ("draws" in screen.getvalue()) is shown


def test_a_million_readings_in_bounded_memory(peak_memory):
    t = np.random.default_rng(0).random(10**6)
    y = np.sin(5 * t) + np.random.default_rng(1).normal(0, 0.1, 10**6)
    post = oa.posterior(oa.Eq(oa.evaluation(X, t) @ V @ x, y))
    assert post.mean(GRID[1:-1]) == pytest.approx(5 * np.cos(5 * GRID[1:-1]), abs=0.02)
    assert peak_memory() < 300e6
