"""Test operator identities, adjoints and backends. It needs the extra `opalg[testing]`."""

from opalg.testing.checks import check_adjoint, check_identity
from opalg.testing.contract import BackendContract
from opalg.testing.reference import Dense, UndefinedError, dense
from opalg.testing.strategies import (
    expressions,
    operators,
    spaces,
    symbolic_expressions,
    vectors,
)

__all__ = [
    "BackendContract",
    "Dense",
    "UndefinedError",
    "check_adjoint",
    "check_identity",
    "dense",
    "expressions",
    "operators",
    "spaces",
    "symbolic_expressions",
    "vectors",
]
