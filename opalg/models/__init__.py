"""Statistical models, one call each. Each declares an equation, and returns its posterior.

They pass `prior=`, `scheme=`, `bounds=`, `backend=` and `tol=` on to `posterior`.
"""

from opalg.models.deconvolution import deconvolution
from opalg.models.density import density
from opalg.models.hazard import hazard
from opalg.models.iv import iv
from opalg.models.pricing import lucas, price_dividend
from opalg.models.regression import regression
from opalg.models.result import Fitted

__all__ = [
    "Fitted",
    "deconvolution",
    "density",
    "hazard",
    "iv",
    "lucas",
    "price_dividend",
    "regression",
]
