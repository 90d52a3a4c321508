"""The covariance of an unknown function, as an integral operator.

Its kernel is that of the prior and a signed sum of products fⱼ(t) fⱼ(s). Quadrature asks for those
functions at very many points, so they are tabulated where piecewise polynomials hold them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from opalg import interruptible
from opalg.algebra.operators import Integral, Operator
from opalg.algebra.traversal import walk
from opalg.arrays import Array, blocks
from opalg.bayes.glances import probes
from opalg.bayes.laws import Law
from opalg.bayes.prior_kernels import kernel_values
from opalg.caching import cached_property
from opalg.discrete.backend import as_backend
from opalg.kernels.features import Described, Features, Line, features
from opalg.spaces import L2, Box
from opalg.tracing import Opaque

_FEW_KINKS = 300
_LARGEST_TABLE = 5000
_EXACT = 1e-13


def covariance_of(law: Law, index: int) -> Operator:
    space = law.views[index].space
    assert isinstance(space, L2 | Box)
    kernel = Opaque((space.dimension,) * 2, _Kernel(law, index))
    return Integral(space, space, kernel, positive=True, name="cov")


@dataclass(frozen=True, eq=False)
class _Kernel(Described):
    law: Law
    index: int

    def __call__(self, t: Array, s: Array) -> Array:
        """At pairs of locations, whose last axis counts them."""
        parts = blocks(t.shape[-1], 8192)
        total = np.concatenate([self._products(t[..., b].T, s[..., b].T) for b in parts])
        priors = self.law.remainders(self.index)
        return np.asarray(total + sum(a * kernel_values(prior, t, s) for a, prior in priors))

    def features(self, axis: int) -> Features:
        """The kinks of the prior, and those that the basis and the readings leave."""
        priors = (node for node in walk(*self.law.needs(self.index)) if isinstance(node, Integral))
        kinks = {line for node in priors for line in features(node.kernel).kinks}
        for place in self._kinks.tolist() if len(self._kinks) <= _FEW_KINKS else ():
            kinks |= {Line(1.0, 0.0, -place), Line(0.0, 1.0, -place)}
        return Features(frozenset(kinks), tame=True, rounding=self._rounding)

    def __getstate__(self) -> dict[str, Any]:
        return {"law": self.law, "index": self.index}

    @cached_property
    def _kinks(self) -> Array:
        return np.unique(self.law.views[self.index].kinks)

    @cached_property
    def _rounding(self) -> float:
        """Most of the prior has cancelled. In several variables, no mesh follows the kinks."""
        space = self.law.views[self.index].space
        t: Any = probes(space)[0]
        factors, _ = self._factors(t)
        share = _EXACT * (np.abs(factors) ** 2).sum() / (np.abs(self(t.T, t.T)).sum() or 1)
        return float(np.clip(10 * share, 1e-3 if isinstance(space, Box) else 1e-10, 0.1))

    def _products(self, t: Array, s: Array) -> Array:
        axis = 0 if t.ndim > 1 else None
        (left, rows), (right, columns) = (np.unique(x, False, True, axis=axis) for x in (t, s))
        (left, signs), (right, _) = self._factors(left), self._factors(right)
        left, right, rows, columns = left * signs, right.conj(), rows.ravel(), columns.ravel()
        if len(left) * len(right) <= 32 * len(rows):
            return np.asarray((left @ right.T)[rows, columns])
        return np.asarray(np.einsum("ij,ij->i", left[rows], right[columns]))

    @cached_property
    def _factors(self) -> Callable[[Array], tuple[Array, Array]]:
        view, exact = self.law.views[self.index], partial(self.law.factors, self.index)
        if not isinstance(view.space, L2) or view.space.window or len(self._kinks) > _FEW_KINKS:
            return exact
        plain = L2(view.space.a, view.space.b, log=view.space.log).with_breaks(self._kinks)
        t: Any = probes(plain)[0]
        wanted, signs = exact(t)
        wanted = wanted * signs @ wanted.conj().T
        scale = (np.abs(exact(t)[0]) ** 2).sum(axis=1).max()
        for level in range(9):
            if (basis := as_backend("spectral").basis(plain, level)).size > _LARGEST_TABLE:
                break
            table, own = _condensed(basis.project(lambda s: exact(s)[0]), signs)
            found = basis.sampler(t) @ table
            if np.abs(found * own @ found.conj().T - wanted).max() <= _EXACT * scale:
                return lambda s: (basis.sampler(s) @ table, own)
        return exact


def _condensed(table: Array, signs: Array) -> tuple[Array, Array]:
    """As few columns as give the same signed sum."""
    orthonormal, triangle = interruptible.qr(table)
    values, vectors = interruptible.eigh(triangle * signs @ triangle.conj().T)
    kept = np.abs(values) > 1e-17 * np.abs(values).max(initial=0)
    return orthonormal @ (vectors * np.sqrt(np.abs(values)))[:, kept], np.sign(values[kept])
