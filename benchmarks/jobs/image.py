"""G: deblurring a 512 × 512 image by Tikhonov's method, with a given α and a gradient penalty."""

import numpy as np
import scipy.signal

import opalg as oa
from jobs import Job, relative_error

SIDE, ALPHA, NOISE = 512, 0.01, 0.01
LAGS = np.arange(-10, 11)
# Moffat's profile, which is no product of one for each axis.
PSF = (1 + (LAGS[:, None] ** 2 + LAGS**2) / 9) ** -2.5
PSF /= PSF.sum()


def moffat(lag):
    return (1 + (lag[0] ** 2 + lag[1] ** 2) / 9) ** -2.5 / (6 * np.pi)


def scene(rng):
    """Overlapping discs on a slope."""
    rows, columns = np.mgrid[:SIDE, :SIDE] / SIDE
    image = (rows + columns) / 4
    for row, column, radius, shade in rng.random((40, 4)):
        image[np.hypot(rows - row, columns - column) < radius / 8] = shade
    return image


def blur(image, mode):
    return scipy.signal.fftconvolve(np.pad(image, LAGS[-1], mode), PSF, "valid")


TRUTH = scene(np.random.default_rng(0))
GRAIN = np.random.default_rng(1).normal(0, NOISE, TRUTH.shape)
BLURRED, WRAPPED = blur(TRUTH, "constant") + GRAIN, blur(TRUTH, "wrap") + GRAIN


def ours():
    axis = oa.Points(np.arange(SIDE))
    pixels = oa.tensor(axis, axis)
    equation = oa.Eq(oa.convolution(((LAGS, LAGS), PSF), pixels) @ oa.unknown(pixels), BLURRED)
    return np.asarray(oa.solve(equation, oa.Tikhonov(ALPHA, penalty=oa.gradient(pixels))).x)


def ours_periodic():
    circle, axis = oa.L2(0, SIDE, periodic=True), oa.Points(np.arange(SIDE))
    torus = oa.tensor(circle, circle)
    read = oa.evaluation(torus, oa.tensor(axis, axis))
    equation = oa.Eq(read @ oa.convolution(moffat, torus) @ oa.unknown(torus), WRAPPED)
    scheme = oa.Tikhonov(ALPHA, penalty=oa.gradient(torus))
    return np.asarray(read @ oa.solve(equation, scheme, backend=oa.Fourier(size=SIDE)).x)


JOBS = {
    "G1": Job("deblurring", ours, lambda x: relative_error(x, TRUTH), 1, []),
    "G2": Job("periodic deblurring", ours_periodic, lambda x: relative_error(x, TRUTH), 1, []),
}
