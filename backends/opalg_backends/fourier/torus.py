"""A smooth convolution in several periodic variables, from the FFT of samples of its response."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy

from opalg.arrays import Array, scattered
from opalg.discrete import BoundKernel
from opalg.discrete.maps import Circulant
from opalg.tracing import Traced
from opalg_backends.fourier.waves import WaveBasis

_FEWEST_SAMPLES, _MOST_SAMPLES = 1 << 16, 1 << 24


def convolution(kernel: BoundKernel, axes: Sequence[WaveBasis]) -> Circulant | None:
    """None unless the response is periodic, and samples give its coefficients to the accuracy."""
    if not (kernel.stationary and isinstance(kernel.function, Traced) and _repeats(kernel, axes)):
        return None
    sizes, least = [axis.size for axis in axes], _FEWEST_SAMPLES ** (1 / len(axes))
    for factor in (2, 4):
        counts = [scipy.fft.next_fast_len(factor * max(n, round(least / 2)), True) for n in sizes]
        if math.prod(counts) > _MOST_SAMPLES:
            break
        lags = (scipy.fft.fftfreq(n) * axis.period for n, axis in zip(counts, axes, strict=True))
        values = np.broadcast_to(kernel.function(np.ix_(*lags), np.zeros(len(axes))), counts)
        if np.iscomplexobj(values) or not np.isfinite(values).all():
            break
        symbol = scipy.fft.rfftn(values, norm="forward")
        highest = (np.take(symbol, n // 2 - np.arange(3), axis) for axis, n in enumerate(counts))
        if max(np.abs(own).max() for own in highest) <= kernel.accuracy * np.abs(symbol).max():
            volume = math.prod(axis.period for axis in axes)
            column = scipy.fft.irfftn(_leading(symbol, sizes) * volume, sizes)
            return Circulant(column[..., np.newaxis, np.newaxis], sizes, sizes)
    return None


def _repeats(kernel: BoundKernel, axes: Sequence[WaveBasis]) -> bool:
    periods = np.array([[axis.period] for axis in axes])
    shares: Any = scattered(1024) * np.sqrt([[1], [2], [3]])[: len(axes)] % 1
    lags, origin = periods * shares**4, np.zeros_like(periods)  # most lie near the peak
    values = kernel(lags, origin)
    shifted = (kernel(lags - step[:, np.newaxis], origin) for step in np.diagflat(periods))
    return all(np.abs(own - values).max() <= 1e-12 * np.abs(values).max() > 0 for own in shifted)


def _leading(symbol: Array, sizes: Sequence[int]) -> Array:
    """The coefficients of the waves in the basis. The shortest has the mean of its two."""
    symbol = symbol[..., : sizes[-1] // 2 + 1]
    for axis, size in enumerate(sizes[:-1]):
        k = np.rint(scipy.fft.fftfreq(size) * size).astype(int)
        twins = np.where(2 * k == -size, -k, k)
        symbol = (np.take(symbol, k, axis) + np.take(symbol, twins, axis)) / 2
    return symbol
