"""The rules about powers, inverses and functions of operators."""

from dataclasses import replace

import numpy as np

from opalg.algebra import scalars
from opalg.algebra.adjoints import adjoint, gram_root
from opalg.algebra.constructors import kron
from opalg.algebra.operators import (
    LONG,
    Block,
    FunctionOf,
    Identity,
    Kron,
    Operator,
    Power,
    Product,
    Scaled,
    Sum,
    Zero,
    children,
    product,
    with_children,
)
from opalg.algebra.properties import is_defined, is_regular, knows
from opalg.algebra.scalars import Real, holds
from opalg.algebra.traversal import fold


def power_of_power(node: Power) -> Operator | None:
    """(A^a)^b = A^(ab). It fails for (A²)^½ unless A is positive."""
    inner = node.operator
    if not isinstance(inner, Power):
        return None
    A, a, b = inner.operator, inner.exponent, node.exponent
    whole = holds(a, "integer") and holds(b, "integer")
    if not (is_defined(A, a) and is_defined(A, b) and (whole or knows(A, "positive"))):
        return None
    return _raised(A, scalars.multiply(a, b))


def power_of_product(node: Power) -> Operator | None:
    """(AB)² = ABAB and (AB)⁻¹ = B⁻¹A⁻¹, while the result is short."""
    base, p = node.operator, node.exponent
    if not isinstance(base, Product) or scalars.is_symbolic(p) or not holds(p, "integer") or not p:
        return None
    if p != -1 and abs(p) * len(base.factors) > LONG:
        return None
    if p > 0:
        return product(*base.factors * int(p))
    if not all(map(is_regular, base.factors)):
        return None
    return product(*[factor.inv for factor in reversed(base.factors)] * int(-p))


def power_of_blocks(node: Power) -> Operator | None:
    """A power goes to each factor of a Kronecker product, and to each block on a diagonal."""
    base, p = node.operator, node.exponent
    if isinstance(base, Kron):
        parts = list(base.factors)
    elif isinstance(base, Block) and len(base.rows) == len(base.rows[0]):
        parts = [row[i] for i, row in enumerate(base.rows)]
        outside = [e for i, row in enumerate(base.rows) for j, e in enumerate(row) if i != j]
        if not all(isinstance(entry, Zero) for entry in outside):
            return None
    else:
        return None
    if not all(is_defined(A, p) and (p == -1 or A.domain.matches(A.codomain)) for A in parts):
        return None
    if isinstance(base, Kron):
        return kron(*(A**p for A in parts))
    powers = [A**p for A in parts]
    rows = tuple(
        tuple(A if i == j else Zero(B.domain, A.codomain) for j, B in enumerate(powers))
        for i, A in enumerate(powers)
    )
    return Block(node.domain, node.codomain, rows)


def add_exponents(node: Product) -> Operator | None:
    """A^a A^b = A^(a+b), which also cancels inverses. A may be a run of several factors."""
    done: list[Operator] = []
    pending = list(node.factors[::-1])
    changed = False
    while pending:
        factor = pending.pop()
        merged = _merge(done, factor, pending)
        if merged is None:
            done.append(factor)
        else:
            changed = True
            pending += [] if isinstance(merged, Identity) else [merged]
    if not changed:
        return None
    return product(*done) if done else Identity(node.domain, node.domain)


def _merge(done: list[Operator], factor: Operator, pending: list[Operator]) -> Operator | None:
    """`factor` joined with the neighbours that have its base, which are then taken away."""
    base, exponent = _as_power(factor)
    if done and (before := _as_power(done[-1]))[0] == base and _may_add(base, before[1], exponent):
        done.pop()
        return _raised(base, scalars.add(before[1], exponent), factor)
    if isinstance(factor, Power) and isinstance(base, Product):
        run = list(base.factors)
        for side, expected in ((done, run), (pending, run[::-1])):
            if side[-len(run) :] == expected and _may_add(base, exponent, 1.0):
                del side[-len(run) :]
                return _raised(base, scalars.add(exponent, 1.0), Identity(base.domain, base.domain))
    return None


