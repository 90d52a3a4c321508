"""Draw the manual's pictures: each is what the example just above it plots."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parents[1]
EXAMPLE = re.compile(r"```python\n(.*?)```\s*(?:!\[.*?\]\((.+?)\))?", re.DOTALL)

plt.rcParams |= {"figure.figsize": (7, 3.2), "axes.spines.top": False, "axes.spines.right": False}
for page in [DOCS.parent / "README.md", DOCS / "tutorial.md", DOCS / "gallery.md"]:
    names = {}
    for code, picture in EXAMPLE.findall(page.read_text("utf-8")):
        exec(code, names)
        if picture:
            plt.savefig(page.parent / picture, dpi=110, metadata={"Software": None})
        plt.close("all")
