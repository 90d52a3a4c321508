"""Choose scalar symbols by the evidence."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import scipy

from opalg.algebra.captured import with_values
from opalg.algebra.expression import Displayed
from opalg.algebra.scalars import is_symbolic
from opalg.arrays import Array, as_real
from opalg.bayes.priors import Prior
from opalg.bayes.result import Posterior
from opalg.discrete.noise import Relative
from opalg.errors import ConvergenceError, DataError, IllPosedError
from opalg.progress import counter

_SCAN = 9  # tries for each symbol, before the best of them is improved
_PRECISION = 1e-4  # of the range
_FLAT = 1e-7


@dataclass(frozen=True)
class _Range:
    """One that spans more than a factor of ten is searched in the logarithm."""

    symbol: Any
    low: float
    high: float

    def at(self, share: float) -> float:
        if self.high > 10 * self.low > 0:
            return float(self.low * (self.high / self.low) ** share)
        return float(self.low + (self.high - self.low) * share)


def bound(argument: Any, values: Mapping[Any, float]) -> Any:
    """An argument of `posterior`, with these values for its symbols."""
    if isinstance(argument, Displayed):
        return argument.subs(values)
    if isinstance(argument, Mapping):
        return {key: bound(own, values) for key, own in argument.items()}
    if isinstance(argument, list | tuple):
        return [bound(own, values) for own in argument]
    if isinstance(argument, Prior | Relative):
        parts: Any = argument
        return replace(
            parts, **{f.name: bound(getattr(parts, f.name), values) for f in fields(parts)}
        )
    return with_values(argument, values)


def likeliest(fit: Any, posterior_at: Callable[[dict[Any, float]], Posterior]) -> Posterior:
    """The posterior at those values, within the ranges of `fit`, of greatest evidence."""
    ranges = _ranges(fit)
    with counter("fit") as bar:
        search = _Search(ranges, posterior_at, bar.update)
        (search.along_a_line if len(ranges) == 1 else search.in_a_box)()
    if search.best is None:
        raise search.failure
    shares, best = search.best
    found = {own.symbol: own.at(share) for own, share in zip(ranges, shares, strict=True)}
    best = replace(
        best, parameters=Parameters(best.parameters | {s.name: v for s, v in found.items()})
    )
    finite = [value for value in search.deviances if np.isfinite(value)]
    if np.ptp(finite) < _FLAT:
        raise DataError(
            f"the evidence does not depend on {', '.join(map(str, found))}; leave out fit"
        )
    for own, share in zip(ranges, shares, strict=True):
        if min(share, 1 - share) < 5 * _PRECISION:
            raise ConvergenceError(
                f"the evidence is greatest at the end of the range of {own.symbol}, "
                f"{own.at(round(share)):g}; widen the range, or give that value. "
                "The posterior there is in .best",
                best,
            )
    return best


class Parameters(dict[Any, float]):
    """Fitted numbers by name. A symbol stands for its name."""

    def __missing__(self, key: Any) -> float:
        if not is_symbolic(key):
            raise KeyError(key)
        return self[str(key)]


class _Search:
    """Over the unit cube. Values at which there is no posterior have no evidence."""

    def __init__(
        self,
        ranges: Sequence[_Range],
        posterior_at: Callable[[dict[Any, float]], Posterior],
        tick: Callable[[], object],
    ) -> None:
        self.ranges, self.posterior_at, self.tick = ranges, posterior_at, tick
        self.best: tuple[Array, Posterior] | None = None
        self.deviances: list[float] = []
        self.failure: Exception = ConvergenceError(
            "no value in the ranges of fit gives a posterior"
        )

    def deviance(self, shares: Any) -> float:
        shares = np.array(shares, ndmin=1)
        self.tick()
        try:
            found = self.posterior_at(
                {r.symbol: r.at(s) for r, s in zip(self.ranges, shares, strict=True)}
            )
        except (ConvergenceError, IllPosedError) as error:
            self.failure = error
            return np.inf
        if self.best is None or found.log_evidence > self.best[1].log_evidence:
            self.best = shares, found
        self.deviances.append(-2 * found.log_evidence)
        return self.deviances[-1]

    def along_a_line(self) -> None:
        grid, step = np.linspace(0, 1, _SCAN, retstep=True)
        best = grid[np.argmin([self.deviance(share) for share in grid])]
        if self.best is not None:
            around = max(best - step, 0), min(best + step, 1)
            with np.errstate(invalid="ignore"):  # a parabola through infinity is passed over
                scipy.optimize.minimize_scalar(
                    self.deviance, bounds=around, options={"xatol": _PRECISION}
                )

    def in_a_box(self) -> None:
        count = len(self.ranges)
        for shares in scipy.stats.qmc.Halton(count, scramble=False).random(_SCAN * count + 1)[1:]:
            self.deviance(shares)
        if self.best is not None:
            scipy.optimize.minimize(
                self.deviance,
                self.best[0],
                method="COBYQA",
                bounds=[(0, 1)] * count,
                options={"initial_tr_radius": 0.1, "final_tr_radius": _PRECISION},
            )


def _ranges(fit: Any) -> list[_Range]:
    if not isinstance(fit, Mapping) or not all(is_symbolic(key) and key.is_Symbol for key in fit):
        raise DataError("fit must be a dict from scalars to ranges, as in {scalar('g'): (1, 1e6)}")
    ranges = []
    for symbol, ends in fit.items():
        if np.shape(ends) != (2,):
            raise DataError(f"the range of {symbol} must be a pair (low, high), not {ends!r:.40}")
        low, high = (as_real(end, f"each end of the range of {symbol}") for end in ends)
        if not low < high:
            raise DataError(f"the range of {symbol} is empty; it needs low < high")
        ranges.append(_Range(symbol, low, high))
    return ranges
