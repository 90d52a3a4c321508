"""Choose scalar symbols by the evidence."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
import scipy

from opalg.algebra.captured import with_values
from opalg.algebra.expression import Displayed
from opalg.algebra.scalars import is_symbolic
from opalg.arrays import as_pair, as_real
from opalg.bayes.priors import Prior
from opalg.bayes.result import Posterior
from opalg.discrete.noise import Relative
from opalg.errors import ConvergenceError, DataError, IllPosedError
from opalg.progress import counter

_SCAN = 9  # tries for each symbol, before the best of them is improved
_PRECISION = 1e-4  # of the range
_FLAT, _RIPPLE = 1e-7, 1.0  # in −2 log evidence
_MOST_HALVINGS = 5
_SIZES = (100, 500, None)
_SAME = 0.01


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


def likeliest(
    fit: Any, posterior_at: Callable[[dict[Any, float], int | None], Posterior]
) -> Posterior:
    """The posterior at those values, within the ranges of `fit`, of greatest evidence.

    Wrong values can make the unknown wild, and its basis huge. So the search keeps to small bases,
    and is repeated in larger ones only if the winner's evidence turns out to need them.
    """
    ranges = _ranges(fit)
    with counter("fit") as bar:
        for most_size in _SIZES:
            search = _Search(ranges, posterior_at, most_size, bar.update)
            shares, evidence = search.run()
            best = posterior_at(found := search.values(shares), None)
            if abs(best.log_evidence - evidence) < _SAME * max(search.depth, 100):
                break
    named = {symbol.name: value for symbol, value in found.items()}
    best = replace(best, parameters=Parameters(best.parameters | named))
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


@dataclass
class _Search:
    """Over the unit cube. Values at which there is no posterior have no evidence."""

    ranges: Sequence[_Range]
    posterior_at: Callable[[dict[Any, float], int | None], Posterior]
    most_size: int | None
    tick: Callable[[], object]
    tried: dict[tuple[float, ...], float] = field(default_factory=dict)
    failure: Exception | None = None

    def run(self) -> tuple[tuple[float, ...], float]:
        """The best point, and its log evidence."""
        count = len(self.ranges)
        if count == 1:
            starts = np.linspace(0, 1, _SCAN)
        else:
            starts = scipy.stats.qmc.Halton(count, scramble=False).random(_SCAN * count + 1)[1:]
        if np.isinf([*map(self.deviance, starts)]).all():
            assert self.failure is not None
            raise self.failure
        if self.depth < _FLAT:
            names = ", ".join(str(own.symbol) for own in self.ranges)
            raise DataError(f"the evidence does not depend on {names}; leave out fit")
        if count == 1:
            self._along_a_line()
        else:
            radii = {"initial_tr_radius": 0.1, "final_tr_radius": _PRECISION}
            box = [(0, 1)] * count
            minimize: Any = scipy.optimize.minimize  # its stubs lack this method's options
            minimize(self.deviance, np.array(self.best), method="COBYQA", bounds=box, options=radii)
        return self.best, -self.tried[self.best] / 2

    @property
    def best(self) -> tuple[float, ...]:
        return min(self.tried, key=self.tried.__getitem__)

    @property
    def depth(self) -> float:
        """How much better the best is than a typical try."""
        finite = [value for value in self.tried.values() if np.isfinite(value)]
        return float(np.mean(finite) - min(finite)) if len(finite) > 1 else np.inf

    def values(self, shares: Sequence[float]) -> dict[Any, float]:
        return {own.symbol: own.at(share) for own, share in zip(self.ranges, shares, strict=True)}

    def deviance(self, shares: Any) -> float:
        point = tuple(np.clip(np.ravel(shares), 0, 1).tolist())
        if point not in self.tried:
            self.tick()
            try:
                found = self.posterior_at(self.values(point), self.most_size)
                self.tried[point] = -2 * found.log_evidence
            except (ConvergenceError, IllPosedError) as error:
                self.tried[point], self.failure = np.inf, error
        return self.tried[point]

    def _along_a_line(self) -> None:
        """Halve the scan's step around the best until it is plainly one bowl, then descend."""
        step = 1 / (_SCAN - 1)
        for _ in range(_MOST_HALVINGS):
            step /= 2
            near = self.best[0] + step * np.arange(-3, 4)
            values = [self.deviance(share) for share in near[(near >= 0) & (near <= 1)]]
            if np.isfinite(values).all() and (np.diff(values, 2) > -_RIPPLE).all():
                break
        around = max(self.best[0] - step, 0), min(self.best[0] + step, 1)
        with np.errstate(invalid="ignore"):  # a parabola through infinity is passed over
            scipy.optimize.minimize_scalar(
                self.deviance, None, around, options={"xatol": _PRECISION}
            )


def _ranges(fit: Any) -> list[_Range]:
    if not isinstance(fit, Mapping) or not all(is_symbolic(key) and key.is_Symbol for key in fit):
        raise DataError("fit must be a dict from scalars to ranges, as in {scalar('g'): (1, 1e6)}")
    ranges = []
    for symbol, ends in fit.items():
        ends = as_pair(ends, f"the range of {symbol}", "(1, 1e6)")
        low, high = (as_real(end, f"each end of the range of {symbol}") for end in ends)
        if not low < high:
            raise DataError(f"the range of {symbol} is empty; it needs low < high")
        ranges.append(_Range(symbol, low, high))
    return ranges
