"""Compute lazy vectors, and inner products and norms."""

from dataclasses import dataclass
from functools import partial
from typing import Any, SupportsFloat

import numpy as np

from opalg.algebra.adjoints import adjoint
from opalg.algebra.constructors import evaluation, functional
from opalg.algebra.fusion import prepare
from opalg.algebra.operators import Integral, Multiplication, Operator, factors_of
from opalg.algebra.structure import reads_directly
from opalg.algebra.traversal import walk
from opalg.algebra.vectors import Applied, Stacked, Values, Vector, VectorLike, as_vector
from opalg.arrays import Array
from opalg.chunks import by_rows
from opalg.discrete import linalg
from opalg.discrete.action import Term, input_errors, lower_vector
from opalg.discrete.backend import Backend
from opalg.discrete.change import Change, Difference
from opalg.discrete.elements import with_error
from opalg.discrete.lowering import Lowering
from opalg.discrete.partitions import OnABlock, is_partitioned, require_row_by_row
from opalg.discrete.refinement import EXACT_TOL, Problem, refine
from opalg.discrete.resolve import supremum
from opalg.discrete.spectra import svd
from opalg.errors import DataError, IllPosedError
from opalg.kernels.features import features
from opalg.spaces import L2, Points, atoms

_Answer = tuple[Term, Vector]


@dataclass(frozen=True)
class _Largest:
    """Of errors that are computed only when they are read."""

    errors: list[SupportsFloat]

    def __float__(self) -> float:
        return max(map(float, self.errors))


class _Evaluation(Problem[_Answer, tuple[Vector, float]]):
    """A vector and its norm."""

    most_size = 500_000  # no matrix is factored, and any that is built has a limit of its own

    def __init__(self, vector: Vector) -> None:
        if not isinstance(vector, Vector):
            raise DataError(f"expected a vector such as A @ f, not {type(vector).__name__}")
        self.space = vector.space
        self.operators = (prepare(vector),)
        if reads_directly(adjoint(self.operators[0])):
            raise IllPosedError(
                "evaluation has no adjoint alone, as it is unbounded on L2; "
                "put an integral operator beside it, as in (evaluation(X, t) @ K).H"
            )

    def compute(self, lowering: Lowering, previous: _Answer | None) -> _Answer:
        term = lower_vector(lowering, self.operators[0])
        return term, lowering.element(self.space, term.coordinates)

    def compare(self, coarse: _Answer, fine: _Answer, lowering: Lowering) -> Change:
        return Difference.between(coarse[1], fine[1], lowering).change(fine[0].scale)

    def finish(
        self, answer: _Answer, lowering: Lowering, error: SupportsFloat
    ) -> tuple[Vector, float]:
        term, vector = answer
        inherited = (own for node in walk(self.operators[0]) for own in input_errors(node))
        errors = [error, term.noise, *(own for own in inherited if not isinstance(own, float))]
        at_hand = all(isinstance(own, float) for own in errors)
        return with_error(
            vector, float(_Largest(errors)) if at_hand else _Largest(errors)
        ), linalg.norm(term.coordinates)


def evaluate(
    vector: Vector, *, backend: Backend | str | None = None, tol: float | None = None
) -> Vector:
    """Compute a lazy vector such as `A @ f`, to the relative `tol` (default 1e-10).

    Examples:
        >>> X = oa.L2(0, 1)
        >>> V = oa.volterra(1, X)
        >>> f = oa.evaluate(V @ np.exp)
        >>> print(f"{f(1):.6f}", f.error < 1e-10)
        1.718282 True
    """
    if isinstance(vector, Vector) and is_partitioned(vector.space):
        return _by_blocks(vector, backend, tol)
    return refine(_Evaluation(vector), backend, tol)[0]


def _by_blocks(vector: Vector, backend: Backend | str | None, tol: float | None) -> Vector:
    """Still lazy: a worker computes each block of values when Dask asks for it."""
    if isinstance(vector, Stacked):
        parts = (evaluate(part, backend=backend, tol=tol) for part in vector.parts)
        return Stacked(vector.space, tuple(parts))
    require_row_by_row(walk(prepare(vector)))
    assert isinstance(vector.space, Points)
    work, held = OnABlock.of(partial(_values, vector, backend, tol))
    like = work(*(column.head for column in held))
    return Values(vector.space, by_rows(work, *held, like=like), accuracy=tol or EXACT_TOL)


def _values(vector: Vector, backend: Backend | str | None, tol: float | None) -> Array:
    return np.asarray(evaluate(vector, backend=backend, tol=tol))


def values_at(vector: Vector, t: Array) -> Array:
    """The values of a lazy function.

    They are computed for just these locations where the whole function would not do: no norm
    sees far into an infinite tail, and no basis holds the image of thousands of samples.
    """
    last = factors_of(vector.operator)[0] if isinstance(vector, Applied) else None
    sampled = isinstance(last, Integral) and features(last.kernel).samples
    if sampled or any(isinstance(axis, L2) and axis.window for axis in atoms(vector.space)):
        return np.asarray(evaluate(evaluation(vector.space, t) @ vector))
    return vector._at(t)


def inner(
    f: VectorLike, g: VectorLike, *, backend: Backend | str | None = None, tol: float | None = None
) -> Any:
    """⟨f, g⟩ in the measure of their space: linear in `f`, conjugate-linear in `g`.

    Examples:
        >>> print(f"{oa.inner(oa.L2(0, np.pi).vector(np.sin), np.sin):.6f}")
        1.570796
    """
    space = next((v.space for v in (f, g) if isinstance(v, Vector)), None)
    if space is None:
        raise DataError("inner needs the space of one argument; make it with X.vector(f)")
    product = functional(as_vector(g, space, "g"), space) @ as_vector(f, space, "f")
    return np.asarray(evaluate(product, backend=backend, tol=tol)).item()


def norm(
    x: Vector | Operator, *, backend: Backend | str | None = None, tol: float | None = None
) -> float:
    """The norm of a vector in the measure of its space; an operator's largest singular value.

    ‖f‖ = √⟨f, f⟩, and ‖A‖ is the largest ‖Af‖/‖f‖.

    Examples:
        >>> X = oa.L2(0, 1)
        >>> V = oa.volterra(1, X)
        >>> print(f"{oa.norm(V) * np.pi:.6f}")
        2.000000
    """
    if (
        isinstance(x, Multiplication) and isinstance(x.domain, L2) and x.is_bounded
    ):  # no vector attains it
        return supremum(x.multiplier._at, x.domain)
    if isinstance(x, Operator):
        return float(svd(x, 1, backend=backend, tol=tol).values[0])
    if isinstance(x, Vector) and is_partitioned(x.space) and isinstance(x.space, Points):
        return float(np.linalg.norm(_by_blocks(x, backend, tol).to_dask()))
    return refine(_Evaluation(x), backend, tol)[1]
