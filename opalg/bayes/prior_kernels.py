"""The kernel of a prior's covariance, and those of the unknown's derivatives."""

from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from opalg.algebra.operators import Integral, Kron, Operator, Scaled, Sum, children, with_children
from opalg.algebra.traversal import walk
from opalg.arrays import Array, blocks, scattered
from opalg.errors import IllPosedError
from opalg.spaces import L2
from opalg.tracing import Traced, as_function
from opalg.tracing.derivative import is_differentiable, slope

_ENTRIES_AT_ONCE = 1 << 15


def has_kernel(covariance: Operator) -> bool:
    """Whether c(t, s) is at hand, as it is not for a product of operators."""
    if isinstance(covariance, Scaled | Sum | Kron):
        return all(map(has_kernel, children(covariance)))
    return isinstance(covariance, Integral)


def kernel_values(covariance: Operator, t: Array, s: Array) -> Array:
    """c(t, s) at locations that broadcast. Their coordinates lie along the first axis."""
    match covariance:
        case Scaled():
            return covariance.factor * kernel_values(covariance.operator, t, s)
        case Sum():
            return np.asarray(sum(kernel_values(term, t, s) for term in covariance.terms))
        case Kron():
            return np.asarray(np.prod([*map(kernel_values, covariance.factors, t, s)], axis=0))
    assert isinstance(covariance, Integral)
    return covariance.kernel.values(t, s)


def kernel_table(covariance: Operator, t: Array, s: Array) -> Array:
    """c at each of `t`, down, and each of `s`, across."""
    down, across = t.T[..., np.newaxis], s.T[..., np.newaxis, :]
    parts = blocks(len(t), _ENTRIES_AT_ONCE // len(s))
    return np.concatenate([kernel_values(covariance, down[..., b, :], across) for b in parts])


def has_derivative(covariance: Operator | None, order: int) -> bool:
    """Whether formulas give the covariances of this derivative. It raises if there is none."""
    if covariance is None or not has_kernel(covariance) or not isinstance(covariance.domain, L2):
        return False
    kernels = (node.kernel for node in walk(covariance) if isinstance(node, Integral))
    if not all(isinstance(k, Traced) and is_differentiable(k.formula, True) for k in kernels):
        return False
    space, shares = covariance.domain, 0.1 + 0.8 * scattered(5)
    t, before, after = (space.spread(shares + step) for step in (0, -1e-10, 1e-10))
    for own in range(1, order + 1):
        variances = kernel_values(differentiated(covariance, own, own), t, t)
        if not np.isfinite(variances).all():
            return False
        mixed = differentiated(covariance, own, own - 1)
        jumps = kernel_values(mixed, t, after) - kernel_values(mixed, t, before)
        smooth = np.abs(variances * space.coordinate(after) - variances * space.coordinate(before))
        rounding = 1e-12 * np.abs(kernel_values(mixed, t, t))
        if (np.abs(jumps) > 10 * smooth + rounding).any():
            raise IllPosedError(
                f"the prior is too rough: a derivative of order {own} has no finite variance. "
                "Smooth() has two derivatives, and kernels.gaussian any number"
            )
    return True


@lru_cache(maxsize=256)
def differentiated(covariance: Operator, left: int, right: int) -> Operator:
    """The covariance between the derivatives of these two orders."""
    if not left + right:
        return covariance
    if not isinstance(covariance, Integral):
        return with_children(
            covariance, [differentiated(c, left, right) for c in children(covariance)]
        )
    kernel = covariance.kernel
    assert isinstance(covariance.domain, L2)
    for argument in [0] * left + [1] * right:
        assert isinstance(kernel, Traced)
        along = partial(slope, kernel.formula, argument=argument, log=covariance.domain.log)
        kernel = as_function(along, (0, 0), "the kernel")
    return replace(covariance, kernel=kernel, positive=False)
