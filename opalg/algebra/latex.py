"""Expressions as LaTeX. Whatever is in a name stays text."""

import re
from typing import Any

from opalg.algebra import operators as nodes
from opalg.algebra.expression import Displayed
from opalg.algebra.printing import ATOM, POWER, SUM, Printer, Text, scheme_name
from opalg.algebra.scalars import is_symbolic
from opalg.algebra.vectors import Vector
from opalg.errors import DataError

_GREEK = """
    alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau
    upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega
""".split()  # noqa: SIM905
_ESCAPES = {
    **{character: f"\\{character}" for character in "${}_%&#"},
    "\\": r"\backslash{}",
    "^": r"{\wedge}",
    "~": r"{\sim}",
    " ": "\\ ",
    "<": "{<}",
    ">": "{>}",
    "'": r"{\prime}",
}
_UNNAMED = {nodes.Integral: "K", nodes.Multiplication: "M", nodes.Evaluation: "E"}
_UNNAMED |= {nodes.Matrix: "A", nodes.Columns: "B", nodes.HilbertScale: "L", nodes.Radon: "R"}


def latex(expression: Displayed) -> str:
    """The LaTeX of an operator, a vector or an equation, without `$` around it.

    Examples:
        >>> X = oa.Hilbert("X")
        >>> print(oa.latex(oa.symbol("K", X).H))
        K^{*}
    """
    if not isinstance(expression, Displayed):
        raise DataError(
            f"latex takes an expression or an equation, not {type(expression).__name__}"
        )
    return _Latex().print(expression)


class _Latex(Printer):
    composition = times = " "

    def __init__(self) -> None:
        self._numbered: dict[str, dict[object, int]] = {}

    def name(self, name: str) -> str:
        match = re.fullmatch(r"([A-Za-z]+)_?([0-9]*)", name)
        if match and (len(match[1]) == 1 or match[1] in _GREEK):
            letter = match[1] if len(match[1]) == 1 else f"\\{match[1]}"
            return f"{letter}_{{{match[2]}}}" if match[2] else letter
        escaped = (_ESCAPES.get(c, c) if c.isprintable() else "\\ " for c in name)
        return f"\\mathrm{{{''.join(escaped) or _ESCAPES[' ']}}}"

    def scalar(self, value: Any) -> Text:
        text, level = super().scalar(value)
        if is_symbolic(value):
            return Text(self._sympy(value), level)
        text = re.sub(r"e\+?(-?)0*(\d+)", r" \\cdot 10^{\1\2}", text).replace("j", "i")
        return Text(re.sub(r"^(-?)1 \\cdot ", r"\1", text), level)

    def group(self, text: str) -> str:
        return f"\\left({text}\\right)"

    def adjoint(self, operand: Text) -> Text:
        return Text(f"{self.within(operand, ATOM)}^{{*}}", POWER)

    def power(self, base: Text, exponent: Any) -> Text:
        text = {0.5: "1/2", -0.5: "-1/2"}.get(exponent) or self.scalar(exponent).text
        return Text(f"{self.within(base, ATOM)}^{{{text}}}", POWER)

    def block(self, rows: list[list[str]]) -> str:
        body = r" \\ ".join(" & ".join(row) for row in rows)
        return f"\\begin{{bmatrix}} {body} \\end{{bmatrix}}"

    def kron(self, factors: list[Text]) -> Text:
        return Text(r" \otimes ".join(self.within(factor, POWER) for factor in factors), SUM)

    def function_of(self, node: nodes.FunctionOf, operand: str) -> str:
        f = node.function
        return (self._sympy(f) if is_symbolic(f) else self._letter("f", f)) + self.group(operand)

    def filtered(self, node: nodes.Filtered, operand: str) -> str:
        scheme = self.name(scheme_name(node))
        return f"{{{scheme}}}_{{{self.scalar(node.alpha).text}}}{self.group(operand)}"

    def leaf(self, node: nodes.Operator) -> str:
        if isinstance(node, nodes.Derivative):
            return r"\partial" if node.order == 1 else f"{{\\partial^{{{node.order}}}}}"
        return self._letter(f"\\mathsf{{{_UNNAMED.get(type(node), 'A')}}}", node)

    def vector(self, node: Vector) -> str:
        return self._letter(r"\mathsf{y}", node)

    def equation(self, left: str, right: str) -> str:
        return f"{left} = {right}"

    def _letter(self, letter: str, item: object) -> str:
        """What has no name gets the letter of its kind, and from the second one on a number."""
        numbers = self._numbered.setdefault(letter, {})
        number = numbers.setdefault(item, len(numbers) + 1)
        return letter if number == 1 else f"{letter}_{{{number}}}"

    def _sympy(self, value: Any) -> str:
        import sympy

        names = {symbol: self.name(symbol.name) for symbol in value.atoms(sympy.Symbol)}
        return str(sympy.latex(value, symbol_names=names))
