"""First-kind problems with known solutions: kernel, interval of t, interval of s, solution."""

import numpy as np

UNIT, HALF = (0, 1), (-np.pi / 2, np.pi / 2)


def bump(u):
    return np.where(np.abs(u) < 3, 1 + np.cos(np.pi * u / 3), 0)


def flux(t, s):
    u = np.maximum(t - s, 1e-9)
    return u**-1.5 * np.exp(-1 / (4 * u)) / (2 * np.sqrt(np.pi))


def pulse(s):
    z = 20 * s
    later = np.where(z < 3, 0.75 + (z - 2) * (3 - z), 0.75 * np.exp(-2 * (z - 3)) * (z < 10))
    return np.where(z < 2, 3 * z**2 / 16, later)


def bell(s, centre, width):
    return np.exp(-(((s - centre) / width) ** 2))


# Collected by P. C. Hansen.
CLASSIC = {
    "shaw": (
        lambda t, s: (np.cos(t) + np.cos(s)) ** 2 * np.sinc(np.sin(t) + np.sin(s)) ** 2,
        HALF,
        HALF,
        lambda s: 2 * np.exp(-6 * (s - 0.8) ** 2) + np.exp(-2 * (s + 0.5) ** 2),
    ),
    "phillips": (lambda t, s: bump(t - s), (-6, 6), (-6, 6), bump),
    "baart": (lambda t, s: np.exp(t * np.cos(s)), (0, np.pi / 2), (0, np.pi), np.sin),
    "foxgood": (lambda t, s: np.sqrt(t**2 + s**2), UNIT, UNIT, lambda s: s),
    "gravity": (
        lambda t, s: 0.25 * (0.0625 + (t - s) ** 2) ** -1.5,
        UNIT,
        UNIT,
        lambda s: np.sin(np.pi * s) + np.sin(2 * np.pi * s) / 2,
    ),
    "deriv2": (lambda t, s: t * s - np.minimum(t, s), UNIT, UNIT, lambda s: s),
    "heat": (flux, UNIT, UNIT, pulse),
}

# The default rule was chosen on these as well as on the classic ones.
PRACTICE = {
    "blurred box": (lambda t, s: bell(t, s, 0.05), UNIT, UNIT, lambda s: (abs(s - 0.4) < 0.15) * 1),
    "blurred lines": (
        lambda t, s: 1 / (1 + ((t - s) / 0.04) ** 2),
        UNIT,
        UNIT,
        lambda s: bell(s, 0.3, 0.02) + bell(s, 0.6, 0.05) / 2,
    ),
    "slope of a wave": (lambda t, s: (s <= t) * 1, UNIT, UNIT, lambda s: 1 + np.sin(25 * s)),
    "slope of an arc": (lambda t, s: (s <= t) * 1, UNIT, UNIT, lambda s: np.cos(3 * s)),
    "slope of a step": (lambda t, s: (s <= t) * 1, UNIT, UNIT, lambda s: bell(s, 0.5, 0.15)),
    "mild blur": (lambda t, s: np.exp(-5 * abs(t - s)), UNIT, UNIT, lambda s: 1 + s**2),
    "two decays": (
        lambda t, s: np.exp(-(10 ** (t - s))),
        (-3, 2),
        (-3, 1),
        lambda s: bell(s, -1.8, 0.3) + bell(s, 0, 0.25),
    ),
}

# These played no part in choosing it.
UNSEEN = {
    "moments": (lambda t, s: s ** (20 * t), UNIT, UNIT, lambda s: s * (1 - s) ** 2),
    "band limit": (lambda t, s: np.sinc(8 * (t - s)), UNIT, UNIT, lambda s: bell(s, 0.6, 0.15)),
    "afterglow": (
        lambda t, s: (s <= t) * np.exp(-10 * abs(t - s)),
        UNIT,
        UNIT,
        lambda s: np.maximum(1 - 5 * abs(s - 0.3), 0),
    ),
    "chirp": (lambda t, s: np.exp(-15 * abs(t - s)), UNIT, UNIT, lambda s: np.sin(14 * s**2)),
    "stieltjes": (lambda t, s: 1 / (t + s), (0.1, 5), (0.1, 5), lambda s: s * np.exp(-s)),
    "warm rod": (
        lambda t, s: bell(t, s, 0.2) - bell(t, -s, 0.2) - bell(t, 2 - s, 0.2),
        UNIT,
        UNIT,
        lambda s: np.minimum(3 * s, 1.5 * (1 - s)),
    ),
}
