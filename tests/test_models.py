"""The models: measured data, simulated designs, invariances and bad input."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import signal, stats

import models as simulated
import opalg as oa

RNG = np.random.default_rng(8)
Z, W, U = simulated.normal_sample(RNG, 400)
Y, LIFE = np.sin(Z) + U, RNG.weibull(1.5, 400)
ENDED, SERIES = RNG.random(400) < 0.8, np.exp(simulated.autoregression(RNG, 400, 0.6, 0.05))


def test_engel_curves(measured):
    data, published = measured("iv_engel95.csv"), measured("iv_engel95_npiv_reference.csv")
    post = oa.models.iv(data["food"], data["logexp"], data["logwages"], data[["nkids"]])
    assert (post.mean(6.25) - post.mean(4.75)) / 1.5 == pytest.approx(-0.081, abs=0.01)
    assert post.coefficients["nkids"] == pytest.approx(0.054, abs=0.004)
    with_children = post.mean(published["logexp"]) + post.coefficients["nkids"]
    assert (published["food_dd_lower"] < with_children).all()
    assert (with_children < published["food_dd_upper"]).all()


def test_survival_from_lung_cancer(measured):
    data = measured("surv_lung.csv")
    post = oa.models.hazard(data["time"], data["event"])
    cumulative = oa.volterra(1, post.space) @ post.mean
    assert 0.39 < np.exp(-cumulative(365)) < 0.46
    assert cumulative(data["time"]).sum() == pytest.approx(165, abs=7)


def test_the_price_of_dividends(measured):
    dividends = measured("lucas_shiller_annual.csv")["real_dividend"].to_numpy()
    growth = dividends[1:] / dividends[:-1]
    post = oa.models.price_dividend(growth, 0.96, 2)
    assert (post.mean(1.016), post.std(1.016)) == pytest.approx((21, 5.3), abs=0.7)
    with pytest.raises(oa.IllPosedError, match="no price exists"):
        oa.models.price_dividend(growth, 0.99, 5)
    with pytest.raises(oa.DataError, match="not stationary"):
        oa.models.lucas(dividends, 0.96, 2)


def test_eruptions_of_old_faithful(measured):
    post, t = (
        oa.models.density(measured("density_faithful.csv")["eruptions"]),
        np.linspace(1, 6, 501),
    )
    f = post.mean(t)
    assert t[signal.find_peaks(f, prominence=0.05)[0]] == pytest.approx([1.93, 4.41], abs=0.1)
    assert oa.inner(post.mean, lambda t: t < 3) == pytest.approx(0.355, abs=0.025)
    assert oa.inner(post.mean, 1) == pytest.approx(1, abs=0.005)


def test_a_crash_helmet(measured):
    data, t = measured("regression_mcycle.csv"), np.linspace(15, 30, 301)
    post = oa.models.regression(data["accel"], data["times"])
    assert post.mean(t).min() == pytest.approx(-117.5, abs=4)
    assert t[post.mean(t).argmin()] == pytest.approx(21.3, abs=0.6)
    assert post.std(5) < 4


def test_blood_pressure(measured):
    pressure = measured("deconv_framingham.csv")[["SBP21", "SBP22"]].mean(axis=1)
    f = oa.models.deconvolution(pressure, error=stats.norm(0, 83.69**0.5)).mean
    assert (mean := oa.inner(f, lambda t: t)) == pytest.approx(130.1, abs=0.5)
    assert oa.inner(f, lambda t: (t - mean) ** 2) == pytest.approx(312, abs=20)


@pytest.mark.parametrize(
    ("model", "design", "seeds"),
    [
        ("density", "two modes", 6),
        ("deconvolution", "normal", 3),
        ("regression", "uneven noise", 4),
        ("hazard", "rising", 8),
        ("iv", "Newey and Powell", 10),
        ("iv", "weak thesis", 10),
        ("lucas", "151 years", 100),
        ("price_dividend", "Burnside", 100),
    ],
)
def test_bands_cover_and_the_peer_is_beaten(model, design, seeds):
    covered, error, peer, _ = simulated.runs(
        simulated.DESIGNS[model][design], range(100, 100 + seeds)
    ).T
    assert covered.mean() >= 0.9
    assert np.median(error) < np.nan_to_num(np.median(peer), nan=0.05)


def test_lucas_converges_at_the_root_rate():
    sizes = [300, 3000, 30_000]
    errors = [np.median(simulated.runs(simulated.lucas(0.9, 2, n), range(40))[:, 1]) for n in sizes]
    assert np.polyfit(np.log(sizes), np.log(errors), 1)[0] == pytest.approx(-0.5, abs=0.1)
    exact = simulated.lucas_price(np.array([0.8, 1, 1.25]), 0.9, 2)
    assert exact == pytest.approx([22.242989, 33.097068, 49.413943])


# For each model: a call on some rows, with the curve's argument mapped by a + b·x; and the power
# of b in its values.
CALLS = {
    "density": (lambda rows, a, b: oa.models.density(a + b * Z[rows]), -1),
    "deconvolution": (
        lambda rows, a, b: oa.models.deconvolution(a + b * Z[rows], stats.norm(0, b / 2)),
        -1,
    ),
    "regression": (
        lambda rows, a, b: oa.models.regression(b * (Y * (1 + Z**2))[rows], a + b * Z[rows]),
        1,
    ),
    "hazard": (lambda rows, a, b: oa.models.hazard(b * LIFE[rows], ENDED[rows]), -1),
    "iv": (
        lambda rows, a, b: oa.models.iv(
            b * Y[rows], a + b * Z[rows], a - b * W[rows], b * LIFE[rows]
        ),
        1,
    ),
}


@pytest.mark.parametrize("model", CALLS)
def test_order_units_and_origin_are_immaterial(model):
    (call, power), t = CALLS[model], np.linspace(0.1, 1.5, 8)
    a, b = 3e9 * (model != "hazard"), 1e6
    plain, other = call(slice(None), 0, 1), call(RNG.permutation(400), a, b)
    assert other.mean(a + b * t) / b**power == pytest.approx(plain.mean(t), rel=1e-5, abs=1e-5)
    assert other.std(a + b * t) / b**power == pytest.approx(plain.std(t), rel=1e-4)


def test_the_origin_of_the_response_and_the_units_of_consumption():
    for call in (lambda y: oa.models.regression(y, Z), lambda y: oa.models.iv(y, Z, W)):
        assert np.subtract(call(Y + 1e4).band(0.5), 1e4) == pytest.approx(
            call(Y).band(0.5), abs=1e-5
        )
    plain, other = (oa.models.lucas(unit * SERIES, 0.95, 2) for unit in (1, 1e6))
    assert np.divide(other.band(1e6), 1e6) == pytest.approx(plain.band(1), rel=1e-6)


@pytest.mark.parametrize(
    ("call", "edge"),
    [
        (lambda: oa.models.regression(Y, Z), Z.max()),
        (lambda: oa.models.regression(Y[:50], Z[:50], bounds=(-9, 3)), Z[:50].max()),
        (lambda: oa.models.iv(Y, Z, W), Z.max()),
        (lambda: oa.models.hazard(LIFE, ENDED), LIFE.max()),
        (lambda: oa.models.lucas(SERIES, 0.95, 2), SERIES.max()),
    ],
    ids=["regression", "bounded", "iv", "hazard", "lucas"],
)
def test_beyond_the_sample_the_band_widens(call, edge):
    post, t = pickle.loads(pickle.dumps(call())), edge * np.array([0.9, 1 - 1e-9, 1 + 1e-9, 1.1, 5])
    (low, high), mean = post.band(t), post.mean(t)
    assert ((low <= mean) & (mean <= high)).all()
    assert mean[2] == pytest.approx(mean[1], abs=0.02 * post.std(edge))
    assert (post.std(t[3:]) > post.std(edge)).all()
    assert np.isfinite(post.sample(t, 3)).all()


def test_a_density_is_zero_beyond_its_support_and_nowhere_below():
    post = oa.models.density(RNG.random(500), support=(0, 1))
    assert np.array(post.band([-0.1, 1.1, 50])) == pytest.approx(0)
    assert post.mean([-0.1, 0.01, 0.99]) == pytest.approx([0, 1, 1], abs=0.2)
    assert np.min(oa.models.density(Z).band(np.linspace(-9, 9, 300))) == 0


def test_heavy_tails_and_a_wild_outlier():
    t, rng = np.array([-2, 0, 1]), np.random.default_rng(0)
    assert oa.models.density(rng.standard_cauchy(2000)).mean(t) == pytest.approx(
        stats.cauchy.pdf(t), abs=0.04
    )
    assert oa.models.density(np.append(W, 1e3)).mean(t) == pytest.approx(
        stats.norm.pdf(t), abs=0.06
    )


def test_rounded_samples_give_no_spikes():
    t, samples = np.linspace(-10, 10, 400), RNG.normal(0, 4, 20_000).round()
    assert oa.models.density(samples).mean(t) == pytest.approx(stats.norm(0, 4).pdf(t), abs=0.005)


@pytest.mark.parametrize("kind", [bool, int, float, str])
@pytest.mark.parametrize("copies", [1, 2])
def test_discrete_columns(kind, copies):
    w, z = np.tile([[0, 0, 0, 0, 1, 1, 1, 1], [0, 0, 0, 1, 0, 1, 1, 1]], 1000).astype(kind)
    post = oa.models.iv(np.tile([0, 0, 0, 6, -2, 4, 4, 4], 1000), z, [w] * copies)
    assert post.to_frame([0, 1])["mean"].tolist() == pytest.approx([1, 3], abs=1e-3)


def test_two_regressors_and_categorical_controls():
    rng = np.random.default_rng(0)
    (w1, w2, v1, v2), region = (
        rng.normal(size=(4, 3000)),
        rng.choice(["east", "north", "west"], 3000),
    )
    x = np.column_stack([w1 + v1 / 2, w2 + v2 / 2 + (region == "west")])
    y = x[:, 0] * x[:, 1] / 2 + x[:, 0] + 2 * (region == "west") + (v1 + v2) / 2
    post = oa.models.iv(y, x, [w1, w2], pd.Series(region, name="region", dtype="category"))
    assert post.mean([[1, 1], [-1, 1], [0, 0]]) == pytest.approx([1.5, -1.5, 0], abs=0.15)
    assert post.coefficients.to_dict() == pytest.approx(
        {"region[north]": 0, "region[west]": 2}, abs=0.12
    )
    with pytest.raises(oa.IllPosedError, match="too few instruments"):
        oa.models.iv(y, x, w1)
    surface = oa.models.regression(
        y[:600] - 2 * (region[:600] == "west"), np.column_stack([w1, w2])[:600]
    )
    assert surface.mean([0, 0]) == pytest.approx(0, abs=0.3)


def test_weak_instruments_are_shown_and_widen_the_band():
    idle = np.random.default_rng(0).normal(size=400)  # other draws predict more of Z, by chance
    strong, weak = oa.models.iv(Y, Z, W), oa.models.iv(Y, Z, idle)
    assert "(weak)" in repr(weak)
    assert "first-stage F" in repr(strong)
    assert "(weak)" not in repr(strong)
    assert weak.std(1) > 8 * strong.std(1)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_columns_lend_their_names(frame):
    data = frame({"share $_": Y, "log income": Z, "wage": W, "age": LIFE})
    post = oa.models.iv(data["share $_"], data["log income"], data[["wage"]], data["age"])
    assert post.mean(0.3) == pytest.approx(
        oa.models.iv(list(Y), tuple(Z), W[:, None], [LIFE]).mean(0.3)
    )
    assert list(post.to_frame()) == ["log income", "mean", "std", "lower", "upper"]
    ax = post.plot()
    ax.figure.canvas.draw()
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("log income", "share $_")
    assert "age" in repr(post)
    assert "β" in repr(post.equation)


def test_a_prior_and_a_scheme_are_passed_on():
    X = oa.L2(-6, 6)
    prior = oa.Gaussian(0, oa.covariance(oa.kernels.gaussian(1), X))
    post = oa.models.regression(Y, Z, prior=prior)
    direct = oa.posterior(post.equation, prior, noise_std=post.noise_std)
    assert (post.space, post.mean(0.3)) == (X, pytest.approx(direct.mean(0.3), rel=1e-3))
    assert oa.models.iv(Y, Z, W, prior=prior, scheme=oa.Tikhonov(1e9)).mean(1) == pytest.approx(
        0, abs=1e-5
    )
    assert oa.models.density(Z, prior=prior, bounds=None).band(5.5)[0] < 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: oa.models.density([1.0] * 50), "constant"),
        (lambda: oa.models.density([1, 2, 3]), "at least 5"),
        (lambda: oa.models.density(Z, (0, None)), "outside the support"),
        (lambda: oa.models.density([1, 2, np.nan, 4, 5]), "missing"),
        (lambda: oa.models.density(Z, bandwidth=1), "no bandwidth"),
        (lambda: oa.models.deconvolution(Z, 0.5), "SciPy distribution"),
        (lambda: oa.models.deconvolution(Z, stats.norm(0, 9)), "varies more"),
        (lambda: oa.models.regression(Y, 0 * Z), "x is constant"),
        (lambda: oa.models.regression(Y[:3], Z[:3]), "at least 5"),
        (lambda: oa.models.regression(Y, Z[1:]), "399 rows"),
        (lambda: oa.models.regression(pd.Series(Y), pd.Series(Z)[::-1]), "different orders"),
        (lambda: oa.models.hazard(LIFE, 0 * ENDED), "censored"),
        (lambda: oa.models.hazard(LIFE - 1, ENDED), "must be positive"),
        (lambda: oa.models.hazard(LIFE, ENDED + 1), "0 for censoring"),
        (lambda: oa.models.iv(Y, Z, 0 * W), "too few instruments"),
        (lambda: oa.models.iv(Y, Z, W, W), "too few instruments"),
        (lambda: oa.models.iv(Y, Z, W, 0 * W), "collinear"),
        (lambda: oa.models.iv(Y[:3], Z[:3], W[:3]), "too few"),
        (lambda: oa.models.lucas(np.exp(np.cumsum(U) / 20), 0.95, 2), "not stationary"),
        (lambda: oa.models.lucas(SERIES, 0.9, 2).band(-1), "no value at -1"),
        (lambda: oa.models.lucas(SERIES, 1.01, 2), "no price exists"),
        (lambda: oa.models.price_dividend(SERIES - 1, 0.95, 2), "must be positive"),
        (lambda: oa.conditional_expectation(Z, W, method="loess"), "method"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(oa.OpalgError, match=message):
        call()


@pytest.mark.parametrize("method", ["splines", "kernel"])
def test_conditional_expectation(method):
    """For Z = W + V with standard normals, E[Z² | W] = W² + 1 and E[W | Z] = Z/2."""
    z, w, _ = simulated.normal_sample(np.random.default_rng(0), 3000)
    T = oa.conditional_expectation(z, given=w, method=method)
    assert np.median(abs(np.asarray(T @ np.square) - w**2 - 1)) < 0.15
    assert np.asarray(T @ 1) == pytest.approx(1)
    assert oa.inner(T @ np.sin, w) == pytest.approx(oa.inner(T.H @ w, np.sin))


def test_a_given_bandwidth_is_nadaraya_and_watsons():
    weights = stats.norm.pdf(W[:, None], W, 0.3)
    T = oa.conditional_expectation(Z, W, method="kernel", bandwidth=0.3)
    assert np.asarray(T @ np.sin) == pytest.approx(weights @ np.sin(Z) / weights.sum(axis=1))


@pytest.mark.parametrize("model", ["iv", "density", "regression"])
def test_a_million_rows(model):
    z, w, u = simulated.normal_sample(np.random.default_rng(0), 10**6)
    arguments, truth = {
        "iv": ((np.sin(z) + u, z, w), np.sin(0.5)),
        "density": ((w,), stats.norm.pdf(0.5)),
        "regression": ((np.sin(w) + u * (1 + w**2), w), np.sin(0.5)),
    }[model]
    assert getattr(oa.models, model)(*arguments).mean(0.5) == pytest.approx(truth, abs=0.02)


@pytest.mark.parametrize("decimals", [9, 1])
def test_a_density_finds_the_end_at_which_it_jumps(decimals):
    waits = 3 - np.round(np.random.default_rng(0).exponential(1, 2000) + 0.05, decimals)
    f, t = oa.models.density(waits).mean, np.array([0.05, 0.5, 2])
    assert f(2.95 - t) == pytest.approx(np.exp(-t), rel=0.12)
    assert f(3.01) == 0
