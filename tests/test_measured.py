"""Measured data, from calls that give no α and no size."""

import tracemalloc

import numpy as np
import pytest

import opalg as oa


def test_nmr_relaxation_of_a_rock_core(measured, backend):
    echoes = measured("nmr_cpmg.csv")
    T = oa.L2(0.1, 1e4, log=True)
    K = oa.integral(lambda t, T: np.exp(-t / T), T, oa.Points(echoes["t_ms"]))
    tracemalloc.start()
    f = oa.solve(oa.Eq(K @ oa.unknown(T), echoes["real"]), bounds=(0, None), backend=backend).x
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    total = oa.inner(f, 1)
    assert total == pytest.approx(7.18, abs=0.08)
    assert np.exp(oa.inner(f, np.log) / total) == pytest.approx(4.95, abs=0.2)
    assert f(np.geomspace(0.1, 1e4, 5000)).min() >= 0
    assert peak < 100e6
