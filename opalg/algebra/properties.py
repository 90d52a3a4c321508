"""Infer properties in three-valued logic: True, False, or None for unknown. Never wrong.

Each kind of node says what its children's properties imply for it, and `knows` adds what the
properties imply for one another. A seventh property, "nonzero", is what lets −A be refuted as
positive. An operator that may be unbounded is taken on its natural domain.
"""

import math
from collections.abc import Iterable

import numpy as np

from opalg.algebra.adjoints import adjoint, adjoints_on_leaves, gram_root, is_real_valued
from opalg.algebra.leaf_facts import Truth, leaf_fact, verdict
from opalg.algebra.operators import (
    Adjoint,
    Block,
    Evaluation,
    Filtered,
    FunctionOf,
    HilbertScale,
    Integral,
    Kron,
    Operator,
    Power,
    Product,
    Scaled,
    Sum,
    Symbol,
    children,
    unscaled,
)
from opalg.algebra.scalars import Real, holds, is_nonreal
from opalg.algebra.traversal import remembered
from opalg.kernels.enclosure import enclose
from opalg.spaces import L2, dimension_of, is_finite
from opalg.tracing import Traced

# Each property implies those after it in its chain.
_CHAINS = (
    ("positive", "self_adjoint"),
    ("compact", "bounded"),
    ("invertible", "injective", "nonzero"),
)


def knows(node: Operator, fact: str) -> Truth:
    """Whether the operator, as it is written, has the property."""
    return remembered(node, f"_knows_{fact}", lambda node: _implied(node, fact))


def is_regular(node: Operator) -> bool:
    """Whether it is known to be one-to-one with a dense range, so that an inverse undoes it."""

    def visit(node: Operator) -> bool:
        inherits = isinstance(node, Product | Adjoint | Kron)
        inherits |= isinstance(node, Scaled) and holds(node.factor, "nonzero")
        inherits |= isinstance(node, Power) and is_defined(node.operator, node.exponent)
        if inherits and all(map(is_regular, children(node))):
            return True
        return bool(knows(node, "invertible") or _all_of(node, "self_adjoint", "injective"))

    return remembered(node, "_is_regular", visit)


def is_defined(base: Operator, exponent: Real) -> bool:
    """Whether this power of `base` is known to exist."""
    nonnegative = holds(exponent, "nonnegative")
    if holds(exponent, "integer"):
        return nonnegative or is_regular(base)
    return bool(knows(base, "positive") and (nonnegative or knows(base, "injective")))


def contradiction(symbol: Symbol) -> str | None:
    """What is impossible about the declarations of a symbol, if anything."""
    for fact, claimed in symbol.declared:
        if _entailed(symbol, fact) not in (None, claimed):
            claims = " and ".join(
                f"{'' if value else 'not '}{own}" for own, value in symbol.declared
            )
            return f"is {claims}"
    return None


def _implied(node: Operator, fact: str) -> Truth:
    own = _own(node, fact)
    return _entailed(node, fact) if own is None else own


def _entailed(node: Operator, fact: str) -> Truth:
    """What the spaces and the node's other properties say about this one."""
    chain = next(chain for chain in _CHAINS if fact in chain)
    place = chain.index(fact)
    if fact in _CHAINS[0] and not node.domain.matches(node.codomain):
        return False
    width, height = dimension_of(node.domain), dimension_of(node.codomain)
    if width is not None and height is not None:
        if (fact == "injective" and width > height) or (fact == "invertible" and width != height):
            return False
        if fact == "invertible" and width < math.inf and _own(node, "injective"):
            return True
        if fact == "injective" and width == height < math.inf and _own(node, "invertible") is False:
            return False
    if any(_own(node, stronger) for stronger in chain[:place]):
        return True
    if any(_own(node, weaker) is False for weaker in chain[place + 1 :]):
        return False
    if fact == "compact" and (is_finite(node.domain) or is_finite(node.codomain)):
        return _own(node, "bounded")
    if fact in ("compact", "invertible") and math.inf in (width, height):
        return verdict(False, _own(node, "invertible" if fact == "compact" else "compact"))
    return None


