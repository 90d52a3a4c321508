"""The simulations of the thesis, with fewer seeds than its table in the docs."""

import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

SCRIPT = runpy.run_path(str(Path(__file__).parents[1] / "docs" / "examples" / "thesis.py"))
SEEDS = {"2.10 parabola": 50, "2.10 classical Tikhonov": 20, "3.7 g-prior": 5, "2.10 regression": 6}


# The other price runs the same code, and its median needs the seeds of the table.
@pytest.mark.parametrize("section", [name for name in SCRIPT["SIMULATIONS"] if "0.5" not in name])
def test_medians_are_within_a_quarter(section):
    simulation, expected = SCRIPT["SIMULATIONS"][section]
    ax = plt.figure().add_subplot()
    found = SCRIPT["medians"](simulation, SEEDS.get(section, 12), ax)
    for (name, ours), theirs in zip(found.items(), expected, strict=True):
        if name == "default":  # it may do better
            assert ours < 1.25 * theirs
        else:
            assert ours == pytest.approx(theirs, rel=0.25, abs=0.01 * (theirs == 0)), name
    assert len(ax.lines) > 1
    plt.close("all")
