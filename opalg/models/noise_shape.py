"""How the size of a regression's noise varies, by smoothing the logarithm of its variance."""

import numpy as np
import scipy

from opalg.algebra.equations import Eq, unknown
from opalg.arrays import Array
from opalg.bayes.posterior import posterior
from opalg.bayes.priors import Smooth
from opalg.models.readings import Interpolation, reader
from opalg.spaces import L2, tensor

_CELL, _MOST_CELLS = 6, 64  # the fewest residuals to a variance, and the most variances
_CHANCE = 0.01  # of taking even noise for uneven


def varying_std(squares: Array, seen: Array, at: Array) -> Array | None:
    """At the locations `at`, from squared residuals at `seen`. None if it does not clearly vary."""
    axes = np.atleast_2d(seen.T)
    per_axis = int(min(len(squares) / _CELL, _MOST_CELLS) ** (1 / len(axes)))
    ranks = [scipy.stats.rankdata(own) / (len(own) + 1) for own in axes]
    codes = [(own * per_axis).astype(int) for own in ranks]
    cells = np.unique(np.ravel_multi_index(codes, [per_axis + 1] * len(axes)), return_inverse=True)[
        1
    ]
    counts = np.bincount(cells)
    if len(counts) < 2:
        return None
    variances = np.maximum(np.bincount(cells, squares) / counts, 1e-8 * squares.mean())
    # The mean and the sd of the logarithm of χ²; heavy tails widen the latter.
    logs = np.log(variances) - scipy.special.digamma(counts / 2) + np.log(counts / 2)
    tails = np.mean((squares / variances[cells]) ** 2 * (counts[cells] + 2) / counts[cells])
    std = np.sqrt(scipy.special.polygamma(1, counts / 2) * max((tails - 1) / 2, 1))
    centres = np.column_stack([np.bincount(cells, own) / counts for own in axes]).squeeze()
    if not _varies(logs, std, centres):
        return None
    whole = np.atleast_2d(at.T)
    space = tensor(*(L2(own.min(), own.max()) for own in whole))
    equation = Eq(reader(space, centres) @ unknown(space), logs)
    smooth = posterior(equation, Smooth(trend=0, spread=1), noise_std=std).mean
    rows = Interpolation(at)
    return np.asarray(np.exp(rows.at_rows(smooth(rows.nodes)).clip(logs.min(), logs.max()) / 2))


def _varies(logs: Array, std: Array, centres: Array) -> bool:
    """Whether a quadratic in the cells' ranks, or the cells by themselves, beat a constant."""
    ranks = scipy.stats.rankdata(centres.reshape(len(logs), -1), axis=0) / len(logs)
    design = np.column_stack([np.ones(len(logs)), ranks, ranks**2]) / std[:, np.newaxis]
    left = logs / std - np.average(logs, weights=std**-2) / std
    slow = design @ np.linalg.lstsq(design, left)[0]
    chances = scipy.special.chdtrc([design.shape[1] - 1, len(logs) - 1], [slow @ slow, left @ left])
    return bool(chances.min() < _CHANCE)
