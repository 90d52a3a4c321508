"""The joint distribution of the unknowns, and what it says of any finitely many readings."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, NamedTuple, Protocol

import numpy as np
import scipy

from opalg.algebra.constructors import derivative
from opalg.algebra.fusion import prepare
from opalg.algebra.operators import Operator
from opalg.algebra.vectors import Vector
from opalg.arrays import Array, require_room
from opalg.bayes.marginals import Blend, Marginal, Matched, Normal, Unjoined, inflation
from opalg.bayes.means import sum_of_sections, with_added
from opalg.bayes.prior_kernels import has_derivative
from opalg.bayes.roots import Root
from opalg.bayes.viewpoints import Viewpoint
from opalg.discrete.reduction import complex_rows, real_rows, with_imaginary_twin
from opalg.spaces import Finite, Points


class Look(NamedTuple):
    """`matrix` times some numbers of the unknown with this `index`; None is the identity."""

    index: int  # type: ignore[assignment]
    view: Viewpoint
    matrix: Any = None

    def of(self, numbers: Array) -> Array:
        return numbers if self.matrix is None else np.asarray(self.matrix @ numbers)


class Law(Protocol):
    @property
    def views(self) -> Sequence[Viewpoint]:
        """Those in which it was computed, one for each unknown."""

    @property
    def is_complex(self) -> Sequence[bool]: ...

    def needs(self, index: int) -> list[Operator]:
        """What other bases must be able to hold, to look at one unknown."""

    def differentiates(self, index: int, order: int) -> bool:
        """Whether it takes viewpoints and gives means of this order."""

    def mean(self, index: int, order: int = 0) -> Vector: ...

    def marginal(self, looks: Sequence[Look], joint: bool, centre: Array | None = None) -> Marginal:
        """Of the sum of the looks; where it is complex, of its real and then its imaginary parts.

        Unless `joint`, it is right only for one number at a time. `centre` is its mean as it
        is known elsewhere, to within the error of the discretization.
        """

    def factors(self, index: int, t: Array) -> tuple[Array, Array]:
        """Functions fⱼ at `t`, and signs. The covariance is Σ ± fⱼ(t) conj fⱼ(s) + remainders."""

    def remainders(self, index: int) -> list[tuple[float, Operator]]:
        """The multiples of prior covariances that the covariance of one unknown holds."""


def directly(law: Law, index: int, t: Array | None) -> Look:
    """The values of one unknown: at the locations `t`, or all of a finite one."""
    view = law.views[index]
    if t is not None:
        return Look(index, replace(view, in_basis=False, sites=Points(t)))
    assert isinstance(view.space, Finite)
    weighted = view.space.weights is not None
    return Look(
        index, view, scipy.sparse.diags_array(1 / view.space.root_weights) if weighted else None
    )


def is_doubled(law: Law, looks: Sequence[Look]) -> bool:
    """Whether the sum of the looks is complex."""
    return any(law.is_complex[look.index] or np.iscomplexobj(look.matrix) for look in looks)


class Part(NamedTuple):
    """One unknown: z = mean + spread @ ε, and the remainder has `amplitude` times its variance."""

    root: Root
    is_complex: bool
    mean: Array
    spread: Array
    amplitude: float

    @property
    def z(self) -> Array:
        return complex_rows(self.mean, self.is_complex)


@dataclass(frozen=True)
class Gaussians:
    """A mixture. Each of its `components` has a part for each unknown, and those share their ε.

    With finite `freedom` they are Student's. If they `are_alike`, a band is that of one Gaussian.
    """

    components: Sequence[Sequence[Part]]
    weights: Array
    prior_means: Sequence[Vector | None]
    freedom: float = np.inf
    are_alike: bool = True

    @property
    def views(self) -> list[Viewpoint]:
        return [part.root.view for part in self.components[0]]

    @property
    def is_complex(self) -> list[bool]:
        return [part.is_complex for part in self.components[0]]

    def needs(self, index: int) -> list[Operator]:
        mean, heaviest = self.prior_means[index], self.components[int(np.argmax(self.weights))]
        return list(
            filter(None, [heaviest[index].root.covariance, prepare(mean) if mean else None])
        )

    def scaled(self, variance: float, freedom: float) -> "Gaussians":
        """With this factor on every covariance."""
        components = [
            [
                p._replace(spread=p.spread * variance**0.5, amplitude=p.amplitude * variance)
                for p in own
            ]
            for own in self.components
        ]
        return replace(self, components=components, freedom=freedom)

    def differentiates(self, index: int, order: int) -> bool:
        roots = dict.fromkeys(component[index].root for component in self.components)
        return all(has_derivative(root.covariance, order) for root in roots)

    def mean(self, index: int, order: int = 0) -> Vector:
        view, prior_mean = self.views[index], self.prior_means[index]
        pairs = [(w, own[index]) for w, own in zip(self.weights, self.components, strict=True)]
        if prior_mean and order:
            prior_mean = derivative(view.space, order) @ prior_mean
        if view.sites or order:
            sections = [own for w, part in pairs for own in part.root.sections(w * part.z, order)]
            return with_added(sum_of_sections(sections), prior_mean)
        coordinates = np.asarray(sum(w * (part.root.factor @ part.z) for w, part in pairs))
        return with_added(view.lowering.element(view.space, coordinates), prior_mean)

    def marginal(self, looks: Sequence[Look], joint: bool, centre: Array | None = None) -> Marginal:
        normals = self._unjoined(looks) if joint else self.normals(looks, joint)
        if centre is not None:
            shift = real_rows(centre, is_doubled(self, looks)) - self.weights @ [
                n.mean for n in normals
            ]
            normals = [replace(normal, mean=normal.mean + shift) for normal in normals]
        if len(normals) == 1:
            return normals[0]
        return (Matched if self.are_alike else Blend)(normals, self.weights)

    def _unjoined(self, looks: Sequence[Look]) -> list[Normal]:
        """Joint marginals that are completed only when needed, which most never are."""
        widths = (own[looks[0].index].spread.shape[1] for own in self.components)
        require_room(sum(widths) * sum(looks[0].view.sizes), "the joint law at so many locations")
        if len(self.components) == 1 or any(look.matrix is not None for look in looks):
            return self.normals(looks, joint=True)
        laws = (replace(self, components=[own], weights=np.ones(1)) for own in self.components)
        return [
            Unjoined(n.mean, n.spread, n.loose, n.freedom, joined=partial(law._joined, looks))
            for n, law in zip(self.normals(looks, joint=False), laws, strict=True)
        ]

    def _joined(self, looks: Sequence[Look]) -> Normal:
        return self.normals(looks, joint=True)[0]

    def normals(self, looks: Sequence[Look], joint: bool) -> list[Normal]:
        """The marginal of each component."""
        means = [(look, self.prior_means[look.index]) for look in looks]
        prior_mean = sum(look.of(look.view.numbers(own)) for look, own in means if own)
        doubled, normals = is_doubled(self, looks), []
        joint = joint or any(look.matrix is not None for look in looks)
        loadings_of = lru_cache(len(looks))(lambda root, view: root.loadings(view, joint))
        for component in self.components:
            mean: Any = prior_mean
            spread: Any = 0
            unseen, loose = [], []
            for look in looks:
                part = component[look.index]
                loadings = loadings_of(part.root, look.view)
                seen = look.of(loadings.seen)
                mean = mean + seen @ part.z
                spread = spread + seen @ complex_rows(part.spread, part.is_complex)
                own = look.of(loadings.unseen) * np.sqrt(part.amplitude)
                unseen.append(with_imaginary_twin(own, part.is_complex))
                loose.append(part.amplitude * _through(look, loadings.loose))
            spread, variance = np.hstack([spread, *unseen]), np.tile(sum(loose), 1 + doubled)
            normals.append(
                Normal(real_rows(mean, doubled), real_rows(spread, doubled), variance, self.freedom)
            )
        return normals

    def factors(self, index: int, t: Array) -> tuple[Array, Array]:
        view, means = directly(self, index, t).view, []
        plus, minus = [], [np.empty((len(t), 0))]
        seen_by = lru_cache(1)(lambda root: root.loadings(view, joint=False).seen)
        for weight, component in zip(self.weights, self.components, strict=True):
            part = component[index]
            seen, weight = seen_by(part.root), weight * inflation(self.freedom)
            spread = seen @ complex_rows(part.spread, part.is_complex)
            means.append(seen @ part.z)
            plus.append(spread * np.sqrt(weight / (1 + part.is_complex)))
            if part.root.has_remainder:
                minus.append(seen[:, : part.root.rank] * np.sqrt(weight * part.amplitude))
        offsets = (np.array(means) - self.weights @ np.array(means)).T
        plus.append(offsets * np.sqrt(self.weights / (1 + part.is_complex)))
        counts = [sum(own.shape[1] for own in side) for side in (plus, minus)]
        return np.hstack(plus + minus), np.repeat([1, -1], counts)

    def remainders(self, index: int) -> list[tuple[float, Operator]]:
        amounts: dict[Any, float] = defaultdict(float)
        for weight, component in zip(self.weights, self.components, strict=True):
            if (part := component[index]).root.has_remainder:
                amounts[part.root.covariance] += weight * inflation(self.freedom) * part.amplitude
        return [(amount, covariance) for covariance, amount in amounts.items()]


def _through(look: Look, variances: Array) -> Array:
    """Those of the readings, where the numbers are independent."""
    return variances if look.matrix is None else np.asarray(abs(look.matrix) ** 2 @ variances)
