"""Bins for a sample, and the operators that average over them."""

import numpy as np
import scipy

from opalg.algebra.constructors import evaluation, matrix
from opalg.algebra.operators import Operator
from opalg.arrays import Array
from opalg.chunks import summed
from opalg.models.columns import Column
from opalg.spaces import L2, Points


def spread_over(values: Array, low: float, high: float, count: int) -> Array:
    """Locations from `low` to `high`, halfway between evenly spaced ones and the quantiles."""
    distinct, counts = np.unique(
        np.concatenate([values.clip(low, high), [low, high]]), return_counts=True
    )
    ranks = np.cumsum(counts) - counts / 2
    shares = (ranks - ranks[0]) / np.ptp(ranks) + (distinct - low) / (high - low)
    return np.asarray(np.interp(np.linspace(0, 2, count), shares, distinct))


def edges_for(column: Column, low: float, high: float, breaks: Array) -> Array:
    """Those of bins far finer than any estimate can resolve.

    Where the values are rounded, edges fall midway between them, or the bins would alternate.
    """
    values = column.values
    edges = spread_over(values, low, high, int(np.clip(9 * column.rows**0.25, 24, 300)))
    # A bin that reached from the bulk far into a heavy tail would not be fine.
    edges, distinct = (
        np.union1d(edges, breaks[(low < breaks) & (breaks < high)]),
        np.unique(values),
    )
    if len(distinct) < 0.7 * len(values) and len(distinct) > 1:
        step = np.diff(distinct).min()
        if np.allclose(
            np.diff(distinct) / step, np.rint(np.diff(distinct) / step), atol=1e-3, rtol=0
        ):
            inner = distinct[0] + step * (np.floor((edges[1:-1] - distinct[0]) / step + 1e-6) + 0.5)
            edges = np.array([low, *np.unique(inner[(low < inner) & (inner < high)]), high])
    return edges


def counts_in(edges: Array, column: Column) -> Array:
    (counts,) = summed(lambda values: np.histogram(values, edges)[:1], column.whole)
    return np.asarray(counts)


def differences(edges: Array) -> Operator:
    """From a running integral at the edges to the mean of the integrand over each bin."""
    widths = np.diff(edges)
    steps = scipy.sparse.diags_array(
        np.outer([-1, 1], 1 / widths), offsets=[0, 1], shape=(len(widths), len(edges))
    )
    return matrix(steps, Points(edges), Points(edges[:-1] + widths / 2), name="Δ")


def bin_means(X: L2, edges: Array) -> Operator:
    """The mean of a function over each bin. Simpson's rule will do for bins so fine."""
    count = len(edges) - 1
    nodes = np.interp(np.arange(2 * count + 1) / 2, np.arange(count + 1), edges)
    rule = scipy.sparse.diags_array(
        [1 / 6, 4 / 6, 1 / 6], offsets=[0, 1, 2], shape=(2 * count - 1, 2 * count + 1)
    )
    E = evaluation(X, nodes, name="E")
    return matrix(rule.tocsr()[::2], E.codomain, Points(nodes[1::2]), name="Mean") @ E


def smoothed(counts: Array, sizes: Array) -> Array:
    """A first guess of counts per size: from enough neighbouring bins to hold a few counts."""
    rates = np.full(len(counts), counts.sum() / sizes.sum())
    for width in (len(counts) / 4, len(counts) / 8, len(counts) / 16, len(counts) / 32):
        near, size = (scipy.ndimage.gaussian_filter1d(1.0 * own, width) for own in (counts, sizes))
        rates = np.where(near * width > 1.5, near / size, rates)
    return rates
