"""Time the jobs beside their peers, and print the ratios as a table."""

import argparse
import multiprocessing
import os
import platform
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module, metadata
from typing import NamedTuple

LIBRARIES = "numpy scipy numba chebfun pygeoinf pykeops pylops pynpiv pytikhonov regpy"
LIBRARIES += " scikit-image scikit-learn"
HEADING = "| Job | Contender | Error | Warm | First call | Ratio, warm | Ratio, first call | Goal |"


class Timing(NamedTuple):
    error: float
    warm: float
    first: float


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


def first_call(name, index):
    from jobs import load

    contender = load(name)[name].contenders[index]
    import_module(contender.library)
    return timed(contender.call)[1]


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure(name, job, contenders):
    """A timing for each contender. One that is not accurate enough ends the run."""
    found = []
    for own in contenders:
        import_module(own.library)
        values, seconds = timed(own.call)
        error = job.error(values)
        if not error <= (own.tolerance or job.tolerance):
            sys.exit(f"{own.name} is wrong on job {name}: its error is {error:.1e}")
        found.append(Timing(error, seconds, seconds))
    quick = {index: own.call for index, own in enumerate(contenders) if not own.slow}
    for index, warm in least_times(quick).items():
        found[index] = Timing(found[index].error, warm, in_fresh_process(first_call, name, index))
    return found


def machine(threads):
    import llvmlite.binding as llvm

    features = llvm.get_host_cpu_features()
    vectors = [name for name in ("avx512f", "avx2", "fma", "neon") if features.get(name)]
    cpu = f"{platform.machine()} {llvm.get_host_cpu_name()} ({', '.join(vectors)})"
    return f"{cpu}, {threads} thread{'s' * (threads > 1)}"


def versions():
    installed = {own.name.lower(): own.version for own in metadata.distributions()}
    listed = [f"{name} {installed[name]}" for name in LIBRARIES.split() if name in installed]
    return ", ".join([f"Python {platform.python_version()}", *listed])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default="ABCDEFG", help="such as A, C or C2")
    parser.add_argument("--threads", type=int, default=1, help="for BLAS, OpenMP and numba alike")
    parser.add_argument("--alone", action="store_true", help="time opalg with no peers")
    given = parser.parse_args()
    for library in ("OPENBLAS", "OMP", "MKL", "NUMBA"):
        os.environ[f"{library}_NUM_THREADS"] = str(given.threads)

    # NumPy reads the number of threads when it is imported.
    from jobs import load

    print(machine(given.threads), versions(), sep="\n\n", end="\n\n")
    for letter in given.jobs:
        for name, job in load(letter).items():
            print(name, measure(name, job, job.contenders[:1]))


if __name__ == "__main__":
    main()
