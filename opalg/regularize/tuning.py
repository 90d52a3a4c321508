"""From a standard form to α and the solution, with or without a matrix and bounds."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from opalg.discrete.form import Form, Solver, Summary
from opalg.discrete.krylov_form import Goal, KrylovForm
from opalg.discrete.leading_form import Demand, LeadingForm
from opalg.discrete.lowering import Lowering
from opalg.discrete.standard_form import StandardForm
from opalg.errors import DataError
from opalg.regularize.default_rule import LeastError
from opalg.regularize.factoring import Factoring
from opalg.regularize.families import NOT_NEEDED, STEP, Choice, Family
from opalg.regularize.minima import Iterated, Minimum
from opalg.regularize.rules import Discrepancy, NoOptimumError
from opalg.regularize.schemes import Scheme, Tikhonov
from opalg.regularize.separable import Modes
from opalg.regularize.settling import settled


@dataclass(frozen=True)
class Tuning:
    """A scheme, and what its rule must know of the data.

    `may_stand` says that a well-conditioned system is to be solved with α = 0, and `own_units`
    that its columns may first be scaled. `earlier` are the choices in coarser bases.
    """

    scheme: Scheme
    knows_noise: bool
    is_function: bool
    may_stand: bool
    own_units: bool
    earlier: tuple[Choice, ...] = ()

    @property
    def hint(self) -> float:
        """A likely α, or 0."""
        return self.earlier[-1].alpha if self.earlier else 0.0

    def demand(self, lowering: Lowering) -> Demand | None:
        """What the leading part of a spectrum must meet; None where all of it is wanted."""
        is_tikhonov, is_given = type(self.scheme) is Tikhonov, self.scheme.given is not None
        tol = lowering.tol if is_given else lowering.survey.tol
        # The other rules may have a minimum anywhere, and a matrix has one right answer.
        is_local = isinstance(self.scheme.rule, LeastError | Discrepancy) or lowering.bases
        if self.own_units or not is_local or (tol < 1e-6 and not is_tikhonov):
            return None
        tol /= 1 if tol < 1e-6 else 100 if is_tikhonov else 3
        # Levels of refinement must agree on α.
        return Demand(self._study, tol, 0.01 if lowering.bases else 0.5, is_tikhonov)

    def family(self, problem: Summary) -> Family:
        facts = problem._replace(knows_noise=self.knows_noise, is_function=self.is_function)
        return self.scheme.family(facts)

    def choose(self, problem: Summary) -> Choice:
        """α, as it was given or by the rule."""
        family = self.family(problem)
        if self.scheme.given is not None:
            return family.given(self.scheme.given)
        if self.is_function and not self.knows_noise:
            raise DataError(
                "the equation is not of the second kind, and its data are a function, which shows "
                "no noise to choose alpha by; give noise_std, or alpha as in Tikhonov(1e-8). If "
                "this is a differential equation, write it in integral form"
            )
        if not problem.projections.any():
            return family.choice(problem.spectrum.max(initial=0) or 1, "immaterial")
        return self.scheme.rule.choose(family)

    def solver(self, problem: Summary, choice: Choice) -> Solver:
        return partial(self.family(problem).solution, choice)

    def stands(self, form: Form) -> bool:
        """Whether the system is solved as it stands."""
        if self.may_stand and self.own_units and isinstance(form, StandardForm):
            return form.is_well_conditioned(own_units=True)
        return self.may_stand and form.is_well_conditioned()

    def unbounded(self, factoring: Factoring, form: Form) -> tuple[Form, Choice]:
        """The form, once it is good enough for the α that is chosen on it, and that α."""
        lowering = factoring.lowering
        if isinstance(form, LeadingForm):
            demand = self.demand(lowering)
            if demand and (error := form.grow(demand)) is not None:
                lowering.admit(error)
                with suppress(NoOptimumError):  # it may lie further down
                    return form, self.choose(form.summary)
            factoring.form = form = form.whole()
        stands = self.stands(form)
        if isinstance(form, KrylovForm):
            lowering.admit(self._grow(form, factoring, stands))
        choice = NOT_NEEDED if stands else self.choose(form.summary)
        if (
            isinstance(form, StandardForm)
            and (better := form.good_for(choice.alpha, lowering.tol)) is not form
        ):
            factoring.form = better
            return self.unbounded(factoring, better)
        return form, choice

    def bounded(self, minimum: Minimum, form: Form, free: Choice | None) -> Choice:
        """α for the problem with bounds. `free` is that for the one without, if there is any."""
        if free is not None:
            fixed = self.scheme.given is not None or free.reason in (
                NOT_NEEDED.reason,
                "immaterial",
            )
            if fixed or minimum.allows(form.solution(self.solver(form.summary, free))):
                return free
        exact = isinstance(self.scheme.rule, Discrepancy)
        if not exact and self._has_come_to_rest():
            return self.earlier[-1]
        top = float(form.spectrum[0])
        # From above, where few values are at a bound, unless each try is dear.
        start = free.alpha if free and isinstance(minimum, Iterated) else self.hint or top / 100
        return settled(minimum, self.choose, top, start, exact)

    def _has_come_to_rest(self) -> bool:
        """Whether three bases have agreed on a rung, or six have wavered between neighbours."""
        rungs = np.log([choice.alpha for choice in self.earlier]) / STEP
        return any(
            len(rungs) >= n and np.ptp(rungs[-n:]) < span for n, span in ((3, 0.5), (6, 2.5))
        )

    def settle(self, form: KrylovForm) -> None:
        """Grow the subspaces of a linearized problem far enough for the rule."""
        goal = Goal(self._study, 1e-2, 1e-2, needs_traces=True)
        if form.penalty:
            form.by_davidson(goal, None, self.hint)
        else:
            form.by_bidiagonalization(goal)

    def _grow(self, form: KrylovForm, factoring: Factoring, stands: bool) -> float:
        lowering = factoring.lowering
        tol = lowering.survey.tol
        if stands:
            plain = Goal(lambda own: (0.0, self.solver(own, NOT_NEEDED)), lowering.tol, tol, False)
            return form.by_bidiagonalization(plain)
        # A given α has one right answer, which is worth some more steps.
        traces = self.scheme.given is None or bool(lowering.bases and not lowering.backend.size)
        goal = Goal(self._study, tol if traces else lowering.tol, tol, traces)
        pairs = zip(factoring.transforms, factoring.pieces, strict=True)
        last, *others = (transform for transform, piece in pairs if not piece.free)
        modes: Any = last if isinstance(last, Modes) and not others else None
        aimed = isinstance(self.scheme, Tikhonov) and self.scheme.given != 0
        if aimed and (modes or form.penalty):
            return form.by_davidson(goal, modes, self.scheme.given or self.hint)
        return form.by_bidiagonalization(goal)

    def _study(self, problem: Summary) -> tuple[float, Solver]:
        """On a subspace that is still small, a rule may see no optimum where it later will."""
        try:
            choice = self.choose(problem)
        except NoOptimumError:
            family = self.family(problem)
            choice = family.choice(family.candidates[0], "")
        return choice.alpha, self.solver(problem, choice)