def _as_power(factor: Operator) -> tuple[Operator, Real]:
    return (factor.operator, factor.exponent) if isinstance(factor, Power) else (factor, 1.0)


def _may_add(base: Operator, a: Real, b: Real) -> bool:
    left_inverse = (a, b) == (-1, 1) and not isinstance(base, Product) and knows(base, "injective")
    return bool(left_inverse) or (is_defined(base, a) and is_defined(base, b))


def _raised(base: Operator, exponent: Real, first: Operator | None = None) -> Operator:
    """base^exponent. Where that is the identity, it is the one on the domain of `first`."""
    if not scalars.is_symbolic(exponent) and abs(exponent - round(exponent)) < 1e-15:
        exponent = float(round(exponent))  # 0.1 + 0.2 − 0.3
    if exponent == 0 and first is not None:
        return Identity(first.domain, first.domain)
    return base**exponent


def push_through(node: Product) -> Operator | None:
    """f(KK*) K = K f(K*K). Functions move to the right, so that both sides meet in one form."""
    factors, index, changed = list(node.factors), 0, False
    while index < len(factors):
        moved = _pushed(factors[index], factors[index + 1 : index + 1 + LONG])
        factors[index : index + len(moved)] = moved
        changed |= bool(moved)
        index += len(moved) - 1 if moved else 1
    return product(*factors) if changed else None


def _pushed(function: Operator, following: list[Operator]) -> list[Operator]:
    """The factors of K and then f(K*K), if `function` is f(KK*) and K is what follows it."""
    gram = _argument(function)
    mirrored: Operator
    if isinstance(gram, Power):  # K² is KK* where K is self-adjoint
        root, mirrored = [gram.operator], gram
    elif isinstance(gram, Product) and len(gram.factors) % 2 == 0 and gram_root(gram.factors):
        half = len(gram.factors) // 2
        root, mirrored = (
            list(gram.factors[:half]),
            product(*gram.factors[half:], *gram.factors[:half]),
        )
    else:
        return []
    if gram is function or following[: len(root)] != root:
        return []

    def visit(node: Operator, below: list[Operator | None]) -> Operator | None:
        if node == gram:
            return mirrored
        kept = [child for child in below if child is not None]
        if not isinstance(node, _SPECTRAL) or len(kept) < len(below):
            return None
        result = replace(
            with_children(node, kept), domain=mirrored.domain, codomain=mirrored.domain
        )
        return result if _exists(node) and _exists(result) else None

    result = fold(function, visit, lambda node: () if node == gram else children(node))
    return [] if result is None else [*root, result]


_SPECTRAL = Identity | Scaled | Sum | Power | FunctionOf


def _argument(function: Operator) -> Operator | None:
    """The first product or square of a self-adjoint operator inside sums, powers and functions."""
    node: Operator | None = function
    while isinstance(node, _SPECTRAL):
        if isinstance(node, Power) and node.exponent == 2 and _is_plain_hermitian(node.operator):
            break
        node = next((c for c in children(node) if not _is_scalar(c)), None)
    return node


def _is_plain_hermitian(operator: Operator) -> bool:
    return not isinstance(operator, _SPECTRAL | Product) and adjoint(operator) == operator


def _is_scalar(operator: Operator) -> bool:
    return isinstance(operator.operator if isinstance(operator, Scaled) else operator, Identity)


def _exists(node: Operator) -> bool:
    """One of KK* and K*K may have a null space that the other lacks, so f must allow for it."""
    if isinstance(node, Power):
        return is_defined(node.operator, node.exponent)
    if not isinstance(node, FunctionOf):
        return True
    if not isinstance(node.operator, Product | Power) or not knows(node.operator, "positive"):
        return False
    if scalars.is_symbolic(node.function):
        return bool(node.function(0).is_finite)
    return bool(np.isfinite(node.function.values(np.zeros(1))).all())
