"""Line integrals of an image of pixels, by Joseph's method, with no stored matrix.

A ray takes one step for each row that it crosses, and interpolates linearly within the row.
Rays that run more along the rows than across them do the same in the transposed image.
"""

from typing import NamedTuple

import numba
import numpy as np

from opalg.arrays import Array, blocks
from opalg.discrete.maps import Map
from opalg.interruptible import in_threads

_STEPS_PER_TASK = 1 << 22  # a few milliseconds, so that Ctrl-C is heard
_MARGIN = 2  # of zeros, into which the image falls off


class _Family(NamedTuple):
    """In row i, the rays numbered `indices` are at the column start + slope·i."""

    indices: Array
    start: Array
    slope: Array
    length: Array


def projector(x: Array, y: Array, angles: Array, offsets: Array) -> Map:
    """From the values at evenly spaced x and y to the integral along each (angle, offset)."""
    steps = np.array([np.diff(x).mean(), np.diff(y).mean()])
    normals = np.array([np.cos(angles), np.sin(angles)])
    distances = offsets - np.array([x[0], y[0]]) @ normals
    normals = normals * steps[:, np.newaxis]
    families = []
    for axis in (0, 1):
        indices = np.flatnonzero((np.abs(normals[0]) > np.abs(normals[1])) == axis)
        along, across = normals[axis, indices], normals[1 - axis, indices]
        start, length = distances[indices] / across + _MARGIN, np.abs(steps.prod() / across)
        families.append(_Family(indices, start, -along / across, length))
    shape = (len(x), len(y))

    def forward(columns: Array) -> Array:
        sums = np.empty((columns.shape[1], len(angles)), np.result_type(columns, float))
        for out, values in zip(sums, columns.T, strict=True):
            image = values.reshape(shape).astype(sums.dtype)
            for family, view in zip(families, (image, image.T), strict=True):
                padded = np.ascontiguousarray(np.pad(view, ((0, 0), (_MARGIN, _MARGIN))))
                found = np.zeros(len(family.indices), sums.dtype)
                _in_threads(padded, family, found, backwards=False)
                out[family.indices] = found * family.length
        return sums.T

    def backward(columns: Array) -> Array:
        images = np.zeros((columns.shape[1], *shape), np.result_type(columns, float))
        for image, values in zip(images, columns.T, strict=True):
            for family, view in zip(families, (image, image.T), strict=True):
                padded = np.zeros((len(view), view.shape[1] + 2 * _MARGIN), images.dtype)
                _in_threads(padded, family, values[family.indices] * family.length, backwards=True)
                view += padded[:, _MARGIN:-_MARGIN]
        return images.reshape(len(images), -1).T

    return Map((len(angles), len(x) * len(y)), float, forward, backward)


def _in_threads(image: Array, family: _Family, values: Array, backwards: bool) -> None:
    """Tasks own the rays, or the rows, that they write to."""
    threads = numba.config.NUMBA_NUM_THREADS
    count, work = (len(image), len(values)) if backwards else (len(values), len(image))

    def task(own: slice) -> None:
        rows, rays = (own, slice(None)) if backwards else (slice(0, None), own)
        start, slope = family.start[rays], family.slope[rays]
        _trace(image[rows], rows.start, start, slope, values[rays], backwards)

    size = min(_STEPS_PER_TASK // max(work, 1), count // threads + 1)
    in_threads(task, blocks(count, size), threads)


@numba.njit(nogil=True, error_model="numpy")  # type: ignore[untyped-decorator]
def _trace(
    image: Array, first: int, start: Array, slope: Array, values: Array, backwards: bool
) -> None:
    last = image.shape[1] - 2.0
    for i in range(image.shape[0]):
        row = image[i]
        for ray in range(len(values)):
            place = start[ray] + slope[ray] * (first + i)
            if 1.0 < place < last:
                j = np.uint64(place)
                share = place - j
                if backwards:
                    row[j] += (1.0 - share) * values[ray]
                    row[j + np.uint64(1)] += share * values[ray]
                else:
                    values[ray] += row[j] + share * (row[j + np.uint64(1)] - row[j])
