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
        return np.asarray((scipy.fft.dctn if back else scipy.fft.idctn)(x, norm="ortho"))


class Hartley(Transform):
    """cos + sin: real eigenvectors of every symmetric circulant, in the order of an FFT."""

    def transform(self, x: Array, back: bool) -> Array:
        waves = scipy.fft.fftn(x, norm="ortho")
        return np.asarray(waves.real - waves.imag)


def joined(axes: Sequence[Any]) -> Any:
    """The waves of all axes together; of transforms of one kind, by a single transform."""
    if isinstance(first := axes[0], Transform) and all(type(own) is type(first) for own in axes):
        return type(first)([size for own in axes for size in own.sizes])
    return maps.kronecker(axes)
