"""Direct readings of an unknown function: where they are, and keeping them out of the basis."""

from collections.abc import Sequence

import numpy as np
import scipy

from opalg.algebra.operators import (
    Block,
    Evaluation,
    Operator,
    Product,
    Scaled,
    Sparse,
    Sum,
    Zero,
    children,
    product,
    scaled,
    total,
)
from opalg.arrays import Array
from opalg.discrete.partitions import is_partitioned
from opalg.spaces import Points

MAX_SITES = 4000


def direct_sites(operators: Sequence[Operator]) -> Array:
    """The distinct locations at which fused operators read their argument."""
    if any(is_partitioned(operator.codomain) for operator in operators):
        return np.empty(0)  # they are not all known
    found = [leaf.codomain.locations for leaf in _first(operators) if isinstance(leaf, Evaluation)]
    if found and found[0].ndim > 1:
        return np.unique(np.concatenate(found), axis=0)
    return np.unique(np.concatenate([[], *found]))


def positions(known: Array, asked: Array) -> Array:
    """The index in `known` of each location in `asked`; −1 where it has none."""
    both = np.concatenate([known, asked])
    kinds = np.unique(both, return_inverse=True, axis=0 if both.ndim > 1 else None)[1].ravel()
    index = np.full(len(both), -1)
    index[kinds[: len(known)]] = np.arange(len(known))
    return index[kinds[len(known) :]]


def read_only_directly(operators: Sequence[Operator]) -> bool:
    """Whether the operators see nothing of their argument but its values at some locations."""
    return all(isinstance(leaf, Evaluation | Zero) for leaf in _first(operators))


def split_direct(operator: Operator, sites: Points) -> tuple[Operator, Operator]:
    """A and B with operator @ f = A @ f + B @ f(sites), where A reads nothing directly."""
    match operator:
        case Evaluation():
            indices = positions(sites.t, operator.codomain.locations)
            picks = scipy.sparse.eye_array(sites.size, format="csr")[indices]
            selection = Sparse.of(sites, operator.codomain, picks)
            return Zero(operator.domain, operator.codomain), selection
        case Scaled():
            rest, direct = split_direct(operator.operator, sites)
            return scaled(operator.factor, rest), scaled(operator.factor, direct)
        case Product():
            rest, direct = split_direct(operator.factors[-1], sites)
            return product(*operator.factors[:-1], rest), product(*operator.factors[:-1], direct)
        case Sum():
            rests, directs = zip(
                *(split_direct(term, sites) for term in operator.terms), strict=True
            )
            return total(*rests), total(*directs)
        case Block() if _is_column(operator):
            pairs = [split_direct(entry, sites) for (entry,) in operator.rows]
            return (
                Block(operator.domain, operator.codomain, tuple((rest,) for rest, _ in pairs)),
                Block(sites, operator.codomain, tuple((direct,) for _, direct in pairs)),
            )
    return operator, Zero(sites, operator.codomain)


def _is_column(block: Block) -> bool:
    return len(block.rows[0]) == 1


def _first(operators: Sequence[Operator]) -> list[Operator]:
    """The leaves that meet the argument first."""
    leaves = []
    for operator in operators:
        match operator:
            case Product():
                leaves += _first(operator.factors[-1:])
            case Sum() | Scaled():
                leaves += _first(children(operator))
            case Block() if _is_column(operator):
                leaves += _first(children(operator))
            case _:
                leaves.append(operator)
    return leaves
