"""NumPy's dense linear algebra, in a form that Ctrl-C can interrupt.

Python hears no signal until LAPACK returns, which may take a minute. So a large call runs in a
thread. If the wait for it is interrupted, it runs out by itself, and its result is dropped.
"""

from collections.abc import Callable
from concurrent.futures import Future
from functools import wraps
from threading import Thread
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

        Thread(target=work, daemon=True).start()  # a pool's thread would hold up the exit
        return outcome.result()

    return cast(Routine, call)


cholesky = wrapped(np.linalg.cholesky)
eig = wrapped(np.linalg.eig)
eigh = wrapped(np.linalg.eigh)
eigvalsh = wrapped(np.linalg.eigvalsh)
matmul = wrapped(np.linalg.matmul)
matrix_power = wrapped(np.linalg.matrix_power)
qr = wrapped(np.linalg.qr)
slogdet = wrapped(np.linalg.slogdet)
solve = wrapped(np.linalg.solve)
svd = wrapped(np.linalg.svd)
svdvals = wrapped(np.linalg.svdvals)
