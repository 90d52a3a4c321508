"""The rules of `simplify`, in the order in which they are tried.

A rule takes a node and gives an equal operator, or None where it does not apply or its
conditions are not known to hold. Each is sound by itself, whatever state the children are in.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from opalg.algebra import scalars
from opalg.algebra.adjoints import transposed
from opalg.algebra.constructors import kron
from opalg.algebra.exponents import (
    add_exponents,
    power_of_blocks,
    power_of_power,
    power_of_product,
    push_through,
)
from opalg.algebra.operators import (
    Adjoint,
    Block,
    Filtered,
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
    scaled,
    terms_of,
    total,
    unscaled,
    with_children,
)
from opalg.algebra.properties import knows
from opalg.algebra.scalars import Scalar, holds


class Rule(NamedTuple):
    """`kinds` are the nodes that `apply` can rewrite."""

    name: str
    kinds: tuple[type[Operator], ...]
    apply: Callable[..., Operator | None]


def _adjoint(node: Adjoint) -> Operator | None:
    inner = node.operator
    if isinstance(inner, Adjoint):
        return inner.operator
    return transposed(inner, [child.H for child in children(inner)])


def _self_adjoint(node: Adjoint) -> Operator | None:
    return node.operator if knows(node.operator, "self_adjoint") else None


def _zero(node: Operator) -> Operator | None:
    zeros = [isinstance(child, Zero) for child in children(node)]
    if isinstance(node, Sum) and any(zeros) and not all(zeros):
        return total(*(term for term in node.terms if not isinstance(term, Zero)))
    vanishes = all(zeros) if isinstance(node, Sum | Block) else any(zeros)
    if isinstance(node, Scaled):
        vanishes |= node.factor == 0
    if isinstance(node, Power):
        vanishes &= holds(node.exponent, "positive")
    return Zero(node.domain, node.codomain) if vanishes else None


def _identity(node: Operator) -> Operator | None:
    one = Identity(node.domain, node.domain)
    others = [child for child in children(node) if not isinstance(child, Identity)]
    if isinstance(node, Block):
        entries = [(i == j, e) for i, row in enumerate(node.rows) for j, e in enumerate(row)]
        diagonal = all(isinstance(e, Identity if on else Zero) for on, e in entries)
        return one if diagonal and len(node.rows) == len(node.rows[0]) else None
    if not others or (isinstance(node, Power) and node.exponent == 0):
        return one
    if isinstance(node, Power) and node.exponent == 1:
        return node.operator
    shorter = isinstance(node, Product) and len(others) < len(node.factors)
    return product(*others) if shorter else None


def _flatten(node: Operator) -> Operator | None:
    below = children(node)
    if isinstance(node, Block):
        return below[0] if len(below) == 1 else None
    if not any(type(child) is type(node) for child in below):
        return None
    if isinstance(node, Kron):
        return kron(*(f for k in below for f in (k.factors if isinstance(k, Kron) else [k])))
    flat = product(*below)
    return flat if len(children(flat)) > len(below) else None


def _scalars(node: Operator) -> Operator | None:
    if isinstance(node, Scaled):
        factor = scalars.canonical(node.factor)
        untidy = factor == 1 or factor != node.factor or isinstance(node.operator, Scaled)
        return scaled(factor, node.operator) if untidy else None
    if isinstance(node, Power):
        return _scalar_of_power(node)
    if not any(isinstance(child, Scaled) for child in children(node)):
        return None
    factor = 1.0
    coefficients, cores = zip(*map(unscaled, children(node)), strict=True)
    for coefficient in coefficients:
        factor = scalars.multiply(factor, coefficient)
    # The product of many scalars may leave the range of floats, where the operator does not.
    representable = scalars.is_symbolic(factor) or 1e-300 < abs(factor) < 1e300
    return scaled(factor, replace(with_children(node, cores), name=None)) if representable else None


def _scalar_of_power(node: Power) -> Operator | None:
    p, (c, core) = node.exponent, unscaled(node.operator)
    if (tidy := scalars.canonical(p)) != p:
        return replace(node, exponent=tidy)
    whole = holds(p, "integer") and (holds(p, "nonnegative") or holds(c, "nonzero"))
    if core is node.operator or not (whole or holds(c, "positive")):
        return None
    factor = scalars.power(c, p)
    return None if factor is None else scaled(factor, replace(node, operator=core))


def _like_terms(node: Sum) -> Operator | None:
    collected: dict[Operator, Scalar] = {}
    for outer, group in map(unscaled, node.terms):
        for inner, core in map(unscaled, terms_of(group)):
            collected[core] = scalars.add(collected.get(core, 0.0), scalars.multiply(outer, inner))
    nested = any(isinstance(unscaled(term)[1], Sum) for term in node.terms)
    if len(collected) == len(node.terms) and not nested:
        return None
    terms = [scaled(factor, core) for core, factor in collected.items() if factor != 0]
    return total(*terms) if terms else Zero(node.domain, node.codomain)


def _block_sum(node: Sum) -> Operator | None:
    blocks = [(c, B) for c, B in map(unscaled, node.terms) if isinstance(B, Block)]
    if not blocks:
        return None
    first = blocks[0][1]
    alike = [(c, B) for c, B in blocks if _shape(B) == _shape(first)]
    identities = [(c, B) for c, B in map(unscaled, node.terms) if isinstance(B, Identity)]
    if len(first.rows) == len(first.rows[0]):
        alike += [(c, _identity_like(first)) for c, _ in identities]
    else:
        identities = []
    if len(alike) < 2:
        return None
    columns = zip(*([scaled(c, entry) for entry in children(B)] for c, B in alike), strict=True)
    merged = with_children(replace(first, name=None), [total(*entries) for entries in columns])
    used = {id(B) for _, B in [*alike, *identities]}
    return total(merged, *(term for term in node.terms if id(unscaled(term)[1]) not in used))


def _shape(block: Block) -> tuple[int, int]:
    return len(block.rows), len(block.rows[0])


def _identity_like(block: Block) -> Block:
    rows = tuple(
        tuple((Identity if i == j else Zero)(e.domain, e.codomain) for j, e in enumerate(row))
        for i, row in enumerate(block.rows)
    )
    return Block(block.domain, block.codomain, rows)


def _pairwise(
    join: Callable[[Operator, Operator], Operator | None],
) -> Callable[..., Operator | None]:
    """The rule that joins neighbouring factors of a product wherever it can."""

    def apply(node: Product) -> Operator | None:
        done = [node.factors[0]]
        for factor in node.factors[1:]:
            joined = join(done[-1], factor)
            done[-1:] = [done[-1], factor] if joined is None else [joined]
        return product(*done) if len(done) < len(node.factors) else None

    return apply


def _block_product(left: Operator, right: Operator) -> Operator | None:
    if not (isinstance(left, Block) and isinstance(right, Block)):
        return None
    if len(left.rows[0]) != len(right.rows):
        return None
    columns = list(zip(*right.rows, strict=True))
    rows = tuple(
        tuple(total(*map(product, row, column)) for column in columns) for row in left.rows
    )
    return Block(right.domain, left.codomain, rows)


def are_aligned(left: Kron, right: Kron) -> bool:
    """Whether two Kronecker products compose factor by factor."""
    return len(left.factors) == len(right.factors) and all(
        A.domain.matches(B.codomain) for A, B in zip(left.factors, right.factors, strict=True)
    )


def _kron_product(left: Operator, right: Operator) -> Operator | None:
    if isinstance(left, Kron) and isinstance(right, Kron) and are_aligned(left, right):
        return kron(*map(product, left.factors, right.factors))
    return None


def _scheme(node: Filtered) -> Operator | None:
    return node.scheme.formula(node.operator, node.alpha)


RULES = (
    Rule("self-adjoint", (Adjoint,), _self_adjoint),
    Rule("adjoint", (Adjoint,), _adjoint),
    Rule("zero", (Scaled, Sum, Product, Kron, Block, Power), _zero),
    Rule("identity", (Product, Kron, Block, Power), _identity),
    Rule("flatten", (Product, Kron, Block), _flatten),
    Rule("scalars", (Scaled, Product, Kron, Power), _scalars),
    Rule("like terms", (Sum,), _like_terms),
    Rule("block sum", (Sum,), _block_sum),
    Rule("power of a power", (Power,), power_of_power),
    Rule("power of a product", (Power,), power_of_product),
    Rule("power of blocks", (Power,), power_of_blocks),
    Rule("add exponents", (Product,), add_exponents),
    Rule("block product", (Product,), _pairwise(_block_product)),
    Rule("Kronecker product", (Product,), _pairwise(_kron_product)),
    Rule("scheme", (Filtered,), _scheme),
    Rule("push-through", (Product,), push_through),
)

# The last two serve proofs. Numerically the one squares a condition, and the other may move a
# factorization to the larger of two spaces.
NUMERICAL_RULES = RULES[:-2]
