from pathlib import Path

import hypothesis
import matplotlib
import pandas as pd
import pytest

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
    phases=["generate"],
)

DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(params=["spectral", "quadrature"])
def backend(request):
    return request.param


@pytest.fixture
def measured():
    """Reads a file of measured data in place. They are not part of the project."""

    def read(name):
        if not (DATA / name).exists():
            pytest.skip(f"{name} is not beside this checkout")
        return pd.read_csv(DATA / name)

    return read
