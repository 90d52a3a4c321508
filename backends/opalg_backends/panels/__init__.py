"""Piecewise polynomials on panels: what `Spectral` and `Quadrature` share."""
