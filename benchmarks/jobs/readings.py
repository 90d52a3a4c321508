"""D: a blurred periodic signal from 100,000 scattered readings: its posterior at 1,000 points."""

import numpy as np
import scipy.linalg
import scipy.sparse

import opalg as oa
from jobs import Job, Peer, relative_error

WIDTH, LENGTH, NOISE = 0.005, 0.03, 0.05
MODES = 100  # the fewest with which the peers reach 1e-4
GRID = np.arange(1000) / 1000
TIMES = np.random.default_rng(0).random(100_000)


def bell(lag, width=WIDTH):
    return np.exp(-0.5 * (lag / width) ** 2) / (width * np.sqrt(2 * np.pi))


# Three peaks, blurred in closed form.
PEAKS = {0.25: 0.01, 0.3: 0.015, 0.65: 0.04}
READINGS = sum(2 * w * bell(TIMES - centre, np.hypot(w, WIDTH)) for centre, w in PEAKS.items())
READINGS += np.random.default_rng(1).normal(0, NOISE, len(TIMES))


def ours():
    X = oa.L2(0, 1, periodic=True)
    equation = oa.Eq(oa.evaluation(X, TIMES) @ oa.convolution(bell, X) @ oa.unknown(X), READINGS)
    prior = oa.Gaussian(0, oa.covariance(oa.kernels.matern(2.5, LENGTH), X))
    post = oa.posterior(equation, prior, noise_std=NOISE)
    return np.array([post.mean(GRID), post.std(GRID)])


def spectra(modes, size=2048):
    """The eigenvalues of the blur and of the prior, for the frequencies from 0 to `modes`."""
    z = np.sqrt(5) / LENGTH * np.sin(np.pi * np.arange(size) / size) / np.pi  # along the chord
    prior = np.fft.rfft((1 + z + z**2 / 3) * np.exp(-z)).real / size
    return np.exp(-2 * (np.pi * WIDTH * np.arange(modes + 1)) ** 2), prior[: modes + 1]


def variance_beyond(prior):
    """What the basis cannot hold keeps its prior variance."""
    return 1 + prior[0] - 2 * prior.sum()


def by_numpy(modes=MODES):
    """The normal matrix of complex waves is Toeplitz, so no design matrix is formed."""
    wave, power = np.exp(-2j * np.pi * TIMES), np.ones(len(TIMES), complex)
    sums, weights = [], np.array([np.ones(len(TIMES)), READINGS])
    for _ in range(2 * modes + 1):
        sums.append(weights @ power.view(float).reshape(-1, 2) @ [1, 1j])
        power *= wave
    moments, data = np.transpose(sums)
    k = np.arange(-modes, modes + 1)
    blur, prior = spectra(modes)
    gain = (blur * np.sqrt(prior))[abs(k)] / NOISE
    precision = np.eye(len(k)) + gain[:, None] * scipy.linalg.toeplitz(moments) * gain
    data = gain / NOISE * np.where(k < 0, data[abs(k)].conj(), data[abs(k)])
    waves = np.sqrt(prior)[abs(k), None] * np.exp(-2j * np.pi * np.outer(k, GRID))
    root = scipy.linalg.cholesky(precision, lower=True)
    data, waves = (scipy.linalg.solve_triangular(root, own, lower=True) for own in (data, waves))
    variance = (abs(waves) ** 2).sum(axis=0) + variance_beyond(prior)
    return np.array([(data @ waves.conj()).real, np.sqrt(variance)])


def by_pylops(size=2000, steps=4):
    """LSQR for Fourier coefficients, scaled by the posterior sd that even readings would give."""
    import pylops

    blur, prior = spectra(size // 2, size)
    prior = np.maximum(prior, 1e-30)
    scale = (len(TIMES) * (blur / NOISE) ** 2 + 1 / prior) ** -0.5
    waves = np.sqrt(size) * pylops.signalprocessing.FFT(size, real=True, engine="scipy").H
    # Linear interpolation. As a sparse matrix it wraps around, and is quicker than Interp.
    cell, part = np.divmod(TIMES * size, 1)
    cells, parts = (cell.astype(int)[:, None] + [0, 1]) % size, np.column_stack([1 - part, part])
    read = scipy.sparse.csr_array((parts.ravel(), cells.ravel(), np.arange(0, parts.size + 1, 2)))
    forward = pylops.MatrixMult(read) @ waves @ pylops.Diagonal(scale * blur / NOISE)
    penalty = pylops.Diagonal(scale / np.sqrt(prior), dtype=complex)
    found = pylops.optimization.leastsquares.regularized_inversion(
        forward, READINGS / NOISE, [penalty], iter_lim=steps, atol=0, btol=0
    )[0]
    return (waves @ (scale * found))[None, :: size // len(GRID)]


def by_pygeoinf():
    """It factors in the space of the data, so these are first reduced to one for each wave."""
    import pygeoinf as inf
    from pygeoinf.symmetric_space.circle import Sobolev

    X = Sobolev(MODES + 1, 1, LENGTH, radius=1 / (2 * np.pi))
    Y = inf.EuclideanSpace(X.dim)
    blur, prior = np.pad(spectra(MODES), [(0, 0), (0, 1)])  # its last wave has no sine
    diagonal = X.invariant_automorphism_from_index_function
    design, grid = (
        X.point_evaluation_operator(2 * np.pi * t).matrix(dense=True, galerkin=True)
        for t in (TIMES, GRID)
    )
    root = scipy.linalg.cholesky(design.T @ design)
    problem = inf.LinearForwardProblem(
        inf.LinearOperator.from_matrix(X, Y, root, galerkin=True) @ diagonal(lambda k: blur[k]),
        data_error_measure=inf.GaussianMeasure.from_standard_deviation(Y, NOISE),
    )
    covariance = diagonal(lambda k: prior[k] * X.sobolev_function(X.laplacian_eigenvalue(k)))
    inversion = inf.LinearBayesianInversion(problem, inf.GaussianMeasure(covariance=covariance))
    data = scipy.linalg.solve_triangular(root, READINGS @ design, trans="T")
    post = inversion.model_posterior_measure(data, inf.CholeskySolver())
    components = post.affine_mapping(operator=X.coordinate_projection)
    variance = (grid @ components.covariance.matrix(dense=True) * grid).sum(axis=1)
    return np.array([grid @ components.expectation, np.sqrt(variance + variance_beyond(prior))])


def error(values):
    """The worse of the mean and the sd, against far more waves than the blur lets through."""
    return max(map(relative_error, values, by_numpy(300)))


PEERS = [
    Peer("PyLops, mean alone", by_pylops, goal=3, library="pylops"),
    Peer("NumPy, Fourier basis", by_numpy, goal=3),
    Peer("pygeoinf", by_pygeoinf, goal=3, library="pygeoinf.symmetric_space.circle", slow=True),
]
JOBS = {"D": Job("posterior from 100,000 readings", ours, error, 1e-4, PEERS)}
