"""Covariance kernels, and what a formula says about a kernel's kinks."""

from opalg.kernels.covariances import brownian, exponential, gaussian, matern

__all__ = ["brownian", "exponential", "gaussian", "matern"]
