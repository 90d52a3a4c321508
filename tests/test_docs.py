"""Every example in the docs runs, and passes a strict type check."""

import doctest
import inspect
import re
import runpy
import subprocess
import sys
from operator import attrgetter
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import opalg as oa

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCKS = {
    page.stem: re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S) for page in PAGES
}
CODE = {page: "\n".join(blocks) for page, blocks in BLOCKS.items() if blocks}  # they share names
PACKAGES = ("kernels", "models", "testing")
PUBLIC = [name for name in oa.__all__ if name not in PACKAGES]
PUBLIC += [f"{own}.{name}" for own in PACKAGES for name in getattr(oa, own).__all__]


@pytest.mark.parametrize("page", CODE)
def test_page(page, tmp_path):
    (script := tmp_path / "example.py").write_text(CODE[page], "utf-8")
    if "__main__" in CODE[page]:
        subprocess.run([sys.executable, script], check=True)
    else:
        exec(compile(CODE[page], script, "exec"), {"__name__": __name__})
    plt.close("all")


def test_the_pages_pass_mypy(tmp_path):
    for page, code in CODE.items():
        (tmp_path / f"page_{page}.py").write_text(code, "utf-8")
    command = [sys.executable, "-m", "mypy", "--strict", tmp_path]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout


@pytest.mark.parametrize("name", PUBLIC)
def test_public_name(name):
    assert f"::: opalg.{name}\n" in (ROOT / "docs" / "reference.md").read_text("utf-8")
    text = inspect.cleandoc(attrgetter(name)(oa).__doc__)
    examples = doctest.DocTestParser().get_doctest(text, {"np": np, "oa": oa}, name, None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    assert attempted > failed == 0


def test_growth_rate_of_co2(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = runpy.run_path(str(ROOT / "docs" / "examples" / "co2_growth.py"))
    assert found["in_1998"] == pytest.approx(2.75, abs=0.25)
    assert found["in_august"] == pytest.approx(-24, abs=2)
    assert plt.imread("co2_growth.png").std() > 0
