"""The wheel, built from the sdist and installed by itself, away from the checkout."""

import os
import re
import subprocess
import sys
import tarfile
import venv
from pathlib import Path

from hatchling.builders.sdist import SdistBuilder
from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]
CHECKS = """
import pathlib, sys
assert oa.__file__.startswith(sys.prefix) and "numba" not in sys.modules
assert pathlib.Path(oa.__file__).with_name("py.typed").exists()
for name in ("spectral", "quadrature", "kernel", "fourier", "splines"):
    assert abs(oa.norm(oa.volterra(1, oa.L2(0, 1)), backend=name) - 2 / np.pi) < 1e-9
cloud = oa.Points(np.sqrt(np.arange(4000)))
assert np.isclose((oa.integral(np.multiply, cloud) @ cloud.t)[1], 3999 * 2000)
assert "numba" in sys.modules
"""


def test_it_runs_the_first_example_and_writes_nothing_beside_itself(tmp_path):
    (sdist,) = SdistBuilder(str(ROOT)).build(directory=str(tmp_path))
    with tarfile.open(sdist) as archive:
        archive.extractall(tmp_path / "source", filter="data")
    (source,) = (tmp_path / "source").iterdir()
    (wheel,) = WheelBuilder(str(source)).build(directory=str(tmp_path), versions=["standard"])

    venv.create(home := tmp_path / "home", symlinks=True)
    python = home / "bin" / "python"
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-compile"]
    subprocess.run([*pip, wheel], check=True)

    before = set(home.glob("lib/*/site-packages/opalg*/**/*"))
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)[1]
    # The superuser may write anywhere, so it is shown that nothing was written.
    environment = os.environ | {"MPLBACKEND": "Agg", "HOME": os.devnull}
    subprocess.run([python, "-IBc", example + CHECKS], cwd=tmp_path, env=environment, check=True)
    assert set(home.glob("lib/*/site-packages/opalg*/**/*")) == before
