"""F: instrumental regression with a band, on 1,000 rows of the thesis's design 4.5."""

import numpy as np

import opalg as oa
from jobs import Job, relative_error
from models import thesis_sample

X, W, DISTURBANCE = thesis_sample(np.random.default_rng(0))
Y = X**2 + DISTURBANCE
GRID = np.linspace(*np.quantile(X, [0.02, 0.98]), 100)


def ours():
    post = oa.models.iv(Y, X, W)
    return np.array([post.mean(GRID), *post.band(GRID, simultaneous=True)])


def error(values):
    return relative_error(values[0], GRID**2)


JOBS = {"F": Job("instrumental regression with a band", ours, error, 0.3, [])}
