"""Time every public call at a small size, a usual one and ten times that, with its peak memory.

A call fails if ten times the size costs more than its order allows. Logarithms, caches and the
steps of refinement get a factor of 2.5.
"""

import argparse
import sys
import time
import tracemalloc

from calls import CALLS

LEEWAY = 2.5


def seconds(call):
    """The least of as many calls as fit in half a second. The first may have to compile."""
    times = []
    while len(times) < 2 - (sum(times) > 5) or sum(times) < 0.5:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def megabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return peak


def measure(name, own):
    """Print its row, and give whether it keeps to its orders."""
    calls = [own.make(size) for size in (own.small, own.usual, 10 * own.usual)]
    times, peaks = [seconds(call) for call in calls], [megabytes(call) for call in calls[1:]]
    slower, larger = times[2] / times[1], peaks[1] / max(peaks[0], 1)
    keeps = slower <= LEEWAY * 10**own.time and larger <= LEEWAY * 10**own.memory
    cells = [
        name,
        f"{own.small:,}, {own.usual:,}, {10 * own.usual:,} {own.size}",
        ", ".join(f"{1000 * each:,.0f}" for each in times),
        ", ".join(f"{each:,.0f}" for each in peaks),
        f"{slower:.1f}× of {10**own.time:.0f}",
        f"{larger:.1f}× of {10**own.memory:.0f}" + ("" if keeps else " **fails**"),
    ]
    print("|", " | ".join(cells), "|", flush=True)
    return keeps


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""], help="run the calls that have any")
    words = parser.parse_args().words
    print(
        "| Call | Sizes | ms | Peak MB | Growth in time | In memory |", "|---" * 6 + "|", sep="\n"
    )
    chosen = {name: own for name, own in CALLS.items() if any(word in name for word in words)}
    sys.exit(not all(list(map(measure, chosen, chosen.values()))))


if __name__ == "__main__":
    main()
