"""The base of operators, vectors and linear forms."""

from abc import ABC, abstractmethod
from typing import Any

from opalg.arrays import as_scalar
from opalg.errors import DataError
from opalg.values import Value


class Expression(Value, ABC):
    """An element of a linear space. Subclasses say how to add and to scale."""

    # NumPy and pandas leave `array + expression` to the expression.
    __array_priority__ = 10_000
    __pandas_priority__ = 10_000

    @abstractmethod
    def _scaled(self, factor: complex) -> Any: ...

    def _times(self, factor: object) -> Any:
        scalar = as_scalar(factor)
        if scalar is None:
            raise DataError(
                f"`*` scales by one number, not by {type(factor).__name__}; compose with `@`, "
                "or multiply pointwise with multiplication(m, X) @ ..."
            )
        return self._scaled(scalar)

    def _over(self, divisor: object) -> Any:
        scalar = as_scalar(divisor)
        if not scalar:
            raise DataError(f"`/` divides by one number other than zero, not by {divisor!r:.40}")
        return self._scaled(1 / scalar)

    def __repr__(self) -> str:
        from opalg.algebra.printing import formula_of  # it needs every node, so it comes last

        return formula_of(self)
