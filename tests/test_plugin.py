"""The backend of the docs, built and installed as a package of its own."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

EXAMPLE = Path(__file__).parents[1] / "docs" / "examples" / "legendre_backend"
ITS_TESTS = """
import opalg as oa
from opalg.testing import BackendContract

class TestLegendre(BackendContract):
    backend = "legendre"

def test_it_is_found_by_name():
    assert oa.Legendre.__module__ == "legendre_backend"
"""


def test_it_is_found_by_its_entry_point_and_passes_the_contract(tmp_path):
    assert len((EXAMPLE / "legendre_backend.py").read_text("utf-8").splitlines()) < 60
    (wheel,) = WheelBuilder(str(EXAMPLE)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    (tmp_path / "test_legendre.py").write_text(ITS_TESTS)
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "test_legendre.py"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout
