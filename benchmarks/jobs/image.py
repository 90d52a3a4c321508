"""G: deblurring a 512 × 512 image by Tikhonov's method, with a given α and a gradient penalty.

The error is the relative residual of the normal equations.
"""

import numpy as np
import scipy.fft
import scipy.ndimage
import scipy.signal

import opalg as oa
from jobs import Job, Peer, relative_error

SIDE, ALPHA, NOISE = 512, 0.01, 0.01


def moffat(lag):
    """A telescope's blur, which is no product of one for each axis."""
    return (1 + (lag[0] ** 2 + lag[1] ** 2) / 9) ** -2.5 / (6 * np.pi)


def scene(rng):
    """Overlapping discs on a slope."""
    rows, columns = np.mgrid[:SIDE, :SIDE] / SIDE
    image = (rows + columns) / 4
    for row, column, radius, shade in rng.random((40, 4)):
        image[np.hypot(rows - row, columns - column) < radius / 8] = shade
    return image


TRUTH = scene(np.random.default_rng(0))
GRAIN = np.random.default_rng(1).normal(0, NOISE, TRUTH.shape)

# G1: a blur of 21 × 21 pixels, with darkness beyond the edges.

LAGS = np.arange(-10, 11)
PSF = moffat(np.ix_(LAGS, LAGS))


def blur(image):
    return scipy.signal.fftconvolve(image, PSF, "same")


BLURRED = blur(TRUTH) + GRAIN


def ours():
    axis = oa.Points(np.arange(SIDE))
    pixels = oa.tensor(axis, axis)
    equation = oa.Eq(oa.convolution(((LAGS, LAGS), PSF), pixels) @ oa.unknown(pixels), BLURRED)
    scheme = oa.Tikhonov(ALPHA, penalty=oa.gradient(pixels))
    return np.asarray(oa.solve(equation, scheme, tol=1e-4).x)  # which leaves the same residual


def by_pylops(steps=32):
    """LSQR, with the fewest steps that reach the tolerance."""
    import pylops

    K = pylops.signalprocessing.Convolve2D(BLURRED.shape, PSF, offset=(LAGS[-1], LAGS[-1]))
    D = pylops.Gradient(BLURRED.shape, kind="forward")
    found = pylops.optimization.leastsquares.regularized_inversion(
        K, BLURRED.ravel(), [D], epsRs=[np.sqrt(ALPHA)], iter_lim=steps, atol=0, btol=0
    )
    return found[0].reshape(BLURRED.shape)


def error(x):
    return relative_error(blur(blur(x)) - ALPHA * scipy.ndimage.laplace(x), blur(BLURRED))


# G2: the blur wraps around, and the gradient is that of the trigonometric interpolant.


def transfers():
    """The transfer functions of the blur and of the gradient's length."""
    k = scipy.fft.fftfreq(SIDE, 1 / SIDE)
    slope = 2 * np.pi / SIDE * np.sqrt(k[:, None] ** 2 + k[: SIDE // 2 + 1] ** 2)
    return scipy.fft.rfft2(moffat(np.ix_(k, k))), slope.astype(complex)


WRAPPED = scipy.fft.irfft2(transfers()[0] * scipy.fft.rfft2(TRUTH)) + GRAIN


def ours_periodic():
    circle, axis = oa.L2(0, SIDE, periodic=True), oa.Points(np.arange(SIDE))
    torus = oa.tensor(circle, circle)
    read = oa.evaluation(torus, oa.tensor(axis, axis))
    equation = oa.Eq(read @ oa.convolution(moffat, torus) @ oa.unknown(torus), WRAPPED)
    scheme = oa.Tikhonov(ALPHA, penalty=oa.gradient(torus))
    return np.asarray(read @ oa.solve(equation, scheme, backend=oa.Fourier(size=SIDE)).x)


def by_wiener():
    from skimage.restoration import wiener

    K, D = transfers()
    return wiener(WRAPPED, K, ALPHA, D, clip=False)


def periodic_error(x):
    K, D = transfers()
    return relative_error((K**2 + ALPHA * D**2) * scipy.fft.rfft2(x), K * scipy.fft.rfft2(WRAPPED))


LSQR = Peer("PyLops, LSQR", by_pylops, goal=3, library="pylops")
WIENER = Peer("scikit-image, Wiener filter", by_wiener, 1, "skimage.restoration.deconvolution")
JOBS = {
    "G1": Job("deblurring 512 × 512 pixels", ours, error, 1e-6, [LSQR]),
    # opalg convolves with the function and the filter with its samples, which alias a little.
    "G2": Job(
        "deblurring 512 × 512 periodic pixels", ours_periodic, periodic_error, 1e-4, [WIENER]
    ),
}
