"""Fused operators to maps that keep their structure, where a matrix would be too large."""

from __future__ import annotations

import math
import operator
from functools import partial, reduce
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy

from opalg.algebra.adjoints import adjoint
from opalg.algebra.operators import (
    Adjoint,
    Block,
    Evaluation,
    External,
    Identity,
    Integral,
    Kron,
    Multiplication,
    Operator,
    Power,
    Product,
    Radon,
    Scaled,
    Sparse,
    Sum,
    Zero,
    children,
)
from opalg.arrays import Array
from opalg.discrete import integral_maps, maps, radon
from opalg.discrete.basis import ALL, FiniteBasis
from opalg.errors import DataError
from opalg.spaces import L2, Box, Finite

if TYPE_CHECKING:
    from opalg.discrete.lowering import Lowering

SMALL = 1 << 20  # entries, of a matrix that is quicker dense than any other way
WORTH_STORING = 1 << 24  # entries of a kernel that is applied again and again
_FEW_RAYS = 1000
_MOST_FILL = 5e7


def linear(lowering: Lowering, node: Operator) -> Any:
    """The operator as a `LinearOperator`, for applying many times."""
    return lowering.once(("linear", node), lambda: _linear(lowering, node))


def _linear(lowering: Lowering, node: Operator) -> Any:
    of = partial(linear, lowering)
    match node:
        case Sum():
            return maps.added(list(map(of, node.terms)))
        case Scaled():
            return node.factor * of(node.operator)
        case Product():
            return maps.chained(list(map(of, node.factors)))
        case Adjoint():
            return of(node.operator).H
        case Block():
            return maps.blockwise([list(map(of, row)) for row in node.rows])
        case Power() if node.exponent.is_integer() and lowering.entries(node) > SMALL:
            base = of(node.operator) if node.exponent > 0 else _inverse(lowering, node.operator)
            return base ** int(abs(node.exponent))
    found = leaf_map(lowering, node) if _keeps_structure(lowering, node) else None
    return maps.as_map(lowering.matrix(node)) if found is None else found


def is_structured(lowering: Lowering, node: Operator) -> bool:
    """Whether the operator can be applied without any dense matrix that is not small."""
    if lowering.entries(node) <= SMALL:
        return True
    if isinstance(node, Sum | Scaled | Product | Adjoint | Block):
        return all(is_structured(lowering, child) for child in children(node))
    return _keeps_structure(lowering, node) and leaf_map(lowering, node) is not None


def _keeps_structure(lowering: Lowering, node: Operator) -> bool:
    """Whether a leaf's own map, if it has one, is better than its matrix for repeated use."""
    entries, X, Y = lowering.entries(node), node.domain, node.codomain
    if isinstance(node, Integral) and isinstance(X, Finite) and isinstance(Y, Finite):
        limit = SMALL if lowering.backend.is_matrix_free else WORTH_STORING
        return entries > limit or integral_maps.is_toeplitz(lowering.bind(node), Y, X)
    if isinstance(node, Radon) and isinstance(X, Box):
        return not _is_exact(lowering, node) or entries > WORTH_STORING
    return entries > SMALL or not isinstance(X, L2)


def leaf_map(lowering: Lowering, node: Operator) -> Any:
    """The map of a leaf or a Kronecker product; None where it has nothing but its matrix."""
    return lowering.once(("leaf", node), lambda: _leaf_map(lowering, node))


def _leaf_map(lowering: Lowering, node: Operator) -> Any | None:
    X, Y = node.domain, node.codomain
    match node:
        case Identity() | Zero() | Sparse() | Multiplication(domain=Finite()):
            return maps.as_map(sparse(lowering, node))
        case Multiplication():
            return _multiplication(lowering, node)
        case Kron():
            return maps.kronecker([linear(lowering, factor) for factor in node.factors])
        case External():
            return _external(node)
        case Evaluation():
            sampler = lowering.functions(node.domain).sampler(node.codomain.locations)
            return maps.diagonal(node.codomain.root_weights) @ sampler
        case Radon(domain=Box() as box):
            method = radon.exactly if _is_exact(lowering, node) else radon.by_resampling
            return method(node, lowering.tensor_basis(box))
        case Radon():
            return radon.of_pixels(node)
        case Integral() if isinstance(X, Finite) and isinstance(Y, Finite):
            return integral_maps.between_points(lowering.bind(node), Y, X)
        case Integral() if isinstance(X, Box) or isinstance(Y, Box):
            return integral_maps.from_box(lowering, node)
        case Integral():
            rows = FiniteBasis(Y, ALL) if isinstance(Y, Finite) else lowering.basis(Y)
            return lowering.backend.implicit(lowering.bind(node), rows, lowering.basis(X))
    return None


