"""A posterior from generated readings on two worker processes, and each process's peak memory.

Usage: python benchmarks/cluster.py [READINGS]
"""

import re
import sys
import time
from pathlib import Path

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import opalg as oa


def peak_megabytes():
    """Unlike `ru_maxrss`, Linux's high-water mark is not inherited from the parent."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def main(count):
    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster:
        client, rng, start = Client(cluster), da.random.default_rng(0), time.perf_counter()
        t = rng.random(count, chunks=1_000_000)
        y = t / 2 - t**3 / 2 + t**4 / 4 + rng.normal(0, 0.1, count, chunks=1_000_000)
        X = oa.L2(0, 1)
        K = oa.evaluation(X, t) @ oa.integral(np.minimum, X)
        post = oa.posterior(oa.Eq(K @ oa.unknown(X), y))
        grid = np.linspace(0.05, 0.95, 19)
        gaps = (post.mean(grid) - 3 * grid * (1 - grid)) / post.std(grid)
        peaks = [peak_megabytes(), *client.run(peak_megabytes).values()]
        client.close()
    print(f"{count:,} readings: {time.perf_counter() - start:.0f} s")
    print(f"noise_std {post.noise_std:.5f} for 0.1; the truth is within {abs(gaps).max():.1f} sd")
    print("Peak MB of the client and the workers:", ", ".join(f"{peak:.0f}" for peak in peaks))


if __name__ == "__main__":
    main(int(float(sys.argv[1])) if sys.argv[1:] else 100_000_000)
