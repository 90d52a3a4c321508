"""An `exp` made of plain arithmetic, which LLVM can vectorize where it cannot a call to libm."""

import math
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

_LOG2_E = 1 / math.log(2)
# ln 2 in two parts, the first so short that its product with the exponent is exact.
_LN2_HIGH = float.fromhex("0x1.62e42fee00000p-1")
_LN2_LOW = float.fromhex("0x1.a39ef35793c76p-33")
# Adding this rounds a number to a whole one, and leaves it in the low bits of the sum.
_ROUNDER = 1.5 * 2.0**52
_EXPONENT_BIAS = 1023


def _polynomial() -> tuple[float, ...]:
    """(exp(r) − 1 − r)/r² on |r| ≤ ½ ln 2 to rounding, highest power first."""
    taylor = np.polynomial.Polynomial([1 / math.factorial(k + 2) for k in range(20)])
    half_width = math.log(2) / 2
    chebyshev = taylor.convert(domain=[-half_width, half_width], kind=np.polynomial.Chebyshev)
    return tuple(chebyshev.truncate(10).convert(kind=np.polynomial.Polynomial).coef[::-1].tolist())


_COEFFICIENTS = _polynomial()


@intrinsic  # type: ignore[untyped-decorator]
def _power_of_two(context: Any, biased: Any) -> Any:
    """2^k, from a float whose low bits hold k plus the exponent's bias."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], ir.IntType(64))
        return builder.bitcast(builder.shl(bits, ir.Constant(ir.IntType(64), 52)), ir.DoubleType())

    return numba.float64(numba.float64), generate


@numba.njit(fastmath={"contract"}, forceinline=True)  # type: ignore[untyped-decorator]
def vector_exp(x: float) -> float:
    """exp(x) to about one unit in the last place. Overflow, underflow and NaN are NumPy's."""
    x = -750.0 if x < -750.0 else x  # NaN passes both tests
    x = 720.0 if x > 720.0 else x
    # x = n ln 2 + r. The factor 2^n is applied as two halves, each of which is a normal number.
    n = (x * _LOG2_E + _ROUNDER) - _ROUNDER
    r = (x - n * _LN2_HIGH) - n * _LN2_LOW
    series = _COEFFICIENTS[0]
    for coefficient in _COEFFICIENTS[1:]:
        series = series * r + coefficient
    half = n * 0.5 + (_ROUNDER + _EXPONENT_BIAS)
    rest = (n - (half - (_ROUNDER + _EXPONENT_BIAS))) + (_ROUNDER + _EXPONENT_BIAS)
    result: float = ((series * r + 1.0) * r + 1.0) * _power_of_two(half) * _power_of_two(rest)
    return result
