"""The timed jobs, one to a module. Each contender goes from the problem's statement to the numbers.

A peer imports its library when it is called, so opalg's side runs with none of them installed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

MODULES = {
    "A": "parabola",
    "B": "eigenvalues",
    "C": "dense",
    "D": "readings",
    "E": "sums",
    "F": "instruments",
    "G": "image",
}


@dataclass(frozen=True)
class Peer:
    name: str
    call: Callable
    goal: float  # for its time over opalg's
    library: str = "numpy"  # imported before the clock starts, as opalg is
    tolerance: float | None = None  # where it cannot be held to that of the job
    slow: bool = False  # then it is called only once


@dataclass(frozen=True)
class Job:
    title: str
    ours: Callable
    error: Callable  # of what a contender returns
    tolerance: float
    peers: list[Peer]

    @property
    def contenders(self):
        return [Peer("opalg", self.ours, goal=1, library="opalg"), *self.peers]


def load(name):
    """The jobs of a letter, or the one of a name such as C2, by name."""
    jobs = import_module(f"jobs.{MODULES[name[0]]}").JOBS
    return {key: job for key, job in jobs.items() if key.startswith(name)}


def relative_error(values, exact):
    return float((abs(values - exact) ** 2).sum() / (abs(exact) ** 2).sum()) ** 0.5
