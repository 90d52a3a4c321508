"""Prove from its formula that a kernel is Hermitian: k(t, s) = conj k(s, t).

Both sides are brought to a form in which the order of sums and products, and signs that even
and odd functions absorb, no longer show. Equal forms are equal functions.
"""

from typing import Any

import numpy as np

from opalg.tracing import Formula

_EVEN = {np.absolute, np.fabs, np.square, np.cos, np.cosh, np.sinc}
_ODD = {np.sin, np.sinh, np.tan, np.tanh, np.arctan, np.arcsin, np.arcsinh, np.sign}
_COMMUTATIVE = {np.minimum, np.maximum, np.hypot, np.logical_and, np.logical_or}
_COMMUTATIVE |= {np.logical_xor, np.equal, np.not_equal}
_REVERSED = {np.greater: np.less, np.greater_equal: np.less_equal}
# These commute with conjugation everywhere: they have no branch cut.
_CONJUGABLE: set[Any] = {
    np.add,
    np.subtract,
    np.multiply,
    np.divide,
    np.negative,
    np.square,
    np.exp,
}
_CONJUGABLE |= {np.sin, np.cos, np.sinh, np.cosh, np.absolute, np.conjugate, np.real, np.where}

# A sign, and the number of a form.
_Signed = tuple[int, int]


def is_hermitian(formula: Formula) -> bool:
    """True only where that is proved. The first half of the inputs is t, and the second s."""
    inputs, half = list(range(formula.inputs)), formula.inputs // 2
    is_complex = [False] * formula.inputs + [isinstance(c, complex) for c in formula.constants]
    for operation, operands in formula.steps:
        is_complex.append(any(is_complex[slot] for slot in operands))
        if is_complex[-1] and operation not in _CONJUGABLE:
            return False
    if formula.is_complex and not is_complex[formula.output]:
        return False
    forms = _Forms()
    mirrored = forms.of(formula, inputs[half:] + inputs[:half], conjugate=True)
    return forms.of(formula, inputs, conjugate=False) == mirrored


class _Forms:
    """Numbers the forms that it has seen."""

    def __init__(self) -> None:
        self.numbers: dict[tuple[Any, ...], int] = {}
        self.forms: list[tuple[Any, ...]] = []

    def of(self, formula: Formula, inputs: list[int], conjugate: bool) -> _Signed:
        slots = [(1, self._number("input", index)) for index in inputs]
        for constant in formula.constants:
            value = constant.conjugate() if conjugate else constant
            sign = -1 if (value.real, value.imag) < (0, 0) else 1
            slots.append((sign, self._number("constant", sign * value)))
        for operation, operands in formula.steps:
            slots.append(self._step(operation, [slots[slot] for slot in operands]))
        return slots[formula.output]

    def _step(self, operation: Any, arguments: list[_Signed]) -> _Signed:
        (sign, first), *rest = arguments
        if operation is np.negative:
            return -sign, first
        if operation in (np.add, np.subtract):
            flips = (1, -1 if operation is np.subtract else 1)
            terms = sorted(
                (number, flip * outer * inner)
                for flip, (outer, form) in zip(flips, arguments, strict=True)
                for number, inner in self._opened("sum", form, (form, 1))
            )
            lead = terms[0][1]
            return lead, self._number("sum", *((number, lead * own) for number, own in terms))
        if operation in (np.multiply, np.divide):
            powers = (1, -1 if operation is np.divide else 1)
            factors = sorted(
                (number, power * own)
                for power, (_, form) in zip(powers, arguments, strict=True)
                for number, own in self._opened("product", form, (form, 1))
            )
            return sign * rest[0][0], self._number("product", *factors)
        if operation in _EVEN | _ODD:
            return sign if operation in _ODD else 1, self._number(operation, first)
        if operation in _REVERSED:
            operation, arguments = _REVERSED[operation], arguments[::-1]
        ordered = sorted(arguments) if operation in _COMMUTATIVE else arguments
        return 1, self._number(operation, *ordered)

    def _opened(self, kind: str, number: int, alone: tuple[int, int]) -> tuple[Any, ...]:
        form = self.forms[number]
        return form[1:] if form[0] == kind and len(form) < 64 else (alone,)

    def _number(self, *form: Any) -> int:
        if form not in self.numbers:
            self.numbers[form] = len(self.forms)
            self.forms.append(form)
        return self.numbers[form]
