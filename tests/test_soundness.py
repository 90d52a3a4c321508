"""On random expressions, simplification, inference and lowering all agree with the numbers.

`pytest tests/test_soundness.py --hypothesis-profile=thorough` runs many more examples.
"""

import numpy as np
import pytest
from hypothesis import event, given, reject

import opalg as oa
from opalg import testing
from opalg.algebra.operators import children
from opalg.algebra.rules import RULES
from opalg.algebra.traversal import walk
from opalg.testing.reference import IndistinctError, weights_of

cases = testing.symbolic_expressions(max_depth=6) | testing.expressions(max_depth=6).map(
    lambda expression: (expression, {})
)


def value(expression, bindings):
    try:
        return testing.dense(expression.subs(bindings))
    except testing.UndefinedError:
        reject()


def assert_same(before, after, bindings):
    assert after.domain.matches(before.domain)
    assert after.codomain.matches(before.codomain)
    expected = value(before, bindings)
    try:
        assert expected.equals(testing.dense(after.subs(bindings)))
    except testing.UndefinedError as error:
        # Only rounding may cost it its definition, as in 1 + K*K where K is huge.
        huge = any(value(part, bindings).size > 1e6 for part in walk(before))
        assert huge or isinstance(error, IndistinctError), error  # noqa: PT017
        reject()


def check_rules(expression, bindings):
    """Each rule by itself, wherever it applies. Gives the names of those that did."""
    fired = set()
    for node in walk(expression):
        for rule in RULES:
            if isinstance(node, rule.kinds) and (result := rule.apply(node)) is not None:
                assert_same(node, result, bindings)
                fired.add(rule.name)
    return fired


def check_properties(expression, bindings):
    bound, (matrix, error) = expression.subs(bindings), value(expression, bindings)
    source, target = np.sqrt(weights_of(bound.domain)), np.sqrt(weights_of(bound.codomain))
    matrix, rounding = matrix * target[:, None] / source, 100 * error
    height, width = matrix.shape
    singular = np.append(np.linalg.svdvals(matrix), np.zeros(max(width - height, 0)))
    same_space = bound.domain.matches(bound.codomain)
    skew = np.linalg.norm(matrix - matrix.conj().T) if same_space else np.inf
    negative = -np.linalg.eigvalsh(matrix)[0] if same_space else np.inf
    # Each property holds where its defect is zero, and injectivity fails where it is.
    for name, defect in {"self_adjoint": skew, "positive": max(skew, negative)}.items():
        claim = getattr(expression, f"is_{name}")
        assert claim is None or (defect <= rounding if claim else defect > 1e-15 * singular[0]), (
            name
        )
    for name, possible in {"injective": True, "invertible": height == width}.items():
        claim, lowest = getattr(expression, f"is_{name}"), singular[-1] * possible
        seems_singular = lowest <= 1e-15 * singular[0]
        if claim and possible and seems_singular and has_ill_conditioned_part(bound):
            reject()
        assert claim is None or (not seems_singular if claim else lowest <= rounding), name


def has_ill_conditioned_part(expression):
    """Conditions multiply, so such a part can make the whole look singular when it is not."""
    return any(1e4 < np.linalg.cond(value(part, {}).matrix) < 1e13 for part in walk(expression))


@given(cases)
def test_the_algebra_agrees_with_the_numbers(case):
    expression, bindings = case
    simple = oa.simplify(expression)
    assert_same(expression, simple, bindings)
    assert oa.simplify(simple) == simple
    assert not oa.derivation(simple)
    for name in check_rules(expression, bindings):
        event(name)
    for part in (expression, *children(expression)):
        check_properties(part, bindings)


@given(testing.symbolic_expressions(max_depth=3))
def test_each_step_of_a_derivation_keeps_the_value(case):
    expression, bindings = case
    steps = oa.derivation(expression)
    for step in steps:
        assert_same(expression, step.expression, bindings)
        event(step.rule)
    assert (steps[-1].expression if steps else expression) == oa.simplify(expression)


@given(testing.expressions(max_depth=4))
def test_lowering_agrees_with_the_definitions(expression):
    matrix, error = value(expression, {})
    x = np.cos(np.arange(matrix.shape[1]))
    source, target = (np.sqrt(weights_of(s)) for s in (expression.domain, expression.codomain))
    lowered = oa.discretize(expression).toarray() * source / target[:, None]
    # A root of an eigenvalue that is only rounding has half of its digits.
    tol = 1e3 * error + 1e-7 * np.linalg.norm(matrix)
    assert lowered == pytest.approx(matrix, abs=tol)
    assert np.ravel(expression @ x) == pytest.approx(matrix @ x, abs=tol)
