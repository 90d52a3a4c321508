"""A progress bar for work that turns out to be long."""

import operator
import threading
import time
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")

_PATIENCE = 2.0  # seconds


def progress(steps: Iterable[T], label: str) -> Iterator[T]:
    """The same steps. After two seconds a bar shows them, on a terminal or in a notebook."""
    deadline, rest = time.monotonic() + _PATIENCE, iter(steps)
    for done, step in enumerate(rest, 1):
        yield step
        if time.monotonic() > deadline:  # making a bar takes longer than a small problem does
            total = operator.length_hint(steps) or None
            yield from _bar()(rest, label, total, initial=done, disable=None, leave=False)


def counter(label: str) -> Any:
    """The same bar as a context, for steps that `update()` counts."""
    return _bar()(None, label, delay=_PATIENCE, disable=None, leave=False)


@cache
def _bar() -> Any:
    from tqdm.auto import tqdm

    # Its monitoring thread and its lock between processes would outlive the call.
    return type("Bar", (tqdm,), {"monitor_interval": 0, "_lock": threading.RLock()})
