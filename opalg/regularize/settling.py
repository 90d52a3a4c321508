"""Choose α for a problem with bounds: the α that the rule chooses for the problem linearized there.

Which values are at a bound changes in jumps, and so does what the rule says. So α is taken from a
ladder, on which two levels of refinement can agree.
"""

from collections.abc import Callable

import numpy as np
import scipy

from opalg.discrete.form import Summary
from opalg.regularize.families import STEP, Choice
from opalg.regularize.minima import Iterated, Minimum
from opalg.regularize.rules import NoOptimumError

_LOWEST, _HIGHEST = -128, 64  # rungs, from the largest eigenvalue
_LONGEST_STRIDE = 16


def settled(
    minimum: Minimum, choose: Callable[[Summary], Choice], top: float, start: float, exact: bool
) -> Choice:
    """The highest rung near `start` at which the rule asks for no less. If `exact`, no rung."""
    answers: dict[float, Choice | NoOptimumError] = {}

    def excess(rung: float) -> float:
        """By how many rungs the rule would go higher."""
        if rung not in answers:
            minimum.at(top * np.exp(rung * STEP), rough=not exact)
            try:
                answers[rung] = choose(minimum.linearized())
            except NoOptimumError as error:
                answers[rung] = error
        if isinstance(answer := answers[rung], NoOptimumError):
            return answer.side * _LONGEST_STRIDE
        wish = np.log(answer.alpha / top) / STEP - rung
        return float(np.clip(wish, -_LONGEST_STRIDE, _LONGEST_STRIDE))

    low, high = _LOWEST - 1, _HIGHEST + 1
    rung = int(np.clip(round(np.log(start / top) / STEP), _LOWEST, _HIGHEST))
    while high - low > 1:
        wish = excess(rung)
        low, high = (rung, high) if wish >= 0 else (low, rung)
        if isinstance(minimum, Iterated) and abs(wish) < 1.5 and not exact:  # each try is dear
            low = high = rung
        rung = int(np.clip(np.floor(rung + wish), low + 1, high - 1))
        if low >= _LOWEST and high <= _HIGHEST and high - low > 4:  # a jump lies between
            rung = int(np.clip(rung, low + (high - low) // 4, high - (high - low) // 4))
    best: float = max(low, _LOWEST)
    if exact and low >= _LOWEST and high <= _HIGHEST:
        best = scipy.optimize.brentq(excess, low, high, xtol=1e-7)
        excess(best)
    elif isinstance(answers[best], NoOptimumError) and high in answers:
        best = high
    if isinstance(answer := answers[best], NoOptimumError):
        raise answer
    return Choice(float(top * np.exp(best * STEP)), f"{answer.reason}, within the bounds")