def _own(node: Operator, fact: str) -> Truth:
    return remembered(node, f"_own_{fact}", lambda node: _from_children(node, fact))


def _from_children(node: Operator, fact: str) -> Truth:
    if not children(node):
        return leaf_fact(node, fact)
    if fact == "self_adjoint" and adjoint(node) == adjoints_on_leaves(node):
        # i(D − D*) looks self-adjoint, but on the domain of its terms it is only symmetric.
        terms = node.terms if isinstance(node, Sum) else ()
        lopsided = [term for term in terms if not knows(term, fact)]
        return all(knows(term, "bounded") is not False for term in lopsided) or None
    match node:
        case Scaled():
            return _scaled(node, fact)
        case Adjoint():
            return _adjoint(node.operator, fact)
        case Sum():
            return _sum(node, fact)
        case Product():
            return _product(node, fact)
        case Power():
            return _power(node.operator, node.exponent, fact)
        case Block():
            return _block(node, fact)
        case Kron():
            answers = [knows(factor, fact) for factor in node.factors]
            return verdict(all(answers), fact in _CHAINS[2] and False in answers)
        case FunctionOf():
            return _function_of(node, fact)
    assert isinstance(node, Filtered)
    return (fact == "bounded" and is_finite(node.domain) and is_finite(node.codomain)) or None


def _scaled(node: Scaled, fact: str) -> Truth:
    c, A = node.factor, node.operator
    if c == 0:
        return node.domain.matches(node.codomain) if fact in _CHAINS[0] else fact in _CHAINS[1]
    inner = knows(A, fact)
    if fact == "positive":
        negated = holds(c, "negative") and _all_of(A, "positive", "nonzero")
        refuted = negated or (holds(c, "positive") and inner is False)
        return verdict(holds(c, "nonnegative") and inner, refuted)
    if fact == "self_adjoint":
        if holds(c, "real"):
            return verdict(inner, holds(c, "nonzero") and inner is False)
        return verdict(False, is_nonreal(c) and inner and knows(A, "nonzero"))
    # c may be zero, which is compact and not injective.
    return inner if holds(c, "nonzero") or inner is (fact in _CHAINS[1]) else None


def _adjoint(A: Operator, fact: str) -> Truth:
    if fact != "injective" or knows(A, "self_adjoint"):
        return knows(A, fact)
    return is_regular(A) or None


def _sum(node: Sum, fact: str) -> Truth:
    if fact in ("self_adjoint", "bounded", "compact"):
        answers = [knows(term, fact) for term in node.terms]
        odd_one_out = answers.count(False) == 1 and None not in answers
        # An unbounded term has a smaller domain, on which the odd one could look otherwise.
        safe = fact != "self_adjoint" or all(knows(term, "bounded") for term in node.terms)
        return verdict(all(answers), odd_one_out and safe)
    # Terms of one sign cannot cancel, so the sum is at least as definite as each.
    if all(knows(term, "positive") for term in node.terms):
        return fact == "positive" or any(knows(term, fact) for term in node.terms) or None
    if all(holds(c, "negative") and knows(A, "positive") for c, A in map(unscaled, node.terms)):
        if fact == "positive":
            return verdict(False, any(knows(term, "nonzero") for term in node.terms))
        return any(knows(term, fact) for term in node.terms) or None
    return None


