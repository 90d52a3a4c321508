"""What `posterior` returns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from opalg.algebra.constructors import block, identity, zero
from opalg.algebra.equations import Unknown, require_operator
from opalg.algebra.operators import Derivative, Identity, Matrix, Operator
from opalg.algebra.traversal import walk
from opalg.algebra.vectors import Vector
from opalg.arrays import Array, as_count, as_generator, as_real, blocks, require_room
from opalg.bayes.covariance import covariance_of
from opalg.bayes.images import Image, settle
from opalg.bayes.laws import Law, directly
from opalg.bayes.marginals import Marginal
from opalg.bayes.places import Places
from opalg.bayes.statement import Statement
from opalg.caching import cached_property
from opalg.chunks import Chunks, Rows, sample_of
from opalg.discrete.elements import with_error
from opalg.discrete.lowering import Lowering
from opalg.discrete.noise import Noise
from opalg.discrete.reduction import complex_rows
from opalg.errors import DataError, SpaceError
from opalg.plotting import draw
from opalg.regularize.estimate import Estimate
from opalg.spaces import L2, Box, Finite, Space

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

_SETTLED = 0.1  # of the sd


@dataclass(frozen=True, repr=False)
class Posterior(Estimate):
    """What is known of the unknowns after the data. `A @ posterior` is what is known of A x.

    `parameters` holds what was fitted, by name. `alpha` is that of the scheme, or what was added
    to the spectrum of the noise. `log_evidence` is the log density of the data values, or for data
    that are a function its ratio to that of pure noise. `sigma2` is the posterior of σ².

    Examples:
        >>> x = oa.unknown(oa.Euclidean(1))
        >>> post = oa.posterior(oa.Eq(x, [5]), oa.Gaussian(0, 16), noise_std=3)
        >>> print(np.asarray(post.mean), post.std())
        [3.2] [2.4]
        >>> print((oa.matrix([[10]]) @ post).std())
        [24.]
    """

    _law: Law
    _statement: Statement
    """What it is the posterior of, with all that was fitted as if it had been given."""
    _noises: Sequence[Noise]
    parameters: dict[Any, float]
    alpha: float
    log_evidence: float
    sigma2: Any
    _image: tuple[Operator, Image, Lowering] | None = field(default=None, kw_only=True)
    _earlier_evidence: float = field(default=0.0, kw_only=True)

    __array_ufunc__ = None
    _is_conditional = True
    """Whether it is just what its statement says, so that more equations can join those."""

    @property
    def noise_std(self) -> Any:
        """As it was given or fitted: a list for a system, and None for a `noise_cov`."""
        stds = [_shown_std(own.std) for own in self._noises]
        return stds[0] if len(stds) == 1 else stds

    @property
    def space(self) -> Space:
        """The space of the unknown, or the direct sum of those of several."""
        return self._image[1].space if self._image else super().space

    @cached_property
    def mean(self) -> Vector:
        """The posterior mean."""
        if self._image is None:
            return self._best
        _, image, lowering = self._image
        if not any(isinstance(node, Derivative) for node in walk(*image.operators.values())):
            pairs = (
                (A, self._mean_of(i, image.orders.get(i, 0))) for i, A in image.operators.items()
            )
            terms = (mean if isinstance(A, Identity) else A @ mean for A, mean in pairs)
            return sum(terms, start=next(terms))
        # The mean of the unknown is held in a basis that was not refined for its derivative.
        found = self._law.marginal(image.looks(lowering, None), joint=False).mean
        numbers = _recombined(found, lowering.size(image.space))
        if isinstance(image.space, Finite):
            numbers = numbers * image.space.root_weights
        return with_error(lowering.element(image.space, numbers), self._error)

    @cached_property
    def cov(self) -> Operator:
        """The posterior covariance; of each part, where the values are complex."""
        space = self._single_space
        if not isinstance(space, Finite):
            return self._covariance_of_functions()
        matrix, n = self._marginal(None, joint=True).covariance(), space.size
        if len(matrix) > n:
            matrix = (matrix[:n, :n] + matrix[n:, n:] + 1j * (matrix[n:, :n] - matrix[:n, n:])) / 2
        return Matrix(space, space, matrix * space.root_weights**2, name="cov")

    def std(self, t: ArrayLike | None = None) -> Any:
        """The standard deviation at the locations `t`; for a finite unknown, of each value."""
        places = self._places(t)
        variance = self._pointwise(places, lambda own: own.variance, centred=False)
        return np.sqrt((variance.real + variance.imag) / (1 + np.iscomplexobj(variance)))

    def band(
        self, t: ArrayLike | None = None, level: float = 0.95, simultaneous: bool = False
    ) -> tuple[Any, Any]:
        """(lower, upper): the unknown lies between with this probability.

        That holds at each location by itself, or if `simultaneous` at all of `t` at once.
        """
        if not 0 < (level := as_real(level, "level")) < 1:
            raise DataError(f"level must lie between 0 and 1, as in 0.95, not {level:g}")
        places = self._places(t)
        if simultaneous and places.count:
            limits = self._jointly(places, lambda own: np.array(own.band(level, True)))
        else:
            limits = self._pointwise(places, lambda own: np.array(own.band(level, False)), (2,))
        return limits[0], limits[1]

    def sample(self, t: ArrayLike | None = None, size: int = 1, rng: Any = None) -> Any:
        """Independent draws of the values at `t`, with a row for each."""
        places, size = self._places(t), as_count(size, "size")
        require_room(size * places.size, f"{size:,} draws at {places.size:,} locations")
        draws = partial(lambda own, rng: own.draw(size, rng), rng=as_generator(rng))
        return self._jointly(places, draws) if places.count else np.empty((size, *places.shape))

    def to_frame(self, t: ArrayLike | None = None, level: float = 0.95) -> DataFrame:
        """A row for each location, with its mean, std, and the lower and upper end of the band."""
        import pandas as pd

        places = self._places(t, or_grid=True)
        at = places.given
        columns = dict(zip(self._labels, np.atleast_2d(places.locations.T), strict=True))
        values = places.values(self.mean), self.std(at), *self.band(at, level)
        names = ("mean", "std", "lower", "upper")
        table = pd.DataFrame(dict(zip(names, map(np.ravel, values), strict=True)))
        return pd.concat([pd.DataFrame(columns), table], axis=1)

    def plot(self, ax: Axes | None = None, level: float = 0.95, **style: Any) -> Axes:
        """Draw the mean and its band; in two variables, the mean. `style` goes to Matplotlib."""
        part = self if self._image else self[self._main]
        name = f"{self._image[0]!r} {self._main.name}" if self._image else self._main.name
        return draw(part.mean, name, ax, style, partial(part.band, level=level), self._plotted())

    def __rmatmul__(self, A: Operator) -> Self:
        require_operator(A, self.space, "a posterior")
        A = A @ self._image[0] if self._image else A
        if not isinstance(A.codomain, L2 | Box | Finite):
            raise SpaceError(
                f"a posterior lies in one space, not {A.codomain}; take a row of {A!r}"
            )
        indices = map(self._system.unknowns.index, self._shown)
        image = Image.of(
            self._law, A.codomain, dict(zip(indices, _by_part(A, self._shown), strict=True))
        )
        lowering, error = settle(self._law, [image], _SETTLED)
        return replace(self, _image=(A, image, lowering), _error=max(self.error, float(error)))

    def __getitem__(self, x: Unknown) -> Self:
        return replace(super().__getitem__(x), _image=None)

    def __repr__(self) -> str:
        return self._summary(type(self).__name__, self._facts())

    def _fields(self) -> dict[str, Any]:
        """What another kind of posterior needs to stand for this one."""
        return {own.name: getattr(self, own.name) for own in fields(Posterior)}

    def _facts(self) -> dict[str, str]:
        stds = [None if own.std is None else sample_of(own.std) for own in self._noises]
        levels = [f"{np.sqrt(np.mean(std**2)):.3g}" for std in stds[:6] if std is not None]
        facts = {"noise_std": ", ".join(levels) + ", …" * (len(stds) > 6)} if levels else {}
        facts |= {str(name): f"{value:.3g}" for name, value in self.parameters.items()}
        if self.alpha:
            facts["alpha"] = f"{self.alpha:.3g}"
        return facts | {"log evidence": f"{self.log_evidence:.1f}"}

    @property
    def _labels(self) -> Sequence[str]:
        """The names of the coordinates of a location."""
        dimension = self._single_space.dimension
        return [f"t{axis}" for axis in range(dimension)] or ["t"]

    @property
    def _single_space(self) -> L2 | Box | Finite:
        if not isinstance(self.space, L2 | Box | Finite):
            raise SpaceError(
                "this posterior has several unknowns; pick one, as in result[x].std(t)"
            )
        return self.space

    @property
    def _index(self) -> int:
        return self._system.unknowns.index(self._shown[0])

    def _plotted(self) -> Array | None:
        """The locations to draw at, unless those are all of the space."""
        return None

    def _places(self, t: ArrayLike | None, or_grid: bool = False) -> Places:
        return Places.of(self._single_space, t, or_grid)

    def _mean_of(self, index: int, order: int) -> Vector:
        mean = self._law.mean(index, order) if order else self._parts[self._system.unknowns[index]]
        return with_error(mean, self._error)

    def _covariance_of_functions(self) -> Operator:
        if self._image is None:
            return covariance_of(self._law, self._index)
        if len(self._shown) > 1:
            raise SpaceError(
                "cov of several unknowns needs locations: evaluation(Y, t) @ posterior"
            )
        return self._image[0] @ self[self._shown[0]].cov @ self._image[0].H

    def _marginal(self, t: Array | None, joint: bool, centred: bool = True) -> Marginal:
        """Of the values at `t`. If `centred`, their mean is `.mean` to the last digit."""
        centre = None
        if centred and (self._image or self._law.views[self._index].sites is None):
            centre = np.ravel(self.mean) if t is None else self.mean(t)
        if self._image is None:
            return self._law.marginal([directly(self._law, self._index, t)], joint, centre)
        return self._law.marginal(self._image[1].looks(self._image[2], t), joint, centre)

    def _jointly(self, places: Places, ask: Callable[[Marginal], Array]) -> Any:
        answer = ask(self._marginal(places.asked, joint=True))
        return places.arranged(_recombined(answer, places.size))

    def _pointwise(
        self,
        places: Places,
        ask: Callable[[Marginal], Array],
        leading: tuple[int, ...] = (),
        centred: bool = True,
    ) -> Any:
        if (t := places.asked) is None:
            parts = [_recombined(ask(self._marginal(None, False, centred)), places.size)]
        else:
            groups = (t[rows] for rows in blocks(len(t), 512 if self._image else 2048))
            parts = [_recombined(ask(self._marginal(g, False, centred)), len(g)) for g in groups]
        return places.arranged(np.concatenate(parts or [np.empty((*leading, 0))], axis=-1))


def _shown_std(std: Rows | None) -> Any:
    if isinstance(std, Chunks):
        return std.array
    return std if std is None or std.ndim else float(std)


def _recombined(answer: Array, count: int) -> Array:
    """Real and imaginary parts along the last axis, put together."""
    return complex_rows(answer.T, answer.shape[-1] > count).T


def _by_part(A: Operator, unknowns: Sequence[Unknown]) -> list[Operator]:
    """What `A` does to each part of a direct sum."""
    if len(unknowns) == 1:
        return [A]
    return [
        A
        @ block([[identity(x.space) if own is x else zero(x.space, own.space)] for own in unknowns])
        for x in unknowns
    ]
