"""Hypothesis strategies. Each draws real and complex values, on weighted spaces."""

from typing import Any

from hypothesis import reject
from hypothesis import strategies as st

from opalg.algebra.operators import Operator
from opalg.algebra.vectors import Vector
from opalg.spaces import Space
from opalg.testing.generation import Generator
from opalg.testing.random_expressions import Expressions
from opalg.testing.reference import UndefinedError


def _generator(draw: st.DrawFn) -> Generator:
    return Generator(lambda count: draw(st.integers(0, count - 1)), draw(st.booleans()))


@st.composite
def spaces(draw: st.DrawFn, *, finite: bool = True, max_size: int = 4) -> Space:
    """Finite spaces of up to `max_size` values, or with `finite=False` spaces of functions.

    Examples:
        >>> from hypothesis import find
        >>> print(find(oa.testing.spaces(), lambda X: X.size > 1).size)
        2
    """
    random = _generator(draw)
    return random.finite_space(1 + random.choose(max_size)) if finite else random.function_space()


@st.composite
def vectors(draw: st.DrawFn, X: Space) -> Vector:
    """Elements of `X`.

    Examples:
        >>> from hypothesis import find
        >>> print(np.asarray(find(oa.testing.vectors(oa.Euclidean(1)), oa.norm)))
        [1.]
    """
    return _generator(draw).vector(X)


@st.composite
def operators(draw: st.DrawFn, /, X: Space, Y: Space | None = None, **declared: bool) -> Operator:
    """Operators from `X` to `Y` (default `X`), with the properties that `symbol` can declare.

    Examples:
        >>> from hypothesis import find
        >>> print(find(oa.testing.operators(oa.Euclidean(2), positive=True), oa.norm).is_positive)
        True
    """
    try:
        return _generator(draw).operator(X, X if Y is None else Y, declared)
    except UndefinedError:
        reject()


@st.composite
def expressions(draw: st.DrawFn, *, max_depth: int = 4) -> Operator:
    """Whole expressions between finite spaces, with every kind of node but symbols.

    Examples:
        >>> from hypothesis import find
        >>> print(oa.norm(find(oa.testing.expressions(), oa.norm)) > 0)
        True
    """
    source = Expressions(_generator(draw), symbolic=False)
    return _expression(source, max_depth)


@st.composite
def symbolic_expressions(draw: st.DrawFn, *, max_depth: int = 4) -> tuple[Operator, dict[Any, Any]]:
    """Expressions in symbols and scalars, each with a dict of values that keep the declarations.

    Examples:
        >>> from hypothesis import find
        >>> expression, values = find(oa.testing.symbolic_expressions(), bool)
        >>> print(oa.testing.dense(expression.subs(values)).matrix.shape)
        (1, 1)
    """
    source = Expressions(_generator(draw), symbolic=True)
    return _expression(source, max_depth), source.bindings


def _expression(source: Expressions, max_depth: int) -> Operator:
    X = source.space()
    Y = source.random.pick([X, X, source.space()])
    return source.draw(X, Y, source.random.choose(max_depth + 1))
