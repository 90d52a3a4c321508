"""Look over the functions and kernels of a problem once, before any basis is chosen."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeGuard, TypeVar

import numpy as np

from opalg.algebra.operators import (
    Columns,
    Evaluation,
    FunctionOf,
    Identity,
    Integral,
    Matrix,
    Multiplication,
    Operator,
    Power,
)
from opalg.algebra.structure import shifted
from opalg.algebra.traversal import walk
from opalg.algebra.vectors import Curve, Vector
from opalg.arrays import Array
from opalg.discrete import examination
from opalg.discrete.elements import Expansion
from opalg.discrete.kernel import BoundKernel
from opalg.discrete.partitions import is_partitioned, require_row_by_row
from opalg.discrete.resolve import probe_fractions, require_integrable, resolve, telling_lines
from opalg.discrete.slices import Slices, is_convolution
from opalg.discrete.windows import with_window
from opalg.errors import SpaceError
from opalg.kernels.features import DIAGONAL, Line, features
from opalg.spaces import L2, Box, Finite, Space, atoms, is_finite
from opalg.tracing import Function, Opaque, Traced

T = TypeVar("T")

_GENERATIONS = 3
_FEW_BREAKS = 16
_FEW_SAMPLES = 300
LARGEST_CHECKED_COVARIANCE = 2000


class Survey:
    """What fused operators need of their meshes.

    `meshes` maps each function space to the same space with the breaks that its inputs need,
    and `plain` to the same with only what makes it finite. `seams` are the kinks that readings
    may leave in an answer. There can be many, so they join the mesh only if the answer turns out
    to need them. `diagonalized` are the operators whose eigenvalues some power or function needs,
    and `boxes` the spaces of several variables. `was_asked` says that `tol` is no mere default.
    """

    def __init__(self, operators: Sequence[Operator], tol: float, was_asked: bool) -> None:
        nodes = list(walk(*(own for own in operators if not _is_table(own))))
        self.was_asked = was_asked
        self.tol = tol = max([tol, *map(rounding_in, nodes)])
        self.seams: dict[L2, Array] = {}
        self._known: dict[Function, BoundKernel] = {}
        self._results: dict[object, Any] = {}
        self.diagonalized = {shifted(node.operator)[2] for node in nodes if _needs_spectrum(node)}
        sides = {side for node in nodes for side in (node.domain, node.codomain)}
        self.is_partitioned = any(map(is_partitioned, [*sides, *(A.codomain for A in operators)]))
        if self.is_partitioned:
            require_row_by_row(nodes)
        self.boxes = {leaf for side in sides for leaf in side.leaves if isinstance(leaf, Box)}
        given = [v for node in nodes if isinstance(node, Columns) for v in node.vectors]
        multipliers = [node.multiplier for node in nodes if isinstance(node, Multiplication)]
        self.plain = {
            space: with_window(space, nodes, given + multipliers, tol) if space.window else space
            for space in {atom for side in sides for atom in atoms(side) if isinstance(atom, L2)}
        }
        self.meshes = dict(self.plain)
        for space in self.plain:
            self._weight(space)
        for vector in given:
            self._vector(vector, integrable=True)
        for vector in multipliers:
            self._vector(vector, integrable=False)
        for node in nodes:
            if isinstance(node, Evaluation) and isinstance(node.domain, L2):
                self._add_seams(node.domain, node.codomain.locations)
        integrals = [node for node in nodes if isinstance(node, Integral)]
        for node in integrals:
            self._kernel(node)
        for _ in range(_GENERATIONS):
            for node in integrals:
                self._carry_kinks(node)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_results": {}}

    def known(self, kernel: Function) -> BoundKernel:
        """The kernel, with all that is known of it."""
        return self._known.get(kernel) or BoundKernel.of(kernel)

    def once(self, key: object, compute: Callable[[], T]) -> T:
        """A result that is the same in every basis."""
        if key not in self._results:
            self._results[key] = compute()
        found: T = self._results[key]
        return found

    def usable_seams(self, most: int) -> dict[L2, Array]:
        """The seams of each space where they are few enough for a mesh."""
        axes = {axis for box in self.boxes for axis in box.factors}
        return {
            space: seams
            for space, seams in self.seams.items()
            if len(seams) <= (min(most, 64) if space in axes else most)
        }

    def _add_breaks(self, space: L2, breaks: Array | list[float]) -> None:
        if len(breaks):
            self.meshes[space] = self.meshes[space].with_breaks(breaks)

    def _add_seams(self, space: L2, locations: Array) -> None:
        self.seams[space] = np.union1d(self.seams.get(space, []), locations)

    def _weight(self, space: L2) -> None:
        if space.weight is None:
            return
        if not space.weight.values(self.plain[space].spread(probe_fractions(1024))).any():
            raise SpaceError(f"the weight of {space} must be positive, but is zero")
        self._add_breaks(space, [-line.c for line in features(space.weight).kinks])
        self._resolve(
            partial(_smooth_part, space) if any(space.laws) else space.weight.values, space
        )

    def _vector(self, vector: Vector, integrable: bool) -> None:
        space = vector.space
        if not isinstance(space, L2 | Box):
            return
        axes = space.factors if isinstance(space, Box) else (space,)
        f = vector._at
        if isinstance(vector, Curve):
            function = vector.function
            for axis, breaks in zip(axes, vector.breaks, strict=False):
                self._add_breaks(axis, breaks)
            trivial = isinstance(function, Traced) and not function.formula.steps
            if trivial or isinstance(function, Expansion) or features(function).rounding:
                return
            for index, axis in enumerate(axes):
                self._add_breaks(axis, [-line.c for line in features(function, index).kinks])
            integrable &= not features(function).tame
        if isinstance(space, Box):
            for index, along in telling_lines(f, [self.meshes[axis] for axis in axes]):
                self._resolve(along, axes[index])
            return
        self._resolve(f, space)
        if integrable:
            require_integrable(f, self.meshes[space])

    def _resolve(self, f: Callable[[Array], Array], space: L2) -> None:
        self._add_breaks(space, resolve(f, self.meshes[space], self.tol / 10))

    def _kernel(self, node: Integral) -> None:
        X, Y, kernel = node.domain, node.codomain, node.kernel
        node = replace(node, domain=self._in_view(X), codomain=self._in_view(Y))
        if not isinstance(X, L2):
            known = examination.with_diagonal(node, self.known(kernel))
            unread = isinstance(kernel, Opaque) and not known.samples
            if unread and isinstance(X, Box) and X.dimension == Y.dimension:
                known = examination.with_structure(node, known)
            self._known[kernel] = known
            if node.positive and (isinstance(X, Box) or X.size > LARGEST_CHECKED_COVARIANCE):
                examination.check_claim(node, known)
            return
        if isinstance(kernel, Opaque):  # before thousands of slow calls
            examination.require_convergence(node, self.known(kernel))
        if not self.known(kernel).samples:
            self._slices(node, X, transposed=False)
            if isinstance(Y, L2) and not is_convolution(node):
                self._slices(node, Y, transposed=True)
        self._known[kernel] = known = examination.with_singularities(node, self.known(kernel))
        self._add_breaks(X, [-c for a, _, c in known.lines if not a])
        if isinstance(Y, Finite):
            for path in (line for line in known.paths if not isinstance(line, Line) or line.a):
                self._add_seams(X, path.s_at(Y.locations))
        elif isinstance(Y, L2):
            self._add_breaks(Y, [-c for _, b, c in known.lines if not b])
            if known.samples and known.samples.values.size <= _FEW_SAMPLES:
                self._add_seams(Y, np.add.outer([X.a, X.b], known.samples.knots(0)))

    def _in_view(self, space: Space) -> Any:
        return self.plain[space] if isinstance(space, L2) else space

    def _carry_kinks(self, node: Integral) -> None:
        """A kink or an end on one side of a kernel's line leaves a kink on the other side."""
        X, Y, known = node.domain, node.codomain, self.known(node.kernel)
        if not (isinstance(X, L2) and isinstance(Y, L2)):
            return
        for line in sorted(line for line in known.lines if line.a and line.b):
            for source, target, way in ((Y, X, line), (X, Y, line.swapped())):
                if source == target and line == DIAGONAL:
                    continue
                # A line off the diagonal multiplies breaks, so it carries only a few.
                places = self._kinks(source, line == DIAGONAL)
                self._add_breaks(target, self._within_view(target, way.s_at(places)))
                if line == DIAGONAL and source in self.seams:
                    self._add_seams(target, self.seams[source])
        for bend in known.bends:
            s = self._kinks(X, every=False)
            ends = (np.full(len(s), end) for end in self.plain[Y].spread([0, 1]))
            self._add_breaks(Y, bend.crossings(s, *ends).ravel())
            self._add_breaks(X, self._within_view(X, bend.s_at(self._kinks(Y, every=False))))

    def _kinks(self, space: L2, every: bool) -> Array:
        breaks = self.meshes[space].breaks
        carried = breaks if every or len(breaks) < _FEW_BREAKS else ()
        ends = () if space.periodic and not every else (space.a, space.b)
        places = np.array([*ends, *carried])
        return np.asarray(places[np.isfinite(places)])

    def _within_view(self, space: L2, locations: Array) -> Array:
        low, high = space.location(np.array(self.meshes[space].span))
        return np.asarray(locations[(low < locations) & (locations < high)])

    def _slices(self, node: Integral, space: L2, transposed: bool) -> None:
        slices, known = Slices(node, transposed), self.known(node.kernel)
        unread = isinstance(node.kernel, Opaque) and not node.codomain.dimension
        if unread and not transposed and not features(node.kernel).stationary:
            elsewhere = node.kernel not in self._known or known.stationary
            known = replace(
                known, stationary=elsewhere and examination.looks_stationary(node, slices)
            )
        # Far out on an infinite interval, any ridge is narrow against the probes.
        if space.window or len(slices.breaks(known, self.tol)):
            # Most narrow features run along the diagonal, or along a line that the formula shows.
            lines = features(node.kernel).ridges | {DIAGONAL}
            if unread and not transposed and not space.window:
                lines |= examination.hidden_lines(node)
            if not node.codomain.dimension:
                known = replace(known, lines=known.lines | lines)
            self._add_breaks(space, slices.breaks(known, self.tol))
        self._known[node.kernel] = known


def _is_table(node: Operator) -> bool:
    """Whether it is only numbers, in which there is nothing to look for."""
    return isinstance(node, (Matrix, Columns, Identity)) and is_finite(node.codomain)


def rounding_in(node: Operator) -> float:
    """The relative error in the values of the functions that this node itself holds."""
    held = node.vectors if isinstance(node, Columns) else (getattr(node, "multiplier", None),)
    functions = [vector.function for vector in held if isinstance(vector, Curve)]
    functions += [node.kernel] if isinstance(node, Integral) else []
    return max((features(f).rounding for f in functions if not isinstance(f, Traced)), default=0)


def _smooth_part(space: L2, s: Array) -> Array:
    """The weight, less the powers that it follows at its ends."""
    u = space.coordinate(s)
    powers = [x.clip(1e-300) ** law.exponent for law, x in space.distances_to_singular_ends(u)]
    return np.asarray(space.density(u) / np.prod(powers, axis=0))


def _needs_spectrum(node: Operator) -> TypeGuard[Power | FunctionOf]:
    return isinstance(node, FunctionOf) or (isinstance(node, Power) and node.exponent % 1 != 0)
