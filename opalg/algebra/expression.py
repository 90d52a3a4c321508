"""The base of operators, vectors and linear forms."""

from collections.abc import Mapping
from typing import Any, Generic, Self, TypeVar

from opalg.algebra import scalars
from opalg.algebra.scalars import Scalar
from opalg.errors import DataError
from opalg.values import Value

Kind = TypeVar("Kind")


class Displayed(Value):
    """Something that prints as mathematics, and may hold symbols.

    Its methods hand over to passes that need every kind of node, and so are imported late.
    """

    def subs(self, values: Mapping[Any, Any]) -> Self:
        """Put operators in the place of symbols, and numbers in the place of scalars.

        Abstract spaces follow the operators, and may also be given. A value that is known to
        lack a property that was declared for its symbol raises `PropertyError`.
        """
        from opalg.algebra.substitution import substitute

        return substitute(self, values)

    def __repr__(self) -> str:
        from opalg.algebra.printing import plain

        return plain(self)

    def _repr_latex_(self) -> str:
        from opalg.algebra.latex import latex

        return f"${latex(self)}$"


class Expression(Displayed, Generic[Kind]):
    """An element of a linear space. Subclasses say how to add, and scale to a `Kind`."""

    # NumPy and pandas leave `array + expression` to the expression.
    __array_priority__ = 10_000
    __pandas_priority__ = 10_000

    def _scaled(self, factor: Scalar) -> Kind:
        raise NotImplementedError

    def __neg__(self) -> Kind:
        return self._scaled(-1.0)

    def __mul__(self, factor: Scalar) -> Kind:
        scalar = scalars.coerce(factor)
        if scalar is None:
            raise DataError(
                f"`*` scales by one number, not by {type(factor).__name__}; compose with `@`, "
                "or multiply pointwise with multiplication(m, X) @ ..."
            )
        return self._scaled(scalar)

    __rmul__ = __mul__

    def __truediv__(self, divisor: Scalar) -> Kind:
        scalar = scalars.coerce(divisor)
        if scalar is None or scalar == 0:
            raise DataError(f"`/` divides by one number other than zero, not by {divisor!r:.40}")
        return self._scaled(scalars.power(scalar, -1.0))
