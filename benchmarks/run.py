"""Time the jobs beside their baselines, and print the ratios as a table.

Usage: python benchmarks/run.py [--threads N] [JOB ...]
"""

import argparse
import os
import platform
import subprocess
import sys
import time


def best_times(contenders, seconds=3.0):
    """The least time of each. They take turns, so that a busy moment hurts both alike."""
    times = [[] for _ in contenders]
    deadline = time.perf_counter() + seconds
    while len(times[0]) < 3 or time.perf_counter() < deadline:
        for record, contender in zip(times, contenders, strict=True):
            start = time.perf_counter()
            contender()
            record.append(time.perf_counter() - start)
    return [min(record) for record in times]


def first_call(name, side):
    """Seconds for one call in a fresh process, after the imports of the script."""
    script = (
        "import time, jobs; start = time.perf_counter();"
        f"jobs.JOBS[{name!r}].{side}(); print(time.perf_counter() - start)"
    )
    return float(subprocess.check_output([sys.executable, "-c", script], cwd=sys.path[0]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", default="1", help="for BLAS and numba alike")
    parser.add_argument("jobs", nargs="*")
    arguments = parser.parse_args()
    for library in ("OPENBLAS", "OMP", "MKL", "NUMBA"):
        os.environ[f"{library}_NUM_THREADS"] = arguments.threads

    # These read the number of threads when they are imported.
    import llvmlite.binding as llvm

    from jobs import JOBS

    features = llvm.get_host_cpu_features()
    vectors = [name for name in ("avx512f", "avx2", "fma", "neon") if features.get(name)]
    cpu = f"{platform.machine()} {llvm.get_host_cpu_name()} ({', '.join(vectors)})"
    print(f"{cpu}, {arguments.threads} thread(s)\n")
    print("| Job | Baseline | Error: opalg, baseline | opalg | Speed-up | On the first call |")
    print("|---|---|---|---|---|---|")
    for name in arguments.jobs or JOBS:
        job = JOBS[name]
        errors = job.error(job.ours()), job.error(job.baseline())
        if errors[0] > job.goal:
            sys.exit(f"job {name} is wrong: its error is {errors[0]:.1e}")
        ours, baseline = best_times([job.ours, job.baseline])
        first = first_call(name, "baseline") / first_call(name, "ours")
        print(
            f"| {name}: {job.title} | {job.method} | {errors[0]:.0e}, {errors[1]:.0e} "
            f"| {1000 * ours:.0f} ms | {baseline / ours:.1f}× | {first:.1f}× |"
        )


if __name__ == "__main__":
    main()
