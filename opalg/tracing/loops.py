"""Compile a kernel's formula into fused numba loops."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numba
import numpy as np

from opalg.arrays import Array, blocks
from opalg.interruptible import in_threads
from opalg.tracing.formula import Formula, Step
from opalg.tracing.tracer import COMPARISONS, LOGIC
from opalg.tracing.vector_exp import vector_exp

_SAME_IN_NUMBA = """
    add subtract multiply divide negative positive square reciprocal sqrt power absolute fabs
    conjugate sign floor ceil hypot exp exp2 expm1 log log2 log10 log1p sinc real imag
    sin cos tan sinh cosh tanh arcsin arccos arctan arctan2 arcsinh arccosh arctanh
"""
# Generated code is made of these templates and of slot numbers, never of a user's text.
_TEMPLATES: dict[Any, str] = {
    **{getattr(np, name): f"np.{name}({{all}})" for name in _SAME_IN_NUMBA.split()},
    **{ufunc: f"np.{ufunc.__name__}({{all}})" for ufunc in COMPARISONS | LOGIC},
    np.where: "{1} if {0} else {2}",
    np.minimum: "{0} if ({0} < {1}) | ({0} != {0}) else {1}",
    np.maximum: "{0} if ({0} > {1}) | ({0} != {0}) else {1}",
}

_SOURCE = """
@njit(fastmath=False, forceinline=True)
def formula({slots}):
    {body}

@njit(nogil=True)
def table(t, s, constants, out):
    for i in range(out.shape[0]):
        row = i if s.shape[1] > 1 else 0
        for j in range(out.shape[1]):
            out[i, j] = formula({arguments})

@njit(nogil=True, fastmath={{"reassoc", "contract"}})  # reordering lets the sum vectorize
def sums(t, s, constants, weights, out):
    row = 0
    for i in range(out.shape[0]):
        total = out[i]
        for j in range(weights.shape[0]):
            total += formula({arguments}) * weights[j]
        out[i] = total
"""
_PAIRS_PER_TASK = 1 << 22  # a few milliseconds, so that Ctrl-C is heard
_COLUMNS_IN_CACHE = 4096
_ROWS_IN_CACHE = 64


@dataclass(frozen=True)
class Loops:
    """The compiled counterparts of `Function.table` and `Function.sums`."""

    formula: Formula
    dimensions: tuple[int, ...]
    table_loop: Any
    sums_loop: Any

    def table(self, t: Array, s: Array) -> Array:
        down, across = self._coordinates(t, s)
        out = np.empty((len(t), across.shape[2]), complex if self.formula.is_complex else float)
        self.table_loop(down, across, self.formula.constants, out)
        return out

    def sums(self, t: Array, s: Array, weights: Array) -> Array:
        down, across = self._coordinates(t, s)
        constants = self.formula.constants
        dtype = complex if self.formula.is_complex else weights.dtype
        out = np.zeros((len(t), *weights.shape[1:]), dtype)
        tiles = [
            (across[..., columns].copy(), weights[columns].copy())
            for columns in blocks(len(s), _COLUMNS_IN_CACHE)
        ]

        def add_up(rows: slice) -> None:
            for points, tile_weights in tiles:
                if weights.ndim == 1:
                    self.sums_loop(down[rows], points, constants, tile_weights, out[rows])
                    continue
                for some in blocks(rows.stop - rows.start, _ROWS_IN_CACHE):  # for all the columns
                    tile = self.table(t[rows][some], points[:, 0].T if s.ndim > 1 else points[0, 0])
                    out[rows][some] += tile @ tile_weights

        in_threads(
            add_up, blocks(len(t), _PAIRS_PER_TASK // len(s)), numba.config.NUMBA_NUM_THREADS
        )
        return out

    def _coordinates(self, t: Array, s: Array) -> tuple[Array, Array]:
        """Copies laid out as t[row, axis] and s[axis, row, column], for unit strides in j."""
        across = s.T[:, np.newaxis] if self.dimensions[1] else s.reshape(1, -1, s.shape[-1])
        return t.reshape(len(t), -1).copy(), across.copy()


def loops_for(formula: Formula, dimensions: tuple[int, ...]) -> Loops | None:
    """The loops of a kernel, or None if it calls a function that numba does not have."""
    if not all(step.operation in _TEMPLATES for step in formula.steps):
        return None
    real = not any(isinstance(constant, complex) for constant in formula.constants)
    loops = _compile(formula.steps, formula.output, dimensions, len(formula.constants), real)
    return Loops(formula, dimensions, *loops)


@lru_cache(maxsize=256)
def _compile(
    steps: tuple[Step, ...], output: int, dimensions: tuple[int, ...], constants: int, real: bool
) -> tuple[Callable[..., None], Callable[..., None]]:
    arguments = [
        *(f"t[i, {axis}]" for axis in range(dimensions[0] or 1)),
        *(f"s[{axis}, row, j]" for axis in range(dimensions[1] or 1)),
        *(f"constants[{index}]" for index in range(constants)),
    ]
    body = []
    for slot, (operation, operands) in enumerate(steps, start=len(arguments)):
        names = [f"v{operand}" for operand in operands]
        template = "vector_exp({0})" if real and operation is np.exp else _TEMPLATES[operation]
        body.append(f"v{slot} = " + template.format(*names, all=", ".join(names)))
    source = _SOURCE.format(
        slots=", ".join(f"v{slot}" for slot in range(len(arguments))),
        body="\n    ".join([*body, f"return v{output}"]),
        arguments=", ".join(arguments),
    )
    namespace: dict[str, Any] = {"np": np, "njit": _njit, "vector_exp": vector_exp}
    exec(source, namespace)
    return namespace["table"], namespace["sums"]


def _njit(**options: Any) -> Any:
    return numba.njit(error_model="numpy", no_cfunc_wrapper=True, **options)
