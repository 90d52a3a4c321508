"""The default rule: the α whose error the data lead one to expect least.

Along the singular vectors, a solution's coefficients fall off about like a power of the singular
values. The data say which powers and which sizes are likely, and each of those says what error
every α would make. The rule takes the α with the least expected logarithm of its error. An
unlikely blow-up then neither tempts it, as it does cross-validation, nor frightens it.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from opalg.arrays import Array
from opalg.discrete.form import Summary
from opalg.regularize.families import Choice, Family, Fits
from opalg.regularize.rules import Rule, refined

# Signal stands to noise as (λ/κ)^power along a singular vector. A power of 1 or less is a solution
# as rough as white noise, in the norm of the penalty, and is believed only on clear evidence.
_POWERS = np.array([0.5, 0.75, 1, 1.25, 1.5, 1.75, 2])
_DOUBTS = np.array([16, 12, 8, 0, 0, 0, 0])  # −2 log prior
_KNEES = 10.0 ** np.arange(-17, 2.1, 1 / 6)  # κ, over the largest eigenvalue
_DOUBT_OF_NO_NOISE = 1.0  # in −2 log prior, for each factor of e by which its variance is less
_IGNORED = 25.0  # in deviance, above the best
_FLAT = 1e-7
_BEYOND = 3  # components that no reading sees, for each that some do


@dataclass(frozen=True)
class LeastError(Rule):
    """The default rule. Where there is no optimum it gives the limit, and says so.

    It minimizes E[log ‖x(α) − x‖²], over the solutions x that the data make likely.

    Examples:
        >>> K = oa.integral(oa.kernels.gaussian(1), oa.L2(0, 6), oa.Points(np.linspace(0, 6, 80)))
        >>> noise = np.random.default_rng(1).normal(0, 0.01, 80)
        >>> equation = oa.Eq(K @ oa.unknown(K.domain), K @ np.sin + noise)
        >>> found = oa.solve(equation, oa.Tikhonov(oa.LeastError()))
        >>> print(f"{found.x(2):.1f}")  # sin 2
        0.9
    """

    def criterion(self, fits: Fits) -> Array:
        """The expected logarithm of the squared error."""
        return _Beliefs(fits.family.problem).log_error(fits)

    def choose(self, family: Family) -> Choice:
        problem, alphas = family.problem, family.candidates
        if problem.is_flat and not problem.knows_noise:  # one reading, say
            return family.choice(
                alphas[0] if family.is_discrete else 1e-16 * problem.spectrum[0],
                "the data cannot tell noise from signal, and are fitted",
            )
        criterion = partial(_Beliefs.log_error, _Beliefs(problem))
        values = criterion(family.at(alphas))
        if values[0] <= values.min() + _FLAT:
            return family.choice(alphas[0], "the limit of small α, as the data show no noise")
        if values[-1] <= values.min() + _FLAT and not family.is_discrete:
            return family.choice(alphas[-1], "the limit of large α, as the data show no signal")
        alpha = refined(criterion, family, alphas, int(np.argmin(values)))
        return family.choice(alpha, "least expected error")


class _Beliefs:
    """For each likely power and knee: its weight, and the mean and variance of the solution."""

    def __init__(self, problem: Summary) -> None:
        top = problem.spectrum[0]
        spectrum, projections = problem.spectrum / top, problem.projections
        knees = _KNEES[spectrum[-1] < 1e6 * _KNEES]
        powers = _POWERS[:, np.newaxis, np.newaxis]
        # Whitening may rank rough vectors first, and the solution is no larger along them for that.
        smoothness = spectrum if problem.gains is None else problem.gains / problem.gains.max()
        knees = knees if problem.gains is None else _KNEES
        shapes = spectrum * smoothness.clip(1e-32) ** (powers - 1)
        signal = (shapes * knees[:, np.newaxis] ** -powers).reshape(-1, len(spectrum))
        misfit = (1 / (1 + signal)) @ projections**2
        deviance = np.log1p(signal) @ problem.multiplicity + np.repeat(_DOUBTS, len(knees))
        if problem.is_function or problem.is_flat or problem.is_shifted:
            deviance, noise = deviance + misfit, np.ones(len(misfit))
        else:
            noise = (misfit + problem.remainder) / problem.count
            deviance += (problem.count - _DOUBT_OF_NO_NOISE) * np.log(noise)
        kept = deviance < deviance.min() + _IGNORED
        weights = np.exp((deviance.min() - deviance[kept]) / 2)
        hat = signal[kept] / (1 + signal[kept])
        self.weights = weights / weights.sum()
        self.means = hat * (projections / np.sqrt(problem.spectrum))
        if problem.is_function:  # what lies far beyond the data would grow with the basis
            unknown = hat**2 @ (problem.multiplicity / problem.spectrum)
        else:
            # Even exact readings miss what lies beyond the last of them.
            beyond = signal[kept, -1] / problem.spectrum[-1] * problem.multiplicity.sum() * _BEYOND
            unknown = hat @ (problem.multiplicity / problem.spectrum) + beyond
        self.variances = noise[kept] * unknown

    def log_error(self, fits: Fits) -> Array:
        centre = self.weights @ self.means  # distances from it keep their digits
        ours, theirs = fits.solutions - centre, self.means - centre
        squares = (
            (ours**2).sum(axis=1)[:, np.newaxis] - 2 * ours @ theirs.T + (theirs**2).sum(axis=1)
        )
        return np.asarray(np.log(squares.clip(0) + self.variances + 1e-300) @ self.weights)
