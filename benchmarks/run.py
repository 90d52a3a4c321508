"""Time the jobs beside their peers, and print the ratios as a table.

A ratio is the peer's time over opalg's. Accuracy is checked before any time counts.
"""

import argparse
import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path

from jobs import MODULES, load
from jobs.report import HEADING, Timing, draw, rows, setting


def timed(call):
    start = time.perf_counter()
    values = call()
    return values, time.perf_counter() - start


def least_times(calls, seconds=3.0):
    """They take turns, so that a busy moment hurts all alike."""
    rounds, deadline = [], time.perf_counter() + seconds
    while len(rounds) < 3 or time.perf_counter() < deadline:
        rounds.append({key: timed(call)[1] for key, call in calls.items()})
    return {key: min(times[key] for times in rounds) for key in calls}


def first_call(name, contender):
    (own,) = (own for own in load(name)[name].contenders if own.name == contender)
    import_module(own.library)
    return timed(own.call)[1]


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure(name, job, alone):
    """A timing for each contender that is installed. One that is wrong ends the run."""
    found, quick = {}, {}
    for own in job.contenders[: 1 if alone else None]:
        try:
            import_module(own.library)
            values, seconds = timed(own.call)
        except ModuleNotFoundError as missing:
            if not found:  # opalg comes first, and cannot be left out
                raise
            print(f"{name}: {own.name} is left out: {missing}", file=sys.stderr)
            continue
        error = job.error(values)
        if not error <= (own.tolerance or job.tolerance):
            sys.exit(f"{name}: {own.name} is wrong, with an error of {error:.1e}")
        found[own.name] = Timing(own.name, own.goal, error, seconds, None)
        if not own.slow:
            quick[own.name] = own.call
    for own, warm in least_times(quick).items():
        found[own] = found[own]._replace(warm=warm, first=in_fresh_process(first_call, name, own))
    return list(found.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(MODULES), help="such as A, C or C2")
    parser.add_argument("--threads", type=int, default=1, help="for BLAS, OpenMP and numba alike")
    parser.add_argument("--alone", action="store_true", help="time opalg with no peers")
    parser.add_argument("--figure", type=Path, help="a file in which to draw the ratios")
    given = parser.parse_args()
    # These are read on import, and nothing imports NumPy until a job is loaded.
    for library in ("OPENBLAS", "OMP", "MKL", "NUMBA"):
        os.environ[f"{library}_NUM_THREADS"] = str(given.threads)
    os.environ["PYKEOPS_VERBOSE"] = os.environ["KEOPS_VERBOSE"] = "0"

    jobs = {}
    for name in given.jobs:
        if name[:1] not in MODULES or not load(name):
            parser.error(f"there is no job {name}; choose among {', '.join(MODULES)}")
        jobs |= load(name)
    print(setting(given.threads), HEADING, sep="\n\n")
    results = {}
    for name, job in jobs.items():
        title = f"{name}: {job.title}"
        results[title] = measure(name, job, given.alone)
        print(*rows(title, *results[title]), sep="\n", flush=True)
    if given.figure:
        draw(results, given.figure)


if __name__ == "__main__":
    main()
