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


@pytest.mark.parametrize("angle", range(26, 139, 16))
def test_light_scattering(measured, angle):
    table = measured("dls_particles.csv")
    q = 4 * np.pi * 1.332 * np.sin(np.radians(angle) / 2) / 632.8e-9
    rate = q**2 * scipy.constants.k * 292.937 / (6 * np.pi * 1.00703e-3) * 1e6  # nm per ms
    R, g = oa.L2(1, 1e4, log=True), table[f"g2m1_{angle}deg"]
    K = oa.integral(lambda t, r: np.exp(-rate * t / r), R, oa.Points(table["lag_ms"]))
    f = oa.solve(oa.Eq(K @ oa.unknown(R), np.sign(g) * np.sqrt(abs(g))), bounds=(0, None)).x
    r = np.geomspace(1, 1e4, 4000)
    peak, mass = r[np.argmax(f(r))], oa.inner(f, 1)
    assert oa.norm(f) < 5 and 40 < peak < 110 and 0.9 < mass < 1.1, (peak, mass)  # noqa: PT018
    if angle == 90:
        assert peak == pytest.approx(65, abs=5)
        assert mass == pytest.approx(0.986, abs=0.015)


def test_impedance_of_a_resistor_and_a_pair(measured):
    table = measured("eis_dummy_rc.csv")
    omega, T = oa.Points(2 * np.pi * table["freq_hz"]), oa.L2(1e-5, 1, log=True)
    gamma, series = oa.unknown(T), oa.unknown(oa.Euclidean(2))
    model = oa.integral(lambda w, tau: 1 / (1 + 1j * w * tau), T, omega) @ gamma
    model += oa.columns([1, lambda w: 1j * w], omega) @ series
    result = oa.solve(
        oa.Eq(model, table["z_real_ohm"] + 1j * table["z_imag_ohm"]), bounds=(0, None)
    )
    total = oa.inner(result[gamma].x, 1)
    tau = np.exp(oa.inner(result[gamma].x, np.log) / total)
    assert (result[series].x[0], total, tau) == pytest.approx((29.1, 46.7, 4.87e-4), rel=0.03)


def test_fluorescence_lifetime(measured):
    table = measured("tcspc_atto550.csv")
    t, T = oa.Points(table["t_ns"]), oa.L2(0.1, 20, log=True)
    decays = oa.integral(lambda t, tau: np.exp(-t / tau), T, since := oa.Points(t.t - t.t[0]))
    blur = oa.convolution((t.t + 0.11, table["irf_counts"]), since, t)
    f, offset = oa.unknown(T), oa.columns([1], t) @ oa.unknown(oa.Euclidean(1))
    found = oa.solve(oa.Eq(blur @ decays @ f + offset, table["counts"]), bounds=(0, None))[f].x
    assert oa.inner(found, lambda tau: tau) / oa.inner(found, 1) == pytest.approx(3.05, rel=0.1)


def test_the_band_for_the_total_of_a_rock_core(measured):
    echoes, T = measured("nmr_cpmg.csv"), oa.L2(0.1, 1e4, log=True)
    K = oa.integral(lambda t, T: np.exp(-t / T), T, oa.Points(echoes["t_ms"]))
    post = oa.posterior(oa.Eq(K @ oa.unknown(T), echoes["real"]), bounds=(0, None))
    (low,), (high,) = (oa.functional(1, T) @ post).band()
    assert 7 < low < 7.18 < high < 7.4
    assert post.band(np.geomspace(0.1, 1e4, 1000))[0].min() >= 0


def test_the_delay_of_the_fluorescence(measured):
    table, delay = measured("tcspc_atto550.csv"), oa.scalar("delay", real=True)
    t, T = oa.Points(table["t_ns"]), oa.L2(0.1, 20, log=True)
    decays = oa.integral(lambda t, tau: np.exp(-t / tau), T, since := oa.Points(t.t - t.t[0]))
    blur = oa.convolution((t.t + delay, table["irf_counts"]), since, t)
    model = blur @ decays @ oa.unknown(T) + oa.columns([1], t) @ oa.unknown(oa.Euclidean(1))
    shape = oa.Relative(np.sqrt(table["counts"] + 1))
    post = oa.posterior(oa.Eq(model, table["counts"]), noise_std=shape, fit={delay: (-1, 1)})
    assert post.parameters["delay"] == pytest.approx(0.11, abs=0.05)
