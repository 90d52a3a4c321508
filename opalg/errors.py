"""The errors that opalg raises. Each message names the culprit and the remedy."""

from typing import Any


class OpalgError(Exception):
    """The base of every error that opalg raises.

    Examples:
        >>> try:
        ...     oa.Euclidean(0)
        ... except oa.OpalgError as error:
        ...     print(error)
        the size of a Euclidean space must be a whole number, at least 1, not 0
    """


class SpaceError(OpalgError, ValueError):
    """A space is malformed, or two spaces that must agree do not.

    Examples:
        >>> oa.L2(1, 0)
        Traceback (most recent call last):
        opalg.errors.SpaceError: ...
    """


class DataError(OpalgError, ValueError):
    """Numbers, or a function that gives them, cannot be used as they are.

    Examples:
        >>> oa.Points([1, np.nan])
        Traceback (most recent call last):
        opalg.errors.DataError: ...
    """


class PropertyError(OpalgError, ValueError):
    """An operator lacks a property that was claimed for it, or that a call needs.

    Examples:
        >>> oa.trace(oa.identity(oa.L2(0, 1)))
        Traceback (most recent call last):
        opalg.errors.PropertyError: ...
    """


class IllPosedError(OpalgError):
    """The problem has no stable answer as it is stated.

    Examples:
        >>> oa.norm(oa.volterra(1, oa.L2(0, 1)).inv @ 1)
        Traceback (most recent call last):
        opalg.errors.IllPosedError: ...
    """


class ConvergenceError(OpalgError):
    """The tolerance was not reached. `best` is the best result so far, if there is one.

    Examples:
        >>> oa.norm(oa.L2(0, 1).vector(lambda s: 1 / s))
        Traceback (most recent call last):
        opalg.errors.ConvergenceError: ...
    """

    def __init__(self, message: str, best: Any = None) -> None:
        super().__init__(message)
        self.best = best


class LimitError(OpalgError):
    """The request is past a stated limit of size.

    Examples:
        >>> oa.Spectral(size=10**9)
        Traceback (most recent call last):
        opalg.errors.LimitError: ...
    """
