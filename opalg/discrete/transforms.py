"""Orthonormal fast transforms, from the amplitudes of waves to values along each axis."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import scipy

from opalg.arrays import Array
from opalg.discrete import maps


class Transform(maps.Map):
    """Of arrays of the shape `sizes`, which come flat."""

    def __init__(self, sizes: Sequence[int]) -> None:
        self.sizes, count = tuple(sizes), math.prod(sizes)
        forward, backward = (partial(self._by_columns, back) for back in (False, True))
        super().__init__((count, count), float, forward, backward)

    def transform(self, x: Array, back: bool) -> Array:
        raise NotImplementedError

    def _by_columns(self, back: bool, x: Array) -> Array:
        if np.iscomplexobj(x):
            return self._by_columns(back, x.real) + 1j * self._by_columns(back, x.imag)
        images = [self.transform(column.reshape(self.sizes), back).ravel() for column in x.T]
        return images[0][:, np.newaxis] if len(images) == 1 else np.transpose(images)


class Cosines(Transform):
    """The eigenvectors of second differences with reflecting ends."""

    def transform(self, x: Array, back: bool) -> Array:
        # Rows that lie a power of two apart share their place in the cache, which halves the speed.
        spaced = np.empty((*x.shape[:-1], x.shape[-1] + 8))[..., :-8]
        spaced[...] = x
        method = scipy.fft.dctn if back else scipy.fft.idctn
        return np.asarray(method(spaced, norm="ortho", overwrite_x=True))


class Hartley(Transform):
    """cos + sin: real eigenvectors of every symmetric circulant, in the order of an FFT."""

    def transform(self, x: Array, back: bool) -> Array:
        waves, values = scipy.fft.rfftn(x, norm="ortho"), np.empty(x.shape)
        half, rest = waves.shape[-1], x.shape[-1] - waves.shape[-1]
        np.subtract(waves.real, waves.imag, out=values[..., :half])
        opposite = mirrored((waves.real + waves.imag)[..., rest:0:-1], range(x.ndim - 1))
        values[..., half:] = opposite
        return values


def mirrored(x: Array, axes: Sequence[int]) -> Array:
    """The entry of each frequency at the opposite one, in the order of an FFT."""
    return np.roll(np.flip(x, tuple(axes)), 1, tuple(axes)) if axes else x


def joined(axes: Sequence[Any]) -> Any:
    """The waves of all axes together; of transforms of one kind, by a single transform."""
    if isinstance(first := axes[0], Transform) and all(type(own) is type(first) for own in axes):
        return type(first)([size for own in axes for size in own.sizes])
    return maps.kronecker(axes)
