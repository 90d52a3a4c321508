"""What a posterior is asked for: the arguments of one call, checked."""

from dataclasses import dataclass
from typing import Any

from opalg.algebra.equations import System, Unknown
from opalg.bayes.priors import Flat, Smooth
from opalg.bayes.variance import InverseGamma
from opalg.discrete.backend import Backend
from opalg.discrete.noise import Noise, noise_of
from opalg.errors import DataError, PropertyError
from opalg.regularize.bounds import Bounds, bounds_of
from opalg.regularize.schemes import ConjugateGradient, Scheme, Tikhonov, as_scheme
from opalg.spaces import is_finite


@dataclass(frozen=True)
class Statement:
    """`priors` has an entry for each unknown, and `variance` is the prior of σ².

    With a `most_size`, refinement ends there, and what it has reached will do.
    """

    system: System
    priors: dict[Unknown, Any]
    noises: list[Noise]
    scheme: Scheme | None
    variance: InverseGamma | None
    bounds: dict[Unknown, Bounds]
    backend: Backend | str | None
    tol: float | None
    most_size: int | None = None

    @staticmethod
    def of(
        equation: Any,
        prior: Any,
        noise_std: Any,
        noise_cov: Any,
        scheme: Any,
        sigma2: Any,
        bounds: Any,
        backend: Backend | str | None,
        tol: float | None,
    ) -> "Statement":
        system = System.of(equation)
        given = system.by_unknown(prior, "prior")
        priors = {
            x: given.get(x, Flat() if system.are_coefficients(x) else Smooth())
            for x in system.unknowns
        }
        noises = noise_of([y.space for y in system.data], noise_std, noise_cov)
        if any(not noise.known and not is_finite(noise.space) for noise in noises):
            raise DataError(
                "data that are a function show no noise to fit; give noise_std or noise_cov"
            )
        if isinstance(scheme := as_scheme(scheme), ConjugateGradient):
            raise PropertyError(
                "ConjugateGradient is not linear in the data, so it gives no posterior; "
                "use Landweber"
            )
        variance = None if sigma2 is None else InverseGamma.of(sigma2)
        limits = bounds_of(system, bounds)
        return Statement(system, priors, noises, scheme, variance, limits, backend, tol)

    @property
    def adds_noise(self) -> bool:
        """Whether the scheme is no more than extra noise of covariance αI."""
        return type(self.scheme) is Tikhonov and self.scheme.penalty is None