def _product(node: Product, fact: str) -> Truth:
    factors = node.factors
    if fact in _CHAINS[1]:
        pairs = zip((None, *factors), factors, (*factors[1:], None), strict=False)
        kept = [factor for before, factor, after in pairs if not _is_fused(before, factor, after)]
        bounded = all(knows(factor, "bounded") for factor in kept)
        return (bounded and any(knows(factor, fact) for factor in kept)) or None
    if fact in _CHAINS[2] and all(knows(factor, fact) for factor in factors) and fact != "nonzero":
        return True
    if fact == "injective" and knows(factors[-1], fact) is False:
        return False
    root = gram_root(factors)
    if root is None:
        return None
    middle = factors[len(root) : -len(root)]
    if fact in _CHAINS[0]:
        return all(knows(M, fact) for M in middle) or None
    # ⟨B*MBf, f⟩ = ‖M^½ Bf‖².
    definite = all(_all_of(M, "positive", "injective") for M in middle)
    if fact == "injective" or (fact == "nonzero" and len(root) == 1):
        return (definite and all(knows(factor, fact) for factor in root)) or None
    return None


def _is_fused(before: Operator | None, factor: Operator, after: Operator | None) -> bool:
    """Whether this is an evaluation beside an integral, whose bounded kernel makes it bounded."""
    reading, beside = (factor.operator, before) if isinstance(factor, Adjoint) else (factor, after)
    kernel = beside.operator if isinstance(beside, Adjoint) else beside
    return isinstance(reading, Evaluation) and isinstance(kernel, Integral)


def _power(A: Operator, p: Real, fact: str) -> Truth:
    if not is_defined(A, p):
        return None
    upward, downward = holds(p, "positive"), holds(p, "negative")
    # Where A is self-adjoint, its powers have its spectrum raised to that power.
    spectral = bool(knows(A, "self_adjoint")) or p == -1
    match fact:
        case "self_adjoint":
            return knows(A, fact) if p == -1 else knows(A, fact) or None
        case "positive":
            even = holds(p, "even") and knows(A, "self_adjoint")
            return knows(A, fact) if p == -1 else knows(A, fact) or even or None
        case "injective":
            return verdict(knows(A, fact) or downward, upward and knows(A, fact) is False)
        case "nonzero":
            return (spectral and knows(A, fact)) or None
        case "compact" if not upward:
            return (downward and isinstance(A, HilbertScale) and isinstance(A.domain, L2)) or None
    # Turning A over exchanges being bounded with having a bounded inverse.
    other = {"bounded": "invertible", "invertible": "bounded"}.get(fact, fact)
    if not (upward or downward):
        return _all_of(A, fact, other) or None
    answer = knows(A, fact if upward else other)
    return answer if spectral or (upward and fact == "invertible") else answer or None


def _block(node: Block, fact: str) -> Truth:
    entries, rows = children(node), node.rows
    answers = [knows(entry, fact) for entry in entries]
    if fact in _CHAINS[1]:
        return verdict(all(answers), False in answers)
    if fact == "nonzero" or (fact == "injective" and len(rows[0]) == 1):
        return any(answers) or None
    if len(rows) != len(rows[0]):
        return None
    diagonal = answers[:: len(rows) + 1]
    upper = _are_zero(row[j] for i, row in enumerate(rows) for j in range(i))
    lower = _are_zero(row[j] for i, row in enumerate(rows) for j in range(i + 1, len(rows)))
    if fact in _CHAINS[0]:
        return verdict(upper and lower and all(diagonal), False in diagonal)
    triangular = (upper or lower) and all(knows(entry, "bounded") for entry in entries)
    return ((triangular or (upper and lower)) and all(diagonal)) or None


def _function_of(node: FunctionOf, fact: str) -> Truth:
    A, f = node.operator, node.function
    if not knows(A, "self_adjoint"):
        return None
    if fact == "self_adjoint":
        return is_real_valued(node) or None
    if fact == "bounded" and is_finite(A.domain):
        return True
    if not isinstance(f, Traced):
        return None
    low, high = enclose(f.formula, [(0.0 if knows(A, "positive") else -np.inf, np.inf)])
    proved = {"positive": low >= 0, "bounded": np.isfinite(low + high), "invertible": low > 0}
    return bool(proved.get(fact)) or None


def _all_of(node: Operator, *facts: str) -> bool:
    return all(knows(node, fact) for fact in facts)


def _are_zero(operators: Iterable[Operator]) -> bool:
    return all(knows(operator, "nonzero") is False for operator in operators)
