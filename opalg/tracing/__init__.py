"""A user's function to a formula, and formulas to compiled loops."""

from opalg.tracing.formula import Formula
from opalg.tracing.functions import Function, Opaque, Traced, as_function

__all__ = ["Formula", "Function", "Opaque", "Traced", "as_function"]
