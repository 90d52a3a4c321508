"""Equations of the second kind, which are solved as they stand."""

from typing import SupportsFloat

import numpy as np

from opalg.algebra.equations import System, Unknown
from opalg.algebra.fusion import prepare
from opalg.algebra.operators import Identity, Operator, Scaled, Sum
from opalg.algebra.vectors import Stacked, Vector
from opalg.discrete.action import lower_vector
from opalg.discrete.change import Change, Difference
from opalg.discrete.fredholm import is_second_kind
from opalg.discrete.linalg import norm
from opalg.discrete.lowering import Lowering
from opalg.discrete.refinement import Problem
from opalg.errors import DataError
from opalg.regularize.solution import Regularization, Request, Solution
from opalg.spaces import finite_size, is_finite

_Parts = dict[Unknown, Vector]


def is_well_posed(system: System) -> bool:
    """Whether the operator is invertible plus compact.

    Between finite spaces that says nothing, so there each equation must be written with an
    unknown by itself beside other terms, as in p = d + K p.
    """
    operator = system.operator
    if finite_size(operator.domain) != finite_size(operator.codomain):
        return False
    if is_finite(operator.domain) and is_finite(operator.codomain):
        return all(any(map(_has_identity, row)) for row in system.rows)
    return is_second_kind(prepare(operator))


def _has_identity(operator: Operator) -> bool:
    if isinstance(operator, Scaled):
        return _has_identity(operator.operator)
    if isinstance(operator, Sum):
        return any(map(_has_identity, operator.terms))
    return isinstance(operator, Identity)


class WellPosed(Problem[_Parts, Solution]):
    """x = A⁻¹y."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.system = system = request.system
        self.data = [prepare(y) for y in system.data]
        self.operators = (prepare(system.operator), *self.data)

    def compute(self, lowering: Lowering, previous: _Parts | None) -> _Parts:
        data = np.concatenate([lower_vector(lowering, y).coordinates for y in self.data])
        if WellPosed not in lowering.kept:
            lowering.kept[WellPosed] = lowering.inverse(self.operators[0])
        solution = lowering.kept[WellPosed] @ data
        unknowns = self.system.unknowns
        parts = {}
        for x, part in zip(
            unknowns, lowering.split(solution, [x.space for x in unknowns]), strict=True
        ):
            if not x.is_complex and norm(part.imag) > 1e-8 * norm(solution):
                raise DataError(
                    f"the solution is complex, but {x!r} is real; make it unknown(X, dtype=complex)"
                )
            parts[x] = lowering.element(x.space, part + 0j if x.is_complex else part.real)
        return parts

    def compare(self, coarse: _Parts, fine: _Parts, lowering: Lowering) -> Change:
        space = self.system.operator.domain
        before, after = (Stacked(space, tuple(parts.values())) for parts in (coarse, fine))
        return Difference.between(before, after, lowering).change()

    def finish(self, answer: _Parts, lowering: Lowering, error: SupportsFloat) -> Solution:
        return Solution.of(self.request, answer, Regularization(), lowering, error)
