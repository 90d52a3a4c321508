"""A progress bar for work that turns out to be long."""

import threading
from collections.abc import Iterable
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")

_PATIENCE = 2.0  # seconds


def progress(steps: Iterable[T], label: str) -> Iterable[T]:
    """The same steps. After two seconds a bar shows them, on a terminal or in a notebook."""
    shown: Iterable[T] = _bar()(steps, label, delay=_PATIENCE, disable=None, leave=False)
    return shown


def counter(label: str) -> Any:
    """The same bar as a context, for steps that `update()` counts."""
    return progress(None, label)  # type: ignore[arg-type]


@cache
def _bar() -> Any:
    from tqdm.auto import tqdm

    # Its monitoring thread and its lock between processes would outlive the call.
    return type("Bar", (tqdm,), {"monitor_interval": 0, "_lock": threading.RLock()})
