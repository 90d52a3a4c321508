"""F: instrumental regression with a band, on 1,000 rows of the thesis's design 4.5."""

import shutil
import subprocess

import numpy as np

import opalg as oa
from jobs import Job, Peer, relative_error
from models import thesis_sample

X, W, DISTURBANCE = thesis_sample(np.random.default_rng(0))
Y = X**2 + DISTURBANCE
GRID = np.linspace(*np.quantile(X, [0.02, 0.98]), 100)


def ours():
    post = oa.models.iv(Y, X, W)
    return np.array([post.mean(GRID), *post.band(GRID, simultaneous=True)])


def by_pynpiv():
    """A sieve whose size the data choose, with its uniform band by the bootstrap."""
    from npiv import npiv

    index = W.sum(axis=1, keepdims=True)  # it cannot choose a size with two instruments
    fit = npiv(Y, X[:, None], index, X_eval=GRID[:, None], ucb_deriv=False, progress=False)
    return np.array([fit["h"], fit["h_lower"], fit["h_upper"]])


def by_r():
    """Landweber's iteration with kernel smoothing, and one search for each bandwidth. No band."""
    script = f"""
        if (!requireNamespace("np", quietly = TRUE)) quit(status = 3)
        options(np.messages = FALSE)
        numbers <- scan("stdin", quiet = TRUE)
        grid <- numbers[1:{len(GRID)}]
        d <- as.data.frame(matrix(numbers[-(1:{len(GRID)})], ncol = 4))
        fit <- np::npregiv(y = d[[1]], z = d[[2]], w = d[3:4], zeval = grid, nmulti = 1)
        cat("\\n", fit$phi.eval)
    """
    numbers = " ".join(map(str, np.concatenate([GRID, Y, X, *W.T])))
    if shutil.which("Rscript"):
        done = subprocess.run(
            ["Rscript", "-e", script], input=numbers, capture_output=True, text=True
        )
        if done.returncode != 3:
            done.check_returncode()
            return np.array([done.stdout.split()[-len(GRID) :]], float)
    raise ModuleNotFoundError("R's np is not installed")


def error(values):
    """The estimators differ, so each is compared with the truth."""
    return relative_error(values[0], GRID**2)


PEERS = [
    Peer("pynpiv, told the instruments' index", by_pynpiv, goal=10, library="npiv"),
    Peer("R's np, no band", by_r, goal=10, slow=True),
]
JOBS = {"F": Job("instrumental regression with a band", ours, error, 0.3, PEERS)}
