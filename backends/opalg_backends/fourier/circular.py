"""A convolution on a circle, which multiplies each wave by a coefficient of the response."""

from dataclasses import replace
from typing import Any, TypeGuard

import numpy as np
import scipy

from opalg.arrays import Array, scattered
from opalg.discrete import Basis, BoundKernel
from opalg.discrete.gauss import legendre_rule
from opalg.discrete.maps import Circulant
from opalg.kernels.features import features
from opalg_backends.fourier.waves import CELL_ORDER, WaveBasis
from opalg_backends.panels.convolutions import response


def is_circular(basis: Basis, kernel: BoundKernel) -> TypeGuard[WaveBasis]:
    """Whether the basis is of waves, and the kernel a function of the lag with their period."""
    return isinstance(basis, WaveBasis) and kernel.stationary and _symbol(kernel, basis) is not None


def of_waves(kernel: BoundKernel, basis: WaveBasis) -> Circulant:
    """Each wave is multiplied by a Fourier coefficient of the response."""
    spectrum = np.zeros(basis.size, complex)
    np.add.at(spectrum, basis.frequencies % basis.size, _symbol(kernel, basis) * basis.shares**2)
    column: Array = scipy.fft.ifft(spectrum)
    column = column.real if _is_real(kernel) else column
    return Circulant(column.reshape(-1, 1, 1), [basis.size], [basis.size])


def at_points(kernel: BoundKernel, basis: Basis, t: Array) -> Array | None:
    """The image of each function of the basis at `t`, if the kernel is real and circular."""
    if is_circular(basis, kernel) and _is_real(kernel):
        return basis.at(t, _symbol(kernel, basis))
    return None


def _is_real(kernel: BoundKernel) -> bool:
    return np.isrealobj(kernel(np.ones(1), np.zeros(1)))


def _symbol(kernel: BoundKernel, basis: WaveBasis) -> Any:
    """The coefficients of the response; None if it does not have the period of the basis."""
    if (key := kernel.function) not in basis.symbols:
        exact = max(1e-13, features(kernel.function).rounding / 10)  # it serves every use
        u, found = basis.period * scattered(4096), None
        ahead, behind = (kernel(lag, np.zeros(1)) for lag in (u, u - basis.period))
        if np.abs(ahead - behind).max() <= 1e-12 * np.abs(ahead).max() > 0:
            found = _by_trapezoids(kernel, basis)
            found = (
                _by_panels(replace(kernel, accuracy=min(kernel.accuracy, exact)), basis)
                if found is None
                else found
            )
        basis.symbols[key] = found
    return basis.symbols[key]


def _by_trapezoids(kernel: BoundKernel, basis: WaveBasis) -> Array | None:
    """The coefficients of a response that is so smooth that samples give them to rounding."""
    count = scipy.fft.next_fast_len(max(2 * basis.size, 1 << 14))
    values = kernel.function.table(scipy.fft.fftfreq(count) * basis.period, np.zeros(1))[:, 0]
    if kernel.samples or not np.isfinite(values).all():
        return None
    symbol = scipy.fft.fft(values, norm="forward") * basis.period
    aliased = np.abs(symbol[3 * count // 8 : 5 * count // 8]).max()
    return np.asarray(symbol[basis.frequencies]) if aliased < 1e-15 * np.abs(symbol).max() else None


def _by_panels(kernel: BoundKernel, basis: WaveBasis) -> Array:
    cells = len(basis.edges) - 1
    step = basis.period / cells
    # Around the lag 0, where a singularity is likeliest, lags keep their digits.
    values = response(kernel, step * (np.arange(cells + 1) - cells // 2), CELL_ORDER, nodal=True)
    sums = scipy.fft.ifft(np.roll(values, -(cells // 2), axis=0), axis=0, norm="forward")
    nodes, weights = legendre_rule(CELL_ORDER)
    k = basis.frequencies
    symbol = np.zeros(len(k), complex)
    for node, weight, own in zip(nodes, weights, sums.T, strict=True):
        phases = np.exp(1j * np.pi * (node + 1) / cells * k)
        symbol += np.sqrt(weight * step / 2) * own[k % cells] * phases
    return symbol
