"""Unknowns, expressions that are linear in them, and equations."""

from __future__ import annotations

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from opalg.algebra.constructors import block
from opalg.algebra.expression import Displayed, Expression
from opalg.algebra.operators import Identity, Operator, Zero, as_operator, scaled, total
from opalg.algebra.scalars import Scalar
from opalg.algebra.structure import takes_coefficients
from opalg.algebra.vectors import Vector, as_vector
from opalg.arrays import as_name, require_one_of
from opalg.caching import cached_property
from opalg.errors import DataError
from opalg.spaces import Space, as_space, direct_sum, require_match
from opalg.values import immutable


class LinearForm(Expression["LinearForm"]):
    """Σ Aᵢ xᵢ + constant, for unknowns xᵢ: one side of an equation."""

    space: Space

    __array_ufunc__ = None

    @property
    def affine(self) -> Affine:
        raise NotImplementedError

    def __rmatmul__(self, operator: Operator) -> LinearForm:
        require_operator(operator, self.space, "an unknown")
        terms, constant = self.affine.terms, self.affine.constant
        return Affine(
            operator.codomain,
            tuple((x, operator if isinstance(A, Identity) else operator @ A) for x, A in terms),
            None if constant is None else operator @ constant,
        )

    def __add__(self, other: object) -> LinearForm:
        left, right = self.affine, _as_affine(other, self.space, "the term that is added")
        terms = dict(left.terms)
        for x, A in right.terms:
            terms[x] = total(terms[x], A) if x in terms else A
        constants = [side.constant for side in (left, right) if side.constant is not None]
        constant = sum(constants[1:], start=constants[0]) if constants else None
        return Affine(self.space, tuple(terms.items()), constant)

    __radd__ = __add__

    def __sub__(self, other: object) -> LinearForm:
        return self + -_as_affine(other, self.space, "the term that is subtracted")

    def __rsub__(self, other: object) -> LinearForm:
        return -self + other

    def _scaled(self, factor: Scalar) -> LinearForm:
        terms, constant = self.affine.terms, self.affine.constant
        return Affine(
            self.space,
            tuple((x, scaled(factor, A)) for x, A in terms),
            None if constant is None else constant * factor,
        )


@immutable
class Affine(LinearForm):
    """The general linear form. `constant` is None where there is none."""

    space: Space
    terms: tuple[tuple[Unknown, Operator], ...]
    constant: Vector | None

    @property
    def affine(self) -> Affine:
        return self


@immutable
class Unknown(LinearForm):
    """What an equation is solved for. `token` tells it from every other, also after pickling.

    Make one with `unknown`. Σ Aᵢxᵢ + b, for unknowns xᵢ, is one side of an equation.

    Examples:
        >>> X = oa.L2(0, 1)
        >>> print(oa.unknown(X) == oa.unknown(X))
        False
    """

    space: Space = field(compare=False)  # it is the same unknown once its space is bound
    is_complex: bool
    name: str
    token: uuid.UUID

    @property
    def affine(self) -> Affine:
        return Affine(self.space, ((self, Identity(self.space, self.space)),), None)


def unknown(X: Space, dtype: type | np.dtype[Any] = float, *, name: str = "x") -> Unknown:
    """A new unknown in `X`. It is real unless `dtype=complex`.

    Examples:
        >>> X = oa.L2(0, 1)
        >>> V = oa.volterra(1, X)
        >>> u = oa.unknown(X)
        >>> print(f"{oa.solve(oa.Eq(u, 1 + V @ u)).x(1):.6f}")
        2.718282
    """
    dtype = dtype.type if isinstance(dtype, np.dtype) else dtype
    require_one_of(dtype, (float, complex, np.float64, np.complex128), "the dtype of an unknown")
    is_complex = np.dtype(dtype).kind == "c"
    return Unknown(as_space(X, "X"), is_complex, as_name(name, "an unknown"), uuid.uuid4())


@immutable
class Eq(Displayed):
    """The equation `left = right`, linear in its unknowns, which may stand on both sides.

    Examples:
        >>> K, x = oa.symbol("K", oa.L2(0, 1)), oa.unknown(oa.L2(0, 1))
        >>> print(oa.Eq(x, K @ x))
        Eq(x, K @ x)
    """

    left: Affine
    right: Affine

    def __init__(self, left: object, right: object) -> None:
        form = next((side for side in (left, right) if isinstance(side, LinearForm)), None)
        if form is None:
            raise DataError("an equation needs an unknown on one side; make one with unknown(X)")
        vars(self).update(
            left=_as_affine(left, form.space, "the data"),
            right=_as_affine(right, form.space, "the data"),
        )