def sparse(lowering: Lowering, node: Operator) -> Any | None:
    """The sparse matrix of an operator that is made of sparse and diagonal ones; else None."""
    parts: list[Any] = []
    for child in children(node):
        parts.append(sparse(lowering, child))
        if parts[-1] is None:
            return None
    diagonal = scipy.sparse.diags_array
    match node:
        case Identity():
            return scipy.sparse.eye_array(lowering.size(node.domain), format="csr")
        case Zero():
            return scipy.sparse.csr_array(
                (lowering.size(node.codomain), lowering.size(node.domain))
            )
        case Multiplication(domain=Finite()):
            return diagonal(np.ravel(node.multiplier), format="csr")
        case Sparse() if node.domain.weights is None and node.codomain.weights is None:
            return node.array
        case Sparse():
            left, right = node.codomain.root_weights, 1 / node.domain.root_weights
            return scipy.sparse.csr_array(diagonal(left) @ node.array @ diagonal(right))
        case Sum():
            return reduce(operator.add, parts)
        case Scaled():
            return node.factor * parts[0]
        case Adjoint():
            return parts[0].conj().T.tocsr()
        case Block():
            return scipy.sparse.block_array(node.in_rows(parts), format="csr")
        case Kron() if math.prod(part.nnz for part in parts) <= _MOST_FILL:
            return reduce(partial(scipy.sparse.kron, format="csr"), parts)
        case Product():
            return reduce(_product_unless_full, parts)
    return None


def _product_unless_full(left: Any, right: Any) -> Any | None:
    if left is None or np.diff(right.indptr)[left.indices].sum() > _MOST_FILL:
        return None
    return left @ right


def _is_exact(lowering: Lowering, node: Radon) -> bool:
    tight = lowering.survey.tol < 1e-6 and not lowering.backend.size
    return tight or node.codomain.size <= _FEW_RAYS


def _multiplication(lowering: Lowering, node: Multiplication) -> Any:
    basis = lowering.functions(node.domain)
    points, weights = basis.rule()
    values = node.multiplier._at(points)
    if not np.isfinite(values).all():
        raise DataError(f"a function on {node.domain} is NaN or infinite somewhere inside it")
    if isinstance(node.domain, Box):
        to_nodes = lowering.tensor_basis(node.domain).to_nodes
        return to_nodes.H @ maps.diagonal(values) @ to_nodes
    sampler = basis.sampler(points)
    return sampler.H @ maps.diagonal(values * weights) @ sampler


def _external(node: External) -> Any:
    def by_columns(method: str, height: int, x: Array) -> Array:
        if np.iscomplexobj(x) and dtype.kind != "c":
            return by_columns(method, height, x.real) + 1j * by_columns(method, height, x.imag)
        try:
            images = [getattr(node.action, method)(column.copy()) for column in x.T]
        except (NotImplementedError, AttributeError) as error:
            raise DataError(f"{node!r} has no adjoint; give the operator an rmatvec") from error
        if not np.isfinite(images).all():
            raise DataError(f"the {method} of {node!r} gives NaN or infinite values")
        return np.reshape(images, (-1, height)).T

    X, Y, dtype = node.domain, node.codomain, np.dtype(getattr(node.action, "dtype", float))
    forward, backward = (
        partial(by_columns, "matvec", Y.size),
        partial(by_columns, "rmatvec", X.size),
    )
    on_values = maps.Map((Y.size, X.size), dtype, forward, backward)
    return maps.diagonal(Y.root_weights) @ on_values @ maps.diagonal(1 / X.root_weights)


def _inverse(lowering: Lowering, node: Operator) -> Any:
    forward = linear(lowering, node)
    solvers = (lambda x, A=A: lowering.inverse(A) @ x for A in (node, adjoint(node)))
    return maps.Map(forward.shape[::-1], forward.dtype, *solvers)
