"""Measured data, from calls that give no α and no size."""

import numpy as np
import pytest
import scipy
from skimage import transform

import opalg as oa


def test_nmr_relaxation_of_a_rock_core(measured, backend, peak_memory):
    echoes = measured("nmr_cpmg.csv")
    T = oa.L2(0.1, 1e4, log=True)
    K = oa.integral(lambda t, T: np.exp(-t / T), T, oa.Points(echoes["t_ms"]))
    f = oa.solve(oa.Eq(K @ oa.unknown(T), echoes["real"]), bounds=(0, None), backend=backend).x
    total = oa.inner(f, 1)
    assert total == pytest.approx(7.18, abs=0.08)
    assert np.exp(oa.inner(f, np.log) / total) == pytest.approx(4.95, abs=0.2)
    assert f(np.geomspace(0.1, 1e4, 5000)).min() >= 0
    assert peak_memory() < 100e6


def test_rings_of_a_photoelectron_image(measured):
    row, radii = measured("abel_o2_row.csv"), oa.L2(0, 512)
    post = oa.posterior(
        oa.Eq(oa.abel(radii, oa.Points(row["x_px"])) @ oa.unknown(radii), row["counts"])
    )
    assert post.noise_std == pytest.approx(42, abs=2)
    assert oa.inner(post.mean, lambda r: (r > 350) & (r < 370)) == pytest.approx(42.5, abs=1)
    r = np.arange(330, 430, 0.1)
    peaks = scipy.signal.find_peaks(f := post.mean(r))[0]
    tallest = np.sort(r[peaks[np.argsort(f[peaks])[-5:]]])
    assert tallest == pytest.approx([340, 360, 379, 398, 416], abs=2)


@pytest.mark.parametrize(
    ("axis", "backend"),
    [(oa.Points(np.arange(-80, 81)), None), (oa.L2(-80, 80), oa.Kernel(size=160))],
    ids=["pixels", "function"],
)
def test_a_tooth_predicts_unseen_angles_better_than_back_projection(measured, axis, backend):
    table = measured("tomo_tooth_sinogram.csv").to_numpy()
    degrees, sinogram, offsets = table[:, 0], table[:, 1:], np.arange(160) - 73.6
    held = np.arange(len(degrees)) % 10 == 5

    centred = scipy.ndimage.shift(sinogram, (0, 80 - 73.6), mode="nearest")
    image = transform.iradon(centred[~held].T, degrees[~held])
    image[np.hypot(*(np.indices(image.shape) - 80)) >= 80] = 0
    peer = np.linalg.norm(transform.radon(image, degrees[held]).T - centred[held])

    X, angles = oa.tensor(axis, axis), np.radians(degrees)
    equation = oa.Eq(oa.radon(X, angles[~held], offsets) @ oa.unknown(X), sinogram[~held])
    tooth = oa.solve(equation, oa.Tikhonov(penalty=oa.gradient(X)), backend=backend).x
    assert oa.norm(oa.radon(X, angles[held], offsets) @ tooth - sinogram[held]) < peer
