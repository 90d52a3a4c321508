"""Random expressions that are defined, and in which the rules of `simplify` often apply."""

from collections.abc import Callable
from typing import Any

import numpy as np

from opalg.algebra.constructors import block, identity, kron, multiplication, zero
from opalg.algebra.integrals import integral
from opalg.algebra.operators import Operator
from opalg.algebra.scalars import scalar
from opalg.algebra.symbols import function_of, symbol
from opalg.kernels import gaussian
from opalg.regularize.schemes import Tikhonov
from opalg.spaces import DirectSum, Finite, Space, Tensor, components, direct_sum, tensor
from opalg.testing.generation import Generator

_Options = list[Callable[[], Operator]]

# What an expression can be asked to be, and what a leaf of that kind is declared to be.
_KINDS: dict[str, dict[str, bool]] = {
    "any": {},
    "singular": {"injective": False},
    "hermitian": {"self_adjoint": True},
    "positive": {"positive": True},
    "definite": {"positive": True, "invertible": True},
    "invertible": {"invertible": True},
}
_FUNCTIONS: tuple[Callable[[Any], Any], ...] = (
    np.cos,
    np.tanh,
    lambda x: 1 / (1 + x * x),
    lambda x: np.exp(1j * x),
)


class Expressions:
    """Draws from a few spaces and leaves, so that equal parts meet.

    With `symbolic`, leaves and some scalars are placeholders, and `bindings` holds their values.
    """

    def __init__(self, generator: Generator, symbolic: bool) -> None:
        self.random, self.symbolic = generator, symbolic
        self.bindings: dict[Any, Any] = {}
        self._leaves: dict[tuple[object, ...], Operator] = {}
        X, Y = (generator.finite_space(1 + generator.choose(3)) for _ in range(2))
        self.spaces = [X, X, Y, Y, direct_sum(X, Y), tensor(X, Y)]

    def space(self) -> Space:
        return self.random.pick(self.spaces)

    def draw(self, X: Space, Y: Space, depth: int, kind: str = "any") -> Operator:
        """An operator of that kind from X to Y, with at most `depth` constructions nested."""
        options: _Options = [lambda: self._leaf(X, Y, kind)]
        if depth:
            options += self._structured(X, Y, depth - 1, kind)
            options += getattr(self, f"_{kind}")(X, Y, depth - 1)
        return self.random.pick(options)()

    def _any(self, X: Space, Y: Space, depth: int) -> _Options:
        def part(X: Space, Y: Space, kind: str = "any") -> Operator:
            return self.draw(X, Y, depth, kind)

        options: _Options = [
            lambda: part(X, Y) + part(X, Y),
            lambda: part(Z := self.space(), Y) @ part(X, Z),
            lambda: self._number("c") * part(X, Y),
            lambda: part(Y, X).H,
            lambda: (A := part(X, Y)) - self._number("c") * A + zero(X, Y),
            lambda: part(X, Y) @ (B := part(X, X, "invertible")).inv @ B,
            lambda: self._of_positive((K := part(X, Y)) @ K.H) @ K,
            lambda: Tikhonov(self._number("alpha"))(part(Y, X)),
        ]
        if X == Y:
            options += [
                lambda: part(X, X) ** self.random.pick([2, 3]),
                lambda: function_of(self.random.pick(_FUNCTIONS), part(X, X, "hermitian")),
                lambda: part(X, X, self.random.pick(["hermitian", "positive", "invertible"])),
                lambda: -part(X, X, self.random.pick(["positive", "definite"])),
                lambda: self._leaf(X, X, "singular"),
            ]
        return options

    def _hermitian(self, X: Space, _: Space, depth: int) -> _Options:
        return [
            lambda: (A := self.draw(X, X, depth)) + A.H,
            lambda: self._number("s") * self.draw(X, X, depth, "positive"),
            lambda: self._sandwich(X, depth, "hermitian"),
        ]

    def _positive(self, X: Space, _: Space, depth: int) -> _Options:
        def positive() -> Operator:
            return self.draw(X, X, depth, "positive")

        return [
            lambda: (K := self.draw(X, self.space(), depth)).H @ K,
            lambda: positive() + positive(),
            lambda: (P := positive()) ** self._number("alpha") @ self.random.pick([P, P**0.5]),
            lambda: (self.draw(X, X, depth, "hermitian") ** 2) ** self.random.pick([1, 0.5]),
            lambda: self._sandwich(X, depth, "positive"),
            lambda: self.draw(X, X, depth, "definite"),
        ]

    def _definite(self, X: Space, _: Space, depth: int) -> _Options:
        def definite() -> Operator:
            return self.draw(X, X, depth, "definite")

        return [
            lambda: identity(X),
            lambda: self._number("alpha") + self.draw(X, X, depth, "positive"),
            lambda: (self._number("alpha") * definite()) ** self._number("s"),
            lambda: (P := definite()) ** self._number("s") @ P ** -self._number("s"),
        ]

    def _invertible(self, X: Space, _: Space, depth: int) -> _Options:
        def invertible() -> Operator:
            return self.draw(X, X, depth, "invertible")

        return [
            lambda: self.draw(X, X, depth, "definite"),
            lambda: invertible() @ invertible(),
            lambda: invertible() ** self.random.pick([-1, -2]),
            lambda: self._number("c") * invertible().H,
        ]

    def _sandwich(self, X: Space, depth: int, kind: str) -> Operator:
        K = self.draw(X, Z := self.space(), depth)
        return K.H @ self.draw(Z, Z, depth, kind) @ K

    def _of_positive(self, P: Operator) -> Operator:
        options: _Options = [
            lambda: (self._number("alpha") + P).inv,
            lambda: P**0.5,
            lambda: function_of(self.random.pick(_FUNCTIONS), P),
        ]
        return self.random.pick(options)()

    def _structured(self, X: Space, Y: Space, depth: int, kind: str) -> _Options:
        """Blocks and Kronecker products, where the spaces allow them. They count thrice."""

        def entry(source: Space, target: Space, diagonal: bool) -> Operator:
            if kind == "any" or diagonal:
                return self.draw(source, target, depth, kind)
            return zero(source, target)

        if isinstance(X, Tensor) and isinstance(Y, Tensor):
            pairs = list(zip(X.factors, Y.factors, strict=True))
            return [lambda: kron(*(entry(source, target, True) for source, target in pairs))] * 3
        sources, targets = (s.parts if isinstance(s, DirectSum) else (s,) for s in (X, Y))

        def blocks() -> Operator:
            return block(
                [
                    [entry(S, T, i == j) for j, S in enumerate(sources)]
                    for i, T in enumerate(targets)
                ]
            )

        return [blocks] * 3 if len(sources) + len(targets) > 2 else []

    def _leaf(self, X: Space, Y: Space, kind: str) -> Operator:
        key = (X, Y, kind, self.random.choose(2))
        if key not in self._leaves:
            self._leaves[key] = value = self._concrete(X, Y, kind)
            if self.symbolic:
                self._leaves[key] = symbol(f"A{len(self._leaves)}", X, Y, **_KINDS[kind])
                self.bindings[self._leaves[key]] = value
        return self._leaves[key]

    def _concrete(self, X: Space, Y: Space, kind: str) -> Operator:
        options: _Options = [lambda: self.random.operator(X, Y, _KINDS[kind])]
        located = isinstance(X, Finite) and isinstance(Y, Finite) and X.dimension == Y.dimension
        if located and kind in ("any", "positive"):
            options.append(lambda: integral(gaussian(0.4), X, Y))
        if located and kind == "any":
            c = self.random.entries(1).item()

            def kernel(t: Any, s: Any) -> Any:
                t, s = (t[0], s[0]) if components(X) else (t, s)
                return np.exp(c * abs(t - s) / 4) + c * t

            options.append(lambda: integral(kernel, X, Y))
            options += [lambda: multiplication(self.random.vector(X), X)] * (X == Y)
        return self.random.pick(options)()

    def _number(self, name: str) -> Any:
        """`alpha` is positive, `s` real, and `c` neither, nor zero."""
        values: dict[str, list[complex]] = {"alpha": [1, 0.5, 2], "s": [1, -1, 0.5, -0.5, 0, 2]}
        values["c"] = [2, -1, 0.5, *([1j, 1 - 1j] * self.random.is_complex)]
        if not (self.symbolic and self.random.choose(2)):
            return self.random.pick(values[name])
        assumptions = {"alpha": {"positive": True}, "s": {"real": True}, "c": {"zero": False}}
        placeholder = scalar(name, **assumptions[name])
        if placeholder not in self.bindings:
            self.bindings[placeholder] = self.random.pick(values[name])
        return placeholder