@dataclass(frozen=True)
class System:
    """Equations in the form Σⱼ Aᵢⱼ xⱼ = dataᵢ.

    `observed` is each equation's known side as it was written, where it has one, and `offsets`
    the constant that the other side then holds.
    """

    unknowns: tuple[Unknown, ...]
    rows: tuple[tuple[Operator, ...], ...]
    data: tuple[Vector, ...]
    observed: tuple[Vector, ...]
    offsets: tuple[Vector | None, ...]

    @staticmethod
    def of(equations: Eq | Sequence[Eq]) -> System:
        listed = list(equations) if isinstance(equations, Sequence) else [equations]
        if not listed or not all(isinstance(equation, Eq) for equation in listed):
            raise DataError("expected an equation, Eq(left, right), or a list of them")
        sides = [(eq.left, eq.right) if eq.left.terms else (eq.right, eq.left) for eq in listed]
        forms = [(model - known).affine if known.terms else model for model, known in sides]
        unknowns = tuple(dict.fromkeys(x for form in forms for x, _ in form.terms))
        rows = tuple(
            tuple(dict(form.terms).get(x) or Zero(x.space, form.space) for x in unknowns)
            for form in forms
        )
        data = tuple(
            _difference(known.constant, model.constant, model.space) for model, known in sides
        )
        observed = tuple(
            y if known.terms or known.constant is None else known.constant
            for y, (_, known) in zip(data, sides, strict=True)
        )
        offsets = tuple(None if known.terms else model.constant for model, known in sides)
        return System(unknowns, rows, data, observed, offsets)

    def with_observed(self, values: Any) -> System:
        """The same system with other known sides; for several equations, a list of them."""
        listed = [values] if len(self.rows) == 1 else values
        if not isinstance(listed, Sequence) or len(listed) != len(self.rows):
            raise DataError(f"the data need an entry for each of the {len(self.rows)} equations")
        new = [
            as_vector(y, old.space, "the data") for y, old in zip(listed, self.data, strict=True)
        ]
        data = (
            y - constant if constant else y for y, constant in zip(new, self.offsets, strict=True)
        )
        return replace(self, data=tuple(data), observed=tuple(new))

    @cached_property
    def operator(self) -> Operator:
        """The whole system as one operator."""
        return block(self.rows)

    @cached_property
    def domain(self) -> Space:
        return direct_sum(*(A.domain for A in self.rows[0]))

    @cached_property
    def codomain(self) -> Space:
        return direct_sum(*(row[0].codomain for row in self.rows))

    def column(self, x: Unknown) -> list[Operator]:
        """The operators that act on `x`, one for each equation."""
        return [row[self.unknowns.index(x)] for row in self.rows]

    def are_coefficients(self, x: Unknown) -> bool:
        """Whether `x` enters only as the coefficients of `columns`."""
        return all(map(takes_coefficients, self.column(x)))

    @cached_property
    def main_unknowns(self) -> list[Unknown]:
        """Those that a single penalty, bound or prior is meant for."""
        if len(self.unknowns) == 1:
            return list(self.unknowns)
        return [x for x in self.unknowns if not self.are_coefficients(x)] or list(self.unknowns)

    def by_unknown(self, option: Any, what: str) -> dict[Unknown, Any]:
        """`option` as a dict by unknown. A single value holds for each of the main ones."""
        if not isinstance(option, Mapping):
            return {} if option is None else dict.fromkeys(self.main_unknowns, option)
        for key in option:
            if key not in self.unknowns:
                raise DataError(f"{what} names {key!r}, which is no unknown of the equation")
        return dict(option)


def require_operator(A: object, space: Space, what: str) -> None:
    """Raise unless `A` can act on `what`, which lies in `space`."""
    domain = as_operator(A, f"what acts on {what}").domain
    require_match(domain, space, "apply an operator outside its domain")


def _difference(left: Vector | None, right: Vector | None, space: Space) -> Vector:
    if right is None:
        return space.vector(0) if left is None else left
    return -right if left is None else left - right


def _as_affine(side: object, space: Space, what: str) -> Affine:
    if isinstance(side, LinearForm):
        require_match(side.space, space, "join terms that lie in different spaces")
        return side.affine
    return Affine(space, (), as_vector(side, space, what))
