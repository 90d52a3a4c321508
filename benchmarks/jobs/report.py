"""The table and the figure of the timings."""

import platform
from importlib import metadata
from typing import NamedTuple

LIBRARIES = (
    *("numpy", "scipy", "numba", "chebfun", "pygeoinf", "pykeops", "pylops", "pynpiv"),
    *("pytikhonov", "regpy", "scikit-image", "scikit-learn"),
)
HEADING = (
    "| Job | Contender | Error | Warm | First call | Ratio | Ratio on the first call | Goal |\n"
    "|---|---|--:|--:|--:|--:|--:|---|"
)
MET, MISSED = "#1a6faf", "#d1600f"


class Timing(NamedTuple):
    name: str
    goal: float
    error: float
    warm: float
    first: float | None  # None where one call stands for both

    def ratios(self, ours):
        return self.warm / ours.warm, (self.first or self.warm) / ours.first

    def meets_goal(self, ours):
        return self.ratios(ours)[0] >= self.goal


def setting(threads):
    """The processor with its instruction set, the threads, and the versions."""
    import llvmlite.binding as llvm

    features = llvm.get_host_cpu_features()
    vectors = [name for name in ("avx512f", "avx2", "fma", "neon") if features.get(name)]
    installed = {own.name.lower(): own.version for own in metadata.distributions()}
    versions = [f"{name} {installed[name]}" for name in LIBRARIES if name in installed]
    return (
        f"{platform.machine()} {llvm.get_host_cpu_name()} ({', '.join(vectors)}), "
        f"{threads} thread(s). Python {platform.python_version()}, {', '.join(versions)}."
    )


def digits(number):
    return f"{number:,.0f}" if number >= 10 else f"{number:#.2g}"


def rows(title, ours, *peers):
    def cells(own):
        first = f"{digits(1000 * own.first)} ms" if own.first else "timed once"
        return f"{own.name} | {own.error:.1e} | {digits(1000 * own.warm)} ms | {first}"

    yield f"| {title} | {cells(ours)} | | | |"
    for peer in peers:
        warm, first = map(digits, peer.ratios(ours))
        verdict = "met" if peer.meets_goal(ours) else "**missed**"
        yield f"| | {cells(peer)} | {warm}× | {first}× | {peer.goal}×, {verdict} |"


def draw(results, path):
    """A row of dots for each peer, under the title of its job."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    figure = Figure((8, 1 + 0.19 * sum(map(len, results.values()))), layout="constrained")
    ax, labels = figure.subplots(), []
    for title, (ours, *peers) in results.items():
        ax.axhline(len(labels) - 0.5, color="0.85", linewidth=0.6)
        labels.append(title)
        for peer in peers:
            (warm, first), row = peer.ratios(ours), len(labels)
            color = MET if peer.meets_goal(ours) else MISSED
            ax.plot([1, warm], [row, row], color=color, linewidth=1)
            ax.plot(first, row, "o", color=color, markerfacecolor="white", markersize=4)
            ax.plot(warm, row, "o", color=color)
            ax.plot(peer.goal, row, "|", color="black", markersize=9)
            ax.text(
                1.01,
                row,
                f"{digits(warm)}×",
                transform=ax.get_yaxis_transform(),
                va="center",
                size=9,
            )
            labels.append(peer.name)
    ax.axvline(1, color="0.5", linewidth=0.8, zorder=0)
    ax.set(xscale="log", xlabel="The peer's time over opalg's", ylim=(len(labels) - 0.4, -0.5))
    ax.xaxis.set_major_formatter("{x:g}×")
    ax.set_yticks(range(len(labels)), labels, size=9)
    ax.tick_params(axis="y", length=0)
    ax.spines[["left", "right", "top"]].set_visible(False)
    for label in ax.get_yticklabels():
        label.set_weight("bold" if label.get_text() in results else "normal")
    key = {
        "goal met": {"marker": "o", "color": MET},
        "goal missed": {"marker": "o", "color": MISSED},
        "first call": {"marker": "o", "color": "0.4", "markerfacecolor": "white", "markersize": 4},
        "goal": {"marker": "|", "color": "black", "markersize": 9},
    }
    handles = [Line2D([], [], linestyle="", **style) for style in key.values()]
    figure.legend(handles, list(key), loc="outside upper right", ncols=4, frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "opalg"}):
        figure.savefig(path, metadata={"Date": None})
