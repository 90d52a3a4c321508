"""What `posterior` returns."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from opalg.algebra.vectors import Vector
from opalg.arrays import Array, as_real
from opalg.bayes.mixture import Mixture
from opalg.errors import DataError, SpaceError
from opalg.plotting import draw
from opalg.regularize.estimate import Estimate
from opalg.spaces import L2, Finite

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False)
class Posterior(Estimate):
    """What is known of the unknowns after the data.

    `noise_std` is the noise that was given or fitted: a list for a system, None for a
    `noise_cov`. `parameters` holds what else was fitted. `alpha` was added to the spectrum of
    the noise. `log_evidence` is the log density of the data values, or for data that are a
    function its ratio to that of pure noise.
    """

    _mixture: Mixture
    noise_std: Any
    parameters: dict[str, float]
    alpha: float
    log_evidence: float

    @property
    def mean(self) -> Vector:
        """The posterior mean."""
        return self._best

    def std(self, t: ArrayLike | None = None) -> Any:
        """The standard deviation at the locations `t`; for a finite unknown, of each value."""
        index, space = self._system.unknowns.index(self._shown[0]), self.space
        if isinstance(space, Finite):
            if t is not None:
                raise DataError(f"the unknown lies in {space}, so leave out t")
            return self._mixture.std(index, None).reshape(space.shape)
        if not isinstance(space, L2):
            raise SpaceError(
                "this posterior has several unknowns; pick one, as in result[x].std(t)"
            )
        if t is None:
            raise DataError(f"the unknown is a function in {space}, so give locations t")
        t = space.inside(t)
        return (self._mixture.std(index, t.ravel()) if t.size else t).reshape(t.shape)[()]

    def band(self, t: ArrayLike | None = None, level: float = 0.95) -> tuple[Array, Array]:
        """(lower, upper): at each location, the unknown lies between with this probability."""
        if not 0 < as_real(level, "level") < 1:
            raise DataError(f"level must lie between 0 and 1, as in 0.95, not {level}")
        half = scipy.special.ndtri((1 + level) / 2) * self.std(t)
        centre = np.asarray(self.mean) if t is None else self.mean(t)
        half = half * (1 + 1j) if np.iscomplexobj(centre) else half
        return centre - half, centre + half

    def plot(self, ax: Axes | None = None, level: float = 0.95, **style: Any) -> Axes:
        """Draw the mean and its band. `style` goes to Matplotlib's `plot`."""
        part = self[self._main]
        return draw(part.mean, self._main.name, ax, style, partial(part.band, level=level))

    def __repr__(self) -> str:
        fitted = {"noise_std": self.noise_std} if isinstance(self.noise_std, float) else {}
        notes = [f"{name} = {value:.3g}, " for name, value in (fitted | self.parameters).items()]
        return (
            f"Posterior in {self.space}: {''.join(notes)}log evidence {self.log_evidence:.1f}, "
            f"{type(self.backend).__name__} backend, error {self.error:.1e}"
        )
