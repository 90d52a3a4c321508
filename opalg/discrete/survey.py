"""Look over the functions and kernels of a problem once, before any basis is chosen."""

from collections.abc import Callable, Iterable
from typing import TypeGuard

import numpy as np

from opalg.algebra.operators import (
    Columns,
    Evaluation,
    FunctionOf,
    Integral,
    Multiplication,
    Operator,
    Power,
)
from opalg.algebra.structure import shifted
from opalg.algebra.traversal import walk
from opalg.algebra.vectors import Curve, Vector
from opalg.arrays import Array
from opalg.discrete.elements import Expansion
from opalg.discrete.resolve import probe_fractions, resolve
from opalg.discrete.slices import Slices, is_convolution
from opalg.errors import SpaceError
from opalg.kernels.features import DIAGONAL, Line, features
from opalg.spaces import L2, Finite, atoms
from opalg.tracing import Function, Traced

_GENERATIONS = 3
_FEW_BREAKS = 16


class Survey:
    """What fused operators need of their meshes.

    `meshes` maps each function space to the same space with the breaks that its inputs need.
    `seams` are the kinks that readings may leave in an answer. There can be many, so they
    join the mesh only if the answer turns out to need them. `diagonalized` are the operators
    whose eigenvalues some power or function needs.
    """

    def __init__(self, operators: Iterable[Operator], tol: float) -> None:
        self.tol = tol
        self.meshes: dict[L2, L2] = {}
        self.seams: dict[L2, Array] = {}
        self._lines: dict[Function, frozenset[Line]] = {}
        nodes = list(walk(*operators))
        self.diagonalized = {shifted(node.operator)[2] for node in nodes if _needs_spectrum(node)}
        sides = {side for node in nodes for side in (node.domain, node.codomain)}
        for space in {leaf for side in sides for leaf in atoms(side) if isinstance(leaf, L2)}:
            self.meshes[space] = space
            if space.weight:
                self._function(space.weight, space)
                if not space.weight.values(space.spread(probe_fractions(1024))).any():
                    raise SpaceError(f"the weight of {space} must be positive, but is zero")
        for node in nodes:
            match node:
                case Integral():
                    self._kernel(node)
                case Multiplication():
                    self._vector(node.multiplier)
                case Columns():
                    for vector in node.vectors:
                        self._vector(vector)
                case Evaluation():
                    self._add_seams(node.domain, node.codomain.locations)
        integrals = [node for node in nodes if isinstance(node, Integral)]
        for _ in range(_GENERATIONS):
            for node in integrals:
                self._carry_kinks(node)

    def lines(self, kernel: Function) -> frozenset[Line]:
        """Where `kernel` has a kink, or a ridge too narrow for a Gauss rule to be sure of."""
        return self._lines.get(kernel) or features(kernel).kinks

    def _add_breaks(self, space: L2, breaks: Array | list[float]) -> None:
        if len(breaks):
            self.meshes[space] = self.meshes[space].with_breaks(breaks)

    def _add_seams(self, space: L2, locations: Array) -> None:
        self.seams[space] = np.union1d(self.seams.get(space, []), locations)

    def usable_seams(self, most: int) -> dict[L2, Array]:
        """The seams of each space where they are few enough for a mesh."""
        return {space: seams for space, seams in self.seams.items() if len(seams) <= most}

    def _vector(self, vector: Vector) -> None:
        if not isinstance(vector.space, L2):
            return
        if isinstance(vector, Curve):
            self._add_breaks(vector.space, vector.breaks)
            if not isinstance(vector.function, Expansion):
                self._function(vector.function, vector.space)
        else:
            self._resolve(vector, vector.space)

    def _function(self, function: Function, space: L2) -> None:
        if isinstance(function, Traced) and not function.formula.steps:
            return
        self._add_breaks(space, [-line.c for line in features(function).kinks])
        self._resolve(function.values, space)

    def _resolve(self, f: Callable[[Array], Array], space: L2) -> None:
        self._add_breaks(space, resolve(f, self.meshes[space], self.tol / 10))

    def _kernel(self, node: Integral) -> None:
        if isinstance(node.domain, Finite):
            return
        self._slices(node, transposed=False)
        if isinstance(node.codomain, L2):
            if not is_convolution(node):
                self._slices(node, transposed=True)
            self._add_breaks(node.codomain, [-c for _, b, c in self.lines(node.kernel) if not b])
        else:
            for line in self.lines(node.kernel):
                if line.a and line.b:
                    self._add_seams(node.domain, line.s_at(node.codomain.locations))
        self._add_breaks(node.domain, [-c for a, _, c in self.lines(node.kernel) if not a])

    def _carry_kinks(self, node: Integral) -> None:
        """A kink or an end on one side of a kernel's line leaves a kink on the other side."""
        X, Y = node.domain, node.codomain
        if not (isinstance(X, L2) and isinstance(Y, L2)):
            return
        for line in sorted(line for line in self.lines(node.kernel) if line.a and line.b):
            for source, target, way in ((Y, X, line), (X, Y, line.swapped())):
                if source == target and line == DIAGONAL:
                    continue
                breaks = self.meshes[source].breaks
                # A line off the diagonal multiplies breaks, so it carries only a few.
                carried = breaks if line == DIAGONAL or len(breaks) < _FEW_BREAKS else ()
                self._add_breaks(target, way.s_at(np.array([source.a, *carried, source.b])))
                if line == DIAGONAL and source in self.seams:
                    self._add_seams(target, self.seams[source])

    def _slices(self, node: Integral, transposed: bool) -> None:
        slices, known = Slices(node, transposed), self.lines(node.kernel)
        if len(slices.breaks(known, self.tol)):
            # Most narrow features run along the diagonal, or along a line that the formula shows.
            diagonal = set() if node.codomain.dimension else {DIAGONAL}
            self._lines[node.kernel] = suspects = known | features(node.kernel).ridges | diagonal
            self._add_breaks(slices.space, slices.breaks(suspects, self.tol))


def _needs_spectrum(node: Operator) -> TypeGuard[Power | FunctionOf]:
    return isinstance(node, FunctionOf) or (isinstance(node, Power) and node.exponent % 1 != 0)
