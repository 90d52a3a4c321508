"""What every backend must do, as tests to inherit."""

from typing import Any

import numpy as np
from numpy.testing import assert_allclose

from opalg.algebra.constructors import evaluation, functional, multiplication
from opalg.algebra.equations import Eq, unknown
from opalg.algebra.fusion import prepare
from opalg.algebra.integrals import convolution, covariance, integral
from opalg.bayes.posterior import posterior
from opalg.bayes.priors import Gaussian
from opalg.discrete.backend import Backend, as_backend
from opalg.discrete.evaluation import evaluate
from opalg.discrete.gauss import composite_rule
from opalg.discrete.spectra import eig, svd
from opalg.regularize.schemes import Tikhonov
from opalg.regularize.solve import solve
from opalg.spaces import L2
from opalg.testing.checks import check_adjoint

_PLAIN, _WEIGHTED = L2(0, 1), L2(1, 3, weight=np.exp)
_CIRCLE = L2(0, 2 * np.pi, periodic=True)
_T = np.array([0.1, 0.5, 0.9])


class BackendContract:
    """Subclass this under a name that pytest collects, and set `backend`.

    `tol` is the accuracy to ask for. Each answer is known in closed form, and must be within
    ten times the larger of its `.error` and rounding. An expression whose `cost` is infinite
    is passed over.

    Examples:
        >>> class TestSplines(oa.testing.BackendContract):
        ...     backend = "splines"
        >>> TestSplines().test_a_kernel_with_a_kink()
    """

    backend: Backend | str
    tol = 1e-9

    def test_bases_are_orthonormal_and_grow(self) -> None:
        for space in (_PLAIN, _WEIGHTED, _CIRCLE, L2(1, 50, log=True)):
            if (backend := self._serving(integral(1, space))) is None:
                continue
            coarse, fine = backend.basis(space, 0), backend.basis(space, 1)
            assert fine.size > coarse.size
            edges = np.union1d(coarse.edges, np.linspace(*space.span, 65))
            nodes, weights = (x.ravel() for x in composite_rule(edges, 24))
            values = coarse.at(space.location(nodes))
            gram = values.T * (weights * space.density(nodes)) @ values
            assert_allclose(gram, np.eye(coarse.size), atol=1e-9)
            assert_allclose(coarse.project(coarse.at), np.eye(coarse.size), atol=1e-9)

    def test_a_smooth_kernel_in_a_weighted_space(self) -> None:
        K = integral(lambda t, s: np.exp(1j * t - s), _WEIGHTED, _PLAIN)
        if self._serving(K):
            result = evaluate(K @ np.square, **self._options)
            self._agrees(result(_T), np.exp(1j * _T) * 26 / 3, result.error)
            singular = svd(K, 1, **self._options)
            self._agrees(singular.values, np.sqrt(np.exp(-1) - np.exp(-3)), singular.error)

    def test_a_kernel_with_a_kink(self) -> None:
        K = integral(np.minimum, _PLAIN)
        if self._serving(K):
            result = eig(K, 3, **self._options)
            self._agrees(result.values, (np.pi * np.array([0.5, 1.5, 2.5])) ** -2, result.error)
            readings = evaluate(evaluation(_PLAIN, _T) @ K @ 1, **self._options)
            self._agrees(np.asarray(readings), _T - _T**2 / 2, readings.error)

    def test_a_convolution(self) -> None:
        K = convolution(lambda u: np.exp(-np.abs(u)), _PLAIN)
        if self._serving(K):
            result = evaluate(K @ 1, **self._options)
            self._agrees(result(_T), 2 - np.exp(-_T) - np.exp(_T - 1), result.error)

    def test_a_periodic_convolution(self) -> None:
        K = convolution(lambda u: 1 / (1.25 - np.cos(u)), _CIRCLE)  # Poisson's, for the radius ½
        if self._serving(K):
            result = eig(K, 4, **self._options)
            self._agrees(result.values, 8 * np.pi / 3 / np.array([1, 2, 2, 4]), result.error)
            image = evaluate(K @ np.sin, **self._options)
            self._agrees(image(_T), 4 * np.pi / 3 * np.sin(_T), image.error)

    def test_adjoints(self) -> None:
        K = integral(lambda t, s: np.sin(t + 2 * s) + 1j * s, _WEIGHTED, _PLAIN)
        A = multiplication(lambda t: t + 1j, _PLAIN) @ K
        if backend := self._serving(A):
            check_adjoint(A, backend=backend)

    def test_an_equation_of_the_second_kind(self) -> None:
        K, x = integral(np.multiply, _PLAIN), unknown(_PLAIN)
        if self._serving(K):
            result = solve(Eq(x, 1 + K @ x), **self._options)
            self._agrees(result.x(_T), 1 + 0.75 * _T, result.error)

    def test_alpha_means_the_same_on_every_mesh(self) -> None:
        mean = functional(1, _PLAIN)
        if self._serving(mean):
            result = solve(Eq(mean @ unknown(_PLAIN), [1]), Tikhonov(1), **self._options)
            self._agrees(result.x(_T), 0.5, result.error)

    def test_a_posterior(self) -> None:
        mean, Omega = functional(1, _PLAIN), covariance(lambda t, s: 1 + t * s, _PLAIN)
        if self._serving(mean @ Omega):
            equation = Eq(mean @ unknown(_PLAIN), [3])
            post = posterior(equation, Gaussian(0, Omega), noise_std=0.5, **self._options)
            cross, variance = 1 + _T / 2, 1.25 + 0.25
            self._agrees(post.mean(_T), 3 * cross / variance, post.error)
            self._agrees(post.std(_T), np.sqrt(1 + _T**2 - cross**2 / variance), post.error)

    @property
    def _options(self) -> dict[str, Any]:
        return {"backend": self.backend, "tol": self.tol}

    def _serving(self, expression: Any) -> Backend | None:
        backend = as_backend(self.backend)
        return backend if backend.cost(prepare(expression)) < np.inf else None

    def _agrees(self, found: Any, exact: Any, error: float) -> None:
        assert error <= self.tol
        assert_allclose(found, exact, rtol=0, atol=10 * max(error, 1e-13) * np.abs(exact).max())
