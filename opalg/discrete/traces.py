"""Traces and Fredholm determinants.

Where a kernel has a kink, the trace of its matrix converges slowly, and so does that of its
square. Both are plain integrals of the kernel, though. So an operator is expanded to second order
in its kernels, those terms are integrated, and the matrix supplies only what is left.
"""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, SupportsFloat

import numpy as np

from opalg import interruptible
from opalg.algebra.fusion import fuse, prepare
from opalg.algebra.operators import (
    Adjoint,
    Block,
    Identity,
    Integral,
    Kron,
    Multiplication,
    Operator,
    Power,
    Product,
    Scaled,
    Sum,
    Zero,
    as_operator,
    product,
)
from opalg.algebra.structure import is_unbounded, smooths
from opalg.algebra.traversal import walk
from opalg.algebra.vectors import Curve, Vector
from opalg.arrays import Array, as_positive, narrowed
from opalg.discrete import finite_traces
from opalg.discrete.backend import Backend
from opalg.discrete.change import Change, ratio
from opalg.discrete.evaluation import inner
from opalg.discrete.fredholm import is_identity_plus_compact
from opalg.discrete.lowering import Lowering
from opalg.discrete.refinement import EXACT_TOL, Problem, refine
from opalg.discrete.survey import rounding_in
from opalg.errors import LimitError, PropertyError
from opalg.kernels.derived import mirrored
from opalg.kernels.features import features
from opalg.kernels.singularities import on_the_diagonal
from opalg.spaces import L2, Box, is_finite, require_match
from opalg.tracing import Function, as_function

# A coefficient, and a product of kernels and multiplications.
_Series = list[tuple[complex, tuple[Operator, ...]]]


@dataclass(frozen=True)
class _Options:
    backend: Backend | str | None
    tol: float | None


def trace(A: Operator, *, backend: Backend | str | None = None, tol: float | None = None) -> Any:
    """The sum of the eigenvalues; for an integral operator, ∫ k(t, t) dμ(t).

    Examples:
        >>> print(f"{oa.trace(oa.integral(np.minimum, oa.L2(0, 1))):.6f}")
        0.500000
    """
    return narrowed(_trace(_square(A, "trace"), _Options(backend, tol)))


def det(
    A: Operator,
    *,
    log: bool = False,
    backend: Backend | str | None = None,
    tol: float | None = None,
) -> Any:
    """The determinant of a matrix, or Fredholm's of I + K for a K that has a trace.

    With `log=True` it is the logarithm, which does not overflow.

    det(I + K) = Π (1 + λⱼ), over the eigenvalues of K.

    Examples:
        >>> print(f"{oa.det(1 + oa.integral(np.minimum, oa.L2(0, 1))):.6f}")
        1.543081
    """
    node, options = _square(A, "determinant"), _Options(backend, tol)
    if not is_identity_plus_compact(node):
        raise PropertyError(f"{A!r} has no determinant, as it is not I + K with K compact")
    known = _integrated(_logarithm(prepare(node - 1)), options)
    sign, size = refine(_Determinant(node, known), backend, tol)
    if log:
        return narrowed(size + 1j * np.angle(sign))
    if size > math.log(np.finfo(float).max):
        raise LimitError(f"the determinant is exp({size:.6g}), too large to hold; use log=True")
    return narrowed(sign * math.exp(size))


def _square(A: Operator, what: str) -> Operator:
    A = as_operator(A)
    require_match(A.domain, A.codomain, f"take the {what} of a map between two spaces")
    return prepare(A)


