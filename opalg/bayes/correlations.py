"""Correlations of the noise that are tried beside white noise, and which of them is believed."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from opalg.bayes.lengths import SIGNIFICANT, Average
from opalg.discrete.noise import Correlation
from opalg.discrete.reduction import Reduced
from opalg.spaces import Points

FLEXIBLE = 25  # degrees of freedom
_HOPELESS = 40.0  # in −2 log evidence
_LENGTHS = (0.01, 0.03, 0.1, 0.3)  # of the range of the readings
_MANY_READINGS = 2000
_SIMPLER = 0.9
_WILD = 5.0  # the size of a solution, over that of one which explains the data about as well
_LARGEST_SMOOTH = 0.1  # of the data
_WHITE_SHARES = (1e-1, 1e-3, 1e-5, 1e-7, 1e-9, 1e-11, 1e-13)


class Candidate(NamedTuple):
    correlation: Correlation | None
    mixture: Average
    readings: Reduced

    @property
    def size(self) -> float:
        """That of the solution."""
        return float(np.linalg.norm(self.mixture.seen))

    @property
    def may_be_wild(self) -> bool:
        """Whether a far smaller solution could give readings as large as these."""
        # A pass over many readings is dear, and takes a stronger suspicion.
        least = np.linalg.norm(self.readings.data) * max(self.readings.count / _MANY_READINGS, 1)
        return bool(self.size * np.linalg.norm(self.readings.design, 2) > _WILD * least)

    @property
    def freedom(self) -> float:
        return float(self.mixture.of(lambda fit: fit.freedom))

    @property
    def level(self) -> float:
        return float(np.sqrt(self.mixture.of(lambda fit: fit.noise_variance)))


class Trials(NamedTuple):
    """`whiten` gives the readings under a correlation, and `mix` their fit from a step.

    That is with the plain shape of the prior alone if its last argument says so.
    """

    points: Points
    whiten: Callable[[Correlation], Reduced]
    mix: Callable[[Reduced, int | None, bool], Average]

    def rough(self, white: Candidate, partly_white: bool) -> tuple[Candidate, bool]:
        """The best exponential correlation, if the evidence clearly prefers one.

        Also gives whether correlation is ruled out beyond doubt.
        """
        found = self._screened(map(Correlation, self._lengths), white)
        if partly_white:
            mixed = self._screened(
                (Correlation(own, white=0.5) for own in self._lengths[1:]), white
            )
            # If the unknown keeps all its detail, the slow part is only a background of its own.
            if mixed.freedom < max(FLEXIBLE, _SIMPLER * white.freedom):
                found = min(found, mixed, key=lambda own: own.mixture.plain_deviance)
        found, gain = self.against(found, white)
        return (found, False) if gain > SIGNIFICANT else (white, gain < -_HOPELESS)

    def smooth(self, best: Candidate, white: Candidate) -> Candidate:
        """Noise that is itself smooth looks like signal, so the evidence alone does not decide.

        It must be a small part of the data. And unless the noise has shown itself to be
        correlated, the solution must be wild without it.
        """
        if not (best.correlation or best.may_be_wild):
            return best
        data = white.readings
        typical = float(np.linalg.norm(data.data) / np.sqrt(data.count))
        largest = np.inf if best.correlation else best.size / _WILD
        tried = map(self._smoothest, self._lengths[1:])
        tame = [
            own for own in tried if own.size < largest and own.level < _LARGEST_SMOOTH * typical
        ]
        if not tame:
            return best
        found, gain = self.against(min(tame, key=lambda own: own.mixture.plain_deviance), best)
        return found if gain > SIGNIFICANT else best

    @property
    def _lengths(self) -> list[float]:
        return [share * float(np.ptp(self.points.t)) for share in _LENGTHS]

    def tried(self, correlation: Correlation, start: int | None) -> Candidate:
        readings = self.whiten(correlation)
        return Candidate(correlation, self.mix(readings, start, True), readings)

    def _smoothest(self, length: float) -> Candidate:
        """With as small a white share as the evidence asks for."""
        best = self.tried(Correlation(length, 0.5, is_smooth=True), None)
        for share in _WHITE_SHARES:
            found = self.tried(Correlation(length, share, is_smooth=True), best.mixture.best_step)
            if found.mixture.plain_deviance > best.mixture.plain_deviance:
                break
            best = found
        return best

    def _screened(self, correlations: Iterable[Correlation], white: Candidate) -> Candidate:
        tried, lowest = [white], white.mixture.plain_deviance
        for correlation in correlations:
            tried.append(self.tried(correlation, tried[-1].mixture.best_step))
            lowest = min(lowest, deviance := tried[-1].mixture.plain_deviance)
            if deviance > lowest + _HOPELESS:
                break  # longer ones are worse still
        # Too short a length leaves slow noise to the unknown, so the longest that fits wins.
        least = min(own.mixture.plain_deviance for own in tried[1:])
        return [own for own in tried[1:] if own.mixture.plain_deviance < least + SIGNIFICANT][-1]

    def against(self, found: Candidate, rival: Candidate) -> tuple[Candidate, float]:
        """With all the shapes of the prior, if it stands a chance; and its gain in the evidence."""
        if (gain := rival.mixture.plain_deviance - found.mixture.plain_deviance) > 0:
            found = found._replace(mixture=self.mix(found.readings, found.mixture.best_step, False))
            gain = rival.mixture.deviance - found.mixture.deviance
        return found, gain
