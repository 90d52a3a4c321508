import tracemalloc
from pathlib import Path

import hypothesis
import matplotlib
import numpy as np
import pandas as pd
import pytest

import opalg as oa

matplotlib.use("Agg")

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=400,
    database=None,
    deadline=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")
hypothesis.settings.register_profile(
    "thorough",
    hypothesis.settings.default,
    derandomize=False,
    max_examples=12_500,
    phases=[hypothesis.Phase.generate],
)

DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(params=["spectral", "quadrature"])
def backend(request):
    return request.param


@pytest.fixture(params=[None, "spectral", "quadrature", "kernel", "fourier", "splines"])
def any_backend(request):
    """Each backend, and the automatic choice."""
    return request.param


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Fourier serves only some problems, so a test of every backend passes over its refusal."""
    try:
        return (yield)
    except oa.PropertyError as error:
        if item.funcargs.get("any_backend") == "fourier" and "cannot serve" in str(error):
            pytest.skip(str(error))
        raise


@pytest.fixture
def peak_memory():
    """Gives the most bytes that have been allocated at once since the test began."""
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()


@pytest.fixture
def measured():
    """Reads a file of measured data in place. They are not part of the project."""

    def read(name):
        if not (DATA / name).exists():
            pytest.skip(f"{name} is not beside this checkout")
        return pd.read_csv(DATA / name)

    return read


@pytest.fixture(autouse=True)
def _same_draws_in_any_order(request):
    if rng := getattr(getattr(request, "module", None), "RNG", None):
        rng.bit_generator.state = np.random.default_rng(99).bit_generator.state
