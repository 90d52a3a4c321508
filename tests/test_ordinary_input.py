"""Data as users hold it gives the clean result, and is left as it was."""

import copy
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import opalg as oa
from entries import ENTRIES


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def in_pandas(dtype):
    def hold(array):
        index = np.random.default_rng(len(array)).permutation(len(array))
        return (pd.Series if array.ndim == 1 else pd.DataFrame)(array, index).astype(dtype)

    return hold


def is_boolean(value):
    return np.isin(value, [0, 1]).all()


ARRAYS = {
    "list": lambda a: a.tolist(),
    "tuple": lambda a: tuple(a.astype(int).tolist()),
    "integers": lambda a: a.astype(np.int64),
    "bytes or Booleans": lambda a: a.astype(bool if is_boolean(a) else np.uint8),
    "float32": lambda a: a.astype(np.float32),
    "objects": lambda a: a.astype(object),
    "masked": lambda a: np.ma.masked_array(a, False),
    "read-only": read_only,
    "strided": lambda a: np.repeat(a[::-1].T, 2, -1).T[::-2],
    "column": lambda a: a.reshape(len(a), -1),
    "pandas": in_pandas(float),
    "nullable": lambda a: in_pandas("boolean" if is_boolean(a) else "Int64")(a),
    "nullable floats": in_pandas("Float32"),
    "frame": lambda a: in_pandas(float)(a.reshape(len(a), -1)),
}
NUMBERS = [int, np.uint8, np.float32, np.array, lambda v: bool(v) if is_boolean(v) else v]
HELD = dict.fromkeys(["column", "set", "table"], tuple(ARRAYS.values()))
HELD |= dict.fromkeys(["real", "positive", "count", "end"], NUMBERS)
WITH_DATA = [n for n, own in ENTRIES.items() if any(a.kind in HELD for a in own.arguments.values())]


@cache
def clean(name):
    return ENTRIES[name]().ravel()


def check(name, given, rng):
    """`given` says how each argument is held. Rows are shuffled too."""
    arguments, seed = {}, rng.integers(1000)
    for key, hold in given.items():
        value = (argument := ENTRIES[name].arguments[key]).clean
        arguments[key] = hold(
            np.random.default_rng(seed).permutation(value) if argument.by_row else value
        )
    before = copy.deepcopy(arguments)
    assert ENTRIES[name](**arguments).ravel() == pytest.approx(clean(name), rel=1e-7, abs=1e-12)
    for key, value in arguments.items():
        assert np.array_equal(value, before[key])
        assert not isinstance(value, np.ndarray) or value.flags.writeable == (
            given[key] is not read_only
        )


@pytest.mark.parametrize("name", WITH_DATA)
def test_every_way_of_holding_data(name):
    kinds = {key: own.kind for key, own in ENTRIES[name].arguments.items() if own.kind in HELD}
    for turn in range(max(len(HELD[kind]) for kind in kinds.values())):
        ways = {key: HELD[kind][turn % len(HELD[kind])] for key, kind in kinds.items()}
        check(name, ways, np.random.default_rng(turn))


@settings(max_examples=100)
@given(st.sampled_from(WITH_DATA), st.data(), st.integers(0, 999))
def test_any_mixture_of_them(name, data, seed):
    arguments = ENTRIES[name].arguments.items()
    ways = {key: data.draw(st.sampled_from(HELD[a.kind])) for key, a in arguments if a.kind in HELD}
    check(name, ways, np.random.default_rng(seed))


def test_no_public_function_is_left_out():
    takes_nothing = {"Flat", "kernels", "models"}
    is_made_for_you = (oa.Backend, oa.Basis, oa.Fits, oa.OpalgError, oa.Operator, oa.Posterior)
    is_made_for_you += (oa.Rule, oa.Scheme, oa.Solution, oa.Space, oa.Unknown, oa.Vector)
    names = [*oa.__all__, *(f"models.{name}" for name in oa.models.__all__ if name != "Fitted")]
    for name in set(names) - set(ENTRIES) - takes_nothing:
        own = getattr(oa, name)
        assert own in is_made_for_you or issubclass(own, (oa.Rule, oa.OpalgError)), name
