"""Readings that Dask holds give the answers of those in memory, and are never gathered."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.signal
from distributed import Client
from scipy import stats

import opalg as oa
from opalg.chunks import Chunks

X = oa.L2(0, 1)
K = oa.integral(np.minimum, X)
x, c = oa.unknown(X), oa.unknown(oa.Euclidean(2))
GRID = np.linspace(0, 1, 21)


@pytest.fixture(autouse=True)
def no_gathering(monkeypatch):
    def refuse(self, *args, **options):
        pytest.fail(f"{self.what} were gathered")

    monkeypatch.setattr(Chunks, "__array__", refuse)


def readings(count):
    rng = np.random.default_rng(0)
    t = rng.random(count)
    return (
        t,
        t / 2 - t**3 / 2 + t**4 / 4 + rng.normal(0, 0.01, count),
        0.01 + rng.random(count) / 99,
    )


def equation(t, y):
    return oa.Eq(oa.evaluation(X, t) @ K @ x, y)


@pytest.mark.filterwarnings("ignore:Sending large graph")
def test_a_million_readings_on_two_workers():
    t, y, _ = readings(1_000_000)
    expected = oa.posterior(equation(t, y))
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None):
        found = oa.posterior(equation(da.from_array(t, 250_000), da.from_array(y, 400_000)))
    assert found.mean(GRID) == pytest.approx(expected.mean(GRID), abs=1e-9)
    assert found.std(GRID) == pytest.approx(expected.std(GRID), rel=1e-9)
    assert found.log_evidence == pytest.approx(expected.log_evidence, rel=1e-9)
    assert (abs(found.mean(GRID) - 3 * GRID * (1 - GRID)) < 4 * found.std(GRID)).all()


def with_columns(t, y, std):
    E = oa.evaluation(X, t)
    model = oa.multiplication(np.exp, E.codomain) @ E @ K @ x
    model += oa.columns([1, std**2], E.codomain) @ c
    return oa.solve(oa.Eq(model, y), oa.Tikhonov(1.0), backend=oa.Spectral(size=20))[x].x(GRID)


PRIOR = oa.Gaussian(np.sin, oa.covariance(oa.kernels.gaussian(0.3), X))
CALLS = {
    "a rule": lambda t, y, std: oa.solve(equation(t, y), tol=1e-2).x(GRID),
    "other data": lambda t, y, std: oa.norm(
        oa.solve(equation(t, y), oa.Tikhonov(1.0), tol=1e-2).with_data(2 * y).residual
    ),
    "columns": with_columns,
    "a matrix": lambda t, y, std: np.asarray(
        oa.solve(oa.Eq(oa.matrix(np.stack([t, std], axis=1)) @ c, y)).x
    ),
    "direct readings": lambda t, y, std: oa.posterior(
        oa.Eq(oa.evaluation(X, t) @ x, y), noise_std=oa.Relative(std)
    ).std(GRID),
    "a scheme": lambda t, y, std: oa.posterior(
        equation(t, y), PRIOR, noise_std=0.01, scheme=oa.Cutoff(1e-2)
    ).mean(GRID),
}


@pytest.mark.parametrize("name", CALLS)
def test_the_answer_is_that_in_memory(name):
    columns = readings(60_000)
    held = (da.from_array(own, 25_000 + 9 * i) for i, own in enumerate(columns))
    assert CALLS[name](*held) == pytest.approx(CALLS[name](*columns), rel=1e-7, abs=1e-9)


def test_kernel_sums_are_split_by_rows():
    t = np.random.default_rng(0).random((30_000, 2))
    rows = oa.Points(da.from_array(t, (10_000, 1)))
    sums = (oa.integral(oa.kernels.gaussian(1), oa.Points(t[:9]), rows) @ np.arange(9)).to_dask()
    assert sums.numblocks == (3,)
    exact = np.exp(-((t[:, None] - t[:9]) ** 2).sum(axis=2) / 2) @ np.arange(9)
    assert np.abs(sums.compute() - exact).max() < 1e-12


MODELS = {
    "density": lambda d: oa.models.density(d.x, bounds=None),
    "deconvolution": lambda d: oa.models.deconvolution(d.x, stats.norm(), bounds=None),
    "regression": lambda d: oa.models.regression(d.y, d.w),
    "categories": lambda d: oa.models.regression(d.y, d.group),
    "hazard": lambda d: oa.models.hazard(d.level, d.w > -1, bounds=None),
    "iv": lambda d: oa.models.iv(d.y, d.x, d[["w"]], d[["group"]]),
    "lucas": lambda d: oa.models.lucas(d.level, 0.95, 2),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_model_agrees_to_a_small_part_of_its_sd(name, monkeypatch):
    """Bins and bases come from a sample, which is here a fifth of the rows."""
    monkeypatch.setattr("opalg.chunks._SAMPLED_ROWS", 4000)
    rng = np.random.default_rng(0)
    (w, v, e), group = rng.normal(size=(3, 20_000)), rng.choice(list("abc"), 20_000)
    level = np.exp(scipy.signal.lfilter([0.1], [1, -0.5], e))
    y = np.sin(w + v) + v + e * np.exp(w / 4) + (group == "b")
    frame = pd.DataFrame({"w": w, "x": w + v, "y": y, "group": group, "level": level})
    at = None if name == "categories" else [0.9, 1, 1.1]
    fits = MODELS[name](frame), MODELS[name](dd.from_pandas(frame, npartitions=3))
    expected, found = (own.to_frame(at) for own in fits)
    assert (abs(found["mean"] - expected["mean"]) < 0.5 * expected["std"]).all()
    assert found["std"].tolist() == pytest.approx(expected["std"].tolist(), rel=0.15)
    assert "20,000" in repr(fits[1])


def correlated(t, y):
    drift = scipy.signal.lfilter([0.01], [1, -0.99], np.random.default_rng(1).normal(size=len(t)))
    blur = oa.evaluation(X, da.linspace(0, 1, len(t))) @ oa.integral(oa.kernels.gaussian(0.5), X)
    return oa.posterior(oa.Eq(blur @ x, drift))


MISTAKES = {
    "missing": (oa.DataError, lambda t, y: oa.solve(equation(t, da.where(t > 0.9, np.nan, y)))),
    "expected 30000": (oa.DataError, lambda t, y: equation(t, y[1:])),
    "outside": (oa.DataError, lambda t, y: equation(t + 1e-3, y)),
    "no weights": (oa.DataError, lambda t, y: oa.Points(t, y)),
    "all of them in Dask": (oa.DataError, lambda t, y: oa.models.regression(y.compute(), t)),
    "noise_cov": (oa.LimitError, lambda t, y: oa.posterior(equation(t, y), noise_cov=1.0)),
    "at once": (oa.LimitError, lambda t, y: oa.evaluate((oa.evaluation(X, t) @ K).H @ y)),
    "in memory": (oa.LimitError, lambda t, y: oa.svd(oa.evaluation(X, t) @ K, 2)),
    "correlated": (oa.DataError, correlated),
}


@pytest.mark.parametrize("words", MISTAKES)
def test_what_cannot_be_done_by_blocks_is_refused(words):
    kind, call = MISTAKES[words]
    with pytest.raises(kind, match=words):
        call(*(da.from_array(own, 15_000) for own in readings(30_000)[:2]))
