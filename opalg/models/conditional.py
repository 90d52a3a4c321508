"""The conditional expectation operator, estimated from a sample."""

from typing import Any

import numpy as np
import scipy

from opalg.algebra.constructors import matrix, multiplication
from opalg.algebra.integrals import integral
from opalg.algebra.operators import Operator
from opalg.arrays import Array, as_values, require_one_of
from opalg.discrete.evaluation import evaluate
from opalg.discrete.partitions import not_by_rows
from opalg.errors import DataError
from opalg.kernels import gaussian
from opalg.models.columns import coded, columns_of, require_aligned, require_varying, table_of
from opalg.models.instruments import Instruments, powers
from opalg.spaces import Points

_VALIDATED_ROWS = 1500


def conditional_expectation(
    z: Any, given: Any, method: str = "splines", bandwidth: Any = None
) -> Operator:
    """f(zᵢ) ↦ Ê[f(Z) | W = wᵢ], from `Points(z)` to `Points(w)`, both with the weights 1/n.

    "splines" projects on as many polynomials and splines in w as predict z. "kernel" takes local
    means with Gaussian weights; the `bandwidth`, in the units of each column of w, is by default
    chosen by cross-validation. Its adjoint `.H` is that of the estimate, and no second estimate.

    Examples:
        >>> T = oa.conditional_expectation([1, 3, 5, 9], [0, 0, 9, 9], "kernel", bandwidth=0.1)
        >>> print(np.asarray(T @ (lambda z: z)))
        [2. 2. 7. 7.]
    """
    require_one_of(method, ("splines", "kernel"), "method")
    require_aligned(z, given)
    inner = coded(columns_of(z, "z"))
    rows = inner[0].rows
    if inner[0].chunks:
        raise not_by_rows("conditional_expectation")
    outer = columns_of(given, "given", rows)
    require_varying(*inner, *outer)
    values, w = (table_of(coded(side)) for side in (inner, outer))
    Z, W = (Points(own, np.full(rows, 1 / rows)) for own in (values, w))
    targets = np.hstack([powers(own, 4) for own in values.T])
    if method == "splines" and bandwidth is None:
        Q = Instruments.of(outer, [], values - values.mean(axis=0), targets)(w)
        return matrix(Q, Y=W, name="Q") @ matrix(Q.T, Z, name="Q′")
    if bandwidth is None:
        bandwidth = _cross_validated(w / w.std(axis=0), targets[:, ::4]) * w.std(axis=0)
    if (widths := as_values(bandwidth, w.shape[1], "bandwidth", real=True)).min() <= 0:
        raise DataError(f"bandwidth must be positive, not {widths.min():g}")
    scaled = Points(w / widths)
    sums = integral(gaussian(1), scaled, name="N")
    same = scipy.sparse.eye_array(rows)
    means = multiplication(1 / np.asarray(evaluate(sums @ 1)), scaled) @ sums
    return matrix(same, scaled, W) @ means @ matrix(same, Z, scaled)


def _cross_validated(w: Array, targets: Array) -> float:
    """The bandwidth with the least leave-one-out error on some rows, scaled to all of them."""
    rows = np.lexsort([*targets.T, *w.T])[:: -(-len(w) // _VALIDATED_ROWS)]
    squares = scipy.spatial.distance.squareform(
        scipy.spatial.distance.pdist(w[rows], "sqeuclidean")
    )
    np.fill_diagonal(squares, np.inf)
    squares -= squares.min(axis=1, keepdims=True)  # so that a lone row still has a neighbour
    errors, candidates = [], np.geomspace(0.02, 3, 20)
    for width in candidates:
        weights = np.exp(squares * (-0.5 / width**2))
        errors.append(
            np.sum(
                (weights @ targets[rows] / weights.sum(axis=1, keepdims=True) - targets[rows]) ** 2
            )
        )
    return float(candidates[np.argmin(errors)] * (len(rows) / len(w)) ** (1 / (4 + w.shape[1])))
