"""Try an identity on random operators, and shrink the counterexample if there is one.

The search is seeded and has a loop of its own, so a check may stand inside a Hypothesis test.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np

from opalg.algebra.operators import (
    HilbertScale,
    Identity,
    Operator,
    Power,
    Symbol,
    Zero,
    terms_of,
    with_children,
)
from opalg.algebra.symbols import symbol
from opalg.algebra.traversal import fold, scalars_of, walk
from opalg.arrays import EPSILON
from opalg.discrete.backend import Backend
from opalg.discrete.evaluation import evaluate, norm
from opalg.errors import DataError, IllPosedError, PropertyError
from opalg.spaces import Hilbert, Space, atoms, is_finite, require_match
from opalg.testing.generation import Generator
from opalg.testing.reference import UndefinedError, dense, inner_product, weights_of

_VALUES = (1, 2, -1, 0.5, 3, -1.5, 0, 1j, 1 - 2j)
_LARGEST = 4
_TOL = 1e-8

# From a generator and a largest size, to the description of a failure or None.
_Trial = Callable[[Generator, int], str | None]


def check_identity(left: Operator, right: Operator | complex, *, examples: int = 200) -> None:
    """Raise `AssertionError`, with a small counterexample, unless the two sides are equal.

    Symbols become random operators with their declared properties, on weighted real and complex
    spaces, and scalars random numbers that keep their assumptions. An example in which a side
    is not defined is passed over. A number on the right is that multiple of the identity.

    Examples:
        >>> X = oa.Hilbert("X")
        >>> A, B = oa.symbol("A", X), oa.symbol("B", X)
        >>> oa.testing.check_identity((A @ B).H, B.H @ A.H)
    """
    if not isinstance(left, Operator):
        raise DataError(f"check_identity compares operators, not {type(left).__name__}")
    if not isinstance(right, Operator):
        one = Identity(left.domain, left.domain)
        right = Zero(left.domain, left.codomain) if right == 0 else one * right
    require_match(left.domain, right.domain, "compare operators with different domains")
    require_match(left.codomain, right.codomain, "compare operators with different codomains")
    sides = [fold(side, _scale_as_symbol) for side in (left, right)]
    placeholders = _Placeholders(sides)

    def trial(random: Generator, largest: int) -> str | None:
        bindings = placeholders.draw(random, largest)
        try:
            gap = _difference(*(side.subs(bindings) for side in sides), random=random)
        except (IllPosedError, PropertyError, DataError) as error:
            raise UndefinedError(str(error)) from error
        shown = "".join(f"\n  {key} = {_show(value)}" for key, value in bindings.items())
        return gap and f"{left!r} is not {right!r}:{shown}\n{gap}"

    _search(trial, examples if placeholders.are_plain else max(examples // 20, 1))


def check_adjoint(A: Operator, *, backend: Backend | str | None = None, examples: int = 6) -> None:
    """Raise `AssertionError` unless ⟨Af, g⟩ = ⟨f, A*g⟩ for random real and complex f and g.

    Examples:
        >>> oa.testing.check_adjoint(oa.matrix([[1, 2j]], oa.Euclidean(2, weights=[1, 4])))
    """
    placeholders = _Placeholders([A := fold(A, _scale_as_symbol)])

    def trial(random: Generator, largest: int) -> str | None:
        B = A.subs(placeholders.draw(random, largest))
        f, g = random.vector(B.domain), random.vector(B.codomain)
        image, preimage = evaluate(B @ f, backend=backend), evaluate(B.H @ g, backend=backend)
        left, right = inner_product(image, g), inner_product(f, preimage)
        # Terms may cancel in both images, which leaves only the rounding of the terms.
        scale = norm(image) * norm(g) + norm(f) * norm(preimage)
        if abs(left - right) <= _TOL * scale + 1e-12 * _size_of_terms(B) * norm(f) * norm(g):
            return None
        sides = f"⟨Af, g⟩ = {left:.12g} but ⟨f, A*g⟩ = {right:.12g}"
        return f"{sides}, for A = {A!r}, f = {f!r}, g = {g!r}"

    _search(trial, examples)


class _Placeholders:
    """The abstract spaces, symbols and scalars of some expressions."""

    def __init__(self, expressions: list[Operator]) -> None:
        nodes = list(walk(*expressions))
        sides = [side for node in nodes for side in (node.domain, node.codomain)]
        found = dict.fromkeys(atom for side in sides for atom in atoms(side))
        self.spaces = [space for space in found if isinstance(space, Hilbert)]
        self.are_plain = all(isinstance(space, Hilbert) or is_finite(space) for space in found)
        self.symbols = [node for node in nodes if isinstance(node, Symbol)]
        self.scalars = sorted({s for node in nodes for s in scalars_of(node)}, key=str)
        self.exponents = {s for node in nodes if isinstance(node, Power) for s in scalars_of(node)}

    def draw(self, random: Generator, largest: int) -> dict[Any, Any]:
        sizes: dict[Space, int] = {space: 1 + random.choose(largest) for space in self.spaces}
        for node in self.symbols * len(self.spaces):  # as often as a size can be passed on
            X, Y, declared = node.domain, node.codomain, dict(node.declared)
            if (
                X in sizes
                and Y in sizes
                and (declared.get("injective") or declared.get("invertible"))
            ):
                sizes[Y] = max(sizes[X], sizes[Y])
                sizes[X] = sizes[Y] if declared.get("invertible") else sizes[X]
        spaces = {space: random.finite_space(size) for space, size in sizes.items()}
        bindings: dict[Any, Any] = dict(spaces)
        for node in self.symbols:
            placed = node.subs(spaces)
            bindings[node] = random.operator(placed.domain, placed.codomain, dict(node.declared))
        return bindings | {s: random.pick(self._values(s, random)) for s in self.scalars}

    def _values(self, scalar: Any, random: Generator) -> list[complex]:
        real = scalar in self.exponents or not random.is_complex
        allowed = _allowed(scalar)
        return [value for value in allowed if not (real and value.imag)] or list(allowed)


@cache
def _allowed(scalar: Any) -> tuple[complex, ...]:
    import sympy

    kept = (v for v in _VALUES if sympy.check_assumptions(sympy.nsimplify(v), against=scalar))
    return tuple(kept)


def _scale_as_symbol(node: Operator, below: list[Operator]) -> Operator:
    if isinstance(node, HilbertScale) and isinstance(node.domain, Hilbert):
        return symbol(node.name or "L", node.domain, positive=True, invertible=True)
    return with_children(node, below)


def _is_finite_throughout(*expressions: Operator) -> bool:
    return all(is_finite(n.domain) and is_finite(n.codomain) for n in walk(*expressions))


def _size_of_terms(A: Operator) -> float:
    return dense(A).error / EPSILON if _is_finite_throughout(A) else 0.0


def _difference(left: Operator, right: Operator, *, random: Generator) -> str | None:
    if _is_finite_throughout(left, right):
        a, b = dense(left), dense(right)
        return None if a.equals(b) else f"give\n{a.matrix}\nand\n{b.matrix}"
    f = random.vector(left.domain)
    images = evaluate(left @ f), evaluate(right @ f)
    gap, size = norm(images[0] - images[1]), max(map(norm, images))
    size = max(size, *(norm(term @ f) for side in (left, right) for term in terms_of(side)))
    if gap <= _TOL * size:
        return None
    return f"give images of {f!r} that differ by {gap / size:.1e} of their norm"


def _show(value: Any) -> str:
    if isinstance(value, Operator) and _is_finite_throughout(value):
        return str(np.real_if_close(dense(value).matrix).tolist())
    if isinstance(value, Space):
        return f"a space of size {len(weights_of(value))} with weights {weights_of(value).tolist()}"
    return repr(value)


def _search(trial: _Trial, examples: int) -> None:
    """Small examples come first, so a counterexample is as small as any that was tried."""
    rng, defined, reason = np.random.default_rng(0), 0, None
    for index in range(10 * examples):
        largest = min(1 + _LARGEST * index // examples, _LARGEST)
        choices = rng.integers(720, size=2000).tolist()
        try:
            failure, used = _replay(trial, choices, bool(index % 2), largest)
        except UndefinedError as error:
            reason = error
            continue
        if failure:
            raise AssertionError(_shrunk(trial, used, bool(index % 2), largest) or failure)
        defined += 1
        if defined >= examples and index >= examples:
            return
    if defined < examples / 10:
        raise AssertionError(
            f"the expressions were defined in only {defined} of {10 * examples} examples "
            f"({reason}); declare the properties that their powers and inverses need"
        )


def _replay(
    trial: _Trial, choices: list[int], is_complex: bool, largest: int
) -> tuple[str | None, list[int]]:
    """The outcome of the trial on these choices, and the ones that it took."""
    stream: Iterator[int] = iter(choices)
    used: list[int] = []

    def choose(count: int) -> int:
        used.append(next(stream, 0) % count)
        return used[-1]

    return trial(Generator(choose, is_complex), largest), used


def _shrunk(trial: _Trial, choices: list[int], is_complex: bool, largest: int) -> str | None:
    """Lower each choice in turn as far as the failure survives."""
    smallest = None
    for index in range(min(len(choices), 200)):
        for lower in range(choices[index]):
            simpler = [*choices[:index], lower, *choices[index + 1 :]]
            try:
                failure, _ = _replay(trial, simpler, is_complex, largest)
            except UndefinedError:
                continue
            if failure:
                smallest, choices = failure, simpler
                break
    return smallest
