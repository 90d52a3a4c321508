"""Long native calls, such as NumPy's dense linear algebra, in a form that Ctrl-C can interrupt.

Python hears no signal until LAPACK returns, which may take a minute. So a large call runs in a
thread. If the wait for it is interrupted, it runs out by itself, and its result is dropped.
"""

import atexit
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

Routine = TypeVar("Routine", bound=Callable[..., Any])

_LARGE = 1 << 19  # entries; a factorization of fewer takes under a second


def wrapped(routine: Routine) -> Routine:
    """For a routine whose first argument is a matrix, and which releases the GIL."""

    @wraps(routine)
    def call(matrix: Any, /, *arguments: Any, **options: Any) -> Any:
        if matrix.size < _LARGE:
            return routine(matrix, *arguments, **options)
        outcome: Future[Any] = Future()

        def work() -> None:
            try:
                outcome.set_result(routine(matrix, *arguments, **options))
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=work, name=__name__, daemon=True).start()
        return outcome.result()

    return cast(Routine, call)


@atexit.register
def _wait_for_dropped_calls() -> None:
    """An ordinary exit frees the buffers of BLAS under them. An exit by Ctrl-C frees nothing."""
    if hasattr(sys, "ps1") or not isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
        for thread in threading.enumerate():
            if thread.name == __name__:
                thread.join()


def in_threads(task: Callable[[slice], None], parts: Iterable[slice], threads: int) -> None:
    """Do the task for each part. Ctrl-C drops the parts that have not begun."""
    # Python's threads, unlike numba's own pool, survive a fork and concurrent callers.
    pool = ThreadPoolExecutor(threads)
    try:
        list(pool.map(task, parts))
    finally:
        pool.shutdown(cancel_futures=True)


@wrapped
def multi_dot(*matrices: Any) -> Any:
    return np.linalg.multi_dot(matrices)


cholesky = wrapped(np.linalg.cholesky)
eig = wrapped(np.linalg.eig)
eigh = wrapped(np.linalg.eigh)
eigvalsh = wrapped(np.linalg.eigvalsh)
matmul = wrapped(np.linalg.matmul)
matrix_power = wrapped(np.linalg.matrix_power)
qr = wrapped(np.linalg.qr)
solve = wrapped(np.linalg.solve)
svd = wrapped(np.linalg.svd)
svdvals = wrapped(np.linalg.svdvals)
