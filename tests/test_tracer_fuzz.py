"""Generated formulas: the compiled, the traced and NumPy's own values agree."""

import itertools
import operator
import os
from functools import partial

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import opalg as oa
from opalg.tracing import Opaque, Traced, as_function

SPECIAL = [0, -0.0, 5e-324, -1e-310, 1e-300, 1, -1, 0.5, 2, 1e300, -1e300, np.inf, -np.inf, np.nan]
POINTS = np.array([*SPECIAL, *np.random.default_rng(0).normal(0, 3, 10)])
EFFORT = int(os.environ.get("OPALG_FUZZ", "1"))

# These are correctly rounded, so any difference is a fault, and none can be magnified.
EXACT = [np.negative, np.positive, abs, np.fabs, np.sign, np.floor, np.ceil, np.square, np.sqrt]
EXACT += [np.reciprocal, np.real, np.imag, np.conj, np.ones_like, lambda x: x**2, lambda x: x**1]
EXACT += [lambda x: np.clip(x, -1, 2), lambda x: abs(x) ** 0.5]  # NumPy has two (−∞)**0.5
OF_TWO = [operator.add, operator.sub, operator.mul, np.divide, np.minimum, np.maximum]
TESTS = [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne]
LOGIC = [operator.and_, operator.or_, operator.xor, operator.add, operator.mul, np.logical_and]
ROUNDED = [np.exp, np.exp2, np.expm1, np.log, np.log2, np.log10, np.log1p, np.sin, np.cos, np.tan]
ROUNDED += [np.sinh, np.cosh, np.tanh, np.arcsin, np.arccos, np.arctan, np.arcsinh, np.arccosh]
ROUNDED += [np.arctanh, np.hypot, np.arctan2, np.power, lambda t, s: np.sinc(t)]
ROUNDED += [lambda t, s, p=p: t**p for p in (0, 3, 16, -1, -2, 0.5, 1.5, -0.5)]


def applied(functions, *operands):
    return st.tuples(st.sampled_from(functions), *operands)


def grown(numbers):
    tests = applied(TESTS, numbers, numbers)
    tests |= applied(LOGIC, tests, tests) | applied([operator.invert], tests)
    return (
        applied(EXACT, numbers)
        | applied(OF_TWO, numbers, numbers)
        | applied([np.where], tests | numbers, numbers, numbers)
        | applied([operator.add, operator.mul], numbers, tests)
    )


LEAVES = st.sampled_from("ts") | st.sampled_from(list(map(np.float64, SPECIAL)))
TREES = st.recursive(LEAVES, grown, max_leaves=12)


def value(tree, t, s):
    if isinstance(tree, tuple):
        return tree[0](*(value(operand, t, s) for operand in tree[1:]))
    return {"t": t, "s": s}.get(tree, tree)


def agree(function, compiled, rtol=0):
    with np.errstate(all="ignore"):
        traced = as_function(function, (0, 0), "k")
        expected = np.broadcast_to(function(POINTS[:, None], POINTS), (len(POINTS),) * 2)
    assert isinstance(traced, Traced)
    assert not compiled or traced.loops()
    np.testing.assert_allclose(
        traced.table(POINTS, POINTS, compiled), expected, rtol, rtol * 1e-308
    )


@settings(max_examples=400 * EFFORT)
@given(TREES)
def test_traced(tree):
    agree(lambda t, s: value(tree, t, s), compiled=False)


def agree_in_one_loop(functions, compiled, rtol=0):
    """Compiling is what takes the time, so a constant picks the function."""

    def picked(which, t, s):
        number, found = np.floor(np.zeros_like(t) + (which + 1000.5)), 0.0
        for index, own in enumerate(functions):
            found = np.where(number == index + 1000, own(*(t, s)[: getattr(own, "nin", 2)]), found)
        return found

    for which in range(len(functions)):
        agree(partial(picked, which), compiled, rtol)


@settings(max_examples=6 * EFFORT, phases=[Phase.generate])
@given(st.lists(TREES, min_size=12, max_size=12))
def test_compiled(trees):
    agree_in_one_loop([partial(value, tree) for tree in trees], compiled=True)


@pytest.mark.parametrize("compiled", [False, True])
def test_rounded_functions(compiled):
    agree_in_one_loop(ROUNDED, compiled, 1e-14)


def by_type(t, s):
    return np.minimum(t, s) if isinstance(t, float | np.ndarray) else t


def by_scalar(t, s):
    return np.minimum(t, s) if np.isscalar(t) or type(t) is np.ndarray else s


def by_identity(t, s):
    return np.minimum(t, s) if t is not s else t


def forgiving(t, s):
    try:
        return np.minimum(t, s) + 0 * np.interp(t, [0, 1], [0, 1])
    except Exception:
        return s


def by_lookup(t, s):
    try:
        return {}[t]
    except (KeyError, TypeError):
        return np.minimum(t, s)


@pytest.mark.parametrize(
    "function",
    [
        by_type,
        by_scalar,
        by_identity,
        by_lookup,
        forgiving,
        lambda t, s: t if t < s else s,
        lambda t, s: (t < s and t) or s,
        lambda t, s: sorted([t, s])[0],
        lambda t, s: np.minimum(t, s) if np.all(t >= 0) else t,
        lambda t, s: np.piecewise(t, [t < s], [lambda t: t, 0]) + (t >= s) * s,
        lambda t, s: np.minimum(t, s) if str(type(t)).count("float") else np.array(min(t, s)),
    ],
)
def test_a_branch_on_the_argument_is_never_mistraced(function):
    K = oa.integral(function, oa.Points([0.2, 0.5]), oa.Points([0.1, 0.7]))
    assert np.asarray(K @ [1, 10]) == pytest.approx([1.1, 5.2])


def test_state_is_never_frozen_into_a_formula():
    rng, calls = np.random.default_rng(0), itertools.count()
    for function in (
        lambda t, s: t * (1 + (next(calls) > 1)),
        lambda t, s: t + rng.normal(size=np.shape(t)),
        lambda t, s: t + s * rng.random(),
    ):
        assert isinstance(as_function(function, (0, 0), "k"), Opaque)
