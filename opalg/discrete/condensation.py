"""Many readings along one axis, stood in for by a few.

Where the rows of an operator are smooth in t, those in a cell are interpolants of the rows at
its Gauss nodes, to rounding. The kernel is then integrated at the nodes alone, and the block
reduction has only the interpolation weights to factor, however large the basis.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebval

from opalg.algebra.operators import (
    Block,
    Evaluation,
    Integral,
    Multiplication,
    Operator,
    Product,
    Scaled,
    Sum,
    children,
    product,
    unscaled,
    with_children,
)
from opalg.algebra.traversal import walk
from opalg.arrays import Array, blocks
from opalg.discrete.cells import ORDER, cell_factor
from opalg.discrete.gauss import checked_rule
from opalg.discrete.linalg import norm
from opalg.discrete.lowering import Lowering
from opalg.discrete.slices import Slices
from opalg.spaces import L2, Points

_MANY_READINGS = 4000
_ACCURACY = 1e-12
_ROWS_AT_ONCE = 1024
_WIDEST_COMPANION = 16
# So many readings get at least this many cells, which then serve every level of refinement.
VERY_MANY_READINGS, _FEWEST_CELLS = 50_000, 32


class _Cell(NamedTuple):
    """Some readings, and the Chebyshev coefficients of the rows between `low` and `high`."""

    readings: Array
    low: float
    high: float
    coefficients: Array


class Condensed:
    """An operator into many points.

    Of a row of blocks, those that are no functions of t, such as `columns` of given values,
    are companions: they are carried along as they are.
    """

    def __init__(
        self, lowering: Lowering, entries: list[Operator], points: Points, outer: Any, inner: Any
    ) -> None:
        self.lowering, self.entries, self.points = lowering, entries, points
        self.outer, self.inner = outer, inner  # factors on all the entries, and on the moving one
        self.movable = [_is_movable(entry) for entry in entries]
        self.cells: list[_Cell] = []
        for node in (node for entry in entries for node in walk(entry)):
            if isinstance(node, Product) and _is_movable(node):  # every round meets this matrix
                lowering.matrix(product(*node.factors[1:]))
        order, rule = points.order, checked_rule(ORDER, 1e-13)
        t, leftover, scales = points.t[order], [], None
        edges = self._edges(t[0], t[-1])
        low, high = edges[:-1], edges[1:]
        while True:
            first, last = np.searchsorted(t, [low, np.where(high == t[-1], np.inf, high)])
            crowded = (last - first > 2 * ORDER) & (high - low > 1e-9 * np.abs(high))
            leftover += [order[a:b] for a, b in zip(first[~crowded], last[~crowded], strict=True)]
            low, high, first, last = (x[crowded] for x in (low, high, first, last))
            if not len(low):
                break
            tables = self._rows(rule.samples(low, high))
            scales = scales or [np.abs(table).max() or 1.0 for table in tables]
            misfits = [rule.misfit(x, low, high) / s for x, s in zip(tables, scales, strict=True)]
            smooth = np.max(misfits, axis=0) <= _ACCURACY
            coefficients = rule.chebyshev @ np.concatenate(tables, axis=2)[:, 1:-1]
            self.cells += [
                _Cell(order[first[i] : last[i]], low[i], high[i], coefficients[i])
                for i in np.flatnonzero(smooth)
            ]
            middle = (low + high)[~smooth] / 2
            low, high = np.append(low[~smooth], middle), np.append(middle, high[~smooth])
        self._leftover = np.concatenate([order[:0], *leftover])

    @staticmethod
    def of(lowering: Lowering, operator: Operator) -> "Condensed | None":
        """None where the operator is not of this kind, or has too few readings to gain."""
        points, whole = operator.codomain, operator
        if not isinstance(points, Points) or points.dimension or points.size <= _MANY_READINGS:
            return None
        outer, operator = _without_factors(operator)
        entries = list(operator.rows[0]) if isinstance(operator, Block) else [operator]
        inner: Any = 1.0
        stripped = list(map(_without_factors, entries))
        if len(moving := [i for i, (_, own) in enumerate(stripped) if _is_movable(own)]) == 1:
            inner, entries[moving[0]] = stripped[moving[0]]
        companions = [entry for entry in entries if not _is_movable(entry)]
        width = sum(lowering.size(entry.domain) for entry in companions)
        if len(companions) == len(entries) or width > _WIDEST_COMPANION or not np.ptp(points.t):
            return None
        if (Condensed, whole) not in lowering.kept:
            lowering.kept[Condensed, whole] = Condensed(lowering, entries, points, outer, inner)
        found: Condensed = lowering.kept[Condensed, whole]
        return found

    def leftover(self) -> Iterator[Array]:
        """The readings that lie in no smooth cell, in blocks."""
        return (self._leftover[block] for block in blocks(len(self._leftover), _ROWS_AT_ONCE))

    def whitened(self, data: Array, std: Array) -> Iterator[tuple[Array, int]]:
        """For each cell, a few rows with the same Gram matrix as its rows of [A | data] / std.

        The last of them is the scatter about a polynomial, with the degrees of freedom given.
        """
        sizes = [self.lowering.size(entry.domain) for entry in self.entries]
        moves = np.append(np.repeat(self.movable, sizes), False)
        pairs = zip(self.entries, self.movable, strict=True)
        carried = [(self.lowering.matrix(e).T * self.outer).T for e, own in pairs if not own]
        scales = self.points.root_weights * self.outer * self.inner / std
        others = np.column_stack([*carried, data]) / std[:, np.newaxis]
        known = self._known_factors(scales, others)
        for cell in self.cells:
            rows = cell.readings
            if (factor := known.get((cell.low, cell.high))) is None:
                factor = cell_factor(self._local(cell, rows), scales[rows], others[rows])
                known[cell.low, cell.high] = factor
            result = np.empty((len(factor), len(moves)), np.result_type(factor, cell.coefficients))
            result[:, moves] = factor[:, :ORDER] @ cell.coefficients
            result[:, ~moves] = factor[:, ORDER:]
            yield result, len(rows) - len(factor) + 1

    def _known_factors(self, *numbers: Array) -> dict[tuple[float, float], Array]:
        """By the ends of their cells, from other levels that had these same numbers."""
        slot: list[Any] = self.lowering.survey.once((Condensed, self.points), lambda: [None])
        if (last := slot[0]) is None or not all(map(np.array_equal, last[0], numbers)):
            slot[0] = last = numbers, {}
        known: dict[tuple[float, float], Array] = last[1]
        return known

    def apply(self, x: Array) -> tuple[Array, float]:
        """The image of `x` under a lone integral operator, and a rough size of that operator."""
        (operator,), root_weights = self.entries, self.points.root_weights
        groups = list(self.leftover())
        parts = [self.lowering.matrix(operator, rows) @ x for rows in groups]
        gains = []
        for cell in self.cells:
            rows = cell.readings
            groups.append(rows)
            parts.append(
                chebval(self._local(cell, rows), cell.coefficients @ x) * root_weights[rows]
            )
            gains.append(norm(cell.coefficients[0]) * norm(root_weights[rows]))
        image = np.empty(self.points.size, np.result_type(*parts))
        image[np.concatenate(groups)] = np.concatenate(parts)
        return image, float(np.linalg.norm(gains) / np.sqrt(len(x)))

    def _local(self, cell: _Cell, rows: Array) -> Array:
        return np.asarray((self.points.t[rows] - cell.low) * (2 / (cell.high - cell.low)) - 1)

    def _rows(self, samples: Array) -> list[Array]:
        """For each entry that moves, its rows at the samples: (cell, sample, column)."""
        where = Points(samples.ravel())
        moved = (
            _moved(e, where)
            for e, movable in zip(self.entries, self.movable, strict=True)
            if movable
        )
        return [self.lowering.transient(e, exact=True).reshape(*samples.shape, -1) for e in moved]

    def _edges(self, low: float, high: float) -> Array:
        """Rows have kinks where a basis has, and narrow features where a kernel has."""
        axis, survey = L2(low, high), self.lowering.survey
        breaks = [basis.space.location(basis.kinks) for basis in self.lowering.bases.values()]
        if self.points.size >= VERY_MANY_READINGS:
            breaks.append(np.linspace(low, high, _FEWEST_CELLS + 1))
        for node in walk(*self.entries):
            if isinstance(node, Integral) and node.codomain == self.points:
                known = survey.known(node.kernel)
                breaks.append([-c for _, b, c in known.lines if not b])
                along = replace(node, domain=self.lowering.basis(node.domain).space, codomain=axis)
                breaks.append(Slices(along, True).breaks(known, 0))
        return axis.with_breaks(np.concatenate(breaks)).edges


def _without_factors(operator: Operator) -> tuple[Any, Operator]:
    """The values of a multiplication in front, or 1; and the rest."""
    factor, core = unscaled(operator)
    if isinstance(core, Product) and isinstance(first := core.factors[0], Multiplication):
        return factor * np.ravel(first.multiplier), product(*core.factors[1:])
    return 1.0, operator


def _leading(operator: Operator) -> tuple[Operator, ...]:
    """The children that give the readings."""
    if isinstance(operator, Product):
        return operator.factors[:1]
    return children(operator) if isinstance(operator, Sum | Scaled) else ()


def _is_movable(operator: Operator) -> bool:
    """Whether the rows are a function of the location, which can be asked for anywhere."""
    if leading := _leading(operator):
        return all(map(_is_movable, leading))
    return isinstance(operator, Integral | Evaluation) and isinstance(operator.domain, L2)


def _moved(operator: Operator, points: Points) -> Operator:
    moved = [_moved(child, points) for child in _leading(operator)]
    return replace(
        with_children(operator, [*moved, *children(operator)[len(moved) :]]), codomain=points
    )