def _trace(node: Operator, options: _Options) -> complex:
    if is_unbounded(node):
        raise PropertyError(f"{node!r} has no trace, as it is unbounded")
    match node:
        case Sum() if all(map(smooths, node.terms)):
            return sum(_trace(term, options) for term in node.terms)
        case Scaled():
            return complex(node.factor * _trace(node.operator, options))
        case Kron() if all(A.domain.matches(A.codomain) for A in node.factors):
            return complex(math.prod(_trace(factor, options) for factor in node.factors))
        case Block() if len(node.rows) == len(node.rows[0]):
            return sum(_trace(row[index], options) for index, row in enumerate(node.rows))
    terms = _expanded(node) or []
    compact = smooths(node) or is_identity_plus_compact(Identity(node.domain, node.domain) + node)
    if not compact:
        raise PropertyError(f"{node!r} has no trace, as it is not compact")
    known = _integrated([(c, word) for c, word in terms if _degree(word)], options)
    if len(known) == 1 and known[0][1] == node:
        return known[0][2]
    return complex(refine(_Trace(node, known), options.backend, options.tol))


def _degree(word: tuple[Operator, ...]) -> int:
    return sum(not _is_multiplication(letter) for letter in word)


def _is_multiplication(node: Operator) -> bool:
    return isinstance(node.operator if isinstance(node, Adjoint) else node, Multiplication)


def _times(left: _Series, right: _Series) -> _Series:
    products = ((a * b, x + y) for (a, x), (b, y) in itertools.product(left, right))
    return _collected((c, word) for c, word in products if _degree(word) <= 2)


def _collected(terms: Iterable[tuple[complex, tuple[Operator, ...]]]) -> _Series:
    sums: dict[tuple[Operator, ...], complex] = {}
    for c, word in terms:
        sums[word] = sums.get(word, 0) + c
    return [(c, word) for word, c in sums.items() if c]


def _expanded(node: Operator) -> _Series | None:
    """The terms with at most two kernels, less any of finite rank; None where they are unknown."""
    if is_finite(node.domain) or is_finite(node.codomain) or isinstance(node, Zero):
        return []
    leaf = node.operator if isinstance(node, Adjoint) else node
    if isinstance(leaf, Integral | Multiplication) or (isinstance(node, Kron) and smooths(node)):
        return [(1, (node,))]
    match node:
        case Identity():
            return [(1, ())]
        case Sum() | Product():
            parts = [part for child in node.rope.items if (part := _expanded(child)) is not None]
            if len(parts) < len(node.rope.items):
                return None
            if isinstance(node, Sum):
                return _collected(itertools.chain(*parts))
            return reduce(_times, parts)
        case Scaled() if (inside := _expanded(node.operator)) is not None:
            return _times([(node.factor, ())], inside)
        case Power() if (inside := _expanded(node.operator)) is not None:
            return _binomial(inside, node.exponent)
    return None


def _logarithm(K: Operator) -> _Series:
    """The terms whose traces begin log det(I + K) = tr K − ½ tr K² + …"""
    rows = K.rows if isinstance(K, Block) and len(K.rows) == len(K.rows[0]) else ((K,),)
    series = [
        [[t for t in _expanded(entry) or [] if _degree(t[1])] for entry in row] for row in rows
    ]
    terms = [term for i, row in enumerate(series) for term in row[i]]
    for i, j in itertools.product(range(len(rows)), repeat=2):
        terms += [(-c / 2, word) for c, word in _times(series[i][j], series[j][i])]
    return _collected(terms)


def _binomial(base: _Series, p: float) -> _Series | None:
    """(a + B)^p, where a is a number and each term of B has a kernel."""
    a, rest = sum(c for c, word in base if not word), [term for term in base if term[1]]
    if not a or not all(_degree(word) for _, word in rest):
        return None
    second = _times([(p * (p - 1) / 2 * a ** (p - 2), ())], _times(rest, rest))
    return _collected([(a**p, ()), *_times([(p * a ** (p - 1), ())], rest), *second])


def _integrated(terms: _Series, options: _Options) -> list[tuple[complex, Operator, complex]]:
    """Each coefficient and product, with the trace of that product, where it can be integrated."""
    found = ((c, word, _word_trace(word, options)) for c, word in terms)
    return [(c, product(*word), value) for c, word, value in found if value is not None]


