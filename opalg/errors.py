"""The errors that opalg raises. Each message names the culprit and the remedy."""

from typing import Any


class OpalgError(Exception):
    """The base of every error that opalg raises."""


class SpaceError(OpalgError, ValueError):
    """A space is malformed, or two spaces that must agree do not."""


class DataError(OpalgError, ValueError):
    """Numbers, or a function that gives them, cannot be used as they are."""


class PropertyError(OpalgError, ValueError):
    """An operator lacks a property that was claimed for it, or that a call needs."""


class IllPosedError(OpalgError):
    """The problem has no stable answer as it is stated."""


class ConvergenceError(OpalgError):
    """The tolerance was not reached. `best` is the best result so far, if there is one."""

    def __init__(self, message: str, best: Any = None) -> None:
        super().__init__(message)
        self.best = best


class LimitError(OpalgError):
    """The request is past a stated limit of size."""
