"""What a user waits for beside the work itself: a first call, a small call, and other data."""

import re
import subprocess
import sys
import tempfile
import timeit
from itertools import cycle
from pathlib import Path

import numpy as np

import opalg as oa
from calls import dense, readings

DEPENDENCIES = "numpy, scipy.linalg, scipy.optimize, scipy.stats, pandas, matplotlib.pyplot"


def least(call):
    count, _ = timeit.Timer(call).autorange()
    return min(timeit.repeat(call, number=1, repeat=max(3 * count, 3)))


def first_example():
    """Seconds for the README's, in a new process that has no bytecode of opalg's."""
    readme = (Path(__file__).parents[1] / "README.md").read_text()
    example = re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1]
    with tempfile.TemporaryDirectory() as empty:
        script = (
            f"import sys, time, {DEPENDENCIES}; sys.pycache_prefix = {empty!r}\n"
            f"start = time.perf_counter()\n{example}\n"
            "print(time.perf_counter() - start, 'numba' in sys.modules)"
        )
        seconds, compiled = subprocess.check_output([sys.executable, "-c", script]).split()[-2:]
    return float(seconds), compiled == b"True"


def small_solve(rng):
    M, y = rng.normal(size=(20, 20)), rng.normal(size=20)

    def solve():
        equation = oa.Eq(oa.matrix(M) @ oa.unknown(oa.Euclidean(20)), y)
        return np.asarray(oa.solve(equation, oa.Tikhonov(0.01)).x)

    return least(solve)


def gain_from_with_data(equation, scheme):
    solution = oa.solve(equation(), scheme)
    others = cycle(np.asarray(solution.fitted + solution.residual * turn) for turn in (-1, 1))
    again = least(lambda: solution.with_data(next(others)))
    return least(lambda: oa.solve(equation(), scheme)) / again


PROBLEMS = {
    "50 readings": lambda: readings(50),
    "1,000 readings": lambda: readings(1000),
    "100,000 readings": lambda: readings(100_000),
    "a 20 × 20 matrix": dense(20),
    "a 300 × 300 matrix": dense(300),
    "a 2,000 × 2,000 matrix": dense(2000),
}

if __name__ == "__main__":
    seconds, compiled = first_example()
    print(f"The README's example: {seconds:.2f} s, {'with' if compiled else 'without'} numba")
    print(f"A 20 × 20 solve: {1000 * small_solve(np.random.default_rng(0)):.2f} ms\n")
    print("| Solving anew, over `.with_data` | α chosen | α given |\n|---|---|---|")
    for name, equation in PROBLEMS.items():
        gains = (gain_from_with_data(equation, own) for own in (oa.Tikhonov(), oa.Tikhonov(0.01)))
        print(f"| {name} | {' | '.join(f'{gain:.1f}×' for gain in gains)} |", flush=True)
