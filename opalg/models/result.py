"""What a model returns: a posterior that knows its equation and its names, and reaches further."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from opalg.algebra.equations import Eq, Unknown
from opalg.algebra.vectors import Curve, Vector
from opalg.arrays import Array
from opalg.bayes.averaging import Mixture
from opalg.bayes.laws import Gaussians, directly
from opalg.bayes.marginals import Marginal
from opalg.bayes.places import Places
from opalg.bayes.result import Posterior
from opalg.caching import cached_property
from opalg.errors import DataError
from opalg.models.columns import Column
from opalg.spaces import L2, Box, Finite, atoms
from opalg.values import immutable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame


@dataclass(frozen=True, repr=False)
class Fitted(Posterior):
    """The posterior of a model's curve. `equation` is what it solves.

    It can be asked about any location. Beyond its space a density is 0, and other curves go on
    with a band that is as wide or wider.

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> wage = rng.random(100)
        >>> fitted = oa.models.regression(wage + rng.normal(size=100), {"wage": wage})
        >>> print(*fitted.to_frame().columns)
        wage mean std lower upper
    """

    equation: Eq | Sequence[Eq]
    _over: Sequence[Column]
    _notes: Mapping[str, str]
    _vanishes: bool
    _controls: tuple[Unknown, Sequence[str]] | None = None

    @staticmethod
    def of(
        found: Posterior,
        equation: Eq | Sequence[Eq],
        over: Sequence[Column],
        notes: Mapping[str, str] | None = None,
        vanishes: bool = False,
        controls: tuple[Unknown, Sequence[str]] | None = None,
    ) -> Fitted:
        """`over` are the columns that the curve is a function of, and `notes` join the summary."""
        if isinstance(found, Mixture):
            raise DataError(
                "a model takes no mixture as its prior; mix the models' results instead"
            )
        curve = found[found._system.unknowns[0]]
        notes = {"rows": f"{over[0].rows:,}", **(notes or {})}
        ends = [Column(c.name, np.array([c.values.min(), c.values.max()]), c.levels) for c in over]
        return Fitted(
            **curve._fields(),
            equation=equation,
            _over=ends,
            _notes=notes,
            _vanishes=vanishes,
            _controls=controls,
        )

    @cached_property
    def mean(self) -> Vector:
        """The posterior mean."""
        mean = super().mean
        if not self._is_curve:
            return mean
        assert isinstance(mean, Curve)
        known = {own.name: getattr(mean, own.name) for own in fields(Curve)}
        return _Continued(**known, beyond=partial(_mean_beyond, replace(self)))

    @property
    def coefficients(self) -> Any:
        """The posterior means of the coefficients of the controls, as a pandas series by name."""
        import pandas as pd

        names = self._controls[1] if self._controls else []
        return pd.Series(np.asarray(self.controls.mean) if names else [], names, float)

    @property
    def controls(self) -> Posterior:
        """The posterior of those coefficients."""
        if self._controls is None:
            raise DataError("this model has no controls")
        return self[self._controls[0]]

    def to_frame(self, t: ArrayLike | None = None, level: float = 0.95) -> DataFrame:
        if t is None and self._is_curve and len(self._over) == 1:
            t = np.linspace(*self._sampled, 201)
        frame = super().to_frame(t, level)
        if self._is_main and (levels := self._over[0].levels):
            frame.isetitem(0, np.array(levels, dtype=object)[frame.iloc[:, 0].astype(int)])
        return frame

    def plot(self, ax: Axes | None = None, level: float = 0.95, **style: Any) -> Axes:
        """Draw the mean and its band, over the sample. `style` goes to Matplotlib."""
        ax = super().plot(ax, level, **style)
        setters: list[Any] = [ax.set_xlabel, ax.set_ylabel]
        for set_label, label in zip(setters, self._labels, strict=False):
            set_label(label, parse_math=False)
        if self._is_main and (levels := self._over[0].levels):
            ax.set_xticks(range(len(levels)), list(map(str, levels)), parse_math=False)
        return ax

    @property
    def _sampled(self) -> tuple[float, float]:
        assert isinstance(self.space, L2)
        low, high = self.space.spread([0, 1]) if self._vanishes else self._over[0].values
        return float(low), float(high)

    def _plotted(self) -> Array | None:
        return np.linspace(*self._sampled, 400) if self._is_curve and len(self._over) == 1 else None

    @property
    def _is_main(self) -> bool:
        return not self._image and self._index == 0

    @property
    def _is_curve(self) -> bool:
        return self._is_main and not isinstance(self.space, Finite)

    @property
    def _labels(self) -> Sequence[str]:
        is_same = self._index == 0 and self.space == self._shown[0].space
        return [column.name for column in self._over] if is_same else super()._labels

    def _facts(self) -> dict[str, str]:
        facts = {name: own for name, own in super()._facts().items() if name in ("length", "alpha")}
        if self._controls:
            stds = self.controls.std()
            for (name, mean), std in zip(self.coefficients.items(), stds, strict=True):
                facts[name] = f"{mean:.4g} ± {std:.2g}"
        return {**self._notes, **facts}

    def _places(self, t: ArrayLike | None, or_grid: bool = False) -> Places:
        return Places.of(self._single_space, t, or_grid, anywhere=self._is_curve)

    def _marginal(self, t: Array | None, joint: bool, centred: bool = True) -> Marginal:
        if t is None or not self._is_curve or (inside := _is_inside(self.space, t)).all():
            return super()._marginal(t, joint, centred)
        law, nearest = self._law, _nearest(self.space, t)
        # Only a prior's kernel can carry a curve beyond its space.
        goes_on = isinstance(law, Gaussians) and law.components[0][0].root.has_remainder
        look = directly(law, 0, t if goes_on and not self._vanishes else nearest)
        if self._vanishes:
            look = look._replace(matrix=scipy.sparse.diags_array(1.0 * inside))
        if not np.isfinite((found := law.marginal([look], joint)).mean).all():
            raise DataError(f"the curve has no value at {t[~np.isfinite(found.mean)][0]}")
        return found


@immutable
class _Continued(Curve):
    """A function that also has values beyond its space."""

    beyond: Callable[[Array], Array] = field(compare=False, kw_only=True)

    def __call__(self, t: ArrayLike) -> Any:
        places = Places.of(self.space, t, anywhere=True)
        at, values = places.locations, np.empty(places.count)
        inside = _is_inside(self.space, at)
        values[inside] = super().__call__(at[inside])
        if not inside.all():
            values[~inside] = self.beyond(at[~inside])
        return places.arranged(values)


def _mean_beyond(fitted: Fitted, t: Array) -> Array:
    return np.asarray(fitted._pointwise(fitted._places(t), lambda own: own.mean))


def _nearest(space: Any, t: Array) -> Array:
    assert isinstance(space, L2 | Box)
    low, high = np.array([(axis.a, axis.b) for axis in atoms(space) if isinstance(axis, L2)]).T
    return np.asarray(t.clip(low, high))


def _is_inside(space: Any, t: Array) -> Array:
    inside = _nearest(space, t) == t
    return np.asarray(inside.all(axis=1) if inside.ndim > 1 else inside)
