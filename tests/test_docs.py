"""Every example in the docs runs."""

import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
CODE = {
    page.name: re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S) for page in PAGES
}


@pytest.mark.parametrize("page", [page for page, code in CODE.items() if code])
def test_page(page):
    """The blocks of a page share their names."""
    exec("\n".join(CODE[page]), {"__name__": __name__})
    plt.close("all")


def test_growth_rate_of_co2(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = runpy.run_path(str(ROOT / "docs" / "examples" / "co2_growth.py"))
    assert found["in_1998"] == pytest.approx(2.75, abs=0.25)
    assert found["in_august"] == pytest.approx(-24, abs=2)
    assert plt.imread("co2_growth.png").std() > 0
