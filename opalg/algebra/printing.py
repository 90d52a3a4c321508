"""Expressions as text. One printer knows the structure; its notation may be replaced."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from opalg.algebra import operators as nodes
from opalg.algebra import vectors
from opalg.algebra.equations import Affine, Eq, Unknown
from opalg.algebra.parts import parts_of
from opalg.algebra.scalars import Scalar, is_symbolic
from opalg.algebra.traversal import fold

# How tightly a piece of text holds together.
SUM, PRODUCT, POWER, ATOM = range(4)
# The text of an expression that shares its parts can be exponentially longer than it.
_LONGEST = 1_000_000


class Text(NamedTuple):
    text: str
    level: int


def plain(expression: object) -> str:
    """Text that reads like the code for the expression, with the names of its parts."""
    return Printer().print(expression)


def scheme_name(node: nodes.Filtered) -> str:
    """That of its class, unless it has a label."""
    return getattr(node.scheme, "label", type(node.scheme).__name__)


class Printer:
    """The notation of Python."""

    composition = " @ "
    times = " * "

    def print(self, expression: object) -> str:
        def parts(node: Any) -> Sequence[Any]:
            return () if isinstance(node, nodes.Operator) and node.name else parts_of(node)

        def visit(node: Any, below: list[Text]) -> Text:
            if sum(len(part.text) for part in below) > _LONGEST:
                below = [Text("…", ATOM) if len(part.text) > 1000 else part for part in below]
            return self._node(node, below)

        return fold(expression, visit, parts).text

    def name(self, name: str) -> str:
        return name

    def scalar(self, value: Any) -> Text:
        if is_symbolic(value):
            return Text(str(value), ATOM if value.is_Symbol else SUM if value.is_Add else PRODUCT)
        if value.imag:
            return Text(f"{complex(value):.12g}".replace("+0j", ""), SUM)
        return Text(f"{value.real:.12g}", ATOM)

    def group(self, text: str) -> str:
        return f"({text})"

    def adjoint(self, operand: Text) -> Text:
        return Text(f"{self.within(operand, ATOM)}.H", ATOM)

    def power(self, base: Text, exponent: Any) -> Text:
        if exponent == -1:
            return Text(f"{self.within(base, ATOM)}.inv", ATOM)
        return Text(f"{self.within(base, ATOM)}**{self.within(self.scalar(exponent), ATOM)}", POWER)

    def block(self, rows: list[list[str]]) -> str:
        return "block([" + ", ".join(f"[{', '.join(row)}]" for row in rows) + "])"

    def kron(self, factors: list[Text]) -> Text:
        return Text(f"kron({', '.join(factor.text for factor in factors)})", ATOM)

    def function_of(self, node: nodes.FunctionOf, operand: str) -> str:
        function = node.function
        return f"function_of({function if is_symbolic(function) else 'f'}, {operand})"

    def filtered(self, node: nodes.Filtered, operand: str) -> str:
        return f"{scheme_name(node)}({self.scalar(node.alpha).text})({operand})"

    def leaf(self, node: nodes.Operator) -> str:
        return f"{type(node).__name__.lower()}({node.domain} → {node.codomain})"

    def vector(self, node: vectors.Vector) -> str:
        if isinstance(node, vectors.Values):
            return f"vector({np.array2string(node.values, threshold=8)})"
        return f"vector({node.space})"

    def equation(self, left: str, right: str) -> str:
        return f"Eq({left}, {right})"

    def within(self, part: Text, level: int) -> str:
        """The text, in brackets if it holds together less tightly than `level` needs."""
        loose = part.level < level or (level > PRODUCT and part.text.startswith("-"))
        return self.group(part.text) if loose else part.text

    def _node(self, node: Any, below: list[Text]) -> Text:
        texts = [part.text for part in below]
        match node:
            case nodes.Operator(name=str(name)) | nodes.Symbol(label=name) | Unknown(name=name) if (
                name
            ):
                return Text(self.name(name), ATOM)
            case nodes.Sum():
                return self._sum(below)
            case nodes.Product():
                return Text(self.composition.join(self.within(f, POWER) for f in below), PRODUCT)
            case nodes.Scaled():
                return self._scaled(node.factor, below[0])
            case nodes.Adjoint():
                return self.adjoint(below[0])
            case nodes.Power():
                return self.power(below[0], node.exponent)
            case nodes.Block():
                return Text(self.block(node.in_rows(texts)), ATOM)
            case nodes.Kron():
                return self.kron(below)
            case nodes.FunctionOf():
                return Text(self.function_of(node, texts[0]), ATOM)
            case nodes.Filtered():
                return Text(self.filtered(node, texts[0]), ATOM)
            case nodes.Identity() | nodes.Zero():
                return Text("I" if isinstance(node, nodes.Identity) else "0", ATOM)
            case nodes.Operator():
                return Text(self.leaf(node), ATOM)
            case vectors.Stacked():
                return Text(self.group(", ".join(texts)), ATOM)
            case vectors.Combination():
                pairs = zip(node.terms, below, strict=True)
                return self._sum([self._scaled(factor, term) for (factor, _), term in pairs])
            case vectors.Applied():
                return self._applied(*below)
            case vectors.Vector():
                return Text(self.vector(node), ATOM)
            case Affine():
                terms = [*map(self._applied, below[:-1:2], below[1::2])]
                return self._sum(terms + below[2 * len(terms) :])
            case Eq():
                return Text(self.equation(*texts), SUM)
        return Text(self.name(""), ATOM)

    def _sum(self, terms: list[Text]) -> Text:
        if len(terms) == 1:
            return terms[0]
        later = (f" - {t.text[1:]}" if t.text[:1] == "-" else f" + {t.text}" for t in terms[1:])
        return Text(terms[0].text + "".join(later), SUM)

    def _scaled(self, factor: Scalar, operand: Text) -> Text:
        if factor == 1:
            return operand
        prefix = "-" if factor == -1 else self.within(self.scalar(factor), PRODUCT) + self.times
        negative = operand.text.startswith("-")
        return Text(prefix + self.within(operand, POWER if negative else PRODUCT), PRODUCT)

    def _applied(self, operator: Text, argument: Text) -> Text:
        if operator.text == "I":
            return argument
        text = self.within(operator, PRODUCT) + self.composition + self.within(argument, POWER)
        return Text(text, PRODUCT)