def _word_trace(word: tuple[Operator, ...], options: _Options) -> complex | None:
    if any(isinstance(letter, Kron) for letter in word):
        joined = fuse(product(*word))
        return _trace(joined, options) if isinstance(joined, Kron) else None
    # Turn it so that a kernel comes last. The multiplications before that then act last.
    places = [index for index, letter in enumerate(word) if not _is_multiplication(letter)]
    word = word[places[-1] + 1 :] + word[: places[-1] + 1]
    X, kernel = word[-1].codomain, _kernel_of(word[-1])
    assert isinstance(X, L2 | Box)
    if len(places) == 1:
        kinks = np.array([-c for a, b, c in features(kernel).kinks if not a * b])
        breaks = (kinks,) if isinstance(X, L2) else ()
        vector: Vector = Curve(X, on_the_diagonal(kernel, X, word[-1]), breaks)
    else:
        at = next(index for index, letter in enumerate(word) if not _is_multiplication(letter))
        first = _kernel_of(word[at])
        both = as_function(partial(_there_and_back, first, kernel), first.dimensions, "the kernel")
        word = (*word[:at], Integral(X, word[at].codomain, both), *word[at + 1 :])  # type: ignore[arg-type]
        vector = X.vector(1)
    for letter in reversed(word[:-1]):
        vector = letter @ vector
    tol = max(
        EXACT_TOL if options.tol is None else as_positive(options.tol, "tol"),
        *map(rounding_in, walk(*word)),
    )
    return complex(inner(vector, 1, backend=options.backend, tol=tol))


def _kernel_of(node: Operator) -> Function:
    if isinstance(node, Adjoint):
        return mirrored(_kernel_of(node.operator))
    assert isinstance(node, Integral)
    return node.kernel


def _there_and_back(first: Function, second: Function, t: Any, s: Any) -> Any:
    return first(t, s) * second(s, t)


class _Corrected(Problem[tuple[complex, float], Any]):
    """A number from a matrix. Each of `known` is a coefficient, a product, and its exact trace."""

    def __init__(self, node: Operator, known: list[tuple[complex, Operator, complex]]) -> None:
        self.known = known
        self.operators = (node, *(word for _, word, _ in known))

    def correction(self, lowering: Lowering) -> complex:
        return sum(c * (exact - finite_traces.trace(lowering, A)) for c, A, exact in self.known)

    def compare(
        self, coarse: tuple[complex, float], fine: tuple[complex, float], lowering: Lowering
    ) -> Change:
        return Change(ratio(abs(fine[0] - coarse[0]), max(abs(fine[0]), fine[1])))


class _Trace(_Corrected):
    """The answer is the trace, and the size of the terms that may have cancelled in it."""

    def compute(self, lowering: Lowering, previous: object) -> tuple[complex, float]:
        node = self.operators[0]
        value = finite_traces.trace(lowering, node) + self.correction(lowering)
        return value, float(np.linalg.norm(lowering.matrix(node))) if lowering.bases else 0.0

    def finish(
        self, answer: tuple[complex, float], lowering: Lowering, error: SupportsFloat
    ) -> Any:
        return answer[0]


class _Determinant(_Corrected):
    """The answer is the logarithm, and how much of the determinant a factor near 0 has taken."""

    def compute(self, lowering: Lowering, previous: object) -> tuple[complex, float]:
        node, correction = self.operators[0], self.correction(lowering)
        sign, size = finite_traces.log_determinant(lowering, node)
        self._sign = sign * np.exp(1j * correction.imag) if correction.imag else sign
        if not lowering.bases:
            return size, 1.0
        smallest: Array = interruptible.svdvals(lowering.matrix(node))[-1]
        return complex(size + correction.real, np.angle(self._sign)), min(1e4 * float(smallest), 1)

    def compare(
        self, coarse: tuple[complex, float], fine: tuple[complex, float], lowering: Lowering
    ) -> Change:
        gap = coarse[0] - fine[0]
        quotient = np.exp(complex(np.clip(np.nan_to_num(gap.real), -50, 50), gap.imag))
        return Change(min(abs(quotient - 1), 1) * max(coarse[1], fine[1]))

    def finish(
        self, answer: tuple[complex, float], lowering: Lowering, error: SupportsFloat
    ) -> Any:
        return self._sign, answer[0].real
